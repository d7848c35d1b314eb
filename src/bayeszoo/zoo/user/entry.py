"""A user's `pm.Model` as an entry. Its exact twin is derived from its graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.recognise.limits import MEMORY_LIMIT, TIME_LIMIT, Limits
from bayeszoo.zoo.contract import HasJointDensity, Simulates
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.registry import OWN_MODEL

if TYPE_CHECKING:
    import pymc as pm

    from bayeszoo.zoo.user.prior import PriorDraws


@dataclass(frozen=True, eq=False)
class Held:
    """The model and the limits on solving it.

    `hints` are draws to search for peaks from. With `is_simulated` its data were drawn from its
    prior, and only its free variables are reported.
    """

    model: "pm.Model"
    time_limit: float = TIME_LIMIT
    memory_limit: float = MEMORY_LIMIT
    hints: Point | None = None
    is_simulated: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # as PyMC does for its own workers

        return _unpickled, (cloudpickle.dumps(vars(self)),)


def _unpickled(state: bytes) -> Held:
    import cloudpickle

    return Held(**cloudpickle.loads(state))


class UserModel(Entry[Held, None, Posterior], Simulates, HasJointDensity):
    """The priors are in the model, which is never changed."""

    name = OWN_MODEL
    title = "Your own PyMC model"

    def __init__(
        self, model: "pm.Model", time_limit: float = TIME_LIMIT, memory_limit: float = MEMORY_LIMIT
    ) -> None:
        Limits(time_limit, memory_limit)  # which refuses a bad one
        if not model.free_RVs:
            raise InputError("This PyMC model has no free variables, so it has no posterior.")
        super().__init__(Held(model, time_limit, memory_limit), None)

    def _check(self) -> None:
        model = self.data.model
        if model.discrete_value_vars:  # PyMC's NUTS then shares the work with Metropolis steps
            mixed = ("nuts", "nuts-pymc") * bool(model.continuous_value_vars)
            vars(self).update(engines=(*mixed, "metropolis", "smc"), nuts="nuts-pymc")

    def pymc(self) -> "pm.Model":
        return self.data.model

    def solve(self) -> Posterior:
        if isinstance(self._outcome, DeclinedError):
            raise self._outcome
        return self._outcome

    @property
    def decline(self) -> str | None:
        """Why there is no exact answer, if there is none."""
        return str(self._outcome) if isinstance(self._outcome, DeclinedError) else None

    @cached_property
    def _outcome(self) -> Posterior | DeclinedError:
        from bayeszoo.recognise.posterior import recognised

        held = self.data
        try:
            found = recognised(held.model, Limits(held.time_limit, held.memory_limit), held.hints)
        except DeclinedError as error:
            return error
        found.plot, found.report = self.plot, self.report
        return found

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        from bayeszoo.recognise.names import named, shapes_of

        model = self.data.model
        reported = [*model.free_RVs, *(() if self.data.is_simulated else model.deterministics)]
        return named(model, shapes_of(reported))

    @property
    def free_variables(self) -> tuple[Variable, ...]:
        return self.variables[: len(self.data.model.free_RVs)]

    @cached_property
    def n(self) -> int:
        from bayeszoo.recognise.names import shapes_of

        model = self.data.model
        return sum(int(np.prod(shape)) for shape in shapes_of(model.observed_RVs).values())

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        return self._prior(rng)

    @cached_property
    def _prior(self) -> "PriorDraws":
        from bayeszoo.zoo.user.prior import PriorDraws

        return PriorDraws(self.data.model)

    def with_observations(self, observations: Point) -> Self:
        from bayeszoo.zoo.user.prior import observing

        return self.holding(Held(observing(self.data.model, observations), is_simulated=True))

    def joint_density(self) -> Callable[[Point], Array]:
        from bayeszoo.recognise.posterior import joint_density

        return joint_density(self.data.model, Limits(self.data.time_limit, self.data.memory_limit))

    def __getstate__(self) -> dict[str, Any]:
        """Without what was worked out, which holds compiled code."""
        kept = ("data", "prior", "provenance", "engines", "nuts")
        return {name: getattr(self, name) for name in kept}
