"""A reference's figures beside a route's, as multiples of the errors that it states."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import bayeszoo as bz

KINDS = ("log evidence", "mean", "sd", "interval", "tail probability", "HDI", "prediction")
FLOOR = 1e-6  # a gap this small, in sd or nats, passes whatever the stated error


@dataclass(frozen=True)
class Known:
    """A route's answer for one quantity. A moment that diverges is inf, or NaN if unsure."""

    mean: float
    sd: float
    above: Callable[[float], float] | None = None

    def scaled(self, factor: float, offset: float = 0.0) -> "Known":
        above = self.above and (lambda x: self.above((x - offset) / factor))
        return Known(offset + factor * self.mean, factor * self.sd, above)


type Truth = tuple[float, Mapping[str, Known]]
"""The log evidence, and the quantities by name. A new row's is named `prediction`."""


@dataclass(frozen=True)
class Problem:
    """`route` gives a rough truth and a fine one, which must be accurate at `cuts` of `focus`."""

    text: str
    model: Callable[[], Any]
    focus: str
    route: Callable[[np.ndarray], Iterable[Truth]]
    new: Any = None
    least_prediction_error: float = 0.0  # where the manual states an aim


@dataclass
class Outcome:
    text: str
    declined: str = ""
    ratios: dict[str, float] = field(default_factory=dict)
    is_checked: bool = True

    @property
    def worst(self) -> float:
        return max(self.ratios.values(), default=0.0)

    def __str__(self) -> str:
        ratios = ", ".join(
            f"{kind} {ratio:.3g}" for kind, ratio in self.ratios.items() if ratio > 1
        )
        return (
            f"{self.text} => {self.declined or ratios}{'' if self.is_checked else ' (unchecked)'}"
        )


def scored(problem: Problem, rng: np.random.Generator) -> Outcome:
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            claims, cuts = _claims(problem, problem.model().exact(), rng)
    except bz.DeclinedError as error:
        return Outcome(problem.text, str(error).split(". ")[0])
    except (ArithmeticError, LookupError, ValueError, RuntimeWarning) as error:  # the worst of all
        return Outcome(f"{problem.text}: {error!r}", ratios={"mean": math.inf})
    with np.errstate(all="ignore"):
        rough, fine = problem.route(cuts)
        outcome = Outcome(problem.text)
        for kind, gap_from, stated in claims:
            gap, doubt = abs(gap_from(fine)), abs(gap_from(fine) - gap_from(rough))
            if gap == math.inf or min(gap, doubt) <= max(stated, FLOOR):
                outcome.ratios[kind] = max(
                    outcome.ratios.get(kind, 0.0), gap / stated * (gap > FLOOR)
                )
            elif kind in KINDS[:2] and not math.isnan(gap):
                outcome.is_checked = False
    if not outcome.is_checked:  # a route that has not settled proves nothing either way
        outcome.ratios.clear()
    return outcome


def _claims(problem, posterior, rng):
    """Each as its kind, a function from a truth to the gap, and its stated error. Then the cuts."""
    claims, error = [], posterior.error or 1e-12
    table = posterior.summary(quantities=[variable.name for variable in posterior.variables])
    if posterior.log_evidence is not None:
        claims.append(
            (
                "log evidence",
                lambda t: posterior.log_evidence - t[0],
                posterior.log_evidence_error or 1e-12,
            )
        )
    for quantity in posterior.quantities[:12]:
        marginal, row = posterior.marginal(quantity), table.loc[quantity.name]
        for kind, stated in ("mean", error), ("sd", max(error, marginal.error)):
            claims.append((kind, _moment(quantity.name, kind, row[kind], marginal.scale), stated))

    name, (quantity,) = problem.focus, (q for q in posterior.quantities if q.name == problem.focus)
    marginal, ends = (
        posterior.marginal(quantity),
        table.loc[name, ["lower", "upper"]].to_numpy(float),
    )
    stated, cuts = max(error, marginal.error), [*ends]
    if _can_be_told(marginal, ends):
        for end, share in zip(ends, (0.975, 0.025), strict=True):
            unit = max(
                0.0584, float(marginal.pdf(end)) * marginal.scale
            )  # a normal's density there
            claims.append(("interval", _mass(name, [(end, math.inf)], share, unit), stated))
        with suppress(bz.DeclinedError):
            region = posterior.hdi(name)
            claims.append(("HDI", _mass(name, region, 0.95, 1.0), stated))
            cuts += list(np.ravel(region))
    near, far = map(
        float, marginal.ppf(1 - rng.choice([1e-2, 1e-4, 1e-7, 1e-11]) * np.array([1, 0.2]))
    )
    if near < far and _can_be_told(marginal, np.array([near, far])):
        with suppress(bz.DeclinedError):
            chance = posterior.probability(f"`{name}` > {far!r} | `{name}` > {near!r}")
            claims.append(
                (
                    "tail probability",
                    _ratio(name, near, far, chance),
                    getattr(chance, "error", 1e-12),
                )
            )
            cuts += [near, far]

    if problem.new is not None:
        stated = max(error, problem.least_prediction_error)
        claims += _predicted(posterior.predict(problem.new).iloc[0], stated)
    return claims, np.array(
        [cut for cut in cuts if marginal.support[0] < cut < marginal.support[1]]
    )


def _can_be_told(marginal, values):
    """Whether floats can tell these values from the ends of the support."""
    return all(
        1e-200 < abs(value - end) >= 1e-9 * abs(value)
        for value in values
        for end in marginal.support
    )


def _predicted(row, error):
    if "probability" in row:
        return (
            [
                (
                    "prediction",
                    lambda t: row["probability"] / t[1]["prediction"].mean - 1,
                    row["error"] / row["probability"] + 1e-12,
                )
            ]
            if 1e-200 < row["probability"] < 0.5
            else []
        )
    if "error" in row:
        if math.isnan(row["mean"]):  # left blank, so nothing is claimed
            return []
        return [("prediction", lambda t: row["mean"] - t[1]["prediction"].mean, row["error"])]
    scale = (row["upper"] - row["lower"]) / 4
    return [
        ("prediction", _moment("prediction", kind, row[kind], scale), error)
        for kind in ("mean", "sd")
    ] + [("prediction", _mass("prediction", [(row["upper"], math.inf)], 0.025, 0.0584), error)]


def _moment(name, kind, value, scale):
    def gap(truth):
        known = truth[1].get(name, Known(math.nan, math.nan))
        expected = getattr(known, kind)
        if not math.isfinite(value):  # giving no figure is wrong only where there plainly is one
            return math.inf if math.isfinite(expected) else math.nan
        return (value - expected) / (known.sd if math.isfinite(known.sd) else scale)

    return gap


def _mass(name, intervals, share, unit):
    def gap(truth):
        above = truth[1][name].above
        return (
            (sum(above(a) - above(b) for a, b in intervals) - share) / unit if above else math.nan
        )

    return gap


def _ratio(name, near, far, chance):
    def gap(truth):
        above = truth[1][name].above
        return chance - np.divide(above(far), above(near)) if above else math.nan

    return gap
