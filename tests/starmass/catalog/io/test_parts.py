import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from starmass.catalog import load_catalog, read_table
from starmass.catalog.io.parts import TableQuestion
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import (
    JOINED,
    MASSES,
    assert_frames_equal,
    save_columns,
    save_fits,
    save_votable,
)

PHOTOMETRY = pd.DataFrame({"objID": ["c", "a", "b"], "rmag": [19.5, 17.5, 18.5]})
GROUPS = pd.DataFrame({"group": np.arange(5), "logMhalo": np.linspace(11.5, 13, 5)})


def save_excel(path, tables):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as workbook:
        for name, table in tables.items():
            table.to_excel(workbook, sheet_name=name, index=False)


def save_records(path, tables):
    with h5py.File(path, "w") as file:
        for name, table in tables.items():
            Table.from_pandas(table).write(file, path=name, serialize_meta=True)


@pytest.fixture(params=[save_fits, save_votable, save_excel, save_records, save_columns])
def save_tables(request, tmp_path):
    def save(**tables):
        request.param(tmp_path / "survey", tables)
        return tmp_path / "survey"

    return save


def test_read_table_joins_mass_table_by_id(save_tables):
    path = save_tables(A=GROUPS, B=PHOTOMETRY, C=MASSES)
    assert_frames_equal(table := read_table(path), JOINED)
    assert "[3] C was read" in table.attrs["notes"][0] and "[1] A" in table.attrs["notes"][0]
    assert list(table.attrs["tables"]) == ["3+2", "1", "2", "3"]
    assert_frames_equal(read_table(f"{path}[1]"), GROUPS)
    assert_frames_equal(read_table(f"{path}[c]"), MASSES)
    with pytest.raises(InputError, match=r"no table \[4\]. It has \[1\] A, \[2\] B"):
        read_table(f"{path}[4]")
    with pytest.raises(InputError, match="are not those of"):
        read_table(f"{path}[3+1]")


def test_read_table_raises_question_for_two_mass_tables(save_tables):
    path = save_tables(A=MASSES.assign(logMstar=11.5), B=PHOTOMETRY, C=MASSES)
    with pytest.raises(TableQuestion, match=r"survey\[3\+2\]") as error_info:
        read_table(path)
    assert list(error_info.value.choices) == ["1+2", "3+2"]
    assert_frames_equal(read_table(f"{path}[3+2]"), JOINED)
    assert load_catalog(f"{path}[1+2]").table["log_mass"].tolist() == [11.5] * 3


def test_read_table_does_not_join_different_galaxies(save_tables):
    with_position = MASSES.assign(ra=[1.5, 2.5, 3.5])
    other_positions = pd.DataFrame({"RA": [3.5, 2.5, 1.5], "size": 1.5})
    path = save_tables(
        A=PHOTOMETRY.assign(objID=["x", "y", "z"]), B=with_position, C=other_positions
    )
    assert_frames_equal(read_table(path), with_position)


@pytest.mark.parametrize("save", [save_fits, save_excel])
def test_read_table_joins_by_row_order_except_in_excel(tmp_path, save):
    save(tmp_path / "a", {"A": JOINED[["rmag"]], "B": MASSES})
    assert_frames_equal(read_table(tmp_path / "a"), MASSES if save is save_excel else JOINED)
    assert_frames_equal(read_table(tmp_path / "a[2+1]"), JOINED)
