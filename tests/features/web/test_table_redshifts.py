import numpy as np
import pandas as pd
import pytest

from features.web import from_table
from tests.features.web.helpers import LINE, measure_degrees


@pytest.mark.parametrize(
    "slices",
    [
        {"z_low": [0.4, 0.405], "z_high": [0.405, 0.41]},
        {"Z_LOW": np.float32([0.4, 0.405])},
        {"redshift": [0.401, 0.409]},
        {"z_lo": [0.4, 0.405], "z_hi": [0.405, 0.41]},
        {"z2": [0.405, 0.41], "z1": [0.4, 0.405]},
        {"Redshift (from)": [0.4, 0.405], "Redshift (to)": [0.405, 0.41], "z_err": [1e-4, 1e-4]},
        {"minZ": [0.4, 0.405], "maxZ": [0.405, 0.41], "zbin": [80, 81]},
        {"z_mid": [0.4025, 0.4075]},
        {"zslice": [0.4025, 0.4075]},
        {"Z_SPEC": [0.401, 0.409], "size": [0.5, 0.7]},
        {"cz [km/s]": [120_300, 122_500]},
        {"x": [1, 1], "y": [0, 0], "z": [0, 0], "zCMB": [0.401, 0.409]},
    ],
)
def test_find_redshift_columns_accepts_each_spelling(slices):
    parts = [
        LINE.assign(dec=k, **{name: values[k] for name, values in slices.items()}) for k in (0, 1)
    ]
    web = from_table(pd.concat(parts).rename(columns={"ra": "RAJ2000", "dec": " DEC"}))
    result = [measure_degrees(web, 0, 0, z) for z in (0.4, 0.405, 0.41)]
    np.testing.assert_allclose(result, [0, 1, np.nan], atol=1e-3)


def test_find_redshift_columns_ignores_unrelated_columns():
    values = np.linspace(0.1, 0.9, 21)
    web = from_table(LINE.assign(density=values, filament=np.arange(21) // 7, size_err=values))
    assert [skeleton.z_high for skeleton in web.slices] == [np.inf]
