import numpy as np
import pandas as pd
import pytest

from benchmarks import treatment

pytestmark = pytest.mark.slow


def test_401k_effect_agrees_with_cross_fitted_aipw(shared_data):
    """A plain second implementation of DoubleML's score, with its linear learners."""
    from sklearn.model_selection import KFold

    table = pd.read_csv(shared_data / "treatment" / "sipp1991_401k.csv")
    X, y, treated = (
        treatment.build_spline_features(table),
        table.net_tfa.to_numpy(),
        table.e401.to_numpy(),
    )
    (regression, classifier), scores = treatment.build_linear_learners(), np.zeros(len(y))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        propensities = (
            classifier.fit(X[train], treated[train]).predict_proba(X[test]).clip(0.01, 0.99)
        )
        for arm, sign in ((1, 1), (0, -1)):
            rows = train[treated[train] == arm]
            mean = regression.fit(X[rows], y[rows]).predict(X[test])
            scores[test] += sign * (
                mean + (treated[test] == arm) * (y[test] - mean) / propensities[:, arm]
            )
    effect, _ = treatment.estimate_with_starmass(X, y, treated)
    assert abs(effect - scores.mean()) < scores.std() / np.sqrt(len(y))
