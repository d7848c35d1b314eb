"""Random rows, and the models with sufficient statistics to fit to them."""

import numpy as np
import pandas as pd

from bayeszoo.zoo.registry import command_of

_LINEAR = {"formula": "y ~ x * group + I(x**2)"}
CASES = {
    "coin": ("coin", {"column": "flip", "prior": "beta(2, 0.5)"}),
    "coin with counts": ("coin", {"column": "flip", "count_column": "times"}),
    "die": ("die", {"column": "group", "count_column": "times", "prior": "dirichlet(0.3)"}),
    "linear, known noise": ("linear", _LINEAR | {"prior": ("normal(0, 10)",), "noise": "1.5"}),
    "linear, conjugate": (
        "linear",
        _LINEAR | {"prior": ("conjugate(0, 5)",), "noise": "invgamma(2, 2)"},
    ),
    "linear, defaults": ("linear", {"formula": "y ~ scale(date) + poly(x, 2) + group"}),
    "linear, groups": (
        "linear",
        {
            "formula": "y ~ x + (1 | site)",
            "prior": ("normal(0, 10)", "tau=halfnormal(1)"),
            "noise": "halfnormal(2)",
        },
    ),
    "joint": ("joint", {"columns": "flip,group", "count_column": "times"}),
    "learned network": ("learned-network", {"arcs": "group -> flip", "prior": "bdeu(2)"}),
}


def random_rows(rng, size=120):
    x, group = rng.normal(size=size), rng.permutation(np.resize(["a", "b", "b", "c"], size))
    return pd.DataFrame(
        {
            "x": x,
            "date": 1.7e9 + 86400 * rng.random(size),
            "group": group,
            "flip": rng.choice(["yes", "no"], size, p=[0.7, 0.3]),
            "times": rng.integers(0, 9, size),
            "y": 3 + 2 * x - (group == "b") + rng.normal(size=size),
            "site": [f"s{k}" for k in rng.integers(0, 30, size)],
        }
    )


def fit(case, source, **options):
    name, given = CASES[case]
    return command_of(name).model(source, given | options)


def assert_same_fit(one, other, tolerance=1e-9):
    """Summaries agree to `tolerance` posterior sd, and the log evidence relatively so."""
    assert one.n == other.n
    ours, theirs = one.exact().summary(), other.exact().summary()
    assert list(ours.index) == list(theirs.index)
    columns = ["mean", "sd", "lower", "upper"]
    gaps = (ours[columns] - theirs[columns]).abs().div(theirs["sd"], axis=0)
    assert gaps.to_numpy().max() <= tolerance
    evidence = other.exact().log_evidence
    assert abs(one.exact().log_evidence - evidence) <= tolerance * abs(evidence)
