"""The generative classifiers on the command line."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options
from bayeszoo.data.table import Table
from bayeszoo.zoo.classifiers import gda, pictures
from bayeszoo.zoo.classifiers.account import account
from bayeszoo.zoo.classifiers.classifier import Classifier
from bayeszoo.zoo.classifiers.naive_bayes import NaiveBayes
from bayeszoo.zoo.command import PREDICT, Command, Example, Option, picked
from bayeszoo.zoo.new_rows import needed
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = (
    Option(
        "--formula", "The column of classes and the features: 'y ~ x + z' or 'y ~ .'.", "FORMULA"
    ),
    Option("--classes", "Every class in order, to declare one that has no rows yet.", "A,B"),
    Option(
        "--prior",
        "'niw(mean,kappa,nu,scale)' for numeric features or 'dirichlet(a)' for categorical ones. "
        "Repeat it as 'COLUMN=...' for one feature, or for the classes. The default follows the "
        "data's units.",
        "PRIOR",
        multiple=True,
    ),
    Option(
        "--plug-in",
        "Use the map or the mle, in place of the average over the posterior.",
        "ESTIMATE",
        verbs=PREDICT,
    ),
)
_COVARIANCE_OPTION = Option(
    "--covariance",
    "shared by all classes, as in LDA, or separate for each, as in QDA. [default: shared]",
    "KIND",
)


def _predictions(model: Classifier[Any], table: Table | None, options: Options) -> "pd.DataFrame":
    return model.exact().predict(needed(table), **picked(options, "plug_in"))


def _pictures(model: Classifier[Any]) -> Pictures:
    features = {"features": lambda: pictures.features(model.exact())}
    if len(model.data.layout.numeric) < 2:
        return features
    plane = {"boundary": lambda: pictures.boundary(model.exact(), model.data.rows)}
    return plane | features if model.joint else features | plane


def _command[M: Classifier[Any]](
    entry: Callable[..., M], options: tuple[Option, ...], example: Example
) -> Command[M]:
    def read(file: str, given: Options) -> M:
        if "formula" not in given:
            raise InputError("Give a formula such as --formula 'class ~ .'.")
        return entry(given["formula"], file, **keywords(given, "prior", "classes", "covariance"))

    return Command(
        options, example, read, predictions=_predictions, pictures=_pictures, account=account
    )


GDA = _command(
    gda.GDA,
    (
        *_OPTIONS,
        _COVARIANCE_OPTION,
    ),
    Example(
        "100 irises of two species, measured by Anderson (Fisher 1936, public domain)",
        {"formula": "species ~ petal_length + petal_width"},
        "irises.csv",
    ),
)

NAIVE_BAYES = _command(
    NaiveBayes,
    _OPTIONS,
    Example(
        "344 penguins at Palmer Station (Gorman, Williams and Fraser 2014, CC0)",
        {"formula": "species ~ bill_length + flipper_length + sex"},
        "penguins.csv",
    ),
)
