"""Predictions of a generalised linear model, averaged over the posterior."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, softmax

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, STUDENT_T, Observable
from bayeszoo.analytic.solvers.integration.integral import weighted_moments
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.groups import NEW

KEPT_DRAWS = 4_000
_ROWS_AT_ONCE = 128
_TAIL = 32  # draws
_SLACK = 1.5  # nearly three standard errors of their scale, on which a mean with no bound may hang
_EXCESSES = np.arange(0.25, 60, 0.5)
_SCORES = np.linspace(-8, 8, 801)
_STRATA = 500
_DECIDING = 0.25  # of a mean or a variance
_GOLDEN = (math.sqrt(5) - 1) / 2


class Cases(NamedTuple):
    """Rows to predict. `groups` has each one's position, or `NEW`, or `NONE`."""

    X: Array
    trials: Array | None = None
    offset: Array | None = None
    groups: Array | None = None
    notes: tuple[str, ...] = ()

    def part(self, rows: slice | Array) -> "Cases":
        trials, offset, groups = (None if x is None else x[rows] for x in self[1:4])
        return Cases(self.X[rows], trials, offset, groups)

    def distinct(self) -> tuple["Cases", Array]:
        """Each kind of row once, and every row's place among those."""
        columns = np.column_stack([each for each in self[:4] if each is not None])
        _, first, places = np.unique(columns, axis=0, return_index=True, return_inverse=True)
        return self.part(first), places.ravel()


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of the weights, each one's share in an average, and the error of their source.

    Each draw also has its `shapes` and, if the intercept varies, its `tau` and its effects `u`.
    """

    w: Array
    shares: Array
    error: float
    shapes: tuple[Array, ...] = ()
    tau: Array | None = None
    u: Array | None = None

    @property
    def relative_error(self) -> float:
        """That of independent draws, which these even and calibrated ones improve on."""
        return math.hypot(float(np.linalg.norm(self.shares)), self.error)

    def shifts(self, cases: Cases) -> tuple[Array | float, Array | float]:
        """What the offset and a known group add to eta, and the sd of a new group's effect."""
        shift = 0.0 if cases.offset is None else cases.offset[:, None]
        if cases.groups is None or self.u is None or self.tau is None:
            return shift, 0.0
        known = self.u.T[np.maximum(cases.groups, 0)] * (cases.groups >= 0)[:, None]
        return shift + known, self.tau * (cases.groups == NEW)[:, None]

    @cached_property
    def scores(self) -> Array | float:
        """A standard normal for each draw, evenly spread among the draws of any like tau."""
        if self.tau is None:
            return 0.0
        turns = np.argsort(np.argsort(self.tau)) * _GOLDEN % 1
        return ndtri((np.argsort(np.argsort(turns)) + 0.5) / len(turns))

    def at(self, X: Array, levels: Array, shift: Array | float = 0.0) -> tuple[Array, Array, Array]:
        """Eta by row and draw, its quantiles by level and row, and each row's in rising order."""
        eta = X @ self.w.T + shift
        places = np.clip(levels * len(self.w), 0, len(self.w) - 1).astype(int)
        rising = np.sort(eta, axis=1)
        return eta, rising[:, places].T, rising

    def unseen(self, mean: Callable[[Array], Array], rising: Array, slack: float = 1.0) -> Array:
        """How far the average over the last of these may be from that of the whole tail.

        A tiny mean can owe nearly all of itself to weights that no draw reaches. The tail of a
        log-concave posterior is no heavier than the exponential that fits those draws, whose
        scale is multiplied by `slack`.
        """
        tail = rising[:, -_TAIL - 1 :]
        start, scale = tail[:, :1], (tail[:, 1:] - tail[:, :1]).mean(axis=1, keepdims=True)
        whole = mean(start + slack * scale * _EXCESSES) @ softmax(-_EXCESSES)
        return abs(whole - mean(tail[:, 1:]).mean(axis=1)) * _TAIL / len(self.w)


@dataclass(frozen=True, eq=False)
class NormalLogOdds:
    """Under normal weights a row's eta is normal, so a grid of scores replaces the draws."""

    mean: Array
    spread: Array
    shares = softmax(-(_SCORES**2) / 2)
    relative_error = math.nan
    shapes, scores = (), 0.0

    def shifts(self, cases: Cases) -> tuple[Array | float, Array | float]:
        return 0.0 if cases.offset is None else cases.offset[:, None], 0.0

    def at(self, X: Array, levels: Array, shift: Array | float = 0.0) -> tuple[Array, Array, Array]:
        mean = (X @ self.mean)[:, None] + shift
        sd = np.linalg.norm(X @ self.spread, axis=1, keepdims=True)
        return mean + sd * _SCORES, (mean + sd * ndtri(levels)).T, mean

    def unseen(self, mean: Callable[[Array], Array], rising: Array, slack: float = 1.0) -> Array:
        return np.zeros(len(rising))


