"""A row's density given the rest of its group, with the group's effects integrated out.

A row can move its own group's effects so far that importance weights fail. Integrated out, they
leave the weights only the variables that all groups share, which no one row moves much.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayeszoo.core.quantities import Array, Point
from bayeszoo.zoo.checks.rows import Rows, blocks, taus_of

_MOST_CELLS = 150_000_000  # of all the quadratures together
_REACH = 7


class Terms(NamedTuple):
    """For some rows, shaped (draw, row): what leaving each out does to a draw, and its density."""

    places: Array
    log_ratios: Array
    log_densities: Array


def by_quadrature(rows: Rows, draws: Point, wanted: Array) -> Iterator[Terms]:
    """Of the groups that hold the `wanted` rows, in that order, while the work stays small."""
    membership = max(rows.memberships, key=lambda each: len(each.groups))
    if membership.Z.shape[1] > 1:
        return
    tau, given, spent = taus_of(membership.grouping, draws), rows.given(draws), 0
    for group in dict.fromkeys(membership.places[wanted].tolist()):
        places = np.flatnonzero(membership.places == group)
        z, y, weights = membership.Z[places, 0], rows.y[places], rows.weights[places]
        outcomes = rows.at(draws, places)
        rest = outcomes.eta - membership.term(draws, places)
        # An even rule, finer than the sharpest peak and wider than the prior, misses no mode.
        bend = np.broadcast_to(outcomes.curvature(y), rest.shape) @ (weights * z**2)
        step = 0.7 / np.sqrt(bend[:, None] + 1 / tau**2 + outcomes.is_count * (z**2).max())
        reach = abs(membership.u(draws)[:, group]) + _REACH * tau
        needed = np.ceil(2 * reach / step)[:, 0] + 1
        if spent + (cost := needed.sum() * len(places)) > _MOST_CELLS:
            continue
        spent += cost
        ratios, densities = np.empty((2, *rest.shape))
        order, power = np.argsort(needed), np.minimum(weights, 1)
        for run in blocks(len(order), int(needed.max()) * len(places)):
            some = order[run]
            nodes = reach[some] * np.linspace(-1, 1, int(needed[some].max()))
            here = {name: values[some, None] for name, values in given.items()}
            eta = rest[some, None] + nodes[:, :, None] * z
            logs = rows.family(eta, here, rows.trials[places]).log_density(y)
            whole = logs @ weights - (nodes / tau[some]) ** 2 / 2
            without = special.logsumexp(whole[:, :, None] - power * logs, axis=1)
            ratios[some] = without - special.logsumexp(whole, axis=1)[:, None]
            densities[some] = (
                special.logsumexp(whole[:, :, None] + (1 - power) * logs, axis=1) - without
                if (power < 1).any()
                else -ratios[some]
            )
        yield Terms(places, ratios, densities)
