"""Lattices, each closer where the last was rough, until one is good enough."""

import math

import numpy as np

from bayeszoo.analytic.solvers.integration.climbing import triangular
from bayeszoo.analytic.solvers.integration.lattice import Lattice
from bayeszoo.analytic.solvers.integration.problem import OverBudgetError, Problem
from bayeszoo.analytic.solvers.integration.search import Survey
from bayeszoo.analytic.solvers.integration.spacing import Spacing
from bayeszoo.analytic.solvers.integration.trapezoid import Trapezoid
from bayeszoo.core.quantities import Array

MOST_AXES = 3
_MOST_NODES = 3e6
_MOST_LATTICES = 12
_MOST_FOCI = 24
_LINE = 16  # nodes to each side of the peak, on a line that shows its skew
_SLANT = 4.0  # a marginal sd this many times the conditional one is worth a shear
_LARGEST_LOG = 345.0  # of a value whose square is a float


def by_quadrature(
    problem: Problem,
    survey: Survey,
    tolerance: float,
    acceptable: float,
    share: float,
    shear: Array | None = None,
) -> Trapezoid:
    """Aim at `tolerance` and settle for `acceptable`, within this share of the budget."""
    size, aim = len(problem.axes), max(tolerance, 10 * survey.rounding)
    shear = _shear(survey) if shear is None else shear
    lattice, aim = _first(problem, survey, shear, aim, acceptable, share)
    seeds = np.empty((0, size))
    deeper, best, last = 0, None, np.full(size, np.inf)
    for _ in range(_MOST_LATTICES):
        depth, most = _depth(size, aim) + deeper, min(problem.affordable(share), _MOST_NODES)
        try:
            lattice.spread(_seeds(lattice, survey, seeds, depth), survey.tilts, depth, most)
        except OverBudgetError:
            if best is None:
                raise
            break
        if not np.isfinite(lattice.heights).any():
            raise problem.declined("cannot be evaluated, or is 0, all around its peak")
        found = Trapezoid(lattice, survey)
        best = found if best is None or found.error < 100 * best.error else best
        will_do = best.error <= acceptable
        if found.error <= aim:
            break
        if found.cut_off > aim / 2 and deeper < 10:
            deeper += 6
        elif found.roughness.sum() < found.cut_off or (
            will_do and (found.roughness > last / 1.5).all()
        ):
            break  # what is left is not the step's doing
        most = min(
            problem.affordable(min(problem.budget.ease, share / 3) if will_do else share),
            _MOST_NODES,
        )
        if not (plan := _planned(found, last, aim, acceptable, deeper, most)):
            break
        (lattice, seeds, aim), last = plan, found.roughness
    assert best is not None
    _check(best, acceptable)
    return best


