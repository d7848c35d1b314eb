"""A generalised linear model's rows, as its PyMC twins take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayeszoo.core.quantities import Array
from bayeszoo.specs.mixed import Varying

LEAST_NU = 1.0
"""A Student-t's prior on nu is cut off here. Heavier tails would let any few rows be the fit."""

type Grouping = tuple[Varying, Array, Array]
"""With each row's group, and what the row multiplies that group's effects by."""


@dataclass(frozen=True, eq=False)
class Extras:
    """What rows may have besides predictors and outcomes. A row counts `weights` times.

    `working` has outcomes and their precisions, in a linear model that is roughly this one. Only
    the coordinates in which samplers move depend on it.
    """

    offsets: Array | None = None
    weights: Array | None = None
    groupings: Sequence[Grouping] = ()
    working: tuple[Array, Array] | None = None


NO_EXTRAS = Extras()
