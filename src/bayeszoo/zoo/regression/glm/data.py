"""A regression's rows: reading them, and holding them while they are few."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from bayeszoo.analytic.parts.glm.prediction import Cases
from bayeszoo.analytic.solvers.glm.likelihood import Probe, Rows, Sums, measure
from bayeszoo.analytic.solvers.glm.mode import Subsample
from bayeszoo.core.errors import InputError
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.streaming import reduce_source
from bayeszoo.data.table import Table
from bayeszoo.zoo.regression.designs import new_rows
from bayeszoo.zoo.regression.glm.defaults import Sizes
from bayeszoo.zoo.regression.glm.outcomes import LARGEST_NUMBER, Outcome, new_trials, read_outcomes
from bayeszoo.zoo.regression.mixed.members import Members
from bayeszoo.zoo.regression.mixed.new_rows import places_of
from bayeszoo.zoo.regression.response import Kept

HELD_ROWS = 1_000_000
HELD_CELLS = 25_000_000
_LARGEST_LOG = 200.0


@dataclass(frozen=True, eq=False)
class Pass:
    """What one pass over a source gathers. `parts` is None if the rows are too many to hold."""

    outcome: Outcome
    row_count: int
    parts: tuple[Rows, ...] | None
    sizes: Sizes
    subsample: Subsample | None
    members: Members | None
    kept: Kept

    @classmethod
    def of_table(cls, design: Design, outcome: Outcome, table: Table, hold: bool = False) -> Self:
        table = _counting(design, table)
        outcome, bare = _bare_rows(design, outcome, table)
        parts = None
        if hold or _can_hold(len(table), len(design.names)):
            parts = (replace(bare, X=matrix.design_matrix(design, table)),)
        sizes, subsample = Sizes.of((), design), None
        for rows in parts or _blocks(design, table, bare):
            sizes += Sizes.of([rows], design)
            subsample = either_or_both(subsample, Subsample.of(rows))
        members = Members.of(design, table) if design.groupings else None
        kept = Kept.of(design, table)
        found = cls(outcome, len(table), parts, sizes, subsample, members, kept)
        return found._checked()

    def merged(self, other: Self) -> Self:
        row_count, parts = self.row_count + other.row_count, None
        if self.parts and other.parts and _can_hold(row_count, self.parts[0].width):
            parts = self.parts + other.parts
        return type(self)(
            self.outcome.merged(other.outcome),
            row_count,
            parts,
            self.sizes + other.sizes,
            either_or_both(self.subsample, other.subsample),
            either_or_both(self.members, other.members),
            self.kept + other.kept,
        )._checked()

    def _checked(self) -> Self:
        if self.parts is None and (self.members or self.outcome.family.shapes):
            kind = "group terms" if self.members else f"the {self.outcome.family.name} family"
            raise InputError(
                f"With {kind} all the rows are held, so the limit is {HELD_ROWS:,} of them and "
                f"{HELD_CELLS:,} numbers in their matrix. Count equal rows once, with a weight."
            )
        return self


def either_or_both[T: (Subsample, Members)](one: T | None, other: T | None) -> T | None:
    return one + other if one and other else one or other


def _can_hold(row_count: int, width: int) -> bool:
    return row_count <= HELD_ROWS and row_count * width <= HELD_CELLS


def _counting(design: Design, table: Table) -> Table:
    """The complete rows, less those of no weight."""
    table = table.complete(design.columns)
    weights = matrix.row_weights_of(design, table)
    return table if weights is None or weights.all() else table.take(np.flatnonzero(weights))


def _bare_rows(design: Design, outcome: Outcome, table: Table) -> tuple[Outcome, Rows]:
    """The labels as these rows leave them, and all of the rows but X."""
    outcome, y, trials = read_outcomes(design, outcome, table)
    offset, weights = _offsets(design, outcome, table), matrix.row_weights_of(design, table)
    weights = None if weights is None else weights.copy()
    return outcome, Rows(np.empty((len(y), 0)), y, trials, False, outcome.family, offset, weights)


def _offsets(design: Design, outcome: Outcome, table: Table) -> Array | None:
    if outcome.family.is_discrete:
        _check_exposures(design, table)
    offsets, is_log = matrix.offsets_of(design, table), outcome.family.is_discrete
    limit = _LARGEST_LOG if is_log else LARGEST_NUMBER
    if offsets is not None and (is_vast := abs(offsets) > limit).any():
        row = int(is_vast.argmax())
        hint = " It is added to a logarithm, so for an exposure t write offset(log(t))." * is_log
        raise InputError(f"{table.where(row)}: an offset of {offsets[row]:g} is too large.{hint}")
    return offsets


def _check_exposures(design: Design, table: Table) -> None:
    values = matrix.Values.of(design, table)
    for exposure in (part.arguments[0] for part in design.parsed.offsets if part.kind == "log"):
        if (is_empty := values.numbers(exposure) == 0).any():
            raise InputError(
                f"{table.where(int(is_empty.argmax()))}: the exposure {exposure.text} is 0, which "
                "has no logarithm. A row with no exposure says nothing of a rate, so leave it out."
            )


def _blocks(design: Design, table: Table, bare: Rows) -> Iterator[Rows]:
    return (replace(bare[rows], X=X) for rows, X in matrix.design_blocks(design, table))


def scan_source(
    design: Design, outcome: Outcome, source: Any, options: Options, probe: Probe
) -> Sums:
    """One pass of Newton's method over rows that are not held."""
    return reduce_source(partial(_measure_table, design, outcome, probe), add, source, options)


def _measure_table(design: Design, outcome: Outcome, probe: Probe, table: Table) -> Sums:
    table = _counting(design, table)
    blocks = _blocks(design, table, _bare_rows(design, outcome, table)[1])
    return reduce(add, (measure(rows, probe) for rows in blocks), Sums.zero(len(probe.w)))


def encode(
    design: Design,
    outcome: Outcome,
    groups: tuple[Groups, ...],
    provenance: Provenance,
    kind: str,
    data: Any,
) -> Cases:
    """Rows to predict, whose groups are taken as `kind` says."""
    table = new_rows(design, data, provenance)
    X, offsets = matrix.design_matrix(design, table), _offsets(design, outcome, table)
    if not groups:
        return Cases(X, new_trials(design, table), offsets)
    places, notes = places_of(design, groups, table, kind)
    return Cases(X, new_trials(design, table), offsets, places[0], notes)
