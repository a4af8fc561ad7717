import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from debias.prediction.location_scale import PENALTIES, fit_location_scale
from debias.prediction.quantile_model import QUANTILE_LEVELS


@pytest.mark.parametrize("shape", [(80, 6), (40, 60)])
def test_fit_location_scale_matches_ridge_with_explicit_leave_one_out(make_regression_data, shape):
    X, y, _ = make_regression_data(*shape)
    rows = np.flatnonzero(~np.isnan(y))
    Z = (X - X[rows].mean(axis=0)) / X[rows].std(axis=0)

    def predict_held_out(target):
        ridge = RidgeCV(len(rows) * PENALTIES).fit(Z[rows], target)
        fitted, design = ridge.predict(Z), np.column_stack([np.ones(len(rows)), Z[rows]])
        penalty = np.diag([0, *[ridge.alpha_] * shape[1]])
        for i, row in enumerate(rows):
            train, values = np.delete(design, i, axis=0), np.delete(target, i)
            fitted[row] = design[i] @ np.linalg.solve(train.T @ train + penalty, values @ train)
        return fitted

    mean = predict_held_out(y[rows])
    residuals = (y - mean)[rows]
    scale = predict_held_out(abs(residuals)).clip(0.3 * abs(residuals).mean())
    quantiles = np.quantile(residuals / scale[rows], QUANTILE_LEVELS)
    expected = mean[:, None] + scale[:, None] * quantiles
    np.testing.assert_allclose(fit_location_scale(X, y).grid, expected, atol=1e-6)
