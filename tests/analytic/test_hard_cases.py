"""Inputs on which a reference can look settled and be wrong, and a slice of the audit."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeszoo as bz
from bayeszoo.analytic.solvers.distributions.normal_mixture import NormalMixture
from bayeszoo.core.intervals import highest_density
from benchmarks.audit import FAMILIES, audit
from benchmarks.seasons import seasonal_series
from support.paths import CASES

SCHOOLS = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])


def test_a_peak_outside_the_priors_range():
    posterior = bz.GP("temp ~ hour", CASES / "gp_two_campaigns.csv").exact()
    assert posterior.log_evidence == pytest.approx(-126.872, abs=5e-4)
    assert posterior.summary()["mean"][["length", "sigma"]].tolist() == pytest.approx(
        [4.715, 0.1929], rel=2e-4
    )
    assert "A search of length from 0.37 to" in posterior.notes[0]


def test_a_weekly_cycle_in_a_year_is_not_noise():
    model = bz.GP("y ~ x", CASES / "gp_weekly_365.csv")
    assert model.exact().log_evidence > -114.2
    assert [model.hyperparameters[k] for k in ("length", "sigma")] == pytest.approx(
        [2.1, 0.105], rel=0.04
    )
    assert not any("noise" in note for note in model.notes)


def test_outcomes_that_are_noise_are_called_so():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    model = bz.GP("y ~ x", {"x": x, "y": y}, hyperparameters="maximise")
    assert "no better than independent noise" in model.notes[1]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_cycle_of_a_long_series_is_found(seed):
    x, y, curve = seasonal_series(seed)
    assert (
        np.corrcoef(bz.GP("y ~ x", {"x": x, "y": y}).exact().predict(x)["mean"], curve)[0, 1] > 0.9
    )


@pytest.mark.slow
def test_a_cycle_too_faint_to_show_in_a_few_of_the_rows_is_found():
    x = np.arange(900.0)
    y = 0.55 * np.sin(x / 2) + np.random.default_rng(0).normal(size=900)
    assert 1 < bz.GP("y ~ x", {"x": x, "y": y}).hyperparameters["length"] < 4


def test_a_period_that_its_prior_all_but_rules_out():
    x = np.random.default_rng(0).uniform(0, 60, 40)
    rows = {"x": x, "y": np.sin(2 * math.pi * x / 3.7)}
    kernel = "periodic(period=lognormal(2.5, 0.2), length=2, amplitude=1)"
    posterior = bz.GP("y ~ x", rows, kernel=kernel, noise=0.02).exact()
    assert posterior.summary()["mean"].item() == pytest.approx(3.7, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [125, 177, 248, 269])
def test_faint_aliases_of_a_period_and_predictions_that_need_every_node(seed):
    outcome = audit("gp", seed)
    assert outcome.is_checked and not outcome.declined and outcome.worst < 3, outcome


def test_a_narrow_second_peak_is_in_the_hdi():
    model = bz.HierarchicalBinomial.read(
        CASES / "hdi_spike.csv", "successes", trials_column="trials", prior="tau=flat"
    )
    (zero, upper), (left, right) = region = model.exact().hdi("theta[4]")
    assert 0 == zero < upper < left < 0.5 < right < 0.51
    assert np.diff(model.exact().effect(3).cdf(region)).sum() == pytest.approx(0.95, abs=1e-7)


@pytest.mark.parametrize("width", [1e-2, 1e-9])
def test_an_hdi_holds_every_spike_however_narrow(width):
    shares, means = np.array([0.998, 1e-3, 1e-3]), np.array([0, -3.21, 2.57])
    mixture = NormalMixture(shares, means, np.array([1, width / 10, width / 20]), (0, 1), 0.0)
    region = np.array(highest_density(mixture, 0.9))
    assert region.mean(axis=1) == pytest.approx(np.sort(means), abs=1e-4)
    assert np.diff(mixture.cdf(region)).sum() == pytest.approx(0.9, abs=1e-8)
    assert mixture.pdf(region) == pytest.approx(
        np.full((3, 2), mixture.pdf(region[1, 0])), rel=1e-3
    )


def test_a_condition_far_out_in_a_tail_has_an_honest_error_or_no_answer():
    y, se = SCHOOLS
    posterior = bz.HierarchicalNormal(y, se, prior="tau=halfnormal(5)").exact()

    def density(tau):
        precisions = 1 / (se**2 + tau**2)
        mu = precisions @ y / precisions.sum()
        return (
            stats.norm.pdf(y, mu, precisions**-0.5).prod()
            * precisions.sum() ** -0.5
            * stats.norm.pdf(tau, 0, 5)
        )

    for cut, most in (20, 1e-4), (35, 0.02):
        above = [integrate.quad(density, x, x + 20, epsabs=0)[0] for x in (cut + 1, cut)]
        chance = posterior.probability(f"tau > {cut + 1} | tau > {cut}")
        assert abs(chance - above[0] / above[1]) < chance.error < most
    assert chance == pytest.approx(0.2009, abs=1e-4)
    with pytest.raises(bz.DeclinedError, match="too far out"):
        posterior.probability("tau > 61 | tau > 60")


def test_a_tail_that_one_beta_stands_in_for_is_not_claimed():
    prior = {"mu": "beta(0.5, 0.5)", "tau": "invgamma(3, 0.0011113)"}
    posterior = bz.HierarchicalBinomial([1], [1], prior=prior).exact()
    with pytest.raises(bz.DeclinedError, match="too far out"):  # 0.63, where the Betas give 0.2
        posterior.probability("theta[1] > 0.99999759 | theta[1] > 0.99993904")


def test_a_tail_past_a_saved_table_is_not_claimed():
    posterior = bz.Logistic("p(k, n) ~ 1", {"k": [2], "n": [30]}, prior="flat").exact()
    chance = posterior.probability("w[Intercept] < -20")
    assert abs(chance - stats.beta.cdf(special.expit(-20), 2, 28)) < chance.error < 1e-8
    with pytest.raises(bz.DeclinedError, match="too far out"):
        posterior.probability("w[Intercept] < -21 | w[Intercept] < -20")


def test_a_tiny_chance_that_rests_on_weights_beyond_the_draws_has_an_honest_error():
    rows = {"x": [0, 1], "k": [2, 9], "n": [10**7] * 2}
    posterior = bz.Logistic("p(k,n) ~ x", rows, prior="normal(0,10)").exact()
    far, near = posterior.predict({"x": [-6, 0.5], "n": [1, 1]}).to_dict("records")
    assert abs(far["probability"] - 2.36e-7) < far["error"] < 2e-6
    assert near["error"] < 0.01 * near["probability"]


# For these the route needs too long on some of the first seeds.
QUICK_SEEDS = {"glm-line": (0, 1, 3), "glm-strata": (1, 7, 9, 13)}


@pytest.mark.parametrize(
    ("family", "seed"),
    [
        pytest.param(
            family,
            seed,
            marks=[pytest.mark.slow]
            * (seed > 1 or family not in ("linear", "hierarchical-normal")),
        )
        for family in FAMILIES
        for seed in QUICK_SEEDS.get(family, range(5))
    ],
)
def test_a_slice_of_the_audit(family, seed):
    outcome = audit(family, seed)
    assert not outcome.declined
    assert outcome.is_checked
    assert outcome.worst < 10, outcome


@pytest.mark.parametrize("fault", ["evidence", "mean", "interval"])
def test_the_audit_sees_a_small_fault(fault, monkeypatch):
    from bayeszoo.analytic.linear import ByQuadrature

    finish, describe = ByQuadrature.finish, ByQuadrature.describe

    def moved(self, quantity, level=0.95):
        row = describe(self, quantity, level)
        key = {"mean": "mean", "interval": "upper"}[fault]
        return row | {key: row[key] + 1e-4 * (row["upper"] - row["lower"])}

    if fault == "evidence":
        monkeypatch.setattr(
            ByQuadrature, "finish", lambda self, log, sigma: finish(self, log + 1e-5, sigma)
        )
    else:
        monkeypatch.setattr(ByQuadrature, "describe", moved)
    assert max(audit("linear", seed).worst for seed in range(2)) > 10
