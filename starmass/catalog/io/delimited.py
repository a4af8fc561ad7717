"""Reading CSV, TSV and whitespace tables, as services and spreadsheets save them."""

import json
import re
from collections.abc import Sequence
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from debias.notes import Note
from starmass.catalog.columns.values import MISSING_VALUE_TOKENS
from starmass.catalog.io.comments import is_unit_list
from starmass.catalog.io.formats import (
    check_not_truncated,
    convert_arrow_column,
    extract_provenance,
)
from starmass.catalog.io.layout import (
    CELL_ERROR_PATTERN,
    DECIMAL_COMMA_PATTERN,
    GROUPED_NUMBER_PATTERN,
    NON_DATA_LINE_PATTERN,
    SEPARATORS,
    Layout,
    find_layout,
    is_data_row,
    split_line,
)
from starmass.catalog.io.size_limits import check_table_size, iter_text_blocks
from starmass.catalog.io.write import FORMULA_PREFIX_PATTERN
from starmass.errors import InputError
from starmass.scratch import open_scratch_directory

# A few accented names in a table of numbers cannot discriminate among all encodings.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
ASCII_SAMPLE_BYTES, MAX_SAMPLE_BYTES = 2**16, 2**26
SUMMARY_ROW_PATTERN = r"(grand )?(totals?|sum|mean|average):?"
ESCAPED_FORMULA_PATTERN = f"^'({FORMULA_PREFIX_PATTERN})"


def read_delimited(path: Path, separators: Sequence[str] = SEPARATORS) -> pd.DataFrame:
    """Read a text table, whatever its separator, comments, titles and rows of units."""
    with path.open("rb") as binary:  # past the first, a block of ASCII says nothing of the encoding
        sample = b""
        for block in iter_text_blocks(binary, path.name):
            if not sample:
                sample = block if not block.isascii() else block[:ASCII_SAMPLE_BYTES]
            elif len(sample) < MAX_SAMPLE_BYTES and not block.isascii():
                sample += block
    detection = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=ENCODINGS)
    if (encoding := detection["encoding"]) is None:
        raise InputError(f"{path.name} is not text: it is damaged, or in an unknown format.")
    with (
        path.open(encoding=encoding, errors="replace") as file,
        open_scratch_directory() as directory,
    ):
        layout = find_layout(file, path.name, separators)
        file.seek(0)
        with Path(directory, "rows").open("w", encoding="utf-8", newline="") as body:
            skipped = _copy_rows(file, body, layout, path.name)
        notes = _build_comment_notes(skipped, layout, path.name)
        notes += _build_unit_notes(skipped[: layout.first_line], layout)
        try:
            table = _parse_rows(body.name, layout)
        except pa.ArrowInvalid:
            file.seek(0)
            _check_widths(file, layout, path.name)
            raise
    for index, column in table.items():
        if pd.api.types.is_string_dtype(column.dtype):
            decimal = None if index in layout.text_columns else layout.decimal
            table[index] = _normalize_text(column.astype("str"), decimal)
    if re.fullmatch(SUMMARY_ROW_PATTERN, (last := str(table.iat[-1, 0])).lower()):
        notes.append(Note(f"The last row, {last}, is not a galaxy and was left out.", "total_row"))
        table = table.iloc[:-1]
    indices = [k for k, name in enumerate(layout.names) if name or table[k].notna().any()]
    names = [re.sub(ESCAPED_FORMULA_PATTERN, r"\1", layout.names[k]) for k in indices]
    table = table[indices].set_axis(names, axis=1)
    table.attrs = {"units": layout.units, "descriptions": layout.descriptions, "notes": notes}
    if "provenance" in table:
        stated = table["provenance"].dropna().astype("str")
        if len(stated) == 1 and stated.item().startswith('{"creator": "starmass"'):
            table.attrs["provenance"] = extract_provenance(json.loads(stated.item()))
            del table["provenance"]
    return table


