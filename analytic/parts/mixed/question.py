"""What a linear mixed model is asked: its data and priors, and linear functions of its unknowns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeszoo.analytic.solvers.gaussian.cells import Cells
from bayeszoo.analytic.solvers.gaussian.grouped import Layout, Precision
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.data.formula.groups import NEW, NONE
from bayeszoo.specs.mixed import Varying


@dataclass(frozen=True, eq=False)
class Lines:
    """For each row, offset + X w + Z u.

    `places`, shaped (grouping, row), has each row's group: a position, `NEW` or `NONE`.
    `notes` say what was assumed of those. `shares`, shaped (effect, row), can take their place, to
    weigh the effects of any groups at all.
    """

    X: Array
    Z: Array
    places: Array
    offsets: Array
    notes: tuple[str, ...] = ()
    shares: Array | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.X[rows], self.Z[rows], self.places[:, rows], self.offsets[rows])


@dataclass(frozen=True, eq=False)
class MixedRegression:
    """`encode` turns users' rows, and which `groups` to take for them, into lines."""

    cells: Cells
    names: Sequence[str]
    priors: Sequence[Prior]
    noise: Prior
    groupings: Sequence[Varying]
    encode: Callable[[str], Callable[[Any], Lines]] | None = None

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return (
            Variable("w", {"term": self.names}),
            *(variable for each in self.groupings for variable in each.spreads),
            *[Variable("sigma")] * (self.noise.family != "known"),
            *(each.u for each in self.groupings),
        )

    @property
    def taus(self) -> list[Prior]:
        return [tau for each in self.groupings for tau in each.prior.taus]

    @property
    def is_proper(self) -> bool:
        return all(prior.parameters for prior in (*self.priors, *self.taus, self.noise))

    @cached_property
    def layout(self) -> Layout:
        widths = tuple(len(each.effects) for each in self.groupings)
        starts = zip(np.cumsum([0, *widths]).tolist(), self.groupings, strict=False)
        sets = tuple(tuple(at + i for i in run) for at, each in starts for run in each.sets)
        return Layout(tuple(len(each.groups) for each in self.groupings), widths, sets)

    @cached_property
    def precision(self) -> Precision:
        return Precision(self.cells, self.layout)

    def of_weights(self, X: Array) -> Lines:
        places = np.full((len(self.groupings), len(X)), NONE)
        return Lines(X, np.zeros((len(X), self.cells.Z.shape[1])), places, np.zeros(len(X)))

    def of_effects(self, grouping: int, positions: Array) -> Lines:
        """Some of one grouping's effects, counted group by group."""
        lines, layout = self.of_weights(np.zeros((len(positions), len(self.names)))), self.layout
        lines.places[grouping], effects = np.divmod(positions, layout.widths[grouping])
        lines.Z[np.arange(len(positions)), layout.columns[grouping].start + effects] = 1.0
        return lines

    def by_grouping(self, effects: Array) -> dict[str, Array]:
        """Each grouping's u, from all the effects along the last axis."""
        pairs = zip(self.groupings, self.layout.spans, strict=True)
        return {g.u.key: effects[..., s].reshape(*effects.shape[:-1], *g.u.shape) for g, s in pairs}

    def values(self, lines: Lines, points: Point) -> Array:
        """At some points, shaped (point, row). A group that is `NEW` adds nothing."""
        total = points["w"] @ lines.X.T + lines.offsets
        for each, columns, at in zip(
            self.groupings, self.layout.columns, lines.places, strict=True
        ):
            known = lines.Z[:, columns] * ((at != NEW) & (at != NONE))[:, None]
            for effect, z in enumerate(known.T):
                total += points[each.u.key][..., np.maximum(at, 0), effect] * z
        return total
