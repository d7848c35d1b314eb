"""Evaluates a frozen design on rows. Each row's result depends on that row alone."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.labels import label_key
from bayeszoo.core.quantities import Array
from bayeszoo.data.dates import ADVICE, ORDERS, days_of, readings_of, settled, text_of_days
from bayeszoo.data.formula.design import Block, Design, Grouping, basis_size
from bayeszoo.data.formula.parts import BASES, COUNTS, FUNCTIONS, OPERATORS, SCALINGS, Part

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

MAX_CELLS = 250_000_000  # 2 GB
MAX_WEIGHT = 1e12
_BLOCK_CELLS = 4_000_000


def design_matrix(design: Design, table: "Table") -> Array:
    """The matrix X, with a column for each of `design.names`, the intercept's ones included."""
    if len(table) * len(design.names) > MAX_CELLS:
        raise InputError(
            f"{len(table):,} rows by {len(design.names):,} weights is past the limit of "
            f"{MAX_CELLS:,} numbers held at once. Use fewer terms, or factors with fewer levels."
        )
    return _assemble(design, design.blocks, design.names, Values.of(design, table), len(table))


def design_blocks(design: Design, table: "Table") -> Iterator[tuple[slice, Array]]:
    """`design_matrix` a few rows at a time, so that a wide design takes little memory."""
    values = Values.of(design, table)
    step = _BLOCK_CELLS // len(design.names)
    for start in range(0, len(table), step):
        rows = slice(start, min(start + step, len(table)))
        yield rows, _assemble(design, design.blocks, design.names, values, rows.stop, start)


def effects_matrix(design: Design, grouping: Grouping, table: "Table") -> Array:
    """What each row multiplies its group's effects by, with a column for each effect."""
    values = Values.of(design, table)
    return _assemble(design, grouping.blocks, grouping.effects, values, len(table))


def offsets_of(design: Design, table: "Table") -> Array | None:
    """The sum of the formula's offsets in each row, or None if it has none."""
    values, total = Values.of(design, table), np.zeros(len(table))
    for part in design.parsed.offsets:
        if (numbers := values.numbers(part)).ndim > 1:
            raise InputError(f"An offset is one number for each row, and {part.text} is several.")
        total += numbers
    return total if design.parsed.offsets else None


def row_weights_of(design: Design, table: "Table") -> Array | None:
    """How many rows each row counts as, or None if the design has no such column."""
    return checked_weights(table, design.row_weights)


def checked_weights(table: "Table", column: str | None) -> Array | None:
    if column is None:
        return None
    weights = table.numbers(column)
    if (bad := (weights < 0) | (weights > MAX_WEIGHT)).any():
        why = f"cannot be a row's weight, which must lie between 0 and {MAX_WEIGHT:g}."
        raise table.refusal(int(bad.argmax()), column, why)
    return weights


def numeric_response(design: Design, table: "Table") -> Array:
    """The response as numbers."""
    formula = design.parsed
    if formula.response.kind in COUNTS or formula.success is not None:
        raise InputError(
            f"The response of {design.formula!r} is an event or a count of events, which is for "
            "the logistic model."
        )
    return Values.of(design, table).numbers(formula.response)


def level_index(level: object, levels: Sequence[str], column: str) -> int:
    """Where a level that a formula names stands, forgiving case, spaces and `1.0` for `1`."""
    for spelt in (str, label_key):
        spellings = [spelt(label) for label in levels]
        if spelt(level) in spellings:
            return spellings.index(spelt(level))
    raise unknown("level", str(level), levels, f"in column {column!r}")


def legendre(x: Array, centre: float, half_width: float, degree: int) -> Array:
    """A well-conditioned basis from which `poly` is orthogonalised."""
    return np.polynomial.legendre.legvander((x - centre) / half_width, degree)


