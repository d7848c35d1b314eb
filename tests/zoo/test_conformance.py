"""What every model in the zoo must do, checked on its bundled example."""

import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import xarray as xr

import bayeszoo as bz
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.quiet import quietly
from bayeszoo.engines.compiled import data_of
from bayeszoo.judge.same_model import LogJoint, exact_points
from bayeszoo.zoo.contract import Model, twin_point
from bayeszoo.zoo.registry import LECTURE_MODELS, command_of, model_class, model_names
from support.entries import state_of
from support.paths import EXAMPLES, ROOT
from support.zoo import ABILITIES, FORMS, example_of, model_and_example
from support.zoo import ABLE_IN_ANY_FORM as ABLE

SLOW_TO_COMPILE = (
    "gda",
    "gp",
    "hierarchical-binomial",
    "learned-network",
    "mixture",
    "naive-bayes",
    "polls",
    "vae",
    *FORMS,
)


def over_the_zoo(ability=None, slow=()):
    cases = [
        pytest.param(
            name, marks=[pytest.mark.xdist_group(name)] + [pytest.mark.slow] * (name in slow)
        )
        for name in (*model_names(), *FORMS)
        if ability is None or ability in ABLE[name]
    ]
    return pytest.mark.parametrize("name", cases)


every_model, every_comparison = over_the_zoo(), over_the_zoo(slow=SLOW_TO_COMPILE)
every_name = pytest.mark.parametrize("name", model_names())
example = cache(example_of)


@cache
def compared(name):
    return bz.compare(example(name), seed=1)


def file_and_options(name):
    example = model_and_example(name)[1]
    return {
        "joint": (EXAMPLES / "simulated_clinic.csv", {}),  # its example has nothing to learn
        "coin": (EXAMPLES / "simulated_clinic.csv", {"column": "flu"}),
        "die": (EXAMPLES / "penguins.csv", {"column": "island"}),
        "poisson": (EXAMPLES / "surgical.csv", {"column": "deaths"}),
    }.get(name, (example.path, example.options))


@cache
def of_a_file(name):
    return command_of(example(name).name).model(*file_and_options(name))


def test_the_lecture_models_come_first():
    assert tuple(model_names()[:5]) == LECTURE_MODELS


@every_model
def test_has_the_abilities_in_the_table_and_no_others(name):
    entry = type(example(name))
    found = {word for word, ability in ABILITIES.items() if issubclass(entry, ability)}
    found |= {"predicts"} if command_of(entry.name).predictions else set()
    found |= {"rows"} if "saves" in found and example(name).saves_rows else set()
    assert found == ABLE[name] - {"mode"}


@every_model
def test_asking_for_an_ability_that_it_lacks_is_refused(name, tmp_path):
    model = example(name)
    asks = {
        "mle": model.mle,
        "simulates": model.prior_predictive,
        "accumulates": lambda: bz.merge(model, model),
        "saves": lambda: model.save(tmp_path / "fit.json"),
    }
    for ability in asks.keys() - ABLE[name]:
        with pytest.raises(bz.UnsupportedError):
            asks[ability]()


def test_three_things_are_all_that_a_model_needs():
    class Bare(Model):
        name, title, nuts = "bare", "A coin with no entry", "nuts-pymc"

        def pymc(self):
            return example("coin").pymc()

        def solve(self):
            return example("coin").exact()

    assert bz.check(Bare(), bz.sample(Bare(), seed=1)).verdict == "agrees"
    assert bz.check(Bare(), Bare().pymc()).to_dict()["model"] == "bare"


def test_the_twins_have_the_same_names():
    expected = {"__init__", "mixed", *(name.replace("-", "_") for name in model_names())}
    for twins in ("analytic", "models"):
        assert {path.stem for path in (ROOT / twins).glob("*.py")} == expected


@over_the_zoo("mle")
def test_the_mle_is_of_its_variables(name):
    model = of_a_file(name)
    assert set() < model.mle().keys() <= {variable.name for variable in model.variables}


