"""The log density of each prior that a user chose, at many draws, up to a constant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import SCALE_FAMILIES, Families, Prior, parse_prior
from bayeszoo.core.quantities import Array, Point
from bayeszoo.zoo.checks.rows import correlations_of, size_of
from bayeszoo.zoo.contract import Model, Regresses

_FAMILIES: Families = {
    **SCALE_FAMILIES,
    "normal": ("mean", "sd"),
    "conjugate": ("mean", "k"),
    "beta": ("a", "b"),
    "dirichlet": ("alpha", "..."),
    "lkj": ("eta",),
    "known": ("value",),
}


def are_stated(model: Model[Any]) -> bool:
    """Whether its priors are all plain ones on what it reports, and so need no PyMC."""
    try:
        priors = {name: _parsed(text) for name, text in model.priors.items()}
    except InputError:
        return False
    names = {name for each in model.quantities for name in (each.name, each.variable.name)}
    chosen = {name for name, prior in priors.items() if prior.family != "known"}
    return bool(chosen) and chosen <= names


def log_priors(model: Model[Any], draws: Point) -> Mapping[str, Array]:
    if not are_stated(model):
        from bayeszoo.zoo.checks.twin import Twin

        return Twin(model).log_priors(draws)
    size, found = size_of(draws), {}
    priors = {name: _parsed(text) for name, text in model.priors.items()}
    values = {v.name: draws[v.key] for v in model.variables if v.name in (*priors, "sigma")}
    values |= {q.name: q.of(draws) for q in model.quantities if q.name in priors}
    values |= {n: np.full(size, p.parameters[0]) for n, p in priors.items() if p.family == "known"}
    groupings = model.response().design.groupings if isinstance(model, Regresses) else ()
    for name, prior in priors.items():
        if prior.family == "lkj":
            grouping = next(each for each in groupings if name == f"rho_{each.name}")
            volume = np.linalg.slogdet(correlations_of(grouping, draws))[1]
            found[name] = (prior.parameters[0] - 1) * volume
        elif prior.family not in ("flat", "known"):
            x, sigma = values[name].reshape(size, -1), values.get("sigma", np.ones(size))
            found[name] = _log_density(name, prior, x, sigma[:, None]).sum(axis=1)
    return found


def _parsed(text: str) -> Prior:
    try:
        return Prior("known", (float(text),))
    except ValueError:
        return parse_prior(text, _FAMILIES)


def _log_density(name: str, prior: Prior, x: Array, sigma: Array) -> Array:
    match prior.family, prior.parameters:
        case "normal", (mean, sd):
            return -(((x - mean) / sd) ** 2) / 2
        case "conjugate", (mean, k):
            return -(((x - mean) / (k * sigma)) ** 2) / 2 - np.log(sigma)
        case "beta", (a, b):
            x = np.clip(x, 1e-300, 1 - 1e-16)
            return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x)
        case "dirichlet", alphas:
            return special.xlogy(np.subtract(alphas, 1), np.maximum(x, 1e-300))
    is_sd = name.startswith(("sigma", "tau"))
    return scale_prior(prior, is_sd=is_sd).log_density(np.log(np.maximum(x, 1e-300)))
