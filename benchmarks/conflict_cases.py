"""Healthy fits of each model that has an MLE: data from its own prior, or under its defaults."""

import numpy as np
import pandas as pd

import bayeszoo as bz
from bayeszoo.zoo.contract import HasMLE
from bayeszoo.zoo.registry import model_class, model_names


def with_an_mle():
    return [name for name in model_names() if issubclass(model_class(name), HasMLE)]


def from_its_prior(name, rng):
    """Here the prior is right, so any note is a false alarm."""
    model = model_class(name).example()
    if name == "joint":
        model = bz.Joint(bz.LearnedNetwork.bundled.path)
    return model.with_observations(model.simulate(rng)[1])


def _rows(rng):
    n, width = int(rng.choice([12, 30, 100, 1000])), int(rng.integers(1, 5))
    mixing = np.eye(width) + rng.normal(0, 0.5, (width, width))
    z = rng.normal(size=(n, width)) @ mixing
    group = np.resize(np.arange(rng.integers(3, 7)), n)
    signal = z @ rng.normal(0, 0.7, width) + rng.normal(0, 0.5, group.max() + 1)[group]
    units, origins = 10 ** rng.uniform(-3, 3, width + 1), rng.choice([0, 3, 100], width + 1)
    rows = pd.DataFrame((z + origins[1:]) * units[1:], columns=[f"x{j}" for j in range(width)])
    y = (signal + rng.normal(0, 10 ** rng.uniform(-1, 0.5), n) + origins[0]) * units[0]
    won = rng.random(n) < 1 / (1 + np.exp(-signal))
    won[:2] = False, True
    terms = " + ".join(rows.columns)
    rows["count"] = rng.poisson(np.exp(signal.clip(max=8) + rng.uniform(0, 3)))
    return rows.assign(y=y, won=won, g=[f"g{each}" for each in group]), terms


DEFAULTS = {
    "coin": lambda rows, terms: bz.Coin.read(rows, "won"),
    "die": lambda rows, terms: bz.Die.read(rows, "g"),
    "linear": lambda rows, terms: bz.Linear(f"y ~ {terms} + g", rows),
    "linear, with groups": lambda rows, terms: bz.Linear(f"y ~ {terms} + (1 | g)", rows),
    "glm": lambda rows, terms: bz.GLM(f"count ~ {terms}", rows, family="negative-binomial"),
    "logistic": lambda rows, terms: bz.Logistic(f"won ~ {terms}", rows),
    "gda": lambda rows, terms: bz.GDA(f"won ~ {terms}", rows),
    "naive-bayes": lambda rows, terms: bz.NaiveBayes(f"won ~ {terms} + g", rows),
    "learned-network": lambda rows, terms: bz.LearnedNetwork("g -> won", rows),
    "hierarchical-binomial": lambda rows, terms: bz.HierarchicalBinomial(rows.won, groups=rows.g),
    "gp": lambda rows, terms: bz.GP("y ~ x0", rows[:30]),
}


def under_its_defaults(name, rng):
    """Ordinary data, in any units and at any origin."""
    return DEFAULTS[name](*_rows(rng))
