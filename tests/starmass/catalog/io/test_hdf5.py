import h5py
import pytest
from astropy.table import Table

from starmass.catalog import read_table
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import MASSES, assert_frames_equal, save_columns


@pytest.mark.filterwarnings("ignore:Attribute")
def test_read_table_applies_mask_column(tmp_path):
    Table.from_pandas(MASSES).write(tmp_path / "a.h5", path="A")
    assert_frames_equal(read_table(tmp_path / "a.h5"), MASSES)


def test_read_table_keeps_hdf5_units_and_rejects_external_link(tmp_path):
    save_columns(path := tmp_path / "a", {"A": MASSES})
    with h5py.File(path, "a") as file:
        file["A/logMstar"].attrs["Units"] = "dex(solMass)"
    assert read_table(path).attrs["units"] == {"logMstar": "dex(solMass)"}
    with h5py.File(path, "a") as file:
        file["A/more"] = h5py.ExternalLink("b", "/A/rmag")
    with pytest.raises(InputError, match="only links"):
        read_table(path)


def test_read_table_masks_hdf5_fill_value(tmp_path):
    save_columns(path := tmp_path / "a", {"A": MASSES.fillna(7.0)})
    with h5py.File(path, "a") as file:
        file["A/logMstar"].attrs["_FillValue"] = 7.0
    assert_frames_equal(read_table(path), MASSES)
