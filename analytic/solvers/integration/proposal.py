"""Skewed, heavy-tailed densities to draw from, and their fit to a posterior."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, gammaln, logsumexp, ndtri, softmax

from bayeszoo.analytic.solvers.integration.problem import Problem
from bayeszoo.analytic.solvers.integration.search import Survey
from bayeszoo.analytic.solvers.integration.sobol import SEED
from bayeszoo.core.quantities import Array

_PILOTS = 8
_PILOT_SHARE = 0.4  # of what is left of the budget, for all of them
_EVEN_ENOUGH = 0.5  # effective points, as a share of all
_MOST_PARTS = 8
_FITTED = 8192  # points, at most
_GUARD = 0.1  # the share of a far wider density, which keeps a weight from growing unseen


@dataclass(frozen=True, eq=False)
class Shape:
    """A mean, and axes one sd long along which a density is uncorrelated, with its skew on each."""

    mean: Array
    axes: Array
    skewness: Array


@dataclass(frozen=True, eq=False)
class Bent:
    """v = centre + axes @ sinh(tails * u + leans), for u a spherical Student t.

    Its tails are heavier than exponential in every direction.
    """

    centre: Array
    axes: Array
    tails: Array
    leans: Array
    df: float

    @classmethod
    def of(cls, shape: Shape, skew: float, tail: float, width: float, df: float) -> "Bent":
        """With `skew` times the shape's skewness, and tails no lighter than `tail`."""
        skewness = skew * np.clip(shape.skewness, -1.2, 1.2)
        tails = np.maximum(np.abs(skewness) / 2.7, tail)
        leans = np.arctanh(skewness / (3 * tails))
        growth = np.exp(tails**2)  # the moments of Johnson's S_U
        means = np.sqrt(growth) * np.sinh(leans)
        sds = np.sqrt((growth - 1) * (growth * np.cosh(2 * leans) + 1) / 2)
        axes = width * shape.axes / sds
        return cls(shape.mean - axes @ means, axes, tails, leans, df)

    @classmethod
    def wide(cls, shape: Shape) -> "Bent":
        size = len(shape.mean)
        return cls.of(shape, 0.5, 0.1, 1 + 0.3 / size**0.5, max(10, 2 * size))

    def place(self, normal: Array, chi_square: Array) -> tuple[Array, Array]:
        u = normal * np.sqrt(self.df / chi_square)[:, None]
        bent = np.sinh((self.tails * u + self.leans).clip(-200, 200))
        return self.centre + bent @ self.axes.T, self._log_density(u, bent)

    def log_density(self, v: Array) -> Array:
        return self._log_density(*self.unplaced(v))

    def unplaced(self, v: Array) -> tuple[Array, Array]:
        """The points of Student's t that `place` takes to these, and the same once bent."""
        bent = (v - self.centre) @ np.linalg.inv(self.axes).T
        return (np.arcsinh(bent) - self.leans) / self.tails, bent

    def _log_density(self, u: Array, bent: Array) -> Array:
        size, df = len(self.centre), self.df
        constant = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * math.log(df * math.pi)
        student = constant - (df + size) / 2 * np.log1p(np.square(u).sum(axis=1) / df)
        stretch = np.log(1 + bent * bent).sum(axis=1) / 2
        return student - stretch - np.linalg.slogdet(self.axes * self.tails)[1]


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of such densities. Its points come with the log density at each."""

    parts: tuple[Bent, ...]
    shares: Array

    @property
    def dimensions(self) -> int:
        """Of the unit cube that `at` maps."""
        return len(self.parts[0].centre) + 1

    def at(self, uniform: Array) -> tuple[Array, Array]:
        """The first coordinate picks the part, and what is left of it gives the radius."""
        ends = np.append(0, np.cumsum(self.shares))
        which = np.searchsorted(ends[1:-1], uniform[:, 0])
        rest = ((uniform[:, 0] - ends[which]) / self.shares[which]).clip(1e-12, 1 - 1e-12)
        return self._placed(
            which, ndtri(uniform[:, 1:]), 2 * gammaincinv(self._dfs[which] / 2, rest)
        )

    def random(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        normal = rng.standard_normal((size, self.dimensions - 1))
        which = rng.choice(len(self.parts), size, p=self.shares)
        return self._placed(which, normal, rng.chisquare(self._dfs[which]))

    def log_densities(self, v: Array) -> Array:
        """Each part's term, shaped (part, point)."""
        return np.log(self.shares)[:, None] + [part.log_density(v) for part in self.parts]

    def log_density(self, v: Array) -> Array:
        terms = self.log_densities(v)
        top = terms.max(axis=0)
        return top + np.log(np.exp(terms - top).sum(axis=0))

    @property
    def _dfs(self) -> Array:
        return np.array([part.df for part in self.parts])

    def _placed(self, which: Array, normal: Array, chi_square: Array) -> tuple[Array, Array]:
        if len(self.parts) == 1:
            return self.parts[0].place(normal, chi_square)
        v = np.empty(normal.shape)
        for i, part in enumerate(self.parts):
            v[which == i] = part.place(normal[which == i], chi_square[which == i])[0]
        return v, self.log_density(v)


