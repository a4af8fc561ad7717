import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15

from features.web import trace_3d
from tests.features.web.helpers import POSITION_COLUMNS


@pytest.mark.slow
def test_distances_do_not_depend_on_other_rows(traced_survey):
    _, columns, web = traced_survey
    result = web.distances(*columns, ids=True)
    subset = web.distances(*columns[:, ::50], ids=True)
    pd.testing.assert_frame_equal(subset, result[::50].reset_index(drop=True))
    pd.testing.assert_frame_equal(trace_3d(*columns[:, ::-1]).to_table(), web.to_table())
    assert web.distances([10, 180, np.nan], [20, 20, 0], [0.02, 0.1, 0.02]).isna().all(axis=None)
    with pytest.raises(ValueError, match="read-only"):
        web.points[0] = 0


@pytest.mark.slow
def test_distances_cover_flux_limited_survey(traced_survey):
    table = traced_survey[0]
    columns = table[table["abs_r"] + Planck15.distmod(table["redshift"]).value < 15][
        POSITION_COLUMNS
    ]
    result = trace_3d(*columns.to_numpy().T).distances(*columns.to_numpy().T)
    assert result["dist_filament"].notna().mean() > 0.95


@pytest.mark.slow
def test_distances_scale_with_hubble_constant(traced_survey):
    _, columns, web = traced_survey
    other = Planck15.clone(H0=100)
    expected = web.distances(*columns)["dist_filament"] * Planck15.h
    for result in (
        web.distances(*columns, cosmology=other),
        trace_3d(*columns, cosmology=other).distances(*columns),
    ):
        assert (result["dist_filament"] / expected).median() == pytest.approx(1, abs=0.02)
