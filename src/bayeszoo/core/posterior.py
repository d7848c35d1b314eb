"""The interface of an exact posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.checks import proportion, whole_number
from bayeszoo.core.errors import InputError, UnsupportedError, listing
from bayeszoo.core.marginals import Continuous, Discrete, Marginal
from bayeszoo.core.quantities import Array, Point, Quantity, Variable, as_tree, labelled, select
from bayeszoo.core.seeds import generator, resolve_seed

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd
    import xarray as xr

    from bayeszoo.query.derived import DerivedPosterior


@dataclass(frozen=True)
class Estimate:
    """A MAP or an MLE. Where none exists, `point` is None and `note` says why."""

    point: Point | None
    note: str | None = None
    on_boundary: bool = False


def named(family: str, *parameters: float) -> str:
    """A distribution as a textbook writes it, for `Posterior.closed_form`."""
    return f"{family}({listing((f'{value:.12g}' for value in parameters), 24)})"


class Posterior(ABC):
    """An exact posterior, or a reference that states its error.

    A subclass sets the attributes and writes the four abstract methods. The rest follows.

    Attributes
    ----------
    variables
        What is reported and judged.
    log_evidence
        Of the observations in order. None under an improper prior.
    method
        How the answer was made, such as "closed form".
    error
        None where the answer is exact to rounding. Else the largest error of a mean, in
        posterior sd.
    log_evidence_error
        The error of `log_evidence`, and so of `log_density`, in nats.
    remarks
        What a reader should know about this answer.
    cautions
        Gives further notes, which the model works out only if they are asked for.
    carrying
        Adds to draws what only the model knows: their log likelihood, and replicates of its data.
    density_points
        How many points `log_density_batch` takes in a moment. Raise it where they are worked out
        together, and lower it where each is dear.
    most_draws
        How many draws an expression may take. Lower it where they are dear, or only a few are held.
    """

    variables: tuple[Variable, ...]
    log_evidence: float | None
    method: str = "closed form"
    error: float | None = None
    log_evidence_error: float = 0.0
    remarks: tuple[str, ...] = ()
    cautions: Callable[[], tuple[str, ...]] = tuple
    carrying: Callable[..., "xr.DataTree"] | None = None
    density_points: int = 1000
    most_draws: int = 1_000_000

    @abstractmethod
    def marginal(self, quantity: Quantity) -> Marginal:
        """The distribution of one quantity."""

    @abstractmethod
    def find_mode(self) -> Estimate:
        """The joint mode in the named quantities."""

    @abstractmethod
    def log_density(self, point: Point) -> float:
        """The normalised log posterior density or mass at one point."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Point:
        """Independent draws, each array shaped (size, ...)."""

    def log_density_batch(self, points: Point) -> Array:
        """`log_density` at many points, each array shaped (point, ...)."""
        rows = zip(*points.values(), strict=True)
        return np.array([self.log_density(dict(zip(points, row, strict=True))) for row in rows])

    def draw_of(self, keys: Iterable[str], size: int, rng: np.random.Generator) -> Point:
        """`draw` for these variables alone. Override it where the others can be spared."""
        point = self.draw(size, rng)
        return {key: point[key] for key in keys}

    def extended(self, point: Point) -> Point:
        """A point of the model's own variables, such as its MLE, with whatever was derived."""
        return point

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal | None:
        """The distribution of this weighted sum of quantities, where it needs no draws."""
        return None

    def are_independent(self, quantities: Iterable[Quantity]) -> bool:
        """Whether these are known to be, so that their marginals say all there is to say."""
        return False

    def has_normal_tails(self, quantity: Quantity) -> bool:
        """Whether its tails are known to be no heavier than a normal's, so that exp has a mean."""
        return False

    def shoulder(self, quantity: Quantity) -> tuple[float, float]:
        """Where such tails fall like a t's until a normal prior ends them: that prior's sd, and
        the fewest degrees of freedom that the t can have, or 0 if that is not known.

        The mean of exp may then lie in a second hump, far beyond all that is ever integrated.
        """
        return 0.0, 0.0

    def stays_off_zero(self, quantity: Quantity) -> bool:
        """Whether its density is known to vanish at 0 faster than any power, so 1/it has a mean."""
        return False

    def is_whole(self, quantity: Quantity) -> bool:
        """Whether it can equal a value, as a count can, though it has no states."""
        return False

    def predict(self, *args: Any, **kwargs: Any) -> "pd.DataFrame":
        """The posterior predictive distribution."""
        raise UnsupportedError("This model makes no predictions.")

    @property
    def closed_form(self) -> Mapping[str, str]:
        """Each variable's posterior by name, such as `Beta(10, 4)`, where it has one."""
        return {}

    @property
    def definitions(self) -> Mapping[str, str]:
        """The expression behind each quantity that `derive` added."""
        return {}

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(quantity for variable in self.variables for quantity in variable.quantities)

    @cached_property
    def mode(self) -> Estimate:
        return self.find_mode()

    @property
    def map(self) -> dict[str, Any] | None:
        """The joint mode by variable, or None where there is no single one (see `notes`)."""
        return None if self.mode.point is None else labelled(self.variables, self.mode.point)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.cautions() + self.remarks + ((self.mode.note,) if self.mode.note else ())

    def describe(self, quantity: Quantity, level: float = 0.95) -> dict[str, float]:
        """One row of the summary, with NaN for what does not exist."""
        marginal, mode = self.marginal(quantity), self.mode.point
        lower = upper = np.nan
        if isinstance(marginal, Continuous | Discrete):
            lower, upper = marginal.ppf([(1 - level) / 2, (1 + level) / 2])
        has_mode = mode is not None and quantity.variable.key in mode
        return {
            "mean": marginal.mean,
            "sd": marginal.sd,
            "lower": float(lower),
            "upper": float(upper),
            "map": float(quantity.of(mode)) if mode and has_mode else np.nan,
        }

    def summary(
        self, quantities: Iterable[str] | None = None, *, level: float = 0.95
    ) -> "pd.DataFrame":
        """Mean, sd, equal-tailed interval and MAP, one row a quantity."""
        import pandas as pd

        level = proportion("level", level)
        rows = {q.name: self.describe(q, level) for q in select(self.quantities, quantities)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("quantity")

    def sample(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        seed: int | None = None,
        log_likelihood: bool | None = None,
        posterior_predictive: bool | None = None,
    ) -> "xr.DataTree":
        """Independent draws, laid out as a sampler's would be, with the groups of `bz.sample`."""
        seed = resolve_seed(seed)
        shape = whole_number("chains", chains, 1), whole_number("draws", draws, 1)
        flat = self.draw(shape[0] * shape[1], generator(seed))
        arrays = {key: values.reshape(shape + values.shape[1:]) for key, values in flat.items()}
        tree = as_tree(self.variables, arrays)
        wishes = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
        if self.carrying is None and any(wishes.values()):
            raise UnsupportedError("Only a model's own posterior knows its data.")
        return self.carrying(tree, seed, **wishes) if self.carrying else tree

    def hdi(self, quantity: str, level: float = 0.95) -> list[tuple[float, float]]:
        """The highest-density region of one quantity, as a list of intervals."""
        from bayeszoo.core.intervals import highest_density

        chosen = select(self.quantities, [quantity])
        if len(chosen) > 1:
            raise InputError(f"{quantity} has several parts. Name one, such as {chosen[0].name}.")
        marginal = self.marginal(chosen[0])
        if not isinstance(marginal, Continuous):
            raise UnsupportedError(f"{quantity} has no density, so it has no HDI.")
        return highest_density(marginal, proportion("level", level))

    def probability(self, expression: str) -> float:
        """The probability of a logical expression, such as `theta > 0.5`."""
        from bayeszoo.query.probability import probability_of

        return probability_of(self, expression)

    def derive(self, /, **definitions: str) -> "DerivedPosterior":
        """This posterior with more quantities, such as `lift="theta[B] / theta[A] - 1"`.

        Each may use those before it. It is exact where its form allows, and else states its error.
        """
        from bayeszoo.query.derived import DerivedPosterior

        return DerivedPosterior(self, definitions)

    def plot(
        self, kind: str | None = None, *, quantities: Iterable[str] | None = None
    ) -> "matplotlib.figure.Figure":
        """The "marginals", a "forest" or a "joint" picture, by default of what was derived."""
        from bayeszoo.report.plots import plot_posterior

        return plot_posterior(self, kind, quantities)

    def __repr__(self) -> str:
        from bayeszoo.report.display import posterior_text

        return posterior_text(self)

    def _repr_html_(self) -> str:
        from bayeszoo.report.display import posterior_html

        return posterior_html(self)
