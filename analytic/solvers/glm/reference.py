"""The posterior of weights whose log density is concave, integrated to a stated error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.glm.families import POISSON
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.propagation import propagate
from bayeszoo.analytic.solvers.integration import Axis, Budget, Peak, integrate
from bayeszoo.analytic.solvers.integration.importance import FEWEST, LAX, SCRAMBLINGS, Sampled
from bayeszoo.analytic.solvers.integration.proposal import of_shape
from bayeszoo.analytic.solvers.integration.quadrature import MOST_AXES
from bayeszoo.analytic.solvers.integration.rejection import Rejection
from bayeszoo.analytic.solvers.integration.sobol import SEED
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.quantities import Array

MAX_WEIGHTS = 300
EASY_WORK, MOST_WORK = 3e8, 8e9  # in rows of a narrow design
_EASY_POINTS = 600_000
_LITTLE_SKEW = 0.25


@dataclass(frozen=True, eq=False)
class Reference:
    """A posterior's marginals and its integral, with their errors: all that a saved fit holds.

    Parameters
    ----------
    error
        The largest error of a mean, in posterior sd.
    log_integral
        Of likelihood times prior: the log evidence, if the prior is proper.
    """

    method: str
    marginals: tuple[Tabulated, ...]
    error: float
    log_integral: float
    log_integral_error: float


def check_size(width: int, cost: float, advice: str) -> None:
    if width > MAX_WEIGHTS:
        raise DeclinedError(
            f"The reference handles {MAX_WEIGHTS} weights at most, and there are {width:,}. "
            f"{advice}"
        )
    if 1.1 * SCRAMBLINGS * FEWEST * cost > MOST_WORK:
        raise DeclinedError(f"There are too many distinct rows to integrate over. {advice}")


class Weighed:
    """A `LogJoint`, integrated. It has one peak and light tails, so neither is searched for."""

    def __init__(self, log_joint: LogJoint, names: list[str], advice: str) -> None:
        check_size(log_joint.width, log_joint.cost, advice)
        self.log_joint, self._shape = log_joint, (shape := propagate(log_joint))
        most = MOST_WORK / log_joint.cost
        # Counts often give a posterior so near a normal that a quarter of the usual points suffice.
        is_easy = log_joint.rows.family == POISSON and abs(shape.skewness).max() < _LITTLE_SKEW
        self.integral = integrate(
            log_joint,
            [Axis(name, -1, 1, tail=np.inf) for name in names],
            peaks=[Peak(shape.mean, float(log_joint(shape.mean[None])[0]), shape.axes)],
            shape=shape,
            tolerance=LAX if is_easy and len(names) > MOST_AXES else 1e-7,
            rounding=log_joint.rounding,
            budget=Budget(most, ease=min(EASY_WORK / log_joint.cost, _EASY_POINTS) / most),
            advice=advice,
        )

    @cached_property
    def reference(self) -> Reference:
        integral, centre, basis = self.integral, self.log_joint.centre, self.log_joint.basis
        marginals = tuple(
            integral.along(row).shortened(at) for row, at in zip(basis, centre, strict=True)
        )
        return Reference(
            integral.method,
            marginals,
            integral.error_of_means(basis),
            integral.log_total,
            integral.log_total_error,
        )

    def even(self, size: int) -> Array:
        """Draws in `log_joint`'s coordinates, the same in every run and more even than random."""
        if isinstance(self.integral, Sampled):
            return self.integral.rejection.even(size)
        problem = self.integral.problem
        proposal, count = (
            of_shape(problem, self._shape),
            np.clip(5e7 / self.log_joint.cost, 2**12, 2**16),
        )
        v, log_proposal = proposal.random(int(count), np.random.default_rng(SEED + 2))
        return Rejection(problem, proposal, self.log_joint(v) - log_proposal).even(size)
