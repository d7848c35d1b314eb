"""Regressions for counts and for outliers, as nearly exactly as they can be had.

    w_j   ~ flat or Normal(m_j, s_j)
    u_g   ~ Normal(0, tau), if the intercept varies by group
    eta_i = x_i . w + offset_i + u_g(i)
    y_i   ~ Poisson(exp(eta_i)), NegativeBinomial(exp(eta_i), alpha), StudentT(nu, eta_i, sigma)
            or Binomial(trials_i, expit(eta_i))

The families are in `solvers/glm/families.py`. With weights alone the posterior is concave, and is
had just as the logistic one is, in `parts/glm/posterior.py`. This file adds the scales: alpha,
sigma, nu and tau. Each u_g is integrated out by itself, since given the rest they are independent.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayeszoo.analytic.parts.glm.effects import Effects, drawn_effects
from bayeszoo.analytic.parts.glm.posterior import (
    APPROXIMATE,
    Fit,
    GLMPosterior,
    affordable_draws,
    declining_advice,
)
from bayeszoo.analytic.parts.glm.prediction import KEPT_DRAWS, Draws, calibrated
from bayeszoo.analytic.solvers.distributions.closed_forms import Normal
from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, STUDENT_T
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.landscape import Landscape, Maximum
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.analytic.solvers.glm.scales import Scale, values_at
from bayeszoo.analytic.solvers.glm.searched import Searched
from bayeszoo.analytic.solvers.integration.sobol import SEED, Sobol
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.quantities import Array, Point, Quantity, Variable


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


class ScaledPosterior(GLMPosterior):
    """The posterior of weights and scales, and of any groups' effects."""

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression.fit)
        self.regression, self.variables = regression, regression.variables

    @property
    def joint(self) -> LogJoint:
        return self.regression.joint

    def shoulder(self, quantity: Quantity) -> tuple[float, float]:
        """Each row or group with events tells against a scale that would set the weights free."""
        rows = self.regression.rows
        tells = (rows.y > 0) & ((rows.y < rows.trials) | (self.fit.family != BINOMIAL))
        count = rows.counted(tells * 1.0).sum()
        if rows.groups is not None:
            count = min(count, len(np.unique(rows.groups[tells])))
        spare = 0.0 if self.fit.family == STUDENT_T else float(count - rows.width)
        return float(self.fit.prior.sd[quantity.index]), spare

    @abstractmethod
    def points(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws of the coordinates."""

    @abstractmethod
    def kept(self) -> tuple[Array, Array]:
        """Points for predictions, the same in every run, and their shares."""

    @property
    @abstractmethod
    def of_scales(self) -> Sequence[Marginal]: ...

    @property
    @abstractmethod
    def effects(self) -> Effects: ...

    def marginal(self, quantity: Quantity) -> Marginal:
        names = [scale.name for scale in self.joint.free]
        if quantity.variable.name in names:
            return self.of_scales[names.index(quantity.variable.name)]
        if quantity.variable.name == "w":
            return self._weights[quantity.index[0]]
        return self.effects.marginal(quantity.index[0])

    @cached_property
    def _weights(self) -> list[Marginal]:
        return [m for row in np.eye(self.joint.width) if (m := self.of_weights(row))]

    def find_mode(self) -> Estimate:
        return self.regression.map()

    @property
    def plug_in(self) -> None:
        return None

    def laplace(self) -> "ScaledLaplace":
        """The normal approximation, in the weights and the logarithms of the scales."""
        return ScaledLaplace(self.regression)

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return self.draw_of([variable.key for variable in self.variables], size, rng)

    def draw_of(self, keys: Iterable[str], size: int, rng: np.random.Generator) -> Point:
        keys, points, last = list(keys), self.points(size, rng), self.variables[-1].key
        named = self.regression.named(points)
        if self.joint.intercepts and last in keys:
            named[last] = drawn_effects(self.joint, points, rng)[..., None]
        return {key: named[key] for key in keys}

    @property
    def most_draws(self) -> int:  # type: ignore[override]
        return affordable_draws(self.joint)

    def stays_off_zero(self, quantity: Quantity) -> bool:
        own = (scale for scale in self.joint.free if scale.name == quantity.variable.name)
        return any(scale.floor or math.isinf(scale.density.rise) for scale in own)

    @cached_property
    def log_odds(self) -> Draws:
        joint, (points, shares) = self.joint, self.kept()
        shapes = [each[:, 0] for each in values_at(joint.scales, points[:, joint.width :])]
        tau = u = None
        if joint.intercepts:
            tau, u = shapes.pop(), drawn_effects(joint, points, np.random.default_rng(SEED))
        return Draws(joint.weights(points), shares, self.error or 0.0, tuple(shapes), tau, u)

    @property
    def moments(self) -> tuple[int, int]:
        scales = self.joint.scales
        if self.fit.family == STUDENT_T:
            return 2, 1 + (scales[1].is_known and scales[1].prior.parameters[0] > 2)
        # The k-th moment of a new group's mean holds exp(k² tau² / 2), which few priors outweigh.
        prior = scales[-1].prior
        return sum(prior.family == "halfnormal" and k * prior.parameters[0] <= 1 for k in (1, 2)), 2


class SearchedPosterior(ScaledPosterior):
    """The posterior itself, to a stated error. It is integrated on first use."""

    @property
    def searched(self) -> Searched:
        return self.regression.searched

    @property
    def method(self) -> str:  # type: ignore[override]
        inner = ", each group's effect by quadrature" if self.joint.intercepts else ""
        return self.searched.integral.method + inner

    @property
    def error(self) -> float:  # type: ignore[override]
        return self.searched.error

    @property
    def log_integral(self) -> float:
        return self.searched.integral.log_total

    @property
    def log_evidence_error(self) -> float:  # type: ignore[override]
        return self.searched.integral.log_total_error + self.searched.inner_error

    @property
    def remarks(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.searched.remarks

    def of_weights(self, coefficients: Array) -> Marginal:
        return self.searched.of_weights(coefficients)

    @property
    def of_scales(self) -> Sequence[Marginal]:
        return self.searched.of_scales

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.joint, self.searched.integral, self.searched.inner_error)

    def points(self, size: int, rng: np.random.Generator) -> Array:
        return self.searched.integral.draw(size, rng)

    def kept(self) -> tuple[Array, Array]:
        points = self.searched.resampled(KEPT_DRAWS)
        return points, calibrated(points, *self.searched.integral.mean_and_covariance())

    def log_density(self, point: Point) -> float:
        return self.regression.log_joint(point) - self.log_integral


class ScaledLaplace(ScaledPosterior):
    """A normal in the coordinates. Given those, the groups' effects are still exact."""

    method = "Laplace approximation"
    error = log_evidence_error = math.nan
    remarks = (APPROXIMATE,)

    @property
    def log_integral(self) -> float:
        return self.regression.landscape.top.log_mass + self.joint.log_jacobian

    def of_weights(self, coefficients: Array) -> Marginal:
        top, joint = self.regression.landscape.top, self.joint
        sd = float(np.linalg.norm(coefficients @ joint.basis @ top.root[: joint.width]))
        return Normal(float(coefficients @ joint.weights(top.place)), sd, math.nan)

    @cached_property
    def of_scales(self) -> Sequence[Marginal]:
        top, width, z = self.regression.landscape.top, self.joint.width, np.linspace(-9, 9, 7)
        sds, marginals = np.linalg.norm(top.root[width:], axis=1), []
        for scale, t, sd in zip(self.joint.free, top.place[width:], sds, strict=True):
            with np.errstate(over="ignore"):
                mean = np.exp(t + sd**2 / 2)
                moments = scale.floor + mean, mean * np.sqrt(np.expm1(sd**2)), math.nan
            marginals.append(Tabulated(*moments, t + sd * z, z, 0 * z + 1 / sd, scale.transform))
        return marginals

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.joint, self.points, math.nan)

    def points(self, size: int, rng: np.random.Generator) -> Array:
        top = self.regression.landscape.top
        return top.place + rng.standard_normal((size, len(top.place))) @ top.root.T

    def kept(self) -> tuple[Array, Array]:
        top = self.regression.landscape.top
        scores = ndtri(Sobol(len(top.place), np.random.default_rng(SEED))(4096))
        return top.place + scores @ top.root.T, np.full(len(scores), 1 / len(scores))

    def log_density(self, point: Point) -> float:
        """The true density, times the ratio of the normal's to the true one in the coordinates."""
        regression, joint, top = self.regression, self.joint, self.regression.landscape.top
        values = (np.ravel(point[regression.variable_of(s).key])[0] for s in joint.free)
        t = [s.transform.coordinate(x) for s, x in zip(joint.free, values, strict=True)]
        place = np.r_[np.linalg.solve(joint.basis, np.asarray(point["w"]) - joint.centre), t]
        if not np.isfinite(place).all():
            return -math.inf
        z = np.linalg.solve(top.root, place - top.place)
        normal = top.height - top.log_mass - float(z @ z) / 2
        return regression.log_joint(point) - float(joint(place[None])[0]) + normal


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("glm", "exact")
