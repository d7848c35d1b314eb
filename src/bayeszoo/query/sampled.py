"""Expressions on a sampler's draws, for a model that may have no exact answer."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.query import table_queries
from bayeszoo.query.definitions import defined
from bayeszoo.query.distributions import refuse_undefined
from bayeszoo.query.probability import (
    FEWEST_IN_CONDITION,
    Approximate,
    outcomes,
    smooth_comparisons,
    standard_error,
)
from bayeszoo.query.reading import Names
from bayeszoo.query.tails import Tails, tails_of
from bayeszoo.query.terms import Term, evaluate, names_in

_SAMPLED = Tails(*Marginal(0.0, 1.0).ends())  # the summary of draws takes each to have a variance


class Asked:
    """Definitions and queries, read before the sampling so that a slip does not wait for it."""

    def __init__(
        self, variables: Sequence[Variable], definitions: Mapping[str, str], queries: Sequence[str]
    ) -> None:
        self._names = names = Names(variables)
        self._terms = defined(names, (variable.name for variable in variables), definitions, {})
        vocabulary = names.vocabulary(self._terms)
        self._queries = [(text, *table_queries.conditions(text, vocabulary)) for text in queries]

    def derived(self, point: Point) -> dict[str, tuple[Array, float]]:
        """Each new quantity in draws shaped (chain, draw, ...), and its order of moments."""
        found = {}
        for name, term in self._terms.items():
            values = np.asarray(evaluate(term, self._names.values(names_in(term), point)), float)
            refuse_undefined(name, values, np.ones(values.shape))
            found[name] = values, tails_of(term, lambda _: _SAMPLED, lambda _: False).order
        return found

    def probabilities(
        self, point: Point, autocorrelation_time: Callable[[Array], Array]
    ) -> list[tuple[str, Approximate]]:
        return [
            (text, self._chance(point, autocorrelation_time, text, *terms))
            for text, *terms in self._queries
        ]

    def _chance(
        self, point: Point, time_of: Callable[[Array], Array], text: str, event: Term, given: Term
    ) -> Approximate:
        values = self._names.values(names_in(event, given), point)
        smooth_comparisons(lambda name: bool((values[name] % 1).all()), [event, given], text)
        shape = next(iter(values.values())).shape
        flat = {name: each.ravel() for name, each in values.items()}
        holds, allowed = outcomes(event, given, flat, math.prod(shape), text)
        if (kept := int(allowed.sum())) < min(FEWEST_IN_CONDITION, allowed.size):
            raise DeclinedError(
                f"Only {kept} of {allowed.size:,} draws meet the condition in {text!r}: too few."
            )
        chance = float(holds.sum() / kept)
        # An event that always or never holds shows no autocorrelation, so its quantities speak.
        series = (
            [(holds - chance * allowed).reshape(shape)] if 0 < chance < 1 else [*values.values()]
        )
        effective = kept / float(time_of(np.array(series, float)).max())
        return Approximate(chance, standard_error(chance, effective), f"{kept:,} sampled draws")
