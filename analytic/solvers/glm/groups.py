"""One varying intercept, integrated out group by group.

    u_g ~ Normal(0, tau), and the rows of group g have eta + u_g in place of eta

Each integral is a trapezoid sum. It starts at the integrand's peak, with a step that suits the
curvature there, and goes outwards until nothing that is left can matter. Both the step and the
range aim at a relative error of exp(-depth).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.glm.families import POISSON, STUDENT_T
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.core.quantities import Array

AIM = 4.5e-6  # nats, over all the groups
FINE = 30.0
_MOST_NODES = 3000  # to each side
_MOST_CLIMBS = 40
_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Nodes:
    """The effects `u`, and the log of each one's term in its sum, shaped (node, point, group)."""

    u: Array
    logs: Array

    @cached_property
    def _summed(self) -> tuple[Array, Array]:
        top = np.maximum(self.logs.max(axis=0), -1e300)
        terms = np.exp(self.logs - top)
        total = terms.sum(axis=0)
        return top + np.log(total), terms / total

    @property
    def log_totals(self) -> Array:
        return self._summed[0]

    @property
    def shares(self) -> Array:
        return self._summed[1]

    def moments(self) -> tuple[Array, Array]:
        mean = (self.shares * self.u).sum(axis=0)
        return mean, (self.shares * np.square(self.u - mean)).sum(axis=0)


def merged_counts(rows: Rows, eta: Array, starts: Array) -> tuple[Array, Array, Array]:
    """Poisson rows whose eta move together are one row: its count, its eta, and a constant.

    Each run of such rows begins at one of `starts`.
    """
    sizes = np.diff(starts, append=len(rows))
    top = np.maximum.reduceat(eta, starts, axis=-1)
    means = rows.counted(np.exp(eta - np.repeat(top, sizes, axis=-1)))
    joint_eta = top + np.log(np.add.reduceat(means, starts, axis=-1))
    y = np.add.reduceat(rows.counted(rows.y), starts)
    best = np.log(np.maximum(y, 1))  # where no kernel is large
    apart = POISSON.kernel(rows.y, rows.y, eta + np.repeat(best - joint_eta, sizes, axis=-1))
    constant = np.add.reduceat(rows.counted(apart), starts, axis=-1) - POISSON.kernel(y, y, best)
    return y, joint_eta, constant


