"""Where the nodes of one axis lie: close together at each focus, and ever further apart outside."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton

_FOLDS = 30.0  # the nodes reach e ** 30 times as far as a focus is wide
_SHIFT = 0.381966  # keeps nodes off round numbers, where a formula may be 0 / 0


@dataclass(frozen=True, eq=False)
class Spacing:
    """A smooth increasing map from x to s, with a node at each whole s.

    There are `sum(heights / hypot(1, (x - centres) / widths))` nodes to a unit of x. The map is
    analytic, so the trapezoid rule in s keeps its geometric convergence.
    """

    centres: Array
    widths: Array
    heights: Array

    @classmethod
    def meeting(
        cls, places: Array, needs: Array, even: float, widths: Array | float = 0.0
    ) -> "Spacing":
        """With `needs` nodes to a unit at `places`, evenly for `even` steps or for `widths`."""
        return cls(*np.empty((3, 0))).raised(places, needs, even, widths)

    def raised(
        self, places: Array, needs: Array, even: float, widths: Array | float = 0.0
    ) -> "Spacing":
        """This spacing with further foci, until it meets those needs too."""
        spacing, widths = self, np.maximum(even / needs, widths)
        for i in np.argsort(-needs, kind="stable"):
            has = float(spacing.density(places[i]))
            if has < 0.87 * needs[i]:
                more = places[i], widths[i], needs[i] - has
                parts = spacing.centres, spacing.widths, spacing.heights
                spacing = Spacing(*(np.append(*pair) for pair in zip(parts, more, strict=True)))
        return spacing

    def times(self, factor: float) -> "Spacing":
        return Spacing(self.centres, self.widths, factor * self.heights)

    def density(self, x: Array) -> Array:
        """ds / dx."""
        return 1 / np.hypot(1, (x[..., None] - self.centres) / self.widths) @ self.heights

    def s(self, x: Array) -> Array:
        turns = np.arcsinh((x[..., None] - self.centres) / self.widths)
        return turns @ (self.heights * self.widths) + _SHIFT

    def x(self, s: Array) -> Array:
        if len(self.centres) == 1:
            (centre,), (width,), (height,) = self.centres, self.widths, self.heights
            return centre + width * np.sinh((s - _SHIFT) / (height * width))
        knots, at_knots = self._knots
        cell = np.clip(np.searchsorted(at_knots, s) - 1, 0, len(knots) - 2)
        start, length = knots[cell], knots[cell + 1] - knots[cell]

        def gap(fraction: Array) -> tuple[Array, Array]:
            x = start + fraction * length
            return self.s(x) - s, self.density(x) * length

        guess = (s - at_knots[cell]) / (at_knots[cell + 1] - at_knots[cell])
        return start + length * newton(gap, guess, 0 * guess, 0 * guess + 1)

    @cached_property
    def ends(self) -> tuple[int, int]:
        """The first and the last s."""
        first, last = self._knots[1][[0, -1]]
        return math.ceil(first), math.floor(last)

    @cached_property
    def _knots(self) -> tuple[Array, Array]:
        turns = np.sinh(np.linspace(-_FOLDS, _FOLDS, 241))
        knots = np.unique(self.centres + np.outer(turns, self.widths))
        at_knots, first = np.unique(self.s(knots), return_index=True)
        return knots[first], at_knots
