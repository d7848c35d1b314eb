"""Logistic regression in PyMC.

    w_j ~ flat or Normal(m_j, s_j)
    y_i ~ Binomial(trials_i, expit(x_i . w)), which for one trial is Bernoulli

Any offsets and group effects are added to x_i . w, as in `glm.py`.

Run `python models/logistic.py data.csv --formula "y ~ x" --seed 1` to sample it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.parts.extras import observe, shifted
from bayeszoo.specs.glm import NO_EXTRAS, Extras


def logistic_model(
    X: Array,
    successes: Array,
    trials: Array,
    names: Sequence[str],
    priors: Sequence[Prior],
    transform: Any = None,
    extras: Extras = NO_EXTRAS,
) -> pm.Model:
    with pm.Model(coords={"term": list(names)}) as model:
        w = weights_prior(priors, transform)
        log_odds = shifted(pm.Data("X", X, dims=("row", "term")) @ w, extras)
        seen = successes.astype(np.int64)
        if (trials == 1).all():
            observe(pm.Bernoulli, seen, extras, logit_p=log_odds)
        else:
            n = pm.Data("trials", trials.astype(np.int64), dims="row")
            observe(pm.Binomial, seen, extras, n=n, logit_p=log_odds)
    return model


def weights_prior(priors: Sequence[Prior], transform: Any) -> Any:
    proper = np.flatnonzero([prior.family == "normal" for prior in priors])
    mean, sd = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
    if len(proper) == len(priors):
        return pm.Normal("w", mu=mean, sigma=sd, dims="term", default_transform=transform)
    w = pm.Flat("w", dims="term", default_transform=transform)
    if len(proper):
        pm.Potential("w_prior", pm.logp(pm.Normal.dist(mean[proper], sd[proper]), w[proper]))
    return w


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("logistic")
