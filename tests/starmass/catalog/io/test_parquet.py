import numpy as np
import pyarrow as pa
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from pyarrow import parquet

from starmass.catalog import load_catalog, read_table

VOTABLE = (
    '<VOTABLE xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE><TABLE>'
    '<FIELD name="mstar" datatype="double" unit="1e10 solMass"/></TABLE></RESOURCE></VOTABLE>'
)


@pytest.mark.parametrize("table_class", [Table, QTable])
def test_load_catalog_applies_astropy_mask_and_unit(tmp_path, table_class):
    table = table_class({"name": ["a", "b", "c"], "mag": np.arange(15.0).reshape(3, 5)})
    table["mstar"] = MaskedColumn([1.0, 5, 10], mask=[0, 1, 0], unit="1e10 solMass")
    table["coord"] = SkyCoord([100, 110, 120] * u.deg, [1, 2, 3] * u.deg)
    table.write(tmp_path / "a.parquet")
    result = load_catalog(tmp_path / "a.parquet").table
    np.testing.assert_allclose(result["log_mass"], [10, np.nan, 11])
    np.testing.assert_allclose(result[["ra", "dec", "mag_r"]].iloc[1], [110, 2, 7])
    assert result["id"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("field_metadata", "file_metadata"),
    [
        ({"unit": "1e10 solMass"}, None),
        (None, {"IVOA.VOTable-Parquet.content": VOTABLE}),
        (None, {"PANDAS_ATTRS": '{"units": {"mstar": "1e10 solMass"}}'}),
    ],
)
def test_read_table_keeps_units_of_other_writers(tmp_path, field_metadata, file_metadata):
    schema = pa.schema([pa.field("mstar", pa.float64(), metadata=field_metadata)], file_metadata)
    parquet.write_table(pa.table({"mstar": [1.0, 10]}, schema), tmp_path / "a")
    assert read_table(tmp_path / "a").attrs["units"] == {"mstar": "1e10 solMass"}
