"""Which moments an expression has, argued from its form and from the tails of its quantities.

No sample can show this: a ratio of normals has no mean, however tame its draws look. Every rule
here errs towards heavier tails, so a moment that it grants exists.
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.core.marginals import Continuous, End
from bayeszoo.query.forms import as_sum
from bayeszoo.query.terms import Apply, Lookup, Name, Term, is_condition, names_in

INF = math.inf
_WIDER = 1.25  # a margin, since a prior is not centred on its posterior
type Joining = Callable[[float, float], float]


@dataclass(frozen=True)
class Tails:
    """`within` is the order at any point between the ends: 1 for a bounded density, else 0."""

    low: End
    high: End
    within: float = 0.0

    @property
    def order(self) -> float:
        """Every moment below this exists."""
        return min(end.order if math.isinf(end.value) else INF for end in (self.low, self.high))


UNKNOWN = Tails(End(-INF), End(INF))


def tails_of(
    term: Term, of_name: Callable[[str], Tails], are_independent: Callable[[Iterable[str]], bool]
) -> Tails:
    def joining(*terms: Term) -> Joining:
        names = [name for each in terms for name in names_in(each)]
        return min if len(set(names)) == len(names) and are_independent(names) else _by_holder

    def of(term: Term) -> Tails:
        coefficients, constant = as_sum(term)
        if math.isnan(constant):
            return UNKNOWN
        if not coefficients:
            return _between(constant, constant)
        scaled = (_scaled(of_part(part), c) for part, c in coefficients.items())
        total = functools.reduce(functools.partial(_sum, joining(*coefficients)), scaled)
        return replace(_sum(min, total, _between(constant, constant)), within=total.within)

    def of_part(term: Term) -> Tails:
        if is_condition(term):
            return _between(0, 1)
        if isinstance(term, Lookup):
            return _between(min(term.numbers), max(term.numbers))
        if isinstance(term, Name):
            return of_name(term.name)
        assert isinstance(term, Apply)
        (first, *rest), join = map(of, term.terms), joining(*term.terms)
        if not rest:
            return _FUNCTIONS[term.operator](first)
        if term.operator == "^":
            if rest[0].low.value == rest[0].high.value:
                return _power(first, rest[0].low.value)
            return _exp(_product(join, _log(first), rest[0]))
        if term.operator in ("min", "max"):
            sign = 1 if term.operator == "max" else -1
            return _scaled(functools.reduce(_max, (_scaled(t, sign) for t in (first, *rest))), sign)
        factors = rest if term.operator == "*" else [_power(t, -1) for t in rest]
        whole = functools.reduce(functools.partial(_product, join), factors, first)
        return Tails(whole.low, End(1.0)) if is_share(term) else whole

    def is_share(term: Apply) -> bool:
        """a / (a + b), with neither negative."""
        if term.operator != "/" or len(term.terms) != 2:
            return False
        return all(of(t).low.value >= 0 for t in (term.terms[0], Apply("-", term.terms[::-1])))

    with np.errstate(all="ignore"):
        found = of(term)
    return found if found.low.value <= found.high.value else UNKNOWN


def ending_normally(marginal: Continuous, shoulder: float, df: float) -> tuple[End, End]:
    """The ends of a weight whose normal prior has the sd `shoulder`, or 0 if that cannot matter.

    Past the last quantile that is known, the tail is taken to fall as fast as it does there,
    slowing to the power `df` or to the one that it shows, times the prior.
    The `rate` is such that exp(rate x) never lifts it again.
    """
    if not shoulder:
        return End(-INF, INF, INF), End(INF, INF, INF)
    levels, middle = min(max(1e-9, marginal.lost), 5e-3) * np.array([10, 1]), marginal.ppf(0.5)
    ends = []
    for end, quantiles in zip(marginal.ends(), (marginal.ppf, marginal.isf), strict=True):
        near, far = abs(quantiles(levels) - middle)
        x = far * np.geomspace(1.01, 1e12, 300)
        shown = math.log(10) / np.log(far / near)
        power = max(shown, df)
        fall = power * np.log1p(shown / power * (x / far - 1))
        fall += (x**2 - far**2) / (2 * (_WIDER * shoulder) ** 2)
        ends.append(End(end.value, INF, max(end.rate, float(np.min(fall / (x - far))) / _WIDER)))
    return ends[0], ends[1]


def _between(low: float, high: float) -> Tails:
    return Tails(End(low), End(high))


def _by_holder(p: float, q: float) -> float:
    """The order of a product whose factors may be large together."""
    return min(p, q) if min(p, q) == 0 or max(p, q) == INF else p * q / (p + q)


def _moved(old: End, value: float, order: float, rate: float = 0.0) -> End:
    """An end that is finite but too large for a float is as light as any."""
    overflowed = math.isinf(value) and math.isfinite(old.value) and old.value != 0
    return End(value, INF, 0.0) if overflowed else End(float(value), order, rate)


def _scaled(x: Tails, factor: float) -> Tails:
    low, high = (End(e.value * factor, e.order, e.rate / abs(factor)) for e in (x.low, x.high))
    return Tails(low, high, x.within) if factor > 0 else Tails(high, low, x.within)


def _sum(join: Joining, x: Tails, y: Tails) -> Tails:
    def end(a: End, b: End) -> End:
        if math.isinf(a.value) and math.isinf(b.value):
            return End(a.value, min(a.order, b.order), join(a.rate, b.rate))
        if math.isinf(a.value) or math.isinf(b.value):
            return a if math.isinf(a.value) else b
        return End(a.value + b.value, max(a.order, b.order))

    return Tails(end(x.low, y.low), end(x.high, y.high))


def _max(x: Tails, y: Tails) -> Tails:
    ends = x.high, y.high
    top = max(end.value for end in ends)
    tied = [end for end in ends if not end.value < top]
    high = End(top, min(end.order for end in tied), min(end.rate for end in tied))
    return Tails(max(x.low, y.low), high)


def _abs(x: Tails) -> Tails:
    if x.low.value >= 0:
        return x
    if x.high.value <= 0:
        return _scaled(x, -1)
    return Tails(End(0.0, x.within), _max(x, _scaled(x, -1)).high)


def _sign(x: Tails) -> int:
    return 1 if x.low.value >= 0 else -1 if x.high.value <= 0 else 0


def _product(join: Joining, x: Tails, y: Tails) -> Tails:
    a, b = _abs(x), _abs(y)
    zeros = [end.order for end in (a.low, b.low) if end.value == 0]
    low = End(0.0, functools.reduce(join, zeros)) if zeros else End(a.low.value * b.low.value)
    small, large = sorted((a.high, b.high))
    if math.isinf(small.value):
        high = End(INF, join(small.order, large.order))
    elif math.isinf(large.value):
        high = End(INF, large.order, large.rate / small.value if small.value else INF)
    else:
        high = End(small.value * large.value, max(small.order, large.order))
    if sign := _sign(x) * _sign(y):
        return _scaled(Tails(low, high), sign)
    high = high if math.isinf(high.value) else End(high.value)
    return Tails(high._replace(value=-high.value), high)


def _power(x: Tails, power: float) -> Tails:
    if power == 0:
        return _between(1, 1)
    size = _abs(x) if power % 1 == 0 else _positive_part(x)
    low, high = (
        _moved(
            end,
            np.power(np.float64(end.value + 0.0), power),
            end.order / abs(power) if end.value in (0, INF) else end.order,
            end.rate if power == 1 else INF if 0 < power < 1 and end.rate else 0.0,
        )
        for end in (size.low, size.high)
    )
    size = Tails(low, high) if power > 0 else Tails(high, low)
    if power % 2 != 1 or _sign(x) > 0:
        return size
    flipped = _scaled(size, -1)
    return flipped if _sign(x) else Tails(flipped.low, size.high)


def _positive_part(x: Tails) -> Tails:
    """Where a log or a root exists. The rest has been refused, unless its mass is negligible."""
    return x if x.low.value >= 0 else Tails(End(0.0, x.within), max(x.high, End(0.0)))


def _exp(x: Tails) -> Tails:
    def end(e: End) -> End:
        return _moved(e, np.exp(e.value), e.rate if math.isinf(e.value) else e.order)

    return Tails(end(x.low), end(x.high))


def _log(x: Tails) -> Tails:
    def end(e: End) -> End:
        if 0 < e.value < INF:
            return End(math.log(e.value), e.order)
        return End(INF if e.value else -INF, INF if e.order else 0.0, e.order)

    x = _positive_part(x)
    return Tails(end(x.low), end(x.high))


def _complement(x: Tails) -> Tails:
    return _sum(min, _scaled(x, -1), _between(1, 1))


def _expit(x: Tails) -> Tails:
    return _power(_sum(min, _exp(_scaled(x, -1)), _between(1, 1)), -1)


_FUNCTIONS: dict[str, Callable[[Tails], Tails]] = {
    "abs": _abs,
    "exp": _exp,
    "log": _log,
    "log2": lambda x: _scaled(_log(x), 1 / math.log(2)),
    "log10": lambda x: _scaled(_log(x), 1 / math.log(10)),
    "sqrt": lambda x: _power(x, 0.5),
    "logit": lambda x: _sum(_by_holder, _log(x), _scaled(_log(_complement(x)), -1)),
    "expit": _expit,
}
