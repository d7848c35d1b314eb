"""A regression's design: a formula, with all that it learnt from the data frozen."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from bayeszoo.core.errors import InputError, listing
from bayeszoo.core.labels import fold
from bayeszoo.core.quantities import Variable
from bayeszoo.data.dates import ORDERS
from bayeszoo.data.formula.algebra import MAX_COLUMNS, Term, codings
from bayeszoo.data.formula.parts import BASES, FACTORS, SCALINGS, Part
from bayeszoo.data.formula.syntax import (
    INTERCEPT,
    Formula,
    GroupTerm,
    parse_formula,
    quoted,
    term_name,
)

MAX_LEVELS = 1_000
MAX_EFFECTS = 12


@dataclass(frozen=True)
class Block:
    """Neighbouring columns: every product of one column from each of these parts.

    `full` holds the factors that get a column for every level, not for all but one.
    """

    term: Term
    parts: tuple[Part, ...]
    full: frozenset[Part] = frozenset()


@dataclass(frozen=True)
class Grouping:
    """All that varies by one factor, from one group term or several.

    Parameters
    ----------
    name, columns
        `Subject` or `batch:cask`, and the columns whose labels name a row's group.
    effects, blocks
        The name of each effect that a group has, and how rows give their columns.
    sets
        The effects by position, in runs that are correlated within and independent between.
    """

    name: str
    columns: tuple[str, ...]
    effects: tuple[str, ...]
    blocks: tuple[Block, ...]
    sets: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Design:
    """How rows become a matrix. Equal designs give equal matrices, so their fits can merge.

    Parameters
    ----------
    formula
        As written, but with `.` spelt out.
    levels
        Each factor's levels, by the text of its part. The first is the baseline; under `S()`
        it is the level left out.
    scalings
        The numbers that `center`, `scale`, `poly` and `bs` learnt, by the text of their part.
    dates
        The columns that those functions and `days` read as dates, and the order of day and month
        in each: "dmy", "mdy", or "" if the rows did not show it.
    notes
        What was chosen for the user in learning it. They are not saved with it.
    row_weights
        The column that says how many rows each row counts as.
    """

    formula: str
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    scalings: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    dates: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    row_weights: str | None = None

    def __post_init__(self) -> None:
        for part in (inner for outer in self.parts for inner in outer.walk()):
            if part.kind in (*FACTORS, "is") and part.text not in self.levels:
                raise InputError(f"The design lacks the levels of {part.text}.")
            if part.kind == "days" and part.column not in self.dates:
                raise InputError(f"The design lacks the order of the dates in {part.text}.")
            if len(self.scalings.get(part.text, ())) != scaling_size(part) and part.arguments:
                raise InputError(f"The design's scaling of {part.text} is missing or damaged.")
        widths = list(map(self._width, self.blocks))
        if sum(widths) > MAX_COLUMNS:
            widest = term_name(self.blocks[widths.index(max(widths))].term)
            raise InputError(
                f"The formula makes {sum(widths):,} columns, and the limit is {MAX_COLUMNS:,}. "
                f"The term {widest} alone makes {max(widths):,}."
            )
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"Two weights would be named {listing(repeated)}. Rename a column.")
        for grouping in self.groupings:
            if len(set(grouping.effects)) < len(grouping.effects):
                raise InputError(f"Two effects that vary by {grouping.name} have the same name.")

    def plain(self) -> Self:
        """This design, for a model that would overlook group terms, offsets and row weights."""
        self.parsed.plain()
        if self.row_weights is not None:
            raise InputError("This model takes no row weights.")
        return self

    @classmethod
    def of_columns(cls, names: Sequence[str], *, intercept: bool, response: str = "y") -> Self:
        """The design that takes numeric columns as they are."""
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The names must differ, but {listing(repeated)} is repeated.")
        terms = [quoted(name) for name in names] or ["1"]
        return cls(f"{response} ~ {' + '.join(terms if intercept else [*terms, '0'])}")

    @cached_property
    def parsed(self) -> Formula:
        return parse_formula(self.formula)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.parsed.response, *self.parsed.parts, *self.parsed.offsets)

    @property
    def response(self) -> str:
        return self.parsed.response.text

    @property
    def has_intercept(self) -> bool:
        """If so, it is the first column."""
        return () in self.parsed.terms

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that a fit reads."""
        return fitted_columns(self.parsed, self.row_weights)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The table's columns that a prediction reads, but for those that only name groups."""
        return columns_of((*self.parsed.parts, *self.parsed.offsets))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each column of the matrix: `Intercept`, `x`, `g[b]`, `x:g[b]`."""
        return tuple(name for block in self.blocks for name in self._names(block))

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The term that each column of the matrix comes from."""
        return tuple(term_name(block.term) for block in self.blocks for _ in self._names(block))

    @cached_property
    def variable(self) -> Variable:
        """The weights."""
        return Variable("w", {"term": self.names})

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return self._blocks(self.parsed.terms)

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        by_factor: dict[frozenset[Part], list[GroupTerm]] = {}
        for term in self.parsed.groups:
            by_factor.setdefault(frozenset(term.factor), []).append(term)
        return tuple(map(self._grouping, by_factor.values()))

    def _grouping(self, terms: Sequence[GroupTerm]) -> Grouping:
        name, blocks = terms[0].name, [self._blocks(term.effects) for term in terms]
        widths = [sum(map(self._width, each)) for each in blocks]
        if sum(widths) > MAX_EFFECTS:
            raise InputError(
                f"{sum(widths):,} effects vary by {name}, and the limit is {MAX_EFFECTS}. For a "
                f"factor g of many levels, write (1 | {name}/g)."
            )
        sets: list[tuple[int, ...]] = []
        for term, width, end in zip(terms, widths, itertools.accumulate(widths), strict=True):
            places = tuple(range(end - width, end))
            sets += [places] if term.correlated else [(place,) for place in places]
        every = tuple(itertools.chain(*blocks))
        effects = tuple(effect for block in every for effect in self._names(block))
        return Grouping(name, columns_of(terms[0].factor), effects, every, tuple(sets))

    def _width(self, block: Block) -> int:
        return math.prod(len(self.labels(part, block)) for part in block.parts)

    def _blocks(self, terms: Sequence[Term]) -> tuple[Block, ...]:
        # Only terms with the same numeric parts can make each other's columns redundant.
        groups: dict[frozenset[Part], dict[Term, list[Part]]] = {}
        for term in sorted(terms, key=len):
            numeric = frozenset(part for part in term if not self.is_factor(part))
            groups.setdefault(numeric, {})[term] = [part for part in term if part not in numeric]
        coded = {t: c for group in groups.values() for t, c in codings(group).items()}
        return tuple(
            Block(
                term,
                tuple(part for part in term if part in coding or not self.is_factor(part)),
                frozenset(part for part, full in coding.items() if full),
            )
            for term in terms
            for coding in coded[term]
        )

    @cached_property
    def baselines(self) -> dict[str, str]:
        """For each factor whose weights are differences from one level, that level."""
        reduced = (part for block in self.blocks for part in block.parts if part not in block.full)
        factors = (part for part in reduced if self.is_factor(part) and part.kind != "S")
        return {part.text: self.levels[part.text][0] for part in factors}

    def is_factor(self, part: Part) -> bool:
        return part.kind in (*FACTORS, "column") and part.text in self.levels

    def labels(self, part: Part, block: Block) -> Sequence[str]:
        """The names of the columns that one part brings to a block."""
        if self.is_factor(part):
            levels = self.levels[part.text]
            return [f"{part.text}[{level}]" for level in levels[part not in block.full :]]
        if part.kind in BASES:
            return [f"{part.text}[{i + 1}]" for i in range(basis_size(part))]
        return [part.text]

    def state(self) -> dict[str, Any]:
        """The design as JSON values."""
        return {
            "formula": self.formula,
            "names": list(self.names),
            "levels": {text: list(levels) for text, levels in self.levels.items()},
            "scalings": {text: list(numbers) for text, numbers in self.scalings.items()},
            **({"dates": dict(self.dates)} if self.dates else {}),
            **({} if self.row_weights is None else {"row_weights": self.row_weights}),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a design, checking its formula against the allow-list afresh."""
        try:
            levels = {text: _saved_levels(found) for text, found in state["levels"].items()}
            scalings = {text: _saved_numbers(found) for text, found in state["scalings"].items()}
            dates = {name: _saved_order(order) for name, order in state.get("dates", {}).items()}
            formula, names = state["formula"], tuple(state["names"])
            if not isinstance(row_weights := state.get("row_weights"), str | None):
                raise TypeError
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise InputError("The saved design is damaged.") from None
        design = cls(formula, levels, scalings, dates, row_weights=row_weights)
        if design.names != names:
            raise InputError("The saved design is damaged: its names do not match its formula.")
        return design

    def difference(self, other: "Design") -> str | None:
        """How two designs differ, in words, or None."""
        if self.parsed != other.parsed:
            return f"their formulas differ ({self.formula!r} and {other.formula!r})"
        if fold(self.row_weights or "") != fold(other.row_weights or ""):
            columns = (each.row_weights or "none" for each in (self, other))
            return f"their row weights differ ({' and '.join(columns)})"
        for what in ("levels", "scalings"):
            mine, theirs = getattr(self, what), getattr(other, what)
            for text in {**mine, **theirs}:
                if mine.get(text) != theirs.get(text):
                    return f"the {what} of {text} differ"
        if mixed := sorted(self.dates.keys() ^ other.dates.keys()):
            return f"{mixed[0]} holds dates in one and numbers in the other"
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self.difference(other) is None

    def __hash__(self) -> int:
        return hash(self.names)

    def _names(self, block: Block) -> list[str]:
        choices = itertools.product(*(self.labels(part, block) for part in block.parts))
        return [":".join(choice) or INTERCEPT for choice in choices]


def columns_of(parts: Sequence[Part]) -> tuple[str, ...]:
    inner = (each for part in parts for each in part.walk())
    return tuple(dict.fromkeys(part.value for part in inner if part.kind == "column"))


def fitted_columns(formula: Formula, row_weights: str | None) -> tuple[str, ...]:
    parts = (formula.response, *formula.parts, *formula.offsets, *formula.grouping_parts)
    return tuple(dict.fromkeys([*columns_of(parts), *filter(None, [row_weights])]))


def basis_size(part: Part) -> int:
    """How many columns `poly` or `bs` makes."""
    degree = part.settings.get("degree", 1 if part.kind == "poly" else 3)
    return int(part.settings.get("df", degree + len(part.settings.get("knots", ()))))


def scaling_size(part: Part) -> int:
    """How many numbers a part learns from the data."""
    if part.kind == "poly" and not part.settings.get("raw"):
        return 2 + (basis_size(part) + 1) ** 2
    if part.kind == "bs":
        return 2 + basis_size(part) - int(part.settings.get("degree", 3))
    return 2 if part.kind in SCALINGS else 0


def _saved_levels(levels: Any) -> tuple[str, ...]:
    is_text = isinstance(levels, list) and all(isinstance(level, str) for level in levels)
    if not is_text or not 0 < len(set(levels)) == len(levels) <= MAX_LEVELS:
        raise ValueError
    return tuple(levels)


def _saved_order(order: Any) -> str:
    if order not in ("", *ORDERS):
        raise ValueError
    return str(order)


def _saved_numbers(numbers: Any) -> tuple[float, ...]:
    if not isinstance(numbers, list) or not all(map(math.isfinite, numbers)):
        raise ValueError
    return tuple(map(float, numbers))
