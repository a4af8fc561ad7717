import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15

from features import FeatureError
from features.web import from_disperse, from_table, is_disperse


@pytest.mark.parametrize(
    "header",
    [
        "UX UY UZ VX VY VZ",
        "U0 U1 U2 V0 V1 V2",
        "x0 y0 z0 x1 y1 z1",
        "start_x start_y start_z end_x end_y end_z",
        "X1_Mpc Y1_Mpc Z1_Mpc X2_Mpc Y2_Mpc Z2_Mpc",
    ],
)
def test_from_table_reads_cartesian_segments(header):
    rows = [[1, 2, 3, 4, 6, 8], [4, 6, 8, 9, 9, 12], [np.nan] * 6]
    web = from_table(pd.DataFrame(rows, columns=header.split()))
    np.testing.assert_array_equal(np.hstack(web.segments()), rows[:2])
    assert "1 segments with a missing value" in web.notes[0]


@pytest.mark.parametrize(
    ("name", "depth"), [("z", 0.1), ("dist", Planck15.comoving_distance(0.1).value)]
)
def test_from_table_reads_segments_on_sky(name, depth):
    columns = ["ra1", "dec1", f"{name}1", "ra2", "dec2", f"{name}2"]
    web = from_table(pd.DataFrame([[90, 0, depth, 0, 0, depth]], columns=columns))
    expected = Planck15.comoving_distance(0.1).value * np.eye(3)[[1, 0]]
    np.testing.assert_allclose(web.points, expected, atol=1e-3)


def test_from_table_rejects_segments_without_depth_for_each_end():
    table = pd.DataFrame([[1, 2, 3, 4, 0.1]], columns=["ra1", "dec1", "ra2", "dec2", "redshift"])
    with pytest.raises(FeatureError, match="each end needs its own depth"):
        from_table(table)


def test_from_disperse_explains_crits_file():
    text = "#critical points\n#X0 X1 X2 value type pair_id boundary\n#3 1\n1 2 3 9 3 0 0\n"
    assert is_disperse(text)
    with pytest.raises(FeatureError, match="lacks the segments"):
        from_disperse(text.splitlines())
