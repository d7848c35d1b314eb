"""A regression with scales: its density, its MAP and its MLE."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.parts.glm.posterior import (
    Fit,
    declining_advice,
)
from bayeszoo.analytic.solvers.glm.families import BINOMIAL
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.landscape import Landscape, Maximum
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.analytic.solvers.glm.scales import Scale
from bayeszoo.analytic.solvers.glm.searched import Searched
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.quantities import Array, Point, Variable


@dataclass(frozen=True, eq=False)
class Regression:
    """Rows and priors. The `fit`'s mode is only a rough one, which gives the coordinates.

    Parameters
    ----------
    scales
        The family's shapes and then, if the rows have groups, tau.
    variables
        All that is reported: w, tau, the shapes that are not known, and u.
    """

    fit: Fit
    rows: Rows
    scales: tuple[Scale, ...]
    variables: tuple[Variable, ...]

    def log_joint(self, point: Point) -> float:
        """The log of likelihood times prior, at one value of every variable."""
        rows, w = self.rows, np.asarray(point["w"], float)
        eta, total, values = rows.eta(w), float(self.fit.prior.log_density(w)), []
        for scale in self.scales:
            if scale.is_known:
                values.append(scale.prior.parameters[0])
                continue
            values.append(float(np.ravel(point[self.variable_of(scale).key])[0]))
            if values[-1] < scale.floor or values[-1] <= 0:
                return -math.inf
            total += float(scale.log_prior(scale.transform.coordinate(values[-1])))
        if rows.groups is not None:
            u, tau = np.ravel(point[self.variables[-1].key]), values.pop()
            total -= float(np.sum((u / tau) ** 2 / 2 + math.log(tau * math.sqrt(2 * math.pi))))
            eta = eta + u[rows.groups]
        return total + float(rows.counted(rows.log_densities(eta, *values)).sum())

    def variable_of(self, scale: Scale) -> Variable:
        return next(variable for variable in self.variables if variable.name == scale.name)

    @cached_property
    def joint(self) -> LogJoint:
        mode = self.fit.mode
        return LogJoint(self.rows, self.fit.prior, mode.w, mode.spread, self.scales)

    @cached_property
    def landscape(self) -> Landscape:
        return Landscape(self.joint, declining_advice())

    @cached_property
    def searched(self) -> Searched:
        return Searched(self.landscape, [quantity.name for quantity in self.fit.w.quantities])

    def named(self, points: Array) -> dict[str, Array]:
        """The weights and the scales at coordinates shaped (point, axis)."""
        joint = self.joint
        named = {"w": joint.weights(points)}
        for scale, t in zip(joint.free, points[:, joint.width :].T, strict=True):
            variable = self.variable_of(scale)
            named[variable.key] = scale.transform.value(t).reshape(-1, *variable.shape)
        return named

    def map(self) -> Estimate:
        if self.rows.groups is not None:
            why = "the density has no bound as tau and the groups' effects shrink together"
            return Estimate(None, f"There is no MAP: {why}.")
        return self._estimate("MAP", self.scales[0].density.rise - 1)

    def mle(self) -> Estimate:
        """With any groups' effects integrated out."""
        groups, rows = self.joint.intercepts, self.joint.rows
        if groups and rows.family == BINOMIAL and self.likeliest is None:
            successes, trials = groups.sums(rows.y), groups.sums(rows.trials)
            if ((successes == 0) | (successes == trials)).all():
                why = "no group has both outcomes, so a larger spread always fits better"
                return Estimate(None, f"There is no MLE: {why}.")
        return self._estimate("MLE", 0.0)

    @cached_property
    def likeliest(self) -> Maximum | None:
        return self._maximum(has_prior=False)

    def _maximum(self, *, has_prior: bool) -> Maximum | None:
        try:
            return self.landscape.maximum(has_prior=has_prior)
        except DeclinedError:
            return None

    def _estimate(self, kind: str, rise: float) -> Estimate:
        if exact := self.landscape.collapse(rise):
            why = f"a plane can pass through {exact:,.10g} of the rows, and sigma then shrink to 0"
            return Estimate(None, f"There is no {kind}: {why}.")
        found = self.likeliest if kind == "MLE" else self._maximum(has_prior=True)
        if found is None:
            return Estimate(None, f"No {kind} was found: the search for it did not settle.")
        return self._at_limits(kind, found)

    def _at_limits(self, kind: str, found: Maximum) -> Estimate:
        place, notes = found.top.place.copy(), []
        for i, side in found.limits.items():
            place[self.joint.width + i], name = side * math.inf, self.joint.free[i].name
            notes.append(f"The {kind} of {name} is {_LIMITS.get((name, side), _NO_SPREAD)}.")
        point = {key: values[0] for key, values in self.named(place[None]).items()}
        return Estimate(point, " ".join(notes) or None, bool(notes))


_NO_SPREAD = "0: the groups differ no more than chance would make them (lme4 calls this singular)"
_LIMITS = {
    ("alpha", 1): (
        "infinite: the counts vary no more than a Poisson's, so only the prior limits alpha "
        "from above"
    ),
    ("nu", 1): "infinite: the residuals have tails no heavier than a normal's",
    ("nu", -1): "1, the least that is allowed",
}
