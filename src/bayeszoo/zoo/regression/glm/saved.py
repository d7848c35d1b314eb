"""What a fit keeps once its rows are gone, and its form in a saved fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeszoo.analytic.parts.glm.prediction import Draws
from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, Observable
from bayeszoo.analytic.solvers.glm.likelihood import Quadratic, Rows
from bayeszoo.analytic.solvers.glm.mode import Mode
from bayeszoo.analytic.solvers.glm.reference import Reference
from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Estimate
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.groups import Groups
from bayeszoo.data.formula.matrix import MAX_WEIGHT
from bayeszoo.io.saved import Saved
from bayeszoo.zoo.regression.glm.outcomes import LARGEST_NUMBER, Outcome, family_named
from bayeszoo.zoo.regression.mixed.members import Members


@dataclass(frozen=True, eq=False)
class Results:
    """`integrated` is None for a fit that has only Laplace's approximation, and `why` says why."""

    mode: Mode
    mle: Estimate
    integrated: tuple[Reference, Draws] | None = None
    why: tuple[str, ...] = ()

    def state(self) -> dict[str, Any]:
        mode, likelihood = self.mode, self.mode.likelihood
        state: dict[str, Any] = {
            "map": mode.w.tolist(),
            "laplace_spread": mode.spread.tolist(),
            "quadratic_likelihood": {
                "centre": likelihood.centre.tolist(),
                "value": likelihood.value,
                "slope": likelihood.slope.tolist(),
                "root": likelihood.root.tolist(),
            },
            "mle": self.mle.point and self.mle.point["w"].tolist(),
            "mle_note": self.mle.note,
            "why_approximate": list(self.why),
            "reference": None,
        }
        if self.integrated:
            reference, draws = self.integrated
            state["reference"] = {
                "method": reference.method,
                "error": reference.error,
                "log_integral": reference.log_integral,
                "log_integral_error": reference.log_integral_error,
                "marginals": [
                    {
                        "mean": m.mean,
                        "sd": m.sd,
                        "error": m.error,
                        "x": m.x.tolist(),
                        "z": m.z.tolist(),
                    }
                    for m in reference.marginals
                ],
            }
            state |= {"draws": draws.w.T.tolist(), "shares": draws.shares.tolist()}
        return state

    @classmethod
    def from_state(cls, state: Saved, width: int) -> Self:
        saved, vector, square = state.part("quadratic_likelihood"), (width,), (width, width)
        likelihood = Quadratic(
            saved.numbers("centre", vector),
            saved.number("value"),
            saved.numbers("slope", vector),
            saved.numbers("root", square),
        )
        spread = state.numbers("laplace_spread", square)
        _require(np.linalg.slogdet(spread)[0] != 0, "laplace_spread is singular")
        mode = Mode(state.numbers("map", vector), spread, likelihood, 0)
        point = None if state["mle"] is None else {"w": state.numbers("mle", vector)}
        mle = Estimate(point, state.optional_text("mle_note"))
        integrated = None if state["reference"] is None else _integrated(state, width)
        return cls(mode, mle, integrated, state.texts("why_approximate"))


def saved_outcome(state: Saved) -> Outcome:
    if "family" in state:
        return Outcome(family=family_named(state.text("family")))
    return Outcome(state.optional_text("success"), state.optional_text("failure"))


def rows_state(rows: Rows, members: Members | None) -> dict[str, Any]:
    seen = (
        {"successes": rows.y, "trials": rows.trials} if rows.family == BINOMIAL else {"y": rows.y}
    )
    state: dict[str, Any] = {"X": rows.matrix(), **seen}
    for key, values in ("offset", rows.offset), ("weights", rows.weights):
        state |= {} if values is None else {key: values}
    if members:
        groups = [each.state() for each in members.groups]
        state |= {"groups": groups, "places": members.places, "Z": members.Z}
    return state


def saved_rows(saved: Saved, design: Design, family: Observable) -> Rows:
    # Laid out as a design lays it out, so that every sum rounds as it did.
    X = np.asfortranarray(saved.numbers("X", (None, len(design.names)), -1e150, 1e150))
    shape, limits, trials = (len(X),), (-LARGEST_NUMBER, LARGEST_NUMBER), np.ones(len(X))
    if family == BINOMIAL:
        y, trials = (saved.whole_numbers(key, shape) for key in ("successes", "trials"))
        _require((y <= trials).all(), "a row has more successes than trials")
    else:
        y = (
            saved.whole_numbers("y", shape)
            if family.is_discrete
            else saved.numbers("y", shape, *limits)
        )
    offset = saved.numbers("offset", shape, *limits) if design.parsed.offsets else None
    weights = saved.numbers("weights", shape, 1e-300, MAX_WEIGHT) if design.row_weights else None
    return Rows(X, y.astype(float), trials.astype(float), False, family, offset, weights)


def saved_members(saved: Saved, design: Design, count: int) -> Members | None:
    if not design.groupings:
        return None
    pairs = zip(saved.parts("groups"), design.groupings, strict=True)
    groups = tuple(Groups.from_state(*pair) for pair in pairs)
    places = saved.whole_numbers("places", (len(groups), count))
    for at, each in zip(places, groups, strict=True):
        _require(np.array_equal(np.unique(at), range(len(each))), "its rows and groups differ")
    width = sum(len(each.effects) for each in design.groupings)
    return Members(groups, places, saved.numbers("Z", (count, width), -1e150, 1e150))


def _integrated(state: Saved, width: int) -> tuple[Reference, Draws]:
    saved, shares = state.part("reference"), state.numbers("shares", (None,), 0, 1)
    marginals = tuple(map(_marginal, saved.parts("marginals")))
    _require(len(marginals) == width, "there must be one marginal for each weight")
    _require(abs(shares.sum() - 1) < 1e-9, "the shares must sum to 1")
    error, log_integral_error = saved.number("error", 0), saved.number("log_integral_error", 0)
    reference = Reference(
        saved.text("method"), marginals, error, saved.number("log_integral"), log_integral_error
    )
    return reference, Draws(state.numbers("draws", (width, len(shares))).T.copy(), shares, error)


def _marginal(saved: Saved) -> Tabulated:
    x = saved.numbers("x", (None,))
    z = saved.numbers("z", x.shape)
    _require(len(x) > 3 and (np.diff([x, z]) > 0).all(), "a marginal is not a distribution")
    return Tabulated(
        saved.number("mean"), saved.number("sd", 1e-300), saved.number("error", 0), x, z
    )


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)
