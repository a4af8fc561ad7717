from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, ndtri

from debias import Distribution, InferenceError
from debias.aipw.incomplete import IncompleteVariable, OutcomeModel
from debias.aipw.regression import AugmentedRegression, estimate_joint_slopes
from debias.inference.homogeneity import compute_equality_p_value, estimate_difference
from debias.prediction.quantile_model import QUANTILE_LEVELS

NO_CONTROLS = np.empty((3000, 0))


def simulate_data(seed, n=3000):
    """y = 0.3 d + v + noise, with v missing at random given y and d. Given those, v is normal."""
    rng = np.random.default_rng(seed)
    d, v, noise = rng.normal(size=(3, n))
    y = 0.3 * d + v + noise
    propensity = expit(1 + 0.6 * y - 0.6 * d)
    observed_values = np.where(rng.random(n) < propensity, v, np.nan)
    grid = ((y - 0.3 * d) / 2)[:, None] + ndtri(QUANTILE_LEVELS) / np.sqrt(2)
    return d, v, y, IncompleteVariable(observed_values, propensity, Distribution(grid, n))


def build_linear_basis(values):
    return values[:, None]


def test_slope_matches_weighted_least_squares_on_complete_data():
    rng = np.random.default_rng(0)
    d, v, y, _ = simulate_data(0)
    weights, controls = rng.uniform(0.2, 3, len(y)), np.column_stack([v, 2 * v, 0 * v])
    interval = AugmentedRegression(y, weights).slope(d, controls)
    Z = np.column_stack([d, v, np.ones(len(y))])
    bread = np.linalg.inv(Z.T * weights @ Z)
    coef = bread @ (Z.T * weights @ y)
    scores = Z * (weights * (y - Z @ coef))[:, None] @ bread
    assert interval.estimate == pytest.approx(coef[0], abs=1e-10)
    assert interval.std_error == pytest.approx(np.linalg.norm(scores[:, 0]), rel=0.01)


def test_compute_pseudo_outcomes_centres_complete_outcomes():
    d, _, y, _ = simulate_data(0)
    weights = np.random.default_rng(1).uniform(0, 3, len(y))
    outcomes = AugmentedRegression(y, weights).compute_pseudo_outcomes(d, NO_CONTROLS)
    np.testing.assert_allclose(outcomes.weights, weights)
    np.testing.assert_allclose(outcomes.scores, weights * (y - np.average(y, weights=weights)))


def test_compute_pseudo_outcomes_matches_aipw_formula():
    rng = np.random.default_rng(1)
    d, v, y, _ = simulate_data(0)
    propensity, prediction = expit(1 + v / 2), 0.3 * d + v
    is_observed = rng.random(len(y)) < propensity
    model = OutcomeModel(propensity, prediction, np.zeros(len(y)))
    fit = AugmentedRegression(
        np.where(is_observed, y, np.nan), np.ones(len(y)), outcome_model=model
    )
    expected = prediction + is_observed * (y - prediction) / propensity
    scores = fit.compute_pseudo_outcomes(d, NO_CONTROLS).scores
    np.testing.assert_allclose(scores, expected - expected.mean(), atol=1e-10)


def test_compute_pseudo_outcomes_removes_effect_of_held_variable():
    d, v, y, variable = simulate_data(0)
    fit = AugmentedRegression(y, np.ones(len(y)), variable=variable, basis=build_linear_basis)
    scores = fit.compute_pseudo_outcomes(d, NO_CONTROLS).scores
    assert np.polyfit(d, scores, 1)[0] == pytest.approx(
        fit.slope(d, NO_CONTROLS).estimate, abs=0.01
    )
    assert np.corrcoef(scores, y - v)[0, 1] > 0.85 > np.corrcoef(y, y - v)[0, 1]


def test_mean_over_matches_analysis_of_covariance():
    d, v, y, _ = simulate_data(1)
    masks = np.array([d < -0.5, d > 0.5])
    inside = masks.any(axis=0)
    interval = AugmentedRegression(y, np.ones(len(y))).mean_over(masks, 0.95, None, v[:, None])
    Z = np.column_stack([masks.T, v - v[inside].mean()])[inside]
    np.testing.assert_allclose(interval.estimate, np.linalg.lstsq(Z, y[inside])[0][:2])


