"""The page for a colleague: that its words are true, and that it stands alone."""

import html
import math
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.report.exact import ExactResult
from bayeszoo.report.opening import Opening
from bayeszoo.zoo.registry import model_class, model_names
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.wording import chance, figure, share

FLAT = {"prior": "flat", "noise": "jeffreys"}
NUMBER = r"(-?[\d,]+\.?\d*)"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(4)
    x, z, g = rng.normal(50, 4, 300), rng.uniform(1, 9, 300), rng.choice(["a", "b"], 300)
    line = 0.5 * x - z + (g == "b") * (0.4 * x - 17)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": line + rng.normal(size=300)}).assign(
        count=rng.poisson(z * np.where(g == "b", 3.0, 1.0)),
        bought=np.where(rng.random(300) < np.where(g == "b", 0.25, 0.6), "yes", "no"),
    )


def findings(model, **asked):
    return Opening(ExactResult(model, **asked), ()).findings


def said(model, pattern):
    """The figure at the # of the one finding that has these words."""
    parts = map(re.escape, pattern.split("#"))
    found = re.findall(NUMBER.join(parts), " ".join(findings(model)))
    assert len(found) == 1, findings(model)
    decimals = len(found[0].partition(".")[2])
    return pytest.approx(float(found[0].replace(",", "")), abs=0.51 * 10**-decimals)


def predicted(model, **columns):
    return model.exact().predict(pd.DataFrame(columns))["mean"].to_numpy()


def text_of(path):
    body = re.sub(r"<style>.*?</style>", "", path.read_text("utf-8"), flags=re.S)
    return html.unescape(re.sub(r"<[^>]+>", " ", body.partition("<body>")[2])).strip()


@pytest.mark.parametrize(
    ("formula", "words", "contrast"),
    [
        ("y ~ h / x", "“q” rather than “p”, where x is at its mean", [-1, 1, 0]),
        ("y ~ h * x", "“q” rather than “p”, where x is at its mean", [-1, 1, 0]),
        (
            "y ~ S(h) / x",
            "“q” rather than the average of its levels, where x is at its mean",
            [-1 / 3, 2 / 3, -1 / 3],
        ),
        ("y ~ 0 + S(h) * x", "h is “r”, where x is at its mean", [0, 0, 1]),
        ("y ~ 0 + h * x", "h is “r”, where x is at its mean", [0, 0, 1]),
    ],
)
def test_a_difference_at_the_mean_does_not_depend_on_the_coding(rows, formula, words, contrast):
    h = np.resize(["p", "q", "r"], len(rows))
    model = bz.Linear(formula, rows.assign(h=h, y=rows["y"] + 6 * (h == "q")), **FLAT)
    levels = predicted(model, x=[rows["x"].mean()] * 3, h=list("pqr"))
    assert levels @ contrast == said(model, f"{words}, the expected y is about # ")


def test_an_interaction_is_worded_as_the_predictions_have_it(rows):
    model, mean = bz.Linear("y ~ x * g", rows, **FLAT), rows["x"].mean()
    a, b, a_next, b_next = predicted(model, x=[mean, mean, mean + 1, mean + 1], g=list("abab"))
    assert a_next - a == said(model, "unit of x, where g is “a”, the expected y is about # higher")
    assert b - a == said(model, "“a”, where x is at its mean, the expected y is about # higher")
    assert b_next - b - (a_next - a) == said(model, "each extra unit of x is itself about # higher")


def test_a_saved_fit_says_where_an_interactions_weight_holds(rows, tmp_path):
    bz.Linear("y ~ x * g", rows, **FLAT).save(tmp_path / "fit.json")
    model = bz.load(tmp_path / "fit.json")
    a, b = predicted(model, x=[0, 0], g=["a", "b"])
    assert a - b == said(model, "where x is 0, the expected y is about # lower")


def test_nested_slopes_are_each_levels_own(rows):
    model = bz.Linear("y ~ g / x", rows, **FLAT)
    start, end = predicted(model, x=[0, 1], g=["b", "b"])
    assert end - start == said(model, "unit of x, where g is “b”, the expected y is about #")


