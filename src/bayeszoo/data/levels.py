"""Reading a column of labels: which spellings are one level, and the notes that say so."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.core.errors import listing
from bayeszoo.core.labels import (
    Key,
    Match,
    check_level_count,
    fold,
    label_key,
    level_order,
    plainest_first,
)
from bayeszoo.core.settings import setting
from bayeszoo.data.outcomes import vocabularies_of

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

_MOST_NOTES = 10  # on the spellings of one column
_WITH_UNIT = re.compile(r"[+\-−]?\d[\d.,]* ?(?!st$|nd$|rd$|th$)[^\d\s.,+\-]+")
_GAP_MARK = re.compile(r"\.[a-z.]?|-{1,3}|[–—]")  # as Stata, SAS and typists leave them
_LOST_ZERO = re.compile(r"[.,]\d*[1-9]0+$")  # 3.10 may be a version, where 3.0 is just 3


def read_labels(
    table: "Table",
    column: str,
    levels: Sequence[str] | None,
    allow_missing: bool,
    declared: bool,
    most: int,
) -> tuple[np.ndarray, tuple[str, ...]]:
    """See `Table.labels`."""
    column, cells = table.resolve(column), table.column(column)
    known = None if levels is None else tuple(map(str, levels))
    match = max(table.reading.match, Match.parting(known or ()))
    codes, texts, written = cells.spellings
    texts = written if match is Match.SPELLING else texts
    has_gaps = cells.missing.any()
    tally = np.bincount(codes[~cells.missing] if has_gaps else codes, minlength=len(texts))
    seen = np.flatnonzero(tally).tolist()
    if known is None:
        # Allow a few spellings of each level, but do not work through a column of IDs.
        check_level_count(len(seen) // 4, f"Column {column!r} of {table.source}", most)
        groups: dict[Key, Counter[str]] = defaultdict(Counter)
        for code in seen:
            groups[label_key(texts[code], match)][texts[code]] += int(tally[code])
        check_level_count(len(groups), f"Column {column!r} of {table.source}", most)
        commonest = (max(plainest_first(g), key=g.__getitem__) for g in groups.values())
        spelt = {label_key(label, match): label for label in cells.declared if declared}
        spelt |= {label_key(label, match): label for label in commonest}
        known = tuple(sorted(spelt.values(), key=level_order))
    index = {label_key(level, match): place for place, level in enumerate(known)}
    places = np.array([index.get(label_key(text, match), -1) for text in texts], dtype=np.intp)
    result = places[codes]
    if levels is None and has_gaps:
        result[cells.missing] = -1
    wrong = (result < 0) & ~cells.missing if allow_missing else result < 0
    if wrong.any():
        position = int(wrong.argmax())
        if cells.missing[position]:
            raise table.gap(position, column)
        raise table.refusal(position, column, f"is not a known level: {listing(known, 12)}.")
    if declared and len(set(places[seen].tolist())) < len(known) == len(cells.declared):
        table.add_note(
            f"Column {column!r} declares the levels {listing(cells.declared, 12)}. Each counts, "
            "whether or not a row has it."
        )
    read_as = {written[code]: known[places[code]] for code in seen}
    for note in (*_on_spellings(read_as), *_on_levels(known)):
        table.add_note(f"In column {column!r}, {note}.")
    return result, known


def respelt(column: str, labels: Iterable[str], levels: Sequence[str]) -> list[str]:
    """Notes on the labels of separate fits that became these levels under other spellings."""
    if not (changed := set(labels) - set(levels)):
        return []
    match = Match.parting(levels)
    by_key = {label_key(level, match): level for level in levels}
    read_as = {label: by_key.get(label_key(label, match), label) for label in changed}
    return [f"In column {column!r}, {note}." for note in _on_spellings(read_as)]


def _on_spellings(read_as: Mapping[str, str]) -> list[str]:
    notes, numbers, spellings = [], [], Counter(read_as.values())
    for text, level in sorted(pair for pair in read_as.items() if pair[0] != pair[1]):
        note = f"{text!r} is read as {level!r}"
        if isinstance(label_key(level), str):
            by_case = fold(text) == fold(level) and fold(text, True) != fold(level, True)
            advice = f" ({setting('keep_case', True)} tells them apart)" * by_case
            notes += [] if vocabularies_of([text, level]) else [note + advice]
        elif spellings[level] > 1 or _LOST_ZERO.search(text) or not re.search("[.,e]", fold(text)):
            numbers.append(note)
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["further spellings are joined in the same way"]
    if numbers:
        notes.append(
            f"labels that are equal as numbers are one, so {numbers[0]} "
            f"({setting('keep_spelling', True)} keeps each as it is written)"
        )
    return notes


def _on_levels(levels: Sequence[str]) -> list[str]:
    """Why some of these may not have been meant as labels."""
    notes = [
        f"{mark!r} is a label of its own: pass {setting('missing', mark)} if it marks a gap"
        for mark in filter(_GAP_MARK.fullmatch, levels)
        if mark != "-" or "+" not in levels
    ]
    words = [level for level in levels if isinstance(label_key(level), str)]
    if 0 < 2 * len(words) < len(levels) and len(words) > len(notes):
        notes.append(f"there are numbers, and also {listing(map(repr, words))}, each a label")
    if len(levels) > 2 and all(map(_WITH_UNIT.fullmatch, levels)):
        notes.append(f"units such as that in {levels[0]!r} make labels, not numbers")
    return notes
