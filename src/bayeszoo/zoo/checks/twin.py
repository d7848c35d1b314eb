"""Log likelihoods, replicates and log priors of any model, through its PyMC twin."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc import pytensorf
from pymc.distributions.distribution import support_point
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from pytensor.graph.traversal import ancestors

from bayeszoo.core.errors import UnsupportedError, listing
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.quiet import quietly
from bayeszoo.graphs.pacing import Pace, soonest
from bayeszoo.zoo.checks.rows import size_of
from bayeszoo.zoo.contract import Model, twin_point

_RESHAPING = ("DimShuffle", "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "Reshape")


class Twin:
    """The textbook twin, and not the tuned one. Results are shaped (draw, ...)."""

    def __init__(self, model: Model[Any]) -> None:
        self.model = model
        with quietly():
            self.pymc = model.pymc()

    @cached_property
    def observed(self) -> dict[str, Array]:
        twin = self.pymc
        seen = {
            rv.name: pytensorf.extract_obs_data(twin.rvs_to_values[rv]) for rv in twin.observed_RVs
        }
        if not any(values.size for values in seen.values()):
            raise UnsupportedError(
                "This fit's PyMC twin holds no observations to replicate or leave out."
            )
        return {name: values for name, values in seen.items() if values.size}

    def holds_labels(self, name: str) -> bool:
        """Whether an observed variable's numbers only stand for categories."""
        return isinstance(self.pymc[name].owner.op, pm.Categorical)

    def log_likelihood(self, draws: Point) -> dict[str, Array]:
        return self._log_densities(list(self.observed), draws)

    def replicates(self, draws: Point, seed: int, names: Sequence[str] = ()) -> dict[str, Array]:
        names = list(names or self.observed)
        outputs = [self.pymc[name] for name in names]
        found = self._evaluate(self.pymc, self.pymc.free_RVs, outputs, draws, seed)
        return dict(zip(names, found, strict=True))

    def centres(self, draws: Point, names: Sequence[str]) -> dict[str, Array]:
        """Where each draw expects these observed variables, as far as PyMC can say."""
        twin, outputs = self.pymc, {}
        for name in names:
            rv = twin[name]
            if set(twin.observed_RVs).isdisjoint(ancestors(rv.owner.inputs)):
                # A count's support point is rounded, and a measurement may have no mean.
                with suppress(NotImplementedError, UndefinedMomentException):
                    outputs[name] = (support_point if rv.dtype.startswith("float") else mean)(rv)
        if not outputs:
            return {}
        found = self._evaluate(twin, twin.free_RVs, list(outputs.values()), draws, 0)
        return {n: x for n, x in zip(outputs, found, strict=True) if np.isfinite(x).all()}

    def log_priors(self, draws: Point) -> dict[str, Array]:
        """Of the variables whose priors are choices, and not part of a hierarchy."""
        twin = self.pymc
        free = set(twin.free_RVs)
        multiplied = self._scaled_by_others()
        names = [
            rv.name
            for rv in twin.free_RVs
            if free.isdisjoint(ancestors(rv.owner.inputs))
            and not (rv in multiplied and _is_standard_normal(rv))
        ]
        names += [each.name for each in twin.potentials if "_prior" in each.name]
        found = self._log_densities(names, draws) if names else {}
        return {name: logs.reshape(len(logs), -1).sum(axis=1) for name, logs in found.items()}

    def _scaled_by_others(self) -> set[Any]:
        """The free variables that multiply a function of others, as non-centred effects do."""
        twin, found = self.pymc, set()
        for variable in ancestors([*twin.observed_RVs, *twin.potentials, *twin.deterministics]):
            node = variable.owner
            op = node and getattr(node.op, "scalar_op", getattr(node.op, "core_op", node.op))
            if type(op).__name__ not in ("Mul", "Dot"):
                continue
            for factor in node.inputs:
                others = [each for each in node.inputs if each is not factor]
                bare = factor
                while bare.owner and type(bare.owner.op).__name__ in _RESHAPING:
                    bare = bare.owner.inputs[0]
                if (set(twin.free_RVs) - {bare}) & set(ancestors(others)):
                    found.add(bare)
        return found

    def _log_densities(self, names: list[str], draws: Point) -> dict[str, Array]:
        from pymc.model.transform.conditioning import remove_value_transforms

        with quietly():
            twin = remove_value_transforms(self.pymc)
            outputs: Any = twin.logp([twin[name] for name in names], sum=False)
        found = self._evaluate(twin, twin.value_vars, outputs, draws, 0)
        return dict(zip(names, found, strict=True))

    def _evaluate(
        self, twin: pm.Model, inputs: Sequence[Any], outputs: Sequence[Any], draws: Point, seed: int
    ) -> list[Array]:
        points = [
            twin_point(self.model, {key: values[i] for key, values in draws.items()})
            if not all(each.name in draws for each in inputs)
            else {each.name: draws[each.name][i] for each in inputs}
            for i in range(size_of(draws))
        ]
        # PyMC's own posterior predictive would draw a missing variable from its prior.
        if lacking := [each.name for each in inputs if each.name not in points[0]]:
            raise UnsupportedError(f"This needs draws of {listing(lacking)}, which these lack.")

        def work(pace: Pace) -> list[Array]:
            function = pytensorf.compile(
                inputs, outputs, random_seed=seed, on_unused_input="ignore"
            )
            found = [
                [
                    np.array(each)
                    for each in function(*(np.asarray(p[v.name], v.dtype) for v in inputs))
                ]
                for p in points
            ]
            return [np.array(values) for values in zip(*found, strict=True)]

        try:
            with quietly():
                return soonest(twin, work)
        except (NotImplementedError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UnsupportedError(f"PyMC cannot simulate from these draws: {cause}") from error


def _is_standard_normal(rv: Any) -> bool:
    op = rv.owner.op
    if not isinstance(op, pm.Normal) or not rv.ndim:
        return False
    mu, sd = (pt.as_tensor(each).eval(mode="FAST_COMPILE") for each in op.dist_params(rv.owner))
    return bool(np.all(mu == 0) and np.all(sd == 1))
