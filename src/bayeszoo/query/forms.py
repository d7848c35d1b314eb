"""The shape of an expression: its linear parts, its slope, and the places where it can break."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayeszoo.core.quantities import Array
from bayeszoo.query.terms import (
    COMPARISONS,
    Apply,
    Name,
    Number,
    Term,
    Values,
    evaluate,
    is_condition,
    names_in,
    operate,
    parts,
)

CORE = Name("")
"""Stands for the one number, perhaps a sum or a ratio of quantities, that all else depends on."""

type Sum = tuple[dict[Term, float], float]
"""A coefficient for each part that is not itself a sum, and a constant."""


def minus(left: Term, right: Term) -> Term:
    return Apply("-", (left, right))


def as_sum(term: Term) -> Sum:
    if not names_in(term):
        return {}, float(evaluate(term, {}))
    if isinstance(term, Apply) and term.operator in ("+", "-", "negative"):
        signs = [-1.0 if term.operator == "negative" else 1.0]
        signs += [-1.0 if term.operator == "-" else 1.0] * (len(term.terms) - 1)
        coefficients: dict[Term, float] = {}
        constant = 0.0
        for sign, (inner, shift) in zip(signs, map(as_sum, term.terms), strict=True):
            constant += sign * shift
            for part, coefficient in inner.items():
                coefficients[part] = coefficients.get(part, 0.0) + sign * coefficient
        return {part: c for part, c in coefficients.items() if c}, constant
    if isinstance(term, Apply) and term.operator in ("*", "/"):
        varying, *others = (inner for inner in term.terms if names_in(inner))
        if not others and (term.operator == "*" or varying is term.terms[0]):
            unit = tuple(Number(1.0) if inner is varying else inner for inner in term.terms)
            if (factor := float(evaluate(Apply(term.operator, unit), {}))) and math.isfinite(
                factor
            ):
                inner, shift = as_sum(varying)
                return {part: factor * c for part, c in inner.items()}, factor * shift
    return {term: 1.0}, 0.0


def of_sum(coefficients: Mapping[Term, float], constant: float) -> Term:
    terms = [t if c == 1 else Apply("*", (Number(c), t)) for t, c in coefficients.items()]
    terms += [Number(constant)] if constant or not terms else []
    return terms[0] if len(terms) == 1 else Apply("+", tuple(terms))


def line_of(term: Term) -> tuple[float, float] | None:
    """The slope and the intercept, if it is a straight line in `CORE`."""
    coefficients, constant = as_sum(term)
    return (coefficients[CORE], constant) if list(coefficients) == [CORE] else None


def tidied(term: Term) -> Term:
    """The same, with `max(a, b) - b` as `max(a - b, 0)`, which shows what it depends on."""
    if not isinstance(term, Apply):
        return term
    term = Apply(term.operator, tuple(map(tidied, term.terms)))
    if term.operator == "-" and len(term.terms) == 2:
        for sign, (outer, other) in ((1.0, term.terms), (-1.0, term.terms[::-1])):
            if (
                isinstance(outer, Apply)
                and outer.operator in ("min", "max")
                and other in outer.terms
            ):
                gaps = (Number(0.0) if t == other else minus(t, other) for t in outer.terms)
                return of_sum({Apply(outer.operator, tuple(gaps)): sign}, 0.0)
    return term


def along_one_sum(terms: Sequence[Term]) -> tuple[dict[str, float], list[Term]] | None:
    """A weighted sum of names and the terms as functions of it, if they depend on nothing else."""
    direction: dict[str, float] = {}

    def multiple(weights: dict[str, float]) -> float:
        first = next(iter(weights))
        if not direction:
            direction.update(weights if len(weights) > 1 else {first: 1.0})
        if weights.keys() != direction.keys():
            raise _NotOneSumError
        factor = weights[first] / direction[first]
        if not all(
            math.isclose(c, factor * direction[n], rel_tol=1e-15) for n, c in weights.items()
        ):
            raise _NotOneSumError
        return factor

    def within(part: Term) -> Term:
        if not isinstance(part, Apply):
            raise _NotOneSumError
        inner = (minus(*part.terms), Number(0.0)) if part.operator in COMPARISONS else part.terms
        return Apply(part.operator, tuple(map(recast, inner)))

    def recast(term: Term) -> Term:
        coefficients, constant = as_sum(term)
        weights = {part.name: c for part, c in coefficients.items() if isinstance(part, Name)}
        recast_parts: dict[Term, float] = {CORE: multiple(weights)} if weights else {}
        for part, coefficient in coefficients.items():
            if not isinstance(part, Name):
                new = within(part)
                recast_parts[new] = recast_parts.get(new, 0.0) + coefficient
        return of_sum(recast_parts, constant)

    try:
        return direction, [recast(term) for term in terms]
    except _NotOneSumError:
        return None


class _NotOneSumError(Exception):
    pass


def along_one_part(terms: Sequence[Term]) -> Iterator[tuple[Term, list[Term]]]:
    """Each part that the terms depend on alone, the smallest first, and them as its functions."""

    def compared(term: Term) -> Term:
        if not isinstance(term, Apply):
            return term
        inner = tuple(map(compared, term.terms))
        if term.operator in COMPARISONS and all(map(names_in, inner)):
            inner = minus(*inner), Number(0.0)
        return Apply(term.operator, inner)

    def replaced(term: Term, part: Term) -> Term:
        if term == part or not isinstance(term, Apply):
            return CORE if term == part else term
        return Apply(term.operator, tuple(replaced(inner, part) for inner in term.terms))

    terms, count = [compared(term) for term in terms], len(names_in(*terms))
    whole = [t for t in parts(*terms) if not is_condition(t) and len(names_in(t)) == count]
    for part in dict.fromkeys(reversed(whole)):
        recast = [replaced(term, part) for term in terms]
        if names_in(*recast) == [CORE.name]:
            yield part, recast


def switches(term: Term) -> Iterator[Term]:
    """The numbers at whose change of sign it may jump, bend or cease to exist, inner ones first."""
    for part in reversed(list(parts(term))):
        if not isinstance(part, Apply):
            continue
        operator, inner = part.operator, part.terms
        found: Sequence[Term] = ()
        if operator in COMPARISONS:
            found = [minus(*inner)]
        elif operator in ("min", "max"):
            before = (
                Apply(operator, inner[:i]) if i > 1 else inner[0] for i in range(1, len(inner))
            )
            found = list(map(minus, before, inner[1:]))
        elif operator == "/":
            found = inner[1:]
        elif operator == "logit":
            found = inner[0], minus(Number(1.0), inner[0])
        elif operator in ("abs", "sqrt", "log", "log2", "log10", "^"):
            found = inner[:1]
        yield from filter(names_in, found)


def with_slope(term: Term, values: Values, slopes: Values) -> tuple[Array, Array]:
    """Its value, and how fast that moves when each name moves at the rate in `slopes`."""
    if not isinstance(term, Apply) or is_condition(term):
        moves = isinstance(term, Name) and term.name in slopes
        return evaluate(term, values), slopes[term.name] if moves else np.zeros(())  # type: ignore[union-attr]
    operands = (with_slope(inner, values, slopes) for inner in term.terms)
    with np.errstate(all="ignore"):
        if len(term.terms) > 1:
            return functools.reduce(functools.partial(_chained, term.operator), operands)
        x, slope = next(operands)
        return (y := operate(term.operator, x)), _times(_SLOPES[term.operator](x, y), slope)


def _chained(
    operator: str, left: tuple[Array, Array], right: tuple[Array, Array]
) -> tuple[Array, Array]:
    (a, a_slope), (b, b_slope) = left, right
    y = operate(operator, a, b)
    by_a, by_b = _SLOPES_OF_TWO[operator](a, b, y)
    return y, _times(by_a, a_slope) + _times(by_b, b_slope)


def _times(factor: Array, slope: Array) -> Array:
    """What does not move adds no slope, even where its factor is infinite."""
    return np.where((slope == 0) | (factor == 0), 0.0, factor * slope)


_SLOPES: Mapping[str, Callable[..., Array]] = {
    "negative": lambda x, y: np.array(-1.0),
    "abs": lambda x, y: np.sign(x),
    "exp": lambda x, y: y,
    "log": lambda x, y: 1 / x,
    "log2": lambda x, y: 1 / (x * math.log(2)),
    "log10": lambda x, y: 1 / (x * math.log(10)),
    "sqrt": lambda x, y: 0.5 / y,
    "logit": lambda x, y: 1 / (x * (1 - x)),
    "expit": lambda x, y: y * operate("expit", -x),
}
_SLOPES_OF_TWO: Mapping[str, Callable[..., tuple[Any, Any]]] = {
    "+": lambda a, b, y: (1.0, 1.0),
    "-": lambda a, b, y: (1.0, -1.0),
    "*": lambda a, b, y: (b, a),
    "/": lambda a, b, y: (1 / b, -y / b),
    "^": lambda a, b, y: (b * a ** (b - 1), y * np.log(a)),
    "min": lambda a, b, y: (a <= b, a > b),
    "max": lambda a, b, y: (a >= b, a < b),
}
