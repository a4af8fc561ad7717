import numpy as np
import pytest

from starmass.catalog.columns.values import mask_sentinels
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, build_from_columns


@pytest.mark.parametrize("code", [-9999, -9999.13, -999.999, np.float32(99.99), 99, -1000, 1e20])
def test_mask_sentinels_masks_codes(code):
    values = np.append(20 + NOISE, code)
    np.testing.assert_array_equal(mask_sentinels(values), np.append(20 + NOISE, np.nan))


@pytest.mark.parametrize(
    "values",
    [
        np.arange(1.0, 1000),
        np.arange(-150.0, 150),
        np.append(LOG_MASS, [9.99, 9.999]),
        [5, 99, 700],
    ],
)
def test_mask_sentinels_keeps_ordinary_values(values):
    np.testing.assert_array_equal(mask_sentinels(np.array(values, dtype=float)), values)


@pytest.mark.parametrize(
    "template", ["{}±0.1", "{} +/- 0.1", "${}^{{+0.1}}_{{-0.2}}$", "{} +0.1 -0.2", "{}(12)"]
)
def test_extract_numeric_columns_strips_uncertainties(template):
    table = build_from_columns({"logM": [template.format(value) for value in (10.44, 9.5)]}).table
    assert table["log_mass"].tolist() == [10.44, 9.5]
