"""Sums over the logit of a Beta or the log of a Gamma, and which of several is the largest."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtri

from bayeszoo.core.cubics import hermite
from bayeszoo.core.marginals import Ridge
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array

_POINTS = 16
_DEEPEST = 690.0  # the fall at which a density is about to underflow
_NEVER = -800.0  # the log of a chance that has underflowed
_MANY = 50
_FALLS = np.r_[np.arange(0.125, 4, 0.125) ** 2 / 2, np.arange(8, _DEEPEST, 3.0), _DEEPEST]
# A tiny shape puts a bend of width 1 where the density has hardly begun to fall.
_OFFSETS = np.r_[np.arange(0.25, 50, 0.25), 50 * 1.1 ** np.arange(300)]


def panels(edges: Array, points: int = _POINTS) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights between the edges, shaped (..., panel, point)."""
    nodes, weights = _rule(points)
    half = np.diff(edges)[..., None] / 2
    return edges[..., :-1, None] + half * (1 + nodes), half * weights


@cache
def _rule(points: int) -> tuple[Array, Array]:
    return legendre.leggauss(points)


@cache
def _running_rule() -> Array:
    """From values at a panel's nodes, each times its weight, to the integral up to each node."""
    nodes, weights = _rule(_POINTS)
    series = np.linalg.inv(legendre.legvander(nodes, _POINTS - 1))
    return legendre.legval(nodes, legendre.legint(series, lbnd=-1)) / weights[:, None]


def _edges_of(ridge: Ridge, depth: float = _DEEPEST) -> Array:
    """Panels that resolve it. Edges lie on lattices, so that like ridges share them."""
    left, right = (side * _offsets(ridge, side, depth) for side in (-1, 1))
    edges = ridge.peak + np.r_[left[::-1], 0, right]
    step = 2.0 ** np.floor(np.log2(np.maximum(np.gradient(edges), 1e-300)))
    return np.unique(np.round(edges / step) * step)


def _offsets(ridge: Ridge, side: int, depth: float) -> Array:
    """On one side of the peak, offsets between which the density falls by no more than e³."""
    coarse, wanted = 2.0 ** np.arange(-60, 80, 0.125), _FALLS[depth >= _FALLS]
    falls = np.maximum.accumulate(ridge.fall(side * coarse).clip(1e-300, 1e300))
    offsets = np.exp(np.interp(np.log(wanted), np.log(falls), np.log(coarse)))
    return np.unique(np.r_[offsets, _OFFSETS[offsets[-1] > _OFFSETS]])


def _masses_on(ridge: Ridge, nodes: Array, weights: Array) -> tuple[Array, Array, Array]:
    """At each node: its share of the mass, and the mass before it and after it."""
    masses = weights * np.exp(-ridge.fall(nodes - ridge.peak))
    masses /= masses.sum()

    def before(masses: Array) -> Array:
        earlier = np.r_[0, np.cumsum(masses.sum(axis=1))[:-1]]
        return earlier[:, None] + np.maximum(masses @ _running_rule(), 0)

    return masses, before(masses), before(masses[::-1, ::-1])[::-1, ::-1]


