"""The posterior of a regression's weights alone, in each of the forms that a fit can have it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.analytic.parts.glm.prediction import (
    KEPT_DRAWS,
    Cases,
    Draws,
    FarParts,
    LogOdds,
    NormalLogOdds,
    calibrated,
    chance_table,
    outcome_table,
)
from bayeszoo.analytic.solvers.distributions.closed_forms import Normal
from bayeszoo.analytic.solvers.distributions.transforms import REAL
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, Observable
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.likelihood import NormalPrior, Rows
from bayeszoo.analytic.solvers.glm.mode import Mode
from bayeszoo.analytic.solvers.glm.reference import EASY_WORK, Reference, Weighed, check_size
from bayeszoo.analytic.solvers.integration.importance import SCRAMBLINGS
from bayeszoo.analytic.solvers.integration.integral import Moments, sampled_marginal
from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import DeclinedError, InputError, UnsupportedError
from bayeszoo.core.marginals import Continuous, Marginal
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.core.settings import setting
from bayeszoo.data.predicting import NewRows, with_notes

if TYPE_CHECKING:
    import pandas as pd

APPROXIMATE = "This is Laplace's approximation, not the posterior. Its error is not known."
_NUMERICAL = "A logistic posterior has no closed form, so this one is integrated numerically."
_BLANK = (
    "A mean or an sd is left blank where it may not exist, or rests on a tail too far out to "
    "integrate, as a new group's often does. Read `mean_median` and the intervals. Narrower priors "
    "or centred predictors may fill it in."
)
_FAR_TAIL = (
    "Where `error` is large, the mean and the sds rest on a far tail that few draws reach, and may "
    "be much too small. The medians and the intervals are sound."
)
_HEAVY_TAILS = "A new observation has no sd, as nu may be 2 or less. Read the interval."


def affordable_draws(joint: LogJoint) -> int:
    """Each costs a few evaluations of the density."""
    return int(np.clip(EASY_WORK / joint.cost, 20_000, Posterior.most_draws))


def declining_advice() -> str:
    return (
        "Narrower priors or fewer weights would help. The MAP and Laplace's approximation are "
        f"still available, with {setting('laplace', True)}."
    )


@dataclass(frozen=True, eq=False)
class Fit:
    """What every form of the posterior starts from.

    Parameters
    ----------
    encode
        Turns users' new rows into `Cases`.
    labels
        Of a failure and of a success. None if the outcome is a count.
    encode_for
        The same for a model with groups, given how the rows' groups are to be taken.
    """

    w: Variable
    prior: NormalPrior
    mode: Mode
    encode: Callable[[Any], Cases]
    labels: tuple[str, str] | None
    family: Observable = BINOMIAL
    encode_for: Callable[[str], Callable[[Any], Cases]] | None = None


class GLMPosterior(Posterior):
    """The posterior of `w`. Its `map` and its `laplace()` need no integration."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.variables = fit, (fit.w,)

    @property
    @abstractmethod
    def log_integral(self) -> float:
        """The log evidence, taking a flat prior's density as 1."""

    @property
    @abstractmethod
    def log_odds(self) -> LogOdds:
        """What predictions average over."""

    @cached_property
    def log_evidence(self) -> float | None:  # type: ignore[override]
        return None if self.fit.prior.is_flat.any() else self.log_integral

    def find_mode(self) -> Estimate:
        return Estimate({"w": self.fit.mode.w})

    @property
    def plug_in(self) -> Array | None:
        """The weights of a prediction that ignores their uncertainty."""
        return self.fit.mode.w

    @property
    def has_noise_sd(self) -> bool:
        return True

    @property
    def far_parts(self) -> FarParts | None:
        return None

    @abstractmethod
    def of_weights(self, coefficients: Array) -> Marginal | None:
        """The distribution of `coefficients @ w`."""

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal | None:
        vector = np.zeros(len(self.fit.mode.w))
        for quantity, coefficient in coefficients.items():
            if quantity.variable.name != self.fit.w.name:
                return None
            vector[quantity.index] += coefficient
        return self.of_weights(vector) if vector.any() else None

    def has_normal_tails(self, quantity: Quantity) -> bool:
        return quantity.variable.name == "w" and not self.fit.prior.is_flat[quantity.index]

    def laplace(self) -> "GLMPosterior":
        """The normal approximation at the MAP."""
        return Laplace(self.fit)

    def predict(
        self, new: Any, *, level: float = 0.95, drop_missing: bool = False, groups: str = "known"
    ) -> "pd.DataFrame":
        """Predictions for new rows, given as a data frame, a path or an array.

        With `drop_missing`, a row that lacks a value is left blank, and not refused.

        Where the intercept varies, a row takes its group's effect, or a new draw if the group is
        new. `groups="new"` treats every group as new, and `"population"` sets the effects to 0.

        Returns
        -------
        DataFrame
            For a binomial: `probability` of a success averaged over the posterior, and `plug_in`
            at the MAP; `label`, the more probable outcome; `probability_sd`, `probability_lower`
            and `probability_upper`; and `lower` and `upper` for a new row's number of successes.
            For the others: `mean`; `mean_sd`, `mean_lower`, `mean_median` and `mean_upper` for that
            mean; and `sd`, `lower`, `median` and `upper` for a new observation. `error` is a
            generous standard error of `probability` or `mean` itself. A count's mean or sd that a
            far tail could decide is NaN.
        """
        fit, level = self.fit, proportion("level", level)
        if fit.encode_for is None and groups != "known":
            raise InputError(f"This model has no group terms, so leave out {setting('groups')}.")
        encode = fit.encode_for(groups) if fit.encode_for else fit.encode
        notes: list[str] = []

        def table(encoded: Cases) -> dict[str, Array]:
            cases = Cases(*encoded)
            notes.extend(cases.notes)
            found = self.table(cases, level)
            if "sd" in found and not np.isfinite(found["sd"] + found["mean_sd"]).all():
                notes.append(_BLANK if fit.family.is_discrete else _HEAVY_TAILS)
            return found

        frame = NewRows.of(encode).predicted(new, table, drop_missing)
        if "mean" in frame and fit.family.is_discrete and any(frame.error > frame["mean"] / 10):
            notes.append(_FAR_TAIL)
        return with_notes(frame, notes)

    def table(self, cases: Cases, level: float = 0.95) -> dict[str, Array]:
        """The columns of `predict`."""
        if self.fit.family == BINOMIAL:
            return chance_table(self.log_odds, self.plug_in, cases, self.fit.labels, level)
        family, draws = self.fit.family, self.log_odds
        return outcome_table(family, draws, cases, level, self.has_noise_sd, self.far_parts)


