"""A rough fit with any group terms, by penalised least squares on working outcomes.

It only chooses the coordinates in which samplers move, so its own error never reaches an answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayeszoo.analytic.solvers.glm.families import STUDENT_T
from bayeszoo.analytic.solvers.glm.likelihood import NormalPrior, Rows
from bayeszoo.analytic.solvers.glm.mode import Mode
from bayeszoo.analytic.solvers.glm.scales import Scale
from bayeszoo.core.quantities import Array

_SWEEPS = 20
_TRIED = np.array([-1.5, -0.5, -0.15, 0, 0.15, 0.5, 1.5])  # steps of a shape's logarithm


@dataclass(frozen=True, eq=False)
class Rough:
    """The weights are about `centre + axes @ z`, for standard normal z.

    Each row's likelihood is about that of a normal `outcomes`, less any offset, of this precision.
    """

    centre: Array
    axes: Array
    outcomes: Array
    precisions: Array


@np.errstate(all="ignore")
def rough_fit(
    rows: Rows,
    prior: NormalPrior,
    start: Mode,
    shapes: Sequence[Scale],
    effects: Sequence[tuple[Array, Array, Scale]],
) -> Rough:
    """Each of `effects` has every row's group, what the row multiplies the effect by, and tau."""
    width, fixed, root = rows.width, rows.eta(start.w), start.spread / prior.sd[:, None]
    blocks = [sparse.csc_array((z, (np.arange(len(z)), group))) for group, z, _ in effects]
    A = sparse.hstack([sparse.csc_array(rows.matrix() @ start.spread), *blocks], format="csc")
    which = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]).astype(int)
    pull = np.r_[(prior.mean - start.w) / prior.sd @ root, np.zeros(len(which))]
    typical = np.exp([tau.quantile(0.5) for _, _, tau in effects])
    t = np.array([0.0 if scale.is_known else scale.quantile(0.5) for scale in shapes])
    x, taus = np.zeros(A.shape[1]), typical
    for _ in range(_SWEEPS):
        eta = fixed + A @ x
        t = _better(rows, eta, shapes, t)
        slopes, precisions = _working(rows, eta, _values(shapes, t))
        penalty = sparse.block_diag([root.T @ root, sparse.diags_array(taus[which] ** -2)])
        bends = (A.T @ sparse.diags_array(precisions) @ A + penalty).tocsc()
        factor = splu(bends, "MMD_AT_PLUS_A", 0.0)
        step = factor.solve(A.T @ slopes + pull - penalty @ x)
        x = x + step / max(rows.family.is_discrete * abs(A @ step).max() / 2, 1)
        # EM for each tau, with one imagined group to keep it from 0 and from running off.
        squares = np.bincount(which, x[width:] ** 2 + 1 / bends.diagonal()[width:], len(taus))
        imagined = np.minimum(taus, typical) ** 2
        taus = np.sqrt((squares + imagined) / (np.bincount(which, minlength=len(taus)) + 1))
    covariance = factor.solve(np.eye(len(x), width))[:width]
    values, vectors = np.linalg.eigh(covariance)
    axes = start.spread @ (vectors * np.sqrt(np.maximum(values, 1e-14 * values[-1])))
    outcomes = eta - rows.eta(0 * start.w) + slopes / precisions
    return Rough(start.w + start.spread @ x[:width], axes, outcomes, precisions)


def _values(shapes: Sequence[Scale], t: Array) -> list[float]:
    pairs = zip(shapes, np.exp(t), strict=True)
    return [scale.prior.parameters[0] if scale.is_known else scale.floor + x for scale, x in pairs]


def _better(rows: Rows, eta: Array, shapes: Sequence[Scale], t: Array) -> Array:
    for i, scale in enumerate(shapes):
        if not scale.is_known:
            tried = t + np.outer(_TRIED, np.eye(len(t))[i])
            heights = [
                rows.counted(rows.log_densities(eta, *_values(shapes, x))).sum() for x in tried
            ]
            # Counting out the weights keeps sigma from 0, as in the marginal posterior.
            tilt = 1 + rows.width * (scale.name == "sigma")
            heights += scale.log_prior(tried[:, i]) + tilt * tried[:, i]
            t = tried[np.argmax(np.nan_to_num(heights, nan=-np.inf))]
    return t


def _working(rows: Rows, eta: Array, shapes: Sequence[float]) -> tuple[Array, Array]:
    """Each row's slope, and a positive curvature."""
    _, slopes, bends = rows.expansion(eta, *shapes)
    if rows.family == STUDENT_T:
        bends = rows.counted(STUDENT_T.firmness(rows.y - eta, *shapes))
    return slopes, np.maximum(bends, 1e-12 * bends.max() + 1e-250)
