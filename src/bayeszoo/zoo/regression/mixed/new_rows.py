"""Which group each new row is taken to be in."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.core.errors import InputError, listing, unknown
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design, Grouping
from bayeszoo.data.formula.groups import NEW, NONE, Groups
from bayeszoo.zoo.command import PREDICT, Option

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

KINDS = ("known", "new", "population")
GROUPS = Option(
    "--groups",
    "With group terms: known takes each row's own group, which may be new; new takes every group "
    "as new; population sets the groups' effects to 0. [default: known]",
    "KIND",
    verbs=PREDICT,
)


def places_of(
    design: Design, known: Sequence[Groups], table: "Table", kind: str = "known"
) -> tuple[Array, tuple[str, ...]]:
    """Each row's group, `NEW` or `NONE`, shaped (grouping, row), and notes on what was assumed."""
    if kind not in KINDS:
        raise unknown("kind of groups", kind, KINDS)
    places = np.full((len(known), len(table)), NONE if kind == "population" else NEW)
    notes = []
    for grouping, groups, at in zip(design.groupings, known, places, strict=True):
        if kind == "known":
            notes += _find(grouping, groups, table, at)
    if notes and (places == NONE).all():
        notes[-1] = f"{notes[-1].rstrip('.')}: these predictions are for the population."
    for note in notes:
        table.add_note(note)
    return places, tuple(notes)


def _find(grouping: Grouping, known: Groups, table: "Table", places: Array) -> list[str]:
    try:
        gaps = table.gaps(grouping.columns)
    except InputError:
        places[:] = NONE
        return [f"The rows do not name their {grouping.name}, so its effects are taken as 0."]
    named = np.flatnonzero(~gaps)
    theirs, codes = Groups.of(grouping, table.take(named) if gaps.any() else table)
    found = known.places_of(theirs)
    places[named] = found[codes]
    strangers = [repr(theirs.names[i]) for i in np.flatnonzero(found == NEW)]
    if strangers := strangers + ["(blank)"] * bool(gaps.any()):
        return [
            f"The fit has not seen these of {grouping.name}, so each is taken as a new group: "
            f"{listing(strangers)}."
        ]
    return []
