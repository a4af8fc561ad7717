import numpy as np
import pandas as pd
import pytest

from features.errors import FeatureError, TooSparseError
from features.web import from_table, trace_3d, trace_box
from tests.features.web.helpers import simulate_filaments, to_sky_columns


def test_trace_box_follows_filament_across_periodic_faces():
    web = trace_box(*simulate_filaments().T, period=100)
    filaments = web.filaments()
    assert filaments["length"][0] == pytest.approx(100, rel=0.01)
    assert 40 < filaments["length"][1] < 40 + 4 * web.summary()["bandwidth_mpc"][0]
    assert filaments["survival"][:2].min() > 0.9
    assert filaments["length"][2:].sum() < 10
    result = web.box_distances([0, 50, 63], [95, 4, 64], [30, 33, 50], ids=True)
    np.testing.assert_allclose(result["dist_filament"], 5, atol=0.2)
    assert result["filament_id"].tolist() == [1, 1, 2]
    round_trip = from_table(web.to_table(), period=100).box_distances([0], [95], [30])
    assert round_trip["dist_filament"][0] == pytest.approx(result["dist_filament"][0])
    with pytest.raises(FeatureError, match="lie in a box"):
        web.distances([0], [0], [0.1])


def test_trace_box_without_period_does_not_wrap():
    result = trace_box(*simulate_filaments().T).box_distances(
        [50, 50, 300], [95, 5, 0], [30, 30, 30]
    )
    assert result["dist_filament"][0] > 30
    np.testing.assert_allclose(result["dist_filament"][1:], [5, np.nan], atol=0.2)


def test_trace_3d_compresses_finger_of_god():
    rng = np.random.default_rng(0)
    finger = rng.normal([0, 0, 0.045], [0.1, 0.1, 0.002], (300, 3))
    columns = np.hstack(
        [finger.T, to_sky_columns(simulate_filaments() + np.array([150, -20, -50]))]
    )
    web = trace_3d(*columns)
    near = np.hypot(*web.points[:, 1:].T) < 3
    assert np.ptp(web.points[near, 0]) < 12  # the finger is 50 Mpc long
    assert web.distances(*finger.T)["dist_filament"].quantile(0.9) < 1


@pytest.mark.slow
def test_trace_3d_distances_match_truth_and_split_halves(traced_survey):
    table, columns, web = traced_survey
    result = web.distances(*columns)["dist_filament"]
    assert result.notna().all()
    assert result.corr(table["true_dist_filament"], "spearman") > 0.57
    assert 0.7 < result.median() / table["true_dist_filament"].median() < 1.3
    halves = [trace_3d(*columns[:, k::2]).distances(*columns)["dist_filament"] for k in (0, 1)]
    assert halves[0].corr(halves[1], "spearman") > 0.6


def test_trace_box_and_from_table_reject_invalid_3d_input():
    points = np.random.default_rng(0).uniform(0, 100, (120, 3))
    with pytest.raises(TooSparseError, match="No ridge"):
        trace_box(*np.indices((6, 6, 6)).reshape(3, -1))
    with pytest.raises(TooSparseError, match="in Mpc"):
        trace_box(*points.T * 1000)
    with pytest.raises(FeatureError, match="bandwidth is in Mpc"):
        trace_box(*points.T, bandwidth=0.5)
    with pytest.raises(FeatureError, match="no depth"):
        from_table(pd.DataFrame({"ra": [1, 2], "dec": [0, 0]}), geometry="3d")
    with pytest.raises(FeatureError, match="cannot be sliced"):
        from_table(pd.DataFrame(points, columns=[*"xyz"]), geometry="slices")
