import numpy as np
import pytest

from debias import DebiasedRegression


def test_mean_at_matches_hc3_least_squares_on_tall_design(make_regression_data):
    X, y, _ = make_regression_data(4000, 20)
    X[:, 7] = np.isin(np.arange(4000), np.flatnonzero(~np.isnan(y))[:30])
    fit, row = DebiasedRegression().fit(X, y), np.flatnonzero(~np.isnan(y))[3]
    rows = np.setdiff1d(np.flatnonzero(~np.isnan(y)), row)
    Z = np.column_stack([np.ones(4000), X])
    inverse = np.linalg.pinv(Z[rows])
    residuals = (y[rows] - Z[rows] @ (inverse @ y[rows])) / (1 - np.sum(Z[rows] * inverse.T, 1))
    weights, interval = Z[row] @ inverse, fit.mean_at(X[row], own_rows=row)
    assert fit.is_tall_ and interval.estimate == pytest.approx(weights @ y[rows])
    assert interval.std_error == pytest.approx(np.linalg.norm(weights * residuals), rel=0.02)
    assert interval.df == pytest.approx(np.sum(weights**2) ** 2 / np.sum(weights**4), rel=0.25)
    # The program itself gives nearly the same, and takes over where the leverage is high.
    program, queries = fit.using(grid=np.linspace(0.001, 1, 41)), np.vstack([X[:9], 30 * X[0]])
    actual, expected = fit.mean_at(queries), program.mean_at(queries)
    assert np.abs((actual.estimate - expected.estimate) / expected.std_error).max() < 0.5
    assert actual.upper[-1] == pytest.approx(expected.upper[-1])
