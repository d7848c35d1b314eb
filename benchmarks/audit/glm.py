"""Counts, outliers and a varying intercept: few rows, zeros, rival peaks, and far priors.

A `line` has at most three unknowns, which the panels take at once. In `strata` each weight has
rows and groups of its own, so given the scales they are integrated apart, however many there are.
"""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np
from scipy import interpolate, optimize, special, stats

import bayeszoo as bz
from benchmarks.audit.panels import edges, grids, moments
from benchmarks.audit.priors import PROPER, Scale, unit
from benchmarks.audit.scoring import Known, Problem

_TAU = "tau_g[Intercept]"
_SCAN = np.arange(-24, 24.1, 0.75)


@dataclass(frozen=True)
class Rows:
    family: str
    y: np.ndarray
    offset: np.ndarray
    weight: np.ndarray
    trials: int

    @classmethod
    def drawn(cls, rng, family, eta, most):
        """`most` is about the largest that a typical count may be."""
        count, trials = len(eta), int(rng.choice([1, 1, 12]))
        offset = rng.normal(size=count) * rng.choice([0, 0.7])
        if family == "student-t":
            y = eta + offset + rng.standard_t(rng.choice([1.5, 4, 50]), count).clip(-5, 5)
            y += (rng.random(count) < rng.choice([0, 0.2, 0.45])) * rng.choice([5, 9])
        elif family == "binomial":
            y = rng.binomial(trials, special.expit(eta + offset))
        else:
            offset += math.log(rng.choice([0.1, 1, most]))
            alpha = rng.choice([0.4, 3, 1e6]) if family == "negative-binomial" else 1e6
            y = rng.poisson(np.exp(eta + offset) * rng.gamma(alpha, 1 / alpha, count))
        weight = rng.choice([0.5, 1, 2], count) if rng.random() < 0.2 else np.ones(count)
        return cls(family, y, offset, weight, trials)

    def log_density(self, i, eta, given):
        y, eta = self.y[i], eta + self.offset[i]
        if self.family == "binomial":
            log = y * eta - self.trials * np.logaddexp(0, eta)
        elif self.family == "poisson":
            log = y * eta - np.exp(eta) - special.gammaln(y + 1)
        elif self.family == "negative-binomial":
            alpha = given["alpha"]
            ways = -special.betaln(alpha, y + 1) - np.log(alpha + y)
            odds = eta - np.log(alpha)
            log = ways + y * odds - (y + alpha) * np.logaddexp(0, odds)
        else:
            sigma, nu = given["sigma"], given["nu"]
            height = -special.betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu))
            log = height - (nu + 1) / 2 * np.log1p(((y - eta) / sigma) ** 2 / nu)
        return self.weight[i] * log

    def mean(self, eta):
        return {"binomial": special.expit, "student-t": np.positive}.get(self.family, np.exp)(eta)


class Nu:
    """gamma(2, 0.1) above 1, as a density of log(nu - 1)."""

    def text(self, unit=1.0):
        return "gamma(2, 0.1)"

    def of_log(self, t):
        return stats.gamma.logpdf(1 + np.exp(t), 2, scale=10) - stats.gamma.logsf(0.1, 2) + t


def _scales(rng, family, has_groups, most, is_nasty):
    """The priors of at most so many free scales, and the values of the known ones."""
    kinds, decades = PROPER if is_nasty else ("halfnormal", "exponential", "gamma"), 1 + is_nasty
    free, known = {_TAU: Scale.drawn(rng, 1.0, decades, kinds)} if has_groups else {}, {}
    if family == "negative-binomial":
        free["alpha"] = Scale.drawn(rng, 10.0, decades, kinds, is_sd=False)
    if family == "student-t":
        free["sigma"] = Scale.drawn(rng, 1.5, decades, kinds)
        if len(free) < most and rng.random() < 0.6:
            free["nu"] = Nu()
        else:
            known["nu"] = float(rng.choice([1, 2, 4]))
    return free, known


def _value(name, t, to_t=np.positive):
    return np.exp(to_t(t)) + (name == "nu")


