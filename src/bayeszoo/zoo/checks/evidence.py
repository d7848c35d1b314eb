"""Bayes factors, and the priors under which one would mean nothing."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import setting
from bayeszoo.zoo.checks.alignment import Rival, Seen, aligned, naming, refuse_unlike
from bayeszoo.zoo.checks.rows import rows_of
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.registry import OWN_MODEL
from bayeszoo.zoo.sections import Cell, Section


class NoFactorError(InputError):
    def __init__(self, cause: str, *, priors_would_help: bool = True) -> None:
        advice = f" For one, give proper priors of your own to everything, with {setting('prior')}."
        super().__init__(f"There is no Bayes factor, because {cause}.{advice * priors_would_help}")

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


def log_evidence(rival: Rival) -> float:
    """Of the outcomes as its rivals have them."""
    model, posterior = rival.model, rival.model.exact()
    if math.isnan(posterior.error or 0):
        raise NoFactorError("Laplace's approximation has no stated error", priors_would_help=False)
    if posterior.log_evidence is None:
        raise NoFactorError("a flat or Jeffreys prior has no evidence")
    if not isinstance(model, Regresses) and model.name != OWN_MODEL:
        cause = f"the priors of {model.name} may be scaled from the outcome"
        raise NoFactorError(cause, priors_would_help=False)
    if isinstance(model, Regresses) and model.response().priors_follow_outcome:
        raise NoFactorError(
            "priors scaled from the outcome, as the defaults are, count the data twice"
        )
    return posterior.log_evidence + model.counting_constant + rival.log_jacobian


def log_bayes_factor(model: Model[Any], other: Model[Any]) -> float:
    if not isinstance(other, Regresses) or not isinstance(other, Model):
        raise InputError("A Bayes factor compares two regressions.")
    pair = {"this model": model, "the other": other}
    given = {name: Rival(each, rows_of(each, "A Bayes factor")) for name, each in pair.items()}
    rivals = aligned(given)[0]
    # A bare number has no room to say that it is of fewer rows.
    if any(rivals[name].model is not each for name, each in pair.items()):
        raise InputError("A Bayes factor needs the same outcomes, but these lost different rows.")
    refuse_unlike(
        {
            name: Seen(rows.y if each.y is None else each.y, rows.weights, rows.family.is_count)
            for name, each in rivals.items()
            if (rows := each.rows) is not None
        }
    )
    first, second = map(log_evidence, rivals.values())
    return first - second


def factor_section(rivals: Mapping[str, Rival]) -> Section:
    """Over the first, whose own evidence stands as its posterior gives it."""
    totals, refusals = {}, {}
    for name, rival in rivals.items():
        try:
            totals[name] = log_evidence(rival)
        except NoFactorError as refusal:
            refusals[name] = refusal
    if refusals:
        name = next(iter(refusals))
        with naming(name) if totals else nullcontext():
            raise refusals[name]
    first = next(iter(rivals))
    base = rivals[first].model.exact()
    rows: list[dict[str, Cell]] = []
    for name, rival in rivals.items():
        log_factor = totals[name] - totals[first]
        error = base.log_evidence_error + rival.model.exact().log_evidence_error
        rows.append(
            {
                "formula": name,
                "log_evidence": base.log_evidence + log_factor,
                "log_bayes_factor": log_factor,
                "error": error * (name != first),
                "bayes_factor": math.exp(log_factor) if abs(log_factor) < 700 else None,
            }
        )
    note = "A factor above 1 favours that formula over the first."
    return Section("bayes_factors", "Bayes factors", rows, note)
