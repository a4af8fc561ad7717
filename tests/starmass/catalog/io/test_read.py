import errno
import gzip
import os
from pathlib import Path

import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table

from starmass.catalog import check_output, load_catalog, read_table
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import (
    CSV,
    EXPECTED,
    HEADER,
    MASSES,
    assert_frames_equal,
    format_rows,
    load_content,
)

LINKED_VOTABLE = (
    '<VOTABLE><RESOURCE><TABLE><DATA><FITS><STREAM href="b.fits"/></FITS></DATA></TABLE>'
)
INVALID_FILES = {
    "Line 5 of a has 3 cells": CSV[:-10],
    "Line 3 of a has 4 cells": format_rows(" ").replace("2.25 -9999", "2.25"),
    "header of a, on line 1, has 6 names": format_rows(" ").replace("flux", "total flux"),
    "may mark decimals or thousands": "mass\tx\n10,125\t1\n11,250\t2\n",
    "no rows of numbers": format_rows(rows=[HEADER]),
    "it is empty": "",
    "Compressed file ended": gzip.compress(CSV.encode())[:-12],
    "a web page": "<!DOCTYPE html><html>Sign in</html>",
    "Cannot read a: ": b"PK\x03\x04",
    "is not text": b"mass\n" + bytes(range(256)),
    "Cannot read a": b"PAR1 and no more",
    "only links to its data": LINKED_VOTABLE,
}


def test_table_selector_allows_literal_brackets_and_protects_input(tmp_path):
    MASSES.to_csv(tmp_path / "a[2]", index=False)
    assert_frames_equal(read_table(tmp_path / "a[2]"), MASSES)
    with pytest.raises(InputError, match="is an input"):
        check_output(tmp_path / "b.fits", tmp_path / "b.fits[2]")


@pytest.mark.parametrize(
    "content", [gzip.compress(CSV.encode()), CSV.encode("utf-16"), f"# 5°\n{CSV}".encode("cp1252")]
)
def test_load_catalog_detects_compression_and_encoding(tmp_path, content):
    pd.testing.assert_frame_equal(load_content(tmp_path / "a", content), EXPECTED)


def test_read_table_keeps_nullable_int64_exact(tmp_path):
    ids = [1237648675603808635, 0, 1237648675603808637]
    Table({"n": MaskedColumn(ids, mask=[0, 1, 0])}).write(tmp_path / "a.fits")
    pd.DataFrame({"n": pd.array([ids[0], None, ids[2]])}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text(f"n,x\n{ids[0]},1\n,2\n{ids[2]},3\n")
    for path in tmp_path.iterdir():
        assert [int(value) for value in read_table(path)["n"].dropna()] == ids[::2]


@pytest.mark.parametrize("message", INVALID_FILES)
def test_load_catalog_reports_cause_of_invalid_content(tmp_path, message):
    with pytest.raises(InputError, match=message):
        load_content(tmp_path / "a", INVALID_FILES[message])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.csv", "does not exist"),
        ("a\0.csv", "does not exist"),
        ("", "is not a file"),
        ("a" * 300, os.strerror(errno.ENAMETOOLONG)),
        ("loop", os.strerror(errno.ELOOP)),
    ],
)
def test_load_catalog_reports_cause_of_invalid_path(tmp_path, name, message):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match=message):
        load_catalog(tmp_path / name)


def test_read_table_reports_permission_error(tmp_path, monkeypatch):
    def deny_access(path):  # chmod would not stop root
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Permission denied"):
        patch.setattr(Path, "stat", deny_access)
        read_table(tmp_path / "a.csv")
