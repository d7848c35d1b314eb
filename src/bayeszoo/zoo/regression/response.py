"""What a regression says of itself, so that it can be checked and compared."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.data.table import Table

KEPT_ROWS = 100_000
KEPT_CELLS = 2_000_000

type FamilyName = Literal["normal", "student-t", "poisson", "negative-binomial", "binomial"]


@dataclass(frozen=True, eq=False)
class Kept:
    """A copy of the columns that a fit read, while its rows are few. `Kept()` has let them go."""

    parts: tuple[Table, ...] | None = None

    @classmethod
    def of(cls, design: Design, table: Table) -> Self:
        """Of a table's complete rows."""
        names = list(dict.fromkeys(map(table.resolve, design.columns)))
        if not _are_few(len(table), len(names)):
            return cls()
        # The user may go on to change the data frame that these cells are a view of.
        columns = [(name, copy.deepcopy(table.column(name))) for name in names]
        return cls((Table(columns, table.origins, table.reading),))

    @classmethod
    def of_arrays(cls, design: Design, columns: Sequence[Array]) -> Self:
        """Of columns in the order of `design.columns`, which nobody will change."""
        if not _are_few(len(columns[0]), len(columns)):
            return cls()
        return cls((Table.of(dict(zip(design.columns, columns, strict=True))),))

    def __add__(self, other: "Kept") -> "Kept":
        if self.parts is None or other.parts is None:
            return Kept()
        parts = self.parts + other.parts
        return Kept(parts if _are_few(sum(map(len, parts)), len(parts[0].columns)) else None)

    @property
    def table(self) -> Table | None:
        return None if self.parts is None else Table.joined(self.parts)


@dataclass(frozen=True, eq=False)
class Response:
    """How a regression's outcomes follow from its variables, which must have the usual names.

    Those are `w`, the family's `sigma`, `nu` or `alpha`, and for a grouping `g` its `u_g`, `tau_g`
    and `rho_g`. The link is the logarithm for counts and the logit for the binomial.

    Parameters
    ----------
    known
        The family's parameters that are fixed, and so are not among the variables.
    outcomes
        Reads a table's successes and trials, for the binomial. Other outcomes are numbers.
    priors_follow_outcome
        Some prior was scaled from the outcomes, so a Bayes factor would count them twice.
    group_totals
        By grouping, the `totals` of the rows that made the fit, if its MLE has no effects to show
        which rows were whose.
    """

    design: Design
    family: FamilyName
    kept: Kept = Kept()
    known: Mapping[str, float] = field(default_factory=dict)
    outcomes: Callable[[Table], tuple[Array, Array]] | None = None
    priors_follow_outcome: bool = False
    group_totals: Callable[[], list[Array]] | None = None


def totals(places: Array, X: Array, y: Array, weights: Array) -> Array:
    """Each group's sums of sizes, which no reordering of the rows can change."""
    columns = abs(np.column_stack([np.ones(len(y)), X]))
    return np.array(
        [np.bincount(places, x * w) for x in columns.T for w in (weights, weights * abs(y))]
    )


def _are_few(rows: int, columns: int) -> bool:
    return rows <= KEPT_ROWS and rows * columns <= KEPT_CELLS
