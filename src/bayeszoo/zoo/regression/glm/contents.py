"""All that a fit has seen, in whatever form it still has it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, Family
from bayeszoo.analytic.solvers.glm.likelihood import (
    NormalPrior,
    Probe,
    Quadratic,
    Rows,
    Sums,
    measure,
)
from bayeszoo.analytic.solvers.glm.mode import (
    Mode,
    NoMode,
    Scan,
    Subsample,
    first_guess,
    head_start,
    newton,
)
from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.files.sources import is_path
from bayeszoo.data.formula.design import Design
from bayeszoo.data.reader import read_table
from bayeszoo.data.streaming import is_distributed
from bayeszoo.zoo.regression.glm.data import Pass, either_or_both, scan_source
from bayeszoo.zoo.regression.glm.outcomes import Outcome
from bayeszoo.zoo.regression.glm.priors import as_normal
from bayeszoo.zoo.regression.glm.saved import Results
from bayeszoo.zoo.regression.mixed.members import Members
from bayeszoo.zoo.regression.response import Kept, totals

UPDATED = (
    "This model has no sufficient statistics, so this is a Laplace update: earlier rows "
    "count through a quadratic at their own MAP. For the posterior, fit all the rows at once."
)
STREAMED = "The rows were too many to hold, so they were streamed, one pass for each Newton step."


def no_mle(found: NoMode, names: Sequence[str], family: Family) -> Estimate:
    kind = "MLE" if found.separated else "single MLE"
    return Estimate(None, f"There is no {kind}: {found.why(names, family != BINOMIAL)}.")


def improper(why: str) -> InputError:
    return InputError(
        f"The posterior is improper under flat priors: {why}. Give those weights normal priors "
        f"with {setting('prior')}, or leave it out for the default."
    )


@dataclass(frozen=True, eq=False)
class Seen:
    """Rows that are held, stand-ins for rows that are gone, and a pass over streamed ones."""

    parts: tuple[Rows, ...] = ()
    past: tuple[Quadratic, ...] = ()
    stream: Scan | None = None
    subsample: Subsample | None = None

    def __add__(self, other: "Seen") -> "Seen":
        parts, past = self.parts + other.parts, self.past + other.past
        return Seen(parts, past, self.stream or other.stream, self.subsample or other.subsample)

    @property
    def is_held(self) -> bool:
        return not self.past and self.stream is None

    @property
    def family(self) -> Family:
        """Of the rows that can be separated, which stand-ins cannot."""
        some = self.parts or ([self.subsample.rows] if self.subsample else [])
        return some[0].family if some else BINOMIAL

    @cached_property
    def rows(self) -> Rows:
        return Rows.stack(self.parts)

    def scan(self, probe: Probe) -> Sums:
        sums = [measure(rows, probe) for rows in self.parts]
        sums += [quadratic.measure(probe) for quadratic in self.past]
        return sum(sums, self.stream(probe) if self.stream else Sums.zero(len(probe.w)))

    def map(self, prior: NormalPrior, names: Sequence[str]) -> Mode:
        if self.past:
            # The earlier rows gave a proper posterior, so no new ones can separate it.
            mode = newton(self._scan_all_but_separation, prior, self.past[0].centre)
        else:
            mode = newton(self.scan, prior, self._start(prior))
        if isinstance(mode, NoMode):
            raise improper(mode.why(names, self.family != BINOMIAL))
        return mode

    def mle(self, names: Sequence[str], near: Quadratic | None = None) -> Estimate:
        """`near` is the likelihood at a MAP, which spares the first pass."""
        if self.past:
            return Estimate(None, "There is no MLE, as the earlier rows are no longer held.")

        def scan(probe: Probe) -> Sums:
            is_first = probe.step is None and probe.basis is None
            return near.measure(probe) if near and is_first else self.scan(probe)

        flat = NormalPrior.flat(len(names))
        start = near.centre if near else self._start(flat)
        try:
            mode = newton(scan, flat, start)
        except DeclinedError as error:
            return Estimate(None, f"No MLE was found. {error}")
        if isinstance(mode, NoMode):
            return no_mle(mode, names, self.family)
        return Estimate({"w": mode.w})

    def _start(self, prior: NormalPrior) -> Array | None:
        if self.subsample:
            rows, start = self.subsample.rows, self.subsample.start()
        elif self.parts:
            rows, start = self.parts[0], head_start(self.parts[0], prior)
        else:
            return None
        if start is None:
            return first_guess(self.rows if self.parts else rows, prior)
        return start

    def _scan_all_but_separation(self, probe: Probe) -> Sums:
        return self.scan(Probe(probe.w, probe.basis, probe.step))


@dataclass(frozen=True, eq=False)
class Contents:
    """A model's data. `results` stands in for solving, in a fit that holds no rows."""

    design: Design
    outcome: Outcome
    laplace: bool = False
    seen: Seen = field(default_factory=Seen)
    n: float = 0
    results: Results | None = None
    members: Members | None = None
    kept: Kept = field(default_factory=Kept)

    @property
    def has_scales(self) -> bool:
        """Whether there is more to it than weights. If so, its rows are always held."""
        return bool(self.outcome.family.shapes or self.design.groupings)

    def group_totals(self) -> list[Array]:
        assert self.members is not None
        rows = self.seen.rows
        X, weights = rows.matrix(), rows.counted(np.ones(len(rows)))
        return [totals(places, X, rows.y, weights) for places in self.members.places]

    def __add__(self, other: "Contents") -> "Contents":
        outcome = self.outcome.merged(other.outcome)
        if not (self.n and other.n):
            return replace(self if self.n else other, outcome=outcome)
        seen, laplace = self.seen + other.seen, self.laplace or other.laplace
        members, kept = either_or_both(self.members, other.members), self.kept + other.kept
        return Contents(self.design, outcome, laplace, seen, self.n + other.n, None, members, kept)

    def alone(self, found: Pass, source: Any = None, options: Options | None = None) -> "Contents":
        """These rows alone. If they are not held, `source` is where to stream them from."""
        seen, options = Seen(found.parts or ()), options or {}
        if not found.parts:
            if not (is_path(source) or is_distributed(source, options)):
                source = read_table(source, options)  # once for all the passes
            stream = partial(scan_source, self.design, found.outcome, source, options)
            seen = Seen(stream=stream, subsample=found.subsample)
        return replace(
            self,
            outcome=found.outcome,
            seen=seen,
            n=found.sizes.n,
            results=None,
            members=found.members,
            kept=found.kept,
        )

    def settled(self, priors: Sequence[Prior]) -> "Contents":
        """With any streaming done now, while the source is sure to be there."""
        if self.seen.stream is None:
            return self
        prior, names = as_normal(priors), self.design.names
        mode = self.seen.map(prior, names)
        mle = (
            Estimate({"w": mode.w})
            if prior.is_flat.all()
            else self.seen.mle(names, mode.likelihood)
        )
        results = Results(mode, mle, why=(UPDATED if self.seen.past else STREAMED,))
        return replace(self, seen=Seen(past=(mode.likelihood,)), results=results)
