"""Offsets and row weights, each against the plain regression that it abbreviates."""

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.workflow.judging import ask_same_model


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(2, 40))
    y = 1 + 2 * x + t + rng.normal(size=40)
    return pd.DataFrame({"x": x, "t": t, "k": rng.integers(0, 4, 40), "y": y})


def assert_same(one, other):
    assert one.n == other.n
    pd.testing.assert_frame_equal(one.exact().summary(), other.exact().summary(), rtol=1e-7)
    assert one.exact().log_evidence == pytest.approx(other.exact().log_evidence)
    assert one.mle()["sigma"] == pytest.approx(other.mle()["sigma"])


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ scale(x) * center(t)"])
def test_a_weight_repeats_its_row(rows, formula):
    repeated = rows.loc[rows.index.repeat(rows.k)]
    assert_same(bz.Linear(formula, rows, weights="k"), bz.Linear(formula, repeated))


def test_two_halves_of_a_row_make_one(rows):
    halves = pd.concat([rows, rows]).assign(k=0.5)
    assert_same(bz.Linear("y ~ x", halves, weights="k"), bz.Linear("y ~ x", rows))


def test_an_offset_comes_off_the_outcome_and_joins_the_prediction(rows):
    model, less = bz.Linear("y ~ x + offset(t)", rows), bz.Linear("I(y - t) ~ x", rows)
    assert_same(model, less)
    gaps = model.exact().predict(rows) - less.exact().predict(rows)
    for column in ("mean", "mean_lower", "upper"):
        np.testing.assert_allclose(gaps[column], rows.t, atol=1e-9)
    np.testing.assert_allclose(gaps["sd"], 0, atol=1e-9)


def test_a_dot_leaves_out_the_offset_and_the_weights(rows):
    model = bz.Linear("y ~ . + offset(t)", rows, weights="k")
    assert model.data.design.names == ("Intercept", "x")


def test_they_are_saved_and_updated(rows, tmp_path):
    rows = rows.assign(k=rows.k / 3)
    given = {"prior": "normal(0, 5)", "noise": "halfnormal(2)", "weights": "k"}
    bz.Linear("y ~ x + offset(t)", rows[:25], **given).save(tmp_path / "fit.json")
    updated = bz.load(tmp_path / "fit.json").update(rows[25:])
    assert_same(updated, bz.Linear("y ~ x + offset(t)", rows, **given))
    with pytest.raises(bz.InputError, match="row weights differ"):
        bz.merge(updated, bz.Linear("y ~ x + offset(t)", rows, **given | {"weights": None}))


def test_a_negative_weight_is_refused(rows):
    with pytest.raises(bz.InputError, match="cannot be a row's weight"):
        bz.Linear("y ~ x", rows, weights="t")
    with pytest.raises(bz.InputError, match="takes the name of a column"):
        bz.Linear("y ~ x", rows, weights=rows.k.to_numpy())


@pytest.mark.parametrize("weights", [None, "k"])
def test_the_twins_are_one_model(rows, weights):
    model = bz.Linear("y ~ x + offset(t)", rows, weights=weights)
    assert ask_same_model(model).verdict == "agrees"
