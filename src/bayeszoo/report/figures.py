"""Pictures as matplotlib figures, and figures as files."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist

from bayeszoo.core.errors import InputError
from bayeszoo.core.quiet import quietly
from bayeszoo.io.atomic import atomic_path
from bayeszoo.report.graph import placed
from bayeszoo.report.marks import draw_panel, row_names
from bayeszoo.report.style import FONT_SIZE, literal, settings, wrapped
from bayeszoo.zoo.pictures import Bars, Graph, HeatMap, Images, Intervals, Panel, Picture

WIDTH = 7.6  # inches, as every length here is
_LINE = 0.16
_MOST_VECTOR_POINTS = 600
_UNDATED: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


class Figure(matplotlib.figure.Figure):
    """A figure that Jupyter shows without pyplot, and that knows its own words."""

    title = caption = ""

    def _repr_png_(self) -> bytes:
        return encoded(self, "png", dpi=100)


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's own matplotlib settings are."""
    with quietly(), matplotlib.style.context(["default", settings()]):
        yield


def draw(picture: Picture, *, stacked: bool = False) -> Figure:
    """`stacked` is for a phone: one column of panels, each of half the usual width."""
    count = len(picture.panels)
    columns = picture.columns or (2 if count == 4 else min(count, 3 if count <= 18 else 4))
    columns = 1 if stacked else columns
    sizes = [_size(panel, 2 if stacked else columns) for panel in picture.panels]
    heights = [max(h for _, h in sizes[row : row + columns]) for row in range(0, count, columns)]
    width = max(w for w, _ in sizes)
    with styled():
        figure = Figure(figsize=(width * columns, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
        entries: dict[str, Artist] = {}
        for place, panel in enumerate(picture.panels):
            entries |= draw_panel(figure.add_subplot(grid[place]), panel, width)
        return framed(figure, picture.title, picture.caption, entries)


def framed(figure: Figure, title: str, caption: str, entries: Mapping[str, Artist]) -> Figure:
    """Make room for a title and a legend above the panels, and a caption below."""
    figure.title, figure.caption = title, caption
    width, body = figure.get_size_inches()
    heading, small_print = (
        wrapped(title, int(width * 10.5), 200),
        wrapped(caption, int(width * 16.5)),
    )
    labels = [literal(label, 48) for label in entries]
    columns = _legend_columns(labels, width)
    legend_top = 0.14 + 0.2 * len(heading.splitlines())
    top = legend_top + 0.2 * -(-len(labels) // columns) + 0.06 * bool(labels)
    bottom = 0.1 * bool(caption) + 0.14 * len(small_print.splitlines())
    height = top + body + bottom
    figure.set_size_inches(width, height)
    figure.set_layout_engine(
        "constrained", rect=(0, bottom / height, 1, body / height), h_pad=0.07, w_pad=0.07
    )
    left = 0.1 / width
    figure.text(left, 1 - 0.1 / height, heading, va="top", size=FONT_SIZE + 2, weight=700)
    figure.text(left, 0.07 / height, small_print, va="bottom", size=FONT_SIZE - 1, color="#444444")
    if entries:
        figure.legend(
            list(entries.values()),
            labels,
            loc="upper left",
            bbox_to_anchor=(left, 1 - legend_top / height),
            borderaxespad=0,
            borderpad=0.2,
            ncols=columns,
            columnspacing=1.4,
        )
    for line in (line for axes in figure.axes for line in axes.lines):
        line.set_rasterized(np.size(line.get_xdata()) > _MOST_VECTOR_POINTS)
    return figure


def encoded(figure: Figure, form: str, dpi: int = 150) -> bytes:
    written = io.BytesIO()
    with styled():
        figure.savefig(written, format=form, dpi=dpi, metadata=_UNDATED[form])
    return written.getvalue()


def format_of(path: str | os.PathLike[str]) -> str:
    form = Path(path).suffix.lower().removeprefix(".")
    if form not in _UNDATED:
        raise InputError(f"Cannot write {path}: a plot's name must end in .png, .svg or .pdf.")
    return form


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    content = encoded(figure, format_of(path))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def _size(panel: Panel, columns: int) -> tuple[float, float]:
    width = max(WIDTH / columns, 1.9)
    height = 3.6 if columns == 1 else 2.7 if columns == 2 else 2.1
    if rows := row_names(panel):
        peers = max(sum(isinstance(m, kind) for m in panel.marks) for kind in (Intervals, Bars))
        return width, 0.8 + len(rows) * (0.1 + 0.07 * peers) + 0.3 * (len(rows) < 10)
    for mark in panel.marks:
        if isinstance(mark, Graph):
            across, down = placed(mark).size
            return max(width, across + 0.1), down + 0.1
        if isinstance(mark, Images):
            down, across = np.multiply(np.shape(mark.pixels)[:2], np.shape(mark.pixels)[2:])
            return width, min(width * down / across, 9) + 0.4
        if isinstance(mark, HeatMap) and np.asarray(mark.y).dtype.kind in "UO":
            return width, 1.8 + _LINE * min(np.size(mark.y), 80)
    return width, height


def _legend_columns(labels: list[str], width: float) -> int:
    """The most columns that fit, which matplotlib fills downwards."""
    for columns in range(len(labels), 1, -1):
        groups = np.array_split([len(label) for label in labels], columns)
        if sum(0.53 + 0.07 * group.max() for group in groups) < width - 0.1:
            return columns
    return 1
