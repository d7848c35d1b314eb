"""What stands beside an entry: its options, printed tables and pictures, as plain values.

The command line and the report are built from these, and so know no model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Point
from bayeszoo.core.settings import Options
from bayeszoo.zoo.registry import ENTRIES, command_of
from bayeszoo.zoo.sections import Section

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayeszoo.data.table import Table
    from bayeszoo.zoo.contract import Model
    from bayeszoo.zoo.pictures import Pictures
    from bayeszoo.zoo.sections import Account
    from bayeszoo.zoo.telling import Teller

EXACT, PREDICT, SAMPLING = ("exact",), ("predict",), ("sample", "compare")


@dataclass(frozen=True)
class Option:
    """One flag.

    Parameters
    ----------
    kind
        `str`, `int`, `float`, or `bool` for a switch.
    multiple
        It may be repeated, and its value is a tuple.
    is_data
        It brings data in place of a file, so the bundled example is not used.
    stands_alone
        It brings all the data, which the model's other such options bring only together.
    names_column
        It says where in a file the data are, so an update may give it anew.
    verbs
        The verbs that take it. Empty for an option that describes the model or its file.
    """

    flag: str
    help: str
    metavar: str | None = None
    kind: type = str
    multiple: bool = False
    is_data: bool = False
    verbs: tuple[str, ...] = ()
    names_column: bool = False
    stands_alone: bool = False

    @property
    def key(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


@dataclass(frozen=True)
class Example:
    """A model's bundled data: what it is and whose, its options, and a file in `examples/`."""

    description: str
    options: Options = field(default_factory=dict)
    file: str | None = None

    @property
    def path(self) -> str | None:
        return self.file and str(Path(__file__).parent / "examples" / self.file)


@dataclass(frozen=True)
class Command[M]:
    """One model's face on the command line and in reports.

    Parameters
    ----------
    options
        Its own. Every model also takes the table reader's.
    read, typed
        The model of a file, and of data that are typed as options in place of one.
    reading
        A fit that looks for further rows in the columns that the options name.
    update
        A fit that has also seen a file, or data that are typed, where `fit.update` will not do.
    sections
        The extra tables under the exact posterior. The options include the `file`.
    sample_sections
        Those from an engine's draws, which need no exact answer.
    predictions
        What `bayeszoo predict` writes.
    prior_options
        The words that give its priors on a command line, where they follow the data.
    pictures, pictures_of
        Its own, the default first, listing only those that the data allow; and those of an
        engine's draws, each array shaped (draw, ...).
    account
        What its posterior says, in the data's own words, for a report. A regression needs none.
    """

    options: tuple[Option, ...]
    example: Example
    read: Callable[[str, Options], M]
    typed: Callable[[Options], M] | None = None
    reading: Callable[[M, Options], M] = lambda fit, options: fit
    update: Callable[[M, str | None, Options], M] | None = None
    sections: Callable[[M, Options], Sequence[Section]] = lambda model, options: ()
    sample_sections: Callable[[M, "xr.DataTree", Options], Sequence[Section]] | None = None
    predictions: Callable[[M, "Table | None", Options], "pd.DataFrame"] | None = None
    prior_options: Callable[[M], Sequence[str]] = lambda model: ()
    pictures: Callable[[M], "Pictures"] = lambda model: {}
    pictures_of: Callable[[M, Point], "Pictures"] | None = None
    account: Callable[[M, "Teller"], "Account"] | None = None

    def model(self, file: str | None, options: Options) -> M:
        """The model that a command line describes."""
        if self.is_typed(file, options) and self.typed is not None:
            return self.typed(options)
        if file is None:
            raise InputError("Give a FILE of data after the model's name.")
        return self.read(file, options)

    def example_model(self) -> M:
        return self.model(self.example.path, self.example.options)

    def is_typed(self, file: str | None, options: Options) -> bool:
        """Whether the data come in options. They come that way or in a file, not both."""
        inline = [option for option in self.options if option.is_data and self.typed]
        given = [option for option in inline if option.key in options]
        alone = [option for option in given if option.stands_alone]
        if alone and len(given) > 1:
            other = next(option for option in given if option is not alone[0])
            raise InputError(f"Give {alone[0].flag} or {other.flag}, not both.")
        inline = alone or [option for option in inline if not option.stands_alone]
        flags = " and ".join(option.flag for option in inline)
        if file is not None and given:
            raise InputError(f"Give a file or {flags}, not both.")
        if file is not None or not inline:
            return False
        for option in self.options:
            if option.key in options and (option.names_column or option.key == "success"):
                raise InputError(f"{option.flag} needs a file to read.")
        if not all(option.key in options for option in inline):
            raise InputError(f"Give {flags}, or a file.")
        return True


def picked(options: Options, *keys: str) -> dict[str, Any]:
    return {key: options[key] for key in keys if key in options}


def command_for(model: "Model[Any]") -> Command[Any]:
    """A model that is not in the zoo has no tables or pictures of its own."""
    if model.name in ENTRIES:
        return command_of(model.name)
    return Command((), Example(model.title), read=lambda file, options: model)
