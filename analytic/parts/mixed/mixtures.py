"""What is normal given the scales, mixed over them: weights, effects and predictions."""

from functools import cached_property

import numpy as np

from bayeszoo.analytic.parts.mixed.charts import Chart
from bayeszoo.analytic.parts.mixed.effects import Effects
from bayeszoo.analytic.parts.mixed.question import Lines
from bayeszoo.analytic.solvers.distributions.normal_mixture import mixture_quantile
from bayeszoo.analytic.solvers.integration import Integral
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array

_MOST_NODES, _TABLE_NODES = 2**14, 2**12  # of a sample
_HELD_CELLS, _CACHED_CELLS = 2**23, 2**17


class Mixtures:
    """Attributes
    ----------
    error
        The largest of a weight's mean, or of the rule that it comes from.
    """

    def __init__(self, integral: Integral, chart: Chart, effects: Effects) -> None:
        self.chart, self.scales = chart, chart.scales
        self.effects, self.regression = effects, effects.regression
        self.integral = integral.thinned(_MOST_NODES)[0]
        self._each_weight = self.given(self.regression.of_weights(np.eye(effects.weights.size)))
        self.error = float(self.integral.moments(*self._each_weight).error.max())
        self._block: tuple[tuple[int, int], Array, Array] | None = None
        self._tables: dict[tuple[int, float], Array] = {}

    def given(self, lines: Lines, points: Array | None = None) -> tuple[Array, Array]:
        """The means and variances at some points or, by default, at every node that counts."""
        if points is not None:
            roots, log_sigma = (
                self.scales.roots(self.chart.direct(points)),
                self.scales.log_sigma(points),
            )
            return self.effects.moments(lines, roots, log_sigma)
        shape, counts = (len(lines), len(self.integral.nodes)), self.integral.weights > 0
        means, variances = np.zeros(shape), np.ones(shape)
        means[:, counts], variances[:, counts] = self.given(lines, self.integral.nodes[counts])
        return means, variances

    def of(self, line: Lines) -> Continuous:
        (means,), (variances,) = self.given(line)
        return self._mixed(means, variances)

    def weight(self, position: int) -> Continuous:
        means, variances = self._each_weight
        return self._mixed(means[position], variances[position])

    def effect(self, grouping: int, position: int) -> Continuous:
        """Its neighbours are worked out with it, since whoever asks goes on to them."""
        step = max(1, _HELD_CELLS // len(self.integral.nodes))
        block, place = divmod(position, step)
        if self._block is None or self._block[0] != (grouping, block):
            positions = self._positions(grouping)[block * step :][:step]
            self._block = (
                (grouping, block),
                *self.given(self.regression.of_effects(grouping, positions)),
            )
        return self._mixed(self._block[1][place], self._block[2][place])

    def table(self, grouping: int, level: float) -> Array:
        """The mean, sd and interval of all of one grouping's effects, shaped (4, effect)."""
        if (grouping, level) not in self._tables:
            lines = self.regression.of_effects(grouping, self._positions(grouping))
            self._tables[grouping, level] = self.summarise(
                lines, (1 + level * np.array([-1, 1])) / 2
            )
        return self._tables[grouping, level]

    def summarise(self, lines: Lines, q: Array, *, noisy: bool = False) -> Array:
        """Each line's mean, sd and quantiles. If `noisy`, then an outcome's sd and quantiles."""
        points, weights = self.rule
        noise, blocks = np.exp(2 * self.scales.log_sigma(points)), []
        step, short = max(1, _HELD_CELLS // len(points)), max(1, _CACHED_CELLS // len(points))
        bulk = weights > 1e-10
        with task("Summing over the spreads", len(lines)) as advance:
            for start in range(0, len(lines), step):
                given = self.given(lines[start : start + step], points)
                for first in range(0, len(given[0]), short):
                    means, variances = (each[first : first + short] for each in given)
                    rows = [mean := means @ weights]
                    for spread in (variances, variances + noise)[: 1 + noisy]:
                        rows.append(np.sqrt(((means - mean[:, None]) ** 2 + spread) @ weights))
                        is_certain = ~spread.any(axis=1)  # a row of zeros
                        sds = np.sqrt(spread[:, bulk]) + is_certain[:, None]
                        limits = mixture_quantile(
                            weights[bulk], means[:, bulk], sds, q[:, None], 1e-4
                        )
                        rows += list(np.where(is_certain, mean, limits))
                    blocks.append(rows)
                    advance(len(mean))
        return np.hstack([np.empty((2 + len(q) + noisy * (1 + len(q)), 0)), *blocks])

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Fewer nodes and their weights, for long tables."""
        integral = self.integral.thinned(_TABLE_NODES)[0]
        rule = integral.rule(1e-5 * integral.error)
        return integral.nodes[rule.index], rule.weights

    def _mixed(self, means: Array, variances: Array) -> Continuous:
        moments = self.integral.moments(means, variances)
        return self.integral.normal_mixture(lambda at: (means[at], np.sqrt(variances[at])), moments)

    def _positions(self, grouping: int) -> Array:
        span = self.regression.layout.spans[grouping]
        return np.arange(span.stop - span.start)
