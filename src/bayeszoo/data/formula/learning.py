"""Learns a formula's levels and scalings from all the rows, a chunk at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeszoo.core.errors import InputError
from bayeszoo.core.labels import Match, merge_levels, tidy
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import setting
from bayeszoo.data.dates import ORDERS, is_date, readings_of, settled
from bayeszoo.data.formula.design import (
    MAX_LEVELS,
    Design,
    basis_size,
    fitted_columns,
    scaling_size,
)
from bayeszoo.data.formula.matrix import Values, checked_weights, legendre, level_index
from bayeszoo.data.formula.notes import design_notes
from bayeszoo.data.formula.parts import DECLARED, FACTORS, Part
from bayeszoo.data.formula.syntax import expand_dot, parse_formula, quoted
from bayeszoo.data.table import Table

type Reduce = Callable[[Callable[[Table], Any], Callable[[Any, Any], Any]], Any]
"""`reduce(summarise, merge)`: one pass that summarises each chunk and merges the summaries."""


def learn_design(
    formula: str,
    table: Table,
    reduce: Reduce | None = None,
    row_weights: str | None = None,
    *,
    is_plain: bool = True,
) -> Design:
    """The design of `formula` on a table.

    Where `table` is only the first chunk, `reduce` makes passes over all of them. A formula with
    no factor and no learnt transform makes none. A model that `is_plain` takes no group terms
    and no offsets.
    """
    if not isinstance(row_weights, str | None):
        raise InputError(f"{setting('weights')} takes the name of a column of the data.")
    weighing = [] if row_weights is None else [table.resolve(row_weights)]
    written, formula = formula, expand_dot(formula, table, weighing)
    notes = table.left_out if formula != written else ()
    parsed = parse_formula(formula).plain() if is_plain else parse_formula(formula)
    outer = (parsed.response, *parsed.parts, *parsed.offsets)
    _check_distinct(fitted_columns(parsed, None), table)
    columns = fitted_columns(parsed, row_weights)
    inner = list(dict.fromkeys(part for each in outer for part in each.walk()))
    bare = [part for part in parsed.parts if part.kind == "column"]
    worded = _worded(bare, table)
    if reduce and (blank := [part for part in bare if table.missing(part.column).all()]):
        worded |= reduce(partial(_worded, blank), set.union)  # the first chunk cannot tell
    labelled = [part for part in bare if part in worded]
    labelled += [part for part in inner if part.kind in (*FACTORS, "is")]
    waiting = labelled + [part for part in inner if scaling_size(part)]
    levels: dict[str, tuple[str, ...]] = {}
    scalings: dict[str, tuple[float, ...]] = {}
    dates = _date_orders(inner, columns, table, reduce)
    while waiting:
        ready = [part for part in waiting if not _waits_for(part, waiting, labelled)]
        summarise = partial(
            _summarise, ready, columns, row_weights, dict(levels), dict(scalings), dates
        )
        summaries = reduce(summarise, _merge) if reduce else summarise(table)
        if not summaries:
            raise InputError(f"There are no complete rows to learn {ready[0].text} from.")
        for part in ready:
            if part in labelled:
                levels[part.text] = summaries[part].settle(part)
            else:
                scalings[part.text] = tuple(map(float, summaries[part].settle(part)))
            if part in labelled or len(scalings[part.text]) == scaling_size(part):
                waiting.remove(part)
    design = Design(formula, levels, scalings, dates, row_weights=row_weights)
    return replace(design, notes=(*notes, *design_notes(design, table)))


def _worded(parts: Sequence[Part], table: Table) -> set[Part]:
    return {part for part in parts if not table.is_numeric(part.column, in_formula=True)}


def _date_orders(
    parts: Sequence[Part], columns: Sequence[str], table: Table, reduce: Reduce | None
) -> dict[str, str]:
    """The columns to be read as dates, and which of day and month all their rows put first."""
    orders = {
        part.column: ""
        for part in parts
        if part.kind == "days" or (part.may_take_dates and _holds_dates(table, part.column))
    }
    orders |= {part.column: part.settings["order"] for part in parts if "order" in part.settings}
    if open_ := [column for column, order in orders.items() if not order]:
        summarise = partial(_summarise_dates, open_, columns)
        summaries = reduce(summarise, _merge) if reduce else summarise(table)
        orders |= {column: found.settle() for column, found in summaries.items()}
    return orders


def _holds_dates(table: Table, column: str) -> bool:
    top = table.column(column).take(np.flatnonzero(~table.missing(column))[:1])
    return bool(len(top) and np.isnan(top.values[0]) and is_date(tidy(top.cell(0))))


def _summarise_dates(dated: Sequence[str], columns: Sequence[str], table: Table) -> dict[str, Any]:
    table = table.complete(columns)
    return {column: _Orders.of(table, column) for column in dated}


def _check_distinct(columns: Sequence[str], table: Table) -> None:
    spellings: dict[str, str] = {}
    for name in columns:
        if (other := spellings.setdefault(table.resolve(name), name)) != name:
            raise InputError(f"{other!r} and {name!r} are the same column. Spell it one way.")


def _waits_for(part: Part, waiting: Sequence[Part], labelled: Sequence[Part]) -> bool:
    inside = (each for argument in part.arguments for each in argument.walk())
    return part not in labelled and any(each.arguments and each in waiting for each in inside)


def _summarise(
    parts: Sequence[Part],
    columns: Sequence[str],
    row_weights: str | None,
    levels: Mapping[str, Sequence[str]],
    scalings: Mapping[str, Sequence[float]],
    dates: Mapping[str, str],
    table: Table,
) -> dict[Part, Any]:
    table = table.complete(columns)
    values, weights = Values(table, levels, scalings, dates), checked_weights(table, row_weights)
    summaries: dict[Part, Any] = {}
    for part in parts if len(table) else ():
        if not scaling_size(part):
            summaries[part] = _Levels.of(table, part.column)
            continue
        (x,) = values.inputs(part)
        if part.kind == "poly" and part.text in scalings:
            centre, half_width = scalings[part.text]
            basis = legendre(x, centre, half_width, basis_size(part))
            summaries[part] = _Triangle(centre, half_width, np.linalg.qr(basis, mode="r"))
        elif "df" in part.settings:
            summaries[part] = _Sample((np.array(x),))
        else:
            summaries[part] = _Moments.of(x, weights)
    return summaries


def _merge[K](one: Mapping[K, Any], other: Mapping[K, Any]) -> Mapping[K, Any]:
    return {part: one[part] + other[part] for part in one} if one and other else one or other


@dataclass(frozen=True)
class _Orders:
    """The orders of day and month that some dates allow, and a refusal if those differ."""

    column: str
    allowed: frozenset[str]
    doubt: str | None

    @classmethod
    def of(cls, table: Table, column: str) -> "_Orders":
        readings = readings_of(table, column)
        allowed = {o for o, days in zip(ORDERS, readings, strict=True) if not np.isnan(days).any()}
        try:
            settled(table, column, readings, f"Write days({quoted(column)}, order='dmy') or 'mdy'.")
        except InputError as error:
            if not allowed:
                raise
            return cls(column, frozenset(allowed), str(error))
        return cls(column, frozenset(allowed), None)

    def __add__(self, other: "_Orders") -> "_Orders":
        return _Orders(self.column, self.allowed & other.allowed, self.doubt or other.doubt)

    def settle(self) -> str:
        if not self.allowed:
            raise InputError(
                f"Some dates in {self.column!r} have the day first, and some the month."
            )
        if len(self.allowed) > 1 and self.doubt:
            raise InputError(self.doubt)
        return "" if len(self.allowed) > 1 else min(self.allowed)


@dataclass(frozen=True)
class _Levels:
    column: str
    found: tuple[str, ...]
    match: Match
    declared: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, column: str) -> "_Levels":
        return cls(
            column, table.labels(column)[1], table.reading.match, table.column(column).declared
        )

    def __post_init__(self) -> None:
        if len(self.found) > MAX_LEVELS:
            raise InputError(
                f"Column {self.column!r} has more than {MAX_LEVELS:,} different values, the limit "
                "for a factor. If it is an ID, leave it out of the formula."
            )

    def __add__(self, other: "_Levels") -> "_Levels":
        found = merge_levels(self.found, other.found, match=self.match)
        declared = tuple(dict.fromkeys(self.declared + other.declared))
        return _Levels(self.column, found, self.match, declared)

    def settle(self, part: Part) -> tuple[str, ...]:
        levels = list(self.found)
        if "levels" in part.settings:
            given = part.settings["levels"]
            if given == DECLARED and not self.declared:
                raise InputError(
                    f"Column {self.column!r} declares no levels, as a pandas Categorical would. "
                    f"List them in {part.text}."
                )
            levels = [str(level) for level in (self.declared if given == DECLARED else given)]
            if len(set(levels)) < len(levels) or len(levels) > MAX_LEVELS:
                raise InputError(f"The levels of {part.text} must differ, {MAX_LEVELS:,} at most.")
        if part.kind == "is":
            level_index(part.value, levels, self.column)
            return tuple(levels)
        if len(levels) < 2:
            raise InputError(
                f"The factor {part.text} has only one level, so it has nothing to compare. Leave "
                f"it out, or declare the others, as in C({self.column}, levels=['a', 'b'])."
            )
        first = part.settings.get("ref", part.settings.get("omit", levels[-(part.kind == "S")]))
        return (levels.pop(level_index(first, levels, self.column)), *levels)


@dataclass(frozen=True)
class _Moments:
    count: float
    mean: float
    spread: float  # the root of the sum of squares about the mean
    least: float
    most: float

    @classmethod
    def of(cls, x: Array, weights: Array | None) -> "_Moments":
        """The range is of every row, since even one of no weight must have a value in a basis."""
        unit, ends = float(np.abs(x).max()) or 1.0, (float(x.min()), float(x.max()))
        if weights is None:
            return cls(
                len(x), float(x.mean()), float(np.std(x / unit)) * unit * len(x) ** 0.5, *ends
            )
        count = float(weights.sum())
        mean = float(weights / (count or 1.0) @ x)
        return cls(count, mean, float(weights @ ((x - mean) / unit) ** 2) ** 0.5 * unit, *ends)

    def __add__(self, other: "_Moments") -> "_Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1.0)
        between = gap * (self.count * share) ** 0.5
        spread = float(np.hypot(np.hypot(self.spread, other.spread), between))
        least, most = min(self.least, other.least), max(self.most, other.most)
        return _Moments(count, self.mean + gap * share, spread, least, most)

    def settle(self, part: Part) -> Sequence[float]:
        if part.kind == "center":
            return self.mean, 1.0
        if self.least == self.most or (part.kind == "scale" and not self.spread):
            raise InputError(f"{part.text} is undefined, as {part.arguments[0].text} never varies.")
        if part.kind == "scale":
            return self.mean, self.spread / self.count**0.5
        if part.kind == "poly":
            return (self.least + self.most) / 2, (self.most - self.least) / 2
        return _knots(part, self.least, sorted(part.settings["knots"]), self.most)


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR factorisation of a polynomial basis."""

    centre: float
    half_width: float
    r: Array

    def __add__(self, other: "_Triangle") -> "_Triangle":
        r = np.linalg.qr(np.vstack([self.r, other.r]), mode="r")
        return _Triangle(self.centre, self.half_width, r)

    def settle(self, part: Part) -> Sequence[float]:
        if np.linalg.matrix_rank(self.r, rtol=1e-10) <= basis_size(part):
            raise InputError(
                f"{part.arguments[0].text} has too few distinct values for {part.text}."
            )
        mixing = np.linalg.inv(np.sign(np.diag(self.r))[:, None] * self.r)
        return self.centre, self.half_width, *mixing.ravel()


@dataclass(frozen=True)
class _Sample:
    """A whole column: quantiles have no smaller exact summary."""

    chunks: tuple[Array, ...]

    def __add__(self, other: "_Sample") -> "_Sample":
        return _Sample(self.chunks + other.chunks)

    def settle(self, part: Part) -> Sequence[float]:
        shares = np.linspace(0, 1, scaling_size(part))
        least, *inner, most = np.quantile(np.concatenate(self.chunks), shares)
        return _knots(part, least, inner, most)


def _knots(part: Part, least: float, inner: Sequence[float], most: float) -> Sequence[float]:
    return part.settings.get("lower_bound", least), *inner, part.settings.get("upper_bound", most)
