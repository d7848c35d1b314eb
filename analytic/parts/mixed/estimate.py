"""A mixed model's maximum likelihood, with the group effects integrated out."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from bayeszoo.analytic.parts.mixed.effects import Effects
from bayeszoo.analytic.parts.mixed.question import MixedRegression
from bayeszoo.analytic.parts.mixed.scales import Scales
from bayeszoo.analytic.parts.mixed.weights import Rough, Weights, within_fit
from bayeszoo.analytic.solvers.gaussian.statistics import triangle_of
from bayeszoo.analytic.solvers.gaussian.weights import LOG_ROOT_2PI, LeastSquares, dependence
from bayeszoo.analytic.solvers.integration import Axis
from bayeszoo.analytic.solvers.integration.climbing import climb, polished, triangular
from bayeszoo.core.errors import listing
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.specs.mixed import Varying

_SINGULAR = 1e-4  # of sigma, as in lme4
_UNBOUNDED = "There is no MLE: the effects can fit every row, so the data cannot tell the noise."


@dataclass(frozen=True, eq=False)
class Maximum:
    """`spread @ spread.T` is the weights' covariance at the estimate's scales."""

    estimate: Estimate
    log_likelihood: float = math.nan
    spread: Array | None = None


class Profile:
    """The likelihood at its best weights and sigma, as a function of a root's free entries.

    Those are of any sign, so that a spread of 0 is no edge, and are taken for whitened columns.
    """

    def __init__(self, regression: MixedRegression) -> None:
        self.regression, self.rough, cells = regression, Rough.of(regression), regression.cells
        self.weights = Weights(regression, [Prior("flat")] * len(regression.names), self.rough)
        self.known = regression.noise.parameters[0] if regression.noise.family == "known" else None
        parts = (cells.Z[:, each] / math.sqrt(cells.n) for each in regression.layout.sets)
        self.whitening = block_diag(*(_whitening(part) for part in parts))
        self.rows, self.columns = np.transpose(regression.layout.entries)

    def free(self, points: Array) -> Array:
        """Shaped (point, effect, effect)."""
        free = np.zeros((len(points), *self.whitening.shape))
        free[:, self.rows, self.columns] = np.sinh(points)
        return free

    def roots(self, free: Array) -> Array:
        roots = np.zeros(free.shape)
        for each in self.regression.layout.sets:
            run = slice(each[0], each[-1] + 1)
            roots[:, run, run] = triangular(self.whitening[run, run] @ free[:, run, run])
        return roots.transpose(1, 2, 0)

    @np.errstate(all="ignore")
    def at(self, roots: Array) -> tuple[Array, Array]:
        """The log likelihood, and the log of the best sigma."""
        n, unit = self.regression.cells.n, math.log(self.known or self.rough.noise)
        given = self.weights.given(roots, np.full(roots.shape[2], unit))
        stretch = 0 * given.misfit if self.known else np.log(given.misfit / n) / 2
        misfit = given.misfit if self.known else n
        heights = -n * (LOG_ROOT_2PI + unit + stretch) - (given.log_determinant + misfit) / 2
        is_seen = given.rounding * np.exp(-2 * stretch) < 1e-3
        return np.where(is_seen, heights, np.nan), unit + stretch

    @np.errstate(all="ignore")
    def __call__(self, points: Array) -> Array:
        parts = (points[some].clip(-40, 40) for some in self.weights.batches(len(points)))
        return np.concatenate([self.at(self.roots(self.free(part)))[0] for part in parts])

    def starts(self) -> Array:
        """The likelihood can have a peak inside and another at a spread of 0."""
        is_diagonal = self.rows == self.columns
        usual = np.arcsinh(self.rough.total / self.rough.noise / 2) * is_diagonal
        if self.weights.shared_nanoseconds > 2e6:
            return usual[None]
        rng = np.random.default_rng(0)
        sizes = np.exp(rng.uniform(-3, 1.5, (4 + 2 * len(usual), len(usual))))
        others = sizes * np.where(is_diagonal, usual, rng.normal(size=sizes.shape) / 2)
        return np.vstack([usual, usual / 30, 3 * usual, others])


def maximum_likelihood(regression: MixedRegression) -> Maximum:
    cells, scales = regression.cells, Scales(regression)
    if len((plain := LeastSquares(np.vstack([cells.within, cells.Xy]))).dependent):
        cause = dependence([regression.names[int(j)] for j in plain.dependent])
        return Maximum(Estimate(None, f"There is no single MLE: {cause}."))
    is_one = len(regression.groupings) == 1
    if scales.has_sigma and not (
        plain.residual and (within_fit(regression).residual or not is_one)
    ):
        return Maximum(Estimate(None, _UNBOUNDED))
    profile = Profile(regression)
    axes = [Axis("", -0.5, 0.5)] * len(profile.rows)
    if not (peaks := climb(profile, profile.starts(), axes)):
        return Maximum(Estimate(None, "No MLE is given: rounding hides the likelihood."))
    top = polished(profile, peaks[0])
    if not profile(1.2 * top.place[None])[0] < top.height + 1e-6:
        return Maximum(Estimate(None, _UNBOUNDED))

    (free,), lost = profile.free(top.place[None]), []
    for each in regression.layout.sets:  # take out the directions that have all but no spread
        run = slice(each[0], each[-1] + 1)
        left, sizes, _ = np.linalg.svd(free[run, run])
        free[run, run] = left * np.where(sizes < _SINGULAR, 0.0, sizes)
        lost += [each] * bool(sizes.min() < _SINGULAR)
    roots = profile.roots(free[None])
    (height,), log_sigma = profile.at(roots)
    weights, effects = profile.weights, Effects(regression, profile.weights)
    v = effects.draw_weights(roots, log_sigma, np.zeros((weights.size, 1)))
    covariance = roots[..., 0] @ roots[..., 0].T * math.exp(2 * log_sigma[0])
    taus = np.sqrt(np.diag(covariance))
    with np.errstate(invalid="ignore"):
        rhos = np.array([covariance[i, j] / taus[i] / taus[j] for j, i in scales.pairs]).clip(-1, 1)
    point = {
        "w": weights.origin + weights.basis @ v[:, 0],
        **scales.by_grouping(taus, rhos),
        **({"sigma": np.exp(log_sigma[0])} if scales.has_sigma else {}),
        **regression.by_grouping(effects.draw_effects(roots, log_sigma, v, None)[0]),
    }
    factor = weights.given(roots, log_sigma).factor
    spread = weights.basis @ factor.colour(np.eye(weights.size)[..., None])[..., 0]
    note = _singular(scales, lost, taus) if lost else None
    if tangled := _tangled(profile):
        unknown = [variable for each in tangled for variable in (*each.spreads, each.u)]
        point |= {variable.key: np.full(variable.shape, np.nan) for variable in unknown}
        note = (
            f"The spreads of {listing(each.name for each in tangled)} have no single MLE: several "
            "values fit any outcomes equally well, and only the priors tell them apart. Does a "
            "slope's column never change within a group, or do two terms have the same groups?"
        )
    return Maximum(Estimate(point, note, bool(lost)), float(height), spread)


def _tangled(profile: Profile) -> list[Varying]:
    """The groupings whose variances and covariances can change and leave that of y as it is.

    Each adds a matrix to y's covariance. A few random vectors show whether those are independent.
    """
    regression, count = profile.regression, len(profile.rows)
    cells, owners = regression.cells, regression.layout.owners
    Z, needed = cells.Z @ profile.whitening, 1 + 20 * count // len(cells.Z)
    probes = np.random.default_rng(0).normal(size=(needed, len(Z)))

    def added(i: int, j: int) -> Array:
        at = cells.places[owners[i]]
        return np.concatenate([Z[:, i] * np.bincount(at, Z[:, j] * r)[at] for r in probes])

    parts = np.column_stack([added(i, j) + added(j, i) for i, j in regression.layout.entries])
    _, sizes, directions = np.linalg.svd(
        triangle_of(parts / np.linalg.norm(parts, axis=0).clip(1e-9))
    )
    is_free = (abs(directions[sizes < 1e-9]) > 1e-6).any(axis=0)
    return [regression.groupings[k] for k in sorted({owners[i] for i in profile.rows[is_free]})]


def _whitening(columns: Array) -> Array:
    """Or, where they are collinear, only their scaling."""
    triangle = triangle_of(columns)
    sizes = np.where(triangle.any(axis=0), np.hypot.reduce(triangle, axis=0), 1.0)
    is_whole = (abs(np.diag(triangle)) > 1e-9 * sizes).all()
    return np.linalg.inv(triangle) if is_whole else np.diag(1 / sizes)


def _singular(scales: Scales, sets: list[tuple[int, ...]], taus: Array) -> str:
    names = scales.names[scales.taus]
    faults = [f"{names[j]} is 0" for each in sets for j in each if not taus[j]]
    owners = (scales.regression.layout.owners[each[0]] for each in sets if taus[[*each]].all())
    groupings = dict.fromkeys(scales.regression.groupings[owner].name for owner in owners)
    faults += [f"the effects of {name} are perfectly correlated" for name in groupings]
    return (
        f"The MLE lies on an edge, which lme4 calls singular: {listing(faults)}. The posterior "
        "allows for that edge and for all else, and needs no change to the model."
    )
