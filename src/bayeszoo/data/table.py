"""Rows that remember where they came from, so that an error gives file, row and column."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.core.checks import LARGEST_COUNT
from bayeszoo.core.errors import InputError, listing, unknown
from bayeszoo.core.labels import fold, tidy
from bayeszoo.core.limits import MOST_COLUMNS, MOST_LEVELS
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.binary import read_binary
from bayeszoo.data.columns import Column, JoinedColumn, Reading
from bayeszoo.data.frames import columns_of, plain_values
from bayeszoo.data.levels import read_labels
from bayeszoo.data.numerals import readings

if TYPE_CHECKING:
    import pandas as pd

# What pandas and R call a column of row names when they read back their own files.
_ROW_NAMES = re.compile(r"Unnamed: \d+(?:\.\d+)?|\.\.\.1|row\.?names|__index_level_\d+__")


@dataclass(frozen=True)
class Origin:
    """A run of rows from one source, numbered as a spreadsheet would show them.

    Attributes
    ----------
    row_names
        Columns that name the rows, and are not data.
    hints
        What to add when a column is not found: that another sheet or header may be meant.
    borrowed
        As in `files.marks.Marks`.
    has_row_options
        The user can say at which rows the data start and end.
    """

    source: str
    rows: np.ndarray
    row_names: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    borrowed: Mapping[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)
    has_row_options: bool = False


class Table:
    """Named columns, read as numbers or labels on request and never by a silent guess.

    Reading a column may add to `provenance`, so look at it last. Across chunks, add up the
    provenances, and join levels with `core.labels.merge_levels`.

    Attributes
    ----------
    columns
        The names, in the file's order.
    source
        The file's name, or words that stand for one in a message.
    """

    def __init__(
        self,
        columns: Sequence[tuple[str, Column]],
        origins: Sequence[Origin],
        reading: Reading,
        provenance: Provenance | None = None,
    ) -> None:
        self.source = origins[0].source
        check_column_count(len(columns), self.source)
        self.columns = tuple(name for name, _ in columns)
        self.reading = reading
        self.cells = [column for _, column in columns]
        self._positions = {name: position for position, name in enumerate(self.columns)}
        self._spelt: dict[object, dict[str, list[str]]] = defaultdict(dict)
        self.origins = origins
        self._log = [provenance] if provenance else []
        self._whole: Table | None = None  # the table that this is a piece of

    @classmethod
    def of(cls, data: Any, options: Options | None = None, source: str = "the data") -> "Table":
        """A table, a data frame or a mapping of arrays, as a table. Its rows count from 1."""
        if isinstance(data, Table):
            return data
        reading = Reading.of(options or {})
        columns = columns_of(data, reading)
        rows = len(columns[0][1]) if columns else len(data)
        return cls(columns, [Origin(source, np.arange(1, rows + 1))], reading)

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of several tables, under the first one's columns."""
        first = tables[0]
        if len(tables) == 1:
            return first
        aligned = [
            table.cells if table.columns == first.columns else [*map(table.column, first.columns)]
            for table in tables
        ]
        columns = [JoinedColumn(parts) for parts in zip(*aligned, strict=True)]
        return cls(
            list(zip(first.columns, columns, strict=True)),
            [origin for table in tables for origin in table.origins],
            first.reading,
            sum((table.provenance for table in tables), Provenance()),
        )

    def __len__(self) -> int:
        return sum(len(origin.rows) for origin in self.origins)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        return np.concatenate([origin.rows for origin in self.origins])

    @cached_property
    def row_names(self) -> tuple[str, ...]:
        """The columns that only number or name the rows, as R's and pandas' first one does."""
        named = self.origins[0].row_names
        leading = takewhile(lambda name: name in named or _ROW_NAMES.fullmatch(name), self.columns)
        return tuple(dict.fromkeys([*leading, *(name for name in named if name in self.columns)]))

    def data_columns(self) -> tuple[str, ...]:
        """The columns for a model that takes them all. A note names any that are left out."""
        self.record(Provenance(self.left_out))
        return tuple(name for name in self.columns if name not in self.row_names)

    @property
    def left_out(self) -> tuple[str, ...]:
        """The notes of `data_columns`."""
        return tuple(
            f"Column {name!r} only names the rows, and is left out." for name in self.row_names
        )

    @property
    def provenance(self) -> Provenance:
        return sum(self._log, Provenance())

    @property
    def notes(self) -> tuple[str, ...]:
        return self.provenance.notes

    def record(self, more: Provenance) -> None:
        if more not in self._log:  # the same rows may be read twice
            self._log.append(more)

    def add_note(self, note: str) -> None:
        self.record(Provenance((note,)))

    def note_dropped(self, reason: str, rows: int, columns: Iterable[str] = ()) -> None:
        self.record(Provenance().dropping(reason, rows, columns))

    def resolve(self, name: str) -> str:
        """The column that `name` means, forgiving letter case and stray spaces."""
        name = str(name)
        if name in self._positions and len(self._positions) == len(self.columns):
            return name
        for key in (str, tidy, fold, _loose):
            if key not in self._spelt:
                for column in self.columns:
                    self._spelt[key].setdefault(key(column), []).append(column)
            matches = self._spelt[key].get(key(name), [])
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(
                    f"{len(matches)} columns of {self.source} answer to {name!r}: "
                    f"{listing(map(repr, matches))}. Give each its own name."
                )
        hints = self.origins[0].hints
        for position in range(0 if hints else min(len(self), 20)):
            if any(fold(cells.cell(position)) == fold(name) for cells in self.cells):
                row = self._place(position)[1]
                hints = (f"If row {row} is the header, pass {setting('header_row', row)}.",)
                break
        error = unknown("column", name, self.columns, f"in {self.source}")
        raise InputError(" ".join([str(error), *hints]))

    def where(self, position: int, column: str | None = None) -> str:
        """The file and row of the row at `position`, for a message."""
        source, row = self._place(position)
        return f"{source}, row {row}" + (f", column {self.resolve(column)!r}" if column else "")

    def cell(self, position: int, column: str) -> str:
        """One cell as it was written."""
        return self.column(column).cell(int(position))

    def missing(self, column: str) -> np.ndarray:
        return self.column(column).missing

    def numbers(self, column: str) -> np.ndarray:
        """The column as finite floats, TRUE being 1. Do not write to the array, which is shared."""
        cells = self.column(column)
        if not cells.is_finite:
            if (truths := _truths(cells)) is not None:
                return truths
            raise self._not_a_number(int(np.isfinite(cells.values).argmin()), column)
        if symbols := cells.symbols:
            self._note_symbols(self.resolve(column), symbols)
        return cells.values

    def counts(self, column: str) -> np.ndarray:
        """The column as whole numbers, none negative."""
        values = self.numbers(column)
        wrong = (values < 0) | (values != np.floor(values)) | (values >= LARGEST_COUNT)
        if wrong.any():
            raise self.refusal(
                int(wrong.argmax()), column, "is not a count: a whole number from 0 to 9e15."
            )
        if values.sum() > LARGEST_COUNT:
            raise InputError(f"The counts in column {column!r} of {self.source} add up past 9e15.")
        return values.astype(np.int64)

    def is_numeric(self, column: str, *, in_formula: bool = False) -> bool:
        """Whether the column holds numbers. One with both numbers and words is refused."""
        if self._whole is not None:
            return self._whole.is_numeric(column, in_formula=in_formula)
        cells = self.column(column)
        if cells.is_categorical:
            return False
        if cells.is_finite:
            return True
        unread = np.isnan(cells.values)
        words = np.flatnonzero(unread & ~cells.missing)
        if len(words) == 0:
            return True
        first = int(words[0])
        if unread.all():
            codes, texts, _ = cells.spellings
            unclear = np.array([bool({".", ","} & set(text) and readings(text)) for text in texts])
            if unclear[codes[words]].any():
                raise self._not_a_number(int(words[unclear[codes[words]].argmax()]), column)
            return False
        if readings(cells.cell(first)):
            raise self._not_a_number(first, column)
        number = int(unread.argmin())
        advice = f"; if both are categories, write C({self.resolve(column)}) in the formula"
        raise InputError(
            f"{self._not_a_number(first, column)} Row {self._place(number)[1]} has the number "
            f"{cells.cell(number).strip()}{advice * in_formula}."
        )

    def labels(
        self,
        column: str,
        *,
        levels: Sequence[str] | None = None,
        allow_missing: bool = False,
        declared: bool = False,
        most: int = MOST_LEVELS,
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each row's index into the levels, and the levels: those given, else those seen, sorted.

        Spellings that differ only in case or spacing are one level, under the commonest of them.
        A missing cell has index -1 where that is allowed. With `declared`, the levels of a
        pandas Categorical count even if no row has them.
        """
        return read_labels(self, column, levels, allow_missing, declared, most)

    def binary(
        self, column: str, success: object = None, failure: object = None
    ) -> tuple[np.ndarray, str | None, str | None]:
        """The column as 1 for success and 0 for failure, and the labels of both.

        Without `success` the words must say which is which, as H/T, yes/no and 1/0 do. A label
        is None while the rows do not show it: the success's only if there are no rows.
        """
        return read_binary(self, column, success, failure)

    def gaps(self, columns: Iterable[str]) -> np.ndarray:
        """Whether each row lacks a value in any of these columns."""
        gaps = np.zeros(len(self), dtype=bool)
        for missing in map(self.missing, columns):
            if missing.strides != (0,):  # else a constant False
                gaps |= missing
        return gaps

    def numbering(self, columns: Iterable[str]) -> np.ndarray:
        """The number of each `complete` row, from 1. Dropped and empty rows keep their turn."""
        rows = self.row_numbers
        steps = np.maximum(np.diff(rows, prepend=rows[:1]), 1)  # each further file starts low
        return np.cumsum(steps)[~self.gaps(columns)]

    def complete(self, columns: Iterable[str]) -> "Table":
        """The rows with a value in all these columns. Others are refused, or dropped on request."""
        names = list(dict.fromkeys(map(self.resolve, columns)))
        self.check_marks(names)
        gaps = self.gaps(names)
        if not gaps.any():
            return self
        if not self.reading.drop_missing:
            position = int(gaps.argmax())
            raise self.gap(position, next(name for name in names if self.missing(name)[position]))
        holed = [name for name in names if self.missing(name).any()]
        self.note_dropped("with a missing value", int(gaps.sum()), holed)
        kept = self.take(np.flatnonzero(~gaps))
        kept._log = self._log  # whoever holds the whole chunk sees what became of it
        return kept

    def check_marks(self, columns: Iterable[str]) -> None:
        """Refuse a decimal mark that only columns other than these, which a model uses, suggest."""
        used = set(map(self.resolve, columns))
        for origin in self.origins:
            for name, (text, witnesses) in origin.borrowed.items():
                if name in used and used.isdisjoint(witnesses):
                    raise InputError(
                        f"{origin.source}, column {name!r}: {text!r} {_unclear_mark(text)} Only "
                        f"{listing(map(repr, witnesses))} would tell, which the model leaves out."
                    )

    def take(self, positions: np.ndarray, provenance: Provenance | None = None) -> Self:
        """The rows at these positions, which are in rising order."""
        starts = np.cumsum([0, *(len(origin.rows) for origin in self.origins)])
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        origins = [
            replace(origin, rows=origin.rows[share - start])
            for origin, share, start in zip(self.origins, shares, starts, strict=False)
        ]
        columns = [cells.take(positions) for cells in self.cells]
        named = list(zip(self.columns, columns, strict=True))
        return type(self)(named, origins, self.reading, provenance)

    def pieces(self, most_rows: int) -> Iterator["Table"]:
        """These rows a few at a time. What kind each column is still goes by all of them."""
        for start in range(0, max(len(self), 1), most_rows):
            positions = np.arange(start, min(start + most_rows, len(self)))
            piece = self.take(positions, None if start else self.provenance)
            piece._whole = self
            yield piece

    def frame(self) -> "pd.DataFrame":
        """The rows as a data frame."""
        import pandas as pd

        frame = pd.DataFrame(dict(enumerate(map(plain_values, self.cells))), range(len(self)))
        frame.columns = pd.Index(self.columns)
        return frame

    def column(self, name: str) -> Column:
        return self.cells[self._positions[self.resolve(name)]]

    def _place(self, position: int) -> tuple[str, int]:
        for origin in self.origins:
            if position < len(origin.rows):
                return origin.source, int(origin.rows[position])
            position -= len(origin.rows)
        raise IndexError(position)

    def refusal(self, position: int, column: str, complaint: str) -> InputError:
        text = self.cell(position, column).strip()
        shown = text if len(text) <= 60 else text[:57] + "..."
        return InputError(f"{self.where(position, column)}: {shown!r} {complaint}")

    def gap(self, position: int, column: str) -> InputError:
        text = tidy(self.cell(position, column))
        advice = f"Fill it in, or pass {setting('drop_missing', True)} to leave out such rows."
        if not text:
            return InputError(f"{self.where(position, column)}: the value is missing. {advice}")
        if not self.reading.missing_numbers and np.isnan(self.column(column).values).all():
            advice += f" If it is a real label, pass {setting('not_missing', text)}."
        return self.refusal(position, column, f"marks a missing value. {advice}")

    def _not_a_number(self, position: int, column: str) -> InputError:
        cells = self.column(column)
        if cells.missing[position]:
            return self.gap(position, column)
        if np.isinf(cells.values[position]):
            return self.refusal(position, column, "is not a finite number.")
        text = tidy(cells.cell(position))
        if readings(text):
            return self.refusal(position, column, _unclear_mark(text))
        advice = f"Correct it, or if it marks a missing value, name it with {setting('missing')}."
        if position == 0 and len(self) > 1 and not np.isnan(cells.values[1]):
            below = setting("first_row", self._place(1)[1])
            advice += (
                f" If the data start below it, pass {below}." * self.origins[0].has_row_options
            )
        return self.refusal(position, column, f"is not a number. {advice}")

    def _note_symbols(self, column: str, symbols: set[str]) -> None:
        if len(symbols) > 1:
            raise InputError(
                f"Column {column!r} of {self.source} mixes units: {listing(sorted(symbols))}."
            )
        if symbols == {"%"}:
            self.add_note(f"In column {column!r}, percentages are read as fractions: 5% is 0.05.")


def check_column_count(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{source} has {count:,} columns; the limit is {MOST_COLUMNS:,}.")


def _unclear_mark(text: str) -> str:
    choices = (
        f"{setting('decimal', mark.name.lower())} reads it as {value:.15g}"
        for mark, value in readings(text).items()
    )
    return f"has an unclear decimal mark: {' and '.join(choices)}."


def _truths(cells: Column) -> np.ndarray | None:
    """A column of nothing but TRUE and FALSE, as 1 and 0."""
    codes, texts, _ = cells.spellings
    truths = np.array([{"true": 1, "false": 0}.get(text.lower(), np.nan) for text in texts])[codes]
    return None if np.isnan(truths).any() else truths.astype(float)


def _loose(name: str) -> str:
    return fold(name).replace(" ", "_").replace("-", "_")
