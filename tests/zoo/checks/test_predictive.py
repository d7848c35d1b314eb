"""A quick version of benchmarks/checks.py, and the residuals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.zoo.checks.outcomes import FAMILIES
from bayeszoo.zoo.checks.residuals import residuals
from benchmarks.check_cases import FAULTS, fit, simulated, with_fault
from benchmarks.checks import PLAIN, VARYING, alarms


@pytest.mark.slow
def test_data_from_the_model_itself_seldom_raise_an_alarm():
    """At a rate of 2%, more than 3 in 28 has a chance of 0.002."""
    runs = {"normal": 6, "poisson": 6, "binomial": 6, "negative-binomial": 4, "student-t": 2}
    cases = [*((family, PLAIN, count) for family, count in runs.items()), ("normal", VARYING, 4)]
    found = [f for *model, count in cases for f in alarms(*model, None, range(count), rows=50)]
    assert len(found) == 28
    assert sum(map(bool, found)) <= 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_own_check(fault):
    family, check, _ = FAULTS[fault]
    (failed,) = alarms(family, PLAIN, fault, [1], rows=400)
    assert check in failed


def test_the_family_that_allows_for_a_fault_passes():
    table = with_fault(simulated("poisson", 1, 150), "overdispersion", 1)
    assert "negative binomial" in bz.predictive_checks(fit("poisson", PLAIN, table)).caution
    assert bz.predictive_checks(fit("negative-binomial", PLAIN, table)).caution is None


@pytest.mark.parametrize("total", [3000, pytest.param(10**6, marks=pytest.mark.slow)])
def test_a_tally_is_checked_as_the_rows_that_it_stands_for(total):
    y, k = np.unique(np.random.default_rng(1).normal(size=total).round(1), return_counts=True)
    model = bz.Linear("y ~ 1", {"y": y, "k": k}, weights="k")
    assert bz.predictive_checks(model).caution is None
    assert len(bz.residuals(model)) == len(y)


def test_faults_of_groups_are_named():
    table = simulated("normal", 1, 200, groups=40)
    far = table.assign(y=table.y + 12 * (table.g == "g7"))
    assert "g g7 lies further" in bz.predictive_checks(fit("normal", VARYING, far)).caution
    sloped = table.assign(y=table.y + table.x * (table.index % 2))
    assert "slope of x differs" in bz.predictive_checks(fit("normal", VARYING, sloped)).caution


@pytest.mark.parametrize(
    ("family", "given", "known"),
    [
        ("normal", {"sigma": 2.0}, stats.norm(0.5, 2)),
        ("student-t", {"sigma": 2.0, "nu": 3.0}, stats.t(3, 0.5, 2)),
        ("poisson", {}, stats.poisson(np.exp(0.5))),
        ("negative-binomial", {"alpha": 1.5}, stats.nbinom(1.5, 1.5 / (1.5 + np.exp(0.5)))),
        ("binomial", {}, stats.binom(5, 1 / (1 + np.exp(-0.5)))),
    ],
)
def test_a_family_is_scipys(family, given, known):
    y, given = np.arange(6.0), {name: np.array([[x]]) for name, x in given.items()}
    outcomes = FAMILIES[family](np.full((5000, 6), 0.5), given, np.full(6, 5.0))
    density = known.logpmf if outcomes.is_count else known.logpdf
    below, above = outcomes.tails(y)
    np.testing.assert_allclose(outcomes.log_density(y)[0], density(y))
    np.testing.assert_allclose(below[0], known.cdf(y - outcomes.is_count), atol=1e-14)
    np.testing.assert_allclose(above[0], known.sf(y), atol=1e-14)
    shares = (outcomes.draw(np.random.default_rng(0)) > y).mean(axis=0)
    np.testing.assert_allclose(shares, known.sf(y), atol=5 * 0.5 / 5000**0.5)


@pytest.mark.parametrize("family", ["normal", "poisson", "binomial"])
def test_residuals_are_standard_normal_under_the_model(family):
    found = bz.residuals(fit(family, PLAIN, simulated(family, 1, 500)))
    assert stats.kstest(found.residual, "norm").pvalue > 1e-3


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_a_right_model_of_pairs_keeps_to_the_residuals_band(family):
    """Each group's effect follows its two rows, which leaves residuals with an sd near 0.6."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(100), 2)
    level = rng.normal(3, 1, 100)[g]
    y = rng.normal(level, 0.3) if family == "normal" else rng.poisson(np.exp(level))
    found = residuals(fit(family, "y ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": g})), 0)
    # The 200 residuals are 100 pairs, so their sd has a relative error of 0.07.
    assert np.sqrt(np.mean(found.sds**2)) == pytest.approx(found.values.std(), rel=0.25)
    assert found.values.std() < 0.75
    band, points = found.picture().panels[1].marks
    assert np.mean((band.lower < points.y) & (points.y < band.upper)) > 0.8


def test_a_residual_is_the_score_of_the_exact_predictive():
    table = simulated("normal", 1)
    model = fit("normal", PLAIN, table, noise=0.5)
    exact, found = model.exact().predict(table), bz.residuals(model)
    truth = ((table.y - exact["mean"]) / exact.sd).to_numpy()
    np.testing.assert_array_less(abs(found.residual - truth), 5 * found.mc_error)


def test_the_command_line_gives_each_table(cli_json):
    found = cli_json("exact", "linear", "--checks", "--sensitivity")
    assert {"spread", "outliers", "tails"} <= {row["check"] for row in found["predictive_checks"]}
    assert found["residuals"][0]["row"] == 22  # the last day, as a spreadsheet numbers it
    assert not any(row["matters"] for row in found["sensitivity"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["die", "hierarchical-binomial"])
def test_a_variable_for_each_observation_raises_no_alarm(cli_json, name):
    assert all(row["p"] > 0.1 for row in cli_json("exact", name, "--checks")["predictive_checks"])


def test_an_error_is_printed_to_two_digits():
    found = bz.sensitivity(bz.Coin(7, 10, prior="beta(3, 9)"))
    assert f" {found.table().share_error.item():.2g} " in str(found)


def test_too_few_rows_are_refused():
    with pytest.raises(bz.InputError, match="at least 4"):
        bz.predictive_checks(fit("normal", "y ~ x", simulated("normal", 1, 3)))
