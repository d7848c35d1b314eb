"""What a design chose for the user: baselines, and how dates and declared levels were taken."""

from collections.abc import Iterator

from bayeszoo.core.errors import listing
from bayeszoo.core.labels import label_key
from bayeszoo.data.dates import is_date
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.syntax import quoted
from bayeszoo.data.table import Table


def design_notes(design: Design, table: Table) -> Iterator[str]:
    if baselines := [f"{level!r} for {text}" for text, level in design.baselines.items()]:
        yield f"Each level's weight is measured from the baseline: {listing(baselines, 20)}."
    for part in filter(design.is_factor, design.parsed.parts):
        levels, name = design.levels[part.text], quoted(part.column)
        is_words = all(isinstance(label_key(level), str) for level in levels)
        if part.kind == "column" and is_words and all(map(is_date, levels[:20])):
            yield (
                f"Column {part.column!r} holds dates, and each is a level of its own. For a trend, "
                f"write days({name})."
            )
        declared = table.column(part.column).declared
        if declared and not part.settings:
            seen = set(map(label_key, levels))
            unused = [repr(level) for level in declared if label_key(level) not in seen]
            if unused or (part.kind != "S" and label_key(declared[0]) != label_key(levels[0])):
                lost = f", and leaves out {listing(unused)}, which no row has" * bool(unused)
                yield (
                    f"The formula sorts the levels of {part.column!r}{lost}. To use those that the "
                    f"column declares, in their order, write C({name}, levels='declared')."
                )
    for part in design.parsed.parts:
        if part.kind == "days" and "since" not in part.settings:
            yield f"{part.text} is 0 on 1970-01-01. To count from another day, give it since=."
    if design.row_weights is not None:
        yield f"Each row counts as if it were repeated as often as {design.row_weights!r} says."
    for column, order in design.dates.items():
        if order:
            yield f"The dates in {column!r} have the {'day' if order == 'dmy' else 'month'} first."
