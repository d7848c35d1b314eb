"""Gaussian process regression: checked rows and a kernel, tying the twins together."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.analytic.gp import FunctionPosterior, ProcessPosterior, Regression
from bayeszoo.core.errors import DeclinedError, InputError, UnsupportedError, listing, unknown
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.data.formula.design import Design
from bayeszoo.io.saved import Saved
from bayeszoo.specs.gp import Process
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import (
    Accumulates,
    HasMLE,
    HasOwnCoordinates,
    LeavesOneOut,
    Saves,
    Simulates,
    lacks,
)
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.gp.kernel import LARGEST
from bayeszoo.zoo.gp.priors import cautions, conflicts_of, resolve, texts
from bayeszoo.zoo.regression.designs import new_rows, rows_to_predict
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayeszoo.data.table import Table

MOST_ROWS = 10_000
_METHODS = ("integrate", "maximise", "maximize")
_ROWS_TO_INTEGRATE = {0: 300, 1: 300, 2: 60}  # by how many hyperparameters reshape K


@dataclass(frozen=True, eq=False)
class Rows:
    design: Design
    X: Array
    y: Array


class GP(
    Entry[Rows, Process, ProcessPosterior],
    HasMLE,
    HasOwnCoordinates,
    Simulates,
    Accumulates,
    Saves,
    LeavesOneOut,
):
    """Gaussian process regression: `f ~ GP(mean, kernel)` and `y ~ Normal(f(x), sigma)`.

    Parameters
    ----------
    formula
        The outcome and the inputs, such as `"y ~ x + log(z)"`.
    data
        A data frame, a mapping of columns, or the path of a table.
    kernel
        Such as `"linear + rbf(length=2, amplitude=halfnormal(1)) * periodic(period=12)"`.
    noise
        A known sd, a prior on it, or `"sigma2=PRIOR"` for a prior on its square.
    mean
        The prior mean: by default that of the outcomes, or 0 for a formula with no intercept.
    hyperparameters
        `"integrate"` over the free ones, or `"maximise"` the evidence and hold them there.
    **reading
        The command line's options for tables, such as `drop_missing=True`.

    Examples
    --------
    >>> rows = {"x": [0, 1, 2], "y": [0, 1, 0]}
    >>> model = GP("y ~ x", rows, kernel="rbf(length=1, amplitude=1)", noise=0.1, mean=0)
    >>> round(float(model.exact().predict({"x": [0.5]})["mean"][0]), 4)
    0.6617
    """

    name = "gp"
    title = "Gaussian process regression, with sums and products of kernels"

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        kernel: str | None = None,
        noise: float | str | None = None,
        mean: float | None = None,
        hyperparameters: str | None = None,
        **reading: Any,
    ) -> None:
        from bayeszoo.data.formula.learning import learn_design
        from bayeszoo.data.reader import read_table

        if hyperparameters is not None and hyperparameters not in _METHODS:
            raise unknown("method", hyperparameters, _METHODS[:2], "for the hyperparameters")
        table = read_table(data, checked_table_options(reading))
        design = learn_design(formula, table)
        rows = _rows(design, table)
        if mean is None:
            mean = math.fsum(rows.y) / len(rows.y) if design.has_intercept else 0.0
        process, defaulted = resolve(kernel, noise, mean, rows.X, rows.y, _inputs(design))
        provenance = table.provenance.remarking(*design.notes)
        regression, easy = _regression(rows, process, provenance), None
        if hyperparameters is None and defaulted.issuperset(process.free):
            easy = _if_easily_integrated(regression)
            hyperparameters = "integrate" if easy else "maximise"
        if process.free and hyperparameters not in (None, "integrate"):
            process, chosen = _maximised(regression)
            provenance = provenance.remarking(*chosen)
        super().__init__(rows, process, provenance)
        if easy:  # so that it is not worked out twice
            vars(self)["_posterior"] = easy

    def _check(self) -> None:
        _check_count(self.n)

    @cached_property
    def regression(self) -> Regression:
        return _regression(self.data, self.prior, self.provenance)

    @property
    def n(self) -> int:
        return len(self.data.y)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *cautions(self.prior, self.data.X, self.regression.names))

    @property
    def priors(self) -> Mapping[str, str]:
        return texts(self.prior, self.regression.names)

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Those that are held fixed, whether they were given or chosen by maximum evidence."""
        return self.prior.known

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(map(Variable, self.prior.free)) or self.exact().variables

    def solve(self) -> ProcessPosterior:
        if not self.prior.free:
            return FunctionPosterior(self.regression)
        from bayeszoo.analytic.parts.gp.integrated import IntegratedPosterior

        return IntegratedPosterior(self.regression)

    @property
    def _sites(self) -> Array:
        """The rows at which f is reported."""
        posterior = None if self.prior.free else self.exact()
        return posterior.sites if isinstance(posterior, FunctionPosterior) else np.empty(0, int)

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.gp import gp_model

        rows, labels = self.regression, self.variables[0].coords.get("input", ())
        return gp_model(rows.process, rows.X, rows.y, rows.X[self._sites], labels)

    def twin_point(self, point: Point) -> Point:
        if not self.prior.free and (self.exact().error or 0) > 1e-6:
            raise UnsupportedError("The noise is so small that rounding alone parts the twins.")
        return point

    def find_mle(self) -> Estimate:
        """The hyperparameters of maximum evidence."""
        if not self.prior.free:
            raise lacks(self, "maximum-likelihood estimate once its hyperparameters are fixed")
        best, loose = self._maximum
        if loose:
            return Estimate(None, f"There is no MLE: the evidence does not bound {listing(loose)}.")
        return Estimate({name: np.asarray(value) for name, value in best.items()})

    @cached_property
    def _maximum(self) -> tuple[dict[str, float], list[str]]:
        from bayeszoo.analytic.parts.gp.search import maximum_evidence

        return maximum_evidence(self.regression)

    def conflicts(self) -> list[Conflict]:
        mode = self.exact().mode.point if self.prior.free else None
        if mode is None:
            return []
        return conflicts_of(
            self.regression, self._maximum[0], {k: float(x) for k, x in mode.items()}
        )

    def loo(self) -> "pd.DataFrame":
        """Each row's `exact` log predictive density, given the other rows."""
        import pandas as pd

        return pd.DataFrame({"exact": self.exact().leave_one_out()})

    def left_out(self) -> tuple[Array, Array]:
        return self.data.y, self.exact().leave_one_out()

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        free, f, y = self.regression.simulate(rng)
        return free or {"f": f[self._sites]}, {"y": y}

    def with_observations(self, observations: Point) -> Self:
        return self.holding(Rows(self.data.design, self.data.X, observations["y"]))

    def like(self, table: "Table") -> Self:
        return self.holding(_rows(self.data.design, table, least=0))

    def merged(self, other: Self) -> Self:
        ours, theirs = self.data, other.data
        if difference := ours.design.difference(theirs.design):
            raise unmergeable(difference)
        X, y = np.vstack([ours.X, theirs.X]), np.append(ours.y, theirs.y)
        return self.holding(Rows(ours.design, X, y))

    @property
    def saves_rows(self) -> bool:
        return True

    def state(self) -> dict[str, Any]:
        rows = self.data
        return {"design": rows.design.state(), **self.priors, "X": rows.X, "y": rows.y}

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        design = Design.from_state(state["design"]).plain()
        y, inputs = state.numbers("y", (None,), -LARGEST, LARGEST), _inputs(design)
        X = state.numbers("X", (len(y), len(inputs)), -LARGEST, LARGEST)
        kernel, noise, mean = map(state.text, ("kernel", "noise", "mean"))
        process, defaulted = resolve(kernel, noise, mean, X, y, inputs)
        if defaulted:
            raise InputError(f"it does not give {listing(sorted(defaulted))}")
        return cls.of(Rows(design, X, y), process)


