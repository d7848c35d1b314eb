"""Counts, outliers and a varying intercept, each against R or a second route."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import bayeszoo as bz
from bayeszoo.analytic.solvers.glm.families import FAMILIES
from bayeszoo.analytic.solvers.glm.groups import Intercepts
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from support.paths import EXAMPLES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SHAPES = {"poisson": (), "binomial": (), "negative-binomial": (1.7,), "student-t": (0.8, 2.5)}
Y, TRIALS = np.array([0.0, 3, 7, 0, 0]), np.full(5, 7.0)


def scipys(family, eta):
    match family:
        case "poisson":
            return stats.poisson(np.exp(eta))
        case "binomial":
            return stats.binom(7, special.expit(eta))
        case "negative-binomial":
            return stats.nbinom(1.7, 1.7 / (1.7 + np.exp(eta)))
    return stats.t(2.5, eta, 0.8)


def log_density(family, y, eta):
    if family == "student-t":
        return scipys(family, eta).logpdf(y)
    return scipys(family, eta).logpmf(y) - (family == "binomial") * np.log(special.comb(7, y))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_scipys_distribution_and_its_own_derivatives(name):
    family, shapes, eta = FAMILIES[name], SHAPES[name], np.array([-2.0, 0.3, 2.5, 1.0, -6.0])
    rows = Rows(np.empty((5, 0)), Y, TRIALS, family=family)
    below, at, above = (log_density(name, Y, eta + step) for step in (-1e-4, 0, 1e-4))
    assert rows.log_densities(eta, *shapes) == pytest.approx(at, rel=1e-11)
    assert family.cdf(Y, TRIALS, eta, *shapes) == pytest.approx(scipys(name, eta).cdf(Y))
    _, slope, bend = rows.expansion(eta, *shapes)
    assert slope == pytest.approx((above - below) / 2e-4, abs=1e-6)
    assert bend == pytest.approx((2 * at - above - below) / 1e-8, abs=1e-5)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_groups_integral_is_right_from_a_tiny_spread_to_a_vast_one(name):
    """The second group has only zeros, so its integrand is half a normal, against a wall."""
    eta, groups = np.array([-1.0, 0.5, 2, 0, 1]), np.array([0, 0, 0, 1, 1])
    rows = Rows(np.empty((5, 0)), Y, TRIALS, family=FAMILIES[name], groups=groups)
    taus = np.array([[1e-3], [0.7], [25.0]])
    shapes = [np.full((3, 1), shape) for shape in SHAPES[name]]
    aim = np.exp(-Intercepts(rows).depth)
    found = Intercepts(rows).log_totals(np.tile(eta, (3, 1)), taus, shapes)
    found += np.bincount(groups, rows.family.constant(Y, *SHAPES[name]))
    for tau, logs in zip(taus[:, 0], found, strict=True):
        u = np.linspace(-9 * tau, 9 * tau, 9001)
        with np.errstate(all="ignore"):
            each = np.nan_to_num(log_density(name, Y, eta + u[:, None]), nan=-np.inf)
            heights = np.exp([each[:, :3].sum(1), each[:, 3:].sum(1)]) * stats.norm.pdf(u, 0, tau)
        assert logs == pytest.approx(np.log(integrate.trapezoid(heights, u)), abs=3 * aim)


def test_a_rate_under_a_flat_prior_is_gamma():
    rows = {"y": [2, 7, 3], "years": [1, 3, 2]}
    posterior = bz.GLM("y ~ 1 + offset(log(years))", rows, family="poisson", prior="flat").exact()
    rate, row = stats.gamma(12, scale=1 / 6), posterior.summary().iloc[0]
    assert [row.lower, row.upper] == pytest.approx(np.log(rate.ppf([0.025, 0.975])), abs=1e-6)
    new, count = posterior.predict({"years": [50]}).iloc[0], stats.nbinom(12, 6 / 56)
    assert abs(new["mean"] - count.mean()) < 3 * new.error < 0.05 * count.mean()
    assert new.sd == pytest.approx(count.std(), rel=0.005)
    assert new[["lower", "median", "upper"]].values == pytest.approx(
        count.ppf([0.025, 0.5, 0.975]), abs=1
    )


@pytest.mark.parametrize(
    ("file", "formula"),
    [
        (
            "insurance.csv",
            "Claims ~ District + C(Group, ref='<1l') + C(Age, ref='<25') + offset(log(Holders))",
        ),
        ("quine.csv", "Days ~ Eth + Sex + Age + Lrn"),
        ("cbpp.csv", "p(incidence, size) ~ C(period) + (1|herd)"),
    ],
)
def test_the_mle_is_that_of_r(reference, file, formula):
    entries = json.loads((reference / "regression/reference.json").read_text())
    entry = next(each for each in entries if each["file"] == file)
    theirs = entry.get("ml") or entry["ml_25_point_quadrature"]
    model = bz.GLM(formula, reference / "regression" / file, family=entry["family"])
    mle, sds = model.mle(), model.exact().laplace().summary()["sd"]
    for name, value in mle["w"].to_series().items():
        in_r = re.sub(r"C\((\w+).*\)|[\[\]]", r"\1", name).replace("Intercept", "(Intercept)")
        assert abs(value - theirs["fixed"][in_r]) < 1e-5 * sds[f"w[{name}]"]
    if "dispersion" in entry:
        assert mle["alpha"] == pytest.approx(entry["dispersion"], rel=1e-5)
    if "spread" in theirs:
        assert mle["tau_herd"].item() == pytest.approx(theirs["spread"]["herd"], rel=1e-5)


def test_the_robust_stackloss_mle_is_that_of_a_plain_search():
    rows = pd.read_csv(EXAMPLES / "stackloss.csv")
    y, X = rows.stack_loss, rows.drop(columns="stack_loss").assign(Intercept=1.0)
    mle = bz.GLM("stack_loss ~ .", rows, family="student-t").mle()

    def cost(x):
        return -stats.t.logpdf(y, 1 + np.exp(x[5]), X.values @ x[:4], np.exp(x[4])).sum()

    ours = np.r_[mle["w"].to_series()[X.columns], np.log([mle["sigma"], mle["nu"] - 1])]
    theirs = optimize.minimize(cost, np.r_[np.linalg.lstsq(X, y)[0], 1, 1])
    assert theirs.fun == pytest.approx(cost(ours), abs=1e-7)


def test_two_rival_lines_are_both_found_and_weighed():
    x = np.tile([1.0, 2, 3, 4], 2)
    y = x * np.repeat([3, -3], 4) + [0.1, -0.2, 0.1, 0.05, 0.2, 0.1, -0.1, 0.1]
    prior = ["normal(0, 5)", "nu=1", "sigma=0.2"]
    posterior = bz.GLM("y ~ 0 + x", {"x": x, "y": y}, family="student-t", prior=prior).exact()
    w = np.linspace(-30, 30, 120_001)
    heights = stats.cauchy.pdf(y, np.outer(w, x), 0.2).prod(axis=1) * stats.norm.pdf(w, 0, 5)
    assert posterior.log_evidence == pytest.approx(np.log(heights.sum() * 5e-4), abs=1e-6)
    share = heights[w > 0].sum() / heights.sum()
    assert 0.2 < share < 0.8
    assert posterior.probability("w[x] > 0") == pytest.approx(share, abs=1e-5)
    assert "2 peaks" in " ".join(posterior.notes)


def test_rival_peaks_in_many_dimensions_are_all_weighed():
    """Given sigma the weights are independent, so the evidence is a product of single integrals."""
    y = np.array([[0.1, -0.4, 0.3, 15.2, 14.7], [0.5, 0.2, -0.3, 6.1, 5.6]] * 2)
    rows = {"y": y.ravel(), "g": np.repeat(list("abcd"), 5)}
    prior = ["normal(0, 15)", "nu=1", "sigma=halfnormal(3)"]
    posterior = bz.GLM("y ~ 0 + g", rows, family="student-t", prior=prior).exact()
    w, sigma = np.arange(-60, 70, 0.05), np.exp(np.arange(-3, 3.5, 0.1))
    each = stats.cauchy.pdf(y[:2, :, None, None], w, sigma[:, None]).prod(axis=1)
    given_sigma = np.prod(each @ stats.norm.pdf(w, 0, 15) * 0.05, axis=0) ** 2
    evidence = np.log(given_sigma @ (stats.halfnorm.pdf(sigma, 0, 3) * sigma * 0.1))
    # The t with 15 degrees of freedom has as small a tail past 7.5 as a normal has past 5.
    assert posterior.log_evidence == pytest.approx(evidence, abs=7.5 * posterior.log_evidence_error)


def test_a_negative_binomials_mean_is_blank_under_a_wide_prior():
    """Under the wider one, weights near 10,000 with a tiny alpha make it about exp(5000)."""
    rows = {"y": [4, 0, 3, 0, 1, 1, 0, 5] * 3}
    narrow, wide = (
        bz.GLM("y ~ 1", rows, family="negative-binomial", prior=prior)
        .exact()
        .predict(rows)
        .error[0]
        for prior in (None, "normal(0, 100)")
    )
    assert narrow < 0.05 and np.isnan(wide)


def test_a_mean_that_rests_on_a_far_tail_is_blank():
    """exp(w) is lognormal with an sd of 4 in the logarithm, whose mean no 4,000 draws can find."""
    rows = {"y": [1, 2], "x": [0, 0], "one": [1, 1]}
    model = bz.GLM("y ~ 0 + one + x", rows, family="poisson", prior="normal(0, 4)")
    new = model.exact().predict({"x": [1], "one": [0]})
    assert new[["mean", "mean_sd", "sd", "error"]].isna().all(axis=None)
    assert "left blank" in " ".join(new.attrs["notes"])
    assert np.log(new.mean_median[0]) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("sd", "tau", "density", "blank"),
    [
        (2, "halfnormal(0.3)", stats.halfnorm(scale=0.3), []),
        (2, "halfnormal(0.8)", stats.halfnorm(scale=0.8), ["new sd"]),
        (2, "halfnormal(1.1)", stats.halfnorm(scale=1.1), ["new mean", "new sd"]),
        (1, "halfcauchy(1)", stats.halfcauchy(), ["new mean", "new sd"]),
        (10, "halfcauchy(1)", stats.halfcauchy(), ["mean", "sd", "new mean", "new sd"]),
    ],
)
def test_a_count_over_groups_has_a_mean_only_if_no_far_tau_decides_it(sd, tau, density, blank):
    y = np.array([25, 31, 40, 18, 52, 33])
    rows, prior = {"y": y, "g": list("abcdef")}, [f"normal(3, {sd})", f"tau={tau}"]
    posterior = bz.GLM("y ~ 1 + (1 | g)", rows, family="poisson", prior=prior).exact()
    w = 3.4 + np.sinh(np.linspace(-8, 8, 401))[:, None] / 5
    taus, eta = np.geomspace(0.01, 2000, 120), np.linspace(1.5, 5, 350)
    own = stats.poisson.pmf(y, np.exp(eta)[:, None])
    groups = np.stack([stats.norm.pdf(eta, w, each) @ own for each in taus], axis=1)
    logs = np.log(groups + 1e-300).sum(axis=2) + stats.norm.logpdf(w, 3, sd) + density.logpdf(taus)
    logs += np.log(np.gradient(w, axis=0) * taus)
    logs -= special.logsumexp(logs)
    for kind, name, spread in ("population", "", 0), ("new", "new ", taus):
        row = posterior.predict({"g": ["a"]}, groups=kind).iloc[0]
        first, second = (special.logsumexp(logs + k * w + (k * spread) ** 2 / 2) for k in (1, 2))
        if f"{name}mean" in blank:
            assert np.isnan(row["mean"]) and first > np.log(1000)
        else:
            assert abs(row["mean"] - np.exp(first)) < 3 * row.error + 0.02
        if f"{name}sd" in blank:
            assert np.isnan(row.mean_sd) and np.isnan(row.sd) and second > np.log(1e6)
        else:
            exact = np.sqrt(np.exp(second) - np.exp(2 * first))
            assert row.mean_sd == pytest.approx(exact, rel=0.13)


def test_the_intervals_of_a_short_run_are_within_their_error():
    """Under a flat prior each level's rate is a Gamma. False-alarm rate: under 0.1%."""
    counts = np.array([60, 90, 150, 400, 75, 2000])
    rows = {"y": counts, "g": [*"abcdef"]}
    posterior = bz.GLM("y ~ 0 + g", rows, family="poisson", prior="flat").exact()
    assert posterior.weighed.integral._is_shadowed
    for quantity, count in zip(posterior.quantities, counts, strict=True):
        marginal, shares = posterior.marginal(quantity), np.array([0.025, 0.975])
        gaps = (marginal.ppf(shares) - np.log(special.gammaincinv(count, shares))) / marginal.sd
        assert abs(gaps).max() < 5.5 * marginal.error < 0.03
