"""A/B tests, against sums and closed forms that share nothing with the quadrature."""

import itertools
import json
import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayeszoo as bz
from bayeszoo.analytic.solvers.distributions.closed_forms import Beta, Gamma
from bayeszoo.query.ridges import contest
from bayeszoo.zoo.command import command_for

TEST = {"A": (40, 1000), "B": (56, 1000)}
ARMS = "--arm", "A=40/1000", "--arm", "B=56/1000"


def beats(a, b, c, d):
    """P(Beta(c, d) > Beta(a, b)) for a whole c, as a finite sum."""
    a, b, d = map(mpmath.mpf, (a, b, d))
    term, total = mpmath.beta(a, b + d) / mpmath.beta(a, b), 0
    for i in range(c):
        total, term = total + term, term * (a + i) * (d + i) / ((a + b + d + i) * (i + 1))
    return total


def test_forty_against_fifty_six(cli_json):
    facts = cli_json("exact", "coin", *ARMS, "--query", "theta[B] > theta[A]")
    assert facts["queries"][0]["probability"] == pytest.approx(0.952313, abs=5e-7)
    assert facts["arms"][1]["probability_best"] == pytest.approx(0.952313, abs=5e-7)
    assert facts["arms"][1]["expected_loss"] == pytest.approx(0.000190841, abs=5e-10)
    assert facts["lifts"][0]["lift"] == pytest.approx(0.423578, abs=5e-7)
    assert facts["posterior"] == {"theta[A]": "Beta(41, 961)", "theta[B]": "Beta(57, 945)"}


@pytest.mark.parametrize(("a", "b"), [*itertools.product([0.01, 1, 41, 1e8], [0.5, 961, 1e9])])
@pytest.mark.parametrize(("c", "d"), [(1, 0.01), (3, 1e9), (57, 945), (400, 0.5)])
def test_two_betas_keep_their_digits(a, b, c, d):
    with mpmath.workdps(60):
        chance, a, d = beats(a, b, c, d), mpmath.mpf(a), mpmath.mpf(d)
        loss = c / (c + d) * beats(a, b, c + 1, d) - a / (a + b) * beats(a + 1, b, c, d)
    chances, losses = contest([Beta(float(a), b), Beta(c, float(d))])
    assert chances[1] == pytest.approx(float(chance), rel=1e-9, abs=1e-280)
    assert losses[0] == pytest.approx(float(loss), rel=1e-8, abs=1e-280)


@pytest.mark.parametrize(("a", "b"), [*itertools.combinations([1e-3, 0.5, 41, 1e6, 1e9], 2)])
@pytest.mark.parametrize("score", [0, -3, 25])
def test_two_gammas_keep_their_digits(a, b, score):
    rate = b / a * math.exp(np.clip(score * math.sqrt(1 / a + 1 / b), -30, 30))
    chances = contest([Gamma(a, 1.0), Gamma(b, rate)], lowest=True)[0]
    share = 1 / (1 + rate)
    expected = special.betainc(a, b, share) if rate > 1 else special.betaincc(b, a, rate * share)
    assert chances[0] == pytest.approx(expected, rel=1e-8, abs=1e-280)


@pytest.mark.parametrize("count", [5, 200])
def test_many_arms_against_the_race_of_exponentials(count):
    exposures = np.geomspace(1, 1e4, count)
    posterior = bz.Poisson.arms({i: (0, t) for i, t in enumerate(exposures)}).exact()
    rates, found = exposures + 0.001, posterior.ranking(best="lowest")
    assert found.probability_best.tolist() == pytest.approx(rates / rates.sum(), rel=1e-10)
    assert found.expected_loss.tolist() == pytest.approx(1 / rates - 1 / rates.sum(), rel=1e-10)


def test_like_arms_share_the_chance():
    found = bz.Coin.arms(dict.fromkeys(range(60), (0, 0))).exact().ranking()
    assert found.probability_best.tolist() == pytest.approx([1 / 60] * 60, rel=1e-10)
    assert found.expected_loss.tolist() == pytest.approx([60 / 61 - 0.5] * 60, rel=1e-10)


def test_a_lift_of_rates_is_a_beta_prime():
    test = bz.Poisson.arms({"new page": (21, 290), "old page": (12, 300)}, "gamma(1, 1)")
    row = test.exact().lifts(level=0.9).loc["new page"]
    shares = special.betaincinv(22, 13, [0.5, 0.05, 0.95])
    assert row.baseline == "old page"
    assert row.lift == pytest.approx(22 / 291 * 301 / 12 - 1)
    expected = shares / (1 - shares) * 301 / 291 - 1
    assert [row["median"], row.lower, row.upper] == pytest.approx(expected, rel=1e-8)


def test_a_baseline_with_no_successes_leaves_no_mean_lift(cli_json):
    facts = cli_json("exact", "coin", "--arm", "A=0/50", "--arm", "B=4/50")
    assert facts["lifts"][0]["lift"] is None and facts["lifts"][0]["median"] > 0
    assert "fewer than 5 of one outcome in A and B" in " ".join(facts["notes"])


