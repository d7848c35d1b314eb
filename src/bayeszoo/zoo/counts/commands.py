"""The coin, the die and the Poisson rate on the command line."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options, split_list
from bayeszoo.zoo.command import PREDICT, Command, Example, Option, picked
from bayeszoo.zoo.counts import coin, die, pictures, poisson
from bayeszoo.zoo.counts.accounts import coin_account, die_account, poisson_account
from bayeszoo.zoo.counts.arms import Arms
from bayeszoo.zoo.counts.arms_output import arms_picture, arms_sections
from bayeszoo.zoo.new_rows import needless
from bayeszoo.zoo.pictures import Pictures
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


def _of_arms(totals: str, metavar: str) -> tuple[Option, ...]:
    shown = ("exact", "update")
    return (
        Option("--by", "The file's column of arms, for an A/B test.", "NAME", names_column=True),
        Option(
            "--arm",
            f"One arm's {totals}, in place of a file. Repeat it for each.",
            metavar,
            multiple=True,
            is_data=True,
            stands_alone=True,
            verbs=_COUNTED,
        ),
        Option("--best", "Which arm wins. [default: highest]", "highest|lowest", verbs=shown),
        Option(
            "--baseline",
            "The arm that lifts are measured from. [default: a control, or the first]",
            "ARM",
            verbs=shown,
        ),
    )


def _ahead(unit: str) -> Option:
    return Option(f"--{unit}", f"How many {unit} to predict. [default: 1]", "N", int, verbs=PREDICT)


def _predicting(unit: str, *keys: str) -> Callable[[Any, "Table | None", Options], "pd.DataFrame"]:
    def predictions(model: Any, table: "Table | None", options: Options) -> "pd.DataFrame":
        needless(table, f"say how many {unit} with --{unit}")
        return model.exact().predict(options.get(unit, 1), **picked(options, *keys)).reset_index()

    return predictions


def _sections(running: str = "") -> Callable[[Any, Options], Sequence[Section]]:
    def sections(model: Any, options: Options) -> Sequence[Section]:
        if isinstance(model, Arms):
            if options.get("running"):
                raise InputError("--running follows one coin, so it does not go with arms.")
            return arms_sections(model, options)
        _refuse_without_arms(options, "best", "baseline")
        return [Section.of("running", running, model.running())] if options.get("running") else []

    return sections


def _refuse_without_arms(options: Options, *keys: str) -> None:
    for key in picked(options, *keys):
        raise InputError(f"--{key} needs a fit that is split into arms, with --by or --arm.")


def _reading(data: Callable[[Any, Options], Any]) -> Callable[[Any, Options], Any]:
    """`data` gives a one-arm fit's, looking for further rows where the options say."""

    def reading(fit: Any, options: Options) -> Any:
        if isinstance(fit, Arms):
            pooled = fit.data.pooled
            return fit.reading(pooled.but(data(pooled.data, options)), options)
        _refuse_without_arms(options, "by", "arm")
        return fit.but(data(fit.data, options))

    return reading


def _update(fit: Any, file: str | None, options: Options) -> Any:
    if not isinstance(fit, Arms):
        return fit.update(file, **keywords(options, "heads", "tails", "flips"))
    if file is None and "arm" not in options:
        raise InputError("This fit is split into arms. Give each one's totals with --arm.")
    return fit.update(file, arms=_arms(options) or None, **keywords(options))


def _pictures(own: Callable[[Any], Pictures] = lambda model: {}) -> Callable[[Any], Pictures]:
    return lambda m: {"arms": partial(arms_picture, m)} if isinstance(m, Arms) else own(m)


def _arms(options: Options) -> dict[str, list[Any]]:
    arms: dict[str, list[Any]] = {}
    for text in options.get("arm", ()):
        name, _, totals = (part.strip() for part in text.rpartition("="))
        if not name or totals.count("/") != 1:
            raise InputError(f"--arm takes a name and two totals, such as A=40/1000, not {text!r}.")
        if name in arms:
            raise InputError(f"The arm {name} is given twice.")
        arms[name] = [_number(word.strip()) for word in totals.split("/")]
    return arms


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


def _typed_coin(options: Options) -> Any:
    if "arm" in options:
        return coin.Coin.arms(_arms(options), **picked(options, "prior"))
    return coin.Coin(**picked(options, "heads", "tails", "flips", "prior"))


def _typed_poisson(options: Options) -> Any:
    if "arm" not in options:
        exposures = split_list(options["exposures"]) if "exposures" in options else None
        counts = split_list(options["counts"])
        return poisson.Poisson(counts, exposure=exposures, **picked(options, "prior"))
    if "exposures" in options:
        raise InputError("--exposures goes with --counts. An arm's exposure follows its /.")
    return poisson.Poisson.arms(_arms(options), **picked(options, "prior"))


def _read_poisson(file: str, options: Options) -> Any:
    if "exposures" in options:
        raise InputError("--exposures goes with --counts. Name a file's column with --exposure.")
    return poisson.Poisson.read(file, **keywords(options, "column", "by", "exposure", "prior"))


COIN: Command[Any] = Command(
    (
        Option(
            "--heads", "How many heads, in place of a file.", "N", int, is_data=True, verbs=_COUNTED
        ),
        Option("--tails", "How many tails.", "N", int, is_data=True, verbs=_COUNTED),
        Option(
            "--flips",
            "The flips in order, in place of a file.",
            "HTTHH",
            is_data=True,
            stands_alone=True,
            verbs=_COUNTED,
        ),
        *_COLUMNS,
        Option(
            "--trials-column",
            "A column of each row's flips, where --column counts its heads.",
            "NAME",
            names_column=True,
        ),
        *_of_arms("heads and flips", "A=40/1000"),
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
        file,
        **keywords(options, "column", "by", "success", "count_column", "trials_column", "prior"),
    ),
    typed=_typed_coin,
    reading=_reading(lambda tally, options: tally.reading(options)),
    update=_update,
    sections=_sections("The estimate after each flip"),
    predictions=_predicting("flips"),
    account=coin_account,
    pictures=_pictures(pictures.coin_pictures),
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
    sections=_sections("The posterior means after each roll"),
    predictions=_predicting("rolls"),
    pictures=pictures.die_pictures,
    account=die_account,
)

POISSON: Command[Any] = Command(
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
        *_of_arms("events and exposure", "A=12/300"),
        Option("--prior", f"On the rate. [default: {poisson.DEFAULT_PRIOR}]", '"gamma(a,b)"'),
        _ahead("periods"),
        Option("--exposure", "Of each such period. [default: 1]", "SIZE", float, verbs=PREDICT),
    ),
    Example(
        "deaths by horse kick in 200 years of Prussian army corps (von Bortkiewicz 1898)",
        {"counts": ",".join("0" * 109 + "1" * 65 + "2" * 22 + "3" * 3 + "4")},
    ),
    read=_read_poisson,
    typed=_typed_poisson,
    reading=_reading(
        lambda counts, options: counts._replace(**picked(options, "column", "exposure"))
    ),
    update=_update,
    sections=_sections(),
    pictures=_pictures(),
    predictions=_predicting("periods", "exposure"),
    account=poisson_account,
)
