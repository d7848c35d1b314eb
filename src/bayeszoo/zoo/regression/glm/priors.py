"""A regression's priors: read as users write them, with defaults for the rest."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, FAMILIES, STUDENT_T, Observable
from bayeszoo.analytic.solvers.glm.likelihood import NormalPrior, Rows
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import SCALE_FAMILIES, Prior, parse_scale
from bayeszoo.data.formula.design import Design
from bayeszoo.io.saved import Saved
from bayeszoo.specs.glm import LEAST_NU
from bayeszoo.specs.mixed import Spreads
from bayeszoo.zoo.regression.glm.defaults import WIDTH, Sizes, default_weights
from bayeszoo.zoo.regression.higher_order import rounded
from bayeszoo.zoo.regression.mixed import spreads
from bayeszoo.zoo.regression.mixed.members import Members
from bayeszoo.zoo.regression.weight_priors import (
    WEIGHT_FAMILIES,
    WeightPriors,
    named_priors,
    prior_texts,
    weight_priors,
)

_OF_WEIGHTS = {family: WEIGHT_FAMILIES[family] for family in ("normal", "flat")}
_OF_NU = ("gamma", "exponential", "lognormal")
_LARGEST = {"sigma": 1e100, "alpha": 1e18, "nu": 1e6}
_SHAPE = re.compile(r"\s*(alpha|sigma|nu)\s*=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Priors:
    """On each weight, each of the family's shapes, and each grouping's spreads."""

    weights: tuple[Prior, ...]
    shapes: tuple[tuple[str, Prior], ...] = ()
    spreads: tuple[Spreads, ...] = ()
    from_outcome: bool = field(default=False, compare=False)

    @property
    def known(self) -> dict[str, float]:
        return {name: p.parameters[0] for name, p in self.shapes if p.family == "known"}

    def texts(self, design: Design) -> dict[str, str]:
        of_spreads = spreads.spread_texts(design, self.spreads)
        return prior_texts(self.weights, design) | of_spreads | self._shape_texts

    @property
    def _shape_texts(self) -> dict[str, str]:
        return {name: str(prior) for name, prior in self.shapes}

    def state(self, design: Design) -> dict[str, Any]:
        state: dict[str, Any] = {"weight_priors": [str(prior) for prior in self.weights]}
        if scales := spreads.spread_texts(design, self.spreads) | self._shape_texts:
            state["scale_priors"] = scales
        return state | ({"scaled_from_outcome": True} if self.from_outcome else {})

    @classmethod
    def from_state(cls, state: Saved, design: Design, family: Observable) -> Self:
        names = [f"w[{name}]" for name in design.names]
        texts = dict(zip(names, state.texts("weight_priors"), strict=True))
        scales = state.part("scale_priors") if "scale_priors" in state else Saved({})
        given = Given.of(texts | {name: scales.text(name) for name in scales}, design, family)
        if not (all(given.weights) and len(given.shapes) == len(family.shapes) and given.has_taus):
            raise InputError("its priors do not match its formula and family")
        return cls(
            tuple(filter(None, given.weights)),
            tuple((name, given.shapes[name]) for name in family.shapes),
            given.spreads.as_given(design),
            "scaled_from_outcome" in state and state.switch("scaled_from_outcome"),
        )


@dataclass(frozen=True)
class Given:
    """The priors that were given. They are read before the rows, so that a slip need not wait."""

    design: Design
    family: Observable
    weights: tuple[Prior | None, ...]
    shapes: Mapping[str, Prior]
    spreads: spreads.GivenSpreads

    @classmethod
    def of(cls, priors: WeightPriors, design: Design, family: Observable) -> Self:
        rest, shapes = _split_shapes(priors, design, family)
        rest, of_spreads = spreads.split_spreads(rest, design)
        for name, prior in of_spreads.by_name.items():
            if not prior.parameters:
                raise InputError(f"{name} needs a proper prior, such as halfnormal(1).")
        return cls(design, family, weight_priors(rest, design, _OF_WEIGHTS), shapes, of_spreads)

    @property
    def has_taus(self) -> bool:
        return self.spreads.are_whole(self.design)

    def resolved(
        self, sizes: Callable[[], Sizes], rows: Callable[[], Rows], members: Members | None = None
    ) -> Priors:
        design, family, has_weights = self.design, self.family, all(self.weights)
        weights: Sequence[Prior | None] = self.weights
        shapes, width = {"nu": Prior("gamma", (2.0, 0.1))}, WIDTH if family == BINOMIAL else 1.0
        if family == STUDENT_T:
            weights, shapes["sigma"] = _as_in_linear(design, rows())
            width = WIDTH / shapes["sigma"].parameters[0]
        elif not has_weights:
            weights = default_weights(design, family, sizes())
        if "alpha" in family.shapes:
            # It rules out only what is too near a Poisson to be told from one.
            mean = max(sizes().outcomes / sizes().n, 1.0)
            shapes["alpha"] = Prior("gamma", (0.5, rounded(0.05 / mean)))
        resolved = []
        for each, Z in zip(
            design.groupings, members.columns(design) if members else (), strict=True
        ):
            counts = rows().counted(rows().trials)
            means = np.average(Z, 0, counts)
            sds = np.sqrt(np.average(np.square(Z - means), 0, counts))
            resolved.append(self.spreads.resolve(each, width, means, sds))
        # The intercept's default is the only one of a count's weights that looks at the outcomes.
        looking = self.weights[: 1 if design.has_intercept and family.is_discrete else None]
        are_own = all(looking) and set(family.shapes) - {"nu"} <= self.shapes.keys()
        are_own &= family.is_discrete or self.has_taus
        return Priors(
            tuple(filter(None, map(_first, self.weights, weights))),
            tuple((name, self.shapes.get(name) or shapes[name]) for name in family.shapes),
            tuple(resolved),
            family != BINOMIAL and not are_own,
        )


def as_normal(priors: Sequence[Prior]) -> NormalPrior:
    mean, sd = np.array([prior.parameters or (0.0, math.inf) for prior in priors]).T
    return NormalPrior(mean, sd)


def _first(given: Prior | None, default: Prior | None) -> Prior | None:
    return given or default


def _as_in_linear(design: Design, rows: Rows) -> tuple[Sequence[Prior], Prior]:
    from bayeszoo.analytic.solvers.gaussian.statistics import Statistics
    from bayeszoo.zoo.regression.linear import priors

    y = rows.y - rows.eta(np.zeros(rows.width))
    found = priors.Priors.resolve(None, None, design, Statistics.of(rows.matrix(), y, rows.weights))
    return found.weights, found.noise


def _split_shapes(
    priors: WeightPriors, design: Design, family: Observable
) -> tuple[list[str], dict[str, Prior]]:
    """The priors that are on anything else, as texts, and those on the family's shapes."""
    rest: list[str] = []
    shapes: dict[str, Prior] = {}
    for written, given in named_priors(priors):
        text = f"{written}={given}" if written else str(given)
        name, prior = match.groups() if (match := _SHAPE.fullmatch(text)) else ("", "")
        # A column may have a shape's name.
        is_weight = name not in family.shapes or prior.strip().startswith(tuple(_OF_WEIGHTS))
        if not name or (name in design.terms and is_weight):
            rest.append(text)
        elif name not in family.shapes:
            owner = next(each for each in FAMILIES.values() if name in each.shapes)
            raise InputError(f"{name} belongs to the {owner.name} family, not to {family.name}.")
        elif shapes.setdefault(name, parsed := _shape_prior(name, prior.strip())) != parsed:
            raise InputError(f"{name} is given two priors, {shapes[name]} and {parsed}.")
    return rest, shapes


def _shape_prior(name: str, text: str) -> Prior:
    without = SCALE_FAMILIES.keys() - _OF_NU if name == "nu" else {"flat", "jeffreys"}
    if text.lower() in ("flat", "jeffreys"):
        raise InputError(f"{name} needs a proper prior, such as exponential(1), or a number.")
    prior = parse_scale(name, text, _LARGEST[name], without)
    if name == "nu" and prior.family == "known" and prior.parameters[0] < LEAST_NU:
        raise InputError(f"nu must be at least {LEAST_NU:g}, which is a Cauchy's, not {text}.")
    return prior
