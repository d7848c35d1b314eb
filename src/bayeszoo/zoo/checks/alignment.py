"""Making rivals' densities comparable: the same outcomes, in the same rows, on the same scale."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.core.errors import BayeszooError, InputError
from bayeszoo.core.labels import fold
from bayeszoo.core.quantities import Array
from bayeszoo.data.columns import NumberColumn, Reading
from bayeszoo.data.formula.design import columns_of
from bayeszoo.data.formula.matrix import numeric_response
from bayeszoo.data.table import Table
from bayeszoo.zoo.checks.loo import LeftOut
from bayeszoo.zoo.checks.rows import Rows
from bayeszoo.zoo.contract import Accumulates, Model
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.wording import joined


class Seen(NamedTuple):
    y: Array
    weights: Array
    is_count: bool


@dataclass(frozen=True, eq=False)
class Rival:
    """`rows` are a regression's. `y` and `log_slopes` take its response back to a column."""

    model: Model[Any]
    rows: Rows | None
    y: Array | None = None
    log_slopes: Array | None = None

    def rescaled(self, found: LeftOut) -> LeftOut:
        if self.y is None or self.log_slopes is None:
            return found
        return replace(found, y=self.y, densities=found.densities + self.log_slopes)

    @property
    def log_jacobian(self) -> float:
        if self.rows is None or self.log_slopes is None:
            return 0.0
        return float(self.rows.weights @ self.log_slopes)


@contextmanager
def naming(rival: str) -> Iterator[None]:
    """Say which of several models an error is about."""
    try:
        yield
    except BayeszooError as error:
        error.args = (f"For {rival!r}: {error}",)
        raise


def aligned(rivals: Mapping[str, Rival]) -> tuple[dict[str, Rival], list[str]]:
    """The rivals, mended where they can be, and what was done to them."""
    mended = dict(rivals)
    notes: list[str] = []
    rows = {name: each.rows for name, each in rivals.items() if each.rows is not None}
    if len(rows) < max(len(rivals), 2):
        return mended, notes
    _refuse_mixed_kinds({name: each.family.is_count for name, each in rows.items()})
    if (shared := _shared_rows(rivals, rows)) is not None:
        for name, own in rows.items():
            if len(own) > len(shared):
                model = rivals[name].model
                assert isinstance(model, Accumulates)
                table = own.table.take(np.flatnonzero(np.isin(own.numbers, shared)))
                refit = model.like(table)
                rows[name] = Rows.of(own.response, table, refit.variables)
                mended[name] = Rival(refit, rows[name])
        notes.append(
            f"The models lost different rows to missing values, so here all are fitted to the "
            f"{len(shared):,} that they share."
        )
    first, *others = rows.values()
    if not all(_are_equal(first.y, each.y) for each in others) and (column := _outcome_of(rows)):
        for label, own in rows.items():
            y, log_slopes = _on_own_scale(own, column)
            mended[label] = replace(mended[label], y=y, log_slopes=log_slopes)
        notes.append(f"Every density is taken back to the scale of {column}, by its Jacobian.")
    return mended, notes


def refuse_unlike(found: Mapping[str, Seen]) -> None:
    _refuse_mixed_kinds({name: each.is_count for name, each in found.items()})
    (name, first), *others = found.items()
    for rival, other in others:
        if len(first.y) != len(other.y):
            cause = f"they have {len(first.y):,} and {len(other.y):,} rows"
        elif not _are_equal(first.y, other.y):
            is_shuffled = _are_equal(np.sort(first.y), np.sort(other.y))
            cause = "theirs come in different orders" if is_shuffled else "theirs differ"
        elif not _are_equal(first.weights, other.weights):
            cause = "their rows' weights differ"
        else:
            continue
        raise InputError(
            f"{name!r} and {rival!r} cannot be compared: that needs the same outcomes in the same "
            f"rows, and {cause}."
        )


