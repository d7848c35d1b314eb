"""The verbs that work on any model."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import TYPE_CHECKING, Any

from bayeszoo.core import progress
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import (
    InputError,
    UnsupportedError,
    in_a_line,
)
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import select
from bayeszoo.core.quiet import quietly
from bayeszoo.core.seeds import resolve_seed
from bayeszoo.core.settings import split_list
from bayeszoo.engines.spec import Engine, EngineSpec
from bayeszoo.io.draws import Draws, gather
from bayeszoo.judge.assessment import Assessment
from bayeszoo.judge.storage import Stated
from bayeszoo.judge.verdicts import FALSE_ALARM_RATE, RESOLUTION
from bayeszoo.report.comparison import Check, Comparison
from bayeszoo.report.runs import Run
from bayeszoo.report.unjudged import Unjudged
from bayeszoo.workflow.checking import judge_draws, judgeable, unjudged
from bayeszoo.workflow.fits import load_model
from bayeszoo.workflow.running import Settings, find_engine, find_engines, run_engine
from bayeszoo.workflow.user_draws import found_in, searching_from
from bayeszoo.zoo.accumulation import Fit, joined
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.table_options import checked_table_options
from bayeszoo.zoo.user.entry import UserModel

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from bayeszoo.engines.density import Density
    from bayeszoo.report.calibration import Calibration
    from bayeszoo.report.suite import Suite
    from bayeszoo.workflow.suite.running import Sampler

CALIBRATION_RUNS = 400

type _Judge = Callable[["xr.DataTree", EngineSpec], Assessment]


def exact(
    model: "Model[Any] | pm.Model",
    *,
    time_limit: float | None = None,
    memory_limit: float | None = None,
) -> Posterior:
    """The exact posterior of a model of the zoo, or of your own `pm.Model`.

    For yours it raises `DeclinedError`, with the reason, if it cannot vouch for an answer within
    `time_limit` seconds (60 by default) and `memory_limit` GB (2).
    """
    return as_model(model, time_limit, memory_limit).exact()


def sample(
    model: "Model[Any] | pm.Model",
    engine: str | Engine | EngineSpec | None = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int | None = None,
    log_likelihood: bool | None = None,
    posterior_predictive: bool | None = None,
) -> "xr.DataTree":
    """Run one engine, by default the model's own, and return its draws for any ArviZ tool.

    `engine` is a name, or a function `(pymc_model, *, draws, chains, seed) -> DataTree`.
    The seed and the versions are kept in `posterior.attrs`.

    `log_likelihood` and `posterior_predictive` add those groups, for `az.loo` and the like. A
    regression's draws have both unless they would be large.
    """
    model, seed = as_model(model), resolve_seed(seed)
    spec, settings = find_engine(model, engine), Settings(draws, chains, tune, target_accept)
    wishes = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
    if any(wishes.values()):
        from bayeszoo.zoo.checks.trees import refuse_early

        refuse_early(model, settings.draws * settings.chains)
    return model.carrying(run_engine(model, spec, settings, seed), seed, **wishes)


def check(
    model: "Model[Any] | pm.Model",
    draws: Any,
    *,
    rename: Mapping[str, str] | None = None,
    quantities: Iterable[str] | None = None,
    resolution: float = RESOLUTION,
    order: Iterable[object] = (),
    walkers: int | None = None,
    unordered: bool = False,
    effective_size: float | None = None,
    log_evidence: float | None = None,
    log_evidence_error: float | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    **table_options: Any,
) -> Check:
    """Judge somebody else's draws, or their PyMC model, against the exact posterior.

    Parameters
    ----------
    draws
        A `DataTree`, a data frame, a dict of arrays, or the path of a netCDF, CSV or npz file,
        or a list of CSV files, one a chain. Given a `pm.Model`, the judge asks whether it is
        the same model, without sampling.
    rename
        Their names for ours, such as `{"beta.1": "w[Intercept]"}` or `{"beta": "w"}`.
    quantities
        Judge only these. Otherwise the draws must hold every quantity.
    resolution
        The shift, in posterior sd, that must be detectable before the draws can agree.
    order
        The labels in the order in which unlabelled elements count them, or the data's column of
        labels, to take them as they first appear.
    walkers
        The draws are those of an ensemble of so many, flattened or shaped (step, walker).
    unordered
        The draws were shuffled or sorted, so their order says nothing of their worth.
    effective_size
        They are worth at most so many independent draws.
    log_evidence, log_evidence_error
        The sampler's estimate, to be tested too, and its standard error.
    time_limit, memory_limit
        As for `exact`. Where that declines, the result is "inconclusive", and says why.
    **table_options
        For draws in a table, such as `sheet="run 2"`.
    """
    model, resolution = as_model(model, time_limit, memory_limit), _checked_resolution(resolution)
    quantities = _names(quantities)
    order = split_list(order) if isinstance(order, str) else list(order)
    stated = Stated(walkers, unordered, effective_size, log_evidence, log_evidence_error)
    if _is_pymc_model(draws):
        from bayeszoo.workflow.judging import ask_of_users_model

        if stated != Stated():
            raise InputError("A PyMC model has no layout, effective size or estimate to state.")
        answer = ask_of_users_model(model, draws, rename or {}, order)
        return Check(model, [], {"same_model": answer}, quantities)
    options = checked_table_options(table_options)
    find = partial(gather, draws, rename=rename, options=options, order=order)
    if isinstance(model, UserModel):
        found = found_in(model, find, quantities)
        if (model := searching_from(model, found)).decline:
            return Unjudged(model, [Run("draws", unjudged(found))], model.decline)
    else:
        found = find(judgeable(model, quantities))
    run = Run("draws", judge_draws(model, found, resolution, stated=stated))
    return Check(model, [run], {}, quantities)


def compare(
    model: "Model[Any] | pm.Model",
    engines: str | Engine | Iterable[str | Engine] | None = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int | None = None,
    quantities: Iterable[str] | None = None,
    resolution: float = RESOLUTION,
    time_limit: float | None = None,
    memory_limit: float | None = None,
) -> Comparison:
    """Put the twins and each engine's draws before the judge.

    `engines` is a name, a function, a list of those, or "all". An engine that fails is reported
    beside the others. `quantities` narrows the tables; every quantity is still judged. The limits
    are as for `exact`.
    """
    from bayeszoo.workflow.judging import ask_same_mode, ask_same_model

    settings, seed = Settings(draws, chains, tune, target_accept), resolve_seed(seed)
    model, quantities = as_model(model, time_limit, memory_limit), _names(quantities)
    specs, resolution = find_engines(model, engines), _checked_resolution(resolution)
    if isinstance(model, UserModel):
        return _compare_own(model, specs, settings, seed, quantities, resolution)
    if model.decline:
        select(model.quantities, quantities)

        def keep(tree: "xr.DataTree", spec: EngineSpec) -> Assessment:
            return unjudged(gather(tree, model.quantities), spec.family)

        runs = _attempts(model, specs, settings, seed, keep)
        return Unjudged(model, runs, model.decline, quantities, seed)
    posterior = model.exact()
    # Bad names and a reference that declines should stop us before the slow part.
    posterior.marginal(judgeable(model, quantities)[0])
    answers = {"same_model": ask_same_model(model), "same_mode": ask_same_mode(model)}

    def judge(tree: "xr.DataTree", spec: EngineSpec) -> Assessment:
        return judge_draws(model, gather(tree, posterior.quantities), resolution, spec.family)

    runs = _attempts(model, specs, settings, seed, judge)
    return Comparison(model, runs, answers, quantities, seed)


def calibrate(
    model: "Model[Any] | pm.Model",
    engine: str | Engine | None = None,
    *,
    runs: int = CALIBRATION_RUNS,
    draws: int = 500,
    chains: int = 2,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int | None = None,
    resolution: float = RESOLUTION,
    executor: Any = None,
) -> "Calibration":
    """Simulation-based calibration: draw parameters and data from the prior, fit, and rank.

    `executor` is any `concurrent.futures` executor, or a Dask client. The result is the same
    with or without one.
    """
    import numpy as np

    from bayeszoo.report.calibration import Calibration
    from bayeszoo.workflow.calibration import Plan, run_trials, simulated

    model = as_model(model)
    name, resolution = find_engine(model, engine).name, _checked_resolution(resolution)
    simulated(model, np.random.default_rng(0))  # an improper prior is refused here, not in a worker
    plan = Plan(model, engine, Settings(draws, chains, tune, target_accept), resolve_seed(seed))
    trials = run_trials(plan, whole_number("runs", runs, 1, 10**6), executor)
    return Calibration(model, name, trials, resolution, plan.seed)


def density(model: "Model[Any] | pm.Model") -> "Density":
    """The log density of a model with continuous variables, for a sampler outside PyMC.

    `check(model, density.to_draws(xs))` then judges the points that the sampler visits.
    """
    from bayeszoo.engines.density import Density
    from bayeszoo.engines.unconstrained import Unconstrained

    with quietly():
        return Density(Unconstrained(as_model(model).pymc()))


def suite(
    sampler: "Sampler | str",
    targets: Any = "all",
    *,
    draws: int | None = None,
    chains: int = 4,
    seed: int | None = None,
    resolution: float = RESOLUTION,
    timeout: float | None = 300,
) -> "Suite":
    """Judge a sampler on targets with exact answers, at one false-alarm rate for them all.

    Parameters
    ----------
    sampler
        A function `(density, *, draws, chains, seed)` that returns points shaped
        (chain, draw, dim), with no warm-up among them, or `density.to_draws` of them. Or the
        name of a built-in engine.
    targets
        A target's name, a grade ("easy", "middle" or "hard") or a further model; a list of
        those; or further models by name.
    draws
        A chain. If it is left out, a sampler is asked for 2,500, and for more where that would
        settle an inconclusive verdict.
    timeout
        The seconds that the sampler has on each target, or None for no limit.
    """
    from bayeszoo.report.suite import Suite, Trial
    from bayeszoo.workflow.suite.catalogue import TARGETS
    from bayeszoo.workflow.suite.running import Plan, run_target
    from bayeszoo.workflow.suite.targets import chosen

    picked = chosen(targets, as_model)
    # Every target keeps its share when the suite is narrowed, so parts add up to the whole.
    rate = FALSE_ALARM_RATE / len({*TARGETS, *picked})
    resolution = _checked_resolution(resolution)
    plan = Plan(sampler, draws, chains, resolve_seed(seed), resolution, rate, timeout)
    trials = {}
    with progress.task(f"Running {plan.name} on the suite", len(picked)) as advance:
        for name, target in picked.items():
            with progress.silenced():
                trials[name] = Trial(target, run_target(name, target.model, plan))
            advance(1)
    return Suite(plan.name, trials, plan.seed)


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save`, or `bayeszoo exact -o`, wrote. Loading runs no code."""
    return load_model(path)


