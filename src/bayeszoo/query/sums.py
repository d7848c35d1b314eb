"""The mean and sd of a function of one number, as sums over that number's normal score."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from bayeszoo.core.marginals import Continuous, Ridge
from bayeszoo.core.quantities import Array
from bayeszoo.query.ridges import Scored, limits, panels
from bayeszoo.query.terms import Term, evaluate, is_condition, parts

type Nodes = tuple[Array, Array]
"""Values, and the probability that each stands for."""

_EDGES = np.r_[np.arange(-36, -8, 2), np.arange(-8, 8, 0.5), np.arange(8, 37, 2)]
_CLOSING_IN = np.r_[0, np.outer([-1, 1], 0.5 * 4.0 ** -np.arange(14)).ravel()]


def normal_density(z: Array) -> Array:
    return np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def score_rule(cuts: Array, reach: float, *, roughly: bool) -> Nodes:
    """A rule for a standard normal that closes in on the cuts, which lie along the last axis."""
    rows = cuts.shape[:-1]
    near = (cuts[..., None] + _CLOSING_IN).reshape(*rows, -1)
    edges = np.concatenate([np.broadcast_to(_EDGES, (*rows, len(_EDGES))), near], axis=-1)
    z, weights = panels(np.sort(edges.clip(-reach, reach)), 9 if roughly else 12)
    return z.reshape(*rows, -1), (weights * normal_density(z)).reshape(*rows, -1)


def nodes_of(marginal: Continuous, cuts: Array, *, roughly: bool = False) -> Nodes:
    """The rough rule has fewer points, stops sooner, and takes a reference's second opinion."""
    reach = marginal.reach
    if roughly:
        reach = min(0.85 * reach, -float(ndtri(min(marginal.lost, 1e-6))))
        marginal = marginal.rival or marginal
    below, above = marginal.cdf(cuts), marginal.sf(cuts)
    scores = np.where(below < 0.5, ndtri(below), -ndtri(above)).clip(-reach, reach)
    z, weights = score_rule(scores, reach, roughly=roughly)
    z, weights = z[weights > 0], weights[weights > 0]
    if isinstance(marginal, Ridge):
        return Scored(marginal).value(z, roughly=roughly), weights
    return np.r_[marginal.ppf(ndtr(z[z < 0])), marginal.isf(ndtr(-z[z >= 0]))], weights


def moments_over(values: Array, weights: Array) -> tuple[float, float]:
    """The mean and sd, leaving out the negligible part where the values are undefined."""
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    origin, weights = values[weights.argmax()], weights / weights.sum()
    with np.errstate(all="ignore"):
        mean = origin + weights @ (values - origin)
        spread = np.sqrt(weights) * (values - mean)
        unit = abs(spread).max() or 1.0
        return float(mean), float(unit * np.linalg.norm(spread / unit))


def unresolved(term: Term, ridges: Mapping[str, Ridge]) -> float:
    """The mass that lies nearer to an end than floats can tell, where the term would tell."""
    mass, middles = 0.0, {name: np.asarray(ridge.mean) for name, ridge in ridges.items()}
    numbers = [part for part in parts(term) if not is_condition(part)]
    for name, ridge in ridges.items():
        ends = np.array([limits(ridge), limits(ridge, roughly=True)]).T
        for end, beyond in zip(ends, (ridge.cdf(ends[0, 0]), ridge.sf(ends[1, 0])), strict=True):
            if beyond > 1e-15:
                at = middles | {name: np.append(end, ridge.mean)}
                found = (np.broadcast_to(evaluate(part, at), 3) for part in numbers)
                with np.errstate(all="ignore"):
                    if any(abs(a - b) > 1e-9 * max(abs(b), abs(c)) for a, b, c in found):
                        mass += float(beyond)
    return mass
