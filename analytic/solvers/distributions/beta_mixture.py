"""Mixtures of Betas: what a group's chance is once the hyperparameters are summed out."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayeszoo.analytic.solvers.interpolation import thriftily
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton

_LOGITS = -700.0, 36.0  # what a float can tell from 0 and from 1


class BetaMixture(Continuous):
    """A weighted sum of Beta densities, whose moments the caller knows better than they do."""

    support = (0.0, 1.0)

    def __init__(
        self, weights: Array, a: Array, b: Array, moments: tuple[float, float], error: float
    ) -> None:
        super().__init__(*moments, error)
        self.weights, self.a, self.b = weights, a, b

    def pdf(self, x: ArrayLike) -> Array:
        inside = np.clip(x, 1e-300, 1 - 1e-16)
        density = _logit_density(self.weights, self.a, self.b, inside) / (inside * (1 - inside))
        return np.where(np.clip(x, 0, 1) == x, density, 0.0)

    def cdf(self, x: ArrayLike) -> Array:
        def at(logits: Array) -> tuple[Array, Array]:
            below = _cdf(self.weights, self.a, self.b, special.expit(logits))[None]
            return below, 1e-8 * below

        return thriftily(at, special.logit(np.clip(x, 0.0, 1.0)))[0].clip(0, 1)

    def sf(self, x: ArrayLike) -> Array:
        return _cdf(self.weights, self.b, self.a, 1 - np.clip(x, 0.0, 1.0))

    def ppf(self, q: ArrayLike) -> Array:
        def at(scores: Array) -> tuple[Array, float]:
            mixture = self.weights, self.a, self.b, self.mean, self.sd
            return special.logit(beta_mixture_quantile(*mixture, special.ndtr(scores)))[
                None
            ], 1e-6 * self.sd

        return special.expit(thriftily(at, special.ndtri(np.asarray(q, dtype=float)))[0])


def beta_mixture_quantile(
    weights: Array, a: Array, b: Array, mean: Array | float, sd: Array | float, q: Array
) -> Array:
    """Quantiles of mixtures whose components lie along the last axis. The rest broadcasts."""
    proper = (q > 0) & (q < 1)
    wanted = np.where(proper, q, 0.5)
    size = mean * (1 - mean) / sd**2 - 1
    start = special.logit(special.betaincinv(size * mean, size * (1 - mean), wanted))
    start = np.clip(np.nan_to_num(start), *_LOGITS)
    # Those that have settled are not worked out again.
    seen, gaps, slopes = (np.full(start.shape, np.inf) for _ in range(3))
    a, b = (np.broadcast_to(each, (*start.shape, len(weights))) for each in (a, b))
    scores = np.broadcast_to(special.ndtri(wanted), start.shape)

    def gap(u: Array) -> tuple[Array, Array]:
        moved = ~(abs(u - seen) * slopes < 1e-5) | (slopes == 0)
        mixtures = weights, a[moved], b[moved], special.expit(u[moved])
        reached = special.ndtri(_cdf(*mixtures))
        seen[moved], gaps[moved] = u[moved], reached - scores[moved]
        slopes[moved] = _logit_density(*mixtures) * np.sqrt(2 * np.pi) * np.exp(reached**2 / 2)
        return np.where(moved, gaps, gaps + slopes * (u - seen)), slopes

    u = newton(gap, np.asarray(start), 0 * start + _LOGITS[0], 0 * start + _LOGITS[1])
    x = np.select([u < _LOGITS[0] + 1e-6, u > _LOGITS[1] - 1e-6], [0.0, 1.0], special.expit(u))
    return np.where(proper, x, np.where((q == 0) | (q == 1), q, np.nan))


def _cdf(weights: Array, a: Array, b: Array, x: Array) -> Array:
    return np.minimum(special.betainc(a, b, np.asarray(x)[..., None]) @ weights, 1)


def _logit_density(weights: Array, a: Array, b: Array, x: Array) -> Array:
    x = np.asarray(x)[..., None]
    return np.exp(a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b)) @ weights
