"""FITS tables, binary or ASCII. Astropy is imported late, as it is slow to load."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from starmass.catalog.io.formats import find_columnwise_length, from_astropy
from starmass.catalog.io.parts import TablePart
from starmass.catalog.io.size_limits import TableSize, check_table_size, count_columns
from starmass.errors import InputError


def list_fits_parts(path: Path) -> list[TablePart]:
    from astropy.io import fits

    with fits.open(path) as hdus:
        return [
            TablePart(number, hdu.name, partial(_read_hdu, path, number), size=_measure_hdu(hdu))
            for number, hdu in enumerate(hdus)
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        ]


def _measure_hdu(hdu: Any) -> TableSize:
    row_count = hdu.header["NAXIS2"]
    # A repeat count before A is the length of one string.
    repeats = (re.match(r"\s*(\d+)[B-Z]", str(code)) for code in hdu.header["TFORM*"].values())
    lengths = [int(repeat[1]) if repeat else 1 for repeat in repeats]
    if row_count == 1 and (length := find_columnwise_length(lengths)):
        return TableSize(length, len(lengths), hdu.size)
    return TableSize(row_count, count_columns(lengths), hdu.size)


def _read_hdu(path: Path, number: int) -> pd.DataFrame:
    from astropy.io import fits
    from astropy.table import MaskedColumn, Table

    with fits.open(path, memmap=False, character_as_bytes=True) as hdus:
        hdu, header = hdus[number], hdus[number].header
        if hdu.fileinfo()["datLoc"] + hdu.size > path.stat().st_size:
            raise InputError(f"{path.name} is cut off: it ends in the middle of its table.")
        # Astropy misses the nulls of logical columns, and fails on those of ASCII tables.
        stored, nulls = hdu.data.view(np.ndarray), {}
        # Variable-length cells declare their lengths, and may all share one array of the heap.
        variable = [column.name for column in hdu.columns if re.match(r"\d*[PQ]", column.format)]
        item_count = sum(stored[name][:, 0].sum(dtype=float) for name in variable)
        check_table_size(path.name, byte_count=int(8 * item_count))
        for column in hdu.columns:
            if isinstance(hdu, fits.TableHDU):
                null_tokens = [b"", str(column.null or "").strip().encode()]
                nulls[column.name] = np.isin(np.strings.strip(stored[column.name]), null_tokens)
                hdu.data.field(column.name)  # converts the text, while the null is still known
                column.null = None
            elif column.format.endswith("L"):
                nulls[column.name] = stored[column.name] == 0
        table = Table.read(hdu, format="fits", unit_parse_strict="silent")
    for k, name in enumerate(hdu.columns.names, start=1):
        if name in table.colnames and isinstance(table[name], table.Column):
            if name in nulls:
                table[name] = MaskedColumn(
                    table[name], mask=nulls[name] | np.ma.getmaskarray(table[name])
                )
            comment = header.get(f"TCOMM{k}") or header.comments[f"TTYPE{k}"]
            table[name].description = table[name].description or comment
            table[name].meta.setdefault("ucd", header.get(f"TUCD{k}") or header.get(f"TBUCD{k}"))
    return from_astropy(table)
