"""Importance sampling at randomised quasi-Monte Carlo points, in any number of dimensions.

Several independent scramblings of a Sobol sequence each give an estimate. Their spread is the
standard error.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.distributions.transforms import REAL, Transform
from bayeszoo.analytic.solvers.integration.integral import (
    Integral,
    Moments,
    only_moments,
    sampled_marginal,
    standard_error,
    weighted_moments,
)
from bayeszoo.analytic.solvers.integration.mending import mended
from bayeszoo.analytic.solvers.integration.problem import Problem
from bayeszoo.analytic.solvers.integration.proposal import Proposal
from bayeszoo.analytic.solvers.integration.rejection import Rejection
from bayeszoo.analytic.solvers.integration.search import Survey
from bayeszoo.analytic.solvers.integration.sobol import SEED, Sobol
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array

SCRAMBLINGS, FEWEST = 16, 256
"""So a run has at least their product of points."""

_USUAL, _PLENTY = 4096, 32768  # points in each scrambling
_GOAL = 1e-3
LAX = 3e-3  # from this tolerance on, a run starts small
_MARGIN = (
    1.5  # on a standard error, since a run that happens to miss the largest weights passes best
)
_LEAST_EFFECTIVE, _LARGEST_SHARE = 2_000, 0.005
_LEAST_EVENNESS, _HEAVIEST_TAIL = 0.05, 0.5
_MOST_CELLS, _CONTROL_CELLS = 2**24, 2**22


class Sampled(Integral):
    """Attributes
    ----------
    effective
        The number of independent draws that the weighted points are worth.
    """

    method = "quasi-Monte Carlo importance sampling"
    _is_shadowed = False

    def __init__(
        self,
        problem: Problem,
        survey: Survey,
        proposal: Proposal,
        engines: list[Sobol],
        held: Array,
        is_bounded: bool,
    ) -> None:
        """`held` has, by scrambling and point, the coordinates and both log densities."""
        v, log_target, log_proposal = held[..., :-2], held[..., -2], held[..., -1]
        self._is_bounded, self._margin = is_bounded, 1.0 if is_bounded else _MARGIN
        self.proposal, self._engines, self._log_target = proposal, engines, log_target.ravel()
        self._log_ratios = np.fmax(log_target - log_proposal, -np.inf).ravel()
        super().__init__(problem, survey, v.reshape(-1, v.shape[2]), self._log_ratios)
        self.log_total -= math.log(log_target.size)
        self.effective = 1 / float(np.square(self.weights).sum())
        self.lost = self._unseen()
        self.log_total_error = float(self._error_of(self.weights)) + self.lost + survey.rounding
        self.error = (
            self.lost
            + survey.rounding
            + (
                self.error_of_means(np.eye(len(self.axes)))
                if is_bounded
                else max(float(m.error) for m in self.axis_moments)
            )
        )

    def error_of_means(self, directions: Array) -> float:
        v, shares = self._described
        gaps = (v - np.tensordot(shares, v, 2)) @ directions.T
        sds = np.sqrt(np.tensordot(shares, gaps * gaps, 2))
        with np.errstate(all="ignore"):
            return self._margin * float(
                (standard_error(np.einsum("sn,snw->ws", shares, gaps)) / sds).max()
            )

    def mean_and_covariance(self) -> tuple[Array, Array]:
        v, shares = self._described
        return weighted_moments(v.reshape(shares.size, -1), shares.ravel())

    def thinned(self, most: float) -> tuple[Integral, Array]:
        """The first points of each scrambling."""
        count = 2 ** int(math.log2(max(min(most, len(self.nodes)) / SCRAMBLINGS, FEWEST)))
        index = np.arange(len(self.nodes)).reshape(SCRAMBLINGS, -1)[:, :count]
        if index.size == len(self.nodes):
            return self, index.ravel()
        target, ratios = self._log_target[index], self._log_ratios[index]
        proposal = np.where(np.isfinite(ratios), target, 0) - np.nan_to_num(ratios, neginf=0)
        held = np.dstack([self.nodes[index], target, proposal])
        parts = self.problem, self.survey, self.proposal, self._engines
        return Sampled(*parts, held, self._is_bounded), index.ravel()

    def doubt(self, acceptable: float) -> str | None:
        """Why the errors cannot be trusted. One from a few heavy weights is itself unreliable."""
        count, largest, is_bounded = len(self.weights), self.weights.max(), self._is_bounded
        least = _LEAST_EFFECTIVE if is_bounded else max(_LEAST_EFFECTIVE, _LEAST_EVENNESS * count)
        if not self.effective >= least:
            return f"its {count:,} weighted points are worth only {self.effective:,.0f} draws"
        if largest > _LARGEST_SHARE:
            return f"one of its {count:,} points carries {largest:.1%} of the weight"
        if not is_bounded and tail_index(self.weights) > _HEAVIEST_TAIL:
            return "its largest weights show no sign of a limit"
        if self.lost > acceptable / 10:
            return f"it cannot be evaluated at points that may hold {self.lost:.1%} of it"
        for axis, tail, moments in (
            zip(self.axes, self.tails, self.axis_moments, strict=True) if not is_bounded else ()
        ):
            if tail > 1 and np.isnan(moments.mean):
                return f"a few of its points decide the mean of {axis.name}"
        error = max(self.error, self.log_total_error)
        return None if error <= acceptable else f"its standard error is as large as {error:.2g}"

    def _unseen(self) -> float:
        """Each point that failed is given twice the weight of the nearest one that did not."""
        failed, known = (np.flatnonzero(np.isnan(self._log_target) == k) for k in (True, False))
        if not len(failed):
            return 0.0
        white = np.linalg.solve(self.proposal.parts[0].axes, (self.nodes - self.peaks[0].place).T).T
        white, some, known = (
            np.arcsinh(white),
            failed[:: 1 + len(failed) // 256],
            known[:: 1 + len(known) // 16384],
        )
        distances = np.square(white[known]).sum(axis=1) - 2 * white[some] @ white[known].T
        return 2 * len(failed) * float(self.weights[known[distances.argmin(axis=1)]].mean())

    def _error_of(self, terms: Array) -> Array:
        return self._margin * standard_error(
            terms.reshape(*terms.shape[:-1], SCRAMBLINGS, -1).sum(axis=-1)
        )

    def _beyond(self, terms: Array) -> Array:
        """The largest term stands for what a heavy tail has yet to show. Points prove no more."""
        index = np.minimum(tail_index(terms), 0.9999)
        return terms.max(axis=-1) * np.maximum(index - 0.5, 0) / (1 - index)

    @cached_property
    def rough_weights(self) -> Array:
        weights = self.weights * (np.arange(len(self.weights)) < len(self.weights) // 2)
        return weights / weights.sum()

    @property
    def _densities(self) -> tuple[Array, Array]:
        return self.nodes, self._log_target

    @cached_property
    def _described(self) -> tuple[Array, Array]:
        """Points and shares by scrambling, for linear functions."""
        v = self.nodes.reshape(SCRAMBLINGS, -1, len(self.axes))
        return v, self.weights.reshape(v.shape[:2])

    def add_control(self) -> None:
        """Use a close proposal as a control variate, since its points cost nothing.

        Many of them describe the proposal, and the weighed few only how the posterior differs.
        """
        v, shares = self._described
        _, weighed, size = v.shape
        extra = 2 ** int(math.log2(_CONTROL_CELLS / (SCRAMBLINGS * (size + 10)))) - weighed
        if extra >= 3 * weighed and self.effective > 0.8 * shares.size:
            v = np.hstack([v, [self.proposal.at(engine(extra))[0] for engine in self._engines]])
            differences = np.pad(shares - 1 / shares.size, [(0, 0), (0, extra)])
            self._described = v, differences + 1 / differences.size

    def add_shadow(self) -> None:
        """A cheaper control, for a proposal of one part that is hardly bent."""
        self._is_shadowed = len(self.proposal.parts) == 1 and self.effective > 0.8 * len(self.nodes)

    @cached_property
    def _unbent(self) -> Array:
        return self.proposal.parts[0].unplaced(self._described[0])[0]

    def _less_shadow(self, direction: Array, values: Array, shares: Array) -> tuple[Array, Array]:
        """A linear function is all but a parabola in one Student t, whose distribution is known.

        So take away what these points say of that parabola, and put back what a grid says.
        """
        part = self.proposal.parts[0]
        slopes = (direction @ part.axes) * part.tails * np.cosh(part.leans)
        t = self._unbent @ (slopes / np.linalg.norm(slopes))
        parabola = np.polynomial.Polynomial.fit(t[0], values[0], 2)
        grid = np.linspace(t.min(), t.max(), t.size // 2).reshape(-1, SCRAMBLINGS).T
        masses = softmax(-(part.df + 1) / 2 * np.log1p(grid**2 / part.df))
        return (
            np.hstack([values, parabola(t), parabola(grid)]),
            np.hstack([shares, np.full(t.shape, -1 / t.size), masses]),
        )

    def _along(self, direction: Array, transform: Transform, moments: Moments) -> Tabulated:
        v, shares = self._described
        values = v @ direction
        if transform is REAL and shares.size > len(self.weights):
            mean = (shares * values).sum()
            sd = np.sqrt((shares * (values - mean) ** 2).sum())
            scores = (values - mean) / sd
            errors = standard_error((shares * [scores, (scores**2 - 1) / 2]).sum(axis=-1))
            moments = Moments(mean, sd, *errors)
        elif self._is_shadowed:
            values, shares = self._less_shadow(direction, values, shares)
        found = sampled_marginal(values, shares, self.effective, transform, moments)
        if found is None:
            raise self.problem.declined("is so narrow that rounding hides its shape")
        found.lost, found.error = found.lost + self.lost, max(found.error, self.lost)
        return found

    def marginal_of(self, values: Array, transform: Transform = REAL) -> Marginal:
        moments = self.moments(transform.value(values))
        values, shares = (
            np.nan_to_num(each).reshape(SCRAMBLINGS, -1) for each in (values, self.weights)
        )
        found = moments.sd != 0 and sampled_marginal(
            values, shares, self.effective, transform, moments
        )
        return found or only_moments(moments)

    @cached_property
    def rejection(self) -> Rejection:
        return Rejection(self.problem, self.proposal, self._log_ratios)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        return self.rejection.independent(size, rng)


def by_importance(
    problem: Problem,
    survey: Survey,
    proposal: Proposal,
    tolerance: float,
    acceptable: float,
    is_bounded: bool,
    mendings: int = 0,
) -> Sampled:
    """The points double until they suffice. `is_bounded` vouches that the weights have a limit.

    A proposal that fails is mended up to so many times, and each time starts on fresh points.
    """
    size, spent = len(problem.axes), problem.evaluations
    engines = [
        Sobol(proposal.dimensions, child)
        for child in np.random.default_rng(SEED + 1 + mendings).spawn(SCRAMBLINGS)
    ]

    def affordable(share: float) -> float:
        return (problem.affordable(share) + share * spent) / SCRAMBLINGS

    is_lax = tolerance >= LAX
    usual = _USUAL // 4 if is_lax else _USUAL
    more = 2 ** int(math.log2(np.clip(affordable(problem.budget.ease), FEWEST, usual)))
    if more * SCRAMBLINGS > problem.affordable():
        raise problem.over_budget()
    held = np.empty((SCRAMBLINGS, 0, size + 2))
    while True:
        rows = []
        with task("Weighing draws from the proposal", SCRAMBLINGS) as advance:
            for engine in engines:
                v, log_proposal = proposal.at(engine(more))
                rows.append(np.column_stack([v, problem(v), log_proposal]))
                advance(1)
        held = np.hstack([held, rows])
        if not np.isfinite(held[..., -2]).any():
            raise problem.declined("cannot be evaluated, or is 0, all around its peak")
        found = Sampled(problem, survey, proposal, engines, held, is_bounded)
        doubt, more = found.doubt(acceptable), held.shape[1]
        allowed = problem.affordable() / SCRAMBLINGS if doubt else affordable(problem.budget.ease)
        is_last = more > allowed or 2 * held.size > _MOST_CELLS
        is_uneven = found.effective < _LEAST_EVENNESS * len(found.weights)
        is_hopeless = not is_bounded and more >= (_USUAL if is_uneven else _PLENTY / 2)
        is_poor = bool(doubt) or found.error > 2 * max(tolerance, _GOAL)
        if is_poor and mendings and problem.affordable() > 2 * len(found.nodes):
            tilts = survey.tilts(found.nodes).max(axis=0) / 2
            better = mended(proposal, found.nodes, held[..., -2].ravel(), tilts)
            return by_importance(
                problem, survey, better, tolerance, acceptable, False, mendings - 1
            )
        if doubt and (is_last or is_hopeless):
            raise problem.declined(f"cannot be vouched for: {doubt}")
        is_close = max(found.error, found.log_total_error) < max(tolerance, _GOAL)
        if not doubt and (is_last or is_close or more >= _PLENTY):
            if is_bounded and is_lax:
                found.add_shadow()
            elif is_bounded:
                found.add_control()
            return found


def tail_index(terms: Array) -> Array:
    """Hill's estimate of k, where the terms have moments below the order 1 / k."""
    count = int(terms.shape[-1] ** 0.5)
    logs = np.log(np.partition(terms, -count - 1, axis=-1)[..., -count - 1 :] + 1e-300)
    return np.asarray(logs[..., 1:].mean(axis=-1) - logs[..., 0])
