"""Generalised linear models on the command line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeszoo.analytic.glm import ScaledLaplace
from bayeszoo.analytic.parts.glm.posterior import Laplace
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.quantities import select
from bayeszoo.core.settings import Options
from bayeszoo.data.predicting import in_line
from bayeszoo.zoo.command import EXACT, Command, Example, Option, picked
from bayeszoo.zoo.new_rows import needed
from bayeszoo.zoo.pictures import Picture, Pictures
from bayeszoo.zoo.regression.glm import doubts, pictures
from bayeszoo.zoo.regression.glm.entry import GLM as Model
from bayeszoo.zoo.regression.glm.sections import laplace_section
from bayeszoo.zoo.regression.mixed.new_rows import GROUPS
from bayeszoo.zoo.regression.mixed.pictures import groups_picture
from bayeszoo.zoo.regression.options import FORMULA, PRIOR, WEIGHTS, formula_of
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.data.table import Table

_FAMILY = Option("--family", "poisson, negative-binomial, student-t or binomial.", "NAME")
_PRIOR = replace(
    PRIOR, help=f"{PRIOR.help} The scales go by name too: 'alpha=gamma(2,0.1)', 'nu=4'."
)
SHARED = (
    WEIGHTS,
    GROUPS,
    Option("--success", "Of two outcomes, the one that counts as a success.", "LEVEL"),
    Option(
        "--laplace",
        "Give Laplace's approximation in place of the reference posterior. It needs only the MAP.",
        kind=bool,
        verbs=EXACT,
    ),
)
SETTINGS = ("prior", "weights", "success", "laplace")


def _reading(fit: Model, options: Options) -> Model:
    return fit.but(replace(fit.data, laplace=True)) if options.get("laplace") else fit


def _sections(model: Model, options: Options) -> Sequence[Section]:
    posterior = model.exact()
    if isinstance(posterior, Laplace | ScaledLaplace):
        return []
    shown = select(posterior.quantities, options.get("quantities") or None)
    try:
        is_lecture = model.name == "logistic" and not model.data.has_scales
        return [replace(laplace_section(posterior, shown), is_printed=is_lecture)]
    except DeclinedError:  # the reference says so itself, if it is the one that declined
        return []


def _predictions(model: Model, table: "Table | None", options: Options) -> "pd.DataFrame":
    predict = partial(model.exact().predict, **picked(options, "level", "groups"))
    return in_line(needed(table), model.data.design.predictors, predict)


def _pictures(model: Model) -> Pictures:
    design, question = model.data.design, model.question
    if not model.data.seen.is_held or not model.n or not doubts.is_integrable(design):
        return {}

    def groups() -> Picture:
        return groups_picture(model.exact(), [each for each, _, _ in question.groupings])

    fit = {"fit": lambda: pictures.fit(model.exact(), design, question.rows())}
    return fit | ({"groups": groups} if design.groupings else {})


def _prior_options(model: Model) -> list[str]:
    return [word for pair in model.priors.items() for word in ("--prior", "=".join(pair))]


GLM: Command[Any] = Command(
    (FORMULA, _FAMILY, _PRIOR, *SHARED),
    Example(
        "breaks of yarn on 54 looms (Tippett 1950, by way of R's datasets)",
        {"formula": "breaks ~ wool + tension", "family": "negative-binomial"},
        "warpbreaks.csv",
    ),
    read=lambda file, options: Model(
        formula_of(options), file, **keywords(options, "family", *SETTINGS)
    ),
    reading=_reading,
    sections=_sections,
    predictions=_predictions,
    prior_options=_prior_options,
    pictures=_pictures,
)
