"""How models and posteriors show themselves, at a prompt and in Jupyter."""

from typing import Any

from bayeszoo.core.errors import BayeszooError
from bayeszoo.core.posterior import Posterior
from bayeszoo.report.blocks import Block, Heading, Line, Note, Paragraph
from bayeszoo.report.exact import (
    closed_form_lines,
    evidence_line,
    heading,
    prior_blocks,
    summary_row,
    summary_section,
)
from bayeszoo.report.html import fragment
from bayeszoo.report.terminal import render
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.entry import Entry

_MOST_QUANTITIES = 30


def model_html(model: Model[Any]) -> str:
    """Nothing here solves the model, which may be slow or impossible."""
    blocks: list[Block] = [
        heading(model),
        Paragraph(f"{model.title}."),
        *particulars(model),
        *prior_blocks(model),
        *map(Note, model.notes),
    ]
    if own := command_for(model).pictures(model):
        blocks.append(Line(", ".join(own), "Its own plots:"))
    return fragment(blocks)


def particulars(model: Model[Any]) -> list[Line]:
    """What sets this fit apart, beyond its priors: a formula, or what its own repr says."""
    if formula := getattr(model, "formula", None):
        return [Line(formula, "Formula:")]
    if type(model).__repr__ not in (Entry.__repr__, object.__repr__):
        return [Line(repr(model).removeprefix("<").removesuffix(">"))]
    return []


def posterior_text(posterior: Posterior) -> str:
    return render(_posterior_blocks(posterior))


def posterior_html(posterior: Posterior) -> str:
    return fragment(_posterior_blocks(posterior))


def _posterior_blocks(posterior: Posterior) -> list[Block]:
    try:
        quantities, notes = posterior.quantities, list(posterior.notes)
        if len(quantities) > _MOST_QUANTITIES:
            notes.append(f"These are {_MOST_QUANTITIES} of {len(quantities):,}: see summary().")
        rows = {q.name: summary_row(posterior, q) for q in quantities[:_MOST_QUANTITIES]}
        lines = [*closed_form_lines(posterior), evidence_line(posterior)]
        return [summary_section(posterior, rows), *lines, *map(Note, notes)]
    except BayeszooError as error:
        return [Heading("A posterior with no summary"), Paragraph(str(error))]
