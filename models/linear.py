"""Linear regression in PyMC.

    sigma   known, or with a prior of its own
    w_j   ~ flat, Normal(m_j, s_j) or Normal(m_j, k_j sigma)
    y_i   ~ Normal(x_i . w, sigma)

Run `python models/linear.py data.csv --formula "y ~ x" --seed 1` to sample it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.parts.scale_prior import scale_prior


def linear_model(
    X: Array,
    y: Array,
    names: Sequence[str],
    priors: Sequence[Prior],
    noise: Prior,
    offsets: Array | None = None,
    weights: Array | None = None,
) -> pm.Model:
    with pm.Model(coords={"term": list(names)}) as model:
        sigma = scale_prior("sigma", noise)
        w = weights_prior(priors, sigma)
        mean = pm.Data("X", X, dims=("row", "term")) @ w
        observe(y, mean, sigma, offsets, weights)
    return model


def observe(y: Array, mean: Any, sigma: Any, offsets: Array | None, weights: Array | None) -> None:
    """The likelihood, in which a row counts as many times as its weight says."""
    if offsets is not None:
        mean = mean + pm.Data("offset", offsets, dims="row")
    seen = pm.Data("y_seen", y, dims="row")
    if weights is None:
        pm.Normal("y", mu=mean, sigma=sigma, observed=seen, dims="row")
    else:
        counts = pm.Data("row_weight", weights, dims="row")
        pm.Potential("y", counts * pm.logp(pm.Normal.dist(mean, sigma), seen), dims="row")


def weights_prior(priors: Sequence[Prior], sigma: Any, transform: Any = None) -> pt.TensorVariable:
    family = np.array([prior.family for prior in priors])
    mean, sd = mean_and_sd(priors, sigma)
    if "flat" not in family:
        return pm.Normal("w", mu=mean, sigma=sd, dims="term", default_transform=transform)
    w = pm.Flat("w", dims="term", default_transform=transform)
    if (proper := np.flatnonzero(family != "flat")).size:
        pm.Potential("w_prior", pm.logp(pm.Normal.dist(mean[proper], sd[proper]), w[proper]))
    return w


def mean_and_sd(priors: Sequence[Prior], sigma: Any) -> tuple[Any, Any]:
    """Of each weight's prior, with placeholders where it is flat."""
    means, scales = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
    mean, sd = pm.Data("w_mean", means, dims="term"), pm.Data("w_scale", scales, dims="term")
    conjugate = np.array([prior.family == "conjugate" for prior in priors])
    return mean, sd * pt.where(conjugate, sigma, 1.0) if conjugate.any() else sd


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("linear")