def _planned(
    found: Trapezoid, last: Array, aim: float, acceptable: float, deeper: float, most: float
) -> tuple[Lattice, Array, float] | None:
    """The next lattice, its seeds, and its aim, which eases if there would be too many nodes."""
    old = found.lattice
    while aim < found.error:
        spacings = [_closer(found, axis, aim, last[axis]) for axis in range(old.size)]
        new = Lattice(old.problem, old.origin, old.shear, spacings)
        seeds = old.points[found.interest > -_depth(old.size, aim) - deeper]
        some = seeds[:: 1 + len(seeds) // 5000]
        count = len(seeds) * np.exp(old.locate(some)[1] - new.locate(some)[1]).mean()
        # Far from the aim, this lattice will not be the last.
        is_far = found.error > acceptable and aim < acceptable
        if count < most * (0.25 if is_far else 0.9):
            return new, seeds, aim
        aim = min(5 * aim, acceptable) if aim < acceptable else math.inf
    return None


def _check(found: Trapezoid, acceptable: float) -> None:
    problem = found.problem
    logs = abs(found.nodes[:, [axis.is_logarithmic for axis in found.axes]])
    if found.weights[(logs > _LARGEST_LOG).any(axis=1)].sum() > found.error:
        raise problem.declined("is too spread out to integrate")
    if found.cut_off > acceptable:
        raise problem.declined(
            "is too spread out to integrate, or lies where it cannot be evaluated"
        )
    if not found.error <= acceptable:
        raise problem.declined(
            "cannot be integrated accurately in the time allowed", OverBudgetError
        )


def _depth(size: int, aim: float) -> float:
    """Nats below the peak at which nodes cease to count. On one axis, far tails cost little."""
    return 5 - math.log(aim) + 30 * (size == 1)


def _per_sd(log_share: Array | float, aim: float) -> Array:
    """Nodes to an sd at which every other one integrates a normal, of this share, well enough."""
    return np.sqrt(2 * np.maximum(log_share + math.log(60 / aim), 2)) / math.pi


def _even(aim: float) -> float:
    """Steps over which the spacing may double or so. Fewer would spoil the convergence."""
    return math.log(60 / aim) / 2.2


def _first(
    problem: Problem, survey: Survey, shear: Array, aim: float, acceptable: float, share: float
) -> tuple[Lattice, float]:
    """A lattice that suits each peak and the lines through the greatest, and an affordable aim."""
    top, size = survey.peaks[0], len(problem.axes)
    lines = []
    for spacing, direction in zip(_for_peaks(survey, shear, aim), shear.T, strict=True):
        x = spacing.x(spacing.s(np.zeros(1)).round() + np.arange(-_LINE, _LINE + 1))
        points, densities = top.place + np.outer(x, direction), spacing.density(x)
        heights = np.fmax(problem(points) - np.log(densities), -1e300)
        falls = (heights[1:-1] - [heights[:-2], heights[2:]]).clip(-40, 40).sum(axis=0)
        tilted = heights + survey.tilts(points).max(axis=0)
        lines.append((x[1:-1], densities[1:-1], falls, (tilted - tilted.max())[1:-1]))
    while True:
        spacings, count = _for_peaks(survey, shear, aim), (1.0, 0.8, 0.55)[size - 1]
        for axis, (x, densities, falls, interest) in enumerate(lines):
            needs = densities * _wanted(falls, interest, aim / (1 + size))
            spacings[axis] = spacings[axis].raised(x[needs > 0], needs[needs > 0], _even(aim))
            count *= 3 + np.ptp(spacings[axis].s(np.append(x[interest > -_depth(size, aim)], 0)))
        if count < problem.affordable(share) * (0.4 if aim < acceptable else 2):
            return Lattice(problem, top.place, shear, spacings), aim
        if aim >= acceptable:
            raise problem.over_budget()
        aim = min(3 * aim, acceptable)


def _wanted(bends: Array, interest: Array, goal: float) -> Array:
    """Nodes to a step, where the log density has these second differences and shares."""
    return np.sqrt(2 * bends.clip(0) * (interest - math.log(goal)).clip(0)) / math.pi


def _shear(survey: Survey) -> Array:
    """The greatest peak's slant, if it is steep and no other peak is the worse for it."""
    root = triangular(survey.peaks[0].root)
    shears = np.eye(len(root)), root / np.diag(root)

    def slant(shear: Array) -> float:
        peaks = zip(survey.peaks, survey.log_shares, strict=True)
        roots = [np.linalg.solve(shear, peak.root) for peak, share in peaks if share > -10]
        return max(
            np.max(np.linalg.norm(r, axis=1) * np.linalg.norm(np.linalg.inv(r), axis=0))
            for r in roots
        )

    return shears[bool(slant(shears[0]) > _SLANT * slant(shears[1]))]


def _for_peaks(survey: Survey, shear: Array, aim: float) -> list[Spacing]:
    matters = survey.log_shares > -_depth(len(shear), aim)
    peaks = [peak for peak, kept in zip(survey.peaks, matters, strict=True) if kept]
    places = np.linalg.solve(
        shear, np.array([peak.place - survey.peaks[0].place for peak in peaks]).T
    )
    roots = np.linalg.solve(shear, np.array([peak.root for peak in peaks]))
    sds, sharpness = np.linalg.norm(roots, axis=2).T, np.linalg.norm(np.linalg.inv(roots), axis=1).T
    margin = np.minimum(sds * sharpness, 1.2)  # a slanting ridge seldom keeps its width
    needs = sharpness * margin * _per_sd(survey.log_shares[matters], aim)
    return [
        Spacing.meeting(*each[:2], _even(aim), 2.5 * each[2])
        for each in zip(places, needs, sds, strict=True)
    ]


def _seeds(lattice: Lattice, survey: Survey, earlier: Array, depth: float) -> Array:
    """The s of those nodes, and of whatever the search saw that is high enough to count."""
    points = np.vstack([[peak.place for peak in survey.peaks], survey.points])
    s, log_volumes = lattice.locate(points)
    heights = np.fmax(np.append([peak.height for peak in survey.peaks], survey.heights), -np.inf)
    tilted = heights + log_volumes + survey.tilts(points)
    high = (tilted > tilted[:, : len(survey.peaks)].max(axis=1, keepdims=True) - depth).any(axis=0)
    return np.vstack([s[high], lattice.locate(earlier)[0]])


def _closer(found: Trapezoid, axis: int, aim: float, last: float) -> Spacing:
    """The axis's next spacing: closer where the density bends sharply, or else everywhere."""
    lattice, rough = found.lattice, float(found.roughness[axis])
    spacing, goal = lattice.spacings[axis], aim / (1 + lattice.size)
    if rough <= goal:
        return spacing
    falls = np.nan_to_num(lattice.falls(axis).clip(-40, 40))
    wanted = _wanted(falls.sum(axis=0), found.interest, goal)
    first = lattice.steps[:, axis].min()
    most = np.zeros(lattice.steps[:, axis].max() - first + 1)
    np.maximum.at(most, lattice.steps[:, axis] - first, wanted)
    x = spacing.x(first + np.flatnonzero(most > 1))
    raised = spacing.raised(x, 1.1 * most[most > 1] * spacing.density(x), _even(aim))
    if (
        most.max() > 1.5
        and len(raised.centres) <= _MOST_FOCI
        and (rough < last / 3 or most.max() > 2)
    ):
        return raised
    return spacing.times(float(np.clip(1.1 * math.log(goal) / math.log(min(rough, 0.5)), 1.25, 2)))
