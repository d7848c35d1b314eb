"""Commands built from what a model declares, so that the command line knows no model."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from bayeszoo.cli.output import SHOW_PRIORS, tell
from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options, split_list
from bayeszoo.zoo.accumulation import Fit, fit_like
from bayeszoo.zoo.checks.options import options_for, own_options
from bayeszoo.zoo.command import Command, Option, picked
from bayeszoo.zoo.contract import Accumulates
from bayeszoo.zoo.registry import OWN_MODEL, command_of, model_class, model_names
from bayeszoo.zoo.table_options import TABLE_OPTIONS, keywords
from bayeszoo.zoo.user.script import file_and_name

_OUTPUTS = ("output", "report", "plot")

JSON = Option("--json", "Print strict JSON at full precision.", kind=bool)
SEED = Option("--seed", "Makes the run repeatable.", "N", int)
QUANTITIES = Option(
    "--quantities", "Show only these quantities or variables.", "A,B", multiple=True
)
_LIKE = Option("--like", "Reuse a saved fit's prior and design, so that the two merge.", "FIT.json")


def output_option(what: str, metavar: str) -> Option:
    return Option("--output", f"Save {what}.", metavar)


@dataclass(frozen=True)
class Request:
    """One command line: the model's options, and apart from them the verb's own flags.

    `fit` is a saved one that was named in place of a model.
    """

    name: str
    file: str | None
    options: Options
    flags: Options
    fit: Fit | None = None

    @property
    def command(self) -> Command[Any]:
        return command_of(self.name)

    @property
    def quantities(self) -> list[str] | None:
        given = self.flags.get("quantities")
        return None if given is None else [name for text in given for name in split_list(text)]

    @property
    def is_example(self) -> bool:
        has_data = any(o.is_data and o.key in self.options for o in self.command.options)
        return self.file is None and self.fit is None and not has_data

    @property
    def for_sections(self) -> Options:
        """The model's file and options, and those flags of the verb that its own tables follow."""
        narrowed = {} if self.quantities is None else {"quantities": self.quantities}
        example = self.command.example
        data = {**example.options, "file": example.path} if self.is_example else {"file": self.file}
        return {**data, **self.options, **self.picked("seed", "level"), **narrowed}

    def picked(self, *keys: str) -> dict[str, Any]:
        return picked(self.flags, *keys)

    def model(self) -> Fit:
        if self.fit is not None:
            return self.fit
        if "like" in self.flags:
            return self._like(self.flags["like"])
        command, example = self.command, self.command.example
        if not self.is_example:
            return command.model(self.file, own_options(self.name, self.file, self.options))
        options = own_options(self.name, example.path, {**example.options, **self.options})
        model = command.model(example.path, options)
        tell(f"No data given, so this is the example: {example.description.rstrip('.')}.")
        return model

    def _like(self, path: str) -> Fit:
        from bayeszoo.workflow.fits import load_model

        fit = load_model(path)
        if fit.name != self.name:
            raise InputError(f"{path} is a fit of {fit.name}, not of {self.name}.")
        if self.file is None:
            raise InputError("--like needs a file of rows to fit.")
        for option in self.command.options:
            describes_model = option.is_data or not (option.verbs or option.names_column)
            if option.key in self.options and describes_model:
                raise InputError(
                    f"--like takes the prior and design from {path}: drop {option.flag}."
                )
        return fit_like(self.command.reading(fit, self.options), self.file, keywords(self.options))


def parameters(options: Iterable[Option]) -> list[click.Parameter]:
    """Every option may be repeated as far as click knows, so that `given` can refuse a repeat."""
    made: list[click.Parameter] = []
    for option in options:
        names = ["-o", option.flag] if option.flag == "--output" else [option.flag]
        if option.kind is bool:
            made.append(click.Option(names, is_flag=True, help=option.help))
        else:
            shown = {"metavar": option.metavar, "help": option.help}
            made.append(click.Option(names, type=option.kind, multiple=True, **shown))  # type: ignore[arg-type]
    return made


