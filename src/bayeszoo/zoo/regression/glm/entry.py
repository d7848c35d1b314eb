"""Generalised linear models: checked data and priors, tying the twins together."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from bayeszoo.analytic.glm import ScaledLaplace, SearchedPosterior
from bayeszoo.analytic.parts.glm.posterior import GLMPosterior, Integrated, Laplace, Restored
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, POISSON
from bayeszoo.core.checks import LARGEST_COUNT
from bayeszoo.core.errors import BayeszooError, InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.design import Design
from bayeszoo.data.streaming import first_chunk, gather
from bayeszoo.data.table import Table
from bayeszoo.io.saved import Saved
from bayeszoo.specs.glm import Extras
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import (
    Accumulates,
    HasJointDensity,
    HasMLE,
    HasTunedTwin,
    Regresses,
    Saves,
    Simulates,
)
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.regression.designs import design_for
from bayeszoo.zoo.regression.glm import doubts, joint, saved
from bayeszoo.zoo.regression.glm.contents import UPDATED, Contents, Seen
from bayeszoo.zoo.regression.glm.data import Pass
from bayeszoo.zoo.regression.glm.outcomes import Outcome, family_named
from bayeszoo.zoo.regression.glm.priors import Given, Priors
from bayeszoo.zoo.regression.glm.question import Question
from bayeszoo.zoo.regression.response import FamilyName, Kept, Response
from bayeszoo.zoo.regression.weight_priors import WeightPriors
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pymc as pm


class GLM(
    Entry[Contents, Priors, GLMPosterior],
    HasMLE,
    HasTunedTwin,
    HasJointDensity,
    Simulates,
    Accumulates,
    Saves,
    Regresses,
):
    """Regression for counts, outliers or two outcomes: `y ~ family(X @ w + offset)`.

    The posterior has no closed form. `exact()` integrates it numerically and states its error, or
    declines; its `map` and `laplace()` are there either way.

    Parameters
    ----------
    formula
        Such as `"claims ~ age + offset(log(holders))"`, or `"y ~ x + (1 | group)"`.
    data
        A data frame, a mapping of columns, a Dask DataFrame, or the path of a table.
    family
        `"poisson"`; `"negative-binomial"`, whose variance is mu + mu² / alpha; `"student-t"`, with
        the scale sigma and nu degrees of freedom; or `"binomial"`, which is `Logistic`.
    prior
        `"normal(mean, sd)"` or `"flat"` for every weight; or a list such as
        `["x=normal(0, 1)", "nu=4", "tau=halfnormal(1)"]`; or a dict by name. Priors that are left
        out are weakly informative and follow the data's units: see `priors`.
    weights
        The column that says how many rows each row counts as.
    success
        For the binomial, the outcome to model.
    laplace
        Let Laplace's approximation stand in for the posterior, in `exact()` and in a saved fit.
    **reading
        The command line's options for tables, such as `drop_missing=True`.

    Examples
    --------
    >>> rows = {"y": [2, 7, 3], "years": [1, 3, 2]}
    >>> model = GLM("y ~ 1 + offset(log(years))", rows, family="poisson", prior="flat")
    >>> round(float(model.exact().summary().loc["w[Intercept]", "mean"]), 5)  # digamma(12) - log(6)
    0.6509
    """

    name = "glm"
    title = "Regression for counts or outliers: Poisson, negative binomial or Student-t"

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str | None = None,
        prior: WeightPriors = None,
        weights: str | None = None,
        success: object = None,
        laplace: bool = False,
        **reading: Any,
    ) -> None:
        if not isinstance(formula, str):
            raise InputError("Give a formula such as 'y ~ x', and then the data.")
        options = checked_table_options(reading, "family", "prior", "weights", "success", "laplace")
        chosen, first = family_named(family), first_chunk(data, options)
        design = design_for(formula, first, data, options, weights)
        given = Given.of(prior, design, chosen)
        outcome = Outcome.of(design, chosen, success, first, data, options)
        found, provenance = _read(design, outcome, data, options)
        if not found.sizes.n:
            raise InputError("There are no complete rows to fit.")
        contents = Contents(design, outcome, laplace).alone(found, data, options)
        priors = given.resolved(lambda: found.sizes, lambda: contents.seen.rows, found.members)
        provenance = provenance.remarking(*design.notes)
        super().__init__(contents.settled(priors.weights), priors, provenance)

    @property
    def formula(self) -> str:
        return self.data.design.formula

    @property
    def family(self) -> str:
        return self.data.outcome.family.name

    @property
    def n(self) -> int:
        return round(self.data.n)

    @property
    def priors(self) -> Mapping[str, str]:
        return self.prior.texts(self.data.design)

    @property
    def notes(self) -> tuple[str, ...]:
        success, response = self.data.outcome.success, self.data.design.response
        event = () if success is None else (f"A success is {response} = {success}.",)
        return (*event, *super().notes, *doubts.notes_on(self.data))

    @cached_property
    def question(self) -> Question:
        return Question(self.data, self.prior, self.provenance)

    @property
    def counting_constant(self) -> float:
        return self.question.counting_constant

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.question.variables

    @property
    def decline(self) -> str | None:
        doubts.check_groups(self.data, self.prior)
        return doubts.beyond_reference(self.data.design)

    def solve(self) -> GLMPosterior:
        data, question = self.data, self.question
        if data.has_scales:
            return (ScaledLaplace if data.laplace else SearchedPosterior)(question.regression)
        fit = question.fit
        if results := data.results:
            integrated = results.integrated
            return Restored(fit, *integrated) if integrated else Laplace(fit, *results.why)
        if not data.seen.is_held:
            return Laplace(fit, UPDATED)
        return Laplace(fit) if data.laplace else Integrated(fit, data.seen.rows)

    def cautions(self) -> tuple[str, ...]:
        data = self.data
        if data.outcome.family != POISSON or data.has_scales or not data.seen.is_held:
            return super().cautions()
        return doubts.overdispersion(data.seen.rows, self.question.mode) + super().cautions()

    def pymc(self) -> "pm.Model":
        return self._twin(None, self.question.extras())

    def tuned_pymc(self) -> "pm.Model":
        from bayeszoo.models.parts.whitening import FixedWhitening

        question, extras = self.question, self.question.extras()
        if not self.data.has_scales:
            return self._twin(FixedWhitening(question.mode.w, question.mode.spread), extras)
        rough = question.rough_fit()
        extras = replace(extras, working=(rough.outcomes, rough.precisions))
        return self._twin(FixedWhitening(rough.centre, rough.axes), extras)

    def _twin(self, transform: Any, extras: Extras) -> "pm.Model":
        from bayeszoo.models.glm import glm_model
        from bayeszoo.models.logistic import logistic_model

        rows = self.data.seen.rows
        X, names, prior = rows.matrix(), self.data.design.names, self.prior
        if rows.family == BINOMIAL:
            return logistic_model(X, rows.y, rows.trials, names, prior.weights, transform, extras)
        shapes = {scale.name: scale.prior for scale in self.question.shapes}
        return glm_model(self.family, X, rows.y, names, prior.weights, shapes, transform, extras)

    def find_mle(self) -> Estimate:
        return self.question.mle

    def conflicts(self) -> list[Conflict]:
        question, names, priors = self.question, self.data.design.names, self.prior.weights
        if not self.data.has_scales:
            likelihood, is_held = question.mode.likelihood, self.data.seen.is_held
            return doubts.weight_conflicts(names, priors, likelihood, self.find_mle, is_held)
        if question.mle.point is None:
            return []
        return doubts.scaled_conflicts(question.regression, names, priors)

    def response(self) -> Response:
        data, prior, family = self.data, self.prior, cast(FamilyName, self.family)
        outcomes = partial(data.outcome.read, data.design)
        by_group = data.group_totals if data.members else None
        return Response(
            data.design, family, data.kept, prior.known, outcomes, prior.from_outcome, by_group
        )

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        return joint.simulate(self.question, rng)

    def joint_density(self) -> Callable[[Point], Array]:
        return partial(joint.log_joint, self.question)

    def with_observations(self, observations: Point) -> Self:
        self.question.rows("Taking simulated data")
        rows, y = self.data.seen.rows, np.array(observations["y"], float)
        most = rows.trials if rows.family == BINOMIAL else LARGEST_COUNT
        what = "counts" if rows.family.is_discrete else "finite numbers"
        what += ", each within its row's trials" * (rows.family == BINOMIAL)
        is_sound = y.shape == (len(rows),) and np.isfinite(y).all()
        if not is_sound or (rows.family.is_discrete and (y != np.clip(y.round(), 0, most)).any()):
            raise InputError(f"y must hold {len(rows):,} {what}.")
        return self.holding(replace(self.data, seen=Seen((replace(rows, y=y),)), kept=Kept()))

    def like(self, table: Table) -> Self:
        data = self.data
        return self.holding(data.alone(Pass.of_table(data.design, data.outcome, table, hold=True)))

    def merged(self, other: Self) -> Self:
        if self.family != other.family:
            raise unmergeable(f"their families differ ({self.family} and {other.family})")
        if difference := self.data.design.difference(other.data.design):
            raise unmergeable(difference)
        return (other if other.prior.from_outcome else self).holding(self.data + other.data)

    def update(self, data: Any, **reading: Any) -> Self:
        """A new model that has also seen these rows: a data frame, or the path of a table.

        It equals one fit of all the rows while this model holds its own. A loaded or streamed fit
        of weights alone does not, and gives a Laplace update, which is approximate and says so.
        """
        options = self.provenance.for_later_rows(checked_table_options(reading))
        found, provenance = _read(self.data.design, self.data.outcome, data, options)
        both = self.data + self.data.alone(found, data, options)
        return self.of(both.settled(self.prior.weights), self.prior, self.provenance + provenance)

    @cached_property
    def _results(self) -> saved.Results | None:
        """What a saved fit keeps in place of the rows. None if nothing can stand in for them."""
        if self.data.has_scales:
            return None
        try:
            posterior, found = self.exact(), (self.question.mode, self.question.mle)
            if isinstance(posterior, Integrated | Restored):
                return saved.Results(*found, (posterior.reference, posterior.draws))
            return saved.Results(*found, why=posterior.remarks[1:])
        except BayeszooError:
            if not self.data.seen.is_held:
                raise
            return None

    @property
    def saves_rows(self) -> bool:
        return self._results is None

    def state(self) -> dict[str, Any]:
        data, outcome = self.data, self.data.outcome
        state = {"design": data.design.state(), **self.prior.state(data.design)}
        if outcome.family == BINOMIAL:
            state |= {"success": outcome.success, "failure": outcome.failure}
        else:
            state["family"] = self.family
        state["n"] = data.n if data.n % 1 else self.n
        if self._results:
            return state | self._results.state()
        rows = saved.rows_state(data.seen.rows, data.members)
        return state | {"rows": rows} | ({"laplace": True} if data.laplace else {})

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        design, outcome = Design.from_state(state["design"]), saved.saved_outcome(state)
        priors, n = Priors.from_state(state, design, outcome.family), state.number("n", 0)
        is_labelled = outcome.family == BINOMIAL and design.parsed.response.kind == "column"
        if (outcome.success is None) == is_labelled:
            raise InputError("Its success does not suit its formula.")
        empty = Contents(design, outcome, "laplace" in state and state.switch("laplace"))
        if "rows" in state or empty.has_scales:
            rows = saved.saved_rows(state.part("rows"), design, outcome.family)
            members = saved.saved_members(state.part("rows"), design, len(rows))
            n = float(rows.counted(rows.trials).sum())
            return cls.of(replace(empty, seen=Seen((rows,)), n=n, members=members), priors)
        results = saved.Results.from_state(state, len(design.names))
        seen = Seen(past=(results.mode.likelihood,))
        return cls.of(replace(empty, seen=seen, n=n, results=results), priors)


def _read(
    design: Design, outcome: Outcome, source: Any, options: Options
) -> tuple[Pass, Provenance]:
    return gather(partial(Pass.of_table, design, outcome), Pass.merged, source, options)
