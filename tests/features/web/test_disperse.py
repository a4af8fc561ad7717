from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from features.errors import FeatureError
from features.geometry.sphere import normalize_vectors, to_ra_dec, to_unit_vectors
from features.web import from_disperse, from_table
from features.web.skeleton import compute_nearest_angles
from tests.features.web.helpers import POSITION_COLUMNS, measure_degrees, to_sky_columns

SKELETON = """ANDSKEL
3
#a comment
BBOX [0,0,0] [1,1,1]
[CRITICAL POINTS]
2
3 358 0 0.4 9.5 1 0
 1
 1 0
4 2 0 0.41 3.5 0 0
 1
 0 0
[FILAMENTS]
1
0 1 2
 358 0 0.4
 2 0 0.41
"""


def test_from_disperse_reads_unit_vectors_as_directions(sdss_slice):
    """Both files are skeletons of the same galaxies, so they nearly coincide."""
    flat, spherical = (
        from_disperse(next(sdss_slice.directory.glob(name)).read_text().splitlines())
        for name in ("*z046_s3*.NDskl", "*_cart_*.NDskl")
    )
    (result,) = spherical.slices
    assert np.degrees(np.median(result.angles_to_filaments(flat.slices[0].points))) < 0.1
    table = pd.DataFrame(result.points, columns=["X", "Y", "Z"])
    assert compute_nearest_angles(from_table(table).slices[0].points, result.points).max() < 1e-9


@pytest.mark.slow
def test_from_disperse_matches_finely_sampled_filaments(sdss_slice):
    lines = next(sdss_slice.directory.glob("*z046_s3*.NDskl")).read_text().splitlines()
    (result,) = from_disperse(lines).slices
    rows = [line.split() for line in lines[lines.index("[FILAMENTS]") + 2 :]]
    rows = rows[: rows.index(["[CRITICAL", "POINTS", "DATA]"])]
    assert sum(len(row) == 3 for row in rows) == 195
    pairs = np.array([a + b for a, b in pairwise(rows) if len(a + b) == 4], float)
    starts, ends = to_unit_vectors(*pairs.T[:2]), to_unit_vectors(*pairs.T[2:])
    fine = np.concatenate(
        [normalize_vectors(starts + t * (ends - starts)) for t in np.linspace(0, 1, 200)]
    )
    galaxies = to_unit_vectors(*sdss_slice.galaxies.to_numpy()[::5, :2].T)
    np.testing.assert_allclose(
        result.angles_to_filaments(galaxies), compute_nearest_angles(fine, galaxies), atol=5e-5
    )
    assert len(result.modes) == sum(line.startswith("2 ") for line in lines[6:1024])
    assert len(result.knots) == sum(line.startswith("3 ") for line in lines[6:1024])


def test_from_disperse_splits_filament_among_slices():
    web = from_disperse(SKELETON.replace("\n", "\r\n\r\n").splitlines(), geometry="slices")
    result = [measure_degrees(web, 359, 0, z) for z in (0.402, 0.408)]
    np.testing.assert_allclose(result, [0, 1], atol=1e-3)
    np.testing.assert_allclose(to_ra_dec(web.slices[0].modes), [[358], [0]])


def test_from_disperse_reads_segments():
    text = [
        "#arc segments",
        "#U0 U1 V0 V1 value_U value_V type boundary",
        "#2 1",
        "0 0 8 0 1 1 1 0",
    ]
    assert measure_degrees(from_disperse(text), 3, 0.5, 0.2) == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((SKELETON[:end], "cut short") for end in (8, 60, 100, -11, -5)),
        (SKELETON.split("[FILAMENTS]")[0] + "[FILAMENTS]\n0", "no filaments"),
        ("\x10\0\0\0NDSKEL", "Convert a binary"),
    ],
)
def test_from_disperse_rejects_invalid_skeleton(text, message):
    with pytest.raises(FeatureError, match=message):
        from_disperse(text.splitlines())


@pytest.mark.slow
def test_from_disperse_gives_true_distances_in_both_coordinate_systems(shared_data):
    name = shared_data / "nbody/5004_0"
    table = pd.read_csv(f"{name}.csv.gz").merge(pd.read_csv(f"{name}.truth.csv.gz"))
    lines = name.with_suffix(".true.a.NDskl").read_text().splitlines()
    cartesian = from_disperse(lines)
    segments = np.vstack([to_sky_columns(ends) for ends in cartesian.segments()]).T
    rows = (" ".join(map(str, segment)) for segment in segments)
    angular = from_disperse(["#arc segments", "#", f"#3 {len(segments)}", *rows])
    for web in (cartesian, angular, from_table(cartesian.to_table())):
        result = web.distances(table["ra"], table["dec"], table["true_redshift"])["dist_filament"]
        assert result.notna().mean() > 0.95
        assert (result - table["true_dist_filament"]).abs().quantile(0.85) < 0.02
    west = from_table(angular.to_table().query("ra < 200")).distances(
        *table[POSITION_COLUMNS].to_numpy().T
    )
    assert west["dist_filament"][table["ra"] > 200].isna().mean() > 0.9
