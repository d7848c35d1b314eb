"""The answer comes first, priors come once and short, and nothing runs off a terminal."""

import re
import shlex

import pytest

import bayeszoo as bz
from bayeszoo.core.priors import in_brief, parse_prior, stated
from bayeszoo.report.exact import ExactResult
from bayeszoo.report.terminal import render
from bayeszoo.zoo import examples
from bayeszoo.zoo.registry import model_names
from bayeszoo.zoo.sections import Section

SLOW_TO_SOLVE = ("bnn", "gp", "hlda")


@pytest.mark.parametrize(
    "model",
    [pytest.param(m, marks=[pytest.mark.slow] * (m in SLOW_TO_SOLVE)) for m in model_names()],
)
def test_every_model_fits_80_columns_and_opens_with_a_table(cli, monkeypatch, model):
    monkeypatch.setenv("COLUMNS", "80")
    status, out, _ = cli("exact", model, "--seed", 1)
    assert status == 0
    assert max(map(len, out.splitlines())) <= 80
    assert out.splitlines()[1] == ""
    assert out.count("Prior") <= 1
    assert not re.search(r"\.\d{10}", out)


def test_the_catalogue_fits_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, cli("list")[1].splitlines())) <= 80


def test_a_narrow_table_loses_no_cell_and_a_piped_one_keeps_its_rows(monkeypatch):
    rows = [{"name": f"row{r}", **{f"c{c}": 100 * r + c for c in range(30)}} for r in (1, 2)]
    monkeypatch.setenv("COLUMNS", "40")
    lines = render([Section("wide", "Wide", rows)]).splitlines()
    assert max(map(len, lines)) <= 40
    second = [int(n) for line in lines if line.startswith("row2") for n in line.split()[1:]]
    assert second == list(range(200, 230))
    monkeypatch.setattr("bayeszoo.report.terminal._screen", lambda: 0)
    assert len(render([Section("wide", "Wide", rows)]).splitlines()) == 4


def test_what_was_asked_stands_above_the_posterior():
    sections = [Section("a", "Aside", [{"x": 1}]), Section("b", "Asked", [{"x": 1}], finding="So.")]
    text = repr(ExactResult(bz.Coin(heads=8, tails=2), sections=sections))
    assert text.index("Asked") < text.index("Exact posterior") < text.index("Aside")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("beta(2, 2)", "~ beta(2, 2)"),
        ("normal(0.123456, 1000.5)", "~ normal(0.123456, 1000.5)"),
        ("normal(17.5238095238, 474.525648573)", "~ normal(≈17.5, ≈475)"),
        ("normal(1000000.52381, 0.123456789)", "~ normal(≈1000000.52, ≈0.123)"),
        ("normal(-1234.56789, 4745.25648573)", "~ normal(≈-1235, ≈4745)"),
        ("exponential(1.00740572531e-09)", "~ exponential(≈1.01e-09)"),
        ("rbf(x1.23456789=lognormal(2.3406796, 1))", "~ rbf(x1.23456789=lognormal(≈2.34, 1))"),
        ("23.34861111111111", "≈ 23.3"),
        ("-25..25", "= -25..25"),
    ],
)
def test_only_a_rounded_prior_is_marked_as_rounded(text, shown):
    assert stated("w", text, 3) == f"w {shown}"


def test_a_rounded_prior_does_not_paste_back_unnoticed():
    with pytest.raises(bz.InputError, match="rounded for show"):
        parse_prior("normal(0, ≈2.77)", {"normal": ("mean", "sd")})


def test_many_priors_are_counted_and_no_variable_is_lost():
    priors = {f"w[{i}]": "flat" for i in range(100)} | {"sigma": "jeffreys"}
    assert in_brief(priors, 12)[-2:] == ["sigma ~ jeffreys", "and 97 more"]


@pytest.mark.parametrize("model", ["linear", "logistic", "mixture"])
def test_the_exact_priors_are_options_that_give_the_same_answer(cli, cli_json, model):
    out = cli("exact", model, "--show-priors")[1]
    assert "≈" not in out
    words = shlex.split(out.partition("as options:")[2].replace("\\\n", ""))
    assert len(words) >= 6
    assert cli_json("exact", model, *words)["quantities"] == cli_json("exact", model)["quantities"]


def test_python_names_no_flag():
    page = bz.Linear.example()._repr_html_()
    assert "~ normal(0, ≈2.77)" in page
    assert ".priors" in page
    assert "--" not in page


def test_examples_are_copied_with_their_credit_and_overwrite_nothing(cli, cli_json, tmp_path):
    (tmp_path / "irises.csv").write_text("mine")
    (tmp_path / "asia.bif").symlink_to(tmp_path / "nowhere")
    (tmp_path / "banks.csv").mkdir()
    status, _, err = cli("examples", tmp_path)
    assert status == 0
    assert "Kept your own asia.bif, banks.csv and irises.csv" in err
    assert (tmp_path / "irises.csv").read_text() == "mine"
    assert not (tmp_path / "nowhere").exists()
    again = cli_json("examples", tmp_path)["files"]
    assert len(again) == len(examples.files())
    assert again["stackloss.csv"]["outcome"] == "already there"
    assert [name for name, file in again.items() if not file["description"]] == []


def test_examples_make_their_folder_but_refuse_a_file(cli, tmp_path):
    assert cli("examples", tmp_path / "a" / "b")[0] == 0
    status, _, err = cli("examples", tmp_path / "a" / "b" / "asia.bif")
    assert (status, "it is a file" in err) == (2, True)
