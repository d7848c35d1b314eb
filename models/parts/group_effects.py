"""Effects that vary by group, in PyMC.

tau_k ~ its own prior
rho   ~ LKJ(eta), within each set of correlated effects
u_g   ~ Normal(0, diag(tau) Corr(rho) diag(tau))
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy.special import betaln

from bayeszoo.models.parts.non_centring import NonCentredNormal
from bayeszoo.models.parts.scale_prior import scale_priors
from bayeszoo.specs.mixed import Varying

type Lower = list[list[Any]]
"""A small lower triangle, entry by entry, which compiles far sooner than a matrix operation."""


def group_effects(varying: Varying, *, centred: bool = True) -> pt.TensorVariable:
    """tau, rho and u, in the present model. Returns u, shaped (group, effect).

    Unless it is `centred`, samplers move standard normals in place of u.
    """
    tau, root = spreads(varying)
    if not varying.pairs:
        transform = None if centred else NonCentredNormal()
        dims = tuple(varying.u.coords)
        return pm.Normal(varying.u.key, 0.0, tau, dims=dims, default_transform=transform)
    size = len(varying.effects)
    if centred:
        dims = tuple(varying.u.coords)
        return pm.MvNormal(varying.u.key, np.zeros(size), chol=as_matrix(root), dims=dims)
    return moved_effects(varying, root, pt.zeros(size), as_matrix(root), pt.sum(_logs(root)))


def spreads(varying: Varying) -> tuple[pt.TensorVariable, Lower]:
    """tau and rho, in the present model. Returns tau, and the root of a group's covariance."""
    for variable in (*varying.spreads, varying.u):
        pm.modelcontext(None).add_coords({dim: list(x) for dim, x in variable.coords.items()})
    tau = scale_priors(varying.tau.key, varying.prior.taus, tuple(varying.tau.coords))
    size, rho, has_triple = len(varying.effects), None, max(map(len, varying.sets)) > 2
    if varying.pairs:
        transform = {"default_transform": Partials(varying)} if has_triple else {}
        rho = pm.Uniform(varying.rho.key, -1, 1, dims=tuple(varying.rho.coords), **transform)
    root = _correlation_root(varying, rho)
    eta = varying.prior.eta
    if varying.pairs and (has_triple or eta != 1):  # LKJ, over the uniform density of rho so far
        constant = len(varying.pairs) * math.log(2) - sum(_log_volume(s, eta) for s in varying.sets)
        pm.Potential(f"{varying.rho.key}_prior", 2 * (eta - 1) * pt.sum(_logs(root)) + constant)
    return tau, [[tau[i] * root[i][j] for j in range(i + 1)] for i in range(size)]


def moved_effects(
    varying: Varying, root: Lower, centre: Any, axes: Any, log_volume: Any
) -> pt.TensorVariable:
    """u under its prior, which samplers move as `centre + axes @ z`, group by group."""
    size = len(root)

    def prior(*inputs: Any) -> pt.TensorVariable:
        return pm.MvNormal.dist(np.zeros(size), chol=inputs[-2], size=inputs[-1])

    def log_prior(u: Any, *inputs: Any) -> pt.TensorVariable:
        lower = [[inputs[-1][i, j] for j in range(i + 1)] for i in range(size)]
        scores = solve_lower(lower, [u[..., i] for i in range(size)])
        squares = sum(score**2 for score in scores) + size * math.log(2 * math.pi)
        return -squares / 2 - pt.sum(_logs(lower))

    count = len(varying.groups)
    axes = pt.broadcast_to(axes, (count, size, size))
    return pm.CustomDist(
        varying.u.key,
        pt.broadcast_to(centre, (count, size)),
        axes,
        pt.broadcast_to(log_volume, (count,)),
        as_matrix(root),
        dist=prior,
        logp=log_prior,
        support_point=lambda _u, _size, centre, *_: centre,
        signature="(e),(e,e),(),(e,e)->(e)",
        default_transform=Affine(),
        dims=tuple(varying.u.coords),
    )


