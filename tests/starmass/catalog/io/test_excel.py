import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from starmass.catalog import read_table
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import MASSES, assert_frames_equal


def test_read_table_parses_sheet_with_title_units_and_errors(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Data")
    rows = [["My galaxies, 2024"], [], ["logMstar", "objID", "rmag"], ["[Msun]", None, "mag"]]
    for row in [*rows, ["#N/A", 1001, 18.5], [10.5, 1002, "#DIV/0!"], [9, "0003", 17.25]]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "a.xlsx")
    expected = {"logMstar": [np.nan, 10.5, 9], "objID": ["1001", "1002", "0003"]}
    table = read_table(tmp_path / "a.xlsx")
    assert_frames_equal(table, pd.DataFrame(expected).assign(rmag=[18.5, np.nan, 17.25]))
    assert table.attrs["units"] == {"logMstar": "Msun", "rmag": "mag"}

    sheet["BZZ1000000"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="past the limit"):
        read_table(tmp_path / "a.xlsx")


def test_read_table_rejects_zip_without_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("a.csv", MASSES.to_csv())
    with pytest.raises(InputError, match="Unpack it"):
        read_table(tmp_path / "a")
