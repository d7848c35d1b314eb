"""What a result says, apart from how a terminal or a page shows it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bayeszoo.zoo.sections import Cell, Section


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Line:
    """A sentence, perhaps after a label and a verdict: "Same model? agrees. The ..."."""

    text: str
    label: str = ""
    verdict: str | None = None


@dataclass(frozen=True)
class Note:
    """An aside. The command line sends these to standard error."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Items:
    """Short texts under one label, none of which is broken if that can be helped."""

    label: str
    texts: Sequence[str]


@dataclass(frozen=True)
class Priors(Items):
    """In brief. The command line shows `in_full` in their place on request."""

    in_full: Callable[[], list["Block"]] = list


@dataclass(frozen=True)
class Verbatim:
    """Text to paste, which is never wrapped."""

    text: str


type Block = Heading | Items | Line | Note | Paragraph | Section | Verbatim

_LOCATIONS = ("mean", "exact mean", "MAP", "MLE", "lower", "upper")
_ROUGH = ("error", "mc_error", "shift_error", "share_error")


def cell_text(column: str, row: Mapping[str, Cell], digits: int = 6) -> str:
    """A cell to so many digits, or to more where its row's sd is too small to show in those."""
    value, sd = row.get(column), row.get("sd")
    digits = 2 if column in _ROUGH else digits
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if math.isfinite(value) and 10**digits <= abs(value) + 1 < 1e6:
        digits = len(f"{abs(value):.0f}")  # which is shorter than an exponent
    is_location = column in _LOCATIONS or column.endswith("%")
    if is_location and isinstance(sd, float) and 0 < sd < abs(value) < math.inf:
        digits = min(15, max(digits, math.ceil(math.log10(abs(value)) - math.log10(sd)) + 2))
    return f"{value + 0.0:.{digits}g}"


def rounded(value: float | None, form: str) -> str | None:
    """A figure whose later digits would be noise."""
    return None if value is None or math.isnan(value) else format(value, form)
