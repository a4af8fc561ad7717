"""Selection of the id column, and construction of unique ids."""

import re
from collections.abc import Container

import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.observables import BOOKKEEPING_PATTERN, is_observable
from starmass.catalog.columns.roles import (
    GROUP_PATTERN,
    ROLE_NAME_PATTERNS,
    ColumnMetadata,
    is_id_name,
    normalize_name,
)
from starmass.errors import InputError

MISSING_ID_PATTERN = r"-(1|9+)(\.0*)?|#N/A"  # placeholders from a failed cross-match
SAMPLE_ROWS = 10_000


def select_id_column(
    raw: pd.DataFrame, column_metadata: list[ColumnMetadata], numeric: Container[str]
) -> list[str]:
    """Return the best id column among those whose distinct values number over half the rows.

    A column with an id for every row ranks above a better-named one with NaN or duplicates.
    """
    sort_keys = {}
    for metadata in column_metadata:
        name, rank = metadata.name, metadata.get_name_rank("id")
        rank = 2 if metadata.is_described_as("id") and rank not in (0, 1) else rank
        if rank is None and name != raw.columns[0]:
            continue
        cells = raw[name].head(SAMPLE_ROWS)
        ids = convert_ids_to_text(cells).pipe(
            lambda text: text.mask(text.str.fullmatch(MISSING_ID_PATTERN))
        )
        if rank is None or rank == len(ROLE_NAME_PATTERNS["id"]) - 1:  # the name is inconclusive
            counter = re.fullmatch(r"index|row|unnamed\d*|recno", normalize_name(name))
            is_bookkeeping = rank is not None and len(name) > 6
            is_bookkeeping = is_bookkeeping and bool(
                BOOKKEEPING_PATTERN.fullmatch(normalize_name(name))
            )
            is_measurement = GROUP_PATTERN.search(metadata.text) or is_observable(metadata)
            if counter or is_bookkeeping or is_measurement:
                continue
            is_integer = ids.dropna().str.fullmatch(r"\d+(\.0)?").all() and ids.dropna().is_unique
            if name in numeric and not (is_integer and (rank is not None or len(ids) > 20)):
                continue
        if not are_rounded(cells) and ids.nunique() > len(ids) / 2:
            is_sequence = (
                name in numeric and pd.to_numeric(cells, errors="coerce").diff().nunique() == 1
            )
            is_flawed = ids.nunique() < len(ids) or (rank is None and is_sequence)
            sort_keys[name] = (is_flawed, rank is None, rank or 0)
    return [min(sort_keys, key=sort_keys.__getitem__)] if sort_keys else []


def are_rounded(ids: pd.Series) -> bool:
    """Return whether long ids were rounded by conversion to float, as in a spreadsheet."""
    text = ids.head(1000).astype("str")
    return bool(text.str.fullmatch(r"\d[.,]\d+[eE]\+?(1[5-9]|20)").any())


def build_unique_ids(raw: pd.DataFrame, column: str | None, notes: list[Note]) -> pd.Series:
    """Return the ids (n,) as unique text."""

    def add_note(text: str) -> None:
        notes.append(Note(text, "ids"))

    id_columns = [column] if column else filter(is_id_name, raw)
    if rounded := [name for name in id_columns if are_rounded(raw[name])]:
        add_note(
            f"The ids in {format_truncated_list(rounded)} were rounded before this file was saved."
        )
    if column is None:
        add_note("No column holds usable ids, so galaxies go by their row number, from 1.")
        return convert_ids_to_text(raw.index.to_series() + 1)
    ids = convert_ids_to_text(raw[column])
    if (is_code := ids.str.startswith(("-", "#"))).any():
        ids = ids.mask(is_code & ids.str.fullmatch(MISSING_ID_PATTERN))
    if ids.dropna().str.endswith(".0").all() and ids.dropna().str.fullmatch(r"\d+\.0").all():
        ids = ids.str.removesuffix(".0")  # integers that were saved as floats
    if (is_missing := ids.isna()).any():
        add_note(f"{is_missing.sum():,} galaxies have no {column}, and go by “row” and its number.")
        ids = ids.mask(is_missing, "row " + convert_ids_to_text(raw.index.to_series() + 1))
    if (is_garbled := ids.str.contains("\ufffd")).any():
        message = f"The id in row {is_garbled.idxmax() + 1:,} cannot be read exactly"
        raise InputError(f"{message}: {ids[is_garbled].iloc[0]}. Save the file as UTF-8.")
    if not ids.is_unique:
        occurrence = ids.groupby(ids).cumcount()
        add_note(
            f"{(occurrence > 0).sum():,} rows repeat an earlier {column}, such as "
            f"{ids[occurrence > 0].iloc[0]}. Each counts as a galaxy, with #2, #3, … after its id."
        )
        ids = ids.mask(occurrence > 0, ids + "#" + convert_ids_to_text(occurrence + 1))
    return ids


def convert_ids_to_text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        column = column.convert_dtypes(dtype_backend="pyarrow").astype("string[pyarrow]")
    return column.astype("str").str.strip().replace("", None)
