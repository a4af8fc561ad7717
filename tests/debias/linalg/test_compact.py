import numpy as np

from debias import DebiasedRegression
from debias.linalg import compact


def test_compact_matrix_preserves_intervals(make_regression_data, monkeypatch):
    X, y, _ = make_regression_data()

    def compute_bounds(X):
        fit = DebiasedRegression().fit(X, y)
        intervals = fit.mean_at(X[0]), fit.slope(X[:, 1], X[:, 2:4], groups=np.arange(300) % 9)
        intervals += (fit.mean_over([X[:, 1] > 0, X[:, 1] < 0], controls=X[:, [2, 3, 3]])[1],)
        return [(each.lower, each.upper) for each in intervals]

    expected = compute_bounds(X)
    monkeypatch.setattr(compact, "MAX_FLOAT64_CELLS", 0)
    np.testing.assert_allclose(compute_bounds(X.astype(np.float32)), expected, atol=1e-4)
