import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from features.geometry.groups import find_groups
from features.geometry.volume import SurveyVolume, compute_mean_separation, to_comoving_positions
from tests.features.helpers import simulate_poisson_survey


@pytest.mark.slow
def test_find_groups_matches_brute_force():
    ra, dec, z = simulate_poisson_survey(700)
    rng = np.random.default_rng(1)
    pairs = (
        np.r_[v, v + rng.normal(0, s, 700)] for v, s in ((ra - 6, 0.05), (dec, 0.05), (z, 2e-3))
    )
    positions = to_comoving_positions(*pairs)
    survey, r = SurveyVolume(positions), np.linalg.norm(positions, axis=1)
    middle, directions = (r[:, None] + r) / 2, positions / r[:, None]
    separation = survey.interpolate_density(middle) ** (-1 / 3)
    across = middle * np.linalg.norm(directions[:, None] - directions, axis=2)
    friends = across <= np.minimum(0.1 * separation, 1)
    friends &= np.abs(r[:, None] - r) <= np.minimum(1.8 * separation, 12)
    count, expected = connected_components(friends)
    assert 800 < count < 1300
    np.testing.assert_array_equal(find_groups(positions, survey), expected)
    assert np.ptp(np.log10(compute_mean_separation(survey, positions))) > 0.5