type LogOdds = Draws | NormalLogOdds
# From rows and the first two moments of their means: what far scales hold of mean and variance.
type FarParts = Callable[[Cases, Array], Array]


def calibrated(v: Array, mean: Array, covariance: Array) -> Array:
    """Nearly equal shares under which draws have the reference's mean and covariance.

    That takes most of the Monte Carlo error out of any smooth average.
    """
    size, width = v.shape
    features = np.linalg.solve(np.linalg.cholesky(covariance), (v - mean).T).T
    if 20 * width**2 <= size:
        i, j = np.triu_indices(width)
        features = np.hstack([features, features[:, i] * features[:, j] - (i == j)])
    tilt = np.zeros(features.shape[1])
    for _ in range(6):
        gap, spread = weighted_moments(features, softmax(features @ tilt))
        tilt -= np.linalg.solve(spread, gap)
    return softmax(features @ tilt)


def chance_table(
    log_odds: LogOdds,
    mode: Array | None,
    cases: Cases,
    labels: tuple[str, str] | None,
    level: float,
) -> dict[str, Array]:
    """Of a binomial. Where there is no `mode`, the mean of eta is what is plugged in."""
    levels, count, trials = np.array([1 - level, 1 + level]) / 2, len(cases.X), cases.trials
    mean, sd, unseen, plug_in = np.empty((4, count))
    limits, counts, shares = np.empty((2, count)), np.empty((2, count), int), log_odds.shares
    for rows, some in _batches(cases):
        shift, spread = log_odds.shifts(some)
        eta, quantiles, rising = log_odds.at(some.X, levels, shift + spread * log_odds.scores)
        unseen[rows] = log_odds.unseen(expit, rising) + log_odds.unseen(expit, -rising[:, ::-1])
        chances, limits[:, rows] = expit(eta), expit(quantiles)
        mean[rows] = np.minimum(chances @ shares, 1)
        sd[rows] = np.sqrt(np.square(chances - mean[rows, None]) @ shares)
        plug_in[rows] = expit(eta @ shares if mode is None else some.X @ mode + np.ravel(shift))
        if some.trials is None:
            counts[:, rows] = 1 - mean[rows] < levels[:, None]
        else:
            mixture = _Mixture(BINOMIAL, some.trials[:, None], eta, (), shares)
            guesses = limits[:, rows] * some.trials
            steps = np.sqrt(some.trials) / 2
            counts[:, rows] = [
                mixture.quantile(*x, steps) for x in zip(levels, guesses, strict=True)
            ]
    label = {"label": np.array(labels, object)[(mean > 0.5) * 1]} if labels else {}
    return {
        "probability": mean,
        "plug_in": plug_in,
        **label,
        "probability_sd": sd,
        "probability_lower": limits[0],
        "probability_upper": limits[1],
        **({} if trials is None else {"trials": trials.astype(int)}),
        "lower": counts[0],
        "upper": counts[1],
        "error": sd * log_odds.relative_error + unseen,
    }


def outcome_table(
    family: Observable,
    draws: LogOdds,
    cases: Cases,
    level: float,
    has_noise_sd: bool,
    far: FarParts | None,
) -> dict[str, Array]:
    """Of any other family. A count's mean or sd is NaN if an unseen tail may decide it."""
    levels, shares = np.array([1 - level, 1, 1 + level]) / 2, draws.shares
    columns = [
        "mean",
        "mean_sd",
        "mean_lower",
        "mean_median",
        "mean_upper",
        "sd",
        "lower",
        "median",
        "upper",
        "error",
    ]
    cases, places = cases.distinct()  # quantiles are dear, and factors make few kinds of row
    table = np.empty((len(columns), len(cases.X)))
    for rows, some in _batches(cases):
        shift, spread = draws.shifts(some)
        eta, quantiles, _ = draws.at(some.X, levels, shift + spread * draws.scores)
        # A new group's effect is averaged in closed form, which no few draws of it could do.
        lift = 0.0 if family == STUDENT_T else np.square(spread) / 2
        centres, _, rising = draws.at(some.X, levels, shift + lift)
        with np.errstate(all="ignore"):
            means = family.mean(centres)
            within = np.square(spread) if family == STUDENT_T else means**2 * np.expm1(2 * lift)
            mean = means @ shares
            of_draws = np.square(means - mean[:, None]) @ shares
            variance = of_draws + (within + 0 * means) @ shares
            noise = _noise(family, means, within, draws.shapes) @ shares
            error = np.sqrt(of_draws) * draws.relative_error + draws.unseen(
                family.mean, rising, _SLACK
            )
            limits = family.mean(quantiles)
            total = variance + noise if has_noise_sd else np.full(len(mean), np.inf)
            if family.is_discrete:
                figures = mean, variance, total, error
                mean, variance, total, error = _as_far_as_seen(
                    draws, some, far, rising, np.sort(centres + lift, axis=1), *figures
                )
        mixture = _Mixture.thinned(family, eta, draws.shapes, shares)
        width = draws.shapes[0] @ shares if family == STUDENT_T else np.sqrt(limits[1] + 1)
        steps = (limits[2] - limits[0]) / 8 + width
        ends = [mixture.quantile(*each, steps) for each in zip(levels, limits, strict=True)]
        table[:, rows] = mean, np.sqrt(variance), *limits, np.sqrt(total), *ends, error
    return dict(zip(columns, table[:, places], strict=True))


