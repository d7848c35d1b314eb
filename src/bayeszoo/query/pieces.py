"""A function of one continuous number, cut into stretches on which it rises, falls or is flat."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import first_float
from bayeszoo.query.forms import CORE, line_of, switches, with_slope
from bayeszoo.query.terms import Term, evaluate

_MOST_CUTS = 100  # from one search; more are the noise of rounding
_SIZES = 10.0 ** np.arange(-150, 151)


def value_of(term: Term, x: ArrayLike) -> Array:
    return np.broadcast_to(evaluate(term, {CORE.name: np.asarray(x)}), np.shape(x))


def slope_of(term: Term, x: ArrayLike) -> Array:
    slope = with_slope(term, {CORE.name: np.asarray(x)}, {CORE.name: np.ones(())})[1]
    return np.broadcast_to(slope, np.shape(x))


def cuts_of(terms: Sequence[Term], core: Continuous, *, turns: bool = False) -> list[float] | None:
    """Where any term may jump or bend, or with `turns` also turn. None if there is no telling.

    Each curve is cut where it turns before its zeros are sought, so that no two zeros hide
    between neighbours on the grid.
    """
    (least, most), cuts, grid = core.support, set(), None
    curves = [(switch, True) for term in terms for switch in switches(term)]
    for curve, has_zeros in dict.fromkeys([*curves, *((term, False) for term in terms if turns)]):
        if line := line_of(curve):
            cuts |= {-line[1] / line[0] + 0.0} if has_zeros else set()
            continue
        grid = _grid(core) if grid is None else grid
        for measure in (slope_of, value_of)[: 1 + has_zeros]:
            known = np.array([cut for cut in cuts if least < cut < most])
            beside = (known[:, None] * (1 + np.array([-1e-14, 1e-14]))).ravel()
            points = np.setdiff1d(np.r_[grid, beside], known)
            if (found := _changes(partial(measure, curve), points)) is None:
                return None
            cuts |= {x for x in found if not np.isclose(x, known, 2e-14, 1e-150).any()}
    return sorted(cut for cut in cuts if least < cut < most)


def _grid(core: Continuous) -> Array:
    (least, most), (lower, middle, upper) = core.support, core.ppf([0.16, 0.5, 0.84])
    near = middle + (upper - lower) * np.sinh(np.linspace(-4, 4, 2001))
    ends = [end + side * _SIZES for end in (least, 0, most) for side in (-1, 1)]
    points = np.concatenate([near, *ends])
    return points[(least < points) & (points < most)]


def _changes(measure: Callable[[Array], Array], points: Array) -> list[float] | None:
    """Where the measure passes from one to another of negative, zero, positive and undefined."""

    def state(x: Array) -> Array:
        return np.nan_to_num(np.sign(measure(x)), nan=2)

    states = state(points)
    steps = np.flatnonzero(np.diff(states))
    lower, upper, found = points[steps], points[steps + 1], list[float]()
    for _ in range(3):  # one step may pass through several states
        if not 0 < len(lower) <= _MOST_CUTS:
            break
        at = first_float(partial(lambda old, x: state(x) != old, state(lower)), lower, upper)
        found += at[~np.isclose(at, lower, 1e-15, 0) | (len(found) == 0)].tolist()
        goes_on = state(at) != state(upper)
        lower, upper = at[goes_on], upper[goes_on]
    return None if len(lower) > _MOST_CUTS else found


def inside(lower: float, upper: float) -> float:
    if math.isinf(lower):
        return 0.0 if math.isinf(upper) else upper - 1 - abs(upper)
    return lower + 1 + abs(lower) if math.isinf(upper) else lower / 2 + upper / 2


def mass_between(marginal: Continuous, lower: float, upper: float) -> float:
    """P(lower < quantity < upper), from the nearer tail so that nothing cancels."""

    def below(x: float) -> float:
        return float(x > 0) if math.isinf(x) else float(marginal.cdf(x))

    def above(x: float) -> float:
        return float(x < 0) if math.isinf(x) else float(marginal.sf(x))

    wide, narrow = min((below(upper), below(lower)), (above(lower), above(upper)))
    if wide - narrow >= 1e-6 * wide or math.isinf(upper - lower):
        return max(wide - narrow, 0.0)
    # So thin a slice is lost in the difference of two tails, but its density is nearly flat.
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = (upper - lower) / 2
    return float(half * weights @ marginal.pdf(lower + half * (1 + nodes)))


@dataclass(frozen=True)
class Piece:
    """A stretch of the core, its `mass`, and the function's `value` and `slope` within it."""

    lower: float
    upper: float
    mass: float
    value: float
    slope: float


