"""What each weight of a formula stands for, in words. Only the design decides that."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bayeszoo.data.formula.design import Block, Design, columns_of
from bayeszoo.data.formula.parts import BASES, SCALINGS, Part

LOG_BASES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
_COMPARISONS = ("is", "Eq", "NotEq", "Lt", "LtE", "Gt", "GtE", "BitAnd", "BitOr")

type _Column = tuple[Block, Mapping[Part, str]]  # of the matrix, with the level of each part


@dataclass(frozen=True)
class Change:
    """A difference between rows, over which a column of the matrix rises by `size`.

    `column` names the table's column, if the change is one of its own units.
    """

    words: str
    size: float = 1.0
    column: str | None = None


@dataclass(frozen=True, eq=False)
class Meaning:
    """The weight at `place` is the linear predictor's difference over its `changes`.

    With none it is the predictor itself, and with two a difference of differences.

    Parameters
    ----------
    within, zeroed
        It holds only at these levels, and where these other parts are 0.
    companions
        The weights that join it where uncentred parts are not 0, each times a number and those
        parts. None if that depends on yet another factor.
    """

    place: int
    changes: tuple[Change, ...]
    within: tuple[str, ...]
    zeroed: tuple[Part, ...]
    columns: tuple[str, ...]
    companions: Mapping[int, tuple[float, tuple[Part, ...]]] | None

    def conditions(self, design: Design, at_means: bool = False) -> list[str]:
        def said(part: Part) -> str:
            is_moved = at_means and is_uncentred(design, part)
            return f"where {part.text} is at its mean" if is_moved else _at_zero(design, part)

        return [*self.within, *map(said, self.zeroed)]


def meanings(design: Design) -> tuple[list[Meaning], list[str]]:
    """Of the weights that mean something alone; and the columns of those that do not."""
    curved = _curved_columns(design)
    cells = [
        (block, _cell(block, each)) for block in design.blocks for each in _levels(design, block)
    ]
    places_with: dict[Part, list[int]] = {}
    for place, (block, _) in enumerate(cells):
        for part in block.parts:
            places_with.setdefault(part, []).append(place)
    found: list[Meaning] = []
    tangled: dict[str, None] = {}
    for place, (block, cell) in enumerate(cells):
        moving = [part for part in block.parts if part not in block.full]
        columns = columns_of(block.parts)
        near = places_with[moving[0]] if moving else range(len(cells))
        others = {
            other: cells[other]
            for other in near
            if cells[other][0] is not block and set(moving) <= cells[other][1].keys()
        }
        zeroed = _zeroed(block, [each for each, _ in others.values()])
        if zeroed is None or len(moving) > 2 or curved & set(columns):
            tangled |= dict.fromkeys(columns)
            continue
        changes = tuple(_change(design, part, cell[part]) for part in moving)
        within = tuple(f"where {p.column} is “{cell[p]}”" for p in cell if p in block.full)
        companions = _companions(design, cells[place], others)
        found.append(Meaning(place, changes, within, zeroed, columns, companions))
    told = {column for meaning in found for column in meaning.columns}
    return found, [column for column in tangled if column in curved or column not in told]


def is_uncentred(design: Design, part: Part) -> bool:
    """Whether it is a number whose 0 may lie far from every row."""
    return not (design.is_factor(part) or part.kind in SCALINGS or claim_of(part))


def _cell(block: Block, levels: Sequence[str]) -> dict[Part, str]:
    return dict(zip(block.parts, levels, strict=True))


def _curved_columns(design: Design) -> set[str]:
    """Those that cannot move one column of the matrix without moving another."""
    parts = dict.fromkeys(part for block in design.blocks for part in block.parts)
    seen, curved = set(columns_of(design.parsed.offsets)), set()
    for part in parts:
        own = set(columns_of([part]))
        curved |= own if part.kind in BASES else own & seen
        seen |= own
    return curved


def _levels(design: Design, block: Block) -> Iterator[tuple[str, ...]]:
    """For each of a block's columns, the level of each factor in it."""
    return itertools.product(
        *(
            design.levels[part.text][part not in block.full :]
            if design.is_factor(part)
            else design.labels(part, block)
            for part in block.parts
        )
    )


def _zeroed(block: Block, others: Sequence[Block]) -> tuple[Part, ...] | None:
    """The parts that must be 0 for none of the others to move with this block, if any will do."""
    zeroed: dict[Part, None] = {}
    for other in others:
        extra = [part for part in other.parts if part not in block.parts and part not in other.full]
        if not extra or any(part.kind in BASES for part in extra):
            return None
        zeroed |= dict.fromkeys(extra)
    if len(columns_of(list(zeroed))) < sum(len(columns_of([part])) for part in zeroed):
        return None  # as x and log(x), which are never both 0
    return tuple(zeroed)


def _companions(
    design: Design, own: _Column, others: Mapping[int, _Column]
) -> dict[int, tuple[float, tuple[Part, ...]]] | None:
    found = {}
    for place, (block, other) in others.items():
        extra = tuple(part for part in other if part not in own[1])
        is_still = any(not is_uncentred(design, p) and p not in block.full for p in extra)
        factors = [part for part in other if part in own[1] and design.is_factor(part)]
        times = math.prod(_moved(design, part, own, (block, other)) for part in factors)
        if is_still or not times:
            continue
        if any(part in block.full for part in extra):
            return None
        found[place] = times, extra
    return found


def _moved(design: Design, factor: Part, own: _Column, other: _Column) -> float:
    """The factor's code in the other column at this one's level, less its code at the baseline.

    The two may code it differently: `g + g:x` has contrasts of g, and then a slope for every level.
    """
    levels, level = design.levels[factor.text], own[1][factor]
    coded, is_full = other[1][factor], factor in other[0].full
    if factor.kind == "S":
        code = (level == coded) - (level == levels[0] and not is_full)
        base = is_full / len(levels)
    else:
        code, base = level == coded, coded == levels[0]
    return code - base * (factor not in own[0].full)


def _at_zero(design: Design, part: Part) -> str:
    if part.kind == "S":
        return f"on average over the levels of {part.column}"
    if design.is_factor(part):
        return f"where {part.column} is “{design.levels[part.text][0]}”"
    if part.kind in SCALINGS:
        return f"where {part.arguments[0].text} is at its mean"
    if claim := claim_of(part):
        return f"where {claim} does not hold"
    return f"where {part.text} is 0"


def _change(design: Design, part: Part, level: str) -> Change:
    if part.kind == "S":
        return Change(f"where {part.column} is “{level}” rather than the average of its levels")
    if design.is_factor(part):
        baseline = design.levels[part.text][0]
        return Change(f"where {part.column} is “{level}” rather than “{baseline}”")
    if claim := claim_of(part):
        return Change(f"where {claim} holds rather than not")
    inner = part.arguments[0] if part.arguments else part
    if part.kind in LOG_BASES:
        return Change(f"for each doubling of {inner.text}", math.log(2) / LOG_BASES[part.kind])
    if part.kind == "scale":
        return Change(f"for each extra standard deviation of {inner.text}")
    if part.kind in ("days", "center") and inner.value in design.dates:
        return Change(f"for each day later in {inner.text}")
    moved = inner if part.kind == "center" else part
    column = moved.value if moved.kind == "column" else None
    return Change(f"for each extra unit of {moved.text}", column=column)


def claim_of(part: Part) -> str | None:
    """The text of a comparison, which is 1 where it holds and else 0."""
    inner = part.arguments[0] if part.kind == "I" else part
    return inner.text if inner.kind in _COMPARISONS else None
