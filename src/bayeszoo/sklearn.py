"""Our linear and logistic posteriors as scikit-learn estimators. It needs the extra `sklearn`."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logsumexp

from bayeszoo.analytic.solvers.gaussian.weights import LeastSquares
from bayeszoo.core.errors import InputError
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.regression.linear.entry import Linear
from bayeszoo.zoo.regression.linear.priors import Noise, given_priors
from bayeszoo.zoo.regression.logistic.entry import Logistic
from bayeszoo.zoo.regression.weight_priors import WeightPriors

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "bayeszoo.sklearn needs scikit-learn 1.7 or later. Install it with "
        '`pip install "scikit-learn>=1.7"`, or install bayeszoo with its extra `sklearn`.',
        name="sklearn",
    ) from error

__all__ = ["BayesianLinearRegression", "BayesianLogisticRegression"]

_ROWS_AT_ONCE = 256
_NOISE_OF_A_PERFECT_FIT = 1e-8  # of the size of y


class _Regression(BaseEstimator):
    fit_intercept: bool
    model_: Any

    @property
    def posterior_(self) -> Posterior:
        """The whole posterior, for `summary()`, `probability(...)`, intervals and draws."""
        check_is_fitted(self, "model_")
        return self.model_.exact()

    def _names(self) -> Sequence[str] | None:
        """A data frame's, unless a formula could not hold them. The weights are then x1, x2..."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        names = list(getattr(self, "feature_names_in_", ()))
        try:
            design = Design.of_columns(names, intercept=True, response="_" * 40)
        except InputError:
            return None
        return names if names and len(design.names) == len(names) + 1 else None

    def _keep(self, model: Linear | Logistic) -> tuple[float, Array]:
        """Solve it now, so that `fit` is what fails. Gives the intercept's and weights' means."""
        posterior = model.exact()
        weights = posterior.variables[0].quantities
        means = np.array([posterior.marginal(quantity).mean for quantity in weights])
        self.model_ = model
        return (float(means[0]), means[1:]) if self.fit_intercept else (0.0, means)

    def _blocks(self, X: Array) -> Iterator[Array]:
        """The design matrix of new rows, a few at a time."""
        has_intercept = self.model_.data.design.has_intercept
        for start in range(0, len(X), _ROWS_AT_ONCE):
            rows = X[start : start + _ROWS_AT_ONCE]
            yield np.column_stack([np.ones(len(rows)), rows]) if has_intercept else rows

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "model_")
        return validate_data(self, X, dtype=np.float64, reset=False)


