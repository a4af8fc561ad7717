"""Detection of rows that are not galaxies: zero padding, spreadsheet totals and duplicates."""

import numpy as np
import pandas as pd

from debias.notes import Note
from starmass.catalog.columns.roles import get_position_role, is_id_name

MAX_FOOTER_ROWS = 5
MIN_ROWS = 10  # among fewer, a galaxy may equal the others' sum or mean by chance
MAX_COLUMNS = 8  # that are compared with their totals


def drop_non_galaxy_rows(raw: pd.DataFrame, notes: list[Note], keep_copies: bool) -> pd.DataFrame:
    """Drop the rows that are not galaxies, and append a note. The others keep their index."""
    for find, code, description in (
        (_find_zero_rows, "zero-rows", "nothing but zeros"),
        (_find_total_rows, "total-rows", "totals or means of the rest"),
        (_find_duplicate_rows, "repeated-rows", "repeating an earlier row in every cell"),
    ):
        if (find is not _find_duplicate_rows or not keep_copies) and len(rows := find(raw)):
            notes.append(Note(f"Left out as {description}: {format_row_numbers(rows)}.", code))
            raw = raw.drop(index=rows)
    return raw


def build_invalid_values_note(column: pd.Series, rows: pd.Index, quantity: str) -> Note:
    """Return the warning that these `rows` of `column` are treated as missing."""
    text = f"{column.name} cannot be a {quantity} in {format_row_numbers(rows)}, and counts as "
    text += f"missing. It holds values such as {column[rows[0]]:g}."
    return Note(text, "impossible-values", "warning")


def format_row_numbers(index: pd.Index) -> str:
    """Format a 0-based index as row numbers, counted from 1 below the header."""
    numbers = ", ".join(str(row + 1) for row in index[:4])
    suffix = f" and {len(index) - 4:,} more" if len(index) > 4 else ""
    return f"row {numbers}" if len(index) == 1 else f"rows {numbers}{suffix}"


def _select_measurements(raw: pd.DataFrame) -> pd.DataFrame:
    return raw.select_dtypes("number").pipe(lambda t: t[[c for c in t if not is_id_name(c)]])


def _find_zero_rows(raw: pd.DataFrame) -> pd.Index:
    rows = _select_measurements(raw)
    for name in rows.columns:
        rows = rows[rows[name].fillna(0) == 0]
    return rows.index[rows.count(axis=1) >= 2] if len(rows) < len(raw) else raw.index[:0]


def _find_total_rows(raw: pd.DataFrame) -> pd.Index:
    """Find the longest footer whose first row is the sum or the mean of the rows above it."""
    table = _select_measurements(raw)
    table = table[[name for name in table if table[name].head(100).nunique() > 2][:MAX_COLUMNS]]
    values = table.to_numpy(dtype=float, na_value=np.nan)
    if len(values) < MIN_ROWS + MAX_FOOTER_ROWS or not values.size:
        return raw.index[:0]
    is_finite = np.isfinite(values)
    body = np.where(is_finite, values, 0)
    sums, counts = body.sum(axis=0), is_finite.sum(axis=0)
    top = slice(min(1000, len(values) - MAX_FOOTER_ROWS))
    spread = pd.DataFrame(values[top]).where(is_finite[top]).std().to_numpy()
    for length in range(MAX_FOOTER_ROWS, 0, -1):
        row, total = values[-length], sums - body[-length:].sum(axis=0)
        mean = total / np.maximum(counts - is_finite[-length:].sum(axis=0), 1)
        is_sum = np.isclose(row, total, rtol=1e-3) & (abs(total - mean) > 3 * spread)
        is_mean = np.abs(row - mean) < 0.01 * spread
        min_matches = 0.6 * np.isfinite(row).sum()
        if is_sum.sum() >= max(1, min_matches) or is_mean.sum() >= max(3, min_matches):
            return raw.index[-length:]
    return raw.index[:0]


def _find_duplicate_rows(raw: pd.DataFrame) -> pd.Index:
    """Return the duplicate rows, as left by a join, which would count as independent galaxies."""
    keys = [name for name in raw.columns if is_id_name(name) or get_position_role(name)]
    if not keys:  # coarse measurements alone can agree by chance
        return raw.index[:0]
    first = raw[keys[0]]
    if pd.api.types.is_numeric_dtype(first):  # sorting one key is far faster than hashing them all
        ordered = np.sort(first.dropna().to_numpy())
        raw = raw[first.isin(ordered[1:][ordered[1:] == ordered[:-1]]) | first.isna()]
    candidates = raw[raw.duplicated(keys, keep=False)]
    return candidates.index[candidates.duplicated()]
