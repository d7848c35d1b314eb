"""Blocks as plain text. No number is ever cut to fit, and users' text cannot steer a terminal."""

import re
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched, zip_longest

from bayeszoo.report.blocks import Block, Heading, Items, Line, Note, Paragraph, Verbatim, cell_text
from bayeszoo.zoo.sections import Section

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
NUMBER = re.compile(r"[-+]?(?:[\d,.]+(?:e[-+]\d+)?%?|inf)|-")
_COLOURS = {"agrees": "32", "disagrees": "31", "inconclusive": "33", "failed": "31"}
_GAP = "  "
_NARROWEST_PROSE = 20


def harmless(text: str) -> str:
    """The text with control characters spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def render(blocks: Iterable[Block], *, colour: bool = False) -> str:
    lines: list[str] = []
    after_table = False
    for block in blocks:
        if lines and (after_table or isinstance(block, Heading | Section)):
            lines.append("")
        match block:
            case Heading():
                lines += [_styled(line, "1", colour) for line in fitted(block.text)]
            case Section():
                lines += _table(block, colour)
            case Note():
                lines += _wrapped(f"Note: {block.text}")
            case Paragraph():
                lines += _wrapped(block.text, indent="")
            case Items():
                lines += _items(block)
            case Verbatim():
                lines.append(harmless(block.text))
            case Line():
                lines += _line(block, colour)
        after_table = isinstance(block, Section)
    return "\n".join(lines)


def fitted(text: str) -> list[str]:
    """Wrapped for a terminal, but left as one line for a file or a pipe."""
    return _wrapped(text) if _screen() else [harmless(text)]


def _screen() -> int:
    """The terminal's width, or 0 if the output goes elsewhere and COLUMNS does not say."""
    return shutil.get_terminal_size((0, 0)).columns


def _prose_width() -> int:
    return min(_screen() or 100, 110)


def _line(line: Line, colour: bool) -> list[str]:
    if line.verdict is None:
        return fitted(f"{line.label} {line.text}" if line.label else line.text)
    first, *rest = _wrapped(f"{line.label} {line.verdict}. {line.text}".strip())
    shown = _styled(line.verdict, _COLOURS.get(line.verdict), colour)
    return [first.replace(f" {line.verdict}.", f" {shown}.", 1), *rest]


def _wrapped(text: str, indent: str = "  ", width: int | None = None) -> list[str]:
    return textwrap.wrap(
        harmless(text),
        width or _prose_width(),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _items(items: Items) -> list[str]:
    """On the label's line if they fit, and else under it, in as many columns as there is room."""
    texts = [harmless(text) for text in items.texts]
    if _width(line := f"{items.label} {'; '.join(texts)}") <= _prose_width():
        return [line]
    width = max(map(_width, texts)) + 3
    across = (_prose_width() + 1) // width
    if across < 2:
        rows = [row for text in texts for row in _wrapped(_GAP + text, 2 * _GAP)]
    else:
        padded = (text + " " * (width - _width(text)) for text in texts)
        rows = [_GAP + "".join(row).rstrip() for row in batched(padded, across)]
    return [*_wrapped(items.label), *rows]


@dataclass
class _Column:
    """`texts` begins with the name. Cells wider than `width` run on to further lines."""

    texts: list[str]
    is_numeric: bool
    width: int

    @property
    def least_width(self) -> int:
        if self.is_numeric or not all(text.isascii() for text in self.texts):
            return self.width
        words = (len(word) for text in self.texts for word in text.split())
        return min(self.width, max([_NARROWEST_PROSE, *words]))

    def cell(self, row: int, colour: bool) -> list[str]:
        text, lines = self.texts[row], []
        for line in _wrapped(text, "", self.width) if _width(text) > self.width else [text]:
            gap = " " * (self.width - _width(line))
            shown = _styled(line, _COLOURS.get(line), colour and self.texts[0] == "verdict")
            lines.append(gap + shown if self.is_numeric else shown + gap)
        return lines


def _table(section: Section, colour: bool) -> list[str]:
    lines = [_styled(line, "1", colour) for line in fitted(section.title)]
    for place, band in enumerate(_bands(section)):
        lines += [""] * bool(place)
        for row in range(len(section.rows) + 1):
            for parts in zip_longest(*(column.cell(row, colour) for column in band)):
                cells = (part or " " * c.width for part, c in zip(parts, band, strict=True))
                lines.append(_GAP.join(cells).rstrip())
    lines += ["(none)"] * (not section.rows)
    return [*lines, *(_wrapped(section.note) if section.note else ())]


def _bands(section: Section) -> list[list[_Column]]:
    """A table too wide for the terminal gives up digits, wraps its prose, or goes on beneath."""
    columns, screen = _columns(section, 6), _screen()
    if not columns or not screen or _span(columns) <= screen:
        return [columns] if columns else []
    first, *others = columns = _columns(section, 4)
    least = [column.least_width for column in others]
    if _span(columns) - sum(column.width for column in others) + sum(least) <= screen:
        while _span(columns) > screen:
            roomy = (c for c, floor in zip(others, least, strict=True) if c.width > floor)
            max(roomy, key=lambda column: column.width).width -= 1
        return [columns]
    if first.width > screen * 2 // 3:  # the names alone would fill each band
        return [columns]
    bands = [[first]]
    for column in others:
        column.width = min(column.width, max(column.least_width, screen - first.width - len(_GAP)))
        if len(bands[-1]) > 1 and _span([*bands[-1], column]) > screen:
            bands.append([first])
        bands[-1].append(column)
    return bands


def _columns(section: Section, digits: int) -> list[_Column]:
    columns = []
    for name in dict.fromkeys(name for row in section.rows for name in row):
        cells = [harmless(cell_text(name, row, digits)) for row in section.rows]
        texts = [harmless(name), *cells]
        columns.append(_Column(texts, all(map(NUMBER.fullmatch, cells)), max(map(_width, texts))))
    return columns


def _span(columns: list[_Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(bool(unicodedata.combining(character)) for character in text)


def _styled(text: str, code: str | None, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour and code else text
