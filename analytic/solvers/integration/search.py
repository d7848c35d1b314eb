"""The search for peaks and heavy tails.

Refining a rule proves only that the peak under it is resolved. So every axis is first scanned
over its whole range, and climbs start from whatever stands above its neighbours.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.integration.climbing import Peak, climb, polished, triangular
from bayeszoo.analytic.solvers.integration.problem import Axis, Problem
from bayeszoo.analytic.solvers.integration.sobol import SEED, Sobol
from bayeszoo.core.quantities import Array

_SCAN_SIDES = {1: 201, 2: 33, 3: 13}
_SCAN_SHARE = 0.1  # of the budget
_CLIMBS, _ROUNDS = 8, 8
_MATTERS = 30.0  # nats of mass below the greatest peak's


@dataclass(frozen=True, eq=False)
class Survey:
    """What the search saw.

    Attributes
    ----------
    peaks
        The one of greatest mass comes first.
    points, heights
        Everywhere else that was tried.
    tails
        Each axis's `tail`, infinite where no power law was seen.
    rounding
        The error that no rule can get below, at the greatest peak.
    account
        A sentence for the reader on what was searched.
    """

    axes: tuple[Axis, ...]
    peaks: tuple[Peak, ...]
    points: Array
    heights: Array
    tails: Array
    rounding: float
    account: str

    @property
    def remarks(self) -> tuple[str, ...]:
        """The account if there are several peaks, for a model whose readers expect one."""
        return (self.account,) * (_count(self.peaks) > 1)

    @cached_property
    def _units(self) -> list[float]:
        top = self.peaks[0]
        parts = zip(self.axes, top.place, np.linalg.norm(top.root, axis=1), strict=True)
        return [float(axis.transform.log_slope(u)) + math.log(sd) for axis, u, sd in parts]

    def tilts(self, points: Array) -> Array:
        """What each moment that exists adds to the log density, shaped (moment, point)."""
        rows = [np.zeros(len(points))]
        for i, (axis, centre) in enumerate(zip(self.axes, self.peaks[0].place, strict=True)):
            far = np.maximum(axis.transform.log_distance(points[:, i], centre) - self._units[i], 0)
            rows += [order * far for order in (1, 2) if self.tails[i] > order]
        return np.array(rows)

    @cached_property
    def log_shares(self) -> Array:
        """Each peak's share, beside the greatest, of the mass or of any moment."""
        tilted = self.tilts(np.array([peak.place for peak in self.peaks]))
        tilted += [peak.log_mass for peak in self.peaks]
        return np.max(tilted - tilted.max(axis=1, keepdims=True), axis=0)


def survey(problem: Problem, starts: Array, peaks: Sequence[Peak] = ()) -> Survey:
    """Search the axes' ranges and these starts, unless the caller knows all the `peaks`."""
    axes, account = problem.axes, ""
    points, heights = np.empty((0, len(axes))), np.empty(0)
    if not peaks:
        peaks, points, heights, account = find_peaks(problem, starts)
    peaks = tuple(sorted(peaks, key=lambda peak: -peak.log_mass))
    tails = np.array([axis.tail or math.inf for axis in axes])
    for i in (i for i, axis in enumerate(axes) if axis.tail is None):
        tails[i], ray, along = _tail(problem, peaks[0], i)
        points, heights = np.vstack([points, ray]), np.append(heights, along)
    top, sds = peaks[0], np.diag(triangular(peaks[0].root))
    if np.isnan(problem(top.place + np.vstack([top.root.T, -top.root.T]))).any():
        raise problem.declined("has its peak where it cannot be evaluated")
    own = 1e-15 * abs(top.height), 2e-16 * float(max(abs(top.place) / sds)), 1e-12
    rounding = max(problem.rounding(top.place[None], np.ones(1)), *own)
    return Survey(axes, peaks, points, heights, tails, rounding, account)


def find_peaks(problem: Problem, starts: Array) -> tuple[list[Peak], Array, Array, str]:
    """The peaks, the highest first; the points tried and their heights; and that in words."""
    axes = problem.axes
    ranges = np.array([axis.high - axis.low for axis in axes])
    given = problem(starts)
    points, heights, summits = (_mesh if len(axes) in _SCAN_SIDES else _scatter)(problem)
    own = _summits(starts / ranges, given) if len(starts) > 4 * _CLIMBS else np.isfinite(given)
    queue = np.vstack([starts[own][: 4 * _CLIMBS], points[summits]])
    peaks: list[Peak] = []
    climbs = 0
    for _ in range(_ROUNDS):  # until a round finds nothing new that matters
        batch = queue[climbs : climbs + _CLIMBS if climbs else len(queue) - len(summits) + _CLIMBS]
        before, peaks = peaks, climb(problem, batch, axes, tuple(peaks))
        if not peaks:
            raise problem.declined("cannot be evaluated, or is 0, wherever it was tried")
        climbs, floor = climbs + len(batch), max(peak.log_mass for peak in peaks) - _MATTERS
        news = [peak for peak in peaks if peak.log_mass > floor and peak not in before]
        if climbs == len(queue) or len(news) <= (not before):
            break
    else:
        raise problem.declined("has too many peaks to be sure of finding them all")
    count = _count(peaks)
    account = (
        f"A search of {_ranges(axes)}, at {len(points) + len(starts):,} points, found "
        f"{'one peak that matters' if count == 1 else f'{count} peaks that matter'}."
    )
    return peaks, np.vstack([starts, points]), np.append(given, heights), account