def _problem(rng, rows, columns, terms, prior, scales, route, new, is_nasty):
    """`route` works in the units of `rows`, which Student-t's model is not given."""
    (free, known), is_t = scales, rows.family == "student-t"
    size = unit(rng, is_nasty) if is_t else 1.0
    names = [f"w[{name}]" for name in prior]
    priors = {
        f"w[{name}]": f"normal({m * size:.17g}, {s * size:.17g})" for name, (m, s) in prior.items()
    }
    priors |= {name: each.text(size) for name, each in free.items()} | known
    columns = columns | {"y": rows.y * size, "o": rows.offset * size, "k": rows.weight}
    response = f"p(y, {rows.trials})" if rows.family == "binomial" else "y"
    focus = str(rng.choice([names[0], *free]))

    def scaled(cuts):
        for log_total, found in route(focus, cuts / (1 if focus == "nu" else size)):
            if "alpha" in free and free["alpha"].family in ("halfcauchy", "halft", "invgamma"):
                # The likelihood levels off, so a moment can diverge far past any box.
                found["alpha"] = Known(math.nan, math.nan, found["alpha"].above)
            found = {name: x.scaled(1 if name == "nu" else size) for name, x in found.items()}
            yield log_total - rows.weight.sum() * math.log(size), found

    def model():
        formula = f"{response} ~ {terms} + offset(o)"
        return bz.GLM(formula, columns, family=rows.family, prior=priors, weights="k")

    texts = ", ".join(f"{name} {each.text():.22}" for name, each in free.items())
    text = f"{rows.family} {terms}, {len(prior)} weights, {len(rows.y)} rows, {texts} {known}"
    return Problem(text, model, focus, scaled, new | {"o": [0.0]})


def line(rng, is_nasty):
    family = str(rng.choice(["poisson", "negative-binomial", "student-t", "student-t"]))
    x = rng.normal(size=rng.choice([3, 8, 20]) + 2 * (family == "student-t"))
    x[: rng.choice([0, 1, 2])] += 4 * (family == "student-t")  # rows with leverage
    rows = Rows.drawn(rng, family, rng.normal() + rng.normal() * x, 100)
    free, known = scales = _scales(rng, family, False, 1, is_nasty)
    s, at = rng.choice([0.5, 2.5, 10]), rng.normal()
    m = rng.normal(size=2) * min(s, 2) * rng.choice([0, 0, 4])
    names = ["w[Intercept]", "w[x]", *free]

    def log_joint(a, b, *t):
        given = known | {name: _value(name, each) for name, each in zip(free, t, strict=True)}
        total = stats.norm.logpdf(a, m[0], s) + stats.norm.logpdf(b, m[1], s)
        total = total + sum(
            prior.of_log(each) for prior, each in zip(free.values(), t, strict=True)
        )
        return total + sum(rows.log_density(i, a + b * x[i], given) for i in range(len(x)))

    def route(focus, cuts):
        box = np.sinh(np.linspace(-5.5, 5.5, 13))
        centre = np.zeros(2)
        if not free:  # many counts make a peak that wide panels would step over
            centre = optimize.minimize(lambda w: -log_joint(*w), centre, method="Nelder-Mead").x
            box = np.r_[box, box / 100]
        boxes = [centre[0] + box, centre[1] + box, *[np.linspace(-30, 30, 11)] * len(free)]
        axis = names.index(focus)
        ends = boxes[axis].min(), boxes[axis].max()
        boxes[axis] = np.r_[boxes[axis], edges(*ends, 1e9, np.log(cuts) if axis > 1 else cuts)]
        for grid in grids(log_joint, boxes, [False, False, *[True] * len(free)]):
            found = {
                n: grid.of_axis(i, np.exp if i > 1 else np.positive) for i, n in enumerate(names)
            }
            a, b, *_ = np.ix_(*grid.axes)
            mean = (grid.weights * rows.mean(a + b * at)).sum()
            yield grid.log_total, found | {"prediction": Known(mean, math.nan)}

    prior = {"Intercept": (m[0], s), "x": (m[1], s)}
    return _problem(rng, rows, {"x": x}, "x", prior, scales, route, {"x": [at]}, is_nasty)


