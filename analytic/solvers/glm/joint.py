"""Likelihood times prior at many points at once, for the integrator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, POISSON
from bayeszoo.analytic.solvers.glm.groups import FINE, Intercepts, merged_counts
from bayeszoo.analytic.solvers.glm.likelihood import NormalPrior, Rows
from bayeszoo.analytic.solvers.glm.scales import Scale, values_at
from bayeszoo.core.quantities import Array

_CELLS = 2**15  # stay in the cache


class LogJoint:
    """A point is v, where w = centre + basis @ v, and then the coordinates of the `free` scales.

    It includes the Jacobians, so it integrates to the evidence. The `scales` are the family's
    shapes and then, if the rows have groups, tau. The groups' effects are integrated out.

    Attributes
    ----------
    rows
        The distinct ones, with X and the offset in terms of v.
    rounding
        About what cancellation in eta costs, in posterior sd.
    """

    def __init__(
        self,
        rows: Rows,
        prior: NormalPrior,
        centre: Array,
        basis: Array,
        scales: Sequence[Scale] = (),
    ) -> None:
        self.prior, self.centre, self.basis, self.scales = prior, centre, basis, tuple(scales)
        self.free = tuple(scale for scale in scales if not scale.is_known)
        self.log_jacobian = float(np.linalg.slogdet(basis)[1])
        self._outcomes, which = np.unique(rows.y, return_inverse=True)
        self._repeats = np.bincount(which, rows.weights)
        rows, self._leftover = _pooled(rows)
        if rows.family == BINOMIAL and rows.groups is None and not scales:
            rows = _signed(rows)
        self.rows = replace(rows, X=rows.X @ basis, offset=rows.eta(centre))
        self.intercepts = None if rows.groups is None else Intercepts(self.rows)
        self._sizes = np.abs(rows.X) @ np.abs(centre)
        sizes = np.sqrt(rows.counted(np.maximum(rows.y, rows.trials))) * self._sizes
        self.rounding = max(2e-16 * float(sizes.max(initial=0)), 1e-12)

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def cost(self) -> float:
        """The work of one point, in rows of a narrow logistic regression."""
        count, family = len(self.rows) + 20, self.rows.family
        own = count * (1 if family == BINOMIAL else family.cost)
        gammas = 15 * len(self._outcomes) * ("alpha" in family.shapes)
        return (
            (self.intercepts.cost if self.intercepts else own) + count * self.width / 100 + gammas
        )

    def rounding_at(self, point: Array) -> float:
        """As `rounding`, where the scales and not the outcomes say how sharp a row is."""
        eta, shapes, _ = self.given(point[None])
        bends = abs(self.rows.expansion(eta, *shapes)[2][0])
        sizes = self._sizes + abs(eta[0]) + abs(self.rows.X) @ abs(point[: self.width])
        return max(2e-16 * float(np.linalg.norm(np.sqrt(bends) * sizes)), 1e-12)

    def weights(self, points: Array) -> Array:
        return self.centre + points[..., : self.width] @ self.basis.T

    def given(self, points: Array) -> tuple[Array, list[Array], Array]:
        """Eta, the shapes and tau, each with the points along its first axis."""
        values = values_at(self.scales, points[:, self.width :])
        tau = values.pop() if self.intercepts else np.zeros((len(points), 1))
        return self.rows.eta(points[:, : self.width]), values, tau

    def batches(self, count: int) -> Iterator[slice]:
        step = max(_CELLS // (len(self.rows) * (2 if self.intercepts else 1) + 1), 1)
        return (slice(start, start + step) for start in range(0, count, step))

    def __call__(self, points: Array) -> Array:
        jacobians = self.log_jacobian + points[:, self.width :].sum(axis=1)
        return self.log_prior(points) + jacobians + self.log_likelihood(points)

    def log_prior(self, points: Array) -> Array:
        """The density of the weights and of the scales' values."""
        pairs = zip(self.free, points[:, self.width :].T, strict=True)
        return self.prior.log_density(self.weights(points)) + sum(s.log_prior(t) for s, t in pairs)

    def log_likelihood(self, points: Array, depth: float | None = None) -> Array:
        """`depth` asks for other than the usual accuracy of the groups' integrals."""
        rows, total = self.rows, np.empty(len(points))
        if rows.family == BINOMIAL and not self.scales:
            return _of_successes(rows, points)
        for batch in self.batches(len(points)):
            eta, shapes, tau = self.given(points[batch])
            if self.intercepts:
                terms = self.intercepts.log_totals(eta, tau, shapes, depth)
            else:
                terms = rows.counted(rows.family.kernel(rows.y, rows.trials, eta, *shapes))
            total[batch] = terms.sum(axis=1) + self.constant(shapes)
        return total

    def expansion(self, point: Array, *, is_whole: bool = True) -> tuple[float, Array, Array]:
        """The log likelihood, its gradient in v and, if `is_whole`, minus its Hessian in v."""
        rows, Z, groups = self.rows, self.rows.X, self.intercepts
        eta, shapes, tau = self.given(point[None])
        constant, information = float(np.ravel(self.constant(shapes))[0]), np.empty(0)
        if groups is None:
            kernel, slope, bend = (each[0] for each in rows.expansion(eta, *shapes))
            information = (Z.T * bend) @ Z if is_whole else information
            return float(kernel.sum()) + constant, slope @ Z, information
        # Louis's identity: the mean curvature given the effects, less the variance of the slope.
        nodes = groups.nodes(eta, tau, shapes, FINE)
        kept = (nodes.shares[:, 0] > 1e-14).any(axis=1)
        shares = nodes.shares[kept, 0]
        at, by_row = eta + groups.by_row(nodes.u[kept, 0]), groups.by_row(shares)
        _, slopes, bends = (np.where(by_row > 0, x, 0.0) for x in rows.expansion(at, *shapes))
        slope = (by_row * slopes).sum(axis=0)
        if is_whole:
            information = (Z.T * (by_row * bends).sum(axis=0)) @ Z
            for gaps in np.sqrt(by_row) * (slopes - slope):
                spread = groups.sums(Z.T * gaps)
                information -= spread @ spread.T
        return float(nodes.log_totals.sum()) + constant, slope @ Z, information

    def constant(self, shapes: Sequence[Array]) -> Array:
        """What the kernels leave out of the log likelihood."""
        family = self.rows.family
        if not family.is_discrete:
            return family.constant(np.zeros(1), *shapes)[..., 0] * self._repeats.sum()
        return family.constant(self._outcomes, *shapes) @ self._repeats + self._leftover


