"""Draws that carry what ArviZ needs, and the checks of a user's own PyMC model."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayeszoo as bz
from benchmarks.check_cases import fit, simulated

GROUPS = {"posterior", "log_likelihood", "posterior_predictive", "observed_data"}
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.fixture(scope="module")
def table():
    return simulated("normal", 1, rows=60, groups=4)


def assert_as_ours(tree, model):
    """Draws worth 1,000 leave this sum an error of about 0.1."""
    from arviz_stats import loo

    assert set(tree.children) >= GROUPS
    assert loo(tree).elpd == pytest.approx(bz.loo(model).table().elpd.item(), abs=0.5)


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("normal", "y ~ x + offset(o)", {"weights": "k"}),
        ("normal", "y ~ x + (1 | g)", {}),
        ("binomial", "y ~ x + offset(o)", {"weights": "k"}),
    ],
)
def test_arviz_takes_exact_draws_as_they_come(family, formula, options):
    model = fit(family, formula, simulated(family, 1, rows=60, groups=4), **options)
    assert_as_ours(model.exact().sample(seed=1), model)


def test_arviz_compares_them(table):
    from arviz_stats import compare

    models = {formula: fit("normal", formula, table) for formula in ("y ~ 1", "y ~ x")}
    theirs = compare({name: each.exact().sample(seed=1) for name, each in models.items()})
    assert list(theirs.index) == list(bz.loo(models).table().index) == ["y ~ x", "y ~ 1"]


def test_the_groups_are_of_each_draw(table):
    tree = fit("normal", "y ~ x + offset(o)", table).exact().sample(100, chains=2, seed=1)
    w, sigma = tree.posterior.w.values, tree.posterior.sigma.values[..., None]
    given = stats.norm(w[..., :1] + w[..., 1:] * table.x.values + table.o.values, sigma)
    np.testing.assert_allclose(tree.log_likelihood.y, given.logpdf(table.y))
    np.testing.assert_array_equal(tree.observed_data.y, table.y)
    assert stats.kstest(given.cdf(tree.posterior_predictive.y).ravel(), "uniform").pvalue > 1e-6


def test_the_groups_are_left_out_if_unwanted_or_large(table):
    off = {"log_likelihood": False, "posterior_predictive": False}
    assert list(fit("normal", "y ~ x", table).exact().sample(10, **off).children) == ["posterior"]
    large = fit("normal", "y ~ x", simulated("normal", 1, rows=600)).exact()
    assert list(large.sample().children) == ["posterior"]
    assert large.sample(log_likelihood=True).log_likelihood.y.shape == (4, 1000, 600)
    with pytest.raises(bz.InputError, match="fewer draws"):
        large.sample(100_000, log_likelihood=True)


def test_draws_that_are_not_finite_are_kept_bare(table):
    model = fit("normal", "y ~ x", table)
    tree = model.exact().sample(10, log_likelihood=False, posterior_predictive=False)
    tree.posterior.sigma[0, 0] = np.nan
    assert list(model.carrying(tree, 1).children) == ["posterior"]
    with pytest.raises(bz.InputError, match="sigma are not finite"):
        model.carrying(tree, 1, log_likelihood=True)


def test_the_flags_need_a_file_to_save_in(cli):
    status, _, err = cli("sample", "linear", "--log-likelihood")
    assert status == 2
    assert "needs -o FILE" in err


@pytest.mark.slow
def test_saved_draws_of_a_compressed_twin_carry_the_rows(cli, table, tmp_path):
    table = table.assign(x=table.x + 100)
    table.to_csv(file := tmp_path / "rows.csv", index=False)
    given = "linear", file, "--formula", "y ~ x"
    assert cli("sample", *given, "--seed", 1, "-o", tmp_path / "draws.nc")[0] == 0
    assert_as_ours(xr.load_datatree(tmp_path / "draws.nc"), bz.Linear("y ~ x", table))


@pytest.mark.slow
def test_a_users_model_gets_what_the_zoos_gets():
    import pymc as pm

    table = simulated("normal", 1, rows=60).eval("y = y - o")

    def own(y):
        with pm.Model(coords={"day": range(100, 160)}) as model:
            w, sigma = pm.Normal("w", 0, 2, shape=2), pm.HalfNormal("sigma", 2)
            pm.Normal("y", w[0] + w[1] * table.x.values, sigma, observed=y.values, dims="day")
        return model

    model, ours = own(table.y), fit("normal", "y ~ x", table)
    ranks = bz.loo(ours, model).table()
    assert abs(ranks.difference.iloc[1]) < 5 * ranks.error.max() < 0.5
    assert ranks.log_bayes_factor.abs().max() < 1e-6
    tree = bz.exact(model).sample(seed=1, log_likelihood=True, posterior_predictive=True)
    assert_as_ours(tree, ours)
    assert tree.log_likelihood.y.day.values[0] == 100
    found, truth = bz.sensitivity(model).table(), bz.sensitivity(ours).table()
    gaps = abs(found["shift"].values - truth["shift"].values)
    np.testing.assert_array_less(
        gaps, 5 * np.hypot(found.shift_error.values, truth.shift_error.values)
    )
    found, truth = bz.residuals(model), bz.residuals(ours)
    gaps = abs(found.residual.values - truth.residual.values)
    assert not (gaps > 5 * np.hypot(found.mc_error.values, truth.mc_error.values)).any()
    assert bz.predictive_checks(model).caution is None
    assert "further out" in bz.predictive_checks(own(table.y + 15 * (table.index == 0))).caution


@pytest.mark.slow
def test_a_twin_of_summaries_says_so(cli):
    out = cli("exact", "hierarchical-normal", "--loo")[1]
    assert "one of the 6 totals or means" in " ".join(out.split())
