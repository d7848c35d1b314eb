"""A model's contents and priors, in the forms that its twins take."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammaln

from bayeszoo.analytic.parts.glm.posterior import Fit
from bayeszoo.analytic.parts.glm.prediction import Cases
from bayeszoo.analytic.parts.glm.regression import Regression
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, POISSON, STUDENT_T
from bayeszoo.analytic.solvers.glm.likelihood import NormalPrior, Rows
from bayeszoo.analytic.solvers.glm.mode import Mode, NoMode, least_squares, mode_of
from bayeszoo.analytic.solvers.glm.scales import Scale
from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import Variable
from bayeszoo.data.predicting import NewRows
from bayeszoo.specs.glm import LEAST_NU, Extras, Grouping
from bayeszoo.zoo.regression.designs import rows_to_predict
from bayeszoo.zoo.regression.glm import doubts
from bayeszoo.zoo.regression.glm.contents import Contents, improper, no_mle
from bayeszoo.zoo.regression.glm.data import encode
from bayeszoo.zoo.regression.glm.priors import Priors, as_normal
from bayeszoo.zoo.regression.mixed.spreads import varying

if TYPE_CHECKING:
    from bayeszoo.analytic.solvers.glm.rough import Rough


@dataclass(frozen=True, eq=False)
class Question:
    data: Contents
    priors: Priors
    provenance: Provenance

    def rows(self, purpose: str = "This") -> Rows:
        """With their groups, if there is one grouping."""
        seen, members = self.data.seen, self.data.members
        if not seen.is_held:
            raise InputError(
                f"{purpose} needs all the rows, and a loaded or streamed fit does not hold them."
            )
        is_one = members is not None and len(members.groups) == 1
        return replace(seen.rows, groups=members.places[0]) if members and is_one else seen.rows

    @cached_property
    def groupings(self) -> list[Grouping]:
        design, members = self.data.design, self.data.members
        if members is None:
            return []
        each = map(varying, design.groupings, members.groups, self.priors.spreads)
        return list(zip(each, members.places, members.columns(design), strict=True))

    @cached_property
    def shapes(self) -> tuple[Scale, ...]:
        scales = tuple(
            Scale(name, prior, LEAST_NU * (name == "nu"), is_sd=name == "sigma")
            for name, prior in self.priors.shapes
        )
        for scale in scales:
            if not scale.is_known and scale.kept < 1e-6:
                raise InputError(f"nu is at least {LEAST_NU:g}, and {scale.prior} lies below that.")
        return scales

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        groupings = [each for each, _, _ in self.groupings]
        return (
            self.data.design.variable,
            *(spread for each in groupings for spread in each.spreads),
            *(Variable(scale.name) for scale in self.shapes if not scale.is_known),
            *(each.u for each in groupings),
        )

    @cached_property
    def mode(self) -> Mode:
        """The MAP. With scales, it is a rough fit that shows the posterior to be proper."""
        data, prior = self.data, as_normal(self.priors.weights)
        if data.results:
            return data.results.mode
        if not data.has_scales:
            return data.seen.map(prior, data.design.names)
        doubts.check_groups(data, self.priors)
        found = self._rough(prior)
        if isinstance(found, NoMode):
            raise improper(found.why(data.design.names, data.outcome.family != BINOMIAL))
        return found

    def _rough(self, prior: NormalPrior) -> Mode | NoMode:
        """Neither scales nor groups change which weights the rows leave free."""
        rows = self.data.seen.rows
        if rows.family == STUDENT_T:
            y = rows.y - rows.eta(np.zeros(rows.width))
            unit = np.median(abs(y - np.median(y))) or y.std() or abs(y[0]) or 1.0
            return least_squares(rows, prior, float(unit))
        if prior.is_flat.any():
            plain = rows if rows.family == BINOMIAL else replace(rows, family=POISSON)
            if isinstance(found := mode_of(plain, prior), NoMode):
                return found
        return least_squares(rows, prior)

    @cached_property
    def fit(self) -> Fit:
        data, design, prior = self.data, self.data.design, as_normal(self.priors.weights)
        labels, by_kind = data.outcome.labels(design), self._new_rows if data.members else None
        read = self._new_rows("known")
        return Fit(design.variable, prior, self.mode, read, labels, data.outcome.family, by_kind)

    def _new_rows(self, kind: str) -> NewRows[Cases]:
        data, groups = self.data, self.data.members.groups if self.data.members else ()
        encoder = partial(encode, data.design, data.outcome, groups, self.provenance, kind)
        of_numbers = data.outcome.family != BINOMIAL
        return rows_to_predict(encoder, data.design, self.provenance, of_numbers=of_numbers)

    @cached_property
    def regression(self) -> Regression:
        """Of a model that has scales."""
        doubts.check_groups(self.data, self.priors)
        doubts.check_one_intercept(self.data.design)
        taus = (Scale(each.tau.name, each.prior.taus[0]) for each, _, _ in self.groupings)
        return Regression(self.fit, self.rows(), (*self.shapes, *taus), self.variables)

    @cached_property
    def mle(self) -> Estimate:
        data, names = self.data, self.data.design.names
        if not data.has_scales:
            return data.results.mle if data.results else data.seen.mle(names)
        try:
            if isinstance(found := self._rough(NormalPrior.flat(len(names))), NoMode):
                return no_mle(found, names, data.outcome.family)
            return self.regression.mle()
        except DeclinedError as error:
            return Estimate(None, f"No MLE was found. {error}")

    @cached_property
    def counting_constant(self) -> float:
        if self.data.outcome.family != BINOMIAL:
            return 0.0
        return sum(
            float(rows.counted(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum())
            for rows, k, n in ((rows, rows.y, rows.trials) for rows in self.data.seen.parts)
        )

    def extras(self) -> Extras:
        rows = self.rows("The PyMC twin")
        doubts.check_groups(self.data, self.priors)
        return Extras(rows.offset, rows.weights, self.groupings)

    def rough_fit(self) -> "Rough":
        from bayeszoo.analytic.solvers.glm.rough import rough_fit

        effects = [
            (group, z, Scale(each.tau.name, tau))
            for each, group, Z in self.groupings
            for z, tau in zip(Z.T, each.prior.taus, strict=True)
        ]
        prior = as_normal(self.priors.weights)
        return rough_fit(self.data.seen.rows, prior, self.mode, self.shapes, effects)
