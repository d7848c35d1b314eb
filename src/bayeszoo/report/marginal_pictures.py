"""One quantity at a time: exact densities, draws under them, and forests of intervals."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array, Quantity
from bayeszoo.report.subject import MOST_PANELS, MOST_ROWS, Source, Subject
from bayeszoo.zoo.pictures import (
    GREY,
    INK,
    Band,
    Bars,
    Curve,
    Histogram,
    Intervals,
    Mark,
    Panel,
    Picture,
    Rule,
    curve_grid,
    span,
)
from bayeszoo.zoo.wording import chance

_LEVELS = (0.5, 0.025, 0.975)
_BINS = 40


def exact_name(subject: Subject) -> str:
    """What to call the posterior that draws are held against."""
    assert subject.posterior is not None
    error = subject.posterior.error
    return (
        "exact" if error is None else subject.posterior.method if np.isnan(error) else "reference"
    )


def marginals(subject: Subject) -> Picture:
    with_density = [q for q in subject.numeric if subject.density_of(q)]
    shown, note = subject.few(with_density, MOST_PANELS)
    panels = []
    for quantity in shown:
        marginal = subject.density_of(quantity)
        assert marginal is not None
        x = curve_grid(marginal)
        lower, upper = marginal.ppf(_LEVELS[1:])
        inner = np.linspace(lower, upper, 200)
        marks = [
            Band(inner, 0, marginal.pdf(inner), label="95% interval"),
            Curve(x, marginal.pdf(x), label=exact_name(subject), colour=INK),
        ]
        for value, mass in list(getattr(marginal, "atoms", {}).items())[:3]:
            marks.append(
                Rule(value, label=f"{quantity.name} is exactly {value:g}: {chance(mass)}", colour=1)
            )
        panels.append(Panel(marks, quantity.name, "density", y_limits=(0, _ceiling(marginal))))
    caption = "Each interval leaves 2.5% of the posterior on either side."
    return Picture("The posterior, one quantity at a time", panels, caption + note)


def draws(subject: Subject) -> Picture:
    shown, note = subject.few(subject.numeric, rows_of_panels(subject))
    panels = []
    for quantity in shown:
        ends = [span(partial(np.quantile, x)) for x in _each(subject, quantity) if x.size]
        if marginal := subject.density_of(quantity):
            ends.append(span(marginal.ppf))
        lower, upper = (np.min(ends), np.max(ends)) if ends else (0, 0)
        if lower == upper:
            lower, upper = lower - 0.5, upper + 0.5
        panels += [_under(subject, s, quantity, (lower, upper)) for s in subject.sources]
    if subject.posterior is None:
        return Picture(f"The draws of {subject.sources[0].name}", panels, note.strip())
    caption = "A correct engine's histogram follows the line. Each verdict is on the whole run."
    title = "The posterior over each engine's draws"
    return Picture(title, panels, caption + note, columns_for(subject))


def forest(subject: Subject) -> Picture:
    shown, note = subject.few(subject.quantities, MOST_ROWS)
    events = [quantity for quantity in shown if subject.is_event(quantity)]
    numbers = [quantity for quantity in shown if quantity not in events]
    panels, captions = [], []
    if numbers:
        panels.append(_intervals(subject, numbers))
        captions.append("Dots are medians, and lines are central 95% intervals.")
        if subject.posterior and not all(map(subject.density_of, numbers)):
            captions.append("A dot with no line is a mean, where only that is known exactly.")
    if events:
        panels.append(_probabilities(subject, events))
        if subject.sources:
            captions.append("An engine's probability is the share of its draws in that state.")
    return Picture("The posterior of each quantity", panels, " ".join(captions) + note, columns=1)


def rows_of_panels(subject: Subject) -> int:
    """How many quantities fit when each has a panel for every engine."""
    engines = len(subject.sources)
    return MOST_PANELS if engines == 1 else max(1, 18 // engines)


def columns_for(subject: Subject) -> int | None:
    engines = len(subject.sources)
    return None if engines == 1 else engines if engines <= 4 else 3


def _each(subject: Subject, quantity: Quantity) -> list[Array]:
    return [source.finite(quantity) for source in subject.sources]


def _under(
    subject: Subject, source: Source, quantity: Quantity, limits: tuple[float, float]
) -> Panel:
    values, marginal = source.finite(quantity), subject.density_of(quantity)
    # An engine that is far off stretches the axis, so each gets bins of its own.
    lower, upper = span(partial(np.quantile, values)) if values.size else limits
    edges = np.linspace(*((lower, upper) if lower < upper else limits), _BINS + 1)
    if marginal is None and (values % 1 == 0).all() and upper - lower < 2 * _BINS:
        edges = np.arange(np.floor(limits[0]) - 0.5, limits[1] + 1)
        limits = edges[0], edges[-1]
    total = source.assessment.draws[quantity].size
    heights = np.histogram(values, edges)[0] / total / np.maximum(np.diff(edges), 1e-300)
    marks: list[Mark] = [Histogram(edges, heights, colour=source.colour)]
    top = 1.08 * float(heights.max())
    if marginal is not None:
        x = curve_grid(marginal)
        marks.append(Curve(x, marginal.pdf(x), label=exact_name(subject), colour=INK))
        top = max(top, _ceiling(marginal))
    elif subject.posterior is not None:
        mean = subject.posterior.marginal(quantity).mean
        marks.append(Rule(mean, label=f"{exact_name(subject)} mean", colour=INK))
    title = source.heading if subject.posterior else ""
    return Panel(marks, quantity.name, "density", title, limits, (0, top or 1))


def _ceiling(marginal: Continuous) -> float:
    """A top for the axis that an unbounded density cannot run away with."""
    heights = marginal.pdf(curve_grid(marginal))
    heights = heights[np.isfinite(heights)]
    if not heights.size:
        return 1.0
    return 1.08 * float(min(heights.max(), 4 * np.quantile(heights, 0.97))) or 1.0


def _intervals(subject: Subject, quantities: Sequence[Quantity]) -> Panel:
    names, posterior = [quantity.name for quantity in quantities], subject.posterior
    series: list[tuple[str, int, list[Array]]] = []
    origin, unit, x_label = np.zeros(len(names)), np.ones(len(names)), "value"
    mean_only = [posterior is not None and not subject.density_of(q) for q in quantities]
    if posterior is not None:
        exact = [posterior.marginal(quantity) for quantity in quantities]
        rows = [m.ppf(_LEVELS) if isinstance(m, Continuous) else _alone(m.mean) for m in exact]
        series.append((exact_name(subject), INK, rows))
        if subject.sources:  # quantities of every size can then share an axis
            origin, unit = np.array(rows)[:, 0], np.array([m.scale or 1 for m in exact])
            x_label = f"distance from the {exact_name(subject)} dot, in posterior sd"
    for source in subject.sources:
        samples = (x if x.size else np.array([np.nan]) for x in map(source.finite, quantities))
        pairs = zip(samples, mean_only, strict=True)
        rows = [_alone(x.mean()) if alone else np.quantile(x, _LEVELS) for x, alone in pairs]
        series.append((source.heading, source.colour, rows))
    marks = []
    for label, colour, rows in series:
        centre, lower, upper = (np.array(rows).T - origin) / unit
        marks.append(Intervals(names, centre, lower, upper, label=label, colour=colour))
    return Panel(marks, x_label, "quantity")


def _alone(mean: float) -> Array:
    return np.array([mean, np.nan, np.nan])


def _probabilities(subject: Subject, events: Sequence[Quantity]) -> Panel:
    names = [quantity.name for quantity in events]
    marks: list[Mark] = []
    if (posterior := subject.posterior) is not None:
        exact = [posterior.marginal(quantity).mean for quantity in events]
        label = f"{exact_name(subject)} probability"
        marks.append(Bars(names, exact, label=label, colour=GREY if subject.sources else 0))
    for source in subject.sources:
        shares = [source.assessment.draws[quantity].mean() for quantity in events]
        marks.append(Intervals(names, shares, label=source.heading, colour=source.colour))
    return Panel(marks, "probability", "state", x_limits=(-0.02, 1.02))
