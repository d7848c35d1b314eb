"""Leave-one-out: each row's log predictive density, given all the others."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayeszoo.core import progress
from bayeszoo.core.errors import BayeszooError, DeclinedError, InputError, UnsupportedError
from bayeszoo.core.quantities import Array
from bayeszoo.core.seeds import generator
from bayeszoo.data.columns import NumberColumn, Reading
from bayeszoo.data.table import Table
from bayeszoo.zoo.checks import group_effects
from bayeszoo.zoo.checks.group_effects import Terms
from bayeszoo.zoo.checks.rows import Rows, blocks, draw_count, rows_of, size_of
from bayeszoo.zoo.checks.smoothing import largest_safe_shape, smoothed
from bayeszoo.zoo.contract import Accumulates, LeavesOneOut, Model, Regresses
from bayeszoo.zoo.wording import counted, joined

if TYPE_CHECKING:
    import pandas as pd

REFITS = 10
_FINITE_VARIANCE = 0.5  # of weights with a Pareto k below this
_ROUGHEST = 0.01  # in a row's log density


@dataclass(frozen=True, eq=False)
class LeftOut:
    """One value for each row, which counts `weights` times.

    Attributes
    ----------
    rows, y, is_count
        The rows' numbers or names, their outcomes, and whether `densities` are masses.
    errors, error
        The numerical error of each density, and of their sum.
    shapes
        The Pareto k of each row's importance weights, or NaN where none were used. It is
        infinite where the fit without the row is out of all reach of this one.
    draws
        How many those weights were of, or 0.
    """

    rows: Array
    y: Array
    is_count: bool
    weights: Array
    densities: Array
    errors: Array
    error: float
    shapes: Array
    draws: int = 0
    refitted: int = 0

    @classmethod
    def exactly(
        cls, rows: Array, y: Array, weights: Array, densities: Array, error: float
    ) -> "LeftOut":
        errors, shapes = np.full(len(y), error), np.full(len(y), np.nan)
        return cls(rows, y, False, weights, densities, errors, error * weights.sum(), shapes)

    @property
    def unreliable(self) -> Array:
        return np.flatnonzero(self.shapes > largest_safe_shape(self.draws or 4000))

    @property
    def method(self) -> str:
        if self.draws:
            return "importance weights" + f", {self.refitted} refitted" * bool(self.refitted)
        return "quadrature" if len(self.unreliable) else "exact"

    @property
    def doubt(self) -> str | None:
        if not len(unreliable := self.unreliable):
            return None
        worst = unreliable[np.argsort(-self.shapes[unreliable])]
        return (
            f"Leave-one-out is unreliable, and probably too high, for {counted(len(worst), 'row')} "
            f"that the fit leans on ({joined(map(str, self.rows[worst]))}). The stated error does "
            "not cover that."
        )

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        errors = self.errors.copy()
        errors[self.unreliable] = np.nan
        columns = {"elpd": self.densities, "error": errors, "pareto_k": self.shapes}
        frame = pd.DataFrame(columns, pd.Index(self.rows, name="row"))
        return frame.assign(weight=self.weights) if (self.weights != 1).any() else frame


def summed(values: Array, weights: Array) -> tuple[float, float]:
    """A sum over rows, and its standard error over other such sets of rows."""
    total = float(weights @ values)
    return total, math.sqrt(weights @ (values - total / weights.sum()) ** 2)


def left_out(
    model: Model[Any], seed: int, refits: int = REFITS, rows: Rows | None = None
) -> LeftOut:
    """Exactly where the model can, and otherwise from importance weights on exact draws."""
    if isinstance(model, LeavesOneOut):
        y, densities = model.left_out()
        numbers, error = np.arange(1, len(y) + 1), 2 * model.exact().log_evidence_error
        return LeftOut.exactly(numbers, y, np.ones(len(y)), densities, error)
    if not isinstance(model, Regresses):
        return _through_twin(model, seed)
    rows = rows or rows_of(model, "Leave-one-out")
    is_normal = rows.response.family == "normal"
    if is_normal and not rows.memberships and (rows.weights >= 1).all():
        return _by_leverage(model, rows)
    route = _of_mixed if is_normal and rows.memberships else _by_weights
    return route(model, rows, seed, refits).result(rows.numbers, rows.y, rows.family.is_count)


def _by_leverage(model: Model[Any], rows: Rows) -> LeftOut:
    from bayeszoo.analytic.parts.linear_selection import leave_one_out

    posterior = model.exact()
    densities = leave_one_out(posterior, rows.X, rows.y - rows.offsets, rows.weights, rows.numbers)
    error = 2 * posterior.log_evidence_error
    return LeftOut.exactly(rows.numbers, rows.y, rows.weights, densities, error)


class _Estimates:
    """Each row's estimate so far, and how much each draw sways their sum.

    Attributes
    ----------
    bounds
        The part of each row's error that is not of the draws, and so adds up in full.
    """

    def __init__(self, weights: Array, draws: int) -> None:
        self.weights, self.sway = weights, np.zeros(draws)
        self.densities, self.errors, self.bounds = np.zeros((3, len(weights)))
        self.shapes = np.full(len(weights), np.nan)
        self.refitted: list[int] = []

    def add(self, terms: Iterable[Terms], sign: int = 1) -> None:
        """Take these rows' estimates or, with a negative sign, take their sway back."""
        for places, log_ratios, log_densities in terms:
            log_weights, shapes = smoothed(log_ratios)
            densities = special.logsumexp(log_weights + log_densities, axis=0)
            sways = np.exp(log_weights + log_densities - densities) - np.exp(log_weights)
            self.sway += sign * sways @ self.weights[places]
            if sign > 0:
                self.densities[places], self.shapes[places] = densities, shapes
                self.errors[places] = np.linalg.norm(sways, axis=0)

    def past(self, shape: float) -> Array:
        """The rows whose weights have a heavier tail than this, the worst first."""
        order = np.argsort(-self.shapes, kind="stable")
        return order[self.shapes[order] > shape]

    def refit(self, model: Model[Any], rows: Rows, most: int) -> None:
        """Fit again without each of the rows that the estimates are least good for."""
        doubtful = self.past(_FINITE_VARIANCE)
        # A weight below 1 has no density of its own in a ratio of evidences.
        chosen = doubtful[rows.weights[doubtful] >= 1][:most]
        with progress.task("Refitting without rows that the fit leans on", len(chosen)) as advance:
            for place in chosen:
                try:
                    with progress.silenced():
                        found = _by_refitting(model, rows, place)
                except BayeszooError as error:
                    # Any other row keeps its estimate, and is called unreliable if it is.
                    is_impossible = not isinstance(error, UnsupportedError | DeclinedError)
                    if is_impossible and np.isinf(self.shapes[place]):
                        said = f"Row {rows.numbers[place]} cannot be left out. Without it: {error}"
                        raise InputError(said) from None
                else:
                    self.densities[place], self.bounds[place] = found
                    self.errors[place], self.shapes[place] = 0.0, np.nan
                    self.refitted.append(place)
                advance(1)

    def result(self, rows: Array, y: Array, is_count: bool) -> LeftOut:
        error = float(np.linalg.norm(self.sway) + self.weights @ self.bounds)
        found = self.densities, self.errors + self.bounds, error, self.shapes
        return LeftOut(rows, y, is_count, self.weights, *found, len(self.sway), len(self.refitted))


