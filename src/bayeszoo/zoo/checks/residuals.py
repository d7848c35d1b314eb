"""Quantile residuals, which are standard normal where the model is right, whatever its family.

Each is the normal score of where its outcome falls in its posterior predictive distribution. A
count falls at a random place within its own step, as Dunn and Smyth (1996) have it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayeszoo.core.errors import UnsupportedError
from bayeszoo.core.quantities import Array
from bayeszoo.core.seeds import generator
from bayeszoo.zoo.checks.columns import predictors_of
from bayeszoo.zoo.checks.predictive import replicated_by_twin
from bayeszoo.zoo.checks.rows import Rows, blocks, draw_count, rows_of, size_of
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.pictures import GREY, INK, Band, Curve, Intervals, Panel, Picture, Points, Rule
from bayeszoo.zoo.regression.pictures import shown_rows
from bayeszoo.zoo.sections import Cell, Section

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 5
_LEVERAGE_DRAWS = 400
_MOST_PREDICTORS = 4
_MOST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Residuals:
    """`errors` are NaN where too few draws reach an outcome to say. `rows` are a regression's.

    `sds` are the residuals' own under a right model: under 1 where the fit follows its rows.
    """

    names: Array
    y: Array
    expected: Array
    values: Array
    errors: Array
    is_count: bool
    seed: int
    rows: Rows | None = None
    remarks: Sequence[str] = ()
    sds: Array | float = 1.0

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.names, name="row"))

    def _columns(self) -> dict[str, Array]:
        found = self.y, self.expected, self.values, self.errors
        return dict(zip(("observed", "expected", "residual", "mc_error"), found, strict=True))

    @property
    def reading(self) -> str:
        size = len(self.y)
        beyond, limit = int((abs(self.values) > 1.96).sum()), -self._quantiles(0.025 / size)
        expected = 2 * size * np.mean(special.ndtr(-1.96 / self.sds))
        return (
            f"Of {size:,} residuals, {beyond:,} {'lies' if beyond == 1 else 'lie'} beyond ±1.96, "
            f"where a right model has about {expected:,.1f}, and seldom any beyond "
            f"±{limit:.1f}."
        ) + "".join(f" {remark}" for remark in self.remarks)

    def _quantiles(self, shares: Array | float) -> Array:
        """Of the residual of a row taken at random, if the model is right."""
        sds = np.quantile(self.sds, np.linspace(0.0025, 0.9975, 200))
        x = np.linspace(-8, 0, 801) * sds[-1]
        below = special.ndtr(x[:, None] / sds).mean(axis=1)
        scores = special.ndtri(shares)
        return -np.sign(scores) * np.interp(-abs(scores), special.ndtri(below), x)

    def sections(self) -> list[Section]:
        order = np.argsort(-abs(self.values))
        firsts = np.sort(np.unique(self.names[order], return_index=True)[1])
        rows: list[dict[str, Cell]] = [
            {"row": self.names[i].item()} | {k: float(v[i]) for k, v in self._columns().items()}
            for i in order[firsts[:_LISTED]]
        ]
        how = "A residual is the normal score of an outcome among its replicates"
        how += f", with ties split at random (seed {self.seed})." if self.is_count else "."
        how += " A file's header counts as row 1." * (self.rows is not None)
        return [Section("residuals", "The largest residuals", rows, f"{self.reading} {how}")]

    def picture(self) -> Picture:
        shown, note = shown_rows(len(self.y))
        is_wide = self.is_count and self.expected.max() > 30 * self.expected.min() > 0
        is_wide = is_wide and not (self.rows and self.rows.is_binary)
        panels = [self._along("expected outcome", self.expected, shown, is_wide), self._normal()]
        predictors = predictors_of(self.rows).values() if self.rows else ()
        usable = [p for p in predictors if not p.is_offset and len(p.levels) <= _MOST_LEVELS]
        for each in usable[:_MOST_PREDICTORS]:
            if each.levels:
                panels.append(self._by_level(each.name, each.levels, each.values))
            else:
                name = f"{each.name}, in days since 1970" if each.is_date else each.name
                panels.append(self._along(name, each.values, shown))
        if self.rows and self.rows.memberships:
            note += " As groups are pooled, a slight rise with the expected outcome is usual."
        caption = (
            f"{self.reading} They should show no trend or fan, and keep to the band. Joined dots "
            f"are means of neighbouring rows, and bars hold the middle 80% of a level's.{note}"
        )
        return Picture("Quantile residuals", panels, caption, 2)

    def _along(self, label: str, x: Array, shown: Array, log_x: bool = False) -> Panel:
        edges = np.unique(np.quantile(x, np.linspace(0, 1, min(len(x) // 10, 10) + 2)[1:-1]))
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
        across, up = (np.bincount(bins, each) / np.bincount(bins) for each in (x, self.values))
        marks = [
            Rule(y=0, colour=GREY),
            Points(x[shown], self.values[shown], colour=GREY),
            Curve(across, up, dots=True),
        ]
        return Panel(marks, label, "residual", log_x=log_x)

    def _by_level(self, name: str, levels: tuple[str, ...], codes: Array) -> Panel:
        seen = np.unique(codes)
        spans = np.transpose([np.quantile(self.values[codes == i], [0.5, 0.1, 0.9]) for i in seen])
        marks = [Rule(x=0, colour=GREY), Intervals([levels[i] for i in seen], *spans)]
        return Panel(marks, "residual", name)

    def _normal(self) -> Panel:
        size = len(self.values)
        ends = np.geomspace(1, (size + 1) / 2, 300).round().astype(int)
        ranks = np.unique(np.r_[ends, size + 1 - ends])
        levels = np.array([[0.5], [0.005], [0.995]])
        shares = special.betaincinv(ranks, size + 1 - ranks, levels)
        x, (lower, upper) = special.ndtri(shares[0]), self._quantiles(shares[1:])
        marks = [
            Band(x, lower, upper, colour=GREY, label="99% for each rank, if the model is right"),
            Points(x, np.sort(self.values)[ranks - 1], colour=INK),
        ]
        return Panel(marks, "normal quantile", "residual, in order")


def residuals(
    model: Model[Any], seed: int, rows: Rows | None = None, *, spell_out: bool = True
) -> Residuals:
    """With `spell_out`, of the rows that any weights stand for, as counting and drawing need."""
    rng = generator(seed)
    if not isinstance(model, Regresses):
        return _through_twin(model, rng, seed)
    rows = rows or rows_of(model, "A residual")
    rows, remarks = rows.one_by_one(rng) if spell_out else (rows, [])
    draws = model.exact().draw(min(draw_count(4 * len(rows), 200), 2000), rng)
    expected, values, errors, sds = np.empty((4, len(rows)))
    for run in blocks(len(rows), size_of(draws)):
        outcomes = rows.at(draws, run)
        expected[run] = outcomes.mean.mean(axis=0)
        below, above = outcomes.tails(rows.y[run])
        step = np.exp(outcomes.log_density(rows.y[run])) if outcomes.is_count else 0.0
        tail, signs = _nearer_tail(below, step, above, rng)
        (values[run], errors[run]), sds[run] = _scores(tail, signs), _sds(tail)
    found = rows.numbers, rows.y, expected, values, errors
    return Residuals(*found, rows.family.is_count, seed, rows, remarks, sds)


def _nearer_tail(
    below: Array, step: Array | float, above: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """It keeps its digits however far out the outcome lies. The sign is 1 for the lower one."""
    place = rng.random(below.shape[1])
    below, above = below + place * step, above + (1 - place) * step
    is_low = below.mean(axis=0) < 0.5
    return np.where(is_low, below, above), np.where(is_low, 1, -1)


def _sds(tail: Array) -> Array:
    """The score at one draw is standard normal, and the part h of its variance is between draws.

    That is the row's leverage. The mean score is left with 1 - h, and a residual is that mean in
    units of the predictive's sd, whose square is 1 + h.
    """
    scores = special.ndtri(np.clip(tail[:_LEVERAGE_DRAWS], 1e-300, 1 - 1e-16))
    h = np.minimum(scores.var(axis=0), 0.99)
    return np.sqrt((1 - h) / (1 + h))


def _scores(tail: Array, signs: Array) -> tuple[Array, Array]:
    share = tail.mean(axis=0)
    scores = special.ndtri(np.maximum(share, 1e-300))
    with np.errstate(all="ignore"):
        relative = (tail / share).std(axis=0) / np.sqrt(len(tail))
        errors = relative * share * np.sqrt(2 * np.pi) * np.exp(scores**2 / 2)
    return signs * scores, np.where(relative < 0.3, errors, np.nan)


def _through_twin(model: Model[Any], rng: np.random.Generator, seed: int) -> Residuals:
    if not (found := replicated_by_twin(model, rng)):
        raise UnsupportedError(
            f"This {model.name} model observes only labels, which have no order."
        )
    names = np.array([f"{name}[{i}]" for name, (y, *_) in found.items() for i in range(len(y))])
    y, replicates, _ = (np.hstack(parts) for parts in zip(*found.values(), strict=True))
    # The outcome counts among its own replicates, so that one beyond them all has a finite score.
    pool = np.vstack([replicates, y])
    values, errors = _scores(
        *_nearer_tail(1.0 * (pool < y), 1.0 * (pool == y), 1.0 * (pool > y), rng)
    )
    is_count = replicates.dtype.kind in "iub"
    return Residuals(
        names, y.astype(float), replicates.mean(axis=0), values, errors, is_count, seed
    )