@dataclass(frozen=True, eq=False)
class Summit:
    """The highest point. `runaway` has each axis along which there is none, and the end neared."""

    place: Array
    runaway: dict[str, float]


def summit(problem: Problem, peaks: Sequence[Peak]) -> Summit:
    """The highest of these peaks, placed closely, unless the density rises to an axis's end."""
    top = polished(problem, max(peaks, key=lambda peak: peak.height))
    runaway: dict[str, float] = {}
    for axis, step in zip(problem.axes, np.eye(len(problem.axes)), strict=True):
        if axis.is_logarithmic:
            beyond = problem(top.place + np.outer([-3, 3], step))
            beyond[abs(top.place @ step - np.array(axis.limits)) < 3] = np.inf
            if np.fmax(*beyond) > top.height - 2e-3:
                runaway[axis.name] = axis.transform.support[int(np.nanargmax(beyond))]
    return Summit(top.place, runaway)


def _count(peaks: Sequence[Peak]) -> int:
    """Of the peaks with enough mass to tell a reader of."""
    return sum(
        peak.log_mass > max(each.log_mass for each in peaks) - _MATTERS / 2 for peak in peaks
    )


def _ranges(axes: Sequence[Axis]) -> str:
    if len(axes) > 4:
        return f"the ranges of all {len(axes)} values"
    ends = (axis.transform.value([axis.low, axis.high]) for axis in axes)
    texts = [
        f"{axis.name} from {a:.2g} to {b:.2g}" for axis, (a, b) in zip(axes, ends, strict=True)
    ]
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _mesh(problem: Problem) -> tuple[Array, Array, Array]:
    """Points in rows, their heights, and the positions of the summits, the highest first."""
    size = len(problem.axes)
    side = int(np.clip(max(problem.affordable(_SCAN_SHARE), 0) ** (1 / size), 4, _SCAN_SIDES[size]))
    sides = [axis.scan_size or side for axis in problem.axes]
    if math.prod(sides) > problem.affordable():
        raise problem.over_budget()
    lines = (np.linspace(a.low, a.high, n) for a, n in zip(problem.axes, sides, strict=True))
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, size)
    heights = problem(points)
    level = np.where(np.isnan(heights), -np.inf, heights)
    around = np.pad(level.reshape(sides), 1, constant_values=-np.inf)
    for axis in range(size):
        around = np.lib.stride_tricks.sliding_window_view(around, 3, axis).max(axis=-1)
    summits = np.flatnonzero((level == around.ravel()) & (level > -np.inf))
    return points, heights, summits[np.argsort(-level[summits], kind="stable")]


def _scatter(problem: Problem) -> tuple[Array, Array, Array]:
    """The same from Sobol points. In so many dimensions any of them may be the way to a peak."""
    low, high = np.array([(axis.low, axis.high) for axis in problem.axes]).T
    count = 2 ** int(math.log2(np.clip(problem.affordable(_SCAN_SHARE / 2), 32, 1024)))
    unit = Sobol(len(low), np.random.default_rng(SEED))(count)
    points = low + (high - low) * unit
    heights = problem(points)
    summits = _summits(unit, heights)
    rest = np.setdiff1d(
        np.flatnonzero(heights > np.sort(np.fmax(heights, -np.inf))[count // 2]), summits
    )
    return points, heights, np.append(summits, rest)


def _summits(points: Array, heights: Array) -> Array:
    """The positions of the points that none of their nearest neighbours tops, the highest first."""
    order = np.flatnonzero(np.isfinite(heights))
    order = order[np.argsort(-heights[order], kind="stable")][:2048]
    centred = points[order] - points[order[:1]].sum(axis=0)
    distances = np.square(centred).sum(axis=1) - 2 * centred @ centred.T
    is_higher = np.tri(len(order), k=-1, dtype=bool)
    to_higher = distances.min(axis=1, where=is_higher, initial=np.inf)
    return order[(distances < to_higher[:, None]).sum(axis=1) >= np.where(is_higher.any(1), 9, 0)]


def _tail(problem: Problem, top: Peak, index: int) -> tuple[float, Array, Array]:
    """The power at which one axis's tails fall, and the points and heights that showed it.

    They lie on a line through the peak, far beyond any valley that the rule would stop in. A
    moment that is infinite along such lines is infinite.
    """
    axis, centre = problem.axes[index], top.place[index]
    low, high = min(axis.low, centre), max(axis.high, centre)
    steps = 2.0 ** np.arange(2, 7) if axis.is_logarithmic else 4.0 * np.arange(1, 6)
    gaps = steps if axis.is_logarithmic else (high - low) * np.exp(steps)
    points = np.tile(top.place, (2 * len(gaps), 1))
    points[:, index] = np.r_[low - gaps, high + gaps]
    heights, tail = problem(points), math.inf
    for end, along in zip(axis.transform.support, np.split(heights, 2), strict=True):
        seen = np.flatnonzero(abs(along) < 1e11)[-3:]  # past that, rounding hides a slope
        rates = -np.diff(along[seen]) / np.diff(steps[seen]) - (not axis.is_logarithmic)
        if len(seen) < 3 or abs(rates[1] - rates[0]) > 0.01 * (1 + abs(rates[1])):
            continue
        if rates[1] < 0.005:
            goal = f"nears {end:g}" if math.isfinite(end) else "grows" if end > 0 else "falls"
            raise problem.declined(f"is improper: it does not die away as {axis.name} {goal}")
        if math.isinf(end):
            tail = min(tail, round(float(rates[1]), 2))
    return tail, points, heights
