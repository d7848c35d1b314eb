"""The contract that every model keeps, and the abilities that it may declare besides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.core.errors import BayeszooError, UnsupportedError
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr

    from bayeszoo.data.table import Table
    from bayeszoo.engines.spec import EngineSpec
    from bayeszoo.io.saved import Saved
    from bayeszoo.zoo.conflicts import Conflict
    from bayeszoo.zoo.regression.response import Response

CONTINUOUS_ENGINES = (
    "nuts", "nuts-pymc", "nutpie", "metropolis", "slice", "smc", "advi", "fullrank-advi", "laplace",
)  # fmt: skip


class Model[P: Posterior](ABC):
    """All that `sample`, `check` and `compare` need: variables, a PyMC twin and an exact answer.

    Attributes
    ----------
    name, title
        The name on the command line, and one line on what it is.
    engines, nuts
        The engines that suit it, the default first, and the one behind `nuts`.
    """

    name: str
    title: str
    engines: tuple[str, ...] = CONTINUOUS_ENGINES
    nuts: str = "nutpie"

    @property
    def variables(self) -> tuple[Variable, ...]:
        """What draws hold. Override it where these are known though no exact answer can be had."""
        return self.exact().variables

    @abstractmethod
    def pymc(self) -> "pm.Model":
        """The PyMC twin, newly built, with its observations in `pm.Data`."""

    @abstractmethod
    def solve(self) -> P:
        """Work out the exact twin."""

    # What a result says of its model.

    @property
    def n(self) -> int:
        """The number of observations."""
        return 0

    @property
    def priors(self) -> Mapping[str, str]:
        """Each prior as resolved, in a form that can be pasted back."""
        return {}

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about how the data were taken."""
        return ()

    @property
    def decline(self) -> str | None:
        """Why there is no exact answer, for a model whose twin `compare` runs all the same."""
        return None

    @property
    def counting_constant(self) -> float:
        """PyMC's log joint less that of the observations in order, such as a log coefficient."""
        return 0.0

    # What follows.

    def exact(self) -> P:
        """The exact posterior, worked out once."""
        self._posterior.cautions, self._posterior.carrying = self.cautions, self.carrying
        return self._posterior

    def carrying(self, tree: "xr.DataTree", seed: int, **wishes: bool | None) -> "xr.DataTree":
        """Draws, with their log likelihood and replicates if those are wished for or are cheap."""
        if not (isinstance(self, Regresses) or any(wishes.values())):
            return tree
        from bayeszoo.zoo.checks.trees import carrying

        return carrying(self, tree, seed, **wishes)

    def cautions(self) -> tuple[str, ...]:
        """A note on any prior that is at odds with the data. It is worked out when asked for."""
        return self._cautions

    @cached_property
    def _cautions(self) -> tuple[str, ...]:
        from bayeszoo.zoo.conflicts import note_on

        with suppress(BayeszooError):  # as where the data alone have no answer
            return note_on(self.conflicts()) if isinstance(self, HasMLE) else ()
        return ()

    @cached_property
    def _posterior(self) -> P:
        return self.solve()

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(quantity for variable in self.variables for quantity in variable.quantities)


class HasMLE(ABC):
    """The data alone have an answer, which is shown, and against which the prior is checked."""

    @abstractmethod
    def find_mle(self) -> Estimate: ...

    @abstractmethod
    def conflicts(self) -> Iterable["Conflict"]:
        """The priors that are at odds with the data."""


class Simulates(ABC):
    """Gives `prior_predictive` and `calibrate`."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        """Draw parameters from the prior, then observations like this model's."""

    @abstractmethod
    def with_observations(self, observations: Point) -> Self:
        """This prior and design, with observations from `simulate` in place of the real ones."""


class Accumulates(ABC):
    """Gives `update`, `merge`, `--like`, streaming and Dask.

    These two see to the data. `zoo.accumulation` compares the priors and keeps the provenance.
    """

    @abstractmethod
    def like(self, table: "Table") -> Self:
        """A fit of these rows alone, under this model's prior and design."""

    @abstractmethod
    def merged(self, other: Self) -> Self:
        """One fit of both models' rows. It refuses a design that differs."""


class Saves(ABC):
    """Gives `save` and `load`, which keep the provenance beside this state."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """The data and the prior, as JSON values and arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: "Saved") -> Self:
        """Rebuild a model from `state`, checking it as any other input."""

    @property
    def saves_rows(self) -> bool:
        """Whether the state holds the rows themselves, and not only statistics of them."""
        return False


class Regresses(ABC):
    """Gives leave-one-out, rivals, predictive checks, residuals and effect plots, without PyMC.

    `Accumulates.like` refits it without a row, where importance weights will not do.
    """

    @abstractmethod
    def response(self) -> "Response":
        """Its design, its family and its rows."""

    def loo(self, data: Any = None, *, seed: int | None = None) -> "pd.DataFrame":
        """Each row's log predictive density given the others, its error and its Pareto k.

        A fit that holds no rows needs them again, as `data`.
        """
        from bayeszoo.zoo.checks.loo import left_out
        from bayeszoo.zoo.checks.rows import rows_of

        assert isinstance(self, Model)
        return left_out(self, seed or 0, rows=rows_of(self, "Leave-one-out", data)).frame()

    def log_bayes_factor(self, other: "Model[Any]") -> float:
        """The log evidence for this model less that for another of the same outcomes."""
        from bayeszoo.zoo.checks.evidence import log_bayes_factor

        assert isinstance(self, Model)
        return log_bayes_factor(self, other)


class LeavesOneOut(ABC):
    @abstractmethod
    def left_out(self) -> tuple[Array, Array]:
        """Each row's outcome, and its exact log density given the other rows."""


class HasJointDensity(ABC):
    @abstractmethod
    def joint_density(self) -> Callable[[Point], Array]:
        """The log density of many points, up to a constant, so that `calibrate` need not solve."""


class HasTunedTwin(ABC):
    @abstractmethod
    def tuned_pymc(self) -> "pm.Model":
        """The twin for NUTS: the same free variables and log density, better posed."""


class HasOwnCoordinates(ABC):
    @abstractmethod
    def twin_point(self, point: Point) -> Point:
        """One of the exact twin's draws as values of the PyMC twin's free variables."""


class HasOwnEngines(ABC):
    @abstractmethod
    def own_engines(self) -> Sequence["EngineSpec"]:
        """Engines that only this model has. `engines` names them too."""


def tuned_twin(model: Model[Any]) -> "pm.Model":
    return model.tuned_pymc() if isinstance(model, HasTunedTwin) else model.pymc()


def own_engines(model: Model[Any]) -> dict[str, "EngineSpec"]:
    return {e.name: e for e in model.own_engines()} if isinstance(model, HasOwnEngines) else {}


def twin_point(model: Model[Any], point: Point) -> Point:
    return model.twin_point(point) if isinstance(model, HasOwnCoordinates) else point


def lacks(model: "Model[Any] | type[Model[Any]]", ability: str) -> UnsupportedError:
    return UnsupportedError(f"The {model.name} model has no {ability}.")
