import numpy as np
import pytest
from astropy.cosmology import WMAP9, Planck15

from features.web import (
    trace,
)
from tests.features.web.helpers import (
    simulate_equatorial_filament,
)


@pytest.mark.slow
def test_filaments_have_ids_lengths_and_survival(make_star_survey):
    ra, dec = make_star_survey().sky
    z = np.repeat([0.101, 0.104, 0.106, 0.109], 2000)
    web = trace(np.r_[ra, ra], np.r_[dec, dec], z)
    filaments, result = web.filaments(5), web.distances(ra[:500], dec[:500], z[-500:], ids=True)
    arms = 3 * np.radians(10) * Planck15.angular_diameter_distance([0.1025, 0.1075]).value
    np.testing.assert_allclose(filaments.groupby("z_low")["length"].sum(), arms, rtol=0.1)
    assert np.average(filaments["survival"], weights=filaments["length"]) > 0.9
    assert set(result["filament_id"]) <= set(filaments.query("z_low == 0.105")["filament_id"])
    assert set(web.to_table()["filament_id"]) == set(filaments["filament_id"])


def test_distances_equal_angle_times_angular_diameter_distance():
    web = trace(*simulate_equatorial_filament(), bandwidth=0.5)
    z = np.array([0.02, 0.4, 3.0])
    for options, cosmology in (({}, Planck15), ({"cosmology": WMAP9}, WMAP9)):
        result = web.distances([0, 355, 5], [1, -1, 1], z, **options)["dist_filament"]
        expected = np.radians(1) * cosmology.angular_diameter_distance(z).value
        np.testing.assert_allclose(result, expected, rtol=0.03)
    other = Planck15.clone(H0=100)
    result = trace(*simulate_equatorial_filament(), bandwidth=0.5, cosmology=other).distances(
        [0], [1], [0.02]
    )
    expected = np.radians(1) * other.angular_diameter_distance(0.02).value
    assert result["dist_filament"][0] == pytest.approx(expected, rel=0.03)


def test_distances_use_slice_of_each_galaxy():
    ra, dec = simulate_equatorial_filament()
    z = np.repeat([0.4001, 0.4099, 0.418, np.nan], [5000, 5000, 20, 3])
    steps = []
    web = trace(
        np.r_[ra, ra, ra[:23]],
        np.r_[dec, dec + 1, dec[:23]],
        z,
        bandwidth=0.5,
        progress=lambda *step: steps.append(step),
    )
    assert steps == [(1, 3), (2, 3), (3, 3)]
    assert "3 rows" in web.notes[0]
    assert "1 of 3 redshift slices" in web.notes[1]
    result = web.distances(
        [0, 0, 0, 90, np.nan, 0], np.zeros(6), [0.404, 0.405, 0.418, 0.4, 0.4, -1]
    )
    np.testing.assert_allclose(result["dist_filament"], [0, 20.1, *[np.nan] * 4], atol=0.6)


def test_distances_follow_slice_offset():
    ra, dec = simulate_equatorial_filament()
    z = np.repeat([0.403, 0.407, 0.408, 0.412], 2500)
    web = trace(np.r_[ra, ra], np.r_[dec, dec + 1], z, bandwidth=0.5, slice_offset=0.5)
    assert [(s.z_low, s.z_high) for s in web.slices] == [(0.4025, 0.4075), (0.4075, 0.4125)]
    result = web.distances(np.zeros(3), np.zeros(3), [0.402, 0.407, 0.408])["dist_filament"]
    np.testing.assert_allclose(result, [np.nan, 0, 20.1], atol=0.6)
