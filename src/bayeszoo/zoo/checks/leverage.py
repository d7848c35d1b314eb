"""Leave-one-out with a normal outcome and group terms, from each row's leverage.

Given the scales, the weights and the effects are normal, and a row comes out in closed form. Then
1 / p(y_i | the others) is the posterior mean of 1 / p(y_i | the others, the scales).
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from bayeszoo.analytic.mixed import MixedPosterior
from bayeszoo.analytic.parts.mixed.question import Lines
from bayeszoo.analytic.solvers.integration.trapezoid import Trapezoid
from bayeszoo.core.quantities import Array
from bayeszoo.zoo.checks.group_effects import Terms
from bayeszoo.zoo.checks.rows import Rows, blocks

_LATTICE_CELLS = 30_000_000
_HELD_CELLS = 10_000_000
_LEAST_SHARE = 1e-8  # taking a row out by subtraction must leave this much, or digits go


def suits_lattice(posterior: MixedPosterior, rows: Rows) -> bool:
    integral = posterior.integral
    return isinstance(integral, Trapezoid) and len(rows) * len(integral.nodes) <= _LATTICE_CELLS


def on_lattice(posterior: MixedPosterior, rows: Rows) -> tuple[Array, Array]:
    """Each row's density, and its error, which is large or infinite past the lattice's reach."""
    integral = posterior.integral
    counts = integral.weights > 0
    log_weights = integral.log_weights[counts, None]

    def log_mean(logs: Array) -> tuple[Array, Array]:
        total = special.logsumexp(logs + log_weights, axis=0)
        values = np.zeros((len(total), len(counts)))
        values[:, counts] = np.exp(np.minimum(logs - total, 700)).T
        return total, integral.average(values)[1]

    densities, errors = np.empty((2, len(rows)))
    for (places, ratios, logs), is_lost in given_scales(posterior, rows, integral.nodes[counts]):
        total, error = log_mean(ratios)
        # What is left of a row of weight below 1 still says something of the scales.
        rest, more = log_mean(ratios + logs) if (rows.weights[places] < 1).any() else (0.0, 0.0)
        densities[places] = rest - total
        errors[places] = error + more + 10 * integral.weights[counts] @ is_lost
    return densities, np.nan_to_num(errors, nan=np.inf, posinf=np.inf) + integral.log_total_error


def given_scales(
    posterior: MixedPosterior, rows: Rows, points: Array
) -> Iterator[tuple[Terms, Array]]:
    """The terms at these points of the integral, and where rounding has ruined them."""
    Z = np.hstack([each.Z for each in rows.memberships])
    lines = Lines(rows.X, Z, np.array([each.places for each in rows.memberships]), rows.offsets)
    log_sigma = posterior.scales.log_sigma(points)[:, None]
    constant = log_sigma + math.log(2 * math.pi) / 2
    step = max(_HELD_CELLS // len(points), 1)  # each step factorises every point again
    for start in range(0, len(rows), step):
        means, variances = posterior.mixtures.given(lines[start : start + step], points)
        for run in blocks(len(means), len(points)):
            places = start + np.arange(run.start, run.stop)
            power = np.minimum(rows.weights[places], 1)
            leverage = variances[run].T * np.exp(-2 * log_sigma)
            free = np.maximum(1 - power * leverage, _LEAST_SHARE)
            gaps = (rows.y[places] - means[run].T) * np.exp(-log_sigma) / free
            spread = leverage / free
            densities = -(gaps**2 / (1 + spread) + np.log1p(spread)) / 2 - constant
            ratios = (gaps**2 / (1 / power + spread) - np.log(free)) / 2 + power * constant
            yield Terms(places, ratios, densities), free <= _LEAST_SHARE
