"""What a mixed model refuses, and what it says of its groups and its priors."""

import math
from collections.abc import Iterator

import numpy as np

from bayeszoo.analytic.parts.mixed.estimate import Maximum
from bayeszoo.analytic.parts.mixed.question import MixedRegression
from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import Prior
from bayeszoo.core.settings import setting
from bayeszoo.data.formula.design import columns_of
from bayeszoo.data.formula.groups import distinct_rows
from bayeszoo.data.formula.syntax import INTERCEPT
from bayeszoo.data.levels import respelt
from bayeszoo.zoo.conflicts import Conflict, in_noise, in_weights
from bayeszoo.zoo.regression.mixed.data import Grouped
from bayeszoo.zoo.regression.mixed.members import sizes_note
from bayeszoo.zoo.regression.mixed.spreads import check_several


def check_groups(data: Grouped, noise: Prior) -> None:
    for grouping, groups in zip(data.design.groupings, data.groups, strict=True):
        check_several(grouping, groups)
        if len(groups) >= data.cells.n and noise.family != "known":
            if column := data.design.row_weights:
                raise InputError(
                    f"The weights in {column!r} add up to {data.cells.n:.6g}, too few rows to "
                    f"tell {len(groups):,} groups of {grouping.name} from the noise. A weight is a "
                    f"number of rows: rescale them, or give the noise sd with {setting('noise')}."
                )
            raise InputError(
                f"{grouping.name} has a group for every row, so its effects cannot be told from "
                "the noise. Name a column whose labels repeat, or give the noise sd with "
                f"{setting('noise')}."
            )


def notes_on(data: Grouped) -> Iterator[str]:
    groupings, places = data.design.groupings, data.cells.places
    yield sizes_note(data.design, data.groups)
    design = data.design
    factors = [
        set(columns_of(term)) for term in design.parsed.terms if all(map(design.is_factor, term))
    ]
    for j, one in enumerate(groupings):
        if INTERCEPT in one.effects and set(one.columns) in factors:
            yield (
                f"Each {one.name} has both a weight and a varying intercept, which only the priors "
                "tell apart, so the weights' intervals are wide. Leave one of the terms out."
            )
        for i, other in enumerate(groupings[:j]):
            is_same = len(data.groups[i]) == len(data.groups[j])
            if is_same and len(distinct_rows(places[[i, j]])[0]) == len(data.groups[i]):
                yield (
                    f"{other.name} and {one.name} sort the rows into the same groups, so only the "
                    "priors tell their effects apart."
                )


def respellings(merged: Grouped, *parts: Grouped) -> list[str]:
    return [
        note
        for k, grouping in enumerate(merged.design.groupings)
        for j, column in enumerate(grouping.columns)
        for part in parts
        for note in respelt(column, part.groups[k].levels[j], merged.groups[k].levels[j])
    ]


def conflicts_of(regression: MixedRegression, maximum: Maximum) -> list[Conflict]:
    """The priors against the maximum likelihood, with as few degrees of freedom as it may have."""
    if (point := maximum.estimate.point) is None or maximum.spread is None:
        return []
    cells, width, found = regression.cells, len(regression.names), []
    sigma = float(point["sigma"]) if "sigma" in point else regression.noise.parameters[0]
    if "sigma" in point:
        freedom = cells.n - regression.layout.size - width
        found += in_noise("sigma", regression.noise, sigma**2 * freedom, freedom)
    for each, columns, at in zip(
        regression.groupings, regression.layout.columns, cells.places, strict=True
    ):
        parts = zip(each.tau.quantities, each.prior.taus, cells.Z[:, columns].T, strict=True)
        for quantity, prior, z in parts:
            # Only a spread that stands well clear of the noise is measured as an sd is.
            sizes = np.bincount(at, z * z) * (float(quantity.of(point)) / sigma) ** 2
            freedom = float(np.square(sizes / (1 + sizes)).sum()) / len(each.effects) - width
            if np.median(sizes) > 4 and len(regression.groupings) == 1:
                squares = float(quantity.of(point)) ** 2 * freedom
                found += in_noise(quantity.name, prior, squares, freedom)
    freedom = min(regression.layout.counts) - min(width, 2)
    mean, sd = np.array([prior.parameters or (0.0, math.inf) for prior in regression.priors]).T
    sd *= [sigma if prior.family == "conjugate" else 1 for prior in regression.priors]
    scores = conflict.of_weights(mean, sd, point["w"], maximum.spread, max(freedom, 1))
    return in_weights(regression.names, regression.priors, scores, point["w"]) + found
