import numpy as np
import pandas as pd
import pytest

from features.errors import FeatureError, TooSparseError
from features.geometry.sphere import to_ra_dec
from features.web import trace
from features.web.skeleton import compute_nearest_angles
from tests.features.web.helpers import simulate_equatorial_filament


@pytest.fixture(scope="module")
def sdss_skeleton(sdss_slice):
    return trace(*sdss_slice.galaxies.to_numpy().T).slices[0]


@pytest.mark.slow
def test_trace_with_seed_grid_matches_published_ridge_points(sdss_slice):
    (skeleton,) = trace(*sdss_slice.galaxies.to_numpy().T, seed_grid=(100, 270, -5, 70)).slices
    assert np.radians(skeleton.bandwidth) == pytest.approx(0.0220547, abs=1e-7)
    assert len(skeleton.points) == 11_046
    assert (
        np.mean(np.degrees(compute_nearest_angles(sdss_slice.ridges, skeleton.points)) < 0.01)
        >= 0.99
    )
    assert (
        np.mean(np.degrees(compute_nearest_angles(skeleton.points, sdss_slice.ridges)) < 0.01)
        >= 0.99
    )


@pytest.mark.slow
def test_trace_by_default_matches_published_ridges(sdss_slice, sdss_skeleton):
    assert (sdss_skeleton.z_low, sdss_skeleton.z_high) == (0.46, 0.465)
    assert np.mean(np.degrees(sdss_skeleton.angles_to_filaments(sdss_slice.ridges)) < 0.05) > 0.94
    median_angle = np.degrees(np.median(sdss_skeleton.angles_to_filaments(sdss_skeleton.galaxies)))
    assert median_angle == pytest.approx(0.6555, abs=0.01)


@pytest.mark.slow
def test_trace_matches_published_modes(sdss_slice, sdss_skeleton):
    """Their mean shift stops early, so that on flat peaks its end points fall a little short."""
    angles = np.degrees(compute_nearest_angles(sdss_skeleton.modes, sdss_slice.modes))
    assert np.median(angles) < 0.001
    assert angles.max() < 0.15
    assert np.degrees(compute_nearest_angles(sdss_slice.modes, sdss_skeleton.modes)).max() < 0.1


@pytest.mark.parametrize(
    ("ra", "dec", "arm"),
    [(180, 20, 10), (0, 0, 10), (0, 90, 10), (77, -90, 10), (359, 86, 10), (150, 2, 0.1)],
)
def test_trace_recovers_filaments_at_any_position_and_size(make_star_survey, ra, dec, arm):
    field = make_star_survey(ra, dec, arm)
    (result,) = trace(*field.sky).slices
    assert np.degrees(result.angles_to_filaments(field.spine)).max() < 0.01 * arm
    assert np.degrees(compute_nearest_angles(field.spine, result.points)).max() < 0.2 * arm
    assert len(result.knots) == 1
    assert np.degrees(compute_nearest_angles(result.knots, field.centre)) < 0.04 * arm
    assert np.degrees(compute_nearest_angles(result.modes, field.centre)) < 0.01 * arm


def test_trace_resolves_separate_fields(make_star_survey):
    fields = [make_star_survey(30, -10, 1), make_star_survey(200, 40, 1, seed=1)]
    (result,) = trace(*np.hstack([field.sky for field in fields])).slices
    for field in fields:
        assert np.degrees(result.angles_to_filaments(field.spine)).max() < 0.02


def test_trace_stops_at_survey_gaps_and_edges():
    ra, dec = simulate_equatorial_filament()
    surveyed = (ra > 1) & (ra < 359)
    (result,) = trace(ra[surveyed], dec[surveyed], bandwidth=0.8).slices
    along = np.abs((to_ra_dec(result.points)[0] + 180) % 360 - 180)
    assert 0.9 < along.min() < 1.3
    assert 9.7 < along.max() < 10.1


def test_trace_ignores_row_order(make_star_survey):
    ra, dec = make_star_survey().sky
    pd.testing.assert_frame_equal(trace(ra, dec).to_table(), trace(ra[::-1], dec[::-1]).to_table())


@pytest.mark.slow
def test_trace_accepts_small_cut_of_dense_survey(sdss_slice):
    cut = sdss_slice.galaxies.query("170 < ra < 190 and 10 < dec < 30")
    assert 0.5 < trace(*cut.to_numpy().T).slices[0].bandwidth < 1.26


def test_trace_rejects_paper_catalogue_as_too_sparse(paper_csv):
    table = pd.read_csv(paper_csv)
    with pytest.raises(TooSparseError, match=r"2,235 positions.*denser slice"):
        trace(table["ra"], table["dec"], table["redshift"])


def test_trace_rejects_sparse_positions():
    ra, dec = np.random.default_rng(0).uniform(0, 60, (2, 300))
    for arguments, bandwidth in (((ra, dec), None), ((ra, dec), 0.5), ((ra * 0, dec * 0), None)):
        with pytest.raises(TooSparseError, match="too sparse"):
            trace(*arguments, bandwidth=bandwidth)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dec": np.full(5000, 120.0)}, "Dec must be in degrees"),
        ({"ra": np.full(5000, np.nan)}, "No row has a position"),
        ({"bandwidth": 0.0}, "bandwidth must be"),
        ({"bandwidth": np.nan}, "bandwidth must be"),
        ({"slice_width": 0.0}, "slice width must be"),
        ({"slice_offset": np.nan}, "slice offset must be"),
        ({"seed_grid": (0, 10, 5, -5)}, "seed grid needs"),
    ],
)
def test_trace_rejects_invalid_arguments(change, message):
    ra, dec = simulate_equatorial_filament()
    with pytest.raises(FeatureError, match=message):
        trace(**{"ra": ra, "dec": dec, "redshift": np.full(5000, 0.4)} | change)