def _pooled(rows: Rows) -> tuple[Rows, float]:
    """Distinct rows in an order of their own, by group, and what that takes from the kernels."""
    family = rows.family
    if rows.groups is None and not rows.trials.all():  # a group stays, though it has no trials
        rows = rows[rows.trials > 0]
    rows = replace(rows, X=rows.matrix(), add_ones=False)
    apart = [rows.groups, None if family == POISSON else rows.offset]
    apart += [rows.y] if family.shapes else []
    columns = np.ascontiguousarray(np.column_stack([rows.X, *(c for c in apart if c is not None)]))
    keys = columns.view(np.dtype((np.void, columns.itemsize * columns.shape[1]))).ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    pooled, leftover = replace(rows[first], weights=None), 0.0
    if family == BINOMIAL:
        y, trials = (np.bincount(which, rows.counted(each)) for each in (rows.y, rows.trials))
        pooled = replace(pooled, y=y, trials=trials)
    elif family == POISSON:
        rows, sizes = rows[np.argsort(which, kind="stable")], np.bincount(which)
        offset = rows.eta(np.zeros(rows.width))
        y, offset, constant = merged_counts(rows, offset, np.cumsum(sizes) - sizes)
        pooled, leftover = replace(pooled, y=y, offset=offset), math.fsum(constant)
    elif len(first) < len(rows) or rows.weights is not None:
        pooled = replace(pooled, weights=np.bincount(which, rows.weights) * 1.0)
    if pooled.groups is not None:
        pooled = pooled[np.argsort(pooled.groups, kind="stable")]
    return pooled, leftover


def _signed(rows: Rows) -> Rows:
    """Successes alone, the fewest first: a failure is a success of the opposite log odds."""
    failures = rows.trials - rows.y
    offset = None if rows.offset is None else -rows.offset
    opposite = replace(rows, X=-rows.X, y=failures, offset=offset)
    both = Rows.stack([rows[rows.y > 0], opposite[failures > 0]])
    both = both[np.argsort(both.y, kind="stable")]
    return replace(both, trials=both.y)


def _of_successes(rows: Rows, v: Array) -> Array:
    """The log likelihood of signed rows, at twice the speed of the binomial's kernel."""
    total, margins = np.zeros(len(v)), np.column_stack([rows.X, rows.eta(np.zeros(rows.width))])
    height = min(max(len(rows), 1), 256)
    step = _CELLS // height
    for start in range(0, len(v), step):
        batch = v[start : start + step]
        points = np.vstack([batch.T, np.ones(len(batch))])
        for first in range(0, len(rows), height):
            part = slice(first, first + height)
            total[start : start + step] += _sum(margins[part] @ points, rows.y[part])
    return total


def _sum(margins: Array, counts: Array) -> Array:
    """The sum over rows of count times log expit(margin). It overwrites `margins`."""
    total = counts @ np.minimum(margins, 0)
    odds = np.exp(np.negative(np.abs(margins, out=margins), out=margins), out=margins)
    if not counts[0] == counts[-1] == 1:
        return total - counts @ np.log1p(odds, out=odds)
    # Each factor lies in [1, 2], so one logarithm serves the whole block.
    return total - np.log(np.add(odds, 1, out=odds).prod(axis=0))
