"""Choosing between linear models: exact leave-one-out, and the prior scale of greatest evidence."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from bayeszoo.analytic.linear import ByQuadrature, LinearPosterior, NormalInverseGamma, Regression
from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.analytic.solvers.gaussian.statistics import Statistics
from bayeszoo.analytic.solvers.gaussian.weights import LOG_ROOT_2PI, Weights
from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array

_LEAST_SHARE = 1e-5  # taking a row out by subtraction must leave this much, or digits go
_LEVEL = 1e-7  # nats of evidence that count as no difference


def leave_one_out(
    posterior: LinearPosterior,
    X: Array,
    y: Array,
    weights: Array | None = None,
    numbers: Array | None = None,
) -> Array:
    """log p(y_i | every other row), for each row of the data that made this posterior.

    A row that counts `weights` times, at least once, loses one of those. `numbers` name the rows.
    """
    counts = np.ones(len(y)) if weights is None else weights
    starts = range(0, len(y), 2048)
    with np.errstate(all="ignore"):
        parts = [_by_leverage(posterior, X[i : i + 2048], y[i : i + 2048]) for i in starts]
    densities = np.concatenate(parts)
    # A row that holds up the fit alone is taken out by fitting again: a ratio of evidences.
    hard = ~np.isfinite(densities)
    if not hard.any():
        return densities
    others = Statistics.of(X[~hard], y[~hard], counts[~hard])
    for i in np.flatnonzero(hard):
        left = counts - (np.arange(len(y)) == i)
        rest = hard & (left > 0)
        data = others.merged(Statistics.of(X[rest], y[rest], left[rest]))
        try:
            without = replace(posterior.regression, data=data).solve()
        except InputError as error:
            row = f"Fitted row {i + 1}" if numbers is None else f"Row {numbers[i]}"
            raise InputError(f"{row} cannot be left out. Without it: {error}") from None
        densities[i] = posterior.log_normaliser - without.log_normaliser
    return densities


def _by_leverage(posterior: LinearPosterior, X: Array, y: Array) -> Array:
    """The same from the one fit, with NaN where that would be inaccurate."""
    line = posterior.weights.combination(X)
    if isinstance(posterior, NormalInverseGamma):
        free, df, unit = 1 - line.spread**2, posterior.df - 1, posterior.sigma.unit
        left = 1 - ((y - line.offset) / unit) ** 2 / (2 * free)
        constant = special.betaln(df / 2, 0.5) + math.log(unit * math.sqrt(2))
        densities = (df * np.log(left) + np.log(free)) / 2 - constant
        return np.where((np.minimum(free, left) > _LEAST_SHARE) & (df > 0), densities, np.nan)

    if isinstance(posterior, ByQuadrature):
        t, log_weights = posterior.t, posterior.integral.log_weights
    else:
        t, log_weights = np.log([posterior.noise.scale]), np.zeros(1)
    means, sds = posterior.weights.given(t, line)
    free = 1 - (sds / np.exp(t)) ** 2
    scores = (y[:, None] - means) / np.exp(t)
    # 1 / p(y_i | the others) is the posterior mean of 1 / p(y_i | the others, sigma).
    terms = log_weights + (scores**2 / free - np.log(free)) / 2 + t + LOG_ROOT_2PI
    total = special.logsumexp(terms, axis=1)
    # The nodes stop where the posterior has died away, and that without the row may not have.
    covered = terms[:, log_weights < -45].max(axis=1, initial=-np.inf) < total - 22
    return np.where(covered & (free.min(axis=1) > _LEAST_SHARE), -total, np.nan)


def rescaled(regression: Regression, factor: float) -> Regression:
    """The regression with every proper prior on a weight made `factor` times as wide."""
    priors = [
        Prior(p.family, (p.parameters[0], p.parameters[1] * factor)) if p.parameters else p
        for p in regression.priors
    ]
    return replace(regression, priors=priors)


def best_scale(regression: Regression) -> float:
    """The factor for `rescaled` that gives the greatest evidence, or 0 if narrowest is best."""
    from scipy.optimize import minimize_scalar

    def loss(log_factor: float) -> float:
        try:
            return -rescaled(regression, math.exp(log_factor)).solve().log_normaliser
        except DeclinedError:  # only a prior in wild conflict with the data gets here
            return math.inf

    scan = _scan(regression)
    losses = np.array([loss(log_factor) for log_factor in scan])
    # The evidence can have several peaks. It is level where the priors are too narrow to matter.
    dips = (losses[1:-1] < losses[:-2] - _LEVEL) & (losses[1:-1] <= losses[2:])
    found = [
        minimize_scalar(loss, bounds=(at - 1, at + 1), options={"xatol": 1e-7})
        for at in scan[1:-1][dips]
    ]
    best = min(found, key=lambda result: result.fun, default=None)
    return 0.0 if best is None or best.fun > losses[0] else math.exp(best.x)


def _scan(regression: Regression) -> Array:
    """Logs of factors that reach past every width at which a prior starts or ceases to matter."""
    priors = [Prior("normal", p.parameters) if p.parameters else p for p in regression.priors]
    weights = Weights(regression.data, regression.names, priors)
    if not len(weights.d):
        raise InputError("There is no prior scale to choose: give some weights a proper prior.")
    noise = weights.residual / math.sqrt(regression.data.n), scale_prior(regression.noise).scale
    sizes = np.log([float(size) for size in (*noise, abs(weights.c).max()) if size] or [1.0])
    if any(prior.family == "conjugate" for prior in regression.priors):
        sizes = np.append(sizes, [0.0, np.ptp(sizes)])
    return np.arange(
        sizes.min() - np.log(weights.d[0]) - 10, sizes.max() - np.log(weights.d[-1]) + 4
    )
