"""A posterior's figures in sentences, and the account that suits any model."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from bayeszoo.core.marginals import Continuous, Discrete, Indicator, Marginal
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Quantity, Variable
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.wording import chance, figure

MOST_TOLD = 6
_SHARED_OUT = 12  # quantities, beyond which a variable waits for the shorter ones

type Form = Callable[[float, float | None], str]


@dataclass(frozen=True)
class Span:
    """An estimate and its interval. The ends are NaN where only moments are known."""

    centre: float
    lower: float
    upper: float

    @property
    def spread(self) -> float:
        """It says how many digits are worth giving."""
        return (self.upper - self.lower) / 2

    @property
    def has_clear_sign(self) -> bool:
        return self.lower > 0 or self.upper < 0

    def through(self, monotone: Callable[[float], float]) -> Self:
        lower, upper = sorted(map(monotone, (self.lower, self.upper)))
        return type(self)(monotone(self.centre), lower, upper)


@dataclass(frozen=True, eq=False)
class Teller:
    """What an account is made from. `shown` are the quantities in the table, with its `rows`."""

    posterior: Posterior
    shown: Sequence[Quantity]
    rows: Mapping[str, Mapping[str, float]]
    level: float = 0.95

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def of(self, name: str) -> list[Quantity]:
        """Those of one variable that are shown."""
        return [quantity for quantity in self.shown if quantity.variable.name == name]

    def span(self, of: Quantity | Marginal, *, median: bool = False) -> Span:
        """About the mean, as in the table, unless a long tail carries that far from the rest."""
        if isinstance(of, Quantity) and not median:
            row = self.rows[of.name]
            if row["lower"] <= row["mean"] <= row["upper"]:
                return Span(row["mean"], row["lower"], row["upper"])
        marginal = self._marginal(of)
        if not isinstance(marginal, Continuous | Discrete):
            return Span(marginal.mean, math.nan, math.nan)
        tail = (1 - self.level) / 2
        lower, middle, upper = map(float, marginal.ppf([tail, 0.5, 1 - tail]))
        is_typical = not median and lower <= marginal.mean <= upper
        return Span(marginal.mean if is_typical else middle, lower, upper)

    def about(self, of: Quantity | Marginal | Span, form: Form = figure, unit: str = "") -> str:
        """Such as "about 0.71 (95% interval 0.46 to 0.91)"."""
        span = of if isinstance(of, Span) else self.span(of)
        if math.isnan(span.lower) and not isinstance(of, Span):
            sd = self._marginal(of).sd
            doubt = f" (give or take {form(sd, sd)})" if sd > 0 else ""
            return f"{'about ' * bool(doubt)}{form(span.centre, sd)}{unit}{doubt}"
        # A small end of a long interval keeps two digits, as of a ratio from 1.4 to 90.
        centre, lower, upper = (
            form(x, min(span.spread, abs(x)) if span.has_clear_sign else span.spread)
            for x in (span.centre, span.lower, span.upper)
        )
        return f"about {centre}{unit} ({self.interval} {lower} to {upper})"

    def chance(self, of: Quantity | Marginal) -> str:
        """Of an event."""
        marginal = self._marginal(of)
        return chance(marginal.mean, marginal.error * marginal.sd)

    def leaning(self, of: Quantity | Marginal, above: str, below: str) -> str:
        """A sentence on which side of 0 is the likelier."""
        marginal = self._marginal(of)
        if not isinstance(marginal, Continuous):
            return ""
        share = float(marginal.sf(0.0))
        error = max(marginal.error * math.sqrt(max(share * (1 - share), 0)), marginal.lost)
        side = above if share >= 0.5 else below
        return f"The chance that it is {side} is {chance(max(share, 1 - share), error)}."

    def sentence(self, quantity: Quantity, name: str | None = None) -> str:
        marginal, name = self._marginal(quantity), name or quantity.name
        if isinstance(marginal, Indicator):
            return f"The chance of {name} is {self.chance(marginal)}."
        return f"The estimate of {name} is {self.about(marginal)}."

    def likeliest(self, states: Iterable[Quantity]) -> list[Quantity]:
        return sorted(states, key=lambda quantity: -self.rows[quantity.name]["mean"])

    def _marginal(self, of: Quantity | Marginal) -> Marginal:
        return of if isinstance(of, Marginal) else self.posterior.marginal(of)


def plain_account(teller: Teller) -> Account:
    """By the quantities' own names, for a model that has no words of its own."""
    cells: dict[Variable, dict[tuple[int, ...], list[Quantity]]] = {}
    for quantity in teller.shown:
        cells.setdefault(quantity.variable, {}).setdefault(quantity.index, []).append(quantity)
    in_turn = sorted(cells.values(), key=lambda each: len(each) > _SHARED_OUT)
    every = [cell for each in in_turn for cell in each.values()]
    findings = [_of_cell(teller, cell) for cell in every[:MOST_TOLD]]
    return Account(findings, the_rest(len(every) - len(findings)))


def the_rest(count: int) -> str:
    return f"The table has {count:,} more." if count > 0 else ""


def _of_cell(teller: Teller, states: Sequence[Quantity]) -> str:
    if states[0].state is None:
        return teller.sentence(states[0])
    best = teller.likeliest(states)[0]
    *place, state = best.coords.values()
    name = best.variable.name + f"[{', '.join(place)}]" * bool(place)
    if len(states) < len(best.variable.states or ()):
        return f"The chance that {name} is “{state}” is {teller.chance(best)}."
    return f"The likeliest state of {name} is “{state}”, with a chance of {teller.chance(best)}."
