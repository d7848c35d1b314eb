"""An entry of the zoo: a frozen value of data and prior, with the methods that users call."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from bayeszoo.core.checks import whole_number
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.priors import in_brief
from bayeszoo.core.provenance import Provenance
from bayeszoo.core.quantities import labelled
from bayeszoo.core.seeds import generator
from bayeszoo.zoo.contract import Accumulates, HasMLE, Model, Saves, Simulates, lacks
from bayeszoo.zoo.registry import command_of
from bayeszoo.zoo.table_options import checked_table_options

if TYPE_CHECKING:
    import matplotlib.figure
    import xarray as xr

    from bayeszoo.zoo.command import Example


class _Bundled:
    """`Class.bundled`: the example's `description`, `path` and `options`."""

    def __get__(self, entry: object, kind: type[Model[Any]]) -> "Example":
        return command_of(kind.name).example


class Entry[D, Q, P: Posterior](Model[P]):
    """`data` and `prior` are values, and `provenance` says how the data were taken.

    A subclass's constructor reads what users give into these, and `of` takes them as they are.
    """

    data: D
    prior: Q
    provenance: Provenance
    bundled = _Bundled()

    def __init__(self, data: D, prior: Q, provenance: Provenance | None = None) -> None:
        vars(self).update(data=data, prior=prior, provenance=provenance or Provenance())
        self._check()

    def _check(self) -> None:
        """Refuse data and a prior that this model cannot have, wherever they came from."""

    def __getstate__(self) -> dict[str, Any]:
        """Less what was worked out from it, which can be large, and can hold closures."""
        kind = type(self)
        cached = {k for k in vars(self) if isinstance(getattr(kind, k, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @classmethod
    def of(cls, data: D, prior: Q, provenance: Provenance | None = None) -> Self:
        entry = cls.__new__(cls)
        Entry.__init__(entry, data, prior, provenance)
        return entry

    def holding(self, data: D, *remarks: str) -> Self:
        """Other data under this prior."""
        return self.of(data, self.prior, Provenance(remarks))

    def noting(self, provenance: Provenance) -> Self:
        return self.of(self.data, self.prior, provenance + self.provenance)

    def but(self, data: D) -> Self:
        """The same rows, held in another form."""
        return self.of(data, self.prior, self.provenance)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.provenance.notes

    @classmethod
    def example(cls) -> Self:
        """The model on its bundled example."""
        return command_of(cls.name).example_model()

    def mle(self) -> dict[str, Any] | None:
        """The maximum-likelihood estimate by variable, or None where these data have none."""
        if not isinstance(self, HasMLE):
            raise lacks(self, "maximum-likelihood estimate")
        point = self.find_mle().point
        return None if point is None else labelled(self.variables, point)

    def update(self, data: Any, **table_options: Any) -> Self:
        """A new model that has also seen these rows: a data frame, or the path of a table."""
        from bayeszoo.zoo.accumulation import fit_like, joined

        if not isinstance(self, Accumulates):
            raise lacks(self, "way to take more rows")
        return joined(self, fit_like(self, data, checked_table_options(table_options)))

    def prior_predictive(self, draws: int = 1000, *, seed: int | None = None) -> "xr.DataTree":
        """Draws of the parameters (`prior`) and of data sets like ours (`prior_predictive`)."""
        from bayeszoo.zoo.simulation import prior_tree

        if not isinstance(self, Simulates):
            raise lacks(self, "prior predictive draws")
        rng = generator(seed)
        simulated = [self.simulate(rng) for _ in range(whole_number("draws", draws, 1))]
        return prior_tree(self.variables, simulated)

    def plot(
        self,
        kind: str | None = None,
        *,
        draws: Any = None,
        quantities: Iterable[str] | None = None,
    ) -> "matplotlib.figure.Figure":
        """A picture of this model, which Jupyter shows and `savefig` saves.

        Parameters
        ----------
        kind
            One of the model's own, or "marginals", "forest" or "joint". An unknown one is
            answered with the list.
        draws
            What `bayeszoo.sample` returned, to show in place of the exact posterior. This adds
            "draws", and ArviZ's "trace", "rank", "energy" and "ppc".
        quantities
            Show only these quantities or variables, in the kinds that every model has.
        """
        from bayeszoo.report.plots import plot_model

        return plot_model(self, kind, draws, quantities)

    def report(
        self,
        path: str | PathLike[str],
        *,
        quantities: Iterable[str] | None = None,
        level: float = 0.95,
        derive: Mapping[str, str] | None = None,
        queries: Iterable[str] = (),
        against: Iterable[Any] = (),
        seed: int = 0,
        **tables: Any,
    ) -> None:
        """Write one HTML page for a colleague, which opens with the finding in plain words.

        Parameters
        ----------
        derive, queries
            Further quantities by name, and events to give the chance of, as expressions.
        against
            Rival models of the same outcomes, to compare by leave-one-out.
        seed
            For the exact draws that the checks use. No sampler runs.
        **tables
            The options of `bayeszoo exact` that add a table, such as `loo=True`.
        """
        from bayeszoo.report.of_model import report_model

        report_model(self, path, quantities, level, derive, queries, against, seed, tables)

    def save(self, path: str | PathLike[str]) -> None:
        """Write this fit as JSON, for `bayeszoo.load`."""
        from bayeszoo.io.fits import write_fit

        if not isinstance(self, Saves):
            raise lacks(self, "saved form")
        write_fit(path, self.name, self.state(), self.provenance)
        if self.saves_rows:
            logging.getLogger("bayeszoo").warning(
                "Note: This fit holds all the rows of its data. Share it as you would share them."
            )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable: make a new one.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        priors = "".join(f", {text}" for text in in_brief(self.priors, 4))
        return f"<{type(self).__name__}: n = {self.n}{priors}>"

    def _repr_html_(self) -> str:
        from bayeszoo.report.display import model_html

        return model_html(self)