def merge[M: Fit](*fits: M) -> M:
    """One fit of the rows of several, which must be disjoint. The prior counts once."""
    kinds = dict.fromkeys(_checked_model(fit).name for fit in fits)
    if len(kinds) != 1:
        raise InputError(f"Merging needs fits of one model, not {' and '.join(kinds) or 'none'}.")
    return reduce(joined, fits)


def _compare_own(
    model: UserModel,
    specs: list[EngineSpec],
    settings: Settings,
    seed: int,
    quantities: list[str] | None,
    resolution: float,
) -> Comparison:
    """The twins are one graph, so only the draws are asked about. They guide the search too."""
    select(model.quantities, quantities)
    found: dict[int, Draws] = {}

    def keep(tree: "xr.DataTree", spec: EngineSpec) -> Assessment:
        found[id(tree)] = found_in(model, partial(gather, tree), None)
        return unjudged(found[id(tree)], spec.family)

    runs = _attempts(model, specs, settings, seed, keep)
    if (solved := searching_from(model, *found.values())).decline:
        return Unjudged(solved, runs, solved.decline, quantities, seed)
    for i, run in enumerate(runs):
        if run.assessment is not None:
            judged = judge_draws(solved, found[id(run.tree)], resolution, run.assessment.family)
            runs[i] = replace(run, assessment=judged)
    return Comparison(solved, runs, {}, quantities, seed)


