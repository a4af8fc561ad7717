import tracemalloc
import zipfile
from compression import gzip, zstd

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import Table
from pyarrow import parquet

from starmass.catalog import read_table
from starmass.errors import InputError
from starmass.runtime import limits
from tests.starmass.catalog.sample_files import CSV, load_content


@pytest.mark.parametrize("limit", ["rows", "columns", "cells", "table_bytes"])
def test_load_catalog_enforces_size_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, "DEFAULT_LIMITS", limits.DEFAULT_LIMITS._replace(**{limit: 3}))
    with pytest.raises(InputError, match=f"limit of 3 {limit.removeprefix('table_')}"):
        load_content(tmp_path / "a", CSV)


def save_hdf5(path, names, shape, dtype="i1", **options):
    with h5py.File(path, "w") as file:
        for name in names:
            file.create_dataset(name, shape, dtype, **options)


def save_repeated_text(path, **options):
    column = pa.chunked_array([["short"], *[["x" * 20_000] * 100] * 60])
    parquet.write_table(pa.table({"note": column}), path, **options)


def save_votable(path, table="", field="", data="<TABLEDATA><TR><TD>1</TD></TR></TABLEDATA>"):
    path.write_text(
        f'<VOTABLE><RESOURCE><TABLE {table}><FIELD name="a" datatype="double" {field}/>'
        f"<DATA>{data}</DATA></TABLE></RESOURCE></VOTABLE>"
    )


def save_fits(path, code, values):
    fits.BinTableHDU.from_columns(
        [fits.Column(f"c{k}", code, array=values) for k in range(4)]
    ).writeto(path)


def save_shared_strings(path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["x" * 30_000])
    workbook.save(template := path.with_suffix(".xlsx"))
    rows = "".join(f'<row r="{k}"><c r="A{k}" t="s"><v>0</v></c></row>' for k in range(1, 5000))
    members = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{'x' * 30_000}</t></si></sst>",
    }
    with zipfile.ZipFile(template) as source, zipfile.ZipFile(path, "w") as archive:
        for name, content in ({n: source.read(n) for n in source.namelist()} | members).items():
            archive.writestr(name, content)


# By case: the limit that the file exceeds in classroom mode, and its writer.
OVERSIZED_FILES = {
    "hdf5 vectors": ("cells", lambda p: save_hdf5(p, map(str, range(30)), (90_000, 16))),
    "hdf5 records": ("cells", lambda p: save_hdf5(p, "a", (90_000,), ",".join(["16i1"] * 30))),
    "hdf5 groups": ("cells", lambda p: save_hdf5(p, [f"{k}/a" for k in range(9)], (90_000, 16))),
    "hdf5 fill text": (
        "bytes",
        lambda p: save_hdf5(p, "a", (9000,), h5py.string_dtype(), fillvalue=b"x" * 20_000),
    ),
    "subfind": ("bytes", lambda p: save_hdf5(p, ["Subhalo/SubhaloMassType"], (10**7, 6), "f4")),
    "parquet dictionary": ("bytes", save_repeated_text),
    "parquet delta": (
        "bytes",
        lambda p: save_repeated_text(p, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    ),
    "fits bits": ("cells", lambda p: save_fits(p, "16X", np.ones((90_000, 16), bool))),
    "fits columnwise": ("rows", lambda p: save_fits(p, "200000B", np.ones((1, 200_000), "u1"))),
    "votable nrows": ("rows", lambda p: save_votable(p, table='nrows="5000000"')),
    "votable arraysize": ("bytes", lambda p: save_votable(p, field='arraysize="50000"')),
    "votable stream": (
        "rows",
        lambda p: save_votable(p, data=f"<BINARY><STREAM>{'A' * 2**21}</STREAM></BINARY>"),
    ),
    "excel shared strings": ("bytes", save_shared_strings),
    "gzip lines": ("rows", lambda p: p.write_bytes(gzip.compress(b"\n" * 2**22))),
    "gzip long line": ("characters", lambda p: p.write_bytes(gzip.compress(b"1" * 2**22))),
    "zstd declared size": ("bytes", lambda p: p.write_bytes(zstd.compress(bytes(101 * 10**6)))),
}


@pytest.mark.parametrize("case", OVERSIZED_FILES)
def test_read_table_rejects_declared_size_before_allocating(tmp_path, monkeypatch, case):
    unit, save_file = OVERSIZED_FILES[case]
    save_file(tmp_path / "a")
    Table({"a": [1]}).write(tmp_path / "small.vot", format="votable")
    read_table(tmp_path / "small.vot")  # so that imports are not traced
    monkeypatch.setenv(limits.CLASSROOM_ENV_VAR, "1")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=rf"limit of [\d,]+ {unit}"):
            read_table(tmp_path / "a")
        assert tracemalloc.get_traced_memory()[1] < 10 * limits.MB
    finally:
        tracemalloc.stop()
