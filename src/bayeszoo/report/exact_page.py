"""The report of an exact answer: the finding in words, and then all that it rests on."""

import html
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import in_brief
from bayeszoo.report import plots
from bayeszoo.report.blocks import Block, Items, Line, Note, Paragraph
from bayeszoo.report.display import particulars
from bayeszoo.report.exact import ExactResult, closed_form_lines, evidence_line, priors_in_full
from bayeszoo.report.html import as_html, escaped
from bayeszoo.report.page import MOST_ROWS, document, images, write_page
from bayeszoo.report.subject import MOST_PANELS, Subject
from bayeszoo.zoo.checks.comparing import labels_of, ranking
from bayeszoo.zoo.checks.pictures import of_checks
from bayeszoo.zoo.checks.rows import rows_of
from bayeszoo.zoo.checks.sections import unasked
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.regression.account import regression_account
from bayeszoo.zoo.sections import Account, Section
from bayeszoo.zoo.telling import MOST_TOLD, Teller, plain_account

_DIGITS = 4
_MOST_PRIORS = 40
_MOST_OWN_PICTURES = 3
_PARTS = {
    "comparison": "compared", "bayes_factors": "compared", "loo": "compared",
    "predictive_checks": "fit", "residuals": "fit", "sensitivity": "priors", "laplace": "method",
}  # fmt: skip
_COLUMNS = {
    "mean": "The mean is the estimate, and sd says how far off it may be.",
    "MAP": "The MAP is the most probable value of all the quantities together.",
    "in the MAP": "The MAP is the most probable state of all the variables together.",
    "MLE": "The MLE is what the data give with no prior.",
}
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z“])")
_SHORTEST_HEADLINE = 30


def report_model(
    model: Model[Any],
    path: str | os.PathLike[str],
    quantities: Iterable[str] | None,
    level: float,
    against: Any,
    seed: int,
) -> None:
    seed, sections = whole_number("seed", seed), []
    rivals: list[Any] = [against] if isinstance(against, Model | str) else list(against)
    if not all(isinstance(rival, Model) for rival in rivals):
        raise InputError("against takes models of the zoo, such as [bz.Linear('y ~ 1', data)].")
    result = ExactResult(model, quantities, level=level)
    if rivals:
        models = [model, *rivals]
        rows = [rows_of(m, "Leave-one-out") if isinstance(m, Regresses) else None for m in models]
        named = dict(zip(labels_of(models), zip(models, rows, strict=True), strict=True))
        sections = ranking(named, seed).sections()
    own = command_for(model).sections(model, {"level": level, "seed": seed})
    result.sections = [*own, *sections]
    write_exact_report(result, path, seed)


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
    account = _account(result)
    findings = [
        *_derived(result),
        *(s.finding for s in sections if s.finding and s.key not in _PARTS),
    ]
    compared = [s.finding for s in sections if s.finding and s.key in _PARTS]
    findings = list(dict.fromkeys([*findings, *compared, *account.findings]))
    headline, rest = _split(findings[0])
    cautions = _cautions(result, account, sections)
    subject = Subject(model, result.quantities, result.posterior)

    def placed(part: str | None) -> list[Section]:
        return [section for section in sections if _PARTS.get(section.key) == part]

    fit = _blocks(placed("fit"))
    if fit and "residuals" in of_checks(model):
        fit += "\n".join(images({"residuals": of_checks(model)["residuals"]}, stacks=True))
    parts = {
        "The numbers": _blocks(_numbers(result, placed(None))),
        "Pictures": "\n".join(images(_pictures(subject), stacks=True)),
        "Which model predicts best?": _blocks(placed("compared")),
        "Does the model fit?": fit,
        "What was assumed beforehand": _priors(model, placed("priors")),
        "How the answer was made": _blocks([*_method(result, sections), *placed("method")])
        + (
            f"\n<p>This page was made by:</p>\n<pre>{html.escape(command)}</pre>" if command else ""
        ),
    }
    lead = [
        _list(findings[1:], "findings"),
        f"<aside><b>Reasons for doubt</b>\n{_list(cautions, 'cautions')}</aside>" * bool(cautions),
        f'<div class="reading">{_blocks(_reading(result, account, source))}</div>',
    ]
    return document(model.name, None, headline, rest, "\n".join(lead), parts)


def _account(result: ExactResult) -> Account:
    """The model's own words, where it has any for the quantities that are shown."""
    model, derived = result.model, _derived_names(result)
    shown = [quantity for quantity in result.quantities if quantity.name not in derived]
    teller = Teller(model.exact(), shown, result.rows, result.level)
    own = regression_account if isinstance(model, Regresses) else command_for(model).account
    account = own(model, teller) if own else Account(())
    return account if account.findings else plain_account(teller)


def _derived_names(result: ExactResult) -> dict[str, str]:
    return dict(getattr(result.posterior, "definitions", {}))


