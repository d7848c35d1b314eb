"""A mixed model's data: a plain regression's, and what it needs of the groups besides."""

from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.analytic.parts.mixed.question import Lines
from bayeszoo.analytic.solvers.gaussian.cells import Cells
from bayeszoo.analytic.solvers.gaussian.statistics import LARGEST_VALUE, Statistics
from bayeszoo.core.errors import InputError
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.streaming import gather
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.regression.linear.data import Data
from bayeszoo.zoo.regression.mixed.members import Members
from bayeszoo.zoo.regression.response import Kept

if TYPE_CHECKING:
    from bayeszoo.data.table import Table


@dataclass(frozen=True, eq=False)
class Grouped:
    """`Z` and `places` are the rows' own, and are let go when `plain` lets its rows go.

    `columns` has the statistics of Z, by which default priors are scaled.
    """

    plain: Data
    groups: tuple[Groups, ...]
    cells: Cells
    columns: Statistics | None = None
    Z: Array | None = None
    places: Array | None = None
    kept: Kept = field(default_factory=Kept)

    @classmethod
    def of_table(cls, design: Design, table: "Table", *, hold: bool = False) -> Self:
        table = table.complete(design.columns)
        plain = Data.of_table(design, table, hold=hold)
        members, weights = Members.of(design, table), matrix.row_weights_of(design, table)
        groups, places, Z = members.groups, members.places, members.Z
        columns = Statistics.of(Z, np.zeros(len(Z)), weights)
        kept = Kept.of(design, table)
        if plain.X is not None:
            cells = Cells.of(places, Z, np.column_stack(plain.rows()), weights)
            return cls(plain, groups, cells, columns, Z, places, kept)
        offsets = matrix.offsets_of(design, table)
        y = matrix.numeric_response(design, table) - (0.0 if offsets is None else offsets)
        parts = (
            Cells.of(
                places[:, rows],
                Z[rows],
                np.column_stack([X, y[rows]]),
                None if weights is None else weights[rows],
            )
            for rows, X in matrix.design_blocks(design, table)
        )
        return cls(plain, groups, reduce(Cells.merged, parts), columns, kept=kept)

    @classmethod
    def of_source(cls, design: Design, source: Any, options: Options) -> tuple[Self, Provenance]:
        return gather(partial(cls.of_table, design), cls.merged, source, options)

    @property
    def design(self) -> Design:
        return self.plain.design

    def merged(self, other: Self) -> Self:
        pairs = zip(self.groups, other.groups, strict=True)
        groups, mine, theirs = zip(*(a.merged(b) for a, b in pairs), strict=True)
        cells = self.cells.moved(mine).merged(other.cells.moved(theirs))
        columns = self.columns and other.columns and self.columns.merged(other.columns)
        plain, kept = self.plain.merged(other.plain), self.kept + other.kept
        both = type(self)(plain, groups, cells, columns, kept=kept)
        if both.plain.X is None:
            return both
        a, b = self.rows()[0], other.rows()[0]
        moved = zip(mine, a.places, theirs, b.places, strict=True)
        places = np.array([np.append(first[i], second[j]) for first, i, second, j in moved])
        return replace(both, Z=np.vstack([a.Z, b.Z]), places=places)

    def rows(self, purpose: str = "This") -> tuple[Lines, Array]:
        """The rows as they came, and their outcomes."""
        if self.Z is None or self.places is None:
            raise InputError(
                f"{purpose} needs the rows, and a loaded or streamed fit holds only their "
                "statistics. Fit it from the table again."
            )
        X, y = self.plain.rows()
        offsets = np.zeros(len(y)) if self.plain.offsets is None else self.plain.offsets
        return Lines(X, self.Z, self.places, offsets), y + offsets

    def with_outcomes(self, y: ArrayLike) -> Self:
        lines, plain = self.rows("Taking simulated data")[0], self.plain.with_outcomes(y)
        cells = Cells.of(lines.places, lines.Z, np.column_stack(plain.rows()), plain.weights)
        return replace(self, plain=plain, cells=cells, kept=Kept())

    def state(self) -> dict[str, Any]:
        cells = self.cells
        return self.plain.state() | {
            "groups": [each.state() for each in self.groups],
            "cells": {"places": cells.places, "Z": cells.Z, "Xy": cells.Xy, "within": cells.within},
        }

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        plain, saved = Data.from_state(state), state.part("cells")
        groupings, limits = plain.design.groupings, (-LARGEST_VALUE, LARGEST_VALUE)
        pairs = zip(state.parts("groups"), groupings, strict=True)
        groups = tuple(Groups.from_state(*pair) for pair in pairs)
        Z = saved.numbers("Z", (None, sum(len(each.effects) for each in groupings)), *limits)
        places, width = saved.whole_numbers("places", (len(groups), len(Z))), plain.width + 1
        if any((at >= len(each)).any() for at, each in zip(places, groups, strict=True)):
            raise InputError("a cell lies in a group that is not listed")
        Xy, within = (
            saved.numbers("Xy", (len(Z), width), *limits),
            saved.numbers("within", (width, width), *limits),
        )
        sums = [np.square(rows).sum(axis=0) for rows in (Xy, within, plain.statistics.rows)]
        if not np.allclose(sums[0] + sums[1], sums[2], rtol=1e-8, atol=0):
            raise InputError("the cells do not match the statistics")
        # Merging with nothing restores the order and the few rows to a cell that the solver needs.
        cells = Cells(plain.statistics.n, places, Z, Xy, within)
        return cls(plain, groups, cells.merged(Cells.of(places[:, :0], Z[:0], Xy[:0])))
