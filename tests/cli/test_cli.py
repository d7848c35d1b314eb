import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayeszoo as bz
from support.paths import ROOT

MODELS = ROOT / "models"


def without_progress(err):
    return [line for line in err.splitlines() if not re.search(r": \d+ s(, \d+%)?$", line)]


def test_exact_json(cli_json):
    result = cli_json("exact", "coin", "--heads", 8, "--tails", 2, "--prior", "beta(2,2)", "--hdi")
    theta = result["quantities"]["theta"]
    assert result["prior"] == {"theta": "beta(2, 2)"}
    assert (result["method"], result["error"], result["n"]) == ("closed form", None, 10)
    assert (theta["mean"], theta["map"], theta["mle"]) == (10 / 14, 0.75, 0.8)
    assert len(theta["hdi"]) == 1


def test_what_does_not_exist_is_null(cli_json):
    result = cli_json("exact", "coin", "--heads", 0, "--tails", 0)
    assert result["quantities"]["theta"]["map"] is result["quantities"]["theta"]["mle"] is None
    assert len(result["notes"]) == 2


def test_the_example_is_announced_and_options_apply_to_it(cli):
    status, out, err = cli("exact", "coin", "--prior", "beta(5,5)")
    assert status == 0
    assert "beta(5, 5)" in out
    assert "example" in err


def test_options_may_come_before_the_model(cli):
    assert cli("exact", "--json", "coin") == cli("exact", "coin", "--json")


