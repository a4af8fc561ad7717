import numpy as np
import pytest

from features.web.density import KernelDensity3D
from features.web.kernel import GOAL_RIDGE
from tests.features.web.helpers import simulate_filaments


def test_mean_shift_3d_ends_on_ridge_of_direct_sums():
    galaxies = simulate_filaments()
    density = KernelDensity3D(galaxies, np.ones(len(galaxies)), lambda p: np.full(len(p), 2.0))
    ends = density.run_mean_shift(galaxies[:2100:30], GOAL_RIDGE)
    assert ends.converged.all()
    for point, tangent, value in zip(ends.points, ends.tangents, ends.density, strict=True):
        offsets = (galaxies - point) / 2
        weights = np.exp(-(offsets**2).sum(axis=1) / 2)
        axes = np.linalg.eigh(np.cov(offsets.T, aweights=weights, ddof=0)).eigenvectors
        assert value == pytest.approx(weights.sum(), rel=1e-3)
        assert abs(axes[:, 2] @ tangent) > 0.9999
        assert np.abs(np.average(offsets, 0, weights) @ axes[:, :2]).max() < 0.01