def contest(ridges: Sequence[Ridge], *, lowest: bool = False) -> tuple[Array, Array]:
    """For independent ridges of one family: each one's chance of being best, and its mean loss.

    With F the chance of being worse than x and G the product of the others' F, these are the
    integrals of G dF and of F (1 - G) dx. Neither subtracts, so tiny answers keep their digits:
    a chance is 0 only below 1e-280, or among many ridges below 1e-20.
    """
    depth, least = (_DEEPEST, 1e-280) if len(ridges) <= _MANY else (75.0, 1e-20)
    own = [_edges_of(ridge, depth) for ridge in ridges]
    peaks = [ridge.peak for ridge in ridges]
    # Between two ridges that lie far apart, dx itself must be resolved.
    edges = np.unique(np.concatenate([*own, np.arange(np.ceil(min(peaks)), max(peaks))]))
    nodes, weights = panels(edges)
    spans = np.searchsorted(edges, [each[[0, -1]] for each in own])
    if lowest:  # so that the worse always comes first
        nodes, weights, spans = nodes[::-1, ::-1], weights[::-1, ::-1], len(nodes) - spans[:, ::-1]

    def standings() -> Iterator[tuple[slice, Array, Array]]:
        for ridge, span in zip(ridges, itertools.starmap(slice, spans), strict=True):
            masses, worse, better = _masses_on(ridge, nodes[span], weights[span])
            with np.errstate(divide="ignore"):
                logs = np.where(worse < 0.5, np.log(worse), np.log1p(-np.minimum(better, 1)))
            yield span, masses, np.maximum(logs, _NEVER)
            advance(1)

    # The log of the product is kept in two parts, so that its chief term can be left out exactly.
    chief, rest = np.zeros_like(nodes), np.zeros_like(nodes)
    rest[: spans[:, 0].max()] = _NEVER
    chances, losses = np.zeros((2, len(ridges)))
    widths = weights * ridges[0].slope_at(nodes)
    with task("Ranking", 2 * len(ridges)) as advance:
        for span, _, logs in standings():
            rest[span] += np.maximum(chief[span], logs)
            chief[span] = np.minimum(chief[span], logs)
        beyond = np.r_[np.cumsum((widths * -np.expm1(chief + rest)).sum(axis=1)[::-1])[::-1], 0]
        for i, (span, masses, logs) in enumerate(standings()):
            others = np.minimum(rest[span] + (chief[span] - logs), 0)
            chances[i] = np.vdot(masses, np.exp(others))
            losses[i] = np.vdot(widths[span], np.exp(logs) * -np.expm1(others)) + beyond[span.stop]
    is_lost = losses < least * min(ridge.sd for ridge in ridges)
    return np.where(chances < least, 0.0, np.minimum(chances, 1)), np.where(is_lost, 0.0, losses)


class Scored:
    """A ridge as a function of a standard normal score."""

    def __init__(self, ridge: Ridge) -> None:
        self.ridge = ridge

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Scores, the coordinate's offset from its peak at each, and the slope of that."""
        nodes, weights = panels(_edges_of(self.ridge))
        masses, below, above = _masses_on(self.ridge, nodes, weights)
        scores = np.where(below < 0.5, ndtri(below), -ndtri(above)).ravel()
        kept = abs(scores) < self.ridge.reach + 0.5
        scores, densities = scores[kept], (masses / weights).ravel()[kept]
        slopes = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) / densities
        offsets = nodes.ravel()[kept] - self.ridge.peak
        _, apart = np.unique(np.round(scores, 4), return_index=True)
        return scores[apart], offsets[apart], slopes[apart]

    def _coordinate(self, score: Array) -> tuple[Array, Array]:
        """And its slope."""
        scores, offsets, slopes = self._table
        inside = np.clip(score, -self.ridge.reach, self.ridge.reach)
        i = np.searchsorted(scores[1:-1], inside)
        start, step = scores[i], scores[i + 1] - scores[i]
        rise = offsets[i + 1] - offsets[i]
        gain, slope = hermite((inside - start) / step, rise, step * slopes[i], step * slopes[i + 1])
        return self.ridge.peak + (offsets[i] + gain), slope / step

    def value(self, score: Array, *, roughly: bool = False) -> Array:
        """It stops short of the ends, where floats give out, and `roughly` further short."""
        value = self.ridge.value_at(self._coordinate(score)[0])
        return np.clip(value, *limits(self.ridge, roughly=roughly))

    def slope(self, score: Array) -> Array:
        coordinate, slope = self._coordinate(score)
        return self.ridge.slope_at(coordinate) * slope


def limits(ridge: Ridge, *, roughly: bool = False) -> tuple[float, float]:
    """The range in which a value, its distance from 1 and their squares keep some digits."""
    least, gap = (1e-120, 1e-13) if roughly else (1e-150, 1e-15)
    return least * min(ridge.mean, 1), ridge.support[1] - gap
