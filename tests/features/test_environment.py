import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15
from scipy.special import digamma

from features.environment import box_environment, environment
from features.errors import FeatureError
from tests.features.helpers import simulate_poisson_survey


@pytest.mark.slow
def test_environment_gives_mean_density_for_poisson_survey():
    ra, dec, z = simulate_poisson_survey()
    result = environment(ra, dec, z)["log_density_20"]
    expected = (np.log(20) - digamma(20)) / np.log(10)
    for part in (np.abs(dec) > 2.3, np.abs(dec) < 1, z < 0.05, z > 0.25):
        assert result[part].mean() == pytest.approx(expected, abs=0.04)


@pytest.mark.slow
def test_environment_finds_cluster_as_one_rich_group():
    rng = np.random.default_rng(0)
    cluster = rng.normal([0, 0, 0.1], [0.02, 0.02, 0.001], (60, 3))
    probe, missing_row = [0, 1, cluster[:, 2].mean()], [np.nan, 0, 0.1]
    table = np.vstack([cluster, probe, missing_row, np.column_stack(simulate_poisson_survey())])
    result = environment(*table.T)
    assert (result["group_id"][:60] == 1).all()
    assert 60 <= result["group_members"][0] <= 62
    assert result["dist_group"][:60].max() < 1
    one_degree = np.radians(1) * Planck15.comoving_distance(probe[2]).value
    assert result["dist_group"][60] == pytest.approx(one_degree, rel=0.02)
    assert result.loc[61].isna().all()
    reversed_result = environment(*table[::-1].T)[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(reversed_result, result)


@pytest.mark.slow
def test_box_environment_handles_periodic_and_open_faces():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 0.3, (30, 3)) % 100, rng.uniform(0, 100, (8000, 3))])
    result, moved = (box_environment(*p.T, period=100) for p in (points, points + 37))
    assert result["group_members"][0] >= 30
    pd.testing.assert_frame_equal(result.drop(columns="group_id"), moved.drop(columns="group_id"))
    at_face = box_environment(*points[30:].T)["log_density_20"][points[30:, 0] < 2]
    assert at_face.mean() == pytest.approx(0.01, abs=0.04)


@pytest.mark.slow
def test_environment_richness_follows_halo_mass(shared_data):
    table, truth = (pd.read_csv(shared_data / f"nbody/5005_0{k}.csv.gz") for k in ("", ".truth"))
    result = environment(table["ra"], table["dec"], table["redshift"])
    rich = result["group_richness"] >= 10
    assert rich[truth["log_halo_mass"] > 13.5].mean() > 0.8
    assert rich[truth["log_halo_mass"] < 12].mean() < 0.1


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda ra, dec, z: environment(ra[:50], dec[:50], z[:50]), "at least 100"),
        (lambda ra, dec, z: environment(0 * ra, 0 * dec, z), "1 distinct position"),
        (lambda ra, dec, z: environment(ra, dec, 0 * z + 0.1), "one redshift"),
        (lambda ra, dec, z: box_environment(ra, dec, 0 * z), "one plane"),
        (lambda ra, dec, z: box_environment(ra, dec, z, period=100), "cannot hold"),
    ],
)
def test_environment_rejects_invalid_positions(measure, message):
    with pytest.raises(FeatureError, match=message):
        measure(*simulate_poisson_survey(500))
