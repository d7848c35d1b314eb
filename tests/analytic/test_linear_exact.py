"""The exact linear posterior, each formula beside a second route to the same number."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, stats

from bayeszoo.analytic.linear import Regression
from bayeszoo.analytic.parts.linear_selection import best_scale, leave_one_out, rescaled
from bayeszoo.analytic.solvers.gaussian.statistics import Statistics, _by_cholesky, _by_householder
from bayeszoo.core.errors import DeclinedError, InputError
from bayeszoo.core.priors import Prior, parse_prior
from bayeszoo.zoo.regression.linear.priors import parse_noise
from bayeszoo.zoo.regression.weight_priors import WEIGHT_FAMILIES

NOISES = {
    "flat": lambda s: 0.0,
    "jeffreys": lambda s: -math.log(s),
    "halfnormal(2)": stats.halfnorm(scale=2).logpdf,
    "halfcauchy(2.5)": stats.halfcauchy(scale=2.5).logpdf,
    "halft(3, 2)": lambda s: math.log(2) + stats.t.logpdf(s, 3, scale=2),
    "exponential(0.5)": stats.expon(scale=2).logpdf,
    "lognormal(-0.5, 0.8)": stats.lognorm(0.8, scale=math.exp(-0.5)).logpdf,
    "gamma(3, 2)": stats.gamma(3, scale=0.5).logpdf,
    "invgamma(3, 2)": lambda s: stats.invgamma.logpdf(s * s, 3, scale=2) + math.log(2 * s),
}
WEIGHTS = {
    "normal": ["normal(1, 3)", "normal(0, 0.5)", "normal(-1, 2)"],
    "conjugate": ["conjugate(1, 3)", "conjugate(0, 0.5)", "conjugate(-1, 2)"],
    "flat": ["flat"] * 3,
    "mixed": ["normal(1, 3)", "flat", "conjugate(-1, 2)"],
}


def regression(X, y, weights, noise):
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    texts = [weights] * X.shape[1] if isinstance(weights, str) else weights
    priors = [parse_prior(text, WEIGHT_FAMILIES) for text in texts]
    names = [f"x{j}" for j in range(X.shape[1])]
    return Regression(Statistics.of(X, y), names, priors, parse_noise(noise))


def sample(n=12, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(2, 1, (n, 2))])
    return X, X @ [1, 0.5, -2] + 1.3 * rng.normal(size=n)


def textbook(X, y, priors, sigma):
    """Mean, covariance and log p(y | sigma), by inverting the precision matrix."""
    m, s = np.array([prior.parameters or (0, np.inf) for prior in priors]).T
    s = s * [sigma if prior.family == "conjugate" else 1 for prior in priors]
    covariance = np.linalg.inv(X.T @ X / sigma**2 + np.diag(s**-2.0))
    mean = covariance @ (X.T @ y / sigma**2 + m / s**2)
    at_mean = np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    return mean, covariance, log_joint(X, y, priors, mean, sigma) + at_mean


def log_joint(X, y, priors, w, sigma):
    def log_normal(x, mean, sd):
        return -(((x - mean) / sd) ** 2) / 2 - math.log(sd * math.sqrt(2 * math.pi))

    total = log_normal(y, X @ w, sigma).sum()
    for prior, weight in zip(priors, w, strict=True):
        if prior.parameters:
            mean, scale = prior.parameters
            total += log_normal(weight, mean, scale * (sigma if prior.family != "normal" else 1))
    return total


def marginals(posterior):
    return [posterior.marginal(quantity) for quantity in posterior.quantities]


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_every_prior_against_adaptive_integration_of_the_textbook_formulas(weights, noise):
    X, y = sample()
    problem = regression(X, y, WEIGHTS[weights], noise)
    posterior = problem.solve()
    *w, sigma = marginals(posterior)
    cut, new = np.array([each.ppf(0.2) for each in w]), np.array([1.0, 5.0, -1.0])
    predicted = posterior.predict(new[None], level=0.9).iloc[0]

    def integrand(t):
        s = math.exp(t)
        mean, covariance, log_likelihood = textbook(X, y, problem.priors, s)
        variance, line, line_variance = np.diag(covariance), new @ mean, new @ covariance @ new
        below = stats.norm.cdf(
            [*cut, predicted.mean_upper, predicted.lower],
            [*mean, line, line],
            np.sqrt([*variance, line_variance, line_variance + s * s]),
        )
        values = [1, *mean, s, line, *(variance + mean**2), s * s, line_variance + line**2, *below]
        scale = log_likelihood + NOISES[noise](s) + t - posterior.log_normaliser
        return math.exp(scale) * np.array(values)

    middle = math.log(sigma.ppf(0.7))
    left, right = (
        integrate.quad_vec(integrand, *ends, epsabs=1e-9)[0] for ends in [(-3, middle), (middle, 7)]
    )
    mass, means, squares, below = np.split(left + right, [1, 6, 11])
    assert (mass[0], left[0]) == pytest.approx((1, 0.7), abs=1e-9)
    assert [each.mean for each in (*w, sigma)] + [predicted["mean"]] == pytest.approx(means, 1e-8)
    sds = np.sqrt(squares - means**2)
    assert [each.sd for each in (*w, sigma)] + [predicted.mean_sd] == pytest.approx(sds, 1e-8)
    assert predicted.sd == pytest.approx(math.sqrt(sds[4] ** 2 + squares[3]), 1e-8)
    assert below == pytest.approx([0.2, 0.2, 0.2, 0.95, 0.05], abs=1e-9)
    is_proper = weights in ("normal", "conjugate") and noise not in ("flat", "jeffreys")
    assert posterior.log_evidence == (posterior.log_normaliser if is_proper else None)

    def joint(v):
        return log_joint(X, y, problem.priors, v[:3], v[3]) + NOISES[noise](v[3])

    mode = np.append(posterior.mode.point["w"], posterior.mode.point["sigma"])
    slopes = [(joint(mode + step) - joint(mode - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert slopes == pytest.approx([0] * 4, abs=1e-7)
    density = posterior.log_density({"w": cut, "sigma": np.array(0.9)})
    assert density + posterior.log_normaliser == pytest.approx(joint([*cut, 0.9]), 1e-11)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_known_noise_against_the_textbook_formulas(weights):
    X, y = sample()
    problem = regression(X, y, WEIGHTS[weights], 1.5)
    posterior = problem.solve()
    mean, covariance, log_evidence = textbook(X, y, problem.priors, 1.5)
    assert posterior.summary()["mean"].to_numpy() == pytest.approx(mean, 1e-11)
    assert posterior.summary()["sd"].to_numpy() == pytest.approx(np.diag(covariance) ** 0.5, 1e-11)
    assert posterior.mode.point["w"] == pytest.approx(mean, 1e-11)
    assert posterior.log_normaliser == pytest.approx(log_evidence, 1e-12)


def test_conjugate_evidence_is_a_multivariate_t_density():
    X, y = sample()
    shape = 2 / 3 * (np.eye(12) + 4 * X @ X.T)
    expected = stats.multivariate_t(X @ np.ones(3), shape, df=6).logpdf(y)
    posterior = regression(X, y, "conjugate(1, 2)", "invgamma(3, 2)").solve()
    assert (posterior.method, posterior.error) == ("closed form", None)
    assert posterior.log_evidence == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("n", [40, 70, 10**4, 10**9])
def test_moments_of_sigma_do_not_cancel_with_many_rows(n):
    data = Statistics(n, np.zeros(2), np.diag([n**0.5] * 3))
    sigma = Regression(data, ["x"], [Prior("flat")], Prior("jeffreys")).solve().sigma
    with mpmath.workdps(40):
        shape, unit = mpmath.mpf(n - 1) / 2, mpmath.sqrt(n / 2)
        mean = unit * mpmath.gammaprod([shape - 0.5], [shape])
        sd = mpmath.sqrt(unit**2 / (shape - 1) - mean**2)
    assert (sigma.mean, sigma.sd) == pytest.approx((float(mean), float(sd)), 1e-12)
    # A normal prior too wide to matter asks the same of the quadrature.
    wide = Regression(data, ["x"], [Prior("normal", (0, 1e9))], Prior("jeffreys")).solve()
    assert (wide.sigma.mean, wide.sigma.sd) == pytest.approx(
        (sigma.mean, sigma.sd), abs=sigma.sd * max(wide.error, 1e-11) * 3
    )
    assert wide.sigma.cdf(sigma.ppf([0.01, 0.6])) == pytest.approx([0.01, 0.6], abs=1e-6)


@pytest.mark.parametrize(
    ("n", "weights", "noise"),
    [
        (12, "mixed", "halfcauchy(2.5)"),
        (12, "conjugate", "invgamma(3, 2)"),
        (12, "mixed", 1.5),
        (2, "normal", "halfcauchy(2.5)"),
        (3, "flat", "halfcauchy(2.5)"),
    ],
)
def test_draws_and_distribution_functions_agree(n, weights, noise):
    posterior = regression(*sample(n), WEIGHTS[weights], noise).solve()
    draws = posterior.draw(20_000, np.random.default_rng(1))
    q = np.array([1e-6, 0.025, 0.5, 0.9, 1 - 1e-6])
    for quantity, marginal in zip(posterior.quantities, marginals(posterior), strict=True):
        assert stats.kstest(quantity.of(draws), marginal.cdf).pvalue > 1e-5  # 19 tests: 0.02%
        x = marginal.ppf(q)
        assert marginal.cdf(x) == pytest.approx(q, 1e-8)
        assert marginal.sf(x) == pytest.approx(1 - q, 1e-8)
        assert integrate.quad(marginal.pdf, x[1], x[3])[0] == pytest.approx(0.875)
        assert np.isnan(marginal.ppf([-0.1, 1.1])).all()
        assert marginal.ppf(1) == np.inf
        assert marginal.cdf([[-np.inf], [np.inf]]) == pytest.approx(np.array([[0], [1]]))
        assert marginal.pdf([-np.inf, np.inf]).tolist() == [0, 0]


def test_draws_have_the_right_dependence():
    X, y = sample()
    problem = regression(X, y, WEIGHTS["mixed"], "halfnormal(2)")
    draws = problem.solve().draw(2000, np.random.default_rng(2))
    squares = []
    for w, sigma in zip(draws["w"], draws["sigma"], strict=True):
        mean, covariance, _ = textbook(X, y, problem.priors, sigma)
        squares.append((w - mean) @ np.linalg.solve(covariance, w - mean))
    assert stats.kstest(squares, stats.chi2(3).cdf).pvalue > 1e-4


def test_a_prior_in_conflict_with_the_data_gives_two_peaks_and_both_count():
    y = 13.7 + np.tile([-0.1, 0.1], 10)
    X = np.ones((20, 1))
    problem = regression(X, y, "normal(0, 1)", "jeffreys")
    posterior = problem.solve()
    # The other way round: sigma in closed form, then w on a grid.
    w = np.linspace(-9, 18, 200_001)
    squares = 0.2 + 20 * (w - 13.7) ** 2
    density = np.exp(-(w**2) / 2) * squares**-10
    density /= density.sum()
    assert 0.01 < density[w > 12].sum() < 0.99
    marginal = marginals(posterior)[0]
    assert marginal.mean == pytest.approx(density @ w, 1e-9)
    assert marginal.sf(12) == pytest.approx(density[w > 12].sum(), 1e-6)
    assert marginal.cdf(marginal.ppf([0.01, 0.5, 0.999])) == pytest.approx([0.01, 0.5, 0.999])
    best = w[np.argmax(-(w**2) / 2 - 10.5 * np.log(squares))]
    assert posterior.mode.point["w"][0] == pytest.approx(best, abs=2e-4)


@pytest.mark.parametrize("design", ["units", "dates", "wide", "twins"])
def test_awkward_designs_against_high_precision(design):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(9, 4)), rng.normal(size=9)
    scales = np.full(4, 10.0)
    if design == "units":
        X *= [1e-9, 1e12, 1, 1e6]
    elif design == "dates":
        X[:, 0], X[:, 1], scales[0] = 1, 1.7e9 + np.arange(9), 1e10
    elif design == "wide":
        X, y = X[:2] * [1e-4, 1e7, 1, 1e3], y[:2]
    else:
        X[:, 3] = X[:, 1]
        X *= [1e-3, 1e4, 1, 1e4]
    posterior = regression(X, y, [f"normal(0, {s})" for s in scales], 0.5).solve()
    with mpmath.workdps(80):
        A, b, prior = mpmath.matrix(X), mpmath.matrix(y), mpmath.diag(scales**2)
        covariance = (A.T * A * 4 + prior**-1) ** -1
        mean, spread = covariance * A.T * b * 4, A * prior * A.T + mpmath.eye(len(y)) / 4
        evidence = -((b.T * spread**-1 * b)[0] + mpmath.log(mpmath.det(2 * mpmath.pi * spread))) / 2
    for j, marginal in enumerate(marginals(posterior)):
        sd = float(mpmath.sqrt(covariance[j, j]))
        assert (marginal.mean, marginal.sd) == pytest.approx((float(mean[j]), sd), abs=1e-9 * sd)
    assert posterior.log_evidence == pytest.approx(float(evidence), abs=1e-9)


def test_more_weights_than_rows_with_unknown_noise():
    X, y = sample(2)
    posterior = regression(X, y, "normal(0, 2)", "halfnormal(1)").solve()

    def joint(s):
        spread = 4 * X @ X.T + s * s * np.eye(2)
        return stats.multivariate_normal(cov=spread).pdf(y) * stats.halfnorm.pdf(s)

    assert posterior.log_evidence == pytest.approx(math.log(integrate.quad(joint, 0, 12)[0]), 1e-9)
    assert posterior.map is None
    assert "unbounded" in posterior.notes[-1]
    assert regression(X, y, "normal(0, 2)", "invgamma(1, 1)").solve().map is not None


@pytest.mark.parametrize(
    ("n", "noise", "moments"),
    [
        (4, "jeffreys", 0),
        (5, "jeffreys", 1),
        (6, "jeffreys", 2),
        (5, "flat", 0),
        (3, "halfcauchy(1)", 0),
        (4, "halfcauchy(1)", 1),
        (5, "halfcauchy(1)", 2),
        (3, "halfnormal(1)", 2),
    ],
)
def test_moments_that_do_not_exist_are_not_reported(n, noise, moments):
    posterior = regression(*sample(n), "flat", noise).solve()
    summary, predicted = posterior.summary(), posterior.predict(np.ones((1, 3)))
    for table in summary, predicted:
        assert np.isfinite(table["mean"]).tolist() == [moments > 0] * len(table)
        assert np.isfinite(table["sd"]).tolist() == [moments > 1] * len(table)
        assert np.isfinite(table[["lower", "upper"]]).all(axis=None)
    assert any("no finite" in note for note in posterior.notes) == (moments < 2)


def test_a_normal_prior_keeps_a_weights_moments_when_sigma_has_none():
    X, y = sample(1)
    posterior = regression(X[:, :2], y, ["flat", "normal(3, 2)"], "halfcauchy(1)").solve()
    intercept, slope, sigma = marginals(posterior)
    # The one row goes to the flat intercept, so the other two keep their priors.
    assert math.isnan(intercept.mean)
    assert (slope.mean, slope.sd) == pytest.approx((3, 2))
    assert sigma.cdf([0.1, 1, 50]) == pytest.approx(stats.halfcauchy.cdf([0.1, 1, 50]), abs=1e-11)


def test_a_moment_that_barely_exists_is_summed_to_the_end():
    sigma = regression([[1.0]], [2.0], "flat", "halft(2.01, 1)").solve().sigma
    assert sigma.mean**2 + sigma.sd**2 == pytest.approx(2.01 / 0.01, 1e-9)


def test_a_tail_too_heavy_to_integrate_is_declined():
    with pytest.raises(DeclinedError, match="too spread out"):
        regression([[1.0]], [2.0], "flat", "halft(0.01, 1)").solve()


@pytest.mark.parametrize("weights", ["flat", "normal(0, 10)"])
@pytest.mark.parametrize("n", [4, 100_000])
def test_a_perfect_fit_is_improper_unless_something_holds_sigma_up(weights, n):
    X, _ = sample(n)
    y = X @ [0.1, 1e3 / 3, -7.7]
    for noise in "jeffreys", "flat", "halfnormal(1)":
        with pytest.raises(InputError, match=r"improper.*fits every row exactly"):
            regression(X, y, weights, noise).solve()
    assert regression(X, y, weights, "invgamma(2, 1)").solve().sigma.mean > 0
    assert regression(X, y, weights, "jeffreys").mle().point["sigma"] == 0


def test_too_few_rows_for_flat_priors_are_refused():
    with pytest.raises(InputError, match=r"improper.*only 2 rows"):
        regression(*sample(2), "flat", 1).solve()
    with pytest.raises(InputError, match=r"improper.*at least 5 rows, not 4"):
        regression(*sample(4), "flat", "flat").solve()


def test_noise_near_the_rounding_of_the_data_is_flagged():
    X, y = sample()
    assert "Rounding" in regression(X, 1e14 + y, "flat", 1).solve().notes[0]
    assert not regression(X, 1e9 + y, "flat", 1).solve().notes


def test_the_fast_factorisation_equals_the_careful_one_or_stands_aside():
    X, y = sample(10_000)
    origin = np.append(X[0], y[0])
    fast, careful = _by_cholesky(X, y, None, origin), _by_householder(X, y, None, origin)
    assert fast.T @ fast == pytest.approx(careful.T @ careful, 1e-12)
    assert _by_cholesky(X, X[:, 1] + 1e-4 * y, None, origin) is None
    assert _by_cholesky(X * 1e-170, y, None, np.append(X[0] * 1e-170, y[0])) is None


@pytest.mark.parametrize("noise", [1.5, "jeffreys", "invgamma(3, 2)", "halfcauchy(2.5)"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_leave_one_out_equals_fitting_again(weights, noise):
    X, y = sample(9)
    y[2] += 1e4  # an outlier, and a row of great leverage
    X[5, 1] *= 1e4
    for X_, y_ in (X, y), sample(9):
        posterior = regression(X_, y_, WEIGHTS[weights], noise).solve()
        rests = ((np.delete(X_, i, 0), np.delete(y_, i)) for i in range(9))
        without = [regression(*rest, WEIGHTS[weights], noise).solve() for rest in rests]
        expected = [posterior.log_normaliser - each.log_normaliser for each in without]
        assert leave_one_out(posterior, X_, y_) == pytest.approx(expected, rel=1e-8, abs=1e-7)


def test_a_row_whose_absence_leaves_an_improper_posterior_is_named():
    X, y = sample()
    X[:, 2] = np.arange(12) == 6
    with pytest.raises(InputError, match=r"ow 7 cannot be left out.*x2 is all zeros"):
        leave_one_out(regression(X, y, "flat", "jeffreys").solve(), X, y)


@pytest.mark.parametrize("start", [1e-12, 1, 1e12])
@pytest.mark.parametrize("family", ["normal", "conjugate"])
def test_the_best_scale_maximises_the_textbook_evidence(family, start):
    X, y = sample()
    problem = regression(X, y, f"{family}(0, {start})", 1.5)

    def loss(log_scale):
        return -textbook(X, y, [Prior(family, (0, math.exp(log_scale)))] * 3, 1.5)[2]

    expected = math.exp(optimize.minimize_scalar(loss, bracket=(-2, 2)).x)
    best = rescaled(problem, best_scale(problem))
    assert best.priors[0].parameters[1] == pytest.approx(expected, 1e-5)


def test_the_best_scale_is_zero_when_the_columns_explain_nothing():
    assert best_scale(regression([[1], [-1], [1], [-1]], [1, 1, -1, -1.1], "normal(0, 1)", 1)) == 0


def test_mixtures_with_a_long_run_of_like_components_lose_nothing_by_pooling():
    posterior = regression(*sample(2), "normal(0, 2)", "halfnormal(1)").solve()
    marginal, x = marginals(posterior)[1], np.linspace(-6, 6, 13)
    each = posterior.weights.combination(np.eye(3))
    means, sds = posterior.weights.given(posterior.t, each[1])
    expected = stats.norm.cdf(x[:, None], means, sds) @ posterior.integral.weights
    assert len(marginal.weights) < 0.9 * len(posterior.integral.rule(1e-17).index)
    assert marginal.cdf(x) == pytest.approx(expected, abs=1e-12)
