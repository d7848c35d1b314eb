"""The `bayeszoo` command, and how it ends."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from bayeszoo import __version__
from bayeszoo.cli import examples, fits, scripts, suite, tours, verbs
from bayeszoo.cli.output import BAD_INPUT, FAILURE, INTERRUPTED, complain, reader_may_leave
from bayeszoo.cli.progress import showing_progress
from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.settings import as_flag, spelt

_GRACE_SECONDS = 2
_signals: list[int] = []


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[
        tours.demo,
        tours.list_all,
        examples.examples,
        tours.gallery,
        *verbs.VERBS,
        suite.suite,
        *fits.VERBS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 2 bad input, 4 a failure of ours or a reference that declines. "
    "`check` and `compare --strict` also use 1 (disagrees) and 3 (inconclusive).",
)
@click.version_option(__version__, prog_name="bayeszoo")
def bayeszoo() -> None:
    """Bayesian models written twice, in PyMC and exactly, and a judge of whether they agree.

    \b
    bayeszoo demo
    bayeszoo examples
    bayeszoo exact coin --heads 8 --tails 2 --prior "beta(2,2)"
    bayeszoo compare linear data.csv --formula "y ~ x"
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        with showing_progress(), spelt(as_flag):
            status = bayeszoo.main(
                list(arguments),
                "bayeszoo",
                standalone_mode=False,
                obj=list(arguments),
                windows_expand_args=False,
            )
        with reader_may_leave():
            sys.stdout.flush()
        return status or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return BAD_INPUT
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        return complain(error.format_message() + hint, BAD_INPUT)
    except InputError as error:
        return complain(str(error), BAD_INPUT)
    except DeclinedError as error:
        return complain(str(error), FAILURE)
    except (KeyboardInterrupt, click.Abort):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except MemoryError:
        return complain("Out of memory.", FAILURE)
    except Exception as error:
        if os.environ.get("BAYESZOO_DEBUG"):
            traceback.print_exc()
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        return complain(f"bayeszoo failed ({cause}). BAYESZOO_DEBUG=1 shows where.", FAILURE)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, as by >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):  # a console that cannot show a name should not crash on it
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    # Imports make a million lasting objects. Searching them for cycles, again and again and once
    # more on the way out, would take a fifth of a short run.
    gc.set_threshold(10_000, 10, 20)
    status = run(sys.argv[1:] if arguments is None else arguments)
    gc.freeze()
    sys.exit(128 + _signals[0] if status == INTERRUPTED and _signals else status)


def run_script(model: str, verb: str = "sample") -> NoReturn:
    """Run a twin's file as `bayeszoo VERB MODEL`, with that very file as the twin."""
    sys.modules[scripts.module_name(model, verb)] = sys.modules["__main__"]
    main([verb, model, *sys.argv[1:]])


def _interrupt(number: int, frame: object) -> NoReturn:
    _signals.append(number)
    # A compiler's callback can swallow the exception, and a worker can hold up the exit.
    timer = threading.Timer(_GRACE_SECONDS, _leave)
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def _leave() -> NoReturn:
    if sys.stderr.isatty():
        os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
    os._exit(128 + _signals[0])
