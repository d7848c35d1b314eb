"""Distributions that only derived quantities have: those with atoms, and those known by draws."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from bayeszoo.core.intervals import highest_density
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array

type Region = list[tuple[float, float]]


class WithAtoms(Continuous):
    """Some values have a probability of their own, and the `rest` shares what is left.

    `pdf` is the density of that rest alone, so its area is `share`.
    """

    def __init__(self, atoms: Mapping[float, float], rest: Continuous, share: float) -> None:
        super().__init__(math.nan, math.nan)
        self.atoms, self.rest, self.share = dict(sorted(atoms.items())), rest, share
        self._values, self._masses = np.array(list(self.atoms.items())).T
        self._before = np.r_[0, np.cumsum(self._masses)]
        self.support = min(*atoms, rest.support[0]), max(*atoms, rest.support[1])

    def pdf(self, x: ArrayLike) -> Array:
        return self.share * self.rest.pdf(x)

    def cdf(self, x: ArrayLike) -> Array:
        atoms = self._before[np.searchsorted(self._values, x, side="right")]
        return np.minimum(atoms + self.share * self.rest.cdf(x), 1)

    def sf(self, x: ArrayLike) -> Array:
        atoms = (np.asarray(x)[..., None] < self._values) @ self._masses
        return np.minimum(atoms + self.share * self.rest.sf(x), 1)

    @cached_property
    def _tops(self) -> Array:
        return self.cdf(self._values)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        passed = np.searchsorted(self._tops, q)
        atom = np.minimum(passed, len(self._values) - 1)
        is_atom = (passed == atom) & (q >= self._tops[atom] - self._masses[atom])
        levels = np.where(is_atom, 0.5, (q - self._before[passed]) / self.share)
        return np.where(is_atom, self._values[atom], self.rest.ppf(levels.clip(0, 1)))


class Drawn(Continuous):
    """The distribution of many independent draws. Only its density is smoothed."""

    def __init__(self, draws: Array) -> None:
        super().__init__(math.nan, math.nan)
        self.draws, self.lost = np.sort(draws), 1 / len(draws)
        self.support = float(self.draws[0]), float(self.draws[-1])

    def cdf(self, x: ArrayLike) -> Array:
        return np.searchsorted(self.draws, x, side="right") / len(self.draws)

    def ppf(self, q: ArrayLike) -> Array:
        places = np.asarray(q, dtype=float) * (len(self.draws) - 1)
        return np.interp(places, np.arange(len(self.draws)), self.draws)

    @cached_property
    def smoothed(self) -> "_Smoothed":
        step = 2.5 * len(self.draws) ** -0.2  # in normal scores, where a density's noise allows
        knots = np.unique(self.ppf(np.r_[0, ndtr(np.arange(-4.5, 4.5, step)), 1]))
        return _Smoothed(knots, np.r_[0, self.cdf(knots[1:])])

    def pdf(self, x: ArrayLike) -> Array:
        return self.smoothed.pdf(x)


class _Smoothed(Continuous):
    """A CDF through some points, as a cubic that never falls."""

    def __init__(self, knots: Array, levels: Array) -> None:
        from scipy.interpolate import PchipInterpolator

        super().__init__(math.nan, math.nan)
        self.support, self._levels = (float(knots[0]), float(knots[-1])), levels
        self._curve = PchipInterpolator(knots, levels)

    def cdf(self, x: ArrayLike) -> Array:
        return self._curve(np.clip(x, *self.support))

    def pdf(self, x: ArrayLike) -> Array:
        inside = np.clip(x, *self.support)
        return np.maximum(self._curve(inside, 1), 0) * (inside == x)

    def ppf(self, q: ArrayLike) -> Array:
        return np.interp(np.asarray(q, dtype=float), self._levels, self._curve.x)


def densest_region(marginal: Continuous, level: float) -> Region:
    """As `highest_density`. An atom is denser than any stretch, so the atoms come first."""
    if isinstance(marginal, Drawn):
        return _of_draws(marginal, level)
    if not isinstance(marginal, WithAtoms):
        return highest_density(marginal, level)
    region: Region = []
    for value, mass in sorted(marginal.atoms.items(), key=lambda atom: -atom[1]):
        if level > 0:
            region.append((value, value))
            level -= mass
    if level > 0:
        region += densest_region(marginal.rest, level / marginal.share)
    joined: Region = []
    gap = 1e-3 * np.ptp(region) * isinstance(marginal.rest, Drawn)  # no draw is quite at an end
    for lower, upper in sorted(region):
        if joined and lower <= joined[-1][1] + gap:
            lower, upper = joined[-1][0], max(upper, joined.pop()[1])
        joined.append((lower, upper))
    return joined


def _of_draws(marginal: Drawn, level: float) -> Region:
    """One interval, unless several are clearly shorter: noise breaks up a level stretch."""
    draws, count = marginal.draws, max(math.floor(level * len(marginal.draws)), 1)
    widths = draws[count - 1 :] - draws[: len(draws) - count + 1]
    start = int(widths.argmin())
    shortest = [(float(draws[start]), float(draws[start + count - 1]))]
    if len(draws) < 1000 or not widths[start]:
        return shortest
    region = highest_density(marginal.smoothed, level)
    return (
        region
        if np.diff(region).sum() < (0.98 if region[1:] else 1.002) * widths[start]
        else shortest
    )
