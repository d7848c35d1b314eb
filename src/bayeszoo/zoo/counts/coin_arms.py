"""A coin for each arm: conversions, clicks, cures."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.analytic.parts.arms import ArmsPosterior
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array, Point
from bayeszoo.zoo.counts.arms import Arms
from bayeszoo.zoo.counts.coin import Coin, flips_in

if TYPE_CHECKING:
    import pymc as pm

    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved


class CoinArms(Arms):
    """What `Coin.arms` and `Coin.read(..., by=)` return: each `theta[arm] ~ Beta(a, b)`."""

    name, title = Coin.name, "The chance of heads in each arm, under a Beta prior"
    key, units = "theta", ("heads", "flips")

    def alone(self, count: Any, size: Any) -> Coin:
        heads, flips = whole_number("heads", count), whole_number("flips", size)
        if heads > flips:
            raise InputError(f"There cannot be {heads:,} heads in {flips:,} flips.")
        return Coin(heads, flips - heads, self.prior)

    def columns_in(self, table: "Table") -> list[str]:
        return self.data.pooled.data.names_in(table, beside=self.data.by)

    def rows_of(self, table: "Table") -> tuple[Coin, Array, Array]:
        tally, heads, flips = flips_in(table, self.data.pooled.data, beside=self.data.by)
        return self.data.pooled.holding(tally.unordered()), heads, flips

    @property
    def pooled_totals(self) -> tuple[float, float]:
        return self.data.pooled.heads, self.n

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.data.pooled.event, *super().notes)

    @property
    def counting_constant(self) -> float:
        return sum(arm.counting_constant for arm in self.each().values())

    def solve(self) -> ArmsPosterior:
        return ArmsPosterior({name: arm.solve() for name, arm in self.each().items()})

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.coin import arms_model

        heads, flips = self.data.totals.astype(np.int64).T
        return arms_model(self.names, heads, flips, *self.prior.parameters)

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        (a, b), flips = self.prior.parameters, self.data.totals[:, 1].astype(np.int64)
        theta = rng.beta(a, b, len(flips))
        return {"theta": theta}, {"heads": rng.binomial(flips, theta)}

    def with_observations(self, observations: Point) -> Self:
        return self.with_totals(observations["heads"])

    @classmethod
    def from_state(cls, state: "Saved") -> Self:
        return cls.restored(Coin.of_one_arm(state.part("pooled")), state.part("arms"))
