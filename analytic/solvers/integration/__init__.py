"""The integral of a log density, with its error.

`integrate` is the way in. It searches for peaks and heavy tails (`search`), and then takes the
trapezoid rule in up to three dimensions (`quadrature`) or importance sampling (`importance`).
Either gives an `Integral`, or declines.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.analytic.solvers.integration.climbing import Peak
from bayeszoo.analytic.solvers.integration.importance import FEWEST, LAX, SCRAMBLINGS, by_importance
from bayeszoo.analytic.solvers.integration.integral import Integral, Moments, Rule
from bayeszoo.analytic.solvers.integration.problem import (
    Axis,
    Budget,
    CannotIntegrateError,
    LogDensity,
    OverBudgetError,
    Problem,
    Rounding,
)
from bayeszoo.analytic.solvers.integration.proposal import Shape, fitted, of_shape
from bayeszoo.analytic.solvers.integration.quadrature import MOST_AXES, by_quadrature
from bayeszoo.analytic.solvers.integration.search import Summit, find_peaks, summit, survey
from bayeszoo.core.quantities import Array

__all__ = [
    "Axis", "Budget", "CannotIntegrateError", "Integral", "LogDensity", "Moments",
    "OverBudgetError", "Peak", "Rule", "Shape", "Summit", "integrate", "maximise",
]  # fmt: skip

_BY_SAMPLING = 5e-3  # a caller who accepts less has no use for sampling
_BY_LATTICE = 3e-4  # a lattice with a larger error gives way to it


def integrate(
    log_density: LogDensity,
    axes: Sequence[Axis],
    *,
    starts: ArrayLike = (),
    peaks: Sequence[Peak] = (),
    shape: Shape | None = None,
    shear: Array | None = None,
    tolerance: float = 1e-6,
    acceptable: float = 0.02,
    rounding: Rounding = 0.0,
    budget: Budget | None = None,
    mendings: int = 0,
    advice: str = "",
) -> Integral:
    """Normalise a density, or raise `CannotIntegrateError`. The result is the same in every run.

    Parameters
    ----------
    starts
        Further points to climb from, shaped (start, axis). Of very many, the local best are taken.
    peaks
        All the peaks, from a caller who knows them. Then none is sought.
    shape
        The moments of a density that is log-concave, or has one peak and tails as light. Then
        importance sampling takes its proposal from them, and its weights are known to be bounded.
    shear
        A lower triangle along whose columns a lattice is to run, for a density that shares work
        along one of them. By default it follows the peak.
    tolerance, acceptable
        The error to aim at, and the largest to settle for, in sd and in nats. Sampling aims no
        lower than 1e-3, and stands in for a lattice only if 5e-3 is acceptable.
    rounding
        The error of the log density itself, if it is more than its size implies: a number, or a
        function of points.
    mendings
        How often importance sampling may patch a proposal that fails, and try again.
    advice
        What the user might do, to end the message of a decline.
    """
    problem = Problem(log_density, axes, budget or Budget(), advice, rounding)
    if len(axes) > MOST_AXES:  # find out at once if the fewest points would be too many
        problem(np.linspace([axis.low for axis in axes], [axis.high for axis in axes], 10)[1:-1])
        if problem.affordable() < SCRAMBLINGS * FEWEST:
            raise problem.over_budget()
    seen = survey(problem, np.reshape(starts, (-1, len(axes))).astype(float), peaks)
    if not seen.rounding <= acceptable:
        raise problem.declined("cannot be integrated accurately, because of rounding")
    if len(axes) <= MOST_AXES:
        if len(axes) == 1 or acceptable < _BY_SAMPLING:
            return by_quadrature(problem, seen, tolerance, acceptable, 1.0, shear)
        # A lattice needs fewer points than sampling does, so a small budget is all its own.
        share = problem.budget.ease if problem.capacity > 5e4 or shape else 1.0
        worst = min(acceptable, max(tolerance, _BY_LATTICE)) if share < 1 else acceptable
        try:
            return by_quadrature(problem, seen, tolerance, worst, share, shear)
        except OverBudgetError:
            if share == 1:
                raise
    pilot = 2048 if tolerance >= LAX else 8192
    proposal = fitted(problem, seen) if shape is None else of_shape(problem, shape, pilot)
    return by_importance(
        problem, seen, proposal, tolerance, acceptable, shape is not None, mendings
    )


def maximise(
    log_density: LogDensity,
    axes: Sequence[Axis],
    *,
    starts: ArrayLike = (),
    budget: Budget | None = None,
    advice: str = "",
) -> Summit:
    """The highest point, by the same search."""
    problem = Problem(log_density, axes, budget or Budget(), advice)
    return summit(
        problem, find_peaks(problem, np.reshape(starts, (-1, len(axes))).astype(float))[0]
    )
