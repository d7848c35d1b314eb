"""The weights and the group effects given the scales, where they are jointly normal."""

from collections.abc import Iterator

import numpy as np

from bayeszoo.analytic.parts.mixed.question import Lines, MixedRegression
from bayeszoo.analytic.parts.mixed.weights import Weights, keys_of
from bayeszoo.core.progress import task
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.groups import NEW

_CELLS = 2**21


class Effects:
    """Nodes are given as `roots`, shaped (effect, effect, node), and `log_sigma`."""

    def __init__(self, regression: MixedRegression, weights: Weights) -> None:
        self.regression, self.weights, self.layout = regression, weights, regression.layout

    def moments(self, lines: Lines, roots: Array, log_sigma: Array) -> tuple[Array, Array]:
        """The mean and the variance of each line, shaped (line, node)."""
        weights, owners = self.weights, self.layout.owners
        means, variances = np.empty((2, len(lines), len(log_sigma)))
        loadings = (lines.X @ weights.basis).T[..., None]
        base = (lines.offsets + lines.X @ weights.origin)[:, None]
        unseen = lines.Z * (lines.places[owners] == NEW).T
        for nodes, fitted, spread in self._of_effects(lines, roots):
            given = weights.given(roots[..., nodes], log_sigma[nodes])
            white = given.factor.whiten(loadings - fitted[:-1])
            means[:, nodes] = base + fitted[-1] + np.einsum("plm,pm->lm", white, given.white)
            if unseen.any():
                spread = spread + np.square(np.tensordot(unseen, roots[..., nodes], 1)).sum(axis=1)
            spread = np.maximum(spread, 0) * np.exp(2 * log_sigma[nodes])
            variances[:, nodes] = spread + np.square(white).sum(axis=0)
        return means, variances

    def draw_weights(self, roots: Array, log_sigma: Array, scores: Array) -> Array:
        """In the weights' own basis, from standard normals shaped (weight, node)."""
        v = np.empty(scores.shape)
        for nodes in self.weights.batches(len(log_sigma)):
            given = self.weights.given(roots[..., nodes], log_sigma[nodes])
            v[:, nodes] = given.factor.colour(given.white + scores[:, nodes])
        return v

    def draw_effects(
        self, roots: Array, log_sigma: Array, v: Array, rng: np.random.Generator | None
    ) -> Array:
        """Given those weights, shaped (node, effect). Without `rng`, their means."""
        precision, layout = self.regression.precision, self.layout
        sums, u = precision.Z.T @ self.weights.columns, np.empty((len(log_sigma), layout.size))
        with task("Drawing the groups' effects", len(u)) as advance:
            for start in range(0, len(u), precision.pattern.batch):
                nodes = slice(start, start + precision.pattern.batch)
                some, residuals = roots[..., nodes], sums[:, -1:] - sums[:, :-1] @ v[:, nodes]
                factor = precision.factor(some)
                white = factor.whiten(layout.times(some.swapaxes(0, 1), residuals[:, None]))
                if rng is not None:
                    white += np.exp(log_sigma[nodes]) * rng.standard_normal(white.shape)
                u[nodes] = layout.times(some, factor.colour(white))[:, 0].T
                advance(some.shape[2])
        return u

    def _of_effects(self, lines: Lines, roots: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Some nodes at a time: the known groups' part in the fit of each column, and its variance.

        They are shaped (column, line, node) and (line, node), and hold the weights at 0.
        """
        layout, width, count = self.layout, self.weights.size + 1, roots.shape[2]
        Z = lines.Z * (lines.places[layout.owners] >= 0).T
        step = max(1, min(_CELLS // (max(width, Z.shape[1] ** 2) * len(lines)), self.weights.batch))
        if not Z.any() and lines.shares is None:
            for nodes in np.array_split(np.arange(count), -(-count // step)):
                yield nodes, np.zeros((width, 1, len(nodes))), np.zeros(())
            return
        precision = self.regression.precision.holding(lines.places)
        sums, positions = precision.Z.T @ self.weights.columns, layout.positions(lines.places)
        i, j = np.tril_indices(len(positions))
        is_there = lines.places[layout.owners] >= 0
        # Where a row has no group, any entry that the pattern holds will do: it is multiplied by 0.
        first, second = (np.where(is_there[i] & is_there[j], positions[k], 0) for k in (i, j))
        pairs, back = np.unique(first * layout.size + second, return_inverse=True)
        _, distinct, kind = np.unique(keys_of(roots), True, True, axis=0)
        order = np.argsort(kind := kind.ravel(), kind="stable")
        batch = max(1, min(step, precision.pattern.batch, _CELLS // sums.size))
        for start in range(0, len(distinct), batch):
            some = roots[..., distinct[start : start + batch]]
            factor = precision.factor(some)
            solved, z = factor.solve(precision.pulls(some, sums)), np.tensordot(Z, some, 1)
            if lines.shares is None:
                fitted = np.einsum("lem,elcm->clm", z, solved[positions * is_there])
                held = factor.covariances(*np.divmod(pairs, layout.size))[back.reshape(first.shape)]
                spread = np.einsum("e,lem,lem,elm->lm", 2.0 - (i == j), z[:, i], z[:, j], held)
            else:
                shares = precision.pulls(some, lines.shares)
                fitted = np.einsum("elm,ecm->clm", shares, solved)
                spread = np.square(factor.whiten(shares)).sum(axis=0)
            sharing = order[slice(*np.searchsorted(kind[order], [start, start + batch]))]
            for nodes in np.array_split(sharing, -(-len(sharing) // step)):
                yield nodes, fitted[..., kind[nodes] - start], spread[:, kind[nodes] - start]
