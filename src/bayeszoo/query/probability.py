"""The probability of an expression under any posterior: exact where it can be, else by draws."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.marginals import Discrete
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Array
from bayeszoo.query import table_queries
from bayeszoo.query.forms import CORE
from bayeszoo.query.pairs import Pair
from bayeszoo.query.pieces import cuts_of, inside, mass_between
from bayeszoo.query.reading import Core, Reading
from bayeszoo.query.ridges import contest
from bayeszoo.query.terms import (
    Apply,
    Name,
    Number,
    Term,
    Values,
    can_be_flat,
    comparisons_in,
    evaluate,
    names_in,
)

NEGLIGIBLE = 1e-9  # a share of the posterior on which an expression may be undefined
ROUNDING = 1e-8  # a relative error below this is that of arithmetic, and is not shown
FEWEST_IN_CONDITION = 100
_LARGEST_ERROR = 0.1
_CUT_SHORT = 1e-13  # the mass that a sum over an endless range may leave out


class Approximate(float):
    """A number that is not exact, and says so when shown.

    Attributes
    ----------
    error
        Its standard error.
    method
        How it was found.
    """

    error: float
    method: str

    def __new__(cls, value: float, error: float, method: str) -> Self:
        number = super().__new__(cls, value)
        number.error, number.method = float(error), method
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[float, float, str]]:
        return type(self), (float(self), self.error, self.method)

    def __repr__(self) -> str:
        return f"{float(self):.6g} ± {self.error:.2g} ({self.method})"


def probability_of(
    posterior: Posterior, expression: str, derived: Mapping[str, Term] | None = None
) -> float:
    """P(expression). The result is an `Approximate` unless it is exact to rounding."""
    reading = Reading(posterior)
    vocabulary = reading.vocabulary(derived or {})
    event, given = table_queries.conditions(expression, vocabulary)
    names = names_in(event, given)
    numbers = [name for name in names if name not in vocabulary.states]
    if reading.table is not None:
        if not numbers:
            holds, fails = table_queries.shares_of(reading.table, expression, event, given)
            return holds / (holds + fails)
        if len(numbers) < len(names):
            raise InputError(f"{expression!r} mixes a model's parameters with its variables.")
    comparisons = smooth_comparisons(reading.is_smooth, [event, given], expression)
    if not reading.is_smooth(names[0]) and (marginal := reading.masses(names)) is not None:
        return _from_masses(posterior, marginal, event, given, expression)
    if not names_in(given) and (chance := _of_a_contest(reading, event)) is not None:
        return chance
    if core := reading.core_of([event, given]):
        cuts = cuts_of(core.terms, core.marginal)
        if cuts is not None and not (isinstance(core.marginal, Pair) and core.lost > 1e-4):
            return _from_cdf(posterior, core, cuts, expression)
    return _from_draws(reading, comparisons, event, given, expression)


def smooth_comparisons(
    is_smooth: Callable[[str], bool], terms: Sequence[Term], text: str
) -> list[Apply]:
    """Those whose sides are never equal but for rounding. To ask if they are is refused."""
    comparisons = [
        each
        for each in comparisons_in(*terms)
        if any(map(is_smooth, names_in(each))) and not any(map(can_be_flat, each.terms))
    ]
    if any(comparison.operator in ("=", "!=") for comparison in comparisons):
        raise InputError(
            f"In {text!r}, a continuous quantity is never exactly equal to a value. "
            "Ask about a range, with < or >."
        )
    return comparisons


def _of_a_contest(reading: Reading, event: Term) -> float | None:
    """The chance that one of some independent Betas or Gammas is above all the rest, or below."""
    pairs = _orderings(event)
    if not pairs or not all(map(reading.is_smooth, names_in(event))):
        return None
    for lowest in (False, True):
        winner, *others = {pair[lowest] for pair in pairs}
        rivals = list(dict.fromkeys(pair[not lowest] for pair in pairs))
        if not others and winner not in rivals:
            ridges = list((reading.ridges([winner, *rivals]) or {}).values())
            if len(set(map(type, ridges))) == 1:
                return float(contest(ridges, lowest=lowest)[0][0])
    return None


def _orderings(event: Term) -> list[tuple[str, str]] | None:
    """The larger and the smaller name of each comparison, if the event says no more than those."""
    if event == Number(1.0):
        return []
    if not isinstance(event, Apply):
        return None
    if event.operator == "and":
        found = [_orderings(term) for term in event.terms]
        return None if None in found else [pair for pairs in found for pair in pairs or ()]
    if event.operator not in ("<", "<=", ">", ">="):
        return None
    sides = zip(event.terms[:: 1 if ">" in event.operator else -1], ("min", "max"), strict=True)
    larger, smaller = (
        t.terms if isinstance(t, Apply) and t.operator == f else [t] for t, f in sides
    )
    if not all(isinstance(term, Name) for term in (*larger, *smaller)):
        return None
    return list(itertools.product(names_in(*larger), names_in(*smaller)))


def _from_cdf(posterior: Posterior, core: Core, cuts: Sequence[float], text: str) -> float:
    marginal, (event, given) = core.marginal, core.terms
    pieces = list(itertools.pairwise([marginal.support[0], *cuts, marginal.support[1]]))
    values = {CORE.name: np.array([inside(*piece) for piece in pieces])}
    masses = np.array([mass_between(marginal, *piece) for piece in pieces])
    holds, allowed = outcomes(event, given, values, len(pieces), text, masses)
    if not allowed.any():
        raise table_queries.impossible(text)
    total = masses[allowed].sum()
    if total < table_queries.SMALLEST_CONDITION:
        raise table_queries.too_rare(text)
    chance = float(masses[holds].sum() / total)
    error, is_pair = core.error(posterior), isinstance(marginal, Pair)
    if holds.sum() in (0, allowed.sum()) and core.lost <= marginal.lost * (not is_pair):
        return chance
    # An error of e posterior sd is what 1 / e² independent draws would leave. That speaks for the
    # bulk. A tail may be rougher, which another rule shows, or lie past all that was integrated.
    doubt = (standard_error(chance, total / error**2) if error else 0.0) + core.lost / total
    if marginal.rival is not None:
        others = np.array([mass_between(marginal.rival, *piece) for piece in pieces])
        doubt += abs(others[holds].sum() / (others[allowed].sum() or math.inf) - chance)
    if not error and doubt <= ROUNDING * chance:
        return chance
    if doubt > _LARGEST_ERROR:
        raise DeclinedError(
            f"The condition in {text!r} lies too far out in a tail for this reference to answer."
        )
    return Approximate(chance, doubt, "quadrature" if is_pair else posterior.method)


def _from_masses(
    posterior: Posterior, marginal: Discrete, event: Term, given: Term, text: str
) -> float:
    error = marginal.error
    values, masses = {names_in(event, given)[0]: marginal.values}, marginal.probabilities
    holds, allowed = outcomes(event, given, values, len(masses), text)
    total = masses[allowed].sum()
    if total < max(table_queries.SMALLEST_CONDITION, FEWEST_IN_CONDITION * error**2, error / 1000):
        raise table_queries.too_rare(text)
    chance = float(masses[holds].sum() / total)
    if not error:
        return chance
    doubt = standard_error(chance, total / error**2) + min(error, _CUT_SHORT) / total
    return Approximate(chance, doubt, posterior.method)


def _from_draws(
    reading: Reading, comparisons: Sequence[Apply], event: Term, given: Term, text: str
) -> Approximate:
    draws = reading.draws(names := names_in(event, given))
    hits = kept = ties = 0
    for values, size in reading.batches(names):
        holds, allowed = outcomes(event, given, values, size, text)
        hits, kept = hits + int(holds.sum()), kept + int(allowed.sum())
        ties += _ties(comparisons, values)
    if ties > 0.1 * math.sqrt(kept):
        raise DeclinedError(
            f"The two sides of a comparison in {text!r} are equal to rounding in many draws, "
            "so draws cannot tell which is larger."
        )
    if kept < FEWEST_IN_CONDITION:
        raise DeclinedError(
            f"Only {kept} of {draws:,} draws meet the condition in {text!r}: too few to answer."
        )
    effective = kept / (1 + draws * reading.error(names) ** 2)
    error = standard_error(hits / kept, effective)
    return Approximate(hits / kept, error, f"Monte Carlo, {kept:,} draws")


def _ties(comparisons: Sequence[Apply], values: Values) -> int:
    """Draws in which rounding hides the order. Sides that share a name may be truly equal."""
    sides = (comparison.terms for comparison in comparisons)
    apart = ((a, b) for a, b in sides if set(names_in(a)).isdisjoint(names_in(b)))
    return sum(int((evaluate(Apply("=", pair), values) == 1).sum()) for pair in apart)


def standard_error(chance: float, draws: float) -> float:
    """With two successes and two failures added, so that it is not zero when no draw hits."""
    smoothed = (chance * draws + 2) / (draws + 4)
    return math.sqrt(smoothed * (1 - smoothed) / (draws + 4))


def outcomes(
    event: Term, given: Term, values: Values, size: int, text: str, masses: Array | None = None
) -> tuple[Array, Array]:
    """Where both the event and the condition hold, and where the condition does.

    Cases with `masses` may be undefined if they are negligible, as a log's far tail is.
    """
    holds, allowed = (np.broadcast_to(evaluate(term, values), size) for term in (event, given))
    unclear = np.isnan(allowed) | (np.isnan(holds) & (allowed == 1))
    allowed = (allowed == 1) & ~unclear
    if unclear.any() and (
        masses is None or masses[unclear].sum() > NEGLIGIBLE * masses[allowed].sum()
    ):
        raise table_queries.undefined(text)
    return (holds == 1) & allowed, allowed
