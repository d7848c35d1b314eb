"""A distribution that is known only numerically, as a table of normal scores."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayeszoo.analytic.solvers.distributions.transforms import REAL, Transform
from bayeszoo.analytic.solvers.interpolation import STENCIL, between, spline_slopes
from bayeszoo.core.cubics import hermite
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_FAR = 40.0  # a score whose tail no float can tell from 0
_GAUSS = (1 + np.array([-1, 0, 1]) * math.sqrt(0.6)) / 2, np.array([5, 8, 5]) / 18


class Tabulated(Continuous):
    """The distribution of `transform.value(x)`, where P(X < x) = Φ(z) at some points (x, z).

    The score is nearly linear in x, and keeps both tails to full relative precision. Between the
    points it is a monotone cubic, with the `slopes` dz/dx if they are known. Past the last point
    it goes on in a straight line, and the mass there counts as `lost`.
    """

    def __init__(
        self,
        mean: float,
        sd: float,
        error: float,
        x: Array,
        z: Array,
        slopes: Array | None = None,
        transform: Transform = REAL,
    ) -> None:
        super().__init__(mean, sd, error)
        self.x, self.z, self._slopes, self.transform = x, z, slopes, transform
        self.support, self.lost = transform.support, float(ndtr(z[0]) + ndtr(-z[-1]))

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        x, z, slopes = self.x, self.z, self._slopes
        if slopes is None:
            x, z, slopes = _filled_in(x, z)
        chords = np.diff(z) / np.diff(x)
        slopes = np.minimum(slopes, 3 * np.minimum(np.r_[chords[0], chords], np.r_[chords, np.inf]))
        ends = np.maximum(slopes[[0, -1]], 1e-3 * (z[-1] - z[0]) / (x[-1] - x[0]))
        x = np.r_[x[0] - 2 * _FAR / ends[0], x, x[-1] + 2 * _FAR / ends[1]]
        return x, np.r_[z[0] - 2 * _FAR, z, z[-1] + 2 * _FAR], np.r_[ends[0], slopes, ends[1]]

    def _piece(self, cell: Array, fraction: Array) -> tuple[Array, Array]:
        """The score part of the way through a cell, and its slope in that fraction."""
        x, z, slopes = self._table
        width, rise = x[cell + 1] - x[cell], z[cell + 1] - z[cell]
        gain, slope = hermite(fraction, rise, slopes[cell] * width, slopes[cell + 1] * width)
        return z[cell] + gain, slope

    def _score(self, u: Array) -> tuple[Array, Array]:
        x = self._table[0]
        cell = np.clip(np.searchsorted(x, u) - 1, 0, len(x) - 2)
        width = x[cell + 1] - x[cell]
        score, slope = self._piece(cell, (np.clip(u, x[0], x[-1]) - x[cell]) / width)
        return score, np.maximum(slope, 0) / width

    def cdf(self, x: ArrayLike) -> Array:
        return ndtr(self._score(self.transform.coordinate(x))[0])

    def sf(self, x: ArrayLike) -> Array:
        return ndtr(-self._score(self.transform.coordinate(x))[0])

    def pdf(self, x: ArrayLike) -> Array:
        u = self.transform.coordinate(x)
        inside = np.isfinite(u)
        u, ends, powers = np.where(inside, u, self.x[0]), *self._by_bounds
        near = np.clip(u, *ends)
        logs = self._log_density(near) + np.where(u < near, *powers) * (u - near)
        return np.where(inside, np.exp(np.minimum(logs, 700)), 0.0)

    def _log_density(self, u: Array) -> Array:
        score, slope = self._score(u)
        with np.errstate(divide="ignore"):
            return np.log(slope) - score**2 / 2 - _LOG_ROOT_2PI - self.transform.log_slope(u)

    @cached_property
    def _by_bounds(self) -> tuple[Array, Array]:
        """Where the table's end begins to show, next to a bound, and the log density's slope there.

        The density goes on from there as a power, which is often level.
        """
        shares = min(1e3 * self.lost + 1e-14, 1e-3) * np.array([1, 10])
        x, z, _ = self._table
        outer, inner = np.interp(np.outer(ndtri(shares), [1, -1]), z, x)
        powers = np.nan_to_num(
            np.diff(self._log_density(np.array([inner, outer])), axis=0)[0] / (outer - inner)
        )
        return np.where(np.isfinite(self.support), outer, [-np.inf, np.inf]), powers * (
            abs(powers) > 0.02
        )

    def ppf(self, q: ArrayLike) -> Array:
        wanted = ndtri(np.asarray(q, dtype=float))
        x, z, _ = self._table
        score = np.clip(np.nan_to_num(wanted), -_FAR, _FAR)
        cell = np.clip(np.searchsorted(z, score) - 1, 0, len(z) - 2)

        def gap(fraction: Array) -> tuple[Array, Array]:
            reached, slope = self._piece(cell, fraction)
            return reached - score, slope

        start = (score - z[cell]) / (z[cell + 1] - z[cell])
        u = x[cell] + newton(gap, start, 0 * start, 0 * start + 1) * (x[cell + 1] - x[cell])
        return self.transform.value(np.where(np.isfinite(wanted), u, wanted))

    def distance(self, other: "Tabulated") -> float:
        """The largest gap between their scores in the central 99%: about a quantile's, in sd."""
        x = other.x[abs(other.z) < 2.6]
        x = np.r_[x, (x[1:] + x[:-1]) / 2]
        return float(abs(self._score(x)[0] - other._score(x)[0]).max(initial=0.0))

    def moved(self, offset: float) -> "Tabulated":
        """As `shortened`, but with all its points between the same ends, as two peaks need."""
        x = self.x + offset
        kept = (np.diff(x, prepend=-np.inf) > 0) & (abs(self.z) <= 6)
        slopes = None if self._slopes is None else self._slopes[kept]
        moved = Tabulated(self.mean + offset, self.sd, self.error, x[kept], self.z[kept], slopes)
        moved.lost = max(moved.lost, self.lost)
        return moved

    def shortened(self, offset: float = 0.0) -> "Tabulated":
        """The same by a few points with no slopes, as a file holds it, and moved by `offset`."""
        if self._slopes is None:
            return Tabulated(self.mean + offset, self.sd, self.error, self.x + offset, self.z)
        z = np.linspace(-6, 6, 161)
        z = z[ndtr(-abs(z)) > self.lost]
        x = self.ppf(ndtr(z))
        error = self.error + Tabulated(self.mean, self.sd, 0.0, x, z).distance(self)
        return Tabulated(self.mean + offset, self.sd, error, x + offset, z)


