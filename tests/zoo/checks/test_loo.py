"""Leave-one-out against fitting again, which is a ratio of two evidences."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.zoo.checks import leverage
from bayeszoo.zoo.checks.smoothing import smoothed
from benchmarks.check_cases import fit, refitted, simulated

PLAIN, VARYING = "y ~ x + offset(o)", "y ~ x + offset(o) + (1 | g)"
slow = pytest.mark.slow


def assert_matches(found, truth, error):
    """Five errors raise a false alarm once in a million rows."""
    assert (found.error < 0.2).all()
    np.testing.assert_array_less(abs(found.elpd - truth), 5 * np.hypot(found.error, error) + 1e-10)


CASES = [
    ("normal", PLAIN),
    ("normal", VARYING),
    pytest.param("normal", "y ~ x + (1 | g) + (1 | h)", marks=slow),
    pytest.param("normal", "y ~ x + (x | g)", marks=slow),
    ("binomial", PLAIN),
    ("poisson", PLAIN),
    pytest.param("negative-binomial", PLAIN, marks=slow),
    pytest.param("student-t", PLAIN, marks=slow),
    pytest.param("binomial", VARYING, marks=slow),
    pytest.param("poisson", VARYING, marks=slow),
]


@pytest.mark.parametrize("options", [{}, {"weights": "k"}], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("family", "formula"), CASES)
def test_it_matches_refitting(family, formula, options):
    table = simulated(family, 1, groups=4 * ("|" in formula))
    found = bz.loo(fit(family, formula, table, **options), refits=0).rows()
    places = [0, 1, int(found.elpd.argsort().iloc[2])]
    assert_matches(found.iloc[places], *refitted(family, formula, table, places, **options))


def awkward(table, fault):
    table = table.copy()
    if fault == "outlier":
        table.loc[0, "y"] += 40
    elif fault == "leverage":
        table.loc[0, "x"] = 12
    else:
        table.loc[0, ["g", "y"]] = "alone", table.y[0] + 10
    return table


@pytest.mark.parametrize(
    ("family", "formula", "fault"),
    [
        ("normal", PLAIN, "outlier"),
        ("normal", PLAIN, "leverage"),
        ("normal", VARYING, "outlier"),
        ("normal", VARYING, "leverage"),
        ("normal", VARYING, "alone"),
        pytest.param("normal", "y ~ x + (x | g)", "outlier", marks=slow),
        ("poisson", PLAIN, "outlier"),
        ("poisson", PLAIN, "leverage"),
        pytest.param("poisson", VARYING, "alone", marks=slow),
        pytest.param("binomial", PLAIN, "leverage", marks=slow),
        pytest.param("negative-binomial", PLAIN, "outlier", marks=slow),
        pytest.param("student-t", PLAIN, "leverage", marks=slow),
    ],
)
def test_the_error_holds_for_a_row_that_the_fit_leans_on(family, formula, fault):
    table = awkward(simulated(family, 2, groups=4), fault)
    found = bz.loo(fit(family, formula, table))
    assert found.caution is None
    assert found.table().error.item() < 0.3
    assert_matches(found.rows().iloc[:2], *refitted(family, formula, table, [0, 1]))


def test_a_row_that_was_not_refitted_is_called_unreliable():
    model = fit("normal", VARYING, awkward(simulated("normal", 2, groups=4), "outlier"))
    found = bz.loo(model, refits=0)
    assert "1 row that the fit leans on (1)" in found.caution
    assert np.isnan(found.rows().error[1])
    assert found.table().index[0] != "exact"


def test_a_mixed_model_matches_the_dense_normal():
    """With nothing of ours: the outcomes are jointly normal given tau, which has a fine grid."""
    table = simulated("normal", 3, rows=12, groups=4)
    X, Z = np.column_stack([np.ones(12), table.x]), pd.get_dummies(table.g).to_numpy(float)
    taus, y = (np.arange(200) + 0.5) * 0.04, (table.y - table.o).to_numpy()

    def log_evidence(kept):
        covariances = (4 * X @ X.T + tau**2 * Z @ Z.T + 0.25 * np.eye(12) for tau in taus)
        logs = [
            stats.multivariate_normal(cov=c[kept][:, kept]).logpdf(y[kept]) for c in covariances
        ]
        return special.logsumexp(logs - taus**2 / 2)

    every = np.arange(12)
    truth = [log_evidence(every) - log_evidence(np.delete(every, i)) for i in range(3)]
    found = fit("normal", VARYING, table, noise=0.5).loo()
    np.testing.assert_allclose(found.elpd[:3], truth, atol=1e-7)


def test_counts_of_several_trials_match_a_grid():
    table = simulated("normal", 3, rows=8).assign(s=[0, 2, 3, 9, 5, 6, 1, 10]).eval("f = 10 - s")
    a, b = (each.reshape(-1, 1) for each in np.meshgrid(*[np.linspace(-6, 6, 241)] * 2))
    logs = stats.binom.logpmf(table.s, 10, special.expit(a + b * table.x.to_numpy()))
    whole = logs.sum(axis=1, keepdims=True) - (a**2 + b**2) / 8
    truth = special.logsumexp(whole) - special.logsumexp(whole - logs, axis=0)
    found = bz.loo(fit("binomial", "cbind(s, f) ~ x", table))
    assert "refitted" in found.table().index[0]
    assert_matches(found.rows(), truth, 0)


@pytest.mark.parametrize("weights", [1.0, 0.4])
def test_draws_of_the_scales_agree_with_the_lattice(weights, monkeypatch):
    table = simulated("normal", 4, rows=40, groups=8).assign(k=[weights, 2.0] * 20)
    model = fit("normal", VARYING, table, weights="k")
    exact = bz.loo(model).table().iloc[0]
    monkeypatch.setattr(leverage, "suits_lattice", lambda *_: False)
    drawn = bz.loo(model, refits=0).table().iloc[0]
    assert exact.error < 1e-4 < drawn.error < 0.2
    assert abs(drawn.elpd - exact.elpd) < 5 * drawn.error


@pytest.mark.parametrize("formula", [PLAIN, VARYING])
def test_a_weight_below_one_is_left_out_whole(formula):
    table = simulated("normal", 5, groups=4).assign(k=[0.5, 1.0] * 12)
    found = fit("normal", formula, table, weights="k").loo().iloc[:1]
    once = table.assign(k=np.where(table.index == 0, 1, table.k))
    assert_matches(found, *refitted("normal", formula, once, [0], weights="k"))


@pytest.mark.parametrize("formula", [PLAIN, VARYING])
def test_weights_count_as_repeated_rows(formula):
    table = simulated("normal", 6, groups=4).assign(k=[0, 1, 3] * 8)
    weighted = bz.loo(fit("normal", formula, table, weights="k")).table()
    repeated = bz.loo(fit("normal", formula, table.loc[table.index.repeat(table.k)])).table()
    np.testing.assert_allclose(weighted[["elpd", "se"]], repeated[["elpd", "se"]], rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ f", "y ~ f + (1 | g)"])
def test_a_row_that_alone_holds_up_a_flat_weight_is_refused(formula):
    table = simulated("normal", 7, groups=4).assign(f=["a"] + ["b"] * 23)
    with pytest.raises(bz.InputError, match=r"ow 1 cannot be left out.*improper"):
        bz.loo(bz.Linear(formula, table, prior="flat"))


@pytest.mark.parametrize("formula", [PLAIN, VARYING])
def test_a_loaded_fit_needs_its_own_rows_again(formula, tmp_path):
    table = simulated("normal", 8, groups=4)
    model = fit("normal", formula, table)
    model.save(tmp_path / "fit.json")
    loaded = bz.load(tmp_path / "fit.json")
    with pytest.raises(bz.InputError, match="needs the rows"):
        bz.loo(loaded)
    with pytest.raises(bz.InputError, match="not the 24 rows"):
        bz.loo(loaded, data=table.assign(y=table.y + 1))
    np.testing.assert_allclose(bz.loo(loaded, data=table).rows().elpd, bz.loo(model).rows().elpd)


def test_the_smoothing_is_that_of_arviz():
    from arviz_stats.base import array_stats

    ratios = np.random.default_rng(0).standard_exponential((4000, 3)) * [0.2, 0.6, 1.1]
    log_weights, shapes = smoothed(ratios)
    theirs, their_shapes = array_stats.psislw(-ratios.T)
    np.testing.assert_allclose(shapes, their_shapes, atol=1e-6)
    np.testing.assert_allclose(log_weights.T, theirs, atol=1e-6)


def test_a_row_that_cannot_be_left_out_has_its_spreadsheets_number(tmp_path):
    (file := tmp_path / "rows.csv").write_text("y,g\n1,a\n,a\n3,a\n2,a\n5,b\n")
    model = bz.Linear("y ~ g", file, prior="flat", noise=1, drop_missing=True)
    for leave_out in model.loo, lambda: bz.loo(model):
        with pytest.raises(bz.InputError, match=r"Row 6 cannot be left out\. Without it: "):
            leave_out()


def test_rows_with_other_groups_are_not_those_of_a_fit():
    table = simulated("normal", 1, 60, groups=4)
    table["y"] += 5 * (table.g == "g0")
    model = fit("normal", "y ~ x + (1 | g)", table)
    assert len(bz.residuals(model, data=table[::-1])) == 60
    with pytest.raises(bz.InputError, match="not the 60 rows"):
        bz.residuals(model, data=table.replace({"g": {"g0": "g1", "g1": "g0"}}))
