import numpy as np
import pytest
from scipy.spatial.distance import cdist

from debias import ConditionalDistribution
from debias.prediction.locus import LocusCoordinates

COVARIANCE = 0.9 + 0.1 * np.eye(5)


def simulate_correlated_columns(row_count, seed):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(5), COVARIANCE, row_count)


def compute_true_distances(X):
    return cdist(X, np.zeros((1, 5)), "mahalanobis", VI=np.linalg.inv(COVARIANCE))[:, 0]


def test_locus_coordinates_match_true_distance_and_residual_despite_outliers():
    X = simulate_correlated_columns(4000, 0)
    contaminated = np.vstack([X, np.random.default_rng(1).normal(0, 5, (40, 5))])
    coordinates = LocusCoordinates(contaminated)(X)
    residual = X[:, 0] - X[:, 1:] @ np.linalg.solve(COVARIANCE[1:, 1:], COVARIANCE[0, 1:])
    assert np.corrcoef(coordinates[:, 0], compute_true_distances(X))[0, 1] > 0.99
    assert np.corrcoef(coordinates[:, 1], residual)[0, 1] > 0.99


def test_locus_distance_ignores_units_and_constant_or_duplicate_columns():
    X = simulate_correlated_columns(300, 2)
    other = np.column_stack([X * [1e6, 1, 1e-6, 1, -3] + 7, np.full(300, 0.1), X[:, 0]])
    np.testing.assert_allclose(
        LocusCoordinates(other)(other)[:, 0], LocusCoordinates(X)(X)[:, 0], rtol=1e-2
    )


@pytest.mark.slow
def test_interval_covers_rows_off_the_locus():
    X = simulate_correlated_columns(11_500, 3)
    is_off_locus = compute_true_distances(X) > 3
    y = X[:, 0] + np.where(is_off_locus, 4, 1) * np.random.default_rng(4).normal(size=len(X))
    interval = ConditionalDistribution(5).fit(X[:1500], y[:1500]).at(X[1500:]).interval()
    is_covered = (interval.lower < y[1500:]) & (y[1500:] < interval.upper)
    assert is_covered[is_off_locus[1500:]].mean() > 0.88
