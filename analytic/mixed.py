"""Linear regression with effects that vary by group, exactly.

    w     ~ as in linear.py, and so is sigma
    tau_k ~ a prior of its own, and rho ~ LKJ(eta)
    u_g   ~ Normal(0, Sigma), where Sigma = diag(tau) Corr(rho) diag(tau)
    y_i   ~ Normal(x_i . w + z_i . u_g(i), sigma)              with such a term for each grouping

Given the scales (sigma, tau and rho), w and u are jointly normal, and

    y ~ Normal(X m, X diag(s²) X' + Z Sigma Z' + sigma² I)

as `log_marginal` has it below. `parts/mixed` gets the same from sparse factors. That leaves only
the scales, for a lattice if they are three or fewer, and else for importance sampling.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.analytic.parts.mixed.effects import Effects
from bayeszoo.analytic.parts.mixed.joint import log_joint
from bayeszoo.analytic.parts.mixed.mixtures import Mixtures
from bayeszoo.analytic.parts.mixed.question import Lines, MixedRegression
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.parts.mixed.spreads import SpreadsPosterior
from bayeszoo.analytic.parts.mixed.weights import Rough, Weights
from bayeszoo.analytic.solvers.gaussian.weights import check_flat_weights
from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity
from bayeszoo.data.formula.groups import NEW
from bayeszoo.data.predicting import NewRows, with_notes

if TYPE_CHECKING:
    import pandas as pd

_NO_MODE = "No MAP is given: the joint density soars as a spread and its effects near 0."
_MOST_DRAWN_NUMBERS, _MOST_DRAWING_NANOSECONDS = 2**28, 6e11


def log_marginal(
    X: Array, Z: Array, y: Array, m: Array, s: Array, Sigma: Array, sigma: float
) -> float:
    """log p(y | the scales), as a textbook has it. `Sigma` is of all the effects together."""
    covariance = X * s**2 @ X.T + Z @ Sigma @ Z.T + sigma**2 * np.eye(len(y))
    gaps = y - X @ m
    squares = gaps @ np.linalg.solve(covariance, gaps)
    return -float(squares + np.linalg.slogdet(2 * math.pi * covariance)[1]) / 2


class MixedPosterior(Posterior):
    """A mixture over the scales of normal posteriors for the weights and the effects.

    Attributes
    ----------
    log_normaliser
        The log evidence, taking an improper prior's density as 1 or 1 / sigma.
    """

    def __init__(self, regression: MixedRegression) -> None:
        self.regression, self.variables, cells = regression, regression.variables, regression.cells
        rows = np.vstack([cells.within, cells.Xy])
        check_flat_weights(rows, cells.n, regression.names, regression.priors)
        self.scales, rough = Scales(regression), Rough.of(regression)
        self.weights = Weights(regression, regression.priors, rough)
        self.effects = Effects(regression, self.weights)
        self.spreads = SpreadsPosterior.of(self.scales, self.weights, rough)
        self.integral = integral = self.spreads.integral
        self.mixtures = Mixtures(integral, self.spreads.chart, self.effects)
        self.method = integral.method
        self.log_normaliser, self.log_evidence_error = integral.log_total, integral.log_total_error
        self.log_evidence = integral.log_total if regression.is_proper else None
        self.error = max(self.spreads.error, self.mixtures.error)
        self.remarks = integral.survey.remarks
        self.most_draws = int(np.clip(1e10 / (1 + self.weights.shared_nanoseconds), 1000, 10**6))
        self._marginals: dict[Quantity, Marginal] = {}

    def marginal(self, quantity: Quantity) -> Marginal:
        if quantity.variable.on_request:
            return self.mixtures.effect(*self._place(quantity))
        if quantity not in self._marginals:
            self._marginals[quantity] = self._leading(quantity)
        return self._marginals[quantity]

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal | None:
        """Of the weights and the effects."""
        regression = self.regression
        X, shares = np.zeros((1, len(regression.names))), np.zeros((regression.layout.size, 1))
        for quantity, coefficient in coefficients.items():
            if quantity.variable.name == "w":
                X[0, quantity.index[0]] += coefficient
            elif quantity.variable.on_request:
                grouping, position = self._place(quantity)
                shares[regression.layout.spans[grouping].start + position] += coefficient
            else:
                return None
        line = replace(regression.of_weights(X), shares=shares if shares.any() else None)
        return self.mixtures.of(line) if X.any() or shares.any() else None

    def has_normal_tails(self, quantity: Quantity) -> bool:
        is_weight = quantity.variable.name == "w"
        return is_weight and self.regression.priors[quantity.index[0]].family == "normal"

    def shoulder(self, quantity: Quantity) -> tuple[float, float]:
        regression = self.regression
        spare = min(each.u.shape[0] for each in regression.groupings) - len(regression.names)
        return regression.priors[quantity.index[0]].parameters[1], spare

    def stays_off_zero(self, quantity: Quantity) -> bool:
        has_residual = self.regression.cells.n > self.weights.size + self.regression.layout.size
        return quantity.variable.name == "sigma" and has_residual

    def describe(self, quantity: Quantity, level: float = 0.95) -> dict[str, float]:
        """A grouping's effects are worked out at once, since a summary asks for them all."""
        if not quantity.variable.on_request:
            return super().describe(quantity, level)
        grouping, position = self._place(quantity)
        row = [*self.mixtures.table(grouping, level)[:, position].tolist(), math.nan]
        return dict(zip(("mean", "sd", "lower", "upper", "map"), row, strict=True))

    def find_mode(self) -> Estimate:
        return Estimate(None, _NO_MODE)

    def log_density(self, point: Point) -> float:
        return float(self.log_density_batch({k: np.asarray(x)[None] for k, x in point.items()})[0])

    def log_density_batch(self, points: Point) -> Array:
        return log_joint(self.scales, points) - self.log_normaliser

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return self.draw_of([variable.key for variable in self.variables], size, rng)

    def draw_of(self, keys: Iterable[str], size: int, rng: np.random.Generator) -> Point:
        regression, scales, weights, keys = self.regression, self.scales, self.weights, list(keys)
        has_effects = any(each.u.key in keys for each in regression.groupings)
        has_weights = has_effects or "w" in keys
        most = _MOST_DRAWN_NUMBERS / (weights.size + has_effects * regression.layout.size)
        if has_weights:
            most = min(most, _MOST_DRAWING_NANOSECONDS / 2 / weights.shared_nanoseconds)
        if size > most:
            raise DeclinedError(
                f"With so many groups, {size:,} draws are too many. The limit is {int(most):,}."
            )
        points = self.spreads.chart.direct(self.integral.draw(size, rng))
        point, roots, log_sigma = (
            scales.reported(points),
            scales.roots(points),
            scales.log_sigma(points),
        )
        if has_weights:
            v = self.effects.draw_weights(
                roots, log_sigma, rng.standard_normal((weights.size, size))
            )
            point["w"] = weights.origin + (weights.basis @ v).T
        if has_effects:
            point |= regression.by_grouping(self.effects.draw_effects(roots, log_sigma, v, rng))
        return {key: point[key] for key in keys}

    def predict(
        self, new: Any, *, groups: str = "known", level: float = 0.95, drop_missing: bool = False
    ) -> "pd.DataFrame":
        """Predictions for new rows: a plain regression's columns, and whether a group is `new`.

        Parameters
        ----------
        groups
            "known" takes each row's own group: its effects if the fit has seen it, and else a new
            group's. "new" takes every group as new. "population" sets every effect to 0, as
            does leaving a grouping's column out of the rows.
        """
        q = (1 + proportion("level", level) * np.array([-1.0, 1.0])) / 2
        columns = ["mean", "mean_sd", "mean_lower", "mean_upper", "sd", "lower", "upper"]

        notes: list[str] = []

        def at(lines: Lines) -> dict[str, Array]:
            notes.extend(lines.notes)
            found = dict(zip(columns, self.mixtures.summarise(lines, q, noisy=True), strict=True))
            return found | {"new": (lines.places == NEW).any(axis=0)}

        assert self.regression.encode is not None
        frame = NewRows.of(self.regression.encode(groups)).predicted(new, at, drop_missing)
        return with_notes(frame, notes)

    def _leading(self, quantity: Quantity) -> Marginal:
        if quantity.variable.name == "w":
            return self.mixtures.weight(quantity.index[0])
        return self.spreads.marginal(quantity.name)

    def _place(self, quantity: Quantity) -> tuple[int, int]:
        """An effect's grouping, and its position there."""
        grouping = [each.u.key for each in self.regression.groupings].index(quantity.variable.key)
        return grouping, quantity.index[0] * quantity.variable.shape[1] + quantity.index[1]


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("linear", "exact")
