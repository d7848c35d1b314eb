"""What a posterior can tell of some terms: the one number that they depend on, or else draws."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.core.marginals import Continuous, Discrete, Indicator, Marginal, Ridge
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array, Point, Variable
from bayeszoo.query import table_queries
from bayeszoo.query.forms import CORE, along_one_part, along_one_sum, of_sum, tidied
from bayeszoo.query.pairs import Pair
from bayeszoo.query.sums import unresolved
from bayeszoo.query.table_queries import Tabular
from bayeszoo.query.tails import Tails, ending_normally, tails_of
from bayeszoo.query.terms import Name, Term, names_in
from bayeszoo.query.vocabulary import Vocabulary

SEED = 0  # fixed, so that one question always gets one answer
_FEWEST_DRAWS = 20_000
_NUMBERS_IN_ALL, _NUMBERS_AT_ONCE = 20_000_000, 2_000_000


class Names:
    """The numbers and the discrete variables that an expression may use, as draws hold them."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.quantities = {q.name: q for v in variables if v.states is None for q in v.quantities}
        self.discrete = {v.name: v for v in variables if v.states and not v.coords}

    def vocabulary(self, derived: Mapping[str, Term]) -> Vocabulary:
        states = {name: variable.states or () for name, variable in self.discrete.items()}
        return Vocabulary(self.quantities, states, derived)

    def key(self, name: str) -> str:
        return (self.discrete.get(name) or self.quantities[name].variable).key

    def values(self, names: Iterable[str], point: Point) -> dict[str, Array]:
        return {
            name: point[self.key(name)]
            if name in self.discrete
            else self.quantities[name].of(point)
            for name in names
        }


@dataclass(frozen=True)
class Core:
    """Some `terms` as functions of `CORE`, which has this `marginal`.

    It is a sum of names with these `weights`, unless it is a `Pair`.
    `lost` is the mass that could not be placed.
    """

    marginal: Continuous
    terms: Sequence[Term]
    weights: Mapping[str, float]
    lost: float

    def error(self, posterior: Posterior) -> float:
        """In posterior sd. A Beta or a Gamma is exact, whatever else in its posterior is not."""
        is_closed = isinstance(self.marginal, Ridge | Pair)
        return self.marginal.error or (0.0 if is_closed else posterior.error or 0.0)


