import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayeszoo as bz
from benchmarks.check_cases import fit, simulated


@pytest.fixture(scope="module")
def table():
    return simulated("normal", 1, rows=61, groups=4).assign(day=pd.date_range("2020", periods=61))


@pytest.mark.parametrize(
    ("formula", "by"),
    [
        ("y ~ x * g + h", "g"),
        ("y ~ bs(x, df=5) + poly(k, 2) + offset(o)", None),
        ("y ~ scale(x) * k", "k"),
        ("y ~ x + (x || g)", "g"),
    ],
)
def test_an_effect_is_the_prediction_with_the_others_held(table, formula, by):
    model = bz.Linear(formula, table)
    found = bz.effects(model, "x", by, level=0.8).reset_index()
    held = {"h": table.h.mode()[0], "k": table.k.median(), "o": table.o.median()}
    new = pd.DataFrame(held | {name: found[name] for name in ("x", by) if name})
    exact = model.exact().predict(new.astype({"k": float}), level=0.8)
    assert (found.x.min(), found.x.max()) == (table.x.min(), table.x.max())
    # These quantiles of 4,000 draws have an error of under 0.03 sd.
    for ours, theirs in ("median", "mean"), ("lower", "mean_lower"), ("upper", "mean_upper"):
        np.testing.assert_array_less(abs(found[ours] - exact[theirs]) / exact.mean_sd, 0.15)


def test_a_groups_line_has_its_parents_effects_and_its_own_predictors(table):
    inner = np.resize(["p", "q", "r"], len(table))
    odd = table.g.isin(["g1", "g3"])
    rows = table.assign(inner=inner, kind=np.where(inner == "p", "u", "v"))
    rows["y"] += 9 * odd + 5 * (inner == "p")
    model = bz.Linear("y ~ x + kind + (1 | g / inner)", rows)
    found = bz.effects(model, "x", "g:inner").reset_index().iloc[::20]
    new = found["g:inner"].str.split(":", expand=True).set_axis(["g", "inner"], axis=1)
    exact = model.exact().predict(new.assign(x=found.x, kind=np.where(new.inner == "p", "u", "v")))
    misses = (found["median"].to_numpy() - exact["mean"]) / exact.mean_sd
    np.testing.assert_array_less(abs(misses), 0.15)


@pytest.mark.parametrize(("family", "link"), [("poisson", np.exp), ("binomial", special.expit)])
def test_an_effect_is_on_the_scale_of_the_outcome(family, link):
    model = fit(family, "y ~ 0 + x", simulated(family, 1, rows=61))
    found = bz.effects(model, "x")
    truth = link(model.exact().marginal(model.quantities[0]).ppf(0.5) * found.index.to_numpy())
    np.testing.assert_array_less(abs(found["median"] - truth), 5 * found.mc_error)


@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("y ~ x * g + day + C(k)", "effects"),
        ("y ~ x + (1 | g)", "effects of x by g"),
        ("y ~ x + h + offset(o)", "effects of h by x"),
        ("y ~ x + offset(o)", "fit"),
        ("y ~ x + g + day", "residuals"),
        ("y ~ x + (1 | g)", "checks"),
        ("y ~ x", "sensitivity"),
    ],
)
def test_pictures(table, formula, kind):
    assert bz.Linear(formula, table).plot(kind).axes


def test_the_fit_is_drawn_less_its_offset(table):
    (axes,) = fit("normal", "y ~ x + offset(o)", table).plot("fit").axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "y less its offset")


@pytest.mark.parametrize(
    ("of", "by", "cause"),
    [("z", None, "No predictor 'z'"), (3, None, "No predictor '3'"), ("x", "x", "No other")],
)
def test_an_unknown_predictor_is_refused(table, of, by, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.effects(bz.Linear("y ~ x + g", table), of, by)


def test_a_picture_that_needs_the_rows_says_so(table, tmp_path):
    bz.Linear("y ~ x", table).save(saved := tmp_path / "fit.json")
    with pytest.raises(bz.UnsupportedError, match="effects of x picture needs the rows"):
        bz.load(saved).plot("effects of x")
