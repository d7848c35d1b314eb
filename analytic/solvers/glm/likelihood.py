"""The likelihood of a generalised linear model, summed a block of rows at a time.

y[i] ~ family(X[i] @ w + offset[i]), to the power weights[i]
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, Family
from bayeszoo.core.quantities import Array

_BLOCK_CELLS = 100_000  # a block and its weighted copy stay in the cache
_COLUMNS = ("y", "trials", "offset", "weights", "groups")


@dataclass(frozen=True, eq=False)
class Rows:
    """Observations. With `add_ones`, X lacks its first column, the intercept's.

    Parameters
    ----------
    y, trials
        The outcomes. Only a binomial has other trials than 1.
    weights
        How many rows each counts as.
    groups
        The position of each row's group, if the intercept varies.
    """

    X: Array
    y: Array
    trials: Array
    add_ones: bool = False
    family: Family = BINOMIAL
    offset: Array | None = None
    weights: Array | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        return self._with(self.X[rows], lambda name: getattr(self, name)[rows])

    def _with(self, X: Array, column: Callable[[str], Array]) -> "Rows":
        held = (name for name in _COLUMNS if getattr(self, name) is not None)
        columns: dict[str, Any] = {name: column(name) for name in held}
        return replace(self, X=X, **columns)

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        if any(part.weights is not None for part in parts):
            parts = [replace(part, weights=part.counted(np.ones(len(part)))) for part in parts]
        X, first = np.concatenate([p.matrix() for p in parts]), replace(parts[0], add_ones=False)
        return first._with(X, lambda name: np.concatenate([getattr(p, name) for p in parts]))

    @property
    def width(self) -> int:
        return int(self.X.shape[1]) + self.add_ones

    def matrix(self) -> Array:
        return np.column_stack([np.ones(len(self)), self.X]) if self.add_ones else self.X

    def times(self, w: Array) -> Array:
        return self.X @ w[1:] + w[0] if self.add_ones else self.X @ w

    def eta(self, w: Array) -> Array:
        """The linear predictor of one vector of weights, or of several along the first axis."""
        product = w @ self.matrix().T if w.ndim > 1 else self.times(w)
        return product if self.offset is None else product + self.offset

    def counted(self, values: Array) -> Array:
        """Each row's value, times its weight."""
        return values if self.weights is None else values * self.weights

    def thinned(self, stride: int) -> "Rows":
        """A copy of one row in every `stride`, each counting for that many."""
        some = self[np.arange(0, len(self), stride)]
        return replace(some, weights=some.counted(np.full(len(some), float(stride))))

    def log_densities(self, eta: Array, *shapes: Any) -> Array:
        """Of each row, once."""
        kernel = self.family.kernel(self.y, self.trials, eta, *shapes)
        return kernel + self.family.constant(self.y, *shapes)

    def expansion(self, eta: Array, *shapes: Any) -> tuple[Array, Array, Array]:
        """The family's, with the rows' weights in."""
        kernel, slope, bend = self.family.expansion(self.y, self.trials, eta, *shapes)
        return self.counted(kernel), self.counted(slope), self.counted(bend)

    def blocks(self) -> Iterator["Rows"]:
        step = max(_BLOCK_CELLS // self.width, 512)
        return (self[start : start + step] for start in range(0, len(self), step))


@dataclass(frozen=True, eq=False)
class Probe:
    """What one pass over the rows is asked to measure.

    Parameters
    ----------
    w
        Where.
    basis
        The directions along which derivatives are taken, as columns. None for the weights' own.
    step
        The Newton step that led here.
    free_step
        That step, with only the weights under a flat prior left in it. None if there are none.
    """

    w: Array
    basis: Array | None = None
    step: Array | None = None
    free_step: Array | None = None


@dataclass(frozen=True, eq=False)
class Sums:
    """The answer to a `Probe`. Those of disjoint rows add up.

    Parameters
    ----------
    information
        Minus the Hessian.
    reach
        The most that the step moved any row's eta.
    helped, harmed
        The most that the free step moved eta towards an outcome seen, and away from one.
    """

    log_likelihood: float
    gradient: Array
    information: Array
    reach: float = 0.0
    helped: float = 0.0
    harmed: float = 0.0

    @classmethod
    def zero(cls, width: int) -> "Sums":
        return cls(0.0, np.zeros(width), np.zeros((width, width)))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.log_likelihood + other.log_likelihood,
            self.gradient + other.gradient,
            self.information + other.information,
            max(self.reach, other.reach),
            max(self.helped, other.helped),
            max(self.harmed, other.harmed),
        )


def measure(rows: Rows, probe: Probe) -> Sums:
    """One pass over the rows."""
    return sum((_measure_block(block, probe) for block in rows.blocks()), Sums.zero(rows.width))


def _measure_block(rows: Rows, probe: Probe) -> Sums:
    kernel, residual, bend = rows.expansion(rows.eta(probe.w))
    log_likelihood = float(kernel.sum() + rows.counted(rows.family.constant(rows.y)).sum())
    root_weight = np.sqrt(bend)

    X = rows.X if probe.basis is None else rows.times(probe.basis)
    weighted = X * root_weight[:, None]
    gradient, information = residual @ X, weighted.T @ weighted
    if rows.add_ones and probe.basis is None:
        gradient = np.concatenate([[residual.sum()], gradient])
        inner, information = information, np.empty((rows.width, rows.width))
        information[1:, 1:] = inner
        information[0, 1:] = information[1:, 0] = root_weight @ weighted
        information[0, 0] = root_weight @ root_weight

    reach = helped = harmed = 0.0
    if probe.step is not None:
        moved = np.abs(rows.times(probe.step))[rows.trials > 0]
        reach = rows.family.pace * float(moved.max(initial=0))
    if probe.free_step is not None:
        moved = rows.times(probe.free_step)
        falling, rising = rows.family.resists(rows.y, rows.trials)
        towards = np.concatenate([moved[falling], -moved[rising], [0.0]])
        helped, harmed = float(towards.max()), -float(towards.min())
    return Sums(log_likelihood, gradient, information, reach, helped, harmed)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Laplace's stand-in for the log likelihood of rows that are no longer held.

    At w = centre + d it is `value + slope @ d - |root @ d|² / 2`.
    """

    centre: Array
    value: float
    slope: Array
    root: Array

    def at(self, w: Array) -> float:
        gap = w - self.centre
        return float(self.value + self.slope @ gap - np.square(self.root @ gap).sum() / 2)

    def measure(self, probe: Probe) -> Sums:
        basis = np.eye(len(self.centre)) if probe.basis is None else probe.basis
        gap, root = self.root @ (probe.w - self.centre), self.root @ basis
        return Sums(self.at(probe.w), self.slope @ basis - gap @ root, root.T @ root)


@dataclass(frozen=True, eq=False)
class NormalPrior:
    """Independent normal weights. An infinite sd is a flat prior, whose density counts as 1."""

    mean: Array
    sd: Array

    @classmethod
    def flat(cls, width: int) -> "NormalPrior":
        return cls(np.zeros(width), np.full(width, np.inf))

    @property
    def is_flat(self) -> Array:
        return np.isinf(self.sd)

    def log_density(self, w: Array) -> Array:
        constant = np.log(self.sd[~self.is_flat] * math.sqrt(2 * math.pi)).sum()
        return -0.5 * np.square((w - self.mean) / self.sd).sum(axis=-1) - constant
