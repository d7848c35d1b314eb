"""The Gaussian mixture on the command line."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Point
from bayeszoo.core.settings import Options
from bayeszoo.data.predicting import in_line
from bayeszoo.zoo.command import SAMPLING, Command, Example, Option
from bayeszoo.zoo.mixtures import em, pictures
from bayeszoo.zoo.mixtures.account import account
from bayeszoo.zoo.mixtures.entry import Mixture
from bayeszoo.zoo.new_rows import named_table, needed, numbered_section
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import xarray as xr

_OWN_OPTIONS = (
    Option("--columns", "What to cluster on. [default: every column of numbers]", "A,B"),
    Option("--components", "How many, or infinite: a Dirichlet process. [default: infinite]", "K"),
    Option("--concentration", "Of each weight, or of the process. [default: 1]", "A", float),
    Option(
        "--prior",
        "How many rows the prior on a component's mean and covariance is worth. "
        "[default: niw(0.05, columns + 2)]",
        '"niw(kappa,nu)"',
    ),
    Option("--centre", "A component's prior mean, by column. [default: the rows' mean]", "M,M"),
    Option("--spread", "A component's expected sd, by column. [default: half the rows']", "S,S"),
)


def _sample_sections(model: Mixture, draws: "xr.DataTree", options: Options) -> Sequence[Section]:
    from bayeszoo.zoo.mixtures import results

    clustering, made = model.clustering(draws), draws["posterior"].attrs
    by_em = made.get("engine") == "em"
    numbers = np.arange(1, model.n + 1) if model.data.numbers is None else model.data.numbers
    sections = results.draws_sections(clustering, numbers if options.get("each_row") else None)
    # Leave-one-out reweights draws of the posterior, which EM's are not.
    predictors: dict[str, results.Clustering | results.EMFit] = (
        {} if by_em else {"posterior": clustering}
    )
    scores = {} if by_em else {"leave-one-out": clustering.loo()}
    if method := options.get("em", "map" if by_em or "restarts" in options else None):
        restarts = options.get("restarts", em.RESTARTS)
        predictors["EM"] = fit = model.em(method, restarts=restarts, seed=made.get("seed"))
        sections += results.em_sections(fit, method)
    notes: Sequence[str] = ()
    if "test" in options:
        table = named_table(model, options, "test")
        if not len(table := table.complete(model.data.columns)):
            raise InputError(f"There are no rows to score in {table.source}.")
        scores |= {f"test, {name}": one.predict(table) for name, one in predictors.items()}
        notes = table.notes
    if "new" in options:
        table = named_table(model, options, "new")
        name, predictor = [*predictors.items()][-1]
        title = f"Predictions ({name})"
        sections.append(numbered_section(title, table, model.data.columns, predictor.predict))
    return [*sections, results.score_section(scores, notes)] if scores else sections


def _pictures_of(model: Mixture, draws: Point) -> Pictures:
    from bayeszoo.zoo.mixtures.results import Clustering

    if "cluster" not in draws or not model.numbers_rows(draws["cluster"]):
        return {}
    return pictures.of_draws(model.spec, Clustering(model.spec, draws["cluster"][None]))


MIXTURE: Command[Mixture] = Command(
    (
        *_OWN_OPTIONS,
        Option("--em", "Also fit by EM: mle or map.", "METHOD", verbs=SAMPLING),
        Option("--restarts", "Starts for --em. [default: 10]", "N", int, verbs=SAMPLING),
        Option("--test", "A table of held-out rows to score.", "FILE", verbs=SAMPLING),
        Option("--new", "A table of rows to predict.", "FILE", verbs=SAMPLING),
        Option("--each-row", "List each row's cluster.", kind=bool, verbs=SAMPLING),
    ),
    Example(
        "the petals of ten of Anderson's irises (Fisher, 1936)", {"components": "3"}, "petals.csv"
    ),
    read=lambda file, options: Mixture(
        file, **keywords(options, *(option.key for option in _OWN_OPTIONS))
    ),
    sample_sections=_sample_sections,
    predictions=lambda model, table, _: in_line(
        needed(table), model.data.columns, model.exact().predict
    ),
    prior_options=lambda model: [
        w for key, text in model.priors.items() for w in (f"--{key}", text)
    ],
    pictures=lambda model: (
        pictures.of_exact(model.spec, model.exact()) if model.spec.is_small else {}
    ),
    pictures_of=_pictures_of,
    account=account,
)
