"""An A/B test's tables, its finding in words, and its picture."""

import math
from typing import Any

import numpy as np

from bayeszoo.core.settings import Options, setting
from bayeszoo.zoo.counts.arms import Arms
from bayeszoo.zoo.pictures import (
    GREY,
    INK,
    Band,
    Bars,
    Curve,
    Mark,
    Panel,
    Picture,
    Rule,
    Stroke,
    curve_grid,
)
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.wording import chance, figure, joined, percent

_MOST_LIFTS, _MOST_CURVES = 20, 8
_FEW_EVENTS = 5
_STROKES: tuple[Stroke, ...] = ("solid", "dashed", "dotted")


def arms_sections(test: Arms, options: Options) -> list[Section]:
    posterior, names = test.exact(), test.names
    best, level = options.get("best", "highest"), options.get("level", 0.95)
    (chances, losses), baseline = (
        posterior.standings(best),
        posterior.baseline(options.get("baseline")),
    )
    if len(names) < 2:
        return []
    rows: list[dict[str, Any]] = [
        {
            "arm": name,
            test.units[0]: int(count),
            test.units[1]: int(size) if size.is_integer() and size < 2**53 else size,
            "probability_best": probability,
            "expected_loss": loss,
        }
        for name, (count, size), probability, loss in zip(
            names, test.data.totals.tolist(), chances.tolist(), losses.tolist(), strict=True
        )
    ]
    ranked = sorted(rows, key=lambda row: (-row["probability_best"], row["expected_loss"]))
    rivals = [row["arm"] for row in ranked if row["arm"] != baseline][:_MOST_LIFTS]
    lifts = posterior.lift_rows([name for name in names if name in rivals], baseline, level, best)
    note = (
        f"The best has the {best} {test.key}. expected_loss is the {test.key} that choosing an arm "
        "gives up, on average."
    )
    if "best" not in options:
        note += f" If less is better, add {setting('best', 'lowest')}."
    if caution := _caution(test):
        note += f" {caution}"
    lift = next(row for row in lifts if row["arm"] == rivals[0])
    finding = _finding(test, ranked, lift, best, level)
    return [
        Section("arms", "Which arm is best?", rows, note, finding=finding, caution=caution),
        Section("lifts", f"Each arm against {baseline}", lifts, _note_on(lifts, len(names), level)),
    ]


def _note_on(lifts: list[dict[str, Any]], arms: int, level: float) -> str:
    note = (
        "The lift is arm / baseline - 1, so 0.1 is 10% higher. The last four columns are its mean, "
        f"its median and its {100 * level:g}% interval."
    )
    if math.isnan(lifts[0]["lift"]):
        note += " There is no mean here, as the baseline may be very near 0."
    if any(math.isnan(row["median"]) for row in lifts):
        note += (
            " A ratio of two rates that may both be nearer to 0 than a float can tell is left out."
        )
    if len(lifts) < arms - 1:
        note += f" These are the {len(lifts)} likeliest to be best."
    return note


def _finding(
    test: Arms, ranked: list[dict[str, Any]], lift: dict[str, Any], best: str, level: float
) -> str:
    (first, second, *others), data = ranked, test.data.pooled.data
    what = "rate" if data.column is None else f"rate of {data.column}"
    if test.key == "theta" and (success := data.labels[0]) and data.column is not None:
        what = f"share of {data.column} = {success}"
    odds = chance(first["probability_best"])
    if others:
        opening = (
            f"Of {len(ranked):,} arms, {first['arm']} is the likeliest to have the {best} {what}: "
            f"its chance is {odds}, and that of {second['arm']} is "
            f"{chance(second['probability_best'])}."
        )
    else:
        side = best.replace("est", "er")
        opening = (
            f"The chance that {first['arm']} has a {side} {what} than {second['arm']} is {odds}."
        )
    sentences = [opening]
    if not math.isnan(lift["median"]):
        sentences.append(
            f"Against {lift['baseline']}, the rate of {lift['arm']} is about "
            f"{_change(lift['median'])}, and with {100 * level:g}% probability between "
            f"{_change(lift['lower'])} and {_change(lift['upper'])}."
        )
    safest, runner_up = sorted(ranked, key=lambda row: row["expected_loss"])[:2]
    sentences.append(
        f"On average, choosing {safest['arm']} gives up {_loss(test, safest)} against whichever is "
        f"truly best, and choosing {runner_up['arm']} gives up {_loss(test, runner_up)}."
    )
    return " ".join(sentences)


