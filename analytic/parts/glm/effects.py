"""The groups' effects, which the reference integrates out, had back from its points."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.distributions.transforms import REAL
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.reference import EASY_WORK
from bayeszoo.analytic.solvers.integration.importance import SCRAMBLINGS, Sampled
from bayeszoo.analytic.solvers.integration.integral import (
    Integral,
    Moments,
    only_moments,
    sampled_marginal,
    standard_error,
)
from bayeszoo.analytic.solvers.integration.sobol import SEED
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array

_FEWEST, _MOST = 4096, 65536  # points
_CELLS = 2**23


def drawn_effects(joint: LogJoint, points: Array, rng: np.random.Generator) -> Array:
    """One draw of each group's effect at each point."""
    return _given(joint, points, rng)[0]


def _given(joint: LogJoint, points: Array, rng: np.random.Generator) -> Array:
    """A draw, the mean and the variance of each effect, each shaped (point, group)."""
    groups = joint.intercepts
    assert groups is not None
    found = np.empty((3, len(points), len(groups.sizes)))
    with np.errstate(all="ignore"), task("Finding the groups' effects", len(points)) as advance:
        order = np.argsort(points[:, -1])  # points of like tau need as many nodes
        for batch in (order[each] for each in joint.batches(len(points))):
            eta, shapes, tau = joint.given(points[batch])
            found[:, batch] = groups.effects(eta, tau, shapes, rng)
            advance(len(eta))
    return found


class Effects:
    """Their marginals. Moments are averaged given each point, and the shape comes from draws.

    `source` is an integral, or gives draws of an approximation whose `error` is NaN.
    """

    def __init__(
        self,
        joint: LogJoint,
        source: Integral | Callable[[int, np.random.Generator], Array],
        error: float,
    ) -> None:
        self.joint, self.source, self.error = joint, source, error
        self._marginals: dict[int, Marginal] = {}

    @cached_property
    def _cloud(self) -> tuple[Array, Array, Moments]:
        """Draws shaped (group, point), the points' shares, and the moments."""
        joint, source, rng = self.joint, self.source, np.random.default_rng(SEED)
        assert joint.intercepts is not None
        most = min(EASY_WORK / joint.cost, _CELLS / len(joint.intercepts.sizes))
        count = int(np.clip(most, _FEWEST, _MOST)) // SCRAMBLINGS * SCRAMBLINGS
        if isinstance(source, Sampled):
            thinned = source.thinned(count)[0]
            draws, means, variances = self._at(thinned.nodes, thinned.weights, rng)
            return draws, thinned.weights, thinned.moments(means, variances)
        points = source.draw(count, rng) if isinstance(source, Integral) else source(count, rng)
        shares = np.full(count, 1 / count)
        draws, means, variances = self._at(points, shares, rng)
        if isinstance(source, Integral):
            return draws, shares, source.moments(*self._at(source.nodes, source.weights, rng)[1:])
        sds = np.sqrt(means.var(axis=1) + variances.mean(axis=1))
        errors = standard_error(means / count) / sds
        return draws, shares, Moments(means.mean(axis=1), sds, errors, errors)

    def _at(self, points: Array, weights: Array, rng: np.random.Generator) -> Array:
        """As `_given` but by group, and 0 at the points that have no weight to speak of."""
        assert self.joint.intercepts is not None
        found = np.zeros((3, len(self.joint.intercepts.sizes), len(points)))
        kept = weights > 1e-30
        found[:, :, kept] = _given(self.joint, points[kept], rng).transpose(0, 2, 1)
        return np.nan_to_num(found)

    def marginal(self, group: int) -> Marginal:
        if group not in self._marginals:
            draws, shares, every = self._cloud
            own = Moments(*(x[group] for x in (every.mean, every.sd, every.error, every.sd_error)))
            values, parts = (x.reshape(SCRAMBLINGS, -1) for x in (draws[group], shares))
            found = sampled_marginal(values, parts, 1 / np.square(shares).sum(), REAL, own)
            self._marginals[group] = found or only_moments(own)
            self._marginals[group].error += self.error
        return self._marginals[group]
