"""Counts of events in PyMC.

    rate ~ Gamma(a, b)                     b is a rate, not a scale
    events ~ Poisson(periods * rate)       or the total exposure times the rate

Run `python models/poisson.py --counts 2,0,3 --seed 1` to sample it.
"""

from collections.abc import Sequence

import pymc as pm
from numpy.typing import ArrayLike


def poisson_model(events: int, periods: float, a: float, b: float) -> pm.Model:
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha=a, beta=b)
        expected = pm.Data("periods", float(periods)) * rate
        pm.Poisson("events", mu=expected, observed=pm.Data("events_seen", events))
    return model


def arms_model(
    arms: Sequence[str], events: ArrayLike, periods: ArrayLike, a: float, b: float
) -> pm.Model:
    """An A/B test: the same, once for each arm."""
    with pm.Model(coords={"arm": arms}) as model:
        rate = pm.Gamma("rate", alpha=a, beta=b, dims="arm")
        expected = pm.Data("periods", periods, dims="arm") * rate
        pm.Poisson(
            "events", mu=expected, observed=pm.Data("events_seen", events, dims="arm"), dims="arm"
        )
    return model


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("poisson")
