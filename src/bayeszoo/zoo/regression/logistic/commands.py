"""Logistic regression on the command line."""

from collections.abc import Sequence
from dataclasses import replace

from bayeszoo.core.errors import UnsupportedError
from bayeszoo.core.quantities import select
from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import EXACT, Command, Example, Option
from bayeszoo.zoo.regression.glm.commands import GLM, SETTINGS, SHARED
from bayeszoo.zoo.regression.glm.sections import descent_section
from bayeszoo.zoo.regression.logistic.entry import Logistic
from bayeszoo.zoo.regression.options import FORMULA, PRIOR, formula_of
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

_DESCENT = Option(
    "--gradient-descent",
    "Also find the MAP by the lecture's gradient descent.",
    kind=bool,
    verbs=EXACT,
)


def _sections(model: Logistic, options: Options) -> Sequence[Section]:
    if not options.get("gradient_descent"):
        return GLM.sections(model, options)
    if model.data.design.groupings:
        raise UnsupportedError("--gradient-descent is for a formula with no group terms.")
    posterior, rows = model.exact(), model.question.rows("Gradient descent")
    shown = select(posterior.quantities, options.get("quantities") or None)
    return [*GLM.sections(model, options), descent_section(posterior, shown, rows)]


LOGISTIC: Command[Logistic] = replace(
    GLM,
    options=(FORMULA, PRIOR, *SHARED, _DESCENT),
    example=Example(
        "100 irises of two species, measured by Anderson (Fisher 1936, public domain)",
        {"formula": "species ~ petal_length + petal_width", "success": "virginica"},
        "irises.csv",
    ),
    read=lambda file, options: Logistic(formula_of(options), file, **keywords(options, *SETTINGS)),
    sections=_sections,
)