def _attempts(
    model: Model[Any], specs: list[EngineSpec], settings: Settings, seed: int, judge: _Judge
) -> list[Run]:
    done: dict[tuple[int, str | None], Run] = {}
    for spec in specs:  # `nuts` is another name for one of the others, which need not run twice
        if (id(spec.run), spec.twin) not in done:
            done[id(spec.run), spec.twin] = _attempt(model, spec, settings, seed, judge)
    return [replace(done[id(spec.run), spec.twin], name=spec.name) for spec in specs]


def _attempt(
    model: Model[Any], spec: EngineSpec, settings: Settings, seed: int, judge: _Judge
) -> Run:
    try:
        tree = run_engine(model, spec, settings, seed)
        judged = judge(tree, spec)
    except UnsupportedError as error:
        return Run(spec.name, status="not applicable", problem=str(error))
    except Exception as error:  # one engine's failure must not lose the others' results
        return Run(spec.name, status="failed", problem=in_a_line(error))
    return Run(spec.name, judged, tree, tree["posterior"].attrs["seconds"])


def _is_pymc_model(value: object) -> bool:
    return "pymc" in sys.modules and isinstance(value, sys.modules["pymc"].Model)


def as_model(
    model: Any, time_limit: float | None = None, memory_limit: float | None = None
) -> Model[Any]:
    limits = {"time_limit": time_limit, "memory_limit": memory_limit}
    given = {name: limit for name, limit in limits.items() if limit is not None}
    if _is_pymc_model(model):
        return UserModel(model, **given)
    if given:
        raise InputError(f"Only a pm.Model takes {' and '.join(given)}.")
    return _checked_model(model)


def _checked_model[M](model: M) -> M:
    if not isinstance(model, Model):
        raise InputError(f"Expected a model such as bz.Coin(...), not a {type(model).__name__}.")
    return model


def _checked_resolution(resolution: float) -> float:
    if not isinstance(resolution, Real) or not 1e-4 <= float(resolution) < math.inf:
        raise InputError(f"resolution must be a number from 0.0001 up, not {resolution!r}.")
    return float(resolution)


def _names(quantities: Iterable[str] | None) -> list[str] | None:
    if quantities is None:
        return None
    names = [quantities] if isinstance(quantities, str) else list(quantities)
    if not names:
        raise InputError("Name at least one quantity.")
    return names
