"""The coin in PyMC.

    theta ~ Beta(a, b)
    heads ~ Binomial(flips, theta)

Run `python models/coin.py --heads 8 --tails 2 --seed 1` to sample it.
"""

from collections.abc import Sequence

import pymc as pm
from numpy.typing import ArrayLike


def coin_model(heads: int, tails: int, a: float, b: float) -> pm.Model:
    with pm.Model() as model:
        theta = pm.Beta("theta", alpha=a, beta=b)
        flips = pm.Data("flips", heads + tails)
        pm.Binomial("heads", n=flips, p=theta, observed=pm.Data("heads_seen", heads))
    return model


def arms_model(
    arms: Sequence[str], heads: ArrayLike, flips: ArrayLike, a: float, b: float
) -> pm.Model:
    """An A/B test: the same, once for each arm."""
    with pm.Model(coords={"arm": arms}) as model:
        theta = pm.Beta("theta", alpha=a, beta=b, dims="arm")
        n, seen = pm.Data("flips", flips, dims="arm"), pm.Data("heads_seen", heads, dims="arm")
        pm.Binomial("heads", n=n, p=theta, observed=seen, dims="arm")
    return model


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("coin")
