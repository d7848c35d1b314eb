"""Small regressions of every family, simulated from the models themselves."""

import numpy as np
import pandas as pd
from scipy import special

import bayeszoo as bz


def _line(table):
    return 0.7 + 0.6 * table.x + table.o


# The family that is fitted, the check that should fail, and the outcomes.
FAULTS = {
    "overdispersion": (
        "poisson", "spread", lambda t, rng: rng.poisson(rng.gamma(2, np.exp(_line(t)) / 2))
    ),
    "excess zeros": ("poisson", "zeros", lambda t, rng: t.y * (rng.random(len(t)) > 0.3)),
    "heavy tails": ("normal", "tails", lambda t, rng: _line(t) + rng.standard_t(3, len(t))),
    "skew": ("normal", "skew", lambda t, rng: _line(t) + rng.exponential(size=len(t))),
    "a curve": ("normal", "curvature", lambda t, _: t.y + 0.25 * t.x**2),
    "uneven noise": ("normal", "even spread", lambda t, rng: rng.normal(_line(t), np.exp(t.x / 2))),
}  # fmt: skip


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


def with_fault(table, fault, seed):
    return table.assign(y=FAULTS[fault][2](table, np.random.default_rng([seed, 1])))


def fit(family, formula, table, **options):
    """Under proper priors that no row has a say in."""
    scales = ["tau=halfnormal(1)"] * ("|" in formula)
    scales += ["sigma=halfnormal(2)"] * (family == "student-t")
    scales += ["alpha=gamma(2, 0.5)"] * (family == "negative-binomial")
    options.setdefault("prior", ["normal(0, 2)", *scales])
    if family == "normal":
        return bz.Linear(formula, table, **{"noise": "halfnormal(2)"} | options)
    if family == "binomial":
        return bz.Logistic(formula, table, **options)
    return bz.GLM(formula, table, family=family, **options)


def refitted(family, formula, table, places, **options):
    """Each row's log density given the others, and its error."""
    whole, found = fit(family, formula, table, **options), []
    for place in places:
        fewer = table.drop(index=place)
        if "weights" in options:
            fewer = table.assign(k=table.k - (table.index == place))
        part = fit(family, formula, fewer, **options)
        evidences = [each.exact().log_evidence + each.counting_constant for each in (whole, part)]
        error = whole.exact().log_evidence_error + part.exact().log_evidence_error
        found.append((evidences[0] - evidences[1], error))
    return np.transpose(found)