def _if_easily_integrated(regression: Regression) -> ProcessPosterior | None:
    if not regression.process.free:
        return None
    from bayeszoo.analytic.parts.gp.evidence import costly
    from bayeszoo.analytic.parts.gp.integrated import IntegratedPosterior

    if len(regression.y) <= _ROWS_TO_INTEGRATE.get(len(costly(regression.process)), 0):
        with suppress(DeclinedError):  # as with four hyperparameters, or rows that have no noise
            return IntegratedPosterior(regression)
    return None


def _maximised(regression: Regression) -> tuple[Process, list[str]]:
    from bayeszoo.analytic.parts.gp.search import is_like_noise, maximum_evidence

    best, loose = maximum_evidence(regression)
    notes = [
        f"Chosen by maximum evidence on {len(regression.y):,} rows, then held fixed: "
        f"{listing(best)}. The evidence, intervals and leave-one-out ignore that choice."
    ]
    if is_like_noise(regression, best):
        notes.append(
            "The best fit found is no better than independent noise. Either the inputs say nothing "
            "of the outcome, or this kernel cannot follow what they say."
        )
    if loose:
        notes.append(
            f"The evidence does not bound {listing(loose)}: the search stopped on a plateau."
        )
    return regression.process.at(best), notes


def _regression(rows: Rows, process: Process, provenance: Provenance) -> Regression:
    further = rows_to_predict(partial(_encoded, rows.design, provenance), rows.design, provenance)
    return Regression(process, rows.X, rows.y, _inputs(rows.design), further)


def _inputs(design: Design) -> tuple[str, ...]:
    if not (names := design.names[design.has_intercept :]):
        raise InputError(f"A Gaussian process needs an input, and {design.formula!r} has none.")
    return names


def _encoded(design: Design, provenance: Provenance, data: Any) -> Array:
    from bayeszoo.data.formula.matrix import design_matrix

    X = design_matrix(design, new_rows(design, data, provenance))[:, design.has_intercept :]
    _check_size(X)
    return X


def _rows(design: Design, table: "Table", least: int = 1) -> Rows:
    from bayeszoo.data.formula.matrix import numeric_response

    table = table.complete(design.columns)
    _check_count(len(table))
    if len(table) < least:
        raise InputError(f"There are no rows to fit in {table.source}.")
    y = np.array(numeric_response(design, table))
    _check_size(y)
    return Rows(design, _encoded(design, table.provenance, table), y)


def _check_count(count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"A Gaussian process takes up to {MOST_ROWS:,} rows, not {count:,}: its memory grows "
            "as their square. For more, use `linear` with a spline, as in 'y ~ bs(x, df=20)'."
        )


def _check_size(*arrays: Array) -> None:
    if not all((abs(values) <= LARGEST).all() for values in arrays):
        raise InputError(f"The inputs and outcomes must lie within ±{LARGEST:g}. Rescale them.")
