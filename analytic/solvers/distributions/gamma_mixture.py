"""Mixtures of Gammas: what a group's rate is once the hyperparameters are summed out."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeszoo.analytic.solvers.interpolation import thriftily
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton

_LOGS = -700.0, 700.0


class GammaMixture(Continuous):
    """A weighted sum of Gamma densities, whose moments the caller knows better than they do."""

    support = (0.0, math.inf)

    def __init__(
        self,
        weights: Array,
        shapes: Array,
        rates: Array,
        moments: tuple[float, float],
        error: float,
    ) -> None:
        super().__init__(*moments, error)
        self.weights, self.shapes, self.rates = weights, shapes, rates

    def _scaled(self, x: ArrayLike) -> Array:
        return np.maximum(x, 0.0)[..., None] * self.rates

    def _of_log(self, x: ArrayLike) -> Array:
        """The density of the logarithm."""
        scaled = self._scaled(x)
        logs = special.xlogy(self.shapes, scaled) - scaled - special.gammaln(self.shapes)
        return np.exp(logs) @ self.weights

    def pdf(self, x: ArrayLike) -> Array:
        inside = np.clip(x, 1e-300, 1e300)
        return np.where(np.asarray(x) >= 0, self._of_log(inside) / inside, 0.0)

    def cdf(self, x: ArrayLike) -> Array:
        def at(logs: Array) -> tuple[Array, Array]:
            below = (special.gammainc(self.shapes, self._scaled(np.exp(logs))) @ self.weights)[None]
            return below, 1e-8 * below

        with np.errstate(divide="ignore"):
            return thriftily(at, np.log(np.maximum(x, 0.0)))[0].clip(0, 1)

    def sf(self, x: ArrayLike) -> Array:
        return np.minimum(special.gammaincc(self.shapes, self._scaled(x)) @ self.weights, 1)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        proper, heaviest = (q > 0) & (q < 1), self.weights.argmax()
        wanted = np.where(proper, q, 0.5)
        start = special.gammaincinv(self.shapes[heaviest], wanted) / self.rates[heaviest]

        def gap(u: Array) -> tuple[Array, Array]:
            reached = special.ndtri(self.cdf(np.exp(u)))
            slope = self._of_log(np.exp(u)) * math.sqrt(2 * math.pi) * np.exp(reached**2 / 2)
            return reached - special.ndtri(wanted), slope

        low, high = (np.full(q.shape, end) for end in _LOGS)
        u = newton(gap, np.log(start + 1e-300), low, high)
        return np.select([proper, q == 0, q == 1], [np.exp(u), 0.0, np.inf], np.nan)
