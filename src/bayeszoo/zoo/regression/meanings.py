"""What each weight of a formula stands for, in words. Only the design decides that."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bayeszoo.data.formula.design import Block, Design, columns_of
from bayeszoo.data.formula.parts import BASES, SCALINGS, Part

LOG_BASES = {"log": 1.0, "log2": math.log(2), "log10": math.log(10)}
_COMPARISONS = ("is", "Eq", "NotEq", "Lt", "LtE", "Gt", "GtE", "BitAnd", "BitOr")


@dataclass(frozen=True)
class Change:
    """A difference between rows, over which a column of the matrix rises by `size`.

    `column` names the table's column, if the change is one of its own units.
    """

    words: str
    size: float = 1.0
    column: str | None = None


@dataclass(frozen=True)
class Meaning:
    """The weight at `place` is the linear predictor's difference over its `changes`.

    With none it is the predictor itself, and with two a difference of differences. That holds only
    under the `conditions`.
    """

    place: int
    changes: tuple[Change, ...]
    conditions: tuple[str, ...]
    columns: tuple[str, ...]


def meanings(design: Design) -> tuple[list[Meaning], list[str]]:
    """Of the weights that mean something alone; and the columns of those that do not."""
    found, place = [], 0
    tangled: list[str] = []
    curved = _curved_columns(design)
    blocks_with: dict[Part, list[Block]] = {}
    for block in design.blocks:
        for part in block.parts:
            blocks_with.setdefault(part, []).append(block)
    for block in design.blocks:
        moving = [part for part in block.parts if part not in block.full]
        columns = columns_of(block.parts)
        others = blocks_with[moving[0]] if moving else design.blocks
        stilled = None if curved & set(columns) else _stilled(design, block, moving, others)
        for levels in _levels(design, block):
            if stilled is None or len(moving) > 2:
                tangled += columns
            else:
                chosen = dict(zip(block.parts, levels, strict=True))
                changes = tuple(_change(design, part, chosen[part]) for part in moving)
                within = [f"where {p.column} is “{chosen[p]}”" for p in chosen if p in block.full]
                found.append(Meaning(place, changes, (*within, *stilled), columns))
            place += 1
    told = {column for meaning in found for column in meaning.columns}
    return found, [
        column for column in dict.fromkeys(tangled) if column in curved or column not in told
    ]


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


def _stilled(
    design: Design, block: Block, moving: Sequence[Part], others: Sequence[Block]
) -> list[str] | None:
    """The conditions under which no other block moves with this one, if there are any."""
    zeroed: dict[Part, None] = {}
    for other in others:
        if other is not block and set(moving) <= set(other.parts):
            extra = [p for p in other.parts if p not in block.parts and p not in other.full]
            if not extra or any(part.kind in BASES for part in extra):
                return None
            zeroed |= dict.fromkeys(extra)
    if len(columns_of(list(zeroed))) < sum(len(columns_of([part])) for part in zeroed):
        return None  # as x and log(x), which are never both 0
    return [_at_zero(design, part) for part in zeroed]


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
