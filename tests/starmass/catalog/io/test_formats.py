import gzip

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from starmass.catalog import list_source_files, read_table, write_table
from starmass.catalog.io import formats
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import (
    EXPECTED,
    HEADER,
    IDS,
    MASSES,
    README,
    TABLE,
    assert_frames_equal,
    load_content,
    save_votable,
)


@pytest.mark.parametrize(
    "marker", ['name="QUERY_STATUS" value="OVERFLOW"', 'value="truncated result" name="Warning"']
)
def test_read_table_rejects_truncated_votable(tmp_path, marker):
    save_votable(path := tmp_path / "a", {"A": MASSES})
    text = path.read_text().replace("<TABLE ", '<INFO name="QUERY_STATUS" value="OK"/><TABLE ')
    path.write_text(text)
    assert_frames_equal(read_table(path), MASSES)
    path.write_text(text.replace("</TABLE>", f"</TABLE><INFO {marker}/>"))
    with pytest.raises(InputError, match="a is truncated"):
        read_table(path)


@pytest.mark.parametrize("token", ["     ", "  ---", "  ...", " null"])
@pytest.mark.parametrize("name", ["table1.dat", "table1.dat.gz", "journal.txt"])
def test_read_table_parses_fixed_width_with_readme(tmp_path, name, token):
    (tmp_path / "ReadMe").write_text(README)
    content = f"{README if name == 'journal.txt' else ''}a10.50-\nb{token}+\nc 9.25-\n".encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    table = read_table(tmp_path / name)
    assert_frames_equal(table, MASSES.assign(**{"DE-": list("-+-")}))
    assert table.attrs["descriptions"]["logMstar"] == "Stellar mass"
    assert {tmp_path / name, tmp_path / "ReadMe"} <= {*list_source_files(tmp_path / f"{name}[1]")}
    with pytest.raises(InputError, match="only describes tables"):
        read_table(tmp_path / "ReadMe")


@pytest.mark.parametrize("token", ["null", "NULL", "--", "None", "N/A"])
def test_read_table_parses_ecsv_null_tokens(tmp_path, token):
    Table.from_pandas(MASSES.fillna(7.0)).write(path := tmp_path / "a.ecsv")
    path.write_text(path.read_text().replace("7.0", token))
    assert_frames_equal(read_table(path), MASSES)


@pytest.mark.parametrize("null", ["NaN", "-99.0", "*"])
def test_read_table_parses_ascii_fits_nulls(tmp_path, null):
    columns = [
        fits.Column("logMstar", "F7.2", null=null, array=[10.5, 77, 9.25]),
        fits.Column("n", "I4", null="-9", array=[-9, 0, 2]),
    ]
    hdu = fits.TableHDU.from_columns(columns)
    hdu.header["TUCD1"], hdu.header["TCOMM2"] = "phys.mass", "Members"
    hdu.writeto(path := tmp_path / "a")
    path.write_bytes(path.read_bytes().replace(b"  77.00", null.rjust(7).encode()))
    table = read_table(path)
    assert_frames_equal(table, MASSES[["logMstar"]].assign(n=pd.array([None, 0, 2])))
    assert (table.attrs["ucds"]["logMstar"], table.attrs["descriptions"]["n"]) == (
        "phys.mass",
        "Members",
    )


def test_read_table_keeps_column_metadata(tmp_path):
    table = Table({"m": [10.5], "x": [1]}, units={"m": "solMass"}, descriptions={"m": "Stars"})
    table["m"].meta["ucd"] = "phys.mass"
    table.write(tmp_path / "a", format="votable")
    attrs = read_table(tmp_path / "a").attrs
    stated = [attrs[kind] for kind in ("units", "ucds", "descriptions")]
    assert stated == [{"m": "solMass"}, {"m": "phys.mass"}, {"m": "Stars"}]


@pytest.mark.parametrize(
    "file_format", ["fits", "votable", "ascii.ecsv", "ascii.ipac", "ascii.mrt"]
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_load_catalog_reads_astropy_masked_cells(tmp_path, file_format, compress):
    table = Table({"specObjID": IDS})
    for name, column in zip(HEADER[1:], ["ra", "dec", "log_mass", "flux"], strict=True):
        table[name] = MaskedColumn(EXPECTED[column].fillna(7.0), mask=EXPECTED[column].isna())
    if file_format == "ascii.mrt":  # its writer recasts columns that it takes for coordinates
        table.rename_columns(["ra", "dec"], ["RAdeg", "DEdeg"])
    table.write(tmp_path / "source", format=file_format)
    content = compress((tmp_path / "source").read_bytes())
    pd.testing.assert_frame_equal(load_content(tmp_path / "misnamed.csv", content), EXPECTED)


def test_read_table_splits_fits_vectors_and_selects_longest_table(tmp_path):
    table = Table({"MAG": np.arange(15.0).reshape(3, 5), "SPECTRUM": np.zeros((3, 100))})
    parts = [fits.PrimaryHDU(), fits.table_to_hdu(table[:1]), fits.table_to_hdu(table)]
    fits.HDUList(parts).writeto(tmp_path / "a.fits")
    result = read_table(tmp_path / "a.fits")
    assert result["MAG_r"].tolist() == [2, 7, 12] and result.shape == (3, 5)
    assert "SPECTRUM" in result.attrs["notes"][0] and "[2] was read" in result.attrs["notes"][1]


def test_read_table_rejects_truncated_fits_and_image(tmp_path):
    Table({"mass": np.full(2000, 10.0)}).write(tmp_path / "a.fits")
    with pytest.raises(InputError, match="cut off"):
        load_content(tmp_path / "b", (tmp_path / "a.fits").read_bytes()[:9000])
    fits.writeto(tmp_path / "image.fits", np.zeros((3, 3)))
    with pytest.raises(InputError, match="no table"):
        read_table(tmp_path / "image.fits")


def test_read_ecsv_large_file_engine_matches_default(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "LARGE_ECSV_BYTES", 0)
    write_table(TABLE, tmp_path / "ours.ecsv")
    Table.from_pandas(TABLE.head(7)).write(tmp_path / "astropy.ecsv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "ours.ecsv"), TABLE)
    pd.testing.assert_frame_equal(read_table(tmp_path / "astropy.ecsv"), TABLE.head(7))
