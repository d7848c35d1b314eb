"""Draws, put before the judge."""

import math
from dataclasses import replace
from typing import Any

from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.quantities import Quantity, select
from bayeszoo.core.settings import setting
from bayeszoo.io.draws import Draws
from bayeszoo.judge.assessment import Assessment, assess
from bayeszoo.judge.reordering import best_orders, reordered
from bayeszoo.judge.storage import Stated, after
from bayeszoo.judge.verdicts import FALSE_ALARM_RATE
from bayeszoo.workflow.user_draws import of_posterior
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.user.entry import UserModel


def judgeable(model: Model[Any], names: list[str] | None) -> tuple[Quantity, ...]:
    """The quantities that `names` pick, if the model has an answer to judge them by."""
    posterior = model.exact()
    if math.isnan(posterior.error or 0.0):
        raise DeclinedError(
            f"This posterior is only approximate ({posterior.method}), so nothing can be judged "
            "against it."
        )
    if not (quantities := select(posterior.quantities, names, to_judge=True)):
        raise InputError("Nothing is left unobserved, so there are no draws to judge.")
    return quantities


def unjudged(draws: Draws, family: str = "unknown") -> Assessment:
    return Assessment(
        draws.values,
        draws.stats,
        draws.attrs,
        family,
        notes=draws.notes,
        log_weights=draws.log_weights,
    )


def judge_draws(
    model: Model[Any],
    draws: Draws,
    resolution: float,
    family: str = "unknown",
    *,
    stated: Stated | None = None,
    rate: float = FALSE_ALARM_RATE,
) -> Assessment:
    """As `assess`, and say first if unlabelled elements would pass in another order."""
    posterior, constant = model.exact(), model.counting_constant
    if isinstance(model, UserModel):
        draws = of_posterior(posterior, draws)

    def judge(sampled: Assessment) -> Assessment:
        return assess(posterior, sampled, resolution, constant, stated=stated, rate=rate)

    sampled = unjudged(draws, family)
    judged = judge(sampled)
    if judged.judgement is None or judged.judgement.verdict != "disagrees":
        return judged
    if orders := best_orders(posterior, judged.draws, draws.by_position):
        moved = judge(replace(sampled, draws=reordered(draws.values, draws.by_position, orders)))
        if moved.judgement and moved.judgement.verdict != "disagrees":
            axes = {dim: axis for v in draws.by_position for dim, axis in v.coords.items()}
            labels = [axes[dim][place] for dim, places in orders.items() for place in places]
            words = (
                "The draws' elements have no labels, and would fit in another order, as may be "
                f"that of the data file. If it is, give {setting('order', labels)}."
            )
            return replace(judged, judgement=after(words, judged.judgement))
    return judged
