"""Linear regression on the command line."""

from collections.abc import Iterator, Sequence

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import EXACT, Command, Example, Option
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.regression.linear import pictures, selection
from bayeszoo.zoo.regression.linear.data import read_design
from bayeszoo.zoo.regression.linear.entry import Linear, read_rows
from bayeszoo.zoo.regression.linear.priors import share_priors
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
_SELECTION = (
    Option(
        "--against",
        "Another formula for the same outcome, to compare by its Bayes factor. May be repeated.",
        "FORMULA",
        multiple=True,
        verbs=EXACT,
    ),
    Option(
        "--best-scale",
        "Find how much wider the weights' priors would have to be for the greatest evidence.",
        kind=bool,
        verbs=EXACT,
    ),
    Option("--loo", "Show exact leave-one-out beside ArviZ's PSIS-LOO.", kind=bool, verbs=EXACT),
)


def _fits(file: str, options: Options, first: int = 0) -> Iterator[Linear]:
    """The model of --formula, then its rivals, from the `first` on."""
    formulas = [formula_of(options), *options.get("against", ())]
    designs = [read_design(formula, file, options) for formula in formulas]
    priors = share_priors(options.get("prior"), designs)
    for design, prior in zip(designs[first:], priors[first:], strict=True):
        yield Linear.of(*read_rows(design, file, options, prior, options.get("noise")))


def _sections(model: Linear, options: Options) -> Sequence[Section]:
    sections = []
    if options.get("best_scale"):
        sections.append(selection.scale_section(model.regression, model.data.design))
    if options.get("against"):
        if "formula" not in options:
            raise InputError("--against needs --formula and the priors, and not --like.")
        rivals = _fits(options["file"], options, first=1)
        factors = [(rival.formula, rival.log_bayes_factor(model)) for rival in rivals]
        evidence = model.exact().log_normaliser
        sections.append(selection.factor_section(evidence, [(model.formula, 0.0), *factors]))
    if options.get("loo"):
        sections.append(selection.loo_section(model.loo, options.get("seed")))
    return sections


def _pictures(model: Linear) -> Pictures:
    if model.data.X is None or not model.n or model.data.offsets is not None:
        return {}
    return {"fit": lambda: pictures.fit(model.exact(), model.data.design, *model.data.rows())}


_PLAIN: Command[Linear] = Command(
    (FORMULA, PRIOR, _NOISE, WEIGHTS, *_SELECTION),
    Example(
        "ammonia lost on 21 days at a nitric acid plant (Brownlee 1965, public domain)",
        {"formula": "stack_loss ~ air_flow + water_temp + acid_conc"},
        "stackloss.csv",
    ),
    read=lambda file, options: next(_fits(file, options)),
    sections=_sections,
    predictions=lambda model, *asked: aligned_predictions(model.exact(), model.data.design, *asked),
    prior_options=lambda model: as_options(model.priors),
    pictures=_pictures,
)
LINEAR = with_groups(_PLAIN)
