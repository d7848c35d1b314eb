"""Linear regression's priors: read as users write them, or scaled from the data."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeszoo.analytic.linear import Regression
from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.analytic.solvers.gaussian.statistics import LARGEST_VALUE, Statistics
from bayeszoo.analytic.solvers.gaussian.weights import LeastSquares
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import Prior, parse_scale
from bayeszoo.core.settings import setting
from bayeszoo.data.formula.design import Design
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.conflicts import Conflict, in_noise, in_weights
from bayeszoo.zoo.regression.higher_order import Orders, rounded
from bayeszoo.zoo.regression.weight_priors import WeightPriors, prior_texts, weight_priors

type Noise = str | float | Prior | None
"""A known sd, or a prior such as `"halfnormal(2)"`."""

_WIDTH = 2.5  # of a default prior, in sd of the outcome for one sd of the column


@dataclass(frozen=True)
class Priors:
    """One prior for each weight, and one for the noise, in which a known sd is `known(sd)`."""

    weights: tuple[Prior, ...]
    noise: Prior
    from_outcome: bool = field(default=False, compare=False)

    @classmethod
    def resolve(cls, prior: WeightPriors, noise: Noise, design: Design, data: Statistics) -> Self:
        """What the user gave, with defaults for the rest."""
        if not data.n:
            raise InputError("There are no complete rows to fit.")
        given, given_noise = given_priors(prior, noise, design)
        if all(given) and given_noise:
            return cls(tuple(filter(None, given)), given_noise)
        defaults, default_noise = _defaults(data, design)
        weights = tuple(one or default for one, default in zip(given, defaults, strict=True))
        return cls(weights, given_noise or default_noise, from_outcome=True)

    def texts(self, design: Design) -> dict[str, str]:
        return prior_texts(self.weights, design) | {"sigma": str(self.noise)}

    def check_comparable(self) -> None:
        """Refuse priors under which a Bayes factor means nothing."""
        if not all(prior.parameters for prior in (*self.weights, self.noise)):
            cause = "a flat or Jeffreys prior has no evidence"
        elif self.from_outcome:
            cause = "priors scaled from the outcome, as the defaults are, count the data twice"
        else:
            return
        raise InputError(
            f"There is no Bayes factor, because {cause}. Give proper priors of your own with "
            f"{setting('prior')} and {setting('noise')}, or compare by leave-one-out."
        )

    def state(self) -> dict[str, Any]:
        return {
            "weight_priors": [str(prior) for prior in self.weights],
            "noise": str(self.noise),
            "scaled_from_outcome": self.from_outcome,
        }

    @classmethod
    def from_state(cls, state: Saved, design: Design) -> Self:
        names = [f"w[{name}]" for name in design.names]
        weights = weight_priors(dict(zip(names, state.texts("weight_priors"), strict=True)), design)
        noise = parse_noise(state.text("noise"))
        return cls(tuple(filter(None, weights)), noise, state.switch("scaled_from_outcome"))


def given_priors(
    prior: WeightPriors, noise: Noise, design: Design
) -> tuple[tuple[Prior | None, ...], Prior | None]:
    """The priors that were given. The noise's may come among the weights', as `sigma=...`."""
    if isinstance(prior, Mapping):
        prior = [f"{name}={text}" for name, text in prior.items()]
    noises = set() if noise is None else {parse_noise(noise)}
    if "sigma" not in design.terms and isinstance(prior, Iterable):
        texts = [prior] if isinstance(prior, str) else [str(text) for text in prior]
        prior = [text for text in texts if not re.match(r"\s*sigma\s*=", text)]
        noises |= {parse_noise(text.split("=", 1)[1]) for text in set(texts) - set(prior)}
    if len(noises) > 1:
        raise InputError(f"sigma is given two priors. Give one, with {setting('noise')}.")
    return weight_priors(prior, design), next(iter(noises), None)


def parse_noise(noise: Noise) -> Prior:
    return parse_scale("The noise", noise, LARGEST_VALUE)


def _defaults(data: Statistics, design: Design) -> tuple[list[Prior], Prior]:
    """Wide enough for any column to explain all of the outcome, in whatever units they come."""
    sizes = np.hypot(data.means, data.sds)
    sizes[sizes == 0] = 1.0
    varies = data.sds > 1e-14 * sizes
    spreads = np.where(varies, data.sds, sizes)
    # The intercept is the line's height at 0, which may lie many sd away from the data.
    orders = Orders(design)
    reach = math.hypot(1, *(data.means / spreads)[:-1][varies[:-1] & ~orders.is_higher])
    means = np.zeros(len(sizes) - 1)
    if design.has_intercept:
        unit = spreads[-1]
        widths = unit / spreads[:-1]
        means[0], widths[0] = data.means[-1], unit * reach
        if abs(means[0]) < 1e-12 * unit:  # the mean of a centred outcome is rounding error
            means[0] = 0.0
    else:  # then any weight may have to do an intercept's work
        unit = sizes[-1]
        widths = unit * reach / sizes[:-1]
    root = data.triangle[1:, 1:-1] / math.sqrt(data.n)
    sds = orders.default_sds(_WIDTH * widths, _WIDTH * unit, data.means[:-1], root)
    weights = [Prior("normal", (rounded(m), sd)) for m, sd in zip(means, sds, strict=True)]
    return weights, Prior("exponential", (rounded(1 / unit),))


def conflicts_of(regression: Regression) -> list[Conflict]:
    """The priors against least squares, whose sigma is that of its own residuals."""
    fit, noise = LeastSquares(regression.data.rows), regression.noise
    freedom: float = regression.data.n - fit.rank
    found = in_noise("sigma", noise, fit.residual**2, freedom)
    sigma = fit.residual / math.sqrt(max(freedom, 1))
    if noise.family == "known" and not found:
        sigma, freedom = noise.parameters[0], math.inf
    if len(fit.dependent) or not sigma or not freedom:
        return found
    spread = sigma * solve_triangular(fit.triangle[:-1, :-1], np.eye(fit.rank))
    mean, sd = np.array([prior.parameters or (0.0, math.inf) for prior in regression.priors]).T
    sd *= [sigma if prior.family == "conjugate" else 1 for prior in regression.priors]
    scores = conflict.of_weights(mean, sd, fit.weights, spread, freedom)
    return in_weights(regression.names, regression.priors, scores, fit.weights) + found
