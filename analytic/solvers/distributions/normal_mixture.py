"""Mixtures of normals: what a weight or a prediction is once sigma is summed out."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayeszoo.analytic.solvers.interpolation import thriftily
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quantities import Array
from bayeszoo.core.roots import newton

_DEAR = 1e6  # points times components, past which curves are interpolated


class NormalMixture(Continuous):
    """A weighted sum of normal densities, whose moments the caller knows better than they do."""

    def __init__(
        self, weights: Array, means: Array, sds: Array, moments: tuple[float, float], error: float
    ) -> None:
        super().__init__(*moments, error)
        self.weights, self.means, self.sds = _pooled(weights, means, sds)

    def _scores(self, x: ArrayLike) -> Array:
        return (np.asarray(x, dtype=float)[..., None] - self.means) / self.sds

    def pdf(self, x: ArrayLike) -> Array:
        scores = self._scores(x)
        return (_normal_density(scores) * (abs(scores) < 37)) @ (self.weights / self.sds)

    def cdf(self, x: ArrayLike) -> Array:
        return self._tail(x, 1)

    def sf(self, x: ArrayLike) -> Array:
        return self._tail(x, -1)

    def _tail(self, x: ArrayLike, side: int) -> Array:
        def at(x: Array) -> tuple[Array, Array]:
            tails = (ndtr(side * self._scores(x)) @ self.weights)[None]
            return tails, max(self.error / 100, 1e-11) * tails

        x = np.asarray(x, dtype=float)
        tails = at(x)[0] if x.size * len(self.weights) < _DEAR else thriftily(at, x)
        return tails[0].clip(0, 1)

    def ppf(self, q: ArrayLike) -> Array:
        def at(q: Array) -> Array:
            return mixture_quantile(self.weights, self.means, self.sds, q)

        q = np.asarray(q, dtype=float)
        # Past a score of 4, a level does not come back from its score with enough digits.
        if q.size * len(self.weights) < _DEAR or not (abs(scores := ndtri(q)) < 4).all():
            return at(q)
        slack = max(self.error / 100, 1e-11) * self.sds[self.weights.argmax()]
        return thriftily(lambda z: (at(ndtr(z))[None], slack), scores)[0]


def mixture_quantile(
    weights: Array, means: Array, sds: Array, q: Array, enough: float = 1e-7
) -> Array:
    """Quantiles of mixtures whose components lie along the last axis. The rest broadcasts.

    The error is about the square of `enough`, in sd.
    """
    weights, means, sds = _pooled(weights, means, sds)
    proper = (q > 0) & (q < 1)
    score = ndtri(np.where(proper, q, 0.5))
    side = np.where(score > 0, -1.0, 1.0)  # work in the nearer tail
    centre, unit = means[..., weights.argmax()], sds[..., weights.argmax()]
    means, sds = (means - centre[..., None]) / unit[..., None], sds / unit[..., None]
    each, precisions = means + sds * score[..., None], 1 / sds

    def gap(u: Array) -> tuple[Array, Array]:
        scores = (np.sinh(u)[..., None] - means) * (side[..., None] * precisions)
        reached = side * ndtri(np.minimum(ndtr(scores) @ weights, 1))
        slope = (
            (_normal_density(scores) * precisions) @ weights * np.cosh(u) / _normal_density(reached)
        )
        return reached - score, slope

    # The search is in the arcsinh, where heavy tails are tame, from about the nearest normal.
    near = means.clip(-10, 10)
    start = (mean := near @ weights) + score * np.sqrt(
        (near**2 + np.minimum(sds, 10) ** 2) @ weights - mean**2
    )
    lower, upper = np.arcsinh(each.min(axis=-1)), np.arcsinh(each.max(axis=-1))
    u = newton(gap, np.arcsinh(start).clip(lower, upper), lower, upper, enough)
    return np.where(proper, centre + unit * np.sinh(u), ndtri(q))


def _pooled(weights: Array, means: Array, sds: Array) -> tuple[Array, Array, Array]:
    """The same mixtures, with the first components made one where they barely differ.

    With more weights than rows sigma reaches down to 0, and there it ceases to matter.
    """
    steps = (abs(np.diff(means)) + abs(np.diff(sds))) / np.minimum(sds[..., 1:], sds[..., :-1])
    steps = steps.max(axis=tuple(range(steps.ndim - 1)), initial=0.0)
    first = int(np.searchsorted(np.cumsum(np.cumsum(weights[:-1]) * steps), 1e-13))
    pooled = np.append(weights[: first + 1].sum(), weights[first + 1 :])
    return pooled, means[..., first:], sds[..., first:]


def _normal_density(z: Array) -> Array:
    logs = np.square(z.clip(-37, 37))  # any further, and exp is slow to say 0
    return np.exp(-0.5 * logs - math.log(2 * math.pi) / 2)
