"""Predictive checks: the data beside replicates that the model makes from exact draws."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.core import progress
from bayeszoo.core.errors import UnsupportedError
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.seeds import generator
from bayeszoo.zoo.checks import discrepancies
from bayeszoo.zoo.checks.discrepancies import Discrepancy, Misses
from bayeszoo.zoo.checks.rows import (
    Rows,
    blocks,
    correlations_of,
    draw_count,
    of_twin,
    rows_of,
    size_of,
    taus_of,
)
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.pictures import GREY, INK, Histogram, Panel, Picture, Rule
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import counted

ALARM = 0.01
"""A check fails if its p is below this."""
_FEWEST = 4


@dataclass(frozen=True, eq=False)
class Check:
    """One discrepancy of the data and of a replicate, at each draw."""

    name: str
    seen: Array
    replicated: Array
    high: str
    low: str = ""

    @classmethod
    def of(
        cls, discrepancy: Discrepancy, seen: Array, replicated: Array, after: str = ""
    ) -> "Check":
        high = discrepancy.high
        if discrepancy.parts:
            centre, unit = replicated.mean(axis=0), np.maximum(replicated.std(axis=0), 1e-300)
            seen, replicated = abs(seen - centre) / unit, abs(replicated - centre) / unit
            high = high.format(discrepancy.parts[int(seen.mean(axis=0).argmax())])
            seen, replicated = seen.max(axis=1), replicated.max(axis=1)
        lead = f"Of {after}: " * bool(after)
        name = discrepancy.name + f" of {after}" * bool(after)
        return cls(name, seen, replicated, lead + high, discrepancy.low and lead + discrepancy.low)

    @property
    def shares(self) -> tuple[float, float]:
        """Of the replicates that are at least as high as the data, and at least as low."""
        gaps, slack = self.replicated - self.seen, 1e-9 * abs(self.seen)
        return float(np.mean(gaps >= -slack)), float(np.mean(gaps <= slack))

    @property
    def p(self) -> float:
        return min(2 * min(self.shares), 1.0) if self.low else self.shares[0]

    @property
    def error(self) -> float:
        size, sides = len(self.seen), 2 if self.low else 1
        share = (self.p / sides * size + 1) / (size + 2)
        return sides * math.sqrt(share * (1 - share) / size)

    @property
    def fault(self) -> str | None:
        if self.p >= ALARM:
            return None
        return self.high if self.shares[0] < 0.5 else self.low


@dataclass(frozen=True, eq=False)
class Checks:
    checks: Sequence[Check]
    seed: int
    remarks: Sequence[str] = ()

    @property
    def faults(self) -> list[str]:
        return [each.fault for each in sorted(self.checks, key=lambda c: c.p) if each.fault]

    @property
    def caution(self) -> str | None:
        # Two faults may end in the same advice.
        sentences = [f"{s.rstrip('.')}." for fault in self.faults for s in fault.split(". ")]
        failed = f"The model fails {len(self.faults)} of {counted(len(self.checks), 'check')}."
        return " ".join([failed, *dict.fromkeys(sentences)]) if sentences else None

    @property
    def verdict(self) -> str:
        return self.caution or "No check sets the data apart from what the model would make."

    def sections(self) -> list[Section]:
        rows: list[dict[str, Cell]] = [
            {
                "check": each.name,
                "data": float(np.median(each.seen)),
                "replicates": float(np.median(each.replicated)),
                "p": each.p,
                "mc_error": each.error,
                "passes": each.fault is None,
            }
            for each in self.checks
        ]
        how = (
            f"p is the share of {len(self.checks[0].seen):,} replicated data sets (seed "
            f"{self.seed}) that are as extreme as the data, and a check fails below {ALARM:g}."
        )
        note = " ".join([self.verdict, how, *self.remarks])
        return [Section("predictive_checks", "Predictive checks", rows, note, caution=self.caution)]

    def picture(self) -> Picture:
        panels = []
        for each in self.checks[:12]:
            gaps = each.replicated - each.seen
            lower, upper = np.quantile(gaps, [0.002, 0.998])
            bins = min(30, len(np.unique(gaps)))
            heights, edges = np.histogram(gaps, bins, (lower, upper), density=True)
            bars = Histogram(edges, heights, colour=1 if each.fault else GREY)
            chance = f"p = {each.p:.2g}" if each.p else f"p < {2 / len(gaps):.1g}"
            title = f"{each.name}: {'fails' if each.fault else 'passes'}, {chance}"
            marks = [bars, Rule(x=0, colour=INK, stroke="solid", label="as in the data")]
            panels.append(Panel(marks, "replicate less data", "", title))
        caption = f"{self.verdict} Where the model fits, the line falls among the replicates."
        return Picture("Predictive checks", panels, caption)


def predictive_checks(model: Model[Any], seed: int, rows: Rows | None = None) -> Checks:
    rng = generator(seed)
    if isinstance(model, Regresses):
        rows, remarks = (rows or rows_of(model, "A predictive check")).one_by_one(rng)
        checks = _of_regression(model, rows, rng)
    else:
        found = replicated_by_twin(model, rng)
        checks = list(_through_twin(found))
        remarks = of_twin(model, sum(len(each.y) for each in found.values()))
    if not checks:
        raise UnsupportedError(
            f"A predictive check needs at least {_FEWEST} observed numbers, and this {model.name} "
            "model has fewer, or only labels."
        )
    return Checks(checks, seed, [*remarks, *approximation(model)])


def approximation(model: Model[Any]) -> list[str]:
    is_rough = math.isnan(model.exact().error or 0)
    return ["The draws are of an approximation, whose own error is not known."] * is_rough


def _of_regression(model: Model[Any], rows: Rows, rng: np.random.Generator) -> list[Check]:
    if len(rows) < _FEWEST:
        return []
    draws = model.exact().draw(draw_count(len(rows)), rng)
    centre = {key: np.median(values, axis=0, keepdims=True) for key, values in draws.items()}
    chosen = list(discrepancies.of_regression(rows, centre))
    runs = []
    with progress.task("Replicating the data", size_of(draws)) as advance:
        for run in blocks(size_of(draws), len(rows)):
            outcomes = rows.at({key: values[run] for key, values in draws.items()})
            both = Misses.of(outcomes, rows.y), Misses.of(outcomes, outcomes.draw(rng))
            runs.append([np.stack([each.measure(misses) for misses in both]) for each in chosen])
            advance(len(outcomes.eta))
    found = (np.concatenate(parts, axis=1) for parts in zip(*runs, strict=True))
    checks = [Check.of(each, *pair) for each, pair in zip(chosen, found, strict=True)]
    return checks + list(_of_groups(rows, draws, rng))


def _of_groups(rows: Rows, draws: Point, rng: np.random.Generator) -> Iterator[Check]:
    """The effects are data to their own prior, and replicated from it."""
    for membership in rows.memberships:
        grouping = membership.grouping
        seen = abs(membership.u(draws)) / np.maximum(taus_of(grouping, draws)[:, None], 1e-300)
        values, vectors = np.linalg.eigh(correlations_of(grouping, draws))
        roots = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
        again = abs(rng.standard_normal(seen.shape) @ roots.swapaxes(1, 2))
        furthest = membership.groups[int(seen.mean(axis=0).max(axis=1).argmax())]
        fault = (
            f"{grouping.name} {furthest} lies further from the others than normal effects allow."
        )
        yield Check(
            f"outlying {grouping.name}", seen.max(axis=(1, 2)), again.max(axis=(1, 2)), fault
        )


class Replicated(NamedTuple):
    """One observed variable, flattened. The last two are shaped (draw, observation)."""

    y: Array
    replicates: Array
    centres: Array


def replicated_by_twin(model: Model[Any], rng: np.random.Generator) -> dict[str, Replicated]:
    """Each observed variable that holds numbers."""
    from bayeszoo.zoo.checks.twin import Twin

    twin = Twin(model)
    seen = {name: y for name, y in twin.observed.items() if not twin.holds_labels(name)}
    if not seen:
        return {}
    count = min(draw_count(sum(y.size for y in seen.values())), 2000)
    draws, names = model.exact().draw(count, rng), list(seen)
    found = twin.replicates(draws, int(rng.integers(2**31)), names)
    centres = {name: np.zeros(x.shape) for name, x in found.items()} | twin.centres(draws, names)
    return {
        name: Replicated(y.ravel(), *(each[name].reshape(count, -1) for each in (found, centres)))
        for name, y in seen.items()
    }


def _through_twin(found: dict[str, Replicated]) -> Iterator[Check]:
    """With no family to ask, each observation's unit is the spread of its own replicates.

    Both are measured from each draw's own centre. From the mean over draws, data that have pulled
    the fit towards themselves would always seem too tame.
    """
    for name, (y, replicates, centres) in found.items():
        if len(y) < _FEWEST:
            continue
        is_count, gaps = replicates.dtype.kind in "iub", replicates - centres
        lower, middle, upper = np.quantile(gaps, [0.159, 0.5, 0.841], axis=0)
        unit = (upper - lower) / 2
        if is_count:
            middle, unit = gaps.mean(axis=0), gaps.std(axis=0)
        unit = np.maximum(unit, len(replicates) ** -0.5 if is_count else 1e-300)
        outcomes = np.broadcast_to(y, gaps.shape), replicates
        scores = [(each - centres - middle) / unit for each in outcomes]
        both = [Misses(each, z, z) for each, z in zip(outcomes, scores, strict=True)]
        for each in discrepancies.of_outcomes(is_count, np.ones(len(y))):
            seen, again = (each.measure(misses) for misses in both)
            yield Check.of(each, seen, again, name * (len(found) > 1))
