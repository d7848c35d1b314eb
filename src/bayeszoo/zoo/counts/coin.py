"""The coin: a Beta prior on the chance of heads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from bayeszoo.analytic.coin import CoinPosterior, coin_mle, running_estimates, simulate_coin
from bayeszoo.analytic.solvers.distributions.dirichlet import log_orderings
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError
from bayeszoo.core.labels import label_key
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior, parse_prior
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.settings import setting
from bayeszoo.data.outcomes import vocabularies_of
from bayeszoo.zoo.accumulation import fit_learning, joined, of_other_columns
from bayeszoo.zoo.conflicts import Conflict, in_counts
from bayeszoo.zoo.contract import Accumulates, HasMLE, Saves, Simulates
from bayeszoo.zoo.counts.arms import Split, refuse_mixed
from bayeszoo.zoo.counts.tally import Tally, one_column
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayeszoo.data.table import Table
    from bayeszoo.io.saved import Saved
    from bayeszoo.zoo.counts.coin_arms import CoinArms

DEFAULT_PRIOR = "beta(1, 1)"
_FAMILIES = {"beta": ("a", "b")}


class Coin(Entry[Tally, Prior, CoinPosterior], HasMLE, Simulates, Accumulates, Saves):
    """Flips of a coin whose chance of heads is `theta ~ Beta(a, b)`.

    Parameters
    ----------
    heads, tails
        How often each came up.
    prior
        `"beta(a, b)"`.
    flips
        In place of the counts, the flips in order: `"HTHH"`, `[1, 0, 1, 1]` or yes and no.

    Examples
    --------
    >>> Coin(heads=8, tails=2, prior="beta(2, 2)").exact().map
    {'theta': 0.75}
    """

    name = "coin"
    title = "The chance of heads, under a Beta prior"

    def __init__(
        self,
        heads: int = 0,
        tails: int = 0,
        prior: str | Prior = DEFAULT_PRIOR,
        *,
        flips: Sequence[Any] | None = None,
    ) -> None:
        tally = Tally((None, None), (whole_number("heads", heads), whole_number("tails", tails)))
        if flips is not None:
            if heads or tails:
                raise InputError("Give `flips`, or `heads` and `tails`, not both.")
            tally = _typed(flips, tally.labels)
        super().__init__(tally, parse_prior(prior, _FAMILIES))

    @classmethod
    def arms(
        cls, counts: Mapping[Any, Sequence[int]], prior: str | Prior = DEFAULT_PRIOR
    ) -> "CoinArms":
        """An A/B test, from each arm's heads and flips.

        >>> test = Coin.arms({"A": (40, 1000), "B": (56, 1000)})
        >>> round(test.exact().probability("theta[B] > theta[A]"), 6)
        0.952313
        """
        from bayeszoo.zoo.counts.coin_arms import CoinArms

        return CoinArms.typed(cls(prior=prior), counts)

    @overload
    @classmethod
    def read(
        cls, data: Any, column: str | None = None, *, by: str, **options: Any
    ) -> "CoinArms": ...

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
        success: object = None,
        count_column: str | None = None,
        trials_column: str | None = None,
        prior: str | Prior = DEFAULT_PRIOR,
        **table_options: Any,
    ) -> "Self | CoinArms":
        """A coin from a column of a file or a data frame, or one for each arm in the column `by`.

        A row is one flip, or `count_column` like flips, or `column` heads in `trials_column` flips.
        """
        from bayeszoo.data.columns import cell_text
        from bayeszoo.zoo.counts.coin_arms import CoinArms

        if success is not None and trials_column is not None:
            raise InputError(
                f"With {setting('trials_column')} the column counts the heads, so drop "
                f"{setting('success')}."
            )
        labels = None if success is None else cell_text(success), None
        where = Tally(
            labels, (0, 0), column=column, count_column=count_column, trials_column=trials_column
        )
        empty, options = (
            cls.of(where, parse_prior(prior, _FAMILIES)),
            checked_table_options(table_options),
        )
        if by is None:
            return fit_learning(empty, data, options)
        return fit_learning(CoinArms.of(Split.empty(empty, by), empty.prior), data, options)

    @property
    def heads(self) -> int:
        return self.data.counts[0]

    @property
    def tails(self) -> int:
        return self.data.counts[1]

    @property
    def n(self) -> int:
        return self.heads + self.tails

    @property
    def priors(self) -> Mapping[str, str]:
        return {"theta": str(self.prior)}

    @property
    def event(self) -> tuple[str, ...]:
        """A note on what was counted as heads, if a table's words had to say."""
        column, success = self.data.column, self.data.labels[0]
        event = f"theta is the chance that {column} is {success!r}: {self.heads:,} of {self.n:,}."
        return (event,) if column and success else ()

    @property
    def notes(self) -> tuple[str, ...]:
        return *self.event, *super().notes

    @property
    def counting_constant(self) -> float:
        return log_orderings(self.data.counts)

    def solve(self) -> CoinPosterior:
        return CoinPosterior(self.heads, self.tails, *self.prior.parameters)

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.coin import coin_model

        return coin_model(self.heads, self.tails, *self.prior.parameters)

    def find_mle(self) -> Estimate:
        return coin_mle(self.heads, self.tails)

    def conflicts(self) -> list[Conflict]:
        imagined, seen = np.array(self.prior.parameters), np.array(self.data.counts)
        return in_counts("theta", self.prior, imagined, seen, lambda: ("heads", "tails"))

    def running(self) -> "pd.DataFrame":
        """The posterior mean, sd, 95% interval, MAP and MLE after each flip."""
        import pandas as pd

        heads, tails = self.data.running_counts().T
        columns = running_estimates(heads, tails, *self.prior.parameters)
        return pd.DataFrame({"heads": heads, **columns}, pd.Index(heads + tails, name="flips"))

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        a, b = self.prior.parameters
        return simulate_coin(self.n, a, b, rng)

    def with_observations(self, observations: Point) -> Self:
        heads = int(observations["heads"])
        return type(self)(heads, self.n - heads, self.prior)

    def like(self, table: "Table") -> Self:
        return self.holding(flips_in(table, self.data)[0])

    def merged(self, other: Self) -> Self:
        refuse_mixed(self, other)
        ours, theirs = self.data, other.data
        labels = tuple(map(_same_outcome, ours.labels, theirs.labels, ("heads", "tails")))
        both = replace(ours + theirs, labels=labels)
        return self.holding(both, *of_other_columns(ours.column, theirs.column))

    def update(
        self,
        data: Any = None,
        *,
        heads: int = 0,
        tails: int = 0,
        flips: Sequence[Any] | None = None,
        **table_options: Any,
    ) -> Self:
        """A new coin that has also seen these counts, these flips, or the rows of `data`."""
        checked_table_options(table_options, "heads", "tails", "flips")
        more = joined(self, type(self)(heads, tails, self.prior))
        if flips is None and isinstance(data, list | tuple | np.ndarray):
            data, flips = None, list(data)
        if flips is not None:
            more = joined(more, self.holding(_typed(flips, self.data.labels)))
        return more if data is None else Entry.update(more, data, **table_options)

    def state(self) -> dict[str, Any]:
        success, failure = self.data.labels
        return {
            "prior": str(self.prior),
            **self.data.state(),
            "success": success,
            "failure": failure,
        }

    @classmethod
    def from_state(cls, state: "Saved") -> Any:
        from bayeszoo.zoo.counts.coin_arms import CoinArms

        return CoinArms.from_state(state) if "arms" in state else cls.of_one_arm(state)

    @classmethod
    def of_one_arm(cls, state: "Saved") -> Self:
        labels = state.optional_text("success"), state.optional_text("failure")
        return cls.of(Tally.from_state(state, labels), parse_prior(state.text("prior"), _FAMILIES))


