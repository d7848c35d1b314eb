"""Mixed models: few groups, no spread, far priors, and slopes whose column lies far from 0."""

import math

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

import bayeszoo as bz
from benchmarks.audit.panels import Grid, edges, grids
from benchmarks.audit.priors import PROPER, Scale, unit
from benchmarks.audit.scoring import Known, Problem

_LOG_2PI = math.log(2 * math.pi)


def intercepts(rng, is_nasty):
    """One grouping of any sizes, or two that are balanced, so that one basis suits every scale."""
    count, kind = rng.choice([2, 3, 6, 20]), rng.choice(["g", "g", "g/h", "g + h"])
    if kind == "g":
        g = h = np.repeat(np.arange(count), rng.choice([2, 3, 12], count))
    else:
        g, h, _ = np.indices((count, rng.integers(2, 5), 2)).reshape(3, -1)
    codes = {"g": g} | {"g": {}, "g/h": {"g:h": 4 * g + h}, "g + h": {"h": h}}[kind]
    Zs = [(each[:, None] == np.unique(each)) * 1.0 for each in codes.values()]
    x = rng.normal(size=len(g)) + rng.choice([0, 3]) * rng.normal(size=count)[g]
    X, taus = np.column_stack([np.ones(len(x)), x]), rng.choice([0, 0.3, 1, 30], len(Zs))
    y = X @ [1, 2] + rng.normal(size=len(x))
    y += sum(Z @ rng.normal(0, tau, Z.shape[1]) for Z, tau in zip(Zs, taus, strict=True))
    decades = 4 if is_nasty else 2
    families = (*PROPER, *["flat"] * int(count > 5 and kind == "g"))
    priors = [Scale.drawn(rng, 1, decades, (*PROPER, "jeffreys"))]
    priors += [Scale.drawn(rng, tau or 1, decades, families) for tau in taus]
    s = 10 ** rng.uniform(-1, 2)
    m, k = rng.choice([0, 0, 5, 30]) * s, unit(rng, is_nasty)
    names = ["sigma", *(f"tau_{name}[Intercept]" for name in codes)]
    prior = {"w": f"normal({m * k}, {s * k})"}
    prior |= {name: each.text(k) for name, each in zip(names, priors, strict=True)}

    grams = [Z @ Z.T for Z in Zs]
    basis = np.linalg.eigh(sum(math.pi**i * gram for i, gram in enumerate(grams)))[1]
    loads = np.array([np.diag(basis.T @ gram @ basis) for gram in grams]).round(8).T
    strata, which = np.unique(loads + 0.0, axis=0, return_inverse=True)
    columns = basis.T @ np.column_stack([X, y - X @ [m, m], *(Z[:, 0] for Z in Zs)])
    sums = [part.T @ part for part in (columns[which == i] for i in range(len(strata)))]

    def given(t, *logs):
        variances = [
            np.exp(2 * t) + sum(map(lambda d, u: d * np.exp(2 * u), row, logs)) for row in strata
        ]

        def P(i, j):
            return sum(each[i, j] / v for each, v in zip(sums, variances, strict=True))

        a, b, c = P(0, 0) + s**-2, P(0, 1), P(1, 1) + s**-2
        determinant = a * c - b * b

        def under(u, v):
            return (
                c * u[0] * v[0] - b * (u[0] * v[1] + u[1] * v[0]) + a * u[1] * v[1]
            ) / determinant

        pull = P(0, 2), P(1, 2)
        twice = sum(map(lambda n, v: n * np.log(v), np.bincount(which), variances))
        twice = twice + np.log(determinant * s**4) + P(2, 2) - under(pull, pull) + len(y) * _LOG_2PI

        def line(row, shares):
            """Of row . w plus these shares of each grouping's first effect."""
            c = [
                (3 + i, z * np.exp(2 * u))
                for i, (z, u) in enumerate(zip(shares, logs, strict=True))
            ]
            left = [row[j] - sum(v * P(i, j) for i, v in c) for j in (0, 1)]
            mean = m * sum(row) + sum(v * P(i, 2) for i, v in c) + under(left, pull)
            spread = sum(v - sum(v * w * P(i, j) for j, w in c) for i, v in c)
            return mean, np.maximum(spread, 0) + under(left, left)

        return -twice / 2, line

    def log_joint(*t):
        return given(*t)[0] + sum(map(Scale.of_log, priors, t))

    lines = {
        "w[Intercept]": ([1, 0], [0, 0]),
        "w[x]": ([0, 1], [0, 0]),
        "u_g[0, Intercept]": ([0, 0], [1, 0]),
        "prediction": ([1, 0.5], [1, 1]),
    }
    focus = str(rng.choice([*names, *[*lines][:3]]))

    def route(cuts):
        at = [np.log(cuts / k) if focus == name else () for name in names]
        boxes = [
            edges(-6, 14, 4, c) if name == "sigma" else edges(-42, 38, 5, c)
            for name, c in zip(names, at, strict=True)
        ]
        for grid in grids(log_joint, boxes, [True] * len(names)):
            t = np.ix_(*grid.axes)
            known, line = {name: grid.of_axis(i) for i, name in enumerate(names)}, given(*t)[1]
            for name, (row, shares) in lines.items():
                mean, variance = line(row, shares[: len(Zs)])
                known[name] = grid.of_normals(
                    mean, variance + np.exp(2 * t[0]) * (name == "prediction")
                )
            yield grid.log_total - len(y) * math.log(k), {n: x.scaled(k) for n, x in known.items()}

    formula = f"y ~ x + (1 | {kind})"
    return Problem(
        f"{formula}, {count} groups, {len(y)} rows, taus {taus}, unit {k:g}, {prior}",
        lambda: bz.Linear(formula, {"y": y * k, "x": x, "g": g, "h": h}, prior=prior),
        focus,
        route,
        {"x": [0.5], "g": [0], "h": [0]},
    )


