"""The report of an exact answer: the finding in words, and then all that it rests on."""

import html
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from bayeszoo.core.priors import in_brief
from bayeszoo.report import plots
from bayeszoo.report.blocks import Block, Note, Paragraph
from bayeszoo.report.exact import ExactResult, closed_form_lines, evidence_line, priors_in_full
from bayeszoo.report.html import as_html, escaped
from bayeszoo.report.opening import Opening
from bayeszoo.report.page import MOST_ROWS, document, images, write_page
from bayeszoo.report.subject import MOST_PANELS, Subject
from bayeszoo.zoo.checks.pictures import of_checks
from bayeszoo.zoo.checks.sections import unasked
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.registry import OWN_MODEL
from bayeszoo.zoo.sections import Section

_DIGITS = 4
_MOST_PRIORS = 40
_MOST_OWN_PICTURES = 3
_PARTS = {
    "comparison": "compared", "bayes_factors": "compared", "loo": "compared",
    "predictive_checks": "fit", "residuals": "fit", "sensitivity": "priors", "laplace": "left out",
}  # fmt: skip
_LAST_COLUMNS = ("sd", "MAP", "MLE")
_COLUMNS = {
    "mean": "The mean is the estimate, and sd says how far off it may be.",
    "MAP": "The MAP is the most probable value of all the quantities together.",
    "in the MAP": "The MAP is the most probable state of all the variables together.",
    "MLE": "The MLE is what the data give with no prior.",
}


def write_exact_report(
    result: ExactResult,
    path: str | os.PathLike[str],
    seed: int | None = None,
    command: str | None = None,
    source: str | None = None,
) -> None:
    """`command` made the result, and `source` says what its data are."""
    write_page(path, lambda: _page(result, command, seed, source))


def _page(result: ExactResult, command: str | None, seed: int | None, source: str | None) -> str:
    model, asked = result.model, {section.key for section in result.sections}
    sections = [*result.sections, *unasked(model, seed, asked)]
    opening = Opening(result, sections, source)

    def placed(part: str | None) -> list[Section]:
        return [section for section in sections if _PARTS.get(section.key) == part]

    made_by = f"<p>This page was made by:</p>\n<pre>{html.escape(command)}</pre>" if command else ""
    method = _blocks(_method(result, bool(placed("fit"))))
    rivals = "Which model predicts best?" if "comparison" in asked else "How well does it predict?"
    parts = {
        "The numbers": _blocks(_numbers(result, placed(None), opening.account.names)),
        "Pictures": _images(_pictures(result)),
        rivals: _blocks(placed("compared")),
        "Does the model fit?": _fit(model, placed("fit")),
        "What was assumed beforehand": _priors(model) + _blocks(placed("priors")),
        "How the answer was made": method + made_by,
    }
    lead = [_list(opening.findings[1:])]
    if opening.cautions:
        lead.append(f"<aside><b>Reasons for doubt</b>\n{_list(opening.cautions)}</aside>")
    lead.append(f'<div class="reading">{_blocks(opening.reading())}</div>')
    headline, rest = opening.headline
    rest += " See the reasons for doubt below." * bool(opening.cautions)
    return document(model.name, None, headline, rest.strip(), "\n".join(lead), parts)


def _numbers(result: ExactResult, sections: Sequence[Section], names: str) -> Iterator[Block]:
    """The interval stands before the sd, as a phone shows only the first few columns."""
    summary = result.summary()
    rows = [
        {column: row[column] for column in sorted(row, key=lambda name: name in _LAST_COLUMNS)}
        for row in summary.rows
    ]
    key = [names, *(text for column, text in _COLUMNS.items() if rows and column in rows[0])]
    yield from (section for section in sections if section.finding)
    yield Section(summary.key, "What the data and the priors give", rows, " ".join(key).strip())
    yield from (section for section in sections if not section.finding)