def of_shape(problem: Problem, shape: Shape, most: int = 8192) -> Proposal:
    """Of a few proposals of this shape, the one whose weights are most even in a pilot run."""
    size = int(np.clip(problem.budget.evaluations / 160, 256, most))
    v, log_proposal = Proposal((Bent.wide(shape),), np.ones(1)).random(
        size, np.random.default_rng(SEED)
    )
    return _most_even([shape], np.ones(1), 0.0, v, np.fmax(problem(v), -np.inf), log_proposal)


def fitted(problem: Problem, survey: Survey) -> Proposal:
    """A part for each peak, moved and split until they follow the weighted points of pilot runs."""
    size, rng = len(problem.axes), np.random.default_rng(SEED)
    peaks = [p for p, share in zip(survey.peaks, survey.log_shares, strict=True) if share > -20]
    shapes = [Shape(peak.place, peak.root, np.zeros(size)) for peak in peaks]
    shares = _floored(softmax([peak.log_mass for peak in peaks]))
    spare = _PILOT_SHARE * problem.affordable()
    count = int(np.clip(spare / 5, 128, 4096))
    v, log_target, pilots = np.empty((0, size)), np.empty(0), []
    log_all = np.empty(0)
    for pilot in range(_PILOTS):
        pilots.append(_guarded([Bent.wide(shape) for shape in shapes], shapes, shares, 2 * _GUARD))
        points, log_proposal = pilots[-1].random(count, rng)
        heights = np.fmax(problem(points), -np.inf)
        if not np.isfinite(heights).any():
            raise problem.declined("cannot be evaluated, or is 0, all around its peak")
        evenness = 1 / np.square(softmax(heights - log_proposal)).sum() / count
        # Every pilot's points count, as draws from the mixture of all the pilots.
        of_new = np.logaddexp.reduce([each.log_density(points) for each in pilots])
        log_all = np.append(np.logaddexp(log_all, pilots[-1].log_density(v)), of_new)
        v, log_target = np.vstack([v, points]), np.append(log_target, heights)
        is_split = (
            pilot in range(1, _PILOTS - 2)
            and evenness < _EVEN_ENOUGH
            and len(shapes) < len(peaks) + _MOST_PARTS
        )
        shapes, shares = _refitted(shapes, shares, v, log_target - log_all, is_split)
        if pilot and (len(v) + count > spare or (evenness > _EVEN_ENOUGH and len(v) > 1000 * size)):
            break
    return _most_even(shapes, shares, _GUARD, v, log_target, log_all)


def _floored(shares: Array) -> Array:
    """A small part gets more than its due, since a moment may rest on it."""
    return 0.9 * shares + 0.1 / len(shares)


def _guarded(parts: list[Bent], shapes: list[Shape], shares: Array, guard: float) -> Proposal:
    if not guard:
        return Proposal(tuple(parts), shares)
    mean = shares @ [shape.mean for shape in shapes]
    columns = [
        np.column_stack([s.axes, s.mean - mean]) * w**0.5
        for s, w in zip(shapes, shares, strict=True)
    ]
    root = np.linalg.qr(np.hstack(columns).T, mode="r").T
    size = len(mean)
    wide = Bent.of(Shape(mean, root, np.zeros(size)), 0, 0.25, 1 + 1.5 / size**0.5, 4 + size / 2)
    return Proposal((*parts, wide), np.append((1 - guard) * shares, guard))


