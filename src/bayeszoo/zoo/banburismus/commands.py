"""Banburismus on the command line."""

from collections.abc import Sequence
from dataclasses import asdict

from bayeszoo.analytic.parts.banburismus_stopping import error_bound
from bayeszoo.core.seeds import resolve_seed
from bayeszoo.core.settings import Options
from bayeszoo.zoo.banburismus import pictures
from bayeszoo.zoo.banburismus.account import account
from bayeszoo.zoo.banburismus.entry import OFFSETS, SETTINGS, STOP, UNRELATED, Banburismus
from bayeszoo.zoo.command import EXACT, Command, Example, Option, picked
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

_SCORES_SHOWN = 5


def _sections(model: Banburismus, options: Options) -> Sequence[Section]:
    best = model.exact().scores().nlargest(_SCORES_SHOWN, "decibans")
    stop = options.get("stop", STOP)
    sections = [
        Section.of("scores", "The best scores, against unrelated messages", best),
        Section("decision", f"Stopping at {stop:g} decibans", [asdict(model.decide(stop))]),
    ]
    if "simulate" in options:
        seed = resolve_seed(options.get("seed"))
        rates = model.error_rates(stop, runs=options["simulate"], seed=seed)
        note = (
            f"Simulated with seed {seed}. Over all runs, though not for each truth, a "
            f"decision's chance of being wrong is at most {error_bound(stop):.3g}."
        )
        sections.append(Section.of("error_rates", "The rule on simulated messages", rates, note))
    return sections


BANBURISMUS: Command[Banburismus] = Command(
    (
        Option("--first", "The first message, in place of a file.", "TEXT", is_data=True),
        Option("--second", "The second message.", "TEXT", is_data=True),
        Option("--column", "The two messages. [default: message]", "NAME", names_column=True),
        Option("--offsets", f"The offsets to try. [default: {OFFSETS}]", "A..B,C"),
        Option("--unrelated", f"Prior chance of no offset. [default: {UNRELATED}]", "P", float),
        Option("--repeat-rate", "Chance of a repeat in depth. [default: 1/17]", "P", float),
        Option("--stop", f"Decibans that decide. [default: {STOP:g}]", "DB", float, verbs=EXACT),
        Option("--simulate", "Check the rule's error rates in N runs.", "N", int, verbs=EXACT),
    ),
    Example(
        "two English texts that we enciphered, 7 letters out of step",
        {"repeat_rate": 0.066},
        "intercepts.csv",
    ),
    read=lambda file, options: Banburismus.read(file, **keywords(options, "column", *SETTINGS)),
    typed=lambda options: Banburismus(**picked(options, "first", "second", *SETTINGS)),
    update=lambda fit, file, options: fit.update(file, **keywords(options, "column")),
    sections=_sections,
    account=account,
    pictures=lambda model: {
        "running": lambda: pictures.running(model.exact()),
        "scores": lambda: pictures.scores(model.exact()),
    },
)
