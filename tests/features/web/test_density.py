import numpy as np
import pytest

from features.geometry.sphere import normalize_vectors
from features.web.density import KernelDensity


@pytest.mark.parametrize("bandwidth", [0.01, 0.05, 0.3])
def test_evaluate_matches_direct_sum(bandwidth):
    rng = np.random.default_rng(0)
    galaxies, targets = (normalize_vectors(rng.normal(size=(n, 3))) for n in (3000, 500))
    weights = rng.integers(1, 4, 3000)
    exact = np.exp((targets @ galaxies.T - 1) / bandwidth**2) @ weights
    np.testing.assert_allclose(
        KernelDensity(galaxies, weights, bandwidth).evaluate(targets), exact, rtol=2e-4
    )
