"""Compatibility of the estimators with scikit-learn and pandas."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from debias import ConditionalDistribution, DebiasedRegression, InferenceError, TreatmentEffect
from debias.comparators import Comparator

EXPECTED_FAILURES = {
    "check_n_features_in_after_fitting": "a wrong width is rejected with another message",
    "check_estimators_empty_data_messages": "no columns is rejected with another message",
    "check_dtype_object": "cells that are not numbers raise InferenceError, not TypeError",
    "check_supervised_y_2d": "y of shape (n, 1) is rejected, not flattened with a warning",
}


def to_named_frame(X):
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_regression_passes_scikit_learn_estimator_checks():
    results = check_estimator(DebiasedRegression(), on_fail=None)
    assert len(results) > 45
    assert {r["check_name"] for r in results if r["status"] == "failed"} == set(EXPECTED_FAILURES)


def test_estimators_support_clone_pipeline_and_grid_search(make_regression_data):
    X, y, _ = make_regression_data(200, 6)
    model = DebiasedRegression(LogisticRegression(), random_state=None)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    search = GridSearchCV(model, {"propensity__C": [0.1, 1], "rule": ["min-cv"]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.6 and is_regressor(model)
    check_is_fitted(search.best_estimator_)
    assert not hasattr(clone(search.best_estimator_), "n_features_in_")
    pipeline = make_pipeline(StandardScaler(), DebiasedRegression()).fit(X, y)
    expected = DebiasedRegression().fit(X, y).mean_at(X[:5]).estimate
    np.testing.assert_allclose(pipeline.predict(X[:5]), expected, atol=1e-6)
    assert clone(TreatmentEffect(rule="min-cv")).rule == "min-cv"


@pytest.mark.parametrize(
    ("estimator", "method", "arguments"),
    [
        (DebiasedRegression(), "mean_at", "X, y"),
        (TreatmentEffect(), "at", "X, y, treated"),
        (ConditionalDistribution(), "at", "X, y"),
        (Comparator("refit"), "mean_at", "X, y"),
    ],
)
def test_check_is_fitted_passes_only_after_fit(make_regression_data, estimator, method, arguments):
    X, y, _ = make_regression_data(100, 4)
    estimator = clone(estimator)
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    with pytest.raises(NotFittedError) as raised:
        getattr(estimator, method)(X[0])
    name = type(estimator).__name__
    assert str(raised.value) == f"This {name} is not fitted; call fit({arguments}) first."
    assert isinstance(raised.value, InferenceError)
    treated = [np.arange(100) % 2] if "treated" in arguments else []
    check_is_fitted(estimator.fit(X, y, *treated))


@pytest.mark.slow
def test_default_fit_imports_no_scikit_learn_models_or_pandas():
    program = (
        "import sys, numpy as np, debias; X = np.random.default_rng(0).normal(size=(50, 4));"
        "debias.DebiasedRegression().fit(X[:, 1:], X[:, 0]).mean_at(X[0, 1:]);"
        "assert not {'sklearn.linear_model', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("to_frame", [to_named_frame, pd.DataFrame])
def test_queries_are_aligned_by_column_label(make_regression_data, to_frame):
    X, y, _ = make_regression_data(200, 6)
    table, fit = to_frame(X), DebiasedRegression().fit(to_frame(X), y)
    flipped = table.iloc[:3, ::-1]
    for estimate_at in (
        fit.mean_at,
        fit.contrast,
        fit.prediction_at,
        Comparator("refit").fit(table, y).mean_at,
        TreatmentEffect().fit(table, y, np.arange(200) % 2).at,
    ):
        expected = estimate_at(X[:3]).estimate
        np.testing.assert_allclose(estimate_at(flipped).estimate, expected)
        assert estimate_at(flipped.iloc[1]).estimate == pytest.approx(expected[1])
        with pytest.raises(InferenceError, match=r"differ in: .*other"):
            estimate_at(flipped.rename(columns={table.columns[0]: "other"}))
    assert hasattr(fit, "feature_names_in_") == (to_frame is to_named_frame)


def test_coefficients_returns_debiased_table(make_regression_data):
    X, y, _ = make_regression_data(300, 8)
    table = to_named_frame(X).assign(x5=-3 * X[:, 6], x7=1.0)
    fit = DebiasedRegression().fit(table, y)
    coefficients = fit.coefficients(level=0.99)
    assert coefficients.index[coefficients.estimate.isna()].tolist() == ["x5", "x6", "x7"]
    assert coefficients.lower.x0 < 2 < coefficients.upper.x0 and coefficients.p_value.x0 < 1e-9
    assert abs(fit.pilot_coef_[1]) < abs(coefficients.estimate.x1)
    expected = fit.contrast(np.eye(8)[:5], level=0.99).to_frame()
    np.testing.assert_allclose(coefficients.iloc[:5, :4], expected)


@pytest.mark.parametrize("shape", [(300, 30), (100, 300)])
def test_contrast_error_names_collinear_columns(make_regression_data, shape):
    X, y, _ = make_regression_data(*shape)
    fit = DebiasedRegression().fit(to_named_frame(X).assign(x9=-3 * X[:, 4], x7=2.0), y)
    for column, names in [(9, "x4, x9"), (7, "x7")]:
        with pytest.raises(InferenceError, match=rf": {names}\.$"):
            fit.contrast(np.eye(shape[1])[column])
