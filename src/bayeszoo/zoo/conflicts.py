"""Priors that are at odds with the data, and the note that names them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.core.errors import listing
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array

_MOST_NAMED = 3


@dataclass(frozen=True)
class Conflict:
    """The `prior` on `name` denies what the data `say`. The worst has the highest `score`."""

    name: str
    prior: object
    say: str
    score: float


def note_on(conflicts: Iterable[Conflict]) -> tuple[str, ...]:
    worst = sorted(conflicts, key=lambda each: -each.score)
    if not worst:
        return ()
    first, rest = worst[0], list(dict.fromkeys(each.name for each in worst))[1:]
    also = f" So is that on {listing(rest, _MOST_NAMED)}." if rest else ""
    return (
        f"The prior on {first.name}, {first.prior}, is at odds with the data, which alone give "
        f"{first.say}.{also} The answer is pulled towards the prior: widen it, or check its units.",
    )


def worst_of(
    scores: Array, made: Callable[[tuple[int, ...]], tuple[str, object, str]]
) -> list[Conflict]:
    """The conflict that `made` describes, for each of the places that have the highest scores."""
    order = np.argsort(-scores, axis=None)[: min(np.count_nonzero(scores), 100)]
    places = (tuple(map(int, np.unravel_index(each, scores.shape))) for each in order)
    return [Conflict(*made(place), float(scores[place])) for place in places]


def in_counts(
    name: str, prior: object, imagined: Array, seen: Array, labels: Callable[[], Sequence[str]]
) -> list[Conflict]:
    """A Dirichlet on each row of a table. `labels` names its cells, and is seldom called."""
    scores = conflict.of_counts(imagined, seen)
    if not scores.any():
        return []
    first = int(np.isclose(scores, scores.max()).argmax())  # a coin's sides tie but for rounding
    worst = np.unravel_index(first, scores.shape)
    say = f"{seen[worst]:,.0f} of {seen[worst[:-1]].sum():,.0f} for {labels()[first]}"
    return [Conflict(name, prior, say, float(scores.max()))]


def in_weights(
    names: Sequence[str], priors: Sequence[Prior], scores: Array, estimate: Array
) -> list[Conflict]:
    def made(place: tuple[int, ...]) -> tuple[str, Prior, str]:
        (j,) = place
        return f"w[{names[j]}]", priors[j], f"about {estimate[j]:.3g}"

    return worst_of(scores, made)


def in_scale(name: str, prior: Prior, values: Array) -> list[Conflict]:
    """`values` are what the data put at `conflict.data_scores()`."""
    if prior.family == "known":  # only one that is too small makes the answer too sure
        score = conflict.critical(1) if values[0] > prior.parameters[0] else 0.0
    else:
        score = conflict.of_scale(scale_prior(prior), values)
    return [Conflict(name, prior, f"about {np.median(values):.3g}", score)] if score else []


def in_noise(name: str, prior: Prior, squares: float, freedom: float) -> list[Conflict]:
    if freedom < 1:
        return []
    return in_scale(name, prior, conflict.sds_at(conflict.data_scores(), squares, freedom))
