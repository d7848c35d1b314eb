import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.zoo.checks.log_priors import are_stated, log_priors
from bayeszoo.zoo.checks.twin import Twin
from benchmarks.check_cases import fit, simulated


@pytest.mark.parametrize(("sd", "matters"), [(0.2, True), (10, False)])
def test_a_normal_mean_has_its_closed_form(sd, matters):
    y = np.linspace(0, 2, 20)
    found = bz.sensitivity(bz.Linear("y ~ 1", {"y": y}, prior=f"normal(0, {sd})", noise=1))
    row, precision = found.table().iloc[0], 20 + sd**-2
    share, mean = sd**-2 / precision, y.sum() / precision
    assert abs(row["share"] - share) < 5 * row.share_error
    assert abs(row["shift"] + share * mean * precision**0.5) < 5 * row.shift_error
    assert row.matters == matters == (found.caution is not None)


def test_the_prior_to_blame_is_named():
    prior = ["normal(0, 10)", "x=normal(-1, 0.1)"]
    found = bz.sensitivity(fit("normal", "y ~ x", simulated("normal", 1), prior=prior))
    assert found.table().mostly_from["w[x]"] == "w[x]"
    assert "The prior on w[x]" in found.caution


def test_a_saved_fit_has_its_sensitivity(tmp_path):
    fit("binomial", "y ~ x", simulated("binomial", 1), prior="normal(0, 0.2)").save(tmp_path / "f")
    assert bz.sensitivity(bz.load(tmp_path / "f")).table().matters.all()


@pytest.mark.slow
def test_priors_that_only_the_twin_knows_are_not_called_flat(cli_json):
    assert all(
        row["share"] > 0.1 for row in cli_json("exact", "polls", "--sensitivity")["sensitivity"]
    )


def test_a_flat_prior_changes_nothing():
    assert "priors are flat" in str(bz.sensitivity(bz.Coin(7, 10, prior="beta(1, 1)")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda t: bz.Linear("y ~ x", t, noise="invgamma(3, 2)"),
        lambda t: bz.Linear("y ~ x + (1 | g)", t, noise="lognormal(0, 1)"),
        lambda t: bz.GLM("y ~ x", t, family="student-t"),
        lambda t: bz.Coin(7, 10, prior="beta(3, 9)"),
    ],
)
def test_the_stated_priors_are_those_of_the_twin(make):
    model = make(simulated("normal", 1, groups=4))
    draws = model.exact().draw(20, np.random.default_rng(0))
    assert are_stated(model)
    gaps = sum(log_priors(model, draws).values()) - sum(Twin(model).log_priors(draws).values())
    assert np.ptp(gaps) < 1e-8
