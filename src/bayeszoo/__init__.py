"""Bayesian models written twice, in PyMC and exactly, and a judge of whether they agree."""

import importlib
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import BayeszooError, DeclinedError, InputError, UnsupportedError

if TYPE_CHECKING:
    from bayeszoo import testing as testing
    from bayeszoo.api import calibrate, check, compare, density, exact, load, merge, sample, suite
    from bayeszoo.checking import effects, loo, predictive_checks, residuals, sensitivity
    from bayeszoo.zoo.banburismus.entry import Banburismus
    from bayeszoo.zoo.classifiers.gda import GDA
    from bayeszoo.zoo.classifiers.naive_bayes import NaiveBayes
    from bayeszoo.zoo.counts.coin import Coin
    from bayeszoo.zoo.counts.die import Die
    from bayeszoo.zoo.counts.poisson import Poisson
    from bayeszoo.zoo.gp.entry import GP
    from bayeszoo.zoo.hierarchies.binomial import HierarchicalBinomial
    from bayeszoo.zoo.hierarchies.normal import HierarchicalNormal
    from bayeszoo.zoo.mixtures.entry import Mixture
    from bayeszoo.zoo.networks.joint import Joint
    from bayeszoo.zoo.networks.learned_network import LearnedNetwork
    from bayeszoo.zoo.networks.network import Network
    from bayeszoo.zoo.neural.bnn.entry import BNN
    from bayeszoo.zoo.neural.vae.entry import VAE
    from bayeszoo.zoo.polls.entry import Polls
    from bayeszoo.zoo.regression.glm.entry import GLM
    from bayeszoo.zoo.regression.linear.entry import Linear
    from bayeszoo.zoo.regression.logistic.entry import Logistic
    from bayeszoo.zoo.topics.hlda import HLDA
    from bayeszoo.zoo.topics.lda import LDA

__version__ = "0.1.0"
__all__ = [
    "BNN",
    "GDA",
    "GLM",
    "GP",
    "HLDA",
    "LDA",
    "VAE",
    "Banburismus",
    "BayeszooError",
    "Coin",
    "DeclinedError",
    "Die",
    "HierarchicalBinomial",
    "HierarchicalNormal",
    "InputError",
    "Joint",
    "LearnedNetwork",
    "Linear",
    "Logistic",
    "Mixture",
    "NaiveBayes",
    "Network",
    "Poisson",
    "Polls",
    "UnsupportedError",
    "calibrate",
    "check",
    "compare",
    "density",
    "effects",
    "exact",
    "load",
    "loo",
    "merge",
    "predictive_checks",
    "residuals",
    "sample",
    "sensitivity",
    "suite",
]

if not TYPE_CHECKING:  # so that a type checker reports a misspelt name

    def __getattr__(name: str) -> Any:
        # Imports wait for first use, so that a small exact answer starts quickly.
        registry = importlib.import_module("bayeszoo.zoo.registry")
        for model, place in registry.ENTRIES.items():
            if place.endswith(f":{name}"):
                return registry.model_class(model)
        if name in ("effects", "loo", "predictive_checks", "residuals", "sensitivity"):
            return getattr(importlib.import_module("bayeszoo.checking"), name)
        if name in __all__:
            return getattr(importlib.import_module("bayeszoo.api"), name)
        if name == "testing":
            return importlib.import_module("bayeszoo.testing")
        raise AttributeError(f"module 'bayeszoo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
