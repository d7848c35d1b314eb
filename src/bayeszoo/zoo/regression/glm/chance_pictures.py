"""A logistic regression's fit: a curve, a decision boundary, or outcomes against predictions."""

import numpy as np

from bayeszoo.analytic.parts.glm.posterior import GLMPosterior
from bayeszoo.analytic.parts.glm.prediction import Cases
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.pictures import (
    GREY,
    INK,
    Band,
    Contours,
    Curve,
    HeatMap,
    Mark,
    Panel,
    Points,
)
from bayeszoo.zoo.regression.pictures import grid_over

_AVERAGED, _PLUGGED = "averaged over the posterior", "the MAP plugged in"
_GROUPS = 10


def panel_of(
    posterior: GLMPosterior, design: Design, rows: Rows, predictors: dict[str, Array]
) -> tuple[Panel, str]:
    """With its caption."""
    if len(predictors) == 1:
        panel = _curve(posterior, design, rows, predictors)
        caption = "The band is for the probability of a success, not for a new outcome."
    elif predictors:
        panel = _boundary(posterior, design, rows, predictors)
        caption = "Between the dotted lines, the 95% interval of the probability includes one half."
    else:
        panel = _reliability(posterior, rows)
        caption = (
            f"Rows in up to {_GROUPS} groups, by their predicted probability. The fit has seen "
            "these rows, so new ones would stray further from the diagonal."
        )
    return panel, caption


def _predicted(posterior: GLMPosterior, X: Array) -> dict[str, Array]:
    return posterior.table(Cases(X))


def _outcomes(posterior: GLMPosterior, design: Design) -> tuple[str, str]:
    """What to call a failure and a success."""
    labels, response = posterior.fit.labels, design.response
    if labels is None:
        return "mostly failures", "mostly successes"
    if design.parsed.response.kind != "column":
        return f"not {response}", response
    return f"{response} = {labels[0]}", f"{response} = {labels[1]}"


def _chance(posterior: GLMPosterior, design: Design) -> str:
    return f"P({_outcomes(posterior, design)[1] if posterior.fit.labels else 'success'})"


def _curve(
    posterior: GLMPosterior, design: Design, rows: Rows, predictors: dict[str, Array]
) -> Panel:
    ((name, seen),) = predictors.items()
    (x,), grid = grid_over(design, predictors, 150)
    at = _predicted(posterior, grid)
    marks = [
        Band(x, at["probability_lower"], at["probability_upper"], label="95% interval"),
        Curve(x, at["probability"], label=_AVERAGED),
        Curve(x, at["plug_in"], "dashed", label=_PLUGGED, colour=1),
        Points(seen, rows.y / rows.trials, label="data", colour=INK),
    ]
    return Panel(marks, name, _chance(posterior, design), y_limits=(-0.04, 1.04))


def _boundary(
    posterior: GLMPosterior, design: Design, rows: Rows, predictors: dict[str, Array]
) -> Panel:
    (x, y), grid = grid_over(design, predictors, 60)
    at = {key: z.reshape(len(y), len(x)) for key, z in _predicted(posterior, grid).items()}
    chance = _chance(posterior, design)
    marks: list[Mark] = [
        HeatMap(x, y, at["probability"], (0, 1), diverging=True, label=chance),
        Contours(x, y, at["probability"], [0.5], label="boundary", colour=INK),
        Contours(x, y, at["plug_in"], [0.5], "dashed", label=_PLUGGED, colour=GREY),
        Contours(x, y, at["probability_lower"], [0.5], "dotted", label="95% band", colour=INK),
        Contours(x, y, at["probability_upper"], [0.5], "dotted", colour=INK),
    ]
    first, second = predictors.values()
    for side, label in enumerate(_outcomes(posterior, design)):
        these = (2 * rows.y > rows.trials) == side
        marks.append(Points(first[these], second[these], label=label, colour=side))
    x_label, y_label = predictors
    return Panel(marks, x_label, y_label)


def _reliability(posterior: GLMPosterior, rows: Rows) -> Panel:
    predicted = posterior.table(Cases(rows.matrix(), None, rows.offset, rows.groups))["probability"]
    # Equal predictions stay together, or a file sorted by its outcome would split them by it.
    cuts = np.quantile(predicted, np.linspace(0, 1, _GROUPS + 1)[1:-1])
    _, group = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)
    trials = np.bincount(group, rows.counted(rows.trials))
    expected = np.bincount(group, predicted * rows.counted(rows.trials)) / trials
    seen = np.bincount(group, rows.counted(rows.y)) / trials
    marks = [
        Curve([0, 1], [0, 1], "dotted", label="perfect calibration", colour=GREY),
        Curve(expected, seen, dots=True, label="groups of rows"),
    ]
    return Panel(marks, "predicted probability", "share of successes")
