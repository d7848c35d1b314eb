"""The MAP and MLE of a concave family: Newton's method, and the lecture's gradient descent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, LeastSquares
from bayeszoo.analytic.solvers.glm.likelihood import (
    NormalPrior,
    Probe,
    Quadratic,
    Rows,
    Sums,
    measure,
)
from bayeszoo.core.errors import DeclinedError, listing
from bayeszoo.core.quantities import Array

type Scan = Callable[[Probe], Sums]
"""One pass over all the rows, wherever they are."""

_MOST_PASSES = 1_000  # the widest prior allowed puts a separated mode some 700 steps out
_ILL_CONDITIONED = 1e6
_COLLINEAR = 1e-13
_SEPARATED = 1e-10
_SUBSAMPLE_ROWS_PER_WEIGHT = 600
_SUBSAMPLE_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Mode:
    """A maximum. The inverse of minus the Hessian there is `spread @ spread.T`."""

    w: Array
    spread: Array
    likelihood: Quadratic
    passes: int


@dataclass(frozen=True, eq=False)
class NoMode:
    """The objective never falls along a direction. `shares` is each weight's part in it."""

    separated: bool
    shares: Array

    def why(self, names: Sequence[str], of_counts: bool = False) -> str:
        involved = self.shares > 1e-6 * self.shares.max()
        culprits = listing(name for name, used in zip(names, involved, strict=True) if used)
        if self.separated and of_counts:
            return f"the rows set apart by {culprits} are all 0, so a lower rate always fits better"
        if self.separated:
            return f"the outcomes are separated by {culprits}, so larger weights always fit better"
        if involved.sum() == 1:
            return f"the rows say nothing about {culprits}"
        return f"the columns {culprits} are collinear"


def newton(scan: Scan, prior: NormalPrior, start: Array | None = None) -> Mode | NoMode:
    """Maximise likelihood times prior, in one pass a step.

    A small gradient proves nothing, since it also vanishes on the way to infinity. So this stops
    on one of two certificates. A Newton step that moves no row's eta by as much as 1 shows
    that a maximum exists (Stiemke's lemma). A step of the flat weights that helps some outcomes
    and harms none shows that they are separated.
    """
    width = len(prior.mean)
    probe = Probe(np.zeros(width) if start is None else start)
    origin, best, decrement, length = probe.w, -math.inf, math.inf, 1.0
    first: _Curvature | None = None
    for passes in range(1, _MOST_PASSES + 1):
        with np.errstate(all="ignore"):
            sums = scan(probe)
            value = sums.log_likelihood + float(prior.log_density(probe.w))
        if first is not None and probe.free_step is not None and _separates(sums):
            return NoMode(True, np.abs(probe.free_step) * first.sizes)
        if probe.step is not None and sums.reach * length > 0.1 and not value >= best:
            length = min(length / 2, max(10 / sums.reach, length / 100))
            probe = Probe(origin + length * probe.step, probe.basis, probe.step)
            continue
        curvature = _Curvature(sums, probe, prior)
        if (null := curvature.null_direction(prior)) is not None and first is None:
            return NoMode(False, null)
        if curvature.condition > 1e12:
            # Too few digits are left to step by. Measure again along better directions.
            probe = Probe(probe.w, curvature.spread)
            continue
        first = first or curvature
        step, last, decrement = curvature.step, decrement, curvature.decrement
        is_sharp = curvature.condition <= _ILL_CONDITIONED
        # Steps shrink quadratically, so the last one foretells how far the next moves any row.
        is_near = sums.reach < 1e-4 or (sums.reach < 0.1 and sums.reach * decrement < 1e-8 * last)
        if probe.step is not None and length == 1 and is_sharp and is_near:
            return Mode(probe.w + step, curvature.spread, curvature.likelihood(), passes)
        origin, best, length = probe.w, value, 1.0
        free_step = step * prior.is_flat if prior.is_flat.any() else None
        basis = None if is_sharp and probe.basis is None else curvature.spread
        probe = Probe(origin + step, basis, step, free_step)
    raise DeclinedError(
        "Newton's method did not settle. Rescale the predictors or narrow the prior."
    )


def _separates(sums: Sums) -> bool:
    return sums.helped > 0.5 and sums.harmed <= _SEPARATED * sums.helped


class _Curvature:
    """The objective's quadratic model at a probe."""

    def __init__(self, sums: Sums, probe: Probe, prior: NormalPrior) -> None:
        self.sums, self.probe = sums, probe
        self.basis = np.eye(len(probe.w)) if probe.basis is None else probe.basis
        prior_root = self.basis / prior.sd[:, None]
        with np.errstate(all="ignore"):
            precision = sums.information + prior_root.T @ prior_root
        if not np.isfinite(precision).all():
            raise DeclinedError("The predictors are too large to square. Rescale them.")
        gradient = sums.gradient - ((probe.w - prior.mean) / prior.sd) @ prior_root
        self.scales = np.sqrt(np.diag(precision))
        scales = np.where(self.scales > 0, self.scales, 1.0)
        values, vectors = np.linalg.eigh(precision / scales / scales[:, None])
        values = np.maximum(values, 1e-14 * max(values[-1], 1.0))
        self.condition = float(max(values[-1], 1.0) / values[0])
        whitener = vectors / np.sqrt(values) / scales[:, None]
        self._root = vectors * np.sqrt(values) * scales[:, None]  # spread may be too thin to invert
        self.spread = self.basis @ whitener
        self.step = self.spread @ (gradient @ whitener)
        self.decrement = float(np.linalg.norm(gradient @ whitener))

    @property
    def sizes(self) -> Array:
        """The size of each column, in its own units."""
        if self.probe.basis is None:
            return self.scales
        return np.linalg.norm(np.linalg.solve(self.basis.T, self._root), axis=1)

    def null_direction(self, prior: NormalPrior) -> Array | None:
        """Each weight's share in a direction along which the curvature is only rounding."""
        if self.probe.basis is None:
            return (self.scales == 0) * 1.0 if (self.scales == 0).any() else None
        shares = np.linalg.norm(self.spread, axis=1) * self.sizes * prior.is_flat
        return shares if shares.max() > 1 / _COLLINEAR else None

    def likelihood(self) -> Quadratic:
        scales = np.sqrt(np.diag(self.sums.information))
        divisor = np.where(scales > 0, scales, 1.0)
        values, vectors = np.linalg.eigh(self.sums.information / divisor / divisor[:, None])
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scales
        inverse = np.linalg.inv(self.basis)
        slope = self.sums.gradient @ inverse
        return Quadratic(self.probe.w, self.sums.log_likelihood, slope, root @ inverse)


