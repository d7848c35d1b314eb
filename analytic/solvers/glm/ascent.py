"""Newton's method over weights and scales together, where the objective need not be concave.

The derivatives in the weights are exact. Those in the few scales are differences.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.integration import Peak
from bayeszoo.core.quantities import Array

_MOST_STEPS = 200
_NUDGE = 1e-3
_LEAST_BEND = 1e-6  # in a scale's coordinate: less is lost in the differences
_FURTHEST = 300.0


@dataclass(frozen=True, eq=False)
class Top(Peak):
    """Where a climb ended. Unless it `is_level`, the objective still rises there."""

    is_level: bool = True


@dataclass(frozen=True, eq=False)
class Objective:
    """The log likelihood, plus the log prior if it `has_prior`, plus `tilts @` the scales' t.

    Tilts of 1 make it the density of the coordinates, and of 0 that of the values.
    """

    joint: LogJoint
    tilts: Array
    has_prior: bool = True

    def at(self, point: Array, *, is_whole: bool = False) -> tuple[float, Array, Array]:
        """Its value, its gradient in v and, if `is_whole`, minus its Hessian in v."""
        joint = self.joint
        value, gradient, bends = joint.expansion(point, is_whole=is_whole)
        value += float(self.tilts @ point[joint.width :])
        if self.has_prior:
            root, prior = joint.basis / joint.prior.sd[:, None], joint.prior
            value += float(joint.log_prior(point[None])[0])
            gradient = gradient - ((joint.weights(point) - prior.mean) / prior.sd) @ root
            bends = bends + root.T @ root if is_whole else bends
        return value, gradient, bends

    def ascend(self, start: Array, held: tuple[int, ...] = (), enough: float = 1e-11) -> Top:
        """From `start` until a step promises less than `enough`. The axes `held` stay as they are.

        Their rows of the root are 0.
        """
        width, point = self.joint.width, start.astype(float)
        moving = np.array([axis for axis in range(len(point)) if axis not in held])
        is_scale, root = moving >= width, np.zeros((len(point), len(point)))
        value, promise = -math.inf, math.inf
        with np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS):
                value, gradient, bends = self._model(point, moving)
                if not (math.isfinite(value) and np.isfinite(bends).all()):
                    return Top(point, -math.inf, root, False)
                root[np.ix_(moving, moving)] = _root(bends + np.diag(is_scale * _LEAST_BEND))
                # Far from the top, this keeps a scale from changing more than some sevenfold.
                damped = _root(bends + np.diag(is_scale * (abs(gradient) / 2 + _LEAST_BEND)))
                step = np.zeros(len(point))
                step[moving] = damped @ (gradient @ damped)
                if (promise := float(step[moving] @ gradient)) < enough:
                    return Top(point + step, value + promise / 2, root)
                step /= max(abs(step[width:]).max(initial=0) / 2, 1)
                lengths = (0.3**k for k in range(3 if promise < 1e-6 else 25))
                length = next((x for x in lengths if self.at(point + x * step)[0] > value), 0)
                if not length or abs(point[width:]).max(initial=0) > _FURTHEST:
                    break
                point = point + length * step
        return Top(point, value, root, promise < 1e-3)

    def _model(self, point: Array, moving: Array) -> tuple[float, Array, Array]:
        """The value, the gradient, and minus the Hessian, along the axes that move."""
        width, nudges = self.joint.width, _NUDGE * np.eye(len(point))[moving]
        gradient, bends = np.zeros(len(moving)), np.zeros((len(moving), len(moving)))
        value, gradient[:width], bends[:width, :width] = self.at(point, is_whole=True)
        scales = range(width, len(moving))
        for i in scales:
            (up, forth, _), (down, back, _) = self.at(point + nudges[i]), self.at(point - nudges[i])
            gradient[i] = (up - down) / (2 * _NUDGE)
            bends[i, i] = (2 * value - up - down) / _NUDGE**2
            bends[i, :width] = bends[:width, i] = (back - forth) / (2 * _NUDGE)
        for i, j in itertools.combinations(scales, 2):
            ends = sum(self.at(point + side * (nudges[i] + nudges[j]))[0] for side in (1, -1))
            both = (2 * value - ends) / _NUDGE**2
            bends[i, j] = bends[j, i] = (both - bends[i, i] - bends[j, j]) / 2
        return value, gradient, bends


def _root(bends: Array) -> Array:
    """Of the inverse, with any upward curvature taken as downward."""
    sizes = np.sqrt(np.maximum(abs(np.diag(bends)), 1e-200))
    values, vectors = np.linalg.eigh(bends / sizes / sizes[:, None])
    return vectors / np.sqrt(np.maximum(abs(values), 1e-13)) / sizes[:, None]
