"""A regression's outcomes as its family takes them: labels, counts, or numbers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, FAMILIES, Observable
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.core.checks import LARGEST_COUNT
from bayeszoo.core.errors import InputError, listing, unknown
from bayeszoo.core.labels import Match, label_key, merge_levels
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.formula.design import Design, columns_of
from bayeszoo.data.formula.matrix import Values, numeric_response
from bayeszoo.data.formula.parts import COUNTS, Part
from bayeszoo.data.streaming import reduce_source
from bayeszoo.data.table import Table

LARGEST_NUMBER = 1e100
_SYNONYMS = {
    "negbin": "negative-binomial",
    "negbinomial": "negative-binomial",
    "t": "student-t",
    "student": "student-t",
    "bernoulli": "binomial",
    "logistic": "binomial",
}


def family_named(name: object) -> Observable:
    if name is None:
        raise InputError(f"Choose a family with {setting('family')}: {listing(FAMILIES)}.")
    plain = "".join(filter(str.isalpha, str(name).lower()))
    if plain in ("normal", "gaussian"):
        raise InputError("Regression with normal noise is the linear model, which is exact.")
    names = {each.replace("-", ""): each for each in FAMILIES} | _SYNONYMS
    if plain not in names:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[names[plain]]


@dataclass(frozen=True)
class Outcome:
    """A family, and for the binomial the labels of a response column, if it has any.

    `failure` is None until one has been seen.
    """

    success: str | None = None
    failure: str | None = None
    family: Observable = BINOMIAL

    @classmethod
    def of(
        cls,
        design: Design,
        family: Observable,
        success: object,
        first: Table,
        source: Any,
        options: Options,
    ) -> Self:
        """Settled over all the rows of `source`, whose first chunk is `first`."""
        if family != BINOMIAL:
            if success is not None:
                raise InputError(f"{setting('success')} is for the binomial, not {family.name}.")
            return cls(family=family)
        response, named = design.parsed.response, design.parsed.success
        if response.kind != "column":
            if success is not None:
                raise InputError(
                    f"{response.text} says what a success is, so leave out {setting('success')}."
                )
            return cls()
        if None not in (named, success) and label_key(named) != label_key(success):
            raise InputError(
                f"The formula's success is {named!r}, but {setting('success', success)} is given."
            )
        table, column = first.complete(design.columns), response.column
        if len(table.labels(column)[1]) < 2:
            merge = partial(_merged_levels, table.reading.match)
            levels = reduce_source(partial(_levels, design), merge, source, options)
            if not levels:
                raise InputError("There are no complete rows to fit.")
            # Any third label is refused by its row when the rows are read.
            table = Table.of({column: np.array(levels[:2], object)}, options, first.source)
        return cls(*_binary(table, column, success if named is None else named)[1:])

    def read(self, design: Design, table: Table) -> tuple[Array, Array]:
        """Each row's outcome and trials."""
        return read_outcomes(design, self, table)[1:]

    def merged(self, other: "Outcome") -> "Outcome":
        for mine, theirs in ((self.success, other.success), (self.failure, other.failure)):
            if None not in (mine, theirs) and label_key(mine) != label_key(theirs):
                raise InputError(
                    f"These rows cannot be merged: the outcome {mine!r} in some stands where "
                    f"others have {theirs!r}."
                )
        return self if self.failure is not None else replace(self, failure=other.failure)

    def labels(self, design: Design) -> tuple[str, str] | None:
        """What a prediction calls a failure and a success."""
        if self.success is None:
            is_event = self.family == BINOMIAL and design.parsed.response.kind not in COUNTS
            return ("0", "1") if is_event else None
        return self.failure or f"not {self.success}", self.success


def _binary(table: Table, column: str, success: object) -> tuple[Array, str | None, str | None]:
    """As `Table.binary`, which also knows the lecture's labels of -1 and +1."""
    if success is None and set(map(label_key, table.labels(column)[1])) in ({-1}, {-1, 1}):
        return table.binary(column, 1, -1)
    return table.binary(column, success)


def _levels(design: Design, table: Table) -> tuple[str, ...]:
    return table.complete(design.columns).labels(design.parsed.response.column)[1]


def _merged_levels(match: Match, *groups: tuple[str, ...]) -> tuple[str, ...]:
    return merge_levels(*groups, match=match)


def read_outcomes(design: Design, outcome: Outcome, table: Table) -> tuple[Outcome, Array, Array]:
    """The labels as these rows leave them, and each row's outcome and trials."""
    response, values = design.parsed.response, Values.of(design, table)
    trials = np.ones(len(table))
    if outcome.family != BINOMIAL:
        successes = numeric_response(design, table)
        if outcome.family.is_discrete:
            successes = _counts(values, response)
        is_tame = abs(successes) <= LARGEST_NUMBER
        values.refuse_unless(is_tame, "the response", "is too large to square", [response])
    elif response.kind in COUNTS:
        successes, other = (_counts(values, part) for part in response.arguments)
        trials = other + successes if response.kind == "cbind" else np.array(other)
        fault = "has more successes than trials"
        values.refuse_unless(successes <= trials, response.text, fault, response.arguments)
    elif response.kind == "column":
        successes, _, failure = table.binary(response.column, outcome.success, outcome.failure)
        outcome = replace(outcome, failure=outcome.failure or failure)
    else:
        successes = values.numbers(response)
        values.refuse_unless(
            np.isin(successes, (0, 1)), "the response", "is not 0 or 1", [response]
        )
    return outcome, successes.astype(float), trials


def _counts(values: Values, part: Part) -> Array:
    if part.kind == "column":
        return values.table.counts(part.column).astype(float)
    numbers = values.numbers(part)
    whole = np.round(numbers)  # a share times its trials is whole only to rounding
    is_count = (np.abs(numbers - whole) < 1e-6) & (whole >= 0) & (whole < LARGEST_COUNT)
    values.refuse_unless(is_count, "a count", "must be a whole number from 0", [part])
    return whole


def array_rows(
    X: Array, y: Array, trials: Any, success: object, add_ones: bool
) -> tuple[Rows, Outcome]:
    """Rows from arrays, whose y holds labels or, given `trials`, counts."""
    if trials is not None:
        if success is not None:
            raise InputError("With trials, y counts the successes, so leave out success.")
        if np.shape(trials) not in ((), y.shape, (len(y), 1)):
            raise InputError(f"trials must be one number or {len(y):,}, not {np.shape(trials)}.")
        table = Table.of({"y": y, "trials": np.broadcast_to(np.ravel(trials), y.shape)})
        outcome, successes, counts = read_outcomes(Design("p(y, trials) ~ 1"), Outcome(), table)
        return Rows(X, successes, counts, add_ones), outcome
    if success is None and y.dtype.kind in "iuf" and ((y == 0) | (y == 1)).all():
        return Rows(X, y.astype(float), np.ones(len(y)), add_ones), Outcome("1", "0")
    successes, event, other = _binary(Table.of({"y": y}), "y", success)
    return Rows(X, successes.astype(float), np.ones(len(y)), add_ones), Outcome(event, other)


def new_trials(design: Design, table: Table) -> Array | None:
    """The trials of rows to predict, if the response counts them and they are given."""
    response = design.parsed.response
    if response.kind == "p" and all(_has(table, c) for c in columns_of(response.arguments[1:])):
        return _counts(Values.of(design, table), response.arguments[1])
    return None


def _has(table: Table, column: str) -> bool:
    try:
        return not table.missing(column).all()
    except InputError:
        return False
