"""The verbs that take a model. Each imports what it needs, so that `exact` starts quickly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from bayeszoo.cli import pictures, scripts
from bayeszoo.cli.building import QUANTITIES, SEED, ModelVerb, Request, output_option
from bayeszoo.cli.fits import saved_though_unsolved, show_and_save
from bayeszoo.cli.output import (
    BAD_INPUT,
    FAILURE,
    VERDICT_STATUS,
    announced_seed,
    complain,
    show,
    tell,
)
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import InputError, NoExactAnswerError
from bayeszoo.core.quantities import select
from bayeszoo.core.settings import Options, split_list
from bayeszoo.report.exact import ExactResult
from bayeszoo.report.kinds import OF_BOTH, OF_DRAWS, OF_EXACT
from bayeszoo.zoo.accumulation import Fit
from bayeszoo.zoo.checks.options import groups_to_save
from bayeszoo.zoo.command import Option
from bayeszoo.zoo.questions import QUESTIONS, with_answers, with_derived
from bayeszoo.zoo.registry import OWN_MODEL
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import xarray as xr

    from bayeszoo.engines.spec import EngineSpec

_ENGINE = Option("--engine", "One of those that `bayeszoo list` shows for the model.", "NAME")
_RESOLUTION = Option(
    "--resolution",
    "The shift, in posterior sd, that must be detectable to agree. [default: 0.3]",
    "SD",
    float,
)
_STATED = (
    Option("--walkers", "The draws are an ensemble's, of so many walkers.", "N", int),
    Option("--unordered", "The draws were shuffled or sorted.", kind=bool),
    Option("--effective-size", "They are worth at most so many independent ones.", "N", float),
    Option("--log-evidence", "The sampler's estimate, to be tested too.", "X", float),
    Option("--log-evidence-error", "Its standard error.", "X", float),
)
_SAMPLING = ("draws", "chains", "tune", "target_accept")


def _sampling(draws: int, chains: int) -> tuple[Option, ...]:
    return (
        Option("--draws", f"Draws a chain. [default: {draws}]", "N", int),
        Option("--chains", f"[default: {chains}]", "N", int),
        Option(
            "--tune",
            "Warm-up steps a chain, for engines that have them. [default: theirs]",
            "N",
            int,
        ),
        Option("--target-accept", "NUTS's target acceptance rate. [default: 0.8]", "P", float),
        SEED,
    )


def exact(request: Request) -> None:
    """The exact posterior, MAP, MLE and evidence, of a model or of a saved FIT.json."""
    model, flags = request.model(), request.flags
    if "like" in flags and saved_though_unsolved(model, request):
        return
    pictures.refuse_early(flags, model, OF_EXACT)
    result = show_and_save(model, request)
    pictures.save_exact_report(request, result)
    is_derived = "derive" in flags and flags.get("plot_kind", OF_EXACT[0]) in OF_EXACT
    plot = result.posterior.plot if is_derived else model.plot
    pictures.save_plot(flags, partial(plot, quantities=request.quantities))


def sample(request: Request) -> None:
    """Run one engine, and show ArviZ's summary and diagnostics."""
    model, engine = request.model(), request.flags.get("engine")
    with scripts.engine_for(model, engine) as chosen:
        _sample(request, model, chosen)


def _sample(request: Request, model: Fit, engine: "str | EngineSpec | None", *notes: str) -> None:
    from bayeszoo import api
    from bayeszoo.io.draw_files import write_draws
    from bayeszoo.query.definitions import split_definitions
    from bayeszoo.query.sampled import Asked
    from bayeszoo.report.comparison import SampleResult

    flags = request.flags
    pictures.refuse_early(flags, model, OF_DRAWS)
    definitions = split_definitions(flags.get("derive", ()))
    asked = Asked(model.variables, definitions, flags.get("query", ()))
    names = request.quantities and [name for name in request.quantities if name not in definitions]
    shown = select(model.quantities, names)
    seed = announced_seed(flags.get("seed"))
    settings = request.picked(*_SAMPLING) | groups_to_save(request.options, "output" in flags)
    tree = api.sample(model, engine, seed=seed, **settings)
    if "output" in flags:  # first, so that no later slip loses the draws
        write_draws(tree, flags["output"])
        tell(f"Saved the draws to {flags['output']}")
    sections = _sample_sections(request, model, tree)
    result = SampleResult(model, tree, shown, sections, notes)
    if "derive" in flags or "query" in flags:
        result.answer(asked)
    show(result, "json" in flags)
    pictures.save_plot(flags, partial(model.plot, draws=tree, quantities=names or None))