@pytest.mark.parametrize("misspecified", ["neither", "propensity", "distribution"])
@pytest.mark.parametrize("role", [{"basis": build_linear_basis}, {"limits": (0.3, np.inf)}])
@pytest.mark.slow
def test_slope_is_doubly_robust(misspecified, role):
    intervals, complete_case_estimates = [], []
    for seed in range(100):
        d, _, y, variable = simulate_data(seed)
        if misspecified == "propensity":
            variable = replace(variable, propensity=np.full(len(y), 0.7))
        elif misspecified == "distribution":
            marginal = np.tile(ndtri(QUANTILE_LEVELS), (len(y), 1))
            variable = replace(variable, distribution=Distribution(marginal, len(y)))
        fit = AugmentedRegression(y, np.ones(len(y)), variable, **role)
        intervals.append(fit.slope(d, NO_CONTROLS))
        if seed < 10:
            complete_case = replace(
                fit, variable=IncompleteVariable(variable.values, np.ones(len(y)))
            )
            complete_case_estimates.append(complete_case.slope(d, NO_CONTROLS).estimate)
    error = np.mean([each.std_error for each in intervals])
    assert abs(np.mean([each.estimate for each in intervals]) - 0.3) < 0.3 * error
    assert np.mean(complete_case_estimates) - 0.3 > 0.5 * error
    if misspecified == "neither":
        assert 0.9 <= np.mean([each.lower < 0.3 < each.upper for each in intervals]) <= 0.99


def test_slope_shift_applies_only_to_missing_values():
    d, _, _, variable = simulate_data(2)
    fit = AugmentedRegression(None, np.ones(len(d)), variable)
    moved = fit.slope(d, NO_CONTROLS, shift=1.0).estimate - fit.slope(d, NO_CONTROLS).estimate
    assert moved == pytest.approx(np.polyfit(d, np.isnan(variable.values), 1)[0], abs=1e-6)


def test_slope_is_unbiased_with_missing_outcomes():
    estimates = []
    for seed in range(40):
        d, v, y, _ = simulate_data(seed)
        probability = expit(1 + v * d)
        observed_values = np.where(
            np.random.default_rng(seed + 99).random(len(y)) < probability, y, np.nan
        )
        model = OutcomeModel(probability, v, v)
        fit = AugmentedRegression(observed_values, np.ones(len(y)), outcome_model=model)
        estimates.append(fit.slope(d, NO_CONTROLS).estimate)
    assert np.mean(estimates) == pytest.approx(0.3, abs=0.02)


@pytest.mark.slow
def test_equality_tests_keep_nominal_size_with_correlated_slopes():
    p_values, groups = [], np.arange(900) % 30
    for seed in range(300):
        rng = np.random.default_rng(seed)
        d, y = rng.normal(size=(2, 900))
        y += rng.normal(size=30)[groups] * d
        fit = AugmentedRegression(y, np.ones(900))
        fits = [fit.select_rows(np.arange(900) // 300 == k) for k in range(3)]
        slopes = estimate_joint_slopes(fits, d, NO_CONTROLS[:900], groups=groups)
        p_values.append(
            (compute_equality_p_value(slopes), estimate_difference(slopes, 0, 1).p_value)
        )
    for rejection_rate in np.mean(np.array(p_values) < 0.05, axis=0):
        assert 0.015 <= rejection_rate <= 0.08


def test_slope_rejects_collinear_values_and_too_few_rows():
    d, v, y, _ = simulate_data(3)
    fit = AugmentedRegression(y, np.ones(len(y)))
    with pytest.raises(InferenceError, match="constant, given the controls"):
        fit.slope(d, np.column_stack([d + v, v]))
    with pytest.raises(InferenceError, match="too few"):
        fit.select_rows(np.arange(len(y)) < 5).slope(d, v[:, None])
