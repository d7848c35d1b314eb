"""Which model predicts best, whether it fits, whether its prior matters, and what it says.

Each takes a model of the zoo or a `pm.Model`. A regression that holds no rows, as a loaded one,
needs them again as `data`. Each uses draws, and `seed` picks other ones.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from bayeszoo.api import as_model
from bayeszoo.core.checks import proportion, whole_number
from bayeszoo.core.errors import InputError
from bayeszoo.report.checks import Findings, Predictions
from bayeszoo.zoo.checks import comparing, predictive
from bayeszoo.zoo.checks.effects import Effects
from bayeszoo.zoo.checks.loo import REFITS
from bayeszoo.zoo.checks.residuals import residuals as residuals_of
from bayeszoo.zoo.checks.rows import Rows, rows_of
from bayeszoo.zoo.checks.sensitivity import sensitivity as sensitivity_of
from bayeszoo.zoo.contract import Model, Regresses

if TYPE_CHECKING:
    import pandas as pd


def loo(*models: Any, data: Any = None, refits: int = REFITS, seed: int = 0) -> Predictions:
    """Leave-one-out of a model or, given rivals too, their differences and Bayes factors.

    Parameters
    ----------
    models
        Of the same outcomes. A dict gives them names.
    refits
        The most rows of each regression to refit, where importance weights are unreliable.
    """
    is_packed = len(models) == 1 and isinstance(models[0], Mapping | list | tuple)
    given = models[0] if is_packed else models
    found = [as_model(each) for each in (given.values() if isinstance(given, Mapping) else given)]
    if not found:
        raise InputError("Give at least one model.")
    names = list(map(str, given)) if isinstance(given, Mapping) else comparing.labels_of(found)
    pairs = [(each, _rows(each, "Leave-one-out", data)) for each in found]
    named = dict(zip(names, pairs, strict=True))
    seed, refits = whole_number("seed", seed), whole_number("refits", refits)
    return Predictions(comparing.ranking(named, seed, refits))


def predictive_checks(model: Any, *, data: Any = None, seed: int = 0) -> Findings:
    """Whether the data look like those that the fitted model would make."""
    model, seed = as_model(model), whole_number("seed", seed)
    rows = _rows(model, "A predictive check", data)
    return Findings(predictive.predictive_checks(model, seed, rows))


def residuals(model: Any, *, data: Any = None, seed: int = 0) -> "pd.DataFrame":
    """Each row's quantile residual, which is about standard normal if the model is right."""
    model, seed = as_model(model), whole_number("seed", seed)
    return residuals_of(model, seed, _rows(model, "A residual", data), spell_out=False).frame()


def sensitivity(model: Any, quantities: Iterable[str] | None = None, *, seed: int = 0) -> Findings:
    """How far the priors pull each quantity, and their share of its precision."""
    return Findings(sensitivity_of(as_model(model), whole_number("seed", seed), quantities))


def effects(
    model: Any,
    of: str,
    by: str | None = None,
    *,
    level: float = 0.95,
    data: Any = None,
    seed: int = 0,
) -> "pd.DataFrame":
    """A regression's expected outcome along one predictor, by another or by group.

    These are the numbers behind `model.plot("effects of x by g")`.
    """
    model, seed = as_model(model), whole_number("seed", seed)
    rows = rows_of(model, "An effect", data)
    return Effects(model, rows, seed, proportion("level", level)).frame(of, by)


def _rows(model: Model[Any], purpose: str, data: Any) -> Rows | None:
    if isinstance(model, Regresses):
        return rows_of(model, purpose, data)
    if data is not None:
        raise InputError(f"Only a regression takes data=, and the {model.name} model has its own.")
    return None
