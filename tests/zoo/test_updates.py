"""However the rows are split, ordered, chunked or saved, the posterior is the batch posterior."""

import io
import sys
from functools import partial

import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo import InputError, Logistic
from bayeszoo.data.files import delimited
from bayeszoo.workflow.fits import load_model
from bayeszoo.zoo.accumulation import fit_like
from support.shards import CASES, assert_same_fit, fit, random_rows

each_case = pytest.mark.parametrize("case", CASES)


@each_case
@pytest.mark.parametrize("seed", range(5))
def test_any_split_and_order_merges_to_the_batch_fit(case, seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng)
    batch = fit(case, rows)
    # Repeated cuts leave empty shards, and near ones leave shards that lack a level.
    cuts = np.sort(np.r_[0, 1, 1, rng.integers(0, len(rows), rng.integers(1, 9))])
    orders = np.split(rng.permutation(len(rows)), cuts)
    fits = [fit_like(batch, rows.iloc[order]) for order in orders]
    while len(fits) > 1:
        rng.shuffle(fits)
        fits.append(bz.merge(fits.pop(), fits.pop()))
    assert_same_fit(fits[0], batch)


@each_case
def test_updating_a_saved_fit_equals_one_fit_under_its_prior_and_design(case, tmp_path):
    rows = random_rows(np.random.default_rng(5))
    model = first = fit(case, rows[:40])
    for start in (40, 80):
        model.save(tmp_path / "fit.json")
        rows[start : start + 40].to_csv(tmp_path / "more.csv", index=False)
        model = load_model(tmp_path / "fit.json").update(tmp_path / "more.csv")
    assert model.priors == first.priors
    assert_same_fit(model, fit_like(first, rows))
    if case != "linear, defaults":  # whose prior and scalings follow the first 40 rows
        assert_same_fit(model, fit(case, rows))


@each_case
def test_chunks_never_change_an_answer(case, tmp_path, monkeypatch):
    # Sorted, so that the first chunks hold one level and one outcome.
    rows = random_rows(np.random.default_rng(6), 200).sort_values(["group", "flip"])
    path = tmp_path / "rows.csv"
    rows.to_csv(path, index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    batch = fit(case, rows)
    for chunk_rows in (1, 7, 199):
        assert_same_fit(fit(case, path, chunk_rows=chunk_rows), batch)
    assert_same_fit(fit(case, tmp_path / "rows.parquet", chunk_rows=64), batch)
    for name in ("BLOCK_BYTES", "SAMPLE_BYTES", "_FOOTER_BYTES"):
        monkeypatch.setattr(delimited, name, 500)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert_same_fit(fit(case, "-"), batch)


@each_case
def test_dropped_rows_are_counted_once_in_any_chunks(case):
    rows = random_rows(np.random.default_rng(7))
    rows.loc[:6, ["group", "flip", "site"]] = None  # all of the first chunk
    rows.loc[50:52, ["group", "flip", "site"]] = None
    with pytest.raises(InputError, match="drop_missing=True"):
        fit(case, rows)
    model = fit(case, rows, drop_missing=True, chunk_rows=5)
    assert_same_fit(model, fit(case, rows.dropna()))
    assert [note[:15] for note in model.notes if "Dropped" in note] == ["Dropped 10 rows"]


@pytest.mark.parametrize("case", ["die", "linear, known noise", "joint", "learned network"])
def test_labels_are_told_apart_alike_in_any_chunks(case):
    rows = random_rows(np.random.default_rng(8)).sort_values("group")
    for names, options in [
        (["AA", "Aa", "aa"], {"keep_case": True}),
        (["EU", "NA", "SA"], {"not_missing": ("NA",)}),
    ]:
        renamed = rows.assign(group=rows["group"].map(dict(zip("abc", names, strict=True))))
        whole = fit(case, renamed, **options)
        assert whole.exact().log_evidence == pytest.approx(fit(case, rows).exact().log_evidence)
        assert_same_fit(fit(case, renamed, chunk_rows=10, **options), whole)


def test_a_third_outcome_is_refused_wherever_chunks_fall():
    rows = {"flip": ["cat", "cat", "dog", "dog", "cow", "cow"]}
    for chunk_rows in (1, 2, 6):
        with pytest.raises(InputError, match="cow"):
            fit("coin", rows, success="cat", chunk_rows=chunk_rows)


@each_case
def test_saving_then_loading_changes_nothing(case, tmp_path):
    model = fit(case, random_rows(np.random.default_rng(9)))
    model.save(tmp_path / "one.json")
    loaded = load_model(tmp_path / "one.json")
    loaded.save(tmp_path / "two.json")
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()
    assert (loaded.priors, loaded.notes) == (model.priors, model.notes)
    assert_same_fit(loaded, model, tolerance=0)


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("coin", {"prior": "beta(2, 0.50001)"}),
        ("coin", {"success": "no"}),
        ("die", {"prior": "dirichlet(1)"}),
        ("die", {"faces": "a,b,c,d"}),
        ("linear, known noise", {"noise": "1.6"}),
        ("linear, known noise", {"prior": ("normal(0, 10)", "x=normal(0, 9)")}),
        ("linear, known noise", {"formula": "y ~ x * group + I(x**3)"}),
        ("linear, known noise", {"formula": "times ~ x * group + I(x**2)"}),
        ("linear, defaults", {}),  # other rows resolve to another prior
        ("linear, defaults", {"prior": ("normal(0, 10)",), "noise": "1"}),
        ("joint", {"columns": "flip"}),
        ("joint", {"prior": "bdeu(1)"}),
        ("learned network", {"arcs": "flip -> group"}),
    ],
)
def test_merge_refuses_fits_that_differ(case, change):
    rows = random_rows(np.random.default_rng(10))
    # With the same prior on both, only the scalings of the defaults' formula differ.
    one = fit(case, rows[:60], **(change if case == "linear, defaults" else {}))
    other = fit(case, rows[60:], **change)
    for pair in ((one, other), (other, one)):
        with pytest.raises(InputError, match="fit"):
            bz.merge(pair[0], pair[1])


def test_logistic_is_exact_over_chunks_but_says_that_an_update_is_not(tmp_path):
    rows = random_rows(np.random.default_rng(11)).sort_values(["group", "flip"])
    model = partial(Logistic, "flip ~ x", prior="normal(0, 2)")
    batch = model(rows)
    assert_same_fit(model(rows, chunk_rows=7), batch)
    model(rows[::2]).save(tmp_path / "fit.json")
    updated = load_model(tmp_path / "fit.json").update(rows[1::2])
    assert updated.n == batch.n
    assert "approximat" in updated.exact().method


def test_the_command_line_updates_and_merges_alike(cli, cli_json, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = random_rows(np.random.default_rng(12))
    rows[:50].to_csv("a.csv", index=False)
    rows[50:].to_csv("b.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    formula = ("--formula", "y ~ scale(x) + group")
    cli_json("exact", "linear", "a.csv", *formula, "-o", "a.json")
    cli_json("exact", "linear", "b.csv", "--like", "a.json", "-o", "b.json")
    whole = cli_json("exact", "linear", "?.csv", "--like", "a.json")
    for result in (cli_json("update", "a.json", "b.csv"), cli_json("merge", "b.json", "a.json")):
        assert result["n"] == len(rows)
        assert result["log_evidence"] == pytest.approx(whole["log_evidence"], rel=1e-9)
    cli_json("exact", "linear", "b.csv", *formula, "-o", "alone.json")
    status, _, message = cli("merge", "a.json", "alone.json")
    assert (status, "--like" in message) == (2, True)
