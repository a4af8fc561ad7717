import numpy as np
import pytest

from debias import ConditionalDistribution
from debias.prediction.extrapolation import Extrapolation


def simulate_truncated(curvature=0.0, noise_growth=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 3))
    noise = 0.1 * np.exp(noise_growth * X[:, 0]) * rng.normal(size=len(X))
    y = 0.5 * X[:, 0] + curvature * X[:, 0] ** 2 + 0.2 * X[:, 1] + noise
    return X, y, X[:, 0] > 0


@pytest.mark.parametrize(("curvature", "noise_growth"), [(0, 0), (0.08, 0), (0, 0.5)])
def test_distribution_covers_beyond_observed_rows(curvature, noise_growth):
    X, y, is_hidden = simulate_truncated(curvature, noise_growth)
    model = ConditionalDistribution(2).fit(X, np.where(is_hidden, np.nan, y))
    interval = model.at(X[is_hidden]).interval()
    assert np.mean((interval.lower < y[is_hidden]) & (y[is_hidden] < interval.upper)) > 0.9
    assert np.median(interval.upper - interval.lower) < 1.0  # the outcome's own spread gives 2.1


def test_imputations_share_the_error_of_extrapolation():
    X, y, is_hidden = simulate_truncated(curvature=0.08)
    model = ConditionalDistribution(2).fit(X[:600], np.where(is_hidden, np.nan, y)[:600])
    means = model.impute(X[is_hidden], 8).mean(axis=0)
    assert abs(means.mean() - y[is_hidden].mean()) < 2.5 * means.std(ddof=1) < 1


def test_extrapolation_ignores_units_and_row_order():
    X, y, is_hidden = simulate_truncated(curvature=0.08)
    y, order = np.where(is_hidden, np.nan, y), np.random.default_rng(1).permutation(len(y))
    expected = Extrapolation(X, y, 2).compare_rows(X)
    rescaled = X * [1e3, 0.01, 7] + 5
    actual = Extrapolation(rescaled[order], y[order], 2).compare_rows(rescaled)
    for name in ("distance", "offset", "scatter_factor", "errors"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-6)


def test_estimate_difference_matches_known_gradient():
    X, y, is_hidden = simulate_truncated()
    model = Extrapolation(X, np.where(is_hidden, np.nan, y), 2)
    difference, error = model.estimate_difference(np.array([[1.0, 0, 0], [2.0, 0, 0]]))
    assert difference == pytest.approx(0.5, abs=0.02) and 0.05 < error < 0.15
