"""VOTables. A streaming pass checks status and size, as astropy allocates what is declared."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pandas as pd

from starmass.catalog.io.formats import build_external_data_error, check_not_truncated, from_astropy
from starmass.catalog.io.parts import TablePart
from starmass.catalog.io.size_limits import TableSize, check_total_size, count_columns

ITEM_BYTES = {"boolean": 1, "bit": 1, "unsignedByte": 1, "char": 1, "unicodeChar": 2, "short": 2}
ITEM_BYTES |= {"int": 4, "float": 4, "doubleComplex": 16}  # the other types have 8
MIN_ALLOCATED_ROWS = 512  # astropy's first allocation for a table
MIN_BASE64_YIELD = 0.65  # bytes a character: 3/4, less line breaks and indentation
CHECK_INTERVAL_ROWS = 10_000


def list_votable_parts(path: Path) -> list[TablePart]:
    from astropy.io import votable

    def read_element(element: Any) -> pd.DataFrame:
        table = element.to_table(use_names_over_ids=True)
        table.meta = {info.name: info.value for info in element.infos}
        return from_astropy(table)

    _Scanner(path).check_file()
    elements = enumerate(votable.parse(path, verify="ignore").iter_tables(), start=1)
    return [TablePart(k, table.name or "", partial(read_element, table)) for k, table in elements]


class _Scanner:
    """Raises `InputError` for a VOTable that is truncated, links to its data or is too large."""

    def __init__(self, path: Path) -> None:
        self.path, self.parser = path, expat.ParserCreate()
        self.parser.StartElementHandler = self._start_element
        self.sizes = [TableSize()]
        self.fields: list[dict[str, str]] = []
        self.row_count = self.declared_row_count = self.stream_start = 0

    def check_file(self) -> None:
        with self.path.open("rb") as file:
            self.parser.ParseFile(file)
        self._check_size()

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("TD"):
            return
        if tag.endswith("TR"):
            self.row_count += 1
            if self.row_count % CHECK_INTERVAL_ROWS == 1:
                self._check_size()
        elif tag.endswith("TABLE"):
            self._check_size()
            self.sizes.append(TableSize())
            self.fields = self.fields if "ref" in attributes else []
            self.row_count, self.declared_row_count = 0, int(attributes.get("nrows") or 0)
        elif tag.endswith("FIELD"):
            self.fields.append(attributes)
        elif tag.endswith("INFO"):
            status = f"{attributes.get('name')} = {attributes.get('value')}"
            check_not_truncated(status, self.path.name)
        elif tag.endswith("STREAM"):
            if any(name.endswith("href") for name in attributes):
                raise build_external_data_error(self.path.name)
            self.stream_start = self.parser.CurrentByteIndex
            self.parser.EndElementHandler = self._end_stream

    def _end_stream(self, tag: str) -> None:
        """Bound the rows of a binary stream from its length, if all rows have one width."""
        self.parser.EndElementHandler = None
        if not any("*" in field.get("arraysize", "") for field in self.fields):
            byte_count = MIN_BASE64_YIELD * (self.parser.CurrentByteIndex - self.stream_start)
            null_flag_bytes = len(self.fields) // 8 + 1
            self.row_count = int(byte_count / (self._compute_row_bytes() + null_flag_bytes))

    def _compute_row_bytes(self) -> int:
        return sum(ITEM_BYTES.get(f.get("datatype", ""), 8) * _count_items(f) for f in self.fields)

    def _check_size(self) -> None:
        row_count = max(self.row_count, self.declared_row_count)
        column_count = count_columns(
            1 if "char" in field.get("datatype", "").lower() else _count_items(field)
            for field in self.fields
        )
        byte_count = max(row_count, MIN_ALLOCATED_ROWS) * self._compute_row_bytes()
        self.sizes[-1] = TableSize(row_count, column_count, byte_count)
        check_total_size(self.path.name, self.sizes)


def _count_items(field: dict[str, str]) -> int:
    """Return the fixed number of values in a cell of a FIELD; 1 if it is variable."""
    shape = field.get("arraysize", "")
    return 1 if "*" in shape else math.prod(map(int, re.findall(r"\d+", shape)))
