"""The exact posterior of a user's PyMC model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from bayeszoo.analytic.solvers.distributions.closed_forms import Beta, Gamma, Normal
from bayeszoo.core.errors import DeclinedError, in_a_line, listing
from bayeszoo.core.marginals import Marginal
from bayeszoo.core.posterior import Estimate, Posterior, named
from bayeszoo.core.quantities import Array, Point, Quantity
from bayeszoo.core.quiet import quietly
from bayeszoo.recognise import account, graphs
from bayeszoo.recognise.joint import Joint, free_values
from bayeszoo.recognise.limits import Limits
from bayeszoo.recognise.marginals import Marginals
from bayeszoo.recognise.mode import NoModeError, Summits
from bayeszoo.recognise.names import Named
from bayeszoo.recognise.planning import components, schemes
from bayeszoo.recognise.reading import Reading
from bayeszoo.recognise.scalars.program import flat
from bayeszoo.recognise.terms import JACOBIAN, Total

if TYPE_CHECKING:
    import xarray as xr

_CONFIRMED = 4  # points
_MOMENT = 1e9  # nanoseconds


def recognised(model: pm.Model, limits: Limits, hints: Point | None = None) -> "Recognised":
    """Solve a model, or decline. `hints` are draws of its free variables, to search from too."""
    with quietly(), _declining():
        graph = graphs.log_densities(model)
        reading = Reading(model, limits, graph)
        *better, last = schemes(reading)
        joint = None
        for scheme in better:
            with suppress(DeclinedError):
                joint = Joint(reading, scheme, hints or {})
        posterior = Recognised(joint or Joint(reading, last, hints or {}))
        observed = {variable.name: values for variable, values in reading.observed.items()}
        posterior.confirm(graphs.as_pymc_evaluates(*graph, observed))
        return posterior


@contextmanager
def _declining() -> Iterator[None]:
    """The graph may hold any code of the user's, and a failure in it is no answer either."""
    try:
        yield
    except DeclinedError:
        raise
    except Exception as error:
        raise DeclinedError(f"This model could not be worked out ({in_a_line(error)}).") from error


def joint_density(model: pm.Model, limits: Limits) -> Callable[[Point], Array]:
    """The log density of many points, up to a constant."""
    with quietly(), _declining():
        reading = Reading(model, limits, graphs.log_densities(model))
    total = Total(reading.program, reading.values, reading.terms[reading.terms.kinds != JACOBIAN])
    return lambda points: total(free_values(reading, points))[0]


