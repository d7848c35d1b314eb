"""Other coordinates for the scales, in which the posterior is simpler.

Where a slope's column lies far from 0, as a year does, the data hold the spreads and their
correlation to a thin, bent ridge. The spreads of the effects at the column's mean have no such
ridge. Only the coordinates change: the model and its priors stay those that were asked for.
"""

from typing import Self

import numpy as np

from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.solvers.gaussian.statistics import triangle_of
from bayeszoo.analytic.solvers.integration.climbing import triangular
from bayeszoo.core.quantities import Array


class Chart:
    """The coordinates that `Scales` would have for the effects `mixing @ u`.

    Attributes
    ----------
    Z
        The columns that multiply those effects.
    moved
        The sets of effects that are mixed.
    """

    def __init__(self, scales: Scales, mixing: Array | None = None) -> None:
        identity, sets = np.eye(len(scales.priors)), scales.regression.layout.sets
        self.scales, self._back = scales, identity if mixing is None else np.linalg.inv(mixing)
        self.Z = scales.regression.cells.Z @ self._back
        self.moved = [each for each in sets if (self._back != identity)[[*each]].any()]

    @classmethod
    def centred(cls, scales: Scales) -> Self:
        """For columns that are orthogonal to those before them in their set."""
        mixing, Z = np.eye(len(scales.priors)), scales.regression.cells.Z
        for each in scales.regression.layout.sets:
            run = slice(each[0], each[-1] + 1)
            triangle = triangle_of(Z[:, run])
            if (abs(np.diag(triangle)) > 1e-9 * np.hypot.reduce(triangle, axis=0)).all():
                mixing[run, run] = triangle / np.diag(triangle)[:, None]
        return cls(scales, mixing)

    def direct(self, points: Array) -> Array:
        """The same points in the coordinates of `Scales`."""
        if not self.moved:
            return points
        scales, direct = self.scales, points.copy()
        mixed = np.exp(points[:, scales.taus].T)[:, None] * scales.correlation_roots(points)
        roots = np.tensordot(self._back, mixed, 1).transpose(2, 0, 1)
        for each in self.moved:
            run = slice(each[0], each[-1] + 1)
            roots[:, run, run] = triangular(roots[:, run, run])
        direct[:, scales.taus] = np.log(np.hypot.reduce(roots, axis=2))
        for axis, (j, i) in enumerate(scales.pairs, scales.partials.start):
            left = np.hypot.reduce(roots[:, i, j + 1 : i + 1], axis=1)
            direct[:, axis] = 2 * np.arcsinh(roots[:, i, j] / left)
        return direct

    def log_stretch(self, points: Array, direct: Array) -> Array | float:
        """Of `direct`. Mixing keeps the volume of covariances, so that is how to get there."""
        if not self.moved:
            return 0.0
        scales = self.scales
        sizes = [len(each) for each in scales.regression.layout.sets for _ in each]
        gaps = (points - direct)[:, scales.taus]
        return scales.log_volume(points) - scales.log_volume(direct) + gaps @ sizes
