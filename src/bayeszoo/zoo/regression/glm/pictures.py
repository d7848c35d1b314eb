"""A regression's fit, with its bands."""

import math

import numpy as np

from bayeszoo.analytic.parts.glm.posterior import GLMPosterior
from bayeszoo.analytic.parts.glm.prediction import Cases
from bayeszoo.analytic.solvers.glm.families import BINOMIAL
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.pictures import GREY, INK, Band, Curve, Panel, Picture, Points
from bayeszoo.zoo.regression.glm import chance_pictures
from bayeszoo.zoo.regression.pictures import grid_over, predictors_in, shown_rows


def fit(posterior: GLMPosterior, design: Design, rows: Rows) -> Picture:
    with_trials = np.flatnonzero(rows.trials)
    chosen, note = shown_rows(len(with_trials))
    rows = rows[with_trials[chosen]]
    is_plain = rows.offset is None and rows.groups is None
    predictors = predictors_in(design, rows.matrix()) if is_plain else {}
    panel_of = chance_pictures.panel_of if rows.family == BINOMIAL else _panel_of
    panel, caption = panel_of(posterior, design, rows, predictors)
    if math.isnan(posterior.error or 0):
        caption += " Laplace's approximation stands in for the posterior."
    return Picture(design.formula, [panel], caption + note)


def _fitted(posterior: GLMPosterior, cases: Cases) -> tuple[dict[str, Array], str]:
    """The predictions, with medians in place of the means if any is blank, and which it is."""
    at = posterior.table(cases)
    if not np.isnan(at["mean"]).any():
        return at, "posterior mean"
    return at | {"mean": at["mean_median"]}, "posterior median"


def _panel_of(
    posterior: GLMPosterior, design: Design, rows: Rows, predictors: dict[str, Array]
) -> tuple[Panel, str]:
    """Against the predictor if there is just one, and otherwise against the prediction."""
    if len(predictors) == 1:
        ((x_label, seen),) = predictors.items()
        (x,), grid = grid_over(design, predictors, 150)
        at, middle = _fitted(posterior, Cases(grid))
        of_mean = [Band(x, at["mean_lower"], at["mean_upper"], label="95% for the mean")]
        caption = "The wider band adds the noise to what is unknown about the mean."
    else:
        at, middle = _fitted(posterior, Cases(rows.matrix(), None, rows.offset, rows.groups))
        seen, order = at["mean"], np.argsort(at["mean"])
        x, at, of_mean = seen[order], {key: values[order] for key, values in at.items()}, []
        x_label = f"fitted {design.response}"
        caption = "Each row against its own fitted value. The fit has seen these rows."
    marks = [
        Band(x, at["lower"], at["upper"], label="95% of new outcomes", colour=GREY),
        *of_mean,
        Curve(x, at["mean"], label=middle),
        Points(seen, rows.y, label="data", colour=INK),
    ]
    return Panel(marks, x_label, design.response), caption
