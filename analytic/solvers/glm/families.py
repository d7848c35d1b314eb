"""How an outcome depends on its linear predictor, eta, and on any shapes such as `alpha`.

Rows lie along the last axis, and everything broadcasts. A log density is `constant + kernel`,
split so that neither cancels when counts or shapes are huge.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions.closed_forms import log_blend
from bayeszoo.core.quantities import Array

_HUGE = 1e6  # past this count, the quicker form of a kernel loses digits that matter
_MOST_DRAWN = 1e15


class Family(ABC):
    """Attributes
    ----------
    shapes
        The names of its positive parameters, in the order in which its methods take them.
    is_concave
        Whether the log density is concave in eta.
    pace
        The most that the log of its curvature changes when eta moves by 1.
    cost
        The work of its kernel, in rows of a logistic regression.
    """

    name: str
    shapes: tuple[str, ...] = ()
    is_concave = is_discrete = True
    pace = 1.0
    cost = 1.0

    def constant(self, y: Array, *shapes: Any) -> Array:
        return np.zeros(np.shape(y))

    @abstractmethod
    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array: ...

    @abstractmethod
    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        """The kernel, its slope in eta, and minus its second derivative."""

    def slope(self, y: Array, trials: Array, eta: Array) -> Array:
        return self.expansion(y, trials, eta)[1]

    def resists(self, y: Array, trials: Array) -> tuple[Array, Array]:
        """The rows whose density dies away as eta falls, and those where it does as eta rises."""
        return np.ones(len(y), bool), np.ones(len(y), bool)

    def working(self, y: Array, trials: Array) -> tuple[Array, Array]:
        """The eta that each row suggests by itself, and the precision of that."""
        return y, np.ones(len(y))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(self.name)


class Observable(Family):
    """A family that users can fit, and so predict from."""

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The inverse of the link."""

    @abstractmethod
    def cdf(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, trials: Array, eta: Array, *shapes: Any) -> Array: ...


class LeastSquares(Family):
    """A normal of sd 1. Fitted to `working` outcomes, it gives the others a start."""

    name, pace = "least squares", 0.0

    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        return -np.square(y - eta) / 2

    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        return self.kernel(y, trials, eta), y - eta, np.ones(eta.shape)


