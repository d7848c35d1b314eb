"""The trapezoid rule on one lattice.

On a smooth density that dies away, its error falls geometrically with the step. So the rule on
every other node overstates it, and that is the error given.
"""

import math
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated, scores_of_masses
from bayeszoo.analytic.solvers.distributions.transforms import REAL, Transform
from bayeszoo.analytic.solvers.integration.integral import (
    Integral,
    Moments,
    only_moments,
    sampled_marginal,
)
from bayeszoo.analytic.solvers.integration.lattice import Lattice
from bayeszoo.analytic.solvers.integration.search import Survey
from bayeszoo.analytic.solvers.integration.sobol import SEED, Sobol
from bayeszoo.analytic.solvers.integration.spacing import Spacing
from bayeszoo.analytic.solvers.interpolation import STENCIL, between
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.quantities import Array

_NOTHING = 200.0  # nats below the peak at which a node is dropped
_DRAWS_AT_ONCE = 2**14


class Trapezoid(Integral):
    """Attributes
    ----------
    roughness
        The error that is due to the step along each axis.
    interest
        For each node of the lattice, the log of its greatest part in the mass or in a moment.
    """

    method = "quadrature"

    def __init__(self, lattice: Lattice, survey: Survey) -> None:
        self.lattice = lattice
        tilted = np.fmax(lattice.heights, -np.inf) + survey.tilts(lattice.points)
        self.interest = np.max(tilted - tilted.max(axis=1, keepdims=True), axis=0)
        self._kept = kept = np.flatnonzero(self.interest > -_NOTHING)
        super().__init__(lattice.problem, survey, lattice.points[kept], lattice.heights[kept])
        self._is_rough_enough = lattice.size > 1  # one line is cheap enough to keep whole
        self._steps = lattice.steps[kept]
        self._cosets = self._steps % 2 @ 2 ** np.arange(lattice.size)

        is_unknown = np.isnan(np.append(lattice.heights, np.nan))
        before, after = lattice.neighbours[:, :, :-1].swapaxes(0, 1)
        outward, inward = np.vstack([before, after]), np.vstack([after, before])
        at_edge = is_unknown[outward] & ~is_unknown[:-1]
        inner = np.bincount(inward[at_edge] + 1, minlength=len(is_unknown))[1:]
        self._layers = np.column_stack([at_edge.sum(axis=0), inner])[kept].astype(float)

        self.lost = min(float(self._beyond(self.weights)), 1.0)
        features = self._features()
        self.roughness = np.array([self._roughness(axis, features) for axis in range(lattice.size)])
        self.roughness *= max(
            self._error_of(features[1:]).max(initial=0) / (self.roughness.sum() + 1e-300), 1
        )
        self.cut_off = max(self.lost, float(self._beyond(abs(features)).max()))
        rounding = max(survey.rounding, self.problem.rounding(self.nodes, self.weights))
        self.error = self.log_total_error = max(
            float(self.roughness.sum()) + self.cut_off, rounding
        )

    def _features(self) -> Array:
        """The terms of the sums that must converge: the mass, and the axes' moments in sd."""
        rows, root = [self.weights], np.sqrt(self.weights)
        for axis, u, moments in zip(self.axes, self.nodes.T, self.axis_moments, strict=True):
            if np.isfinite(moments.mean) and moments.sd:
                gaps = axis.transform.weighted(u, self.log_weights) - moments.mean * self.weights
                rows.append(gaps / (moments.sd if np.isfinite(moments.sd) else abs(gaps).sum()))
            if 0 < moments.sd < math.inf:
                gaps = axis.transform.weighted(u, self.log_weights / 2) - moments.mean * root
                rows.append(((gaps / moments.sd) ** 2 - self.weights) / 2)
        return np.array(rows)

    def _roughness(self, axis: int, features: Array) -> float:
        """What dropping every other node along an axis does.

        Lines may make up for each other only
        in part, since a ridge that slips between the nodes can cancel by chance.
        """
        line, steps = self.lattice.lines(axis)[1][self._kept], self._steps[:, axis]
        gaps = steps - self.weights @ steps
        skew = self.weights * gaps / math.sqrt(self.weights @ gaps**2 + 1e-300)
        sums = (np.bincount(line, row * (1 - steps % 2 * 2)) for row in (*features, skew))
        return max(float(max(abs(each.sum()), abs(each).sum() / 10)) for each in sums)

    def _error_of(self, terms: Array) -> Array:
        count = 2**self.lattice.size
        return count * abs(terms @ (self._cosets[:, None] == np.arange(count))).max(axis=-1)

    def _beyond(self, terms: Array) -> Array:
        """Past the outermost nodes, the terms are taken to fall as they did on the way there."""
        with np.errstate(invalid="ignore"):
            outer, inner = np.moveaxis(terms @ self._layers, -1, 0)
            ratio = np.minimum(outer / (inner + 1e-300), 0.999)
            diverges = ~np.isfinite(outer) | ((ratio > 0.97) & (outer > 1e-4 * terms.sum(axis=-1)))
        return np.where(diverges, np.inf, 2 * outer * np.maximum(ratio, 0.1) / (1 - ratio))

    def finer(self, most: float) -> Integral:
        old, depth = self.lattice, 5 - math.log(self.error)
        new = Lattice(old.problem, old.origin, old.shear, [each.times(2) for each in old.spacings])
        seeds = old.points[self.interest > -depth]
        if len(seeds) * 2**old.size > most:
            raise self.problem.over_budget()
        new.spread(new.locate(seeds)[0], self.survey.tilts, depth, most)
        return Trapezoid(new, self.survey)

    @cached_property
    def rough_weights(self) -> Array:
        weights = self.weights * (self._cosets == 0)
        return weights / (weights.sum() + 1e-300)

    @property
    def _densities(self) -> tuple[Array, Array]:
        return self.nodes, self.lattice.heights[self._kept] - self.lattice.place(self._steps)[1]

    def _along(self, direction: Array, transform: Transform, moments: Moments) -> Tabulated:
        slopes, offset = direction @ self.lattice.shear, float(direction @ self.lattice.origin)
        parts = 64 if self.error < 1e-9 else 16

        def table(
            masses: Array, first: int, spacing: Spacing, slope: float, is_rough: bool
        ) -> Tabulated:
            step = 1 if slope > 0 else -1

            def place(s: Array) -> tuple[Array, Array]:
                x = spacing.x(first + (s if slope > 0 else len(masses) - 1 - s))
                return offset + slope * x, abs(slope) / spacing.density(x)

            with np.errstate(divide="ignore"):
                x, z, rates = scores_of_masses(np.log(masses[::step]), place, parts, is_rough)
            made = Tabulated(float(moments.mean), float(moments.sd), 0.0, x, z, rates, transform)
            made.lost += self.lost
            return made

        axis = int(np.argmax(abs(slopes) / [each.heights.sum() for each in self.lattice.spacings]))
        is_aligned = np.count_nonzero(abs(slopes) > 1e-15 * abs(slopes[axis])) == 1
        for fineness in (1, 2, 4, 8):
            if is_aligned:
                spacing, slope, first = (
                    self.lattice.spacings[axis],
                    slopes[axis],
                    self._steps[:, axis].min(),
                )
                masses = np.bincount(self._steps[:, axis] - first, self.weights)
            else:
                (spacing, first, masses), slope = self._across(direction, axis, fineness), 1.0
            fine, rough = (table(masses, first, spacing, slope, each) for each in (False, True))
            gap = fine.distance(rough) + abs(masses.sum() - 1)
            if is_aligned or gap < 10 * self.error:
                break
        fine.error, fine.rival = max(self.error, moments.worst, gap), rough
        return fine

    def _across(self, direction: Array, axis: int, fineness: int) -> tuple[Spacing, int, Array]:
        """The masses of slices that lie aslant, by interpolating each line where it meets them."""
        lattice, slopes = self.lattice, direction @ self.lattice.shear
        peaks = [
            p for p, share in zip(self.peaks, self.survey.log_shares, strict=True) if share > -20
        ]
        places = np.array([(peak.place - lattice.origin) @ direction for peak in peaks])
        sds = np.array([np.linalg.norm(direction @ peak.root) for peak in peaks])
        slices = Spacing.meeting(places, 4 * fineness / sds, 12 * fineness)
        ends = slices.s((self.nodes[self.log_weights > -60] - lattice.origin) @ direction)
        s = np.arange(math.ceil(ends.min()), math.floor(ends.max()) + 1)
        cuts = slices.x(s)

        (heads, line), steps, spacing = (
            lattice.lines(axis),
            lattice.steps[:, axis],
            lattice.spacings[axis],
        )
        first = steps.min() - len(STENCIL)
        heights = np.full((len(heads), steps.max() - first + len(STENCIL)), np.nan)
        heights[line, steps - first] = lattice.heights - self.log_total
        at_heads = (lattice.points[heads] - lattice.origin) @ direction
        x = spacing.x(steps[heads])[:, None] + (cuts - at_heads[:, None]) / slopes[axis]
        along = (spacing.s(x) - first).clip(len(STENCIL) - 2, heights.shape[1] - len(STENCIL) + 1)
        cells = along.astype(int)
        row, cut = np.nonzero(np.take_along_axis(heights, cells, axis=1) > -_NOTHING)
        logs = between(heights[row, cells[row, cut] + STENCIL[:, None]], along[row, cut] % 1)
        terms = np.nan_to_num(np.exp(logs)) * spacing.density(x[row, cut]) / abs(slopes[axis])
        return slices, int(s[0]), np.bincount(cut, terms, len(cuts)) / slices.density(cuts)

    def marginal_of(self, values: Array, transform: Transform = REAL) -> Marginal:
        """By quasi-random points within the cells, at which the function is interpolated."""
        moments, size = self.moments(transform.value(values)), self.lattice.size
        engines = [Sobol(size + 1, child) for child in np.random.default_rng(SEED).spawn(16)]
        uniform = np.vstack([engine(4096) for engine in engines])
        nodes, offsets, log_weights = self._scattered(uniform)
        known = np.full(len(self.lattice.heights), np.nan)
        known[self._kept] = values
        between = self.lattice.interpolate(known, nodes, offsets)
        between = np.where(np.isfinite(between), between, known[nodes]).reshape(len(engines), -1)
        shares = np.exp(log_weights).reshape(between.shape) / np.exp(log_weights).sum()
        found = moments.sd != 0 and sampled_marginal(
            between, shares, 1 / np.square(shares).sum(), transform, moments
        )
        return found or only_moments(moments)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """By rejection from a step function above the interpolated density."""
        kept, count = [np.empty((0, self.lattice.size))], 0
        while count < size:
            uniform = rng.random(
                (min(2 * (size - count) + 8, _DRAWS_AT_ONCE), self.lattice.size + 1)
            )
            nodes, offsets, log_chances = self._scattered(uniform)
            accepted = -rng.exponential(size=len(nodes)) < log_chances
            kept.append(self.lattice.steps[nodes[accepted]] + offsets[accepted])
            count += len(kept[-1])
        return self.lattice.place(np.vstack(kept)[:size])[0]

    def _scattered(self, uniform: Array) -> tuple[Array, Array, Array]:
        """Nodes by their roofs, offsets within their cells, and the height there below the roof."""
        lattice, (roofs, below) = self.lattice, self._roofs
        chosen = np.searchsorted(below, uniform[:, 0] * below[-1])
        nodes, offsets = self._kept[chosen], uniform[:, 1:] - 0.5
        heights = lattice.interpolate(lattice.heights, nodes, offsets)
        # By a cliff or an edge, interpolation will not do.
        doubtful = ~((heights <= roofs[chosen]) & self._is_gentle[nodes])
        points, log_volumes = lattice.place(lattice.steps[nodes[doubtful]] + offsets[doubtful])
        heights[doubtful] = np.fmax(self.problem.unmetered(points) + log_volumes, -np.inf)
        return nodes, offsets, heights - roofs[chosen]

    @cached_property
    def _roofs(self) -> tuple[Array, Array]:
        """A height above each node's cell, and the running sum of what lies under them."""
        roofs = self.lattice.heights[self._kept] + 0.02
        for axis in range(self.lattice.size):
            falls = np.nan_to_num(self.lattice.falls(axis)[:, self._kept])
            roofs += (
                np.maximum(-falls.min(axis=0), 0) / 2
                + falls.clip(-1e9, 1e9).sum(axis=0).clip(0, 8) / 6
            )
        return roofs, np.cumsum(np.exp(roofs - roofs.max()))

    @cached_property
    def _is_gentle(self) -> Array:
        with np.errstate(invalid="ignore"):
            bends = [self.lattice.falls(axis).sum(axis=0) for axis in range(self.lattice.size)]
        return np.asarray((np.abs(bends) < 4).all(axis=0))
