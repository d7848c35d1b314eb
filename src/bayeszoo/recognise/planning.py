"""A model's independent parts, and what is to be done with each unknown in them."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayeszoo.core.quantities import Array
from bayeszoo.recognise.layers.kernels import Conjugates
from bayeszoo.recognise.reading import Reading
from bayeszoo.recognise.roles import Cluster, Roles
from bayeszoo.recognise.scalars.program import NONE, Ids, flat
from bayeszoo.recognise.terms import GUARD, Terms

_MOST_LISTED = 2**17  # joint states
_FEW_STATES = 2**12  # listing so many is no dearer than a tree, and tells more
_FIRST_SPAN = 48
_SENTINELS = 1.25 ** np.arange(1, 41)


@dataclass(frozen=True, eq=False)
class Plan:
    """One part.

    Attributes
    ----------
    outer, listed
        The leaves to integrate numerically, and the discrete ones whose joint states are listed.
    rest
        The terms that depend on no others.
    normal, summed, conjugate
        The layers, each with its terms.
    obstacle
        Says why the outer leaves have no closed form.
    """

    outer: Ids
    listed: Ids
    rest: Terms
    normal: tuple[Ids, Terms]
    summed: tuple[Ids, Terms]
    conjugate: list[tuple[Conjugates, Array, Terms]]
    obstacle: Callable[[], str]

    @property
    def terms(self) -> list[Terms]:
        return [self.rest, self.normal[1], self.summed[1], *(each[2] for each in self.conjugate)]


@dataclass(frozen=True, eq=False)
class Scheme:
    """The parts, the unknowns that are only drawn afterwards, and what is left of the density."""

    plans: list[Plan]
    drawn: tuple[int, ...]
    constant: float

    @property
    def width(self) -> int:
        return max((len(plan.outer) for plan in self.plans), default=0)


def schemes(reading: Reading) -> list[Scheme]:
    """The better first. What nothing observed depends on is integrated only where that is easy."""
    ranges, leaves = reading.ranges, (reading.unknowns[i].leaves for i in reading.drawn)
    is_endless = any(
        reading.unknowns[i].is_discrete and np.isinf(ranges.high[own] - ranges.low[own]).any()
        for i, own in zip(reading.drawn, leaves, strict=True)
    )
    lean = _scheme(reading, reading.drawn)
    if not reading.drawn or is_endless or reading.with_atoms:
        return [lean]
    whole = _scheme(reading, ())
    return [whole, lean] if whole.width <= max(lean.width, 2) else [lean]


def states_of(reading: Reading, leaf: int, stretch: int) -> tuple[Array, Array]:
    """A discrete leaf's values, and which of them lie at an open end, where no mass may be.

    Past an open end a few more watch for a far peak: some ever further apart, and the model's own
    whole numbers.
    """
    low, high = reading.ranges.low[leaf], reading.ranges.high[leaf]
    centre = np.clip(reading.program.values[leaf], low, high)
    span = stretch * (_FIRST_SPAN + min(abs(centre), 12 * math.sqrt(abs(centre)))) // 1
    if math.isfinite(high - low):
        span = high - low
    first = low if centre - low < 4 * span + 1 else centre - span
    last = high if high - centre < 4 * span + 1 else centre + span
    if last - first > 1e4:
        reading.program.limits.need(
            f"Summing over {reading.name_of(leaf)}", size=1e3 * (last - first)
        )
    far = np.unique(np.round(span * _SENTINELS))
    values = np.r_[centre - far[::-1], np.arange(first, last + 1), centre + far, reading.numbers]
    values = np.unique(values[(values >= low) & (values <= high)])
    return values, ((values < first + 8) & (first > low)) | ((values > last - 8) & (last < high))


def _scheme(reading: Reading, drawn: Collection[int]) -> Scheme:
    program, terms = reading.program, reading.terms
    kept = [i for i in range(len(reading.unknowns)) if i not in drawn]
    if drawn:
        is_own = np.isin(terms.factors, list(drawn)) & (terms.kinds != GUARD)
        leaves = flat(reading.unknowns[i].leaves for i in drawn)
        terms = terms[~is_own & ~program.depends(terms.ids, leaves)]
    labels = components(reading, np.r_[terms.ids, flat(reading.unknowns[i].ids for i in kept)])
    owners = flat(np.full(len(reading.unknowns[i].leaves), i) for i in kept)
    ends = owners, len(reading.unknowns) + labels[flat(reading.unknowns[i].leaves for i in kept)]
    clusters = _connected(*ends, len(reading.unknowns) + labels.max() + 1)
    of_terms, closed = clusters[len(reading.unknowns) + labels[terms.ids]], list(drawn)
    plans: list[Plan] = []
    for label in np.unique(clusters[kept]):
        positions = [i for i in kept if clusters[i] == label]
        cluster = Cluster(reading, positions, terms[of_terms == label])
        roles = _best_roles(cluster, labels)
        plans += _plans(cluster, roles, labels)
        closed += [i for each in roles.conjugate for i in each.positions]
    return Scheme(plans, tuple(sorted(drawn)), float(np.delete(reading.constants, closed).sum()))


def components(reading: Reading, outputs: Ids) -> Array:
    """A label for each scalar, shared by all that these outputs tie together."""
    program = reading.program
    edges = [step.edges() for step in program.steps_to(outputs)]
    made, sources = (flat(edge[end] for edge in edges) for end in (0, 1))
    varies = ~program.is_fixed[sources]
    return _connected(made[varies], sources[varies], program.size)


def _connected(first: Array, second: Array, size: int) -> Array:
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return connected_components(links, directed=False)[1]


def _best_roles(cluster: Cluster, labels: Array) -> Roles:
    def width(roles: Roles) -> int:
        counts = np.unique(labels[cluster.outer(roles)], return_counts=True)[1]
        return int(counts.max(initial=0))

    choices = cluster.choices(cluster.discrete)
    if len(cluster.discrete):
        sizes = [len(states_of(cluster.reading, leaf, 1)[0]) for leaf in cluster.discrete]
        parts, which = np.unique(labels[cluster.discrete], return_inverse=True)
        log_states = np.bincount(which, np.log(sizes)).max()
        if log_states <= math.log(_MOST_LISTED):
            listing = cluster.choices(NONE)
            is_light = len(parts) == 1 and log_states <= math.log(_FEW_STATES)
            is_first = is_light and (len(sizes) == 1 or not min(map(width, listing)))
            choices = listing + choices if is_first else choices + listing
    return min(choices, key=width)


def _plans(cluster: Cluster, roles: Roles, labels: Array) -> Iterator[Plan]:
    """Components with nothing outside their layers go together, in one part."""
    terms, outer = cluster.terms, cluster.outer(roles)
    listed = np.setdiff1d(cluster.discrete, roles.summed)
    apart = np.unique(labels[np.r_[outer, listed]])

    def part_of(ids: Ids) -> Array:
        return np.where(np.isin(labels[ids], apart), labels[ids], -1)

    uses = [cluster.uses(roles.normal), cluster.uses(roles.summed)]
    is_rest, of_terms = ~(uses[0] | uses[1]), part_of(terms.ids)
    for each in roles.conjugate:  # whose priors are in its closed form
        used, is_prior = (
            cluster.uses(cluster.leaves_of(each.positions)),
            np.isin(terms.factors, each.positions),
        )
        uses.append(used & ~is_prior)
        is_rest &= ~used & (~is_prior | (terms.kinds == GUARD))
    for part in np.unique(part_of(cluster.leaves)):
        cluster.reading.program.limits.need("Solving each independent part")
        here = of_terms == part
        own, states, normal, summed = (
            leaves[part_of(leaves) == part]
            for leaves in (outer, listed, roles.normal, roles.summed)
        )
        conjugate = [
            (each, chosen, terms[here & used])
            for each, used in zip(roles.conjugate, uses[2:], strict=True)
            if (chosen := part_of(each.values) == part).any()
        ]
        layers = (normal, terms[here & uses[0]]), (summed, terms[here & uses[1]])
        yield Plan(
            own, states, terms[here & is_rest], *layers, conjugate, partial(cluster.obstacle, own)
        )