class BayesianLinearRegression(RegressorMixin, _Regression):
    """Linear regression that predicts from its whole posterior, with no sampler.

    Parameters
    ----------
    prior, noise
        As for `bayeszoo.Linear`. Those left out are scaled from the training rows.
    fit_intercept
        The intercept is a weight like any other, named `Intercept`.

    Attributes
    ----------
    coef_, intercept_
        Posterior means.
    model_, posterior_
        The `bayeszoo.Linear`, and its exact posterior.

    Examples
    --------
    >>> regressor = BayesianLinearRegression(prior="normal(0, 1)", noise=1, fit_intercept=False)
    >>> mean, sd = regressor.fit([[1], [2], [3]], [2, 4, 6]).predict([[1]], return_std=True)
    >>> print(mean.round(4), sd.round(4))
    [1.8667] [1.0328]
    """

    def __init__(
        self, *, prior: WeightPriors = None, noise: Noise = None, fit_intercept: bool = True
    ) -> None:
        self.prior, self.noise, self.fit_intercept = prior, noise, fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight k counts as k such rows, so the weights' scale matters."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, copy=True)
        weights, names = _row_weights(sample_weight, X), self._names()

        def model_under(noise: Noise) -> Linear:
            settings: dict[str, Any] = {"prior": self.prior, "noise": noise, "weights": weights}
            return Linear.from_arrays(X, y, names, intercept=self.fit_intercept, **settings)

        model = model_under(self.noise)
        try:
            model.exact()
        except InputError:
            is_default = given_priors(self.prior, self.noise, model.data.design)[1] is None
            if not is_default or LeastSquares(model.data.statistics.rows).residual:
                raise
            noise = _NOISE_OF_A_PERFECT_FIT * (float(np.std(y) or np.abs(y).max()) or 1.0)
            warnings.warn(
                f"X fits y exactly, which drives the noise to 0. It is held at {noise:.1g}, so "
                "the predictions' sd means little. Give noise= to set it.",
                stacklevel=2,
            )
            model = model_under(noise)
        self.intercept_, self.coef_ = self._keep(model)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean and, if asked, the sd of a new observation, noise included."""
        X = self._checked(X)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        posterior, sds = self.model_.exact(), []
        for rows in self._blocks(X):
            line = posterior.weights.combination(rows)
            observation = replace(line, spread=np.hypot(line.spread, 1))
            sds.append(posterior.summarise(observation, np.empty((0, 1)))[1])
        return mean, np.concatenate(sds)


class BayesianLogisticRegression(ClassifierMixin, _Regression):
    """Logistic regression for two classes, whose probabilities average over the posterior.

    Parameters
    ----------
    prior, laplace
        As for `bayeszoo.Logistic`. Priors left out are scaled from the training rows.
    fit_intercept
        The intercept is a weight like any other, named `Intercept`.

    Attributes
    ----------
    classes_
        The two labels. The weights are of the log odds of the second.
    coef_, intercept_
        Posterior means, shaped (1, features) and (1,).
    model_, posterior_
        The `bayeszoo.Logistic`, and its posterior.

    Examples
    --------
    >>> classifier = BayesianLogisticRegression().fit([[-2], [-1], [1], [2]], list("aabb"))
    >>> print(classifier.predict([[3]]), classifier.predict_proba([[0]]).round(2))
    ['b'] [[0.5 0.5]]
    """

    def __init__(
        self, *, prior: WeightPriors = None, laplace: bool = False, fit_intercept: bool = True
    ) -> None:
        self.prior, self.laplace, self.fit_intercept = prior, laplace, fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight k counts as k such rows, so the weights' scale matters."""
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(y)
        if not isinstance(self.laplace, bool | np.bool_):
            raise InputError(f"laplace must be True or False, not {self.laplace!r}.")
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(classes):,} classes: wrap "
                "this estimator in sklearn.multiclass.OneVsRestClassifier."
            )
        if len(classes) < 2:
            raise InputError(f"y must hold two classes, but it has only one class, {classes[0]}.")
        weights = _row_weights(sample_weight, X)
        settings: dict[str, Any] = {
            "prior": self.prior,
            "laplace": self.laplace,
            "weights": weights,
        }
        model = Logistic.from_arrays(
            X, codes, self._names(), intercept=self.fit_intercept, **settings
        )
        intercept, coefficients = self._keep(model)
        self.classes_ = classes
        self.intercept_, self.coef_ = np.array([intercept]), coefficients[None]
        self._log_odds = model.exact().log_odds
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's chance, averaged over the posterior."""
        chances = self._by_class(X, lambda log_odds, shares: expit(log_odds) @ shares)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        return self._by_class(X, lambda log_odds, shares: logsumexp(log_expit(log_odds), 1, shares))

    def decision_function(self, X: ArrayLike) -> Array:
        """The log odds of `predict_proba`, which are nearer 0 than `X @ coef_.T + intercept_`."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0]

    def predict(self, X: ArrayLike) -> Array:
        """The more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _by_class(self, X: ArrayLike, average: Callable[[Array, Array], Array]) -> Array:
        """Each class is averaged for itself, as 1 - p would lose a small chance's digits."""
        blocks = []
        for rows in self._blocks(self._checked(X)):
            log_odds, shares = self._log_odds.at(rows, np.empty(0))[0], self._log_odds.shares
            blocks.append(np.column_stack([average(-log_odds, shares), average(log_odds, shares)]))
        return np.vstack(blocks)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _row_weights(given: ArrayLike | None, X: Array) -> Array | None:
    if given is None:
        return None
    given = np.full(len(X), given) if np.isscalar(given) else given
    weights = check_array(
        given, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (len(X),):
        raise InputError(f"sample_weight must be shaped ({len(X)},), not {weights.shape}.")
    if weights.min() < 0 or not 0 < weights.sum() < math.inf:
        raise InputError("No sample_weight may be negative, and the weights cannot all be zero.")
    return weights