def _most_even(
    shapes: list[Shape],
    shares: Array,
    guard: float,
    v: Array,
    log_target: Array,
    log_proposal: Array,
) -> Proposal:
    widths = 1.0, 1 + 0.2 / v.shape[1] ** 0.5
    tails, dfs = ((0.1, 0.25), (10, 30, 150)) if guard else ((0.05, 0.15), (12, 40, 200, 5000))
    settings = itertools.product((0.5, 1.0), tails, widths, dfs)
    v, log_target, log_proposal = (each[-8192:] for each in (v, log_target, log_proposal))

    def unevenness(proposal: Proposal) -> float:
        # The weights' third moment fears the rare large weight more than their variance does.
        return float(logsumexp(3 * log_target - log_proposal - 2 * proposal.log_density(v)))

    tried = (
        _guarded([Bent.of(s, *each) for s in shapes], shapes, shares, guard) for each in settings
    )
    return min(tried, key=unevenness)


def _refitted(
    shapes: list[Shape], shares: Array, v: Array, log_weights: Array, is_split: bool
) -> tuple[list[Shape], Array]:
    """A few steps of EM, after cutting the largest part in two if asked."""
    ceiling = np.sort(log_weights[np.isfinite(log_weights)])[-int(len(v) ** 0.5) // 2 :][0]
    weights = softmax(np.minimum(log_weights, ceiling))  # or a few points would decide all
    counts = np.diff(np.floor(np.cumsum(weights) * _FITTED + 0.5), prepend=0)  # thin the light ones
    v, weights = v[counts > 0], np.maximum(weights, 1 / _FITTED)[counts > 0]
    weights /= weights.sum()
    if is_split and 1 / np.square(weights).sum() > 3 * (len(shapes) + 1) * v.shape[1] ** 2:
        largest = int(shares.argmax())
        shape = shapes[largest]
        step = shape.axes[:, abs(shape.skewness).argmax()] / 2
        halves = [
            Shape(shape.mean + sign * step, shape.axes, shape.skewness / 2) for sign in (-1, 1)
        ]
        shapes = [*shapes[:largest], *shapes[largest + 1 :], *halves]
        shares = np.r_[np.delete(shares, largest), [shares[largest] / 2] * 2]
    for _ in range(1 if len(shapes) == 1 else 5):
        parts = tuple(Bent.of(shape, 0.7, 0.05, 1, 30) for shape in shapes)
        owned = softmax(Proposal(parts, shares).log_densities(v), axis=0) * weights
        shapes = [_matched(shape, v, row) for shape, row in zip(shapes, owned, strict=True)]
        shares = owned.sum(axis=1) + 1e-9
    return shapes, _floored(shares / shares.sum())


def _matched(shape: Shape, v: Array, weights: Array) -> Shape:
    """The shape of these points, or as much of the way there as their number warrants."""
    if weights.sum() < 1e-100:
        return shape
    weights, size = weights / weights.sum(), v.shape[1]
    trust = 1 / (1 + size**2 * np.square(weights).sum())
    z = np.linalg.solve(shape.axes, (v - shape.mean).T).T.clip(-30, 30)
    mean = trust * weights @ z
    z = z - mean
    values, vectors = np.linalg.eigh(trust * (z.T * weights) @ z + (1 - trust) * np.eye(size))
    root = vectors * np.sqrt(values) @ vectors.T
    white = z @ np.linalg.inv(root)
    # Turn the axes towards the most skewed directions, as independent component analysis does.
    turn = np.eye(size)
    for _ in range(5):
        pull = white.T @ (weights[:, None] * np.square(white @ turn))
        left, _, right = np.linalg.svd(pull * np.diag(turn.T @ pull) + 1e-3 * turn)
        turn = left @ right
    along = white @ turn
    skewness = trust * weights @ (along * along * along)
    return Shape(shape.mean + shape.axes @ mean, shape.axes @ root @ turn, skewness)
