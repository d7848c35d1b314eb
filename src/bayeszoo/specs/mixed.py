"""Effects that vary by group, as both twins of a regression know them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Variable, draws_key


@dataclass(frozen=True)
class Spreads:
    """One grouping's priors: on the sd of each effect, and LKJ(eta) on their correlations."""

    taus: tuple[Prior, ...]
    eta: float = 1.0


@dataclass(frozen=True)
class Varying:
    """Each group's effects are jointly normal about 0, with the sds tau and the correlations rho.

    Parameters
    ----------
    name, effects, groups
        Such as `Subject`, (`Intercept`, `Days`) and the subjects' labels.
    sets
        The effects by position, in runs that are correlated within and independent between.
    """

    name: str
    effects: tuple[str, ...]
    sets: tuple[tuple[int, ...], ...]
    groups: tuple[str, ...]
    prior: Spreads

    @cached_property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        """The effects that each element of rho joins, the earlier first."""
        return tuple(pair for each in self.sets for pair in combinations(each, 2))

    @cached_property
    def tau(self) -> Variable:
        return Variable(f"tau_{self.name}", {self._dim("effect"): self.effects})

    @cached_property
    def rho(self) -> Variable:
        """Empty where no effects are correlated."""
        labels = tuple(f"{self.effects[i]}, {self.effects[j]}" for i, j in self.pairs)
        return Variable(f"rho_{self.name}", {self._dim("pair"): labels})

    @cached_property
    def u(self) -> Variable:
        coords = {self._dim("group"): self.groups, self._dim("effect"): self.effects}
        return Variable(f"u_{self.name}", coords, on_request=True)

    @property
    def spreads(self) -> tuple[Variable, ...]:
        return (self.tau, self.rho) if self.pairs else (self.tau,)

    def _dim(self, of: str) -> str:
        # A dimension must not take the name of another grouping's variable.
        return f"{of}_{draws_key(self.name)}"