def _derived(result: ExactResult) -> Iterator[str]:
    teller, texts = (
        Teller(result.posterior, result.quantities, result.rows, result.level),
        _derived_names(result),
    )
    for quantity in [q for q in result.quantities if q.name in texts][:MOST_TOLD]:
        said = teller.sentence(quantity, f"{quantity.name}, which is {texts[quantity.name]},")
        span = teller.span(quantity)
        yield (
            f"{said} {teller.leaning(quantity, 'above 0', 'below 0')}"
            if span.lower < 0 < span.upper
            else said
        )


def _cautions(result: ExactResult, account: Account, sections: Sequence[Section]) -> list[str]:
    posterior, found = result.posterior, list(account.cautions)
    if math.isnan(posterior.error or 0.0):
        found.append(f"These figures come from a {posterior.method}, whose error is not known.")
    found += [*posterior.cautions(), *(section.caution for section in sections if section.caution)]
    return list(dict.fromkeys(found))


def _split(finding: str) -> tuple[str, str]:
    """The first sentence and the rest. A stop inside a label, as in “St. Louis”, ends nothing."""
    for gap in _SENTENCE_END.finditer(finding, _SHORTEST_HEADLINE):
        first = finding[: gap.start()]
        if all(first.count(a) == first.count(b) for a, b in ("“”", "()", "[]")):
            return first, finding[gap.end() :]
    return finding, ""


def _reading(result: ExactResult, account: Account, source: str | None) -> Iterator[Block]:
    model, level = result.model, f"{100 * result.level:g}%"
    given = "All of this rests on the model and its priors."
    if any(not math.isnan(row["lower"]) for row in result.rows.values()):
        given = (
            f"A {level} interval holds the true value with a chance of {level}, if the model and "
            "its priors are right."
        )
    yield Line(f"{account.reading} {given}".strip(), "How to read this.")
    count = f"Observations: {model.n:,}." * bool(model.n)
    if data := " ".join(filter(None, [source, count, *model.notes])):
        yield Line(data, "The data.")
    details = [f"{line.label} {line.text}".strip() for line in particulars(model)]
    yield Line(" ".join([f"{model.title}.", *details]), "The model.")


def _numbers(result: ExactResult, sections: Sequence[Section]) -> Iterator[Block]:
    summary = result.summary()
    columns = {column for row in summary.rows[:1] for column in row}
    key = " ".join(text for column, text in _COLUMNS.items() if column in columns)
    yield from (section for section in sections if section.finding)
    yield Section(
        summary.key, "The posterior: what is known, given the data", summary.rows, key or None
    )
    yield from (section for section in sections if not section.finding)


def _pictures(subject: Subject) -> Mapping[str, Callable[[], Any]]:
    """Those that need no PyMC. The checks' pictures stand with the checks."""
    model, makers = subject.model, plots.kinds(subject)
    own = dict(list(command_for(model).pictures(model).items())[:_MOST_OWN_PICTURES])
    own |= {kind: maker for kind, maker in of_checks(model).items() if kind == "effects"}
    quantities = subject.quantities
    are_few = len(quantities) <= MOST_PANELS and all(map(subject.density_of, quantities))
    generic = "marginals" if are_few else "forest"
    return own if own and len(quantities) == 1 else own | {generic: makers[generic]}


def _priors(model: Model[Any], sections: Sequence[Section]) -> str:
    if not model.priors:
        return _blocks(sections)
    brief = Items(
        "Priors:" if len(model.priors) > 1 else "Prior:", in_brief(model.priors, _MOST_PRIORS)
    )
    parts = [_blocks([brief])]
    if any("≈" in text for text in brief.texts) or len(model.priors) > _MOST_PRIORS:
        exactly = _blocks(priors_in_full(model)[1:])
        parts.append(f"<details><summary>The priors, to every digit</summary>\n{exactly}</details>")
    return "\n".join([*parts, _blocks(sections)])


def _method(result: ExactResult, sections: Sequence[Section]) -> Iterator[Block]:
    posterior, error = result.posterior, result.posterior.error
    accuracy = "It is exact, but for rounding."
    if error is not None:
        accuracy = f"Its numerical error in any mean is about {error:.0e} of that quantity's sd."
        accuracy = "Its error is not known." if math.isnan(error) else accuracy
    yield Paragraph(f"The posterior was found by this method: {posterior.method}. {accuracy}")
    if not any(_PARTS.get(section.key) == "fit" for section in sections):
        yield Paragraph("This page does not check whether the model fits the data.")
    yield from closed_form_lines(posterior)
    yield evidence_line(posterior)
    said = {*result.model.notes, *posterior.cautions()}
    yield from (Note(note) for note in result.notes if note not in said)


def _blocks(blocks: Iterable[Block]) -> str:
    return as_html(blocks, MOST_ROWS, _DIGITS)


def _list(texts: Sequence[str], kind: str) -> str:
    items = "\n".join(f"<li>{escaped(text)}</li>" for text in texts)
    return f'<ul class="{kind}">\n{items}\n</ul>' if texts else ""
