"""The parts that a parsed expression is made of, and their values over arrays.

A condition's value is 1 or 0, or NaN where it is undefined, as `log(x) > 0` is for negative x.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeszoo.core.quantities import Array

type Values = Mapping[str, Array]
"""By name: a continuous quantity's values, or a discrete variable's state indices."""

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "logit": special.logit,
    "expit": special.expit,
    "min": np.minimum,
    "max": np.maximum,
}
_ROUNDING = 1e-15  # so that X + Y = 0.3 holds for the states 0.1 and 0.2


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    """A continuous quantity, or the index of a discrete variable's state."""

    name: str


@dataclass(frozen=True)
class Lookup:
    """A number for each state of a discrete variable."""

    name: str
    numbers: tuple[float, ...]
    is_condition: bool = False


@dataclass(frozen=True)
class Apply:
    operator: str
    terms: tuple["Term", ...]


type Term = Number | Name | Lookup | Apply


def is_condition(term: Term) -> bool:
    if isinstance(term, Apply):
        return term.operator in ("and", "or", "not", *COMPARISONS)
    return isinstance(term, Lookup) and term.is_condition


def parts(*terms: Term) -> Iterator[Term]:
    """These terms and all that they hold."""
    for term in terms:
        yield term
        if isinstance(term, Apply):
            yield from parts(*term.terms)


def names_in(*terms: Term) -> list[str]:
    return list(dict.fromkeys(t.name for t in parts(*terms) if isinstance(t, Name | Lookup)))


def comparisons_in(*terms: Term) -> list[Apply]:
    return [t for t in parts(*terms) if isinstance(t, Apply) and t.operator in COMPARISONS]


def can_be_flat(term: Term) -> bool:
    """Whether it may keep one value while its quantities move, as max(x, 0) does."""
    applied = (t for t in parts(term) if isinstance(t, Apply))
    return any(is_condition(t) or t.operator in ("min", "max", "abs") for t in applied)


def evaluate(term: Term, values: Values) -> Array:
    match term:
        case Number(value):
            return np.asarray(value)
        case Name(name):
            return np.asarray(values[name], dtype=float)
        case Lookup(name, numbers):
            return np.asarray(numbers)[values[name]]
    operands = (evaluate(inner, values) for inner in term.terms)
    with np.errstate(all="ignore"):
        if len(term.terms) == 1:
            return operate(term.operator, *operands)
        return functools.reduce(functools.partial(operate, term.operator), operands)


def operate(operator: str, *operands: Array) -> Array:
    """One operation on one or two arrays."""
    if operator in COMPARISONS:
        return _compare(operator, *operands)
    return _OPERATIONS[operator](*operands)


def _compare(operator: str, left: Array, right: Array) -> Array:
    equal = np.isclose(left, right, rtol=_ROUNDING, atol=0)
    holds = equal & (operator in ("=", "<=", ">="))
    if operator in ("<", "<=", "!="):
        holds = holds | (~equal & (left < right))
    if operator in (">", ">=", "!="):
        holds = holds | (~equal & (left > right))
    return np.where(np.isnan(left) | np.isnan(right), np.nan, holds)


_OPERATIONS: Mapping[str, Callable[..., Array]] = {
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
    "not": lambda a: 1 - a,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    **FUNCTIONS,
}
