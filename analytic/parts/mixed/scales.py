"""The coordinates that are integrated: log sigma, each log tau, and partial correlations.

Under LKJ(eta) the partial correlations are independent, each a Beta stretched over (-1, 1)
(Lewandowski, Kurowicka and Joe 2009). Their coordinates are that Beta's logit.
"""

import math
from itertools import combinations

import numpy as np
from scipy import special

from bayeszoo.analytic.parts.mixed.question import MixedRegression
from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.core.quantities import Array, Point


class Scales:
    """Points are shaped (point, axis).

    Attributes
    ----------
    taus, partials
        Their axes. Sigma's is the first, unless it is known.
    pairs
        The columns of Z that each partial correlation joins, given those before the first.
    """

    def __init__(self, regression: MixedRegression) -> None:
        self.regression, layout = regression, regression.layout
        self.noise, self.priors = (
            scale_prior(regression.noise),
            [*map(scale_prior, regression.taus)],
        )
        self.pairs = [pair for each in layout.sets for pair in combinations(each, 2)]
        self.has_sigma = regression.noise.family != "known"
        self.taus = slice(int(self.has_sigma), self.has_sigma + len(self.priors))
        self.partials = slice(self.taus.stop, self.taus.stop + len(self.pairs))
        self.size = self.partials.stop
        ends = {column: each[-1] for each in layout.sets for column in each}
        etas = [regression.groupings[owner].prior.eta for owner in layout.owners]
        self.shapes = np.array([etas[j] + (ends[j] - j - 1) / 2 for j, _ in self.pairs])

    @property
    def names(self) -> list[str]:
        groupings = self.regression.groupings
        variables = [*(each.tau for each in groupings), *(each.rho for each in groupings)]
        return ["sigma"] * self.has_sigma + [q.name for v in variables for q in v.quantities]

    def log_sigma(self, points: Array) -> Array:
        return points[:, 0] if self.has_sigma else np.full(len(points), math.log(self.noise.scale))

    def log_prior(self, points: Array) -> Array:
        """Of the coordinates."""
        total, logits = np.zeros(len(points)), points[:, self.partials]
        priors = [self.noise] * self.has_sigma + self.priors
        for prior, t in zip(priors, points.T, strict=False):
            total += prior.log_density(t) + t
        constant = special.betaln(self.shapes, self.shapes).sum()
        return total + _log_variances(logits) @ self.shapes - constant

    def log_volume(self, points: Array) -> Array:
        """How much the reported scales and correlations stretch the coordinates."""
        logits, root = points[:, self.partials], self.correlation_roots(points)
        total = points[:, : self.taus.stop].sum(axis=1)
        for (j, i), logit in zip(self.pairs, logits.T, strict=True):
            left = np.hypot.reduce(root[i, j:], axis=0)
            total += np.log(2 * left * root[j, j]) + _log_variances(logit)
        return total

    def correlation_roots(self, points: Array) -> Array:
        """Shaped (effect, effect, point)."""
        root = np.repeat(np.eye(len(self.priors))[..., None], len(points), axis=2)
        for (j, i), logit in zip(self.pairs, points[:, self.partials].T, strict=True):
            root[i, j] = root[i, i] * np.tanh(logit / 2)
            root[i, i] /= np.cosh(logit / 2)
        return root

    def roots(self, points: Array) -> Array:
        """Of the effects' covariance, in units of sigma."""
        ratios = np.exp(points[:, self.taus].T - self.log_sigma(points))
        return ratios[:, None] * self.correlation_roots(points)

    def correlations(self, points: Array) -> Array:
        """Shaped (point, pair)."""
        root = self.correlation_roots(points)
        products = [(root[i] * root[j]).sum(axis=0) for j, i in self.pairs]
        return np.reshape(products, (len(self.pairs), len(points))).T

    def correlation_logits(self, points: Array) -> Array:
        """The same as logits, which keep their digits next to -1 and 1."""
        root = self.correlation_roots(points)
        gaps = ([np.hypot.reduce(root[i] + s * root[j]) for s in (1, -1)] for j, i in self.pairs)
        return np.column_stack([2 * np.log(a / b) for a, b in gaps])

    def reported(self, points: Array) -> dict[str, Array]:
        sigma = {"sigma": np.exp(points[:, 0])} if self.has_sigma else {}
        return sigma | self.by_grouping(np.exp(points[:, self.taus]), self.correlations(points))

    def by_grouping(self, taus: Array, rhos: Array) -> dict[str, Array]:
        """Each grouping's variables, from all of them along the last axis."""
        found, done, regression = {}, 0, self.regression
        for each, columns in zip(regression.groupings, regression.layout.columns, strict=True):
            found[each.tau.key] = taus[..., columns]
            if each.pairs:
                found[each.rho.key] = rhos[..., done : (done := done + len(each.pairs))]
        return found

    def coordinates(self, points: Point) -> Array:
        """The inverse of `reported`, which is not finite outside the support."""
        groupings = self.regression.groupings
        scales = [points["sigma"][:, None]] if self.has_sigma else []
        logs = np.log(np.hstack([*scales, *(points[each.tau.key] for each in groupings)]))
        rhos = [rho for each in groupings if each.pairs for rho in points[each.rho.key].T]
        root, logits = np.repeat(np.eye(len(self.priors))[..., None], len(logs), axis=2), []
        for (j, i), rho in zip(self.pairs, rhos, strict=True):
            root[i, j] = (rho - (root[i, :j] * root[j, :j]).sum(axis=0)) / root[j, j]
            logits.append(2 * np.arctanh(root[i, j] / root[i, i]))
            root[i, i] /= np.cosh(logits[-1] / 2)
        return np.column_stack([logs, *logits])


def _log_variances(logits: Array) -> Array:
    return special.log_expit(logits) + special.log_expit(-logits)