def _of_mixed(model: Model[Any], rows: Rows, seed: int, refits: int) -> _Estimates:
    from bayeszoo.zoo.checks import leverage

    posterior = model.exact()
    if leverage.suits_lattice(posterior, rows):
        estimates = _Estimates(rows.weights, 0)
        estimates.densities, errors = leverage.on_lattice(posterior, rows)
        is_beyond = errors > max(_ROUGHEST, 10 * posterior.log_evidence_error)
        estimates.bounds[~is_beyond], estimates.shapes[is_beyond] = errors[~is_beyond], np.inf
        estimates.refit(model, rows, refits)
        return estimates
    points = posterior.integral.draw(draw_count(len(rows), 100), generator(seed))
    estimates = _Estimates(rows.weights, len(points))
    for terms, is_lost in leverage.given_scales(posterior, rows, points):
        estimates.add([terms])
        estimates.shapes[terms.places[is_lost.mean(axis=0) > _ROUGHEST]] = np.inf
    estimates.refit(model, rows, refits)
    refitted = np.array(estimates.refitted, int)
    for terms, _ in leverage.given_scales(posterior, rows.take(refitted), points):
        estimates.add([terms._replace(places=refitted[terms.places])], -1)
    return estimates


def _by_weights(model: Model[Any], rows: Rows, seed: int, refits: int) -> _Estimates:
    draws = model.exact().draw(draw_count(len(rows)), generator(seed))
    estimates = _Estimates(rows.weights, size_of(draws))

    def plain(places: Array) -> Iterable[Terms]:
        for run in blocks(len(places), size_of(draws)):
            some = places[run]
            logs = rows.at(draws, some).log_density(rows.y[some])
            yield Terms(some, -np.minimum(rows.weights[some], 1) * logs, logs)

    with progress.task("Leaving out each row", len(rows)) as advance:
        for terms in plain(np.arange(len(rows))):
            estimates.add([terms])
            advance(len(terms.places))
    integrated: list[int] = []
    if rows.memberships:
        for terms in group_effects.by_quadrature(rows, draws, estimates.past(_FINITE_VARIANCE)):
            estimates.add(plain(terms.places), -1)
            estimates.add([terms])
            integrated += terms.places.tolist()
    estimates.refit(model, rows, refits)
    # The sway of a row that was integrated stays in, which overstates the error.
    estimates.add(plain(np.setdiff1d(estimates.refitted, integrated).astype(int)), -1)
    return estimates


