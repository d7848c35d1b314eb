"""The distribution of every reported scalar, each by the most exact route that it allows."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeszoo.analytic.solvers.distributions.closed_forms import Normal
from bayeszoo.analytic.solvers.distributions.transforms import REAL
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.quantities import Array
from bayeszoo.recognise.cloud import Cloud
from bayeszoo.recognise.joint import Joint
from bayeszoo.recognise.layers.layer import Conditional, Summary
from bayeszoo.recognise.mixing import Determined, Mixtures
from bayeszoo.recognise.part import Part
from bayeszoo.recognise.scalars.function import Function
from bayeszoo.recognise.scalars.operations import ROUGH
from bayeszoo.recognise.scalars.program import Ids, Step, flat, spread

# What a scalar depends on. Each of a part's layers has a further bit.
_OUTER, _LISTED, _ROUGH, _DRAWN, _FIRST_LAYER = 1, 2, 4, 8, 16
_MOST_TABULATED = 40  # scalars of one part that each get the integrator's own table
_MIXING_SHARE = 0.1  # of the time limit, for one set of mixtures
_CANCELLED = 1e-6  # a sum whose sd is so small a share of its terms' may be constant


class Marginals:
    """Attributes
    ----------
    error
        The largest of any mean.
    undefined
        The scalars that are sometimes NaN.
    sampled, lacking
        Those whose moments rest on draws, and those that lack one.
    """

    def __init__(self, joint: Joint) -> None:
        reading, self._joint = joint.reading, joint
        self._program = program = reading.program
        ids = np.unique(flat(reading.reported.values()))
        self._made: dict[int, Marginal] = {}
        self._summaries: dict[int, Summary] = {}
        self._mixed: dict[int, tuple[Part, Mixtures, int]] = {}
        self._axes = {
            int(leaf): (part, i)
            for part in joint.parts
            for i, leaf in enumerate(part.density.plan.outer)
        }
        ids = self._without_constants(ids[~program.is_fixed[ids]])
        steps = program.steps_to(ids, joint.base)
        parts, self._kinds = _dependence(joint, steps)
        is_free = np.isin(ids, reading.values)
        for i, part in enumerate(joint.parts):
            for chosen in (is_free, ~is_free):  # so that a large deterministic costs them nothing
                self._mix(part, ids[chosen & (parts[ids] == i)])
        self.sampled = np.array([i for i in ids if i not in self._summaries], int)
        others = np.array([i for i in ids if i not in self._axes], int)
        self.cloud = Cloud(joint, others)
        widths = reading.ranges.high - reading.ranges.low
        if len(self.sampled):
            program.limits.need("Summarising the deterministics", seconds=self.cloud.seconds)
        for scalar in self.sampled:
            self._summaries[scalar] = self.cloud.summary(scalar, bool(widths[scalar] < np.inf))
        orders = _moments_shown(joint, ids)
        orders[reading.ranges.poles(program.steps_to(ids, reading.values))[ids]] = 0
        for scalar, order in zip(ids, orders, strict=True):
            if order < 2 and widths[scalar] == np.inf:
                self._summaries[scalar] = _up_to(self._summaries[scalar], order)
        errors = [each.error for each in (*self._summaries.values(), *joint.parts)]  # type: ignore[attr-defined]
        self.error = max(errors, default=0.0)
        self.lacking = [i for i, each in self._summaries.items() if not math.isfinite(each.sd)]

    def is_closed(self, scalar: int) -> bool:
        return scalar in self._mixed and not len(self._mixed[scalar][0].density.given)

    def __getitem__(self, scalar: int) -> Marginal:
        if self._program.is_fixed[scalar]:
            return Marginal(self._program.values[scalar], 0.0)
        if scalar not in self._made:
            with np.errstate(all="ignore"):
                summary, found = self._summaries[scalar], self._by_form(scalar)
                self._made[scalar] = (
                    _with_moments(found, summary) if found else self.cloud.marginal(scalar, summary)
                )
        return self._made[scalar]

    def of_sum(self, coefficients: Array, ids: Ids) -> Marginal | None:
        """Of a weighted sum, as if it were a deterministic. None where draws would do better."""
        program, joint = self._program, self._joint
        if not all(scalar in self._summaries for scalar in ids):
            return None
        new = program.linear(coefficients[None], ids)
        if program.is_fixed[scalar := int(new[0])]:
            return None
        parts, kinds = _dependence(joint, program.steps_to(new, joint.base))
        if parts[scalar] < 0:
            return self._of_normals(coefficients, ids, parts[ids])
        part, self._kinds = (
            joint.parts[parts[scalar]],
            np.r_[self._kinds, kinds[len(self._kinds) :]],
        )
        if scalar not in self._summaries:
            self._mix(part, new)
        if scalar not in self._mixed:
            return None
        summary, each = self._summaries[scalar], [self._summaries[i] for i in ids]
        if (order := min(math.isfinite(one.mean) + math.isfinite(one.sd) for one in each)) < 2:
            summary = _up_to(summary, order)
        elif summary.sd < _CANCELLED * (abs(coefficients) @ [one.sd for one in each]):
            return None
        with np.errstate(all="ignore"):
            found = self._along_axes(part, coefficients, ids) or self._by_form(scalar)
        if found is None or found.error > max(self.cloud.error, 2 * summary.error):
            return None
        return _with_moments(found, summary)

    def _along_axes(self, part: Part, coefficients: Array, ids: Ids) -> Marginal | None:
        """Of a sum of the integral's own coordinates, as a logistic regression's weights are."""
        if part.integral is None or not all(scalar in self._axes for scalar in ids):
            return None
        axes, places = part.integral.axes, [self._axes[scalar][1] for scalar in ids]
        if any(axes[place].transform is not REAL for place in places):
            return None
        return part.integral.along(np.bincount(places, coefficients, len(axes)))

    def _of_normals(self, coefficients: Array, ids: Ids, parts: Array) -> Marginal | None:
        """Of a sum over independent parts, if each one's share is normal."""
        if (parts < 0).any() or not all(self.is_closed(scalar) for scalar in ids):
            return None
        shares = (parts == part for part in np.unique(parts))
        found = [self.of_sum(coefficients[own], ids[own]) for own in shares]
        if len(normals := [each for each in found if isinstance(each, Normal)]) < len(found):
            return None
        total = Normal(sum(each.mean for each in normals), math.hypot(*(n.sd for n in normals)))
        total.error = max(each.error for each in normals)
        return total

    def _by_form(self, scalar: int) -> Marginal | None:
        if scalar in self._axes:
            part, axis = self._axes[scalar]
            assert part.integral is not None
            return part.integral.marginal(axis)
        if scalar in self._mixed:
            part, mixtures, position = self._mixed[scalar]
            if self._kinds[scalar] == _OUTER and len(mixtures.summaries) <= _MOST_TABULATED:
                return mixtures.tabulated(position)
            return mixtures.marginal(position, self._summaries[scalar], self.cloud.error)
        return None

    def _without_constants(self, ids: Ids) -> Ids:
        """Set aside what varies only by rounding, such as a correlation matrix's diagonal."""
        joint, rng = self._joint, np.random.default_rng(0)
        base, function = joint.draw(64, rng, is_quick=True), joint.function(ids)
        is_whole = (base == base.round()).all(axis=1, keepdims=True)
        values = function(base)
        nudged = function(base * (1 + 1e-14 * rng.standard_normal(base.shape) * ~is_whole))
        with np.errstate(all="ignore"):
            sds = values.std(axis=1)
            noise = (nudged - values).std(axis=1) + 1e-15 * abs(values).max(axis=1)
        self.undefined = ids[np.isnan(values).any(axis=1)]
        steps = self._program.steps_to(ids, joint.base)
        is_smooth = _dependence(joint, steps)[1][ids] & (_ROUGH | _LISTED) == 0
        is_smooth &= ~self._program.depends(ids, joint.base[is_whole[:, 0]])
        is_constant = (sds <= 2 * noise) & is_smooth & ~np.isin(ids, joint.base)
        for scalar, row in zip(ids[is_constant], values[is_constant], strict=True):
            is_zero = abs(row.mean()) <= row.std()
            self._made[scalar] = Marginal(0.0 if is_zero else row.mean(), 0.0, 1e-14)
        return np.setdiff1d(ids[~is_constant], self.undefined)

    def _mix(self, part: Part, ids: Ids) -> None:
        integral, limits = part.integral, self._program.limits
        for scalar in (i for i in ids if i in self._axes):
            assert integral is not None
            moments = integral.axis_moments[self._axes[scalar][1]]
            error = max(float(moments.error), part.error)
            self._summaries[scalar] = Summary(float(moments.mean), float(moments.sd), error)
        for chosen, conditional in self._conditionals(
            part, np.setdiff1d(ids, part.density.plan.outer)
        ):
            count = part.density.states.shape[1]
            most = min(
                limits.bytes / 60 / conditional.cells,
                _MIXING_SHARE * limits.seconds * 1e9 / (conditional.nanoseconds + 80 * len(chosen)),
            )
            few = integral and integral.thinned(most / count / 2)[0]
            if (1 if few is None else len(few.nodes)) * count <= max(3 * most, 1):
                mixtures = Mixtures(part, few, conditional)
                for position, scalar in enumerate(chosen):
                    self._summaries[scalar] = mixtures.summaries[position]
                    self._mixed[scalar] = part, mixtures, position

    def _conditionals(self, part: Part, ids: Ids) -> Iterator[tuple[Ids, Conditional]]:
        density, kinds = part.density, self._kinds[ids]
        for kind in (_OUTER, _LISTED, _OUTER | _LISTED):
            if len(chosen := ids[kinds == kind]):
                function = Function(self._program, density.given, chosen)
                yield chosen, Determined(function, len(chosen), kind == _LISTED)
        for i, layer in enumerate(density.layers):
            if len(chosen := ids[kinds & ~(_OUTER | _LISTED) == _FIRST_LAYER << i]) and len(
                chosen := chosen[layer.describes(chosen)]
            ):
                yield chosen, layer.conditional(chosen)


