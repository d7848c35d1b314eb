import math

import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.zoo.checks.comparing import Ranking
from bayeszoo.zoo.checks.loo import LeftOut
from benchmarks.check_cases import fit, simulated

PROPER = "--prior", "normal(0,2)", "--noise", "halfnormal(2)"


@pytest.fixture
def table():
    return simulated("normal", 1, rows=60, groups=6)


@pytest.fixture
def file(table, tmp_path):
    table.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_the_differences_are_paired_by_row(table):
    models = {"bare": fit("normal", "y ~ 1", table), "full": fit("normal", "y ~ x + (1|g)", table)}
    found = bz.loo(models)
    rows, ranks = found.rows(), found.table()
    gaps = rows["bare", "elpd"] - rows["full", "elpd"]
    assert list(ranks.index) == ["full", "bare"]
    assert ranks.difference["bare"] == pytest.approx(gaps.sum())
    assert ranks.difference_se["bare"] == pytest.approx(math.sqrt(60) * gaps.std(ddof=0))
    factor = models["full"].exact().log_evidence - models["bare"].exact().log_evidence
    assert ranks.log_bayes_factor["full"] == pytest.approx(factor)
    assert models["full"].log_bayes_factor(models["bare"]) == pytest.approx(factor)
    assert models["bare"].log_bayes_factor(models["full"]) == pytest.approx(-factor)
    assert "“full” predicts best" in str(found)
    assert found.plot().axes


def test_a_slight_lead_names_no_winner(table):
    found = bz.loo(fit("normal", "y ~ x", table), fit("normal", "y ~ x + k", table))
    assert "do not show which model predicts best" in str(found)


def test_models_with_different_offsets_have_a_bayes_factor(table):
    shifted = fit("normal", "y ~ x", table.assign(y=table.y - table.o)).exact().log_evidence
    plain = fit("normal", "y ~ x", table)
    factor = fit("normal", "y ~ x + offset(o)", table).log_bayes_factor(plain)
    assert factor == pytest.approx(shifted - plain.exact().log_evidence)


def test_a_transformed_outcome_is_taken_back_by_its_jacobian(table):
    table = table.assign(y=np.exp(table.y))
    logged, plain = fit("normal", "log(y) ~ x", table), fit("normal", "y ~ x", table)
    ranks, jacobian = bz.loo(plain, logged).table(), -np.log(table.y).sum()
    assert ranks.elpd["log(y) ~ x"] == pytest.approx(bz.loo(logged).table().elpd.item() + jacobian)
    factor = logged.exact().log_evidence + jacobian - plain.exact().log_evidence
    assert ranks.log_bayes_factor["log(y) ~ x"] == pytest.approx(factor)
    with pytest.raises(bz.InputError, match="not a smooth one-to-one"):
        bz.loo(plain, fit("normal", "I((y - 2) ** 2) ~ x", table))


