"""What the entries that take a formula share: designs, array input and new rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.core.errors import InputError, UnsupportedError, listing
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.algebra import MAX_COLUMNS
from bayeszoo.data.formula.design import Design, columns_of
from bayeszoo.data.predicting import NewRows

if TYPE_CHECKING:
    from bayeszoo.data.table import Table


def design_for(
    formula: str, first: "Table", source: Any, options: Options, weights: str | None = None
) -> Design:
    """The design over all the rows of `source`, whose first chunk is `first`."""
    from bayeszoo.data.formula.learning import learn_design
    from bayeszoo.data.streaming import reduce_source

    over_all = partial(reduce_source, source=source, options=options)
    return learn_design(formula, first, over_all, weights, is_plain=False)


def check_unweighted(design: Design, purpose: str) -> None:
    if design.row_weights is not None:
        raise UnsupportedError(
            f"{purpose} needs each observation in a row of its own, and these rows have weights."
        )


def checked_arrays(
    X: ArrayLike, y: ArrayLike, names: Sequence[str] | None, intercept: bool
) -> tuple[Design, Array, Array]:
    """A design for arrays, X as floats and y as a vector of whatever it holds.

    An X of floats is not copied, so the intercept's column of ones is not added to it.
    """
    if names is None and hasattr(X, "columns"):
        names = list(X.columns)
    matrix = checked_matrix(X)
    response = np.asarray(y)
    if response.shape not in ((len(matrix),), (len(matrix), 1)):
        raise InputError(
            f"y must hold one value for each of X's {len(matrix):,} rows, but its shape is "
            f"{response.shape}."
        )
    if np.ma.is_masked(y):
        raise InputError("y has masked values. Leave those rows out.")
    width = matrix.shape[1]
    if names is None:
        names = [f"x{i + 1}" for i in range(width)]
    if isinstance(names, str) or len(names) != width:
        raise InputError(f"names must be a list with one name for each of X's {width} columns.")
    names, outcome = [str(name) for name in names], "y"
    while outcome in names:
        outcome += "_"
    if not (width or intercept):
        raise InputError("X has no columns and there is no intercept, so there are no weights.")
    design = Design.of_columns(names, intercept=intercept, response=outcome)
    return design, matrix, response.reshape(-1)


def with_row_weights(
    design: Design, weights: ArrayLike | None, rows: int
) -> tuple[Design, Array | None]:
    """For arrays: the design with a name for its row weights, and those weights, checked."""
    if weights is None:
        return design, None
    from bayeszoo.data.formula.matrix import row_weights_of
    from bayeszoo.data.table import Table

    if np.shape(weights) != (rows,):
        raise InputError(f"weights must be shaped ({rows},), not {np.shape(weights)}.")
    name = "weights"
    while name in design.columns:
        name += "_"
    design = replace(design, row_weights=name)
    return design, row_weights_of(design, Table.of({name: np.array(weights)}))


def checked_matrix(X: ArrayLike) -> Array:
    """X as a matrix of finite floats. A vector is one column."""
    try:
        if np.iscomplexobj(X) or np.ma.is_masked(X) or np.asarray(X).dtype.kind in "mM":
            raise TypeError
        matrix = np.asarray(X, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "X must be a dense array of real numbers. For factors, use a formula and a data frame."
        ) from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"X must be shaped (rows, columns), not {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {matrix.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}.")
    with np.errstate(all="ignore"):
        bad = ~np.isfinite(matrix @ np.full(matrix.shape[1], 0.5 / MAX_COLUMNS))
    if bad.any():
        row = int(np.argmax(bad))
        column = int(np.argmin(np.isfinite(matrix[row])))
        raise InputError(f"X[{row}, {column}] is {matrix[row, column]}, not a finite number.")
    return matrix


def rows_to_predict[T](
    encode: Callable[[Any], T], design: Design, provenance: Provenance, *, of_numbers: bool = True
) -> NewRows[T]:
    """`of_numbers` says that the predictions are values of the response, and not chances."""
    response, notes = design.parsed.response, []
    if of_numbers and response.kind != "column":
        inner = listing(columns_of([response]))
        notes.append(f"These predictions are on the scale of {response.text}, not of {inner}.")
    return NewRows(encode, design.predictors, provenance.for_new_rows(), tuple(notes))


def new_rows(design: Design, data: Any, provenance: Provenance) -> "Table":
    """Rows to predict, from a table, its path, or an array with a column for each predictor."""
    from bayeszoo.data.reader import read_table

    if isinstance(data, np.ndarray | list | tuple):
        matrix, columns = checked_matrix(data), design.predictors
        if matrix.shape[1] != len(columns):
            raise InputError(
                f"The new X must be shaped (rows, {len(columns)}), not {np.shape(data)}."
            )
        data = dict(zip(columns, matrix.T, strict=True))
    return read_table(data, provenance.for_new_rows())