class Affine(Transform):
    """value = centre + axes @ z, where those and log det(axes) are the variable's first inputs."""

    name = "z"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> pt.TensorVariable:
        _size, centre, axes, *_ = inputs
        return pt.linalg.solve(axes, value - centre, b_ndim=1)

    def backward(self, z: Any, *inputs: Any) -> pt.TensorVariable:
        _size, centre, axes, *_ = inputs
        return centre + pt.sum(axes * z[..., None, :], axis=-1)

    def log_jac_det(self, z: Any, *inputs: Any) -> pt.TensorVariable:
        _size, _centre, _axes, log_volume, *_ = inputs
        return log_volume + pt.zeros(z.shape[:-1])


class Partials(Transform):
    """Correlations from partial correlations, tanh(z), which keep the matrix positive definite."""

    name = "partial"
    ndim_supp = 1

    def __init__(self, varying: Varying) -> None:
        self.varying = varying

    def forward(self, rho: Any, *inputs: Any) -> pt.TensorVariable:
        root, partials = _correlation_root(self.varying, rho), []
        for j, i in self.varying.pairs:
            partials.append(root[i][j] / pt.sqrt(sum(entry**2 for entry in root[i][j:])))
        return pt.arctanh(pt.stack(partials))

    def backward(self, z: Any, *inputs: Any) -> pt.TensorVariable:
        root = self._root(z)[0]
        products = (zip(root[i], root[j], strict=False) for j, i in self.varying.pairs)
        return pt.stack([sum(a * b for a, b in pairs) for pairs in products])

    def log_jac_det(self, z: Any, *inputs: Any) -> pt.TensorVariable:
        root, lefts = self._root(z)
        pairs = enumerate(self.varying.pairs)
        return sum(pt.log(root[j][j] * lefts[k] / pt.cosh(z[k]) ** 2) for k, (j, _) in pairs)

    def _root(self, z: Any) -> tuple[Lower, list[Any]]:
        """Also the length that was left of its row for each pair's entry."""
        root, lefts = _identity(len(self.varying.effects)), []
        for k, (j, i) in enumerate(self.varying.pairs):
            lefts.append(root[i][i])
            root[i][j], root[i][i] = lefts[-1] * pt.tanh(z[k]), lefts[-1] / pt.cosh(z[k])
        return root, lefts


def cholesky(matrix: Lower) -> Lower:
    root: Lower = []
    for row in matrix:
        before = solve_lower(root, row[:-1])
        root.append([*before, pt.sqrt(row[-1] - sum(entry**2 for entry in before))])
    return root


def solve_lower(lower: Lower, vector: Sequence[Any]) -> list[Any]:
    solved: list[Any] = []
    for row, value in zip(lower, vector, strict=True):
        solved.append((value - sum(a * x for a, x in zip(row, solved, strict=False))) / row[-1])
    return solved


def as_matrix(lower: Lower) -> pt.TensorVariable:
    return pt.stack([pt.stack([*row, *[0.0] * (len(lower) - len(row))]) for row in lower])


def _identity(size: int) -> Lower:
    return [[np.float64(i == j) for j in range(i + 1)] for i in range(size)]


def _correlation_root(varying: Varying, rho: Any) -> Lower:
    matrix = _identity(len(varying.effects))
    for k, (j, i) in enumerate(varying.pairs):
        matrix[i][j] = rho[k]
    return cholesky(matrix) if varying.pairs else matrix


def _logs(lower: Lower) -> list[Any]:
    return [pt.log(row[-1]) for row in lower]


def _log_volume(effects: Sequence[int], eta: float) -> float:
    """The integral of det ** (eta - 1) over correlation matrices (Lewandowski et al. 2009)."""
    size = len(effects)
    shapes = [(size - k, eta + (size - 1 - k) / 2) for k in range(1, size)]
    return sum(count * ((2 * b - 1) * math.log(2) + betaln(b, b)) for count, b in shapes)
