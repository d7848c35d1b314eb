"""The hierarchical normal model, exactly.

    mu      ~ Normal(m, s), flat or known
    theta_j ~ Normal(mu, tau)
    y_j     ~ Normal(theta_j, sigma / sqrt(size_j))        the mean of group j

Given tau and sigma everything is normal. With v_j = sigma² / size_j and B_j = v_j / (v_j + tau²),

    y_j | mu        ~ Normal(mu, sqrt(v_j + tau²))
    theta_j | mu, y ~ Normal(B_j mu + (1 - B_j) y_j, sqrt(B_j) tau)

so mu and theta integrate out. That leaves tau, and sigma unless it is known, to quadrature.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayeszoo.analytic.parts.hierarchy import (
    NO_MODE,
    NO_MODE_FOUND,
    HierarchicalPosterior,
    blocks,
    tails,
)
from bayeszoo.analytic.solvers.distributions.normal_mixture import mixture_quantile
from bayeszoo.analytic.solvers.distributions.scale_priors import scale_prior
from bayeszoo.analytic.solvers.distributions.transforms import POSITIVE
from bayeszoo.analytic.solvers.integration import Axis, Moments, Rule, maximise
from bayeszoo.core.errors import InputError
from bayeszoo.core.marginals import Continuous, Marginal
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array, Point, Quantity
from bayeszoo.core.settings import setting
from bayeszoo.specs.hierarchy import Groups, Hyperpriors

_LOG_2PI = math.log(2 * math.pi)


class HierarchicalNormalPosterior(HierarchicalPosterior):
    def __init__(self, data: Groups, priors: Hyperpriors) -> None:
        self.data, self.priors, self.groups, self.observed = data, priors, data.names, data.means
        self.variables = data.variables(priors)
        self._scale_priors = {
            name: scale_prior(priors[name])
            for name in ("tau", "sigma")
            if priors[name].family != "known"
        }
        self._sizes_and_totals = np.column_stack([data.sizes, data.totals])
        # Work about the data's centre, and treat groups of one size together.
        self._origin = float(np.average(data.means, weights=data.sizes))
        self._y = data.means - self._origin
        self._sizes, kind, self._counts = np.unique(
            data.sizes, return_inverse=True, return_counts=True
        )
        self._centres = np.bincount(kind, self._y) / self._counts
        self._squares = np.bincount(kind, (self._y - self._centres[kind]) ** 2)
        self._m, self._s = _mean_and_sd(priors["mu"])

        self._integrate(self._log_marginal, self._checked_axes(), len(self._sizes))
        is_proper = all(prior.parameters for prior in priors.values())
        self.log_evidence = self.integral.log_total if is_proper else None
        self._tau, self._sigma = self._scales(*self.integral.nodes.T)
        parts = np.array_split(
            np.arange(len(self._tau)), 1 + len(self._tau) * len(self._sizes) // 2**17
        )
        given = np.hstack([self._mu_given(self._tau[k], self._sigma[k]) for k in parts])
        self._mu_mean, self._mu_variance, _ = given
        self._summarise()

    def marginal(self, quantity: Quantity) -> Marginal:
        if quantity.name != "mu":
            return super().marginal(quantity)
        moments = self._as_spread_as_tau(self._mu_mean, self._mu_variance, self._s == math.inf)
        means, sds = self._origin + self._mu_mean, np.sqrt(self._mu_variance)
        return self.integral.normal_mixture(lambda nodes: (means[nodes], sds[nodes]), moments)

    def combination(self, coefficients: Mapping[Quantity, float]) -> Continuous | None:
        """Given the scales and mu, the thetas are independent, and each leans on mu by its B."""
        if any(quantity.name in self._scale_priors for quantity in coefficients):
            return None
        of_mu = sum(c for quantity, c in coefficients.items() if not quantity.index)
        of_theta = {q.index[0]: c for q, c in coefficients.items() if q.index}
        c, nodes = np.array([*of_theta.values()]), np.arange(len(self._tau))
        each, _, B = self._given_nodes(np.array([*of_theta], int), nodes)
        means = of_mu * self._mu_mean + c @ each + self._origin * sum(coefficients.values())
        variances = (of_mu + c @ B) ** 2 * self._mu_variance + c**2 @ B * self._tau**2
        is_wide = bool(of_mu) and self._s == math.inf
        moments = self._as_spread_as_tau(means - self._origin, variances, is_wide)
        return self.integral.normal_mixture(lambda k: (means[k], np.sqrt(variances[k])), moments)

    def effect(self, group: int) -> Continuous:
        def given(nodes: Array) -> tuple[Array, Array]:
            (means,), (variances,), _ = self._given_nodes(np.array([group]), nodes)
            return self._origin + means, np.sqrt(variances)

        mean, sd, _ = self.moments[:, group]
        return self.integral.normal_mixture(given, Moments(mean, sd, *np.full(2, self.error)))

    def find_mode(self) -> Estimate:
        if self._scale_priors["tau"].rise < len(self.groups) + 1:
            return NO_MODE

        def best(t: Array) -> Point:
            return self._point(*self._scales(*t.T), np.zeros(len(t)), np.zeros((len(t), 1)))

        def profile(t: Array) -> Array:
            """The joint density at its best mu and theta: the marginal one, over their spread."""
            tau, sigma = self._scales(*t.T)
            _, variance, log_likelihood = self._mu_given(tau, sigma)
            precisions = 1 / tau[:, None] ** 2 + self._sizes / sigma[:, None] ** 2
            spread = np.log(variance) if self._s else 0.0
            return (
                log_likelihood
                + self._log_rest(tau, sigma)
                + (np.log(precisions) @ self._counts - spread) / 2
            )

        axes = self.integral.axes
        top = maximise(profile, axes, budget=self.integral.problem.budget)
        if top.runaway or math.exp(top.place[0]) < 1e-12 * abs(self.observed).max():
            return NO_MODE_FOUND
        return Estimate({key: value[0] for key, value in best(top.place[None]).items()})

    def log_density(self, point: Point) -> float:
        if any(point[name] <= 0 for name in self._scale_priors):
            return -math.inf
        one = {key: np.asarray(value)[None] for key, value in point.items()}
        return float(self._log_joint(one)[0]) - self.integral.log_total

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        tau, sigma = self._scales(*self.integral.draw(size, rng).T)
        return self._point(tau, sigma, rng.normal(size=size), rng.normal(size=(size, len(self._y))))

    def _scales(self, log_tau: Array, log_sigma: Array | None = None) -> tuple[Array, Array]:
        if log_sigma is None:
            return np.exp(log_tau), np.full(len(log_tau), self.priors["sigma"].parameters[0])
        return np.exp(log_tau), np.exp(log_sigma)

    def _mu_given(self, tau: Array, sigma: Array) -> tuple[Array, Array, Array]:
        """The mean (from the origin) and the variance of mu, and log p(y | tau, sigma)."""
        precisions = 1 / (sigma[:, None] ** 2 / self._sizes + tau[:, None] ** 2)
        variance = 1 / (precisions @ self._counts)
        pooled = precisions @ (self._counts * self._centres) * variance
        squares = self._squares + self._counts * (self._centres - pooled[:, None]) ** 2
        twice = (np.log(precisions) - _LOG_2PI) @ self._counts - (precisions * squares).sum(axis=1)
        log_likelihood = (twice + np.log(variance) + _LOG_2PI) / 2
        if self._s == math.inf:
            return pooled, variance, log_likelihood
        m, total = self._m - self._origin, variance + self._s**2
        log_likelihood += _log_normal(pooled - m, np.sqrt(total))
        trust = self._s**2 / total
        return trust * pooled + variance / total * m, trust * variance, log_likelihood

    def _log_marginal(self, t: Array) -> Array:
        """log p(y, log tau, log sigma)."""
        tau, sigma = self._scales(*t.T)
        return self._mu_given(tau, sigma)[2] + self._log_rest(tau, sigma) + t.sum(axis=1)

    def _log_rest(self, tau: Array, sigma: Array) -> Array:
        """The priors of the scales, and the density of the rows given their groups' means."""
        data, scales = self.data, {"tau": tau, "sigma": sigma}
        within = -data.freedom * np.log(sigma) - data.scatter / sigma**2 / 2 - data.row_constant
        priors = self._scale_priors.items()
        return within + sum(prior.log_density(np.log(scales[name])) for name, prior in priors)

    def _log_joint(self, points: Point) -> Array:
        theta, tau = points["theta"], points["tau"]
        mu = points.get("mu", np.full(len(tau), self._m))
        sigma = points["sigma"] if "sigma" in self._scale_priors else self._scales(np.log(tau))[1]
        effects = _log_normal(theta - mu[:, None], tau[:, None])
        means = _log_normal(self.observed - theta, sigma[:, None] / np.sqrt(self.data.sizes))
        prior = _log_normal(mu - self._m, self._s) if 0 < self._s < math.inf else 0.0
        return prior + (effects + means).sum(axis=1) + self._log_rest(tau, sigma)

    def _point(self, tau: Array, sigma: Array, mu_score: Array, theta_scores: Array) -> Point:
        mean, variance, _ = self._mu_given(tau, sigma)
        mu = mean + np.sqrt(variance) * mu_score
        ratio = self.data.sizes * (tau / sigma)[:, None] ** 2
        theta = (mu[:, None] + ratio * self._y) / (1 + ratio)
        theta += tau[:, None] / np.sqrt(1 + ratio) * theta_scores
        point = {"mu": self._origin + mu, "tau": tau, "sigma": sigma, "theta": self._origin + theta}
        return {variable.key: point[variable.key] for variable in self.variables}

    def _given_nodes(self, groups: Array, nodes: Array) -> tuple[Array, Array, Array]:
        """Theta's mean (from the origin) and variance, and B, shaped (group, node)."""
        y, sizes = (np.append(each, 0.0)[groups, None] for each in (self._y, self.data.sizes))
        tau = self._tau[nodes]
        ratio = sizes * (tau / self._sigma[nodes]) ** 2
        B = 1 / (1 + ratio)
        return (
            B * (self._mu_mean[nodes] + ratio * y),
            B * (tau**2 + B * self._mu_variance[nodes]),
            B,
        )

    def _moments(self, groups: Array, rule: Rule) -> Array:
        means, variances, B = self._given_nodes(groups, rule.index)
        mean = means @ rule.weights
        sd = np.sqrt((variances + (means - mean[:, None]) ** 2) @ rule.weights)
        moments = np.array([self._origin + mean, sd, B @ rule.weights])
        if groups[-1] == len(self.groups):
            new = self._as_spread_as_tau(self._mu_mean, self._mu_variance + self._tau**2, True)
            moments[:2, -1] = new.mean, new.sd
        return moments

    def _as_spread_as_tau(self, means: Array, variances: Array, is_so: bool) -> Moments:
        """Of what is normal at each node. If it spreads as tau grows, it lacks what tau lacks."""
        found, tail = (
            self.integral.moments(means, variances),
            self.integral.tails[0] if is_so else math.inf,
        )
        mean, sd = (
            np.where(tail > 1, self._origin + found.mean, np.nan),
            np.where(tail > 2, found.sd, np.inf),
        )
        return replace(found, mean=mean, sd=sd)

    @cached_property
    def _bulk(self) -> tuple[Array, Array]:
        """The nodes behind a quantile, and their weights."""
        rule = self.integral.rule()
        heavy = rule.weights > 1e-11
        return rule.index[heavy], rule.weights[heavy] / rule.weights[heavy].sum()

    def _quantiles(self, groups: Array, q: Array, *, of_a_row: bool = False) -> Array:
        nodes, weights = self._bulk
        means, variances, _ = self._given_nodes(groups, nodes)
        sds = np.sqrt(variances + of_a_row * self._sigma[nodes] ** 2)
        return self._origin + mixture_quantile(weights, means, sds, q[:, None])

    def _forecast(self, groups: Array, level: float) -> dict[str, Array]:
        columns = super()._forecast(groups, level)
        if self.data.has_errors:
            return columns
        noise = math.sqrt(self.integral.weights @ self._sigma**2)
        limits = [self._quantiles(part, tails(level), of_a_row=True) for part in blocks(groups)]
        lower, upper = np.hstack([np.empty((2, 0)), *limits])
        return columns | {
            "sd": np.hypot(columns["theta_sd"], noise),
            "lower": lower,
            "upper": upper,
        }

    def _checked_axes(self) -> list[Axis]:
        """The scales to integrate over. Refuses a posterior that is improper."""
        data, lost, tau_prior = self.data, self._s == math.inf, self._scale_priors["tau"]
        tails = {"tau": tau_prior.tail + len(self.groups) - lost}  # a flat mu uses up one group
        if tails["tau"] <= 0:
            raise InputError(
                f"Under a flat prior on tau, the posterior is improper with fewer than {2 + lost} "
                "groups. Give tau a prior in the units of the data, as "
                f"{setting('prior', 'tau=halfnormal(1)')}."
            )
        if "sigma" not in self._scale_priors:
            sigma = self.priors["sigma"].parameters[0]
        else:
            sigma = math.sqrt(data.scatter / max(data.freedom, 1))
            if not data.freedom or sigma <= 1e-12 * abs(self.observed).max():
                raise InputError(
                    "No group has rows that differ, so the noise cannot be estimated. Name the "
                    f"groups with {setting('group_column')}, give standard errors with "
                    f"{setting('se_column')}, or give "
                    f"the noise sd with {setting('noise')}."
                )
            tails["sigma"] = (
                self._scale_priors["sigma"].tail + min(tau_prior.tail, 0) + data.rows - lost
            )
            if tails["sigma"] <= 2:
                raise InputError(
                    f"{data.rows} rows are too few for so vague a prior on the noise. Give one in "
                    f"the units of the data, as {setting('noise', 'halfnormal(1)')}."
                )
        # Either scale may have to account for the groups' spread, or for their gap from mu's prior.
        gap = 0.0 if lost else abs(self._origin - self._m)
        largest = math.hypot(np.ptp(self._y), gap, sigma / math.sqrt(self._sizes[0]))
        scales = {
            "tau": (sigma / math.sqrt(self._sizes[-1] * len(self.groups)), largest),
            "sigma": (sigma, largest * math.sqrt(self._sizes[-1])),
        }
        spans = {name: self._scale_priors[name].span(*scales[name]) for name in tails}
        step = 0.2 * len(tails)
        return [
            Axis(name, low - 2, high + 2, POSITIVE, step, tails[name])
            for name, (low, high) in spans.items()
        ]


