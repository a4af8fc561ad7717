import numpy as np
import pytest

from debias.prediction.forest import QuantileForest


def test_quantile_forest_fits_step_and_covers_out_of_bag():
    rng = np.random.default_rng(6)
    X = rng.random((3000, 3))
    y = rng.normal(size=3000) + 5 * (X[:, 0] > 0.5)
    forest, levels = QuantileForest(X, y, np.outer(y, [1, 0]), 100, 20, 0), np.array([0.16, 0.84])
    quantiles = forest.predict_quantiles(np.array([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]]), levels)
    np.testing.assert_allclose(quantiles, [[-1, 1], [4, 6]], atol=0.3)
    low, high = forest.predict_quantiles(X, levels, out_of_bag=True).T
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.68, abs=0.03)