def _copy_rows(file: TextIO, body: TextIO, layout: Layout, name: str) -> list[str]:
    """Copy the data lines to `body` in blocks, and return the skipped lines."""
    skipped, count = list(filter(NON_DATA_LINE_PATTERN.match, islice(file, layout.first_line))), 0
    while lines := file.readlines(2**20):
        skipped += (others := list(filter(NON_DATA_LINE_PATTERN.match, lines)))
        if others or layout.header in lines:  # joined files repeat their header
            lines = list(filterfalse({*others, layout.header}.__contains__, lines))
        count += len(lines)
        check_table_size(name, row_count=max(count, len(skipped)), column_count=len(layout.names))
        if layout.separator == " ":
            lines = [" ".join(line.split()) + "\n" for line in lines]
        body.write("".join(lines))
    return skipped


def _build_comment_notes(skipped: list[str], layout: Layout, name: str) -> list[Note]:
    """Return a warning if any comment lines parse as data rows, since those are excluded."""
    comments = [line for line in skipped if "#" in line]
    check_not_truncated("".join(line for line in comments if line.startswith("#INFO")), name)
    if not (rows := [line for line in comments if is_data_row(line.lstrip("# \t"), layout)]):
        return []
    text = f"{len(rows):,} rows of {name} start with #, and were left out as comments. The first is"
    return [Note(f"{text} “{rows[0].strip()[:40]}”.", "commented_rows", "warning")]


def _build_unit_notes(comments: list[str], layout: Layout) -> list[Note]:
    """Return a warning if a comment lists units that could not be matched to the columns."""
    unmatched = (line for line in comments if line != layout.header and is_unit_list(line))
    if layout.units or not (line := next(unmatched, "")):
        return []
    text = f"The units in “{line.strip()[:60]}” were not applied, as they are not one for each of "
    text += f"the {len(layout.names)} columns. Put - for a column with none, or use --unit."
    return [Note(text, "units_unmatched", "warning")]


def _check_widths(file: TextIO, layout: Layout, name: str) -> None:
    width, hint = len(layout.names), "" if layout.header else " A CDS table needs its ReadMe."
    for line_number, line in islice(enumerate(file, start=1), layout.first_line, None):
        is_row = line != layout.header and not NON_DATA_LINE_PATTERN.match(line)
        if is_row and (count := len(split_line(line, layout.separator))) != width:
            raise InputError(
                f"Line {line_number:,} of {name} has {count} cells where the others have {width}: "
                f"“{line.strip()[:60]}”. Is the file cut off, or a cell left out?{hint}"
            )


def _parse_rows(path: str, layout: Layout) -> pd.DataFrame:
    """Call pyarrow directly, as pandas' wrapper fails on integer columns with missing values."""
    width = len(layout.names)
    convert_options = pyarrow.csv.ConvertOptions(
        column_types={f"f{index}": pa.string() for index in layout.text_columns},
        decimal_point=layout.decimal,
        null_values=MISSING_VALUE_TOKENS,
        strings_can_be_null=True,
    )
    read_options = pyarrow.csv.ReadOptions(column_names=[f"f{index}" for index in range(width)])
    parse_options = pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True)
    columns = pyarrow.csv.read_csv(path, read_options, parse_options, convert_options).columns[::-1]
    # Each column is freed once it is converted.
    table = pd.DataFrame({k: convert_arrow_column(columns.pop()) for k in range(width)}, copy=False)
    pa.default_memory_pool().release_unused()
    return table


def _normalize_text(text: pd.Series, decimal: str | None) -> pd.Series:
    """Strip padding and, unless `decimal` is None, normalise decimal and thousands separators."""
    text = text.str.strip()
    if text.str.startswith(("'", "#")).any():
        text = text.mask(text.str.fullmatch(CELL_ERROR_PATTERN))
        text = text.str.replace(ESCAPED_FORMULA_PATTERN, r"\1", regex=True)
    if decimal == ",":
        is_number = text.str.fullmatch(
            rf"{DECIMAL_COMMA_PATTERN}|[-+−]?[1-9]\d{{0,2}}(?:\.\d{{3}})+"
        )
        text = text.mask(is_number, text.str.replace(".", "").str.replace(",", "."))
    elif decimal:
        text = text.mask(text.str.fullmatch(GROUPED_NUMBER_PATTERN), text.str.replace(",", ""))
    return text.mask(text.isin(MISSING_VALUE_TOKENS))