@pytest.mark.parametrize("log", ["log", "log2", "log10"])
def test_logarithms_of_any_base_give_the_same_percentage(rows, log):
    slope = np.polyfit(np.log(rows["z"]), np.log(rows["y"]), 1)[0]
    model = bz.Linear(f"{log}(y) ~ {log}(z)", rows, **FLAT)
    assert 100 * (1 - 2**slope) == said(model, "doubling of z, the typical y is about #% lower")


def test_a_rate_ratio_is_per_unit_of_exposure(rows):
    totals = rows.groupby("g")[["count", "z"]].sum()
    rates = totals["count"] / totals["z"]
    model = bz.GLM("count ~ g + offset(log(z))", rows, family="poisson", prior="flat")
    words = "“a”, the rate of count per unit of z is about # times as high"
    skew = stats.f.median(*2 * totals["count"][["b", "a"]])  # of a ratio of two Gammas
    assert skew * rates["b"] / rates["a"] == said(model, words)


def test_an_odds_ratio_is_called_one(rows):
    cells = pd.crosstab(rows["g"], rows["bought"])
    odds = cells["yes"] / cells["no"]
    model = bz.Logistic("bought ~ g", rows, prior="flat")
    (lower,) = re.findall(
        r"odds that bought is “yes” are about ([\d.]+)% lower", findings(model)[0]
    )
    assert float(lower) == pytest.approx(100 * (1 - odds["b"] / odds["a"]), abs=1)


def test_a_step_is_chosen_that_shows_in_the_ratio(rows):
    model = bz.GLM("count ~ pay", rows.assign(pay=1000 * rows["z"]), family="poisson")
    w = model.exact().summary().loc["w[pay]", "mean"]
    assert 100 * math.expm1(1000 * w) == said(model, "1,000 of pay, the expected count is about #%")


@pytest.mark.parametrize("formula", ["y ~ x + I(x**2)", "y ~ poly(x, 2)", "y ~ x + offset(x)"])
def test_no_weight_of_a_curve_is_called_an_effect(rows, formula):
    words = " ".join(findings(bz.Linear(formula, rows)))
    assert "No single figure" in words
    assert "extra unit" not in words


