"""Regressions for counts and for outliers, in PyMC.

    w_j   ~ flat or Normal(m_j, s_j)
    eta_i = x_i . w + offset_i + z_i . u_g(i)             with such a term for any grouping
    y_i   ~ Poisson(exp(eta_i)), NegativeBinomial(exp(eta_i), alpha) or StudentT(nu, eta_i, sigma)

The binomial family is in `logistic.py`.

Run `python models/glm.py data.csv --formula "y ~ x" --family poisson --seed 1` to sample it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.logistic import weights_prior
from bayeszoo.models.parts.extras import observe, shifted
from bayeszoo.models.parts.scale_prior import scale_prior, truncated_prior
from bayeszoo.specs.glm import LEAST_NU, NO_EXTRAS, Extras


def glm_model(
    family: str,
    X: Array,
    y: Array,
    names: Sequence[str],
    priors: Sequence[Prior],
    shapes: Mapping[str, Prior],
    transform: Any = None,
    extras: Extras = NO_EXTRAS,
) -> pm.Model:
    """`shapes` has the priors on the family's alpha, or its sigma and nu."""
    with pm.Model(coords={"term": list(names)}) as model:
        w = weights_prior(priors, transform)
        eta = shifted(pm.Data("X", X, dims=("row", "term")) @ w, extras)
        if family == "poisson":
            observe(pm.Poisson, y.astype(np.int64), extras, mu=pm.math.exp(eta))
        elif family == "negative-binomial":
            alpha = scale_prior("alpha", shapes["alpha"], is_sd=False)
            counts = y.astype(np.int64)
            observe(pm.NegativeBinomial, counts, extras, mu=pm.math.exp(eta), alpha=alpha)
        else:
            sigma = scale_prior("sigma", shapes["sigma"])
            nu = truncated_prior("nu", shapes["nu"], LEAST_NU)
            observe(pm.StudentT, y, extras, nu=nu, mu=eta, sigma=sigma)
    return model


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("glm")
