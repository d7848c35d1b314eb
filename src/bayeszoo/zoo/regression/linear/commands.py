"""Linear regression on the command line."""

from collections.abc import Sequence

from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import EXACT, Command, Example, Option
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.regression.linear import pictures, selection
from bayeszoo.zoo.regression.linear.data import read_design
from bayeszoo.zoo.regression.linear.entry import Linear, read_rows
from bayeszoo.zoo.regression.mixed.commands import with_groups
from bayeszoo.zoo.regression.options import (
    FORMULA,
    PRIOR,
    WEIGHTS,
    aligned_predictions,
    as_options,
    formula_of,
)
from bayeszoo.zoo.sections import Section

_NOISE = Option(
    "--noise",
    "A known sd such as 1.5, or a prior on sigma: jeffreys, flat, halfnormal(s), halfcauchy(s), "
    "halft(df,s), exponential(rate), lognormal(m,s), gamma(shape,rate), or invgamma(a,b) on its "
    "square. To scale a weight's prior sd with sigma, give --prior conjugate(mean,k).",
    "NOISE",
)
_BEST_SCALE = Option(
    "--best-scale",
    "Find how much wider the weights' priors would have to be for the greatest evidence.",
    kind=bool,
    verbs=EXACT,
)


def _read(file: str, options: Options) -> Linear:
    design = read_design(formula_of(options), file, options)
    return Linear.of(*read_rows(design, file, options, options.get("prior"), options.get("noise")))


def _sections(model: Linear, options: Options) -> Sequence[Section]:
    sections = []
    if options.get("best_scale"):
        sections.append(selection.scale_section(model.regression, model.data.design))
    if options.get("loo") and model.data.design.row_weights is None and model.data.X is not None:
        sections.append(selection.loo_section(model.loo, options.get("seed")))
    return sections


def _pictures(model: Linear) -> Pictures:
    if model.data.X is None or not model.n:
        return {}
    return {"fit": lambda: pictures.fit(model.exact(), model.data.design, *model.data.rows())}


_PLAIN: Command[Linear] = Command(
    (FORMULA, PRIOR, _NOISE, WEIGHTS, _BEST_SCALE),
    Example(
        "ammonia lost on 21 days at a nitric acid plant (Brownlee 1965, public domain)",
        {"formula": "stack_loss ~ air_flow + water_temp + acid_conc"},
        "stackloss.csv",
    ),
    read=_read,
    sections=_sections,
    predictions=lambda model, *asked: aligned_predictions(model.exact(), model.data.design, *asked),
    prior_options=lambda model: as_options(model.priors),
    pictures=_pictures,
)
LINEAR = with_groups(_PLAIN)
