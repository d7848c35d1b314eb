"""How much the answer owes to the priors: what happens as they are given more weight.

With the priors raised to a power a, the rate at which a posterior mean moves with a is its
covariance with the log prior. This is the power-scaling of Kallioinen, Paananen, Bürkner and
Vehtari (2024), taken as a derivative so that it needs no importance weights. Each quantity is
measured by its normal scores, so that it needs no moments either.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.core.errors import BayeszooError, UnsupportedError
from bayeszoo.core.quantities import select
from bayeszoo.core.seeds import generator
from bayeszoo.zoo.checks.log_priors import are_stated, log_priors
from bayeszoo.zoo.checks.predictive import approximation
from bayeszoo.zoo.checks.rows import leading_draws
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.pictures import GREY, Intervals, Panel, Picture, Rule
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import joined

MATTERS = 0.3
"""A shift or a share past this, by more than twice its error, is remarked on."""
_MOST_DRAWN = 30
_DRAWS, _FEWER = 10_000, 4000


@dataclass(frozen=True)
class Sway:
    """Of one quantity. `source` is the prior that does most of it."""

    quantity: str
    shift: float
    shift_error: float
    share: float
    share_error: float
    source: str

    @property
    def size(self) -> float:
        return max(abs(self.shift) - 2 * self.shift_error, abs(self.share) - 2 * self.share_error)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    sways: Sequence[Sway]
    priors: Sequence[str]
    draws: int
    seed: int
    remarks: Sequence[str] = ()

    @property
    def caution(self) -> str | None:
        moved = sorted((s for s in self.sways if s.size > MATTERS), key=lambda s: -s.size)
        if not moved:
            return None
        most = moved[0]
        effect = (
            f"pulls {most.quantity} {'up' if most.shift > 0 else 'down'}"
            if abs(most.shift) > abs(most.share)
            else f"{'narrows' if most.share > 0 else 'widens'} {most.quantity} markedly"
        )
        return (
            f"The priors matter to {joined(s.quantity for s in moved)}. The prior on {most.source} "
            f"{effect}, so the answer rests on it as well as on the data."
        )

    @property
    def verdict(self) -> str:
        if not self.priors:
            return "The priors are flat, so giving them more weight changes nothing."
        is_unsure = any(max(abs(s.shift), abs(s.share)) > MATTERS for s in self.sways)
        quiet = "No prior clearly matters, but some are at the edge." if is_unsure else None
        return self.caution or quiet or "The priors matter little: the data decide these answers."

    def sections(self) -> list[Section]:
        rows: list[dict[str, Cell]] = [
            {
                "quantity": each.quantity,
                "shift": each.shift,
                "shift_error": each.shift_error,
                "share": each.share,
                "share_error": each.share_error,
                "matters": each.size > MATTERS,
                "mostly_from": each.source if each.size > MATTERS else None,
            }
            for each in self.sways
        ]
        how = (
            "With 10% more weight on the priors, a quantity moves by a tenth of shift, in "
            "posterior sd. share is their part of its precision. "
            f"Either matters past {MATTERS:g}. Errors are those of "
            f"{self.draws:,} draws, with seed {self.seed}."
        )
        note = " ".join([self.verdict, how, *self.remarks])
        return [
            Section("sensitivity", "Sensitivity to the priors", rows, note, caution=self.caution)
        ]

    def picture(self) -> Picture:
        largest = sorted(self.sways, key=lambda each: -each.size)[:_MOST_DRAWN]
        shown = [each for each in self.sways if each in largest]
        names, panels = [each.quantity for each in shown], []
        for field, label in (
            ("shift", "shift, in posterior sd"),
            ("share", "share of the precision"),
        ):
            x, error = (np.array([getattr(s, f) for s in shown]) for f in (field, f"{field}_error"))
            limits = [
                Rule(x=edge, colour=GREY, label="where it matters") for edge in (-MATTERS, MATTERS)
            ]
            panels.append(
                Panel([*limits, Intervals(names, x, x - 2 * error, x + 2 * error)], label)
            )
        rest = f" These are the {len(shown)} most swayed." * (len(shown) < len(self.sways))
        caption = f"{self.verdict} Bars are two Monte Carlo errors.{rest}"
        return Picture("What the priors do", panels, caption)


def sensitivity(model: Model[Any], seed: int, names: Iterable[str] | None = None) -> Sensitivity:
    posterior = model.exact()
    shown = [
        each
        for each in select(posterior.quantities, names)
        if each.state is None and not posterior.is_whole(each)
    ]
    if not shown:
        raise UnsupportedError(
            f"This {model.name} model has no continuous quantity for a prior to sway."
        )
    is_whole = any(each.variable.on_request for each in shown) or not are_stated(model)
    draw = posterior.draw if is_whole else partial(leading_draws, posterior)
    size = _DRAWS if len(posterior.quantities) <= 200 else _FEWER
    try:
        draws = draw(size, generator(seed))
    except BayeszooError:  # a saved fit may hold no more
        draws = draw(size := _FEWER, generator(seed))
    logs = {name: each for name, each in log_priors(model, draws).items() if np.ptp(each) > 0}
    parts = np.column_stack([*logs.values(), np.zeros(size)])
    parts -= parts.mean(axis=0)
    total, sources = parts.sum(axis=1), [*logs, ""]
    scores = special.ndtri((np.arange(size) + 0.5) / size)
    sways = []
    for quantity in shown:
        if not np.ptp(values := quantity.of(draws)) > 0:
            continue
        z = np.empty(size)
        z[np.argsort(values)] = scores
        features = np.stack([z, np.mean(scores**2) - z**2])
        products = features * total
        means, errors = products.mean(axis=1), products.std(axis=1) / math.sqrt(size)
        source = sources[int(abs(features[abs(means).argmax()] @ parts).argmax())]
        (shift, share), (shift_error, share_error) = means.tolist(), errors.tolist()
        sways.append(Sway(quantity.name, shift, shift_error, share, share_error, source))
    varied = [f"The priors in question are those on {joined(logs)}."] * (
        bool(logs) and not model.priors
    )
    return Sensitivity(sways, list(logs), size, seed, [*varied, *approximation(model)])
