"""Logistic regression, as nearly exactly as it can be had.

    w_j ~ flat or Normal(m_j, s_j)
    y_i ~ Binomial(trials_i, expit(x_i . w))

The posterior has no closed form. Newton's method finds its mode, and Laplace's approximation is
the normal that matches it there. `log_posterior` and `newton` below are the whole idea;
`solvers/glm` does the same on rows of any number, and copes with separation. The reference, in
`parts/glm`, integrates numerically and states its error.
"""

import numpy as np
from scipy.special import expit, log_expit

from bayeszoo.analytic.parts.glm.posterior import Fit, GLMPosterior, ReferencePosterior
from bayeszoo.core.quantities import Array

__all__ = ["Fit", "LogisticPosterior", "ReferencePosterior", "log_posterior", "newton"]

LogisticPosterior = GLMPosterior


def log_posterior(w: Array, X: Array, y: Array, m: Array, s: Array) -> float:
    """Up to a constant, for the lecture's labels y of -1 and +1. Its maximum is the MAP."""
    return float(log_expit(y * (X @ w)).sum() - (((w - m) / s) ** 2).sum() / 2)


def newton(X: Array, y: Array, m: Array, s: Array, steps: int = 30) -> tuple[Array, Array]:
    """The MAP, and the covariance of Laplace's approximation."""
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        miss = expit(-y * (X @ w))  # the chance that w gives to the other label
        gradient = X.T @ (y * miss) - (w - m) / s**2
        precision = (X.T * miss * (1 - miss)) @ X + np.diag(1 / s**2)
        w = w + np.linalg.solve(precision, gradient)
    return w, np.linalg.inv(precision)


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("logistic", "exact")
