"""Rows to predict, and predictions that stay in line with them when some are left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options
from bayeszoo.data.frames import index_of

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.data.table import Table

type Predict = Callable[["Table"], "pd.DataFrame"]


@dataclass(frozen=True)
class NewRows[T]:
    """How a fit takes further rows.

    Parameters
    ----------
    encode
        From a table, a frame, a path or an array to what the model computes with.
    columns, reading
        The columns that it needs, and the settings that the fit's own rows were read with.
    notes
        What to know of every prediction.
    """

    encode: Callable[[Any], T]
    columns: Sequence[str] = ()
    reading: Options = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, encode: Callable[[Any], T]) -> "NewRows[T]":
        """A twin may be given one of these, or a bare function."""
        return encode if isinstance(encode, NewRows) else cls(encode)

    def __call__(self, data: Any) -> T:
        return self.encode(data)

    def predicted(
        self, data: Any, predict: Callable[[T], Mapping[str, Any]], drop_missing: bool
    ) -> "pd.DataFrame":
        """The columns that `predict` gives, under the rows' own index."""
        import pandas as pd

        def framed(rows: Any) -> pd.DataFrame:
            return pd.DataFrame(predict(self.encode(rows)))

        notes = self.notes
        if drop_missing and data is not None:
            lenient = {**self.reading, "drop_missing": True, "keep_empty_rows": True}
            table = as_table(data, lenient, self.columns)
            frame = in_line(table, self.columns, framed)
            notes += table.notes
        else:
            frame = framed(data)
        if (index := index_of(data, len(frame))) is not None:
            frame.index = index
        if notes:
            frame.attrs["notes"] = notes
        return frame


def with_notes(frame: "pd.DataFrame", notes: Sequence[str]) -> "pd.DataFrame":
    """These predictions, with further notes after their own, each once."""
    if notes:
        frame.attrs["notes"] = tuple(dict.fromkeys([*frame.attrs.get("notes", ()), *notes]))
    return frame


def as_table(data: Any, options: Options, columns: Sequence[str] = ()) -> "Table":
    """Any table, or an array of rows, whose columns are these or else x1, x2 and so on."""
    from bayeszoo.data.reader import read_table

    if isinstance(data, list | tuple | np.ndarray):
        array = np.asanyarray(data, None if isinstance(data, np.ndarray) else object)
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or (columns and array.shape[1] != len(columns)):
            width = len(columns) or "columns"
            raise InputError(f"The rows must be shaped (rows, {width}), not {array.shape}.")
        names = columns or [f"x{place + 1}" for place in range(array.shape[1])]
        data = dict(zip(names, array.T, strict=True))
    return read_table(data, options)


def in_line(table: "Table", columns: Sequence[str], predict: Predict) -> "pd.DataFrame":
    """A row for each of the table's. One that is empty or dropped is left blank."""
    filled = np.flatnonzero(~_empty(table))
    rest = table if len(filled) == len(table) else table.take(filled)
    frame = predict(rest.complete(columns))
    if rest is not table:
        table.record(rest.provenance)
        table.add_note(f"Rows with no values are left blank: {len(table) - len(rest):,}.")
    if len(frame) == len(table):
        return frame
    return frame.set_axis(filled[~rest.gaps(columns)]).reindex(range(len(table)))


def _empty(table: "Table") -> Array:
    """Whether nothing at all is written in each row."""
    empty = np.ones(len(table), bool)
    for cells in table.cells:
        if not (empty := empty & cells.missing).any():
            return empty
    for row in np.flatnonzero(empty):
        empty[row] = not any(cells.cell(int(row)).strip() for cells in table.cells)
    return empty
