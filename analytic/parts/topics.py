"""What the exact topic models share: a sum over every way to give the tokens topics.

Each document has a path, which lists the topics that it may use. Each token has a `z`, its
place on that path. With `theta` and `phi` integrated out, tokens come from Pólya urns.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeszoo.core.marginals import Indicator, Marginal, discrete
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.specs.corpus import Corpus, tied

MOST_STATES = 2**20
_INDICATORS = ("same_topic", "same_branch")


@dataclass(frozen=True, eq=False)
class States:
    """Many assignments at once. `z` is shaped (token, state), and `paths` (tree, document, z).

    State `s` has the tree `tree[s]`. `log_prior` has an entry for each tree, and `eta` one for
    each topic.
    """

    corpus: Corpus
    alpha: float
    eta: Array
    paths: Array
    log_prior: Array
    tree: Array
    z: Array

    @cached_property
    def topic(self) -> Array:
        pairs = zip(self.corpus.doc, self.z, strict=True)
        return np.array([self.paths[self.tree, doc, z] for doc, z in pairs], np.int32)

    @cached_property
    def log_joint(self) -> Array:
        """log p(tree, z, words), a token at a time given those before it."""
        total = self.log_prior[self.tree]
        for i, (doc, word) in enumerate(zip(self.corpus.doc, self.corpus.word, strict=True)):
            total = total + np.log(self._chance(doc, self.z[i], word, after=i))
        return total

    def next_word(self, doc: int, word: int) -> Array:
        """The chance that one more token of a document is this word."""
        places = range(self.paths.shape[2])
        return np.sum([self._chance(doc, z, word, len(self.corpus)) for z in places], axis=0)

    def _chance(self, doc: int, z: Array | int, word: int, after: int) -> Array:
        """Of the document's next token having this `z` and word, after so many of the corpus."""
        topic = self.paths[self.tree, doc, z]
        in_document, in_topic = self.z[:after][self.corpus.doc[:after] == doc], self.topic[:after]
        is_topic, eta = in_topic == topic, self.eta[topic]
        of_z = (in_document == z).sum(0) + self.alpha
        of_word = is_topic[self.corpus.word[:after] == word].sum(0) + eta
        return (of_z / (len(in_document) + self.paths.shape[2] * self.alpha)) * (
            of_word / (is_topic.sum(0) + len(self.corpus.vocabulary) * eta)
        )

    def quantities(self, variables: Sequence[Variable]) -> dict[str, Array]:
        """Those that both models have, each shaped (state, ...)."""
        found = {"log_joint": self.log_joint}
        for variable in variables:
            if variable.name == "same_topic":
                found[variable.key] = (self.topic[1:] == self.topic[:-1]).T
            elif variable.name == "next_word":
                chances = [self.next_word(0, word) for word in range(*variable.shape)]
                found[variable.key] = np.transpose(chances)
        return found


