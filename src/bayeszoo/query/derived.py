"""A posterior with further quantities, each a function of its own."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import listing
from bayeszoo.core.marginals import Continuous, Discrete, Marginal
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.query.definitions import defined
from bayeszoo.query.distributions import Found, distributions
from bayeszoo.query.mixed_marginals import WithAtoms, densest_region
from bayeszoo.query.probability import probability_of
from bayeszoo.query.reading import Reading
from bayeszoo.query.terms import Term, evaluate, names_in

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class DerivedPosterior(Posterior):
    """What `derive` returns. Its `error` and `method` count those of the new quantities.

    Attributes
    ----------
    base
        The posterior without them, whose further methods this one passes on.
    found
        By name, each new quantity's marginal and how it was made.
    """

    base: Posterior
    found: dict[str, Found]
    _terms: dict[str, Term]
    _texts: dict[str, str]

    def __init__(self, posterior: Posterior, texts: Mapping[str, str]) -> None:
        before = posterior if isinstance(posterior, DerivedPosterior) else None
        self.base = base = before.base if before else posterior
        self._reading, known = Reading(base), before._terms if before else {}
        terms = defined(self._reading, (v.name for v in base.variables), texts, known)
        self._terms, self._texts = known | terms, {**posterior.definitions, **texts}
        self.found = (before.found if before else {}) | distributions(self._reading, terms)
        self.variables = (*posterior.variables, *map(Variable, terms))
        self.log_evidence, self.log_evidence_error = base.log_evidence, base.log_evidence_error
        self.cautions, self.density_points = base.cautions, base.density_points
        self.method, self.error = base.method, base.error
        rougher = {n: f for n, f in self.found.items() if f.marginal.error > (base.error or 0)}
        if rougher:
            self.error = max(found.marginal.error for found in rougher.values())
        for method in dict.fromkeys(f.method for f in rougher.values() if f.method != base.method):
            names = listing((name for name, f in rougher.items() if f.method == method), 3)
            self.method += f"; {names} by {method.partition(',')[0]}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "base":
            raise AttributeError(name)
        return getattr(self.base, name)

    def report(self, path: Any, **options: Any) -> None:
        """The page of a user's own model, which must not lose these quantities."""
        derive = {**self._texts, **(options.pop("derive", None) or {})}
        self.__getattr__("report")(path, derive=derive, **options)

    @property
    def definitions(self) -> Mapping[str, str]:
        return self._texts

    @property
    def closed_form(self) -> Mapping[str, str]:
        return self.base.closed_form

    @property
    def remarks(self) -> tuple[str, ...]:  # type: ignore[override]
        return *self.base.remarks, *self.own_notes

    @property
    def notes(self) -> tuple[str, ...]:
        return *self.base.notes, *self.own_notes

    @property
    def own_notes(self) -> list[str]:
        return [note for name, found in self.found.items() for note in _notes(name, found)]

    def marginal(self, quantity: Quantity) -> Marginal:
        found = self.found.get(quantity.variable.name)
        return found.marginal if found else self.base.marginal(quantity)

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal | None:
        return self.base.combination(coefficients) if self._are_own(coefficients) else None

    def are_independent(self, quantities: Iterable[Quantity]) -> bool:
        quantities = list(quantities)
        return self._are_own(quantities) and self.base.are_independent(quantities)

    def has_normal_tails(self, quantity: Quantity) -> bool:
        return self._are_own([quantity]) and self.base.has_normal_tails(quantity)

    def shoulder(self, quantity: Quantity) -> tuple[float, float]:
        return self.base.shoulder(quantity)

    def stays_off_zero(self, quantity: Quantity) -> bool:
        return self._are_own([quantity]) and self.base.stays_off_zero(quantity)

    def is_whole(self, quantity: Quantity) -> bool:
        return self._are_own([quantity]) and self.base.is_whole(quantity)

    def _are_own(self, quantities: Iterable[Quantity]) -> bool:
        return not any(quantity.variable.name in self.found for quantity in quantities)

    def extended(self, point: Point) -> Point:
        """A point or some draws, with each new quantity for which they hold all that it needs."""
        more = {}
        for name, term in self._terms.items():
            names = names_in(term)
            if all(self._reading.key(each) in point for each in names):
                more[name] = np.asarray(evaluate(term, self._reading.values(names, point)), float)
        return {**point, **more}

    def find_mode(self) -> Estimate:
        mode = self.base.mode
        return replace(mode, point=mode.point and self.extended(mode.point))

    def log_density(self, point: Point) -> float:
        return self.base.log_density(self._without(point))

    def log_density_batch(self, points: Point) -> Array:
        return self.base.log_density_batch(self._without(points))

    def _without(self, point: Point) -> Point:
        return {key: value for key, value in point.items() if key not in self.found}

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return self.extended(self.base.draw(size, rng))

    def sample(self, draws: int = 1000, **settings: Any) -> "xr.DataTree":
        tree = self.base.sample(draws, **settings)
        point = self.extended(
            {str(key): x.values for key, x in tree["posterior"].data_vars.items()}
        )
        more = {name: (("chain", "draw"), point[name]) for name in self.found}
        tree["posterior"] = tree["posterior"].to_dataset().assign(more)
        return tree

    def predict(self, *args: Any, **kwargs: Any) -> "pd.DataFrame":
        return self.base.predict(*args, **kwargs)

    def describe(self, quantity: Quantity, level: float = 0.95) -> dict[str, float]:
        """A new quantity also has a `median`, and if it is not exact an `error`."""
        if self._are_own([quantity]):
            return self.base.describe(quantity, level)
        marginal, row = self.marginal(quantity), super().describe(quantity, level)
        is_spread = isinstance(marginal, Continuous | Discrete)
        row["median"] = float(marginal.ppf(0.5)) if is_spread else math.nan  # type: ignore[attr-defined]
        return row | ({"error": marginal.error} if marginal.error else {})

    def interval_error(self, name: str, level: float = 0.95) -> float | None:
        """The standard error of the rougher end of a new quantity's interval, in its own units."""
        marginal, tail = self.found[name].marginal, (1 - level) / 2
        if not marginal.error > 0 or not isinstance(marginal, Continuous | Discrete):
            return None
        step = 2 * marginal.error * math.sqrt(tail * (1 - tail))
        ends = marginal.ppf(
            np.clip(np.add.outer([tail, 1 - tail], [-step, step]), 1e-12, 1 - 1e-12)
        )
        return float(np.diff(ends).max() / 4)

    def hdi(self, quantity: str, level: float = 0.95) -> list[tuple[float, float]]:
        if (found := self.found.get(quantity)) and isinstance(found.marginal, Continuous):
            return densest_region(found.marginal, proportion("level", level))
        return super().hdi(quantity, level) if found else self.base.hdi(quantity, level)

    def probability(self, expression: str) -> float:
        return probability_of(self.base, expression, self._terms)


def _notes(name: str, found: Found) -> list[str]:
    marginal, notes = (
        found.marginal,
        missing_moments(name, found.marginal.mean, found.marginal.sd, found.order),
    )
    if isinstance(marginal, WithAtoms):
        atoms = (
            f"{value:.6g} with probability {mass:.6g}" for value, mass in marginal.atoms.items()
        )
        notes.append(f"{name} is exactly {listing(atoms, 3)}.")
    if found.undefined > 1e-15:
        notes.append(
            f"{name} is undefined with probability {found.undefined:.1g}, which is left out."
        )
    return notes


def missing_moments(name: str, mean: float, sd: float, order: float) -> list[str]:
    """Why a mean or an sd is not given, if one is not."""
    if math.isfinite(mean) and math.isfinite(sd):
        return []
    what = "sd" if math.isfinite(mean) else "mean or sd"
    why = "its tails are too heavy to work one out"
    if order <= (2 if math.isfinite(mean) else 1):
        why = "its far tails may be too heavy for one to exist, or to be worked out"
    return [f"No {what} is given for {name}: {why}. Use its median and interval."]
