"""The routes' own integrator: Gauss-Legendre panels over a vast box, split until they settle.

It is brute force, with no search, no Newton steps and no change of scale, unlike the references.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from benchmarks.audit.scoring import Known

_DEPTH = 55.0
_MOST_POINTS = 2.5e6


@dataclass(frozen=True)
class Grid:
    """A product rule. `at_edge` marks the top tenth of the box, on its scales."""

    axes: list
    weights: np.ndarray
    log_total: float
    at_edge: np.ndarray

    def heavy(self, least=1e-19):
        """The coordinates and weights of the nodes that matter to a bounded quantity."""
        index = np.nonzero(self.weights > least)
        return [axis[i] for axis, i in zip(self.axes, index, strict=True)], self.weights[index]

    def of_axis(self, axis, value=np.exp):
        others = tuple(set(range(len(self.axes))) - {axis})
        x, weights = value(self.axes[axis]), self.weights.sum(axis=others)
        mean, sd = moments(weights, x, 0.0, self.at_edge.all(axis=others))
        return Known(mean, sd, lambda cut: float(weights[x > cut].sum()))

    def of_normals(self, means, variances):
        """From arrays that broadcast against the weights."""
        held = self.weights > 0
        weights, means, variances, at_edge = (
            np.broadcast_to(each, held.shape)[held]
            for each in (self.weights, means, variances, self.at_edge)
        )
        heavy = weights > 1e-22
        parts = weights[heavy], means[heavy], np.sqrt(variances[heavy])
        return Known(
            *moments(weights, means, variances, at_edge),
            lambda cut: float(parts[0] @ special.ndtr((parts[1] - cut) / parts[2])),
        )


def moments(weights, means, variances, at_edge):
    """The mean and sd: inf where the box's edge holds much of one, and NaN where it holds some."""

    def unless_cut_off(value, terms):
        share = terms[at_edge].sum() / terms.sum()
        return value if share < 1e-9 else math.inf if share > 1e-3 else math.nan

    mean = weights @ means
    middle = means[weights.argmax()]
    sd = math.sqrt(weights @ (variances + (means - mean) ** 2))
    squares = variances + (means - middle) ** 2
    return unless_cut_off(mean, weights * np.sqrt(squares)), unless_cut_off(sd, weights * squares)


def grids(log_density, edges, are_scales):
    """A rough rule and a fine one. `log_density` maps each axis's nodes to the whole array.

    Along the axes that `are_scales`, the box also keeps whatever matters to a second moment.
    """
    order = 8 if len(edges) < 3 else 6
    panels = [np.column_stack([each[:-1], each[1:]]) for each in map(np.unique, edges)]
    rims = [
        0.9 * max(each) + 0.1 * min(each) if s else math.inf
        for each, s in zip(edges, are_scales, strict=True)
    ]
    for _ in range(30):
        axes, logs = _evaluated(log_density, panels, order)
        tilted = [logs] + [
            logs
            + k
            * np.maximum(
                _along(axes[i], i, logs.ndim)
                - axes[i][np.unravel_index(logs.argmax(), logs.shape)[i]],
                0,
            )
            for i in np.flatnonzero(are_scales)
            for k in (1, 2)
        ]
        interest = np.max([each - each.max() for each in tilted], axis=0)
        finer = [_refined(each, interest, logs, axis, order) for axis, each in enumerate(panels)]
        if (
            all(same for _, same in finer)
            or math.prod(order * len(each) for each, _ in finer) > _MOST_POINTS
        ):
            break
        panels = [each for each, _ in finer]
    for nodes, heights in (
        (axes, logs),
        _evaluated(log_density, panels, order + (4 if len(edges) < 3 else 2)),
    ):
        total = float(special.logsumexp(heights))
        at_edge = sum(
            _along(x > rim, i, heights.ndim)
            for i, (x, rim) in enumerate(zip(nodes, rims, strict=True))
        )
        yield Grid(
            nodes, np.exp(heights - total), total, np.broadcast_to(at_edge > 0, heights.shape)
        )


def _along(values, axis, size):
    return values.reshape([-1 if i == axis else 1 for i in range(size)])


def _evaluated(log_density, panels, order):
    x, w = legendre.leggauss(order)
    axes = [(each.mean(axis=1)[:, None] + np.diff(each) / 2 * x).ravel() for each in panels]
    logs = np.nan_to_num(
        log_density(*(_along(u, i, len(axes)) for i, u in enumerate(axes))),
        nan=-1e300,
        neginf=-1e300,
    )
    return axes, logs + sum(
        _along(np.log(np.diff(each) / 2 * w).ravel(), i, len(axes)) for i, each in enumerate(panels)
    )


def _refined(panels, interest, logs, axis, order):
    """One axis's next panels, and whether none had to be split."""
    x, w = legendre.leggauss(order)
    lines = np.moveaxis(interest, axis, 0).reshape(len(panels), order, -1)
    last = legendre.legvander(x, order - 1)[:, -2:].T
    shares = np.exp(np.maximum(lines, -200))
    roughness = abs(last @ shares).sum(axis=(1, 2)) / shares.sum()
    # A low summit with steep sides may be the flank of a peak that no node has met.
    profile = (
        np.moveaxis(logs, axis, 0).reshape(len(panels), order, -1).max(axis=2)
        - np.log(np.diff(panels) * w)
    ).ravel()
    around = np.pad(profile, 1, mode="edge")
    falls = profile - around[:-2], profile - around[2:]
    is_summit = (np.minimum(*falls) > 0) & (np.maximum(*falls) > 3)
    is_summit &= profile + 20 * np.maximum(*falls) > profile.max() - _DEPTH
    near = np.convolve(is_summit, [1, 1, 1], "same").reshape(len(panels), order).any(axis=1)
    split = near | (roughness > {1: 1e-8, 2: 2e-6, 3: 1e-4}[logs.ndim])
    # The nodes of a wide panel may all miss a steep flank that ends just inside it.
    widths = np.diff(panels).ravel()
    beside = np.pad(np.where(lines.max(axis=(1, 2)) > -12, widths, np.inf), 1, mode="edge")
    split |= widths > np.maximum(8 * np.minimum(beside[:-2], beside[2:]), 1)
    counts = lines.max(axis=(1, 2)) > -_DEPTH / (1.7 if logs.ndim == 3 else 1)
    kept = panels[~split & counts]
    middles = panels[split].mean(axis=1)
    halves = (
        np.column_stack([panels[split, 0], middles]),
        np.column_stack([middles, panels[split, 1]]),
    )
    joined = np.vstack([kept, *halves])
    return joined[joined[:, 0].argsort()], not split.any()


def edges(low, high, width, cuts=()):
    """Even panels, which also end at these cuts."""
    cuts = np.asarray(cuts, dtype=float)
    return np.r_[
        np.linspace(low, high, math.ceil((high - low) / width) + 1),
        cuts[(cuts > low) & (cuts < high)],
    ]
