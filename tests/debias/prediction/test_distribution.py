"""Predictive distributions against known true distributions."""

import pickle

import numpy as np
import pytest
from scipy import stats

from debias import ConditionalDistribution, Distribution, InferenceError
from debias.prediction.distribution import NORMAL_SCORES


def simulate_skewed_data(n, seed):
    """A long lower tail, whose length grows with the second column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    scale = np.exp(0.5 * X[:, 1])
    return X, 3 * X[:, 0] - scale * rng.exponential(size=n), scale


@pytest.mark.slow
def test_conditional_distribution_calibrates_each_tail():
    (X, y, _), (X_test, truth, scale) = (
        simulate_skewed_data(3000, 0),
        simulate_skewed_data(20_000, 1),
    )
    result = ConditionalDistribution(2).fit(X, y).at(X_test)
    levels = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    quantiles = result.quantile(levels)
    fractions = np.mean(truth[:, None] < quantiles, axis=0)
    assert (np.abs(fractions - levels) < 3.5 * np.sqrt(levels * (1 - levels) / 2600)).all()
    assert 0.01 < np.mean((truth < quantiles[:, 0])[scale > 1.5]) < 0.05

    def compute_pinball_loss(values):
        return np.maximum(
            levels * (errors := truth[:, None] - values), (levels - 1) * errors
        ).mean()

    assert compute_pinball_loss(quantiles) < 1.1 * compute_pinball_loss(
        3 * X_test[:, :1] + scale[:, None] * np.log(levels)
    )


def test_distribution_matches_normal_quantiles_cdf_and_samples():
    normal = Distribution(np.array([10 + 2 * NORMAL_SCORES, NORMAL_SCORES]), 500)
    np.testing.assert_allclose(normal.quantile(0.9999), stats.norm([10, 0], [2, 1]).ppf(0.9999))
    np.testing.assert_allclose(normal.cdf([11, -3]), stats.norm.cdf([0.5, -3]))
    assert stats.kstest(normal.sample(5000)[0], stats.norm(10, 2).cdf).pvalue > 0.01
    assert normal.interval(0.9).upper[0] == pytest.approx(13.2897, abs=1e-4)
    with pytest.raises(InferenceError, match="too few for a"):
        normal.interval(0.9999)
    with pytest.raises(InferenceError, match="between 0 and 1"):
        normal.quantile(84)


@pytest.mark.slow
def test_at_is_invariant_to_own_outcome_row_order_and_batch():
    X, y, _ = simulate_skewed_data(300, 2)
    fit, order = ConditionalDistribution().fit(X, y), np.random.default_rng(0).permutation(300)
    expected = fit.at(X[7], own_rows=[7]).grid
    with_outlier = ConditionalDistribution().fit(X, np.where(np.arange(300) == 7, 99, y))
    shuffled = ConditionalDistribution().fit(X[order], y[order])
    for result in (
        with_outlier.at(X[7], [7]).grid,
        shuffled.at(X[7], [np.argmax(order == 7)]).grid,
        pickle.loads(pickle.dumps(fit)).at(X[5:9], range(5, 9)).grid[2:3],
    ):
        np.testing.assert_allclose(result, expected, atol=1e-9)


@pytest.mark.slow
def test_interval_covers_with_missing_trusted_column_or_extrapolation():
    (X, y, _), (X_test, truth, _) = simulate_skewed_data(1000, 3), simulate_skewed_data(3000, 4)
    fit = ConditionalDistribution(2).fit(X, y)
    for rows, values in [
        (X_test * [np.nan, 1, 1, 1, 1], truth),
        (X_test + 8 * np.eye(5)[0], truth + 24),
    ]:
        result = fit.at(rows).interval()
        assert np.mean((result.lower < values) & (values < result.upper)) > 0.92
    assert fit.at(np.full(5, np.nan)).quantile(0.16)[0] == pytest.approx(np.quantile(y, 0.16), 0.01)


@pytest.mark.parametrize("m", [10, 25])
@pytest.mark.slow
def test_interval_covers_on_tiny_samples(m):
    covered = []
    for seed in range(40):
        X, y, _ = simulate_skewed_data(m + 100, seed)
        result = ConditionalDistribution(1).fit(X[:m], y[:m]).at(X[m:]).interval(0.9)
        covered.append(np.mean((result.lower < y[m:]) & (y[m:] < result.upper)))
    assert 0.85 < np.mean(covered) < 0.99


@pytest.mark.slow
def test_impute_includes_model_uncertainty():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(2200, 2))
    fit = ConditionalDistribution(1).fit(X[:200], X[:200, 0] + rng.normal(size=200))
    noise = fit.impute(X[200:], 30) - X[200:, :1]
    assert noise.std() == pytest.approx(1, abs=0.25)
    assert 0.6 < noise.mean(axis=0).std() * np.sqrt(200) < 2  # independent draws would give 0.3
