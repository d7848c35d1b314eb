"""Priors on the spreads and correlations of group effects, as users write them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.priors import Prior, parse_prior, parse_scale
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design, Grouping
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.formula.syntax import INTERCEPT, quoted
from bayeszoo.io.saved import Saved
from bayeszoo.specs.mixed import Spreads, Varying
from bayeszoo.zoo.regression.higher_order import rounded
from bayeszoo.zoo.regression.weight_priors import WeightPriors, named_priors, plain_name

_LARGEST = 1e100
_ETAS = (0.5, 1e6)  # under a half, too much of the prior rounds to a correlation of 1


@dataclass(frozen=True)
class GivenSpreads:
    """The priors that were given, by `tau`, `tau_g`, `tau_g[x]`, `rho` or `rho_g`."""

    by_name: Mapping[str, Prior]

    def taus(self, grouping: Grouping) -> list[Prior | None]:
        """The most specific for each effect."""
        name, given = f"tau_{grouping.name}", self.by_name.get
        return [given(f"{name}[{e}]") or given(name) or given("tau") for e in grouping.effects]

    def are_whole(self, design: Design) -> bool:
        """Whether every spread has one."""
        return all(all(self.taus(grouping)) for grouping in design.groupings)

    def as_given(self, design: Design) -> tuple[Spreads, ...]:
        """Where they `are_whole`, so that no default needs the rows."""
        ones = ((each, np.ones(len(each.effects))) for each in design.groupings)
        return tuple(self.resolve(each, 1.0, x, x) for each, x in ones)

    def resolve(self, grouping: Grouping, width: float, means: Array, sds: Array) -> Spreads:
        """With defaults for the rest, from the means and sds of the effects' columns.

        An effect of one prior scale moves the prediction by `width` for one sd of its column.
        """
        sizes = np.hypot(means, sds)
        sizes[sizes == 0] = 1.0
        varies = sds > 1e-14 * sizes
        scales = width / sizes
        if INTERCEPT in grouping.effects:
            scales[varies] = width / sds[varies]
            # A group's intercept is its line's height at 0, which may lie far from the data.
            scales[grouping.effects.index(INTERCEPT)] *= math.hypot(1, *means[varies] / sds[varies])
        pairs = zip(self.taus(grouping), scales, strict=True)
        taus = tuple(tau or Prior("halfnormal", (rounded(scale),)) for tau, scale in pairs)
        lkj = self.by_name.get(f"rho_{grouping.name}") or self.by_name.get("rho")
        is_correlated = len(grouping.sets) < len(grouping.effects)
        return Spreads(taus, lkj.parameters[0] if lkj and is_correlated else 1.0)


def split_spreads(priors: WeightPriors, design: Design) -> tuple[list[str], GivenSpreads]:
    """The priors that are on anything else, as texts, and those on the spreads."""
    known = {plain_name(name): name for name in _names(design.groupings)}
    weights = set(map(plain_name, (*design.names, *design.terms)))
    rest: list[str] = []
    given: dict[str, Prior] = {}
    for written, text in named_priors(priors):
        plain, start = plain_name(written), str(text).partition("=")[0]
        if not written and plain_name(start) in known.keys() - weights:
            written, plain, text = start, plain_name(start), str(text).partition("=")[2]
        if plain == "tau" and plain not in weights and not design.groupings:
            raise InputError(
                "tau is a spread of groups, and the formula has no term such as (1 | g)."
            )
        if plain in weights or not (plain in known or plain.startswith(("tau_", "rho_"))):
            rest.append(f"{written}={text}" if written else str(text))
            continue
        if plain not in known:
            raise unknown("spread", written.strip(), known.values(), "to give a prior to")
        name, prior = known[plain], _parsed(known[plain], text)
        if given.setdefault(name, prior) != prior:
            raise InputError(f"{name} is given two priors, {given[name]} and {prior}.")
    return rest, GivenSpreads(given)


def spread_texts(design: Design, priors: Sequence[Spreads]) -> dict[str, str]:
    """Resolved priors by quantity. Each `key=value` can be pasted back as a `--prior`."""
    texts = {}
    for grouping, prior in zip(design.groupings, priors, strict=True):
        for effect, tau in zip(grouping.effects, prior.taus, strict=True):
            texts[f"tau_{grouping.name}[{effect}]"] = str(tau)
        if len(grouping.sets) < len(grouping.effects):
            texts[f"rho_{grouping.name}"] = str(Prior("lkj", (prior.eta,)))
    return texts


def spreads_state(design: Design, priors: Sequence[Spreads]) -> dict[str, Any]:
    return {"spread_priors": spread_texts(design, priors)}


def spreads_from_state(state: Saved, design: Design) -> tuple[Spreads, ...]:
    saved = state.part("spread_priors")
    rest, given = split_spreads({name: saved.text(name) for name in saved}, design)
    if rest or not given.are_whole(design):
        raise InputError("the priors of the spreads do not match the formula")
    return given.as_given(design)


def varying(grouping: Grouping, groups: Groups, prior: Spreads) -> Varying:
    return Varying(grouping.name, grouping.effects, grouping.sets, groups.names, prior)


def check_several(grouping: Grouping, groups: Groups) -> None:
    """A part of a larger fit may have one group, so this is for when an answer is wanted."""
    if len(groups) < 2:
        factor = ":".join(map(quoted, grouping.columns))
        raise InputError(
            f"{grouping.name} has only one group, {groups.names[0]!r}, so nothing can be learnt of "
            f"how groups differ. Leave out the term (... | {factor})."
        )


def _names(groupings: Sequence[Grouping]) -> list[str]:
    names = ["tau"] * bool(groupings)
    for each in groupings:
        names += [f"tau_{each.name}", *(f"tau_{each.name}[{effect}]" for effect in each.effects)]
        names += ["rho", f"rho_{each.name}"] * (len(each.sets) < len(each.effects))
    return names


def _parsed(name: str, text: str | Prior) -> Prior:
    if name.startswith("tau"):
        return parse_scale(name, text, _LARGEST, without=("known", "jeffreys"))
    prior = parse_prior(text, {"lkj": ("eta",)})
    if not _ETAS[0] <= prior.parameters[0] <= _ETAS[1]:
        raise InputError(f"In the prior {prior}, eta must lie between {_ETAS[0]} and 1e6.")
    return prior
