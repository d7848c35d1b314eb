"""The two hierarchies on the command line."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeszoo.analytic.parts.hierarchy import tails
from bayeszoo.core.settings import Options
from bayeszoo.data.predicting import in_line
from bayeszoo.data.table import Table
from bayeszoo.zoo.command import EXACT, Command, Example, Option, picked
from bayeszoo.zoo.hierarchies import pictures
from bayeszoo.zoo.hierarchies.account import account
from bayeszoo.zoo.hierarchies.binomial import HierarchicalBinomial
from bayeszoo.zoo.hierarchies.hierarchy import Hierarchy
from bayeszoo.zoo.hierarchies.normal import HierarchicalNormal
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

GROUP_COLUMN = Option(
    "--group-column", "The column of groups. [default: a group a row]", "NAME", names_column=True
)
SHRINKAGE = Option("--shrinkage", "Show how far each group is pooled.", kind=bool, verbs=EXACT)


def _sections(model: Hierarchy[Any], options: Options) -> Sequence[Section]:
    posterior, level = model.exact(), options.get("level", 0.95)
    new = posterior.effect(len(posterior.groups))
    lower, upper = map(float, new.ppf(tails(level)))
    row = {"mean": new.mean, "sd": new.sd, "lower": lower, "upper": upper}
    title = f"A new group's theta, with its equal-tailed {100 * level:g}% interval"
    sections = [Section("new_group", title, [row])]
    if options.get("shrinkage"):
        title = "Shrinkage: 0 leaves a group to itself, and 1 pools it completely"
        sections.append(Section.of("shrinkage", title, posterior.shrinkage()))
    return sections


def _predictions(model: Hierarchy[Any], table: Table | None, options: Options) -> "pd.DataFrame":
    level, column = options.get("level", 0.95), model.data.where.get("group_column", "group")
    if table is None:
        return model.exact().predict(level=level)

    def predict(rows: Table) -> "pd.DataFrame":
        codes, labels = rows.labels(column)
        frame = model.exact().predict([labels[code] for code in codes], level=level)
        if count := int(frame["new"].sum()):
            table.add_note(f"Rows of groups that the fit has not seen: {count:,}.")
        return frame

    return in_line(table, [column], predict)


def _command[M: Hierarchy[Any]](
    read: Callable[..., M], options: tuple[Option, ...], example: Example
) -> Command[M]:
    settings = [option.key for option in options if not option.verbs]
    columns = [option.key for option in options if option.names_column]
    return Command(
        options,
        example,
        read=lambda file, given: read(file, **{"column": None, **keywords(given, *settings)}),
        reading=lambda fit, given: fit.but(
            replace(fit.data, where={**fit.data.where, **picked(given, *columns)})
        ),
        sections=_sections,
        predictions=_predictions,
        account=account,
        pictures=lambda model: {
            "shrinkage": lambda: pictures.shrinkage(model.exact()),
            "funnel": partial(pictures.funnel, model, None),
        },
        pictures_of=lambda model, draws: {"funnel": partial(pictures.funnel, model, draws)},
    )


HIERARCHICAL_NORMAL = _command(
    HierarchicalNormal.read,
    (
        Option("--column", "The column of estimates or raw values.", "NAME", names_column=True),
        Option("--se-column", "The estimates' standard errors.", "NAME", names_column=True),
        GROUP_COLUMN,
        Option("--prior", "On mu or on tau. [default: flat]", '"tau=PRIOR"', multiple=True),
        Option("--noise", "The rows' known sd, or its prior. [default: jeffreys]", "SD|PRIOR"),
        SHRINKAGE,
    ),
    Example(
        "the yields of 6 batches of dyestuff (Davies 1947; Box and Tiao 1973)",
        {
            "column": "yield",
            "group_column": "batch",
            "prior": ("mu=normal(1500, 100)", "tau=halfnormal(50)"),
            "noise": "halfnormal(100)",
        },
        "dyestuff.csv",
    ),
)

HIERARCHICAL_BINOMIAL = _command(
    HierarchicalBinomial.read,
    (
        Option("--column", "The column of successes or of outcomes.", "NAME", names_column=True),
        Option("--trials-column", "The trials behind each count.", "NAME", names_column=True),
        GROUP_COLUMN,
        Option("--success", "The outcome that counts, if its name does not say.", "LEVEL"),
        Option(
            "--prior",
            "On mu or on tau. [default: mu=beta(1,1), tau=halfnormal(1)]",
            '"tau=PRIOR"',
            multiple=True,
        ),
        SHRINKAGE,
    ),
    Example(
        "deaths after infant heart surgery in 12 hospitals (the BUGS example Surgical)",
        {"column": "deaths", "trials_column": "operations", "group_column": "hospital"},
        "surgical.csv",
    ),
)
