"""A/B tests: a coin or a Poisson rate for each arm, under one prior."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.analytic.parts.arms import ArmsPosterior, together
from bayeszoo.core.errors import InputError
from bayeszoo.core.labels import Match, check_level_count, level_order, tidy
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array, Variable
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.formula.groups import Groups
from bayeszoo.zoo.accumulation import Fit, joined, of_other_columns, unmergeable
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import Accumulates, HasMLE, Saves, Simulates
from bayeszoo.zoo.entry import Entry

if TYPE_CHECKING:
    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved


@dataclass(frozen=True, eq=False)
class Split:
    """Rows split by the column `by`.

    `pooled` is the one-arm fit of them all, which knows how to read more. `totals` has a row for
    each arm: its heads and flips, or its events and exposure.
    """

    pooled: Any
    groups: Groups
    totals: Array
    by: str | None = None

    @classmethod
    def empty(cls, pooled: Fit, by: str | None) -> Self:
        return cls(pooled, _groups(()), np.zeros((0, 2)), by)


def _groups(names: Sequence[str], match: Match = Match.LOOSE) -> Groups:
    return Groups((tuple(names),), np.arange(len(names))[:, None], match)


class Arms(Entry[Split, Prior, ArmsPosterior], HasMLE, Simulates, Accumulates, Saves):
    """What a coin's and a rate's arms share. `key` names the variable, and `units` the totals."""

    key: str
    units: tuple[str, str]

    @abstractmethod
    def alone(self, count: int, size: float) -> Any:
        """The one-arm model of such totals."""

    @abstractmethod
    def rows_of(self, table: "Table") -> tuple[Any, Array, Array]:
        """The pooled fit of some complete rows, and the two totals of each row."""

    @abstractmethod
    def columns_in(self, table: "Table") -> list[str]:
        """Those that the pooled fit reads."""

    @classmethod
    def typed(cls, empty: Fit, totals: Mapping[Any, Sequence[Any]]) -> Self:
        """From each arm's two totals, under the prior of a one-arm model that has no data."""
        if not isinstance(totals, Mapping) or not totals:
            raise InputError(f"Give each arm's {' and '.join(cls.units)}, as {{'A': (40, 1000)}}.")
        check_level_count(len(totals), "The test")
        named = {tidy(str(name)): pair for name, pair in totals.items()}
        if len(named) < len(totals) or "" in named:
            raise InputError("Give each arm a name of its own.")
        names, blank = sorted(named, key=level_order), cls.of(Split.empty(empty, None), empty.prior)
        for name in names:
            try:
                if isinstance(named[name], str) or np.shape(named[name]) != (2,):
                    raise InputError(f"Give its {' and '.join(cls.units)}, not {named[name]!r}.")
                empty = empty.merged(blank.alone(*named[name]))  # type: ignore[attr-defined]
            except InputError as error:
                raise InputError(f"Arm {name}: {error}") from error
        rows = np.array([named[name] for name in names], dtype=float)
        return cls.of(Split(empty, _groups(names, Match.parting(names)), rows), empty.prior)

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.groups.names

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable(self.key, {"arm": self.names}),)

    @property
    def n(self) -> int:
        return self.data.pooled.n

    @property
    def priors(self) -> Mapping[str, str]:
        return {self.key: str(self.prior)}

    @property
    def notes(self) -> tuple[str, ...]:
        alone = f"There is only one arm, {self.names[0]}, so far." if len(self.names) == 1 else None
        return (*super().notes, alone) if alone else super().notes

    @property
    def _blank(self) -> Fit:
        return type(self.data.pooled)(prior=self.prior)

    def each(self) -> dict[str, Any]:
        """Each arm as a model of its own."""
        if not self.names:
            raise InputError("There are no rows, and so no arms.")
        rows = zip(self.names, self.data.totals.tolist(), strict=True)
        return {name: self.alone(int(count), size) for name, (count, size) in rows}

    def find_mle(self) -> Estimate:
        return together({name: arm.find_mle() for name, arm in self.each().items()})

    def conflicts(self) -> list[Conflict]:
        found = ((name, c) for name, arm in self.each().items() for c in arm.conflicts())
        return [replace(conflict, name=f"{self.key}[{name}]") for name, conflict in found]

    def with_totals(self, counts: Array) -> Self:
        sizes = self.data.totals[:, 1].tolist()
        totals = dict(zip(self.names, zip(counts.tolist(), sizes, strict=True), strict=True))
        return self.typed(self._blank, totals)

    def like(self, table: "Table") -> Self:
        if self.data.by is None:
            raise InputError(f"Name the column of arms with {setting('by')}.")
        by, columns = table.resolve(self.data.by), self.columns_in(table)
        if by in columns:
            raise InputError(f"{by!r} cannot hold both the arms and their outcomes.")
        table = table.complete([*columns, by])
        pooled, *rows = self.rows_of(table)
        codes, names = table.labels(by)
        totals = np.column_stack([np.bincount(codes, x, minlength=len(names)) for x in rows])
        return self.holding(Split(pooled, _groups(names, table.reading.match), totals, by))

    def merged(self, other: Self) -> Self:
        refuse_mixed(self, other)
        ours, theirs = self.data, other.data
        pooled = ours.pooled.merged(theirs.pooled)
        groups, our_places, their_places = ours.groups.merged(theirs.groups)
        totals = np.zeros((len(groups), 2))
        np.add.at(totals, np.r_[our_places, their_places], np.vstack([ours.totals, theirs.totals]))
        both = Split(pooled.holding(pooled.data), groups, totals, ours.by or theirs.by)
        return self.holding(both, *pooled.provenance.notes, *of_other_columns(ours.by, theirs.by))

    def update(
        self, data: Any = None, *, arms: Mapping[Any, Sequence[Any]] | None = None, **options: Any
    ) -> Self:
        """A new test that has also seen the rows of `data`, or more totals, of any arms."""
        more = self if arms is None else joined(self, self.typed(self._blank, arms))
        return more if data is None else Entry.update(more, data, **options)

    def reading(self, pooled: Fit, options: Options) -> Self:
        """This fit, looking for further rows where `pooled` and the options do."""
        return self.but(replace(self.data, pooled=pooled, by=options.get("by", self.data.by)))

    def state(self) -> dict[str, Any]:
        split = self.data
        arms = {"names": list(self.names), "match": int(split.groups.match), "by": split.by}
        return {"pooled": split.pooled.state(), "arms": arms | {"totals": split.totals.tolist()}}

    @classmethod
    def restored(cls, pooled: Fit, arms: "Saved") -> Self:
        names, match = arms.texts("names"), Match(arms.count("match"))
        if len(set(names)) < len(names) or Match.parting(names) > match:
            raise InputError("two arms have one name")
        totals = arms.numbers("totals", (len(names), 2), 0)
        fit = cls.of(
            Split(pooled, _groups(names, match), totals, arms.optional_text("by")), pooled.prior
        )
        sums = zip(totals.sum(axis=0), fit.pooled_totals, strict=True)
        if (totals[:, 0] % 1).any() or not all(math.isclose(*pair, rel_tol=1e-9) for pair in sums):
            raise InputError("its arms do not add up to its totals")
        if names:
            fit.each()  # which refuses totals that no arm can have
        return fit

    @property
    @abstractmethod
    def pooled_totals(self) -> tuple[float, float]: ...

    def __repr__(self) -> str:
        return super().__repr__().replace(": ", f": {len(self.names):,} arms, ", 1)


def refuse_mixed(one: Fit, other: Fit) -> None:
    if isinstance(one, Arms) != isinstance(other, Arms):
        raise unmergeable("one is split into arms, and the other is not")
