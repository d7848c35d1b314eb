"""Small regressions of every family, simulated from the models themselves."""

import numpy as np
import pandas as pd
from scipy import special

import bayeszoo as bz


def simulated(family, seed, rows=24, groups=0):
    """`y` follows `x`, the offset `o` and any groups `g`. `k` can weigh the rows."""
    rng = np.random.default_rng(seed)
    x, o, g = rng.normal(size=rows), rng.uniform(-0.5, 0.5, rows), np.arange(rows) % (groups or 4)
    eta = 0.7 + 0.6 * x + o + bool(groups) * rng.normal(0, 0.7, groups or 4)[g]
    y = {
        "normal": lambda: rng.normal(eta, 0.5),
        "student-t": lambda: eta + 0.5 * rng.standard_t(4, rows),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative-binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        "binomial": lambda: rng.binomial(1, special.expit(eta)),
    }[family]()
    labels = {"g": [f"g{i}" for i in g], "h": [f"h{i}" for i in rng.integers(0, 4, rows)]}
    return pd.DataFrame({"y": y, "x": x, "o": o, "k": rng.integers(1, 4, rows), **labels})


def fit(family, formula, table, **options):
    """Under proper priors that no row has a say in."""
    options.setdefault("prior", ["normal(0, 2)", *["tau=halfnormal(1)"] * ("|" in formula)])
    if family == "normal":
        return bz.Linear(formula, table, **{"noise": "halfnormal(2)"} | options)
    if family == "binomial":
        return bz.Logistic(formula, table, **options)
    own = {"student-t": {"noise": "halfnormal(2)"}}.get(family, {})
    return bz.GLM(formula, table, family=family, **own | options)