class TopicPosterior(Posterior):
    """A posterior over every state. Given a state, `theta` and `phi` are Dirichlet."""

    method = "enumeration"

    def __init__(
        self,
        corpus: Corpus,
        alpha: float,
        eta: Array,
        paths: Array,
        log_prior: Array,
        variables: tuple[Variable, ...],
    ) -> None:
        trees, _, places = paths.shape
        every = np.indices((trees, *[places] * len(corpus)), np.int32).reshape(len(corpus) + 1, -1)
        self._states = States(corpus, alpha, eta, paths, log_prior, every[0], every[1:])
        self.variables = variables
        self.log_evidence = float(special.logsumexp(self._states.log_joint))
        self._log_weights = self._states.log_joint - self.log_evidence
        self._weights = np.exp(self._log_weights)
        self._values = self.quantities_of(self._states, variables)
        self.remarks = (f"The answer is a sum over all {len(self._weights):,} assignments.",)

    @staticmethod
    @abstractmethod
    def quantities_of(states: States, variables: Sequence[Variable]) -> dict[str, Array]:
        """The value of each variable in each state."""

    def marginal(self, quantity: Quantity) -> Marginal:
        values = quantity.of(self._values)
        is_fixed = np.ptp(values) <= 1e-12 * np.abs(values).max()
        mean = float(values[0] if is_fixed else self._weights @ values)
        if quantity.variable.name in _INDICATORS:
            return Indicator(mean)
        return Marginal(mean, 0 if is_fixed else float(self._weights @ (values - mean) ** 2) ** 0.5)

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal:
        values = sum(c * quantity.of(self._values) for quantity, c in coefficients.items())
        return discrete(np.asarray(values), self._weights)

    def is_whole(self, quantity: Quantity) -> bool:
        return True

    def same_topic(self) -> Array:
        """For every two tokens, the probability that they have one topic."""
        topic = self._states.topic
        return np.array([[self._weights @ (one == other) for other in topic] for one in topic])

    def find_mode(self) -> Estimate:
        return Estimate(None, "There is no MAP: these quantities are summaries of the assignments.")

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        states, corpus = self._states, self._states.corpus
        chosen = rng.choice(len(self._weights), size, p=self._weights)
        drawn = {key: tied(values[chosen]) for key, values in self._values.items()}
        theta = np.full((size, *states.paths.shape[1:]), states.alpha)
        phi = np.tile(states.eta[:, None], (size, 1, len(corpus.vocabulary)))
        for i, (doc, word) in enumerate(zip(corpus.doc, corpus.word, strict=True)):
            theta[np.arange(size), doc, states.z[i, chosen]] += 1
            phi[np.arange(size), states.topic[i, chosen], word] += 1
        latent = {"theta": dirichlet(theta, rng), "phi": dirichlet(phi, rng)}
        return drawn | latent | {"path": states.paths[states.tree[chosen]]}

    def log_density(self, point: Point) -> float:
        """Of `theta`, `phi` and the paths: a mixture of Dirichlets, one for each `z`."""
        states, corpus = self._states, self._states.corpus
        is_tree = (states.paths == point.get("path", states.paths[0])).all(axis=(1, 2))
        kept = is_tree[states.tree]
        with np.errstate(divide="ignore", invalid="ignore"):
            theta, phi = np.log(point["theta"]), np.log(point["phi"])
            terms = self._log_weights[kept] + self._log_normalisers[kept]
            for i, (doc, word) in enumerate(zip(corpus.doc, corpus.word, strict=True)):
                terms += theta[doc, states.z[i, kept]] + phi[states.topic[i, kept], word]
            common = (states.alpha - 1) * theta.sum() + (states.eta - 1) @ phi.sum(axis=1)
            return float(special.logsumexp(terms) + common)

    @cached_property
    def _log_normalisers(self) -> Array:
        """Of each state's Dirichlets. Tokens that share a count each add their part of its term."""
        states, corpus = self._states, self._states.corpus
        words, places = len(corpus.vocabulary), states.paths.shape[2]
        total = np.full(
            len(states.tree),
            special.gammaln(places * states.alpha + corpus.lengths).sum()
            - len(corpus.documents) * places * special.gammaln(states.alpha)
            + (special.gammaln(words * states.eta) - words * special.gammaln(states.eta)).sum(),
        )

        def part(prior: Array | float, sharing: Array) -> Array:
            count = sharing.sum(0)
            return (special.gammaln(prior + count) - special.gammaln(prior)) / count

        for i, (doc, word) in enumerate(zip(corpus.doc, corpus.word, strict=True)):
            is_topic, eta = states.topic == states.topic[i], states.eta[states.topic[i]]
            total += part(words * eta, is_topic) - part(eta, is_topic[corpus.word == word])
            total -= part(states.alpha, states.z[corpus.doc == doc] == states.z[i])
        return total


def dirichlet(concentrations: Array, rng: np.random.Generator) -> Array:
    """Draws along the last axis, made in logs so that a tiny concentration gives no 0 / 0."""
    logs = np.log(rng.standard_gamma(concentrations + 1))
    return special.softmax(logs - rng.exponential(size=logs.shape) / concentrations, axis=-1)


def simulate_tokens(
    corpus: Corpus, alpha: float, eta: Array, path: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each token's `z` and word, drawn from the prior for documents with these paths."""
    theta = dirichlet(np.full(path.shape, alpha), rng)
    z = rng.multinomial(1, theta[corpus.doc]).argmax(axis=1)
    topic, word = path[corpus.doc, z], np.empty(len(corpus), np.int32)
    for used in np.unique(topic):
        phi = dirichlet(np.full(len(corpus.vocabulary), eta[used]), rng)
        word[topic == used] = rng.choice(len(phi), np.sum(topic == used), p=phi)
    return z, word
