"""The posterior of a mixed model's scales alone, in whichever coordinates it can be integrated."""

from functools import cached_property

import numpy as np

from bayeszoo.analytic.parts.mixed.charts import Chart
from bayeszoo.analytic.parts.mixed.integral import CORRELATION, integral_of, left_shares
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.parts.mixed.weights import Rough, Weights
from bayeszoo.analytic.solvers.distributions.transforms import POSITIVE, Transform
from bayeszoo.analytic.solvers.integration import CannotIntegrateError, OverBudgetError
from bayeszoo.analytic.solvers.integration.quadrature import MOST_AXES
from bayeszoo.core.marginals import Continuous, Marginal
from bayeszoo.core.quantities import Array

_FAR = 0.25  # of a column's length: with less of its own, it is better centred
_GOOD, _ACCEPTABLE = 0.006, 0.02


class SpreadsPosterior:
    """Attributes
    ----------
    error
        The largest of a scale's mean, in posterior sd.
    """

    def __init__(self, chart: Chart, weights: Weights, rough: Rough) -> None:
        self.chart, self.scales = chart, chart.scales
        self.integral = integral = integral_of(chart, weights, rough)
        moments = [integral.moments(move.value(x)) for x, move in self._indirect.values()]
        self.error = max([integral.error, *(float(each.error) for each in moments)])
        self._shortfall = any(np.isnan(each.sd) for each in moments), self.error
        if self.error > _ACCEPTABLE or not all(np.isfinite(each.mean) for each in moments):
            raise integral.problem.declined("cannot be vouched for: a few points decide its means")

    @classmethod
    def of(cls, scales: Scales, weights: Weights, rough: Rough) -> "SpreadsPosterior":
        charts, regression = [Chart(scales)], scales.regression
        if scales.size > MOST_AXES and (centred := Chart.centred(scales)).moved:
            is_far = min(left_shares(regression.cells.Z, regression.layout.sets)) < _FAR
            charts.insert(0 if is_far else 1, centred)
        found: list[SpreadsPosterior] = []
        for chart in charts:
            try:
                found.append(cls(chart, weights, rough))
            except CannotIntegrateError as error:
                if not found and (chart is charts[-1] or isinstance(error, OverBudgetError)):
                    raise
            if found and found[0]._shortfall < (False, _GOOD):
                break
        return min(found, key=lambda each: each._shortfall)

    def marginal(self, name: str) -> Marginal:
        axis = self.scales.names.index(name)
        if axis not in self._indirect:
            return self.integral.marginal(axis)
        marginal = self.integral.marginal_of(*self._indirect[axis])
        if isinstance(marginal, Continuous):
            marginal.lost += self.integral.lost
        return marginal

    @cached_property
    def _indirect(self) -> dict[int, tuple[Array, Transform]]:
        """The scales that are no axis: a coordinate of each at the nodes, and its transform."""
        scales, moved = self.scales, {j for each in self.chart.moved for j in each}
        # A correlation with its set's first effect is also a partial correlation.
        plain = {each[0] for each in scales.regression.layout.sets} - moved
        pairs = [k for k, (j, _) in enumerate(scales.pairs) if j not in plain]
        if not pairs:
            return {}
        with np.errstate(all="ignore"):
            direct = np.nan_to_num(self.chart.direct(self.integral.nodes))
            logits = scales.correlation_logits(direct).T
        taus = (scales.taus.start + j for j in moved)
        return {axis: (direct[:, axis], POSITIVE) for axis in taus} | {
            scales.partials.start + k: (logits[k], CORRELATION) for k in pairs
        }
