"""The distribution of one expression: by its form where that allows, and else from draws."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.marginals import Continuous, Marginal, discrete
from bayeszoo.core.quantities import Array
from bayeszoo.query import table_queries
from bayeszoo.query.forms import CORE, line_of, with_slope
from bayeszoo.query.mixed_marginals import Drawn, WithAtoms
from bayeszoo.query.pairs import Pair
from bayeszoo.query.pieces import Mapped, Piece, cuts_of, pieces_of, value_of
from bayeszoo.query.probability import NEGLIGIBLE, ROUNDING
from bayeszoo.query.reading import Core, Reading
from bayeszoo.query.sums import moments_over, nodes_of
from bayeszoo.query.terms import Number, Term, Values, can_be_flat, evaluate, names_in

_SLIGHT_ATOM = 1e-14
_MOST_LOST = 1e-3
_ROUGHEST_SUM = 1e-3  # in sd: a moment that two rules put further apart is not given
_ROUGHEST_SD = 0.02  # the standard error, as a share of itself, of an sd from draws


@dataclass(frozen=True)
class Found:
    """A derived quantity's `marginal`, whose `error` counts everything, and how it was made.

    Moments of less than this `order` exist. One that exists is still NaN if it cannot be had.
    """

    marginal: Marginal
    method: str
    order: float = math.inf
    undefined: float = 0.0


def distributions(reading: Reading, terms: Mapping[str, Term]) -> dict[str, Found]:
    """Those that need draws share one set of them."""
    exact = {name: _by_form(reading, name, term) for name, term in terms.items()}
    drawn = {name: term for name, term in terms.items() if exact[name] is None}
    columns: dict[str, list[tuple[Array, Array]]] = {name: [] for name in drawn}
    for values, size in reading.batches(names_in(*drawn.values())) if drawn else ():
        for name, term in drawn.items():
            columns[name].append(_drawn(reading, term, values, size))
    return {
        name: found or _by_draws(reading, name, terms[name], *np.hstack(columns.pop(name)))
        for name, found in exact.items()
    }


def _by_form(reading: Reading, name: str, term: Term) -> Found | None:
    posterior, names = reading.posterior, names_in(term)
    if reading.table is not None and not set(names) & reading.quantities.keys():
        weights, (values,) = table_queries.cells(reading.table, name, [term], Number(1.0))
        refuse_undefined(name, values, weights)
        return Found(discrete(values, weights), posterior.method)
    if (own := reading.masses(names)) is not None:
        possible = own.probabilities > 0
        values = evaluate(term, {names[0]: own.values[possible]})
        refuse_undefined(name, values, own.probabilities[possible])
        marginal = discrete(values, own.probabilities[possible], own.error)
        return _granted(marginal, posterior.method, reading.tails(term).order)
    core = reading.core_of([term])
    if core is None or (cuts := cuts_of(core.terms, core.marginal, turns=True)) is None:
        return None
    if core.lost > _MOST_LOST + core.marginal.lost * (not isinstance(core.marginal, Pair)):
        raise DeclinedError(
            f"{name} cannot be worked out: {core.lost:.2g} of the posterior lies nearer to 0 or 1 "
            "than a float can tell. A prior with larger parameters would help."
        )
    return _of_core(reading, name, term, core, cuts)


def _of_core(reading: Reading, name: str, term: Term, core: Core, cuts: Sequence[float]) -> Found:
    base, (function,) = core.marginal, core.terms
    is_pair, order = isinstance(base, Pair), reading.tails(term, core).order
    method = "quadrature" if is_pair else reading.posterior.method
    error = core.error(reading.posterior)
    pieces = pieces_of(function, base, cuts)
    values, masses = np.array([(piece.value, piece.mass) for piece in pieces]).T
    is_overflow = np.isinf(values) & np.array([piece.slope != 0 for piece in pieces])
    undefined = refuse_undefined(name, np.where(is_overflow, 0, values), masses, NEGLIGIBLE)
    marginal = copy.copy(base) if function == CORE and not is_pair else _shape(core, pieces)
    if (line := line_of(function)) and not is_pair:
        marginal.mean, marginal.sd = line[0] * base.mean + line[1], abs(line[0]) * base.sd
        marginal.error = error
        return Found(marginal, method, order)
    if isinstance(marginal, Continuous):
        gap = _sum_moments(marginal, core, np.array(cuts), order) + core.lost * is_pair
        error += gap if gap > ROUNDING else 0.0
    marginal.error = error
    return Found(marginal, method, order, undefined)


def _shape(core: Core, pieces: Sequence[Piece]) -> Marginal:
    known = [p for p in pieces if p.mass > 0 and not math.isnan(p.value + 0 * np.sign(p.slope))]
    atoms: Counter[float] = Counter()
    for piece in known:
        if piece.slope == 0:
            atoms[piece.value + 0.0] += piece.mass  # type: ignore[assignment]
    if not (moving := [piece for piece in known if piece.slope]):
        return discrete(np.array(list(atoms)), np.array(list(atoms.values())))
    rest = Mapped(core.terms[0], core.marginal, moving)
    kept = {value: float(mass) for value, mass in atoms.items() if mass > _SLIGHT_ATOM}
    return WithAtoms(kept, rest, rest.mass) if kept else rest


def _sum_moments(marginal: Continuous, core: Core, cuts: Array, order: float) -> float:
    """Set the moments that exist and settle, and give the error in sd that two rules show."""
    base, (function,) = core.marginal, core.terms
    rule = base.nodes if isinstance(base, Pair) else lambda *a, **k: nodes_of(base, *a, **k)
    gaps = [0.0]
    if order > 1:
        rules = (rule(cuts, roughly=roughly) for roughly in (False, True))
        (mean, sd), rough = (moments_over(value_of(function, x), weights) for x, weights in rules)
        # Twice the gap, since in a slow tail what both rules miss may be as much again.
        limit, unit = _ROUGHEST_SUM + 10 * base.error, sd
        if math.isnan(limit):
            limit = _ROUGHEST_SUM
        if order > 2 and math.isfinite(sd) and (gap := 2 * abs(sd - rough[1])) <= limit * sd:
            marginal.sd, gaps = sd, [gap / sd if sd else 0.0]
        else:
            unit = max(marginal.scale, abs(mean) * isinstance(marginal, WithAtoms))
        if math.isfinite(mean) and (gap := 2 * abs(mean - rough[0])) <= limit * unit:
            marginal.mean, gaps = mean, [*gaps, gap / unit if unit else 0.0]
    if isinstance(base, Pair) and base.rival is not None:
        probes = base.ppf([0.025, 0.5, 0.975])
        gaps.append(float(20 * abs(base.cdf(probes) - base.rival.cdf(probes)).max()))
    return max(gaps)


def _drawn(reading: Reading, term: Term, values: Values, size: int) -> tuple[Array, Array]:
    """The term in each draw, and whether it stays put there when the quantities move."""
    moves = {name: np.sqrt(i + math.pi) for i, name in enumerate(values) if reading.is_smooth(name)}
    if can_be_flat(term) or not moves.keys() & set(names_in(term)):
        found, slopes = with_slope(term, values, moves)
    else:
        found, slopes = evaluate(term, values), np.ones(())
    return np.broadcast_to(found, size), np.broadcast_to(slopes == 0, size)


def _by_draws(reading: Reading, name: str, term: Term, values: Array, flat: Array) -> Found:
    count, is_flat = len(values), flat == 1
    refuse_undefined(name, values, np.ones(count))
    if is_flat.all() or np.ptp(values[~is_flat]) == 0:
        marginal = discrete(values, np.ones(count))
    else:
        marginal = rest = Drawn(values[~is_flat])
        if is_flat.any():
            points, times = np.unique(values[is_flat] + 0.0, return_counts=True)
            atoms = dict(zip(points.tolist(), (times / count).tolist(), strict=True))
            marginal = WithAtoms(atoms, rest, 1 - float(is_flat.mean()))
    order = reading.tails(term).order
    marginal.mean, marginal.sd = sample_moments(values, order)
    marginal.error = math.sqrt(1 / count + reading.error(names_in(term)) ** 2)
    return Found(marginal, f"Monte Carlo, {count:,} draws", order)


def sample_moments(
    values: Array, order: float, roughest: float = _ROUGHEST_SD
) -> tuple[float, float]:
    """The mean and sd of draws. Without a variance, the error of their mean cannot be stated."""
    if order <= 2:
        return math.nan, math.nan
    mean, sd = moments_over(values, np.ones(len(values)))
    kurtosis = float(np.mean(((values - mean) / sd) ** 4)) if sd else 1.0
    doubt = math.sqrt(max(kurtosis - 1, 0) / len(values)) / 2
    is_bounded = order == math.inf and np.mean(values == np.median(values)) > 0.5  # a rare event
    if doubt <= roughest or is_bounded:
        return mean, sd
    return mean if doubt <= 0.1 else math.nan, math.nan


def _granted(marginal: Marginal, method: str, order: float) -> Found:
    marginal.mean = marginal.mean if order > 1 else math.nan
    marginal.sd = marginal.sd if order > 2 else math.nan
    return Found(marginal, method, order)


def refuse_undefined(name: str, values: Array, weights: Array, most: float = 0.0) -> float:
    """The share on which it is undefined, if that is no more than `most`."""
    share = float(weights[~np.isfinite(values)].sum() / weights.sum())
    if share > most:
        raise InputError(
            f"{name} is undefined or infinite, as log(-1) and 1/0 are, with probability "
            f"{share:.3g}. Keep it in range with abs, min or max, or ask for a probability with "
            "a condition after `|`."
        )
    return share
