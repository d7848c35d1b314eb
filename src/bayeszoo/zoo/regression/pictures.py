"""What the two regressions' pictures share: finding the predictors again, and a grid of them."""

from collections.abc import Mapping

import numpy as np

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design, columns_of
from bayeszoo.data.formula.matrix import design_matrix
from bayeszoo.data.table import Table

MOST_POINTS = 2000
_PROBES = np.array([[1.0, 2.0, 4.0, 7.0, 3.0], [5.0, 1.5, 6.0, 2.5, 9.0]])


def shown_rows(count: int) -> tuple[Array, str]:
    """Which rows to draw, and a caption if that is not all of them."""
    if count <= MOST_POINTS:
        return np.arange(count), ""
    rows = np.random.default_rng(0).choice(count, MOST_POINTS, replace=False)
    return rows, f" The points are a random {MOST_POINTS:,} of the {count:,} rows."


def encoded(design: Design, columns: Mapping[str, Array]) -> Array:
    return design_matrix(design, Table.of(dict(columns)))


def predictors_in(design: Design, X: Array) -> dict[str, Array]:
    """The one or two numeric predictors that made X, or nothing if they cannot be had back.

    A fit keeps only its matrix. But `x`, `scale(x)` and `poly(x, 3)` each leave a column that is
    a straight line in x, and `log(x)` one that is straight in its logarithm.
    """
    in_terms = columns_of(design.parsed.parts)  # and not only in an offset
    names, found = [name for name in design.predictors if name in in_terms], {}
    if len(names) > 2:
        return {}
    try:
        probed = encoded(design, dict(zip(names, _PROBES, strict=False))) if names else X
        for name, probe in zip(names, _PROBES, strict=False):
            for there, back in ((probe, np.positive), (np.log(probe), np.exp)):
                slopes, offsets = np.polyfit(there, probed, 1)
                miss = np.abs(np.outer(there, slopes) + offsets - probed).max(axis=0)
                is_straight = (miss < 1e-5 * np.abs(slopes)) & (np.ptp(probed, axis=0) > 0)
                if name not in found and is_straight.any():
                    column = is_straight.argmax()
                    found[name] = back((X[:, column] - offsets[column]) / slopes[column])
        if not found or len(found) < len(names) or not all(map(np.ptp, found.values())):
            return {}
        return found if np.allclose(encoded(design, found), X, rtol=1e-6, atol=1e-6) else {}
    except InputError:  # a factor, or a function that the probes lie outside of
        return {}


def grid_over(
    design: Design, predictors: Mapping[str, Array], count: int
) -> tuple[list[Array], Array]:
    """An axis for each predictor, a little past the data if the formula allows, and its matrix."""

    def attempt(margin: float) -> tuple[list[Array], Array]:
        axes = [
            np.linspace(x.min() - margin * np.ptp(x), x.max() + margin * np.ptp(x), count)
            for x in predictors.values()
        ]
        cells = (cell.ravel() for cell in np.meshgrid(*axes))
        return axes, encoded(design, dict(zip(predictors, cells, strict=True)))

    try:
        return attempt(0.05)
    except InputError:
        return attempt(0)
