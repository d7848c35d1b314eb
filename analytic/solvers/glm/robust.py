"""The planes that a Student-t regression may settle on, each of which disowns other rows.

EM runs from many planes at once: through a few random rows, as in Rousseeuw's least trimmed
squares, and then through each row that the best of those leave out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.glm.families import STUDENT_T
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.integration.sobol import SEED
from bayeszoo.core.quantities import Array

_WORK = 3e7  # rows times weights times starts
_STEPS = 30
_MOST_ROWS = 5000
_EXACT = 2e-14  # of the outcomes' size


@dataclass(frozen=True, eq=False)
class Planes:
    """The search under the heaviest tails that are allowed, where the planes are most distinct."""

    joint: LogJoint
    nu: float
    has_prior: bool = True

    @cached_property
    def _rows(self) -> tuple[Array, Array, Array]:
        rows = self.joint.rows
        if len(rows) > _MOST_ROWS:
            rows = rows[np.random.default_rng(SEED).permutation(len(rows))]
            rows = rows.thinned(-(-len(rows) // _MOST_ROWS))
        return rows.X, rows.y - rows.eta(np.zeros(rows.width)), rows.counted(np.ones(len(rows)))

    @cached_property
    def resolution(self) -> float:
        """A residual this small is rounding."""
        sizes = abs(self.joint.rows.y)
        return _EXACT * float(np.quantile(sizes, 0.75) or sizes.max() or 1.0)

    @cached_property
    def found(self) -> tuple[Array, Array]:
        """Each distinct plane's v and sigma, the best first."""
        (Z, y, counts), rng = self._rows, np.random.default_rng(SEED)
        count = int(np.clip(_WORK / (Z.size * (10 + Z.shape[1] / 3)), 8, 200))
        chosen = rng.random((count, len(y))).argsort(axis=1) < Z.shape[1]
        weights = np.vstack([counts, chosen + 1e-8])
        v, sigma = self._distinct(*self._settled(self._fitted(weights, 0.0)))
        for _ in range(2):
            forced = np.vstack(
                [self._forced(*plane, count) for plane in zip(v, sigma[:3], strict=False)]
            )
            if len(forced):
                more = self._settled(forced)
                v, sigma = self._distinct(np.vstack([v, more[0]]), np.append(sigma, more[1]))
        return v, sigma

    @cached_property
    def most_exact(self) -> float:
        """The most rows that were seen to lie exactly on one plane."""
        rows = self.joint.rows
        y, counts = rows.y - rows.eta(np.zeros(rows.width)), rows.counted(np.ones(len(rows)))
        most = float(np.sort(counts)[-rows.width :].sum())
        for v in self.found[0][:8]:
            order = np.argsort(abs(y - rows.X @ v))
            half = order[: np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2) + 1]
            through = v + np.linalg.lstsq(rows.X[half], (y - rows.X @ v)[half])[0]
            most = max(most, float(counts @ (abs(y - rows.X @ through) <= self.resolution)))
        return most

    def _fitted(self, weights: Array, trust: float = 1.0) -> Array:
        """Weighted least squares for each row of `weights`, with this much of the prior."""
        (Z, y, _), joint = self._rows, self.joint
        root = joint.basis / joint.prior.sd[:, None] * trust * self.has_prior
        pull = ((joint.prior.mean - joint.centre) / joint.prior.sd) @ root
        precision = (Z.T * weights[:, None]) @ Z + root.T @ root
        ridge = 1e-14 * np.trace(precision, axis1=1, axis2=2)[:, None, None] + 1e-200
        target = ((weights * y) @ Z + pull)[..., None]
        return np.linalg.solve(precision + ridge * np.eye(Z.shape[1]), target)[..., 0]

    def _settled(self, v: Array) -> tuple[Array, Array]:
        Z, y, counts = self._rows
        # Counting out the weights keeps sigma from 0 where a plane only meets as many rows.
        freedom = max(counts.sum() - Z.shape[1], counts.sum() / 10)
        middle = min((len(y) + Z.shape[1]) // 2, len(y) - 1)
        sigma = np.partition(abs(y - v @ Z.T), middle, axis=1)[:, middle, None] / 2
        for _ in range(_STEPS):
            sigma = np.maximum(sigma, self.resolution)
            weights = counts * STUDENT_T.firmness(y - v @ Z.T, sigma, self.nu)
            v = self._fitted(weights)
            squares = (weights * np.square(y - v @ Z.T)).sum(axis=1, keepdims=True)
            sigma = sigma * np.sqrt(squares / freedom)
        return v, np.maximum(sigma[:, 0], self.resolution)

    def _forced(self, v: Array, sigma: float, most: int) -> Array:
        """Planes through each row that this one misses, those that are easiest to reach first."""
        Z, y, counts = self._rows
        residuals = y - Z @ v
        weights = counts * STUDENT_T.firmness(residuals, sigma, self.nu)
        moves = Z @ np.linalg.pinv((Z.T * weights) @ Z, hermitian=True)
        variances = np.maximum((moves * Z).sum(axis=1), 1e-300)
        missed = np.flatnonzero(abs(residuals) > 2 * sigma)
        missed = missed[np.argsort(-variances[missed])][: most // 3 + 1]
        return v + moves[missed] * (residuals / variances)[missed, None]

    def _distinct(self, v: Array, sigma: Array) -> tuple[Array, Array]:
        Z, y, counts = self._rows
        eta, width = v @ Z.T, Z.shape[1]
        heights = STUDENT_T.kernel(y, counts, eta, sigma[:, None], self.nu) @ counts
        heights -= (counts.sum() - width) * np.log(sigma)
        heights += self.has_prior * self.joint.prior.log_density(self.joint.weights(v))
        kept: list[int] = []
        for i in np.argsort(-heights):
            if all(abs(eta[i] - eta[j]).max() > 0.5 * sigma[j] for j in kept):
                kept.append(i)
        return v[kept], sigma[kept]
