"""Roots of many increasing functions at once."""

from collections.abc import Callable

import numpy as np

from bayeszoo.core.quantities import Array


def newton(
    gap: Callable[[Array], tuple[Array, Array]],
    x: Array,
    lower: Array,
    upper: Array,
    enough: float = 1e-10,
) -> Array:
    """The roots of increasing functions, given values and slopes, never leaving the brackets.

    It stops once every step is under `enough`. A Newton step leaves about its own square.
    """
    for step in range(80):
        with np.errstate(all="ignore"):
            value, slope = gap(x)
            proposal = np.where(value == 0, x, x - value / slope)
        lower, upper = np.where(value < 0, x, lower), np.where(value > 0, x, upper)
        trusted = (proposal >= lower) & (proposal <= upper) & (step < 20)
        x, last = np.where(trusted, proposal, (lower + upper) / 2), x
        if not np.any(abs(x - last) > np.where(trusted, enough, 1e-10)):
            break
    return x


def first_float(has_passed: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    """The least float above `lower` that has passed, or else `upper`. It needs no slope or scale.

    Floats are in the order of their bits, so halving those takes 64 steps over any range.
    """
    low, high = (_in_order(np.array(x, dtype=float).view(np.int64)) for x in (lower, upper))
    while (is_open := low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        passed = has_passed(_in_order(middle).view(float))
        low = np.where(is_open & ~passed, middle, low)
        high = np.where(is_open & passed, middle, high)
    return _in_order(high).view(float)


def _in_order(bits: Array) -> Array:
    """From sign and size to two's complement, and back."""
    return np.where(bits < 0, -(bits & np.iinfo(np.int64).max), bits)
