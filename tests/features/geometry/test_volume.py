import numpy as np
import pytest

from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    to_comoving_positions,
)
from tests.features.helpers import simulate_poisson_survey


def test_survey_volume_sums_area_of_separate_fields():
    ra, dec, z = simulate_poisson_survey()
    ra[::2] = (ra[::2] + 100) % 360
    area = SurveyVolume(to_comoving_positions(ra, dec, z)).footprint.area
    assert area == pytest.approx(2 * np.radians(12) * np.radians(5), rel=0.08)


@pytest.mark.parametrize("volume_type", [BoxVolume, SurveyVolume])
def test_compute_surveyed_fraction_is_positive_outside_volume(volume_type):
    positions = np.random.default_rng(0).uniform([100, -20, -20], [140, 20, 20], (2000, 3))
    centres = np.array([[120.0, 0, 0], [90, 0, 0]])
    fractions = volume_type(positions).compute_surveyed_fraction(centres, np.ones(2))
    np.testing.assert_allclose(fractions, [1, 0.5], atol=0.03)