def _change(lift: float) -> str:
    if abs(lift) < 1e-9:
        return "the same"
    if lift >= 9:
        return f"{figure(1 + lift)} times as high"
    size = "nearly 100%" if -1 <= lift < -0.9995 else percent(abs(lift))
    return f"{size} {'higher' if lift > 0 else 'lower'}"


def _loss(test: Arms, row: dict[str, Any]) -> str:
    loss, (count, size) = row["expected_loss"], (row[unit] for unit in test.units)
    if loss <= 1e-9 * count / (size or 1):
        return "next to nothing"
    if test.key == "theta":
        return f"{figure(100 * loss)} percentage points"
    return f"{figure(loss)} events a unit of exposure"


def _caution(test: Arms) -> str | None:
    counts, sizes = test.data.totals.T
    rarer = np.minimum(counts, sizes - counts) if test.key == "theta" else counts
    if not (few := [name for name, n in zip(test.names, rarer, strict=True) if n < _FEW_EVENTS]):
        return None
    events = "of one outcome" if test.key == "theta" else "events"
    return (
        f"There are fewer than {_FEW_EVENTS} {events} in {joined(few)}, so the prior, "
        f"{test.prior}, has a say in this."
    )


def arms_picture(test: Arms) -> Picture:
    posterior = test.exact()
    highest, lowest = (posterior.standings(best)[0] for best in ("highest", "lowest"))
    shown = np.sort(np.argsort(-np.maximum(highest, lowest), kind="stable")[:_MOST_CURVES])
    names = [test.names[place] for place in shown]
    marks: list[Mark] = []
    tops = []
    for colour, place in enumerate(shown):
        marginal = posterior.marginal(posterior.quantities[place])
        y = marginal.pdf(x := curve_grid(marginal))
        stroke, label = _STROKES[colour % 3], test.names[place]
        marks += [Band(x, 0, y, colour=colour), Curve(x, y, stroke, label=label, colour=colour)]
        tops.append(min(y.max(), 4 * np.quantile(y, 0.97)))  # a density may be unbounded at an end
    panels = [Panel(marks, test.key, "density", y_limits=(0, 1.08 * max(tops)))]
    caption = f"Each arm's posterior, under the prior {test.prior}."
    if len(test.names) == 2:
        panels.append(_difference(test))
        caption += " The area on each side of 0 is the chance that that arm is the higher."
    elif len(test.names) > 2:
        panels.append(
            Panel(
                [Bars(names, highest[shown], colour=GREY)],
                "chance of being the highest",
                x_limits=(0, 1),
            )
        )
        panels.append(
            Panel(
                [Bars(names, lowest[shown], colour=GREY)],
                "chance of being the lowest",
                x_limits=(0, 1),
            )
        )
    if len(names) < len(test.names):
        caption += f" Of {len(test.names):,} arms, these are the likeliest to be at either end."
    return Picture("The arms, side by side", panels, caption)


def _difference(test: Arms) -> Panel:
    posterior = test.exact()
    base = test.names.index(posterior.baseline())
    gap, chances = posterior.difference(1 - base, base), posterior.standings("highest")[0]
    x = curve_grid(gap, 150)
    x = np.unique(np.r_[x, np.clip(0, x[0], x[-1])])
    y, marks = gap.pdf(x), list[Mark]()
    for arm, side in ((base, x <= 0), (1 - base, x >= 0)):
        label = f"{test.names[arm]} is higher: {chance(chances[arm])}"
        marks.append(Band(x[side], 0, y[side], label=label, colour=arm))
    marks += [Curve(x, y, colour=INK), Rule(0.0, colour=GREY)]
    names = [quantity.name for quantity in posterior.quantities]
    top = 1.08 * min(y.max(), 4 * np.quantile(y, 0.97))
    return Panel(marks, f"{names[1 - base]} - {names[base]}", "density", y_limits=(0, top))
