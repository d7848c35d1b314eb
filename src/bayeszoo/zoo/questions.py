"""`--derive` and `--query`, which every model takes, and the tables that answer them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import Option
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import chance

if TYPE_CHECKING:
    from bayeszoo.query.derived import DerivedPosterior

QUESTIONS = (
    Option(
        "--derive",
        "A further quantity, such as 'gap=w[a] - w[b]'. May be repeated.",
        "NAME=EXPRESSION",
        multiple=True,
    ),
    Option(
        "--query",
        "A probability, such as 'w[a] > 0 and w[b] > 0'. May be repeated.",
        "EXPRESSION",
        multiple=True,
    ),
)
_MOST_FINDINGS = 5
_UNSEEN = 1e-6  # an error, in posterior sd, that hardly touches the printed digits


def with_derived(posterior: Posterior, options: Options) -> Posterior:
    if "derive" not in options:
        return posterior
    from bayeszoo.query.definitions import split_definitions

    return posterior.derive(**split_definitions(options["derive"]))


def of_the_table(posterior: Posterior, texts: Sequence[str]) -> list[str]:
    """The queries about a table's discrete variables alone, of which its model says more."""
    if not texts:
        return []
    from bayeszoo.query.table_queries import Tabular, conditions, vocabulary_of

    table = getattr(posterior, "base", posterior)
    if not isinstance(table, Tabular):
        return []
    vocabulary, found = vocabulary_of(table), []
    for text in texts:
        try:
            conditions(text, vocabulary)
        except InputError:
            continue
        found.append(text)
    return found


def with_answers(
    sections: Sequence[Section], posterior: Posterior, queries: Sequence[str], level: float
) -> list[Section]:
    """A model's sections, with these queries added to any that it answered itself."""
    own = next((each for each in sections if each.key == "queries"), None)
    found = [each for each in sections if each is not own]
    if posterior.definitions:
        found.insert(0, _derived(cast("DerivedPosterior", posterior), level))
    if own or queries:
        rows = [query_row(text, posterior.probability(text)) for text in queries]
        found.insert(0, queries_section(rows, own))
    return found


def query_row(text: str, probability: float) -> dict[str, Cell]:
    """Only an answer that is not exact has an `error` and a `method`."""
    row: dict[str, Cell] = {"expression": text, "probability": float(probability)}
    if (method := getattr(probability, "method", None)) is not None:
        row |= {"error": _roughly(vars(probability)["error"]), "method": method}
    return row


def _roughly(error: float | None) -> float | None:
    """The later digits of an error are noise."""
    return error and float(f"{error:.2g}")


def queries_section(rows: Sequence[dict[str, Cell]], own: Section | None = None) -> Section:
    section = own or Section("queries", "Probabilities", [])
    every, sentences = [*section.rows, *rows], []
    for row in every[:_MOST_FINDINGS]:
        probability, error = row["probability"], row.get("error", 0.0)
        assert isinstance(probability, float) and isinstance(error, float)
        event = str(row["expression"]).strip().replace(" | ", ", given ", 1)
        roughly = "roughly " * math.isnan(error)
        comma = "," * (", given " in event)
        sentences.append(f"The chance of {event}{comma} is {roughly}{chance(probability, error)}.")
    return replace(section, rows=every, finding=" ".join(sentences))


def _derived(posterior: "DerivedPosterior", level: float) -> Section:
    rows: list[dict[str, Cell]] = []
    for quantity in posterior.quantities[-len(posterior.found) :]:
        name, row = quantity.name, posterior.describe(quantity, level)
        rows.append(
            {
                "quantity": name,
                "expression": posterior.definitions[name],
                "median": row["median"],
                "method": posterior.found[name].method,
            }
        )
        # The heading of the posterior's table already states any error up to its own.
        if row.get("error", 0.0) > max(_UNSEEN, posterior.base.error or 0.0):
            rows[-1] |= {
                "error": _roughly(row["error"]),
                "interval_error": _roughly(posterior.interval_error(name, level)),
            }
    note = (
        "error is the standard error of the mean, in posterior sd, and interval_error that of "
        "the interval's ends, in the quantity's own units."
    )
    return Section(
        "derived", "Derived", rows, note if any("error" in row for row in rows) else None
    )
