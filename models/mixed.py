"""Linear regression with effects that vary by group, in PyMC.

    w     ~ as in linear.py, and so is sigma
    tau_k ~ a prior of its own, and rho ~ LKJ(eta)
    u_g   ~ Normal(0, Sigma), where Sigma = diag(tau) Corr(rho) diag(tau)
    y_i   ~ Normal(x_i . w + z_i . u_g(i), sigma)              with such a term for each grouping

Run `python models/mixed.py data.csv --formula "y ~ x + (x | g)" --seed 1` to sample it.
"""

from collections.abc import Sequence

import pymc as pm

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.linear import observe, weights_prior
from bayeszoo.models.parts.group_effects import group_effects
from bayeszoo.models.parts.scale_prior import scale_prior
from bayeszoo.specs.mixed import Varying


def mixed_model(
    X: Array,
    y: Array,
    names: Sequence[str],
    priors: Sequence[Prior],
    noise: Prior,
    groupings: Sequence[tuple[Varying, Array, Array]],
    offsets: Array | None = None,
    weights: Array | None = None,
) -> pm.Model:
    """Each grouping comes with every row's group, and the row's z."""
    with pm.Model(coords={"term": list(names)}) as model:
        sigma = scale_prior("sigma", noise)
        mean = pm.Data("X", X, dims=("row", "term")) @ weights_prior(priors, sigma)
        for varying, group, Z in groupings:
            u = group_effects(varying, centred=False)
            mean = mean + (u[group] * Z).sum(axis=1)
        observe(y, mean, sigma, offsets, weights)
    return model


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("linear")