class Intercepts:
    """The integrals for rows that are sorted by group, with no group empty.

    Its methods take eta shaped (point, row), and tau and the shapes as (point, 1).
    """

    def __init__(self, rows: Rows) -> None:
        assert rows.groups is not None
        self.rows, self.sizes = rows, np.bincount(rows.groups)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.depth = math.log(2 * len(self.sizes) / AIM)

    @property
    def cost(self) -> float:
        """The work of one point, in rows of a logistic regression."""
        rows, count = self.rows, len(self.sizes)
        if rows.family == POISSON:
            return 4 * len(rows) + 70 * count
        return (35 if rows.family.is_concave else 90) * (rows.family.cost * len(rows) + count)

    @cached_property
    def is_held(self) -> Array:
        """The groups whose effects are held from both sides. Only these tell against a vast tau."""
        rows = self.rows
        falling, rising = (self.sums(x * 1) for x in rows.family.resists(rows.y, rows.trials))
        return (falling > 0) & (rising > 0)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    def by_row(self, values: Array) -> Array:
        return np.repeat(values, self.sizes, axis=-1)

    def log_totals(
        self, eta: Array, tau: Array, shapes: Sequence[Array], depth: float | None = None
    ) -> Array:
        """The log of each group's integral of its kernels. NaN if it needs too many nodes."""
        top, total = np.full((2, len(eta), len(self.sizes)), [[[-1e300]], [[0.0]]])
        for points, _, logs in self._runs(eta, tau, shapes, depth or self.depth, 0.0):
            higher = np.maximum(top[points], logs.max(axis=0))
            kept = total[points] * np.exp(top[points] - higher)
            top[points], total[points] = higher, kept + np.exp(logs - higher).sum(axis=0)
        return top + np.log(total)

    def nodes(
        self,
        eta: Array,
        tau: Array,
        shapes: Sequence[Array],
        depth: float | None = None,
        shifts: Array | float = 0.0,
    ) -> Nodes:
        """The terms of those integrals, moved by `shifts` of a step."""
        runs = list(self._runs(eta, tau, shapes, depth or self.depth, shifts))
        shape, done = (sum(len(u) for _, u, _ in runs), len(eta), len(self.sizes)), 0
        found = Nodes(np.zeros(shape), np.full(shape, -np.inf))
        for points, u, logs in runs:
            nodes, done = slice(done, done + len(u)), done + len(u)
            found.u[nodes, points], found.logs[nodes, points] = u, logs
        return found

    def _runs(
        self, eta: Array, tau: Array, shapes: Sequence[Array], depth: float, shifts: Array | float
    ) -> Iterator[tuple[Array, Array, Array]]:
        """A few nodes at a time: the points that still need them, their u, and their terms."""
        if self.rows.family == POISSON and len(self.sizes) < len(self.rows):
            y, eta, constant = merged_counts(self.rows, eta, self.starts)
            merged = Rows(np.empty((len(y), 0)), y, y, family=POISSON, groups=np.arange(len(y)))
            for points, u, logs in Intercepts(merged)._runs(eta, tau, shapes, depth, shifts):
                yield points, u, logs + constant[points]
            return
        centre, curvature = self._peaks(eta, tau, shapes)
        step = self._step(curvature, tau, shapes, depth)
        centre, top = centre + shifts * step, np.full(centre.shape, -np.inf)
        scale = np.log(step / tau) - math.log(2 * math.pi) / 2
        for side in (1, -1):
            going, done = np.arange(len(eta)), int(side < 0)
            while len(going):
                count = max(3, done // 4, min(_CELLS // (8 * len(going) * len(self.rows)), 16))
                u = centre[going] + side * step[going] * (done + np.arange(count))[:, None, None]
                given = eta[going], tau[going], [shape[going] for shape in shapes]
                heights = self._heights(u, *given)
                top[going] = np.maximum(top[going], heights.max(axis=0))
                beyond = heights[-1]  # a concave one that has fallen goes on falling
                if not self.rows.family.is_concave:
                    beyond = self._ceiling(u[-1], side, *given)
                is_open, done = (beyond > top[going] - depth).any(axis=1), done + count
                if done >= _MOST_NODES:
                    heights[:, is_open], is_open = np.nan, is_open & False
                yield going, u, heights + scale[going]
                going = going[is_open]

    def effects(
        self, eta: Array, tau: Array, shapes: Sequence[Array], rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """A draw of each group's effect, and its mean and variance.

        The draw is a node of a randomly shifted rule, which is as exact as the rule's sum.
        """
        shape = len(eta), len(self.sizes)
        found = self.nodes(eta, tau, shapes, shifts=rng.random(shape) - 0.5)
        below = np.cumsum(found.shares, axis=0)
        chosen = (below < rng.random(shape) * below[-1]).sum(axis=0)
        return np.take_along_axis(found.u, chosen[None], axis=0)[0], *found.moments()

    def _heights(self, u: Array, eta: Array, tau: Array, shapes: Sequence[Array]) -> Array:
        return self._kernels(eta + self.by_row(u), shapes) - np.square(u / tau) / 2

    def _kernels(self, eta: Array, shapes: Sequence[Array]) -> Array:
        rows = self.rows
        return self.sums(rows.counted(rows.family.kernel(rows.y, rows.trials, eta, *shapes)))

    def _ceiling(
        self, u: Array, side: int, eta: Array, tau: Array, shapes: Sequence[Array]
    ) -> Array:
        """No height past u is greater, since the rows that lie ahead count as fitted exactly."""
        further = np.maximum if side > 0 else np.minimum
        best = further(eta + self.by_row(u), self.rows.y)
        return self._kernels(best, shapes) - np.square(further(u, 0) / tau) / 2

    def _peaks(self, eta: Array, tau: Array, shapes: Sequence[Array]) -> tuple[Array, Array]:
        """Near each integrand's peak, and its curvature there: Newton's method in a bracket."""
        rows, is_concave = self.rows, self.rows.family.is_concave
        z, precisions = rows.family.working(rows.y, rows.trials)
        precisions = rows.counted(precisions if is_concave else precisions / shapes[0] ** 2)
        u = self.sums(precisions * (z - eta)) / (self.sums(precisions) + tau**-2)
        low, high = np.full(u.shape, -np.inf), np.full(u.shape, np.inf)
        curvature, going = np.empty(u.shape), np.arange(len(u))
        for climb in range(_MOST_CLIMBS):
            here, precision = u[going], tau[going] ** -2
            at, given = eta[going] + self.by_row(here), [shape[going] for shape in shapes]
            if is_concave:
                _, slopes, bends = rows.expansion(at, *given)
            else:
                bends = rows.counted(STUDENT_T.firmness(rows.y - at, *given))
                slopes = bends * (rows.y - at)
            slope = self.sums(slopes) - here * precision
            curvature[going] = self.sums(bends) + precision
            move = slope / curvature[going]
            is_far = abs(move * slope) > 0.2
            if is_concave:
                # Down an exponential wall, Newton's steps stay near 1 however far there is to go.
                pace = 1.5 ** max(climb - 3, 0)
                move = np.where(abs(move) > 0.8, move.clip(-3, 3) * pace, move)
                low[going] = np.where(slope > 0, here, low[going])
                high[going] = np.where(slope < 0, here, high[going])
                is_inside = (low[going] <= here + move) & (here + move <= high[going])
                move = np.where(is_inside, move, (low[going] + high[going]) / 2 - here)
            u[going] = here + move
            if not len(going := going[is_far.any(axis=1)]):
                break
        return u, curvature

    def _step(self, curvature: Array, tau: Array, shapes: Sequence[Array], depth: float) -> Array:
        """Close enough for a normal of that curvature, and for the kernel's nearest singularity."""
        if self.rows.family.is_concave:
            # Under a vast tau, a wall is so thin beside the rest that it need not be resolved.
            wall = np.minimum(2 * depth / math.pi, 20 * depth * np.sqrt(curvature))
        else:
            counts = self.sums(self.rows.counted(self.rows.trials))
            curvature = counts * STUDENT_T.firmness(0.0, *shapes) + tau**-2
            wall = depth / (shapes[0] * np.sqrt(shapes[1]))
        return 2 * math.pi / np.sqrt(2 * depth * curvature + 1.3 * wall**2)
