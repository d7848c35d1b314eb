"""Group terms as users write them: priors, odd data, saved fits and the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from support.paths import EXAMPLES
from support.shards import assert_same_fit

GROWTH = EXAMPLES / "growth.csv"
FIRM = {"w": "normal(0, 30)", "tau": "halfnormal(3)", "sigma": "halfnormal(3)"}


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(GROWTH)


def test_default_priors_follow_the_units(rows):
    formula = "distance ~ age + (age || child)"
    one = bz.Linear(formula, rows).exact()
    other = bz.Linear(formula, rows.assign(distance=rows.distance * 1e6, age=rows.age / 1e3))
    factors = np.array([1e6, 1e9, 1e6, 1e9, 1e6])
    gaps = other.exact().summary()["mean"] / factors - one.summary()["mean"]
    assert (abs(gaps) < 3 * one.error * one.summary()["sd"]).all()


def test_the_most_specific_prior_wins_and_each_pastes_back(rows):
    formula = "distance ~ age + (age | child) + (1 | sex)"
    given = ["tau=exponential(2)", "tau_child=halfnormal(4)", "tau_child[age]=halft(3, 1)"]
    priors = dict(bz.Linear(formula, rows, prior=[*given, "rho=lkj(2)"]).priors)
    assert priors["tau_sex[Intercept]"] == "exponential(2)"
    assert priors["tau_child[Intercept]"] == "halfnormal(4)"
    assert (priors["tau_child[age]"], priors["rho_child"]) == ("halft(3, 1)", "lkj(2)")
    assert dict(bz.Linear(formula, rows, prior=priors).priors) == priors


@pytest.mark.parametrize(
    ("terms", "prior", "message"),
    [
        ("(1 | all)", None, "all has only one group"),
        ("(1 | row)", None, "row has a group for every row"),
        ("(1 | kid)", None, "kid"),
        ("(1 | child)", "tau_kid=halfnormal(1)", "tau_child"),
        ("(1 | child)", "tau=normal(0, 1)", "halfnormal"),
        ("(age | child)", "rho=lkj(0.1)", "eta must lie between"),
        ("(1 | sex)", "tau=flat", "too few groups"),
    ],
)
def test_what_is_refused(rows, terms, prior, message):
    rows = rows.assign(all="one", row=range(len(rows)))
    with pytest.raises(bz.InputError, match=message):
        bz.Linear(f"distance ~ age + {terms}", rows, prior=prior).exact()


def test_a_singular_fit_has_a_posterior_and_a_note_on_its_mle(cli, tmp_path):
    y = np.random.default_rng(0).normal(size=(6, 5))
    rows = {"y": (y - 0.9 * y.mean(axis=1, keepdims=True)).ravel(), "g": np.arange(6).repeat(5)}
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    status, out, _ = cli(
        "exact", "linear", tmp_path / "rows.csv", "--formula", "y ~ (1 | g)", "--json"
    )
    facts = json.loads(out)
    tau = facts["quantities"]["tau_g[Intercept]"]
    assert status == 0
    assert tau["mle"] == 0 < tau["lower"]
    assert any("singular: tau_g[Intercept] is 0" in note for note in facts["notes"])


@pytest.mark.parametrize(
    ("terms", "is_single"),
    [
        ("(sex | child)", False),
        ("(1 | child) + (1 | alias)", False),
        ("(sex || child)", True),
        ("(I(age + 2000) | child)", True),
    ],
)
def test_spreads_that_no_data_could_tell_apart_have_no_mle(rows, terms, is_single):
    estimate = bz.Linear(f"distance ~ age + {terms}", rows.assign(alias=rows.child)).find_mle()
    assert np.isfinite(estimate.point["tau_child"]).all() == is_single
    assert ("no single MLE" in (estimate.note or "")) != is_single
    assert estimate.point["w"][1] == pytest.approx(0.660185, abs=1e-6)


def test_nesting_is_a_grouping_by_both_columns(rows):
    rows = rows.assign(number=rows.child.str[1:])  # a boy and a girl share each number
    nested = bz.Linear("distance ~ age + (1 | sex/number)", rows, prior=FIRM).exact().summary()
    spelt = bz.Linear("distance ~ age + (1 | sex) + (1 | child)", rows, prior=FIRM).exact()
    assert list(nested.index[2:4]) == ["tau_sex[Intercept]", "tau_sex:number[Intercept]"]
    gaps = nested["mean"].to_numpy() - spelt.summary()["mean"]
    assert (abs(gaps) < 2 * spelt.error * spelt.summary()["sd"]).all()


def test_a_weight_repeats_its_row_and_an_offset_comes_off(rows):
    rows = rows.assign(k=np.arange(len(rows)) % 3)
    weighted = bz.Linear("distance ~ sex + offset(age) + (1 | child)", rows, weights="k")
    repeated = bz.Linear(
        "I(distance - age) ~ sex + (1 | child)", rows.loc[rows.index.repeat(rows.k)]
    )
    assert_same_fit(weighted, repeated, 1e-6)


def test_slopes_in_new_groups_update_a_saved_fit(rows, tmp_path):
    formula, early = "distance ~ age + (age | child)", (rows.age < 12) & (rows.sex == "girl")
    bz.Linear(formula, rows[early], prior=FIRM).save(tmp_path / "fit.json")
    updated = bz.load(tmp_path / "fit.json").update(rows[~early])
    assert updated.exact().variables[-1].shape == (27, 2)
    assert_same_fit(updated, bz.Linear(formula, rows, prior=FIRM), 1e-5)


def test_more_groups_than_a_factor_may_have_levels():
    rng, g = np.random.default_rng(0), np.arange(12_000).repeat(2)
    rows = {"g": g, "y": rng.normal(size=12_000)[g] + rng.normal(size=len(g))}
    tau = bz.Linear("y ~ (1 | g)", rows).exact().summary().loc["tau_g[Intercept]"]
    assert abs(tau["mean"] - 1) < 4 * tau["sd"] < 0.06


def test_the_command_line_shows_effects_on_request_and_predicts(cli, tmp_path):
    fit, new = tmp_path / "fit.json", tmp_path / "new.csv"
    given = ("exact", "linear", GROWTH, "--formula", "distance ~ age + (1 | child)")
    assert "\nu_child[" not in cli(*given, "-o", fit)[1]
    assert cli(*given, "--quantities", "u_child")[1].count("\nu_child[") == 27
    new.write_text("age,child\n16,M01\n16,M99\n")
    status, out, err = cli("predict", fit, new)
    assert (status, [line.split(",")[-1].lower() for line in out.splitlines()]) == (
        0,
        ["new", "false", "true"],
    )
    assert "'M99'" in err


def test_only_a_prediction_with_no_group_is_said_to_be_for_the_population():
    rows = {"y": np.arange(24.0) % 7, "a": np.arange(24) % 3, "b": np.arange(24) % 2}
    posterior = bz.Linear("y ~ 1 + (1 | a / b)", rows, noise=1).exact()
    assert "population" not in " ".join(posterior.predict({"a": [1]}).attrs["notes"])
    assert "population" in " ".join(posterior.predict({"b": [1]}).attrs["notes"])


def test_weights_that_add_up_to_too_few_rows_are_named_as_the_cause():
    rows = {"y": np.arange(20.0), "g": np.arange(20) % 4, "share": np.full(20, 0.05)}
    with pytest.raises(bz.InputError, match="'share' add up to 1,"):
        bz.Linear("y ~ 1 + (1 | g)", rows, weights="share").exact()


def test_a_grouping_that_is_also_a_factor_is_remarked_on_and_keeps_its_effects():
    rows = {"y": np.arange(24.0) % 7, "x": np.arange(24.0), "g": list("abc") * 8}
    model = bz.Linear("y ~ x + g + (1 | g)", rows, noise=1)
    assert "both a weight and a varying intercept" in " ".join(model.notes)
    assert "both" not in " ".join(bz.Linear("y ~ x + g + (0 + x | g)", rows).notes)
    line, exact = bz.effects(model, "x", "g").iloc[0], model.exact().predict({"x": [0], "g": ["a"]})
    assert line.upper == pytest.approx(exact.mean_upper[0], abs=0.25 * exact.mean_sd[0])
