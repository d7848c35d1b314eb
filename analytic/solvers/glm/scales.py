"""A regression's positive unknowns: its family's shapes, and the spread of its groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions.scale_priors import ScalePrior, scale_prior
from bayeszoo.analytic.solvers.distributions.transforms import Transform, onto
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array


@dataclass(frozen=True, eq=False)
class Scale:
    """One of them, under a proper prior that is cut off below `floor`, or a `known` one.

    Its coordinate is t = log(value - floor).
    """

    name: str
    prior: Prior
    floor: float = 0.0
    is_sd: bool = True

    @property
    def is_known(self) -> bool:
        return self.prior.family == "known"

    @cached_property
    def density(self) -> ScalePrior:
        return scale_prior(self.prior, is_sd=self.is_sd)

    @cached_property
    def transform(self) -> Transform:
        return onto(self.floor, math.inf)

    @cached_property
    def kept(self) -> float:
        """The prior's mass above the floor."""
        match self.prior.family if self.floor else None, self.prior.parameters:
            case None, _:
                return 1.0
            case "gamma", (shape, rate):
                return float(special.gammaincc(shape, rate * self.floor))
            case "exponential", (rate,):
                return math.exp(-rate * self.floor)
            case "lognormal", (mean, sd):
                return float(special.ndtr((mean - math.log(self.floor)) / sd))
        raise ValueError(f"{self.prior} cannot be cut off.")

    def log_prior(self, t: Array) -> Array:
        """The log density of the value."""
        log_value = np.logaddexp(t, math.log(self.floor)) if self.floor else t
        return self.density.log_density(log_value) - math.log(self.kept)

    def quantile(self, share: float) -> float:
        """The coordinate below which the prior has this share."""
        log_value = float(self.density.log_quantile(1 - self.kept * (1 - share)))
        value = math.exp(np.clip(log_value, -345, 345))
        return math.log(max(value - self.floor, 1e-12 * self.floor))

    def draw(self, rng: np.random.Generator) -> float:
        if self.is_known:
            return self.prior.parameters[0]
        return self.floor + math.exp(self.quantile(rng.random()))


def values_at(scales: Sequence[Scale], t: Array) -> list[Array]:
    """Each one's value, shaped (point, 1), from the coordinates of those that are not known."""
    columns = iter(t.T[..., None])
    return [
        np.full((len(t), 1), scale.prior.parameters[0])
        if scale.is_known
        else scale.transform.value(next(columns))
        for scale in scales
    ]