def scores_of_masses(
    log_masses: Array, place: Callable[[Array], tuple[Array, Array]], parts: int, is_rough: bool
) -> tuple[Array, Array, Array]:
    """x, z and slopes, from the log density of s at s = 0, 1, ..., with each step cut in `parts`.

    `place` gives x and dx/ds at any s.
    """
    heights = log_masses - log_masses.max()
    padded = np.pad(np.where(heights > -600, heights, np.nan), len(STENCIL), constant_values=np.nan)
    cells = np.arange(len(heights) - 1)
    stencils = padded[len(STENCIL) + STENCIL[:, None] + cells][..., None]
    starts = np.arange(parts) / parts
    inner = between(stencils, (starts[:, None] + _GAUSS[0] / parts).ravel(), is_rough=is_rough)
    masses = np.nan_to_num(np.exp(inner)).reshape(-1, 3) @ _GAUSS[1] / parts
    density = (
        np.nan_to_num(np.exp(between(stencils, starts, is_rough=is_rough))).ravel()[1:]
        / masses.sum()
    )
    below, above = np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[::-1][1:]
    z = np.where(below < above, 1, -1) * ndtri(np.minimum(below, above) / masses.sum())
    x, stretch = place((cells[:, None] + starts).ravel()[1:])
    kept = (abs(z) < 30) & (np.diff(x, prepend=-np.inf) > 0)
    slopes = density[kept] / stretch[kept] * np.exp(z[kept] ** 2 / 2 + _LOG_ROOT_2PI)
    return x[kept], np.maximum.accumulate(z[kept]), slopes


def scores_of_points(values: Array, shares: Array, effective: float) -> tuple[Array, Array]:
    """x and z, from weighted points that are worth so many draws.

    The table stops where only some ten draws lie further out. It has few points, which smooths
    the noise, and more only where the shape needs them, as between two peaks.
    """
    order = np.argsort(values)
    values, shares = values[order], shares[order]
    below = np.maximum.accumulate(np.cumsum(shares) - shares / 2)
    last = max(math.floor(-2 * ndtri(10 / effective)) / 2, 1.0)
    z = np.arange(-last, last + 0.25, 0.5)
    x = np.interp(ndtr(z), below, values)
    for _ in range(8):
        if (np.diff(x) <= 0).any():
            break
        tried = x[:-1] + np.diff(x) * np.array([[0.25], [0.5], [0.75]])
        seen = np.interp(tried, values, below)
        gaps = abs(Tabulated(0, 1, 0, x, z).cdf(tried) - seen)
        cells = np.diff(ndtr(z))
        rough = (gaps.max(axis=0) > 2 * np.sqrt(cells / effective)) & (cells * effective > 20)
        if not rough.any():
            break
        worst = gaps.argmax(axis=0)[rough], np.flatnonzero(rough)
        middles = ndtr(z[:-1] + np.diff(z) / 2)[rough]
        x = np.sort(np.r_[x, tried[worst], np.interp(middles, below, values)])
        z = np.sort(np.r_[z, ndtri(seen[worst]), ndtri(middles)])
        distinct = np.r_[True, (np.diff(z) > 0) & (np.diff(x) > 0)]
        x, z = x[distinct], z[distinct]
    return x, z


def _filled_in(x: Array, z: Array) -> tuple[Array, Array, Array]:
    """More points, with slopes. At a sharp edge x is smooth in z, though z is not in x."""
    chords = np.diff(x) / np.diff(z)
    gentler = np.minimum(np.r_[chords[0], chords], np.r_[chords, chords[-1]])
    slopes = np.clip(spline_slopes(z, x), gentler / 2, 2.5 * gentler)
    fractions, steps = np.arange(16) / 16, np.diff(z)[:, None]
    gains, rates = hermite(
        fractions, np.diff(x)[:, None], slopes[:-1, None] * steps, slopes[1:, None] * steps
    )
    fine = np.append(x[:-1, None] + gains, x[-1])
    kept = np.diff(fine, prepend=-np.inf) > 0
    scores = np.append(z[:-1, None] + fractions * steps, z[-1])
    return fine[kept], scores[kept], 1 / np.append(rates / steps, slopes[-1])[kept]
