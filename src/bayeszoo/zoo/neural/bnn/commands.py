"""The Bayesian neural network on the command line."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bayeszoo.core.settings import Options
from bayeszoo.data.table import Table
from bayeszoo.zoo.command import SAMPLING, Command, Example, Option
from bayeszoo.zoo.neural.bnn import entry, pictures
from bayeszoo.zoo.neural.bnn.account import account
from bayeszoo.zoo.new_rows import named_table, numbered_section
from bayeszoo.zoo.regression.options import FORMULA, aligned_predictions, formula_of
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_OWN_OPTIONS = (
    Option("--hidden", "Each hidden layer's width, as in 32,16. [default: 16]", "N,N"),
    Option("--classify", "Take numeric outcomes as classes, as words always are.", kind=bool),
    Option("--weight-sd", "The prior's scale; more allows sharper bends. [default: 1]", "S", float),
    Option(
        "--noise",
        "A known sd, or a prior as in linear. [default: halfnormal(outcomes' sd)]",
        "NOISE",
    ),
)


def _read(file: str, options: Options) -> entry.BNN:
    model = entry.BNN(
        formula_of(options), file, **keywords(options, *(option.key for option in _OWN_OPTIONS))
    )
    encoding = model.data.encoding
    for key, read in (("test", encoding.rows), ("new", encoding.inputs)):
        if key in options:  # a fault in it should not wait for the sampler
            read(named_table(model, options, key))
    return model


def _sample_sections(model: entry.BNN, draws: "xr.DataTree", options: Options) -> Sequence[Section]:
    sections = []
    if "test" in options:
        table = named_table(model, options, "test")
        row = model.score(draws, table)
        note = ["log_score is in nats a row: higher is better.", *table.notes]
        note += [] if model.net.classes else ["coverage is that of 95% intervals."]
        sections.append(Section("held_out", "Held-out scores", [row], " ".join(note)))
    if "new" in options:
        table, columns = named_table(model, options, "new"), model.data.encoding.design.predictors
        predict = partial(model.predict, draws)
        sections.append(numbered_section("Predictions", table, columns, predict))
    return sections


def _predictions(model: entry.BNN, table: Table | None, options: Options) -> "pd.DataFrame":
    return aligned_predictions(model.exact(), model.data.encoding.design, table, options)


BNN: Command[entry.BNN] = Command(
    (
        FORMULA,
        *_OWN_OPTIONS,
        Option("--test", "A table of held-out rows to score.", "FILE", verbs=SAMPLING),
        Option("--new", "A table of rows to predict.", "FILE", verbs=SAMPLING),
    ),
    Example(
        "one hidden unit on the rate of an enzyme treated with puromycin (Treloar, 1974)",
        {"formula": "rate ~ log(concentration)", "hidden": "1"},
        "puromycin.csv",
    ),
    read=_read,
    sample_sections=_sample_sections,
    predictions=_predictions,
    pictures=lambda model: {"fit": partial(pictures.exact_fit, model)} if model.is_solvable else {},
    pictures_of=lambda model, draws: pictures.of_draws(model, draws) if "W1" in draws else {},
    account=account,
)
