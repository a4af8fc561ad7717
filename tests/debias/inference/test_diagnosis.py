import numpy as np
import pytest

from debias import DebiasedRegression


@pytest.mark.parametrize("recipe", ["standard", "paper"])
def test_diagnose_is_consistent_with_contrast(make_regression_data, recipe):
    X, y, _ = make_regression_data(80, 100)
    fit, x = DebiasedRegression(recipe=recipe).fit(X, y), np.eye(100)[0]
    diagnosis, interval = fit.diagnose(x, intercept=False), fit.contrast(x)
    assert diagnosis.gamma == diagnosis.gamma_by_rule["1se"]
    assert (
        diagnosis.gamma_by_rule["min-feasible"]
        == diagnosis.grid[diagnosis.feasible][-1]
        > diagnosis.grid[-1]
    )
    assert diagnosis.grid_intervals.estimate[
        diagnosis.grid[diagnosis.feasible] == diagnosis.gamma
    ] == pytest.approx(interval.estimate)
    corrected = x @ fit.pilot_coef_ + np.nansum(diagnosis.weights * fit.residuals_)
    assert corrected == pytest.approx(interval.estimate)
    assert diagnosis.check_with_cvxpy() < 1e-6