class Laplace(GLMPosterior):
    """The normal with the posterior's mode, and its curvature there. Its error is not known."""

    method = "Laplace approximation"
    error = log_evidence_error = math.nan

    def __init__(self, fit: Fit, *why: str) -> None:
        super().__init__(fit)
        self.remarks = (APPROXIMATE, *why)

    @cached_property
    def _log_volume(self) -> float:
        spread = self.fit.mode.spread
        return float(np.linalg.slogdet(spread)[1]) + len(spread) * math.log(2 * math.pi) / 2

    @property
    def log_integral(self) -> float:
        mode = self.fit.mode
        return (
            mode.likelihood.at(mode.w)
            + float(self.fit.prior.log_density(mode.w))
            + self._log_volume
        )

    @property
    def log_odds(self) -> LogOdds:
        return NormalLogOdds(self.fit.mode.w, self.fit.mode.spread)

    def laplace(self) -> "Laplace":
        return self

    def marginal(self, quantity: Quantity) -> Continuous:
        mode, (index,) = self.fit.mode, quantity.index
        return Normal(mode.w[index], float(np.linalg.norm(mode.spread[index])), math.nan)

    def of_weights(self, coefficients: Array) -> Marginal:
        mode = self.fit.mode
        sd = float(np.linalg.norm(coefficients @ mode.spread))
        return Normal(float(coefficients @ mode.w), sd, math.nan)

    def log_density(self, point: Point) -> float:
        z = np.linalg.solve(self.fit.mode.spread, np.asarray(point["w"]) - self.fit.mode.w)
        return -float(z @ z) / 2 - self._log_volume

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        mode = self.fit.mode
        return {"w": mode.w + rng.standard_normal((size, len(mode.w))) @ mode.spread.T}


