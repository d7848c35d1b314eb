"""Counts of events: a Gamma prior on their rate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from bayeszoo.analytic.poisson import (
    EXPOSURES,
    PoissonPosterior,
    Totals,
    poisson_mle,
    simulate_poisson,
)
from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior, parse_prior
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.settings import setting
from bayeszoo.zoo.accumulation import fit_like, of_other_columns
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import Accumulates, HasMLE, Saves, Simulates
from bayeszoo.zoo.counts.arms import Split, refuse_mixed
from bayeszoo.zoo.counts.tally import one_column, outcome_column
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pymc as pm

    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved
    from bayeszoo.zoo.counts.poisson_arms import PoissonArms

DEFAULT_PRIOR = "gamma(1, 0.001)"
_FAMILIES = {"gamma": ("shape", "rate")}


class Counts(NamedTuple):
    totals: Totals
    column: str | None = None
    exposure: str | None = None

    def names_in(self, table: "Table", beside: str | None = None) -> list[str]:
        """The column of counts, and that of exposures. `beside` is another's."""
        if not isinstance(self.exposure, str | None):
            raise InputError(f"With a table, {setting('exposure')} names one of its columns.")
        names = [outcome_column(table, self.column, beside)]
        names += [] if self.exposure is None else [table.resolve(self.exposure)]
        if len(set(names)) < len(names):
            raise InputError(f"{setting('column')} and {setting('exposure')} name the same column.")
        return names

    def rows_in(
        self, table: "Table", beside: str | None = None
    ) -> tuple["Counts", Array, Array | None]:
        """The totals of a table's complete rows, and each one's count and exposure."""
        names = self.names_in(table, beside)
        table = table.complete(names)
        events = table.counts(names[0])
        sizes = None if self.exposure is None else _exposures(table, self.exposure)
        return Counts(Totals.of(events, sizes), names[0], self.exposure), events, sizes