class Binomial(Observable):
    """Successes with the log odds eta. It is of the trials in order, so it has no coefficient."""

    name, cost = "binomial", 1.5

    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        rest = np.log1p(np.exp(-np.abs(eta)))
        return np.minimum(y * eta, (y - trials) * eta) - trials * rest

    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        # Both outcomes' chances come from the rarer one's odds, so neither cancels.
        size, is_likely = np.abs(eta), eta > 0
        odds = np.exp(-size)
        likelier = 1 / (1 + odds)
        surprises = np.where(is_likely, trials - y, y)
        residual = (surprises - odds * (trials - surprises)) * likelier
        kernel = -(trials * np.log1p(odds) + surprises * size)
        return kernel, np.where(is_likely, -residual, residual), trials * odds * likelier * likelier

    def slope(self, y: Array, trials: Array, eta: Array) -> Array:
        return y - trials * special.expit(eta)

    def resists(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return y > 0, y < trials

    def working(self, y: Array, trials: Array) -> tuple[Array, Array]:
        successes, failures = y + 0.5, trials - y + 0.5
        return np.log(successes / failures), trials * successes * failures / (trials + 1) ** 2

    def mean(self, eta: Array) -> Array:
        return special.expit(eta)

    def cdf(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        inner = special.betainc(np.maximum(trials - y, 1), np.maximum(y + 1, 1), self.mean(-eta))
        return np.where(y < 0, 0.0, np.where(y >= trials, 1.0, inner))

    def draw(self, rng: np.random.Generator, trials: Array, eta: Array, *shapes: Any) -> Array:
        return rng.binomial(trials.astype(np.int64), self.mean(eta))


class Poisson(Observable):
    """Counts with the mean exp(eta)."""

    name = "poisson"

    def constant(self, y: Array, *shapes: Any) -> Array:
        """The log density at the mean y."""
        count = np.maximum(y, 1)
        return (y > 0) * (-np.log(2 * math.pi * count) / 2 - _stirling_error(count))

    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        gap = eta - np.log(np.maximum(y, 1))
        if y.max(initial=0) < _HUGE:
            return y * gap + (y - np.exp(eta))
        return np.where(y > 0, y * (gap - np.expm1(gap)), -np.exp(eta))

    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        mean = np.exp(eta)
        return self.kernel(y, trials, eta), y - mean, mean

    def resists(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return y > 0, np.ones(len(y), bool)

    def working(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return np.log(y + 0.5), y + 0.5

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)

    def cdf(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        return (y >= 0) * special.gammaincc(np.maximum(y, 0) + 1, np.exp(eta.clip(max=700)))

    def draw(self, rng: np.random.Generator, trials: Array, eta: Array, *shapes: Any) -> Array:
        return rng.poisson(np.exp(eta.clip(max=math.log(_MOST_DRAWN))))


class NegativeBinomial(Poisson):
    """Counts with the mean mu = exp(eta) and the variance mu + mu² / alpha."""

    name, shapes, cost = "negative-binomial", ("alpha",), 2.0

    def constant(self, y: Array, *shapes: Any) -> Array:
        (alpha,) = shapes
        gammas = _stirling_error(y + alpha) - _stirling_error(alpha)
        return super().constant(y) - np.log1p(y / alpha) / 2 + gammas

    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        (alpha,) = shapes
        gap, total = eta - np.log(np.maximum(y, 1)), y + alpha
        mean = np.exp(eta.clip(max=600))
        if y.max(initial=0) < _HUGE and np.min(alpha) > 1 / _HUGE and eta.max(initial=0) < 600:
            return y * gap - total * np.log1p((mean - y) / total)
        ours, theirs = y / total, alpha / total
        counted = y * log_blend(theirs, ours, -gap) + alpha * log_blend(ours, theirs, gap)
        return -np.where(y > 0, counted, alpha * np.logaddexp(0, eta - np.log(alpha)))

    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        (alpha,) = shapes
        log_ratio = eta - np.log(alpha)
        share, rest = special.expit(log_ratio), special.expit(-log_ratio)
        kernel = self.kernel(y, trials, eta, alpha)
        return kernel, y * rest - alpha * share, (y + alpha) * share * rest

    def working(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return np.log(y + 0.5), (y + 0.5) / (y + 1.5)

    def cdf(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        (alpha,) = shapes
        log_ratio, count = eta - np.log(alpha), np.maximum(y, 0) + 1
        # The smaller of the two shares is the one that a float holds well.
        is_low, share = log_ratio < 0, special.expit(-abs(log_ratio))
        a, b = np.where(is_low, count, alpha), np.where(is_low, alpha, count)
        return (y >= 0) * abs(is_low - special.betainc(a, b, share))

    def draw(self, rng: np.random.Generator, trials: Array, eta: Array, *shapes: Any) -> Array:
        (alpha,) = shapes
        with np.errstate(divide="ignore"):
            return super().draw(rng, trials, eta + np.log(rng.gamma(alpha, 1 / alpha, eta.shape)))


class StudentT(Observable):
    """Numbers about eta, with the scale sigma and nu degrees of freedom."""

    name, shapes, cost = "student-t", ("sigma", "nu"), 1.5
    is_concave = is_discrete = False

    def constant(self, y: Array, *shapes: Any) -> Array:
        sigma, nu = shapes
        gammas = _stirling_error((nu + 1) / 2) - _stirling_error(nu / 2)
        height = nu / 2 * np.log1p(1 / nu) - 0.5 + gammas - math.log(2 * math.pi) / 2
        return height - np.log(sigma) + 0 * y

    def kernel(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        sigma, nu = shapes
        return -(nu + 1) / 2 * np.log1p(np.square((y - eta) / (sigma * np.sqrt(nu))))

    def firmness(self, residuals: Array | float, *shapes: Any) -> Array:
        """The precision that EM gives a row. At 0 it is the greatest curvature of the kernel."""
        sigma, nu = shapes
        return (nu + 1) / (nu * sigma**2 + np.square(residuals))

    def expansion(
        self, y: Array, trials: Array, eta: Array, *shapes: Any
    ) -> tuple[Array, Array, Array]:
        firmness = self.firmness(y - eta, *shapes)
        slope = firmness * (y - eta)
        bend = firmness - 2 * slope**2 / (shapes[1] + 1)
        return self.kernel(y, trials, eta, *shapes), slope, bend

    def mean(self, eta: Array) -> Array:
        return eta

    def cdf(self, y: Array, trials: Array, eta: Array, *shapes: Any) -> Array:
        sigma, nu = shapes
        return special.stdtr(nu, (y - eta) / sigma)

    def draw(self, rng: np.random.Generator, trials: Array, eta: Array, *shapes: Any) -> Array:
        sigma, nu = shapes
        return eta + sigma * rng.standard_t(nu, eta.shape)


BINOMIAL, POISSON, STUDENT_T = Binomial(), Poisson(), StudentT()
FAMILIES: dict[str, Observable] = {
    family.name: family for family in (POISSON, NegativeBinomial(), STUDENT_T, BINOMIAL)
}


def _stirling_error(x: Array | float) -> Array:
    """What Stirling's formula leaves out of log Γ(x)."""
    small, large = np.minimum(x, 30.0), np.maximum(x, 30.0)
    exact = special.gammaln(small) - (small - 0.5) * np.log(small) + small
    square = (1 / large) ** 2
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / large
    return np.where(np.less(x, 30), exact - math.log(2 * math.pi) / 2, series)