def test_quantities_narrow_the_table(cli_json):
    result = cli_json("exact", "die", "--counts", "3,0,5", "--quantities", "theta[3],theta[1]")
    assert list(result["quantities"]) == ["theta[3]", "theta[1]"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("exact con", "Did you mean 'coin'"),
        ("exact coin --heads 8", "--tails"),
        ("exact coin --heads -1 --tails 2", "at least 0"),
        ("exact coin --heads x --tails 2", "--heads"),
        ("exact coin --heads 1 --heads 2 --tails 2", "more than once"),
        ("exact coin absent.csv", "absent.csv"),
        ("exact coin absent.csv --heads 1 --tails 1", "not both"),
        ("exact coin --column flip", "needs a file"),
        ("exact coin --prior beta(2)", "beta(a, b)"),
        ("exact coin --bogus", "--bogus"),
        ("exact die --counts 3,x", "'x'"),
        ("exact die --counts 3,4 --quantities thta", "Did you mean 'theta'"),
        ("exact die --counts 3,4 --level 95", "between 0 and 1"),
        ("exact die --counts 3,4 -o absent/fit.json", "no folder"),
        ("sample die --counts 3,4 --seed 1 --engine gibbs", "No engine"),
        ("sample die --counts 3,4 --seed 1 --draws 0", "draws"),
        ("sample die --counts 3,4 --seed 1 --draws 99999999999", "at most"),
        ("sample die --counts 3,4 --seed -1", "seed"),
        ("compare die --counts 3,4 --seed 1 --resolution 0", "resolution"),
        ("check coin", "--from"),
        ("predict absent.json", "absent.json"),
        ("merge", "FITS"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(cli, command, words):
    status, out, err = cli(*command.split())
    assert (status, out) == (2, "")
    assert err.count("\n") == 1
    assert words in err


def test_a_failure_of_ours_is_status_4(cli, monkeypatch):
    monkeypatch.delenv("BAYESZOO_DEBUG", raising=False)
    monkeypatch.setattr("bayeszoo.zoo.counts.coin.Coin.solve", lambda self: 1 / 0)
    status, _, err = cli("exact", "coin")
    assert status == 4
    assert "ZeroDivisionError" in err
    assert "Traceback" not in err


def test_the_printed_seed_repeats_the_run(cli):
    command = ("sample", "coin", "--engine", "laplace", "--json")
    _, out, err = cli(*command)
    seed = re.search(r"--seed (\d+)", err)[1]
    assert (
        json.loads(cli(*command, "--seed", seed)[1])["quantities"] == json.loads(out)["quantities"]
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [("--heads 0 --tails 10", 1), ("--heads 500 --tails 500", 0), ("--draws 10", 3)],
)
def test_only_strict_turns_a_verdict_into_a_status(cli, options, status):
    command = ("compare", "coin", "--engine", "laplace", "--seed", 1, *options.split())
    assert cli(*command)[0] == 0
    assert cli(*command, "--strict")[0] == status


def test_users_text_cannot_steer_the_terminal(cli):
    from bayeszoo.report.terminal import render
    from bayeszoo.zoo.sections import Section

    assert "[red]a[/red]" in cli("exact", "die", "--counts", "1,2", "--faces", "[red]a[/red],b")[1]
    assert "\x1b" not in cli("exact", "coin", "\x1b[2Jabsent.csv")[2]
    assert "\x1b" not in render([Section("key", "\x1b[2J", [{"\x1b[1m": "\x1b]0;title\x07"}])])


def test_enough_digits_are_shown_for_a_narrow_posterior(cli):
    out = cli("exact", "coin", "--heads", 10**14 + 10**8, "--tails", 10**14)[1]
    assert "0.50000025" in out


def test_fit_update_merge_and_predict(cli, cli_json, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("vote\nred\nblue\nred\n")
    Path("b.csv").write_text("vote\nblue\nblue\n")
    assert cli("exact", "coin", "a.csv", "--success", "red", "-o", "a.json")[0] == 0
    assert cli("exact", "coin", "b.csv", "--like", "a.json", "-o", "b.json")[0] == 0
    before = Path("a.json").read_bytes()
    updated, merged = cli_json("update", "a.json", "b.csv"), cli_json("merge", "a.json", "b.json")
    assert updated == merged
    assert merged["quantities"]["theta"]["mle"] == 2 / 5
    assert Path("a.json").read_bytes() == before
    assert cli("predict", "a.json")[1].splitlines()[0] == "heads,probability"
    assert cli_json("predict", "a.json")["predictions"][1]["probability"] == pytest.approx(3 / 5)
    assert cli("merge", "a.json", "./a.json")[0] == 2
    assert cli("exact", "coin", "b.csv", "--like", "a.json", "--prior", "beta(2,2)")[0] == 2
    assert cli("exact", "coin", "a.csv", "--success", "red", "-o", "a.csv")[0] == 2


def test_past_the_exact_size_compare_gives_diagnostics_and_no_verdict(cli, tmp_path):
    irises = bz.Logistic.bundled.path
    command = (
        "compare",
        "mixture",
        irises,
        "--columns",
        "petal_length,petal_width",
        "--draws",
        50,
        "--seed",
        1,
    )
    status, out, _ = cli(*command, "--strict")
    assert status == 3
    assert "no exact answer" in out
    assert "R-hat" in out
    assert "Verdict" not in out


def test_predictions_line_up_with_a_file_of_one_column(cli, cli_json, tmp_path):
    (tmp_path / "new.csv").write_text("air_flow\n50\n\n70\n")
    cli("exact", "linear", "--formula", "stack_loss ~ air_flow", "-o", tmp_path / "fit.json")
    command = ("predict", tmp_path / "fit.json", tmp_path / "new.csv")
    rows = cli_json(*command)["predictions"]
    assert [row["mean"] is None for row in rows] == [False, True, False]


def test_counts_update_a_fit(cli, cli_json, tmp_path):
    assert cli("exact", "coin", "-o", tmp_path / "coin.json")[0] == 0
    assert (
        cli_json("update", tmp_path / "coin.json", "--heads", 8, "--tails", 2)["quantities"][
            "theta"
        ]["map"]
        == 17 / 22
    )
    assert cli("exact", "die", "-o", tmp_path / "die.json")[0] == 0
    assert cli_json("update", tmp_path / "die.json", "--counts", "1,0,0,3")["n"] == 560


def test_an_approximation_is_marked_in_json(cli_json):
    assert cli_json("exact", "logistic", "--laplace")["approximate"] is True
    assert cli_json("exact", "logistic")["approximate"] is False


def test_no_option_overwrites_an_input(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS.parent / "tests/cases/base.bif", "flu.bif")
    Path("cases.csv").write_text("Fever\nyes\n")
    for options in ("--write-bif flu.bif", "--cases cases.csv -o cases.csv", "-o a --write-bif a"):
        assert cli("exact", "network", "flu.bif", *options.split())[0] == 2
    assert Path("cases.csv").read_text() == "Fever\nyes\n"


def test_list_names_every_engine_that_a_model_offers(cli_json):
    listed = cli_json("list")
    assert {e for model in listed["models"].values() for e in model["engines"]} <= {
        *listed["engines"]
    }


def test_a_healthy_run_is_calm():
    command = ["compare", "die", "--counts", "3,0,5", "--prior", "dirichlet(2)", "--seed", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "bayeszoo", *command], capture_output=True, text=True
    )
    assert (done.returncode, without_progress(done.stderr)) == (0, [])
    for words in (
        "R-hat",
        "bulk ESS",
        "tail ESS",
        "MCSE",
        "Divergences",
        "E-BFMI",
        "Verdict: agrees",
    ):
        assert words in done.stdout


def test_a_script_samples_the_model_in_that_very_file(tmp_path):
    script = Path(shutil.copy(MODELS / "coin.py", tmp_path / "mine.py"))
    script.write_text(script.read_text().replace("alpha=a", "alpha=a + 1e6"))
    command = [sys.executable, script, "--seed", "1", "--draws", "100", "--chains", "1", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["quantities"]["theta"]["mean"] > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("name", ["die", "linear", "logistic", "network"])
def test_each_script_prints_arvizs_summary(name):
    command = [sys.executable, MODELS / f"{name}.py", "--seed", "1", "--draws", "200"]
    assert "R-hat" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
