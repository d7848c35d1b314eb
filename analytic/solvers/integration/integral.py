"""What every rule gives: weighted nodes, and all that follows from them, with errors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayeszoo.analytic.solvers.distributions.normal_mixture import NormalMixture
from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated, scores_of_points
from bayeszoo.analytic.solvers.distributions.transforms import REAL, Transform
from bayeszoo.analytic.solvers.integration.climbing import climb
from bayeszoo.analytic.solvers.integration.problem import Problem
from bayeszoo.analytic.solvers.integration.search import Summit, Survey, summit
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.quantities import Array

_UNKNOWN = 0.1  # sd: a moment with a larger error is not given
_CHECKED_SHARES = np.array([0.025, 0.5, 0.975])


@dataclass(frozen=True, eq=False)
class Moments:
    """Means, sds, and the errors of both, in sd.

    An sd that does not exist is infinite, and so is the mean of a positive quantity. Any other
    mean that does not exist is NaN, as is whatever may exist but cannot be found.
    """

    mean: Array
    sd: Array
    error: Array
    sd_error: Array

    @property
    def worst(self) -> float:
        return float(np.max([self.error, self.sd_error]))


@dataclass(frozen=True, eq=False)
class Rule:
    """Some nodes, by position, with weights that sum to 1, and the mass that they leave out."""

    index: Array
    weights: Array
    lost: float


class Integral(ABC):
    """A normalised density over some axes.

    Functions of the nodes are given by their values, with the nodes along the last axis.

    Attributes
    ----------
    nodes, weights, log_weights
        Coordinates shaped (node, axis), and weights that sum to 1.
    log_total, log_total_error
        The log of the integral of the density as it was given.
    error
        The largest error of an axis's mean, in sd. A lattice bounds it; sampling gives a
        standard error.
    lost
        The share of the mass that lies past the nodes, or where the density could not be had.
    tails
        Each axis's `tail`. Its moments of that order and above do not exist.
    searched
        A sentence on where peaks were sought. Empty if the caller gave them.
    """

    method: str
    log_total: float
    log_total_error: float
    error: float
    lost: float
    _is_rough_enough = False

    def __init__(self, problem: Problem, survey: Survey, nodes: Array, log_weights: Array) -> None:
        self.problem, self.survey, self.axes = problem, survey, problem.axes
        self.peaks, self.tails, self.searched = survey.peaks, survey.tails, survey.account
        top = log_weights.max()
        log_sum = math.log(np.exp(log_weights - top).sum())
        self.nodes, self.log_weights = nodes, log_weights - top - log_sum
        self.log_total, self.weights = float(top) + log_sum, np.exp(self.log_weights)
        self._marginals: dict[int, Tabulated] = {}

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws of the coordinates, shaped (size, axis)."""

    @abstractmethod
    def marginal_of(self, values: Array, transform: Transform = REAL) -> Marginal:
        """The distribution of a smooth function of the nodes, or of a transform of it.

        If it has atoms, only its moments.
        """

    @abstractmethod
    def _along(self, direction: Array, transform: Transform, moments: Moments) -> Tabulated: ...

    @abstractmethod
    def _error_of(self, terms: Array) -> Array:
        """The error of a sum over the nodes whose true value is about 0."""

    @abstractmethod
    def _beyond(self, terms: Array) -> Array:
        """What a sum of positive terms leaves out. Infinite if it does not converge."""

    @property
    @abstractmethod
    def rough_weights(self) -> Array:
        """Of a rule on some of the nodes, whose gap from the whole is about `error`."""

    def average(self, values: Array) -> tuple[Array, Array]:
        """The means of some functions, and their errors in the same units."""
        terms = np.where(self.weights > 0, values, 0.0) * self.weights
        mean = terms.sum(axis=-1)
        terms = terms - mean[..., None] * self.weights
        return mean, self._error_of(terms) + self._beyond(abs(terms))

    def moments(self, values: Array, variances: Array | float = 0.0) -> Moments:
        """Of some functions or, with `variances`, of what has these means given the nodes."""
        values, spread = (np.where(self.weights > 0, each, 0.0) for each in (values, variances))
        rooted = values * np.sqrt(self.weights)
        is_positive = (values >= 0).all(axis=-1) & (spread == 0).all(axis=-1)
        return self._moments(values * self.weights, rooted, spread * self.weights, is_positive)

    def marginal(self, axis: int, transform: Transform | None = None) -> Tabulated:
        """The distribution of one axis's value, or of another transform of its coordinate."""
        direction = np.eye(len(self.axes))[axis]
        if transform is not None:
            return self._along(direction, transform, self._of_axis(axis, transform, math.inf))
        if axis not in self._marginals:
            own = self.axes[axis].transform
            self._marginals[axis] = self._along(direction, own, self.axis_moments[axis])
        return self._marginals[axis]

    def along(self, direction: ArrayLike) -> Tabulated:
        """The distribution of `coordinates @ direction`."""
        direction = np.asarray(direction, dtype=float)
        return self._along(direction, REAL, self.moments(self.nodes @ direction))

    def error_of_means(self, directions: Array) -> float:
        """The largest error, in sd, of the mean of `coordinates @ direction` over these rows."""
        return max(self.error, float(self.moments(directions @ self.nodes.T).error.max()))

    def mean_and_covariance(self) -> tuple[Array, Array]:
        """Of the coordinates."""
        return weighted_moments(self.nodes, self.weights)

    def rule(self, least: float = 1e-11, *, rival: bool = False) -> Rule:
        """Fewer nodes, for mixtures, in a rule as good as `error`, or in its rival.

        A node goes if its share of the mass, and of each axis's variance, is under `least`.
        """
        weights = self.rough_weights if self._is_rough_enough != rival else self.weights
        kept = weights * self._leverage > least
        lost = float(weights[~kept].sum())
        return Rule(np.flatnonzero(kept), weights[kept] / weights[kept].sum(), self.lost + lost)

    def thinned(self, most: float) -> tuple["Integral", Array]:
        """A rougher integral on about so many nodes, if there is one, and their positions."""
        return self, np.arange(len(self.nodes))

    def finer(self, most: float) -> "Integral":
        """The integral with half the step, or `OverBudgetError` if that takes more nodes."""
        raise self.problem.over_budget()

    @cached_property
    def _leverage(self) -> Array:
        return np.exp(self.survey.tilts(self.nodes).max(axis=0).clip(max=700))

    def normal_mixture(
        self, given: Callable[[Array], tuple[Array, Array]], moments: Moments | None = None
    ) -> NormalMixture:
        """What is normal at each node. `given` maps the positions of nodes to its means and sds.

        Where those sds are smaller than the steps between the means, its `error` shows it.
        """
        if moments is None:
            means, sds = given(np.arange(len(self.nodes)))
            moments = self.moments(means, sds**2)
        both, error = (float(moments.mean), float(moments.sd)), max(self.error, moments.worst)
        rules = [self.rule(1e-5 * self.error, rival=each) for each in (False, True)]
        first, second = (NormalMixture(r.weights, *given(r.index), both, error) for r in rules)
        cuts = np.interp(np.arange(8), [0, 7], first.ppf([0.025, 0.975]))
        gap = float(abs(ndtri(first.cdf(cuts)) - ndtri(second.cdf(cuts))).max())
        if gap > error and self._is_rough_enough:
            first, second = second, first
        first.error, first.lost = max(error, gap), max(rule.lost for rule in rules)
        first.rival = second
        return first

    @cached_property
    def axis_moments(self) -> list[Moments]:
        return [self._of_axis(i, axis.transform, self.tails[i]) for i, axis in enumerate(self.axes)]

    def mode(self) -> Summit:
        """Where the density of the axes' values, not that of their coordinates, is greatest."""

        def jacobian(points: Array) -> Array:
            return np.sum(
                [a.transform.log_slope(u) for a, u in zip(self.axes, points.T, strict=True)], 0
            )

        given = self.problem
        problem = Problem(
            lambda u: given.log_density(u) - jacobian(u), self.axes, given.budget, given.advice
        )
        points = np.vstack([self.survey.points, self._densities[0]])
        heights = np.append(self.survey.heights, self._densities[1]) - jacobian(points)
        starts = [*(peak.place for peak in self.peaks[:8]), points[np.nanargmax(heights)]]
        return summit(problem, climb(problem, np.array(starts), self.axes))

    @property
    @abstractmethod
    def _densities(self) -> tuple[Array, Array]:
        """The nodes, and the log density at each."""

    def _of_axis(self, axis: int, transform: Transform, tail: float) -> Moments:
        u, is_positive = self.nodes[:, axis], transform.support[0] >= 0
        weighted, rooted = (transform.weighted(u, self.log_weights / k) for k in (1, 2))
        return self._moments(weighted, rooted, np.zeros(1), np.array(is_positive), tail)

    def _moments(
        self,
        weighted: Array,
        rooted: Array,
        spread: Array,
        is_positive: Array,
        tail: float = math.inf,
    ) -> Moments:
        """From values times the weights and times their roots, which seldom overflow."""
        with np.errstate(all="ignore"):
            mean = weighted.sum(axis=-1)
            first = weighted - mean[..., None] * self.weights
            second = np.square(rooted - mean[..., None] * np.sqrt(self.weights)) + spread
            sizes, variance = abs(first) + np.sqrt(spread * self.weights), second.sum(axis=-1)
            past_mean, past_variance = self._beyond(sizes), self._beyond(second)
            no_mean = (tail <= 1) | np.isinf(past_mean)
            no_sd = no_mean | (tail <= 2) | np.isinf(past_variance) | np.isinf(variance)
            second -= variance[..., None] * self.weights
            of_sd = (self._error_of(second) + past_variance) / (2 * variance + 1e-300)
            has_sd = ~no_sd & (of_sd < _UNKNOWN)
            unit = np.where(has_sd, np.sqrt(variance), sizes.sum(axis=-1))
            of_mean = (self._error_of(first) + past_mean) / (unit + 1e-300)
            has_mean = ~no_mean & (of_mean < _UNKNOWN)
        is_fixed = unit <= 1e-14 * abs(mean)
        return Moments(
            np.select([has_mean | is_fixed, no_mean & is_positive], [mean, np.inf], np.nan),
            np.select([is_fixed, has_sd & has_mean, no_sd], [0.0, unit, np.inf], np.nan),
            np.where(has_mean & ~is_fixed, of_mean, 0),
            np.where(has_sd & ~is_fixed, of_sd, 0),
        )


