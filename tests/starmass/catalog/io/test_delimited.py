import numpy as np
import pandas as pd
import pytest

from starmass.catalog import read_table
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import (
    CSV,
    EXPECTED,
    HEADER,
    JOINED,
    ROWS,
    assert_frames_equal,
    format_rows,
    load_content,
)

UNIT_ROW = ["", "deg", "deg", "[Msun]", "mJy"]
TEXTS = {
    "plain": CSV,
    "tabs": format_rows("\t"),
    "semicolons and decimal commas": format_rows(";").replace(".", ","),
    "points between thousands": format_rows(";").replace(".", ",").replace("1234,5", "1.234,5"),
    "commas between thousands": CSV.replace("1234.5", '"1,234.5"'),
    "an empty first column": format_rows("\t", [["", *row] for row in (HEADER, *ROWS)]),
    "quoted": format_rows(template='"{}"'),
    "padded": format_rows(template="{:>22}"),
    "aligned": format_rows(" ", template="{:>22}"),
    "aligned with tabs": format_rows("\t\t", [HEADER]) + format_rows("\t \t", ROWS),
    "skyserver": "#Table1\n" + CSV.replace("-9999", "null"),
    "blanks": CSV.replace("-9999", ""),
    "windows": "\ufeffsep=,\r\n" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "title": "My galaxies, 2024,,,\n,,,,\n" + CSV + ",,,,\n\n",
    "names in the last comment": "# one two three four five\n#\n# " + format_rows(" "),
    "names in the first comment": "#"
    + format_rows(" ", [HEADER])
    + "# a b c d e\n"
    + format_rows(" ", ROWS),
    "a row commented out": CSV + "#77,1,2,10,3\n",
    "vizier": "#RESOURCE=yCat\n#Column\tra\t(F9.5)\n\n"
    + format_rows("\t", [HEADER, UNIT_ROW, ["-----"] * 5, *ROWS]).replace("-9999", "     "),
    "vizier with bars": format_rows("|", [HEADER, UNIT_ROW, ["-----"] * 5, *ROWS]),
    "joined files": format_rows(rows=[HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "separator after each row": format_rows(rows=[HEADER])
    + format_rows(rows=[[*r, ""] for r in ROWS]),
    "a total": CSV + "Total,607.5,10,31.5,1250.25\n",
    "minus signs": CSV.replace("-", "−"),
    "fortran": format_rows(" ").replace("1234.5", "1.2345D+03"),
    "upper case": CSV.replace("ra,dec,logMass", "RA,DEC,LOGMASS"),
}


def test_read_table_rejects_truncated_vizier_text(tmp_path):
    text = JOINED.to_csv(sep="\t", index=False) + "\n#INFO\tWarning=truncated result (maxtup=3)\n"
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match="a is truncated"):
        read_table(tmp_path / "a")


@pytest.mark.parametrize("error", ["#N/A", "#NV", "#DIV/0!", "#VALUE!", "#¡REF!", "#NAME?", "#n/a"])
@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_read_table_keeps_row_starting_with_spreadsheet_error(tmp_path, error, separator):
    expected = pd.DataFrame({"logMstar": [np.nan, 10.5, np.nan, np.nan], "id": "g1", "r": 17.5})
    text = expected.to_csv(sep=separator, index=False, na_rep=error)
    (tmp_path / "a").write_text(f"#N/A means that the fit failed\n{text}####\n")
    table = read_table(tmp_path / "a")
    assert_frames_equal(table.astype({"logMstar": float}), expected)
    assert not table.attrs["notes"]


def test_read_table_warns_of_commented_rows(tmp_path):
    (tmp_path / "a").write_text(
        "# a, b, c\nid,mass,r\n#1,9.5,17\n2,10.5,18\n3,9.5,17\n# 4,9.5,16\n"
    )
    table = read_table(tmp_path / "a")
    (note,) = table.attrs["notes"]
    assert len(table) == 2 and note.severity == "warning" and note.startswith("2 rows of a")


@pytest.mark.parametrize("name", TEXTS)
def test_load_catalog_reads_text_layouts_identically(tmp_path, name):
    pd.testing.assert_frame_equal(load_content(tmp_path / "a.txt", TEXTS[name]), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("preceding_rows", [0, 30_000])
def test_read_table_decodes_accented_names(tmp_path, encoding, preceding_rows):
    text = "name,µ [°]\n" + "NGC 1,1.5\n" * preceding_rows + "Boötes I,2.5\nÑandú–2,3.5\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "a")
    assert table["name"].tolist()[-2:] == ["Boötes I", "Ñandú–2"]
    assert table.attrs["units"] == {"µ [°]": "°"}


@pytest.mark.slow
def test_load_catalog_detects_late_text_and_decimals(tmp_path):
    table = load_content(tmp_path / "a", "mass,x\n" + "10,1\n" * 300_000 + "10.5,oops\n")
    assert table["log_mass"].iloc[-1] == 10.5 and table["x"].isna().sum() == 1