def test_models_that_lost_different_rows_are_compared_on_those_they_share(table):
    holed = table.assign(o=table.o.mask(table.index < 5))
    found = bz.loo([fit("normal", f, holed, drop_missing=True) for f in ("y ~ x", "y ~ x + o")])
    alone = bz.loo(fit("normal", "y ~ x", table[5:])).table().elpd.item()
    assert found.table().elpd["y ~ x"] == pytest.approx(alone)
    assert "55" in str(found)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[1:], "60 and 59 rows"),
        (lambda rows: rows[::-1], "different orders"),
        (lambda rows: rows.assign(y=rows.y + 1), "theirs differ"),
    ],
)
def test_other_outcomes_are_refused(table, change, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.loo(fit("normal", "y ~ x", table), fit("normal", "y ~ x", change(table)))


@pytest.mark.parametrize(
    ("priors", "cause"),
    [((), "count the data twice"), (("--prior", "flat", "--noise", "jeffreys"), "no evidence")],
)
def test_leave_one_out_is_given_where_a_factor_is_refused(cli, cli_json, file, priors, cause):
    command = "exact", "linear", file, "--formula", "y ~ x", "--against", "y ~ x + (1|g)", *priors
    found = cli_json(*command)
    assert [row["model"] for row in found["comparison"]] == ["y ~ x + (1|g)", "y ~ x"]
    assert "bayes_factors" not in found
    assert cause in " ".join(cli(*command)[1].split())


def test_a_named_prior_goes_to_the_models_that_have_it(cli_json, table, file):
    rival = "--against", "y ~ x + (1|g)", "--prior", "tau=halfnormal(1)"
    found = cli_json("exact", "linear", file, "--formula", "y ~ x", *PROPER, *rival)
    factor = fit("normal", "y ~ x + (1|g)", table).log_bayes_factor(fit("normal", "y ~ x", table))
    assert found["bayes_factors"][1]["log_bayes_factor"] == pytest.approx(factor)


def test_a_rival_may_be_of_another_family(cli, cli_json, tmp_path):
    table = simulated("negative-binomial", 1, rows=150)
    table.to_csv(file := tmp_path / "counts.csv", index=False)
    command = "exact", "glm", file, "--formula", "y ~ x", "--family", "poisson"
    priors = "--prior", "normal(0,2)", "--prior", "alpha=gamma(2,0.5)"
    found = cli_json(*command, *priors, "--against", "negative-binomial")
    assert found["comparison"][0]["model"] == "negative-binomial: y ~ x"
    first, rival = (fit(family, "y ~ x", table) for family in ("poisson", "negative-binomial"))
    factor = found["bayes_factors"][1]["log_bayes_factor"]
    assert factor == pytest.approx(rival.log_bayes_factor(first))
    status, _, err = cli(*command, "--against", "normal")
    assert status == 2
    assert "cannot be compared" in " ".join(err.split())


@pytest.mark.slow
def test_one_prior_on_the_noise_serves_the_normal_and_the_t(cli_json, table, file):
    rival = "--against", "student-t", "--prior", "nu=4"
    found = cli_json("exact", "linear", file, "--formula", "y ~ x", *PROPER, *rival)
    robust = fit("student-t", "y ~ x", table, prior=["normal(0,2)", "sigma=halfnormal(2)", "nu=4"])
    factor = robust.log_bayes_factor(fit("normal", "y ~ x", table))
    assert found["bayes_factors"][1]["log_bayes_factor"] == pytest.approx(factor)


@pytest.mark.slow
def test_a_gp_has_rivals(cli_json):
    found = cli_json("exact", "gp", "--loo", "--against", "normal", "--against", "matern32")
    first, _, last = found["comparison"]
    assert first["elpd"] == pytest.approx(found["loo"][0]["elpd"])
    assert last["model"].startswith("normal")


@pytest.mark.parametrize(
    ("rival", "cause"),
    [
        ("poison", "formula, a family, or both"),
        ("cauchy: y ~ x", "cauchy"),
        ("poisson", "For 'poisson':"),
    ],
)
def test_a_rival_that_is_no_model_is_refused(cli, file, rival, cause):
    status, _, err = cli("exact", "linear", file, "--formula", "y ~ x", "--against", rival)
    assert status == 2
    assert cause in " ".join(err.split())


def test_a_jacobian_is_of_the_column_that_is_predicted():
    rng = np.random.default_rng(2)
    before = rng.uniform(80, 120, 40)
    rows = {"before": before, "after": before * rng.lognormal(-0.7, 0.1, 40)}

    def elpds(*formulas):
        table = bz.loo(*(bz.Linear(formula, rows) for formula in formulas)).table()
        return table.elpd[list(formulas)].to_numpy()

    pair = "I(before - after) ~ before", "log(before / after) ~ before"
    alone = [bz.loo(bz.Linear(formula, rows)).table().elpd.item() for formula in pair]
    np.testing.assert_allclose(elpds(*pair), alone - np.array([0, np.log(rows["after"]).sum()]))
    with pytest.raises(bz.InputError, match="depends on which of those is predicted"):
        elpds("I(before - after) ~ 1", "log(before / after) ~ 1")
    assert np.isfinite(elpds("I(before / after) ~ 1", "log(before / after) ~ 1")).all()


def test_the_rival_that_is_too_close_to_call_is_the_one_named():
    """The second trails by little but steadily, and the third by more but erratically."""
    signs, ones = np.resize([1.0, -1.0], 100), np.ones(100)
    densities = {"best": 0 * ones, "steady": -0.06 * ones, "erratic": signs - 0.1}
    found = {name: LeftOut.exactly(ones, ones, ones, each, 0) for name, each in densities.items()}
    finding = Ranking({}, found, (), 0).finding
    assert "“best” leads “erratic” by 10 " in finding
    assert finding.endswith("Clearly worse: “steady”.")


def test_the_rival_that_has_no_bayes_factor_is_named(table):
    given = {"prior": "normal(0, 2)", "noise": 1}
    found = bz.loo(*(bz.Linear(f, table, **given) for f in ("y ~ x", "y ~ x + (1|g)")))
    assert "For 'y ~ x + (1|g)': There is no Bayes factor" in " ".join(str(found).split())