def slopes(rng, is_nasty):
    """Correlated intercepts and slopes in a balanced design, against a dense grid in four axes."""
    count, size = rng.choice([4, 8, 20, 60]), rng.choice([4, 8, 15])
    x, shift = np.linspace(-1.7, 1.7, size), rng.choice([0, 1.7, 5, 30, *[700] * is_nasty])
    taus, rho = rng.choice([0, 0.3, 1, 3], 2), rng.uniform(-1, 1)
    u = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], count) * taus
    y = 1 + u[:, :1] + (2 + u[:, 1:]) * x + rng.normal(size=(count, size))
    eta, s, k = rng.choice([1, 1, 2]), 10 * math.hypot(1, shift), unit(rng, is_nasty)
    light = ("halfnormal", "exponential", "halft")
    priors = [Scale.drawn(rng, scale, 0.5, light) for scale in (2, s / 3, 3)]
    names = ["sigma", "tau_g[Intercept]", "tau_g[x]"]
    prior = {"w": f"normal(0, {s * k})", "rho_g": f"lkj({eta})"}
    prior |= {name: each.text(k) for name, each in zip(names, priors, strict=True)}

    fits = np.array([y.mean(axis=1), y @ x / (x @ x)])  # each group's own, at the middle of x
    squares = np.square(y - fits[0][:, None] - np.outer(fits[1], x)).sum()
    middle, scatter = fits.mean(axis=1), np.cov(fits) * (count - 1)

    def given(is_near, t, v, lean, w):
        """A group's height at the middle is `b` times its slope's score, plus a rest of sd `e`."""
        log_slope, log_rest = _log_scale(v), _log_scale(w)
        noise, tau, b, e = np.exp(2 * t), np.exp(log_slope), np.sinh(lean) / 5, np.exp(log_rest)
        if is_near:  # the coordinates of the prior, which are smoother if x lies near 0
            b, e = shift * tau + e * np.tanh(lean), e / np.cosh(lean)
        A, B, C = b * b + e * e + noise / size, b * tau, tau * tau + noise / (x @ x)
        D = A * C - B * B
        twice = (count - 1) * np.log(D) + (
            C * scatter[0, 0] - 2 * B * scatter[0, 1] + A * scatter[1, 1]
        ) / D
        twice = twice + count * (size - 2) * 2 * t + squares / noise + y.size * _LOG_2PI
        twice += count * math.log(size * (x @ x)) + 2 * math.log(count)
        A, B, C = A / count + s * s * (1 + shift**2), B / count + s * s * shift, C / count
        D = A * (C + s * s) - B * B
        solved = ((C + s * s) * middle[0] - B * middle[1]) / D, (A * middle[1] - B * middle[0]) / D
        twice = twice + np.log(D) + middle[0] * solved[0] + middle[1] * solved[1]
        slope = s * s * (shift * solved[0] + solved[1])
        variance = s * s - s**4 * ((C + s * s) * shift**2 - 2 * B * shift + A) / D
        origin = np.hypot(b - shift * tau, e)
        logs = priors[0].of_log(t) + priors[1].of_log(np.log(origin)) + priors[2].of_log(log_slope)
        logs = logs + 2 * eta * np.log(e / origin)
        logs = logs + np.log((1 + v - log_slope) * (1 + w - log_rest))
        logs = logs + (0 if is_near else np.log(np.cosh(lean) / 5 / origin))
        constant = special.betaln(eta, eta) + (2 * eta - 1) * math.log(2)
        return logs - twice / 2 - constant, origin, (b - shift * tau) / origin, slope, variance

    def route(cuts):
        rough, fine = truths(shift < 2)
        if abs(rough[0] - fine[0]) < 1e-3:
            return rough, fine
        return min((rough, fine), [*truths(shift >= 2)], key=lambda t: abs(t[0][0] - t[1][0]))

    def truths(is_near):
        box = np.array([[-1.2, 1.2], [-5, 5], [-8, 8], [-4.6, 5]])
        for sides in [(24, 30, 30, 30)] * 2 + [(16, 56, 72, 48), (20, 76, 100, 64)]:
            axes = [np.linspace(*ends, n) for ends, n in zip(box, sides, strict=True)]
            logs, origin, rhos, slope, variance = given(is_near, *np.ix_(*axes))
            if sides[0] == 24:
                raised = logs + 2 * np.log1p(origin)
                heavy = np.nonzero((logs > logs.max() - 16) | (raised > raised.max() - 16))
                box = np.array(
                    [
                        a[[i.min(), i.max()]] + np.diff(a)[0] * np.array([-1, 1])
                        for a, i in zip(axes, heavy, strict=True)
                    ]
                )
                continue
            total, volume = special.logsumexp(logs), math.prod(np.diff(a)[0] for a in axes)
            grid = Grid(axes, np.exp(logs - total), total, np.zeros(logs.shape, bool))
            known = {
                "sigma": _along(grid, 0, lambda t: t),
                "tau_g[x]": _along(grid, 1, _log_scale),
                "tau_g[Intercept]": _moments(grid, origin),
                "w[x]": grid.of_normals(slope, variance),
            }
            known = {name: each.scaled(k) for name, each in known.items()}
            evidence = total + math.log(volume) - y.size * math.log(k)
            yield evidence, known | {"rho_g[Intercept, x]": _moments(grid, rhos)}

    rows = {"y": y.ravel() * k, "x": np.tile(x + shift, count), "g": np.arange(count).repeat(size)}
    return Problem(
        f"{count} groups of {size}, x about {shift}, taus {taus}, unit {k:g}, {prior}",
        lambda: bz.Linear("y ~ x + (x | g)", rows, prior=prior),
        str(rng.choice(["tau_g[x]", "w[x]"])),
        route,
    )


def _moments(grid, values):
    mean = (grid.weights * values).sum()
    return Known(mean, math.sqrt((grid.weights * (values - mean) ** 2).sum()))


def _log_scale(v):
    """Even steps in v hurry through the scales that are as good as 0."""
    return v - np.exp(-v - 2.5)


def _along(grid, axis, log_of):
    """Of a scale whose axis has even steps, between which its log density is interpolated."""
    t, masses = grid.axes[axis], grid.weights.sum(axis=tuple({0, 1, 2, 3} - {axis}))
    fine = np.linspace(t[0], t[-1], 20_001)
    heights = np.exp(CubicSpline(t, np.log(masses + 1e-300))(fine))
    above = (np.cumsum(heights[::-1])[::-1] - heights / 2) / heights.sum()
    known, logs = grid.of_axis(axis, lambda v: np.exp(log_of(v))), log_of(fine)
    return Known(known.mean, known.sd, lambda cut: np.interp(np.log(max(cut, 1e-300)), logs, above))