@over_the_zoo("accumulates")
def test_an_update_equals_a_merge_and_counts_each_row(name):
    model, (file, _) = of_a_file(name), file_and_options(name)
    updated, merged = model.update(file), bz.merge(model, model)
    assert updated.n == merged.n == 2 * model.n
    assert dict(updated.priors) == dict(merged.priors) == dict(model.priors)
    # Rows that come twice are too many for the mixture, and leave the process no noise.
    if name in ("mixture", "gp"):
        assert state_of(updated) | {"provenance": 0} == state_of(merged) | {"provenance": 0}
    else:
        assert updated.exact().log_evidence == pytest.approx(merged.exact().log_evidence, rel=1e-9)


@every_name
def test_is_exported_documented_and_has_its_twins(name):
    entry, module = model_class(name), name.replace("-", "_")
    assert getattr(bz, entry.__name__) is entry
    assert (ROOT / "docs" / "models" / f"{name}.md").is_file()
    assert entry.__name__ in bz.__all__
    assert f'run_script("{name}", "exact")' in (ROOT / "analytic" / f"{module}.py").read_text()
    assert f'run_script("{name}")' in (ROOT / "models" / f"{module}.py").read_text()


@every_comparison
def test_the_twins_are_the_same_model(name):
    answer = compared(name).answers["same_model"]
    assert answer.verdict == "agrees", answer.detail
    assert answer.error <= 1e-8


@every_comparison
def test_the_twins_have_the_same_mode(name):
    answer = compared(name).answers["same_mode"]
    if "mode" not in ABLE[name]:
        assert answer.verdict == "not applicable"
        return
    assert answer.verdict == "agrees", answer.detail
    assert answer.error <= 1e-4


@every_comparison
def test_the_default_engine_agrees(name):
    """False-alarm rate: 0.1%."""
    assert compared(name).verdict == "agrees", compared(name)


@every_model
def test_exact_draws_follow_the_exact_marginals(name):
    """False-alarm rate: 0.1%."""
    model = example(name)
    result = bz.check(model, model.exact().sample(seed=1))
    assert result.verdict == "agrees", result.detail


