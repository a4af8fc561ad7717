import numpy as np
import pytest

from features.geometry.sphere import to_unit_vectors
from features.web import ridges, trace
from features.web.density import KernelDensity
from features.web.ridges import follow_ridges
from features.web.segments import link_points
from features.web.skeleton import Skeleton
from tests.features.web.helpers import simulate_equatorial_filament


@pytest.mark.slow
def test_follow_ridges_does_not_depend_on_seed_count():
    galaxies = to_unit_vectors(*simulate_equatorial_filament())
    density = KernelDensity(galaxies, np.ones(5000), 0.01)
    probes = to_unit_vectors(np.linspace(-9, 9, 500), np.full(500, 0.03))
    angles = []
    for seeds in (galaxies[:1], galaxies):
        points = follow_ridges(density, seeds, lambda ends: ends.converged & (ends.density > 1))
        angles.append(np.degrees(Skeleton(points, link_points(points)).angles_to_filaments(probes)))
    np.testing.assert_allclose(*angles, atol=0.001)
    assert angles[0].mean() == pytest.approx(0.03, abs=0.008)


@pytest.mark.slow
def test_build_trimmed_density_binning_barely_moves_ridges(make_star_survey, monkeypatch):
    field = make_star_survey(n=20_000)
    (binned,) = trace(*field.sky).slices
    monkeypatch.setattr(ridges, "BINNING_VOXEL_SIZE", 0.001)
    (exact,) = trace(*field.sky).slices
    moved = np.degrees(exact.angles_to_filaments(binned.points)) / exact.bandwidth
    assert 0 < np.quantile(moved, 0.9) < 0.03
