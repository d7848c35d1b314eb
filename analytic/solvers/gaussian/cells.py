"""All that a regression with group effects needs of its rows: a few rows for each cell.

A cell is a combination of groups, one from each grouping. Rotating its rows changes no sum of
squares or products, and leaves at most one row for each column of effects. What the effects
cannot touch is pooled into one triangle.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeszoo.analytic.solvers.gaussian.statistics import counted, triangle_of
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.groups import distinct_rows

_SPENT = 1e-11  # of a column's length: what is left of it is rounding error


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows that stand in for the real ones, sorted by cell.

    Attributes
    ----------
    n
        The number of real rows, or the sum of their weights.
    places
        Each row's group in each grouping, shaped (grouping, row).
    Z, Xy
        What multiplies the effects, grouping after grouping, and the columns [X, y].
    within
        Further rows of [X, y], in which Z is 0.
    """

    n: float
    places: Array
    Z: Array
    Xy: Array
    within: Array

    @classmethod
    def of(cls, places: Array, Z: Array, Xy: Array, weights: Array | None = None) -> Self:
        cells, cell = distinct_rows(places)
        width, columns = Z.shape[1], np.vstack([Z.T, Xy.T], dtype=float)
        if weights is not None:
            columns *= np.sqrt(weights)

        def sums(values: Array) -> Array:
            return np.bincount(cell, values, len(cells))

        least, owners, rows = [_SPENT**2 * sums(z * z) for z in columns[:width]], [], []
        for a in range(width):  # Gram-Schmidt, in every cell at once
            squares = sums(columns[a] ** 2)
            kept = squares > least[a]
            unit = columns[a] * (kept / np.sqrt(np.where(kept, squares, 1.0)))[cell]
            row = np.zeros((np.count_nonzero(kept), len(columns)))
            for b in range(a, len(columns)):
                along = sums(unit * columns[b])
                columns[b] -= unit * along[cell]
                row[:, b] = along[kept]
            owners.append(np.flatnonzero(kept))
            rows.append(row)
        order = np.argsort(owner := np.concatenate(owners), kind="stable")
        effects, rest = np.hsplit(np.vstack(rows)[order], [width])
        n = len(cell) if weights is None else counted(weights.sum())
        return cls(n, cells[owner[order]].T, effects, rest, triangle_of(columns[width:].T))

    def moved(self, positions: Sequence[Array]) -> Self:
        """With each grouping's groups at these new positions."""
        pairs = zip(positions, self.places, strict=True)
        return replace(self, places=np.array([new[old] for new, old in pairs]))

    def merged(self, other: Self) -> Self:
        """Of both sets of rows, whose groups must be counted alike."""
        both = self.of(
            np.hstack([self.places, other.places]),
            np.vstack([self.Z, other.Z]),
            np.vstack([self.Xy, other.Xy]),
        )
        within = triangle_of(np.vstack([self.within, other.within, both.within]))
        return replace(both, n=counted(self.n + other.n), within=within)
