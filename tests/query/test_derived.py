"""Derived quantities against closed forms, and the moments that they must not print."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.query.probability import Approximate

ROWS = pd.DataFrame({"dose": np.repeat([0, 1, 2], 6), "x": np.sin(np.arange(18.0))})
ROWS["y"] = ROWS.dose + ROWS.x + np.cos(np.arange(18.0) ** 2)
FORMULA, CONTRAST = "y ~ C(dose) + x", "w[C(dose)[2]] - w[C(dose)[1]]"
SCHOOLS = [28.0, 8.0, -3.0, 7.0], [15.0, 10.0, 16.0, 11.0]
FIGURES = ["mean", "sd", "lower", "upper"]


def row_of(posterior, text, level=0.95):
    return posterior.derive(new=text).summary(["new"], level=level).iloc[0]


def linear(**priors):
    return bz.Linear(FORMULA, ROWS, **priors).exact()


def known_noise():
    """The posterior, and the mean and covariance of its weights by the textbook."""
    X = np.column_stack([np.ones(18), ROWS.dose == 1, ROWS.dose == 2, ROWS.x])
    covariance = np.linalg.inv(X.T @ X)
    return linear(prior="flat", noise=1.0), covariance @ X.T @ ROWS.y, covariance


def test_lift_and_loss():
    posterior = bz.Coin.arms({"A": (40, 1000), "B": (56, 1000)}).exact()
    more = posterior.derive(
        lift="theta[B] / theta[A] - 1", loss="max(theta[A], theta[B]) - theta[B]", wins="lift > 0"
    )
    means = more.summary()["mean"]
    assert means.lift == pytest.approx(0.423578, abs=5e-7)
    assert means.loss == pytest.approx(0.000190841, abs=5e-10)
    assert means.wins == pytest.approx(0.952313, abs=5e-7)
    assert more.probability("loss = 0") == pytest.approx(0.952313, abs=5e-7)
    assert more.error is None and more.hdi("loss") == [(0, 0)]
    assert len(posterior.quantities) == 2
    draws = more.sample(50, seed=1).posterior
    assert np.allclose(draws["lift"], draws["theta"].sel(arm="B") / draws["theta"].sel(arm="A") - 1)
    assert len(more.plot().axes) >= 2


@pytest.mark.parametrize("weights", [(0, -1, 1, 0), (1, 0.5, 0.5, -2), (0, 0, 0, -3)])
def test_contrasts_under_flat_priors_are_statsmodels(weights):
    import statsmodels.formula.api as smf

    posterior, test = (
        linear(prior="flat", noise="jeffreys"),
        smf.ols(FORMULA, ROWS).fit().t_test([weights]),
    )
    text = " + ".join(
        f"{c} * {q.name}" for c, q in zip(weights, posterior.quantities, strict=False) if c
    )
    row = row_of(posterior, text, 0.9)
    assert [row.lower, row.upper] == pytest.approx(test.conf_int(0.1)[0], rel=1e-10)
    chance = posterior.probability(f"{text} > 0")
    assert type(chance) is float
    assert 2 * min(chance, 1 - chance) == pytest.approx(test.pvalue, rel=1e-8)


def test_a_level_may_be_spelt_as_in_statsmodels():
    posterior = linear()
    assert posterior.probability("w[C(dose)[T.2]] > 1") == posterior.probability(
        "w[C(dose)[2]] > 1"
    )
    with pytest.raises(bz.InputError, match=r"Did you mean 'w\[x\]'"):
        posterior.probability("w[xx] > 1")


def test_functions_of_a_normal_contrast():
    posterior, mean, covariance = known_noise()
    c = np.array([0, -1, 1, 0])
    m, s = c @ mean, math.sqrt(c @ covariance @ c)
    for text, exact in (
        (f"exp({CONTRAST})", stats.lognorm(s, scale=math.exp(m))),
        (f"abs({CONTRAST})", stats.foldnorm(abs(m) / s, scale=s)),
        (f"({CONTRAST})^2", stats.ncx2(1, (m / s) ** 2, scale=s**2)),
    ):
        expected = [exact.mean(), exact.std(), *exact.interval(0.95)]
        assert row_of(posterior, text)[FIGURES].tolist() == pytest.approx(expected, rel=1e-8)
    exact = stats.lognorm(s, scale=math.exp(m))
    (ends,) = posterior.derive(ratio=f"exp({CONTRAST})").hdi("ratio", 0.9)
    assert np.diff(exact.cdf(ends)) == pytest.approx(0.9)
    assert exact.pdf(ends[0]) == pytest.approx(exact.pdf(ends[1]))


def test_draws_are_within_their_stated_error():
    posterior, mean, covariance = known_noise()
    more = posterior.derive(both="w[x] * w[Intercept]")
    row = more.summary(["both"]).iloc[0]
    assert row.error == more.error == 1e-3 and "Monte Carlo" in more.method
    assert abs(row["mean"] - mean[0] * mean[3] - covariance[0, 3]) < 4 * row.error * row.sd


def test_a_ratio_of_normals_has_an_interval_but_no_mean():
    posterior, mean, covariance = known_noise()
    more = posterior.derive(ratio="w[x] / (w[C(dose)[2]] + 5)")  # 12 sd from a pole
    row = more.summary(["ratio"]).iloc[0]
    assert row[["mean", "sd"]].isna().all() and "No mean or sd" in " ".join(more.notes)
    for end, level in ((row.lower, 0.025), (row.upper, 0.975)):  # as Fieller has it
        c = np.array([0, 0, -end, 1])
        chance = special.ndtr((5 * end - c @ mean) / math.sqrt(c @ covariance @ c))
        assert abs(chance - level) < 4e-3 * math.sqrt(0.025 * 0.975)


@pytest.mark.parametrize(
    ("priors", "text", "moments"),
    [
        ({"prior": "flat", "noise": "jeffreys"}, "exp(w[x])", 0),
        ({"prior": "flat", "noise": "jeffreys"}, "exp(-w[x] / 1000)", 0),
        ({"prior": "flat", "noise": "jeffreys"}, "w[x]^7", 1),  # with 14 degrees of freedom
        ({"prior": "flat", "noise": "jeffreys"}, "w[x]^14", 0),
        ({"prior": "flat", "noise": "jeffreys"}, "1 / sigma", 2),
        ({"prior": "flat", "noise": "jeffreys"}, "expit(w[x])", 2),
        ({"prior": "flat", "noise": 1.0}, "1 / (w[x] + 20)", 0),
        ({"prior": "normal(0, 1)"}, "exp(w[x] / 2)", 2),
        ({"prior": "normal(0, 100)", "noise": "jeffreys"}, "exp(w[x])", 0),  # finite, but e^4900
        ({}, "1 / sigma", 2),
    ],
)
def test_only_moments_that_exist_are_given(priors, text, moments):
    row = row_of(linear(**priors), text)
    assert row[["mean", "sd"]].notna().tolist() == [moments > 0, moments > 1]
    assert row.lower < row["median"] < row.upper


@pytest.mark.parametrize(("a", "b"), [(0, 0), (1, 56), (2, 10**9), (10**9, 0), (10**9, 10**9)])
@pytest.mark.parametrize("shape", [0.5, 1])
def test_a_ratio_of_rates(a, b, shape):
    posterior = bz.Poisson.arms({"A": (a, 2), "B": (b, 6)}, f"gamma({shape}, 1)").exact()
    row, a, b = row_of(posterior, "rate[B] / rate[A]"), a + shape, b + shape
    error = 3 * row.get("error", 0) + 1e-8
    odds = row[["lower", "median", "upper"]].to_numpy(float) * 7 / 3
    chances = np.where(
        odds < 1, special.betainc(b, a, odds / (1 + odds)), special.betaincc(a, b, 1 / (1 + odds))
    )
    assert chances == pytest.approx([0.025, 0.5, 0.975], abs=error)
    mean = 3 / 7 * b / (a - 1) if a > 1 else math.nan
    sd = mean * math.sqrt((a + b - 1) / b / (a - 2)) if a > 2 else math.nan
    assert [row["mean"], row.sd] == pytest.approx([mean, sd], rel=error, nan_ok=True)


@pytest.mark.parametrize("counts", [(0, 10), (40, 1000), (4 * 10**7, 10**9), (1000, 1000)])
def test_a_log_odds_ratio(counts):
    posterior = bz.Coin.arms({"A": counts, "B": (5, 60)}, "beta(0.5, 0.5)").exact()
    row = row_of(posterior, "logit(theta[A]) - logit(theta[B])")
    shapes = np.array([counts[0], counts[1] - counts[0], 5, 55]) + 0.5
    expected = special.digamma(shapes) @ [1, -1, -1, 1], special.polygamma(1, shapes).sum() ** 0.5
    error = 3 * row.get("error", 0) + 1e-8
    assert [row["mean"], row.sd] == pytest.approx(expected, abs=error * row.sd)


def test_names_of_a_mixed_model():
    rows = ROWS.assign(batch=np.repeat([*"ABC"], 6), cask=[*"ab"] * 9)
    posterior = bz.Linear("y ~ x + (1 | batch:cask)", rows).exact()
    more = posterior.derive(
        own="w[Intercept] + u_batch:cask[A:b, Intercept]",
        share="tau_batch:cask[Intercept]^2 / (tau_batch:cask[Intercept]^2 + sigma^2)",
        inverse="1 / tau_batch:cask[Intercept]",
    )
    table, draws = (
        more.summary(["own", "share", "inverse"]),
        more.draw(4000, np.random.default_rng(0)),
    )
    assert table.error.own < 1e-4 and math.isnan(table["mean"].inverse)
    for name in ("own", "share"):
        assert abs(table["mean"][name] - draws[name].mean()) < 4.5 * table.sd[name] / 4000**0.5


@pytest.mark.slow
def test_a_rate_ratio_has_its_mean_though_the_dispersion_is_unknown():
    more = bz.GLM.example().exact().derive(ratio="exp(w[wool[B]])")
    row, draws = more.summary(["ratio"]).iloc[0], more.draw(4000, np.random.default_rng(0))["ratio"]
    assert abs(row["mean"] - draws.mean()) < 4 * row.sd * math.hypot(row.error, 4000**-0.5)


def test_a_contrast_of_polls_is_exact():
    more = bz.Polls.example().exact().derive(gap="share[Coast] - national")
    row, draws = more.summary(["gap"]).iloc[0], more.draw(20_000, np.random.default_rng(0))["gap"]
    assert more.error is None
    assert [draws.mean(), draws.std()] == pytest.approx([row["mean"], row.sd], abs=4 * row.sd / 141)


def test_one_discrete_variable_needs_no_draws():
    posterior = bz.Banburismus.example().exact()
    chance = posterior.probability("~ offset = unrelated")
    assert type(chance) is float
    assert 1 - chance == pytest.approx(posterior.summary()["mean"]["offset[unrelated]"])


def test_a_word_among_numbers_is_named():
    with pytest.raises(bz.InputError, match=r"Some states of offset \(unrelated\) are not numbers"):
        bz.Banburismus.example().exact().probability("offset > 0")


def test_the_clusters_of_a_mixture_can_be_counted():
    posterior = bz.Mixture.example().exact()
    clusters = np.array([len(set(row)) for row in posterior.partitions.tolist()])
    for text, holds in [("clusters = 2", clusters == 2), ("clusters > 2", clusters > 2)]:
        assert posterior.probability(text) == pytest.approx(posterior.probabilities @ holds)
    square = row_of(posterior, "clusters^2")["mean"]
    assert square == pytest.approx(posterior.probabilities @ clusters**2)


def schools_by_a_grid(weights):
    """The mean, sd and P(> 0) of a sum of mu and the thetas, by dense matrices at each tau."""
    y, se = np.array(SCHOOLS)
    taus, rows = np.arange(0.01, 60, 0.02), []
    for tau in taus:
        prior = 25 + np.diag([0, *np.full(len(y), tau**2)])
        marginal = prior[1:, 1:] + np.diag(se**2)
        gain = np.linalg.solve(marginal, prior[1:]).T
        height = stats.multivariate_normal(cov=marginal).pdf(y - 3) * stats.norm.pdf(tau, 0, 8)
        variance = weights @ (prior - gain @ prior[1:]) @ weights
        rows.append([height, weights @ (3 + gain @ (y - 3)), variance])
    heights, means, variances = np.transpose(rows)
    shares = heights / heights.sum()
    sd = math.sqrt(shares @ (variances + (means - shares @ means) ** 2))
    return shares @ means, sd, shares @ special.ndtr(means / np.sqrt(variances))


def schools_in_pymc():
    import pymc as pm

    with pm.Model(coords={"school": [*"ABCD"]}) as model:
        mu, tau = pm.Normal("mu", 3, 5), pm.HalfNormal("tau", 8)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=4), dims="school")
        pm.Normal("y", theta, SCHOOLS[1], observed=SCHOOLS[0])
    return bz.exact(model)


def schools_in_the_zoo():
    prior = {"mu": "normal(3, 5)", "tau": "halfnormal(8)"}
    return bz.HierarchicalNormal(*SCHOOLS, groups=[*"ABCD"], prior=prior).exact()


@pytest.mark.parametrize(
    "solved", [schools_in_the_zoo, pytest.param(schools_in_pymc, marks=pytest.mark.slow)]
)
def test_contrasts_of_a_normal_hierarchy_need_no_draws(solved):
    posterior = solved()
    for text, weights in [
        ("theta[A] - theta[C]", [0, 1, 0, -1, 0]),
        ("theta[A] + 2 * theta[B] - mu", [-1, 1, 2, 0, 0]),
    ]:
        row, chance = row_of(posterior, text), posterior.probability(f"{text} > 0")
        expected = schools_by_a_grid(np.array(weights))
        assert [row["mean"], row.sd, chance] == pytest.approx(expected, rel=2e-5)


def test_a_contrast_with_a_flat_mu_lacks_the_moments_that_mu_lacks():
    posterior = bz.HierarchicalNormal(*SCHOOLS, groups=[*"ABCD"]).exact()
    assert not math.isfinite(row_of(posterior, "theta[A] - mu").sd)
    assert math.isfinite(row_of(posterior, "theta[A] - theta[B]").sd)


@pytest.mark.slow
def test_contrasts_in_a_users_model_need_no_draws():
    import pymc as pm

    X, y = np.column_stack([np.ones(18), ROWS.x]), ROWS.y.to_numpy()
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("w", 0, 2, shape=2), 1, observed=y)
        pm.Normal("other", pm.Normal("apart", 0, 1), 1, observed=3.0)
        pm.Bernoulli("high", logit_p=X @ pm.Normal("v", 0, 2, shape=2), observed=y > 1)
    posterior, covariance = bz.exact(model), np.linalg.inv(X.T @ X + np.eye(2) / 4)
    mean, variance = [1, -2] @ covariance @ X.T @ y, [1, -2] @ covariance @ [1, -2]
    for text, expected in [
        ("w[0] - 2 * w[1]", [mean, variance**0.5]),
        ("w[0] - 2 * w[1] - apart", [mean - 1.5, (variance + 0.5) ** 0.5]),
    ]:
        assert row_of(posterior, text)[["mean", "sd"]].tolist() == pytest.approx(expected)
    logistic = bz.Logistic("high ~ x", ROWS.assign(high=y > 1), prior="normal(0, 2)").exact()
    chance = posterior.probability("v[1] > v[0]")
    assert chance.error < 1e-5
    assert chance == pytest.approx(logistic.probability("w[x] > w[Intercept]"), abs=1e-5)


def test_a_saved_regression_answers_from_the_draws_that_it_holds(tmp_path):
    (model := bz.Logistic.example()).save(tmp_path / "fit.json")
    saved = bz.load(tmp_path / "fit.json").exact().derive(ratio="w[petal_width] / w[petal_length]")
    chance = saved.probability("ratio > 2")
    assert 0.005 < chance.error < 0.03
    assert (
        abs(chance - model.exact().probability("w[petal_width] > 2 * w[petal_length]"))
        < 4 * chance.error
    )


@pytest.mark.slow
@pytest.mark.parametrize("is_tied", [False, True])
def test_a_users_model_is_exact_only_where_its_betas_are_independent(is_tied):
    import pymc as pm

    with pm.Model(coords={"arm": ["A", "B"]}) as model:
        if is_tied:
            theta = pm.Dirichlet("theta", [1, 1], dims="arm")
            pm.Multinomial("heads", 96, theta, observed=[40, 56])
        else:
            theta = pm.Beta("theta", 1, 1, dims="arm")
            pm.Binomial("heads", 1000, theta, observed=[40, 56])
        pm.Deterministic("gap", theta[1] - theta[0])
    chance = bz.exact(model).derive(lift="theta[B] / theta[A] - 1").probability("lift > 0")
    assert isinstance(chance, Approximate) == is_tied
    expected = special.betainc(41, 57, 0.5) if is_tied else 0.952313
    assert chance == pytest.approx(expected, abs=4 * chance.error if is_tied else 5e-7)


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ({"theta": "2 * theta"}, "already a quantity"),
        ({"exp": "theta"}, "cannot name"),
        ({"x": "2"}, "constant"),
        ({"x": "theta | theta > 0.5"}, "one number"),
        ({"x": "log(theta - 0.5)"}, "undefined or infinite.*0.0327"),
        ({"x": "min(logit(2), theta)"}, "undefined or infinite"),
        ({"x": "y", "y": "theta"}, "No name 'y'"),
        ({"x0": "theta"} | {f"x{i + 1}": f"x{i} * x{i}" for i in range(40)}, "too long"),
    ],
)
def test_mistakes_are_named(definitions, message):
    with pytest.raises(bz.InputError, match=message):
        bz.Coin(8, 2).exact().derive(**definitions)
