import numpy as np

from features.geometry.sphere import normalize_vectors, to_unit_vectors
from features.web.density import KernelDensity
from features.web.kernel import GOAL_MODE, GOAL_RIDGE


def test_mean_shift_sphere_ends_with_no_gradient_across_ridge(make_star_survey):
    galaxies, bandwidth = to_unit_vectors(*make_star_survey().sky), 0.01
    ends = KernelDensity(galaxies, np.ones(4000), bandwidth).run_mean_shift(
        galaxies[:200], GOAL_RIDGE
    )
    points, across = (
        ends.points[ends.converged],
        np.cross(ends.points, ends.tangents)[ends.converged],
    )
    assert len(points) > 190

    def compute_log_density(step):
        moved = normalize_vectors(points + step * bandwidth * across)
        return np.log(np.exp((moved @ galaxies.T - 1) / bandwidth**2).sum(axis=1))

    assert np.abs(compute_log_density(0.01) - compute_log_density(-0.01)).max() / 0.02 < 1e-3
    assert (
        compute_log_density(0) > np.maximum(compute_log_density(0.01), compute_log_density(-0.01))
    ).all()


def test_mean_shift_sphere_converges_from_distant_seed(make_star_survey):
    field = make_star_survey()
    density = KernelDensity(to_unit_vectors(*field.sky), np.ones(4000), 0.01)
    assert density.run_mean_shift(to_unit_vectors([100], [-50]), GOAL_MODE).density[0] > 100
