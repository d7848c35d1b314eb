"""The posterior of weights and scales together, integrated over every peak that was found."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bayeszoo.analytic.solvers.distributions.tabulated import Tabulated
from bayeszoo.analytic.solvers.glm.families import STUDENT_T
from bayeszoo.analytic.solvers.glm.groups import AIM, FINE
from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.landscape import MATTERS, Landscape
from bayeszoo.analytic.solvers.glm.reference import EASY_WORK, MOST_WORK, check_size
from bayeszoo.analytic.solvers.integration import Axis, Budget, Integral, Shape, integrate
from bayeszoo.analytic.solvers.integration.importance import Sampled, by_importance
from bayeszoo.analytic.solvers.integration.problem import (
    CannotIntegrateError,
    OverBudgetError,
    Problem,
)
from bayeszoo.analytic.solvers.integration.proposal import Bent, Proposal, fitted
from bayeszoo.analytic.solvers.integration.quadrature import MOST_AXES
from bayeszoo.analytic.solvers.integration.search import survey
from bayeszoo.analytic.solvers.integration.sobol import SEED
from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.quantities import Array

_MOST_POINTS, _EASY_POINTS = 2e6, 3e5
_OUTPOSTS = 0.12  # their share of the proposal
_CHECKED = 64  # points at which the groups' integrals are done again
_ACCEPTABLE = 0.02
_MENDINGS = 3


class Searched:
    """A `LogJoint` that is not concave, integrated.

    Attributes
    ----------
    inner_error
        What the groups' integrals add to every error, in nats and in sd.
    """

    def __init__(self, landscape: Landscape, names: Sequence[str]) -> None:
        self.landscape, self.joint = landscape, (joint := landscape.joint)
        check_size(joint.width, 2 * joint.cost, landscape.advice)
        tails = _tails(joint, landscape.advice)
        places = landscape.peaks[0].place[joint.width :]
        self.axes = [Axis(name, -1, 1, tail=np.inf) for name in names] + [
            Axis(scale.name, t - 1, t + 1, scale.transform, tail=tail)
            for scale, t, tail in zip(joint.free, places, tails, strict=True)
        ]
        self.integral = self._integrated()
        self.inner_error = self._inner_error()
        if not self.inner_error < _ACCEPTABLE:
            raise DeclinedError(
                f"The groups' effects cannot be integrated out accurately. {landscape.advice}"
            )

    def _integrated(self) -> Integral:
        joint, landscape, advice = self.joint, self.landscape, self.landscape.advice
        rounding = joint.rounding_at(landscape.peaks[0].place)
        most = min(MOST_WORK / joint.cost, _MOST_POINTS)
        easy = min(EASY_WORK / joint.cost, _EASY_POINTS)
        if len(self.axes) <= MOST_AXES:
            with suppress(CannotIntegrateError):  # a lattice is only the quicker way
                return integrate(
                    joint,
                    self.axes,
                    peaks=landscape.peaks + landscape.outposts,
                    tolerance=1e-6,
                    acceptable=1e-3,
                    rounding=rounding,
                    budget=Budget(min(most, 3 * easy + 5000), ease=0.5),
                )
        problem = Problem(joint, self.axes, Budget(most, ease=easy / most), advice, rounding)
        seen = survey(problem, np.empty((0, len(self.axes))), landscape.peaks)
        if not seen.rounding <= _ACCEPTABLE:
            raise problem.declined("cannot be integrated accurately, because of rounding")
        pilot = Problem(joint, self.axes, Budget(max(easy, min(most / 3, 12_000))), advice)
        proposal = self._with_outposts(fitted(pilot, seen))
        try:
            return by_importance(problem, seen, proposal, 1e-6, _ACCEPTABLE, False)
        except OverBudgetError:
            raise
        except CannotIntegrateError:  # mending costs several runs, so only a failure gets it
            return by_importance(problem, seen, proposal, 2e-3, _ACCEPTABLE, False, _MENDINGS)

    def _with_outposts(self, proposal: Proposal) -> Proposal:
        """A scale's variance can rest on a far slope with too little mass for a pilot to see."""
        if not (outposts := self.landscape.outposts):
            return proposal
        shapes = (Shape(peak.place, peak.root, 0 * peak.place) for peak in outposts)
        masses = softmax([peak.log_mass / 2 for peak in outposts])
        shares = _OUTPOSTS * (masses + 1 / len(outposts)) / 2
        parts = (*proposal.parts, *map(Bent.wide, shapes))
        return Proposal(parts, np.append((1 - _OUTPOSTS) * proposal.shares, shares))

    def _inner_error(self) -> float:
        """The root mean square change of the log density when a far closer rule is used.

        Neither the log evidence nor, in sd, any mean can move by more.
        """
        if self.joint.intercepts is None:
            return 0.0
        points, likelihood = self.resampled(_CHECKED), self.joint.log_likelihood
        with np.errstate(all="ignore"):
            changes = likelihood(points, FINE) - likelihood(points)
        # So few points may miss the places where the rule only just meets its aim.
        return float(np.sqrt(np.mean(np.square(changes)))) + AIM

    def resampled(self, size: int) -> Array:
        """Equally likely points, the same in every run, that cost no further evaluations."""
        integral, rng = self.integral, np.random.default_rng(SEED)
        if not isinstance(integral, Sampled):
            return integral.draw(size, rng)
        order = np.argsort(integral.nodes[:, -1])
        cuts = np.searchsorted(np.cumsum(integral.weights[order]), (np.arange(size) + 0.5) / size)
        return integral.nodes[rng.permutation(order[cuts])]

    @cached_property
    def error(self) -> float:
        return self.integral.error_of_means(self._padded(self.joint.basis)) + self.inner_error

    @property
    def remarks(self) -> tuple[str, ...]:
        peaks = self.landscape.peaks
        count = sum(peak.log_mass > peaks[0].log_mass - MATTERS / 2 for peak in peaks)
        if count == 1:
            return ()
        return (
            f"The posterior has {count} peaks that matter, and the answer averages over them. A "
            "sampler may stay in one, and Laplace's approximation sees only the greatest.",
        )

    def of_weights(self, coefficients: Array) -> Tabulated:
        found = self.integral.along(self._padded(coefficients @ self.joint.basis))
        found = found.moved(float(coefficients @ self.joint.centre))
        found.error += self.inner_error
        return found

    @cached_property
    def of_scales(self) -> list[Tabulated]:
        found = [self.integral.marginal(i) for i in range(self.joint.width, len(self.axes))]
        for marginal in found:
            marginal.error += self.inner_error
        return found

    def _padded(self, directions: Array) -> Array:
        return np.concatenate(
            [directions, np.zeros((*directions.shape[:-1], len(self.joint.free)))], -1
        )


