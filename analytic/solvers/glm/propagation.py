"""A first guess at a log-concave posterior's mean, covariance and skew, by expectation propagation.

It only shapes the grid and the proposal, so its own error never reaches an answer.
"""

import numpy as np

from bayeszoo.analytic.solvers.glm.joint import LogJoint
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.analytic.solvers.integration import Shape
from bayeszoo.core.quantities import Array

_MOST_SWEEPS = 100
_SETTLED = 0.01  # posterior sd
_NODES = np.linspace(-7, 7, 41)
_ROWS_AT_ONCE = 4096


def propagate(log_joint: LogJoint) -> Shape:
    """Each row's likelihood is replaced by the normal that leaves its eta the same moments."""
    rows = log_joint.rows
    Z, offsets = rows.X, rows.eta(np.zeros(log_joint.width))
    prior = log_joint.prior
    prior_root = log_joint.basis / prior.sd[:, None]
    prior_pull = ((prior.mean - log_joint.centre) / prior.sd) @ prior_root
    # These stand-ins give Laplace's approximation, which is where the sweeps start.
    _, pulls, precisions = rows.expansion(offsets)
    mean, root = np.zeros(log_joint.width), np.eye(log_joint.width)
    for sweep in range(_MOST_SWEEPS):
        white = Z @ root
        centres, sds = Z @ mean, np.maximum(np.linalg.norm(white, axis=1), 1e-100)
        held = np.maximum(1 - precisions * sds**2, 0.0)
        lean = (pulls - precisions * centres) * sds
        shift, variance, third = _tilted(offsets + centres, sds, rows, held, lean)
        new_precisions = np.maximum(1 / variance - held, 0) / sds**2
        new_pulls = (
            shift * (new_precisions * sds**2 + held) + lean
        ) / sds + new_precisions * centres
        pace = 0.6 if sweep < 20 else 0.2
        precisions += pace * (new_precisions - precisions)
        pulls += pace * (new_pulls - pulls)
        precision = (Z.T * precisions) @ Z + prior_root.T @ prior_root
        try:
            factor = np.linalg.cholesky(precision)
        except np.linalg.LinAlgError:
            break
        new_root = np.linalg.inv(factor).T
        new_mean = new_root @ ((pulls @ Z + prior_pull) @ new_root)
        stretch = np.abs(np.linalg.norm(factor.T @ root, axis=0) - 1).max()
        moved = max(np.linalg.norm((new_mean - mean) @ factor), stretch)
        mean, root = new_mean, new_root
        if moved < _SETTLED:
            break
    turn, skewness = _skewed_axes(Z @ root / sds[:, None], third)
    return Shape(mean, root @ turn, skewness)


def _tilted(eta: Array, sds: Array, rows: Rows, held: Array, lean: Array) -> Array:
    """Mean, variance and third moment of each row's standard score, with its true likelihood in."""
    moments = np.empty((3, len(sds)))
    for start in range(0, len(sds), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        some, at = rows[part], eta[part] + sds[part] * _NODES[:, None]
        with np.errstate(over="ignore"):
            logs = np.maximum(some.counted(some.family.kernel(some.y, some.trials, at)).T, -1e300)
        logs -= held[part, None] * _NODES**2 / 2 + lean[part, None] * _NODES
        heights = np.exp(logs - logs.max(axis=1, keepdims=True))
        total, *sums = (heights @ np.vander(_NODES, 4, increasing=True)).T
        first, second, third = sums / total
        variance = np.maximum(second - first**2, 0.05)
        moments[:, part] = first, variance, third - 3 * first * second + 2 * first**3
    return moments


def _skewed_axes(directions: Array, third: Array) -> tuple[Array, Array]:
    """Turn the axes towards the most skewed directions, as independent component analysis does."""
    turn = np.eye(directions.shape[1])
    for _ in range(int(np.clip(2e7 / directions.size, 1, 30))):
        pull = directions.T @ (third[:, None] * np.square(directions @ turn))
        left, _, right = np.linalg.svd(pull * np.diag(turn.T @ pull) + 1e-3 * turn)
        turn = left @ right
    along = directions @ turn
    return turn, third @ (along * along * along)
