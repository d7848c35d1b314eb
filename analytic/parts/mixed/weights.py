"""The weights given the scales, with the group effects summed out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayeszoo.analytic.parts.mixed.question import MixedRegression
from bayeszoo.analytic.solvers.gaussian.block import Factor, Pattern
from bayeszoo.analytic.solvers.gaussian.grouped import Pooled, Reduction, Sparse
from bayeszoo.analytic.solvers.gaussian.statistics import triangle_of
from bayeszoo.analytic.solvers.gaussian.weights import LOG_ROOT_2PI, LeastSquares
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array

DEAR = 2e5  # nanoseconds for a node, past which nodes share what they can
_ROUNDING = 4e-16
_TOO_ROUGH = 0.02  # nats


@dataclass(frozen=True)
class Rough:
    """Sizes from least squares alone, which say where to look and what units to work in.

    Attributes
    ----------
    total, noise
        The residual sd with no effects, and with an effect for every cell if that leaves any.
    """

    total: float
    noise: float

    @classmethod
    def of(cls, regression: MixedRegression) -> "Rough":
        cells = regression.cells
        plain, within = LeastSquares(np.vstack([cells.within, cells.Xy])), within_fit(regression)
        total = plain.residual / math.sqrt(cells.n) or plain.magnitude * 1e-16 or 1.0
        freedom = cells.n - len(cells.Z) - within.rank
        noise = within.residual / math.sqrt(freedom) if freedom >= 1 else 0.0
        return cls(total, min(noise, total) or total)


def within_fit(regression: MixedRegression) -> LeastSquares:
    """Of what the effects cannot touch, less the columns of which only rounding error is left."""
    cells = regression.cells
    sizes = np.hypot.reduce(np.vstack([cells.within, cells.Xy]), axis=0)
    is_left = np.hypot.reduce(cells.within, axis=0) > 1e-13 * sizes
    return LeastSquares(cells.within * is_left, 10 * float(sizes[-1]))


@dataclass(frozen=True, eq=False)
class Given:
    """At some nodes, which lie along the last axis. The weights are in `Weights`' own basis.

    Attributes
    ----------
    white
        `factor.colour` of it is their mean.
    log_determinant, misfit
        Of V, and the least sum of squares, in units of the noise's variance.
    """

    factor: Factor
    white: Array
    log_determinant: Array
    misfit: Array
    rounding: Array


class Weights:
    """w = origin + basis @ v, where the v are about uncorrelated at any scales, and of size 1.

    Attributes
    ----------
    columns
        The cells' [X, y] for v.
    """

    def __init__(self, regression: MixedRegression, priors: Sequence[Prior], rough: Rough) -> None:
        cells, self.size = regression.cells, len(priors)
        family = np.array([prior.family for prior in priors])
        mean, scale = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
        rows = np.column_stack([np.diag(1 / scale), mean / scale])
        normal, scaled = rows[family == "normal"], rows[family == "conjugate"]
        unshrunk = np.vstack([cells.within, scaled])
        shares = np.square(cells.Z).sum(axis=0)
        counts = np.square(cells.Z) @ (cells.n / np.where(shares, shares, 1))
        sds = np.hypot(rough.noise, rough.total * np.sqrt(counts / len(shares)))[:, None]
        triangle = triangle_of(np.vstack([unshrunk / rough.noise, cells.Xy / sds, normal]))
        inverse = solve_triangular(triangle[:-1, :-1], np.eye(self.size))
        # What only the groups' means inform fades as tau grows, so it gets axes of its own.
        self.basis = inverse @ np.linalg.svd(unshrunk[:, :-1] @ inverse)[2].T
        self.origin = inverse @ triangle[:-1, -1]

        def moved(rows: Array) -> Array:
            X = rows[:, :-1]
            return np.column_stack([X @ self.basis, rows[:, -1] - X @ self.origin])

        self.columns = moved(cells.Xy)
        self._unshrunk, self._normal = (moved(x).T @ moved(x) for x in (unshrunk, normal))
        self._squares, self._powers = np.square(self.columns[:, -1]).sum(), cells.n + len(scaled)
        self._constant = (
            -(cells.n - np.count_nonzero(family == "flat")) * LOG_ROOT_2PI
            - np.log(scale).sum()
            - np.log(abs(np.diag(triangle)[:-1])).sum()
        )
        layout = regression.layout
        pooled = len(layout.counts) == 1 and Pooled.of(cells, layout.counts[0], self.columns)
        self._reduction: Reduction = pooled or Sparse(regression.precision, self.columns)
        self._lower = np.tril_indices(self.size)
        self._pattern = Pattern(self.size, *self._lower)
        self._known: dict[bytes, tuple[Array, Array, Array]] = {}
        self.is_dear = self._reduction.nanoseconds > DEAR
        self.shared_nanoseconds = self._reduction.nanoseconds
        self.nanoseconds = self._pattern.cost.nanoseconds + 30 * self.size**2 + 300
        self.batch = max(1, min(4096, 2**19 // (self.size + 1) ** 2))

    def given(self, roots: Array, log_sigma: Array) -> Given:
        log_determinant, gram, sizes = self._reduced(roots)
        precision = np.exp(-2 * log_sigma)
        gram = (gram + self._unshrunk[..., None]) * precision + self._normal[..., None]
        factor = self._pattern.factor(gram[self._lower])
        white = factor.whiten(gram[:-1, -1])
        cancelled = self._squares * precision * isinstance(self._reduction, Sparse)
        rounding = _ROUNDING * (sizes + gram[-1, -1] + cancelled)
        misfit = gram[-1, -1] - np.square(white).sum(axis=0)
        return Given(factor, white, log_determinant, misfit, rounding)

    def log_likelihood(self, roots: Array, log_sigma: Array) -> Array:
        """log p(y | the scales), taking a flat prior's density as 1. NaN if rounding hides it."""
        given = self.given(roots, log_sigma)
        twice = given.log_determinant + given.factor.log_determinant + given.misfit
        # A misfit that dwarfs its rounding error rules a point out all the same.
        is_seen = given.rounding < np.maximum(_TOO_ROUGH, 1e-6 * (given.misfit - 10 * self._powers))
        return np.where(is_seen, self._constant - self._powers * log_sigma - twice / 2, np.nan)

    def batches(self, count: int) -> Iterator[slice]:
        return (slice(start, start + self.batch) for start in range(0, count, self.batch))

    def _reduced(self, roots: Array) -> tuple[Array, Array, Array]:
        if not self.is_dear:
            return self._afresh(roots)
        keys = [key.tobytes() for key in keys_of(roots)]
        if len(self._known) * (self.size + 1) ** 2 > 2**24:
            self._known.clear()
        if fresh := {key: i for i, key in enumerate(keys) if key not in self._known}:
            first, second, third = self._afresh(roots[..., list(fresh.values())])
            self._known.update(zip(fresh, zip(first, second.T, third, strict=True), strict=True))
        first, second, third = map(np.array, zip(*(self._known[key] for key in keys), strict=True))
        return first, second.T, third

    def _afresh(self, roots: Array) -> tuple[Array, Array, Array]:
        step = self._reduction.batch
        parts = [self._reduction(roots[..., i : i + step]) for i in range(0, roots.shape[2], step)]
        first, second, third = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
        return first, second, third


def keys_of(roots: Array) -> Array:
    """A row for each node, the same for two that differ only by rounding."""
    digits, powers = np.frexp(roots.reshape(-1, roots.shape[2]).T)
    return np.ascontiguousarray(np.ldexp(np.round(digits * 2**40), powers) + 0.0)
