"""Default priors on the weights of a log odds or a log mean, scaled from the rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayeszoo.analytic.solvers.glm.families import BINOMIAL, Observable
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.core.errors import InputError
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.regression.higher_order import Orders, rounded

WIDTH = 2.5  # of a default prior, in eta for one sd of the column


@dataclass(frozen=True, eq=False)
class Sizes:
    """Each column's mean, sum of squares about it, and range, counting a row once a trial.

    `root.T @ root` holds the sums of products too. It has no rows unless the design needs them.
    The last three are totals: of the outcomes, of the offsets, and of their exponentials.
    """

    n: float
    means: Array
    squares: Array
    least: Array
    most: Array
    root: Array
    outcomes: float = 0.0
    offsets: float = 0.0
    log_exposure: float = -math.inf

    @classmethod
    def of(cls, parts: Iterable[Rows], design: Design) -> "Sizes":
        zeros, needs_root = np.zeros(len(design.names)), Orders(design).is_higher.any()
        total = cls(0, zeros, zeros, zeros, zeros, np.empty((0, len(zeros))))
        with np.errstate(over="ignore", invalid="ignore"):
            for block in (block for rows in parts for block in rows.blocks()):
                if n := float((trials := block.counted(block.trials)).sum()):
                    X, totals = block.matrix(), _totals(block, trials)
                    if not trials.all():
                        X, trials = X[trials > 0], trials[trials > 0]
                    gaps = X - X[0]  # exactly 0 in a column that never varies
                    shift = trials @ gaps / n
                    gaps -= shift
                    root = np.sqrt(trials)[:, None] * gaps if needs_root else total.root
                    squares = trials @ np.square(gaps, out=gaps)
                    total += cls(n, X[0] + shift, squares, X.min(0), X.max(0), root, *totals)
        return total

    def __add__(self, other: "Sizes") -> "Sizes":
        if not (self.n and other.n):
            return self if self.n else other
        n, gap, root = self.n + other.n, other.means - self.means, self.root
        between = gap * math.sqrt(self.n * other.n / n)
        if len(root):
            root = np.linalg.qr(np.vstack([root, other.root, between]), mode="r")
        squares = self.squares + other.squares + between**2
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return Sizes(
            n,
            self.means + gap * (other.n / n),
            squares,
            least,
            most,
            root,
            self.outcomes + other.outcomes,
            self.offsets + other.offsets,
            float(np.logaddexp(self.log_exposure, other.log_exposure)),
        )


def _totals(rows: Rows, counts: Array) -> tuple[float, float, float]:
    outcomes = float(rows.counted(rows.y).sum())
    if rows.offset is None:
        return outcomes, 0.0, math.log(counts.sum())
    top = float(rows.offset.max())
    exposure = float(counts @ np.exp(rows.offset - top))
    return outcomes, float(counts @ rows.offset), top + math.log(max(exposure, 1e-300))


def default_weights(design: Design, family: Observable, found: Sizes) -> list[Prior]:
    """A binomial's never look at the outcomes. For counts, only the overall rate matters."""
    variances, varies = found.squares / found.n, found.least < found.most
    if not (variances[varies] > 1e-280).all() or not variances.max() < 1e280:
        raise InputError("A predictor is too large or too small to square. Rescale it.")
    # A rare indicator has a tiny sd, which would make its prior needlessly wide.
    two_valued = variances > (1 - 1e-6) * (found.most - found.means) * (found.means - found.least)
    units = np.where(two_valued, (found.most - found.least) / 2, np.sqrt(variances))
    units = np.where(varies, units, np.where(found.most == 0, 1.0, np.abs(found.most)))
    level = -found.offsets / found.n
    if family != BINOMIAL:
        level = math.log(found.outcomes + 0.5) - found.log_exposure
    # Without an intercept, any weight may have to reach that level.
    width = WIDTH if design.has_intercept else WIDTH * math.hypot(1, level)
    sds = width / units
    # The intercept is the log odds at 0, which may lie many sd away from the data.
    orders = Orders(design)
    reach = math.hypot(1, *(found.means / units)[varies & ~orders.is_higher])
    if design.has_intercept:
        sds[0] *= reach
    else:  # then a factor's columns do an intercept's work
        sds[[term != name for term, name in zip(design.terms, design.names, strict=True)]] *= reach
    widened = orders.default_sds(sds, width, found.means, found.root / math.sqrt(found.n))
    means = np.zeros(len(sds))
    means[0] += round(level, 9) * design.has_intercept
    return [Prior("normal", (rounded(m), sd)) for m, sd in zip(means, widened, strict=True)]
