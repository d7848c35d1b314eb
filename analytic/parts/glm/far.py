"""What the mean of exp(eta) owes to a tau so large, or an alpha so small, that few draws reach it.

Either sets the weights free of the rows, and a new group's mean also holds exp(tau² / 2). So a
place with next to no mass can decide a mean. Each scale is followed outwards with the rows' log
likelihood taken as a quadratic about the fit, which is rough, but the stakes are many powers of 10.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayeszoo.analytic.parts.glm.prediction import Cases
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.groups import NEW

_FAR = 1e-3  # the share of the mass, along each scale
_RUNGS = 60
_LOG_LEAST_ALPHA, _LOG_MOST_TAU = -40.0, math.log(1e5)


class Rung(NamedTuple):
    """The normal of v given the scales. An effect is `u - pulls @ (v - mean)`."""

    log_mass: float
    mean: Array
    root: Array
    tau: float
    u: Array
    pulls: Array


class FarScales:
    """About the peak at `place`, for a concave family."""

    def __init__(self, joint: LogJoint, place: Array) -> None:
        self.joint, self.place = joint, place
        eta, shapes, tau = joint.given(place[None])
        self._eta, self._u = eta[0], np.zeros(1)
        if groups := joint.intercepts:
            self._u = groups.nodes(eta, tau, shapes).moments()[0][0]
            self._eta = self._eta + groups.by_row(self._u)

    @cached_property
    def loosening(self) -> Array:
        """How many times its sd each weight has when only the rows within groups tell of it."""
        joint, far = self.joint, np.append(self.place[:-1], _LOG_MOST_TAU)
        assert joint.intercepts is not None
        rungs = (
            self._rung(far, joint.intercepts.by_row(joint.intercepts.is_held)),
            self._rung(self.place),
        )
        loose, usual = (np.linalg.norm(joint.basis @ rung.root, axis=1) for rung in rungs)
        return loose / usual

    def ladder(self, points: Array) -> list[Rung]:
        """Past nearly all of these draws. Each rung's mass is its share of the posterior."""
        joint, ladder = self.joint, []
        for axis, scale in enumerate(joint.free, joint.width):
            share, end = (_FAR, _LOG_LEAST_ALPHA) if scale.name == "alpha" else (1 - _FAR, None)
            start = float(np.quantile(points[:, axis], share))
            span = max(_LOG_MOST_TAU - start, 1) if end is None else min(end - start, -1)
            strides = span * np.geomspace(1e-4, 1, _RUNGS)
            places = np.tile(self.place, (_RUNGS, 1))
            places[:, axis] = start + strides
            rungs = [self._rung(place) for place in places]
            logs = np.log(abs(np.gradient(strides))) + [rung.log_mass for rung in rungs]
            logs += math.log(_FAR) - logsumexp(logs)
            ladder += [rung._replace(log_mass=x) for rung, x in zip(rungs, logs, strict=True)]
        return ladder

    def parts(self, ladder: list[Rung], cases: Cases, moments: Array) -> Array:
        """What the ladder holds of each row's mean of exp(eta), beyond its share, and variance.

        `moments` are the first two, from draws. They correct the normal where it is far too wide,
        as it is for a level with only zeros.
        """
        masses = np.array([rung.log_mass for rung in ladder])
        logs = [rung.log_mass + self._log_moments(rung, cases) for rung in ladder]
        usual = self._log_moments(self._rung(self.place), cases)
        first, second = np.exp(logsumexp(logs, 0) + np.minimum(np.log(2 * moments) - usual, 0))
        mean, share = moments[0], np.exp(masses).sum()
        return abs(np.array([first - share * mean, second - mean * (2 * first - share * mean)]))

    def _log_moments(self, rung: Rung, cases: Cases) -> Array:
        eta, variance = cases.X @ self.joint.weights(rung.mean), np.zeros(len(cases.X))
        X = cases.X @ self.joint.basis
        if cases.offset is not None:
            eta += cases.offset
        if cases.groups is not None:
            is_known, places = cases.groups >= 0, np.maximum(cases.groups, 0)
            eta += rung.u[places] * is_known
            X -= rung.pulls[places] * is_known[:, None]
            variance += rung.tau**2 * (cases.groups == NEW)
        variance += np.square(X @ rung.root).sum(axis=1)
        return np.array([eta + variance / 2, 2 * (eta + variance)])

    def _rung(self, place: Array, counted: Array | float = 1.0) -> Rung:
        joint, prior, u = self.joint, self.joint.prior, self._u
        _, shapes, taus = joint.given(place[None])
        kernel, slopes, bends = (x[0] for x in joint.rows.expansion(self._eta[None], *shapes))
        tau, Z, bends = float(taus[0, 0]), joint.rows.X, bends * counted
        log_mass = kernel.sum() + np.sum(joint.constant(shapes) + joint.log_prior(place[None]))
        firm = joint.basis / prior.sd[:, None]
        gradient = slopes @ Z - (joint.weights(place) - prior.mean) / prior.sd @ firm
        information, pulls = firm.T @ firm, np.zeros((1, joint.width))
        if groups := joint.intercepts:
            own = np.maximum(groups.sums(bends), 1e-300)
            middles, push = (groups.sums(Z.T * bends) / own).T, groups.sums(slopes) - u / tau**2
            pulls, shifts = middles * (own / (own + tau**-2))[:, None], push / (own + tau**-2)
            log_mass += (
                push @ shifts - u @ u / tau**2 - np.log1p(own * tau**2) @ groups.is_held
            ) / 2
            information += middles.T @ pulls / tau**2
            gradient, u, Z = gradient - push @ pulls, u + shifts, Z - groups.by_row(middles.T).T
        values, vectors = np.linalg.eigh(information + (Z.T * bends) @ Z)
        values = np.maximum(values, 1e-15 * values[-1])
        root = vectors / np.sqrt(values)
        step = root @ (gradient @ root)
        log_mass += place[joint.width :].sum() + (gradient @ step - np.log(values).sum()) / 2
        return Rung(
            float(log_mass), place[: joint.width] + step, root, tau, u - pulls @ step, pulls
        )