@dataclass
class Values:
    """The values of parts on one table. Numbers are floats throughout, so powers cannot wrap."""

    table: "Table"
    levels: Mapping[str, Sequence[str]]
    scalings: Mapping[str, Sequence[float]]
    dates: Mapping[str, str] = field(default_factory=dict)
    _known: dict[tuple[str, Part], Array] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, table: "Table") -> Self:
        return cls(table, design.levels, design.scalings, design.dates)

    def codes(self, part: Part) -> Array:
        if ("codes", part) not in self._known:
            found = self.table.labels(part.column, levels=self.levels[part.text])
            self._known["codes", part] = found[0]
        return self._known["codes", part]

    def numbers(self, part: Part) -> Array:
        """Shaped (rows,), or (rows, columns) for `poly` and `bs`."""
        if ("numbers", part) not in self._known:
            self._known["numbers", part] = self._evaluate(part)
        return self._known["numbers", part]

    def inputs(self, part: Part) -> list[Array]:
        """The values of a function's arguments, with dates as days since 1970."""
        if not self._takes_dates(part):
            return [self.numbers(argument) for argument in part.arguments]
        if ("days", part.arguments[0]) not in self._known:
            order = self.dates[part.column]
            readings = readings_of(self.table, part.column, [order] if order else ORDERS)
            self._known["days", part.arguments[0]] = settled(
                self.table, part.column, readings, ADVICE
            )
        return [self._known["days", part.arguments[0]]]

    def _takes_dates(self, part: Part) -> bool:
        return part.may_take_dates and part.column in self.dates

    def refuse_unless(self, good: Array, text: str, fault: str, parts: Sequence[Part]) -> None:
        if good.all():
            return
        row = int(np.argmin(good.reshape(len(good), -1).all(axis=1)))
        shown = (part for part in parts if part.kind not in ("number", *BASES))
        inputs = " and ".join(f"{part.text} is {self.numbers(part)[row]:g}" for part in shown)
        raise InputError(f"{self.table.where(row)}: {text} {fault}, as {inputs or 'it overflows'}.")

    def _evaluate(self, part: Part) -> Array:
        if part.kind == "column":
            return self.table.numbers(part.value)
        if part.kind == "is":
            wanted = level_index(part.value, self.levels[part.text], part.column)
            return (self.codes(part) == wanted).astype(float)
        inputs = self.inputs(part)
        with np.errstate(all="ignore"):
            if part.kind == "number":
                result = np.broadcast_to(part.value, len(self.table))
            elif part.kind == "days":
                result = inputs[0] - days_of(part.settings.get("since", "1970-01-01"))
            elif part.kind in SCALINGS:
                mean, sd = self.scalings[part.text]
                result = (inputs[0] - mean) / sd
            elif part.kind == "poly":
                result = self._polynomial(part, inputs[0])
            elif part.kind == "bs":
                result = self._spline(part, inputs[0])
            else:
                function = FUNCTIONS.get(part.kind) or OPERATORS[part.kind]
                result = function(*inputs).astype(float, copy=False)
        self.refuse_unless(np.isfinite(result), part.text, "is not a finite number", part.arguments)
        return result

    def _polynomial(self, part: Part, x: Array) -> Array:
        degree = basis_size(part)
        if part.settings.get("raw"):
            return x[:, None] ** np.arange(1.0, degree + 1)
        centre, half_width, *mixing = self.scalings[part.text]
        return legendre(x, centre, half_width, degree) @ np.reshape(mixing, (degree + 1, -1))[:, 1:]

    def _spline(self, part: Part, x: Array) -> Array:
        from scipy.interpolate import BSpline

        knots, degree = np.array(self.scalings[part.text]), part.settings.get("degree", 3)
        if not (np.diff(knots) > 0).all():
            raise InputError(f"The knots of {part.text} must differ and lie inside its bounds.")
        bounds = f"reaches only from {knots[0]:g} to {knots[-1]:g} (lower_bound=, upper_bound=)"
        inside = (knots[0] <= x) & (x <= knots[-1])
        if self._takes_dates(part) and not inside.all():
            raise self.table.refusal(
                int(inside.argmin()),
                part.column,
                f"lies outside {part.text}, which reaches from {text_of_days(knots[0])} to "
                f"{text_of_days(knots[-1])}. lower_bound= and upper_bound= take dates.",
            )
        self.refuse_unless(inside, part.text, f"{bounds} and has no value", part.arguments)
        padded = np.pad(knots, degree, mode="edge")
        return BSpline(padded, np.eye(basis_size(part) + 1)[:, 1:], degree)(x)


def _assemble(
    design: Design,
    blocks: Sequence[Block],
    names: Sequence[str],
    values: Values,
    end: int,
    first: int = 0,
) -> Array:
    rows, start = slice(first, end), 0
    matrix = np.empty((end - first, len(names)), order="F")
    for block in blocks:
        sets = [_columns(design, block, part, values, rows) for part in block.parts]
        for factors in itertools.product(*sets):
            column = matrix[:, start]
            column[:] = factors[0] if factors else 1.0
            with np.errstate(all="ignore"):
                for factor in factors[1:]:
                    column *= factor
            if len(factors) > 1 and not np.isfinite(column).all():
                row = rows.start + int(np.argmin(np.isfinite(column)))
                raise InputError(f"{values.table.where(row)}: {names[start]} overflows.")
            start += 1
    return matrix


def _columns(design: Design, block: Block, part: Part, values: Values, rows: slice) -> list[Array]:
    if not design.is_factor(part):
        numbers = values.numbers(part)[rows]
        return list(numbers.T) if numbers.ndim == 2 else [numbers]
    codes = values.codes(part)[rows]
    first, *others = (codes == level for level in range(len(design.levels[part.text])))
    if part in block.full:
        return [first, *others]
    return [other.astype(np.int8) - first for other in others] if part.kind == "S" else others
