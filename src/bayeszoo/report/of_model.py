"""`model.report(...)`: what the command line's options ask of a report, asked in Python."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from bayeszoo.core.checks import proportion, whole_number
from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.settings import Options
from bayeszoo.report.exact import ExactResult
from bayeszoo.report.exact_page import write_exact_report
from bayeszoo.zoo.checks import sections as checks
from bayeszoo.zoo.checks.comparing import labels_of, ranking
from bayeszoo.zoo.checks.options import options_for
from bayeszoo.zoo.checks.rows import rows_of
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.questions import with_answers
from bayeszoo.zoo.sections import Section

# These change the model or write a file, which its constructor and its methods do.
_NOT_TABLES = ("laplace", "query", "write_")


def report_model(
    model: Model[Any],
    path: str | os.PathLike[str],
    quantities: Iterable[str] | None,
    level: float,
    derive: Mapping[str, str] | None,
    queries: Iterable[str],
    against: Any,
    seed: int,
    tables: Options,
) -> None:
    level, seed = proportion("level", level), whole_number("seed", seed)
    if not isinstance(derive, Mapping | None):
        raise InputError(f"derive must be a dict such as {{'gap': 'a - b'}}, not {derive!r}.")
    posterior = model.exact().derive(**derive) if derive else model.exact()
    options = {**_checked(model, tables), "level": level, "seed": seed}
    sections = [*checks.sections(model, options), *_of_rivals(model, _listed(against), seed)]
    sections = with_answers(sections, posterior, _listed(queries), level)
    names = None if quantities is None else [*_listed(quantities), *posterior.definitions]
    result = ExactResult(model, names, level=level, sections=sections, posterior=posterior)
    write_exact_report(result, path, seed)


def _checked(model: Model[Any], tables: Options) -> Options:
    offered = {
        option.key: option
        for option in options_for(type(model), command_for(model))
        if "exact" in option.verbs and not option.key.startswith((*_NOT_TABLES, "against"))
    }
    for key in tables:
        if key not in offered:
            raise unknown("option", key, offered, "for this model's report")
    return {
        key: _listed(value) if offered[key].multiple else value for key, value in tables.items()
    }


def _of_rivals(model: Model[Any], rivals: list[Any], seed: int) -> list[Section]:
    if not rivals:
        return []
    if not all(isinstance(rival, Model) for rival in rivals):
        raise InputError("against takes models of the zoo, such as [bz.Linear('y ~ 1', data)].")
    models: list[Any] = [model, *rivals]
    rows = [rows_of(m, "Leave-one-out") if issubclass(type(m), Regresses) else None for m in models]
    named = dict(zip(labels_of(models), zip(models, rows, strict=True), strict=True))
    return ranking(named, seed).sections()


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
