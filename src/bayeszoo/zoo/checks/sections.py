"""The tables that `--loo`, `--against`, `--checks` and `--sensitivity` add to an exact answer."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import BayeszooError, InputError
from bayeszoo.core.settings import Options, setting
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.sections import Section

if TYPE_CHECKING:
    from bayeszoo.zoo.checks.rows import Rows

_QUICK_ROWS = 5000
_QUICK_QUANTITIES = 1000


def sections(model: Model[Any], options: Options) -> list[Section]:
    """The model's own, and then those that the options ask for."""
    found = list(command_for(model).sections(model, options))
    seed, keys = options.get("seed", 0), {section.key for section in found}
    if options.get("against"):
        found += _of_rivals(model, seed, options)
    if options.get("loo") and "loo" not in keys:
        from bayeszoo.zoo.checks.comparing import ranking

        found += ranking({model.name: (model, _rows(model, options))}, seed).sections()
    if options.get("checks"):
        found += _of_fit(model, seed, _rows(model, options))
    if options.get("sensitivity"):
        from bayeszoo.zoo.checks.sensitivity import sensitivity

        own = {name for q in model.quantities for name in (q.name, q.variable.name)}
        names = [name for name in options.get("quantities", ()) if name in own]
        found += sensitivity(model, seed, names or None).sections()
    return found


def unasked(
    model: Model[Any], seed: int | None = None, asked: Container[str] = ()
) -> list[Section]:
    """The checks and the sensitivity, unless `asked`, if they are quick and need no PyMC."""
    from bayeszoo.zoo.checks.log_priors import are_stated
    from bayeszoo.zoo.checks.rows import holds_rows, rows_of
    from bayeszoo.zoo.checks.sensitivity import sensitivity

    found: list[Section] = []
    with suppress(BayeszooError):
        if (
            "predictive_checks" not in asked
            and holds_rows(model)
            and len(rows := rows_of(model, "A check")) <= _QUICK_ROWS
        ):
            found += _of_fit(model, seed or 0, rows)
    with suppress(BayeszooError):
        if (
            "sensitivity" not in asked
            and len(model.quantities) <= _QUICK_QUANTITIES
            and are_stated(model)
        ):
            found += sensitivity(model, seed or 0).sections()
    return found


def _of_rivals(model: Model[Any], seed: int, options: Options) -> list[Section]:
    from bayeszoo.zoo.checks.alignment import Rival
    from bayeszoo.zoo.checks.comparing import labels_of, ranking
    from bayeszoo.zoo.checks.evidence import factor_section
    from bayeszoo.zoo.checks.rivals import rival_labels, rivals_of
    from bayeszoo.zoo.checks.rows import holds_rows

    models = [model, *rivals_of(model.name, options)]
    named = dict(zip(rival_labels(model.name, options, labels_of(models)), models, strict=True))
    if isinstance(model, Regresses) and not holds_rows(model) and not options.get("loo"):
        # Rows that were streamed may not fit in memory, and a linear fit's evidence needs none.
        with suppress(InputError):
            for rival in models[1:]:
                model.log_bayes_factor(rival)
            factors = factor_section({name: Rival(each, None) for name, each in named.items()})
            more = f"With so many rows, leave-one-out waits for {setting('loo', True)}."
            return [replace(factors, note=f"{factors.note} {more}")]
    return ranking({name: (m, _rows(m, options)) for name, m in named.items()}, seed).sections()


def _of_fit(model: Model[Any], seed: int, rows: "Rows | None") -> list[Section]:
    from bayeszoo.zoo.checks.predictive import predictive_checks
    from bayeszoo.zoo.checks.residuals import residuals

    return [
        *predictive_checks(model, seed, rows).sections(),
        *residuals(model, seed, rows).sections(),
    ]


def _rows(model: Model[Any], options: Options) -> "Rows | None":
    """A regression's, read again from its file if they were too many to keep."""
    from bayeszoo.data.reader import read_table
    from bayeszoo.zoo.checks.rows import Rows, holds_rows, rows_of

    if not isinstance(model, Regresses):
        return None
    if holds_rows(model) or options.get("file") is None:
        return rows_of(model, "Checking a fit")
    response = model.response()
    table = read_table(options["file"], options).complete(response.design.columns)
    return Rows.of(response, table, model.variables)
