"""Group effects summed out of a regression, at many values of their covariance at once.

With u = L s, for independent s of the noise's variance, the outcomes have the covariance
sigma² V, where V = I + Z L L' Z'. The weights need only log |V| and [X, y]' V⁻¹ [X, y], which
follow from a sparse factor of M = I + L' Z' Z L (Bates, Mächler, Bolker and Walker 2015).

`roots` holds L for one group of every grouping, shaped (effect, effect, node).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.analytic.solvers.gaussian.cells import Cells
from bayeszoo.core.quantities import Array

if TYPE_CHECKING:
    from bayeszoo.analytic.solvers.gaussian.block import Factor

_MOST_POOLED_CELLS = 2**24
_CACHED_CELLS = 2**16


@dataclass(frozen=True)
class Layout:
    """How the effects are counted: grouping by grouping, and in each, group by group.

    `sets` has the columns of Z that are correlated, over all groupings.
    """

    counts: tuple[int, ...]
    widths: tuple[int, ...]
    sets: tuple[tuple[int, ...], ...]

    @cached_property
    def columns(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.widths)])]

    @cached_property
    def spans(self) -> list[slice]:
        sizes = (count * width for count, width in zip(self.counts, self.widths, strict=True))
        return [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]

    @property
    def size(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def owners(self) -> Array:
        """The grouping of each column of Z."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @cached_property
    def entries(self) -> list[tuple[int, int]]:
        """Where L is not 0."""
        return [(i, j) for each in self.sets for j, i in combinations_with_replacement(each, 2)]

    def positions(self, places: Array) -> Array:
        """The effect that each column of each row multiplies, shaped (column, row)."""
        parts = zip(self.spans, self.widths, places, strict=True)
        return np.vstack([s.start + at * q + np.arange(q)[:, None] for s, q, at in parts])

    def times(self, roots: Array, vectors: Array) -> Array:
        """L v, for vectors shaped (effect, any, node)."""
        parts = []
        for span, columns, count in zip(self.spans, self.columns, self.counts, strict=True):
            part = vectors[span].reshape(count, -1, *vectors.shape[1:])
            parts.append(np.einsum("ijm,gjam->giam", roots[columns, columns], part))
        return np.vstack([part.reshape(-1, *part.shape[2:]) for part in parts])


class Precision:
    """M, whose pattern also holds the pairs of effects that meet in some `further` rows."""

    def __init__(self, cells: Cells, layout: Layout, further: Array | None = None) -> None:
        from scipy import sparse

        from bayeszoo.analytic.solvers.gaussian.block import Pattern

        self.cells, self.layout = cells, layout
        positions, rows = layout.positions(cells.places), np.arange(len(cells.Z))

        def column(values: Array, where: Array) -> Any:
            return sparse.csr_array((values, (rows, where)), shape=(len(rows), layout.size))

        parts = [column(cells.Z[:, i], positions[j]) for i, j in layout.entries]
        self._first, self._second = np.tril_indices(len(parts))
        matrices = []
        for a, b in zip(self._first, self._second, strict=True):
            product = parts[a].T @ parts[b]
            matrices.append(product if a == b else product + product.T)
        self.Z: Any = sum(map(column, cells.Z.T, positions))
        i, j = self._meeting(np.hstack([cells.places, *([] if further is None else [further])]))
        held = sparse.coo_array((np.zeros(len(i)), (i, j)), shape=(layout.size,) * 2)
        self.pattern, self._mix = Pattern.of([*matrices, sparse.eye_array(layout.size), held])

    def holding(self, places: Array) -> "Precision":
        """One whose covariances reach all the effects of each of these rows."""
        is_held = self.pattern.holds(*self._meeting(places)).all()
        return self if is_held else Precision(self.cells, self.layout, places)

    def factor(self, roots: Array) -> "Factor":
        free = roots[tuple(np.transpose(self.layout.entries))]
        products = np.vstack([free[self._first] * free[self._second], np.ones((2, free.shape[1]))])
        return self.pattern.factor(self._mix @ products)

    def pulls(self, roots: Array, sums: Array) -> Array:
        """L' times the columns of `sums`, shaped (effect, column, node)."""
        vectors = np.broadcast_to(sums[..., None], (*sums.shape, roots.shape[2]))
        return self.layout.times(roots.swapaxes(0, 1), vectors)

    def _meeting(self, places: Array) -> tuple[Array, Array]:
        """The pairs of effects in these rows, the later first. A place of -1 is no group."""
        positions, is_there = self.layout.positions(places), places[self.layout.owners] >= 0
        i, j = np.tril_indices(len(positions))
        both = is_there[i] & is_there[j]
        return positions[i][both], positions[j][both]


class Reduction:
    """From roots to log |V|, the products of some columns under V⁻¹, and what rounding may cost.

    Attributes
    ----------
    nanoseconds, batch
        About how long a node takes, and how many to give at once.
    """

    nanoseconds: float
    batch: int

    def __call__(self, roots: Array) -> tuple[Array, Array, Array]:
        """Shaped (node,), (column, column, node) and (node,).

        The last is how much larger than 1 the numbers are from which a pivot near 1 is left.
        """
        raise NotImplementedError


