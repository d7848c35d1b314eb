"""A Bayesian neural network: checked rows, a shape and a prior, tying the twins together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import InputError, NoExactAnswerError
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.core.settings import setting
from bayeszoo.data.formula.design import Design
from bayeszoo.data.predicting import NewRows
from bayeszoo.data.table import Table
from bayeszoo.engines.spec import EngineSpec
from bayeszoo.io.saved import Saved
from bayeszoo.specs.perceptron import Perceptron, hidden_widths
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.contract import (
    Accumulates,
    HasOwnEngines,
    Saves,
    Simulates,
)
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.neural.bnn.predictions import (
    first_output,
    predicted,
    reported,
    scores,
    weights_in,
)
from bayeszoo.zoo.neural.bnn.rows import Encoding, bounded, checked_weight_sd, noise_of
from bayeszoo.zoo.regression.designs import new_rows, rows_to_predict
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr

    from bayeszoo.analytic.bnn import UnitPosterior

MOST_EXACT_ROWS = 200
MOST_WEIGHTS = 20_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs that are standardised, and outcomes in their own units or as indices of classes."""

    encoding: Encoding
    X: Array
    y: Array


class BNN(Entry[Rows, Perceptron, "UnitPosterior"], HasOwnEngines, Simulates, Accumulates, Saves):
    """A network of tanh units with normal priors on its weights, for numbers or classes.

    Regression with one input and one hidden unit has an exact answer. Any other is sampled, and
    the draws go to `predict` and `score`.

    Parameters
    ----------
    formula
        The outcome and the inputs, such as `"y ~ x + log(z)"`. Inputs are standardised.
    data
        A data frame, a mapping of columns, or the path of a table.
    hidden
        The width of the hidden layer, or a list of widths.
    classify
        Take numeric outcomes as classes. Words always are.
    weight_sd
        The prior sd of each bias. A weight's is this over the root of its layer's inputs.
    noise
        A known sd, or a prior as in `Linear`. By default `halfnormal` of the outcomes' sd.
    **reading
        The command line's options for tables, such as `drop_missing=True`.

    Examples
    --------
    >>> rows = {"x": [0, 1, 2, 3], "y": [0.1, 0.2, 1.9, 2.0]}
    >>> means = BNN("y ~ x", rows, hidden=1, noise=0.2).exact().summary()["mean"]
    >>> bool(means["f[x=0]"] < 0.5 < 1.5 < means["f[x=3]"])
    True
    """

    name = "bnn"
    title = "A Bayesian neural network, for regression or classification"
    engines = ("nuts", "advi")

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        hidden: int | str | Sequence[int] = 16,
        classify: bool = False,
        weight_sd: float = 1.0,
        noise: float | str | None = None,
        **reading: Any,
    ) -> None:
        from bayeszoo.data.reader import read_table

        table = read_table(data, checked_table_options(reading))
        encoding = Encoding.learnt(formula, table, classify)
        X, y = encoding.rows(table)
        if encoding.classes:
            table.add_note(
                f"p is the probability of {encoding.classes[-1]!r} at a few of the rows."
            )
        elif np.isin(y, (0, 1)).all():
            table.add_note(
                "The outcomes, all 0 or 1, are taken as numbers. "
                f"{setting('classify', True)} makes classes."
            )
        prior = _untrained(encoding, hidden, weight_sd, noise)
        super().__init__(Rows(encoding, X, y), prior, table.provenance)

    @cached_property
    def _sites(self) -> tuple[Array, list[str]]:
        return self.data.encoding.sites(self.data.X)

    @cached_property
    def net(self) -> Perceptron:
        return replace(self.prior, X=self.data.X, y=self.data.y, sites=self._sites[0])

    @property
    def _new_rows(self) -> NewRows[Array]:
        design, of_numbers = self.data.encoding.design, not self.net.classes
        return rows_to_predict(self._inputs, design, self.provenance, of_numbers=of_numbers)

    def _inputs(self, new: Any) -> Array:
        encoding = self.data.encoding
        return encoding.inputs(new_rows(encoding.design, new, self.provenance))

    @property
    def n(self) -> int:
        return len(self.data.y)

    @property
    def priors(self) -> Mapping[str, str]:
        net = self.net
        noise = repr(net.noise.parameters[0]) if net.noise_is_known else str(net.noise)
        shape = {"hidden": ",".join(map(str, net.hidden)), "weight_sd": repr(net.weight_sd)}
        return shape if net.classes else shape | {"noise": noise}

    @property
    def variables(self) -> tuple[Variable, ...]:
        output = Variable("p" if self.net.classes else "f", {"input": self._sites[1]})
        return (output,) if self.net.noise_is_known else (output, Variable("sigma"))

    def solve(self) -> "UnitPosterior":
        from bayeszoo.analytic.bnn import UnitPosterior

        if not self.is_solvable:
            raise NoExactAnswerError(
                "There is no exact answer for a network of this size: only for regression with "
                f"one input, one hidden unit ({setting('hidden', 1)}) and up to {MOST_EXACT_ROWS} "
                "rows."
            )
        return UnitPosterior(self.net, self.variables, self._new_rows)

    @property
    def is_solvable(self) -> bool:
        return self.net.widths == (1, 1, 1) and self.n <= MOST_EXACT_ROWS

    def pymc(self) -> "pm.Model":
        from bayeszoo.models.bnn import bnn_model

        self.net.check_proper()
        return bnn_model(self.net, self._sites[1])

    def own_engines(self) -> Sequence[EngineSpec]:
        from bayeszoo.zoo.neural.bnn.engines import advi, nuts

        return (
            EngineSpec("nuts", "nutpie's No-U-Turn sampler, with short steps", nuts),
            EngineSpec("advi", "PyMC's mean-field ADVI, by Adam", advi, "approximation"),
        )

    def predict(
        self, draws: "xr.DataTree", new: Any, *, level: float = 0.95, drop_missing: bool = False
    ) -> "pd.DataFrame":
        """What the draws of `bayeszoo.sample` predict for new rows.

        Returns
        -------
        DataFrame
            `mean` and `mean_sd` for the function, and `sd`, `lower` and `upper` for a new
            observation. For classes, the likeliest `class` and each one's probability.
        """
        weights, level = weights_in(self.net, draws), proportion("level", level)
        at = partial(predicted, self.net, weights, level=level)
        return self._new_rows.predicted(new, at, drop_missing)

    def score(self, draws: "xr.DataTree", data: Any, *, level: float = 0.95) -> dict[str, float]:
        """How well the draws predict held-out rows.

        Returns
        -------
        dict
            `rows`, the mean log predictive density `log_score` and its `se`; then `coverage`
            of the intervals at `level` and `rmse`, or for classes `accuracy`.
        """
        from bayeszoo.data.reader import read_table

        X, y = self.data.encoding.rows(
            table := read_table(data, self.provenance.for_later_rows({}))
        )
        if not len(y):
            raise InputError(f"There are no rows to score in {table.source}.")
        return scores(self.net, weights_in(self.net, draws), X, y, proportion("level", level))

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        net, weights = self.net, {}
        for layer, shape in enumerate(pairwise(net.widths), 1):
            weights[f"W{layer}"] = rng.normal(0, net.weight_sd / shape[0] ** 0.5, (1, *shape))
            weights[f"b{layer}"] = rng.normal(0, net.weight_sd, (1, shape[1]))
        at_rows, at_sites = first_output(net, weights, net.X), reported(net, weights)
        if net.classes:
            y = (at_rows + rng.gumbel(size=at_rows.shape)).argmax(axis=1)
            return {"p": at_sites}, {"y": y}
        if not net.noise.parameters:
            raise InputError(f"Nothing can be drawn from the improper prior sigma ~ {net.noise}.")
        sigma = np.asarray(scale_prior(net.noise).draw(rng))
        return {"f": at_sites, "sigma": sigma}, {"y": rng.normal(at_rows, sigma)}

    def with_observations(self, observations: Point) -> Self:
        return self.holding(replace(self.data, y=observations["y"]))

    def like(self, table: Table) -> Self:
        return self.holding(Rows(self.data.encoding, *self.data.encoding.rows(table)))

    def merged(self, other: Self) -> Self:
        ours, theirs = self.data, other.data
        if ours.encoding != theirs.encoding:
            raise unmergeable("their formulas or scalings differ")
        X, y = np.vstack([ours.X, theirs.X]), np.append(ours.y, theirs.y)
        return self.holding(Rows(ours.encoding, X, y))

    @property
    def saves_rows(self) -> bool:
        return True

    def state(self) -> dict[str, Any]:
        rows = self.data
        encoding = vars(rows.encoding) | {"design": rows.encoding.design.state()}
        return {**encoding, **self.priors, "X": rows.X, "y": rows.y}

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        centres, units = (tuple(bounded(state.numbers(k, (None,)))) for k in ("centres", "units"))
        classes = state.texts("classes")
        encoding = Encoding(Design.from_state(state["design"]).plain(), classes, centres, units)
        X = bounded(state.numbers("X", (None, len(encoding.names))))
        if classes:
            y, noise = state.whole_numbers("y", (len(X),), 0, len(classes) - 1), None
        else:
            y, noise = bounded(state.numbers("y", (len(X),))), state.text("noise")
        prior = _untrained(encoding, state.text("hidden"), float(state.text("weight_sd")), noise)
        return cls.of(Rows(encoding, X, y), prior)


def _untrained(encoding: Encoding, hidden: Any, weight_sd: Any, noise: Any) -> Perceptron:
    """The network's shape and prior, with no rows."""
    X = np.empty((0, len(encoding.names)))
    net = Perceptron(X, X[:, 0], X, hidden_widths(hidden), checked_weight_sd(weight_sd))
    if not net.hidden:
        raise InputError("A network needs a hidden layer. Without one, use linear or logistic.")
    if encoding.classes:
        if noise is not None:
            raise InputError(f"Classes have no noise: drop {setting('noise')}.")
        net = replace(net, classes=encoding.classes)
    else:
        centre, unit = float(encoding.centres[-1]), float(encoding.units[-1])
        net = replace(net, centre=centre, unit=unit, noise=noise_of(noise, unit))
    if (count := net.weight_count) > MOST_WEIGHTS:
        raise InputError(
            f"This network has {count:,} weights, and the limit is {MOST_WEIGHTS:,}, since every "
            f"draw of each is kept. Narrow {setting('hidden')}."
        )
    return net
