"""The election forecast on the command line."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options
from bayeszoo.data.table import Table
from bayeszoo.zoo.command import EXACT, Command, Example, Option, picked
from bayeszoo.zoo.new_rows import needless
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.polls import pictures
from bayeszoo.zoo.polls.account import account
from bayeszoo.zoo.polls.entry import Polls
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

_REQUIRED = (
    Option("--states", "A table of state, electoral_votes and perhaps region.", "FILE"),
    Option("--candidates", "The polls' two columns of support. Shares are the first's.", "A,B"),
    Option("--election", "Election day, such as 2008-11-04.", "DATE"),
)


def _read(file: str, options: Options) -> Polls:
    for option in _REQUIRED:
        if option.key not in options:
            raise InputError(f"The polls model needs {option.flag}. {option.help}")
    given = keywords(options, "states", "candidates", "election", "national", "previous")
    model = Polls(
        file, covariates=options.get("covariate", ()), scales=options.get("scale"), **given
    )
    return model.as_of(options["as_of"]) if "as_of" in options else model


def _sections(model: Polls, options: Options) -> Sequence[Section]:
    posterior, name, level = model.exact(), model.candidates[0], options.get("level", 0.95)
    wins = posterior.predict()[["win", "electoral_votes"]]
    sections = [
        Section.of("states", f"The chance that {name} wins each state", wins),
        Section(
            "electoral_college",
            f"The electoral college for {name}, with a {100 * level:g}% interval",
            [posterior.electoral_college(level=level)],
            "The electoral college is simulated from the exact posterior, but for its mean.",
        ),
    ]
    if options.get("distribution"):
        totals = posterior.electoral_votes().query("probability > 0")
        sections.append(Section.of("electoral_votes", f"Electoral votes for {name}", totals))
    return sections


def _predictions(model: Polls, table: Table | None, options: Options) -> "pd.DataFrame":
    needless(table, "to add polls to a forecast, use `update`")
    return model.exact().predict(**picked(options, "level")).reset_index()


def _pictures(model: Polls) -> Pictures:
    kinds = {"electoral-votes": pictures.electoral_votes, "states": pictures.states}
    kinds |= {"trend": pictures.trend} if model.n else {}
    return {kind: partial(picture, model) for kind, picture in kinds.items()}


POLLS: Command[Polls] = Command(
    (
        *_REQUIRED,
        Option("--national", "A further table, of national polls.", "FILE"),
        Option("--previous", "The states' two columns that hold the last result.", "A,B"),
        Option("--covariate", "A column of the states for their baseline.", "C", multiple=True),
        Option("--scale", "A prior sd in points, such as house=2.", "NAME=SD", multiple=True),
        Option("--as-of", "Use only the polls that had ended by this day.", "DATE"),
        Option(
            "--distribution",
            "List the chance of each total of electoral votes.",
            kind=bool,
            verbs=EXACT,
        ),
    ),
    Example(
        "40 simulated polls of an imaginary country with six states",
        {
            "states": Example("", file="simulated_states.csv").path,
            "candidates": "blue,gold",
            "previous": "blue_before,gold_before",
            "election": "2040-11-06",
        },
        "simulated_polls.csv",
    ),
    read=_read,
    sections=_sections,
    predictions=_predictions,
    prior_options=lambda model: [
        word for name, sd in model.priors.items() for word in ("--scale", f"{name}={sd}")
    ],
    pictures=_pictures,
    account=account,
)
