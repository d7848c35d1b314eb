"""A linear regression's fit, with its predictive bands."""

from dataclasses import replace

import numpy as np

from bayeszoo.analytic.linear import LinearPosterior
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.pictures import GREY, INK, Band, Curve, Panel, Picture, Points
from bayeszoo.zoo.regression.pictures import grid_over, predictors_in, shown_rows

_LEVELS = np.array([[0.5], [0.025], [0.975]])


def fit(posterior: LinearPosterior, design: Design, X: Array, y: Array) -> Picture:
    """Against the predictor if there is just one, and otherwise against the prediction.

    `y` is the outcome less any offset.
    """
    rows, note = shown_rows(len(y))
    X, y = X[rows], y[rows]
    outcome = design.response + " less its offset" * bool(design.parsed.offsets)
    predictors = predictors_in(design, X)
    if len(predictors) == 1:
        ((x_label, seen),) = predictors.items()
        (x,), grid = grid_over(design, predictors, 150)
        line, new = _quantiles(posterior, grid)
        caption = "The wider band adds the noise to what is unknown about the line."
    else:
        line, new = _quantiles(posterior, X)
        seen, order = line[0], np.argsort(line[0])
        x, line, new = seen[order], line[:, order], new[:, order]
        x_label = f"fitted {outcome}"
        caption = "Each row against its own fitted value. The fit has seen these rows."
    marks = [
        Band(x, new[1], new[2], label="95% of new outcomes", colour=GREY),
        *[Band(x, line[1], line[2], label="95% for the line")] * (len(predictors) == 1),
        Curve(x, line[0], label="posterior median"),
        Points(seen, y, label="data", colour=INK),
    ]
    return Picture(design.formula, [Panel(marks, x_label, outcome)], caption + note)


def _quantiles(posterior: LinearPosterior, X: Array) -> tuple[Array, Array]:
    """Of the line and of a new outcome, each shaped (level, row)."""
    line = posterior.weights.combination(X)
    outcome = replace(line, spread=np.hypot(line.spread, 1))
    return posterior.summarise(line, _LEVELS)[2], posterior.summarise(outcome, _LEVELS)[2]