def _as_far_as_seen(
    draws: LogOdds, cases: Cases, far: FarParts | None, logs: Array, roots: Array, *figures: Array
) -> tuple[Array, ...]:
    """The mean, its variance, an outcome's variance and the error, or NaN where a tail decides.

    In rising order by row, `logs` are of the draws' means, and `roots` of their root mean squares.
    """
    mean, variance, total, error = figures
    of_mean = draws.unseen(np.exp, logs)
    of_variance = draws.unseen(lambda eta: np.square(np.exp(eta) - mean[:, None]), roots)
    if far:
        parts = far(cases, np.array([mean, variance + mean**2]))
        (of_mean, of_variance), error = np.maximum([of_mean, of_variance], parts), error + parts[0]
    # A negative binomial's noise grows with the square of the mean.
    of_total = of_variance * (1 + sum(1 / alpha @ draws.shares for alpha in draws.shapes))
    wholes = np.array([mean, variance, total, mean])
    is_seen = np.array([of_mean, of_variance, of_total, of_mean]) <= _DECIDING * wholes
    is_seen &= np.isfinite(wholes) & is_seen[0]
    return tuple(np.where(is_seen, [mean, variance, total, error], np.nan))


def _noise(family: Observable, means: Array, within: Array, shapes: tuple[Array, ...]) -> Array:
    """The variance of an outcome about its mean, by row and draw."""
    if family == STUDENT_T:
        sigma, nu = shapes
        return sigma**2 * nu / np.maximum(nu - 2, 1e-300) + 0 * means
    return means + (means**2 + within) / shapes[0] if shapes else means


def _batches(cases: Cases) -> Iterator[tuple[slice, Cases]]:
    with task("Predicting", len(cases.X)) as advance:
        for start in range(0, len(cases.X), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield rows, cases.part(rows)
            advance(len(cases.X[rows]))


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Each row's outcome, over draws along the last axis."""

    family: Observable
    trials: Array
    eta: Array
    shapes: tuple[Array, ...]
    shares: Array

    @classmethod
    def thinned(
        cls, family: Observable, eta: Array, shapes: tuple[Array, ...], shares: Array
    ) -> "_Mixture":
        """Draws at even steps through each row's eta, which serve nearly as well as all."""
        order = np.argsort(eta, axis=1)
        cuts = (np.arange(_STRATA) + 0.5) / _STRATA
        chosen = np.array([row[np.searchsorted(np.cumsum(shares[row]), cuts)] for row in order])
        eta, even = np.take_along_axis(eta, chosen, axis=1), np.full(_STRATA, 1 / _STRATA)
        return cls(family, np.ones((len(eta), 1)), eta, tuple(x[chosen] for x in shapes), even)

    def quantile(self, share: float, guess: Array, step: Array) -> Array:
        """The least value whose cumulative probability reaches `share`: bracketed, then halved."""
        whole = np.floor if self.family.is_discrete else np.positive
        step, guess = np.nan_to_num(step, nan=1e300).clip(max=1e300), guess.clip(-1e300, 1e300)
        close = np.maximum(1e-3 * step * (self.family != BINOMIAL), self.family.is_discrete)
        low, high = np.full(len(guess), -np.inf), np.full(len(guess), np.inf)
        rows, tried, step = np.arange(len(guess)), whole(guess), np.maximum(whole(step), close)
        while len(rows):
            given = (x[rows] for x in (self.trials, self.eta, *self.shapes))
            reached = self.family.cdf(tried[:, None], *given) @ self.shares >= share
            high[rows[reached]], low[rows[~reached]] = tried[reached], tried[~reached]
            enough = np.maximum(close, 1e-15 * np.minimum(abs(low), abs(high)))
            rows = np.flatnonzero((high - low > enough) & (low < 1e300) & (high > -1e300))
            below, above = low[rows], high[rows]
            outwards = np.where(np.isinf(below), above - step[rows], below + step[rows])
            is_open = np.isinf(above - below)
            tried = whole(np.where(is_open, outwards, (below + above) / 2))
            step[rows] *= 1 + is_open
        return high if self.family.is_discrete else (low + high) / 2
