"""A linear regression's data: sufficient statistics, and the rows too while they are few."""

import math
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.analytic.solvers.gaussian.statistics import (
    LARGEST_VALUE,
    Statistics,
    column_norms,
    counted,
)
from bayeszoo.core.errors import InputError
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.design import Design
from bayeszoo.data.streaming import first_chunk, gather
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.regression.designs import design_for
from bayeszoo.zoo.regression.response import Kept

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

HELD_CELLS = 2_000_000  # past this many numbers in X, a fit of a table keeps no rows


@dataclass(frozen=True, eq=False)
class Data:
    """`X` and `y` are None once the rows are let go. `X` may lack the intercept's ones.

    `y` and the statistics are of the outcome less any `offsets`.
    """

    design: Design
    statistics: Statistics
    X: Array | None = None
    y: Array | None = None
    stands_in_for: "Data | None" = None
    offsets: Array | None = None
    weights: Array | None = None
    kept: Kept = field(default_factory=Kept)

    @classmethod
    def of_arrays(cls, design: Design, X: Array, y: Array, weights: Array | None = None) -> Self:
        """A large X is held as it is, and not copied."""
        statistics = Statistics.of(X, y, weights, add_intercept=design.has_intercept)
        X = X.copy() if X.size <= HELD_CELLS else X
        kept = Kept.of_arrays(design, [y, *X.T, *(() if weights is None else [weights])])
        return cls(design, statistics, X, y, weights=weights, kept=kept)

    @classmethod
    def of_table(cls, design: Design, table: "Table", *, hold: bool = False) -> Self:
        from bayeszoo.data.formula import matrix

        table = table.complete(design.columns)
        offsets, weights = matrix.offsets_of(design, table), matrix.row_weights_of(design, table)
        y = matrix.numeric_response(design, table) - (0.0 if offsets is None else offsets)
        kept = Kept.of(design, table)
        if hold or len(y) * len(design.names) <= HELD_CELLS:
            X = matrix.design_matrix(design, table)
            return cls(design, Statistics.of(X, y, weights), X, y, None, offsets, weights, kept)
        blocks = (
            Statistics.of(X, y[rows], None if weights is None else weights[rows])
            for rows, X in matrix.design_blocks(design, table)
        )
        return cls(design, reduce(Statistics.merged, blocks), kept=kept)

    @classmethod
    def of_source(
        cls, design: Design, source: Any, options: Options, *, hold: bool = False
    ) -> tuple[Self, Provenance]:
        """Of all the rows of a source, streamed unless they must be held."""
        from bayeszoo.data.reader import read_table

        if hold:
            table = read_table(source, options)
            return cls.of_table(design, table, hold=True), table.provenance
        return gather(partial(cls.of_table, design), cls.merged, source, options)

    def with_rows(self, source: Any, options: Options) -> Self:
        """These data with their rows back, read from the source that they came from."""
        data, _ = self.of_source(self.design, source, {**options, "drop_missing": True}, hold=True)
        if not self.matches(data.statistics):
            raise InputError(f"These are not the {self.statistics.n:,} rows that made this fit.")
        return data

    def with_outcomes(self, y: ArrayLike) -> Self:
        X, outcomes = self.rows("Taking simulated data")[0], checked_outcomes(np.asarray(y))
        if outcomes.shape != (len(X),):
            raise InputError(f"y must hold {len(X):,} values, but its shape is {outcomes.shape}.")
        outcomes -= 0.0 if self.offsets is None else self.offsets
        statistics, real = Statistics.of(X, outcomes, self.weights), self.stands_in_for or self
        return replace(
            self, statistics=statistics, X=X, y=outcomes, stands_in_for=real, kept=Kept()
        )

    @property
    def is_easy(self) -> bool:
        """Whether the rows are few, hardly correlated and in units near 1.

        Simulated data answer as the real ones do, so that one compiled model serves them all.
        """
        statistics = (self.stands_in_for or self).statistics
        sizes = np.linalg.svd(statistics.rows / math.sqrt(statistics.n or 1), compute_uv=False)
        return 5 * self.width <= statistics.n <= 1000 and 0.3 < sizes[-1] <= sizes[0] < 3

    @property
    def width(self) -> int:
        return len(self.statistics.origin) - 1

    def merged(self, other: Self) -> Self:
        statistics, kept = self.statistics.merged(other.statistics), self.kept + other.kept
        if self.X is None or other.X is None:
            return type(self)(self.design, statistics, kept=kept)
        if (len(self.X) + len(other.X)) * self.width > HELD_CELLS:
            return type(self)(self.design, statistics, kept=kept)
        X, y = (np.concatenate(pair) for pair in zip(self.rows(), other.rows(), strict=True))
        pairs = (self.offsets, other.offsets), (self.weights, other.weights)
        offsets, weights = (None if a is None or b is None else np.append(a, b) for a, b in pairs)
        return type(self)(self.design, statistics, X, y, None, offsets, weights, kept)

    def rows(self, purpose: str = "This") -> tuple[Array, Array]:
        """The whole design matrix, and the outcomes."""
        if self.X is None or self.y is None:
            raise InputError(
                f"{purpose} needs the rows, and a loaded or streamed fit holds only their "
                "statistics. Fit it from the table again, or give the table to loo()."
            )
        X = self.X
        if X.shape[1] < self.width:
            X = np.column_stack([np.ones(len(X)), X])
        if self.X.size > HELD_CELLS and not self.matches(Statistics.of(X, self.y, self.weights)):
            raise InputError("X has been changed since the fit was made from it. Fit it again.")
        return X, self.y

    def matches(self, other: Statistics, columns: slice = slice(None)) -> bool:
        """Whether `other` is of the same rows in any order, as far as these columns can tell."""
        mine = self.statistics
        if mine.n != other.n:
            return False
        a, b = (each.triangle[1:, 1:][:, columns] for each in (mine, other))
        offsets = abs(mine.means[columns]) * mine.n**0.5
        unit = column_norms(a) + 1e-6 * offsets + 1 / LARGEST_VALUE
        moved = (mine.means[columns] - other.means[columns]) * mine.n**0.5 / unit
        a, b = a / unit, b / unit
        return bool(max(abs(moved).max(), abs(a.T @ a - b.T @ b).max()) < 1e-8)

    def state(self) -> dict[str, Any]:
        statistics = self.statistics
        return {
            "design": self.design.state(),
            "n": statistics.n,
            "origin": statistics.origin,
            "triangle": [row[i:] for i, row in enumerate(statistics.triangle)],
        }

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        design, rows = Design.from_state(state["design"]), state.part("triangle")
        n = state.count("n") if design.row_weights is None else counted(state.number("n", 0))
        size, limits = len(design.names) + 2, (-LARGEST_VALUE, LARGEST_VALUE)
        triangle = np.zeros((size, size))
        for i in range(max(size, len(rows))):
            triangle[i, i:] = rows.numbers(i, (size - i,), *limits)
        if abs(triangle[0, 0] ** 2 - n) > 1e-9 * n:
            raise InputError("n does not match the statistics")
        return cls(design, Statistics(n, state.numbers("origin", (size - 1,), *limits), triangle))


def read_design(formula: str, source: Any, options: Options) -> Design:
    first = first_chunk(source, options)
    return design_for(formula, first, source, options, options.get("weights"))


def checked_outcomes(y: Array) -> Array:
    """Outcomes as a new array of finite floats."""
    try:
        if y.dtype.kind not in "biufO":
            raise TypeError
        outcomes = y.astype(float)
    except (TypeError, ValueError):
        raise InputError("y must hold real numbers.") from None
    if (bad := np.flatnonzero(~np.isfinite(outcomes))).size:
        raise InputError(f"y[{bad[0]}] is {outcomes.flat[bad[0]]}, not a finite number.")
    return outcomes
