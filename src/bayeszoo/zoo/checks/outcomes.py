"""The distribution of a regression's outcomes, at many draws and rows at once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from bayeszoo.core.quantities import Array

_LARGEST_LOG = 36.0  # NumPy draws no count whose mean is far past exp of this


@dataclass(frozen=True, eq=False)
class Outcomes(ABC):
    """`eta` is the linear predictor. `given` and `trials` broadcast against it."""

    eta: Array
    given: Mapping[str, Array]
    trials: Array
    parameters: ClassVar[tuple[str, ...]] = ()
    is_count: ClassVar[bool] = True

    @property
    @abstractmethod
    def mean(self) -> Array:
        """The expected outcome or, for Student's t, its centre."""

    @property
    @abstractmethod
    def scale(self) -> Array:
        """The sd or, for Student's t, sigma."""

    @property
    @abstractmethod
    def slope(self) -> Array:
        """Of the mean in `eta`."""

    @abstractmethod
    def log_density(self, y: Array) -> Array: ...

    @abstractmethod
    def deviance(self, y: Array) -> Array:
        """Twice what the log density falls short of its greatest value over `eta`."""

    @abstractmethod
    def tails(self, y: Array) -> tuple[Array, Array]:
        """The chances of an outcome strictly below `y`, and strictly above."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def curvature(self, y: Array) -> Array:
        """About the most that the log density bends in `eta`, where it is not far down."""


class Normal(Outcomes):
    parameters: ClassVar[tuple[str, ...]] = ("sigma",)
    is_count = False

    @property
    def mean(self) -> Array:
        return self.eta

    @property
    def scale(self) -> Array:
        return self.given["sigma"]

    @property
    def slope(self) -> Array:
        return np.ones_like(self.eta)

    def score(self, y: Array) -> Array:
        return (y - self.eta) / self.scale

    def log_density(self, y: Array) -> Array:
        return -self.deviance(y) / 2 - np.log(self.scale * math.sqrt(2 * math.pi))

    def deviance(self, y: Array) -> Array:
        return self.score(y) ** 2

    def tails(self, y: Array) -> tuple[Array, Array]:
        return special.ndtr(self.score(y)), special.ndtr(-self.score(y))

    def draw(self, rng: np.random.Generator) -> Array:
        return self.eta + self.scale * rng.standard_normal(self.eta.shape)

    def curvature(self, y: Array) -> Array:
        return np.ones_like(y) / self.scale**2


class StudentT(Normal):
    parameters = ("sigma", "nu")

    def log_density(self, y: Array) -> Array:
        nu = self.given["nu"]
        constant = special.betaln(nu / 2, 0.5) + np.log(self.scale * np.sqrt(nu))
        return -self.deviance(y) / 2 - constant

    def deviance(self, y: Array) -> Array:
        return (self.given["nu"] + 1) * np.log1p(self.score(y) ** 2 / self.given["nu"])

    def tails(self, y: Array) -> tuple[Array, Array]:
        score = self.score(y)
        far = special.stdtr(self.given["nu"], -abs(score))
        return np.where(score < 0, far, 1 - far), np.where(score < 0, 1 - far, far)

    def draw(self, rng: np.random.Generator) -> Array:
        return self.eta + self.scale * rng.standard_t(self.given["nu"], self.eta.shape)

    def curvature(self, y: Array) -> Array:
        return super().curvature(y) * (1 + 1 / self.given["nu"])


class Poisson(Outcomes):
    @property
    def mean(self) -> Array:
        return np.exp(np.minimum(self.eta, 300))

    @property
    def scale(self) -> Array:
        return np.sqrt(self.mean)

    @property
    def slope(self) -> Array:
        return self.mean

    def log_density(self, y: Array) -> Array:
        return y * self.eta - self.mean - special.gammaln(y + 1)

    def deviance(self, y: Array) -> Array:
        return 2 * (special.xlogy(y, y) - y * self.eta - y + self.mean)

    def tails(self, y: Array) -> tuple[Array, Array]:
        below = special.gammaincc(np.maximum(y, 1), self.mean)
        return np.where(y > 0, below, 0.0), special.gammainc(y + 1, self.mean)

    def draw(self, rng: np.random.Generator) -> Array:
        return rng.poisson(np.exp(np.minimum(self.eta, _LARGEST_LOG)))

    def curvature(self, y: Array) -> Array:
        return y + 1


class NegativeBinomial(Poisson):
    parameters = ("alpha",)

    @property
    def scale(self) -> Array:
        return np.sqrt(self.mean * (1 + self.mean / self.given["alpha"]))

    def _kernel(self, y: Array) -> Array:
        odds = self.eta - np.log(self.given["alpha"])
        return y * odds - (y + self.given["alpha"]) * np.logaddexp(0, odds)

    def log_density(self, y: Array) -> Array:
        alpha = self.given["alpha"]
        return self._kernel(y) - special.betaln(alpha, y + 1) - np.log(alpha + y)

    def deviance(self, y: Array) -> Array:
        alpha = self.given["alpha"]
        best = special.xlogy(y, y / (y + alpha)) - alpha * np.log1p(y / alpha)
        return 2 * (best - self._kernel(y))

    def tails(self, y: Array) -> tuple[Array, Array]:
        alpha = self.given["alpha"]
        odds = self.eta - np.log(alpha)
        below = special.betainc(alpha, np.maximum(y, 1), special.expit(-odds))
        return np.where(y > 0, below, 0.0), special.betainc(y + 1, alpha, special.expit(odds))

    def draw(self, rng: np.random.Generator) -> Array:
        rate = rng.gamma(self.given["alpha"], self.mean / self.given["alpha"])
        return rng.poisson(np.minimum(rate, math.exp(_LARGEST_LOG)))


class Binomial(Outcomes):
    @property
    def mean(self) -> Array:
        return self.trials * special.expit(self.eta)

    @property
    def scale(self) -> Array:
        return np.sqrt(self.slope)

    @property
    def slope(self) -> Array:
        return self.mean * special.expit(-self.eta)

    def _kernel(self, y: Array) -> Array:
        return y * self.eta - self.trials * np.logaddexp(0, self.eta)

    def log_density(self, y: Array) -> Array:
        n = self.trials
        return self._kernel(y) - special.betaln(y + 1, n - y + 1) - np.log(n + 1)

    def deviance(self, y: Array) -> Array:
        n = self.trials
        best = special.xlogy(y, y) + special.xlogy(n - y, n - y) - special.xlogy(n, n)
        return 2 * (best - self._kernel(y))

    def tails(self, y: Array) -> tuple[Array, Array]:
        n = self.trials
        below = special.betainc(n - y + 1, np.maximum(y, 1), special.expit(-self.eta))
        above = special.betainc(y + 1, np.maximum(n - y, 1), special.expit(self.eta))
        return np.where(y > 0, below, 0.0), np.where(y < n, above, 0.0)

    def draw(self, rng: np.random.Generator) -> Array:
        return rng.binomial(self.trials.astype(np.int64), special.expit(self.eta))

    def curvature(self, y: Array) -> Array:
        return np.minimum(self.trials / 4, np.minimum(y, self.trials - y) + 1) + 0 * y


FAMILIES: Mapping[str, type[Outcomes]] = {
    "normal": Normal,
    "student-t": StudentT,
    "poisson": Poisson,
    "negative-binomial": NegativeBinomial,
    "binomial": Binomial,
}
