"""Parquet files, with the units and masks that their writers keep in metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from starmass.catalog.io.formats import (
    build_skipped_notes,
    convert_arrow_column,
    extract_provenance,
    from_astropy,
    select_column_attributes,
)
from starmass.catalog.io.parts import COLUMN_METADATA_KEYS
from starmass.catalog.io.size_limits import check_table_size, count_columns

ASTROPY_KEY = b"table_meta_yaml"
VOTABLE_KEY = b"IVOA.VOTable-Parquet.content"  # VOParquet, as TOPCAT writes it
DELTA_BATCH_ROWS = 128
MAX_SHORT_TEXT_BYTES = 32


def read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path)
    schema, metadata = file.schema_arrow, file.metadata.metadata or {}
    names = [field.name for field in schema if not pa.types.is_nested(field.type)]
    byte_count = _check_decoded_size(path, file, schema.names if ASTROPY_KEY in metadata else names)
    if ASTROPY_KEY in metadata:
        return _read_with_astropy(path, file, byte_count)
    # One column at a time, so that the table is never in memory twice.
    columns = {name: convert_arrow_column(file.read([name])[name]) for name in names}
    table = pd.DataFrame(columns, copy=False).rename(columns={"__index_level_0__": "index"})
    attrs = json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    table.attrs = _extract_column_metadata(schema, metadata, attrs) | {
        "notes": build_skipped_notes([name for name in schema.names if name not in names]),
        "provenance": extract_provenance(attrs),
    }
    return table


def _read_with_astropy(path: Path, file: Any, byte_count: int) -> pd.DataFrame:
    from astropy.table import Table

    # Astropy pads text to the declared length, at 4 bytes a character.
    lengths = (int(v) for k, v in file.metadata.metadata.items() if k.startswith(b"table::len::"))
    check_table_size(path.name, byte_count=byte_count + 4 * sum(lengths) * file.metadata.num_rows)
    return from_astropy(Table.read(path, format="parquet"))


def _extract_column_metadata(
    schema: pa.Schema, metadata: Mapping[bytes, bytes], attrs: Mapping[str, Any]
) -> dict[str, dict[str, str]]:
    """Collect what pandas' `attrs`, the Arrow fields and an embedded VOTable state."""
    stated = {
        key: dict(attrs[key]) if isinstance(attrs.get(key), dict) else {}
        for key in COLUMN_METADATA_KEYS
    }
    attributes = [(field.name, field.metadata or {}) for field in schema]
    if VOTABLE_KEY in metadata:
        fields = ElementTree.fromstring(metadata[VOTABLE_KEY]).iterfind(".//{*}FIELD")
        attributes += [
            (name, field.attrib | {"description": field.findtext("{*}DESCRIPTION", "")})
            for name, field in zip(schema.names, fields, strict=False)
        ]
    for name, mapping in attributes:
        for key, value in zip(stated, select_column_attributes(mapping), strict=True):
            if value:
                stated[key][name] = value
    return stated


def _check_decoded_size(path: Path, file: Any, names: list[str]) -> int:
    """Check the limits on the columns in `names`, and return their decoded size in bytes."""
    metadata, selected = file.metadata, set(names)
    check_table_size(path.name, row_count=metadata.num_rows, column_count=metadata.num_columns)
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    byte_count, vector_lengths, text_encodings = 0, [], {}
    for index, column in enumerate(file.schema):
        if not {column.path, name := column.path.partition(".list.")[0]} & selected:
            continue
        chunks = [row_group.column(index) for row_group in row_groups]
        value_count = sum(chunk.num_values for chunk in chunks)
        vector_lengths.append(value_count // max(metadata.num_rows, 1))
        stored_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
        byte_count += max(stored_bytes, value_count * max(column.length, 4))
        if column.physical_type == "BYTE_ARRAY" and name == column.path:
            text_encodings[name] = {encoding for chunk in chunks for encoding in chunk.encodings}
    check_table_size(
        path.name,
        row_count=metadata.num_rows,
        column_count=count_columns(vector_lengths),
        byte_count=byte_count,
    )
    for name, encodings in text_encodings.items():
        byte_count = _add_text_bytes(path, metadata, name, encodings, byte_count)
    return byte_count


def _add_text_bytes(
    path: Path, metadata: Any, name: str, encodings: set[str], byte_count: int
) -> int:
    """Add the decoded size of a column that stores repeated text once; no footer declares it."""
    from pyarrow.parquet import ParquetFile

    if "DELTA_BYTE_ARRAY" in encodings:  # Arrow cannot read these as a dictionary
        batches = ParquetFile(path, metadata=metadata).iter_batches(
            DELTA_BATCH_ROWS, columns=[name]
        )
        sizes = (batch.nbytes for batch in batches)
    elif encodings & {"RLE_DICTIONARY", "PLAIN_DICTIONARY"}:
        file = ParquetFile(path, metadata=metadata, read_dictionary=[name])
        sizes = (_measure_dictionary_text(file, name, k) for k in range(metadata.num_row_groups))
    else:
        return byte_count
    for size in sizes:
        check_table_size(path.name, byte_count=(byte_count := byte_count + size))
    return byte_count


def _measure_dictionary_text(file: Any, name: str, row_group: int) -> int:
    """Return the decoded bytes of a column in a row group; an upper bound if its text is short."""

    def compute_lengths(array: pa.Array) -> pa.Array:
        return pc.binary_length(array.dictionary)

    first_row = next(file.iter_batches(1, row_groups=[row_group], columns=[name]), None)
    if first_row is None or not pa.types.is_dictionary(first_row[name].type):
        return 0
    # The first row comes with the whole dictionary, unless it is null.
    max_length = pc.max(compute_lengths(first_row[name])).as_py()
    if max_length is not None and max_length <= MAX_SHORT_TEXT_BYTES:
        return max_length * file.metadata.row_group(row_group).num_rows
    chunks = file.read_row_group(row_group, [name])[name].chunks
    return sum(pc.sum(compute_lengths(chunk).take(chunk.indices)).as_py() or 0 for chunk in chunks)
