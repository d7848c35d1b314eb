"""Offsets, group effects and row weights in a generalised linear model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeszoo.core.quantities import Array
from bayeszoo.models.parts.group_effects import group_effects
from bayeszoo.models.parts.mixed_compressed import scored_effects
from bayeszoo.specs.glm import Extras


def shifted(eta: Any, extras: Extras) -> pt.TensorVariable:
    """X @ w, plus the offsets and the groups' effects."""
    if extras.working is None or not extras.groupings:
        effects = [group_effects(varying, centred=False) for varying, _, _ in extras.groupings]
    else:  # as in the linear mixed model that stands in for this one
        outcomes, precisions = extras.working
        roots = np.sqrt(precisions)
        weighted = [(each, group, Z * roots[:, None]) for each, group, Z in extras.groupings]
        effects = scored_effects(weighted, (outcomes - eta) * roots, 1.0)[0]
    for u, (_, group, Z) in zip(effects, extras.groupings, strict=True):
        eta = eta + (u[group] * Z).sum(axis=1)
    return eta if extras.offsets is None else eta + pm.Data("offset", extras.offsets, dims="row")


def observe(kind: Any, y: Array, extras: Extras, **parameters: Any) -> None:
    """The likelihood, in which a row counts as many times as its weight says."""
    seen = pm.Data("y_seen", y, dims="row")
    if extras.weights is None:
        kind("y", **parameters, observed=seen, dims="row")
    else:
        counts = pm.Data("row_weight", extras.weights, dims="row")
        pm.Potential("y", counts * pm.logp(kind.dist(**parameters), seen), dims="row")
