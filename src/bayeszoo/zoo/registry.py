"""Every model's name, and where its entry lives. Listing them imports none."""

import pkgutil
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import unknown

if TYPE_CHECKING:
    from bayeszoo.zoo.command import Command
    from bayeszoo.zoo.entry import Entry

ENTRIES = {
    "coin": "counts.coin:Coin",
    "die": "counts.die:Die",
    "linear": "regression.linear.entry:Linear",
    "logistic": "regression.logistic.entry:Logistic",
    "network": "networks.network:Network",
    "banburismus": "banburismus.entry:Banburismus",
    "bnn": "neural.bnn.entry:BNN",
    "gda": "classifiers.gda:GDA",
    "glm": "regression.glm.entry:GLM",
    "gp": "gp.entry:GP",
    "hierarchical-binomial": "hierarchies.binomial:HierarchicalBinomial",
    "hierarchical-normal": "hierarchies.normal:HierarchicalNormal",
    "hlda": "topics.hlda:HLDA",
    "joint": "networks.joint:Joint",
    "lda": "topics.lda:LDA",
    "learned-network": "networks.learned_network:LearnedNetwork",
    "mixture": "mixtures.entry:Mixture",
    "naive-bayes": "classifiers.naive_bayes:NaiveBayes",
    "poisson": "counts.poisson:Poisson",
    "polls": "polls.entry:Polls",
    "vae": "neural.vae.entry:VAE",
}
LECTURE_MODELS = tuple(ENTRIES)[:5]
OWN_MODEL = "pymc"
"""What the verbs call a user's own PyMC model, which is no part of the zoo."""


def model_names() -> list[str]:
    return list(ENTRIES)


def model_class(name: str) -> "type[Entry[Any, Any, Any]]":
    return pkgutil.resolve_name(f"bayeszoo.zoo.{_place(name)}")


def command_of(name: str) -> "Command[Any]":
    """It stands in commands.py beside the entry, under the model's name in capitals."""
    folder = _place(name).rpartition(".")[0]
    return pkgutil.resolve_name(f"bayeszoo.zoo.{folder}.commands:{name.upper().replace('-', '_')}")


def _place(name: str) -> str:
    if name == OWN_MODEL:
        return "user.entry:UserModel"
    if name not in ENTRIES:
        raise unknown("model", name, ENTRIES)
    return ENTRIES[name]
