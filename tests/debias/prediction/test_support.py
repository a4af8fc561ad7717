import numpy as np
import pytest

from debias.prediction.support import Support


@pytest.mark.parametrize("seed", range(3))
def test_support_finds_oblique_boundary(seed):
    X = np.random.default_rng(seed).normal(size=(3000, 6))
    scores = (X[:, 0] + X[:, 1] - X[:, 4]) / np.sqrt(3)
    is_observed = scores < 0.2
    projected, distances = Support(X, is_observed, 2).project(X)
    is_outside = distances.any(axis=1)
    assert is_outside[~is_observed].mean() > 0.95 and is_outside[is_observed].mean() < 0.005
    assert np.abs((projected @ [1, 1, 0, 0, -1, 0])[scores > 0.5] / np.sqrt(3) - 0.2).max() < 0.2
    np.testing.assert_array_equal(projected[~is_outside], X[~is_outside])


def test_support_finds_two_separate_kinds():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    is_observed = (X[:, 2] < 1) & (X[:, 3] > -0.7)
    distances = Support(X, is_observed, 0).project(X)[1]
    assert np.mean(distances.any(axis=1) != is_observed) > 0.99


@pytest.mark.parametrize(
    ("shape", "fraction"), [((300, 120), 0.5), ((2000, 30), 0.1), ((40, 3), 0.6)]
)
def test_support_finds_no_boundary_under_random_missingness(shape, fraction):
    rng = np.random.default_rng(0)
    for _ in range(5):
        X, is_observed = rng.normal(size=shape), rng.random(shape[0]) < fraction
        assert Support(X, is_observed, 2).boundary_count == 0
