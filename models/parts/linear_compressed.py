"""Linear regression in PyMC, in a form whose cost does not grow with the rows.

It has the free variables and the log density of `linear.py`, with two changes:

- The likelihood needs only n and the sum of squared residuals, which a few `rows` with the same
  sums of squares and products as the data give just as well.
- Samplers move `w` through a transform that takes out its correlations and its units. Like any
  transform, it changes how fast they go and not what they converge to.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.models.linear import mean_and_sd
from bayeszoo.models.parts.scale_prior import scale_prior


def compressed_model(
    rows: Array, n: float, names: Sequence[str], priors: Sequence[Prior], noise: Prior
) -> pm.Model:
    """The model for `n` observations that `rows`, laid out as [X, y], stand in for."""
    flat = np.array([prior.family == "flat" for prior in priors])

    def prior(*inputs: Any) -> pt.TensorVariable:
        *_, mean, sd, size = inputs
        return pm.Flat.dist(size=size) if flat.any() else pm.Normal.dist(mean, sd, size=size)

    def log_prior(w: Any, *inputs: Any) -> pt.TensorVariable:
        return pt.where(flat, 0.0, pm.logp(pm.Normal.dist(*inputs[-2:]), w))

    with pm.Model(coords={"term": list(names)}) as model:
        sigma = scale_prior("sigma", noise)
        w = pm.CustomDist(
            "w",
            sigma,
            *(pm.Data(name, values) for name, values in _axes(rows, n, priors, noise).items()),
            *mean_and_sd(priors, sigma),
            dist=prior,
            logp=log_prior,
            support_point=lambda _, *inputs: Whitening().backward(0.0, *inputs),
            default_transform=Whitening(),
            dims="term",
        )
        data = pm.Data("rows", rows)
        squares = pt.sum(((data[:, -1] - data[:, :-1] @ w) / sigma) ** 2)
        log_scale = pt.log(sigma) + math.log(2 * math.pi) / 2
        pm.Potential("y", -pm.Data("n", np.float64(n)) * log_scale - squares / 2)
    return model


class Whitening(Transform):
    """w = axes @ (centre + spread * z), where the centre and the spread follow sigma.

    Its numbers come as the variable's own inputs, so they survive when PyMC copies the model.
    """

    name = "whitened"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> pt.TensorVariable:
        _, inverse, centre, spread = self._unpack(*inputs)
        return (value @ inverse.T - centre) / spread

    def backward(self, value: Any, *inputs: Any) -> pt.TensorVariable:
        axes, _, centre, spread = self._unpack(*inputs)
        return (centre + spread * value) @ axes.T

    def log_jac_det(self, value: Any, *inputs: Any) -> pt.TensorVariable:
        _size, _sigma, _axes, _inverse, _pulls, log_volume, *_ = inputs
        return log_volume + pt.sum(pt.log(self._unpack(*inputs)[-1]))

    @staticmethod
    def _unpack(_size: Any, sigma: Any, axes: Any, inverse: Any, pulls: Any, *_: Any) -> Any:
        precision = pulls[0] / sigma**2 + pulls[1]
        return axes, inverse, (pulls[2] / sigma**2 + pulls[3]) / precision, precision**-0.5


def _axes(rows: Array, n: float, priors: Sequence[Prior], noise: Prior) -> dict[str, Any]:
    """Directions along which the weights are uncorrelated at every sigma, and what pulls on each.

    A prior is a row of data too: one that sigma scales if it is conjugate, and a fixed one if not.
    """
    family = np.array([prior.family for prior in priors])
    mean, scale = np.array([prior.parameters or (0.0, 1.0) for prior in priors]).T
    prior_rows = np.column_stack([np.diag(1 / scale), mean / scale])
    scaled = np.vstack([rows, prior_rows[family == "conjugate"]])
    fixed = prior_rows[family == "normal"]
    typical = noise.parameters[0] if noise.family == "known" else _rough_sigma(scaled, n)
    q, r = np.linalg.qr(np.vstack([scaled / typical, fixed])[:, :-1])
    rotation = np.linalg.svd(q[: len(scaled)], full_matrices=False)[2]
    by_data, by_prior = np.split(q @ rotation.T, [len(scaled)])
    by_data = by_data * typical
    pulls = [np.sum(by_data**2, axis=0), np.sum(by_prior**2, axis=0)]
    return {
        "axes": np.linalg.solve(r, rotation.T),
        "inverse_axes": rotation @ r,
        "pulls": np.array([*pulls, scaled[:, -1] @ by_data, fixed[:, -1] @ by_prior]),
        "log_volume": -np.log(abs(np.diag(r))).sum(),
    }


def _rough_sigma(rows: Array, n: float) -> float:
    residual, total = abs(np.linalg.qr(rows, mode="r")[-1, -1]), np.linalg.norm(rows[:, -1])
    return float(residual if residual > 1e-13 * total else total or 1.0) / math.sqrt(n)
