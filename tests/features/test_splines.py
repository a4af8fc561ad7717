import numpy as np
import pytest
from scipy.interpolate import BSpline

from features.splines import compute_spline_basis

KNOT_VECTORS = {
    "outer": [0, 1],
    "uneven": [-3, -0.1, 0, 0.02, 5],
    "wide": np.linspace(0, 1, 50) ** 2,
    "offset": 1e9 + np.array([0, 0.3, 0.4, 2]),
    "tiny": 1e-90 * np.array([0, 0.3, 0.4, 2]),
    "tied": [0, 0.3, 0.1 + 0.2, 0.7, 0.7 + 4e-16, 1],
}


@pytest.mark.parametrize("degree", range(1, 6))
@pytest.mark.parametrize("knots", KNOT_VECTORS.values(), ids=KNOT_VECTORS)
def test_compute_spline_basis_matches_scipy(knots, degree):
    values = np.r_[np.random.default_rng(0).uniform(knots[0], knots[-1], 500), knots]
    padded_knots = np.pad(np.array(knots, float), degree, mode="edge")
    expected = BSpline.design_matrix(values, padded_knots, degree).toarray()[:, 1:]
    actual = compute_spline_basis(values, tuple(knots), degree)
    np.testing.assert_allclose(actual, expected, atol=1e-12, rtol=0)
    assert not actual[expected == 0].any()


@pytest.mark.parametrize("knot_count", [2, 4, 30])
def test_compute_spline_basis_with_drop_last_is_zero_at_outer_knots(knot_count):
    knots, values = tuple(np.linspace(0.1, 0.7, knot_count)), np.linspace(0.1, 0.7, 99)
    basis = compute_spline_basis(values, knots, drop_last=True)
    np.testing.assert_allclose(basis, compute_spline_basis(values, knots)[:, :-1], atol=1e-14)
    assert not basis[[0, -1]].any()


@pytest.mark.parametrize("knot_count", [4, 30])
def test_compute_spline_basis_propagates_nan(knot_count):
    basis = compute_spline_basis(np.array([np.nan, 0.5]), tuple(np.linspace(0, 1, knot_count)))
    assert np.isnan(basis).any(axis=1).tolist() == [True, False]