def test_an_interval_across_0_takes_no_side():
    model = bz.Linear("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [3, 1, 5, 2, 2, 4]})
    higher = model.exact().probability("w[x] > 0")
    assert 0.05 < higher < 0.95
    assert "could be higher or lower" in findings(model)[0]
    assert findings(model)[0].endswith(f" is {chance(max(higher, 1 - higher))}.")


def test_a_headline_holds_its_own_conditions(rows):
    assert "with the other predictors the same" in findings(bz.Linear("y ~ x + z", rows))[0]
    assert "other predictors" not in findings(bz.Linear("y ~ x", rows))[0]
    assert findings(bz.Network.example())[0].startswith("Given xray = yes and dysp = yes")


def test_a_pick_of_many_weights_keeps_the_first_term_and_owns_up(rows):
    many = rows.assign(shop=[f"s{i % 9}" for i in range(300)])
    model = bz.Linear("y ~ bought + shop", many.assign(y=many["y"] + 30 * (many["shop"] == "s0")))
    opening = Opening(ExactResult(model), ())
    assert opening.findings[0].startswith("Where bought is")
    assert "6 of 9 weights" in opening.cautions[0]


def test_the_level_and_the_quantities_are_followed(rows):
    (only,) = findings(bz.Linear("y ~ x + z", rows), quantities=["w[z]"], level=0.5)
    assert "unit of z" in only
    assert "(50% interval" in only
    assert "w[Intercept]" in findings(bz.Linear("y ~ x", rows), quantities=["w[Intercept]"])[0]


def test_doubts_stand_at_the_top():
    def cautions(model):
        return " ".join(Opening(ExactResult(model), ()).cautions)

    assert "no data" in cautions(bz.Coin())
    assert "at odds" in cautions(bz.Coin(heads=1, tails=300, prior="beta(200, 1)"))
    rows = {"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}
    assert "unknown amount" in cautions(bz.Logistic("y ~ x", rows, laplace=True))
    assert cautions(bz.Coin(heads=8, tails=2)) == ""


def test_a_stop_in_a_label_does_not_end_the_headline():
    first = "The chance that the best of all the arms is “St. Louis” is 3%."
    section = Section("asked", "Asked", [], finding=f"{first} So it goes.")
    assert Opening(ExactResult(bz.Coin()), [section]).headline == (first, "So it goes.")


def test_rounding_never_claims_certainty():
    assert [share(x, 0.2) for x in (0.9997, 1 - 1e-9, 0.5)] == ["99.97%", "nearly 100%", "50%"]
    assert (chance(1.0), chance(0.9996), chance(0.0)) == ("over 99.9%",) * 2 + ("under 0.1%",)
    assert figure(1234567.891, 0.5) == "1,234,567.89"


def test_a_row_asks_for_no_marginal_that_it_does_not_need(monkeypatch):
    model = bz.Coin(heads=8, tails=2)
    row = model.exact().describe(model.quantities[0])
    monkeypatch.setattr(model.exact(), "describe", lambda *_: row)
    monkeypatch.setattr(model.exact(), "marginal", None)
    assert ExactResult(model).rows["theta"]["mean"] == row["mean"]


def test_an_ab_test_opens_with_the_winner_and_imports_no_pymc(tmp_path):
    page = tmp_path / "page.html"
    words = ["exact", "coin", "--arm", "A=40/1000", "--arm", "B=56/1000", "--report", str(page)]
    code = (
        f"import sys; from bayeszoo.cli.main import run; assert run({words!r}) == 0\n"
        "assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert text_of(page).startswith("The chance that B has a higher rate than A is 95.2%.")
    addresses = re.findall(r'(?:src|srcset|href)="(.{5})', page.read_text("utf-8"))
    assert set(addresses) == {"data:"}


def test_python_takes_questions_and_rivals_and_labels_stay_text(rows, tmp_path):
    label, page = '<script>$x$ & "q"', tmp_path / "page.html"
    rows = rows.head(60).replace({"g": {"b": label}})
    bz.Linear("y ~ g + z", rows).report(
        page,
        derive={"twice": "2 * w[z]"},
        queries="twice < 0",
        against=bz.Linear("y ~ 1", rows),
    )
    text = text_of(page)
    assert text.startswith("The estimate of twice, which is 2 * w[z], is about -")
    assert f"“{label}”" in text
    assert "<script" not in page.read_text("utf-8")
    assert "could not be drawn" not in text
    titles = re.findall("<h2>(.*)</h2>", page.read_text("utf-8"))
    assert [title.split()[0] for title in titles] == [
        "The",
        "Pictures",
        "Which",
        "Does",
        "What",
        "How",
    ]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"against": "y ~ 1"}, "takes models"),
        ({"derive": "a=theta"}, "must be a dict"),
        ({"sensitivty": True}, "sensitivity"),
        ({"level": 95}, "level"),
    ],
)
def test_a_slip_writes_nothing(tmp_path, asked, message):
    with pytest.raises(bz.InputError, match=message):
        bz.Coin(heads=1).report(tmp_path / "page.html", **asked)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", model_names())
def test_every_model_has_a_page(cli, tmp_path, name):
    page = tmp_path / "page.html"
    status, _, err = cli("exact", name, "--report", page)
    assert status == 0, err
    assert "<img" in page.read_text("utf-8")
    assert not re.search(r"could not be drawn|\bnan\b|undefined|None", text_of(page))


@pytest.mark.parametrize("name", [n for n in model_names() if n not in ("bnn", "hlda", "lda")])
def test_a_saved_fit_has_the_same_words(name, tmp_path):
    model = model_class(name).example()
    model.save(tmp_path / "fit.json")
    loaded = findings(bz.load(tmp_path / "fit.json"))
    assert len(loaded) == len(findings(model))
    assert loaded == findings(model) or name in ("logistic", "glm")  # whose steps follow the rows


@pytest.mark.slow
def test_a_users_model_has_a_page_with_what_was_derived(tmp_path):
    import pymc as pm

    with pm.Model() as model:
        pm.Binomial("k", 10, pm.Beta("p", 2, 2), observed=8)
    bz.exact(model).derive(odds="p / (1 - p)").report(tmp_path / "page.html")
    text = text_of(tmp_path / "page.html")
    assert text.startswith("The estimate of odds, which is p / (1 - p), is about 3.3")
    assert "The estimate of p is about 0.71 (95% interval 0.46 to 0.91)" in text
    assert "p ~ Beta(2, 2)" in text


def test_checks_that_were_asked_for_are_not_made_again(tmp_path):
    bz.Linear.example().report(tmp_path / "page.html", checks=True)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("The largest residuals") == 1
