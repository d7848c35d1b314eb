"""All that linear regression needs of its rows: a count and one triangular matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.linalg import lapack

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array

LARGEST_VALUE = 1e100  # squares and their sums must stay finite
_BLOCK_CELLS = 2**15  # a block of rows that stays in the processor's cache
_STRETCH_ROWS = 2**16
_GRAM_CONDITION = 300.0  # squared and times the machine epsilon, this is 2e-11


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sufficient statistics of rows (x, y).

    Attributes
    ----------
    n
        The number of rows or, if they have weights, the sum of those.
    origin
        A typical value of each column of [X, y]. Measuring from it keeps a large offset, such as
        a date, from costing digits.
    triangle
        R in the QR factorisation of [1, [X, y] - origin].
    """

    n: float
    origin: Array
    triangle: Array

    @classmethod
    def of(
        cls, X: Array, y: Array, weights: Array | None = None, *, add_intercept: bool = False
    ) -> Self:
        """Summarise rows in one pass, without copying them. Each counts `weights` times."""
        roots = None if weights is None else np.sqrt(weights)
        head = np.column_stack([X[:63], y[:63]]).astype(float)
        origin = np.sort(head, axis=0)[len(head) // 2] if len(y) else np.zeros(head.shape[1])
        triangle = np.zeros((len(origin) + 1,) * 2)
        is_tame = True  # until one stretch proves too ill-conditioned for the fast way
        with np.errstate(all="ignore"):
            for start in range(0, len(y), _STRETCH_ROWS):
                some = slice(start, start + _STRETCH_ROWS)
                rows = X[some], y[some], None if roots is None else roots[some], origin
                part = _by_cholesky(*rows) if is_tame else None
                is_tame = part is not None
                part = _by_householder(*rows) if part is None else part
                triangle = _stacked(triangle, part) if start else part
        if not (np.all(abs(triangle) < LARGEST_VALUE) and np.all(abs(origin) < LARGEST_VALUE)):
            raise InputError(f"The data must be finite and smaller than {LARGEST_VALUE:g}.")
        if add_intercept:
            origin = np.insert(origin, 0, 1.0)
            triangle = np.insert(np.insert(triangle, 1, 0.0, axis=0), 1, 0.0, axis=1)
        return cls(len(y) if weights is None else counted(weights.sum()), origin, triangle)

    def merged(self, other: Self) -> Self:
        """The statistics of both sets of rows."""
        if not self.n:
            return other
        moved = other.triangle.copy()
        moved[0, 1:] += moved[0, 0] * (other.origin - self.origin)
        return type(self)(counted(self.n + other.n), self.origin, _stacked(self.triangle, moved))

    @cached_property
    def rows(self) -> Array:
        """A few rows [X, y] with the same sums of squares and products as all the real ones."""
        rows = self.triangle[:, 1:].copy()
        rows[0] += self.triangle[0, 0] * self.origin
        return rows

    @property
    def means(self) -> Array:
        """Of each column of [X, y]."""
        return self.origin + self.triangle[0, 1:] / self.triangle[0, 0]

    @property
    def sds(self) -> Array:
        """Of each column of [X, y], dividing by n."""
        return column_norms(self.triangle[1:, 1:]) / math.sqrt(self.n)


def counted(total: float) -> float:
    """A sum of weights, as an int where it is whole but for rounding."""
    return round(total) if abs(total - round(total)) <= 1e-12 * total else float(total)


def column_norms(matrix: Array) -> Array:
    """Scaled first, so that no square overflows."""
    sizes = abs(matrix).max(axis=0, initial=1e-300)
    return sizes * np.sqrt(np.einsum("ij,ij->j", *[matrix / sizes] * 2))


def triangle_of(rows: Array) -> Array:
    """R in their QR factorisation, made square with rows of zeros."""
    triangle = np.zeros((rows.shape[1],) * 2)
    if len(rows := rows[rows.any(axis=1)]):
        triangle[: len(rows)] = np.linalg.qr(rows, mode="r")
    return triangle


def _stacked(triangle: Array, rows: Array) -> Array:
    """R of a triangle with further rows beneath it."""
    # With fewer rows than columns, LAPACK's update would grind through rounding error.
    if triangle.any(axis=1).sum() + rows.any(axis=1).sum() < len(triangle):
        return triangle_of(np.vstack([triangle, rows]))
    return lapack.dtpqrt(0, min(8, len(triangle)), triangle, rows)[0]


def _blocks(
    X: Array, y: Array, roots: Array | None, origin: Array, order: Literal["C", "F"]
) -> Iterator[Array]:
    """[1, [X, y] - origin] times the `roots`, a few rows at a time in one buffer."""
    width = len(origin) + 1
    height = max(_BLOCK_CELLS // width, 256)
    buffer = np.ones((min(height, len(y)), width), order=order)
    for start in range(0, len(y), height):
        block = buffer[: len(y) - start]
        np.subtract(X[start : start + height], origin[:-1], out=block[:, 1:-1])
        np.subtract(y[start : start + height], origin[-1], out=block[:, -1])
        yield block if roots is None else block * roots[start : start + height, None]


def _by_householder(X: Array, y: Array, roots: Array | None, origin: Array) -> Array:
    triangle = np.zeros((len(origin) + 1,) * 2, order="F")
    for block in _blocks(X, y, roots, origin, "F"):
        triangle = _stacked(triangle, block)
    return triangle


def _by_cholesky(X: Array, y: Array, roots: Array | None, origin: Array) -> Array | None:
    """The same triangle several times faster, or None where X'X would cost digits."""
    width = len(origin) + 1
    if len(y) < max(4096, 4 * width):
        return None
    gram = np.zeros((width, width))
    for block in _blocks(X, y, roots, origin, "F" if X.strides[0] < X.strides[1] else "C"):
        gram += block.T @ block
    # A column that never leaves its origin, as an intercept does not, stays exactly zero.
    still = np.flatnonzero(np.diag(gram) == 0)
    if any(np.any((y if j == width - 1 else X[:, j - 1]) != origin[j - 1]) for j in still):
        return None
    moving = np.flatnonzero(np.diag(gram))
    norms = np.sqrt(np.diag(gram)[moving])
    if not np.all((norms > 1 / LARGEST_VALUE) & (norms < LARGEST_VALUE)):
        return None
    correlations = gram[np.ix_(moving, moving)] / np.outer(norms, norms)
    eigenvalues = np.linalg.eigvalsh(correlations)
    if eigenvalues[0] * _GRAM_CONDITION**2 < eigenvalues[-1]:
        return None
    gram[np.ix_(moving, moving)] = np.linalg.cholesky(correlations, upper=True) * norms
    return gram