def _refuse_mixed_kinds(is_count: Mapping[str, bool]) -> None:
    kinds = {kind: name for name, kind in is_count.items()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]!r} gives each outcome a probability and {kinds[False]!r} a density, "
            "which cannot be compared. Set counts against counts, as poisson against "
            "negative-binomial, or measurements against measurements, as normal against student-t."
        )


def _are_equal(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    tolerance = 1e-9 * np.ptp(one) + 1e-14 * abs(one).max()
    return bool((abs(one - other) <= tolerance).all())


def _shared_rows(rivals: Mapping[str, Rival], rows: Mapping[str, Rows]) -> Array | None:
    """The numbers of the rows that all have, if they took different rows of one table."""
    first, *others = numbers = [each.numbers for each in rows.values()]
    sources = {origin.source for each in rows.values() for origin in each.table.origins}
    models = [each.model for each in rivals.values()]
    sizes = {
        len(own) + sum(dropped.rows for dropped in model.provenance.dropped)
        for model, own in zip(models, rows.values(), strict=True)
        if isinstance(model, Entry)
    }
    if (
        all(np.array_equal(first, each) for each in others)
        or len(sources) > 1
        or not any(isinstance(model, Entry) and model.provenance.dropped for model in models)
        or (len(sizes) > 1 and all(each.design.row_weights is None for each in rows.values()))
        or not all((np.diff(each) > 0).all() for each in numbers)
    ):
        return None
    shared = reduce(np.intersect1d, numbers)
    return shared if len(shared) else None


def _outcome_of(rows: Mapping[str, Rows]) -> str | None:
    """The column that is in every response and that no model is given, if they are measurements."""
    first, *others = (columns_of([each.design.parsed.response]) for each in rows.values())
    given = {fold(name) for each in rows.values() for name in each.design.predictors}
    shared = [c for c in first if all(fold(c) in map(fold, each) for each in others)]
    shared = [column for column in shared if fold(column) not in given]
    if not shared or any(each.family.is_count for each in rows.values()):
        return None
    if len(shared) > 1 and len({len(each) for each in rows.values()}) == 1:
        _refuse_ambiguous(rows, shared)
    return shared[0]


def _refuse_ambiguous(rows: Mapping[str, Rows], columns: Sequence[str]) -> None:
    """a / b and log(a / b) compare alike whichever is predicted, but a - b and a / b do not."""
    gaps = {}
    for column in columns:
        with suppress(InputError):
            logs = [_on_own_scale(each, column)[1] for each in rows.values()]
            gaps[column] = np.diff(logs, axis=0)
    if not all(np.allclose(a, b, rtol=0, atol=1e-4) for a, b in pairwise(gaps.values())):
        raise InputError(
            f"The responses are made of {joined(gaps)}, and the comparison depends on which of "
            "those is predicted. Make the one that is known a predictor in some model, or add a "
            "rival whose response is the other alone."
        )


def _on_own_scale(rows: Rows, column: str) -> tuple[Array, Array]:
    """The column, and the log of the response's slope in it."""
    table, design = rows.table, rows.design
    y = table.numbers(column)
    if design.parsed.response.kind == "column":
        return y, np.zeros(len(y))

    def response(values: Array) -> Array:
        cells = dict(zip(table.columns, table.cells, strict=True))
        cells[table.resolve(column)] = NumberColumn(values, Reading())
        return numeric_response(design, Table(list(cells.items()), table.origins, table.reading))

    spread = np.ptp(y) or 1.0
    step = 1e-5 * np.where(y == 0, spread, np.minimum(abs(y), spread))
    try:
        slopes, finer = (
            (response(y + h) - response(y - h)) / ((y + h) - (y - h)) for h in (step, step / 4)
        )
    except InputError:
        slopes = finer = 0 * y
    is_monotone = (slopes > 0).all() or (slopes < 0).all()
    if not is_monotone or not np.allclose(slopes, finer, rtol=1e-3, atol=0):
        raise InputError(
            f"{design.response} is not a smooth one-to-one function of {column} at every row, so "
            "its density cannot be compared with the others'."
        )
    return y, np.log(abs(slopes))
