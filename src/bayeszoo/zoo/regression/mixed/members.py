"""The groups that a regression's rows fall in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from bayeszoo.core.errors import listing
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import setting
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.groups import Groups

if TYPE_CHECKING:
    from bayeszoo.data.table import Table


@dataclass(frozen=True, eq=False)
class Members:
    """Each row's group, shaped (grouping, row), and what it multiplies the groups' effects by."""

    groups: tuple[Groups, ...]
    places: Array
    Z: Array

    @classmethod
    def of(cls, design: Design, table: "Table") -> Self:
        groups, places = zip(*(Groups.of(each, table) for each in design.groupings), strict=True)
        Z = np.hstack([matrix.effects_matrix(design, each, table) for each in design.groupings])
        return cls(groups, np.array(places), Z)

    def __add__(self, other: "Members") -> "Members":
        pairs = zip(self.groups, other.groups, strict=True)
        groups, mine, theirs = zip(*(a.merged(b) for a, b in pairs), strict=True)
        moved = zip(mine, self.places, theirs, other.places, strict=True)
        places = np.array([np.append(first[i], second[j]) for first, i, second, j in moved])
        return Members(groups, places, np.vstack([self.Z, other.Z]))

    def columns(self, design: Design) -> list[Array]:
        """Z, grouping by grouping."""
        ends = np.cumsum([len(each.effects) for each in design.groupings])
        return np.split(self.Z, ends[:-1], axis=1)


def sizes_note(design: Design, groups: Sequence[Groups]) -> str:
    pairs = zip(design.groupings, groups, strict=True)
    sizes = listing(f"{each.name} has {len(own):,} groups" for each, own in pairs)
    asked = setting("quantities", [f"u_{each.name}" for each in design.groupings])
    return f"{sizes}. For the effects of each, ask for {asked}."
