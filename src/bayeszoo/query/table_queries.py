"""Exact answers from a joint table of discrete variables: a network's, or one given outright."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.quantities import Array
from bayeszoo.query.expressions import Question, parse
from bayeszoo.query.terms import Apply, Name, Number, Term, evaluate, names_in
from bayeszoo.query.vocabulary import Vocabulary

SMALLEST_CONDITION = 1e-290  # below this, a quotient's digits are lost to underflow
MOST_INDEPENDENCE_CELLS = 2**24
_INDEPENDENT_WITHIN = 1e-9


@runtime_checkable
class Tabular(Protocol):
    """Discrete variables whose joint distribution can be had as a table."""

    names: Sequence[str]

    def states(self, name: str) -> Sequence[str]: ...

    def joint(self, names: Sequence[str]) -> Array:
        """The probabilities over these variables, with one axis for each."""


@dataclass(frozen=True)
class Moments:
    mean: float
    variance: float


@dataclass(frozen=True)
class Association:
    """The correlation is None where either side never varies."""

    covariance: float
    correlation: float | None


@dataclass(frozen=True)
class Dependence:
    """`gap` is the largest |P(a, b) - P(a) P(b)|, and `bits` the mutual information."""

    independent: bool
    gap: float
    bits: float


def vocabulary_of(table: Tabular) -> Vocabulary:
    return Vocabulary((), {name: table.states(name) for name in table.names})


def conditions(text: str, vocabulary: Vocabulary) -> tuple[Term, Term]:
    """The event and the condition of a question that asks for a probability."""
    question = parse(text, vocabulary)
    return _all_of(question.asked, vocabulary), _all_of(question.given, vocabulary)


def _all_of(terms: Sequence[Term], vocabulary: Vocabulary) -> Term:
    if not terms:
        return Number(1.0)
    return Apply("and", (Number(1.0), *map(vocabulary.as_condition, terms)))


def grid(table: Tabular, names: Sequence[str]) -> dict[str, Array]:
    """Each variable's state indices, along its own axis of `table.joint(names)`."""
    return dict(zip(names, np.ix_(*(range(len(table.states(n))) for n in names)), strict=True))


def shares(table: Tabular, text: str) -> tuple[float, float]:
    """For `A | B`: P(A and B), and P(not A and B). Neither is found by subtraction."""
    return shares_of(table, text, *conditions(text, vocabulary_of(table)))


def shares_of(table: Tabular, text: str, event: Term, given: Term) -> tuple[float, float]:
    weights, (holds,) = cells(table, text, [event], given)
    return float(weights[holds == 1].sum()), float(weights[holds == 0].sum())


def table_probability(table: Tabular, text: str) -> float:
    holds, fails = shares(table, text)
    return holds / (holds + fails)


def moments(table: Tabular, text: str) -> Moments:
    """Of a number such as `X`, `X^2` or `X * Y | Z = 1`."""
    weights, (x,) = _numbers(table, text, 1, "one number, such as 'X^2 | Y = 1'")
    return Moments(float(weights @ x), float(weights @ _centred(x, weights) ** 2))


def association(table: Tabular, text: str) -> Association:
    """Of two numbers, such as `X, Y | Z = 1`."""
    weights, numbers = _numbers(table, text, 2, "two numbers, such as 'X, Y'")
    x, y = (_centred(values, weights) for values in numbers)
    covariance = float(weights @ (x * y))
    scale = np.sqrt(weights @ x**2) * np.sqrt(weights @ y**2)
    return Association(covariance, float(np.clip(covariance / scale, -1, 1)) if scale else None)


def cross_table(table: Tabular, text: str) -> Array:
    """For `A, B | C`: probabilities by the values that C, A and B can take, in that order.

    After `|`, a bare variable stands for each of its states in turn, and a condition rules out.
    """
    vocabulary = vocabulary_of(table)
    question = _with_asked(text, vocabulary, 2, "two variables or events, such as 'A, B | C'")
    strata = [term for term in question.given if isinstance(term, Name)]
    given = _all_of([term for term in question.given if term not in strata], vocabulary)
    weights, (first, second, *others) = cells(table, text, [*question.asked, *strata], given)
    a, b, c = _codes([first]), _codes([second]), _codes([np.zeros(len(weights)), *others])
    shape = c.max() + 1, a.max() + 1, b.max() + 1
    if np.prod(shape, dtype=float) > MOST_INDEPENDENCE_CELLS:
        raise InputError(f"The terms of {text!r} take too many values to be set side by side.")
    joint = np.zeros(shape)
    np.add.at(joint, (c, a, b), weights)
    return joint


def dependence(table: Tabular, text: str) -> Dependence:
    """Of two variables or events, such as `A, B | C`."""
    joint = cross_table(table, text)
    joint /= joint.sum()
    within = joint / joint.sum(axis=(1, 2), keepdims=True)
    product = within.sum(axis=2, keepdims=True) * within.sum(axis=1, keepdims=True)
    gaps, possible = np.abs(within - product), (within > 0) & (product > 0)
    # The test is relative, so that dependence between rare events is not taken for rounding.
    if np.all(gaps <= _INDEPENDENT_WITHIN * product):
        return Dependence(True, 0.0, 0.0)
    bits = joint[possible] @ np.log2(within[possible] / product[possible])
    return Dependence(False, float(gaps.max()), max(float(bits), 0.0))


def _codes(columns: Sequence[Array]) -> Array:
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _centred(values: Array, weights: Array) -> Array:
    shifted = values - values[weights.argmax()]  # exactly zero for a constant
    return shifted - weights @ shifted


def _with_asked(text: str, vocabulary: Vocabulary, count: int, expected: str) -> Question:
    question = parse(text, vocabulary)
    if len(question.asked) != count:
        raise InputError(f"Expected {expected}, but got {text!r}.")
    return question


def _numbers(table: Tabular, text: str, count: int, expected: str) -> tuple[Array, list[Array]]:
    vocabulary = vocabulary_of(table)
    question = _with_asked(text, vocabulary, count, expected)
    asked = [vocabulary.as_number(term) for term in question.asked]
    weights, numbers = cells(table, text, asked, _all_of(question.given, vocabulary))
    if max(np.abs(values).max() for values in numbers) > 1e150:  # its square would overflow
        raise InputError(f"{text!r} is infinite, or nearly so, in a case that can happen.")
    return weights / weights.sum(), numbers


def cells(
    table: Tabular, text: str, terms: Sequence[Term], given: Term
) -> tuple[Array, list[Array]]:
    """The probabilities of the possible cells that meet `given`, and each term's values there."""
    names = names_in(*terms, given)
    if not names:
        raise InputError(f"{text!r} names no variable.")
    joint, values = table.joint(names), grid(table, names)
    allowed = np.broadcast_to(evaluate(given, values), joint.shape)
    kept = (joint > 0) & (allowed != 0)
    columns = [np.broadcast_to(evaluate(term, values), joint.shape)[kept] for term in terms]
    if any(np.isnan(column).any() for column in (allowed[kept], *columns)):
        raise undefined(text)
    if not kept.any():
        raise impossible(text)
    if joint[kept].sum() < SMALLEST_CONDITION:
        raise too_rare(text)
    return joint[kept], columns


def undefined(text: str) -> InputError:
    return InputError(f"{text!r} is undefined in a case that can happen, as 0/0 or log(-1) is.")


def impossible(text: str) -> InputError:
    return InputError(f"The condition in {text!r} has probability 0, so nothing follows from it.")


def too_rare(text: str) -> DeclinedError:
    return DeclinedError(f"The condition in {text!r} is too improbable to divide by.")
