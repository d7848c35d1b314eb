"""Scrambled Sobol points.

Importing SciPy's takes longer than most integrals do. So in few dimensions the same points are
made here, and a test holds them to SciPy's.
"""

from functools import cache

import numpy as np

from bayeszoo.core.quantities import Array

SEED = 1763  # fixed, so that a reference is the same in every run

_BITS = 30
# From the second dimension on, a primitive polynomial and the first direction numbers, as found by
# Joe and Kuo (2008), "Constructing Sobol sequences with better two-dimensional projections".
_DIRECTIONS = (
    (3, 1), (7, 1, 3), (11, 1, 3, 1), (13, 1, 1, 1), (19, 1, 1, 3, 3), (25, 1, 3, 5, 13),
    (37, 1, 1, 5, 5, 17), (41, 1, 1, 5, 5, 5), (47, 1, 1, 7, 11, 19), (55, 1, 1, 5, 1, 1),
    (59, 1, 1, 1, 3, 11), (61, 1, 3, 5, 5, 31), (67, 1, 3, 3, 9, 7, 49),
    (91, 1, 1, 1, 15, 21, 21), (97, 1, 3, 1, 13, 27, 49), (103, 1, 1, 1, 15, 7, 5),
    (109, 1, 3, 1, 15, 13, 25), (115, 1, 1, 5, 5, 19, 61), (131, 1, 3, 7, 11, 23, 15, 103),
    (137, 1, 3, 7, 13, 13, 15, 69), (143, 1, 1, 3, 13, 7, 35, 63), (145, 1, 3, 5, 9, 1, 25, 53),
    (157, 1, 3, 1, 13, 9, 35, 107),
)  # fmt: skip


class Sobol:
    """Call it for the next points. Each is moved to the middle of its cell, so that none is 0."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        self._engine, self._done = None, 0
        if dimensions > len(_DIRECTIONS) + 1:
            from scipy.stats import qmc

            self._engine = qmc.Sobol(dimensions, rng=rng)
            return
        (rng,), powers = rng.spawn(1), 2 ** np.arange(_BITS)
        self._last = rng.integers(2, size=(dimensions, _BITS), dtype=np.uint32) @ powers
        # Matousek's scrambling: each digit is flipped by a random choice of those before it.
        flips = np.tril(rng.integers(2, size=(dimensions, _BITS, _BITS), dtype=np.uint32), -1)
        digits = np.array([_digits(axis) for axis in range(dimensions)])
        self._steps = ((digits + digits @ flips.swapaxes(1, 2)) % 2 @ powers[::-1]).T

    def __call__(self, count: int) -> Array:
        if self._engine is not None:
            return self._engine.random(count) + 2.0 ** -(_BITS + 1)
        # In Gray's order, a point differs from the last by the step of its number's lowest bit.
        numbers = np.arange(self._done + 1, self._done + count + 1)
        steps = self._steps[np.frexp(numbers & -numbers)[1] - 1]
        points = np.bitwise_xor.accumulate(np.vstack([self._last, steps]))
        self._done, self._last = self._done + count, points[-1]
        return (points[:-1] + 0.5) / 2**_BITS


@cache
def _digits(axis: int) -> Array:
    """One dimension's steps in binary, shaped (step, digit)."""
    polynomial, *numbers = _DIRECTIONS[axis - 1] if axis else (0, *[1] * _BITS)
    degree = len(numbers)
    while len(numbers) < _BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            number ^= (polynomial >> (degree - back) & 1) * numbers[-back] << back
        numbers.append(number)
    steps = np.array(numbers) << np.arange(_BITS)[::-1]
    return steps[:, None] >> np.arange(_BITS)[::-1] & 1