def simulate_hierarchical_normal(
    data: Groups, priors: Hyperpriors, rng: np.random.Generator
) -> tuple[Point, Point]:
    """Parameters from proper priors, then the means and the scatter of groups of these sizes."""
    mu = rng.normal(*_mean_and_sd(priors["mu"]))
    tau, sigma = (scale_prior(priors[name]).draw(rng) for name in ("tau", "sigma"))
    theta = rng.normal(mu, tau, len(data.sizes))
    y = rng.normal(theta, sigma / np.sqrt(data.sizes))
    scatter = 2 * sigma**2 * rng.gamma(data.freedom / 2)
    drawn = {"mu": mu, "tau": tau, "sigma": sigma, "theta": theta}
    parameters = {v.key: np.asarray(drawn[v.key]) for v in data.variables(priors)}
    return parameters, {"y": y, "scatter": np.asarray(scatter)}


def _mean_and_sd(prior: Prior) -> tuple[float, float]:
    """A known value has the sd 0, and a flat prior an infinite one."""
    mean, sd, *_ = (*prior.parameters, 0.0) if prior.parameters else (0.0, math.inf)
    return mean, sd


def _log_normal(gap: Array, sd: Array | float) -> Array:
    return -((gap / sd) ** 2 + _LOG_2PI) / 2 - np.log(sd)


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("hierarchical-normal", "exact")