def _on_a_grid(x, weights, value, at_edge):
    """From weights at even steps. A spline of their logarithms fills in between."""
    held = np.flatnonzero(weights > 1e-60)
    held = slice(held[0], held[-1] + 1)
    fine = np.linspace(x[held][0], x[held][-1], 400 * len(x))
    logs = interpolate.CubicSpline(x[held], np.log(weights[held] + 1e-80))(fine)
    below = interpolate.CubicSpline(fine, np.exp(logs)).antiderivative()
    total = below(fine[-1])
    return Known(
        *moments(weights, value(x), 0.0, at_edge),
        lambda cut: float(1 - below(np.interp(cut, value(fine), fine)) / total),
    )


@dataclass(frozen=True)
class Strata:
    """Row i has the weight `stratum[i]` and the group `group[i]`, which lies within it."""

    rows: Rows
    stratum: np.ndarray
    group: np.ndarray
    mean: np.ndarray
    sd: float
    free: dict
    known: dict

    def likelihoods(self, eta, given):
        """The log likelihood of each group, along the last axis, where its eta is this."""
        logs = np.zeros((*np.shape(eta), self.group.max() + 1))
        for i, group in enumerate(self.group):
            logs[..., group] += self.rows.log_density(i, eta, given)
        return logs

    def blurred(self, w, logs, tau, given):
        """The same with the effect integrated out, and the first group's two moments of it."""
        step, top = w[1] - w[0], logs.max(axis=0)
        if tau < 1.1 * step:
            z, shares = special.roots_hermitenorm(16)
            terms = np.exp(self.likelihoods(w[:, None] + tau * z, given) - top)
            sums = [(shares * (tau * z) ** k) @ terms / shares.sum() for k in range(3)]
        else:  # past the grid, a likelihood stays as it is at the end
            terms, gaps = np.exp(logs - top), step * np.arange(1 - len(w), len(w))
            kernel = stats.norm.pdf(gaps, 0, tau) * step
            bands = (
                np.lib.stride_tricks.sliding_window_view(kernel * gaps**k, len(w)) for k in range(3)
            )
            sums = [band[::-1].copy() @ terms for band in bands]
            for side, end in (-1, 0), (1, -1):
                z = (abs(w[end] - w) + step / 2) / tau
                tail, edge = special.ndtr(-z), stats.norm.pdf(z)
                for k, part in enumerate((tail, side * tau * edge, tau**2 * (tail + z * edge))):
                    sums[k] += np.outer(part, terms[end])
        total = sums[0] + 1e-300
        return np.log(total) + top, sums[1][:, 0] / total[:, 0], sums[2][:, 0] / total[:, 0]

    def given(self, w, t):
        """At one value of the scales: the log density, each weight's shares, and u's moments."""
        given = self.known | {name: _value(name, x) for name, x in zip(self.free, t, strict=True)}
        logs, first, second = self.likelihoods(w, given), 0 * w, 0 * w
        if _TAU in given:
            logs, first, second = self.blurred(w, logs, given[_TAU], given)
        joint = -(((w[:, None] - self.mean) / self.sd) ** 2) / 2
        for k in range(len(self.mean)):
            joint[:, k] += logs[:, np.unique(self.group[self.stratum == k])].sum(axis=1)
        top = joint.max(axis=0)
        shares = np.exp(joint - top)
        totals = shares.sum(axis=0)
        shares /= totals
        log_total = (top + np.log(totals * (w[1] - w[0]) / self.sd / math.sqrt(2 * math.pi))).sum()
        return log_total, shares, shares[:, 0] @ first, shares[:, 0] @ second

    def on(self, axes, step):
        reach = max(7 * self.sd + 2, 19 * (_TAU in self.free))  # where effects can take a group
        w = np.arange(min(self.mean.min(), 0) - reach, max(self.mean.max(), 5) + reach, step)
        found = zip(*(self.given(w, t) for t in itertools.product(*axes)), strict=True)
        logs, shares, *u = map(np.array, found)
        pairs = zip(self.free.values(), np.ix_(*axes), strict=True)
        logs = logs.reshape(list(map(len, axes))) + sum(prior.of_log(t) for prior, t in pairs)
        return w, np.nan_to_num(logs, nan=-np.inf), shares, u

    def box(self, step):
        """For each scale: where its long tail to 0 starts, and where its second moment ends."""
        scan = _SCAN[:: len(self.free) or 1]
        logs, ranges = self.on([scan] * len(self.free), step)[1], []
        for t in np.ix_(*[scan] * len(self.free)):
            t, tilted = np.broadcast_to(t, logs.shape), logs + 2 * t
            end = t[tilted > tilted.max() - 20].max() + scan[1] - scan[0]
            ranges.append((t.flat[logs.argmax()] - 2.5, end))
        return ranges

    def truths(self):
        rows, step = self.rows, 0.07
        if rows.family != "student-t":
            step = min(
                0.16, 0.8 / math.sqrt(np.bincount(self.stratum, rows.y * rows.weight).max() + 1)
            )
        box = self.box(2 * step)
        for fineness in (1.0, 1.25):
            gap = (0.12 if len(box) < 2 else 0.24) / fineness
            evens = [np.arange(-4, end - knee + 0.5, gap) for knee, end in box]
            maps = [partial(_stretched, knee) for knee, _ in box]
            w, logs, shares, u = self.on(list(map(call, maps, evens)), step / fineness)
            logs = logs + sum(np.log(gap * (1 + np.exp(-s))) for s in np.ix_(*evens))
            weights = special.softmax(logs)
            flat, found = weights.ravel(), {}
            for k, mixed in enumerate(np.tensordot(flat, shares, 1).T):
                found[f"w[s{k}]"] = _on_a_grid(w, mixed, np.positive, w > math.inf)
                found.setdefault("prediction", Known(mixed @ rows.mean(w), math.nan))
            for i, (name, s, to_t) in enumerate(zip(self.free, evens, maps, strict=True)):
                own = weights.sum(axis=tuple(set(range(len(box))) - {i}))
                value = partial(_value, name, to_t=to_t)
                found[name] = _on_a_grid(s, own, value, to_t(s) > 0.9 * _SCAN[-1])
            mean = flat @ u[0]
            found["u_g[0, Intercept]"] = Known(mean, math.sqrt(flat @ u[1] - mean**2))
            yield special.logsumexp(logs), found