class ReferencePosterior(GLMPosterior):
    """The posterior itself, to a stated error."""

    reference: Reference
    draws: Draws

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        self.remarks = (_NUMERICAL,) if fit.family == BINOMIAL else ()

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.reference.method

    @property
    def error(self) -> float:  # type: ignore[override]
        return self.reference.error

    @property
    def log_integral(self) -> float:
        return self.reference.log_integral

    @property
    def log_evidence_error(self) -> float:  # type: ignore[override]
        return self.reference.log_integral_error

    @property
    def log_odds(self) -> LogOdds:
        return self.draws

    def marginal(self, quantity: Quantity) -> Continuous:
        return self.reference.marginals[quantity.index[0]]


class Integrated(ReferencePosterior):
    """From the rows, on first use: by quadrature where that is affordable, else by sampling."""

    def __init__(self, fit: Fit, rows: Rows) -> None:
        super().__init__(fit)
        self.rows = rows

    @cached_property
    def weighed(self) -> Weighed:
        mode, names = self.fit.mode, [quantity.name for quantity in self.quantities]
        advice = declining_advice()
        check_size(self.rows.width, 0, advice)
        if (np.linalg.norm(mode.spread, axis=1) < 1e-10 * np.abs(mode.w)).any():
            raise DeclinedError(
                f"A weight's sd is so small beside its value that rounding would hide it. {advice}"
            )
        return Weighed(LogJoint(self.rows, self.fit.prior, mode.w, mode.spread), names, advice)

    @property
    def most_draws(self) -> int:  # type: ignore[override]
        return affordable_draws(self.weighed.log_joint)

    @property
    def reference(self) -> Reference:  # type: ignore[override]
        return self.weighed.reference

    @cached_property
    def draws(self) -> Draws:  # type: ignore[override]
        v = self.weighed.even(KEPT_DRAWS)
        shares = calibrated(v, *self.weighed.integral.mean_and_covariance())
        return Draws(self.weighed.log_joint.weights(v), shares, self.error)

    def of_weights(self, coefficients: Array) -> Marginal:
        joint = self.weighed.log_joint
        along = self.weighed.integral.along(coefficients @ joint.basis)
        return along.shortened(float(coefficients @ joint.centre))

    def log_density(self, point: Point) -> float:
        w, rows = np.asarray(point["w"], float), self.rows
        log_likelihood = rows.counted(rows.log_densities(rows.eta(w))).sum()
        return float(log_likelihood + self.fit.prior.log_density(w)) - self.log_integral

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return {"w": self.weighed.log_joint.weights(self.weighed.integral.draw(size, rng))}


class Restored(ReferencePosterior):
    """From a saved fit, which holds the marginals and a fixed set of draws, but no rows."""

    def __init__(self, fit: Fit, reference: Reference, draws: Draws) -> None:
        super().__init__(fit)
        self.reference, self.draws, self.most_draws = reference, draws, len(draws.w)

    def of_weights(self, coefficients: Array) -> Marginal | None:
        draws = self.draws
        values = draws.w @ coefficients
        mean = coefficients @ [marginal.mean for marginal in self.reference.marginals]
        sd, error = np.sqrt(draws.shares @ np.square(values - mean)), np.array(draws.relative_error)
        count = len(values) // SCRAMBLINGS * SCRAMBLINGS
        values, shares = (x[:count].reshape(SCRAMBLINGS, -1) for x in (values, draws.shares))
        moments = Moments(mean, sd, error, error)
        return sampled_marginal(values, shares / shares.sum(), count, REAL, moments)

    def log_density(self, point: Point) -> float:
        raise UnsupportedError(
            "A saved fit holds no rows, so it has no density. Fit the rows again."
        )

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        if size > len(self.draws.w):
            raise UnsupportedError(
                f"A saved fit holds {len(self.draws.w):,} draws, and this needs {size:,}. "
                "Fit the rows again for more."
            )
        return {"w": rng.choice(self.draws.w, size, replace=False)}
