"""The scikit-learn estimators: its own checks, its tools, and numbers by a second route."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import bayeszoo as bz
from bayeszoo.sklearn import BayesianLinearRegression, BayesianLogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore:X fits y exactly")


@pytest.fixture
def rows():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"dose (mg)": rng.normal(50, 10, 60), "age": rng.normal(0, 1, 60)})
    y = 0.2 * X["dose (mg)"] - X["age"] + rng.normal(0, 1, 60)
    return X, y


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@estimator_checks.parametrize_with_checks([BayesianLinearRegression()])
def test_the_regressor_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@estimator_checks.parametrize_with_checks(
    [BayesianLogisticRegression(), BayesianLogisticRegression(laplace=True)]
)
def test_the_classifier_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [BayesianLinearRegression, BayesianLogisticRegression])
def test_column_names_are_held_to(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.slow
def test_the_check_that_needs_scipys_array_api():
    done = python(
        "from bayeszoo.sklearn import *\n"
        "from sklearn.utils.estimator_checks import estimator_checks_generator as checks\n"
        "for estimator in BayesianLinearRegression(), BayesianLogisticRegression():\n"
        "    for fresh, check in checks(estimator):\n"
        "        if 'array_api' in check.func.__name__:\n"
        "            check(fresh); print('ran')",
        SCIPY_ARRAY_API="1",
    )
    assert (done.returncode, done.stdout.count("ran") >= 2) == (0, True), done.stderr


def test_mean_and_sd_are_the_textbooks_under_flat_priors(rows):
    X, y = rows
    A = np.column_stack([np.ones(60), X])
    w, (squares,), *_ = np.linalg.lstsq(A, y)
    leverage = np.einsum("ij,jk,ik->i", A, np.linalg.inv(A.T @ A), A)
    fit = BayesianLinearRegression(prior="flat", noise="jeffreys").fit(X, y)
    mean, sd = fit.predict(X, return_std=True)
    assert mean == pytest.approx(A @ w, rel=1e-10)
    assert sd == pytest.approx(np.sqrt(squares / (60 - 3 - 2) * (1 + leverage)), rel=1e-10)


def test_default_priors_give_the_zoos_predictions(rows):
    X, y = rows
    expected = bz.Linear("y ~ .", X.assign(y=y)).exact().predict(X)
    mean, sd = BayesianLinearRegression().fit(X, y).predict(X, return_std=True)
    assert np.column_stack([mean, sd]) == pytest.approx(expected[["mean", "sd"]].to_numpy())


def test_probabilities_average_over_the_posterior():
    x, y, new = np.array([-2.0, -1, 1, 2, 0.5]), np.array([0, 0, 1, 1, 0]), np.array([0.3, -4])
    w = np.linspace(-20, 20, 20_001)
    density = np.exp(-(w**2) / 2 / 2.5**2) * expit(np.outer(w, x * (2 * y - 1))).prod(axis=1)
    expected = expit(np.outer(new, w)) @ density / density.sum()
    fit = BayesianLogisticRegression(prior="normal(0, 2.5)", fit_intercept=False)
    chances = fit.fit(x[:, None], y).predict_proba(new[:, None])[:, 1]
    stated = fit.posterior_.predict(new[:, None])["error"].to_numpy()
    assert (abs(chances - expected) < 3 * stated).all()
    assert abs(expit(new[1] * fit.coef_.item()) - expected[1]) > 10 * stated[1]


@pytest.mark.parametrize("kind", [BayesianLinearRegression, BayesianLogisticRegression])
def test_two_half_weighted_copies_of_a_row_are_the_row(rows, kind):
    X, y = rows[0][["age"]], rows[1] > 10
    halved = kind().fit(pd.concat([X, X]), np.r_[y, y], sample_weight=0.5)
    whole = kind().fit(X, y)
    assert halved.posterior_.summary().to_numpy() == pytest.approx(
        whole.posterior_.summary().to_numpy(), rel=1e-4
    )


def test_a_sure_prediction_has_finite_log_odds(rows):
    X, y = rows
    fit = BayesianLogisticRegression().fit(X, y > 10)
    assert np.isfinite(fit.decision_function(X * 1e6)).all()


@pytest.mark.parametrize("kind", [BayesianLinearRegression, BayesianLogisticRegression])
def test_names_survive_a_pipeline_a_search_pickling_and_cloning(rows, kind):
    X, y = rows
    y = y if kind is BayesianLinearRegression else np.where(y > 10, "high", "low")
    steps = make_pipeline(StandardScaler(), kind()).set_output(transform="pandas")
    grid = {f"{kind.__name__.lower()}__prior": [{"dose (mg)": "normal(0, 1e-6)"}, None]}
    search = GridSearchCV(steps, grid, cv=3, error_score="raise").fit(X, y)
    assert list(search.best_params_.values()) == [None]
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert list(best[-1].posterior_.summary().index[1:3]) == ["w[dose (mg)]", "w[age]"]
    assert (best.predict(X) == clone(best).fit(X, y).predict(X)).all()


def test_flat_priors_cross_validate_as_least_squares_does(rows):
    ours = cross_val_score(BayesianLinearRegression(prior="flat"), *rows)
    assert ours == pytest.approx(cross_val_score(LinearRegression(), *rows))


@pytest.mark.parametrize("names", [["Intercept", "b"], ["a`", "b"], ["y", "weights"], ["a", "A"]])
def test_awkward_names_do_not_change_the_answer(rows, names):
    X, y = rows
    weights = np.linspace(0.5, 2, 60)
    fit = BayesianLinearRegression().fit(X.set_axis(names, axis=1), y, weights)
    assert fit.coef_ == pytest.approx(BayesianLinearRegression().fit(X, y, weights).coef_)


def test_a_perfect_fit_warns_unless_the_noise_was_chosen():
    X = np.arange(6.0)[:, None]
    with pytest.warns(UserWarning, match="fits y exactly"):
        assert BayesianLinearRegression().fit(X, 2 * X[:, 0]).coef_ == pytest.approx([2])
    with pytest.raises(bz.InputError, match="improper"):
        BayesianLinearRegression(noise="jeffreys").fit(X, 2 * X[:, 0])


def test_three_classes_are_sent_to_one_against_the_rest():
    X, y = np.array([[0, 0], [0, 1], [5, 0], [5, 1], [0, 8], [1, 8]]), list("aabbcc")
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        BayesianLogisticRegression().fit(X, y)
    assert list(OneVsRestClassifier(BayesianLogisticRegression()).fit(X, y).predict(X)) == y


def test_without_scikit_learn_only_this_module_is_missed():
    done = python(
        "import sys; sys.modules['sklearn'] = None\n"
        "import bayeszoo; print(bayeszoo.Linear.example().exact().method)\n"
        "import bayeszoo.sklearn"
    )
    assert "quadrature" in done.stdout
    assert 'pip install "scikit-learn' in done.stderr.splitlines()[-1]


def test_docstring_examples():
    import doctest

    import bayeszoo.sklearn

    assert tuple(doctest.testmod(bayeszoo.sklearn)) == (0, 5)
