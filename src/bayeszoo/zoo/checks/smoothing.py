"""Pareto-smoothed importance weights, for many rows at once and without ArviZ.

It follows Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the estimate of Zhang and Stephens
(2009) for the tail's shape.
"""

import math

import numpy as np
from scipy import special

from bayeszoo.core.quantities import Array


def largest_safe_shape(draws: int) -> float:
    """The usual limit is 0.7, but from 0.6 on the standard error is often far too small."""
    return min(0.6, 1 - 1 / math.log10(draws))


def smoothed(log_ratios: Array) -> tuple[Array, Array]:
    """Log weights that add to 1 down each column, and each column's Pareto k."""
    logs = np.ascontiguousarray((log_ratios - log_ratios.max(axis=0)).T)
    count = logs.shape[1]
    size = int(min(count / 5, 3 * math.sqrt(count)))
    places = np.argpartition(logs, count - size - 1, axis=1)[:, -size - 1 :]
    places = np.take_along_axis(places, np.take_along_axis(logs, places, 1).argsort(axis=1), 1)
    tail = np.exp(np.take_along_axis(logs, places, 1))
    edge, excess = tail[:, :1], tail[:, 1:] - tail[:, :1]
    with np.errstate(all="ignore"):
        shape, scale = _pareto_fit(excess)
        levels = -np.log1p(-(np.arange(size) + 0.5) / size)
        fitted = np.log(np.minimum(edge + scale * np.expm1(shape * levels) / shape, 1))
    # Weights that hardly differ need no tail, whatever shape their last digits have.
    is_level = tail[:, 0] > 0.5
    is_fitted = np.isfinite(fitted).all(axis=1) & ~is_level
    logs[np.flatnonzero(is_fitted)[:, None], places[is_fitted, 1:]] = fitted[is_fitted]
    logs -= special.logsumexp(logs, axis=1, keepdims=True)
    is_tied = excess[:, size // 2] >= excess[:, -1]  # as of a variable with few states
    unfitted = np.where(is_level | (is_tied & (tail[:, -1] > 0)), 0.0, np.inf)
    return logs.T, np.where(is_fitted, shape[:, 0], unfitted)


def _pareto_fit(excess: Array) -> tuple[Array, Array]:
    """The shape and scale of each sorted row, the shape drawn a little towards 0.5."""
    size = excess.shape[1]
    nodes = 30 + int(math.sqrt(size))
    steps = 1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))
    grid = 1 / excess[:, -1:] + steps / (3 * excess[:, int(size / 4 + 0.5) - 1, None])
    shapes = np.column_stack([np.log1p(-b[:, None] * excess).mean(axis=1) for b in grid.T])
    profile = size * (np.log(-grid / shapes) - shapes - 1)
    best = (special.softmax(profile, axis=1) * grid).sum(axis=1, keepdims=True)
    shape = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    return (size * shape + 5) / (size + 10), -shape / best
