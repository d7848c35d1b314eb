"""A Gaussian mixture's exact posterior, as a sum over every partition of a few rows.

    weights ~ Dirichlet(concentration), or those of a Dirichlet process
    mu_k, Sigma_k ~ NormalInverseWishart
    x_i ~ sum_k weights_k Normal(mu_k, Sigma_k)

Given a partition, all of that integrates out, and its probability is a product over its
clusters. So each subset of the rows is worked out once, and found by its bit mask.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions.normal_inverse_wishart import (
    Moments,
    NormalInverseWishart,
    log_normal,
)
from bayeszoo.core.errors import NoExactAnswerError, UnsupportedError
from bayeszoo.core.marginals import Indicator, Marginal, discrete
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity
from bayeszoo.data.predicting import NewRows
from bayeszoo.specs.mixture import MOST_EXACT_ROWS, MixtureData, MixturePrior

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 200


class MixturePosterior(Posterior):
    """`partitions` is shaped (partition, row), and `probabilities` has each one's.

    `read` turns a user's new rows into scaled ones.
    """

    method = "sum over partitions"

    def __init__(self, data: MixtureData, read: Callable[[Any], Array]) -> None:
        n, prior = len(data.x), data.prior
        if not data.is_small:
            raise NoExactAnswerError(
                f"There is no exact answer for a mixture of {n:,} rows: the sum over partitions "
                f"stops at {MOST_EXACT_ROWS}. `sample` runs the same model at this size."
            )
        self._data, self._new_rows, self.variables = data, NewRows.of(read), data.variables
        self.partitions, self._masks = every_partition(n, data.most_clusters)
        self._clusters = self.partitions.max(axis=1) + 1
        subsets, base = _every_subset(data.x), component_prior(prior)
        self._components = base.updated(subsets)

        # Rows sit down in turn: at a cluster in proportion to `_joining`, or at a new one.
        if prior.components is None:
            total, each = prior.concentration, 0.0
            opening = np.full(n + 1, total)
        else:
            total, each = prior.components * prior.concentration, prior.concentration
            opening = each * (prior.components - np.arange(data.most_clusters + 1))
        grown = np.append([0, 0], np.log(np.arange(1, n) + each).cumsum())
        of_subset = base.log_evidence(subsets) + grown[subsets.count.astype(int)]
        of_subset[0] = 0
        self._log_joint = (
            of_subset[self._masks].sum(axis=1)
            + np.log(opening[:-1]).cumsum()[self._clusters - 1]
            - np.log(total + np.arange(n)).sum()
            - n * prior.log_unit
        )
        self._joining = np.where(subsets.count > 0, subsets.count + each, 0) / (total + n)
        self._opening = opening[self._clusters] / (total + n)
        self.log_evidence = float(special.logsumexp(self._log_joint))
        self.probabilities = special.softmax(self._log_joint)

    @cached_property
    def _values(self) -> Point:
        """Each variable's value in each partition."""
        at_probes = np.exp(self._components.log_predictive(self._data.probes[:, None]))
        densities = [(self._joining * t)[self._masks].sum(axis=1) for t in at_probes]
        first, second = np.transpose(self._data.pairs)
        return {
            "clusters": self._clusters,
            "log_joint": self._log_joint,
            "scaled_density": (densities + at_probes[:, :1] * self._opening).T,
            "clusters_equal": self._clusters[:, None] == np.arange(self._data.most_clusters) + 1,
            "together": self.partitions[:, first] == self.partitions[:, second],
        }

    def marginal(self, quantity: Quantity) -> Marginal:
        values = quantity.of(self._values)
        # Measured from the likeliest partition's value, so that a constant has an sd of 0.
        usual = values[self.probabilities.argmax()]
        mean = usual + self.probabilities @ (values - usual)
        if self._values[quantity.variable.key].dtype == bool:
            return Indicator(mean)
        return Marginal(mean, math.sqrt(self.probabilities @ (values - mean) ** 2))

    def combination(self, coefficients: Mapping[Quantity, float]) -> Marginal:
        values = sum(c * quantity.of(self._values) for quantity, c in coefficients.items())
        return discrete(np.asarray(values), self.probabilities)

    def is_whole(self, quantity: Quantity) -> bool:
        return True

    def find_mode(self) -> Estimate:
        return Estimate(None, "There is no single MAP, as the components can swap names.")

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        """With each partition goes a `seed`, from which `parameters` draws the rest if asked."""
        chosen = rng.choice(len(self.partitions), size, p=self.probabilities)
        reported = {key: values[chosen] * 1.0 for key, values in self._values.items()}
        return {**reported, "partition": chosen, "seed": rng.integers(2**62, size=size)}

    def parameters(self, point: Point) -> Point:
        """A draw completed: each row's `component`, and the `weights`, `mu` and `precision`."""
        partition, rng = point["partition"], np.random.default_rng(int(point["seed"]))
        if (components := self._data.prior.components) is None:
            raise UnsupportedError(
                "The PyMC twin cuts the Dirichlet process short, so the two have no density in "
                "common. Its draws can still be judged, with the engine nuts."
            )
        component = rng.permutation(components)[self.partitions[partition]]
        alpha, given = self._given(component, components)
        mu, Sigma = given.draw(1, rng)
        weights, precision = rng.dirichlet(alpha), np.linalg.inv(Sigma[0])
        return {"component": component, "weights": weights, "mu": mu[0], "precision": precision}

    def log_density(self, point: Point) -> float:
        """Of `parameters`, as p(z | x) p(theta | z, x) / p(z | theta, x), for assignments z.

        This rests on the partition's probability, so a match with PyMC vouches for that.
        """
        drawn, x = self.parameters(point), self._data.x
        z, weights, mu = drawn["component"], drawn["weights"], drawn["mu"]
        if weights.min() < 1e-300:
            return math.inf
        Sigma, (alpha, given) = np.linalg.inv(drawn["precision"]), self._given(z, len(weights))
        namings = np.log(len(weights) - np.arange(self._clusters[point["partition"]])).sum()
        of_z = np.log(self.probabilities[point["partition"]]) - namings
        of_weights = (alpha - 1) @ np.log(weights) - special.gammaln(alpha).sum()
        of_weights += special.gammaln(alpha.sum())
        to_precision = (x.shape[1] + 1) * np.linalg.slogdet(Sigma)[1].sum()
        of_theta = of_weights + given.log_density(mu, Sigma) + to_precision
        shares = special.log_softmax(np.log(weights) + log_normal(x[:, None], mu, Sigma), axis=1)
        return float(of_z + of_theta - shares[np.arange(len(x)), z].sum())

    def _given(self, z: Array, components: int) -> tuple[Array, NormalInverseWishart]:
        moments, prior = Moments.of_groups(self._data.x, z, components), self._data.prior
        return prior.concentration + moments.count, component_prior(prior).updated(moments)

    def predict(self, data: Any, *, drop_missing: bool = False) -> "pd.DataFrame":
        """Each new row's `log_density` under the posterior predictive distribution."""
        return self._new_rows.predicted(data, self._predicted, drop_missing)

    def _predicted(self, x: Array) -> dict[str, Array]:
        repeated = self.probabilities.repeat(self._masks.shape[1])
        shares = self._joining * np.bincount(self._masks.ravel(), repeated, len(self._joining))
        shares[0] = self.probabilities @ self._opening
        density = np.empty(len(x))
        for start in range(0, len(x), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            each = self._components.log_predictive(x[part, None])
            density[part] = special.logsumexp(each, axis=1, b=shares)
        return {"log_density": density - self._data.prior.log_unit}


def component_prior(prior: MixturePrior) -> NormalInverseWishart:
    kappa, nu, d = np.asarray(prior.kappa), np.asarray(float(prior.nu)), prior.d
    return NormalInverseWishart(np.zeros(d), kappa, nu, (nu - d - 1) * np.eye(d))


def every_partition(n: int, most: int) -> tuple[Array, Array]:
    """Each row's cluster, numbered as they first appear, and each cluster's rows as a bit mask."""
    labels = np.zeros((1, 1), np.int8)
    for _ in range(1, n):
        parent, label = np.nonzero(np.arange(most) <= labels.max(axis=1)[:, None] + 1)
        labels = np.column_stack([labels[parent], label.astype(np.int8)])
    masks, every = np.zeros((len(labels), most), np.int16), np.arange(len(labels))
    for row in range(n):
        masks[every, labels[:, row]] += 1 << row
    return labels, masks


def _every_subset(x: Array) -> Moments:
    d = x.shape[1]
    subsets = Moments(np.zeros(1), np.zeros((1, d)), np.zeros((1, d, d)))
    for row in x:
        joined = subsets + Moments.of(row[None])
        subsets = Moments(
            np.concatenate([subsets.count, joined.count]),
            np.concatenate([subsets.mean, joined.mean]),
            np.concatenate([subsets.scatter, joined.scatter]),
        )
    return subsets


def simulate_mixture(prior: MixturePrior, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each row's component, and the rows in the user's units."""
    if prior.components is None:
        z = np.arange(n)
        for i in range(n):  # follow an earlier row, or stay in a cluster of one's own
            if (place := rng.uniform(0, i + prior.concentration)) < i:
                z[i] = z[int(place)]
    else:
        weights = rng.dirichlet(np.full(prior.components, prior.concentration))
        z = rng.choice(prior.components, n, p=weights)
    used, z = np.unique(z, return_inverse=True)
    mu, Sigma = component_prior(prior).draw(len(used), rng)
    noise = np.linalg.cholesky(Sigma)[z] @ rng.standard_normal((n, prior.d, 1))
    return z, prior.unscaled(mu[z] + noise[..., 0])


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("mixture", "exact")
