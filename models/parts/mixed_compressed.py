"""The mixed model in PyMC, in a form that is well posed, and whose cost follows the groups.

It has the free variables and the log density of `mixed.py`, with two changes:

- A few rows with the same sums of squares and products stand in for the data.
- Samplers move each group's effects as scores about where its own rows and the prior put them.
  That is the centred form for a group with much data, and the non-centred for one with little.
  Like any transform, it changes how fast they go and not what they converge to.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.linear import weights_prior
from bayeszoo.models.parts import group_effects
from bayeszoo.models.parts.group_effects import Lower, cholesky, solve_lower
from bayeszoo.models.parts.scale_prior import scale_prior
from bayeszoo.models.parts.whitening import FixedWhitening
from bayeszoo.specs.mixed import Varying

type Grouping = tuple[Varying, Array, Array]

_MOST_WRITTEN_OUT = 4  # effects of a group: more would take long to compile


def compressed_mixed_model(
    rows: Array,
    within: Array,
    n: float,
    names: Sequence[str],
    priors: Sequence[Prior],
    noise: Prior,
    groupings: Sequence[Grouping],
) -> pm.Model:
    """`rows` of [X, y] have groups and effects, and the rows `within` have none."""
    with pm.Model(coords={"term": list(names)}) as model:
        sigma = scale_prior("sigma", noise)
        w = weights_prior(priors, sigma, _whitening(rows, within, n, priors, groupings))
        left, rest = (
            x[:, -1] - x[:, :-1] @ w for x in map(pm.Data, ("rows", "within"), (rows, within))
        )
        left = scored_effects(groupings, left, sigma**2)[1]
        squares = (pt.sum(left**2) + pt.sum(rest**2)) / sigma**2
        log_scale = pt.log(sigma) + math.log(2 * math.pi) / 2
        pm.Potential("y", -pm.Data("n", np.float64(n)) * log_scale - squares / 2)
    return model


def scored_effects(groupings: Sequence[Grouping], left: Any, noise: Any) -> tuple[list[Any], Any]:
    """Each grouping's u, and what they leave of residuals whose noise has this variance."""
    ordered = sorted(groupings, key=lambda each: len(each[0].groups))
    spreads = [group_effects.spreads(varying) for varying, _, _ in ordered]
    effects = {}
    for k, (varying, group, Z) in enumerate(ordered):
        # To a coarse grouping, the effects of a finer one are more noise.
        later = zip(ordered[k + 1 :], spreads[k + 1 :], strict=True)
        variance = noise + sum(tau**2 @ _crowding(ordered[k], other) for other, (tau, _) in later)
        u = effects[varying.name] = _effects(ordered[k], spreads[k][1], left, variance)
        left = left - (u[group] * Z).sum(axis=1)
    return [effects[varying.name] for varying, _, _ in groupings], left


def _effects(grouping: Grouping, root: Lower, left: Any, variance: Any) -> pt.TensorVariable:
    varying, group, Z = grouping
    size, count = len(root), len(varying.groups)
    log_volume = sum(pt.log(row[-1]) for row in root)
    if size > _MOST_WRITTEN_OUT:
        matrix = group_effects.as_matrix(root)
        return group_effects.moved_effects(varying, root, pt.zeros(size), matrix, log_volume)
    grams = [[np.bincount(group, a * b, count) for b in Z.T] for a in Z.T]

    def seen(i: int, j: int) -> Any:
        pairs = ((a, b) for a in range(i, size) for b in range(j, size))
        return sum(root[a][i] * root[b][j] * grams[a][b] for a, b in pairs) / variance

    firmness = cholesky([[seen(i, j) + float(i == j) for j in range(i + 1)] for i in range(size)])
    axes = [solve_lower(firmness, [*row, *[0.0] * (size - len(row))]) for row in root]
    pulls = [pt.zeros(count)[group].inc(z * left) / variance for z in Z.T]
    scores = [sum(axes[i][j] * pulls[i] for i in range(size)) for j in range(size)]
    centre = [sum(a * score for a, score in zip(row, scores, strict=True)) for row in axes]
    return group_effects.moved_effects(
        varying,
        root,
        pt.stack(centre, axis=-1),
        pt.stack([pt.stack(row, axis=-1) for row in axes], axis=-2),
        log_volume - sum(pt.log(row[-1]) for row in firmness),
    )


def _crowding(coarse: Grouping, fine: Grouping) -> Array:
    """For each effect of the finer grouping, about how many of a coarse group's rows share it."""
    cell = np.unique(np.column_stack([coarse[1], fine[1]]), return_inverse=True, axis=0)[1].ravel()
    own = coarse[2][:, 0]
    shared = [np.square(np.bincount(cell, own * z)).sum() for z in fine[2].T]
    return np.array(shared) / (np.square(own).sum() or 1.0)


def _whitening(
    rows: Array, within: Array, n: float, priors: Sequence[Prior], groupings: Sequence[Grouping]
) -> FixedWhitening:
    """From least squares in which a group's mean counts as about one row, however many it has."""
    both = np.vstack([rows, within])
    fitted = np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
    sd = np.linalg.norm(both[:, -1] - both[:, :-1] @ fitted) / math.sqrt(n) or 1.0
    sizes = np.zeros(len(rows))
    for _, group, Z in groupings:
        shares = np.square(Z) @ (n / np.maximum(np.square(Z).sum(axis=0), 1e-300)) / Z.shape[1]
        sizes += np.bincount(group, shares)[group] if len(groupings) > 1 else shares
    mean, scale = np.array([prior.parameters or (0.0, math.inf) for prior in priors]).T
    scale = scale * [sd if prior.family == "conjugate" else 1.0 for prior in priors]
    shrunk = np.vstack([rows / np.sqrt(1 + sizes)[:, None], within]) / sd
    prior_rows = np.column_stack([np.diag(1 / scale), mean / scale])
    triangle = np.linalg.qr(np.vstack([shrunk, prior_rows]), mode="r")[: len(priors)]
    axes = np.linalg.inv(triangle[:, :-1])
    return FixedWhitening(axes @ triangle[:, -1], axes)