def flips_in(table: "Table", where: Tally, beside: str | None = None) -> tuple[Tally, Array, Array]:
    """The tally of a table's complete rows, and each one's heads and flips."""
    table, column, sizes = where.columns_in(table, beside)
    flips = np.broadcast_to(1, len(table)) if sizes is None else table.counts(sizes)
    if where.trials_column is not None:
        heads = table.counts(column)
        if (wrong := heads > flips).any():
            row = int(wrong.argmax())
            raise table.refusal(row, column, f"is more than the row's {flips[row]:,} trials.")
        counts = int(heads.sum()), int((flips - heads).sum())
        return Tally((None, None), counts, column=column, trials_column=sizes), heads, flips
    try:
        is_head, success, failure = table.binary(column, *where.labels)
    except InputError as error:
        cells = table.column(column)
        if not (len(table.columns) > 1 and cells.is_finite and cells.values.max(initial=0) > 1):
            raise
        raise InputError(
            f"{error} If each row counts the successes among several trials, name the column of "
            f"those with {setting('trials_column')}."
        ) from error
    tally = Tally.of((success, failure), 1 - is_head, table, column, sizes)
    return tally, is_head if sizes is None else is_head * flips, flips


def _typed(flips: Sequence[Any], labels: tuple[Any, ...]) -> Tally:
    """Flips that come from no table, and so say nothing of how one is to be read."""
    read = flips_in(one_column("flips", flips), Tally(labels, (0, 0)))[0]
    return Tally((None, None), read.counts, read.order)


def _same_outcome(ours: str | None, theirs: str | None, side: str) -> str | None:
    """The label that two fits give one side of the coin, which must mean the same in both."""
    if ours is None or theirs is None or label_key(ours) == label_key(theirs):
        return theirs if ours is None else ours
    for family in vocabularies_of([ours, theirs]):
        if family.is_success[label_key(ours)] == family.is_success[label_key(theirs)]:
            return ours
    raise InputError(f"One fit counts {ours!r} as {side}, and the other {theirs!r}.")
