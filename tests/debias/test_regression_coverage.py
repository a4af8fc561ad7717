"""Seeded simulations against a known truth. Bounds allow three Monte Carlo errors."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from debias import DebiasedRegression
from tests.debias.helpers import is_covered


@pytest.mark.slow
def test_mean_at_and_contrast_cover_under_heteroscedasticity(make_regression_data):
    covered = []
    for seed in range(300):
        X, y, _ = make_regression_data(200, 40, seed)
        mean = 3 + 2 * X[:, 0] - X[:, 1]
        fit = DebiasedRegression().fit(X, mean + (y - mean) * (0.2 + X[:, 0] ** 2))
        covered.append(
            [is_covered(fit.contrast(np.eye(40)[0]), 2), is_covered(fit.mean_at(X[0]), mean[0])]
        )
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) < 0.04)


def test_prediction_at_covers_in_low_and_high_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(12_000, 10))
    y = X[:, 1] + rng.normal(size=12_000) * np.exp(X[:, 0])
    interval = DebiasedRegression().fit(X[:4000], y[:4000]).prediction_at(X[4000:])
    covered, noisy = is_covered(interval, y[4000:]), X[4000:, 0] > 0
    assert covered[noisy].mean() == pytest.approx(0.95, abs=0.015)
    assert covered[~noisy].mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.slow
def test_slope_keeps_nominal_size_with_clustered_errors():
    rejected = []
    groups = np.arange(600) // 20
    for seed in range(400):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 8))
        X[:, 0] += rng.normal(size=30)[groups]
        y = X[:, 1] + rng.normal(size=600) + rng.normal(size=30)[groups]
        fit = DebiasedRegression().fit(X, np.where(rng.random(600) < 0.7, y, np.nan))
        rejected.append([fit.slope(X[:, 0], groups=g).p_value < 0.05 for g in (groups, None)])
    grouped, ungrouped = np.mean(rejected, axis=0)
    assert 0.02 < grouped < 0.08 < 0.2 < ungrouped


@pytest.mark.slow
def test_mean_over_and_slope_cover_with_missing_outcomes(make_regression_data):
    edges = np.array([-np.inf, -1, 0, 1, np.inf])
    means = 3 + 1.5 * stats.truncnorm.mean(edges[:-1], edges[1:])
    covered = []
    for seed in range(300):
        X, y, _ = make_regression_data(400, 10, seed)
        fit = DebiasedRegression().fit(X, y)
        bins = fit.mean_over([(a <= X[:, 0]) & (X[:, 0] < b) for a, b in pairwise(edges)])
        overall = fit.mean_over(np.ones(400))
        covered.append(
            [
                is_covered(bins.simultaneous(), means).all(),
                is_covered(overall, 3),
                is_covered(fit.slope(X[:, 0]), 1.5),
            ]
        )
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) < 0.04)


@pytest.mark.slow
def test_contrast_is_unbiased_with_common_factor():
    errors = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = 0.45 * rng.normal(size=(300, 300)) + 0.9 * rng.normal(size=(300, 1))
        y = 2 * X[:, :5].sum(axis=1) + rng.normal(size=300)
        interval = DebiasedRegression().fit(X, y).contrast(np.eye(300)[99])
        errors.append(interval.estimate / interval.std_error)
    assert abs(np.mean(errors)) < 0.25
    assert np.std(errors) == pytest.approx(1, abs=0.2)