class Recognised(Posterior):
    """It reports the free variables and the deterministics."""

    plot: Callable[..., Any]
    """Its picture, as a model of the zoo's `plot` gives."""
    report: Callable[..., None]
    """Its page, as a model of the zoo's `report` writes."""

    def __init__(self, joint: Joint) -> None:
        self._joint, self._reading, self._marginals = joint, joint.reading, Marginals(joint)
        reading, marginals = joint.reading, self._marginals
        self._ids = {
            name: ids
            for name, ids in reading.reported.items()
            if not np.isin(ids, marginals.undefined).any()
        }
        self.variables = tuple(each for each in reading.variables if each.name in self._ids)
        self._report = joint.function(flat(self._ids.values()))
        self.log_evidence = None if reading.not_normalised else float(joint.log_total)
        self.log_evidence_error = sum(part.log_total_error for part in joint.parts)
        self.method, self.error = account.method(joint, marginals), marginals.error or None
        lacking = [name for name, ids in self._ids.items() if np.isin(ids, marginals.lacking).any()]
        self.remarks = tuple(account.remarks(joint, marginals, lacking))
        self.density_points = int(np.clip(_MOMENT / (1 + joint.nanoseconds), 1000, 20_000))
        reading.program.limits.finish()

    def confirm(self, pymcs: Callable[[Point], float]) -> None:
        """Decline unless the density, as it was read, is the one that PyMC itself evaluates."""
        joint = self._joint
        points = self._point(joint.draw(_CONFIRMED, np.random.default_rng(0), is_quick=True))
        ours = self.log_density_batch(points) + joint.log_total
        for i in np.flatnonzero(np.isfinite(ours)):
            theirs = pymcs({name: values[i] for name, values in points.items()})
            if np.isfinite(theirs) and abs(theirs - ours[i]) > 1e-3 + 1e-9 * abs(theirs):
                raise DeclinedError(
                    f"This model's log density, as it was read, is {ours[i]:.8g} at a point where "
                    f"PyMC's is {theirs:.8g}. Rounding may have spoilt one of them."
                )

    def marginal(self, quantity: Quantity) -> Marginal:
        return self._marginals[int(self._ids_of([quantity])[0])]

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal | None:
        return self._marginals.of_sum(
            np.array([*coefficients.values()]), self._ids_of(coefficients)
        )

    def _ids_of(self, quantities: Iterable[Quantity]) -> Array:
        return np.array([self._ids[q.variable.name][q.index] for q in quantities], dtype=int)

    def are_independent(self, quantities: Iterable[Quantity]) -> bool:
        """They are if no term of the density ties them together, however indirectly."""
        ids = self._ids_of(quantities)
        if len(ids) < 2 or self._joint.drawn:  # what is only drawn may have no terms
            return len(ids) < 2
        labels = components(self._reading, np.r_[self._reading.terms.ids, ids])
        return len(set(labels[ids])) == len(ids)

    def is_whole(self, quantity: Quantity) -> bool:
        return self._reading.types[quantity.variable.name].kind != "f"

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return self._point(self._joint.draw(size, rng))

    def log_density(self, point: Point) -> float:
        return float(
            self.log_density_batch({key: np.asarray(x)[None] for key, x in point.items()})[0]
        )

    def log_density_batch(self, points: Point) -> Array:
        return self._joint.log_density(points)

    def find_mode(self) -> Estimate:
        joint = self._joint
        if joint.drawn:
            names = listing(self._reading.unknowns[position].name for position in joint.drawn)
            return Estimate(None, f"No MAP is sought, since it would be one of {names} too.")
        try:
            with np.errstate(all="ignore"):
                values, bounded = zip(*(Summits(part).mode() for part in joint.parts), strict=True)
        except NoModeError as error:
            return Estimate(None, f"There is no single MAP: {error}.")
        point = {name: x[0] for name, x in self._point(np.concatenate(values)[:, None]).items()}
        return Estimate(
            point, "The MAP lies on a boundary." if any(bounded) else None, any(bounded)
        )

    @property
    def closed_form(self) -> Mapping[str, str]:
        found = {}
        for unknown in (each for each in self._reading.unknowns if not each.ids.ndim):
            if self._marginals.is_closed(int(unknown.ids)):
                match marginal := self._marginals[int(unknown.ids)]:
                    case Beta():
                        found[unknown.name] = named("Beta", marginal.a, marginal.b)
                    case Gamma():
                        found[unknown.name] = named("Gamma", marginal.shape, marginal.rate)
                    case Normal():
                        found[unknown.name] = named("Normal", marginal.mean, marginal.sd)
        return found

    def sample(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        seed: int | None = None,
        log_likelihood: bool | None = None,
        posterior_predictive: bool | None = None,
    ) -> "xr.DataTree":
        """Independent draws, with the model's own dims, coords and observed data."""
        import xarray as xr

        wishes = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
        tree = super().sample(draws, chains=chains, seed=seed, **wishes)
        coords = {
            k: x
            for each in self.variables
            if isinstance(each, Named)
            for k, x in each.own_coords.items()
        }
        tree["posterior"] = tree["posterior"].to_dataset().assign_coords(coords)
        if observed := self._reading.observed:
            arrays = {
                v.name: xr.DataArray(x.copy(), v.own_coords, tuple(v.coords))
                for v, x in observed.items()
            }
            tree["observed_data"] = xr.Dataset(arrays)
        return tree

    def _point(self, base: Array) -> Point:
        values, found, start = self._report(base).T, {}, 0
        for name, ids in self._ids.items():
            own = values[:, start : start + ids.size].reshape(len(values), *ids.shape)
            kind = self._reading.types[name]
            found[name], start = (
                np.ascontiguousarray(own, float if kind.kind == "f" else kind),
                start + ids.size,
            )
        return found
