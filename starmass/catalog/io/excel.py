"""Excel workbooks. A sheet is read as the CSV that it would be saved as, titles and all."""

import csv
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from starmass.catalog.io.delimited import read_delimited
from starmass.catalog.io.layout import NoTableError
from starmass.catalog.io.parts import TablePart
from starmass.catalog.io.size_limits import TableSize, check_table_size, check_total_size
from starmass.errors import InputError
from starmass.scratch import open_scratch_directory

XML_BLOCK_BYTES = 2**22
CELL_REFERENCE_PATTERN = re.compile(rb"""\sr=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
SHARED_STRING_PATTERN = re.compile(rb"""\st=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")


def list_excel_parts(path: Path) -> list[TablePart]:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_extent(path)
    with path.open("rb") as file:  # by its path, the format would be taken from the name
        workbook = CalamineWorkbook.from_filelike(file)

    def read_sheet(sheet: str) -> pd.DataFrame:
        with open_scratch_directory() as directory:
            with Path(directory, path.name).open("w", encoding="utf-8", newline="") as text:
                rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
                csv.writer(text, delimiter="\t").writerows(map(_format_cell, row) for row in rows)
            try:
                return read_delimited(Path(text.name), separators="\t")
            except NoTableError:  # a sheet of notes
                return pd.DataFrame()

    # People sort each sheet on its own, so only ids or positions can match their rows.
    sheets = enumerate(workbook.sheet_names, start=1)
    return [
        TablePart(number, sheet, partial(read_sheet, sheet), is_row_aligned=False)
        for number, sheet in sheets
    ]


def _format_cell(cell: object) -> str:
    """Format a cell. Excel keeps 15 digits, so a longer integer stays in scientific notation."""
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.16e}"
    return " ".join(str(cell).split())


def _check_extent(path: Path) -> None:
    """Check the size limits: a sheet allocates every cell up to its last, even if empty."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{path.name} is a zip archive, but no .xlsx workbook. "
                "Unpack it, or save the table as CSV."
            )
        check_table_size(path.name, byte_count=sum(item.file_size for item in archive.infolist()))
        string_lengths = [
            len(item)
            for name in archive.namelist()
            if name.lower().endswith("sharedstrings.xml")
            for block in _iter_xml_blocks(archive, name, b"si>")
            for item in re.split(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>", block)[:-1]
        ]
        lengths, sizes = np.array([*string_lengths, 0]), []
        for name in archive.namelist():
            sizes.append(TableSize())
            for block in _iter_xml_blocks(archive, name, b"row>"):
                sizes[-1] = _extend_size(sizes[-1], block, lengths)
                check_total_size(path.name, sizes)


def _iter_xml_blocks(archive: zipfile.ZipFile, name: str, closing_tag: bytes) -> Iterator[bytes]:
    """Yield a member in blocks, each of which ends with `closing_tag` if it holds one."""
    remainder = b""
    with archive.open(name) as member:
        while block := member.read(XML_BLOCK_BYTES):
            head, tag, tail = (remainder + block).rpartition(closing_tag)
            remainder = tail if tag else b""
            yield head + tag or tail
    yield remainder


def _extend_size(size: TableSize, block: bytes, string_lengths: np.ndarray) -> TableSize:
    """Return a sheet's `size` with the cells of `block`. Each gets a copy of its shared string."""
    cells = CELL_REFERENCE_PATTERN.findall(block)
    letters = max({cell[0] for cell in cells}, key=lambda name: (len(name), name), default=b"")
    column_count = sum(26**k * (code - 64) for k, code in enumerate(reversed(letters)))
    row_count = max((int(cell[1]) for cell in cells), default=0)
    indices = np.array(list(map(int, SHARED_STRING_PATTERN.findall(block))), dtype=np.int64)
    return TableSize(
        max(size.row_count, row_count),
        max(size.column_count, column_count),
        size.byte_count + int(string_lengths.take(indices, mode="clip").sum()),
    )
