"""Rivals as a command line names them: `y ~ x`, `student-t`, or `student-t: y ~ x`."""

import re
from collections.abc import Sequence
from typing import Any

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.design import Design
from bayeszoo.data.streaming import first_chunk
from bayeszoo.zoo.checks.alignment import naming
from bayeszoo.zoo.checks.outcomes import FAMILIES
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.registry import command_of
from bayeszoo.zoo.regression.designs import design_for
from bayeszoo.zoo.regression.options import formula_of
from bayeszoo.zoo.regression.weight_priors import weight_priors
from bayeszoo.zoo.table_options import keywords

_MODELS = dict.fromkeys(FAMILIES, "glm") | {"normal": "linear", "binomial": "logistic", "gp": "gp"}
_SYNONYMS = {"linear": "normal", "gaussian": "normal", "logistic": "binomial"}
_NAMED = re.compile(r"(.*)=\s*([A-Za-z][\w-]*\s*(?:\([^()=]*\))?|[-+.\deE]+)\s*", re.DOTALL)

type Spec = tuple[str, dict[str, Any]]
"""A family, and the options in which the model differs from the command line's."""


def first_priors(name: str, file: str, options: Options) -> list[str]:
    return _shared_priors(_specs(name, options), file, options)[0]


def rivals_of(name: str, options: Options) -> list[Model[Any]]:
    if "formula" not in options:
        raise InputError("--against needs --formula and the priors, and not --like.")
    file, specs = options["file"], _specs(name, options)
    models = []
    priors = _shared_priors(specs, file, options)[1:]
    for text, (family, own), prior in zip(options["against"], specs[1:], priors, strict=True):
        command = command_of(_MODELS[family])
        keys = {each.key for each in command.options if not each.verbs or each.key == "laplace"}
        keys -= set() if family == "binomial" else {"success"}
        given = {**options, "prior": prior, "family": family, **own}
        if family == "student-t" and options.get("noise"):
            given["prior"] = [*prior, f"sigma={options['noise']}"]
        if "weights" in given and "weights" not in keys:
            raise InputError(f"The rival {family} takes no row weights.")
        with naming(text):
            models.append(
                command.read(file, keywords({k: v for k, v in given.items() if v}, *keys))
            )
    return models


def rival_labels(name: str, options: Options, labels: Sequence[str]) -> list[str]:
    """`labels`, but that a rival with another kernel goes by that."""
    specs = _specs(name, options)
    if not any("kernel" in own for _, own in specs):
        return list(labels)
    named = [
        re.sub(r" \(\d+\)$", "", label)
        + f", kernel {own.get('kernel', options.get('kernel', 'rbf'))}" * (family == "gp")
        for (family, own), label in zip(specs, labels, strict=True)
    ]
    return named if len(set(named)) == len(named) else list(labels)


def _specs(name: str, options: Options) -> list[Spec]:
    """The first model's, and then each rival's."""
    family = _family(options.get("family", name)) or name
    formula = formula_of(options)
    return [
        (family, {"formula": formula}),
        *(_spec(text, family, formula) for text in options["against"]),
    ]


def _spec(text: str, family: str, formula: str) -> Spec:
    head, colon, rest = text.partition(":")
    if named := _family(head):
        family, text = named, rest
    elif colon and "~" in rest and re.fullmatch(r"[\w\s-]+", head):
        raise unknown("family", head.strip(), _MODELS, "for a rival")
    elif "~" not in text and family != "gp":
        error = unknown("family", text.strip(), _MODELS)
        raise InputError(
            f"A rival is a formula, a family, or both, as in 'student-t: y ~ x'. {error}"
        )
    if family == "gp" and text.strip() and "~" not in text:
        return family, {"formula": formula, "kernel": text.strip()}
    return family, {"formula": text.strip() or formula}


def _family(word: str) -> str | None:
    plain = re.sub(r"[\s_-]", "", word.lower())
    names = {name.replace("-", ""): name for name in _MODELS} | _SYNONYMS
    return names.get(plain)


def _shared_priors(specs: Sequence[Spec], file: str, options: Options) -> list[list[str]]:
    """For each model, the priors but those on what only the other models have."""
    given = options.get("prior") or ()
    texts = [given] if isinstance(given, str) else list(given)
    names = {text: named[1].strip() for text in texts if (named := _NAMED.fullmatch(text))}
    if not names:
        return [texts] * len(specs)
    first = first_chunk(file, options)
    designs = [design_for(own["formula"], first, file, options) for _, own in specs]
    suiting = [
        {text for text, name in names.items() if _has(name, family, design)}
        for (family, _), design in zip(specs, designs, strict=True)
    ]
    usable = set().union(*suiting)
    return [[text for text in texts if text in own or text not in usable] for own in suiting]


def _has(name: str, family: str, design: Design) -> bool:
    if family in FAMILIES and name in FAMILIES[family].parameters:
        return True
    for grouping in design.groupings:
        taus = [f"tau_{grouping.name}[{effect}]" for effect in grouping.effects]
        rhos = ["rho", f"rho_{grouping.name}"] * (max(map(len, grouping.sets)) > 1)
        if name in ("tau", f"tau_{grouping.name}", *taus, *rhos):
            return True
    try:
        weight_priors({name: "flat"}, design)
    except InputError:
        return False
    return True
