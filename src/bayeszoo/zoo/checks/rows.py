"""A regression's rows as arrays, and what draws of its variables say of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeszoo.core.errors import InputError, UnsupportedError
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Array, Point, Variable, draws_key
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import Design, Grouping
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.table import Table
from bayeszoo.zoo.checks.outcomes import FAMILIES, Outcomes
from bayeszoo.zoo.contract import Accumulates, HasMLE, Model, Regresses
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.regression.response import KEPT_ROWS, Response, totals

BLOCK_CELLS = 500_000
_CELLS = 20_000_000
_MOST_SPELT = 20_000

type Some = slice | Array


def draw_count(rows: int, fewest: int = 1000) -> int:
    """Fewer draws for more rows, each of which then moves the posterior less."""
    return int(np.clip(_CELLS // max(rows, 1), fewest, 4000))


def leading_draws(posterior: Posterior, size: int, rng: np.random.Generator) -> Point:
    """Draws that may lack the groups' effects, which can cost far more than all the rest."""
    keys = [each.key for each in posterior.variables if not each.on_request]
    return posterior.draw_of(keys, size, rng)


def size_of(draws: Point) -> int:
    return len(next(iter(draws.values())))


def blocks(length: int, across: int) -> Iterator[slice]:
    """Runs along one axis, few enough that an array with `across` of the other stays small."""
    step = max(BLOCK_CELLS // max(across, 1), 1)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


@dataclass(frozen=True, eq=False)
class Membership:
    """Each row's place among one grouping's groups, and what it multiplies their effects by."""

    grouping: Grouping
    groups: Sequence[str]
    places: Array
    Z: Array

    @classmethod
    def of(cls, design: Design, grouping: Grouping, table: Table, u: Variable) -> Self:
        groups, (found, places) = next(iter(u.coords.values())), Groups.of(grouping, table)
        if found.names != tuple(groups):
            places = _places_among(groups, found)[places]
        return cls(grouping, groups, places, matrix.effects_matrix(design, grouping, table))

    def u(self, draws: Point) -> Array:
        """Shaped (draw, group, effect)."""
        values = draws[draws_key(f"u_{self.grouping.name}")]
        return np.reshape(values, (len(values), len(self.groups), -1))

    def term(self, draws: Point, some: Some) -> Array:
        return np.einsum("sik,ik->si", self.u(draws)[:, self.places[some]], self.Z[some])


def taus_of(grouping: Grouping, draws: Point) -> Array:
    """Shaped (draw, effect)."""
    return np.reshape(draws[draws_key(f"tau_{grouping.name}")], (size_of(draws), -1))


def correlations_of(grouping: Grouping, draws: Point) -> Array:
    """Shaped (draw, effect, effect)."""
    size = size_of(draws)
    matrices = np.tile(np.eye(len(grouping.effects)), (size, 1, 1))
    pairs = [(i, j) for each in grouping.sets for i in each for j in each if i < j]
    if pairs:
        first, second = np.transpose(pairs)
        rho = np.reshape(draws[draws_key(f"rho_{grouping.name}")], (size, -1))
        matrices[:, first, second] = matrices[:, second, first] = rho
    return matrices


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that count for something. `positions` are their places in `table`."""

    response: Response
    table: Table
    positions: Array
    X: Array
    offsets: Array
    y: Array
    trials: Array
    weights: Array
    memberships: tuple[Membership, ...]

    @classmethod
    def of(cls, response: Response, table: Table, variables: Sequence[Variable]) -> Self:
        design = response.design
        weights = matrix.row_weights_of(design, table)
        if weights is not None and not weights.all():
            table, weights = table.take(np.flatnonzero(weights)), weights[weights > 0]
        offsets, ones = matrix.offsets_of(design, table), np.ones(len(table))
        y, trials = (
            response.outcomes(table)
            if response.outcomes
            else (matrix.numeric_response(design, table), ones)
        )
        named = {variable.name: variable for variable in variables}
        return cls(
            response,
            table,
            np.arange(len(table)),
            matrix.design_matrix(design, table),
            0 * ones if offsets is None else offsets,
            np.asarray(y, float),
            np.asarray(trials, float),
            ones if weights is None else weights,
            tuple(Membership.of(design, g, table, named[f"u_{g.name}"]) for g in design.groupings),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def design(self) -> Design:
        return self.response.design

    @property
    def family(self) -> type[Outcomes]:
        return FAMILIES[self.response.family]

    @property
    def is_binary(self) -> bool:
        return self.response.family == "binomial" and bool((self.trials <= 1).all())

    @cached_property
    def numbers(self) -> Array:
        """As messages give them: a spreadsheet's for a file, and from 1 for a data frame."""
        return self.table.row_numbers[self.positions]

    def take(self, places: Array) -> Self:
        arrays = ("positions", "X", "offsets", "y", "trials", "weights")
        memberships = tuple(
            replace(each, places=each.places[places], Z=each.Z[places]) for each in self.memberships
        )
        taken: dict[str, Any] = {name: getattr(self, name)[places] for name in arrays}
        return replace(self, memberships=memberships, **taken)

    def spelt_out(self) -> Self | None:
        """Each row as often as its weight says, if those are whole and add up to few enough."""
        if (self.weights % 1).any() or self.weights.sum() > max(_MOST_SPELT, len(self)):
            return None
        return self._repeated(self.weights.astype(int))

    def one_by_one(self, rng: np.random.Generator) -> tuple[Self, list[str]]:
        """The rows that a tally stands for, or some of them, and a remark if it is not all."""
        if (every := self.spelt_out()) is not None:
            return every, []
        if (self.weights % 1).any():
            return self, ["The weights are not whole numbers, so here each row is taken once."]
        total, size = int(self.weights.sum()), max(_MOST_SPELT, len(self))
        if total < 10**9:  # NumPy's limit, by when replacement makes no difference
            counts = rng.multivariate_hypergeometric(self.weights.astype(int), size)
        else:
            counts = rng.multinomial(size, self.weights / total)
        remark = f"This is of a random {size:,} of the {total:,} rows that the weights stand for."
        return self._repeated(counts), [remark]

    def _repeated(self, counts: Array) -> Self:
        each = self.take(np.repeat(np.arange(len(self)), counts))
        return replace(each, weights=np.ones(len(each)))

    def given(self, draws: Point) -> dict[str, Array]:
        """The family's own parameters, each shaped (draw, 1)."""
        values: dict[str, Any] = {**draws, **self.response.known}
        shape = size_of(draws), 1
        return {
            name: np.broadcast_to(np.reshape(values[name], (-1, 1)), shape)
            for name in self.family.parameters
        }

    def at(self, draws: Point, some: Some = slice(None)) -> Outcomes:
        """The outcomes of some rows, shaped (draw, row)."""
        eta = draws["w"] @ self.X[some].T + self.offsets[some]
        for membership in self.memberships:
            eta += membership.term(draws, some)
        return self.family(eta, self.given(draws), self.trials[some])


def kept_count(model: Model[Any]) -> int:
    return sum(map(len, model.response().kept.parts or ())) if isinstance(model, Regresses) else 0


def holds_rows(model: Model[Any]) -> bool:
    return kept_count(model) > 0


def of_twin(model: Model[Any], observed: int) -> list[str]:
    """A note, if the model's twin observes summaries of its rows."""
    if isinstance(model, Regresses) or model.n in (0, observed):
        return []
    return [f"Here a row is one of the {observed:,} totals or means that the PyMC twin observes."]


def rows_of(model: Model[Any], purpose: str, data: Any = None) -> Rows:
    """A regression's rows: its own or, if it has let them go, those of `data`."""
    if not isinstance(model, Regresses):
        raise UnsupportedError(f"{purpose} needs a regression, which {model.name} is not.")
    response = model.response()
    table = response.kept.table if data is None else _read_again(model, response.design, data)
    if table is None:
        raise UnsupportedError(
            f"{purpose} needs the rows, which a loaded fit, or one of more than {KEPT_ROWS:,}, "
            "does not hold. Name the model and its table instead or, in Python, give data=."
        )
    if not model.n and not len(table):
        raise InputError(f"{purpose} needs rows, and this fit has none.")
    return Rows.of(response, table, model.variables)


def _read_again(model: Model[Any], design: Design, data: Any) -> Table:
    from bayeszoo.data.reader import read_table

    assert isinstance(model, Entry) and isinstance(model, Accumulates)
    options = model.provenance.for_later_rows({"drop_missing": True})
    table = read_table(data, options).complete(design.columns)
    other = model.like(table)
    is_same = other.n == model.n
    assert isinstance(model, Regresses)
    if is_same and (own := model.response().group_totals):
        rows = Rows.of(model.response(), table, model.variables)
        found = (totals(each.places, rows.X, rows.y, rows.weights) for each in rows.memberships)
        pairs = zip(own(), found, strict=True)
        is_same = all(a.shape == b.shape and np.allclose(a, b, 1e-8, 0) for a, b in pairs)
    if is_same and isinstance(model, HasMLE) and isinstance(other, HasMLE):
        ours, theirs = model.find_mle().point, other.find_mle().point
        if ours and theirs:
            is_same = np.allclose(ours["w"], theirs["w"], 1e-4, 1e-4 * abs(ours["w"]).max())
            is_same = is_same and _expect_alike(table, (model, ours), (other, theirs))
    if not is_same:
        raise InputError(f"These are not the {model.n:,} rows that made this fit.")
    return table


def _expect_alike(table: Table, *fits: tuple[Any, Point]) -> bool:
    """The weights alone do not show a change in the groups or the noise."""
    found = []
    for model, point in fits:
        draw = {
            v.key: np.asarray(point.get(v.key, np.zeros(v.shape)))[None] for v in model.variables
        }
        outcomes = Rows.of(model.response(), table, model.variables).at(draw)
        found.append(np.stack(np.broadcast_arrays(outcomes.mean, outcomes.scale)))
    mean, scale = found[0]
    return not (abs(found[0] - found[1]) > 0.01 * scale + 1e-9 * abs(mean).max()).any()


def _places_among(groups: Sequence[str], found: Groups) -> Array:
    from bayeszoo.core.labels import label_key

    exact = {name: place for place, name in enumerate(groups)}
    loose = {label_key(name, found.match): place for name, place in exact.items()}
    places = [exact.get(name, loose.get(label_key(name, found.match), -1)) for name in found.names]
    if -1 in places:
        raise InputError(f"The fit has no group {found.names[places.index(-1)]!r}.")
    return np.array(places)
