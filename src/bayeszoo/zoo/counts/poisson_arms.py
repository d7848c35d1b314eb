"""A Poisson rate for each arm: orders, crashes, claims."""

from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import special

from bayeszoo.analytic.parts.arms import ArmsPosterior
from bayeszoo.analytic.poisson import EXPOSURES, PoissonPosterior, Totals
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array, Point
from bayeszoo.zoo.counts.arms import Arms
from bayeszoo.zoo.counts.poisson import Counts, Poisson

if TYPE_CHECKING:
    import pymc as pm

    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved


class PoissonArms(Arms):
    """What `Poisson.arms` and `Poisson.read(..., by=)` return: `rate[arm] ~ Gamma(a, b)`."""

    name, title = Poisson.name, "The rate of events in each arm, under a Gamma prior"
    key, units = "rate", ("events", "exposure")

    def alone(self, count: Any, size: Any) -> Poisson:
        events = whole_number("events", count)
        if not isinstance(size, Real) or not EXPOSURES[0] <= float(size) <= EXPOSURES[1]:
            raise InputError(f"The exposure must be a positive number, not {size!r}.")
        totals = Totals.of(np.array([events]), np.array([float(size)]))
        return Poisson.of(Counts(totals), self.prior)

    def columns_in(self, table: "Table") -> list[str]:
        return self.data.pooled.data.names_in(table, beside=self.data.by)

    def rows_of(self, table: "Table") -> tuple[Poisson, Array, Array]:
        counts, events, sizes = self.data.pooled.data.rows_in(table, beside=self.data.by)
        return (
            self.data.pooled.holding(counts),
            events,
            np.ones(len(events)) if sizes is None else sizes,
        )

    @property
    def pooled_totals(self) -> tuple[float, float]:
        return self.data.pooled.data.totals.events, self.data.pooled.data.totals.span

    @property
    def notes(self) -> tuple[str, ...]:
        arms = self.each().values() if self.names else ()
        pulled = sorted(arms, key=lambda arm: arm.data.totals.pull(*self.prior.parameters))[-1:]
        return (*super().notes, *(note for arm in pulled for note in arm.notes))

    @property
    def _log_constant(self) -> float:
        """The part of the counts' log probability that no rate enters."""
        totals = self.data.pooled.data.totals
        return totals.log_exposures - totals.log_factorials

    @property
    def counting_constant(self) -> float:
        events, spans = self.data.totals.T  # the twin sees only these
        return (
            float((events * np.log(spans) - special.gammaln(events + 1)).sum()) - self._log_constant
        )

    def solve(self) -> ArmsPosterior:
        a, b = self.prior.parameters
        totals = {name: arm.data.totals for name, arm in self.each().items()}
        arms = {name: PoissonPosterior(t.events, t.span, 0.0, a, b) for name, t in totals.items()}
        return ArmsPosterior(arms, self._log_constant)

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.poisson import arms_model

        events, spans = self.data.totals.T
        return arms_model(self.names, events.astype(np.int64), spans, *self.prior.parameters)

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        (a, b), spans = self.prior.parameters, self.data.totals[:, 1]
        rate = rng.gamma(a, 1 / b, len(spans))
        return {"rate": rate}, {"events": rng.poisson(rate * spans)}

    def with_observations(self, observations: Point) -> Self:
        return self.with_totals(observations["events"])

    @classmethod
    def from_state(cls, state: "Saved") -> Self:
        return cls.restored(Poisson.of_one_arm(state.part("pooled")), state.part("arms"))