def given(options: Iterable[Option], values: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for option in options:
        if not (value := values[option.key]):
            continue
        if option.kind is not bool and not option.multiple:
            if len(set(value)) > 1:
                raise InputError(f"{option.flag} is given more than once.")
            value = value[0]
        found[option.key] = value
    return found


def check_outputs(named: Options, files: Iterable[str | None]) -> None:
    """Refuse before the work, not after it, a path that cannot be written or holds an input."""
    written = {key for key in named if key in _OUTPUTS or key.startswith("write_")}
    values = [value for key, value in named.items() if key not in written]
    words = [word for value in values for word in (value if isinstance(value, tuple) else [value])]
    inputs = [word for word in (*files, *words) if isinstance(word, str) and os.path.isfile(word)]
    paths = [Path(named[key]).expanduser() for key in written]
    if Path("-") in paths:
        raise InputError("Name a file to write: - does not stand for standard output here.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two results would be written to one file. Give each its own name.")
    for path in paths:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.is_file() and any(map(path.samefile, inputs)):
            raise InputError(f"Writing {path} would overwrite the input. Choose another name.")


class SubjectFirst(click.Group):
    """A verb whose first argument, a model or a fit, decides what options it has."""

    def is_subject(self, word: str) -> bool:
        raise NotImplementedError

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("-"):
            for place, word in enumerate(args):
                if place and args[place - 1] not in ("-o", "--output") and self.is_subject(word):
                    return super().parse_args(ctx, [word, *args[:place], *args[place + 1 :]])
        return super().parse_args(ctx, args)


class ModelVerb(SubjectFirst):
    """`bayeszoo VERB MODEL [FILE] [options]`."""

    def __init__(
        self, action: Callable[[Request], int | None], *flags: Option, takes_fits: bool = False
    ) -> None:
        self.action, self.flags, self.takes_fits = action, (*flags, SHOW_PRIORS, JSON), takes_fits
        options = "Each model has options of its own: add --help after its name."
        super().__init__(
            action.__name__,
            help=action.__doc__,
            subcommand_metavar="MODEL [FILE] [OPTIONS]",
            options_metavar="",
            epilog=options,
        )

    def is_subject(self, word: str) -> bool:
        return word in (*model_names(), OWN_MODEL)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*model_names(), OWN_MODEL]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if self.takes_fits and cmd_name.lower().endswith(".json"):
            return self._of_fit(cmd_name)
        entry, command = model_class(cmd_name.lower()), command_of(cmd_name.lower())
        of_tables = () if entry.name == OWN_MODEL else TABLE_OPTIONS
        options = options_for(entry, command)
        own = [o for o in (*options, *of_tables) if not o.verbs or self.name in o.verbs]
        flags = self._flags_beside(own)
        if issubclass(entry, Accumulates):
            flags = (*flags, _LIKE)

        def call(file: str | None, **values: Any) -> int | None:
            request = Request(entry.name, file, given(own, values), given(flags, values))
            check_outputs(
                {**request.options, **request.flags}, [file, file and file_and_name(file)[0]]
            )
            return self.action(request)

        listed = sorted([*own, *flags], key=lambda option: option in TABLE_OPTIONS)
        example = f"With no data, it uses {command.example.description.rstrip('.')}."
        return click.Command(
            cmd_name,
            callback=call,
            params=[click.Argument(["file"], required=False), *parameters(listed)],
            help=f"{self.help}\n\n{entry.name}: {entry.title}. {example}",
            short_help=entry.title,
        )

    def _flags_beside(self, own: Sequence[Option]) -> Sequence[Option]:
        return [flag for flag in self.flags if flag.flag not in {option.flag for option in own}]

    def _of_fit(self, path: str) -> click.Command:
        """It takes the options that ask something of a model, and none that describe one."""
        from bayeszoo.workflow.fits import load_model

        fit = load_model(path)
        options = options_for(type(fit), command_of(fit.name))
        own = [option for option in options if self.name in option.verbs and not option.is_data]
        flags = self._flags_beside(own)

        def call(**values: Any) -> int | None:
            request = Request(fit.name, None, given(own, values), given(flags, values), fit)
            check_outputs({**request.options, **request.flags}, [path])
            return self.action(request)

        return click.Command(path, callback=call, params=parameters([*own, *flags]), help=self.help)