@dataclass(frozen=True, eq=False)
class Subsample:
    """An even share of streamed rows, of bounded size, whose MLE is a start for Newton."""

    rows: Rows
    stride: int

    @classmethod
    def of(cls, rows: Rows) -> "Subsample":
        return cls(rows, 1)._bounded()

    def __add__(self, other: "Subsample") -> "Subsample":
        stride = max(self.stride, other.stride)
        parts = [each.rows.thinned(stride // each.stride) for each in (self, other)]
        return Subsample(Rows.stack(parts), stride)._bounded()

    def _bounded(self) -> "Subsample":
        by = 1 << (self.rows.X.size // _SUBSAMPLE_CELLS).bit_length()
        return self if by == 1 else Subsample(self.rows.thinned(by), self.stride * by)

    def start(self) -> Array | None:
        is_enough = len(self.rows) >= 100 * self.rows.width
        return mode.w if is_enough and (mode := _mle_of(self.rows)) else None


def least_squares(rows: Rows, prior: NormalPrior, unit: float = 1.0) -> Mode | NoMode:
    """The fit to the eta that each row suggests by itself, in which an sd of 1 is `unit`."""
    z, precisions = rows.family.working(rows.y, rows.trials)
    working = replace(rows, y=z, family=LeastSquares(), weights=rows.counted(precisions / unit**2))
    return newton(partial(measure, working), prior)


def first_guess(rows: Rows, prior: NormalPrior) -> Array | None:
    """A start for Newton where weights of 0 may put eta far from the outcomes."""
    if rows.family == BINOMIAL and rows.offset is None:
        return None
    mode = least_squares(rows, prior)
    return mode.w if isinstance(mode, Mode) else None


def mode_of(rows: Rows, prior: NormalPrior) -> Mode | NoMode:
    return newton(partial(measure, rows), prior, first_guess(rows, prior))


def _mle_of(rows: Rows) -> Mode | None:
    try:
        mode = mode_of(rows, NormalPrior.flat(rows.width))
    except DeclinedError:
        return None
    return mode if isinstance(mode, Mode) else None


def head_start(rows: Rows, prior: NormalPrior) -> Array | None:
    """A point near the mode of very many rows, for less than the cost of one Newton step.

    It starts from a subsample's MLE and borrows that subsample's curvature for a few steps, which
    then need only the gradient.
    """
    stride = len(rows) // (_SUBSAMPLE_ROWS_PER_WEIGHT * rows.width)
    if stride < 5 or not (mode := _mle_of(rows.thinned(stride))):
        return None
    prior_root = mode.spread / prior.sd[:, None]
    precision = np.eye(rows.width) + prior_root.T @ prior_root
    w = best = mode.w
    last = math.inf
    for _ in range(4):
        gradient = sum(_gradient(block, w) for block in rows.blocks())
        pull = (gradient - (w - prior.mean) / prior.sd**2) @ mode.spread
        step = np.linalg.solve(precision, pull)
        if not step @ pull < last / 4:
            return best
        best, w, last = w, w + mode.spread @ step, step @ pull
    return w


def _gradient(rows: Rows, w: Array) -> Array:
    with np.errstate(all="ignore"):
        residual = rows.counted(rows.family.slope(rows.y, rows.trials, rows.eta(w)))
    return np.append(residual.sum(), residual @ rows.X) if rows.add_ones else residual @ rows.X


def gradient_descent(
    rows: Rows, prior: NormalPrior, most_steps: int = 200_000
) -> tuple[Array, int]:
    """The lecture's route to the MAP, and the number of steps that it took.

    Steps have a fixed size, the largest that is sure to descend. They are taken on centred and
    scaled columns, without which descent can need billions of them.
    """
    X = rows.matrix()
    basis = np.eye(rows.width)
    if len(X) and (X[:, 0] == 1).all():
        basis[0, 1:] = -X[:, 1:].mean(axis=0)

    def steepest(basis: Array) -> Array:
        Z, prior_root = X @ basis, basis / prior.sd[:, None]
        return (Z.T * rows.counted(rows.trials)) @ Z / 4 + prior_root.T @ prior_root

    basis /= np.sqrt(np.diag(steepest(basis)))
    rate = basis @ basis.T / np.linalg.eigvalsh(steepest(basis))[-1]
    w = np.zeros(rows.width)
    for steps in range(min(most_steps, 10**10 // max(X.size, 1))):
        gradient = (w - prior.mean) / prior.sd**2 - _gradient(rows, w)
        if np.linalg.norm(gradient @ basis) < 1e-9:
            return w, steps
        w = w - rate @ gradient
    raise DeclinedError(
        "Gradient descent had not settled when it ran out of steps, as happens with strongly "
        "correlated predictors. Newton's method gives the MAP."
    )