def test_rows_counts_and_totals_agree():
    tallies = pd.DataFrame({"g": [*"AABB"], "won": ["yes", "no"] * 2, "k": [40, 960, 56, 944]})
    totals = pd.DataFrame({"g": [*"BAB"], "won": [50, 40, 6], "of": [900, 1000, 100]})
    rows = tallies.loc[tallies.index.repeat(tallies.k), ["g", "won"]]
    for test in (
        bz.Coin.read(rows, by="g", chunk_rows=300),
        bz.Coin.read(tallies, "won", by="g", count_column="k"),
        bz.Coin.read(totals, "won", by="g", trials_column="of"),
    ):
        assert test.exact().closed_form == bz.Coin.arms(TEST).exact().closed_form
        evidence = special.betaln(41, 961) + special.betaln(57, 945)
        assert test.exact().log_evidence == pytest.approx(evidence)


def test_updates_and_merges_take_new_arms(cli, cli_json, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"g": [*"BABCA"], "k": [3, 0, 5, 2, 7], "t": [1.5, 2, 4, 0.5, 3]})
    rows[:3].to_csv("a.csv", index=False)
    rows[3:].to_csv("b.csv", index=False)
    cli_json("exact", "poisson", "a.csv", "--column=k", "--exposure=t", "--by=g", "-o", "a.json")
    cli_json("exact", "poisson", "b.csv", "--like", "a.json", "-o", "b.json")
    alone = {g: bz.Poisson(part.k, exposure=part.t).exact() for g, part in rows.groupby("g")}
    for facts in (cli_json("update", "a.json", "b.csv"), cli_json("merge", "b.json", "a.json")):
        assert facts["posterior"] == {f"rate[{g}]": p.closed_form["rate"] for g, p in alone.items()}
        assert facts["log_evidence"] == pytest.approx(sum(p.log_evidence for p in alone.values()))
    typed = cli_json("update", "a.json", "--arm", "C=2/0.5", "--arm", "A=7/3")
    assert typed["posterior"] == facts["posterior"]


def test_a_saved_test_must_add_up(tmp_path):
    bz.Coin.arms(TEST).save(path := tmp_path / "fit.json")
    assert bz.load(path).exact().ranking().equals(bz.Coin.arms(TEST).exact().ranking())
    fit = json.loads(path.read_text().replace("56.0", "57.0"))
    path.write_text(json.dumps({key: part for key, part in fit.items() if key != "checksum"}))
    with pytest.raises(bz.InputError, match="do not add up"):
        bz.load(path)


def test_the_finding_is_in_words():
    test = bz.Coin.arms(TEST)
    higher, lower = (command_for(test).sections(test, o)[0] for o in ({}, {"best": "lowest"}))
    assert higher.finding.startswith("The chance that B has a higher rate than A is 95.2%.")
    assert "between 5.62% lower and 108% higher" in higher.finding
    assert "choosing B gives up 0.0191 percentage points" in higher.finding
    assert lower.finding.startswith("The chance that A has a lower rate than B is 95.2%.")
    assert higher.caution is None


@pytest.mark.parametrize("counts", [TEST, {"A": (0, 0), "B": (0, 10), "C": (10**9, 10**9)}])
def test_the_picture(counts):
    assert len(bz.Coin.arms(counts, "beta(0.5, 0.5)").plot().axes) >= len(counts)


def test_flips_in_order(cli_json):
    facts = cli_json("exact", "coin", "--flips", "HTTHH", "--running")
    assert [row["mean"] for row in facts["running"]] == pytest.approx([2 / 3, 0.5, 0.4, 0.5, 4 / 7])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("coin --arm A=3/2", "Arm A: There cannot be 3 heads in 2"),
        ("coin --arm A=1.5/2", "whole number"),
        ("coin --arm A=3", "such as A=40/1000"),
        ("coin --arm A=1/2 --arm A=1/3", "given twice"),
        ("coin --arm A=1/2 --heads 1", "not both"),
        ("coin --flips HT --tails 1", "not both"),
        ("coin --arm A=1/2 --running", "one coin"),
        ("coin --arm A=1/2 --best most", "highest or lowest"),
        ("coin --arm A=1/2 --baseline C", "No arm 'C'"),
        ("coin --best lowest", "split into arms"),
        ("coin --by g", "needs a file"),
        ("poisson --arm A=1/0", "must be a positive number"),
        ("poisson --arm A=-1/3", "events must"),
        ("poisson --counts 1,2.5", "not a count"),
        ("poisson --counts 1,2 --exposures 1,-1", "must be positive"),
    ],
)
def test_mistakes_are_named(cli, words, message):
    status, _, err = cli("exact", *words.split())
    assert status == 2 and message in err


def test_arms_do_not_merge_with_one_coin():
    for pair in itertools.permutations([bz.Coin.arms(TEST), bz.Coin(1, 2)]):
        with pytest.raises(bz.InputError, match="split into arms"):
            bz.merge(*pair)
