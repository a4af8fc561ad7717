import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15

from features import FeatureMap, FeatureSpec
from features.geometry.sphere import chord_to_angle, to_unit_vectors
from starmass.catalog import load_catalog, mock_survey
from starmass.errors import InputError

DISTANCES = ("dist_filament", "dist_knot", "dist_mode")


@pytest.fixture(scope="module")
def large_survey():
    return mock_survey(60_000, slope=-0.008, z_range=(0.3, 0.35))


def compute_total_slope(table, outcome):
    controls = to_unit_vectors(table["ra"], table["dec"])
    design = np.column_stack([table[list(DISTANCES)], controls, np.ones(len(table))])
    return np.linalg.lstsq(design, outcome)[0][0]


@pytest.mark.slow
def test_demo_is_labelled_seeded_and_sdss_like():
    demo = load_catalog("demo")
    table = demo.table
    assert demo.simulated and "simulated" in demo.name and "simulated" in demo.notes[0]
    assert demo.digest == mock_survey().digest != mock_survey(seed=1).digest
    assert len(table) == table["id"].nunique() == 2000
    assert table["log_mass"].isna().mean() == pytest.approx(0.3, abs=0.03)
    assert table["modelMag_r"].median() == pytest.approx(19.4, abs=0.3)
    assert (table["redshift"] // 0.005).nunique() == 4
    assert table["ra"].isin(demo.positions["ra"]).all() and len(demo.positions) > 10 * len(table)


@pytest.mark.slow
def test_mock_survey_slope_changes_masses_not_positions():
    flat, steep = mock_survey(slope=0), mock_survey(slope=0.02)
    pd.testing.assert_frame_equal(flat.positions, steep.positions)
    change = steep.truth.mean - flat.truth.mean
    assert compute_total_slope(flat.table, change) == pytest.approx(0.02)


@pytest.mark.slow
def test_mock_survey_slope_is_biased_in_measured_masses_only(large_survey):
    measured = large_survey.table.dropna(subset="log_mass")
    assert compute_total_slope(large_survey.table, large_survey.truth.log_mass) == pytest.approx(
        -0.008, abs=5e-4
    )
    assert compute_total_slope(measured, measured["log_mass"]) > -0.006
    np.testing.assert_allclose(measured["log_mass"], large_survey.truth.log_mass[measured.index])


@pytest.mark.slow
def test_mock_survey_masses_are_missing_at_random_and_noisier_when_faint(large_survey):
    noise, table = large_survey.truth.log_mass - large_survey.truth.mean, large_survey.table
    assert noise[table["log_mass"].isna()].mean() == pytest.approx(0, abs=0.01)
    faint = table["modelMag_r"] > table["modelMag_r"].median()
    assert noise[faint].std() > 1.3 * noise[~faint].std()
    rare = large_survey.truth.propensity < 0.5
    measured_fraction = table["log_mass"].notna()[rare].mean()
    assert measured_fraction == pytest.approx(large_survey.truth.propensity[rare].mean(), abs=0.015)


@pytest.mark.slow
def test_mock_survey_mean_is_spanned_by_default_features():
    mock = mock_survey(4000, z_range=(0.3, 0.35))
    spec = FeatureSpec(mock.covariates, linear=DISTANCES, position=("ra", "dec"))
    X = FeatureMap.fit(mock.table, spec).transform(mock.table)
    X = np.column_stack([X, np.ones(len(X))])
    coefficients = np.linalg.lstsq(X, mock.truth.mean)[0]
    assert np.std(X @ coefficients - mock.truth.mean) < 0.002
    assert coefficients[0] == pytest.approx(mock.truth.direct_slopes["linear"], rel=0.02)


def test_mock_survey_distances_match_true_web():
    from scipy.spatial import KDTree

    mock = mock_survey(z_range=(0.4, 0.405))
    table = mock.table.query("160 < ra < 200 and 8 < dec < 32")
    scale = Planck15.angular_diameter_distance(table["redshift"].to_numpy()).value
    planted = (mock.truth.filaments, mock.truth.knots, mock.truth.modes)
    for column, points, tolerance in zip(DISTANCES, planted, (1.1, 0.01, 0.01), strict=True):
        tree = KDTree(to_unit_vectors(points["ra"], points["dec"]))
        angles = chord_to_angle(tree.query(to_unit_vectors(table["ra"], table["dec"]))[0])
        np.testing.assert_allclose(table[column], angles * scale, atol=tolerance)


@pytest.mark.slow
def test_mock_survey_missing_shift_changes_masses_and_true_slope():
    baseline, shifted = mock_survey(20_000), mock_survey(20_000, missing_shift=0.5)
    change = shifted.truth.log_mass - baseline.truth.log_mass
    np.testing.assert_allclose(change, -0.5 * baseline.table["log_mass"].isna(), atol=1e-12)
    slope_change = shifted.truth.slope - baseline.truth.slope
    assert slope_change < -0.004
    assert slope_change == pytest.approx(compute_total_slope(baseline.table, change), abs=4e-4)


@pytest.mark.slow
def test_mock_survey_patch_error_is_constant_within_plate():
    baseline, perturbed = mock_survey(), mock_survey(patch_error=0.2)
    errors = pd.Series(perturbed.truth.log_mass - baseline.truth.log_mass).groupby(
        baseline.table["plate"]
    )
    assert errors.std().max() < 1e-12
    assert errors.mean().std() == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("options", [{"n": 0}, {"slope": np.nan}, {"z_range": (0.5, 0.4)}])
def test_mock_survey_rejects_invalid_options(options):
    with pytest.raises(InputError):
        mock_survey(**options)
