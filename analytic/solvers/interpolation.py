"""Interpolation by polynomials. SciPy's splines would take longer to import than to use."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from bayeszoo.core.quantities import Array

STENCIL = np.arange(-5, 7)
"""The offsets of the values that `between` takes. It interpolates from offset 0 to offset 1."""

_NODES = chebyshev.chebpts2(21)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_CROWD = 3 * len(_NODES)


def lagrange(fraction: Array, count: int) -> list[Array]:
    """The weights of `count` values, whose middle two lie at the fractions 0 and 1."""
    offsets = range(1 - count // 2, 1 + count // 2)
    return [
        math.prod(((fraction - j) / (i - j) for j in offsets if j != i), start=np.ones(1))
        for i in offsets
    ]


def between(values: Array, fraction: Array, *, is_rough: bool = False) -> Array:
    """Interpolate `values`, shaped (STENCIL, ...), by Everett's formula.

    The series stops at its smallest term, so that a cliff or a NaN nearby cannot make it ring.
    A rough result leaves that term out, and so shows how far the other may be off.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        middle = len(values) // 2
        left, right = 1 - fraction, fraction
        total = left * values[middle - 1] + right * values[middle]
        best = np.maximum(values[middle - 1], values[middle]) + 0 * total if is_rough else total
        least = np.full(values.shape[1:], 0.4)
        for order in range(1, middle):
            values, middle = np.diff(values, 2, axis=0), middle - 1
            divisor = 2 * order * (2 * order + 1)
            left = left * ((1 - fraction) ** 2 - order**2) / divisor
            right = right * (fraction**2 - order**2) / divisor
            before, total = total, total + left * values[middle - 1] + right * values[middle]
            size = (abs(values[middle - 1]) + abs(values[middle])) / 4**order
            best = np.where(size < 10 * least, before if is_rough else total, best)
            least = np.fmin(size + 1e-13, least)
    return best


def spline_slopes(x: Array, y: Array) -> Array:
    """At the knots of the not-a-knot cubic spline through four points or more."""
    steps, identity = np.diff(x)[:, None], np.eye(len(x) + 1)
    # Each piece's coefficients are linear in the slopes and in a last unknown, which is 1.
    left, right, chords = identity[:-2], identity[1:-1], np.diff(y)[:, None] / steps * identity[-1]
    square, cube = (3 * chords - 2 * left - right) / steps, (left + right - 2 * chords) / steps**2
    bends = (square + 3 * cube * steps)[:-1] - square[1:]
    equations = np.vstack([bends, cube[0] - cube[1], cube[-2] - cube[-1]])
    return np.linalg.solve(equations[:, :-1], -equations[:, -1])


def thriftily(
    curves: Callable[[Array], tuple[Array, Array | float]], x: Array, landmarks: Array | None = None
) -> Array:
    """Smooth curves that are slow to work out, interpolated wherever the points are crowded.

    `curves` gives their values, shaped (curve, point), and the error that each can bear. A narrow
    bump can hide between any nodes, so sorted `landmarks` say where to look for one.
    """
    distinct, back = np.unique(x, return_inverse=True)
    marks = distinct if landmarks is None else landmarks
    finite = np.flatnonzero(np.isfinite(distinct))
    panels, direct, done = [finite], [np.flatnonzero(~np.isfinite(distinct))], []
    while panels:
        direct += [panel for panel in panels if len(panel) <= _CROWD]
        if not (panels := [panel for panel in panels if len(panel) > _CROWD]):
            break
        low, high = np.array([distinct[panel[[0, -1]]] for panel in panels]).T
        first, last = np.searchsorted(marks, [low, high])
        probes = marks[((first + last) // 2).clip(max=len(marks) - 1)].clip(low, high)
        nodes = np.column_stack([low[:, None] + np.outer(high - low, _NODES + 1) / 2, probes])
        values, slack = (
            each.reshape(-1, *nodes.shape) for each in np.broadcast_arrays(*curves(nodes.ravel()))
        )
        halves = []
        for i, panel in enumerate(panels):
            at = 2 * (np.append(distinct[panel], probes[i]) - low[i]) / (high[i] - low[i]) - 1
            with np.errstate(invalid="ignore"):
                terms = values[:, i, :-1] @ _TO_SERIES.T
                found = terms @ chebyshev.chebvander(at, len(_NODES) - 1).T
                doubt = abs(terms[:, -3:]).sum(axis=1) + abs(found[:, -1] - values[:, i, -1])
            if (doubt <= slack[:, i].min(axis=1)).all():
                done.append((panel, found[:, :-1]))
            else:
                halves += np.array_split(
                    panel, 4 if (doubt > 1e4 * slack[:, i].max(axis=1)).any() else 2
                )
        panels = halves
    rest = np.concatenate(direct)
    if len(rest) or not done:
        done.append((rest, curves(distinct[rest])[0]))
    result = np.empty((len(done[0][1]), len(distinct)))
    for panel, values in done:
        result[:, panel] = values
    return result[:, back.reshape(np.shape(x))]