class Poisson(Entry[Counts, Prior, PoissonPosterior], HasMLE, Simulates, Accumulates, Saves):
    """`counts`, each Poisson with mean `rate ~ Gamma(shape, rate)` times its `exposure`, if any.

    The `prior` is `"gamma(shape, rate)"`: as if `shape` events had been seen in `rate` periods.

    >>> Poisson([2, 0, 3], prior="gamma(2, 1)").exact().map
    {'rate': 1.5}
    """

    name = "poisson"
    title = "The rate of events, under a Gamma prior"

    def __init__(
        self,
        counts: Sequence[Any] = (),
        prior: str | Prior = DEFAULT_PRIOR,
        *,
        exposure: Sequence[Any] | None = None,
    ) -> None:
        if isinstance(counts, str):
            raise InputError(f"counts must be a list with one number a period, not {counts!r}.")
        events, sizes = one_column("counts", counts).counts("counts"), None
        if exposure is not None:
            if np.shape(exposure) != events.shape:
                raise InputError(f"Give an exposure for each of the {len(events):,} counts.")
            sizes = _exposures(one_column("exposure", exposure), "exposure")
        super().__init__(Counts(Totals.of(events, sizes)), parse_prior(prior, _FAMILIES))

    @classmethod
    def arms(
        cls, counts: Mapping[Any, Sequence[float]], prior: str | Prior = DEFAULT_PRIOR
    ) -> "PoissonArms":
        """An A/B test, from each arm's events and exposure: `{"A": (12, 300), "B": (21, 290)}`."""
        from bayeszoo.zoo.counts.poisson_arms import PoissonArms

        return PoissonArms.typed(cls(prior=prior), counts)

    @overload
    @classmethod
    def read(
        cls, data: Any, column: str | None = None, *, by: str, **options: Any
    ) -> "PoissonArms": ...

    @overload
    @classmethod
    def read(
        cls, data: Any, column: str | None = None, *, by: None = None, **options: Any
    ) -> Self: ...

    @classmethod
    def read(
        cls,
        data: Any,
        column: str | None = None,
        *,
        by: str | None = None,
        exposure: str | None = None,
        prior: str | Prior = DEFAULT_PRIOR,
        **table_options: Any,
    ) -> "Self | PoissonArms":
        """The counts in a column of a file or a data frame, and their exposures in another.

        With `by`, there is a rate for each arm in that column.
        """
        from bayeszoo.zoo.counts.poisson_arms import PoissonArms

        empty = cls.of(Counts(Totals(), column, exposure), parse_prior(prior, _FAMILIES))
        options = checked_table_options(table_options)
        if by is None:
            return fit_like(empty, data, options)
        return fit_like(PoissonArms.of(Split.empty(empty, by), empty.prior), data, options)

    @property
    def n(self) -> int:
        return self.data.totals.periods

    @property
    def priors(self) -> Mapping[str, str]:
        return {"rate": str(self.prior)}

    @property
    def notes(self) -> tuple[str, ...]:
        totals = self.data.totals
        pull = totals.pull(*self.prior.parameters)
        if str(self.prior) != DEFAULT_PRIOR or pull <= 0.1:
            return super().notes
        better = setting("prior", f"gamma(1, {totals.span / max(totals.events, 1):.0e})")
        return (
            *super().notes,
            f"For a rate this large the default prior is not flat: it pulls the rate down by "
            f"{pull:,.1f} posterior sd. Give one of its size, such as {better}.",
        )

    @property
    def counting_constant(self) -> float:
        return -self.data.totals.log_spread  # the twin sees only the total

    def solve(self) -> PoissonPosterior:
        return self.data.totals.posterior(*self.prior.parameters)

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.poisson import poisson_model

        return poisson_model(self.data.totals.events, self.data.totals.span, *self.prior.parameters)

    def find_mle(self) -> Estimate:
        return poisson_mle(self.data.totals.events, self.data.totals.span)

    def conflicts(self) -> list[Conflict]:
        (a, b), events, span = self.prior.parameters, self.data.totals.events, self.data.totals.span
        score = float(conflict.of_rate(a, b, events, span))
        return [Conflict("rate", self.prior, f"{events / span:.4g}", score)] if score else []

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        a, b = self.prior.parameters
        return simulate_poisson(self.data.totals, a, b, rng)

    def with_observations(self, observations: Point) -> Self:
        return self.holding(Counts(self.data.totals.with_counts(observations["counts"])))

    def like(self, table: "Table") -> Self:
        return self.holding(self.data.rows_in(table)[0])

    def merged(self, other: Self) -> Self:
        refuse_mixed(self, other)
        (ours, column, exposure), (theirs, other_column, other_exposure) = self.data, other.data
        both = Counts(ours + theirs, column or other_column, exposure or other_exposure)
        remarks = of_other_columns(column, other_column) + of_other_columns(
            exposure, other_exposure
        )
        return self.holding(both, *remarks)

    def state(self) -> dict[str, Any]:
        columns = {"column": self.data.column, "exposure_column": self.data.exposure}
        return {"prior": str(self.prior), **asdict(self.data.totals), **columns}

    @classmethod
    def from_state(cls, state: "Saved") -> Any:
        from bayeszoo.zoo.counts.poisson_arms import PoissonArms

        return PoissonArms.from_state(state) if "arms" in state else cls.of_one_arm(state)

    @classmethod
    def of_one_arm(cls, state: "Saved") -> Self:
        plain = state.count("events"), state.count("periods"), state.number("log_factorials")
        totals, exposure = Totals(*plain), None
        if state.get("exposure") is not None:
            totals = Totals(*plain, state.number("exposure", 0), state.number("log_exposures"))
            exposure = state.optional_text("exposure_column")
        counts = Counts(totals, state.optional_text("column"), exposure)
        return cls.of(counts, parse_prior(state.text("prior"), _FAMILIES))


def _exposures(table: "Table", column: str) -> Array:
    sizes = table.numbers(column)
    if (wrong := (sizes < EXPOSURES[0]) | (sizes > EXPOSURES[1])).any():
        fault = "is no exposure, which must be positive. Leave out a row that had none."
        raise table.refusal(int(wrong.argmax()), column, fault)
    return sizes
