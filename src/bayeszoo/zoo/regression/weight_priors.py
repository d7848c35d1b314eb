"""Priors on a regression's weights, as users write them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.priors import Families, Prior, parse_prior
from bayeszoo.data.formula.design import Design

type WeightPriors = str | Prior | Iterable[str | Prior] | Mapping[str, str | Prior] | None
"""`"normal(0, 10)"` for every weight, `"x=normal(0, 1)"` for one, a list of those, or a dict."""

WEIGHT_FAMILIES: Families = {"normal": ("mean", "sd"), "flat": (), "conjugate": ("mean", "k")}
_SCALES = (1e-150, 1e150)  # their squares and inverse squares must be floats


def weight_priors(
    priors: WeightPriors, design: Design, families: Families = WEIGHT_FAMILIES
) -> tuple[Prior | None, ...]:
    """One prior for each column of the design, or None where the default is left to apply.

    A prior for one weight (`g[b]=...`) beats one for its term (`g=...`), which beats one for all,
    in whatever order they come.
    """
    given: dict[tuple[int, str], Prior] = {}
    for name, text in named_priors(priors):
        prior = parse_prior(text, families)
        if prior.parameters and not _SCALES[0] <= prior.parameters[-1] <= _SCALES[1]:
            raise InputError(f"The scale of {prior} must lie between 1e-150 and 1e150.")
        target = _target(name, design)
        if given.setdefault(target, prior) != prior:
            raise InputError(
                f"{target[1] or 'Every weight'} is given two priors, {given[target]} and {prior}. "
                f"To set one weight's, write '{design.names[-1]}={prior}'."
            )
    return tuple(
        given.get((2, name)) or given.get((1, term)) or given.get((0, ""))
        for name, term in zip(design.names, design.terms, strict=True)
    )


def prior_texts(priors: Sequence[Prior], design: Design) -> dict[str, str]:
    """Resolved priors by quantity. Each `key=value` can be pasted back as a `--prior`."""
    if len(set(priors)) == 1 and len(priors) > 1 and "w" not in design.terms:
        return {"w": str(priors[0])}
    return {f"w[{name}]": str(prior) for name, prior in zip(design.names, priors, strict=True)}


def named_priors(priors: WeightPriors) -> list[tuple[str, str | Prior]]:
    """Each prior with the name that it is given for, which is empty if there is none."""
    if priors is None:
        return []
    if isinstance(priors, Mapping):
        return [(str(name), prior) for name, prior in priors.items()]
    texts = [priors] if isinstance(priors, str | Prior) else priors
    if not isinstance(texts, Iterable):
        raise InputError(f"The prior must be text such as 'normal(0, 10)', not {priors!r}.")
    pairs: list[tuple[str, str | Prior]] = []
    for text in texts:
        # A weight's name may hold "=" too, so the split comes before the prior's own name.
        named = re.fullmatch(
            r"(.*)=(\s*[A-Za-z][\w-]*\s*(?:\([^()=]*\))?\s*)", str(text), re.DOTALL
        )
        pairs.append((named[1], named[2]) if named else ("", text))
    return pairs


def _target(name: str, design: Design) -> tuple[int, str]:
    """How specific a name is, and the weight or term that it means."""
    name = name.strip()
    if not name:
        return 0, ""
    for written in (name.removeprefix("w[")[:-1] if name.startswith("w[") else name, name):
        for rank, choices in ((2, design.names), (1, design.terms)):
            if written in choices:
                return rank, written
            near = {choice for choice in choices if plain_name(choice) == plain_name(written)}
            if len(near) == 1:
                return rank, near.pop()
    if name == "w":
        return 0, ""
    raise unknown("weight", name, dict.fromkeys(design.names + design.terms), "to give a prior to")


def plain_name(name: str) -> str:
    return re.sub(r"[\s`]", "", name).replace('"', "'").replace("^", "**").casefold()
