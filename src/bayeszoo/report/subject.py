"""What a picture is of: a model, and perhaps its exact posterior and some engines' draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.core.errors import UnsupportedError
from bayeszoo.core.marginals import Continuous, Indicator
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Array, Point, Quantity
from bayeszoo.judge.assessment import Assessment
from bayeszoo.report.runs import Run
from bayeszoo.zoo.contract import Model

MOST_PANELS = 12
MOST_ROWS = 60

_ARVIZ_GROUPS = {
    "posterior", "sample_stats", "observed_data", "constant_data", "log_likelihood",
    "posterior_predictive",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Source:
    """A run that gave draws. Its colour is the same in every picture."""

    run: Run
    assessment: Assessment
    colour: int

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def heading(self) -> str:
        return f"{self.name}: {self.run.verdict}" if self.assessment.judgement else self.name

    def finite(self, quantity: Quantity) -> Array:
        values = self.assessment.draws[quantity].ravel()
        return values[np.isfinite(values)]

    @cached_property
    def point(self) -> Point:
        """The draws by variable, with chains pooled, and anything else that the engine kept."""
        point, draws = {}, self.assessment.draws
        if self.run.tree is not None and self._is_unweighted(self.run.tree):
            for name, array in self.run.tree["posterior"].data_vars.items():
                point[str(name)] = array.values.reshape(-1, *array.shape[2:])
            for group in self.run.tree.children.keys() - _ARVIZ_GROUPS:  # an engine's own results
                point |= {str(k): x.values for k, x in self.run.tree[group].data_vars.items()}
        for variable in dict.fromkeys(quantity.variable for quantity in draws):
            if all(quantity in draws for quantity in variable.quantities):
                flat = np.stack([draws[q].ravel() for q in variable.quantities], axis=-1)
                if variable.states is not None:
                    flat = flat.reshape(len(flat), -1, len(variable.states)).argmax(axis=-1)
                point[variable.key] = flat.reshape(-1, *variable.shape)
        return point

    @staticmethod
    def _is_unweighted(tree: Any) -> bool:
        """If not, the judge resampled the quantities, and the tree's order no longer matches."""
        return not any("log_weight" in group for group in tree.children.values())


@dataclass(frozen=True, eq=False)
class Subject:
    """`posterior` is None where draws are shown alone."""

    model: Model[Any]
    quantities: Sequence[Quantity]
    posterior: Posterior | None
    sources: Sequence[Source] = ()

    @cached_property
    def numeric(self) -> list[Quantity]:
        """The quantities that are numbers, as against a state's being so or not."""
        return [quantity for quantity in self.quantities if not self.is_event(quantity)]

    def is_event(self, quantity: Quantity) -> bool:
        if quantity.state is not None:
            return True
        if self.posterior is not None:
            return isinstance(self.posterior.marginal(quantity), Indicator)
        return all(np.isin(source.finite(quantity), (0, 1)).all() for source in self.sources)

    def density_of(self, quantity: Quantity) -> Continuous | None:
        marginal = self.posterior and self.posterior.marginal(quantity)
        return marginal if isinstance(marginal, Continuous) else None

    def few(self, among: Sequence[Quantity], most: int) -> tuple[list[Quantity], str]:
        """At most so many quantities, the least healthy if there is a choice, and a caption."""
        if not among:
            raise UnsupportedError("None of these quantities suits this picture. Try forest.")
        if len(among) <= most:
            return list(among), ""
        which = "that come first"
        kept = set(among[:most])
        if self.sources:
            which = "furthest from the exact answer" if self.posterior else "of lowest ESS"
            kept = set(sorted(among, key=self._trouble, reverse=True)[:most])
        note = f" Of {len(among):,} quantities, this shows the {most} {which}."
        return [quantity for quantity in among if quantity in kept], note

    def _trouble(self, quantity: Quantity) -> tuple[bool, float]:
        if self.posterior is None:
            sizes = [s.assessment.summary[quantity.name]["ess_bulk"] for s in self.sources]
            return bool(np.isnan(sizes).any()), -float(np.nan_to_num(sizes).min())
        rows = [errors[quantity.name] for errors in self._errors]
        gaps = [gap for row in rows for gap in (row["mean_error"], row["sd_ratio"] - 1)]
        largest = max((abs(gap) for gap in gaps if not math.isnan(gap)), default=0.0)
        return quantity.name in self._accused, largest

    @cached_property
    def _errors(self) -> list[dict[str, dict[str, float]]]:
        assert self.posterior is not None
        return [source.run.errors(self.posterior) for source in self.sources]

    @cached_property
    def _accused(self) -> set[str]:
        judgements = (source.assessment.judgement for source in self.sources)
        return {finding.quantity for each in judgements if each for finding in each.findings}


def sources_of(runs: Sequence[Run]) -> list[Source]:
    return [Source(run, run.assessment, place) for place, run in enumerate(runs) if run.assessment]
