"""Results to standard output; notes and errors to standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bayeszoo.core.errors import InputError
from bayeszoo.core.seeds import resolve_seed
from bayeszoo.report.blocks import Note, Priors
from bayeszoo.report.result import Result
from bayeszoo.report.terminal import fitted, harmless, render
from bayeszoo.zoo.command import Option

BAD_INPUT, FAILURE, INTERRUPTED = 2, 4, 130
VERDICT_STATUS = {"agrees": 0, "disagrees": 1, "inconclusive": 3}
SHOW_PRIORS = Option("--show-priors", "Print every prior exactly, to paste back.", kind=bool)


def show(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result.to_dict())
        return
    blocks = result.blocks()
    context = click.get_current_context(silent=True)
    if context is not None and context.params.get(SHOW_PRIORS.key):
        blocks = [
            each
            for block in blocks
            for each in (block.in_full() if isinstance(block, Priors) else [block])
        ]
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    _emit(render((block for block in blocks if not isinstance(block, Note)), colour=colour))
    if notes := [block for block in blocks if isinstance(block, Note)]:
        click.echo("\n" * sys.stderr.isatty() + render(notes), err=True)


def show_json(facts: Any) -> None:
    _emit(json.dumps(facts, indent=2, allow_nan=False))


def _emit(text: str) -> None:
    with reader_may_leave():
        click.echo(text)


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Around writes to standard output."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` has had enough. That must not read as a verdict's status.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def tell(text: str) -> None:
    click.echo("\n".join(fitted(text)) if sys.stderr.isatty() else harmless(text), err=True)


def complain(message: str, status: int) -> int:
    # On one line, as it may hold an option to paste.
    click.echo(harmless(f"Error: {' '.join(message.splitlines())}"), err=True)
    return status


def announced_seed(seed: int | None) -> int:
    drawn = resolve_seed(seed)
    if seed is None:
        tell(f"Using --seed {drawn}")
    return drawn