class Sparse(Reduction):
    """For any groupings."""

    def __init__(self, precision: Precision, columns: Array) -> None:
        self._precision, self._sums = precision, precision.Z.T @ columns
        self._gram, self._sizes = columns.T @ columns, precision.cells.Z.T @ precision.cells.Z
        cost, width = precision.pattern.cost, columns.shape[1]
        self.nanoseconds = cost.nanoseconds + width * (cost.cells + len(self._sums) * (20 + width))
        self.batch = max(1, min(precision.pattern.batch, 2**21 // self._sums.size))

    def __call__(self, roots: Array) -> tuple[Array, Array, Array]:
        from bayeszoo.analytic.solvers.gaussian.factors import products

        factor = self._precision.factor(roots)
        white = factor.whiten(self._precision.pulls(roots, self._sums))
        sizes = np.einsum("ijm,ii->m", roots**2, self._sizes)
        return factor.log_determinant, self._gram[..., None] - products(white, white), sizes


class Pooled(Reduction):
    """For one grouping. V is then in blocks, which groups of one design share, as sizes do."""

    def __init__(self, designs: Array, kind: Array, columns: Array) -> None:
        """`designs` is shaped (kind, row, effect), and `columns` (group, row, column)."""
        kinds, q, width = len(designs), *columns.shape[1:]
        self._counts, self._width = np.bincount(kind).astype(float), width
        self._pairs = pairs = [(a, b) for a in range(q) for b in range(a + 1)]
        self._sizes = np.square(designs).sum(axis=1).max(axis=0) * (q > 1)
        self._designs = [np.einsum("ki,kj->kij", designs[:, a], designs[:, b]) for a, b in pairs]
        self._products = np.zeros((len(pairs), width, width, kinds))
        for products, (a, b) in zip(self._products, pairs, strict=True):
            for i, j in zip(*np.tril_indices(width), strict=True):
                terms = columns[:, a, i] * columns[:, b, j] + columns[:, b, i] * columns[:, a, j]
                products[i, j] = products[j, i] = np.bincount(kind, terms) / (1 + (a == b))
        self.nanoseconds = kinds * (6 + 2 * q**3 + len(pairs) * width**2 / 8) + 10 * width**2
        self.batch = max(16, _CACHED_CELLS // (kinds + width**2))

    @classmethod
    def of(cls, cells: Cells, count: int, columns: Array) -> "Pooled | None":
        """None if its tables would be too large."""
        q, (group,) = cells.Z.shape[1], cells.places
        row = np.arange(len(group)) - np.searchsorted(group, group)
        designs, held = np.zeros((count, q, q)), np.zeros((count, q, columns.shape[1]))
        designs[group, row], held[group, row] = cells.Z, columns
        # Rows in another order leave other last digits, which must not make another kind.
        digits, powers = np.frexp(designs)
        seen = abs(designs) > 1e-14 * np.linalg.norm(designs, axis=1, keepdims=True)
        keys = np.ldexp(np.round(digits * 2**44) * seen, powers) + 0.0
        _, first, kind = np.unique(keys.reshape(count, -1), True, True, axis=0)
        if len(first) * (q * columns.shape[1]) ** 2 > _MOST_POOLED_CELLS:
            return None
        return cls(designs[first], kind.ravel(), held)

    def __call__(self, roots: Array) -> tuple[Array, Array, Array]:
        count, covariance = roots.shape[2], np.einsum("ikm,jkm->ijm", roots, roots)
        flat = covariance.reshape(-1, count)
        blocks = {
            pair: designs.reshape(len(designs), -1) @ flat + (pair[0] == pair[1])
            for pair, designs in zip(self._pairs, self._designs, strict=True)
        }
        determinants = _invert(blocks, len(roots))
        gram = -sum(
            products.reshape(self._width**2, -1) @ blocks[pair]
            for pair, products in zip(self._pairs, self._products, strict=True)
        )
        sizes = np.einsum("iim,i->m", covariance, self._sizes) * self._counts.sum()
        return (
            self._counts @ np.log(determinants),
            np.reshape(gram, (self._width, -1, count)),
            sizes,
        )


def _invert(lower: dict[tuple[int, int], Array], size: int) -> Array:
    """Sweep many small symmetric matrices into minus their inverses. Gives their determinants."""
    determinants = np.ones(())
    for k in range(size):
        determinants, scale = determinants * lower[k, k], 1 / lower[k, k]
        others: Sequence[int] = [i for i in range(size) if i != k]
        column = {i: lower[max(i, k), min(i, k)] for i in others}
        for i in others:
            lower[max(i, k), min(i, k)] = scaled = column[i] * scale
            for j in (j for j in others if j <= i):
                lower[i, j] = lower[i, j] - scaled * column[j]
        lower[k, k] = -scale
    return determinants
