"""The report: one HTML page that needs no other file, no script and no network."""

import base64
import html
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import metadata, resources
from typing import TYPE_CHECKING

from bayeszoo.core import progress
from bayeszoo.core.errors import UnsupportedError, in_a_line
from bayeszoo.io.atomic import atomic_path
from bayeszoo.judge.diagnostics import HEALTHY_BFMI, HEALTHY_R_HAT
from bayeszoo.report import plots
from bayeszoo.report.blocks import Block, Line, Note, Paragraph
from bayeszoo.report.display import particulars
from bayeszoo.report.exact import closed_form_lines, evidence_line
from bayeszoo.report.figures import Figure, draw, encoded, styled
from bayeszoo.report.html import as_html, escaped
from bayeszoo.report.kinds import OF_BOTH, OF_EXACT
from bayeszoo.report.subject import Subject
from bayeszoo.zoo.pictures import Picture
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import joined

if TYPE_CHECKING:
    from bayeszoo.report.comparison import Comparison

MOST_ROWS = 1000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PIXELS_AN_INCH = 110
_MOST_STACKED = 12
_MEANING = {
    "agrees": "No test found a difference, and there were enough draws to have found one of "
    "the size given below.",
    "disagrees": "The difference is more than chance explains: correct draws are rejected about "
    "once in a thousand runs. Do not rely on what is marked as disagreeing.",
    "inconclusive": "No test found a difference, but the evidence is too thin to rule one out. "
    "This is not a pass.",
}
_OUTCOMES = {
    "agrees": "agrees",
    "disagrees": "disagrees",
    "inconclusive": "is inconclusive",
    "failed": "failed to run",
    "not applicable": "does not suit this model",
}
_DIAGNOSTICS = (
    f"R-hat above {HEALTHY_R_HAT}, any divergence, or an E-BFMI below {HEALTHY_BFMI} is a sign of "
    "trouble. ESS is what the draws are worth in independent ones. These look only at the draws, "
    "so they can all be clean while the answer is wrong."
)


def write_report(
    comparison: "Comparison", path: str | os.PathLike[str], command: str | None
) -> None:
    write_page(path, lambda: _page(comparison, command))


def write_page(path: str | os.PathLike[str], page: Callable[[], str]) -> None:
    with atomic_path(path) as temporary, progress.task("Drawing the report"):
        temporary.write_text(page(), "utf-8", "backslashreplace")


def _page(comparison: "Comparison", command: str | None) -> str:
    exact, verdict = comparison.exact, comparison.verdict
    model, headline = exact.model, comparison.headline()
    subject = plots.judged(model, comparison.runs, exact.quantities)
    judged = [block for block in comparison.judge_lines() if not isinstance(block, Note)]
    parts = {
        "Model and priors": as_html(_model(comparison), MOST_ROWS),
        "Exact beside approximate": as_html(_tables(comparison), MOST_ROWS),
        "Diagnostics": as_html(_diagnostics(comparison), MOST_ROWS),
        "Plots": "\n".join(figures(subject, _kinds(subject))),
        "To reproduce this": reproduction(comparison.seed, command, "compare"),
    }
    lead = as_html(judged, MOST_ROWS)
    return document(model.name, verdict, headline, _meaning(comparison), lead, parts)


def document(
    name: str, verdict: str | None, headline: str, meaning: str, lead: str, parts: Mapping[str, str]
) -> str:
    """A whole page. `lead` and the `parts`, which stand under their titles, are HTML already.

    One with no verdict is of an exact answer alone.
    """
    used = ("pymc", "arviz", "nutpie") if verdict else ("numpy", "scipy")
    versions = ", ".join(f"{n} {metadata.version(n)}" for n in ("bayeszoo", *used))
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{escaped(f'{name}: {verdict or headline}')}</title>",
            f"<style>\n{resources.files(__package__).joinpath('page.css').read_text()}</style>",
            f'</head>\n<body>\n<header class="{verdict or "finding"}">',
            f"<h1>{escaped(headline)}</h1>",
            f"<p>{escaped(meaning)}</p>" * bool(meaning) + "\n</header>\n<main>",
            lead,
            '<p class="narrow">Wide tables scroll sideways, and plots can be zoomed.</p>',
            *(
                f"<h2>{escaped(title)}</h2>\n{content}"
                for title, content in parts.items()
                if content
            ),
            f"</main>\n<footer>Made with {escaped(versions)}.</footer>\n</body>\n</html>\n",
        ]
    )


