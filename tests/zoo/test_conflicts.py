"""A prior that is at odds with the data is named, and a healthy one seldom is."""

from string import ascii_uppercase

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.zoo.registry import model_class
from benchmarks.conflict_cases import DEFAULTS, from_its_prior, under_its_defaults
from support.paths import CASES, EXAMPLES
from support.zoo import having

STACK, IRISES = EXAMPLES / "stackloss.csv", EXAMPLES / "irises.csv"
CLINIC, SEA = EXAMPLES / "simulated_clinic.csv", EXAMPLES / "sea_temperature.csv"
BEETLES, DYESTUFF = EXAMPLES / "beetles.csv", EXAMPLES / "dyestuff.csv"
LOOMS = EXAMPLES / "warpbreaks.csv"
WIDE = {"Intercept": "normal(0, 100)", "air_flow": "normal(0, 10)"}
GROWTH = EXAMPLES / "growth.csv"
SPREAD = {"y": np.linspace(-30, 30, 12) + 100, "se": np.ones(12)}
RATES = {"successes": np.arange(10, 70, 5), "trials": [200] * 12}


def stack(prior=WIDE, noise="halfnormal(10)"):
    return bz.Linear("stack_loss ~ air_flow", STACK, prior=prior, noise=noise)


def in_concert():
    """Either weight may be anything, but their sum is known to be 6."""
    x = np.linspace(-1, 1, 40)
    rows = {"a": x, "b": x + 1e-3 * np.cos(9 * x), "y": 6 * x + np.sin(40 * x) / 2}
    return bz.Linear("y ~ 0 + a + b", rows, prior="normal(0, 0.1)")


AT_ODDS = [
    ("theta", lambda: bz.Coin(90, 10, "beta(50, 50)")),
    ("theta", lambda: bz.Coin(0, 40, "beta(300, 100)")),
    ("theta", lambda: bz.Die([60, 5, 5], "dirichlet(40)")),
    ("rate", lambda: bz.Poisson([40, 52, 47], "gamma(20, 10)")),
    ("theta", lambda: bz.Joint(CLINIC, prior="dirichlet(200)")),
    ("theta_flu", lambda: bz.LearnedNetwork("flu -> cough", CLINIC, prior="dirichlet(200)")),
    ("w[air_flow]", lambda: stack(WIDE | {"air_flow": "normal(0, 0.05)"})),
    ("w[Intercept]", lambda: stack(WIDE | {"Intercept": "conjugate(50, 1)"})),
    ("sigma", lambda: stack(noise="halfnormal(0.2)")),
    ("sigma", lambda: stack(noise="invgamma(50, 50000)")),
    ("sigma", lambda: stack(noise=0.5)),
    ("w[", in_concert),
    (
        "tau_child",
        lambda: bz.Linear("distance ~ age + (1 | child)", GROWTH, prior="tau=halfnormal(0.1)"),
    ),
    ("w[", lambda: bz.Logistic("p(killed, exposed) ~ log_dose", BEETLES, prior="normal(0, 1)")),
    ("alpha", lambda: bz.GLM("breaks ~ 1", LOOMS, family="negbin", prior="alpha=gamma(100, 1)")),
    ("mu", lambda: bz.HierarchicalNormal(**SPREAD, prior="mu=normal(0, 5)")),
    ("tau", lambda: bz.HierarchicalNormal(**SPREAD, prior="tau=halfnormal(1)")),
    (
        "sigma",
        lambda: bz.HierarchicalNormal.read(
            DYESTUFF, "yield", group_column="batch", noise="halfnormal(1)"
        ),
    ),
    ("mu", lambda: bz.HierarchicalBinomial(**RATES, prior="mu=beta(400, 100)")),
    ("tau", lambda: bz.HierarchicalBinomial(**RATES, prior="tau=halfnormal(0.01)")),
    ("petal_length", lambda: bz.GDA("species ~ petal_length", IRISES, prior="niw(0, 20, 3, 0.3)")),
    (
        "petal_length",
        lambda: bz.NaiveBayes("species ~ petal_length", IRISES, prior="niw(5, 0.01, 50, 500)"),
    ),
    ("cough", lambda: bz.NaiveBayes("flu ~ cough", CLINIC, prior="dirichlet(500)")),
    ("length", lambda: bz.GP("temperature ~ month", SEA, kernel="rbf(length=lognormal(4, 0.2))")),
    (
        "unrelated",
        lambda: bz.Banburismus(ascii_uppercase, ascii_uppercase, unrelated=1 - 1e-9),
    ),
]


@pytest.mark.parametrize(("blamed", "make"), AT_ODDS)
def test_the_prior_to_blame_is_named(blamed, make):
    model = make()
    (note,) = model.cautions()
    assert note.startswith(f"The prior on {blamed}")
    assert note in model.exact().notes


def test_every_model_with_an_mle_has_such_a_case():
    assert {make().name for _, make in AT_ODDS} == set(having("mle"))


def test_sleepstudy_keeps_its_number_and_gains_a_note(reference, cli_json):
    rows = reference / "regression" / "sleepstudy.csv"
    options = ("--formula", "Reaction ~ Days", "--prior", "normal(0,10)")
    facts = cli_json("exact", "linear", rows, *options)
    assert facts["quantities"]["w[Days]"]["mean"] == pytest.approx(35, abs=1.5)
    assert facts["notes"][0].startswith("The prior on w[Intercept], normal(0, 10), is at odds")
    assert "about 251" in facts["notes"][0]


def test_a_saved_fit_whose_prior_overrules_a_curvature_keeps_it_and_says_so(tmp_path):
    as_released = ["Intercept=normal(7e2,3e5)", "year=normal(0,130)", "I(year**2)=normal(0,0.033)"]
    formula = "spending ~ year + I(year**2)"
    bz.Linear(formula, CASES / "yearly.csv", prior=as_released).save(tmp_path / "fit.json")
    assert "at odds" in bz.load(tmp_path / "fit.json").exact().notes[0]


@pytest.mark.parametrize("name", having("mle"))
def test_no_example_is_at_odds(name):
    assert model_class(name).example().cautions() == ()


@pytest.mark.parametrize(
    "model",
    [
        bz.Coin(0, 10**6, "beta(2, 2)"),  # surprising, but it moves nothing
        bz.Coin(3, 0, "beta(1000, 1000)"),  # it moves much, but the data are too few to object
        bz.Die([1000, 3, 2, 0, 1, 0]),
        bz.Coin(0, 0),
        bz.Poisson(),
        bz.Linear("y ~ x", pd.DataFrame({"x": [1, 2], "y": [3, 5]})),
    ],
    ids=repr,
)
def test_it_takes_both_surprise_and_pull(model):
    assert model.cautions() == ()


def test_healthy_fits_seldom_get_the_note():
    """At a rate of 0.3%, more than 7 of 692 come up once in 700 runs."""
    makers = [(from_its_prior, name) for name in having("mle")]
    makers += [(under_its_defaults, name) for name in DEFAULTS]
    fits = [
        make(name, np.random.default_rng(seed))
        for make, name in makers
        for seed in range(1 if name == "gp" else 30)
    ]
    assert sum(bool(fit.cautions()) for fit in fits) <= 7