def pieces_of(term: Term, core: Continuous, cuts: Sequence[float]) -> list[Piece]:
    pieces = []
    for lower, upper in itertools.pairwise([core.support[0], *cuts, core.support[1]]):
        x, mass = inside(lower, upper), mass_between(core, lower, upper)
        pieces.append(Piece(lower, upper, mass, float(value_of(term, x)), float(slope_of(term, x))))
    return pieces


class Mapped(Continuous):
    """The function's distribution, given that the core lies in these pieces, none of them flat."""

    def __init__(self, term: Term, core: Continuous, pieces: Sequence[Piece]) -> None:
        super().__init__(math.nan, math.nan)
        self._term, self._core, self._pieces, self._line = term, core, pieces, line_of(term)
        self.mass = sum(piece.mass for piece in pieces)
        ends = np.array([(piece.lower, piece.upper) for piece in pieces])
        self._ranges = np.sort([self._limits(*pair) for pair in ends])
        self._below, self._above = _tails(core, ends)
        self.support = float(self._ranges.min()), float(self._ranges.max())
        self.lost, self.reach = core.lost, core.reach

    def _limits(self, lower: float, upper: float) -> Array:
        """The function at a piece's ends as they are neared from within, where it may jump."""
        ends = np.array([lower, upper])
        with np.errstate(all="ignore"):
            steps = np.array([1, -1]) * (4e-15 * abs(ends) + 1e-300)
            within = np.where(np.isinf(ends), ends.clip(-1e150, 1e150), ends + steps)
            at, near = value_of(self._term, ends), value_of(self._term, within)
            agree = np.isclose(at, near, 1e-9, 1e-13) | (np.isinf(at) & (at * near > 0))
        return np.where(agree | np.isnan(near), at, near)

    def _source(self, place: int, t: Array) -> Array:
        """Where in a piece the function is t, or the end that comes nearest."""
        piece, (low, high) = self._pieces[place], self._ranges[place]
        if self._line:
            return (t - self._line[1]) / self._line[0]
        side = math.copysign(1, piece.slope)
        lower, upper = (np.full(t.shape, end) for end in (piece.lower, piece.upper))
        found = first_float(lambda x: side * value_of(self._term, x) >= side * t, lower, upper)
        least, most = (piece.lower, piece.upper)[:: int(side)]
        return np.select([t <= low, t >= high], [least, most], found)

    def _tail(self, t: ArrayLike, side: int) -> Array:
        total = np.zeros(np.shape(t))
        for place, piece in enumerate(self._pieces):
            below, above = _tails(self._core, self._source(place, np.asarray(t, dtype=float)))
            end = 0 if side * piece.slope > 0 else 1
            ends = self._below[place, end], self._above[place, end]
            total += abs(below - ends[0] if ends[0] < 0.5 else above - ends[1])
        return np.minimum(total / self.mass, 1)

    def cdf(self, x: ArrayLike) -> Array:
        return self._tail(x, 1)

    def sf(self, x: ArrayLike) -> Array:
        return self._tail(x, -1)

    def pdf(self, x: ArrayLike) -> Array:
        t, total = np.asarray(x, dtype=float), np.zeros(np.shape(x))
        for place, (low, high) in enumerate(self._ranges):
            source = self._source(place, t)
            with np.errstate(all="ignore"):
                density = np.nan_to_num(self._core.pdf(source) / abs(slope_of(self._term, source)))
            total += np.where((low <= t) & (t <= high), np.minimum(density, 1e300 * self.mass), 0)
        return total / self.mass

    def ppf(self, q: ArrayLike) -> Array:
        return self._quantile(np.asarray(q, dtype=float), 1)

    def isf(self, q: ArrayLike) -> Array:
        return self._quantile(np.asarray(q, dtype=float), -1)

    def _quantile(self, q: Array, side: int) -> Array:
        chief = max(self._pieces, key=lambda piece: piece.mass)
        if chief.mass < (1 - 1e-14) * self.mass:
            lower, upper = (np.full(q.shape, end) for end in self.support)
            return first_float(lambda t: side * (self._tail(t, side) - q) >= 0, lower, upper)
        place, end = self._pieces.index(chief), 0 if side * chief.slope > 0 else 1
        below, above = self._below[place, end], self._above[place, end]
        step = q * chief.mass * (1 - 2 * end)
        if below < 0.5:
            source = self._core.ppf(np.clip(below + step, 0, 1))
        else:
            source = self._core.isf(np.clip(above - step, 0, 1))
        return np.clip(value_of(self._term, source.clip(chief.lower, chief.upper)), *self.support)


def _tails(core: Continuous, x: Array) -> tuple[Array, Array]:
    finite = np.where(np.isfinite(x), x, 0.0)
    with np.errstate(over="ignore"):
        below, above = core.cdf(finite), core.sf(finite)
    return np.where(np.isinf(x), x > 0, below), np.where(np.isinf(x), x < 0, above)
