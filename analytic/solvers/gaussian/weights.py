"""The weights given sigma, for every sigma at once.

A conjugate prior is one more row of data, so flat and conjugate weights ("scaled" here, since
their spread follows sigma) are solved by one QR factorisation. What the data then say of the
weights with normal priors is made diagonal by one SVD. After that each sigma costs O(p).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular
from scipy.special import expit

from bayeszoo.analytic.solvers.gaussian.statistics import Statistics, column_norms, triangle_of
from bayeszoo.core.errors import DeclinedError, InputError, listing
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import setting

EPSILON = float(np.finfo(float).eps)
LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_COLLINEAR = 1e-13  # a singular value of unit-length columns that rounding alone could leave
_PERFECT = 16 * EPSILON  # likewise a residual, beside the terms that cancel to leave it


class LeastSquares:
    """The least-squares fit of the last column of `rows` on the others, whatever their units.

    Attributes
    ----------
    weights
        One best fit: the only one if no column is `dependent`.
    dependent
        Positions of the columns that are combinations of one another.
    magnitude
        The size of the terms that cancel to leave the residual, and so of its rounding error.
    residual
        The length of the residual, exactly 0 for a fit that is perfect to rounding.
    """

    def __init__(self, rows: Array, magnitude: float = 0.0) -> None:
        triangle = triangle_of(rows)
        used = min(int(triangle.any(axis=1).nonzero()[0].max(initial=0)) + 1, len(triangle) - 1)
        X, y = triangle[:used, :-1], triangle[:used, -1]
        self.norms = np.where(X.any(axis=0), column_norms(X), 1.0)
        left, values, right = np.linalg.svd(X / self.norms, full_matrices=False)
        self.rank = rank = int(np.sum(values > _COLLINEAR * values.max(initial=0.0)))
        self.condition = float(values[0] / values[rank - 1]) if rank else 1.0
        self.dependent = _outside(right[:rank], min(1e3 * EPSILON * self.condition, 1e-3))
        if rank == X.shape[1]:
            self.weights = solve_triangular(X, y)
        else:
            self.weights = (y @ left[:, :rank] / values[:rank]) @ right[:rank] / self.norms
        residual = math.hypot(triangle[-1, -1], *(y @ left[:, rank:]))
        self.magnitude = magnitude + math.hypot(*rows[:, -1]) + abs(self.weights) @ self.norms
        self.residual = residual if residual > _PERFECT * self.magnitude else 0.0
        self.triangle = triangle


@dataclass(frozen=True)
class Combination:
    """Some linear functions of the weights: offset + loadings @ v + sigma * spread * N(0, 1).

    The v that no row informs keep their prior, so one loading stands for them all.
    """

    offset: Array
    loadings: Array
    spread: Array

    def __getitem__(self, row: int) -> "Combination":
        return Combination(self.offset[[row]], self.loadings[[row]], self.spread[[row]])


class Weights:
    """p(w | sigma, y) and p(y | sigma). Methods take `t`, the log of sigma, as an array.

    Given sigma, the normal-prior weights are `prior mean + basis @ v` for independent v, each with
    a standard normal prior and one observation `c ~ N(d v, sigma)`.

    Attributes
    ----------
    freedom, residual
        The number of directions in the data that only noise explains, and their length.
    dependent
        The names of the weights that the data cannot tell apart.
    """

    def __init__(self, data: Statistics, names: Sequence[str], priors: Sequence[Prior]) -> None:
        family = np.array([prior.family for prior in priors])
        self.prior_mean, scale = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
        self.scaled = np.flatnonzero(family != "normal")
        self.normal = np.flatnonzero(family == "normal")
        conjugate, k = family == "conjugate", len(self.scaled)
        self.flat_count = k - int(conjugate.sum())
        self.row_count = data.n + int(conjugate.sum())

        X, y = data.rows[:, :-1], data.rows[:, -1]
        used = data.rows.any(axis=1)
        rows = np.vstack([X[used], np.diag(1 / scale)[conjugate]])[:, [*self.scaled, *self.normal]]
        target = np.concatenate([(y - X @ self.prior_mean)[used], np.zeros(conjugate.sum())])
        fit = LeastSquares(np.column_stack([rows, target]), abs(self.prior_mean) @ column_norms(X))
        own = fit if k == len(priors) else LeastSquares(np.column_stack([rows[:, :k], target]))
        if len(own.dependent):
            raise _improper([names[j] for j in self.scaled[own.dependent]], data.n, self.flat_count)
        self.freedom, self.residual = self.row_count - fit.rank, fit.residual
        self.magnitude, self.condition = fit.magnitude, own.condition
        order = np.concatenate([self.scaled, self.normal])
        self.dependent = [names[j] for j in sorted(order[fit.dependent])]

        top, rest = fit.triangle[:k], fit.triangle[k:-1, k:]
        self.root, self.coupling, self.target = top[:, :k], top[:, k:-1], top[:, -1]
        if fit.rank < len(priors):  # drop the rows that hold only rounding error
            rest = rest[rest.any(axis=1)]
            left = np.linalg.svd(rest[:, :-1] / fit.norms[k:], full_matrices=False)[0]
            rest = left[:, : fit.rank - k].T @ rest
        self.normal_scale = scale[self.normal]
        left, self.d, self.rotation = _graded_svd(rest[:, :-1] * self.normal_scale)
        self.c = rest[:, -1] @ left
        self._latents: dict[bytes, tuple[Array, Array]] = {}
        self.log_root = float(np.log(abs(np.diag(self.root))).sum())
        self.constant = (
            -(data.n - self.flat_count) * LOG_ROOT_2PI
            - np.log(scale[conjugate]).sum()
            - self.log_root
        )

    def log_likelihood(self, t: ArrayLike) -> Array:
        """log p(y | sigma), taking a flat prior's density as 1."""
        t = np.asarray(t)
        log_variance = self._log_variance(t)
        misfit = self._misfit(t, log_variance)
        return self.constant - self.freedom * t - (log_variance.sum(axis=-1) + misfit) / 2

    def log_profile(self, t: ArrayLike) -> Array:
        """The greatest log p(y, w | sigma) over w, up to a constant."""
        t = np.asarray(t)
        return -self.row_count * t - self._misfit(t, self._log_variance(t)) / 2

    def latent(self, t: ArrayLike, size: int) -> tuple[Array, Array]:
        """The mean and variance of so many v."""
        t = np.asarray(t)
        log_odds = 2 * (np.log(self.d) - t[..., None])
        shape = (*t.shape, size)
        mean, variance = np.zeros(shape), np.ones(shape)
        mean[..., : len(self.d)] = self.c / self.d * expit(log_odds)
        variance[..., : len(self.d)] = expit(-log_odds)
        return mean, variance

    def combination(self, X: Array) -> Combination:
        """X @ w, for each row of X."""
        solved = solve_triangular(self.root, X[:, self.scaled].T, trans="T").T
        own = (X[:, self.normal] - solved @ self.coupling) * self.normal_scale
        single = np.count_nonzero(own, axis=1) == 1  # as each weight is, which needs no product
        loadings = np.empty(own.shape)
        loadings[~single] = own[~single] @ self.rotation
        loadings[single] = (
            own[single].sum(axis=1)[:, None] * self.rotation[own[single].nonzero()[1]]
        )
        loadings = np.column_stack(
            [loadings[:, : len(self.d)], column_norms(loadings[:, len(self.d) :].T)]
        )
        offset = X @ self.prior_mean + solved @ self.target
        return Combination(offset, loadings, column_norms(solved.T))

    def given(self, t: Array, combination: Combination) -> tuple[Array, Array]:
        """The mean and sd of each combination (rows) at each t (columns)."""
        if (key := t.tobytes()) not in self._latents:  # the same few t serve every weight
            self._latents[key] = self.latent(t, len(self.d) + 1)
        (mean, variance), loadings = self._latents[key], combination.loadings
        sd = np.hypot(np.sqrt(loadings**2 @ variance.T), np.outer(combination.spread, np.exp(t)))
        return combination.offset[:, None] + loadings @ mean.T, sd

    def from_scores(self, t: Array, scores: Array) -> Array:
        """The weights, one row for each t, that lie these standard normal scores from the mean."""
        mean, variance = self.latent(t, len(self.normal))
        v = mean + np.sqrt(variance) * scores[:, self.normal]
        w = np.empty_like(scores)
        w[:, self.normal] = shift = v @ self.rotation.T * self.normal_scale
        target = self.target - shift @ self.coupling.T + np.exp(t)[:, None] * scores[:, self.scaled]
        w[:, self.scaled] = solve_triangular(self.root, target.T, check_finite=False).T
        return w + self.prior_mean

    def log_density(self, t: float, w: Array) -> float:
        """log p(w | sigma, y)."""
        shift = w - self.prior_mean
        mean, variance = self.latent(t, len(self.normal))
        v = shift[self.normal] / self.normal_scale @ self.rotation
        gap = self.root @ shift[self.scaled] + self.coupling @ shift[self.normal] - self.target
        squares = np.sum((v - mean) ** 2 / variance) + np.sum((gap / math.exp(t)) ** 2)
        log_volume = np.log(variance).sum() / 2 + np.log(self.normal_scale).sum()
        log_volume += len(self.scaled) * t - self.log_root
        return float(-squares / 2 - log_volume - len(w) * LOG_ROOT_2PI)

    def _log_variance(self, t: Array) -> Array:
        return np.logaddexp(2 * t[..., None], 2 * np.log(self.d))

    def _misfit(self, t: Array, log_variance: Array) -> Array:
        with np.errstate(over="ignore"):
            noise = np.exp(2 * (math.log(self.residual) - t)) if self.residual else 0.0
            return noise + np.sum((self.c * np.exp(-log_variance / 2)) ** 2, axis=-1)


