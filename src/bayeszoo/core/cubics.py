"""A cubic between two points. SciPy's splines would take longer to import than to use."""

from bayeszoo.core.quantities import Array


def hermite(fraction: Array, rise: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """The cubic from 0 to `rise` with these slopes at its ends: its value and its slope."""
    square, cube = 3 * rise - 2 * left - right, left + right - 2 * rise
    value = fraction * (left + fraction * (square + fraction * cube))
    return value, left + fraction * (2 * square + 3 * fraction * cube)
