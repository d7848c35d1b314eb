"""What the commands that take a formula share."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.design import Design
from bayeszoo.data.predicting import in_line
from bayeszoo.zoo.command import Option, picked
from bayeszoo.zoo.new_rows import needed

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.data.table import Table

FORMULA = Option("--formula", "The response and its predictors: 'y ~ x + z'.", "FORMULA")
PRIOR = Option(
    "--prior",
    "The prior of every weight, the intercept too: 'normal(0,10)' or 'flat'. Repeat it as "
    "'x=normal(0,1)' for one weight or term. The default follows the data's units.",
    "PRIOR",
    multiple=True,
)
WEIGHTS = Option("--weights", "The column that says how many rows each row counts as.", "COLUMN")


def formula_of(options: Options) -> str:
    if "formula" not in options:
        raise InputError("Say what to model with --formula, as in --formula 'y ~ x + z'.")
    return str(options["formula"])


def aligned_predictions(
    posterior: Posterior, design: Design, table: "Table | None", options: Options
) -> "pd.DataFrame":
    return in_line(
        needed(table), design.predictors, partial(posterior.predict, **picked(options, "level"))
    )


def as_options(priors: Mapping[str, str]) -> list[str]:
    pairs = (
        ("--noise", prior) if name == "sigma" else ("--prior", f"{name}={prior}")
        for name, prior in priors.items()
    )
    return [word for pair in pairs for word in pair]
