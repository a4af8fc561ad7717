import numpy as np
import pytest
from scipy.stats import t as student

from debias import Interval
from debias.inference.excess import (
    ExcessInterval,
    compute_coefficient_weights,
    split_excess,
    subtract_null,
)
from debias.inference.homogeneity import estimate_difference

NULL = np.array([-0.1, -0.2, -0.3, -0.2])  # mean −0.2, variance 0.02 / 3


def test_subtract_null_returns_measured_without_null():
    measured = Interval.from_error(-0.5, 0.1, 0.95, 39)
    assert subtract_null(measured, None) is measured
    assert split_excess(measured) == (measured, None)


@pytest.mark.parametrize(("error", "variance"), [(0.2, 0.04), (0.01, 0.02 / 3)])
def test_subtract_null_adds_monte_carlo_error_to_larger_variance(error, variance):
    measured = Interval.from_error(-0.5, error, 0.9, 39)
    excess = subtract_null(measured, NULL)
    assert excess.estimate == pytest.approx(-0.3)
    assert excess.std_error**2 == pytest.approx(variance + 0.02 / 3 / 4)
    assert 3 < excess.df < 39
    assert excess.upper == pytest.approx(-0.3 + student.ppf(0.95, excess.df) * excess.std_error)
    assert split_excess(excess)[0] is measured


@pytest.mark.parametrize("sandwich_error", [0.3, 1.0])
def test_subtract_null_keeps_false_positive_rate(sandwich_error):
    draws = np.random.default_rng(0).normal(-3, 1, (17, 20_000))
    measured = Interval.from_error(draws[0], np.full(20_000, sandwich_error), 0.95, 39)
    assert 0.02 < np.mean(subtract_null(measured, draws[1:]).p_value < 0.05) < 0.06


def test_subtract_null_keeps_correlations_and_indexes_parts():
    errors = np.array([0.1, 0.01])
    covariance = np.outer(errors, errors) * [[1, 0.5], [0.5, 1]]
    measured = Interval.from_error(np.array([1.0, 3.0]), errors, 0.95, 39, (), covariance)
    excess = subtract_null(measured, np.column_stack([NULL, 2 * NULL]))
    np.testing.assert_allclose(np.diag(excess.covariance), excess.std_error**2)
    assert excess.covariance[0, 1] / excess.std_error.prod() == pytest.approx(0.5)
    assert (excess[1].estimate, excess[1].measured.estimate) == pytest.approx((3.4, 3))
    contrast = estimate_difference(excess, 1, 0)
    assert isinstance(contrast, ExcessInterval)
    assert (contrast.estimate, contrast.measured.estimate) == pytest.approx((2.2, 2))
    np.testing.assert_allclose(contrast.null, NULL)


@pytest.mark.parametrize("is_degenerate", [False, True])
def test_compute_coefficient_weights_matches_least_squares_with_dummies(is_degenerate):
    rng = np.random.default_rng(0)
    regressors, controls, y = rng.normal(size=(300, 2)), rng.normal(size=(300, 3)), rng.random(300)
    weights, clusters = rng.uniform(0.1, 3, 300), rng.integers(6, size=300)
    regressors += controls[:, :2] + clusters[:, None]
    if is_degenerate:  # collinear and constant controls, and a cluster without weight
        controls = np.column_stack([controls, 2 * controls[:, 0], np.ones(300), clusters])
        weights[(clusters == 2) | (np.arange(300) < 20)] = 0
    design, root = np.hstack([regressors, controls, np.eye(6)[clusters]]), np.sqrt(weights)
    expected = np.linalg.lstsq(design * root[:, None], y * root)[0][:2]
    projection = compute_coefficient_weights(regressors, controls, weights, clusters)
    np.testing.assert_allclose(projection @ (weights * y), expected, atol=1e-10)
    assert not projection[:, weights == 0].any()