def compare(request: Request) -> int:
    """The exact posterior beside one or more engines, with verdicts."""
    from bayeszoo import api

    model, flags = request.model(), request.flags
    engines = ",".join(flags["engine"]) if "engine" in flags else None
    try:
        if model.name != OWN_MODEL and not model.decline:  # these are sampled all the same
            model.exact()
    except NoExactAnswerError as error:
        if "report" in flags or engines == "all" or "," in (engines or ""):
            raise InputError(f"{error} Without one, name one engine and no --report.") from error
        _sample(request, model, engines, str(error))
        return VERDICT_STATUS["inconclusive"] if "strict" in flags else 0
    pictures.refuse_early(flags, model, OF_BOTH)
    asked = _asked(model, flags)  # first, so that a slip does not wait for the sampling
    derived = asked.posterior.definitions if asked else {}
    result = api.compare(
        model,
        engines,
        seed=announced_seed(flags.get("seed")),
        quantities=[name for name in request.quantities or () if name not in derived] or None,
        **request.picked(*_SAMPLING, "resolution"),
    )
    for engine, tree in list(result.draws.items())[:1]:
        if sections := _sample_sections(request, model, tree):
            result.exact.sections = _credited(sections, engine)
    if asked:  # the draws are judged on the model's own quantities alone
        result.exact.rows.update(asked.rows)
        result.exact.posterior = asked.posterior
        result.exact.sections = [*asked.sections, *result.exact.sections]
    show(result, "json" in flags)
    pictures.save_report(flags, result)
    statuses = {run.status for run in result.runs}
    if "ok" not in statuses:
        return complain(result.runs[0].problem, FAILURE if "failed" in statuses else BAD_INPUT)
    pictures.save_plot(flags, result.plot)
    return VERDICT_STATUS[result.verdict] if "strict" in flags else 0


def _asked(model: Fit, flags: Options) -> ExactResult | None:
    """The exact answers to --derive and --query, and nothing else."""
    if "derive" not in flags and "query" not in flags:
        return None
    posterior = with_derived(model.exact(), flags)
    sections = with_answers((), posterior, flags.get("query", ()), 0.95)
    return ExactResult(model, list(posterior.definitions), sections=sections, posterior=posterior)


def _sample_sections(request: Request, model: Fit, tree: "xr.DataTree") -> Sequence[Section]:
    sections = request.command.sample_sections
    return () if sections is None else sections(model, tree, request.for_sections)


def _credited(sections: Sequence[Section], engine: str) -> list[Section]:
    """These stand under the exact posterior, and must not pass for part of it."""
    source = f"From the draws of {engine}, so not exact."
    return [
        each if each.is_exact else replace(each, note=f"{source} {each.note or ''}".strip())
        for each in sections
    ]