def _by_refitting(model: Model[Any], rows: Rows, place: int) -> tuple[float, float]:
    """A ratio of normalising constants, which a far outlier leaves as accurate as any row."""
    assert isinstance(model, Accumulates)
    others = model.like(without(rows, place))
    whole, part = model.exact(), others.exact()
    if hasattr(whole, "log_normaliser") and rows.response.family == "normal":
        density = whole.log_normaliser - part.log_normaliser
    elif [v.coords for v in whole.variables] == [v.coords for v in part.variables]:
        # Bayes' rule at any one point, which holds under improper priors too.
        first = whole.draw(1, generator(0))
        point = {key: values[0] for key, values in first.items()}
        likelihood = rows.at(first, slice(place, place + 1)).log_density(rows.y[place]).item()
        density = likelihood + part.log_density(point) - whole.log_density(point)
    elif whole.log_evidence is not None and part.log_evidence is not None:
        density = whole.log_evidence - part.log_evidence
        density += model.counting_constant - others.counting_constant
    else:
        raise UnsupportedError("The row is a group of its own, and the prior is improper.")
    if not math.isfinite(density) or math.isnan(part.error or 0):
        raise UnsupportedError("The refit has no density to trust.")
    return density, whole.log_evidence_error + part.log_evidence_error


def without(rows: Rows, place: int) -> Table:
    """The table less one row, or less one of the rows that it counts as."""
    table, column = rows.table, rows.design.row_weights
    if column is None or rows.weights[place] <= 1:
        return table.take(np.delete(np.arange(len(table)), place))
    fewer = NumberColumn(rows.weights - (np.arange(len(table)) == place), Reading())
    cells = dict(zip(table.columns, table.cells, strict=True)) | {table.resolve(column): fewer}
    return Table(list(cells.items()), table.origins, table.reading)


def _through_twin(model: Model[Any], seed: int) -> LeftOut:
    from bayeszoo.zoo.checks.twin import Twin

    twin, posterior = Twin(model), model.exact()
    seen = twin.observed
    draws = posterior.draw(draw_count(sum(each.size for each in seen.values())), generator(seed))
    found = twin.log_likelihood(draws)
    logs = np.hstack([each.reshape(len(each), -1) for each in found.values()])
    if logs.shape[1] < 2:
        raise UnsupportedError(
            f"Leave-one-out needs several observations, and the {model.name} model's likelihood "
            "takes its data as one."
        )
    names = [
        f"{name}[{', '.join(map(str, index))}]" if index else name
        for name, each in found.items()
        for index in np.ndindex(each.shape[1:])
    ]
    estimates, every = _Estimates(np.ones(len(names)), len(logs)), np.arange(len(names))
    runs = blocks(len(names), len(logs))
    estimates.add(Terms(every[run], -logs[:, run], logs[:, run]) for run in runs)
    is_count = all(twin.pymc[name].dtype.startswith(("int", "uint", "bool")) for name in seen)
    y = np.concatenate([np.ravel(each) for each in seen.values()]).astype(float)
    return estimates.result(np.array(names), y, is_count)
