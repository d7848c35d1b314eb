"""Generalised linear models as users meet them: input, priors, groups, saved fits and twins."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.judge.same_model import LogJoint
from bayeszoo.zoo.regression.glm import data as _data
from support.entries import restored, state_of
from support.paths import EXAMPLES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
POISSON, NEGATIVE, ROBUST = "poisson", "negative-binomial", "student-t"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, g, t = rng.normal(size=24), np.repeat(list("abcdef"), 4), rng.uniform(1, 3, 24)
    y = rng.poisson(t * np.exp(0.5 + x / 2 + np.repeat(rng.normal(0, 0.5, 6), 4)))
    columns = {"x": x, "g": g, "t": t, "y": y, "b": 1 * (y > 3), "c": x + rng.standard_t(2, 24)}
    return pd.DataFrame(columns).assign(k=np.arange(24) % 3, row=range(24), one="a", zero=0)


def laplace(formula, data, family, **options):
    return bz.GLM(formula, data, family=family, laplace=True, **options)


def table(model):
    return model.exact().summary().drop(columns="map")


@pytest.mark.parametrize(
    ("formula", "family", "prior", "message"),
    [
        ("y ~ x", None, None, "Choose a family"),
        ("y ~ x", POISSON, "tau=halfnormal(1)", "formula has no term such as"),
        ("y ~ x + (1 | g)", POISSON, "tau=0.5", "halfnormal"),
        ("y ~ x", "poison", None, "Did you mean 'poisson'"),
        ("y ~ x", "gaussian", None, "the linear model"),
        ("t ~ x", POISSON, None, "row 1, column 't'.* is not a count"),
        ("I(-y) ~ x", NEGATIVE, None, "whole number from 0"),
        ("p(b, 3) ~ x", POISSON, None, "for the logistic model"),
        (
            "y ~ x + offset(log(k))",
            POISSON,
            None,
            "row 1: the exposure k is 0.* leave it out",
        ),
        ("y ~ x + offset(1000 * t)", POISSON, None, r"write offset\(log\(t\)\)"),
        ("y ~ x + (1 | one)", POISSON, None, "only one group"),
        ("y ~ x + (1 | row)", NEGATIVE, None, "a group for every row.* fix alpha"),
        ("c ~ x + (1 | row)", ROBUST, None, "a group for every row.* fix sigma"),
        ("b ~ x + (1 | row)", "binomial", None, "a group for every row"),
        ("zero ~ x", NEGATIVE, "flat", "improper.* are all 0"),
        ("c ~ x + I(2 * x)", ROBUST, "flat", "collinear"),
        ("c ~ x", ROBUST, "alpha=2", "alpha belongs to the negative-binomial"),
        ("c ~ x", ROBUST, "nu=0.5", "at least 1"),
        ("c ~ x", ROBUST, "nu=exponential(100)", "lies below that"),
        ("c ~ x", ROBUST, ["nu=3", "nu=4"], "two priors"),
        ("y ~ x", NEGATIVE, "alpha=flat", "proper prior"),
        ("y ~ x + (1 | g)", POISSON, "tau=flat", "proper prior"),
    ],
)
def test_bad_input_is_refused_by_its_cause(rows, formula, family, prior, message):
    with pytest.raises(bz.InputError, match=message):
        bz.GLM(formula, rows, family=family, prior=prior).exact()


@pytest.mark.parametrize(
    ("formula", "family", "note"),
    [
        ("zero ~ 1", POISSON, "Every count is 0"),
        ("I(y * (g != 'a')) ~ g", POISSON, "no MLE: the rows set apart by"),
        ("I(y ** 2) ~ x", POISSON, "times as much as a Poisson's"),
        ("b ~ 1", NEGATIVE, "MLE of alpha is infinite"),
        ("t ~ 1", ROBUST, "MLE of nu is infinite"),
        ("k ~ 1 + (1 | g)", POISSON, "lme4 calls this singular"),
        ("y ~ x + (1 | row)", POISSON, "extra noise"),
        ("I(row < 12) ~ 1 + (1 | g)", "binomial", "no group has both outcomes"),
    ],
)
def test_awkward_rows_get_an_answer_and_a_note(rows, formula, family, note):
    model = laplace(formula, rows, family)
    assert np.isfinite(table(model)).all(axis=None)
    assert note in " ".join([*model.notes, *model.exact().notes, model.find_mle().note or ""])


def test_rows_that_lie_on_one_plane_are_declined_but_precise_ones_are_not(rows):
    with pytest.raises(bz.DeclinedError, match="exactly on one plane"):
        table(bz.GLM("I(2 * x + 1) ~ x", rows, family=ROBUST))
    near, far = (laplace(f"I({at} + c / 1000) ~ x", rows, ROBUST).mle() for at in (0, 1e8))
    assert far["sigma"] == pytest.approx(near["sigma"], rel=1e-3)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + offset(log(t))", POISSON),
        ("y ~ x + offset(log(t)) + (1 | g)", NEGATIVE),
        ("c ~ x + offset(t)", ROBUST),
        ("b ~ x + offset(t)", "binomial"),
        ("p(b, 2) ~ x + (1 | g)", "binomial"),
    ],
)
class TestEachKind:
    def test_a_weight_repeats_its_row(self, rows, formula, family):
        weighted = laplace(formula, rows, family, weights="k")
        repeated = laplace(formula, rows.loc[rows.index.repeat(rows.k)], family)
        assert weighted.n == repeated.n
        np.testing.assert_allclose(table(weighted), table(repeated), rtol=1e-4)
        assert weighted.exact().log_evidence == pytest.approx(repeated.exact().log_evidence)

    def test_printed_priors_paste_back_and_updates_take_new_groups(self, rows, formula, family):
        whole = laplace(formula, rows, family)
        prior = [f"{name}={text}" for name, text in whole.priors.items()]
        updated = laplace(formula, rows[10:], family, prior=prior).update(rows[:10])
        assert updated.priors == whole.priors
        assert [q.name for q in updated.quantities] == [q.name for q in whole.quantities]
        assert not updated.response().priors_follow_outcome
        np.testing.assert_allclose(table(updated), table(whole), rtol=1e-4)

    def test_saving_changes_nothing_and_damage_is_seen(self, rows, formula, family, tmp_path):
        model, path = (
            laplace(formula, rows.assign(k=rows.k / 7), family, weights="k"),
            tmp_path / "f",
        )
        loaded = restored(bz.GLM, state := state_of(model))
        assert state_of(loaded) == state
        assert loaded.exact().predict(rows[:2]).equals(model.exact().predict(rows[:2]))
        damaged = [state | {key: [[1]]} for key in state]
        damaged += [state | {"rows": state["rows"] | {key: [[1]]}} for key in state.get("rows", ())]
        for each in damaged:
            head = {"kind": "bayeszoo fit", "format": 2, "model": "glm"}
            path.write_text(json.dumps(head | {"state": each}))
            with pytest.raises(bz.InputError, match="damaged"):
                bz.load(path)

    @pytest.mark.slow
    def test_the_weighted_twins_have_the_exact_density(self, rows, formula, family):
        model = bz.GLM(formula, rows, family=family, weights="k")
        posterior = model.exact()
        draws = posterior.laplace().draw(1, np.random.default_rng(0))
        point = {key: values[0] for key, values in draws.items()}
        exact = posterior.log_density(point) + posterior.log_evidence + model.counting_constant
        for twin in model.pymc(), model.tuned_pymc():
            assert LogJoint(twin)(point) == pytest.approx(exact, rel=1e-9)


def test_default_priors_follow_the_units(rows):
    other = rows.assign(x=rows.x * 1e6, t=rows.t * 1e9, c=rows.c * 1e-6)
    counts = [table(laplace("y ~ x + offset(log(t))", each, NEGATIVE)) for each in (rows, other)]
    counts[1].loc["w[Intercept]", ["mean", "lower", "upper"]] += np.log(1e9)
    np.testing.assert_allclose(counts[1].mul([1, 1e6, 1], axis=0), counts[0], rtol=1e-5)
    robust = [table(laplace("c ~ x", each, ROBUST)) for each in (rows, other)]
    np.testing.assert_allclose(robust[1].mul([1e6, 1e12, 1e6, 1], axis=0), robust[0], rtol=1e-4)


def test_a_prior_at_odds_with_the_data_is_named(rows):
    for prior, name in ("x=normal(5, 0.1)", "w[x]"), ("sigma=lognormal(5, 0.1)", "sigma"):
        assert f"prior on {name}" in laplace("c ~ x", rows, ROBUST, prior=prior).cautions()[0]
    assert not laplace("c ~ x", rows, ROBUST).cautions()


def test_a_column_may_have_the_name_of_a_shape(rows):
    prior = ["alpha=normal(0, 1)", "alpha=gamma(2, 1)"]
    priors = bz.GLM("y ~ alpha", rows.assign(alpha=rows.x), family=NEGATIVE, prior=prior).priors
    assert (priors["w[alpha]"], priors["alpha"]) == ("normal(0, 1)", "gamma(2, 1)")


def test_the_binomial_is_logistic_and_arrays_take_weights(rows):
    logistic = bz.Logistic("b ~ x", rows, weights="k")
    assert table(bz.GLM("b ~ x", rows, family="binomial", weights="k")).equals(table(logistic))
    arrays = bz.Logistic.from_arrays(rows[["x"]], rows.b, weights=rows.k)
    np.testing.assert_allclose(table(arrays), table(logistic), rtol=1e-9)
    np.testing.assert_allclose(arrays.loo(), logistic.loo(), rtol=1e-6)


def test_counts_stream_but_scales_need_their_rows(rows, monkeypatch):
    held = laplace("y ~ x + offset(log(1e9 * t))", rows, POISSON, weights="k")
    monkeypatch.setattr(_data, "HELD_ROWS", 10)
    streamed = bz.GLM(held.formula, rows, family=POISSON, weights="k", chunk_rows=5)
    np.testing.assert_allclose(table(streamed), table(held), rtol=1e-7)
    with pytest.raises(bz.InputError, match="the limit is 10"):
        bz.GLM("y ~ x", rows, family=NEGATIVE, chunk_rows=5)


@pytest.mark.parametrize(
    ("y", "family", "mean"),
    [("y", POISSON, "mean"), ("b", "binomial", "probability")],
)
def test_a_new_groups_interval_holds_its_share_of_fresh_effects(rows, y, family, mean):
    """With four unknowns, so that the points are importance samples. False alarms: under 1e-5."""
    posterior = bz.GLM(f"{y} ~ x + t + (1 | g)", rows, family=family).exact()
    row = posterior.predict({"x": [0], "t": [2], "g": ["stranger"]}, level=0.8).iloc[0]
    draws = posterior.draw_of(["w", "tau_g"], 4000, rng := np.random.default_rng(1))
    odds = np.exp(draws["w"] @ [1, 0, 2] + rng.normal(0, draws["tau_g"][:, 0]))
    means = odds if family == POISSON else odds / (1 + odds)
    outside = np.mean(means < row[f"{mean}_lower"]), np.mean(means > row[f"{mean}_upper"])
    assert outside == pytest.approx((0.1, 0.1), abs=5 * np.sqrt(2 * 0.1 * 0.9 / 4000))


def test_a_ratio_that_the_rows_within_groups_hold_has_a_mean_however_few_the_groups(rows):
    """False-alarm rate: under 1e-5."""
    rows = rows.assign(dose=1.0 * (rows.g < "c"))
    model = bz.GLM("y ~ x + dose + (1 | g)", rows, family=POISSON, prior="normal(0, 20)")
    ratios = model.exact().derive(within="exp(w[x])", between="exp(4 * w[dose])")
    means = ratios.summary(["within", "between"])["mean"]
    drawn = np.exp(model.exact().draw_of(["w"], 4000, np.random.default_rng(0))["w"][:, 1])
    assert means["within"] == pytest.approx(drawn.mean(), abs=5 * drawn.std() / 4000**0.5)
    assert np.isnan(means["between"])


def test_a_loaded_fit_is_not_checked_against_rows_whose_groups_are_swapped(rows):
    model = restored(bz.GLM, state_of(laplace("y ~ x + (1 | g)", rows, POISSON, weights="k")))
    bz.residuals(model, data=rows[::-1])
    with pytest.raises(bz.InputError, match="not the 24 rows"):
        bz.residuals(model, data=rows.replace({"g": {"a": "b", "b": "a"}}))


def test_compare_runs_the_twin_of_more_groups_than_the_reference_takes(rows):
    import arviz as az

    model = bz.GLM("y ~ x + (1 | g) + (1 | k)", rows, family=POISSON)

    def engine(twin, seed, **settings):
        rng = np.random.default_rng(seed)
        drawn = {each.key: rng.random((4, 1000, *each.shape)) for each in model.variables}
        return az.from_dict({"posterior": drawn})

    result = bz.compare(model, engine, seed=1)
    assert result.verdict == "inconclusive" and not result.runs[0].problem
    assert "one varying intercept" in result.detail
    assert "tau_k[Intercept]" in str(result) and "\nu_g[" not in str(result)


def test_predictions_for_known_and_new_groups_and_the_population(rows):
    """False-alarm rate: under 1e-5."""
    posterior = bz.GLM("y ~ 1 + (1 | g)", rows, family=POISSON, prior="tau=halfnormal(0.4)").exact()
    draws = posterior.draw(20_000, np.random.default_rng(0))
    w, u, tau = draws["w"][:, 0], draws["u_g"][:, 1, 0], draws["tau_g"][:, 0]
    known = posterior.predict({"g": ["b", "stranger"]})
    new, population = (posterior.predict({"g": ["b"]}, groups=g) for g in ("new", "population"))
    for row, eta in (known.iloc[0], w + u), (new.iloc[0], w + tau**2 / 2), (population.iloc[0], w):
        error = np.hypot(row.error, np.exp(eta).std() / len(eta) ** 0.5)
        assert abs(row["mean"] - np.exp(eta).mean()) < 5 * error
    np.testing.assert_allclose(known.iloc[1], new.iloc[0])
    assert "'stranger'" in known.attrs["notes"][0]
    assert "u_g[b, Intercept]" not in posterior.summary().index
    effect = posterior.summary(["u_g"]).loc["u_g[b, Intercept]"]
    assert abs(effect["mean"] - u.mean()) < 5 * effect.sd / len(u) ** 0.5


def test_more_group_structure_is_left_to_the_twin(rows, cli, tmp_path):
    model = bz.GLM("y ~ x + (x | g) + (1 | k)", rows, family=POISSON, prior="rho=lkj(4)")
    names = ["w", "tau_g", "rho_g", "tau_k", "u_g", "u_k"]
    assert [variable.name for variable in model.variables] == names
    assert model.mle() is None
    rho = model.prior_predictive(2000, seed=1)["prior"]["rho_g"].values
    assert abs((rho**2).mean() - 1 / 9) < 5 * (rho**2).std() / 2000**0.5
    rows.to_csv(tmp_path / "rows.csv")
    status, _, err = cli("exact", "logistic", tmp_path / "rows.csv", "--formula", "b ~ x + (x | g)")
    assert status == 4 and "one varying intercept" in err and "sample" in err


@pytest.mark.slow
def test_the_joint_density_is_the_twins_with_any_group_terms(rows):
    model = bz.GLM("c ~ x + (x | g) + (1 | k)", rows, family=ROBUST, prior="rho=lkj(3)")
    points = [model.simulate(np.random.default_rng(seed))[0] for seed in range(3)]
    ours = model.joint_density()({key: np.array([p[key] for p in points]) for key in points[0]})
    assert np.diff(ours) == pytest.approx(np.diff(list(map(LogJoint(model.pymc()), points))))


@pytest.mark.slow
def test_the_twin_samples_what_the_reference_declines(rows):
    model = bz.GLM("y ~ x + (1 | g) + (1 | k)", rows, family=POISSON)
    tree = bz.sample(model, draws=200, chains=2, seed=1)
    assert tree["posterior"]["u_g"].shape == (2, 200, 6, 1)


def test_the_command_line(cli, cli_json, tmp_path):
    ships, fit = EXAMPLES / "ships.csv", tmp_path / "fit.json"
    model = ["--formula", "incidents ~ 1 + offset(log(months)) + (1 | type)", "--family", POISSON]
    result = cli_json("exact", "glm", ships, *model, "--quantities", "tau_type,u_type", "-o", fit)
    assert list(result["quantities"])[:2] == ["tau_type[Intercept]", "u_type[A, Intercept]"]
    assert len(result["laplace"]) == 6 and "Laplace" not in cli("exact", "glm", ships, *model)[1]
    assert len(cli_json("predict", fit, ships, "--groups", "population")["predictions"]) == 34
    assert cli_json("update", fit, ships)["n"] == 68
    status, _, err = cli("exact", "glm", ships, *model, "--success", "1")
    assert status == 2 and "--success is for the binomial" in err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "formula", "family"),
    [
        ("insurance.csv", "Claims ~ District + Group + Age + offset(log(Holders))", POISSON),
        ("quine.csv", "Days ~ Eth + Sex + Age + Lrn", NEGATIVE),
        ("cbpp.csv", "p(incidence, size) ~ C(period) + (1 | herd)", "binomial"),
    ],
)
def test_nuts_agrees(reference, file, formula, family):
    """False-alarm rate: 0.1% each."""
    result = bz.compare(bz.GLM(formula, reference / "regression" / file, family=family), seed=1)
    assert result.verdict == "agrees", result