class Reading(Names):
    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior.variables)
        self.posterior = posterior
        self.table = posterior if isinstance(posterior, Tabular) else None

    def vocabulary(self, derived: Mapping[str, Term]) -> Vocabulary:
        """A table's variables may be those of a new row, which no draw holds."""
        if self.table is None:
            return super().vocabulary(derived)
        return Vocabulary(self.quantities, table_queries.vocabulary_of(self.table).states, derived)

    def is_smooth(self, name: str) -> bool:
        is_number = name in self.quantities and name not in self.discrete
        return is_number and not self.posterior.is_whole(self.quantities[name])

    def masses(self, names: Sequence[str]) -> Discrete | None:
        """If they are one name with few values, its distribution. States count from 0."""
        if len(names) > 1:
            return None
        if (variable := self.discrete.get(names[0])) is not None:
            states = [self.posterior.marginal(quantity) for quantity in variable.quantities]
            chances = np.array([state.mean for state in states])
            return Discrete(np.arange(len(states)), chances, max(state.error for state in states))
        own = self._marginal(names[0])
        if isinstance(own, Indicator):
            return Discrete(np.array([0.0, 1.0]), np.array([1 - own.mean, own.mean]), own.error)
        return own if isinstance(own, Discrete) else None

    def _marginal(self, name: str) -> Marginal:
        """A sum over states may report only a quantity's moments, though it knows every mass."""
        own = self.posterior.marginal(quantity := self.quantities[name])
        if type(own) is Marginal and self.posterior.is_whole(quantity):
            return self.posterior.combination({quantity: 1.0}) or own
        return own

    def ridges(self, names: Sequence[str]) -> dict[str, Ridge] | None:
        """Their marginals, if they are independent Betas or Gammas."""
        quantities = [self.quantities[name] for name in names]
        if not self.posterior.are_independent(quantities):
            return None
        marginals = zip(names, map(self.posterior.marginal, quantities), strict=True)
        ridges = {
            name: each for name, each in marginals if isinstance(each, Ridge) and not each.error
        }
        return ridges if len(ridges) == len(names) else None

    def core_of(self, terms: Sequence[Term]) -> Core | None:
        """One quantity, a sum that the posterior knows, or a function of two independent ones."""
        terms, names = [tidied(term) for term in terms], names_in(*terms)
        if not all(map(self.is_smooth, names)):
            return None
        candidates: list[tuple[Term, list[Term]]] = []
        if (found := along_one_sum(terms)) and found[0]:
            weights, recast = found
            chosen = {self.quantities[name]: weight for name, weight in weights.items()}
            posterior = self.posterior
            marginal = (
                posterior.combination(chosen) if len(chosen) > 1 else posterior.marginal(*chosen)
            )
            if isinstance(marginal, Continuous):
                ridge = {CORE.name: marginal} if isinstance(marginal, Ridge) else {}
                lost = marginal.lost + max(unresolved(term, ridge) for term in recast)
                return Core(marginal, recast, weights, lost)
            candidates.append((of_sum({Name(name): c for name, c in weights.items()}, 0), recast))
        if len(names) == 2 and (ridges := self.ridges(names)):
            for part, recast in (*candidates, *along_one_part(terms)):
                if pair := Pair.of(part, ridges):
                    return Core(pair, recast, {}, pair.lost)
        return None

    def tails(self, term: Term, core: Core | None = None) -> Tails:
        def are_independent(names: Iterable[str]) -> bool:
            quantities = [self.quantities[name] for name in names if name in self.quantities]
            return self.posterior.are_independent(quantities)

        def of_name(name: str) -> Tails:
            if core is not None and name == CORE.name:
                return self._tails_of(core.marginal, core.weights)
            return self._tails_of(self._marginal(name), {name: 1.0})

        if core is not None and not isinstance(core.marginal, Pair):
            term = core.terms[0]
        return tails_of(term, of_name, are_independent)

    def _tails_of(self, marginal: Marginal, weights: Mapping[str, float]) -> Tails:
        posterior, quantities = self.posterior, [self.quantities[name] for name in weights]
        if not isinstance(marginal, Continuous):
            return Tails(*marginal.ends())
        low, high = marginal.ends()
        if all(map(posterior.has_normal_tails, quantities)):
            sds, dfs = np.transpose([*map(posterior.shoulder, quantities)])
            low, high = ending_normally(marginal, math.hypot(*sds * [*weights.values()]), dfs.min())
        if len(quantities) == 1 and posterior.stays_off_zero(*quantities):
            low = low._replace(order=math.inf)
        return Tails(low, high, 1.0)

    def draws(self, names: Sequence[str]) -> int:
        """How many a question about these names is given."""
        affordable = max(_NUMBERS_IN_ALL // self._width(names), _FEWEST_DRAWS)
        if (error := self.error(names)) > 0:  # more would hardly lessen the error of the answer
            affordable = min(affordable, 1000 * math.ceil(min(max(4e-3 / error**2, 100), 1e6)))
        return min(affordable, self.posterior.most_draws)

    def error(self, names: Sequence[str]) -> float:
        """That of the posterior from which these are drawn, in posterior sd."""
        if (whole := self.posterior.error) is None or math.isnan(whole):
            return whole or 0.0
        quantities = [self.quantities[name] for name in names if name in self.quantities]
        return max([whole, *(self.posterior.marginal(q).error for q in quantities[:20])])

    def batches(self, names: Sequence[str]) -> Iterator[tuple[dict[str, Array], int]]:
        """The values of these names in independent draws, so many at a time."""
        draws, keys = self.draws(names), list(dict.fromkeys(map(self.key, names)))
        batch, rng = max(_NUMBERS_AT_ONCE // self._width(names), 1), np.random.default_rng(SEED)
        batch = draws if draws < _FEWEST_DRAWS else batch  # a few held draws must not repeat
        with task("Drawing", draws) as advance:
            for start in range(0, draws, batch):
                size = min(batch, draws - start)
                yield self.values(names, self.posterior.draw_of(keys, size, rng)), size
                advance(size)

    def _width(self, names: Sequence[str]) -> int:
        """The numbers in a draw. A posterior with its own `draw_of` spares the group effects."""
        posterior, keys = self.posterior, set(map(self.key, names))
        leading = [v for v in posterior.variables if not v.on_request]
        is_sparing = type(posterior).draw_of is not Posterior.draw_of
        if is_sparing and keys <= {variable.key for variable in leading}:
            return sum(len(variable.quantities) for variable in leading)
        return len(posterior.quantities)
