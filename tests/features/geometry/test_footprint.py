import numpy as np
import pytest
from scipy.stats import chisquare

from features.geometry.footprint import Footprint, PixelFootprint
from features.geometry.sphere import to_ra_dec, to_unit_vectors


def draw_directions(count, rng, ra_range=(20, 70), sine_range=(0.2, 0.8)):
    dec = np.degrees(np.arcsin(rng.uniform(*sine_range, count)))
    return to_unit_vectors(rng.uniform(*ra_range, count), dec)


@pytest.fixture(scope="module")
def footprint():
    """A field that spans three faces of the cube map, and is twice as dense in one half."""
    rng = np.random.default_rng(0)
    return Footprint(np.vstack([draw_directions(4000, rng), draw_directions(2000, rng, (20, 45))]))


def test_sample_directions_is_uniform_where_galaxies_are_not(footprint):
    directions = footprint.sample_directions(20_000, np.random.default_rng(1))
    assert len(np.unique(directions, axis=0)) == 20_000
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1)
    counts = np.histogram2d(
        to_ra_dec(directions)[0], directions[:, 2], 5, [(22, 68), (0.23, 0.77)]
    )[0]
    assert counts.sum() > 0.7 * 20_000
    assert chisquare(counts.ravel()).pvalue > 0.01


def test_pixel_footprint_agrees_with_footprint(footprint):
    directions = draw_directions(20_000, np.random.default_rng(1), (0, 90), (0, 0.95))
    pixels, expected = PixelFootprint(footprint), footprint.contains(directions)
    actual = pixels.contains(directions)
    assert 0.3 < expected.mean() < 0.45
    assert np.mean(actual == expected) > 0.99
    assert not pixels.contains(-directions).any()
    np.testing.assert_array_equal(pixels.contains(directions[::-1]), actual[::-1])
