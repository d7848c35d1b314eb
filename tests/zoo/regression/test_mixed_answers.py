"""Linear regression with group terms, against dense normal algebra on a plain grid, and lme4."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.analytic.mixed import log_marginal
from bayeszoo.workflow.judging import ask_same_model

PRIORS = {"w": "normal(0.5, 3)", "tau": "halfnormal(1.5)", "sigma": "lognormal(0, 1)"}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    g, h, x, z = rng.integers(0, 5, 36), rng.integers(0, 4, 36), *rng.normal(size=(2, 36))
    y = 1 + x + rng.normal(size=5)[g] + rng.normal(size=4)[h] * x + rng.normal(size=36) / 2
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": [*np.array([*"abcde"])[g]], "h": h})


def dummies(column):
    return pd.get_dummies(column).to_numpy(float)


class Dense:
    """`y ~ x + (1 | g)`, by conditioning one joint normal at each node of an even grid."""

    def __init__(self, rows):
        self.A, y = np.column_stack([np.ones(len(rows)), rows.x, dummies(rows.g)]), rows.y.values
        t, u = np.linspace(-2, 1.5, 60), np.linspace(-16, 3, 120)
        self.sigma, self.tau = (np.exp(each).ravel() for each in np.meshgrid(t, u))
        prior_mean = np.r_[0.5, 0.5, np.zeros(5)]
        variances = np.column_stack([np.full((t.size * u.size, 2), 9), *[self.tau**2] * 5])
        cross = variances[:, :, None] * self.A.T
        marginal = self.A @ cross + self.sigma[:, None, None] ** 2 * np.eye(len(y))
        gain, gaps = np.linalg.solve(marginal, cross.swapaxes(1, 2)), y - self.A @ prior_mean
        self.means = prior_mean + gaps @ gain
        self.covariances = variances[:, None] * np.eye(7) - cross @ gain
        logs = -np.linalg.slogdet(2 * math.pi * marginal)[1] / 2
        logs -= np.linalg.solve(marginal, gaps) @ gaps / 2
        logs += stats.norm.logpdf(np.log(self.sigma))
        logs += stats.halfnorm.logpdf(self.tau, scale=1.5) + np.log(self.tau)
        self.log_evidence = special.logsumexp(logs) + math.log((t[1] - t[0]) * (u[1] - u[0]))
        self.weights = special.softmax(logs)

    def assert_line(self, line, mean, sd, upper, extra=0.0):
        means, variances = self.means @ line, line @ self.covariances @ line + extra
        expected = self.weights @ means
        spread = math.sqrt(self.weights @ (variances + (means - expected) ** 2))
        assert (mean, sd) == pytest.approx((expected, spread), abs=1e-6 * spread)
        below = self.weights @ special.ndtr((upper - means) / np.sqrt(variances))
        assert below == pytest.approx(0.975, abs=1e-5)


@pytest.fixture(scope="module")
def both(rows):
    return bz.Linear("y ~ x + (1 | g)", rows, prior=PRIORS).exact(), Dense(rows)


def test_the_weights_effects_spreads_and_evidence(both):
    posterior, dense = both
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-6)
    table = posterior.summary(["w", "u_g"])
    assert list(table.index[1:4]) == ["w[x]", "u_g[a, Intercept]", "u_g[b, Intercept]"]
    for line, (_, row) in zip(np.eye(7), table.iterrows(), strict=True):
        dense.assert_line(line, row["mean"], row["sd"], row["upper"])
    means = posterior.summary()["mean"]
    assert list(means.index) == ["w[Intercept]", "w[x]", "tau_g[Intercept]", "sigma"]
    expected = dense.weights @ dense.tau, dense.weights @ dense.sigma
    assert tuple(means[2:]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("label", "groups", "effect", "is_new"),
    [("b", "known", 1, 0), ("zz", "known", 0, 1), ("b", "new", 0, 1), ("b", "population", 0, 0)],
)
def test_predictions_for_known_groups_new_ones_and_the_population(
    both, label, groups, effect, is_new
):
    posterior, dense = both
    row = posterior.predict({"x": [2.0], "g": [label]}, groups=groups).iloc[0]
    line, unseen = np.array([1, 2, 0, effect, 0, 0, 0.0]), is_new * dense.tau**2
    dense.assert_line(line, row["mean"], row["mean_sd"], row["mean_upper"], unseen)
    dense.assert_line(line, row["mean"], row["sd"], row["upper"], unseen + dense.sigma**2)
    assert row["new"] == is_new


def test_a_contrast_of_two_groups_needs_no_draws(both):
    posterior, dense = both
    derived = posterior.derive(gap="w[x] + 2 * u_g[a, Intercept] - u_g[d, Intercept]")
    row = derived.summary(["gap"]).iloc[0]
    dense.assert_line(np.array([0, 1, 2, 0, 0, -1, 0.0]), row["mean"], row["sd"], row["upper"])


def test_a_sum_across_groupings_is_the_prediction_that_it_spells(rows):
    posterior = bz.Linear("y ~ x + (x | g) + (1 | h)", rows, prior=PRIORS).exact()
    spelt = "w[Intercept] + u_g[b, Intercept] + u_h[2, Intercept] + 3 * (w[x] + u_g[b, x])"
    row = posterior.derive(line=spelt).summary(["line"]).iloc[0]
    predicted = posterior.predict({"x": [3], "g": ["b"], "h": [2]}).iloc[0]
    gaps = row["mean"] - predicted["mean"], row["sd"] - predicted["mean_sd"]
    assert max(map(abs, gaps)) < 4 * posterior.error * row["sd"]


def test_rows_that_name_no_group_are_of_the_population_and_say_so(both):
    predicted = both[0].predict({"x": [2.0]})
    assert predicted.equals(both[0].predict({"x": [2.0], "g": ["a"]}, groups="population"))
    assert "for the population" in predicted.attrs["notes"][0]


def test_draws_keep_the_weights_and_effects_together(both):
    """Their sum is far better known than either. False-alarm rate: 1 in 8,000."""
    posterior, size = both[0], 20_000
    drawn = posterior.draw(size, np.random.default_rng(0))
    row = posterior.predict({"x": [0.0], "g": ["c"]}).iloc[0]
    scores = (drawn["w"][:, 0] + drawn["u_g"][:, 2, 0] - row["mean"]) / row["mean_sd"]
    assert abs(scores.mean()) < 4 / math.sqrt(size)
    assert abs(np.square(scores).mean() - 1) < 4 * np.square(scores).std() / math.sqrt(size)


@pytest.mark.parametrize(
    "terms",
    ["(1 | g)", "(x | g)", "(x || g)", "(x + z | g)", "(1 | g/h)", "(z | g) + (0 + x | h)"],
)
def test_the_sparse_likelihood_is_the_textbooks(rows, terms):
    from scipy.linalg import block_diag

    from bayeszoo.analytic.parts.mixed.scales import Scales
    from bayeszoo.analytic.parts.mixed.weights import Rough, Weights

    model = bz.Linear(f"y ~ x + {terms}", rows, prior=PRIORS)
    regression, (lines, y) = model.regression, model.data.rows()
    scales, weights = (
        Scales(regression),
        Weights(regression, regression.priors, Rough.of(regression)),
    )
    points = np.random.default_rng(1).normal(size=(3, scales.size))
    found, values = (
        weights.log_likelihood(scales.roots(points), scales.log_sigma(points)),
        scales.reported(points),
    )
    for k, ours in enumerate(found):
        Zs, Sigmas = [], []
        for each, columns, at in zip(
            regression.groupings, regression.layout.columns, lines.places, strict=True
        ):
            tau, correlation = values[each.tau.key][k], np.eye(len(each.effects))
            for pair, (i, j) in enumerate(each.pairs):
                correlation[i, j] = correlation[j, i] = values[each.rho.key][k, pair]
            for group in range(len(each.groups)):
                Zs.append(lines.Z[:, columns] * (at == group)[:, None])
                Sigmas.append(np.outer(tau, tau) * correlation)
        m, s, sigma = np.full(2, 0.5), np.full(2, 3.0), values["sigma"][k]
        dense = log_marginal(lines.X, np.hstack(Zs), y, m, s, block_diag(*Sigmas), sigma)
        assert ours == pytest.approx(dense, abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "more"),
    [
        ("(x || g) + offset(z)", {"weights": "h"}),
        ("(1 | g/h)", {"noise": 0.5}),
        ("(x + z | g)", {"prior": "rho=lkj(2.5)"}),
    ],
)
def test_both_twins_are_the_same_model(rows, terms, more):
    model = bz.Linear(f"y ~ x + {terms}", rows, **more)
    assert ask_same_model(model).verdict == "agrees"


def test_simulated_data_follow_the_priors(rows):
    """Under LKJ(2) each of three correlations is a Beta(2.5, 2.5). False-alarm rate: 0.1%."""
    model = bz.Linear("y ~ x + (x + z | g)", rows, prior=PRIORS | {"rho": "lkj(2)"})
    rng, scores = np.random.default_rng(0), []
    for point, observed in (model.simulate(rng) for _ in range(500)):
        tau, rho, u = point["tau_g"], point["rho_g"], point["u_g"]["abcde".index(rows.g[0])]
        line = point["w"] @ [1, rows.x[0]] + u @ [1, rows.x[0], rows.z[0]]
        first, second = u[1:] / tau[1:]
        rest = (second - rho[2] * first) / math.sqrt(1 - rho[2] ** 2)
        normal = first, rest, (observed["y"][0] - line) / point["sigma"]
        others = stats.halfnorm.cdf(tau[0] / 1.5), *stats.beta.cdf((1 + rho) / 2, 2.5, 2.5)
        scores.append([*special.ndtr(normal), *others])
    assert stats.kstest(scores, "uniform").pvalue.min() > 0.001 / 7


def test_the_recogniser_finds_the_same_posterior_in_the_twin(rows):
    model = bz.Linear("y ~ x + (1 | g) + (1 | h)", rows)
    ours, theirs = model.exact(), bz.exact(model.pymc())
    error, table = ours.error + theirs.error, ours.summary()
    assert theirs.log_evidence == pytest.approx(ours.log_evidence, abs=error)
    gaps = (theirs.summary().loc[table.index, "mean"] - table["mean"]) / table["sd"]
    assert gaps.abs().max() < error


LME4 = {
    "Subject (Intercept)": "tau_Subject[Intercept]",
    "Subject Days": "tau_Subject[Days]",
    "Subject (Intercept) Days": "rho_Subject[Intercept, Days]",
    "Residual": "sigma",
}


@pytest.mark.parametrize("entry", [0, 1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
def test_the_mle_is_lme4s(reference, entry):
    folder = reference / "regression"
    known = json.loads((folder / "reference.json").read_text())
    known = [each for each in known if each["family"] == "gaussian"][entry]
    model = bz.Linear(known["formula"], folder / known["file"])
    top = model.maximum
    found = {q.name: q.of(top.estimate.point) for q in model.quantities}
    assert top.log_likelihood == pytest.approx(known["ml"]["log_likelihood"], rel=1e-8)
    # The standard errors at the estimate are a little under the posterior's sds.
    errors = np.linalg.norm(top.spread, axis=1)
    gaps = top.estimate.point["w"] - list(known["ml"]["fixed"].values())
    assert (abs(gaps) < 1e-3 * errors).all()
    for name, value in known["ml"]["spread"].items():
        ours = found[LME4.get(name, f"tau_{name.split()[0]}[Intercept]")]
        assert ours == pytest.approx(value, rel=2e-3)


@pytest.mark.slow
def test_nuts_agrees_on_radon(reference):
    """False-alarm rate: 0.1%."""
    formula = "log_radon ~ floor + log_uranium + (1 | county)"
    model = bz.Linear(formula, reference / "regression" / "radon.csv")
    assert bz.compare(model, seed=1).verdict == "agrees"
