"""Several arms of one experiment, independent before the data and so after them too."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.analytic.solvers.distributions.closed_forms import Beta, Gamma
from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import DeclinedError, InputError, listing, unknown
from bayeszoo.core.labels import label_key
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.core.settings import setting
from bayeszoo.query.pairs import Pair
from bayeszoo.query.ridges import contest
from bayeszoo.query.terms import Apply, Name

if TYPE_CHECKING:
    import pandas as pd

_CONTROLS = ("control", "baseline", "ctrl", "placebo", "original", "old")
_RATIO = Apply("/", (Name("arm"), Name("baseline")))
_DIFFERENCE = Apply("-", _RATIO.terms)
_MOST_LOST = 1e-7
_MOST_PREDICTED_ROWS = 10**7


class ArmsPosterior(Posterior):
    """One coin's or one rate's posterior for each arm.

    Attributes
    ----------
    arms
        Those posteriors, by the arms' names.
    """

    def __init__(self, arms: Mapping[str, Posterior], log_constant: float = 0.0) -> None:
        self.arms, each = arms, arms.values()
        self._key = next(iter(each)).variables[0].key
        self.variables = (Variable(self._key, {"arm": tuple(arms)}),)
        self._ridges: list[Any] = [arm.marginal(arm.quantities[0]) for arm in each]
        self._standings: dict[str, tuple[Array, Array]] = {}
        self.log_evidence = math.fsum([log_constant, *(arm.log_evidence or 0.0 for arm in each)])
        self.log_evidence_error = sum(arm.log_evidence_error for arm in each)

    @property
    def closed_form(self) -> dict[str, str]:
        pairs = zip(self.quantities, self.arms.values(), strict=True)
        return {quantity.name: arm.closed_form[self._key] for quantity, arm in pairs}

    def marginal(self, quantity: Quantity) -> Beta | Gamma:
        return self._ridges[quantity.index[0]]

    def are_independent(self, quantities: Iterable[Quantity]) -> bool:
        return True

    def find_mode(self) -> Estimate:
        return together({name: arm.mode for name, arm in self.arms.items()})

    def log_density(self, point: Point) -> float:
        return float(self.log_density_batch({self._key: np.asarray(point[self._key])[None]})[0])

    def log_density_batch(self, points: Point) -> Array:
        pairs = zip(self._ridges, np.transpose(points[self._key]), strict=True)
        return np.sum([ridge.log_pdf(values) for ridge, values in pairs], axis=0)

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        columns = [arm.draw(size, rng)[self._key] for arm in self.arms.values()]
        return {self._key: np.column_stack(columns)}

    def predict(self, *args: Any, **kwargs: Any) -> "pd.DataFrame":
        """What one coin or one rate predicts, for each arm in turn."""
        import pandas as pd

        frames, rows = {}, 0
        for name, arm in self.arms.items():
            frames[name] = arm.predict(*args, **kwargs)
            if (rows := rows + len(frames[name])) > _MOST_PREDICTED_ROWS:
                raise InputError(f"That would list over {_MOST_PREDICTED_ROWS:,} outcomes in all.")
        return pd.concat(frames, names=["arm"])

    def ranking(self, *, best: str = "highest") -> "pd.DataFrame":
        """Each arm's `probability_best`, and the `expected_loss` of choosing it.

        The loss is how far it falls short of the best arm, which is 0 when it is the best.
        """
        import pandas as pd

        chances, losses = self.standings(best)
        return pd.DataFrame(
            {"probability_best": chances, "expected_loss": losses}, pd.Index(self.arms, name="arm")
        )

    def standings(self, best: str) -> tuple[Array, Array]:
        if best not in self._standings:
            self._standings[best] = contest(self._ridges, lowest=_is_lowest(best))
        return self._standings[best]

    def difference(self, first: int, second: int) -> Pair:
        """The distribution of one arm less another, given their places."""
        pair = Pair.of(_DIFFERENCE, {"arm": self._ridges[first], "baseline": self._ridges[second]})
        if pair is None:
            raise DeclinedError("These arms lie nearer to 0 or 1 than a float can tell.")
        return pair

    def lifts(
        self, baseline: object = None, *, level: float = 0.95, best: str = "highest"
    ) -> "pd.DataFrame":
        """Each other arm against the baseline, by default one named control, or else the first.

        Returns
        -------
        DataFrame
            `probability_better`; the mean `difference`; and of arm / baseline - 1, the
            mean as `lift` (NaN if it has none), the `median`, and the `lower` and `upper` ends.
        """
        import pandas as pd

        base = self.baseline(baseline)
        rows = self.lift_rows([name for name in self.arms if name != base], base, level, best)
        return pd.DataFrame(rows).set_index("arm") if rows else pd.DataFrame()

    def baseline(self, name: object = None) -> str:
        """The arm of that name, forgiving its spelling."""
        if str(name) in self.arms and name is not None:
            return str(name)
        keys = {label_key(arm): arm for arm in self.arms}
        if name is None:
            words = {arm: re.findall(r"[a-z]+", arm.lower()) for arm in self.arms}
            controls = (arm for word in _CONTROLS for arm in self.arms if word in words[arm])
            return next(controls, next(iter(self.arms)))
        if label_key(name) not in keys:
            raise unknown("arm", name, self.arms)
        return keys[label_key(name)]

    def lift_rows(
        self, names: Sequence[str], baseline: str, level: float, best: str
    ) -> list[dict[str, Any]]:
        tail, lowest = (1 - proportion("level", level)) / 2, _is_lowest(best)
        ridges, rows = dict(zip(self.arms, self._ridges, strict=True)), []
        for name in names:
            arm, base = ridges[name], ridges[baseline]
            ratio, ends = Pair.of(_RATIO, {"arm": arm, "baseline": base}), np.full(3, np.nan)
            if ratio is not None and ratio.lost < _MOST_LOST:
                ends = ratio.ppf([0.5, tail, 1 - tail]) - 1
            row = {
                "arm": name,
                "baseline": baseline,
                "probability_better": float(contest([arm, base], lowest=lowest)[0][0]),
                "difference": arm.mean - base.mean,
                "lift": arm.mean * _mean_inverse(base) - 1,
            }
            rows.append(row | dict(zip(("median", "lower", "upper"), ends.tolist(), strict=True)))
        return rows


def _mean_inverse(ridge: Beta | Gamma) -> float:
    a, top = (
        (ridge.a, ridge.a + ridge.b - 1) if isinstance(ridge, Beta) else (ridge.shape, ridge.rate)
    )
    return top / (a - 1) if a > 1 else math.nan


def _is_lowest(best: str) -> bool:
    if best not in ("highest", "lowest"):
        raise InputError(f"{setting('best')} is highest or lowest, not {best!r}.")
    return best == "lowest"


def together(estimates: Mapping[str, Estimate]) -> Estimate:
    """The arms' own MAPs or MLEs as one, with each note naming the arms that it is about."""
    about: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        if estimate.note:
            about.setdefault(estimate.note, []).append(name)
    note = " ".join(f"For {listing(names, 5)}: {text}" for text, names in about.items()) or None
    points = [estimate.point for estimate in estimates.values() if estimate.point is not None]
    if len(points) < len(estimates):
        return Estimate(None, note)
    point = {key: np.array([each[key] for each in points]) for key in points[0]}
    return Estimate(point, note, any(estimate.on_boundary for estimate in estimates.values()))
