"""The groups that rows fall in. Unlike a factor's levels they are not frozen: more may come."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.core.errors import InputError
from bayeszoo.core.labels import Match, label_key, merge_levels
from bayeszoo.core.limits import MOST_GROUPS
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Grouping

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

NEW, NONE = -1, -2
"""In place of a group's position: one that a fit has not seen, and none, whose effects are 0."""


@dataclass(frozen=True, eq=False)
class Groups:
    """One grouping's groups, in sorted order.

    Parameters
    ----------
    levels
        The labels of each of its columns.
    members
        Each group's position among those, shaped (group, column).
    match
        What told two labels apart when they were read.
    """

    levels: tuple[tuple[str, ...], ...]
    members: Array
    match: Match = Match.LOOSE

    @classmethod
    def of(cls, grouping: Grouping, table: "Table") -> tuple[Self, Array]:
        """The groups of some complete rows, and the position of each row's."""
        labels = (table.labels(column, most=MOST_GROUPS) for column in grouping.columns)
        codes, levels = zip(*labels, strict=True)
        members, places = distinct_rows(codes)
        return cls(levels, members, table.reading.match), places

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """`308`, or `A:b` for a grouping by two columns."""
        columns = zip(self.levels, self.members.T.tolist(), strict=True)
        labels = ([levels[code] for code in codes] for levels, codes in columns)
        names = tuple(map(":".join, zip(*labels, strict=True)))
        if len(set(names)) < len(names):
            name = Counter(names).most_common(1)[0][0]
            raise InputError(f"Two groups would be named {name!r}. Take the colon out of a label.")
        return names

    def merged(self, other: "Groups") -> tuple[Self, Array, Array]:
        """The groups of both, and the positions among them of these and of the other's."""
        if self.levels == other.levels and np.array_equal(self.members, other.members):
            return self, np.arange(len(self)), np.arange(len(self))
        match = max(self.match, other.match)
        pairs = zip(self.levels, other.levels, strict=True)
        levels = tuple(merge_levels(*pair, match=match, most=MOST_GROUPS) for pair in pairs)
        both = np.hstack([each._codes_in(levels, match) for each in (self, other)])
        members, places = distinct_rows(both)
        return type(self)(levels, members, match), places[: len(self)], places[len(self) :]

    def places_of(self, other: "Groups") -> Array:
        """The position here of each of the other's groups, or `NEW`."""
        known = {tuple(codes): place for place, codes in enumerate(self.members.tolist())}
        theirs = other._codes_in(self.levels, max(self.match, other.match)).T.tolist()
        return np.array([known.get(tuple(codes), NEW) for codes in theirs], np.intp)

    def state(self) -> dict[str, Any]:
        levels = [list(each) for each in self.levels]
        return {"levels": levels, "members": self.members.tolist(), "match": int(self.match)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], grouping: Grouping) -> Self:
        try:
            levels = tuple(tuple(each) for each in state["levels"])
            members = np.array(state["members"]).reshape(-1, len(grouping.columns))
            match, sizes = Match(state["match"]), [len(set(each)) for each in levels]
            is_sound = (
                all(isinstance(label, str) for each in levels for label in each)
                and sizes == [len(each) for each in levels]
                and len(levels) == len(grouping.columns)
                and (members.dtype.kind == "i" or not members.size)
                and ((members >= 0) & (members < sizes)).all()
                and len(np.unique(members, axis=0)) == len(members)
            )
        except (KeyError, TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise InputError(f"The saved groups of {grouping.name} are damaged.")
        return cls(levels, members.astype(np.intp), match)

    def _codes_in(self, levels: Sequence[Sequence[str]], match: Match) -> Array:
        """`members` by column, as positions among other levels, with -1 for a stranger."""
        columns = []
        for mine, theirs, codes in zip(self.levels, levels, self.members.T, strict=True):
            index = {label: place for place, label in enumerate(theirs)}
            if not index.keys() >= set(mine):  # else no spelling needs forgiving, which is slow
                keys = {label_key(label, match): place for label, place in index.items()}
                index = {label: keys.get(label_key(label, match), -1) for label in mine}
            columns.append(np.array([index[label] for label in mine], np.intp)[codes])
        return np.array(columns)


def distinct_rows(columns: Sequence[Array] | Array) -> tuple[Array, Array]:
    """The distinct rows of some columns of codes, sorted, and each row's position among them."""
    places = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        keys = places * (int(codes.max(initial=0)) + 1) + codes
        if keys.max(initial=0) < 4 * len(keys):  # then counting is quicker than sorting
            places = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        else:
            places = np.unique(keys, return_inverse=True)[1]
    members = np.empty((int(places.max(initial=-1)) + 1, len(columns)), np.intp)
    members[places] = np.transpose(columns)
    return members, places