def check(request: Request) -> int:
    """Judge somebody else's draws. Exits 0 if they agree, 1 if not, 3 if inconclusive."""
    from bayeszoo import api

    flags = request.flags
    if "from" not in flags:
        raise InputError("Name the file of draws with --from.")
    rename: dict[str, str] = {}
    for pair in flags.get("rename", ()):
        theirs, _, ours = (part.strip() for part in pair.partition("="))
        if not theirs or not ours or rename.setdefault(theirs, ours) != ours:
            raise InputError(f"--rename takes THEIRS=OURS, once for each name, not {pair!r}.")
    model = request.model()
    pictures.refuse_early(flags, model, OF_BOTH)
    result = api.check(
        model,
        list(flags["from"]),
        rename=rename,
        quantities=request.quantities,
        order=_labels_in_order(request),
        **request.picked("resolution", *(option.key for option in _STATED)),
        **(keywords(request.options) if request.file is None else {}),
    )
    show(result, "json" in flags)
    pictures.save_report(flags, result)
    pictures.save_plot(flags, result.plot)
    return VERDICT_STATUS[result.verdict]


def _labels_in_order(request: Request) -> list[str]:
    """Those listed by --order. A name by itself is that of the data file's column of them."""
    from bayeszoo.data.reader import read_table

    labels = []
    for names in map(split_list, request.flags.get("order", ())):
        if len(names) == 1 and request.file is not None:
            table = read_table(request.file, keywords(request.options))
            codes, levels = table.labels(names[0], allow_missing=True)
            names = [levels[code] for code in dict.fromkeys(codes.tolist()) if code >= 0]
        labels += names
    return labels


def calibrate(request: Request) -> None:
    """Simulation-based calibration of an engine, on data sets drawn from the prior."""
    from bayeszoo import api
    from bayeszoo.cli.workers import worker_pool

    model, flags = request.model(), request.flags
    pictures.refuse_early(flags, model, ())
    with worker_pool(whole_number("--workers", flags.get("workers", 1), 1, 1000)) as executor:
        result = api.calibrate(
            model,
            flags.get("engine"),
            seed=announced_seed(flags.get("seed")),
            executor=executor,
            **request.picked(*_SAMPLING, "runs", "resolution"),
        )
    show(result, "json" in flags)
    pictures.save_plot(flags, result.plot)


VERBS = (
    ModelVerb(
        exact,
        *QUESTIONS,
        QUANTITIES,
        Option("--level", "The mass of each interval. [default: 0.95]", "P", float),
        Option("--hdi", "Also give each highest-density region.", kind=bool),
        output_option("the fit, for predict, update and merge", "FIT.json"),
        pictures.REPORT,
        *pictures.plot_options(OF_EXACT),
        SEED,
        takes_fits=True,
    ),
    ModelVerb(
        sample,
        _ENGINE,
        *_sampling(1000, 4),
        *QUESTIONS,
        QUANTITIES,
        output_option("the draws", "DRAWS.nc"),
        *pictures.plot_options(OF_DRAWS),
    ),
    ModelVerb(
        compare,
        Option("--engine", "Engines from `bayeszoo list`, or all.", "A,B", multiple=True),
        *_sampling(1000, 4),
        _RESOLUTION,
        Option("--strict", "Exit 1 if anything disagrees, and 3 if inconclusive.", kind=bool),
        *QUESTIONS,
        QUANTITIES,
        pictures.REPORT,
        *pictures.plot_options(OF_BOTH),
    ),
    ModelVerb(
        check,
        Option(
            "--from",
            "The draws: netCDF, npz or CSV. Repeat it, or quote a glob, for one file a chain.",
            "FILE",
            multiple=True,
        ),
        Option("--rename", "Their name for ours: beta.1=w[x], or beta=w.", "A=B", multiple=True),
        Option(
            "--order",
            "The labels as unlabelled elements count them, or the data file's column of them.",
            "A,B",
            multiple=True,
        ),
        *_STATED,
        Option("--quantities", "Judge only these quantities or variables.", "A,B", multiple=True),
        _RESOLUTION,
        pictures.REPORT,
        *pictures.plot_options(OF_BOTH),
    ),
    ModelVerb(
        calibrate,
        _ENGINE,
        Option("--runs", "How many data sets. [default: 400]", "N", int),
        Option("--workers", "How many processes. [default: 1]", "N", int),
        *_sampling(500, 2),
        _RESOLUTION,
        pictures.PLOT,
    ),
)
