import numpy as np
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

from debias.weights.inverse import calibrate_propensity


@pytest.mark.parametrize("sharpness", [0.2, 1, 8])
def test_calibrate_propensity_recovers_truth_from_distorted_scores(sharpness):
    rng = np.random.default_rng(0)
    log_odds = rng.uniform(-1, 1.5, 20_000)
    is_observed = rng.random(len(log_odds)) < expit(log_odds)
    scores = expit(sharpness * log_odds)
    calibrated = calibrate_propensity(scores, is_observed)
    assert np.abs(calibrated - expit(log_odds)).mean() < 0.02
    assert np.sum(is_observed / calibrated) == pytest.approx(len(scores), rel=2e-3)
    expected = IsotonicRegression().fit_transform(scores, is_observed)
    np.testing.assert_allclose(calibrated, expected.clip(0.2 * is_observed.mean()))
