"""Degenerate input gives a valid interval or an InferenceError, never NaN or zero width."""

import numpy as np
import pandas as pd
import pytest

from debias import RULES, DebiasedRegression, InferenceError


def is_valid(interval):
    return np.all(
        np.isfinite([interval.lower, interval.upper, interval.p_value]) & (interval.std_error > 0)
    )


def copy_with_value(array, index, value):
    array = np.array(array)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda X, y, p: (X[:4], y[:4]), "4 rows are too few"),
        (lambda X, y, p: (X, y * np.nan), "Too few outcomes"),
        (lambda X, y, p: (X, y[1:]), r"y must have shape \(300,\), not \(299,\)"),
        (lambda X, y, p: (X[:, 0], y), "X must have shape"),
        (lambda X, y, p: (copy_with_value(X, (7, 2), np.nan), y), r"X\[7, 2\] is nan"),
        (lambda X, y, p: (X, copy_with_value(y, 3, np.inf)), r"y\[3\] is inf"),
        (lambda X, y, p: (copy_with_value(X.astype(object), (0, 0), "red"), y), "numbers only"),
        (lambda X, y, p: (X * 0 + 1, y), "No column of X varies"),
        (lambda X, y, p: (X, y * 0 + 0.1), "constant"),
        (lambda X, y, p: (X, y * 0 + X[:, 3]), "fit it exactly"),
        (lambda X, y, p: (X, y, p + 1), "from 0 to 1"),
        (lambda X, y, p: (X, y, p * 0), "not all be 0"),
    ],
)
def test_fit_rejects_invalid_data(make_regression_data, corrupt, message):
    X, y, scores = make_regression_data()
    with pytest.raises(InferenceError, match=message):
        DebiasedRegression().fit(*corrupt(X, y, scores)).mean_at(X[0])


@pytest.mark.parametrize(
    "settings",
    [{"propensity": "xgb"}, {"rule": "2se"}, {"recipe": "x"}, {"gamma": -1}, {"random_state": -1}],
)
def test_fit_rejects_invalid_settings(make_regression_data, settings):
    with pytest.raises(InferenceError, match=r"Unknown|must be"):
        DebiasedRegression(**settings).fit(*make_regression_data())


def test_queries_reject_invalid_arguments(make_regression_data):
    X, y, _ = make_regression_data()
    with pytest.raises(InferenceError, match="is not fitted"):
        DebiasedRegression().mean_at(X[0])
    fit = DebiasedRegression().fit(X, y)
    for query, message in [
        (lambda: fit.contrast(np.zeros(30)), "query is zero"),
        (lambda: fit.mean_at(X[0, 1:]), "must have shape"),
        (lambda: fit.mean_at(X[0], level=95), "between 0 and 1"),
        (lambda: fit.prediction_at(X[0], level=0.9999), "too few for a"),
        (lambda: fit.slope(X[:, 0], controls=2 * X[:, 0]), "no slope"),
        (lambda: fit.slope(X[:, 0], groups=np.ones(300)), "two groups"),
        (lambda: fit.mean_over(X[:, 0] > 99), "empty"),
        (lambda: fit.without(300), "from 0 to 299"),
        (lambda: fit.with_outcome(X[:, 0]), "same rows"),
    ]:
        with pytest.raises(InferenceError, match=message):
            query()


@pytest.mark.parametrize("shape", [(300, 30), (100, 300)])
@pytest.mark.parametrize("kind", ["copy", "constant", "only where missing"])
def test_contrast_rejects_unidentified_coefficient(make_regression_data, shape, kind):
    X, y, _ = make_regression_data(*shape)
    X[:, 5] = {"copy": -3 * X[:, 0], "constant": 1.0, "only where missing": np.isnan(y) * X[:, 5]}[
        kind
    ]
    fit, unit = DebiasedRegression().fit(X, y), np.eye(shape[1])
    with pytest.raises(InferenceError, match="cannot identify"):
        fit.contrast(unit[5])
    assert is_valid(fit.contrast(unit[1]))
    assert is_valid(fit.mean_at(X[:5]))