@every_model
def test_quantiles_and_moments_belong_to_one_distribution(name):
    posterior = example(name).exact()
    for quantity in posterior.quantities[:: 1 + len(posterior.quantities) // 8]:
        marginal = posterior.marginal(quantity)
        if isinstance(marginal, Continuous):
            levels = np.array([0.025, 0.5, 0.975])
            np.testing.assert_allclose(marginal.cdf(marginal.ppf(levels)), levels, atol=1e-6)
            # The midpoint rule over 2,000 quantiles is good to a few thousandths of an sd.
            values = marginal.ppf((np.arange(2000) + 0.5) / 2000)
            assert abs(values.mean() - marginal.mean) < (0.01 + 4 * marginal.error) * marginal.sd


@every_model
def test_a_seed_decides_the_exact_draws(name):
    posterior = example(name).exact()
    first, again, other = (posterior.sample(50, chains=2, seed=seed) for seed in (1, 1, 2))
    assert first.identical(again)
    assert not first.equals(other)
    for variable in posterior.variables:
        assert first["posterior"][variable.key].shape == (2, 50, *variable.shape)


@every_comparison
def test_json_has_the_fixed_keys(name):
    facts = json.loads(json.dumps(compared(name).to_dict(), allow_nan=False))
    fixed = {"schema", "model", "n", "prior", "method", "error", "log_evidence", "notes"}
    assert fixed <= facts.keys()
    assert (facts["schema"], facts["model"]) == (1, model_and_example(name)[0])
    assert list(facts["quantities"]) == list(example(name).exact().summary().index)
    for row in facts["quantities"].values():
        assert {"variable", "coords", "mean", "sd", "lower", "upper", "map", "mle"} <= row.keys()
    (engine,) = facts["engines"].values()
    assert {"status", "verdict", "resolution", "seconds", "checks"} <= engine.keys()
    assert engine["quantities"].keys() == facts["quantities"].keys()


@every_comparison
def test_draws_survive_netcdf(name, tmp_path):
    from bayeszoo.io.draw_files import write_draws

    ((engine, tree),) = compared(name).draws.items()
    write_draws(tree, tmp_path / "draws.nc")
    attrs = xr.load_datatree(tmp_path / "draws.nc")["posterior"].attrs
    assert (attrs["engine"], attrs["seed"], attrs["bayeszoo_version"]) == (
        engine,
        1,
        bz.__version__,
    )
    again = bz.check(example(name), tmp_path / "draws.nc")
    assert again.resolution == compared(name).table().resolution[engine]


@over_the_zoo("saves")
def test_save_then_load_changes_nothing(name, tmp_path):
    model = example(name)
    model.save(tmp_path / "fit.json")
    loaded = bz.load(tmp_path / "fit.json")
    assert (loaded.n, dict(loaded.priors), loaded.provenance) == (
        model.n,
        dict(model.priors),
        model.provenance,
    )
    assert loaded.exact().summary().equals(model.exact().summary())
    assert loaded.exact().log_evidence == model.exact().log_evidence


@every_model
def test_is_an_immutable_value_that_workers_can_be_sent(name):
    model = example(name)
    for attribute in ("n", "data", "prior", "anything"):
        with pytest.raises(AttributeError):
            setattr(model, attribute, 1)
    assert pickle.loads(pickle.dumps(model)).exact().summary().equals(model.exact().summary())


@over_the_zoo("simulates")
def test_prior_predictive_draws(name):
    tree = of_a_file(name).prior_predictive(20, seed=1)
    assert tree["prior"].sizes["draw"] == tree["prior_predictive"].sizes["draw"] == 20
    assert tree.identical(of_a_file(name).prior_predictive(20, seed=1))


@over_the_zoo("simulates")
def test_swapping_the_data_equals_building_afresh(name):
    """Calibration compiles once, so nothing about the observations may be baked into a twin."""
    import pymc as pm

    model = of_a_file(name) if name == "joint" else example(name)
    other = model.with_observations(model.simulate(np.random.default_rng(1))[1])
    with quietly():
        fresh, swapped = other.pymc(), model.pymc()
        pm.set_data(data_of(fresh), model=swapped)
        point = twin_point(other, exact_points(other.exact(), 1)[0])
        assert LogJoint(swapped)(point) == pytest.approx(LogJoint(fresh)(point), rel=1e-12)


@every_name
@pytest.mark.parametrize("verb", ["exact", "sample", "compare", "check", "calibrate"])
def test_every_verb_has_help(name, verb, cli):
    status, out, _ = cli(verb, name, "--help")
    assert status == 0
    flags = [line.split()[0] for line in out.splitlines() if line.startswith("  --")]
    assert "--json" in flags
    assert len(flags) == len(set(flags))


def test_exact_answers_load_no_sampler_and_the_coin_no_data_frames():
    program = """
import sys
from bayeszoo.cli.main import run
from bayeszoo.zoo.registry import model_names

def loaded(*names):
    return [name for name in names if name in sys.modules]

assert run(["exact", "coin", "--heads", "8", "--tails", "2"]) == 0
assert not loaded("pandas", "xarray", "scipy.stats"), loaded("pandas", "xarray", "scipy.stats")
assert run(["exact", "linear"]) == run(["exact", "coin", "--arm=A=4/9", "--arm=B=5/9"]) == 0
assert not loaded("scipy.optimize", "scipy.interpolate")
for name in model_names():
    assert run(["exact", name]) == 0, name
    assert not loaded("pymc", "pytensor", "arviz", "arviz_stats", "matplotlib"), name
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
