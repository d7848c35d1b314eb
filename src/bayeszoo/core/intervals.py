"""Highest-density regions, which need not be one interval."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array

# The density is first looked at between these quantiles, which are few because they can be slow.
_KNOTS = special.expit(np.array([-30, -15, -7, -3, -1, 0, 1, 3, 7, 15, 30]))
_STEPS = 4
_SLIGHT = 1e-7  # a peak of less mass may go unseen
_MOST_POINTS = 20_000
_ACCEPTED = 1e-4  # the most by which a region may miss its level


def highest_density(marginal: Continuous, level: float) -> list[tuple[float, float]]:
    """The intervals where the density passes the height that leaves `level` inside."""
    from scipy import optimize

    points, heights = _profile(marginal)
    if np.ptp(heights) <= 1e-9 * heights.max():  # flat, so every region ties: take the middle
        return [(float(marginal.ppf((1 - level) / 2)), float(marginal.ppf((1 + level) / 2)))]

    def region(log_height: float) -> Array:
        height = np.exp(log_height)
        inside = heights >= height

        def crossing(i: int) -> float:
            known = dict(zip(points[i : i + 2], heights[i : i + 2], strict=True))

            def gap(x: float) -> float:
                return float(known[x] if x in known else _density(marginal, x)) - height

            return float(optimize.brentq(gap, *known, xtol=1e-300, rtol=1e-15, maxiter=2000))

        crossings = [crossing(int(i)) for i in np.flatnonzero(inside[:-1] != inside[1:])]
        lowest, highest = marginal.support
        return np.reshape(
            [lowest] * int(inside[0]) + crossings + [highest] * int(inside[-1]), (-1, 2)
        )

    def excess(log_height: float) -> float:
        edges = region(log_height)
        return float(np.diff(marginal.cdf(edges)).sum()) - level if edges.size else -level

    # The table's own masses put the height within a few of its rungs.
    order = np.argsort(-heights, kind="stable")
    masses = np.cumsum((heights * np.gradient(points))[order])
    rung = int(np.searchsorted(masses, level * masses[-1]))
    logs = np.log(heights[order][heights[order] > 0])
    low, high = logs[np.clip([rung + 4, rung - 4], 0, len(logs) - 1)]
    if not excess(low) > 0 > excess(high):
        low, high = logs[-1] - 1, logs[0] + 1
    edges = region(found := optimize.brentq(excess, low, high, xtol=1e-12))
    if abs(excess(found)) > _ACCEPTED:
        raise DeclinedError(
            "The highest-density region cannot be placed: much of the mass lies on a level "
            "stretch, "
            "or nearer to one value than a float can tell. Use the equal-tailed interval."
        )
    return [(float(a), float(b)) for a, b in edges if a < b]


def _density(marginal: Continuous, x: ArrayLike) -> Array:
    return np.minimum(marginal.pdf(x), 1e300)


def _profile(marginal: Continuous) -> tuple[Array, Array]:
    """Points that show every peak, and the density at each.

    However narrow a peak is, the CDF steps up across it. So a cell is halved until the density
    at its ends and middle accounts for its mass.
    """
    knots = marginal.ppf(_KNOTS)
    points = np.unique(np.linspace(knots[:-1], knots[1:], _STEPS + 1))
    seen = [np.array([points, _density(marginal, points), marginal.cdf(points)])]
    left, right = seen[0][:, :-1], seen[0][:, 1:]
    while left.size and sum(each.shape[1] for each in seen) < _MOST_POINTS:
        x = left[0] / 2 + right[0] / 2
        middle = np.array([x, _density(marginal, x), marginal.cdf(x)])
        seen.append(middle)
        with np.errstate(over="ignore"):
            by_simpson = (right[0] - left[0]) * ((left[1] + right[1]) / 6 + middle[1] / 1.5)
        mass = right[2] - left[2]
        rough = (abs(by_simpson - mass) > _SLIGHT + 1e-4 * mass) & (mass > _SLIGHT)
        rough &= (left[0] < x) & (x < right[0])
        left, right = (
            np.hstack([left[:, rough], middle[:, rough]]),
            np.hstack([middle[:, rough], right[:, rough]]),
        )
    points, heights, _ = np.hstack(seen)
    for _ in range(4):  # closer still at each top and bottom, for a region or a gap of little mass
        points, first = np.unique(points, return_index=True)
        heights = heights[first]
        turns = np.flatnonzero(np.diff(np.sign(np.diff(heights))))[:50]
        closer = np.linspace(points[turns], points[turns + 2], 9)[[1, 2, 3, 5, 6, 7]].ravel()
        points, heights = np.append(points, closer), np.append(heights, _density(marginal, closer))
    points, first = np.unique(points, return_index=True)
    return points, heights[first]