def _outside(basis: Array, blur: float) -> Array:
    """The positions of the axes that stand out by more than `blur` from the span of these rows."""
    gaps = np.sqrt(np.maximum(1 - np.square(basis).sum(axis=0), 0))
    if len(basis) == len(gaps):
        return np.empty(0, int)
    near = np.flatnonzero(gaps < 1e-3)  # where that difference has lost its digits
    gaps[near] = column_norms(basis.T @ basis[:, near] - (np.arange(len(gaps))[:, None] == near))
    return np.flatnonzero(gaps > blur)


def _graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """U, d and a square V for a wide matrix of full rank, with even the smallest d accurate."""
    left, values, right = np.linalg.svd(matrix)
    if not len(values) or values[0] < 1e4 * values[-1]:
        return left, values, right.T
    # Jacobi's method is slower, but does not mind rows and columns in very different units.
    values, right, left, work, _, failed = lapack.dgejsv(matrix.T, joba=2, jobu=1, jobr=0, jobp=1)
    if failed or not values.all():
        raise DeclinedError("The columns and their priors differ too much in scale to be solved.")
    return left, values * work[0] / work[1], right


def dependence(names: Sequence[str]) -> str:
    """In words, why the data cannot tell these columns' weights apart."""
    if len(names) == 1:
        return f"the column {names[0]} is all zeros"
    return f"the columns {listing(names)} are collinear"


def check_flat_weights(
    rows: Array, n: float, names: Sequence[str], priors: Sequence[Prior]
) -> None:
    """Refuse flat priors on weights that these rows of [X, y] cannot tell apart."""
    flat = [j for j, prior in enumerate(priors) if prior.family == "flat"]
    if flat and len(dependent := LeastSquares(rows[:, [*flat, -1]]).dependent):
        raise _improper([names[flat[j]] for j in dependent], n, len(flat))


def _improper(names: Sequence[str], n: float, flat_count: int) -> InputError:
    cause = f"{dependence(names)}, and the prior is flat"
    if n < flat_count:
        cause = f"{flat_count} weights have flat priors, and there are only {n} rows"
    return InputError(
        f"The posterior is improper: {cause}. Drop a term, or give a proper prior such as "
        f"{setting('prior', 'normal(0, 10)')}."
    )
