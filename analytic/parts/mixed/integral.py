"""The integral over a mixed model's scales: where to search, what exists, and what to spend."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeszoo.analytic.parts.mixed.charts import Chart
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.parts.mixed.weights import Rough, Weights, within_fit
from bayeszoo.analytic.solvers.distributions.transforms import POSITIVE, Between
from bayeszoo.analytic.solvers.gaussian.cells import Cells
from bayeszoo.analytic.solvers.gaussian.weights import LeastSquares
from bayeszoo.analytic.solvers.integration import Axis, Budget, Integral, Peak, integrate
from bayeszoo.analytic.solvers.integration.climbing import climb
from bayeszoo.analytic.solvers.integration.importance import LAX
from bayeszoo.analytic.solvers.integration.problem import Problem
from bayeszoo.analytic.solvers.integration.quadrature import MOST_AXES
from bayeszoo.analytic.solvers.integration.search import find_peaks
from bayeszoo.core.errors import InputError, NoExactAnswerError
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import setting

MOST_SCALES = 22  # as two groupings with four correlated effects each have
CORRELATION = Between(-1.0, 1.0)
_MOST_NANOSECONDS, _EASY_NANOSECONDS = 4e11, 2e9
_SHARING = 15  # nodes of a lattice that have one set of ratios, roughly
_ADVICE = (
    "Centre the predictors whose slopes vary, write || for effects that need not be correlated, "
    "or give the spreads firmer priors. The model can still be sampled."
)


def integral_of(chart: Chart, weights: Weights, rough: Rough) -> Integral:
    scales = chart.scales
    if scales.size > MOST_SCALES:
        raise NoExactAnswerError(
            f"These group terms have {scales.size} spreads and correlations, and the exact answer "
            f"takes {MOST_SCALES} at most. {_ADVICE}"
        )

    def log_density(points: Array) -> Array:
        direct = chart.direct(points)
        likelihood = weights.log_likelihood(scales.roots(direct), scales.log_sigma(direct))
        return likelihood + scales.log_prior(direct) + chart.log_stretch(points, direct)

    def rounding(points: Array) -> Array:
        parts = [chart.direct(points[some]) for some in weights.batches(len(points))]
        given = (weights.given(scales.roots(part), scales.log_sigma(part)) for part in parts)
        return np.concatenate([each.rounding for each in given])

    axes, is_lattice = _axes(chart, rough), scales.size <= MOST_AXES
    is_shared = weights.is_dear and scales.has_sigma
    each = weights.nanoseconds + weights.shared_nanoseconds / _SHARING ** (is_shared and is_lattice)
    most = min(4e6, _MOST_NANOSECONDS / each)
    budget = Budget(most, ease=min(0.25, _EASY_NANOSECONDS / each / most), batch=weights.batch)
    # Along this shear's first column every tau keeps its ratio to sigma, and so V its factor.
    shear = np.eye(scales.size)
    shear[scales.taus, 0] += is_shared
    problem = Problem(log_density, axes, budget, _ADVICE)
    return integrate(
        log_density,
        axes,
        starts=_start(chart, rough),
        peaks=_peaks_by_ratio(problem, chart, shear) if is_shared else (),
        shear=shear if is_shared else None,
        tolerance=_tolerance(scales.size, weights),
        acceptable=4e-3 if is_lattice else 0.02,
        rounding=rounding,
        budget=budget,
        mendings=4,
        advice=_ADVICE,
    )


def _tolerance(size: int, weights: Weights) -> float:
    if size > MOST_AXES:
        return LAX
    return 1e-3 if weights.shared_nanoseconds > 2e6 else 1e-4 if size == MOST_AXES else 1e-7


def _start(chart: Chart, rough: Rough) -> Array:
    scales, sizes = chart.scales, _column_sizes(chart)
    taus = np.log(rough.total / sizes / len(sizes))
    return np.r_[[math.log(rough.noise)] * scales.has_sigma, taus, np.zeros(len(scales.pairs))]


def _column_sizes(chart: Chart) -> Array:
    rows = chart.scales.regression.cells.n
    sizes = np.hypot.reduce(chart.Z, axis=0, initial=0.0) / math.sqrt(rows)
    return np.where(sizes, sizes, 1.0)


def _axes(chart: Chart, rough: Rough) -> list[Axis]:
    """Any scale may have to account for all of y, or for its gap from the priors' line."""
    scales, regression, cells = chart.scales, chart.scales.regression, chart.scales.regression.cells
    rows = np.vstack([cells.within, cells.Xy])
    is_flat = np.array([not prior.parameters for prior in regression.priors])
    means = [prior.parameters[0] if prior.parameters else 0.0 for prior in regression.priors]
    gaps = np.column_stack([rows[:, :-1][:, is_flat], rows[:, -1] - rows[:, :-1] @ means])
    gap = LeastSquares(gaps).residual if is_flat.any() else np.hypot.reduce(gaps[:, 0])
    largest = max(gap / math.sqrt(cells.n), rough.total)
    # Effects whose columns are alike can be large, and cancel.
    left = left_shares(chart.Z, regression.layout.sets)
    spans = [scales.noise.span(rough.noise, largest)] if scales.has_sigma else []
    for prior, size, share in zip(scales.priors, _column_sizes(chart), left, strict=True):
        spans.append(prior.span(rough.noise / size / math.sqrt(cells.n), largest / size / share))
    names, tails = scales.names, _tails(scales, is_flat)
    for each in chart.moved:  # a mixture of effects has the heaviest of their tails
        axes = slice(scales.taus.start + each[0], scales.taus.start + each[-1] + 1)
        tails[axes] = [min(tails[axes])] * len(each)
    reach = 5 - 2 * math.log(min(left))
    return [
        Axis(name, low - 2, high + 2, POSITIVE, tail=tail)
        for name, (low, high), tail in zip(names, spans, tails, strict=False)
    ] + [Axis(name, -reach, reach, CORRELATION, tail=math.inf) for name in names[len(spans) :]]


