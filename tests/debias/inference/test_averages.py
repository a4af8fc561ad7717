import numpy as np
import pytest
from scipy.special import expit

from debias import DebiasedRegression
from debias.inference import averages


def test_mean_over_and_slope_match_sample_statistics_on_complete_data(make_regression_data):
    X = make_regression_data()[0]
    y = np.sin(3 * X[:, 0]) + X[:, 1] + np.random.default_rng(0).normal(size=300)
    fit, values = DebiasedRegression().fit(X, y), X[:, 0] ** 2
    assert fit.mean_over(values > 1).estimate == pytest.approx(y[values > 1].mean())
    assert fit.slope(values).estimate == pytest.approx(np.polyfit(values, y, 1)[0])


def test_slope_shift_applies_only_to_missing_outcomes(make_regression_data):
    X, y, _ = make_regression_data()
    fit = DebiasedRegression().fit(X, y)
    change = fit.slope(X[:, 0], shift=-0.5).estimate - fit.slope(X[:, 0]).estimate
    assert change == pytest.approx(np.polyfit(X[:, 0], -0.5 * np.isnan(y), 1)[0])


def draw_heteroscedastic_sample(seed, dependence=-0.5, row_count=3000):
    """Return X, y with and without gaps, and a regressor. The noisy rows are missing more often."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    X[:, 2] = is_noisy = X[:, 2] > 0
    y = (X[:, 0] + X[:, 1]) / 2 + np.where(is_noisy, 0.6, 0.2) * rng.normal(size=row_count)
    values = dependence * y + rng.normal(size=row_count)
    is_missing = rng.random(row_count) < np.where(is_noisy, 0.55, 0.1)
    return np.column_stack([X, values]), np.where(is_missing, np.nan, y), y, values


def compute_mean_slope_error():
    errors = []
    for seed in range(30):
        X, y, complete_y, values = draw_heteroscedastic_sample(seed)
        interval = DebiasedRegression().fit(X, y).slope(values)
        errors.append(
            (interval.estimate - np.polyfit(values, complete_y, 1)[0]) / interval.std_error
        )
    return np.mean(errors)


def test_slope_is_unbiased_when_missing_rows_are_noisier(monkeypatch):
    assert abs(compute_mean_slope_error()) < 0.3
    monkeypatch.setattr(averages, "MAX_SPREAD_STEP", 0.0)
    assert compute_mean_slope_error() > 0.8


def test_spread_is_not_balanced_for_an_independent_regressor(monkeypatch):
    X, y, _, values = draw_heteroscedastic_sample(0, dependence=0.0)
    fit = DebiasedRegression().fit(X, y)
    interval = fit.slope(values)
    monkeypatch.setattr(averages, "MAX_SPREAD_STEP", 0.0)
    assert fit.slope(values).std_error == interval.std_error


def test_mean_over_covers_with_an_interaction():
    """The missing rows have another mean of X₀X₁, which no column describes."""
    errors = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 3))
        product = X[:, 0] * X[:, 1]
        y = X[:, 0] + X[:, 1] + product / 2 + rng.normal(size=2000) / 2
        is_missing = rng.random(2000) < expit(product.clip(-1.5, 1.5))
        fit = DebiasedRegression().fit(X, np.where(is_missing, np.nan, y))
        interval = fit.mean_over(np.ones(2000))
        errors.append(interval.estimate / interval.std_error)
    assert abs(np.mean(errors)) < 0.5
    assert 0.75 < np.std(errors) < 1.25


@pytest.fixture
def nonlinear_sample():
    X, y, _, values = draw_heteroscedastic_sample(0, row_count=1500)
    return X, y + X[:, 0] * X[:, 1] / 2, values


def test_corrected_slope_equals_weighted_sum_and_shifts_linearly(nonlinear_sample):
    X, y, values = nonlinear_sample
    fit = DebiasedRegression().fit(X, y)
    estimate, weights = fit.slope(values).estimate, fit.diagnose_slope(values).weights
    assert weights @ np.nan_to_num(y) == pytest.approx(estimate)
    assert not weights[np.isnan(y)].any()
    assert [weights.sum(), weights @ values] == pytest.approx([0, 1], abs=1e-9)
    expected = estimate + np.polyfit(values, 2.0 * np.isnan(y), 1)[0]
    assert fit.slope(values, shift=2.0).estimate == pytest.approx(expected)


def test_corrected_slope_is_invariant_to_row_order_and_units(nonlinear_sample):
    X, y, values = nonlinear_sample
    order = np.random.default_rng(0).permutation(len(y))
    expected = DebiasedRegression().fit(X, y).slope(values)
    fit = DebiasedRegression().fit(X[order] * [1e6, -1, 1e-6, 3, 1] + 5, 1e3 * y[order] - 40)
    interval = fit.slope(10 * values[order])
    assert interval.estimate / 100 == pytest.approx(expected.estimate, rel=1e-5)
    assert interval.std_error / 100 == pytest.approx(expected.std_error, rel=1e-5)
