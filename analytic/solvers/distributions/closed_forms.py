"""The closed-form distributions that posteriors are made of.

They stand on `scipy.special`, which loads several times faster than `scipy.stats`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeszoo.core.marginals import Continuous, End, Ridge
from bayeszoo.core.quantities import Array

JOINTLY_NORMAL = "multivariate Normal"


class Beta(Ridge):
    """Density proportional to x^(a-1) (1-x)^(b-1)."""

    support = (0.0, 1.0)

    def __init__(self, a: float, b: float) -> None:
        self.a, self.b = a, b
        total = a + b
        super().__init__(a / total, math.sqrt(a / total * (b / total) / (total + 1)))

    def log_pdf(self, x: ArrayLike) -> Array:
        inside = np.clip(x, 0, 1)
        kernel = special.xlogy(self.a - 1, inside) + special.xlog1py(self.b - 1, -inside)
        return np.where(inside == x, kernel - special.betaln(self.a, self.b), -np.inf)

    def pdf(self, x: ArrayLike) -> Array:
        with np.errstate(over="ignore"):  # the density may be unbounded at an end
            return np.exp(self.log_pdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def sf(self, x: ArrayLike) -> Array:
        return special.betaincc(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, q: ArrayLike) -> Array:
        return special.betaincinv(self.a, self.b, q)

    def isf(self, q: ArrayLike) -> Array:
        return special.betainccinv(self.a, self.b, q)

    def ends(self) -> tuple[End, End]:
        return End(0.0, self.a), End(1.0, self.b)

    @property
    def peak(self) -> float:  # type: ignore[override]
        return math.log(self.a) - math.log(self.b)

    def fall(self, offset: Array) -> Array:
        p, q = self.a / (self.a + self.b), self.b / (self.a + self.b)
        return self.a * log_blend(q, p, -offset) + self.b * log_blend(p, q, offset)

    def value_at(self, coordinate: Array) -> Array:
        return special.expit(coordinate)

    def slope_at(self, coordinate: Array) -> Array:
        return special.expit(coordinate) * special.expit(-coordinate)


def log_blend(share: Array | float, rest: Array | float, gap: Array) -> Array:
    """log(rest + share exp(gap)), for shares that sum to 1, to full relative precision."""
    with np.errstate(all="ignore"):
        change = share * np.expm1(gap)
        far = np.logaddexp(np.log(rest), np.log(share) + gap)
        return np.where(abs(change) < 0.5, np.log1p(change), far)


class Gamma(Ridge):
    """Density proportional to x^(shape-1) exp(-rate x)."""

    support = (0.0, math.inf)

    def __init__(self, shape: float, rate: float) -> None:
        self.shape, self.rate = shape, rate
        super().__init__(shape / rate, math.sqrt(shape) / rate)

    def log_pdf(self, x: ArrayLike) -> Array:
        scaled = self.rate * np.maximum(x, 0)
        kernel = special.xlogy(self.shape - 1, scaled) - scaled
        constant = math.log(self.rate) - special.gammaln(self.shape)
        return np.where(np.asarray(x) >= 0, kernel + constant, -np.inf)

    def pdf(self, x: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.log_pdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        return special.gammainc(self.shape, self.rate * np.maximum(x, 0))

    def sf(self, x: ArrayLike) -> Array:
        return special.gammaincc(self.shape, self.rate * np.maximum(x, 0))

    def ppf(self, q: ArrayLike) -> Array:
        return special.gammaincinv(self.shape, q) / self.rate

    def isf(self, q: ArrayLike) -> Array:
        return special.gammainccinv(self.shape, q) / self.rate

    def ends(self) -> tuple[End, End]:
        return End(0.0, self.shape), End(math.inf, math.inf, self.rate)

    @property
    def peak(self) -> float:  # type: ignore[override]
        return math.log(self.shape) - math.log(self.rate)

    def fall(self, offset: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.shape * (np.expm1(offset) - offset)

    def value_at(self, coordinate: Array) -> Array:
        return np.exp(np.minimum(coordinate, 700))

    slope_at = value_at


class Normal(Continuous):
    """Given by its mean and its standard deviation."""

    reach = 36.0

    def __str__(self) -> str:
        return f"Normal(mean {self.mean:.6g}, sd {self.sd:.6g})"

    def _standard(self, x: ArrayLike) -> Array:
        return (np.asarray(x) - self.mean) / self.sd

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(-0.5 * self._standard(x) ** 2) / (self.sd * math.sqrt(2 * math.pi))

    def cdf(self, x: ArrayLike) -> Array:
        return special.ndtr(self._standard(x))

    def sf(self, x: ArrayLike) -> Array:
        return special.ndtr(-self._standard(x))

    def ppf(self, q: ArrayLike) -> Array:
        return self.mean + self.sd * special.ndtri(q)

    def isf(self, q: ArrayLike) -> Array:
        return self.mean - self.sd * special.ndtri(q)

    def ends(self) -> tuple[End, End]:
        return End(-math.inf, math.inf, math.inf), End(math.inf, math.inf, math.inf)


class StudentT(Continuous):
    """`location + spread * t`, where t has `df` degrees of freedom. `spread` is not the sd."""

    reach = 15.0

    def __init__(self, df: float, location: float, spread: float) -> None:
        self.df, self.location, self.spread = df, location, spread
        sd = spread * math.sqrt(df / (df - 2)) if df > 2 else math.inf
        super().__init__(location if df > 1 else math.nan, sd)

    def _standard(self, x: ArrayLike) -> Array:
        return (np.asarray(x) - self.location) / self.spread

    def pdf(self, x: ArrayLike) -> Array:
        log_kernel = -(self.df + 1) / 2 * np.log1p(self._standard(x) ** 2 / self.df)
        log_constant = special.betaln(self.df / 2, 0.5) + 0.5 * math.log(self.df)
        return np.exp(log_kernel - log_constant) / self.spread

    def cdf(self, x: ArrayLike) -> Array:
        return special.stdtr(self.df, self._standard(x))

    def sf(self, x: ArrayLike) -> Array:
        return special.stdtr(self.df, -self._standard(x))

    def ppf(self, q: ArrayLike) -> Array:
        # SciPy gives +inf at 0, and at levels too small for it.
        standard = np.copysign(special.stdtrit(self.df, q), np.asarray(q) - 0.5)
        return self.location + self.spread * standard

    def isf(self, q: ArrayLike) -> Array:
        return self.location - StudentT(self.df, 0.0, self.spread).ppf(q)

    def ends(self) -> tuple[End, End]:
        return End(-math.inf, self.df), End(math.inf, self.df)


class RootInverseGamma(Continuous):
    """sigma, where sigma ** 2 ~ InverseGamma(shape, unit ** 2)."""

    support = (0.0, math.inf)
    reach = 15.0

    def __init__(self, shape: float, unit: float) -> None:
        self.shape, self.unit, self._gamma = shape, unit, Gamma(shape, 1.0)
        mean = sd = math.inf
        if (x := shape - 1) > 30:  # a series, since E[sigma²] - E[sigma]² cancels
            log_ratio = -1 / (4 * x) + 1 / (96 * x**3) - 1 / (320 * x**5) + 17 / (7168 * x**7)
            mean, sd = math.sqrt(math.exp(log_ratio) / x), math.sqrt(-math.expm1(log_ratio) / x)
        elif shape > 0.5:
            mean = math.gamma(shape - 0.5) / math.gamma(shape)
            sd = math.sqrt(1 / x - mean**2) if x > 0 else math.inf
        super().__init__(unit * mean, unit * sd)

    def _precision(self, x: ArrayLike) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return (self.unit / np.maximum(x, 0.0)) ** 2

    def log_pdf(self, x: ArrayLike) -> Array:
        precision = np.minimum(self._precision(x), 1e300)
        kernel = special.xlogy(self.shape + 0.5, precision) - precision
        return kernel + math.log(2 / self.unit) - special.gammaln(self.shape)

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.log_pdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        return self._gamma.sf(self._precision(x))

    def sf(self, x: ArrayLike) -> Array:
        return self._gamma.cdf(self._precision(x))

    def ppf(self, q: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return self.unit / np.sqrt(special.gammainccinv(self.shape, q))

    def isf(self, q: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return self.unit / np.sqrt(special.gammaincinv(self.shape, q))

    def ends(self) -> tuple[End, End]:
        return End(0.0, math.inf), End(math.inf, 2 * self.shape)
