import csv
import io
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import Table

from starmass.catalog import (
    PUBLISHED_CATALOGS,
    check_output,
    read_table,
    serialize_table,
    write_table,
)
from starmass.catalog.io import write
from starmass.errors import InputError
from tests.conftest import skip_or_fail
from tests.starmass.catalog.sample_files import SPECIAL_IDS, TABLE

EDGE_CASES = pd.DataFrame(
    {
        "id": ["a", "b c", None],
        "log_mass": [10.5, np.nan, 9.0],
        "Z": [0.1, 0.2, 0.3],
        "z": [17.0, 18.0, 19.0],
        "z_2": [1.5, 2.5, 3.5],
        "tiny": np.array([-128, 2, 127], "int8"),
        "unsigned": np.array([0, 2, 65535], "uint16"),
        "gapped": pd.array([-32767, None, 16959], "Int16"),
        "count": pd.array([999999, None, 0], "Int64"),
        "flag": [True, None, False],
        "blank": pd.Series([None] * 3, dtype="str"),
    }
)
NUMBERS = EDGE_CASES.drop(columns=["id", "blank"]).rename(columns={"Z": "Z_3"}).astype(float)


def select_numbers(table):
    return table[list(NUMBERS)].astype("Float64").astype(float)


@pytest.mark.parametrize("extension", ["csv", "tsv", "ecsv", "fits", "vot", "parquet", "CSV.gz"])
def test_write_table_round_trips_exactly(tmp_path, extension):
    path = tmp_path / "new" / f"a.{extension}"
    write_table(TABLE, path, {"log_mass": "dex(solMass)"})
    pd.testing.assert_frame_equal(read_table(path), TABLE, check_exact=True)
    assert path.read_bytes() == serialize_table(TABLE, path.name, {"log_mass": "dex(solMass)"})


@pytest.mark.parametrize("extension", ["ecsv", "fits"])
def test_write_table_units_are_read_by_astropy(tmp_path, extension):
    write_table(TABLE.assign(distance=1.0), tmp_path / f"a.{extension}", {"distance": "Mpc"})
    assert Table.read(tmp_path / f"a.{extension}")["distance"].unit == units.Mpc


def test_serialize_table_escapes_csv_formulas():
    table = pd.DataFrame({"@name": ["=1", "-x", "+y", "\tz"], "slope": -0.5})
    rows = list(csv.reader(io.StringIO(serialize_table(table, "a.csv").decode())))
    assert [row[0] for row in rows] == ["'@name", "'=1", "'-x", "'+y", "'\tz"]
    assert rows[1][1] == "-0.5"


def test_write_table_keeps_old_file_on_failure(tmp_path, monkeypatch):
    def fail_write(table, file, units):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(write.WRITERS, "csv", fail_write)
    (tmp_path / "a.csv").write_text("older")
    with pytest.raises(InputError, match="No space left"):
        write_table(TABLE, tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


def test_check_output_rejects_input_path(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.csv")
    check_output(tmp_path / "b.csv", tmp_path / "a.csv", "demo", None)
    with pytest.raises(InputError, match="is an input"):
        check_output(tmp_path / "link.csv", tmp_path / "a.csv")


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "parquet"])
def test_write_table_round_trips_flags_integers_and_nulls(tmp_path, extension):
    table = pd.DataFrame({"x": [0.5, 1], "flag": [True, False], "n": [1, 2], "note": [None, "a b"]})
    write_table(table, tmp_path / f"a.{extension}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"a.{extension}"), table)


def test_write_table_keeps_symlink_and_permissions(tmp_path):
    (tmp_path / "a.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("a.csv")
    write_table(TABLE, tmp_path / "link.csv")
    assert read_table(tmp_path / "a.csv")["id"].to_list() == SPECIAL_IDS
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600


def test_write_table_writes_named_index(tmp_path):
    write_table(TABLE.set_index("id"), tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), TABLE)


def test_write_table_rejects_cached_catalog_path():
    with pytest.raises(InputError, match="is a cached catalogue"):
        write_table(TABLE, PUBLISHED_CATALOGS["paper"].path)


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["fits", "vot", "ecsv", "csv"])
def test_write_table_output_is_read_by_astropy_and_stilts(tmp_path, extension):
    stilts = shutil.which("stilts") or skip_or_fail("stilts is not on PATH")
    path, copy = tmp_path / f"a.{extension}", tmp_path / "copy.fits"
    write_table(
        EDGE_CASES, path, {"log_mass": "dex(solMass)"}, provenance={"query": "SELECT 'x' " * 30}
    )
    pd.testing.assert_frame_equal(select_numbers(read_table(path)), NUMBERS)
    if extension != "ecsv":  # which Debian's STILTS lacks
        kind = "votable" if extension == "vot" else extension
        command = [stilts, "tcopy", f"in={path}", f"ifmt={kind}", f"out={copy}"]
        assert subprocess.run(command, capture_output=True, check=True).stderr == b""
        pd.testing.assert_frame_equal(select_numbers(read_table(copy)), NUMBERS)
    if extension == "vot":
        lint = subprocess.run([stilts, "votlint", "validate=false", path], capture_output=True)
        assert (lint.returncode, lint.stdout) == (0, b"")
    if extension != "csv":
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", r"'log\(solMass\)'")  # the standard's, not astropy's
            table = Table.read(path)
        pd.testing.assert_frame_equal(select_numbers(table.to_pandas()), NUMBERS)
        assert table["log_mass"].unit.to_string() == (
            "dex(solMass)" if extension == "ecsv" else "log(solMass)"
        )
        assert read_table(path).attrs["units"] == {"log_mass": "dex(solMass)"}