def _stretched(knee, s):
    return knee + s - np.exp(-s)


def strata(rng, is_nasty):
    has_groups = rng.random() < 0.6
    families = ["poisson", "negative-binomial", "student-t"] + ["binomial", "poisson"] * has_groups
    family, width = str(rng.choice(families)), int(rng.choice([1, 1, 3, 4]))
    count = max(width * rng.choice([1, 2, 4]), 2) if has_groups else width
    sizes = rng.integers(2, 6, count) + 3 * (family == "student-t" and not has_groups)
    group = np.repeat(np.arange(count), sizes)
    stratum = group % width
    effects = rng.normal(size=count) * rng.choice([0, 0.5, 1.5]) * has_groups
    rows = Rows.drawn(rng, family, rng.normal(size=width)[stratum] + effects[group] / 1.5, 3)
    scales, sd = _scales(rng, family, has_groups, 2, is_nasty), rng.choice([0.5, 2.5])
    mean = rng.normal(size=width) * min(sd, 1) * rng.choice([0, 0, 4])
    solver = Strata(rows, stratum, group, mean, sd, *scales)
    prior = {f"s{k}": (m, sd) for k, m in enumerate(mean)}
    columns = {name: 1.0 * (stratum == k) for k, name in enumerate(prior)} | {"g": group}
    terms = " + ".join(["0", *prior, *["(1 | g)"] * has_groups])
    new = {name: [1.0 * (name == "s0")] for name in prior}
    return _problem(
        rng, rows, columns, terms, prior, scales, lambda *_: solver.truths(), new, is_nasty
    )
