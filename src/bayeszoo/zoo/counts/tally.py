"""Counts of outcomes, which are all that the coin and the die need of their data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError, listing
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options, setting

if TYPE_CHECKING:
    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved

MOST_IN_ORDER = 1_000_000
_COUNT_NAMES = ("count", "counts", "freq", "frequency", "n", "tally", "times", "total")


@dataclass(frozen=True, eq=False)
class Tally:
    """How often each outcome came up, and where in a table the outcomes are found.

    A coin's `labels` are None until rows show them. `order` holds the latest observations one by
    one, as far back as their order is known. With a `trials_column`, a coin's `column` holds how
    many of those trials were heads.
    """

    labels: tuple[Any, ...]
    counts: tuple[int, ...]
    order: Array = field(default_factory=lambda: np.zeros(0, dtype=int))
    column: str | None = None
    count_column: str | None = None
    trials_column: str | None = None

    def __post_init__(self) -> None:
        whole_number("The number of observations", sum(self.counts))

    @classmethod
    def of(
        cls, labels: tuple[Any, ...], codes: Array, table: "Table", column: str, weights: str | None
    ) -> Self:
        """Count `codes`, each an index into `labels`, which were read from `table`."""
        times = None if weights is None else table.counts(weights)
        counts = tuple(int(count) for count in np.bincount(codes, times, minlength=len(labels)))
        order = codes if weights is None and len(codes) <= MOST_IN_ORDER else codes[:0]
        return cls(labels, counts, order, column, weights)

    def names_in(self, table: "Table", beside: str | None = None) -> list[str]:
        """The column of outcomes, and that of counts or of trials. `beside` is another's."""
        if self.count_column is not None and self.trials_column is not None:
            raise InputError(
                f"Give {setting('count_column')} or {setting('trials_column')}, not both."
            )
        names = [outcome_column(table, self.column, beside)]
        names += [
            table.resolve(c) for c in (self.count_column, self.trials_column) if c is not None
        ]
        if len(set(names)) < len(names):
            other = setting("count_column" if self.trials_column is None else "trials_column")
            raise InputError(f"{setting('column')} and {other} name the same column.")
        return names

    def columns_in(
        self, table: "Table", beside: str | None = None
    ) -> tuple["Table", str, str | None]:
        """The complete rows of `table`, its column of outcomes and its column of counts."""
        names = self.names_in(table, beside)
        tallies = [c for c in table.columns if c not in names and c.strip().lower() in _COUNT_NAMES]
        if tallies and len(names) == 1:
            table.add_note(
                f"Each row counts once. If the column {tallies[0]!r} says how often it came up, "
                f"name it with {setting('count_column')}."
            )
        return table.complete(names), names[0], names[1] if len(names) > 1 else None

    def reading(self, options: Options) -> Self:
        """This tally, looking for further rows in the columns that `options` name."""
        sizes: dict[str, Any] = {key: options.get(key) for key in ("count_column", "trials_column")}
        if "column" in options or any(sizes.values()):
            return replace(self, column=options.get("column", self.column), **sizes)
        return self

    def unordered(self) -> Self:
        return replace(self, order=self.order[:0])

    def __add__(self, later: "Tally") -> Self:
        order = later.order
        if len(order) == sum(later.counts):
            fits = len(self.order) + len(order) <= MOST_IN_ORDER
            order = np.r_[self.order, order] if fits else order[:0]
        where = self if self.column is not None else later
        counts = tuple(a + b for a, b in zip(self.counts, later.counts, strict=True))
        columns = where.column, where.count_column, where.trials_column
        return type(self)(self.labels, counts, order, *columns)

    def running_counts(self) -> Array:
        """The counts after each observation, shaped (observation, outcome)."""
        too_many = len(self.order) * len(self.counts) > 20 * MOST_IN_ORDER
        if len(self.order) == 0 or too_many:
            raise InputError(
                "A running estimate needs the observations one by one, in order, and at most "
                f"{MOST_IN_ORDER:,} of them. Counts and saved fits do not hold the order."
            )
        steps = np.cumsum(self.order[:, None] == np.arange(len(self.counts)), axis=0)
        return steps + (np.array(self.counts) - steps[-1])

    def state(self) -> dict[str, Any]:
        state = {"counts": self.counts, "column": self.column, "count_column": self.count_column}
        return state | ({"trials_column": self.trials_column} if self.trials_column else {})

    @classmethod
    def from_state(cls, state: "Saved", labels: tuple[Any, ...]) -> Self:
        counts = tuple(state.whole_numbers("counts", (len(labels),)).tolist())
        column, weights = map(state.optional_text, ("column", "count_column"))
        trials = state.text("trials_column") if "trials_column" in state else None
        return cls(labels, counts, column=column, count_column=weights, trials_column=trials)


def outcome_column(table: "Table", column: str | None, beside: str | None = None) -> str:
    """The column that was named, or the table's only one but for that `beside` it."""
    others = [name for name in table.columns if beside is None or name != table.resolve(beside)]
    if column is None and len(others) != 1:
        raise InputError(
            f"Which column of {table.source} holds the outcomes? "
            f"Name one with {setting('column')}: {listing(table.columns)}."
        )
    return others[0] if column is None else table.resolve(column)


def one_column(name: str, outcomes: Sequence[Any]) -> "Table":
    """Outcomes given in Python, as a table. A string is read a letter or a word at a time."""
    from bayeszoo.data.table import Table

    if isinstance(outcomes, str):
        words = outcomes.replace(",", " ").split()
        outcomes = words if len(words) > 1 else list(outcomes.strip())
    return Table.of({name: outcomes}, source=name)
