"""The logistic model as users meet it: outcomes, saved fits, updates, streams and the twin."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.zoo.regression.glm import data as _logistic_data
from support.entries import (
    state_of,
)

PRIOR = "normal(0, 2)"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=600), rng.choice(["a", "b"], 600)
    return pd.DataFrame({"x": x, "g": g, "y": 1 * (x + (g == "b") > rng.logistic(size=600))})


def mode(model):
    return model.exact().map["w"].values


@pytest.mark.parametrize(
    ("labels", "response", "success"),
    [
        ([-1, 1], "y", None),
        ([False, True], "y", None),
        (["no", "Yes"], "y", None),
        (["lived", "died"], "y", "died"),
        (["lived", "died"], "y['died']", None),
        ([1, 0], "y", 0),
        ([1, 2], "y[2]", None),
        ([3, 8], "I(y > 5)", None),
        ([0, 1], "p(y, 1)", None),
        ([0, 1], "cbind(y, 1 - y)", None),
    ],
)
def test_ways_to_write_the_outcome(frame, labels, response, success):
    data = frame.assign(y=np.array(labels)[frame.y])
    model = bz.Logistic(f"{response} ~ x", data, success=success)
    assert mode(model) == pytest.approx(mode(bz.Logistic.from_arrays(frame.x, frame.y)))


@pytest.mark.parametrize(
    ("formula", "y", "keywords", "message"),
    [
        ("y ~ x", [1, 0.9, 0], {}, r"row 2.*0\.9"),
        ("y ~ x", ["cat", "dog", "cat"], {}, "success="),
        ("y ~ x", ["cat", "dog", "cat"], {"success": "cow"}, "'cow' is not in"),
        ("y[cat] ~ x", ["cat", "dog", "cat"], {"success": "dog"}, "formula's success"),
        ("y ~ x", [1, None, 0], {}, "row 2.*missing"),
        ("p(y, 2) ~ x", [1, 0, 3], {}, "row 3.*more successes than trials"),
        ("p(y, 2) ~ x", [1, 0.5, 1], {}, "row 2.*not a count"),
        ("p(y, 2) ~ x", [1, 0, 1], {"success": 0}, "leave out success="),
        ("sqrt(y) ~ x", [1, 0, 3], {}, "row 3.*not 0 or 1"),
        ("y ~ x", [1, 0, 1], {"prior": "conjugate(0, 1)"}, "No prior 'conjugate'"),
    ],
)
def test_refusals(formula, y, keywords, message):
    with pytest.raises(bz.InputError, match=message):
        bz.Logistic(formula, {"x": [1, 2, 3], "y": y}, **keywords)


def test_counts_equal_their_trials_one_by_one(frame):
    rows = frame.assign(x=frame.x.round())
    counts = rows.groupby("x").y.agg(["sum", "size"]).reset_index()
    single = bz.Logistic("y ~ x", rows)
    grouped = bz.Logistic.from_arrays(counts[["x"]], counts["sum"], trials=counts["size"])
    assert grouped.n == single.n == 600
    np.testing.assert_allclose(grouped.exact().summary(), single.exact().summary(), rtol=1e-8)
    assert grouped.exact().log_evidence == pytest.approx(single.exact().log_evidence, abs=1e-8)
    ways = math.prod(map(math.comb, counts["size"], counts["sum"]))
    assert grouped.counting_constant == pytest.approx(math.log(ways))


def test_predictions_are_drawn_towards_a_half_and_name_the_label():
    model = bz.Logistic("y ~ x", {"x": [-2, -1, 1, 2], "y": list("aabb")}, success="a")
    assert "A success is y = a." in model.notes
    table = model.exact().predict(pd.DataFrame({"x": [-4, 4]}, index=[7, 9]))
    assert table["label"].to_dict() == {7: "a", 9: "b"}
    assert table["plug_in"][9] < table["probability"][9] < table["probability_upper"][9]


def test_an_unseen_level_is_refused_by_column_level_and_row(frame):
    posterior = bz.Logistic("y ~ g", frame).exact()
    with pytest.raises(bz.InputError, match="row 2, column 'g': 'c'"):
        posterior.predict({"g": ["a", "c"]})


def test_printed_default_priors_paste_back(frame):
    model = bz.Logistic("y ~ x * g", frame)
    pasted = bz.Logistic("y ~ x * g", frame, prior=[f"{k}={v}" for k, v in model.priors.items()])
    assert list(mode(pasted)) == list(mode(model))


def test_saving_changes_nothing_and_holds_no_rows(frame, tmp_path):
    model = bz.Logistic("y ~ scale(x) * g", frame[:80])
    model.save(tmp_path / "fit.json")
    loaded = bz.load(tmp_path / "fit.json")
    old, new = model.exact(), loaded.exact()
    assert new.summary().equals(old.summary())
    assert new.predict(frame[:5]).equals(old.predict(frame[:5]))
    assert (new.log_evidence, new.error, new.method) == (old.log_evidence, old.error, old.method)
    assert state_of(loaded) == state_of(model)
    assert new.sample(seed=1).posterior["w"].shape == (4, 1000, 4)
    one, other = (each.probability("w[Intercept] > w[g[b]]") for each in (old, new))
    assert other == pytest.approx(one, abs=5 * other.error)
    with pytest.raises(bz.InputError, match="holds 4,000 draws"):
        new.sample(2000)
    with pytest.raises(bz.InputError, match="needs all the rows"):
        loaded.pymc()
    for key in (state := state_of(model)):
        (tmp_path / "bad.json").write_text(
            json.dumps(
                {"kind": "bayeszoo fit", "format": 2, "model": "logistic"}
                | {"state": state | {key: [[1]]}}
            )
        )
        with pytest.raises(bz.InputError, match="damaged"):
            bz.load(tmp_path / "bad.json")


def test_an_update_is_exact_with_the_rows_and_labelled_approximate_without(frame, tmp_path):
    whole, first = (bz.Logistic("y ~ x", rows, prior=PRIOR) for rows in (frame, frame[:300]))
    second, truth = bz.Logistic("y ~ x", frame[300:], prior=PRIOR), whole.exact().summary()
    for joined in (first.update(frame[300:]), bz.merge(second, first)):
        np.testing.assert_allclose(joined.exact().summary(), truth, rtol=1e-9)
    first.save(tmp_path / "a.json")
    second.save(tmp_path / "b.json")
    a, b = bz.load(tmp_path / "a.json"), bz.load(tmp_path / "b.json")
    for joined in (a.update(frame[300:]), bz.merge(a, b)):
        joined.save(tmp_path / "c.json")
        for posterior in (joined.exact(), bz.load(tmp_path / "c.json").exact()):
            assert posterior.method == "Laplace approximation"
            assert "no sufficient statistics" in " ".join(posterior.notes)
            assert math.isnan(posterior.error)
            # Laplace's errors are of the order of 1 / sqrt(rows).
            gaps = (posterior.summary() - truth)[["map", "sd"]].div(truth["sd"], axis=0)
            assert gaps.abs().max(axis=None) < 2 / 300**0.5
            assert posterior.log_evidence == pytest.approx(whole.exact().log_evidence, abs=0.1)
    with pytest.raises(bz.InputError, match="priors on w"):
        bz.merge(first, bz.Logistic("y ~ x", frame))
    with pytest.raises(bz.InputError, match="outcome '1'"):
        bz.merge(first, bz.Logistic("y ~ x", frame, prior=PRIOR, success=0))


def test_a_stream_makes_one_pass_a_step_and_finds_the_same_map(frame, tmp_path, monkeypatch):
    rows = frame.assign(y=np.array(["lived", "died"])[frame.y]).sort_values(["y", "g"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    held = bz.Logistic("y[lived] ~ scale(x) + g", rows, laplace=True)
    probes, measure = set(), _logistic_data.measure
    monkeypatch.setattr(_logistic_data, "HELD_ROWS", 100)
    monkeypatch.setattr(_logistic_data, "measure", lambda r, p: probes.add(p) or measure(r, p))
    streamed = bz.Logistic(held.formula, tmp_path / "rows.csv", chunk_rows=70)
    (tmp_path / "rows.csv").unlink()
    assert len(probes) <= 2 * streamed.exact().fit.mode.passes <= 14  # the MAP's, then the MLE's
    np.testing.assert_allclose(streamed.exact().summary(), held.exact().summary(), rtol=1e-8)
    assert streamed.exact().log_evidence == pytest.approx(held.exact().log_evidence, abs=1e-8)
    assert streamed.mle()["w"].values == pytest.approx(held.mle()["w"].values)
    assert "streamed" in " ".join(streamed.exact().notes)


@pytest.mark.parametrize("kind", ["shuffled", "alternating", "collinear", "separated"])
def test_a_long_stream_starts_from_a_subsample_where_that_helps(kind, monkeypatch):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 20_000))
    y = {"alternating": np.arange(len(x)) % 2, "separated": x > 0}.get(
        kind, 3 * x > rng.logistic(size=len(x))
    )
    rows = {"x": x, "z": 2 * x if kind == "collinear" else z, "y": 1 * y}
    held = bz.Logistic("y ~ x + z", rows, laplace=True)
    monkeypatch.setattr(_logistic_data, "HELD_ROWS", 100)
    monkeypatch.setattr("bayeszoo.analytic.solvers.glm.mode._SUBSAMPLE_CELLS", 10_000)
    streamed = bz.Logistic(held.formula, rows, chunk_rows=3000)
    np.testing.assert_allclose(streamed.exact().summary(), held.exact().summary(), rtol=1e-6)
    if kind in ("collinear", "separated"):
        assert streamed.mle() is None and kind in streamed.find_mle().note
    else:
        assert streamed.mle()["w"].values == pytest.approx(held.mle()["w"].values)
    if kind == "shuffled":
        monkeypatch.setattr("bayeszoo.analytic.solvers.glm.mode.Subsample.start", lambda _: None)
        from_zero = bz.Logistic(held.formula, rows, chunk_rows=3000)
        assert streamed.exact().fit.mode.passes <= from_zero.exact().fit.mode.passes - 3


def test_simulated_outcomes_follow_their_weights(frame):
    model = bz.Logistic("p(y, 1000) ~ x", frame, prior=PRIOR)
    point, observations = model.simulate(np.random.default_rng(0))
    laplace = model.with_observations(observations).exact().laplace().summary()
    assert (abs(laplace["mean"] - point["w"]) < 5 * laplace["sd"]).all()


def test_the_command_line(cli, cli_json, frame, tmp_path):
    data, fit, shard = tmp_path / "rows.csv", tmp_path / "fit.json", tmp_path / "shard.json"
    frame[:60].to_csv(data, index=False)
    result = cli_json(
        "exact", "logistic", data, "--formula", "y ~ x", "--gradient-descent", "-o", fit
    )
    assert result["method"] == "quadrature"
    slope = result["quantities"]["w[x]"]["map"]
    assert result["gradient_descent"][1]["descent"] == pytest.approx(slope)
    assert result["laplace"][1]["mean"] == slope
    status, out, _ = cli("predict", fit, data)
    assert (status, len(out.splitlines())) == (0, 61)
    like = cli_json("exact", "logistic", data, "--like", fit, "--laplace", "-o", shard)
    for approximate in (like, cli_json("update", fit, data), cli_json("merge", fit, shard)):
        assert (approximate["method"], approximate["error"]) == ("Laplace approximation", None)


@pytest.mark.parametrize(
    ("response", "prior"), [("y", PRIOR), ("p(y, 3)", [PRIOR, "Intercept=flat"])]
)
def test_both_twins_have_the_exact_log_density_even_far_out(frame, response, prior):
    model = bz.Logistic(f"{response} ~ x", frame[:40], prior=prior)
    posterior, textbook, tuned = model.exact(), model.pymc(), model.tuned_pymc()
    plain, whitened = (m.compile_logp(jacobian=False, mode="FAST_RUN") for m in (textbook, tuned))
    for z in np.array([[0.0, 0.0], [1.5, -2.0], [3.0, 60.0]]):
        w = posterior.fit.mode.w + posterior.fit.mode.spread @ z
        exact = posterior.log_density({"w": w}) + posterior.log_integral + model.counting_constant
        assert [plain({"w": w}), whitened({"w_whitened__": z})] == pytest.approx(
            [exact] * 2, rel=1e-10
        )


@pytest.mark.slow
def test_challenger_agrees(cli_json, reference):
    arguments = ["--formula", "any_failure ~ temperature_f", "--prior", "normal(0,10)", "--seed", 1]
    result = cli_json("compare", "logistic", reference / "classic/challenger.csv", *arguments)
    assert result["engines"]["nuts"]["verdict"] == "agrees"


@pytest.mark.parametrize("held_rows", [100, 1000])
def test_a_dask_frame_gives_the_same_fit_held_or_streamed(frame, monkeypatch, held_rows):
    dd = pytest.importorskip("dask.dataframe")
    whole = bz.Logistic("y ~ center(x) + g", frame, laplace=True)
    monkeypatch.setattr(_logistic_data, "HELD_ROWS", held_rows)
    parted = bz.Logistic(whole.formula, dd.from_pandas(frame.sort_values("y"), 4), laplace=True)
    np.testing.assert_allclose(parted.exact().summary(), whole.exact().summary(), rtol=1e-8)
