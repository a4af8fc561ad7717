import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from debias.solvers.logistic import L1Logistic


@pytest.mark.parametrize(("published", "solver"), [(True, "liblinear"), (False, "saga")])
def test_l1_logistic_matches_scikit_learn(make_regression_data, published, solver):
    X, y, _ = make_regression_data(400, 20)
    model = L1Logistic(published).fit(X, ~np.isnan(y))
    reference = LogisticRegression(C=model.C_, l1_ratio=1, solver=solver, tol=1e-8, max_iter=10**4)
    reference.fit(X, ~np.isnan(y))
    assert 0 < np.count_nonzero(model.coef_) < 20
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=2e-3)