def left_shares(Z: Array, sets: Sequence[tuple[int, ...]]) -> list[float]:
    """The share of each column's length that the others of its set cannot stand in for."""
    return [_left_of(Z, column, each) for each in sets for column in each]


def _left_of(Z: Array, column: int, fellows: tuple[int, ...]) -> float:
    if not (others := [each for each in fellows if each != column]) or not Z[:, column].any():
        return 1.0
    left = LeastSquares(Z[:, [*others, column]]).residual / np.hypot.reduce(Z[:, column])
    return float(left) or 1.0


def _tails(scales: Scales, is_flat: Array) -> list[float]:
    """The power at which each scale's tail falls. Refuses a posterior that has no sd."""
    regression, cells = scales.regression, scales.regression.cells
    priors = [scales.noise] * scales.has_sigma + scales.priors
    # Each direction that a scale spreads the outcomes in costs it a power, unless w is flat there.
    ranks = [cells.n - is_flat.sum()] * scales.has_sigma + [
        _directions(cells, regression.layout.owners[j], j, is_flat) if prior.tail < math.inf else 0
        for j, prior in enumerate(scales.priors)
    ]
    flats = sum(prior.tail < 0 for prior in priors)
    for name, prior, rank in zip(scales.names, priors, ranks, strict=False):
        if prior.tail + rank - (flats - (prior.tail < 0)) <= 2:  # flat ones may grow together
            key, what = ("noise", "rows") if name == "sigma" else ("prior", "groups")
            given = "halfnormal(1)" if name == "sigma" else f"{name}=halfnormal(1)"
            raise InputError(
                f"There are too few {what} for so vague a prior on {name}, whose posterior could "
                f"have no finite sd. Give one in the units of the data, as {setting(key, given)}."
            )
    if scales.has_sigma:
        _check_noise(scales)
    return [float(prior.tail + rank) for prior, rank in zip(priors, ranks, strict=True)]


def _directions(cells: Cells, grouping: int, column: int, is_flat: Array) -> int:
    X = cells.Xy[:, :-1][:, is_flat]
    alone = Cells.of(cells.places[[grouping]], cells.Z[:, [column]], np.pad(X, [(0, 0), (0, 1)]))
    if not is_flat.any():
        return len(alone.Z)
    left = np.vstack([alone.within[:, :-1], cells.within[:, :-1][:, is_flat]])
    whole = np.linalg.qr(np.vstack([left, alone.Xy[:, :-1]]), mode="r")
    shares = np.linalg.svd(np.linalg.solve(whole.T, left.T), compute_uv=False)
    return len(alone.Z) - int(np.count_nonzero(shares < 1e-7))


def _check_noise(scales: Scales) -> None:
    """Refuse a posterior that piles up without limit at sigma = 0."""
    regression = scales.regression
    cells, within = regression.cells, within_fit(regression)
    freedom = cells.n - len(cells.Z) - within.rank
    is_saturated = len(regression.groupings) == 1 or cells.n <= regression.layout.size
    if not within.residual and is_saturated and freedom >= scales.noise.rise:
        raise InputError(
            "The posterior is improper: the formula fits every row exactly, so nothing keeps "
            f"sigma from 0. Give a known sd, as {setting('noise', 1)}, or a prior, as "
            f"{setting('noise', 'invgamma(2, 1)')}."
        )


def _peaks_by_ratio(problem: Problem, chart: Chart, shear: Array) -> list[Peak]:
    """The search where a node is dear: over the ratios alone, each at its best sigma."""
    sigma, *others = problem.axes

    def best(ratios: Array) -> tuple[Array, Array]:
        t, step = np.full(len(ratios), (sigma.low + sigma.high) / 2), (sigma.high - sigma.low) / 2
        for count in (81, 21, 21, 21, 21):
            tried = t[:, None] + np.linspace(-step, step, count)
            points = np.column_stack([tried.ravel(), ratios.repeat(count, axis=0)]) @ shear.T
            heights = np.fmax(problem.unmetered(points), -np.inf).reshape(tried.shape)
            t, step = tried[range(len(t)), heights.argmax(axis=1)], 2 * step / (count - 1)
        return np.column_stack([t, ratios]) @ shear.T, heights.max(axis=1)

    # A ratio under that of one row in all the data is as good as 0, where the density only falls.
    lows = -np.log(_column_sizes(chart)) - math.log(chart.scales.regression.cells.n) / 2
    axes = [
        replace(axis, low=low, high=max(axis.high - sigma.low - 8, low + 10))
        for axis, low in zip(others, lows, strict=False)
    ] + others[len(lows) :]
    budget = replace(problem.budget, evaluations=min(problem.budget.evaluations, 4e3 * len(axes)))
    axes = [replace(axis, step=(axis.high - axis.low) / (24 // len(axes) - 1)) for axis in axes]
    profile = Problem(lambda ratios: best(ratios)[1], axes, budget, problem.advice)
    peaks = find_peaks(profile, np.empty((0, len(axes))))[0]
    return climb(problem, best(np.array([peak.place for peak in peaks]))[0], problem.axes)
