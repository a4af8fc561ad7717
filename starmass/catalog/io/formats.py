"""Self-describing text formats, and the conversion of astropy and Arrow columns.

Astropy is imported late, as it is slow to load.
"""

import fnmatch
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.values import MISSING_VALUE_TOKENS
from starmass.catalog.io.compression import strip_compression_suffix
from starmass.catalog.io.parts import COLUMN_METADATA_KEYS
from starmass.catalog.io.size_limits import (
    MAX_HEADER_LINES,
    MAX_LINE_LENGTH,
    MAX_VECTOR_LENGTH,
    check_table_size,
    iter_text_blocks,
)
from starmass.catalog.io.write import PROVENANCE_KEYS
from starmass.errors import InputError

LARGE_ECSV_BYTES = 20_000_000
# In a journal's table, a lone minus is the sign of a declination.
NULL_TOKENS = sorted(MISSING_VALUE_TOKENS - {"-"})
# How TAP services and VizieR mark a result that they truncated.
TRUNCATION_PATTERN = re.compile(
    r"QUERY_STATUS\W+(OVERFLOW|ERROR)|Warning\W+truncated", re.IGNORECASE
)


def check_not_truncated(status_text: str, name: str) -> None:
    """Raise `InputError` if `status_text` has a server's marker of a truncated result."""
    if match := TRUNCATION_PATTERN.search(status_text):
        raise InputError(
            f"{name} is truncated: its server marked it “{match[0]}”. The rows that it has are no "
            "fair sample. Raise the query's row limit, and download it again."
        )


def convert_arrow_column(column: pa.ChunkedArray) -> pd.Series:
    """Convert an Arrow column; 64-bit integers with nulls do not become floats."""
    nullable = {
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.bool_(): pd.BooleanDtype(),
    }
    return column.to_pandas(types_mapper=nullable.get if column.null_count else None)


def build_external_data_error(name: str) -> InputError:
    return InputError(f"{name} only links to its data. Save it with the data inside.")


def select_column_attributes(attributes: Mapping[Any, Any]) -> tuple[str, str, str]:
    """Return the unit, UCD and description among the attributes of a dataset or a field."""

    def decode_value(value: Any) -> str:
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

    text = {decode_value(key).lower(): decode_value(value) for key, value in attributes.items()}
    return (
        text.get("unit") or text.get("units", ""),
        text.get("ucd", ""),
        text.get("description", ""),
    )


def read_ecsv(path: Path) -> pd.DataFrame:
    from astropy.table import Table

    with path.open("rb") as file:
        column_count = 0
        for line in iter(partial(file.readline, MAX_LINE_LENGTH), b""):
            if not line.startswith(b"#"):  # the names
                break
            column_count += bool(re.match(rb"# +- \{?name:", line))
        check_table_size(
            path.name, row_count=_count_lines(file, path.name), column_count=column_count
        )
    if path.stat().st_size > LARGE_ECSV_BYTES:  # much faster, but strict about spacing
        return from_astropy(
            Table.read(path, format="ecsv", engine="pyarrow", null_values=NULL_TOKENS)
        )
    return read_ascii("ecsv", path)


def _count_lines(file: IO[bytes], name: str) -> int:
    return sum(block.count(b"\n") for block in iter_text_blocks(file, name))


def is_described_in_readme(readme: Path, name: str) -> bool:
    """Return whether a CDS ReadMe gives the columns of the file called `name`."""
    text = readme.read_text("latin-1")
    lists = re.findall(r"(?im)^\s*Byte-by-byte Description of file: (.+)", text)
    patterns = re.split(r"[,\s]+", " ".join(lists))
    return any(fnmatch.fnmatch(strip_compression_suffix(name), pattern) for pattern in patterns)


def read_ascii(dialect: str, path: Path, **options: Any) -> pd.DataFrame:
    from astropy.table import Table

    with path.open("rb") as file:
        check_table_size(path.name, row_count=_count_lines(file, path.name) - MAX_HEADER_LINES)
    fill_values = [(token, "0") for token in NULL_TOKENS]
    options |= {"encoding": "utf-8-sig", "guess": False, "fill_values": fill_values}
    return from_astropy(Table.read(path, format=f"ascii.{dialect}", **options))