def _tails(joint: LogJoint, advice: str) -> list[float]:
    """The order from which each free scale has no moments.

    A weight with a flat prior is only held by the likelihood, which a scale can loosen without
    limit. So this declines where such a weight may have no variance.
    """
    rows, is_flat = joint.rows, joint.prior.is_flat
    is_held = np.logical_and(*rows.family.resists(rows.y, rows.trials))
    counts, flat = rows.counted(is_held * 1.0), int(is_flat.sum())
    columns = (rows.X @ np.linalg.inv(joint.basis))[:, is_flat]
    tails, loosest = [], math.inf
    for scale in joint.free:
        tail = scale.density.tail
        if scale.name == "alpha":
            loosest = min(loosest, counts.sum() + scale.density.rise - flat)
        elif scale.name != "nu":
            tail += counts.sum() - flat if scale.name == "sigma" else _groups(joint, columns)
            loosest = min(loosest, tail)
        tails.append(tail)
    if flat and rows.family == STUDENT_T:
        basis = np.linalg.qr(columns * np.sqrt(counts)[:, None])[0]
        nu = joint.scales[1]
        if (np.square(basis).sum(axis=1) / counts).max() > 1 - 1e-9:  # a weight rests on one row
            loosest = min(loosest, nu.prior.parameters[0] if nu.is_known else nu.floor)
    if flat and loosest <= 4:
        raise DeclinedError(
            "So few rows leave a weight with a flat prior too spread out to integrate, and "
            f"perhaps with no mean. {advice}"
        )
    return tails


def _groups(joint: LogJoint, flat_columns: Array) -> int:
    """The groups that hold tau down, less the flat weights that can move whole groups."""
    groups = joint.intercepts
    assert groups is not None
    scaled = flat_columns / np.maximum(np.linalg.norm(flat_columns, axis=0), 1e-300)
    within = scaled - groups.by_row(groups.sums(scaled.T) / groups.sizes).T
    rank = np.linalg.matrix_rank(within, tol=1e-9) if within.size else 0
    return int(groups.is_held.sum() - (within.shape[1] - rank))
