"""The peaks of a posterior that has scales as well as weights, and the far slopes that matter.

Given its scales, a concave family has one peak in the weights. So the search is a walk along each
scale, with everything else at its best. Student-t also starts from each of its `Planes`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.analytic.solvers.glm.ascent import Objective, Top
from bayeszoo.analytic.solvers.glm.families import STUDENT_T
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.robust import Planes
from bayeszoo.analytic.solvers.integration import Peak
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.quantities import Array

MATTERS = 14.0  # nats below the greatest peak's mass
_MOST_PEAKS = 10
_MOST_STRIDES = 30
_ABYSS = 70.0  # nats that no moment of a scale makes up for
_LIMIT = 25.0  # so far along its coordinate, a scale is as good as at the end of its range


@dataclass(frozen=True, eq=False)
class Maximum:
    """`limits` has each free scale, by position, that is best at an end: -1 or +1 for which."""

    top: Top
    limits: dict[int, int]


class Landscape:
    def __init__(self, joint: LogJoint, advice: str = "") -> None:
        self.joint, self.advice = joint, advice
        self.is_robust = joint.rows.family == STUDENT_T
        self.density = Objective(joint, np.ones(len(joint.free)))
        # The volume of the weights shrinks with sigma, so this is where the mass is.
        volume = [joint.width * (scale.name == "sigma") for scale in joint.free]
        self._mass = Objective(joint, 1.0 + np.array(volume))

    @cached_property
    def _planes(self) -> Planes:
        nu = self.joint.scales[1]
        return Planes(self.joint, nu.prior.parameters[0] if nu.is_known else nu.floor)

    def collapse(self, rise: float) -> float | None:
        """How many rows lie on one plane, if so many that sigma ** rise cannot hold sigma off 0."""
        if not self.is_robust or self.joint.scales[0].is_known:
            return None
        rows, exact = self.joint.rows, self._planes.most_exact
        others = rows.counted(np.ones(len(rows))).sum() - exact
        return exact if rise - exact + self._planes.nu * others < 0 else None

    def _starts(self, has_prior: bool) -> list[Array]:
        joint = self.joint
        planes = [(np.zeros(joint.width), 1.0)]
        if self.is_robust:
            search = self._planes if has_prior else Planes(joint, self._planes.nu, False)
            most = 3 if joint.intercepts else int(np.clip(2e6 / joint.cost, 4, 3 * _MOST_PEAKS))
            planes = list(zip(*search.found, strict=True))[:most]
        starts = [
            np.r_[v, [-1.0 if s.name == "nu" else math.log(unit) for s in joint.free]]
            for v, unit in planes
        ]
        if self.is_robust:  # and from least squares, with tails as light as a normal's
            rows = joint.rows
            misfit = float(np.std(rows.y - rows.eta(np.zeros(joint.width)))) or planes[0][1]
            t = [3.0 if s.name == "nu" else math.log(misfit) for s in joint.free]
            starts.append(np.r_[np.zeros(joint.width), t])
        return starts

    def _from_prior(self) -> list[Array]:
        """A prior at odds with the data makes a peak of its own, where a scale excuses the gap."""
        joint, prior = self.joint, self.joint.prior
        v = np.linalg.solve(joint.basis, np.where(prior.is_flat, 0, prior.mean - joint.centre))
        gap = float(np.sqrt(np.mean(np.square(joint.rows.X @ v)))) + 1e-100
        middles = np.array([scale.quantile(0.5) for scale in joint.free])
        excuses = {"alpha": -2.0, "nu": 1.0}
        t = np.array([excuses.get(scale.name, math.log(gap)) for scale in joint.free])
        return [np.r_[np.zeros(joint.width), middles], np.r_[v, t]]

    @cached_property
    def _surveyed(self) -> tuple[list[Peak], list[Peak]]:
        joint = self.joint
        if self.is_robust and (
            exact := self.collapse(joint.scales[0].density.rise + joint.width - 1e-9)
        ):
            raise DeclinedError(
                f"{exact:,.10g} of the rows lie exactly on one plane, so sigma shrinks to 0 and "
                "the posterior is improper. If the outcome takes few values, another family may "
                "suit it. Else fix sigma, as with the prior sigma=1, or nu at a larger value."
            )
        peaks = self._climbed([], self._starts(True) + self._from_prior())
        outposts: list[Peak] = []
        for peak in peaks[:2]:
            for axis in range(joint.width, len(peak.place)):
                for side in (-1, 1):
                    along, hills = self._walk(peak, axis, side, peaks[0])
                    outposts, peaks = outposts + along, self._climbed(peaks, hills)
        peaks = [peak for peak in peaks if peak.log_mass > peaks[0].log_mass - 2 * MATTERS]
        if sum(peak.log_mass > peaks[0].log_mass - MATTERS for peak in peaks) > _MOST_PEAKS:
            raise DeclinedError(
                f"The posterior has too many peaks to be sure of finding them all. {self.advice}"
            )
        return peaks, outposts

    @property
    def peaks(self) -> list[Peak]:
        """The one of greatest mass first. Their heights are the `LogJoint`'s."""
        return self._surveyed[0]

    @property
    def outposts(self) -> list[Peak]:
        """Places far along a scale, whose share of the mass or of a variance may matter."""
        return self._surveyed[1]

    def _climbed(self, known: list[Peak], starts: list[Array]) -> list[Peak]:
        tops = [self._mass.ascend(start, enough=1e-5) for start in starts]
        peaks = list(known)
        for peak in (self._as_peak(top) for top in tops if top.is_level):
            if math.isfinite(peak.log_mass) and not any(other.holds(peak) for other in peaks):
                peaks.append(peak)
        peaks.sort(key=lambda peak: -peak.log_mass)
        stuck = [self._as_peak(t) for t in tops if not t.is_level and math.isfinite(t.height)]
        if not peaks or any(peak.log_mass > peaks[0].log_mass - 3 for peak in stuck):
            raise DeclinedError(
                f"The search for the posterior's peak did not settle. {self.advice}"
            )
        return peaks

    def _as_peak(self, top: Top, held: int | None = None, sd: float = 0.0) -> Peak:
        """With the axis `held` given that sd, and no scale wider than its top can vouch for."""
        joint, root = self.joint, top.root.copy()
        if held is not None:
            root[held, held] = sd
        root[joint.width :] /= np.maximum(np.linalg.norm(root[joint.width :], axis=1) / 2, 1)[
            :, None
        ]
        extra = (self._mass.tilts - 1) @ top.place[joint.width :]
        return Peak(top.place, top.height - float(extra) + joint.log_jacobian, root)

    def _walk(self, start: Peak, axis: int, side: int, top: Peak) -> tuple[list[Peak], list[Array]]:
        """The outposts in one direction, and the places from which to climb further peaks."""
        scale, origin = self.joint.free[axis - self.joint.width], start.place[axis]
        sd = float(np.linalg.norm(start.root[axis]))
        end = scale.quantile(1 - 1e-9) if side > 0 else -math.inf
        outposts, hills, place, stride = [], [], start.place.copy(), min(2.5 * sd, 2.0)
        last, is_rising = math.inf, False
        for _ in range(_MOST_STRIDES):
            place[axis] += side * stride
            found = self._mass.ascend(place, (axis,), enough=0.1)
            if not math.isfinite(found.height):
                break
            peak = self._as_peak(found, axis, 0.6 * stride)
            if is_rising and found.height < last:
                hills.append(found.place)
            is_rising, last, place = found.height > last, found.height, found.place.copy()
            depth = top.log_mass - peak.log_mass
            if depth - leverage(place[axis] - origin, sd) < MATTERS:
                outposts.append(peak)
            elif depth > _ABYSS or (side * (place[axis] - end) > 0 if side > 0 else not is_rising):
                break
            stride = min(1.4 * stride, 2.0 if side > 0 else 3.0)
        return outposts, hills + [place] * is_rising

    @cached_property
    def top(self) -> Top:
        """The peak of the coordinates' density, for Laplace's approximation."""
        top = self.density.ascend(self.peaks[0].place)
        if not top.is_level or self._has_collapsed(top):
            raise DeclinedError("The posterior has no peak to put Laplace's approximation at.")
        return top

    def maximum(self, *, has_prior: bool) -> Maximum | None:
        """Of the density of the values, or of the likelihood. None if none was found."""
        joint = self.joint
        objective = Objective(joint, np.zeros(len(joint.free)), has_prior)
        starts = [peak.place for peak in self.peaks] if has_prior else self._starts(False)
        top = max(map(objective.ascend, starts), key=lambda top: top.height)
        if not math.isfinite(top.height) or self._has_collapsed(top):
            return None
        limits: dict[int, int] = {}
        for i, scale in enumerate(joint.free):
            axis, name = joint.width + i, scale.name
            for side in {"alpha": (1,), "nu": (1, -1), "sigma": ()}.get(name, (-1,)):
                start = top.place.copy()
                start[axis] += side * _LIMIT
                held = (axis, *(joint.width + j for j in limits))
                if (end := objective.ascend(start, held)).height > top.height - 1e-7:
                    top, limits = end, limits | {i: side}
                    break
        return Maximum(top, limits) if top.is_level else None

    def _has_collapsed(self, top: Top) -> bool:
        if not self.is_robust or self.joint.scales[0].is_known:
            return False
        return bool(top.place[self.joint.width] < math.log(100 * self._planes.resolution))


def leverage(gap: float, sd: float) -> float:
    """The log of the squared standard score of a value whose coordinate is `gap` from the top's."""
    return 2 * max(math.log(abs(math.expm1(min(gap, 300))) / sd + 1e-300), 0.0)