def from_astropy(source: Any) -> pd.DataFrame:
    """Convert an astropy table, which is emptied, and keep its column metadata in `attrs`."""
    source, skipped = _flatten_table(source)
    columns = {}
    metadata: dict[str, dict[str, str]] = {kind: {} for kind in COLUMN_METADATA_KEYS}
    masks = {
        name: source.columns.pop(f"{name}.mask")
        for name in source.colnames
        if f"{name}.mask" in source.columns
    }
    for name in source.colnames:
        column = source.columns.pop(name)
        if not hasattr(column, "dtype") or column.ndim > 2 or column[:1].size > MAX_VECTOR_LENGTH:
            skipped.append(name)
            continue
        unit = re.sub(r"^log\((.*)\)$", r"dex(\1)", str(column.info.unit or ""))
        stated = unit, (column.info.meta or {}).get("ucd"), column.info.description
        if name in masks:  # as astropy saves the mask of a column, where a format has no null
            column = np.ma.array(np.asarray(column), mask=np.asarray(masks[name], bool))
        for part, values in _split_vector_column(name, column).items():
            columns[part] = _to_series(values)
            for kind, value in zip(COLUMN_METADATA_KEYS, stated, strict=True):
                if value:
                    metadata[kind][part] = str(value)
    table = pd.DataFrame(columns, copy=False)
    notes, provenance = build_skipped_notes(skipped), extract_provenance(source.meta)
    table.attrs = metadata | {"notes": notes, "provenance": provenance}
    return table


def find_columnwise_length(vector_lengths: Sequence[int]) -> int:
    """Return the row count if a one-row table has a whole column in most cells; otherwise 0.

    TOPCAT's colfits and IDL's structures of arrays are stored so.
    """
    length, count = Counter(vector_lengths).most_common(1)[0] if vector_lengths else (0, 0)
    is_columnwise = length > MAX_VECTOR_LENGTH or count == len(vector_lengths) > 1
    return length if length > 1 and is_columnwise and 2 * count >= len(vector_lengths) else 0


def _flatten_table(source: Any) -> tuple[Any, list[str]]:
    """Split sky coordinates and unpack a column-wise table; also return the names left out."""
    from astropy.table import Table

    for name in source.colnames:
        if not hasattr(source[name], "dtype") and hasattr(coordinates := source[name], "icrs"):
            source[f"{name}.ra"], source[f"{name}.dec"] = coordinates.icrs.ra, coordinates.icrs.dec
            del source[name]
    if len(source) != 1:
        return source, []
    lengths = {name: (*column.shape, 1)[1] for name, column in source.columns.items()}
    if not (row_count := find_columnwise_length(list(lengths.values()))):
        return source, []
    unpacked = Table(meta=source.meta)
    for name in (name for name in lengths if lengths[name] == row_count):
        info = source[name].info
        unpacked[name] = Table.MaskedColumn(
            source[name][0], unit=info.unit, description=info.description, meta=info.meta
        )
    return unpacked, [name for name in lengths if name not in unpacked.colnames]


def extract_provenance(meta: Mapping[str, Any]) -> dict[str, str]:
    """Return the provenance in `meta` if starmass wrote it; other writers reuse these keys."""
    meta = {str(key).lower(): value for key, value in meta.items() if isinstance(value, str)}
    is_ours = meta.get("creator") == "starmass"
    return {key: meta[key] for key in PROVENANCE_KEYS if is_ours and key in meta}


def _split_vector_column(name: str, column: np.ndarray) -> dict[str, np.ndarray]:
    """Split a vector column; SDSS keeps its five bands in one."""
    if column.ndim == 1:
        return {name: column}
    labels = "ugriz" if column.shape[1] == 5 else range(1, column.shape[1] + 1)
    return {f"{name}_{label}": column[:, index] for index, label in enumerate(labels)}


def _to_series(column: np.ndarray) -> pd.Series:
    values, masked = np.asarray(column), np.ma.getmaskarray(column)
    if values.dtype.kind in "SUO":
        series = pd.Series(values, dtype=object).astype("str").str.strip()  # decodes UTF-8
        return series.mask(masked | (series == ""))
    series = pd.Series(values.astype(values.dtype.newbyteorder("=")), copy=False)
    if not masked.any():
        return series
    return (series if values.dtype.kind == "f" else series.convert_dtypes()).mask(masked)


def build_skipped_notes(names: list[str]) -> list[Note]:
    text = f"Not read, as their cells are long arrays or records: {format_truncated_list(names)}."
    return [Note(text, "columns_unread")] if names else []
