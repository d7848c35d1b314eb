"""Linear regression, exactly.

    w_j   ~ flat, Normal(m_j, s_j) or Normal(m_j, k_j sigma)
    sigma   known, or with a prior of its own
    y_i   ~ Normal(x_i . w, sigma)

Given sigma the weights are normal, with the mean and covariance of `normal_equations` below.
`solvers/gaussian` gets the same from factorisations, which lose no digits and serve every sigma
at once. What differs is how sigma is summed out:

- known: there is nothing to sum, and the posterior is normal
- no weight has a normal prior, and sigma's is flat, Jeffreys or inverse-gamma: the posterior is
  normal-inverse-gamma
- otherwise: by quadrature in one dimension
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions.closed_forms import (
    JOINTLY_NORMAL,
    Normal,
    RootInverseGamma,
    StudentT,
)
from bayeszoo.analytic.solvers.distributions.normal_mixture import mixture_quantile
from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.analytic.solvers.distributions.transforms import POSITIVE
from bayeszoo.analytic.solvers.gaussian.statistics import Statistics
from bayeszoo.analytic.solvers.gaussian.weights import (
    EPSILON,
    Combination,
    LeastSquares,
    Weights,
    dependence,
)
from bayeszoo.analytic.solvers.integration import Axis, Budget, Moments, integrate, maximise
from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import InputError
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.core.settings import setting
from bayeszoo.data.predicting import NewRows

if TYPE_CHECKING:
    import pandas as pd


def normal_equations(X: Array, y: Array, sigma: float, m: Array, s: Array) -> tuple[Array, Array]:
    """The mean and covariance of w, as the lecture has them. A flat prior has an infinite s.

    The mean is the MAP. With m = 0 and one s, it is ridge regression at lambda = sigma² / s².
    """
    precision = X.T @ X / sigma**2 + np.diag(1 / s**2)
    covariance = np.linalg.inv(precision)
    mean = covariance @ (X.T @ y / sigma**2 + m / s**2)
    return mean, covariance


@dataclass(frozen=True)
class Regression:
    """The question: data, one prior for each named weight, and a prior on the noise.

    `encode` turns users' rows into a matrix and any offsets, for predictions. A known noise is
    the prior `known(sd)`.
    """

    data: Statistics
    names: Sequence[str]
    priors: Sequence[Prior]
    noise: Prior
    encode: Callable[[Any], tuple[Array, Array | None]] = lambda X: (np.atleast_2d(X), None)

    @property
    def variables(self) -> tuple[Variable, ...]:
        w = Variable("w", {"term": self.names})
        return (w,) if self.noise.family == "known" else (w, Variable("sigma"))

    @property
    def is_proper(self) -> bool:
        return all(prior.parameters for prior in (*self.priors, self.noise))

    def solve(self) -> "LinearPosterior":
        if self.noise.family == "known":
            return KnownNoise(self)
        scaled = all(prior.family != "normal" for prior in self.priors)
        if scaled and self.noise.family in ("flat", "jeffreys", "invgamma"):
            return NormalInverseGamma(self)
        return ByQuadrature(self)

    def mle(self) -> Estimate:
        """Least squares, with sigma² the mean squared residual."""
        fit = LeastSquares(self.data.rows)
        if len(fit.dependent):
            cause = dependence([self.names[int(j)] for j in fit.dependent])
            if self.data.n < len(self.names):
                cause = "there are more weights than rows"
            return Estimate(None, f"There is no single MLE: {cause}.")
        if self.noise.family == "known":
            return Estimate({"w": fit.weights})
        point = {"w": fit.weights, "sigma": np.array(fit.residual / math.sqrt(self.data.n))}
        note = "The fit is perfect, so the likelihood is unbounded as sigma goes to 0."
        return Estimate(point) if fit.residual else Estimate(point, note, on_boundary=True)

    def simulate(self, X: Array, rng: np.random.Generator) -> tuple[Point, Point]:
        """Parameters from a proper prior, and outcomes for these rows."""
        sigma = scale_prior(self.noise).draw(rng)
        mean, scale = np.array([prior.parameters for prior in self.priors]).T
        conjugate = [prior.family == "conjugate" for prior in self.priors]
        w = rng.normal(mean, scale * np.where(conjugate, sigma, 1.0))
        point = {"w": w, "sigma": np.array(sigma)}
        return {v.key: point[v.key] for v in self.variables}, {"y": rng.normal(X @ w, sigma)}


class LinearPosterior(Posterior):
    """The posterior of `w` and, unless it is known, `sigma`.

    Attributes
    ----------
    log_normaliser
        The log evidence, taking an improper prior's density as 1 or 1 / sigma.
    """

    log_normaliser: float
    sigma: Continuous

    def __init__(self, regression: Regression) -> None:
        self.regression, self.variables = regression, regression.variables
        self.weights = Weights(regression.data, regression.names, regression.priors)
        self.noise = scale_prior(regression.noise)
        self._summaries: dict[float, Array] = {}

    @abstractmethod
    def distribution(self, combination: Combination, row: int) -> Continuous:
        """The posterior of one linear function of the weights."""

    @abstractmethod
    def summarise(self, combination: Combination, q: Array) -> tuple[Array, Array, Array]:
        """The mean and sd of every combination, and its quantiles along the first axis."""

    @abstractmethod
    def draw_log_sigma(self, size: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def log_sigma_density(self, t: float) -> float:
        """log p(sigma | y) at sigma = exp(t)."""

    @abstractmethod
    def modal_log_sigma(self) -> float | None:
        """At the joint mode, or None where the density is unbounded."""

    def finish(self, log_normaliser: float, typical_sigma: float) -> None:
        self.log_normaliser = float(log_normaliser)
        self.log_evidence = self.log_normaliser if self.regression.is_proper else None
        weights = self.weights
        if weights.dependent and self.regression.data.n >= len(self.regression.names):
            self.remarks += (
                f"Only the prior holds some weights: {dependence(weights.dependent)}.",
            )
        spread = weights.magnitude + weights.condition * weights.residual
        if (rounding := EPSILON * spread / typical_sigma) > 0.01:
            self.remarks += (
                f"Rounding alone could move this answer by up to {rounding:.1g} posterior sd: "
                "the columns are nearly collinear, or the noise is tiny beside the data.",
            )

    def marginal(self, quantity: Quantity) -> Continuous:
        if quantity.variable.name == "sigma":
            return self.sigma
        return self.distribution(self._each_weight, quantity.index[0])

    def combination(self, coefficients: Mapping[Quantity, float]) -> Continuous | None:
        row = np.zeros((1, len(self.regression.names)))
        for quantity, coefficient in coefficients.items():
            if quantity.variable.name != "w":
                return None
            row[0, quantity.index[0]] += coefficient
        return self.distribution(self.weights.combination(row), 0) if row.any() else None

    def has_normal_tails(self, quantity: Quantity) -> bool:
        is_weight = quantity.variable.name == "w"
        return is_weight and self.regression.priors[quantity.index[0]].family == "normal"

    def shoulder(self, quantity: Quantity) -> tuple[float, float]:
        regression = self.regression
        spare = regression.data.n - len(regression.names)
        return regression.priors[quantity.index[0]].parameters[1], spare

    def stays_off_zero(self, quantity: Quantity) -> bool:
        has_residual = (
            self.regression.data.n > len(self.regression.names) and self.weights.residual > 0
        )
        return quantity.variable.name == "sigma" and bool(has_residual)

    def describe(self, quantity: Quantity, level: float = 0.95) -> dict[str, float]:
        """All the weights are worked out at once, since a summary goes on to ask for the rest."""
        if not quantity.index:
            return super().describe(quantity, level)
        if level not in self._summaries:
            mean, sd, limits = self.summarise(
                self._each_weight, (1 + level * np.array([[-1], [1]])) / 2
            )
            mode = self.mode.point["w"] if self.mode.point else np.nan * mean
            self._summaries[level] = np.column_stack([mean, sd, *limits, mode])
        row = self._summaries[level][quantity.index].tolist()
        return dict(zip(("mean", "sd", "lower", "upper", "map"), row, strict=True))

    def find_mode(self) -> Estimate:
        t = self.modal_log_sigma()
        if t is None:
            cause = "the weights can fit every row, so the density is unbounded as sigma goes to 0"
            return Estimate(None, f"There is no MAP: {cause}.")
        point = self._point(np.array([t]), np.zeros((1, len(self.regression.names))))
        return Estimate({key: np.asarray(values[0]) for key, values in point.items()})

    def log_density(self, point: Point) -> float:
        sigma = float(point["sigma"]) if len(self.variables) > 1 else self.noise.scale
        if sigma <= 0:
            return -math.inf
        t = math.log(sigma)
        return self.log_sigma_density(t) + self.weights.log_density(t, np.asarray(point["w"]))

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        t = self.draw_log_sigma(size, rng)
        return self._point(t, rng.standard_normal((size, len(self.regression.names))))

    def predict(
        self, new: Any, *, level: float = 0.95, drop_missing: bool = False
    ) -> "pd.DataFrame":
        """Predictions for new rows, given as a data frame, a path or an array.

        With `drop_missing`, a row that lacks a value is left blank, and not refused.

        Returns
        -------
        DataFrame
            `mean`; `mean_sd`, `mean_lower` and `mean_upper` for the regression line; and `sd`,
            `lower` and `upper` for a new observation. Intervals are equal-tailed.
        """
        q = (1 + proportion("level", level) * np.array([[-1.0], [1.0]])) / 2
        columns = ["mean", "mean_sd", "mean_lower", "mean_upper", "sd", "lower", "upper"]

        def at(rows: tuple[Array, Array | None]) -> dict[str, Array]:
            (X, offsets), blocks = rows, []
            for start in range(0, max(len(X), 1), 2048):
                line = self.weights.combination(X[start : start + 2048])
                if offsets is not None:
                    line = replace(line, offset=line.offset + offsets[start : start + 2048])
                mean, mean_sd, mean_limits = self.summarise(line, q)
                _, sd, limits = self.summarise(replace(line, spread=np.hypot(line.spread, 1)), q)
                blocks.append(np.vstack([mean, mean_sd, *mean_limits, sd, *limits]))
            return dict(zip(columns, np.hstack(blocks), strict=True))

        return NewRows.of(self.regression.encode).predicted(new, at, drop_missing)

    @cached_property
    def _each_weight(self) -> Combination:
        return self.weights.combination(np.eye(len(self.regression.names)))

    def _point(self, t: Array, scores: Array) -> Point:
        point = {"w": self.weights.from_scores(t, scores), "sigma": np.exp(t)}
        return {variable.key: point[variable.key] for variable in self.variables}

    def _tail(self) -> float:
        """The power at which P(sigma > s | y) falls. Refuses a posterior that is improper."""
        weights, n = self.weights, self.regression.data.n
        if not weights.residual and weights.freedom >= self.noise.rise:
            raise InputError(
                "The posterior is improper: the formula fits every row exactly, so the data "
                f"drive sigma to 0. {_settle_noise()}"
            )
        tail = n - weights.flat_count + self.noise.tail
        if tail <= 0:
            raise InputError(
                f"The posterior is improper: these flat priors need at least "
                f"{weights.flat_count + 2} rows, not {n}. {_settle_noise()}"
            )
        if tail <= 2:
            lacking = "mean or sd" if tail <= 1 else "sd"
            also = ", nor has a weight with a flat or conjugate prior" * bool(len(weights.scaled))
            self.remarks += (f"With so few rows, sigma has no finite {lacking}{also}.",)
        return tail


class KnownNoise(LinearPosterior):
    """A multivariate normal."""

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.t = math.log(self.noise.scale)
        self.finish(float(self.weights.log_likelihood(self.t)), self.noise.scale)

    @property
    def closed_form(self) -> dict[str, str]:
        is_alone = len(self.quantities) == 1
        return {"w": str(self.marginal(self.quantities[0])) if is_alone else JOINTLY_NORMAL}

    def _moments(self, combination: Combination) -> tuple[Array, Array]:
        mean, sd = self.weights.given(np.array([self.t]), combination)
        return mean[:, 0], sd[:, 0]

    def distribution(self, combination: Combination, row: int) -> Continuous:
        mean, sd = self._moments(combination[row])
        return Normal(mean[0], sd[0])

    def summarise(self, combination: Combination, q: Array) -> tuple[Array, Array, Array]:
        mean, sd = self._moments(combination)
        return mean, sd, mean + sd * special.ndtri(q)

    def draw_log_sigma(self, size: int, rng: np.random.Generator) -> Array:
        return np.full(size, self.t)

    def log_sigma_density(self, t: float) -> float:
        return 0.0

    def modal_log_sigma(self) -> float:
        return self.t


class NormalInverseGamma(LinearPosterior):
    """sigma² is inverse-gamma, and the weights are Student t with `df` degrees of freedom."""

    sigma: RootInverseGamma

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.df = self._tail()
        unit = math.hypot(self.noise.scale, self.weights.residual / math.sqrt(2))
        self.sigma = RootInverseGamma(self.df / 2, unit)
        self.typical = unit / math.sqrt(self.df / 2)
        t = np.array(math.log(self.typical))
        log_joint = self.weights.log_likelihood(t) + self.noise.log_density(t)
        self.finish(float(log_joint - self.sigma.log_pdf(self.typical)), self.typical)

    @property
    def closed_form(self) -> dict[str, str]:
        kind = "multivariate StudentT" if len(self.regression.names) > 1 else "StudentT"
        return {
            "w": f"{kind} with {self.df:.12g} degrees of freedom",
            "sigma": f"sqrt(InverseGamma({self.sigma.shape:.12g}, {self.sigma.unit**2:.6g}))",
        }

    def distribution(self, combination: Combination, row: int) -> Continuous:
        return StudentT(self.df, combination.offset[row], self.typical * combination.spread[row])

    def summarise(self, combination: Combination, q: Array) -> tuple[Array, Array, Array]:
        standard, spread = StudentT(self.df, 0.0, self.typical), combination.spread
        mean = combination.offset + spread * np.where(spread > 0, standard.mean, 0.0)
        sd = spread * np.where(spread > 0, standard.sd, 0.0)
        return mean, sd, combination.offset + spread * standard.ppf(q)

    def draw_log_sigma(self, size: int, rng: np.random.Generator) -> Array:
        precision = np.maximum(rng.gamma(self.sigma.shape, size=size), 1e-300)
        return math.log(self.sigma.unit) - np.log(precision) / 2

    def log_sigma_density(self, t: float) -> float:
        return float(self.sigma.log_pdf(math.exp(t)))

    def modal_log_sigma(self) -> float:
        power = self.weights.row_count + self.noise.tail + 1
        return math.log(self.sigma.unit * math.sqrt(2 / power))


class ByQuadrature(LinearPosterior):
    """A mixture over sigma of normal posteriors for the weights."""

    method = "quadrature over sigma"

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        weights = self.weights
        low, high = self.noise.span(weights.residual, *weights.d, *abs(weights.c))
        margin = 3 + math.log(weights.row_count + 1) / 2
        # Every term of the log density bends over about one unit of t, and is safe at any t.
        self._axis = Axis("sigma", low - margin, high + margin, POSITIVE, 0.1, self._tail(), 1e5)
        self._budget = Budget(batch=2**20 // (len(weights.d) + 1))
        self.integral = integral = integrate(
            self._log_joint_of_t,
            [self._axis],
            tolerance=1e-11,
            acceptable=1e-4,
            budget=self._budget,
            advice=f"Check that the priors are in the units of the data. {_settle_noise()}",
        )
        self.t, self._rule = integral.nodes[:, 0], integral.rule(1e-15)
        self.error = self.log_evidence_error = integral.error
        self.remarks += integral.survey.remarks
        self.finish(integral.log_total, math.exp(integral.weights @ self.t))

    @cached_property
    def sigma(self) -> Continuous:  # type: ignore[override]
        return self.integral.marginal(0)

    def _log_joint_of_t(self, points: Array) -> Array:
        t = points[:, 0]
        return self.weights.log_likelihood(t) + self.noise.log_density(t) + t

    def _moments(self, combination: Combination) -> tuple[Array, Array]:
        """Only the part that is a multiple of sigma can lack moments, and sigma knows its own."""
        rule, spread, (sigma,) = (
            self.integral.rule(1e-30),
            combination.spread,
            self.integral.axis_moments,
        )
        t = np.minimum(self.t[rule.index], 700)
        means, sds = self.weights.given(t, replace(combination, spread=0 * spread))
        mean = means @ rule.weights
        bounded = np.sqrt(((means - mean[:, None]) ** 2 + sds**2) @ rule.weights)
        root_mean_square = np.where(spread > 0, math.hypot(sigma.mean, sigma.sd), 0.0)
        exists = (spread == 0) | math.isfinite(sigma.mean)
        return np.where(exists, mean, np.nan), np.hypot(bounded, spread * root_mean_square)

    def distribution(self, combination: Combination, row: int) -> Continuous:
        def given(nodes: Array) -> tuple[Array, Array]:
            (means,), (sds,) = self.weights.given(np.minimum(self.t[nodes], 345), combination[row])
            return means, sds

        (mean,), (sd,) = self._moments(combination[row])
        return self.integral.normal_mixture(given, Moments(mean, sd, *np.zeros(2)))

    def summarise(self, combination: Combination, q: Array) -> tuple[Array, Array, Array]:
        bulk = self._rule.weights > 1e-15
        means, sds = self.weights.given(self.t[self._rule.index[bulk]], combination)
        certain = ~sds.any(axis=1)  # a row of zeros predicts a mean of exactly 0
        limits = mixture_quantile(self._rule.weights[bulk], means, sds + certain[:, None], q)
        return *self._moments(combination), np.where(certain, means[:, 0], limits)

    def draw_log_sigma(self, size: int, rng: np.random.Generator) -> Array:
        return np.log(self.sigma.ppf(np.maximum(rng.random(size), 1e-17)))

    def log_sigma_density(self, t: float) -> float:
        return float(self._log_joint_of_t(np.array([[t]]))[0]) - t - self.log_normaliser

    def modal_log_sigma(self) -> float | None:
        if not self.weights.residual and self.noise.rise < self.weights.row_count + 1:
            return None

        def profile(t: Array) -> Array:
            return self.weights.log_profile(t[:, 0]) + self.noise.log_density(t[:, 0])

        top = maximise(profile, [self._axis], budget=self._budget)
        return None if top.runaway or top.place[0] < -345 else float(top.place[0])


def _settle_noise() -> str:
    return (
        f"Give a known sd, as {setting('noise', 1)}, or a prior, as "
        f"{setting('noise', 'invgamma(2, 1)')}."
    )


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("linear", "exact")
