import numpy as np
import pytest

from debias import InferenceError, TreatmentEffect
from tests.debias.helpers import is_covered


def test_treatment_effect_with_groups_matches_jackknife():
    rng = np.random.default_rng(0)
    X, treated, groups = rng.normal(size=(900, 2)), rng.random(900) < 0.5, np.arange(900) // 30
    y = X @ [2, 3] + rng.normal(size=900) + rng.normal(size=30)[groups] * (1 + treated)
    Z = np.column_stack([np.ones(900), X - [0.5, 0]])
    Z = np.hstack([Z * treated[:, None], Z])
    effects = np.array(
        [np.linalg.lstsq(Z[groups != g], y[groups != g])[0][0] for g in range(-1, 30)]
    )
    fit = TreatmentEffect().fit(X, y, treated)
    interval = fit.at([0.5, 0], groups=groups)
    assert interval.estimate == pytest.approx(effects[0])
    assert interval.std_error == pytest.approx(np.linalg.norm(effects - effects[0]))
    assert interval.std_error > 1.3 * fit.at([0.5, 0]).std_error


@pytest.mark.slow
def test_treatment_effect_covers_with_confounding_and_missing_outcomes():
    covered, point = [], np.eye(20)[0]
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 20))
        treated = rng.random(400) < 1 / (1 + np.exp(-X[:, 1]))
        y = 2 * X[:, 1] + treated * (1 + X[:, 0]) + rng.normal(size=400)
        y[rng.random(400) < 0.4 / (1 + np.exp(X[:, 0]))] = np.nan
        effect = TreatmentEffect(random_state=seed).fit(X, y, treated)
        covered.append([is_covered(effect.average(), 1), is_covered(effect.at(point), 2)])
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) < 0.04)


def test_treatment_fit_rejects_invalid_groups(make_regression_data):
    X, y, _ = make_regression_data()
    for treated, message in [
        (X[:, 3] > 0, "column 3 alone tells them apart"),
        (np.arange(300) % 3, "only 1 and 0"),
        (np.isnan(y), "treated group: 0"),
    ]:
        with pytest.raises(InferenceError, match=message):
            TreatmentEffect().fit(X, y, treated)
