"""Logistic regression: checked data and priors, tying the twins together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, gammaln

from bayeszoo.analytic.logistic import Fit, Integrated, Laplace, LogisticPosterior, Restored
from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.analytic.solvers.glm.mode import Mode
from bayeszoo.core.errors import BayeszooError, InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Point, Variable
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.syntax import quoted
from bayeszoo.data.streaming import first_chunk, gather
from bayeszoo.data.table import Table
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.conflicts import Conflict, in_weights
from bayeszoo.zoo.contract import Accumulates, HasMLE, HasTunedTwin, Saves, Simulates
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.regression.designs import checked_arrays, design_for, rows_to_predict
from bayeszoo.zoo.regression.logistic.contents import UPDATED, Contents, Seen
from bayeszoo.zoo.regression.logistic.data import Outcome, Pass, array_rows, encode
from bayeszoo.zoo.regression.logistic.priors import Spreads, as_normal, given_priors, with_defaults
from bayeszoo.zoo.regression.logistic.saved import Results, rows_state, saved_rows
from bayeszoo.zoo.regression.weight_priors import WeightPriors, prior_texts
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pymc as pm


class Logistic(
    Entry[Contents, tuple[Prior, ...], LogisticPosterior],
    HasMLE,
    HasTunedTwin,
    Simulates,
    Accumulates,
    Saves,
):
    """Logistic regression: `y ~ Bernoulli(expit(X @ w))`.

    The posterior has no closed form. `exact()` integrates it numerically and states its error, or
    declines; its `map` and `laplace()` are there either way.

    Parameters
    ----------
    formula
        Such as `"y ~ x + group"`, or `"p(successes, trials) ~ x"` for counts.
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
        **reading: Any,
    ) -> None:
        if not isinstance(formula, str):
            raise InputError("Give a formula such as 'y ~ x', or use Logistic.from_arrays(X, y).")
        options = checked_table_options(reading, "prior", "success", "laplace")
        first = first_chunk(data, options)
        design = design_for(formula, first, data, options).plain()
        given = given_priors(prior, design)
        outcome = Outcome.of(design, success, first, data, options)
        found, provenance = _read(design, outcome, data, options)
        if not found.n:
            raise InputError("There are no complete rows to fit.")
        priors = with_defaults(given, design, lambda: found.spreads)
        contents = Contents(design, outcome, laplace).alone(found, data, options)
        super().__init__(contents.settled(priors), priors, provenance.remarking(*design.notes))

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
    ) -> Self:
        """The regression of `y` on the columns of `X`, named `x1`, `x2`, ... by default.

        With `trials`, `y` counts the successes. A large X of floats is not copied, so leave it
        unchanged while the model is in use.
        """
        design, matrix, labels = checked_arrays(X, y, names, intercept)
        rows, outcome = array_rows(matrix, labels, trials, success, intercept)
        if not (n := int(rows.trials.sum())):
            raise InputError("There are no rows to fit.")
        if trials is not None:
            count = "trials"
            while count in design.columns:
                count += "_"
            predictors = design.formula.removeprefix(quoted(design.response))
            design = Design(f"p({design.response}, {count}){predictors}")
        spreads = partial(Spreads.of, [rows], design)
        priors = with_defaults(given_priors(prior, design), design, spreads)
        return cls.of(Contents(design, outcome, laplace, Seen((rows,)), n), priors)

    @property
    def formula(self) -> str:
        return self.data.design.formula

    @property
    def n(self) -> int:
        return self.data.n

    @property
    def priors(self) -> Mapping[str, str]:
        return prior_texts(self.prior, self.data.design)

    @property
    def notes(self) -> tuple[str, ...]:
        success, response = self.data.outcome.success, self.data.design.response
        event = () if success is None else (f"A success is {response} = {success}.",)
        return event + super().notes

    @cached_property
    def counting_constant(self) -> float:
        return sum(
            float(np.sum(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)))
            for k, n in ((rows.successes, rows.trials) for rows in self.data.seen.parts)
        )

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.data.design.variable,)

    @cached_property
    def _mode(self) -> Mode:
        if results := self.data.results:
            return results.mode
        return self.data.seen.map(as_normal(self.prior), self.data.design.names)

    def rows(self, purpose: str) -> Rows:
        if not self.data.seen.is_held:
            raise InputError(
                f"{purpose} needs all the rows, and a loaded or streamed fit does not hold them."
            )
        return self.data.seen.rows

    def solve(self) -> LogisticPosterior:
        data, design = self.data, self.data.design
        encoder = partial(encode, design, self.provenance)
        read = rows_to_predict(encoder, design, self.provenance, of_numbers=False)
        labels = data.outcome.labels(design)
        fit = Fit(design.variable, as_normal(self.prior), self._mode, read, labels)
        if results := data.results:
            integrated = results.integrated
            return Restored(fit, *integrated) if integrated else Laplace(fit, *results.why)
        if not data.seen.is_held:
            return Laplace(fit, UPDATED)
        return Laplace(fit) if data.laplace else Integrated(fit, data.seen.rows)

    def pymc(self) -> "pm.Model":
        return self._twin(None)

    def tuned_pymc(self) -> "pm.Model":
        from bayeszoo.models.parts.whitening import FixedWhitening

        return self._twin(FixedWhitening(self._mode.w, self._mode.spread))

    def _twin(self, transform: Any) -> "pm.Model":
        from bayeszoo.models.logistic import logistic_model

        rows, names = self.rows("The PyMC twin"), self.data.design.names
        return logistic_model(
            rows.matrix(), rows.successes, rows.trials, names, self.prior, transform
        )

    def find_mle(self) -> Estimate:
        return self._mle

    @cached_property
    def _mle(self) -> Estimate:
        results = self.data.results
        return results.mle if results else self.data.seen.mle(self.data.design.names)

    def conflicts(self) -> list[Conflict]:
        """By the likelihood's slope and curvature at the MAP, which need no MLE to be found."""
        prior, likelihood = as_normal(self.prior), self._mode.likelihood
        try:
            spread = np.linalg.inv(likelihood.root)
        except np.linalg.LinAlgError:
            return []
        peak = likelihood.centre + spread @ (likelihood.slope @ spread)
        scores = conflict.of_weights(prior.mean, prior.sd, peak, spread)
        if not scores.any() or (self._mle.point is None and self.data.seen.is_held):
            return []  # separated outcomes have their own note
        estimate = peak if self._mle.point is None else self._mle.point["w"]
        return in_weights(self.data.design.names, self.prior, scores, estimate)

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        prior, rows = as_normal(self.prior), self.rows("Simulating data")
        if prior.is_flat.any():
            raise InputError(
                f"Nothing can be drawn from a flat prior. Give normal ones with {setting('prior')}."
            )
        w = rng.normal(prior.mean, prior.sd)
        return {"w": w}, {"y": rng.binomial(rows.trials.astype(np.int64), expit(rows.times(w)))}

    def with_observations(self, observations: Point) -> Self:
        rows, y = self.rows("Taking simulated data"), np.array(observations["y"], float)
        if y.shape != (len(rows),) or not ((y == np.clip(y, 0, rows.trials)) & (y % 1 == 0)).all():
            raise InputError(f"y must hold {len(rows):,} counts, each within its row's trials.")
        return self.holding(replace(self.data, seen=Seen((replace(rows, successes=y),))))

    def like(self, table: Table) -> Self:
        data = self.data
        return self.holding(data.alone(Pass.of_table(data.design, data.outcome, table, hold=True)))

    def merged(self, other: Self) -> Self:
        if difference := self.data.design.difference(other.data.design):
            raise unmergeable(difference)
        return self.holding(self.data + other.data)

    def update(self, data: Any, **reading: Any) -> Self:
        """A new model that has also seen these rows: a data frame, or the path of a table.

        It equals one fit of all the rows while this model holds its own. A loaded or streamed fit
        does not, and gives a Laplace update, which is approximate and says so.
        """
        options = self.provenance.for_later_rows(checked_table_options(reading))
        found, provenance = _read(self.data.design, self.data.outcome, data, options)
        both = self.data + self.data.alone(found, data, options)
        return self.of(both.settled(self.prior), self.prior, self.provenance + provenance)

    @cached_property
    def _results(self) -> Results | None:
        """What a saved fit keeps in place of the rows. None if they have no answer alone."""
        try:
            posterior = self.exact()
            if isinstance(posterior, Integrated | Restored):
                return Results(self._mode, self._mle, (posterior.reference, posterior.draws))
            return Results(self._mode, self._mle, why=posterior.remarks[1:])
        except BayeszooError:
            if not self.data.seen.is_held:
                raise
            return None

    @property
    def saves_rows(self) -> bool:
        return self._results is None

    def state(self) -> dict[str, Any]:
        data, results = self.data, self._results
        return {
            "design": data.design.state(),
            "weight_priors": [str(prior) for prior in self.prior],
            "success": data.outcome.success,
            "failure": data.outcome.failure,
            "n": self.n,
            **(results.state() if results else {"rows": rows_state(data.seen.rows)}),
        }

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        design = Design.from_state(state["design"]).plain()
        names = [f"w[{name}]" for name in design.names]
        given = given_priors(dict(zip(names, state.texts("weight_priors"), strict=True)), design)
        outcome = Outcome(state.optional_text("success"), state.optional_text("failure"))
        if (outcome.success is None) == (design.parsed.response.kind == "column"):
            raise InputError("Its success does not suit its formula.")
        if "rows" in state:
            rows = saved_rows(state.part("rows"), len(names))
            contents = Contents(design, outcome, False, Seen((rows,)), int(rows.trials.sum()))
        else:
            results = Results.from_state(state, len(names))
            seen = Seen(past=(results.mode.likelihood,))
            contents = Contents(design, outcome, False, seen, state.count("n"), results)
        return cls.of(contents, tuple(filter(None, given)))


def _read(
    design: Design, outcome: Outcome, source: Any, options: Options
) -> tuple[Pass, Provenance]:
    return gather(partial(Pass.of_table, design, outcome), Pass.merged, source, options)