def test_mean_at_widens_interval_outside_row_span(make_regression_data):
    X, y, _ = make_regression_data()
    X[:, 5] = X[:, 0]
    fit = DebiasedRegression().fit(X, y)
    inside, outside = fit.mean_at(X[0]), fit.mean_at(copy_with_value(X[0], 5, X[0, 5] + 3))
    assert outside.std_error > 4 * inside.std_error
    assert "widened" in outside.notes[0]
    assert not inside.notes


@pytest.mark.parametrize("recipe", ["standard", "paper"])
def test_fit_accepts_scores_of_zero_and_one(make_regression_data, recipe):
    X, y, scores = make_regression_data()
    fit = DebiasedRegression(recipe=recipe).fit(X, y, scores.round())
    assert all(is_valid(fit.using(rule=rule).mean_at(X[:3])) for rule in RULES)


@pytest.mark.parametrize("missing", [0, 1, 4])
@pytest.mark.parametrize("learner", ["lr", "rfcal"])
def test_contrast_covers_with_few_or_no_missing_outcomes(make_regression_data, missing, learner):
    X = make_regression_data()[0]
    y = copy_with_value(X[:, 0] + np.random.default_rng(1).normal(size=300), slice(missing), np.nan)
    interval = DebiasedRegression(learner).fit(X, y).contrast(np.eye(30)[0])
    assert interval.lower < 1 < interval.upper


def test_fit_accepts_tables_lists_and_masked_arrays(make_regression_data):
    X, y, _ = make_regression_data()
    expected = DebiasedRegression().fit(X, y).mean_at(X[0]).estimate
    masked = np.ma.masked_equal(np.nan_to_num(y, nan=-9999), -9999)
    for pair in [
        (pd.DataFrame(X), pd.Series(y, dtype="Float64")),
        (X.tolist(), list(y)),
        (X, masked),
    ]:
        assert DebiasedRegression().fit(*pair).mean_at(list(X[0])).estimate == pytest.approx(
            expected
        )


@pytest.mark.parametrize("recipe", ["standard", "paper"])
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_degenerate_problems_give_valid_interval_or_inference_error(recipe):
    success_count = 0
    for seed in range(250):
        rng = np.random.default_rng(seed)
        n, d = rng.choice([5, 6, 9, 15, 40, 80]), rng.choice([1, 2, 5, 20, 90])
        X = rng.normal(size=(n, d))
        X = [X, 1.0 * (X > 1.2), X[:, rng.integers(d, size=d)], np.exp(3 * X)][seed % 4]
        y = np.where(
            rng.random(n) < rng.choice([0.5, 0.9, 1]), X[:, 0] + rng.normal(size=n), np.nan
        )
        for query in (
            lambda fit, X=X: fit.mean_at(X[:2]),
            lambda fit, X=X: fit.without(1).prediction_at(X[1], level=0.8),
            lambda fit, d=d: fit.contrast(np.eye(d)[0]),
            lambda fit, X=X: fit.slope(X[:, 0], groups=np.arange(len(X)) % 4),
        ):
            try:
                interval = query(DebiasedRegression("lr", RULES[seed % 3], recipe).fit(X, y))
            except InferenceError:
                continue
            assert is_valid(interval), seed
            success_count += 1
    assert success_count > 400


@pytest.mark.parametrize("spare", [-1, 0, 1, 2])
def test_fit_handles_as_many_outcomes_as_columns(spare):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60 + spare, 60))
    fit = DebiasedRegression().fit(X, 3 * X[:, 0] + rng.normal(size=len(X)))
    assert fit.contrast(np.eye(60)[0]).lower > 2
    assert not fit.without(0).mean_at(X[0]).notes
