"""The coin, the die and the Poisson rate on the command line."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options, split_list
from bayeszoo.zoo.command import PREDICT, Command, Example, Option, picked
from bayeszoo.zoo.counts import coin, die, pictures, poisson
from bayeszoo.zoo.counts.accounts import coin_account, die_account, poisson_account
from bayeszoo.zoo.new_rows import needless
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.data.table import Table

_COUNTED = ("exact", "sample", "compare", "check", "calibrate", "update")
_COLUMNS = (
    Option("--column", "The file's column of outcomes.", "NAME", names_column=True),
    Option("--count-column", "A column of how often each row came up.", "NAME", names_column=True),
)
_RUNNING = Option(
    "--running",
    "Also give the estimate after every observation.",
    kind=bool,
    verbs=("exact", "update"),
)


def _ahead(unit: str) -> Option:
    return Option(f"--{unit}", f"How many {unit} to predict. [default: 1]", "N", int, verbs=PREDICT)


def _predicting(unit: str, *keys: str) -> Callable[[Any, "Table | None", Options], "pd.DataFrame"]:
    def predictions(model: Any, table: "Table | None", options: Options) -> "pd.DataFrame":
        needless(table, f"say how many {unit} with --{unit}")
        return model.exact().predict(options.get(unit, 1), **picked(options, *keys)).reset_index()

    return predictions


def _running(title: str) -> Callable[[coin.Coin | die.Die, Options], Sequence[Section]]:
    return lambda model, options: (
        [Section.of("running", title, model.running())] if options.get("running") else []
    )


def _faces(options: Options) -> list[str] | None:
    return split_list(options["faces"]) if "faces" in options else None


def _counts(options: Options) -> Any:
    return [*map(_number, split_list(options["counts"]))] if "counts" in options else None


def _number(word: str) -> Any:
    """The word as a number if it is one, so that a refusal can quote it."""
    try:
        return int(word) if word.isdigit() else float(word)
    except ValueError:
        return word


def _read_poisson(file: str, options: Options) -> poisson.Poisson:
    if "exposures" in options:
        raise InputError("--exposures goes with --counts. Name a file's column with --exposure.")
    return poisson.Poisson.read(file, **keywords(options, "column", "exposure", "prior"))


COIN: Command[coin.Coin] = Command(
    (
        Option(
            "--heads", "How many heads, in place of a file.", "N", int, is_data=True, verbs=_COUNTED
        ),
        Option("--tails", "How many tails.", "N", int, is_data=True, verbs=_COUNTED),
        *_COLUMNS,
        Option("--success", "The outcome that counts as heads, if its name does not say.", "LEVEL"),
        Option("--prior", f"The prior on theta. [default: {coin.DEFAULT_PRIOR}]", '"beta(a,b)"'),
        _ahead("flips"),
        _RUNNING,
    ),
    Example(
        "8 heads in 10 flips, from CommonLounge's lecture Bayesian Machine Learning (2017)",
        {"heads": 8, "tails": 2, "prior": "beta(2, 2)"},
    ),
    read=lambda file, options: coin.Coin.read(
        file, **keywords(options, "column", "success", "count_column", "prior")
    ),
    typed=lambda options: coin.Coin(**picked(options, "heads", "tails", "prior")),
    reading=lambda fit, options: fit.but(fit.data.reading(options)),
    update=lambda fit, file, options: fit.update(file, **keywords(options, "heads", "tails")),
    sections=_running("The estimate after each flip"),
    predictions=_predicting("flips"),
    pictures=pictures.coin_pictures,
    account=coin_account,
)

DIE: Command[die.Die] = Command(
    (
        Option(
            "--counts",
            "Each face's count, in place of a file.",
            "3,0,5",
            is_data=True,
            verbs=_COUNTED,
        ),
        *_COLUMNS,
        Option("--faces", "Every face in order, any that never came up too.", "A,B,C"),
        Option(
            "--prior",
            f"One value for all faces, or one a face. [default: {die.DEFAULT_PRIOR}]",
            '"dirichlet(a)"',
        ),
        _ahead("rolls"),
        _RUNNING,
    ),
    Example(
        "556 peas of four kinds, from Mendel's Experiments on Plant Hybrids (1866)",
        {
            "counts": "315,108,101,32",
            "faces": "round yellow,round green,wrinkled yellow,wrinkled green",
        },
    ),
    read=lambda file, options: die.Die.read(
        file, faces=_faces(options), **keywords(options, "column", "count_column", "prior")
    ),
    typed=lambda options: die.Die(
        _counts(options), faces=_faces(options), **picked(options, "prior")
    ),
    reading=lambda fit, options: fit.but(fit.data.reading(options)),
    update=lambda fit, file, options: fit.update(
        file, counts=_counts(options), **keywords(options)
    ),
    sections=_running("The posterior means after each roll"),
    predictions=_predicting("rolls"),
    pictures=pictures.die_pictures,
    account=die_account,
)

POISSON: Command[poisson.Poisson] = Command(
    (
        Option("--counts", "The events in each period, in place of a file.", "2,0,3", is_data=True),
        Option("--column", "The file's column of counts.", "NAME", names_column=True),
        Option(
            "--exposure",
            "Its column of each count's exposure, such as person-years.",
            "NAME",
            names_column=True,
        ),
        Option("--exposures", "The exposure of each of --counts.", "1.5,1,4"),
        Option("--prior", f"On the rate. [default: {poisson.DEFAULT_PRIOR}]", '"gamma(a,b)"'),
        _ahead("periods"),
        Option("--exposure", "Of each such period. [default: 1]", "SIZE", float, verbs=PREDICT),
    ),
    Example(
        "deaths by horse kick in 200 years of Prussian army corps (von Bortkiewicz 1898)",
        {"counts": ",".join("0" * 109 + "1" * 65 + "2" * 22 + "3" * 3 + "4")},
    ),
    read=_read_poisson,
    typed=lambda options: poisson.Poisson(
        split_list(options["counts"]),
        exposure=split_list(options["exposures"]) if "exposures" in options else None,
        **picked(options, "prior"),
    ),
    reading=lambda fit, options: fit.but(
        fit.data._replace(**picked(options, "column", "exposure"))
    ),
    predictions=_predicting("periods", "exposure"),
    account=poisson_account,
)
