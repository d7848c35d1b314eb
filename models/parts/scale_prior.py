"""A prior on a scale, under any name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import log

from bayeszoo.core.priors import Prior

_FAMILIES: dict[str, tuple[Any, ...]] = {
    "halfnormal": (pm.HalfNormal, "sigma"),
    "halfcauchy": (pm.HalfCauchy, "beta"),
    "halft": (pm.HalfStudentT, "nu", "sigma"),
    "exponential": (pm.Exponential, "lam"),
    "lognormal": (pm.LogNormal, "mu", "sigma"),
    "gamma": (pm.Gamma, "alpha", "beta"),
    "invgamma": (pm.InverseGamma, "alpha", "beta"),
}


def scale_prior(name: str, prior: Prior, *, is_sd: bool = True) -> pt.TensorVariable:
    """One of `SCALE_FAMILIES`, or `known`. If it `is_sd`, `invgamma` is the prior of its square."""
    # A default prior is scaled from the data. Held as data, it needs no fresh compiling.
    numbers = [pm.Data(f"{name}_{i}", np.float64(x)) for i, x in enumerate(prior.parameters)]
    if prior.family == "known":
        return numbers[0]
    if prior.parameters:
        kind, arguments, settings = _distribution(prior.family, numbers, is_sd)
        moved = {"default_transform": log} if kind is pm.CustomDist else {}
        return kind(name, *arguments, **settings, **moved)
    scale = pm.HalfFlat(name)
    if prior.family == "jeffreys":
        pm.Potential(f"{name}_prior", -pt.log(scale))
    return scale


def truncated_prior(name: str, prior: Prior, lower: float) -> pt.TensorVariable:
    """A proper prior that is cut off below `lower`, or a `known` value."""
    if prior.family == "known":
        return scale_prior(name, prior)
    kind, _, settings = _distribution(prior.family, list(map(np.float64, prior.parameters)), False)
    return pm.Truncated(name, kind.dist(**settings), lower=lower)


def scale_priors(name: str, priors: Sequence[Prior], dims: Sequence[str]) -> pt.TensorVariable:
    """A vector of sds, each under a proper prior or a flat one."""
    (family, *others) = {prior.family for prior in priors}
    if not others and family not in ("flat", "invgamma"):
        columns = np.array([prior.parameters for prior in priors], float).T
        numbers = [pm.Data(f"{name}_{i}", column, dims=dims) for i, column in enumerate(columns)]
        kind, arguments, settings = _distribution(family, numbers, True)
        return kind(name, *arguments, **settings, dims=dims)
    scales = pm.HalfFlat(name, dims=dims)
    for i, prior in enumerate(priors):
        if prior.parameters:
            numbers = list(map(np.float64, prior.parameters))
            kind, arguments, settings = _distribution(prior.family, numbers, True)
            density = pm.logp(kind.dist(*arguments, **settings), scales[i], warn_rvs=False)
            pm.Potential(f"{name}_prior_{i}", density)
    return scales


def _distribution(family: str, numbers: Sequence[Any], is_sd: bool) -> tuple[Any, Any, Any]:
    """PyMC's class, with its arguments by position and by name."""
    if family == "invgamma" and is_sd:  # a prior on the square, though the sd is the free variable
        return pm.CustomDist, numbers, {"dist": _root_of_inverse_gamma}
    kind, *names = _FAMILIES[family]
    return kind, (), dict(zip(names, numbers, strict=True))


def _root_of_inverse_gamma(a: Any, b: Any, size: Any) -> pt.TensorVariable:
    return pt.sqrt(pm.InverseGamma.dist(alpha=a, beta=b, size=size))
