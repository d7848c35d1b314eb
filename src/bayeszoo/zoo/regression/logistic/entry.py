"""Logistic regression: the binomial `GLM`, which also takes arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from bayeszoo.analytic.solvers.glm.families import BINOMIAL
from bayeszoo.core.errors import InputError
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.syntax import quoted
from bayeszoo.zoo.regression.designs import checked_arrays, with_row_weights
from bayeszoo.zoo.regression.glm.contents import Contents, Seen
from bayeszoo.zoo.regression.glm.data import HELD_CELLS
from bayeszoo.zoo.regression.glm.defaults import Sizes
from bayeszoo.zoo.regression.glm.entry import GLM
from bayeszoo.zoo.regression.glm.outcomes import array_rows
from bayeszoo.zoo.regression.glm.priors import Given
from bayeszoo.zoo.regression.response import Kept
from bayeszoo.zoo.regression.weight_priors import WeightPriors
from bayeszoo.zoo.table_options import checked_table_options


class Logistic(GLM):
    """Logistic regression: `y ~ Bernoulli(expit(X @ w))`.

    The posterior has no closed form. `exact()` integrates it numerically and states its error, or
    declines; its `map` and `laplace()` are there either way.

    Parameters
    ----------
    formula
        Such as `"y ~ x + group"`, `"p(successes, trials) ~ x"` for counts, or `"y ~ x + (1 | g)"`.
    data
        A data frame, a mapping of columns, a Dask DataFrame, or the path of a table.
    prior
        `"normal(mean, sd)"` or `"flat"` for every weight; or a list such as
        `["flat", "x=normal(0, 1)"]`; or a dict by weight or term. Priors that are left out are
        weakly informative and follow the predictors' units: see `priors`.
    success
        The outcome to model. 0/1, -1/+1, booleans and words such as yes/no need none.
    laplace
        Let Laplace's approximation stand in for the posterior, in `exact()` and in a saved fit.
    weights
        The column that says how many rows each row counts as.
    **reading
        The command line's options for tables, such as `drop_missing=True`.

    Examples
    --------
    >>> rows = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}
    >>> posterior = Logistic("y ~ 0 + x", rows, prior="normal(0, 2.5)").exact()
    >>> round(float(posterior.summary().loc["w[x]", "mean"]), 6)
    2.645895
    """

    name = "logistic"
    title = "Logistic regression, for two outcomes or successes out of trials"

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        prior: WeightPriors = None,
        success: object = None,
        laplace: bool = False,
        weights: str | None = None,
        **reading: Any,
    ) -> None:
        if not isinstance(formula, str):
            raise InputError("Give a formula such as 'y ~ x', or use Logistic.from_arrays(X, y).")
        own: dict[str, Any] = {
            "prior": prior,
            "success": success,
            "laplace": laplace,
            "weights": weights,
        }
        options = checked_table_options(reading, *own)
        super().__init__(formula, data, family=BINOMIAL.name, **own, **options)

    def _check(self) -> None:
        if self.data.outcome.family != BINOMIAL:
            raise InputError(f"A logistic regression is binomial, not {self.family}.")

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        names: Sequence[str] | None = None,
        *,
        intercept: bool = True,
        trials: ArrayLike | None = None,
        prior: WeightPriors = None,
        success: object = None,
        laplace: bool = False,
        weights: ArrayLike | None = None,
    ) -> Self:
        """The regression of `y` on the columns of `X`, named `x1`, `x2`, ... by default.

        With `trials`, `y` counts the successes. `weights` says how many rows each row counts as.
        A large X of floats is not copied, so leave it unchanged while the model is in use.
        """
        design, matrix, labels = checked_arrays(X, y, names, intercept)
        matrix = matrix if matrix.size > HELD_CELLS else matrix.copy(order="K")
        rows, outcome = array_rows(matrix, labels, trials, success, intercept)
        columns = [labels.copy(), *matrix.T]
        if trials is not None:
            count = "trials"
            while count in design.columns:
                count += "_"
            predictors = design.formula.removeprefix(quoted(design.response))
            design = Design(f"p({design.response}, {count}){predictors}")
            columns.insert(1, rows.trials)
        design, counts = with_row_weights(design, weights, len(rows))
        if counts is not None:
            rows, columns = replace(rows, weights=counts), [*columns, counts]
            rows = rows if counts.all() else rows[counts > 0]
        if not (n := float(rows.counted(rows.trials).sum())):
            raise InputError("There are no rows to fit.")
        sizes = partial(Sizes.of, [rows], design)
        priors = Given.of(prior, design, BINOMIAL).resolved(sizes, lambda: rows)
        kept = Kept.of_arrays(design, columns)
        return cls.of(Contents(design, outcome, laplace, Seen((rows,)), n, kept=kept), priors)
