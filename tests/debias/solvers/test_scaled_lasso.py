import numpy as np
import pytest
from sklearn.linear_model import Lasso

from debias.solvers.scaled_lasso import compute_universal_penalty, fit_scaled_lasso


@pytest.mark.parametrize("d", [30, 200])
def test_fit_scaled_lasso_is_fixed_point_of_scikit_learn_lasso(d):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(90, d))
    y = X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=90)
    coef, sigma = fit_scaled_lasso(X, y)
    alpha = sigma * compute_universal_penalty(90, d)
    expected = Lasso(alpha, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(X, y).coef_
    np.testing.assert_allclose(coef, expected, atol=1e-7)
    assert sigma == pytest.approx(np.sqrt(np.mean((y - X @ coef) ** 2)))