def _dependence(joint: Joint, steps: list[Step]) -> tuple[Array, Array]:
    """By scalar: the one part that it depends on, or -1, and the kinds of leaf."""
    program = joint.reading.program
    kinds, first, last = (
        program.marked(joint.base, _DRAWN, 0),
        *np.full((2, program.size), [[2**30], [-1]]),
    )
    for i, part in enumerate(joint.parts):
        plan = part.density.plan
        first[part.leaves] = last[part.leaves] = i
        kinds[plan.outer], kinds[plan.listed] = _OUTER, _LISTED
        for j, layer in enumerate(part.density.layers):
            kinds[layer.leaves] = _FIRST_LAYER << j
    for step in steps:
        kinds[step.out] = step.gathered(kinds, np.bitwise_or)
        if step.name in ROUGH:  # a switch is smooth if only discrete leaves decide it
            deciding = kinds[step.args[0]] if step.name == "switch" else kinds[step.out]
            kinds[step.out] |= _ROUGH * (deciding & ~_LISTED != 0)
        elif step.name == "copy":  # a transform's result, whatever maximum it took on the way
            kinds[step.out] &= ~_ROUGH
    spread(steps, first, np.minimum), spread(steps, last, np.maximum)
    return np.where(first == last, first, -1), kinds


def _moments_shown(joint: Joint, ids: Ids) -> Array:
    """How many of each scalar's first two moments die away along every ray."""
    orders, function, count = np.full(len(ids), 2), joint.function(ids), 8
    usual = [part.draw(count, np.random.default_rng(0), is_quick=True) for part in joint.parts]
    for i, part in enumerate(joint.parts):
        for ray in (each for each in part.rays if each.log_masses[0] > -1e5):
            sizes = []
            for point in ray.points:  # with the same noise at both, so that only the scale differs
                rng = np.random.default_rng(0)
                parts = [*usual[:i], part.draw_at(point[None], count, rng), *usual[i + 1 :]]
                with np.errstate(all="ignore"):
                    sizes.append(
                        np.log(abs(function(joint.completed(parts, count, rng))).max(axis=1))
                    )
            with np.errstate(invalid="ignore"):
                growth = np.where(sizes[1] == np.inf, np.inf, (sizes[1] - sizes[0]) / ray.length)
            for order in (2, 1):
                orders[(order * growth > ray.rate - 0.05) & (growth > 0.02) & (orders >= order)] = (
                    order - 1
                )
    return orders


def _with_moments(found: Marginal, summary: Summary) -> Marginal:
    if found.sd:
        found.mean, found.sd = summary.mean, summary.sd
    found.error = max(found.error, summary.error)
    return found


def _up_to(summary: Summary, order: int) -> Summary:
    """Without its higher moments. One that is already infinite says more than NaN."""
    mean = summary.mean if order or math.isinf(summary.mean) else math.nan
    return replace(summary, mean=mean, sd=summary.sd if math.isinf(summary.sd) else math.nan)
