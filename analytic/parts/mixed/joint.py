"""A mixed model's joint density, and draws from its prior."""

import numpy as np

from bayeszoo.analytic.parts.mixed.question import Lines
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.solvers.gaussian.weights import LOG_ROOT_2PI
from bayeszoo.core.quantities import Array, Point


@np.errstate(all="ignore")
def log_joint(scales: Scales, points: Point) -> Array:
    """log p(y, all the unknowns), for points along the first axis."""
    regression, cells = scales.regression, scales.regression.cells
    coordinates = scales.coordinates(points)
    is_inside = np.isfinite(coordinates).all(axis=1)
    coordinates[~is_inside] = 0.0
    t, w = scales.log_sigma(coordinates), points["w"]
    total = scales.log_prior(coordinates) - scales.log_volume(coordinates)

    mean, sd = _weights_prior(scales, t)
    is_proper = [bool(prior.parameters) for prior in regression.priors]
    total -= (((w - mean) / sd) ** 2 / 2 + np.log(sd) + LOG_ROOT_2PI)[:, is_proper].sum(axis=1)

    roots = (scales.roots(coordinates) * np.exp(t)).transpose(2, 0, 1)
    for each, columns in zip(regression.groupings, regression.layout.columns, strict=True):
        root = roots[:, columns, columns]
        scores = np.linalg.solve(root, points[each.u.key].swapaxes(1, 2))
        logs = np.log(np.diagonal(root, axis1=1, axis2=2)) + LOG_ROOT_2PI
        total -= np.square(scores).sum(axis=(1, 2)) / 2 + len(each.groups) * logs.sum(axis=1)

    gaps = regression.values(
        Lines(cells.Xy[:, :-1], cells.Z, cells.places, -cells.Xy[:, -1]), points
    )
    within = w @ cells.within[:, :-1].T - cells.within[:, -1]
    squares = np.square(gaps).sum(axis=1) + np.square(within).sum(axis=1)
    total -= squares * np.exp(-2 * t) / 2 + cells.n * (t + LOG_ROOT_2PI)
    return np.where(is_inside, total, -np.inf)


def simulate(scales: Scales, lines: Lines, rng: np.random.Generator) -> tuple[Point, Point]:
    """Parameters from proper priors, and outcomes for these rows."""
    regression, layout = scales.regression, scales.regression.layout
    logs = np.log([prior.draw(rng) for prior in [scales.noise] * scales.has_sigma + scales.priors])
    logits = np.log(rng.gamma(scales.shapes) / rng.gamma(scales.shapes))
    coordinates = np.append(logs, logits)[None]
    t, point = scales.log_sigma(coordinates), scales.reported(coordinates)
    point["w"] = rng.normal(*_weights_prior(scales, t))
    u = layout.times(scales.roots(coordinates), rng.normal(0, np.exp(t), (layout.size, 1, 1)))
    point |= regression.by_grouping(u[:, 0].T)
    y = rng.normal(regression.values(lines, point)[0], np.exp(t))
    return {variable.key: point[variable.key][0] for variable in regression.variables}, {"y": y}


def _weights_prior(scales: Scales, log_sigma: Array) -> tuple[Array, Array]:
    priors = scales.regression.priors
    mean, scale = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
    return mean, scale * np.exp(np.outer(log_sigma, [p.family == "conjugate" for p in priors]))
