import numpy as np
import pandas as pd
import pytest

from features.errors import FeatureError
from features.web import from_table, trace
from tests.features.web.helpers import LINE, measure_degrees


def test_from_table_distances_ignore_point_spacing():
    assert measure_degrees(from_table(LINE), 359.75, 0.01, 0.3) == pytest.approx(0.01, rel=1e-3)


def test_from_table_does_not_link_separate_filaments():
    table = pd.concat([LINE, LINE.assign(ra=LINE["ra"] % 180 + 13), LINE[:1].assign(dec=4)])
    web = from_table(table)
    assert measure_degrees(web, 9, 0, 0.3) == pytest.approx(4, rel=1e-3)
    assert measure_degrees(web, 355, 3, 0.3) == pytest.approx(1, rel=1e-3)
    assert measure_degrees(from_table(LINE[:1]), 355, 1, 0.3) == pytest.approx(1, rel=1e-3)


def test_from_table_reads_knots_and_counts_incomplete_rows():
    table = LINE.assign(knot_label=["Knot"] + ["Non-Knot"] * 20)
    table.loc[20, "dec"] = np.nan
    web = from_table(table)
    assert measure_degrees(web, 357, 0, 0.3, "dist_knot") == pytest.approx(2, rel=1e-3)
    assert web.notes[0].startswith("1 filament points")


@pytest.mark.slow
def test_from_table_round_trips_sliced_web(sdss_slice):
    columns = sdss_slice.galaxies.to_numpy().T
    web = trace(*columns)
    first, second = web.distances(*columns), from_table(web.to_table()).distances(*columns)
    differences = (first - second).abs()
    assert differences["dist_knot"].max() < 1e-6
    assert differences["dist_filament"].quantile(0.95) < 0.01


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"x": [1.0], "y": [2.0]}), "needs columns ra and dec"),
        (LINE.assign(ra="12:30:00"), "Column ra must hold numbers"),
        (LINE.assign(dec=-9999), "Dec must be in degrees"),
        (LINE.assign(z=350.0), "redshift 350"),
        (LINE.assign(z_low=0.5, z_high=0.4), "z_high must lie above"),
        (LINE.assign(z_high=0.4), "no z_low"),
        (LINE[:0], "No row"),
        (LINE.assign(col3=np.linspace(0.4, 0.41, 21)), "Does col3 give"),
        (LINE.assign(slice=np.arange(21) // 7), "Does slice give"),
        (LINE.assign(zbin=np.arange(21) // 7 + 1), "zbin gives a filament point the redshift 1"),
        (LINE.assign(za=np.linspace(0.1, 0.2, 21), zb=0.15), "could be za or zb"),
    ],
)
def test_from_table_rejects_invalid_table(table, message):
    with pytest.raises(FeatureError, match=message):
        from_table(table)


@pytest.mark.slow
def test_from_table_round_trips_spatial_web(traced_survey):
    _, columns, web = traced_survey
    differences = (from_table(web.to_table()).distances(*columns) - web.distances(*columns)).abs()
    assert differences["dist_filament"].notna().mean() > 0.95
    assert differences["dist_filament"].quantile(0.95) < 0.01
