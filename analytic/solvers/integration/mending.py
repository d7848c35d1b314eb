"""A proposal that has failed, with further parts where its weights were greatest.

This is incremental mixture importance sampling (Raftery and Bao 2010). It reaches into the necks
of funnels and along bent ridges, which hold too little of the mass for a fit to notice them.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from bayeszoo.analytic.solvers.integration.proposal import Bent, Proposal, Shape
from bayeszoo.core.quantities import Array

_NEW_PARTS = 8
_KEPT = 3000  # of the heaviest points, and as many of the rest
_NEIGHBOURS = 12  # for each axis


def mended(proposal: Proposal, v: Array, log_target: Array, log_tilts: Array) -> Proposal:
    """From its own points. `log_tilts` raise those on which a moment rests."""
    log_target = np.fmax(log_target, -np.inf) + log_tilts
    log_weights = log_target - proposal.log_density(v)
    order, step = np.argsort(-log_weights, kind="stable"), max(len(v) // _KEPT - 1, 1)
    kept = np.append(order[:_KEPT], order[_KEPT::step])
    log_weights = log_weights[kept] + np.log(step) * (np.arange(len(kept)) >= _KEPT)
    v, log_target = v[kept], log_target[kept]
    parts, shares = list(proposal.parts), proposal.shares
    densities = np.array([part.log_density(v) for part in parts])
    for _ in range(_NEW_PARTS):
        terms = np.log(shares)[:, None] + densities
        ratios = log_target - logsumexp(terms, axis=0)
        worst = int(ratios.argmax())
        heavy = np.argsort(-ratios, kind="stable")[: _KEPT // 4]
        parts.append(_around(v[worst], v[heavy], parts[int(terms[:, worst].argmax())]))
        densities = np.vstack([densities, parts[-1].log_density(v)])
        shares = _evenest(np.append(0.95 * shares, 0.05), densities, log_target + log_weights)
    return Proposal(tuple(parts), shares)


def _around(point: Array, heavy: Array, nearest: Bent) -> Bent:
    """A part that covers a point and the heavy points near it."""
    size, axes = len(point), nearest.axes * nearest.tails
    for _ in range(3):  # who is near depends on the shape
        white = np.linalg.solve(axes, (heavy - point).T).T
        near = white[np.argsort(np.square(white).sum(axis=1))[: _NEIGHBOURS * size]]
        mean = near.mean(axis=0) / 2
        covariance = (near - mean).T @ (near - mean) / len(near) + 1e-3 * np.eye(size)
        centre, axes = point + axes @ mean, axes @ np.linalg.cholesky(covariance)
    return Bent.of(Shape(centre, axes, np.zeros(size)), 0, 0.1, 1.1, 8)


def _evenest(shares: Array, log_densities: Array, log_costs: Array) -> Array:
    """Towards the shares at which the weights vary least, with some left to every part."""
    top = log_densities.max(axis=0)
    densities, costs = np.exp(log_densities - top), softmax(log_costs - top)
    for _ in range(6):
        shares = shares * np.sqrt(densities @ (costs / np.square(shares @ densities)))
        shares = 0.95 * shares / shares.sum() + 0.05 / len(shares)
    return shares
