"""The verbs that take saved fits. They write only where `-o` says."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from bayeszoo.cli import building
from bayeszoo.cli.building import JSON, QUANTITIES, Request, SubjectFirst, output_option
from bayeszoo.cli.output import SHOW_PRIORS, reader_may_leave, show, show_json, tell
from bayeszoo.core.errors import BayeszooError, InputError
from bayeszoo.io.atomic import sole_writer
from bayeszoo.report.exact import ExactResult, model_facts
from bayeszoo.report.result import plain_facts
from bayeszoo.report.terminal import harmless
from bayeszoo.zoo.accumulation import Fit
from bayeszoo.zoo.checks.sections import sections as sections_for
from bayeszoo.zoo.command import Option
from bayeszoo.zoo.contract import lacks
from bayeszoo.zoo.questions import QUESTIONS, of_the_table, with_answers, with_derived
from bayeszoo.zoo.registry import command_of
from bayeszoo.zoo.table_options import TABLE_OPTIONS, keywords

_SAVE = output_option("the new fit", "FIT.json")


class FitVerb(SubjectFirst):
    """`bayeszoo VERB FIT.json [FILE] [options]`, with the options of the fit's model."""

    def __init__(self, action: Callable[[Fit, Request], None], file: str, *flags: Option) -> None:
        self.action, self.flags = action, (*flags, JSON)
        super().__init__(
            action.__name__,
            help=action.__doc__,
            subcommand_metavar=f"FIT.json {file} [OPTIONS]",
            options_metavar="",
            epilog="The options depend on the model: add --help after the fit's name.",
        )

    def is_subject(self, word: str) -> bool:
        return os.path.isfile(word)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from bayeszoo.workflow.fits import load_model

        fit = load_model(cmd_name)
        options = command_of(fit.name).options
        own = [
            o for o in options if self.name in o.verbs or (self.action is update and o.names_column)
        ]
        own += TABLE_OPTIONS
        flags = [flag for flag in self.flags if flag.flag not in {option.flag for option in own}]

        def call(file: str | None, **values: Any) -> None:
            options, chosen = building.given(own, values), building.given(flags, values)
            # An update may replace its fit, as the write is atomic.
            building.check_outputs(
                options | chosen, [file, None if self.action is update else cmd_name]
            )
            with sole_writer(chosen.get("output"), [cmd_name]) as is_rewritten:
                latest = load_model(cmd_name) if is_rewritten else fit
                self.action(latest, Request(fit.name, file, options, chosen))

        params = [click.Argument(["file"], required=False), *building.parameters([*flags, *own])]
        return click.Command(cmd_name, callback=call, params=params, help=self.help)


def predict(fit: Fit, request: Request) -> None:
    """Predict from a saved fit, as CSV."""
    from bayeszoo.data.reader import read_table
    from bayeszoo.io.csv_output import write_csv

    flags, predictions = request.flags, request.command.predictions
    if predictions is None:
        raise lacks(fit, "predictions")
    reading = fit.provenance.for_later_rows({**request.options, "keep_empty_rows": True})
    table = None if request.file is None else read_table(request.file, reading)
    frame = predictions(fit, table, {**request.options, **request.picked("level")})
    read = () if table is None else table.notes
    notes = list(dict.fromkeys([*read, *frame.attrs.get("notes", ())]))
    if "level" in flags and not any("lower" in str(column) for column in frame.columns):
        notes.append("These predictions have no intervals, so --level changes nothing.")
    if "json" in flags:
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        show_json(plain_facts({"model": fit.name, "notes": notes, "predictions": rows}))
    if "output" in flags or "json" not in flags:
        with reader_may_leave():
            write_csv(frame, flags.get("output"), on_terminal=harmless)
    for note in notes:
        tell(f"Note: {note}")


def update(fit: Fit, request: Request) -> None:
    """Add rows to a saved fit."""
    command, file, options = request.command, request.file, request.options
    if request.is_example:
        raise InputError("Name the file of further rows after the fit.")
    if any(option.is_data and option.key in options for option in command.options):
        command.is_typed(file, options)
    fit = command.reading(fit, options)
    more = (
        command.update(fit, file, options)
        if command.update
        else fit.update(file, **keywords(options))
    )
    _conclude(more, request)


def _merge(fits: Sequence[str], **values: Any) -> None:
    from bayeszoo import api

    flags = building.given(_MERGE_FLAGS, values)
    building.check_outputs(flags, ())
    if len({os.path.realpath(path) for path in fits}) < len(fits):
        raise InputError("One fit is named twice, which would count its rows twice.")
    with sole_writer(flags.get("output"), fits):
        merged = api.merge(*map(api.load, fits))
        _conclude(merged, Request(merged.name, fits[0], {}, flags))


def _conclude(model: Fit, request: Request) -> None:
    if not saved_though_unsolved(model, request):
        show_and_save(model, request)
    if "output" not in request.flags:
        tell("Not saved: -o saves it.")


def show_and_save(model: Fit, request: Request) -> ExactResult:
    options, names = request.for_sections, request.quantities
    posterior = with_derived(model.exact(), request.flags)
    queries = [*options.get("query", ()), *request.flags.get("query", ())]
    own = of_the_table(posterior, options.get("query", ()))
    options = {**options, "query": own} if "query" in options else dict(options)
    if names is not None and posterior.definitions:
        options["quantities"] = [name for name in names if name not in posterior.definitions]
        names = [*names, *posterior.definitions]
    others, level = [text for text in queries if text not in own], options.get("level", 0.95)
    sections = with_answers(sections_for(model, options), posterior, others, level)
    asked = request.picked("level", "hdi")
    result = ExactResult(model, names, sections=sections, posterior=posterior, **asked)
    show(result, "json" in request.flags)
    if "output" in request.flags:
        _save(model, request.flags["output"])
    return result


def saved_though_unsolved(model: Fit, request: Request) -> bool:
    """A part of a larger fit may have no posterior of its own, and must still be kept."""
    if "output" not in request.flags:
        return False
    try:
        posterior = model.exact()
        for quantity in posterior.quantities[:1]:
            posterior.marginal(quantity)
    except BayeszooError as error:
        _save(model, request.flags["output"])
        note = f"These rows have no answer by themselves, but their fit can be merged. {error}"
        if "json" in request.flags:
            show_json(
                plain_facts({"schema": 1, **model_facts(model), "notes": [note], "quantities": {}})
            )
        tell(f"Note: {note}")
        return True
    return False


def _save(model: Fit, path: str) -> None:
    model.save(path)
    tell(f"Saved the fit to {path}")


_MERGE_FLAGS = (_SAVE, *QUESTIONS, QUANTITIES, SHOW_PRIORS, JSON)
VERBS = (
    FitVerb(
        predict,
        "[NEW.csv]",
        output_option("the predictions", "OUT.csv"),
        Option("--level", "The mass of each interval. [default: 0.95]", "P", float),
    ),
    FitVerb(update, "MORE.csv", _SAVE, *QUESTIONS, QUANTITIES, SHOW_PRIORS),
    click.Command(
        "merge",
        callback=_merge,
        params=[
            click.Argument(["fits"], nargs=-1, required=True),
            *building.parameters(_MERGE_FLAGS),
        ],
        help="Merge saved fits of disjoint rows, counting the prior once.",
    ),
)
