"""What a regression says, on the scale that its family and its formula give the weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from bayeszoo.core.marginals import Marginal
from bayeszoo.core.quantities import Quantity
from bayeszoo.data.formula.design import Design, columns_of
from bayeszoo.data.formula.matrix import Values
from bayeszoo.data.formula.parts import COUNTS
from bayeszoo.data.formula.syntax import INTERCEPT
from bayeszoo.data.table import Table
from bayeszoo.zoo.regression.meanings import LOG_BASES, Change, Meaning, claim_of, meanings
from bayeszoo.zoo.regression.response import Response
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import MOST_TOLD, Span, Teller
from bayeszoo.zoo.wording import capitalised, figure, joined, percent, share

NOT_CAUSES = "These are associations in the data. By themselves they do not show what causes what."
_LEGIBLE = (0.02, 3.0)  # log ratios
_NAMES = {
    "w": "w holds the weights, on the scale of {}.",
    "tau": "tau is the standard deviation between groups.",
    "rho": "rho is the correlation of two of a group's effects.",
    "u": "u is a group's own effect.",
    "sigma": "sigma is the size of the noise.",
    "nu": "The smaller nu is, the commoner outliers are.",
    "alpha": "The smaller alpha is, the more the counts vary beyond a Poisson's.",
}


@dataclass(frozen=True)
class _Scale:
    """What the linear predictor is of.

    Parameters
    ----------
    subject
        What is higher or lower, with its verb.
    ratio
        What a ratio of two such is called, if differences of the predictor are ratios.
    units
        Those of the predictor.
    log_base
        The natural logarithm of the base of its logarithm.
    event
        What has odds, if anything has.
    """

    subject: str
    units: str
    ratio: str | None = None
    log_base: float = 1.0
    event: str | None = None
    verb: str = "is"

    @classmethod
    def of(cls, response: Response, success: str | None) -> Self:
        y, offsets = response.design.parsed.response, response.design.parsed.offsets
        if response.family == "binomial":
            event = f"that {claim_of(y) or f'{y.text} is 1'}"
            if y.kind in COUNTS:
                event = f"of a success (as counted in {y.arguments[0].text})"
            elif y.kind == "column":
                event = f"that {y.text} is “{success}”" if success else f"of a success in {y.text}"
            return cls(f"the odds {event}", "log odds", "odds ratio", event=event, verb="are")
        if response.family in ("poisson", "negative-binomial"):
            subject = f"the expected {'count of ' * ('count' not in y.text.lower())}{y.text}"
            if len(offsets) == 1 and offsets[0].kind == "log":
                subject = f"the rate of {y.text} per unit of {offsets[0].arguments[0].text}"
            return cls(subject, "log rate", "rate ratio")
        if y.kind in LOG_BASES:  # the mean of a logarithm gives a median, and not a mean
            return cls(f"the typical {y.arguments[0].text}", y.text, "ratio", LOG_BASES[y.kind])
        middle = "typical" if response.family == "student-t" else "expected"
        return cls(f"the {middle} {y.text}", y.text)

    @property
    def gap(self) -> str:
        """What sets two rows apart."""
        if self.ratio == "ratio":
            return f"the ratio of {self.subject}"
        return f"the {self.ratio}" if self.ratio else f"the difference in {self.subject}"

    def unlogged(self, value: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_base * value))


def regression_account(model: Any, teller: Teller) -> Account:
    response = model.response()
    design, outcome = response.design, getattr(model.data, "outcome", None)
    scale = _Scale.of(response, getattr(outcome, "success", None))
    weights = {quantity.index[0]: quantity for quantity in teller.of("w")}
    every, tangled = meanings(design)
    every = [meaning for meaning in every if meaning.place in weights]
    told = [m for m in every if m.changes or m.columns] or (
        [] if design.parsed.terms[1:] else every
    )
    reading, cautions = [], []
    if len(told) > MOST_TOLD:
        cautions.append(
            f"Only {MOST_TOLD} of {len(told):,} weights are told here, picked for standing out. "
            "Among so many, some stand out by chance."
        )
    told = _in_turn(design, told, lambda meaning: _clarity(teller, weights[meaning.place]))
    words = _Words(teller, response, scale, response.kept.table if told else None)
    findings = [words.of(m, weights[m.place], is_first=m is told[0]) for m in told]
    if tangled:
        findings.append(
            f"No single figure says how {scale.subject} {'vary' if scale.event else 'varies'} with "
            f"{joined(tangled)}, since several weights act together."
            + " The pictures show it."
            * bool(response.kept.parts)
        )
    findings += words.spreads()
    if len(predictors := columns_of(design.parsed.parts)) > 1:
        reading.append("Each comparison holds the other predictors the same.")
    if design.groupings and told:
        groups = joined(grouping.name for grouping in design.groupings)
        reading.append(f"The figures are for a typical {groups}, whose own effects are 0.")
    if scale.event and any(meaning.changes for meaning in told):
        reading.append("Odds are p / (1 − p), so twice the odds is less than twice the chance.")
    reading += [NOT_CAUSES] * bool(predictors)
    shown = {quantity.variable.name.partition("_")[0] for quantity in teller.shown}
    names = [text.format(scale.units) for name, text in _NAMES.items() if name in shown]
    return Account(findings, " ".join(reading), cautions, " ".join(names))


def _in_turn(
    design: Design, told: Sequence[Meaning], clarity: Callable[[Meaning], float]
) -> list[Meaning]:
    """In the formula's order, with a factor's clearest level first. The first term always stays."""
    places = {term: place for place, term in enumerate(dict.fromkeys(design.terms))}
    ordered = sorted(
        told, key=lambda m: (places[design.terms[m.place]], -clarity(m) if m.changes else 0)
    )
    kept = [*ordered[:1], *sorted(ordered[1:], key=clarity, reverse=True)[: MOST_TOLD - 1]]
    return [meaning for meaning in ordered if meaning in kept]


def scatter(teller: Teller, sigma: Quantity, outcome: str) -> str:
    return (
        f"Single values of {outcome} scatter around the fit with a standard deviation of "
        f"{teller.about(sigma)}."
    )


def _clarity(teller: Teller, weight: Quantity) -> float:
    span = teller.span(weight)
    return abs(span.centre) / span.spread if span.spread > 0 else 0.0


@dataclass(frozen=True, eq=False)
class _Words:
    teller: Teller
    response: Response
    scale: _Scale
    rows: Table | None

    def of(self, meaning: Meaning, weight: Quantity, is_first: bool) -> str:
        scale, at_means = self.scale, self._at_means(meaning, weight)
        effect = at_means or weight
        span = self.teller.span(effect, median=bool(scale.ratio))
        conditions = meaning.conditions(self.response.design, at_means is not None)
        conditions += self._alike(meaning) if is_first else ()
        if not meaning.changes:
            return self._level(span, conditions)
        changes = [self._legible(change, span) for change in meaning.changes]
        size = math.prod(change.size for change in changes)
        subject, verb = scale.subject, scale.verb
        if len(changes) == 2:
            subject, verb = f"{scale.gap} {changes[0].words}", "is itself"
        where = ", ".join([changes[-1].words, *conditions])
        if span.has_clear_sign:
            amount = self._amount(span.through(lambda x: size * x))
            return capitalised(f"{where}, {subject} {verb} {amount}.")
        ends = self._either_way(span.through(lambda x: size * x))
        leaning = self.teller.leaning(effect, "higher", "lower")
        if verb == "are":
            leaning = leaning.replace("it is", "they are")
        return capitalised(f"{where}, {subject} could be higher or lower ({ends}). {leaning}")

    def _at_means(self, meaning: Meaning, weight: Quantity) -> Marginal | None:
        """With x * z, the weight of x is its effect where z is 0, which may be far from any row."""
        if not meaning.companions or self.rows is None:
            return None
        design, weights = self.response.design, weight.variable.quantities
        values, sizes = Values.of(design, self.rows), None
        if design.row_weights is not None:
            sizes = self.rows.numbers(design.row_weights)
        factors = {
            weights[place]: times
            * math.prod(float(np.average(values.numbers(p), weights=sizes)) for p in parts)
            for place, (times, parts) in meaning.companions.items()
        }
        return self.teller.posterior.combination({weight: 1.0, **factors})

    def _alike(self, meaning: Meaning) -> Iterator[str]:
        """What the reading says of every finding, for the one that may have to stand alone."""
        design, named = self.response.design, {*meaning.columns, *columns_of(meaning.zeroed)}
        if meaning.changes and set(design.predictors) - named - self._exposure:
            yield "with the other predictors the same"
        if design.groupings:
            yield f"for a typical {joined(grouping.name for grouping in design.groupings)}"

    @property
    def _exposure(self) -> set[str]:
        offsets = self.response.design.parsed.offsets
        is_rate = self.scale.ratio == "rate ratio" and [each.kind for each in offsets] == ["log"]
        return set(columns_of(offsets)) if is_rate else set()

    def _level(self, span: Span, conditions: list[str]) -> str:
        scale, subject = self.scale, self.scale.subject
        if not self._exposure:
            conditions += [f"where {o.text} is 0" for o in self.response.design.parsed.offsets]
        if scale.event:
            subject = f"the chance {scale.event}"
            value = self.teller.about(span.through(lambda x: float(expit(x))), share)
        else:
            value = self.teller.about(span.through(scale.unlogged) if scale.ratio else span)
        return capitalised(", ".join([*conditions, f"{subject} is {value}."]))

    def _legible(self, change: Change, span: Span) -> Change:
        """In place of one unit, a step that the rows have room for and that shows in a ratio."""
        if change.column is None or self.rows is None:
            return change
        values = self.rows.numbers(change.column)
        if np.isin(values, (0, 1)).all():
            return Change(f"where {change.column} is 1 rather than 0")
        reach = self.scale.log_base * max(abs(span.lower), abs(span.upper))
        is_legible = not self.scale.ratio or _LEGIBLE[0] < reach < _LEGIBLE[1]
        if (is_legible and np.ptp(values) >= 1) or not 0 < (sd := float(values.std())) < math.inf:
            return change
        step = 10.0 ** math.floor(math.log10(sd))
        if step == 1 or (step < 1 and (values % 1 == 0).all()):
            return change
        return Change(f"for each extra {step:,.12g} of {change.column}", step)

    def _amount(self, span: Span) -> str:
        about, is_up = self.teller.about, span.centre > 0
        side = " higher" if is_up else " lower"
        if not self.scale.ratio:
            return about(span.through(abs), figure, side)
        ratio = span.through(self.scale.unlogged)
        if ratio.upper > 2:
            return about(ratio, figure, " times as high")
        return about(ratio.through(lambda x: abs(x - 1)), percent if is_up else share, side)

    def _either_way(self, span: Span) -> str:
        if not self.scale.ratio:
            down, up = (figure(abs(x), span.spread) for x in (span.lower, span.upper))
            return f"{self.teller.interval} {down} lower to {up} higher"
        ratio = span.through(self.scale.unlogged)
        down = share(1 - ratio.lower, min(ratio.spread, 0.1))
        up = f"{percent(ratio.upper - 1, ratio.spread)} higher"
        if ratio.upper > 2:
            up = f"{figure(ratio.upper, ratio.upper)} times as high"
        return f"{self.teller.interval} {down} lower to {up}"

    def spreads(self) -> Iterator[str]:
        """How much groups differ, and then how much rows do."""
        teller, units = self.teller, self.scale.units
        for grouping in self.response.design.groupings:
            for tau in teller.of(f"tau_{grouping.name}")[:3]:
                effect = grouping.effects[tau.index[0]]
                what = f"the weight of {effect}"
                if effect == INTERCEPT:
                    what = "the level" if len(grouping.effects) == 1 else "the intercept"
                yield (
                    f"From one {grouping.name} to another, {what} varies with a standard "
                    f"deviation of {teller.about(tau)}{f', in {units}' * bool(self.scale.ratio)}."
                )
        if self.response.family == "normal":
            yield from (scatter(teller, sigma, units) for sigma in teller.of("sigma"))
