"""How the groups of a regression differ."""

from collections.abc import Sequence

import numpy as np

from bayeszoo.core.posterior import Posterior
from bayeszoo.specs.mixed import Varying
from bayeszoo.zoo.pictures import GREY, INK, Intervals, Panel, Picture, Rule

_MOST_GROUPS, _MOST_PANELS = 30, 9


def groups_picture(posterior: Posterior, groupings: Sequence[Varying]) -> Picture:
    """A panel for each effect, with a grouping's groups in the order of its first."""
    panels, caption = [], "How far each group lies from the population, once pooled with the rest."
    for varying in groupings:
        rows = [posterior.describe(quantity) for quantity in varying.u.quantities]
        figures = np.reshape(
            [[r["mean"], r["lower"], r["upper"]] for r in rows], (*varying.u.shape, 3)
        )
        order = np.argsort(figures[:, 0, 0], kind="stable")
        shown = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_GROUPS)).astype(int)]
        names = [varying.groups[group] for group in shown]
        for effect, part in zip(varying.effects, figures[shown].swapaxes(0, 1), strict=True):
            marks = [
                Rule(x=0.0, label="the population", colour=GREY),
                Intervals(names, *part.T, label="posterior mean and 95%", colour=INK),
            ]
            panels.append(Panel(marks, f"effect on {effect}", varying.name))
        if len(shown) < len(order):
            caption += (
                f" Of {varying.name}, {len(shown)} of {len(order):,} are shown, evenly by rank."
            )
    if len(panels) > _MOST_PANELS:
        caption += f" These are the first {_MOST_PANELS} of {len(panels)} effects."
    return Picture("The groups' effects", panels[:_MOST_PANELS], caption)
