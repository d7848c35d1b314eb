"""The expected outcome along one predictor, with the others held at typical values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.errors import InputError, UnsupportedError, unknown
from bayeszoo.core.labels import fold
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.seeds import generator
from bayeszoo.data.dates import text_of_days
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import columns_of
from bayeszoo.data.table import Table
from bayeszoo.zoo.checks.columns import Predictor, predictors_of
from bayeszoo.zoo.checks.rows import Membership, Rows, leading_draws
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.pictures import GREY, INK, Band, Curve, Intervals, Mark, Panel, Picture, Points
from bayeszoo.zoo.regression.pictures import shown_rows
from bayeszoo.zoo.wording import figure, joined

if TYPE_CHECKING:
    import pandas as pd

DRAWS = 4000
_STEPS = 60
_MOST_LINES = 6
_MOST_FAINT = 100
_MOST_PANELS = 9
_MOST_LEVELS = 40


@dataclass(frozen=True, eq=False)
class Line:
    """The posterior median of the expected outcome at each `x`, and an interval."""

    label: str
    x: Array
    centre: Array
    lower: Array
    upper: Array
    error: Array


class Effects:
    """One regression's. A group's effects are 0 unless it is that group's line."""

    def __init__(self, model: Model[Any], rows: Rows, seed: int, level: float = 0.95) -> None:
        self.rows, self.level = rows, level
        self.predictors = predictors_of(rows)
        self.groupings = {each.grouping.name: each for each in rows.memberships}
        self.posterior, self.seed = model.exact(), seed
        self.draws = leading_draws(self.posterior, DRAWS, generator(seed))

    @cached_property
    def _with_effects(self) -> Point:
        if len(self.draws) == len(self.posterior.variables):
            return self.draws
        size = DRAWS if sum(len(each.groups) for each in self.rows.memberships) < 1000 else 400
        return self.posterior.draw(size, generator(self.seed))

    @cached_property
    def typical(self) -> dict[str, float]:
        return {name: each.typical(self.rows.weights) for name, each in self.predictors.items()}

    def resolve(self, of: str, by: str | None) -> tuple[str, str | None]:
        """The names as the formula has them."""
        of = _among(of, list(self.predictors), "predictor")
        others = [name for name in {**self.predictors, **self.groupings} if name != of]
        return of, by and _among(by, others, "other predictor or grouping")

    def lines(self, of: str, by: str | None, most: int | None = None) -> list[Line]:
        if by is None:
            return [self._line("", of, {})]
        if by in self.groupings:
            membership = self.groupings[by]
            places = _spread_over(len(membership.groups), most)
            return self._of_groups(membership, places, of)
        other = self.predictors[by]
        values = np.unique(other.values)
        if not other.levels and len(values) > 3:
            values = np.unique(other.quantiles([0.1, 0.5, 0.9], self.rows.weights))
        values = values[_spread_over(len(values), most)]
        return [self._line(_text(other, value), of, {by: value}) for value in values]

    def _of_groups(self, membership: Membership, places: Array, of: str) -> list[Line]:
        """A class's line has its school's effects too, and a child's has that child's own sex."""
        firsts = np.zeros(len(membership.groups), int)
        firsts[membership.places] = np.arange(len(self.rows))

        def is_fixed(values: Array) -> bool:
            return np.array_equal(values[firsts][membership.places], values)

        around = [each for each in self.rows.memberships if is_fixed(each.places)]
        own = {name: p.values for name, p in self.predictors.items() if is_fixed(p.values)}
        seen = np.isin(places, membership.places)  # a group may have only rows of weight 0
        return [
            self._line(
                membership.groups[place],
                of,
                {name: values[row] for name, values in own.items()},
                [(each, each.places[row]) for each in around],
            )
            for place, row in zip(places[seen], firsts[places[seen]], strict=True)
        ]

    def frame(self, of: str, by: str | None) -> "pd.DataFrame":
        import pandas as pd

        of, by = self.resolve(of, by)
        predictor, frames = self.predictors[of], []
        for line in self.lines(of, by):
            x = _cells(predictor, line.x)
            found = {"median": line.centre, "lower": line.lower, "upper": line.upper}
            index = pd.Index(x, name=of)
            if by:
                index = pd.MultiIndex.from_product([[line.label], x], names=[by, of])
            frames.append(pd.DataFrame(found | {"mc_error": line.error}, index))
        return pd.concat(frames)

    def picture(self, of: str | None = None, by: str | None = None) -> Picture:
        names = [name for name, each in self.predictors.items() if not each.is_offset]
        if of is not None:
            of, by = self.resolve(of, by)
        elif not names:
            raise UnsupportedError("This formula has no predictor to show the effect of.")
        shown = [of] if of else names[:_MOST_PANELS]
        colours: dict[str, int] = {}
        panels = [self._panel(name, by or self._partner(name), colours) for name in shown]
        held = [
            f"{name} at {_text(each, self.typical[name])}"
            for name, each in self.predictors.items()
            if name not in (of, by) and [name] != shown
        ]
        caption = [
            f"Posterior medians, with {100 * self.level:g}% intervals for the expected outcome."
        ]
        caption += [f"Unless it varies, each is held: {joined(held, 10)}."] * bool(held)
        if self.groupings:
            caption.append(
                "Group effects are 0, but a group's own line has all that its rows have in common."
            )
        caption += [f"These are {len(shown)} of {len(names)} predictors."] * (
            not of and shown != names
        )
        columns = 2 if len(panels) > 1 else 1
        return Picture(f"Effects in {self.rows.design.formula}", panels, " ".join(caption), columns)

    def _partner(self, name: str) -> str | None:
        """What the effect of a predictor depends on: one that it interacts with, or a grouping."""
        terms = [columns_of(list(term)) for term in self.rows.design.parsed.terms]
        others = [other for term in terms if name in term for other in term if other != name]
        others.sort(key=lambda other: not self.predictors[other].levels)
        if not others and len(self.predictors) == 2 and not self.predictors[name].levels:
            others = [
                n for n, each in self.predictors.items() if 0 < len(each.levels) <= _MOST_LINES
            ]
        others += [
            label
            for label, each in self.groupings.items()
            if name in columns_of([part for block in each.grouping.blocks for part in block.parts])
            and not self.predictors[name].levels
        ]
        return next(iter(others), None)

    def _panel(self, of: str, by: str | None, colours: dict[str, int]) -> Panel:
        predictor = self.predictors[of]
        is_rows = bool(predictor.levels)
        lines = self.lines(of, by, _MOST_FAINT)
        marks: list[Mark] = []
        if len(lines) > _MOST_LINES and not is_rows:
            count = len(self.groupings[by].groups if by in self.groupings else lines)
            label = f"each {by}" if count == len(lines) else f"{len(lines)} of {count:,} by {by}"
            faint = np.array([line.centre for line in lines])
            marks.append(Curve(_axis(predictor, lines[0].x), faint, label=label, colour=0))
            lines, by = self.lines(of, None), None
        lines, title = (
            lines[:_MOST_LINES],
            f"the first {_MOST_LINES} by {by}" * (len(lines) > _MOST_LINES),
        )
        looks: list[dict[str, Any]] = [{"colour": INK} for _ in lines]
        if by:
            labels = [f"{by} = {line.label}" for line in lines]
            looks = [{"colour": colours.setdefault(t, len(colours)), "label": t} for t in labels]
        outcome = self._outcome()
        if is_rows:
            for line, look in zip(lines, looks, strict=True):
                names = [predictor.levels[int(code)] for code in line.x][:_MOST_LEVELS]
                spans = (each[:_MOST_LEVELS] for each in (line.centre, line.lower, line.upper))
                marks.append(Intervals(names, *spans, **look))
            cut = f"the first {_MOST_LEVELS} levels" * (len(lines[0].x) > _MOST_LEVELS)
            return Panel(marks, outcome, of, title or cut)
        marks = [*self._data(of, by, lines, looks), *marks]
        for line, look in zip(lines, looks, strict=True):
            x = _axis(predictor, line.x)
            marks += [
                Band(x, line.lower, line.upper, colour=look["colour"]),
                Curve(x, line.centre, dots=len(x) <= 2, **look),
            ]
        return Panel(marks, f"{of}, in years" if predictor.is_date else of, outcome, title)

    def _data(
        self, of: str, by: str | None, lines: Sequence[Line], looks: Sequence[Mapping[str, Any]]
    ) -> list[Mark]:
        """The rows themselves, where no predictor that is held would set them off the line."""
        rows, other = self.rows, self.predictors.get(by or "")
        if not self.predictors.keys() <= {of, by}:
            return []
        shown = shown_rows(len(rows))[0]
        x = _axis(self.predictors[of], self.predictors[of].values[shown])
        y = (rows.y / np.maximum(rows.trials, 1))[shown]
        if other is None or not other.levels:
            return [Points(x, y, colour=GREY, label="data")]
        labels = np.array(other.levels)[other.values[shown]]
        return [
            Points(x[labels == line.label], y[labels == line.label], colour=look["colour"])
            for line, look in zip(lines, looks, strict=True)
        ]

    def _outcome(self) -> str:
        response = self.rows.design.response
        is_chance = self.rows.response.family == "binomial"
        return f"chance of success, {response}" if is_chance else f"expected {response}"

    def _line(
        self,
        label: str,
        of: str,
        held: Mapping[str, float],
        groups: Sequence[tuple[Membership, int]] = (),
    ) -> Line:
        predictor = self.predictors[of]
        seen = np.unique(predictor.values)
        x = seen if predictor.levels or len(seen) <= 2 else np.linspace(seen[0], seen[-1], _STEPS)
        if predictor.is_date:
            x = np.unique(np.clip(x.round(), seen[0], seen[-1]))
        try:
            eta = self._eta(of, x, held, groups)
        except InputError:  # the formula has no value somewhere between the rows
            x = seen[_spread_over(len(seen), _STEPS)]
            eta = self._eta(of, x, held, groups)
        means = self.rows.family(eta, {}, np.ones(len(x))).mean
        tail, near = (1 - self.level) / 2, 0.5 / len(eta) ** 0.5
        shares = [0.5, tail, 1 - tail, 0.5 - 4 * near, 0.5 + 4 * near]
        centre, lower, upper, below, above = np.quantile(means, shares, axis=0)
        return Line(label, x, centre, lower, upper, (above - below) / 8)

    def _eta(
        self, of: str, x: Array, held: Mapping[str, float], groups: Sequence[tuple[Membership, int]]
    ) -> Array:
        values = {
            name: np.full(len(x), value) for name, value in (self.typical | dict(held)).items()
        }
        cells = {name: _cells(self.predictors[name], v) for name, v in (values | {of: x}).items()}
        design, table = self.rows.design, Table.of(cells)
        table.reading = self.rows.table.reading
        offsets = matrix.offsets_of(design, table)
        draws = self._with_effects if groups else self.draws
        eta = draws["w"] @ matrix.design_matrix(design, table).T
        for membership, place in groups:
            Z = matrix.effects_matrix(design, membership.grouping, table)
            eta += membership.u(draws)[:, place] @ Z.T
        return eta if offsets is None else eta + offsets


def _among(name: str, choices: Sequence[str], kind: str) -> str:
    found = [each for each in choices if each == name] or [
        each for each in choices if fold(each) == fold(str(name))
    ]
    if not found:
        raise unknown(kind, str(name), choices, "in this formula")
    return found[0]


def _spread_over(count: int, most: int | None) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, most or count)).round().astype(int))


def _cells(predictor: Predictor, values: Array) -> Array:
    """Values as a table would hold them."""
    if predictor.levels:
        return np.array(predictor.levels, object)[values.astype(int)]
    if predictor.is_date:
        return (values * 86_400_000).round().astype("int64").astype("datetime64[ms]")
    return values


def _axis(predictor: Predictor, values: Array) -> Array:
    return 1970 + values / 365.2425 if predictor.is_date else values


def _text(predictor: Predictor, value: float) -> str:
    if predictor.levels:
        return predictor.levels[int(value)]
    if predictor.is_date:
        return text_of_days(value)
    return f"{value:.0f}" if value % 1 == 0 else figure(value, predictor.values.std() / 10)
