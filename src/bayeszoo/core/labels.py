"""When two spellings are one label, and the order of a column's levels."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache

from bayeszoo.core.errors import InputError
from bayeszoo.core.limits import MOST_LEVELS
from bayeszoo.core.settings import Options

_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}

type Key = str | Decimal


class Match(IntEnum):
    """What tells two labels apart, besides their letters. Each includes those before it."""

    LOOSE = 0
    CASE = 1
    SPELLING = 2  # 3.1 is not 3.10, nor 01 1

    @classmethod
    def of(cls, options: Options) -> "Match":
        return cls.SPELLING if options.get("keep_spelling") else cls(bool(options.get("keep_case")))

    @classmethod
    def parting(cls, levels: Iterable[str]) -> "Match":
        """The loosest under which all these levels differ."""
        distinct = set(levels)
        parts = (m for m in cls if len({label_key(x, m) for x in distinct}) == len(distinct))
        return next(parts, cls.SPELLING)


def tidy(text: str) -> str:
    """The text without stray spaces and invisible characters, its accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def fold(text: str, keep_case: bool = False) -> str:
    text = tidy(text).translate(_FULL_WIDTH)
    return text if keep_case else text.casefold()


def label_key(label: object, match: Match = Match.LOOSE) -> Key:
    """Equal for two spellings of one label: `Yes` and `yes.`, or `1` and `1.0`."""
    return _key(str(label), match)


@lru_cache(maxsize=2**16)  # each chunk of a long file brings the same labels
def _key(text: str, match: Match) -> Key:
    if match is Match.SPELLING:
        return tidy(text)
    text = fold(text, match is Match.CASE)
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return text[:-1] if text.endswith(".") and text[:-1].isalpha() else text


def level_order(label: str) -> tuple[Decimal | float, str, str]:
    """Numbers first, by size, then words by the alphabet."""
    key = label_key(label)
    return (math.inf, key, label) if isinstance(key, str) else (key, "", label)


def plainest_first(spellings: Iterable[str]) -> list[str]:
    """Spellings in a fixed order of preference: short, ASCII, and then not shouted."""
    return sorted(spellings, key=lambda text: (len(text), not text.isascii(), text.isupper(), text))


def merge_levels(
    *groups: Iterable[str], match: Match = Match.LOOSE, most: int = MOST_LEVELS
) -> tuple[str, ...]:
    """The sorted levels of several chunks, each once however the chunks spell it."""
    spellings: dict[Key, str] = {}
    for level in plainest_first({level for group in groups for level in group}):
        spellings.setdefault(label_key(level, match), level)
    check_level_count(len(spellings), "A column", most)
    return tuple(sorted(spellings.values(), key=level_order))


def check_level_count(count: int, column: str, most: int = MOST_LEVELS) -> None:
    if count > most:
        raise InputError(
            f"{column} has more than {most:,} different labels, which is the limit. "
            "Is it an ID or a measurement, rather than a category?"
        )