def _meaning(comparison: "Comparison") -> str:
    verdict, runs = comparison.verdict, comparison.runs
    deciding = [run for run in runs if run.verdict == verdict and run.assessment]
    twins_decide = any(each.verdict == verdict != "agrees" for each in comparison.answers.values())
    meaning = _MEANING[verdict] if deciding and not twins_decide else "The reasons follow."
    others = [
        f"{run.name} {_OUTCOMES[run.verdict if run.assessment else run.status]}"
        for run in runs
        if run not in deciding
    ]
    return f"{meaning} As for the rest, {joined(others, 20)}." if others else meaning


def _model(comparison: "Comparison") -> Iterator[Block]:
    exact = comparison.exact
    model = exact.model
    yield Line(f"{model.name}. {model.title}.", "Model:")
    yield from particulars(model)
    yield Line(f"{model.n:,}", "Observations:")
    yield from closed_form_lines(exact.posterior)
    yield evidence_line(exact.posterior)
    if model.priors:
        rows: list[dict[str, Cell]] = [{"variable": n, "prior": p} for n, p in model.priors.items()]
        yield Section("priors", "Priors", rows)
    yield from map(Note, exact.notes)


def _tables(comparison: "Comparison") -> Iterator[Block]:
    exact = comparison.exact
    yield exact.summary()
    for run in comparison.runs:
        if run.assessment is not None:
            yield run.table(exact.quantities, exact.posterior)
    yield from exact.sections


def _diagnostics(comparison: "Comparison") -> Iterator[Block]:
    if comparison.runs:
        yield comparison.overview()
        yield Paragraph(_DIAGNOSTICS)
        yield from (line for line in comparison.judge_lines() if isinstance(line, Note))


def _kinds(subject: Subject) -> list[str]:
    generic = OF_BOTH[:-1] if subject.sources else OF_EXACT
    needless = {"error"} if len(subject.sources) < 2 else set()
    if len(subject.quantities) == 1 and subject.numeric:
        needless.add("forest")
    return [k for k in dict.fromkeys([*plots.own_kinds(subject), *generic]) if k not in needless]


def figures(subject: Subject, kinds: Iterable[str]) -> Iterator[str]:
    makers = plots.kinds(subject)
    return images({kind: makers[kind] for kind in kinds})


def images(
    makers: Mapping[str, Callable[[], Picture | Figure]], *, stacks: bool = False
) -> Iterator[str]:
    """With `stacks`, each picture of a few panels is drawn a second time, to fit a phone."""
    for kind, maker in makers.items():
        try:
            with styled():
                made = maker()
            narrow = None
            if isinstance(made, Picture):
                if stacks and len(made.panels) <= _MOST_STACKED:
                    narrow = draw(replace(made, caption=""), stacked=True)
                made = draw(made)
            yield _image(made, narrow)
        except UnsupportedError:  # this picture does not suit these data
            continue
        except Exception as error:  # one picture's failure must not lose a long run's report
            yield as_html(
                [Note(f"The {kind} plot could not be drawn ({in_a_line(error)}).")], MOST_ROWS
            )


def _image(figure: Figure, narrow: Figure | None) -> str:
    """A phone shows the `narrow` one or else the whole, to zoom into, and the caption as text."""
    image = f'<img alt="{escaped(figure.title)}" width="{_width(figure)}" src="{_address(figure)}">'
    if narrow is not None:
        source = f'<source media="screen and (max-width: 40rem)" srcset="{_address(narrow)}">'
        image = f"<picture>{source}{image}</picture>"
    return f"<figure>{image}<figcaption>{escaped(figure.caption)}</figcaption></figure>"


def _width(figure: Figure) -> int:
    return round(figure.get_figwidth() * _PIXELS_AN_INCH)


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(encoded(figure, 'svg', dpi=110)).decode()}"


def reproduction(seed: int | None, command: str | None, verb: str) -> str:
    if command is not None:
        return f"<p>Run this in the same folder:</p>\n<pre>{html.escape(command)}</pre>"
    if seed is None:
        return "<p>In Python, give the same model and draws to <code>bayeszoo.check</code>.</p>"
    return f"<p>In Python, repeat the call to <code>bayeszoo.{verb}</code> with seed={seed}.</p>"