def _pictures(result: ExactResult) -> dict[str, Callable[[], Any]]:
    """Those that need no PyMC. The checks' pictures stand with the checks."""
    model, quantities = result.model, list(result.quantities)
    own: dict[str, Callable[[], Any]] = dict(
        islice(command_for(model).pictures(model).items(), _MOST_OWN_PICTURES)
    )
    if effects := of_checks(model).get("effects"):  # which shows all that the plain fit does
        own = {"effects": effects} | {kind: own[kind] for kind in own if kind != "fit"}
    if derived := [each for each in quantities if each.name in result.posterior.definitions]:
        quantities = [each for each in quantities if each not in derived]
        of_derived = Subject(model, derived, result.posterior)
        kind = "marginals" if all(map(of_derived.density_of, derived)) else "forest"
        own["derived"] = plots.kinds(of_derived)[kind]
    if not quantities or (own and len(model.quantities) == 1) or "arms" in own:
        return own
    subject = Subject(model, quantities, result.posterior)
    are_few = len(quantities) <= MOST_PANELS and all(map(subject.density_of, quantities))
    kind = "marginals" if are_few else "forest"
    return own | {kind: plots.kinds(subject)[kind]}


def _fit(model: Model[Any], sections: Sequence[Section]) -> str:
    residuals = of_checks(model).get("residuals") if sections else None
    return _blocks(sections) + _images({"residuals": residuals} if residuals else {})


def _priors(model: Model[Any]) -> str:
    if model.name == OWN_MODEL:
        lines = model.pymc().str_repr().splitlines()
        return _list([" ".join(line.split()) for line in lines if line.strip()][:MOST_ROWS])
    brief = in_brief(model.priors, _MOST_PRIORS)
    if len(model.priors) <= _MOST_PRIORS and not any("≈" in text for text in brief):
        return _list(brief)
    exactly = _blocks(priors_in_full(model)[1:])
    return f"{_list(brief)}<details><summary>To every digit</summary>\n{exactly}</details>\n"


def _method(result: ExactResult, is_checked: bool) -> Iterator[Block]:
    posterior, error = result.posterior, result.posterior.error
    accuracy = "It is exact, but for rounding."
    if error is not None:
        accuracy = f"Its numerical error in any mean is about {error:.0e} of that quantity's sd."
        accuracy = "Its error is not known." if math.isnan(error) else accuracy
    yield Paragraph(f"The posterior's method: {posterior.method}. {accuracy}")
    if not is_checked:
        yield Paragraph("This page does not check whether the model fits the data.")
    yield from closed_form_lines(posterior)
    yield evidence_line(posterior)
    said = {*result.model.notes, *posterior.cautions()}
    yield from (Note(note) for note in result.notes if note not in said)


def _blocks(blocks: Iterable[Block]) -> str:
    laid_out = (each for b in blocks for each in (_laid_out(b) if isinstance(b, Section) else [b]))
    return as_html(laid_out, MOST_ROWS, _DIGITS)


def _laid_out(section: Section) -> list[Block]:
    """What a check shows stands above its table, and is taken out of the small print beneath."""
    note, said = section.note or "", []
    if section.key == "sensitivity" and not any(r["shift"] or r["share"] for r in section.rows):
        return [Paragraph(f"{note.partition('. ')[0]}.")]
    if section.key in _PARTS:
        said = [text for text in (section.finding, section.caution) if text]
    for text in said:
        note = note.replace(text, "")
    filled = {column for row in section.rows for column, cell in row.items() if cell is not None}
    # A heading with spaces can wrap on a phone.
    rows = [{c.replace("_", " "): row[c] for c in row if c in filled} for row in section.rows]
    return [*map(Paragraph, said), replace(section, rows=rows, note=note.strip())]


def _images(makers: Mapping[str, Callable[[], Any]]) -> str:
    return "\n".join(images(makers, stacks=True))


def _list(texts: Sequence[str]) -> str:
    items = "\n".join(f"<li>{escaped(text)}</li>" for text in texts)
    return f"<ul>\n{items}\n</ul>\n" if texts else ""
