"""Ways in which data can differ from what a model would make. Each is one number for each draw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayeszoo.core.quantities import Array, Point
from bayeszoo.data.formula.design import columns_of
from bayeszoo.zoo.checks.columns import predictors_of
from bayeszoo.zoo.checks.outcomes import Outcomes
from bayeszoo.zoo.checks.rows import Rows

_MOST_LEVELS = 12
_MOST_PREDICTORS = 50


@dataclass(frozen=True, eq=False)
class Misses:
    """Real or replicated outcomes beside what each draw expects, shaped (draw, row)."""

    y: Array
    pearson: Array
    deviance: Array

    @classmethod
    def of(cls, outcomes: Outcomes, y: Array) -> "Misses":
        gaps = y - outcomes.mean
        roots = np.sign(gaps) * np.sqrt(np.maximum(outcomes.deviance(y), 0))
        # Student's t has no variance to divide by, and its tails would drown every sum.
        scaled = gaps / np.maximum(outcomes.scale, 1e-150) if outcomes.is_count else roots
        return cls(np.broadcast_to(y, gaps.shape), scaled, roots)

    @cached_property
    def standard(self) -> Array:
        centred = self.deviance - self.deviance.mean(axis=1, keepdims=True)
        return centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-300)


@dataclass(frozen=True)
class Discrepancy:
    """`high` and `low` say what a failure on that side means; an empty one cannot fail.

    With `parts` it gives a column for each, and the one that is furthest out is what counts.
    """

    name: str
    measure: Callable[[Misses], Array]
    high: str
    low: str = ""
    parts: Sequence[str] = ()


def of_outcomes(is_count: bool, weights: Array, family: str = "") -> Iterator[Discrepancy]:
    """Those that need no predictors. `family` is a regression's, for advice."""
    shares = weights / weights.sum()
    wider = {
        "poisson": " A negative binomial allows for that.",
        "binomial": " A varying intercept allows for that.",
    }.get(family, "")
    robust = " Student's t allows for that." * (family == "normal")
    yield Discrepancy(
        "spread",
        lambda misses: misses.pearson**2 @ shares,
        f"The outcomes vary more than the model allows, so its intervals are too narrow.{wider}",
        "The outcomes vary less than the model expects.",
    )
    yield Discrepancy(
        "outliers",
        lambda misses: abs(misses.deviance).max(axis=1),
        f"Some outcome lies further out than the model allows.{robust}",
    )
    if is_count:
        yield Discrepancy(
            "zeros",
            lambda misses: (misses.y == 0) @ shares,
            "There are more zeros than the model expects.",
            "There are fewer zeros than the model expects.",
        )
        return
    yield Discrepancy(
        "tails",
        lambda misses: ((misses.standard**2) ** 2).mean(axis=1),
        f"The residuals have heavier tails than the model's.{robust}",
        "The residuals have lighter tails than the model's, as when two groups are taken as one.",
    )
    yield Discrepancy(
        "skew",
        lambda misses: (misses.standard**2 * misses.standard).mean(axis=1),
        "The residuals are skewed to the right. The outcome's logarithm may suit the model better.",
        "The residuals are skewed to the left.",
    )


def of_regression(rows: Rows, centre: Point) -> Iterator[Discrepancy]:
    """`centre` is one typical draw, by which the directions to look in are chosen."""
    for each in of_outcomes(rows.family.is_count, rows.weights, rows.response.family):
        # A yes or a no has no spread but what its mean gives it.
        if not rows.is_binary or each.name == "outliers":
            yield each
    fitted = rows.X @ centre["w"][0]
    predictors = [each for each in predictors_of(rows).values() if not each.is_offset]
    numeric = {p.name: p.values for p in predictors[:_MOST_PREDICTORS] if not p.levels}
    along = numeric | ({"the fitted value": fitted} if len(predictors) > 1 else {})
    along = {name: (x - x.mean()) / x.std() for name, x in along.items() if np.ptp(x) > 0}
    outcomes = rows.at(centre)
    pull = (outcomes.slope / np.maximum(outcomes.scale, 1e-150))[0]

    bends = [(name, x**power) for name, x in along.items() for power in (2, 3)]
    if found := _directions([(name, pull * x) for name, x in bends], pull[:, None] * rows.X):
        names, curves = found
        sentence = "The residuals curve along {}, which the formula does not follow."
        yield Discrepancy("curvature", lambda m: m.pearson @ curves, sentence, parts=names)

    ranks = [(name, np.searchsorted(np.sort(x), x) * 1.0) for name, x in along.items()]
    ranks += [
        (p.name, (p.values == level) * 1.0)
        for p in predictors
        if len(p.levels) <= _MOST_LEVELS
        for level in range(len(p.levels) == 2, len(p.levels))
    ]
    if not rows.is_binary and (found := _directions(ranks, np.ones((len(rows), 1)))):
        names, slopes = found
        sentence = "The residuals' spread changes with {}, in a way that the model does not allow."
        yield Discrepancy("even spread", lambda m: abs(m.deviance) @ slopes, sentence, parts=names)

    yield from _unmodelled_slopes(rows, {n: x for n, x in along.items() if n in numeric}, pull)


def _unmodelled_slopes(rows: Rows, numeric: dict[str, Array], pull: Array) -> Iterator[Discrepancy]:
    names, sums = [], []
    for membership in rows.memberships:
        places, grouping = membership.places, membership.grouping
        varying = columns_of([part for block in grouping.blocks for part in block.parts])
        for name in [name for name in numeric if name not in varying][:_MOST_LEVELS]:
            x, masses = numeric[name], np.maximum(np.bincount(places, pull**2), 1e-300)
            within = pull * (x - (np.bincount(places, pull**2 * x) / masses)[places])
            if within @ within > 1e-12 * (pull @ pull):
                names.append(f"{name} differs from one {grouping.name} to another")
                unit = within / np.linalg.norm(within)
                sums.append(sparse.csr_array((unit, (np.arange(len(rows)), places))))
    if names:
        yield Discrepancy(
            "group slopes",
            lambda misses: np.column_stack([((misses.pearson @ s) ** 2).sum(axis=1) for s in sums]),
            "The slope of {}, which the formula does not allow.",
            parts=names,
        )


def _directions(named: Sequence[tuple[str, Array]], X: Array) -> tuple[list[str], Array] | None:
    """What is left of each that the columns of X do not span, as unit vectors."""
    if not named:
        return None
    columns = np.column_stack([column for _, column in named])
    X = X / np.maximum(np.linalg.norm(X, axis=0), 1e-300)
    left = columns - X @ np.linalg.lstsq(X, columns)[0]
    sizes = np.linalg.norm(left, axis=0)
    kept = np.flatnonzero(sizes > 1e-6 * np.linalg.norm(columns, axis=0))
    return (
        ([named[i][0] for i in kept.tolist()], left[:, kept] / sizes[kept]) if len(kept) else None
    )
