"""Linear regression: checked data and priors, tying the twins together."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.analytic.linear import LinearPosterior, Regression
from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array, Point, labelled
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.syntax import has_group_terms
from bayeszoo.data.table import Table
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import Accumulates, HasMLE, HasTunedTwin, Regresses, Saves, Simulates
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.regression.designs import (
    check_unweighted,
    checked_arrays,
    new_rows,
    rows_to_predict,
    with_row_weights,
)
from bayeszoo.zoo.regression.linear import selection
from bayeszoo.zoo.regression.linear.data import Data, checked_outcomes, read_design
from bayeszoo.zoo.regression.linear.priors import Noise, Priors, conflicts_of, given_priors
from bayeszoo.zoo.regression.response import Response
from bayeszoo.zoo.regression.weight_priors import WeightPriors
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm


class Linear(
    Entry[Data, Priors, LinearPosterior],
    HasMLE,
    HasTunedTwin,
    Simulates,
    Accumulates,
    Saves,
    Regresses,
):
    """Linear regression: `y ~ Normal(X @ w, sigma)`.

    Parameters
    ----------
    formula
        Such as `"y ~ x + group"`, or with group terms, `"y ~ x + (x | group)"`.
    data
        A data frame, a mapping of columns, a Dask DataFrame, or the path of a table.
    prior
        `"normal(mean, sd)"`, `"flat"` or `"conjugate(mean, k)"`, whose sd is `k * sigma`, for every
        weight; or a list such as `["flat", "x=normal(0, 1)"]`; or a dict by weight or term.
    noise
        A known sd; or `"jeffreys"`, `"flat"`, `"halfnormal(sd)"`, `"halfcauchy(scale)"`,
        `"halft(df, scale)"` or `"exponential(rate)"` on sigma; or `"invgamma(a, b)"` on sigma².
    weights
        The column that says how many rows each row counts as.
    **reading
        The command line's options for tables, such as `drop_missing=True`.

    Priors that are left out are weakly informative and follow the data's units: see `priors`.

    Examples
    --------
    >>> model = Linear("y ~ 0 + x", {"x": [1, 2, 3], "y": [2, 4, 6]}, prior="normal(0, 1)", noise=1)
    >>> round(float(model.exact().map["w"].sel(term="x")), 4)
    1.8667
    """

    name = "linear"
    title = "Linear regression, with known or unknown noise"

    def __new__(
        cls,
        formula: Any = None,
        data: Any = None,
        *,
        prior: WeightPriors = None,
        noise: Noise = None,
        weights: str | None = None,
        **reading: Any,
    ) -> Any:
        """A formula with group terms makes another entry, which passes for a `Linear`."""
        if not (isinstance(formula, str) and has_group_terms(formula)):
            return super().__new__(cls)
        from bayeszoo.zoo.regression.mixed.entry import MixedLinear

        return MixedLinear(formula, data, prior=prior, noise=noise, weights=weights, **reading)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        prior: WeightPriors = None,
        noise: Noise = None,
        weights: str | None = None,
        **reading: Any,
    ) -> None:
        if not isinstance(formula, str):
            raise InputError("Give a formula such as 'y ~ x', or use Linear.from_arrays(X, y).")
        options = checked_table_options(reading, "prior", "noise", "weights")
        design = read_design(formula, data, {**options, "weights": weights})
        super().__init__(*read_rows(design, data, options, prior, noise))

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        names: Sequence[str] | None = None,
        *,
        intercept: bool = True,
        prior: WeightPriors = None,
        noise: Noise = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """The regression of `y` on the columns of `X`, named `x1`, `x2`, ... by default.

        A large X of floats is not copied. `weights` says how many rows each row counts as.
        """
        design, matrix, outcomes = checked_arrays(X, y, names, intercept)
        design, counts = with_row_weights(design, weights, len(matrix))
        data = Data.of_arrays(design, matrix, checked_outcomes(outcomes), counts)
        return cls.of(data, Priors.resolve(prior, noise, design, data.statistics))

    @property
    def formula(self) -> str:
        return self.data.design.formula

    @property
    def n(self) -> int:
        return round(self.data.statistics.n)

    @property
    def priors(self) -> Mapping[str, str]:
        return self.prior.texts(self.data.design)

    @cached_property
    def regression(self) -> Regression:
        design, prior = self.data.design, self.prior
        encode = partial(_new_matrix, design, self.provenance)
        further = rows_to_predict(encode, design, self.provenance)
        return Regression(self.data.statistics, design.names, prior.weights, prior.noise, further)

    def solve(self) -> LinearPosterior:
        return self.regression.solve()

    def pymc(self) -> "pm.Model":
        """The textbook model or, for a fit that holds no rows, the compressed one."""
        if self.data.X is None:
            return self._compressed()
        from bayeszoo.models.linear import linear_model

        X, y = self.data.rows()
        data, prior = self.data, self.prior
        y = y if data.offsets is None else y + data.offsets
        names = data.design.names
        return linear_model(X, y, names, prior.weights, prior.noise, data.offsets, data.weights)

    def tuned_pymc(self) -> "pm.Model":
        return self.pymc() if self.data.is_easy else self._compressed()

    def _compressed(self) -> "pm.Model":
        from bayeszoo.models.parts.linear_compressed import compressed_model

        statistics, names, prior = self.data.statistics, self.data.design.names, self.prior
        return compressed_model(statistics.rows, statistics.n, names, prior.weights, prior.noise)

    def find_mle(self) -> Estimate:
        return self.regression.mle()

    def conflicts(self) -> list[Conflict]:
        return conflicts_of(self.regression)

    def mle(self) -> dict[str, Any] | None:
        """Least squares, which exists even where the posterior is improper."""
        point = self.find_mle().point
        return None if point is None else labelled(self.regression.variables, point)

    def response(self) -> Response:
        data, noise, follows = self.data, self.prior.noise, self.prior.from_outcome
        known = {"sigma": noise.parameters[0]} if noise.family == "known" else {}
        return Response(data.design, "normal", data.kept, known, priors_follow_outcome=follows)

    def loo(self, data: Any = None, *, seed: int | None = None) -> "pd.DataFrame":
        """Each row's log predictive density given the others: `exact`, `psis` and `pareto_k`.

        A fit that holds no rows needs them again, as `data`. Weighted rows get the columns of
        `bayeszoo.loo(model).rows()`.
        """
        if self.data.design.row_weights is not None:
            return super().loo(data, seed=seed)
        reading = self.provenance.for_later_rows({})
        held = self.data if data is None else self.data.with_rows(data, reading)
        numbers = None if (table := held.kept.table) is None else table.row_numbers
        return selection.loo_table(self.exact(), *held.rows("Leave-one-out"), seed, numbers)

    def log_bayes_factor(self, other: Any) -> float:
        """The log evidence for this model less that for another of the same outcomes."""
        if type(other) is not Linear or any(m.data.design.parsed.offsets for m in (self, other)):
            return super().log_bayes_factor(other)
        # Their statistics tell whether the outcomes are the same, so neither needs its rows.
        for model in self, other:
            model.prior.check_comparable()
        responses = self.data.design.response, other.data.design.response
        if not self.data.matches(other.data.statistics, columns=slice(-1, None)):
            rows = f"{responses[0]} in {self.n:,} rows and {responses[1]} in {other.n:,}"
            raise InputError(f"A Bayes factor needs the same outcomes, but {rows} differ.")
        return self.exact().log_normaliser - other.exact().log_normaliser

    def with_best_scale(self) -> Self:
        """This model with its weights' priors all widened by the factor of greatest evidence."""
        factor, best = selection.at_best_scale(self.regression)
        if not factor:
            raise InputError(selection.NARROWEST)
        priors = Priors(tuple(best.priors), best.noise, from_outcome=True)
        return self.of(self.data, priors, self.provenance)

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        if not self.regression.is_proper:
            raise InputError(
                "Nothing can be drawn from a flat or Jeffreys prior. Give proper priors with "
                f"{setting('prior')} and {setting('noise')}."
            )
        check_unweighted(self.data.design, "Simulating data")
        point, seen = self.regression.simulate(self.data.rows("Simulating data")[0], rng)
        return point, seen if self.data.offsets is None else {"y": seen["y"] + self.data.offsets}

    def with_observations(self, observations: Point) -> Self:
        return self.holding(self.data.with_outcomes(observations["y"]))

    def like(self, table: Table) -> Self:
        return self.holding(Data.of_table(self.data.design, table))

    def merged(self, other: Self) -> Self:
        if difference := self.data.design.difference(other.data.design):
            raise unmergeable(difference)
        return (other if other.prior.from_outcome else self).holding(self.data.merged(other.data))

    def state(self) -> dict[str, Any]:
        return self.data.state() | self.prior.state()

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        data = Data.from_state(state)
        if data.design.groupings:
            from bayeszoo.zoo.regression.mixed.entry import MixedLinear

            return cast(Self, MixedLinear.from_state(state))
        return cls.of(data, Priors.from_state(state, data.design))


def read_rows(
    design: Design, source: Any, options: Options, prior: WeightPriors, noise: Noise
) -> tuple[Data, Priors, Provenance]:
    """An entry's fields. Leave-one-out, if the options ask for it, makes it hold the rows."""
    given_priors(prior, noise, design)  # a slip should not wait for a long read
    data, provenance = Data.of_source(design, source, options, hold=bool(options.get("loo")))
    return (
        data,
        Priors.resolve(prior, noise, design, data.statistics),
        provenance.remarking(*design.notes),
    )


def _new_matrix(design: Design, provenance: Provenance, data: Any) -> tuple[Array, Array | None]:
    from bayeszoo.data.formula.matrix import design_matrix, offsets_of

    table = new_rows(design, data, provenance)
    return design_matrix(design, table), offsets_of(design, table)
