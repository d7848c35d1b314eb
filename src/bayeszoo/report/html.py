"""Blocks as HTML, for Jupyter and for the report. Every piece of text is escaped."""

import html
from collections.abc import Iterable

from bayeszoo.report.blocks import Block, Heading, Items, Line, Note, Paragraph, Verbatim, cell_text
from bayeszoo.report.terminal import NUMBER, harmless
from bayeszoo.zoo.sections import Section

MOST_ROWS_IN_JUPYTER = 60
_TINTS = {"agrees": "#0072B2", "disagrees": "#D55E00", "failed": "#D55E00"}


def escaped(text: str) -> str:
    return html.escape(harmless(text))


def fragment(blocks: Iterable[Block]) -> str:
    """What Jupyter shows. The classes keep MathJax from reading a dollar sign as a formula."""
    body = as_html(blocks, MOST_ROWS_IN_JUPYTER)
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def as_html(blocks: Iterable[Block], most_rows: int, digits: int = 6) -> str:
    parts = []
    for block in blocks:
        match block:
            case Heading():
                parts.append(f"<h4>{escaped(block.text)}</h4>")
            case Section():
                parts.append(_table(block, most_rows, digits))
            case Note():
                parts.append(f"<p><small>Note: {escaped(block.text)}</small></p>")
            case Paragraph():
                parts.append(f"<p>{escaped(block.text)}</p>")
            case Items():
                gap = "<br>&emsp;" if len(block.texts) > 1 else " "
                texts = "".join(gap + escaped(text) for text in block.texts)
                parts.append(f"<p><b>{escaped(block.label)}</b>{texts}</p>")
            case Verbatim():
                parts.append(f"<pre>{escaped(block.text)}</pre>")
            case Line() if block.label.startswith(" "):  # it goes on from the line before
                text = escaped(f"{block.label.strip()} {block.text}")
                parts.append(f'<p style="margin-left:1.5em">{text}</p>')
            case Line():
                label = f"<b>{escaped(block.label.strip())}</b> " * bool(block.label)
                verdict = f"{_badge(block.verdict)}. " if block.verdict else ""
                parts.append(f"<p>{label}{verdict}{escaped(block.text)}</p>")
    return "\n".join(parts)


def _badge(verdict: str) -> str:
    """The colour is under the word, so that it reads on a dark page too."""
    return (
        f'<b style="border-bottom:3px solid {_TINTS.get(verdict, "#999")}">{escaped(verdict)}</b>'
    )


def _table(section: Section, most_rows: int, digits: int) -> str:
    rows = section.rows[:most_rows]
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [cell_text(name, row, digits) for row in rows]
        side = "" if all(map(NUMBER.fullmatch, texts)) else ' style="text-align:left"'
        cells = (f"<td{side}>{(_badge if name == 'verdict' else escaped)(t)}</td>" for t in texts)
        columns.append([f"<th{side}>{escaped(name)}</th>", *cells])
    head, *body = [f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True)] or [""]
    notes = [section.note] if section.note else []
    if len(section.rows) > most_rows:
        notes.insert(0, f"The first {most_rows:,} of {len(section.rows):,} rows.")
    return "\n".join(
        [
            f"<p><b>{escaped(section.title)}</b></p>",
            f'<div style="overflow-x:auto"><table><thead>{head}</thead><tbody>',
            *body,
            "</tbody></table></div>",
            *([f"<p><small>{escaped(' '.join(notes))}</small></p>"] if notes else []),
        ]
    )
