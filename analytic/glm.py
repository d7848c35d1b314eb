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
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from bayeszoo.analytic.parts.glm.effects import Effects, drawn_effects
from bayeszoo.analytic.parts.glm.far import FarScales
from bayeszoo.analytic.parts.glm.posterior import (
    APPROXIMATE,
    GLMPosterior,
    affordable_draws,
)
from bayeszoo.analytic.parts.glm.prediction import KEPT_DRAWS, Draws, FarParts, calibrated
from bayeszoo.analytic.parts.glm.regression import Regression
from bayeszoo.analytic.solvers.distributions.closed_forms import Normal
from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.glm.families import STUDENT_T
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.scales import values_at
from bayeszoo.analytic.solvers.glm.searched import Searched
from bayeszoo.analytic.solvers.integration.sobol import SEED, Sobol
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.quantities import Array, Point, Quantity

_LOOSE = 2.0  # times a weight's sd
_ENDLESS = 1e6  # degrees of freedom, which make a t's tail an exponential one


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
        rows, free = self.regression.rows, self.joint.free
        sd = float(self.fit.prior.sd[quantity.index])
        if self.fit.family == STUDENT_T:
            return sd, 0.0
        counts = [rows.counted(rows.y > 0).sum() for scale in free if scale.name == "alpha"]
        if groups := self.joint.intercepts:
            # Whatever tau is, the rows within groups hold such a weight as a plain fit's do.
            is_light = self.joint.scales[-1].prior.family == "halfnormal"
            if not (is_light and self.far.loosening[quantity.index] < _LOOSE):
                counts.append(groups.is_held.sum())
        return sd, float(min(counts, default=_ENDLESS) - rows.width)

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
            rng = np.random.default_rng(SEED + 1)  # apart from the stream that chose the points
            tau, u = shapes.pop(), drawn_effects(joint, points, rng)
        return Draws(joint.weights(points), shares, self.error or 0.0, tuple(shapes), tau, u)

    @cached_property
    def far(self) -> FarScales:
        return FarScales(self.joint, self.regression.landscape.peaks[0].place)

    @cached_property
    def far_parts(self) -> FarParts | None:
        if self.fit.family == STUDENT_T or not self.joint.free:
            return None
        return partial(self.far.parts, self.far.ladder(self.kept()[0]))

    @property
    def has_noise_sd(self) -> bool:
        if self.fit.family == STUDENT_T:
            nu = self.joint.scales[1]
            return nu.is_known and nu.prior.parameters[0] > 2
        # The noise holds 1 / alpha, and each count above 0 is a factor of alpha in the likelihood.
        rows, alphas = self.regression.rows, (s for s in self.joint.free if s.name == "alpha")
        return all(rows.counted(rows.y > 0).sum() + each.density.rise > 1 for each in alphas)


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
