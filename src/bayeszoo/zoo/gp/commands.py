"""Gaussian process regression on the command line."""

import math
from collections.abc import Sequence
from functools import partial

from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import EXACT, Command, Example, Option
from bayeszoo.zoo.gp import entry, pictures
from bayeszoo.zoo.gp.account import account
from bayeszoo.zoo.gp.kernel import PARAMETERS
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.regression.options import FORMULA, aligned_predictions, formula_of
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.table_options import keywords

_OWN_OPTIONS = (
    Option(
        "--kernel",
        f"Sums and products of {', '.join(PARAMETERS)}, as in 'linear + rbf(length=2)'. A "
        "parameter takes a number or a prior. [default: an rbf for each input, multiplied]",
        "KERNEL",
    ),
    Option(
        "--noise",
        "A known sd, or a prior: lognormal(m,s), halfnormal(s), halfcauchy(s), halft(df,s), "
        "exponential(rate), gamma(shape,rate) or flat; invgamma(a,b) or sigma2=PRIOR on its "
        "square.",
        "NOISE",
    ),
    Option("--mean", "The prior mean. [default: the outcomes', or 0 in 'y ~ 0 + x']", "M", float),
    Option(
        "--hyperparameters",
        "integrate the free ones (up to three), or maximise the evidence. [default: integrate "
        "if a prior is given or the problem is small]",
        "METHOD",
    ),
)


def _sections(model: entry.GP, options: Options) -> Sequence[Section]:
    fixed: list[dict[str, Cell]] = [
        {"name": name, "value": value} for name, value in model.hyperparameters.items()
    ]
    sections = [Section("hyperparameters", "Held fixed", fixed)] if fixed else []
    if options.get("loo"):
        each = model.exact().leave_one_out()
        row = {"elpd": float(each.sum()), "se": math.sqrt(len(each) * each.var())}
        sections.append(Section("loo", "Leave-one-out", [{"method": "exact", **row}]))
    return sections


def _pictures(model: entry.GP) -> Pictures:
    line = {"fit": partial(pictures.fit, model)} if len(model.regression.names) == 1 else {}
    return line | {"fitted": partial(pictures.fitted, model)}


GP: Command[entry.GP] = Command(
    (
        FORMULA,
        *_OWN_OPTIONS,
        Option("--loo", "Show exact leave-one-out.", kind=bool, verbs=EXACT),
    ),
    Example(
        "monthly sea temperatures off Peru, 2008 to 2010 (NOAA, public domain)",
        {"formula": "temperature ~ month"},
        "sea_temperature.csv",
    ),
    read=lambda file, options: entry.GP(
        formula_of(options), file, **keywords(options, *(option.key for option in _OWN_OPTIONS))
    ),
    sections=_sections,
    predictions=lambda model, *asked: aligned_predictions(model.exact(), model.data.design, *asked),
    pictures=_pictures,
    account=account,
)
