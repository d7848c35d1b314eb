"""What a reference knows about one quantity: a CDF, a mass function or only an expectation."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.core.quantities import Array

_MARGIN = 0.9  # so that a tail of order 2, measured a little high, is not given a variance


class End(NamedTuple):
    """One end of a distribution, and the least that is known of how thin it is there.

    At an infinite `value`, the mean of |x|^p is finite for every p below `order`, and that of
    exp(s|x|) for every s below `rate`. At a finite one, `order` says so of |x - value|^-p.
    """

    value: float
    order: float = 0.0
    rate: float = 0.0


class Marginal:
    """A quantity known only by its mean and sd.

    Attributes
    ----------
    mean, sd
        NaN or infinite where the moment does not exist.
    error
        The standard error of the reference itself, in posterior sd. Zero for a closed form.
    support
        The least and the greatest possible value.
    """

    support: tuple[float, float] = (-math.inf, math.inf)

    def __init__(self, mean: float, sd: float, error: float = 0.0) -> None:
        self.mean, self.sd, self.error = float(mean), float(sd), float(error)

    @property
    def scale(self) -> float:
        """The unit in which errors are given."""
        return self.sd

    def ends(self) -> tuple[End, End]:
        """The lower and the upper, which decide what functions of it have a mean."""
        order = 2.001 if math.isfinite(self.sd) else 1.001 if math.isfinite(self.mean) else 0.0
        low, high = (End(x, order * math.isinf(x)) for x in self.support)
        return low, high


class Indicator(Marginal):
    """Whether a discrete variable is in one state. Its mean is the state's probability."""

    support = (0.0, 1.0)

    def __init__(self, probability: float, error: float = 0.0) -> None:
        probability = min(max(float(probability), 0.0), 1.0)
        super().__init__(probability, math.sqrt(probability * (1 - probability)), error)


class Discrete(Marginal):
    """A quantity that takes only some `values`, which rise, with these `probabilities`."""

    def __init__(self, values: Array, probabilities: Array, error: float = 0.0) -> None:
        self.values, self.probabilities = values, probabilities
        mean = float(probabilities @ values)
        super().__init__(mean, math.sqrt(probabilities @ (values - mean) ** 2), error)
        self._below = np.append(0, np.cumsum(probabilities)).clip(max=1)

    def cdf(self, x: ArrayLike) -> Array:
        return self._below[np.searchsorted(self.values, x, side="right")]

    def ppf(self, q: ArrayLike) -> Array:
        return self.values.take(np.searchsorted(self._below[1:], q), mode="clip")

    def ends(self) -> tuple[End, End]:
        is_cut_short = self.error and self.probabilities[-1] < 1e-6
        high = super().ends()[1] if is_cut_short else End(float(self.values[-1]))
        return End(float(self.values[0])), high


def discrete(values: Array, weights: Array, error: float = 0.0) -> Marginal:
    """The distribution of weighted values, which may repeat."""
    distinct, which = np.unique(values, return_inverse=True)
    shares = np.bincount(which, weights) / weights.sum()
    if np.isin(distinct, (0, 1)).all():
        return Indicator(float(shares @ distinct), error)
    if np.count_nonzero(shares) == 1:
        return Marginal(distinct[shares.argmax()], 0.0, error)
    return Discrete(distinct, shares, error)


class Continuous(Marginal, ABC):
    """A quantity with a density. Methods take arrays of any shape, outside the support too.

    Attributes
    ----------
    lost
        The probability that a numerical reference left out or could not place. It may lie
        anywhere, so no smaller tail is known.
    rival
        The same distribution by another rule, to show how far a probability can be off.
    reach
        The normal score out to which `ppf` and `isf` keep their digits.
    """

    lost: float = 0.0
    reach: float = 8.0
    rival: "Continuous | None" = None

    @abstractmethod
    def pdf(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array: ...

    def sf(self, x: ArrayLike) -> Array:
        """P(quantity > x). Override it where the upper tail can be had without cancelling."""
        return 1 - self.cdf(x)

    def isf(self, q: ArrayLike) -> Array:
        """The value with q above it. Override it, and `reach`, where a tiny q need not round."""
        return self.ppf(1 - np.asarray(q))

    def ends(self) -> tuple[End, End]:
        """Unless a formula gives them, they are read from how fast the far quantiles move out.

        At a finite end the density may level off unseen, as a spread's does, so 1 is the most.
        """
        known = super().ends()
        if not math.isfinite(self.sd):
            return known
        if self.lost > 1e-5:  # too rough to read, but a density near a finite end gives log a mean
            low, high = (end._replace(order=end.order or 0.01) for end in known)
            return low, high
        tails, middle = max(1e-9, self.lost) * np.array([1e3, 1]), self.ppf(0.5)
        found = []
        for end, x in zip(known, (self.ppf(tails), self.isf(tails)), strict=True):
            with np.errstate(all="ignore"):
                sizes = np.log(abs(x - (end.value if math.isfinite(end.value) else middle)))
                order = float(_MARGIN * math.log(1e3) / abs(sizes[1] - sizes[0]))
            order = min(order, 1.0) if math.isfinite(end.value) else order
            found.append(end._replace(order=order) if end.order < order < math.inf else end)
        return found[0], found[1]

    @property
    def scale(self) -> float:
        """The sd or, where tails are too heavy for one, half the central 68% interval."""
        if math.isfinite(self.sd):
            return self.sd
        lower, upper = self.ppf([0.158655, 0.841345])
        return float(upper - lower) / 2


class Ridge(Continuous, ABC):
    """A Beta or a Gamma: in its coordinate, the logit or the log, the log density is concave.

    Sums over that coordinate keep their digits whatever the counts, where x itself would round.

    Attributes
    ----------
    peak
        The coordinate at which the coordinate's density is highest.
    """

    reach = 36.0
    peak: float

    @abstractmethod
    def fall(self, offset: Array) -> Array:
        """How far the coordinate's log density lies below its top, so far from `peak`."""

    @abstractmethod
    def value_at(self, coordinate: Array) -> Array: ...

    @abstractmethod
    def slope_at(self, coordinate: Array) -> Array:
        """That of `value_at`."""
