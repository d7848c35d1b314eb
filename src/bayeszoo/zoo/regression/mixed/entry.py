"""Linear regression with group terms: checked data and priors, tying the twins together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeszoo.analytic.mixed import MixedPosterior
from bayeszoo.analytic.parts.mixed import joint
from bayeszoo.analytic.parts.mixed.estimate import Maximum, maximum_likelihood
from bayeszoo.analytic.parts.mixed.question import Lines, MixedRegression
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.core.settings import Options, setting
from bayeszoo.data.formula import matrix
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.table import Table
from bayeszoo.io.saved import Saved
from bayeszoo.specs.mixed import Spreads, Varying
from bayeszoo.zoo.accumulation import unmergeable
from bayeszoo.zoo.conflicts import Conflict
from bayeszoo.zoo.contract import (
    Accumulates,
    HasJointDensity,
    HasMLE,
    HasTunedTwin,
    Regresses,
    Saves,
    Simulates,
)
from bayeszoo.zoo.entry import Entry
from bayeszoo.zoo.regression.designs import check_unweighted, new_rows, rows_to_predict
from bayeszoo.zoo.regression.linear.data import read_design
from bayeszoo.zoo.regression.linear.entry import Linear
from bayeszoo.zoo.regression.linear.priors import Noise, Priors, given_priors
from bayeszoo.zoo.regression.mixed import doubts, spreads
from bayeszoo.zoo.regression.mixed.data import Grouped
from bayeszoo.zoo.regression.mixed.new_rows import places_of
from bayeszoo.zoo.regression.response import Response
from bayeszoo.zoo.regression.weight_priors import WeightPriors
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import pymc as pm

_WIDTH = 2.5  # of a spread's default prior, in sd of the outcome for one sd of its column


@dataclass(frozen=True)
class MixedPriors:
    plain: Priors
    spreads: tuple[Spreads, ...]
    from_outcome: bool = field(default=False, compare=False)


@Linear.register
class MixedLinear(
    Entry[Grouped, MixedPriors, MixedPosterior],
    HasMLE,
    HasTunedTwin,
    HasJointDensity,
    Simulates,
    Accumulates,
    Saves,
    Regresses,
):
    """What `Linear` gives for a formula with group terms, such as `y ~ x + (x | g)`."""

    name, title = Linear.name, "Linear regression, with effects that vary by group"

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        prior: WeightPriors = None,
        noise: Noise = None,
        weights: str | None = None,
        **reading: Any,
    ) -> None:
        options = checked_table_options(reading, "prior", "noise", "weights")
        design = read_design(formula, data, {**options, "weights": weights})
        super().__init__(*self.read(design, data, options, prior, noise))

    @staticmethod
    def read(
        design: Design, source: Any, options: Options, prior: WeightPriors, noise: Noise
    ) -> tuple[Grouped, MixedPriors, Provenance]:
        rest, given = spreads.split_spreads(prior, design)
        given_priors(rest, noise, design)  # a slip should not wait for a long read
        data, provenance = Grouped.of_source(design, source, options)
        statistics, columns = data.plain.statistics, data.columns
        plain = Priors.resolve(rest, noise, design, statistics)
        assert columns is not None
        unit = statistics.sds[-1] if design.has_intercept else 0.0
        unit = unit or np.hypot(statistics.means[-1], statistics.sds[-1]) or 1.0
        ends = np.cumsum([len(each.effects) for each in design.groupings])
        moments = zip(
            design.groupings,
            *(np.split(x, ends) for x in (columns.means, columns.sds)),
            strict=False,
        )
        resolved = tuple(given.resolve(each, _WIDTH * unit, *rest) for each, *rest in moments)
        priors = MixedPriors(plain, resolved, plain.from_outcome or not given.are_whole(design))
        return data, priors, provenance.remarking(*design.notes)

    @property
    def formula(self) -> str:
        return self.data.design.formula

    @property
    def n(self) -> int:
        return round(self.data.cells.n)

    @property
    def priors(self) -> Mapping[str, str]:
        plain = self.prior.plain.texts(self.data.design)
        noise = {"sigma": plain.pop("sigma")}
        return plain | spreads.spread_texts(self.data.design, self.prior.spreads) | noise

    @property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *doubts.notes_on(self.data))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.regression.variables

    @cached_property
    def regression(self) -> MixedRegression:
        data, prior = self.data, self.prior.plain
        parts = zip(data.design.groupings, data.groups, self.prior.spreads, strict=True)
        groupings = [spreads.varying(*each) for each in parts]
        encode = partial(_new_rows, data.design, data.groups, self.provenance)
        names = data.design.names
        return MixedRegression(data.cells, names, prior.weights, prior.noise, groupings, encode)

    @cached_property
    def maximum(self) -> Maximum:
        doubts.check_groups(self.data, self.prior.plain.noise)
        return maximum_likelihood(self.regression)

    def solve(self) -> MixedPosterior:
        doubts.check_groups(self.data, self.prior.plain.noise)
        return MixedPosterior(self.regression)

    def find_mle(self) -> Estimate:
        return self.maximum.estimate

    def conflicts(self) -> list[Conflict]:
        return doubts.conflicts_of(self.regression, self.maximum)

    def response(self) -> Response:
        noise, follows = self.prior.plain.noise, self.prior.from_outcome
        known = {"sigma": noise.parameters[0]} if noise.family == "known" else {}
        data = self.data
        return Response(data.design, "normal", data.kept, known, priors_follow_outcome=follows)

    def joint_density(self) -> Callable[[Point], Array]:
        return partial(joint.log_joint, Scales(self.regression))

    def pymc(self) -> "pm.Model":
        """The textbook model or, for a fit that holds no rows, the compressed one."""
        if self.data.Z is None:
            return self.tuned_pymc()
        from bayeszoo.models.mixed import mixed_model

        (lines, y), plain, prior = self.data.rows(), self.data.plain, self.prior.plain
        groupings, names = self._groupings(lines.places, lines.Z), plain.design.names
        return mixed_model(
            lines.X, y, names, prior.weights, prior.noise, groupings, plain.offsets, plain.weights
        )

    def tuned_pymc(self) -> "pm.Model":
        from bayeszoo.models.parts.mixed_compressed import compressed_mixed_model

        cells, prior, names = self.data.cells, self.prior.plain, self.data.design.names
        groupings = self._groupings(cells.places, cells.Z)
        return compressed_mixed_model(
            cells.Xy, cells.within, cells.n, names, prior.weights, prior.noise, groupings
        )

    def _groupings(self, places: Array, Z: Array) -> list[tuple[Varying, Array, Array]]:
        doubts.check_groups(self.data, self.prior.plain.noise)
        parts = zip(self.regression.groupings, places, self.regression.layout.columns, strict=True)
        return [(varying, group, Z[:, columns]) for varying, group, columns in parts]

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        if not self.regression.is_proper:
            raise InputError(
                "Nothing can be drawn from a flat or Jeffreys prior. Give proper priors with "
                f"{setting('prior')} and {setting('noise')}."
            )
        check_unweighted(self.data.design, "Simulating data")
        return joint.simulate(Scales(self.regression), self.data.rows("Simulating data")[0], rng)

    def with_observations(self, observations: Point) -> Self:
        return self.holding(self.data.with_outcomes(observations["y"]))

    def like(self, table: Table) -> Self:
        return self.holding(Grouped.of_table(self.data.design, table))

    def merged(self, other: Self) -> Self:
        if difference := self.data.design.difference(other.data.design):
            raise unmergeable(difference)
        data = self.data.merged(other.data)
        notes = doubts.respellings(data, self.data, other.data)
        return (other if other.prior.from_outcome else self).holding(data, *notes)

    @property
    def saves_rows(self) -> bool:
        """A cell with no more rows than effects keeps them all."""
        return len(self.data.cells.Z) > self.data.cells.n / 2

    def state(self) -> dict[str, Any]:
        design, prior = self.data.design, self.prior
        priors = prior.plain.state() | spreads.spreads_state(design, prior.spreads)
        return self.data.state() | priors | {"scaled_from_outcome": prior.from_outcome}

    @classmethod
    def from_state(cls, state: Saved) -> Self:
        data = Grouped.from_state(state)
        plain = Priors.from_state(state, data.design)
        resolved = spreads.spreads_from_state(state, data.design)
        return cls.of(data, MixedPriors(plain, resolved, plain.from_outcome))


def _new_rows(
    design: Design, groups: tuple[Groups, ...], provenance: Provenance, kind: str
) -> Callable[[Any], Lines]:
    def encode(data: Any) -> Lines:
        table = new_rows(design, data, provenance)
        Z = np.hstack([matrix.effects_matrix(design, each, table) for each in design.groupings])
        places, notes = places_of(design, groups, table, kind)
        offsets = matrix.offsets_of(design, table)
        offsets = np.zeros(len(table)) if offsets is None else offsets
        return Lines(matrix.design_matrix(design, table), Z, places, offsets, notes)

    return rows_to_predict(encode, design, provenance)
