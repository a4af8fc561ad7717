import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info, threadpool_limits

from debias import LEARNERS, DebiasedRegression
from debias.weights import propensity


@pytest.mark.parametrize("learner", [*LEARNERS, ExtraTreesClassifier(20), LinearSVC()], ids=str)
@pytest.mark.slow
def test_fit_propensity_scores_tracks_true_scores_and_is_reproducible(
    make_regression_data, learner
):
    X, y, scores = make_regression_data(150, 3)
    first, second = (DebiasedRegression(learner, random_state=5).fit(X, y) for _ in range(2))
    assert np.corrcoef(first.propensity_, scores)[0, 1] > 0.3
    np.testing.assert_array_equal(first.propensity_, second.propensity_)
    interval = first.contrast([1, 0, 0], level=0.999)
    assert interval.lower < 2 < interval.upper


@pytest.mark.slow
def test_held_out_propensity_removes_forest_overfitting(make_regression_data):
    X, y, _ = make_regression_data(200, 3)
    fit, is_observed = DebiasedRegression("rf").fit(X, y), ~np.isnan(y)
    assert np.mean((fit.held_out_propensity() - is_observed) ** 2) > 3 * np.mean(
        (fit.propensity_ - is_observed) ** 2
    )


@pytest.mark.slow
def test_svm_learner_is_approximated_on_large_samples(make_regression_data, monkeypatch):
    monkeypatch.setattr(propensity, "MAX_EXACT_SVM_ROWS", 100)
    svm = propensity.NAMED_LEARNERS["svm"]._replace(max_rows=1000)
    monkeypatch.setitem(propensity.NAMED_LEARNERS, "svm", svm)
    X, y, scores = make_regression_data(3000, 4)
    assert np.abs(DebiasedRegression("svm").fit(X, y).propensity_ - scores).mean() < 0.08


@pytest.mark.slow
def test_network_scores_do_not_depend_on_thread_count():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 150))
    y = np.where(rng.random(600) < 0.7, rng.normal(size=600), np.nan)
    scores = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            scores.append(DebiasedRegression("nn").fit(X, y).propensity_)
            assert threadpool_info() == before
    np.testing.assert_allclose(*scores, atol=1e-6)
