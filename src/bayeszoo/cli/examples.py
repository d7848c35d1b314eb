"""`bayeszoo examples`, which puts the manual's files where its commands look for them."""

from pathlib import Path

import click

from bayeszoo.cli.output import show
from bayeszoo.core.errors import InputError
from bayeszoo.report.tours import CopiedExamples
from bayeszoo.zoo import examples as bundled


@click.command()
@click.argument("folder", default=".")
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
def examples(folder: str, as_json: bool) -> None:
    """Copy the manual's example files here, or into FOLDER. No file is overwritten."""
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
        outcomes = {source.name: _copy(source, target / source.name) for source in bundled.files()}
    except OSError as error:
        cause = "it is a file" if target.is_file() else error.strerror or error
        raise InputError(f"Cannot copy the examples into {folder}: {cause}.") from error
    show(CopiedExamples(folder, outcomes), as_json)


def _copy(source: Path, target: Path) -> str:
    content = source.read_bytes()
    try:
        file = target.open("xb")  # which also refuses a link, even one that leads nowhere
    except FileExistsError:
        is_alike = target.is_file() and target.stat().st_size == len(content)
        return "already there" if is_alike and target.read_bytes() == content else "kept yours"
    try:
        with file:
            file.write(content)
    except BaseException:  # or half a file would pass for the user's own next time
        target.unlink()
        raise
    return "copied"
