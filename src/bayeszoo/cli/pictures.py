"""`--plot`, `--plot-kind` and `--report`. Without them, nothing here imports matplotlib."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayeszoo.cli.output import tell
from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options
from bayeszoo.report.kinds import refuse_unknown
from bayeszoo.zoo.command import Option
from bayeszoo.zoo.contract import Model

if TYPE_CHECKING:
    from bayeszoo.cli.building import Request
    from bayeszoo.report.comparison import Comparison
    from bayeszoo.report.exact import ExactResult
    from bayeszoo.report.suite import Suites

PLOT = Option("--plot", "Save a picture, as .png, .svg or .pdf.", "FILE")
REPORT = Option("--report", "Save one self-contained page, with plots.", "OUT.html")


def plot_options(kinds: Sequence[str]) -> tuple[Option, Option]:
    choices = f"Which picture: {', '.join(kinds)}, or one of the model's own."
    return PLOT, Option("--plot-kind", choices, "KIND")


def refuse_report(flags: Options) -> None:
    if "report" in flags and Path(flags["report"]).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {flags['report']}: a report's name must end in .html.")


def refuse_early(flags: Options, model: Model[Any], kinds: Sequence[str]) -> None:
    """A slip in these flags should not wait for the sampling."""
    refuse_report(flags)
    if "plot" in flags:
        from bayeszoo.report.figures import format_of

        format_of(flags["plot"])
        refuse_unknown(model, flags.get("plot_kind"), kinds)
    elif "plot_kind" in flags:
        raise InputError("--plot-kind needs --plot FILE, to say where the picture goes.")


def save_plot(flags: Options, plot: Callable[..., Any]) -> None:
    if "plot" in flags:
        from bayeszoo.report.figures import save

        save(plot(flags["plot_kind"]) if "plot_kind" in flags else plot(), flags["plot"])
        tell(f"Saved the plot to {flags['plot']}")


def save_report(flags: Options, result: "Comparison | Suites") -> None:
    if "report" in flags:
        words = list(click.get_current_context().obj)
        if result.seed is not None and "seed" not in flags:
            end = len(words) - words[::-1].index("--") - 1 if "--" in words[2:] else len(words)
            words[end:end] = ["--seed", str(result.seed)]
        result.report(flags["report"], command=shlex.join(["bayeszoo", *words]))
        tell(f"Saved the report to {flags['report']}")


def save_exact_report(request: "Request", result: "ExactResult") -> None:
    if path := request.flags.get("report"):
        from bayeszoo.report.exact_page import write_exact_report

        example = request.command.example.description.rstrip(".")
        source = f"This is the bundled example: {example}." if request.is_example else None
        command = shlex.join(["bayeszoo", *click.get_current_context().obj])
        write_exact_report(result, path, request.flags.get("seed"), command, source)
        tell(f"Saved the report to {path}")
