"""Conversion of raw columns to numbers, with NaN for missing-value tokens and sentinels."""

import re

import numpy as np
import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.roles import (
    get_position_role,
    is_id_name,
    normalize_name,
    tokenize_name,
)

MISSING_VALUE_TOKENS = frozenset(
    ["", "-", "--", "---", "—", "–", ".", "...", "…", "?", "#N/A", "<NA>", "\\N", "\\nodata", "NaN"]
    + [form for word in ("na", "n/a", "nan", "none", "null") for form in (word, word.upper())]
    + ["None", "Null", "INDEF"]
)
NINES = np.array([9.99, 9.999, 99, 99.9, 99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999])
SENTINEL_CODES = np.concatenate(
    [-NINES, NINES, [-1000, 9999.99, -99999, 99999, -999999, 999999, -32768]]
)
SDSS_CODE = -9999
FILL_VALUES = np.array([1e20, 1e30, 1e38, 3.4028235e38, 1e99])
NUMERIC_PREFIX_PATTERN = r"[-+−(<>~]?\d+[.,]\d"  # text that starts like a measurement
LIMIT_PATTERN = r"^([<>]=?|[≤≥≲≳])\s*"
# 10.4±0.1, 10.4 +0.1 -0.2, $10.4^{+0.1}_{-0.2}$ and 10.44(12)
VALUE_WITH_ERROR_PATTERN = (
    r"^\$?([-+]?[\d.]+(?:[eE][-+]?\d+)?)"
    r"(?:[\s$]*(?:±|\+/?-|\\pm|[\^_]\{)[\s$]*[-+]?[\d.].*| ?\+[\d.]+[ /]*-[\d.]+| ?\([\d.]+\))$"
)
MAX_TEXT_FRACTION = 0.2  # a column with a larger fraction of text is a text column


def extract_numeric_columns(raw: pd.DataFrame, notes: list[Note]) -> dict[str, np.ndarray]:
    """Return the columns that hold numbers, and add notes on the cells that became NaN."""
    columns, with_codes, with_text, mixed = {}, [], [], []
    for name in (name for name in raw.columns if not is_id_name(name)):
        if (parsed := _parse_column(raw[name])) is None:
            cells = raw[name].dropna().head(100).astype("str")
            cells = cells.iloc[:0] if get_position_role(name) else cells
            mixed += [
                f"{name} ({cell!r})" for cell in cells[cells.str.match(NUMERIC_PREFIX_PATTERN)][:1]
            ]
            continue
        values, text = parsed
        columns[name] = mask_sentinels(values)
        if count := np.isnan(columns[name]).sum() - np.isnan(values).sum():
            with_codes.append(f"{name} ({count:,})")
        if len(text):
            with_text.append(
                f"{name} ({len(text):,}, such as {text.iloc[0]!r} in row {text.index[0] + 1:,})"
            )
    for template, names, limit, code in (
        ("Text counts as missing in {}.", with_text, 2, "text-cells"),
        ("Codes such as −9999 count as missing in {}.", with_codes, 4, "codes"),
        ("Not used, as they mix numbers with text: {}.", mixed, 4, "text"),
    ):
        if names:
            notes.append(Note(template.format(format_truncated_list(names, limit)), code))
    return columns


def _parse_column(column: pd.Series) -> tuple[np.ndarray, pd.Series] | None:
    """Return a column's numbers and the cells of text among them, or None for a text column."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan), column.iloc[:0]
    if pd.api.types.is_datetime64_any_dtype(column):
        return None
    text = column.astype("str").str.strip()
    text = text.mask(text.isin(MISSING_VALUE_TOKENS))
    sample = text.dropna().head(1000).str.replace(LIMIT_PATTERN, "", regex=True)
    if _parse_numbers(sample).isna().mean() > MAX_TEXT_FRACTION:
        return None
    values = _parse_numbers(text)
    return values.to_numpy(dtype=float, na_value=np.nan), text[values.isna() & text.notna()]


def extract_censoring_limits(raw: pd.DataFrame, column: str) -> pd.Series:
    """Return a column's upper and lower limits, by row.

    They are cells such as <9.5, and values with < or > beside them in a column such as l_logM.
    """
    cells, is_limit = raw[column], pd.Series(False, index=raw.index)
    for name in raw.columns:
        is_related = name == column or normalize_name(column) in normalize_name(name)
        if is_related and not pd.api.types.is_numeric_dtype(raw[name]):
            is_limit |= raw[name].astype("str").str.strip().str.match(LIMIT_PATTERN)
        elif is_related and re.search(r"\b(ul|upper ?lim(it)?|lim(it)?)\b", tokenize_name(name)):
            is_limit |= (raw[name] == 1).fillna(False) & raw[name].dropna().isin([0, 1]).all()
    text = cells[is_limit].astype("str").str.strip().str.replace(LIMIT_PATTERN, "", regex=True)
    return _parse_numbers(text).astype(float).dropna()


def _parse_numbers(text: pd.Series) -> pd.Series:
    text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace(VALUE_WITH_ERROR_PATTERN, r"\1", regex=True)
    text = text.mask(text.str.fullmatch(r"-?\d{1,3}( \d{3})+(\.\d*)?"), text.str.replace(" ", ""))
    text = text.str.replace(r"^([-+]?[\d.]+)[dD]([-+]\d+)$", r"\1e\2", regex=True)  # Fortran
    text = text.str.lower().replace({"true": "1", "false": "0", "yes": "1", "no": "0"})
    is_number = text.str.fullmatch(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)")
    return text.where(is_number).astype("float64[pyarrow]")


def mask_sentinels(values: np.ndarray) -> np.ndarray:
    """Replace codes such as −9999 and 99 by NaN, unless they are ordinary values of the column."""
    magnitude = np.abs(values)
    indices = np.flatnonzero((magnitude > 98.9) | ((magnitude > 9.98) & (magnitude < 10)))
    if not indices.size:
        return values
    candidates = values[indices]
    # SDSS subtracts the extinction from its code too, as in dered_r.
    is_sdss_code = np.abs(candidates - SDSS_CODE) < 2
    codes = np.where(is_sdss_code, SDSS_CODE, _match_codes(candidates, SENTINEL_CODES))
    is_sentinel = np.isinf(candidates) | (_match_codes(magnitude[indices], FILL_VALUES) != 0)
    is_sentinel |= candidates == SDSS_CODE
    if not (is_sentinel.any() or codes.any()):
        return values

    others = np.delete(values, indices[is_sentinel | (codes != 0)])
    others = others[~np.isnan(others)]
    for code in np.unique(codes[codes != 0]):
        if _is_sentinel_code(code, int((codes == code).sum()), others):
            is_sentinel |= codes == code
    values = values.copy()
    values[indices[is_sentinel]] = np.nan
    return values


def _match_codes(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the code that each value equals in single precision, or 0."""
    codes = np.sort(codes)
    nearest = codes[np.searchsorted((codes[1:] + codes[:-1]) / 2, values)]
    return np.where(np.abs(values - nearest) <= 1e-7 * np.abs(nearest), nearest, 0)


def _is_sentinel_code(code: float, count: int, others: np.ndarray) -> bool:
    """Return whether a code is far from the other values, or much too common to be one of them."""
    if not others.size:
        return True
    neighbours = others[np.abs(others - code) < 0.2 * abs(code)]
    if neighbours.size:
        return count >= 5 and count > 10 * int(np.unique(neighbours, return_counts=True)[1].max())
    low, high = others.min(), others.max()
    wrong_sign = code < 0 and np.mean(others < 0) < 0.01
    return bool(wrong_sign or not low < code < high or count >= 3)