def weighted_moments(points: Array, shares: Array) -> tuple[Array, Array]:
    mean = shares @ points
    return mean, ((points - mean).T * shares) @ (points - mean)


def standard_error(contributions: Array) -> Array:
    """Of a total, from what each scrambling, along the last axis, contributed to it."""
    return contributions.std(axis=-1, ddof=1) * math.sqrt(contributions.shape[-1])


def sampled_marginal(
    values: Array, shares: Array, effective: float, transform: Transform, moments: Moments
) -> Tabulated | None:
    """From weighted points shaped (scrambling, point). None if many of them have one value."""
    x, z = scores_of_points(values.ravel(), shares.ravel(), effective)
    if (np.diff(x) <= 0).any():
        return None
    marginal = Tabulated(float(moments.mean), float(moments.sd), 0.0, x, z, None, transform)
    cuts = transform.coordinate(marginal.ppf(_CHECKED_SHARES))
    below = [
        (shares * ((values <= cut) - q)).sum(axis=1)
        for cut, q in zip(cuts, _CHECKED_SHARES, strict=True)
    ]
    in_sd = (
        standard_error(np.array(below))
        * np.exp(ndtri(_CHECKED_SHARES) ** 2 / 2)
        * math.sqrt(2 * math.pi)
    )
    marginal.error = max(moments.worst, float(in_sd.max()))
    return marginal


def only_moments(moments: Moments) -> Marginal:
    return Marginal(float(moments.mean), float(moments.sd), moments.worst)
