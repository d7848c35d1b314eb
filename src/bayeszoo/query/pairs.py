"""A function of two independent Betas or Gammas that rises or falls with each, by quadrature.

Write both as functions of normal scores, turned so that the function rises with each. Along the
diagonal, r, it then rises too, and the edge of {function <= t} is a curve r(s) whose slope across
the diagonal is at most 1. So the CDF is the mean of Φ(r(s)) over a normal s, and that integrand is
never steep, even where one count is 3 and the other 3 billion.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayeszoo.core.marginals import Continuous, Ridge
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton
from bayeszoo.query.forms import switches, with_slope
from bayeszoo.query.ridges import Scored, limits
from bayeszoo.query.sums import Nodes, normal_density, score_rule, unresolved
from bayeszoo.query.terms import Term, evaluate

_HALF = math.sqrt(0.5)
_FAR = 38.0
_GRID = np.r_[np.arange(-36, -8), np.arange(-8, 8, 0.125), np.arange(8, 37)]
_SETTLED = (1e-10, 1e-8, 1e-7)
_AT_ONCE = 256


class Pair(Continuous):
    """Its mean and sd are left to whoever sums over its `nodes`."""

    reach = 30.0

    def __init__(
        self, term: Term, scored: Mapping[str, Scored], signs: Array, *, roughly: bool = False
    ) -> None:
        super().__init__(math.nan, math.nan)
        self._term, self._scored, self._signs, self._roughly = term, scored, signs, roughly
        self._last: tuple[bytes, Array] = b"", np.zeros((3, 0))
        self.support = self._ends()
        self.rival = None if roughly else Pair(term, scored, signs, roughly=True)

    @classmethod
    def of(cls, term: Term, ridges: Mapping[str, Ridge]) -> Self | None:
        """None unless it is smooth and monotone in each, over all that a float can reach."""
        scored = {name: Scored(ridge) for name, ridge in ridges.items()}
        axes = zip(scored.items(), np.ix_(_GRID, _GRID), strict=True)
        values = {name: each.value(scores) for (name, each), scores in axes}
        for switch in switches(term):
            if not ((found := evaluate(switch, values)) >= 0).all() and not (found <= 0).all():
                return None
        table = np.broadcast_to(evaluate(term, values), (len(_GRID),) * 2)
        if np.isnan(table).any():
            return None
        table, signs = table.clip(-1e300, 1e300), []
        for lines in (table, table.T):
            steps, slack = np.diff(lines, axis=0), 1e-13 * abs(lines[1:])
            rises, falls = (steps > slack).any(), (steps < -slack).any()
            if rises == falls:
                return None
            signs.append(1 if rises else -1)
        pair = cls(term, scored, np.array(signs))
        first, second = ridges.values()
        ties = first.cdf(limits(first)[0]) * second.cdf(limits(second)[0])
        ties += first.sf(limits(first)[1]) * second.sf(limits(second)[1])
        pair.lost = float(ties) + unresolved(term, ridges)
        return pair

    def _ends(self) -> tuple[float, float]:
        corners = {
            name: np.array(each.ridge.support)[::sign]
            for (name, each), sign in zip(self._scored.items(), self._signs, strict=True)
        }
        low, high = evaluate(self._term, corners)
        if np.isnan([low, high]).any():  # as inf / inf is
            least, most = self._value(np.zeros(2), np.array([-2 * _FAR, 2 * _FAR]))
            low, high = np.where(np.isnan([low, high]), [least, most], [low, high])
        return float(low), float(high)

    def _scores(self, s: Array, r: Array) -> dict[str, Array]:
        turned = self._signs[0] * _HALF * (r + s), self._signs[1] * _HALF * (r - s)
        return dict(zip(self._scored, turned, strict=True))

    def _values(self, scores: Mapping[str, Array]) -> dict[str, Array]:
        return {n: self._scored[n].value(z, roughly=self._roughly) for n, z in scores.items()}

    def _value(self, s: Array, r: Array) -> Array:
        return evaluate(self._term, self._values(self._scores(s, r)))

    def _with_slope(self, s: Array, r: Array) -> tuple[Array, Array]:
        scores = self._scores(s, r)
        signed = zip(scores.items(), self._signs, strict=True)
        slopes = {name: sign * _HALF * self._scored[name].slope(z) for (name, z), sign in signed}
        return with_slope(self._term, self._values(scores), slopes)

    def _edge(self, s: Array, t: Array) -> Array:
        """The r at which the function passes t, or ±_FAR where it does so further out."""
        s, t = np.broadcast_arrays(s, t)
        low, width = np.full(s.shape, -_FAR), 2 * _FAR
        for _ in range(9):
            width /= 2
            low += width * (self._value(s, low + width) <= t)
        edge, near = np.sign(low) * _FAR, abs(low + width / 2) < _FAR - width
        s, t, low = s[near], t[near], low[near]

        def gap(r: Array) -> tuple[Array, Array]:
            value, slope = self._with_slope(s, r)
            return value - t, slope

        edge[near] = newton(gap, low + width / 2, low, low + width, 1e-6)
        return edge

    def _terms(self, s: Array, t: Array) -> Array:
        """The integrands of the CDF, of the upper tail and of the density: (3, t, s)."""
        r = self._edge(s, t[:, None])
        with np.errstate(all="ignore"):
            density = np.nan_to_num(normal_density(r) / self._with_slope(s, r)[1], posinf=0)
        return np.array([ndtr(r), ndtr(-r), abs(density) * (abs(r) < _FAR)]) * normal_density(s)

    def _integrals(self, t: Array, reach: float = 10.0) -> Array:
        """The trapezoid rule, its step halved for each t until the smaller tail settles."""
        step, finest = (0.3, 0.03) if self._roughly else (0.25, 0.005)
        s = np.arange(-reach, reach, step)
        terms = self._terms(s, t)
        sums, before = step * terms.sum(axis=2), 2 * step * terms[..., ::2].sum(axis=2)
        is_far = (sums[:2].min(axis=0) < 1e-9) & (reach < _FAR)
        # Each halving squares a smooth integrand's error. What is left after a few is rounding.
        tolerances = itertools.chain(_SETTLED, itertools.repeat(_SETTLED[-1]))
        while step > finest:
            moving = (abs(sums - before)[:2] > next(tolerances) * sums[:2]).any(axis=0) & ~is_far
            if not moving.any():
                break
            before, s, step = sums.copy(), np.arange(step / 2 - reach, reach, step), step / 2
            sums[:, moving] = sums[:, moving] / 2 + step * self._terms(s, t[moving]).sum(axis=2)
        if is_far.any():
            sums[:, is_far] = self._integrals(t[is_far], _FAR)
        return sums

    def _at(self, x: ArrayLike) -> Array:
        t = np.asarray(x, dtype=float)
        if self._last[0] != t.tobytes():
            flat, (low, high) = t.ravel(), self.support
            found = np.array([flat >= high, flat < high, np.zeros(t.size)], dtype=float)
            inside = np.flatnonzero((low < flat) & (flat < high))
            for start in range(0, len(inside), _AT_ONCE):
                some = inside[start : start + _AT_ONCE]
                found[:, some] = self._integrals(flat[some])
            self._last = t.tobytes(), found
        return self._last[1].reshape(3, *t.shape)

    def cdf(self, x: ArrayLike) -> Array:
        return np.minimum(self._at(x)[0], 1)

    def sf(self, x: ArrayLike) -> Array:
        return np.minimum(self._at(x)[1], 1)

    def pdf(self, x: ArrayLike) -> Array:
        return self._at(x)[2].copy()

    def ppf(self, q: ArrayLike) -> Array:
        return self._at_score(ndtri(np.asarray(q, dtype=float)))

    def isf(self, q: ArrayLike) -> Array:
        return self._at_score(-ndtri(np.asarray(q, dtype=float)))

    def _at_score(self, wanted: Array) -> Array:
        """The search runs along the diagonal, where the score is nearly a straight line."""
        z, s = np.clip(wanted, -self.reach, self.reach), np.zeros(np.shape(wanted))

        def gap(r: Array) -> tuple[Array, Array]:
            t, slope = self._with_slope(s, r)
            below, above, density = self._at(t)
            reached = np.where(below < 0.5, ndtri(below), -ndtri(above))
            return reached - z, density * slope / normal_density(reached)

        reach = 1.5 * abs(z) + 2
        found = self._value(s, newton(gap, z, -reach, reach, 1e-6))
        return np.select([wanted == -np.inf, wanted == np.inf], self.support, found)

    def nodes(self, cuts: Array, *, roughly: bool = False) -> Nodes:
        if roughly and isinstance(self.rival, Pair):
            return self.rival.nodes(cuts)
        step, reach = (0.2, 30.0) if self._roughly else (0.125, 36.0)
        s = np.arange(-reach, reach, step)[:, None]
        r, weights = score_rule(self._edge(s, cuts), reach, roughly=self._roughly)
        s, weights = np.broadcast_to(s, r.shape), weights * step * normal_density(s)
        kept = (s**2 + r**2 < reach**2) & (weights > 0)
        return self._value(s[kept], r[kept]), weights[kept]
