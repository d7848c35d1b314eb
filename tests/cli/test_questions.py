"""`--derive` and `--query`, on each verb that takes them."""

import pytest
from scipy import special

ASKED = "--derive", "odds=theta/(1-theta)", "--query", "odds > 1 ∧ ~(theta > 1)"
CHANCE = special.betaincc(10, 4, 0.5)  # the example's posterior is Beta(10, 4)


def test_a_row_and_a_probability(cli_json):
    facts = cli_json("exact", "coin", *ASKED, "--hdi", "--quantities", "odds")
    assert list(facts["quantities"]) == ["odds"] and facts["error"] is None
    row = facts["quantities"]["odds"]
    assert [row["mean"], row["map"], row["mle"]] == pytest.approx([10 / 3, 3, 4])
    assert row["hdi"][0][0] < row["lower"]
    assert facts["queries"] == [{"expression": ASKED[-1], "probability": pytest.approx(CHANCE)}]


def test_a_saved_fit(cli, cli_json, tmp_path):
    fit, plot = tmp_path / "fit.json", tmp_path / "odds.png"
    first = cli_json("exact", "coin", *ASKED, "-o", fit)
    assert cli_json("exact", fit, *ASKED, "--plot", plot) == first and plot.exists()
    more = cli_json("update", fit, "--flips", "HH", *ASKED)
    assert more["quantities"]["odds"]["mean"] == pytest.approx(4)
    assert cli("exact", fit, "--prior", "beta(1,1)")[0] == 2


def test_an_answer_from_draws_says_so(cli_json):
    text = "theta[round yellow] / theta[round green]"
    facts = cli_json("exact", "die", "--derive", f"ratio={text}", "--query", "ratio > 3")
    (query,), (derived,) = facts["queries"], facts["derived"]
    assert abs(query["probability"] - special.betaincc(316, 109, 0.75)) < 4 * query["error"]
    share = special.betaincinv(316, 109, 0.975)
    off = facts["quantities"]["ratio"]["upper"] - share / (1 - share)
    assert abs(off) < 4 * derived["interval_error"] < 0.01
    assert facts["error"] == derived["error"] == 0.001


def test_an_error_too_small_to_see_is_not_repeated(cli_json):
    facts = cli_json("exact", "linear", "--derive", "gap=w[water_temp] - w[air_flow]")
    assert list(facts["derived"][0]) == ["quantity", "expression", "median", "method"]
    assert 0 < facts["quantities"]["gap"]["error"] < 1e-6


def test_a_network_mixes_its_own_queries_with_those_of_derived_names(cli_json):
    queries = "--query", "lung ∧ tub", "--query", "ills = 2"
    facts = cli_json("exact", "network", "--derive", "ills=lung+tub", *queries)
    own, other = (row["probability"] for row in facts["queries"])
    assert own == pytest.approx(other) and 0 < own < 0.01


@pytest.mark.slow
def test_beside_a_sampler(cli, cli_json):
    sampled = cli_json("sample", "coin", *ASKED, "--derive", "twice=2*theta", "--seed", 1)
    (query,), rows = sampled["queries"], sampled["quantities"]
    assert abs(query["probability"] - CHANCE) < 4 * query["error"] < 0.05
    assert rows["twice"]["mean"] == pytest.approx(2 * rows["theta"]["mean"])
    assert rows["odds"]["mean"] is None  # draws cannot show that it has one
    compared = cli_json("compare", "coin", *ASKED, "--seed", 1)
    assert compared["quantities"]["odds"]["mean"] == pytest.approx(10 / 3)
    assert compared["queries"][0]["probability"] == pytest.approx(CHANCE)


@pytest.mark.parametrize("verb", ["exact", "sample", "compare"])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--derive theta", "NAME=EXPRESSION"),
        ("--derive a=theta --derive a=2*theta", "derived twice"),
        ("--query thetta>0", "Did you mean 'theta'"),
    ],
)
def test_a_slip_does_not_wait_for_a_sampler(cli, verb, words, message):
    status, _, err = cli(verb, "coin", *words.split())
    assert status == 2 and message in err and "Using --seed" not in err
