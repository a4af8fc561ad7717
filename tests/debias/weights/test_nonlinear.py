import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from debias import DebiasedRegression
from debias.weights.nonlinear import fit_nonlinear_terms


def fit_outcome(interaction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    y = X[:, 0] + X[:, 1] + interaction * X[:, 0] * X[:, 1] + rng.normal(size=1000) / 4
    return DebiasedRegression().fit(X, np.where(rng.random(1000) < 0.4, np.nan, y))._outcome


def test_fit_nonlinear_terms_returns_none_for_a_linear_outcome():
    assert fit_nonlinear_terms(fit_outcome(0.0)) is None


def test_extend_refit_recovers_the_noise_level():
    outcome = fit_outcome(0.5)
    refit = fit_nonlinear_terms(outcome).extend_refit(outcome.refit_support())
    assert refit.residuals[outcome.moments.observed].std() == pytest.approx(0.25, rel=0.1)


def test_compute_outcome_weights_reproduces_the_fit():
    outcome = fit_outcome(0.5)
    fit, observed = fit_nonlinear_terms(outcome), outcome.moments.observed
    targets = np.random.default_rng(1).normal(size=(2, 1000))
    weights = fit.compute_outcome_weights(targets)
    assert weights @ np.nan_to_num(outcome.y) == pytest.approx(targets @ fit.fitted)
    linear = LinearRegression().fit(outcome.design.X[observed][:, :2], fit.fitted[observed])
    assert linear.coef_ == pytest.approx([0, 0], abs=1e-8)
