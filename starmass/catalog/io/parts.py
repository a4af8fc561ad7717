"""Files that hold several tables: which to read, and which describe the same galaxies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.proposal import propose_roles
from starmass.catalog.columns.roles import (
    extract_column_metadata,
    get_position_role,
    is_id_name,
)
from starmass.catalog.columns.values import extract_numeric_columns
from starmass.catalog.io.size_limits import TableSize, check_total_size
from starmass.errors import InputError

COLUMN_METADATA_KEYS = ("units", "ucds", "descriptions")


class TablePart(NamedTuple):
    """One table of a file. FITS numbers its HDUs, and the other formats count tables from 1."""

    number: int
    name: str
    read: Callable[[], pd.DataFrame]
    is_row_aligned: bool = True  # whether tables of equal length can be joined by row order
    size: TableSize = TableSize()  # as declared; checked before any table is read
    is_default: bool = False  # whether the format says that this table holds the galaxies

    def __str__(self) -> str:
        return f"[{self.number}] {self.name}".strip()


class TableQuestion(InputError):
    """The user must choose a table. `choices` describes each thing that may follow FILE in []."""

    def __init__(self, message: str, choices: dict[str, str]) -> None:
        super().__init__(message)
        self.choices = choices


def read_parts(parts: Sequence[TablePart], choice: str | None, name: str) -> pd.DataFrame:
    """Read the chosen tables or else the one with the masses, joined to those that match its rows.

    With no masses anywhere, the longest is read. Masses in several raise a `TableQuestion`.
    """
    if not parts:
        raise InputError(f"{name} has no table in it.")
    if choice is not None:
        parts = [_find_part(parts, selector.strip(), name) for selector in choice.split("+")]
    else:
        parts = [part for part in parts if part.is_default] or parts
    check_total_size(name, [part.size for part in parts])
    if len(parts) == 1:
        return parts[0].read()
    tables = {part: part.read() for part in parts}
    tables = {part: table for part, table in tables.items() if not table.empty} or tables
    if choice is not None:
        first = parts[0]
        secondary = _find_matching_tables(first, tables, is_explicit=True)
        if unmatched := [str(part) for part in parts[1:] if part not in secondary]:
            raise InputError(f"In {name}, the rows of {unmatched[0]} are not those of {first}.")
        return _join_tables(first, tables[first], secondary, [])

    with_mass = [part for part, table in tables.items() if _has_masses(table)]
    others = {part: table for part, table in tables.items() if part not in with_mass}
    primaries = with_mass or [max(tables, key=lambda part: len(tables[part]))]
    matches = {p: _find_matching_tables(p, others | {p: tables[p]}) for p in primaries}
    choices = {
        "+".join(str(part.number) for part in (p, *joined)): _describe_part(p, tables[p], joined)
        for p, joined in matches.items()
    }
    if len(primaries) > 1:
        listing = "; ".join(f"'{name}[{key}]' for {label}" for key, label in choices.items())
        message = f"{name} has masses in {len(primaries)} tables. Give {listing}."
        raise TableQuestion(message, choices)
    [(primary, secondary)] = matches.items()
    skipped = [str(part) for part in tables if part != primary and part not in secondary]
    text = f"Of the {len(tables)} tables in {name}, {primary} was read, as it "
    text += "has the masses." if with_mass else "is the longest."
    text += f" Not read, as their rows differ: {format_truncated_list(skipped)}." if skipped else ""
    table = _join_tables(
        primary, tables[primary], secondary, [Note(f"{text} {name}[N] chooses.", "table_chosen")]
    )
    single_choices = {
        str(part.number): _describe_part(part, frame, {}) for part, frame in tables.items()
    }
    table.attrs["tables"] = choices | single_choices
    return table


def _find_part(parts: Sequence[TablePart], selector: str, name: str) -> TablePart:
    by_number = [part for part in parts if selector == str(part.number)]
    by_name = [part for part in parts if selector and selector.lower() == part.name.lower()]
    if matches := by_number or by_name:
        return matches[0]
    raise InputError(
        f"{name} has no table [{selector}]. It has {format_truncated_list(map(str, parts), 20)}."
    )


def _describe_part(
    part: TablePart, table: pd.DataFrame, secondary: dict[TablePart, pd.DataFrame]
) -> str:
    joined = f", joined to {format_truncated_list(map(str, secondary))}" if secondary else ""
    return f"{part} ({len(table):,} rows: {format_truncated_list(table.columns, 4)}){joined}"


def _has_masses(table: pd.DataFrame) -> bool:
    head = table.iloc[:: max(1, len(table) // 2000)]
    return "mass" in propose_roles(
        head, extract_column_metadata(head), extract_numeric_columns(head, [])
    )


def _find_matching_tables(
    primary: TablePart, tables: dict[TablePart, pd.DataFrame], is_explicit: bool = False
) -> dict[TablePart, pd.DataFrame]:
    """Return the other tables that hold the galaxies of `primary`, in its row order."""
    first, matches = tables[primary], {}
    spellings = {name.lower(): name for name in first.columns}
    for part, table in tables.items():
        if part == primary or len(table) != len(first):
            continue
        shared = {c: spellings[c.lower()] for c in table.columns if c.lower() in spellings}
        if key := next(filter(is_id_name, shared), None):
            ids, other_ids = (pd.Index(c.astype("str")) for c in (first[shared[key]], table[key]))
            if ids.equals(other_ids):
                matches[part] = table
            elif ids.is_unique and ids.sort_values().equals(other_ids.sort_values()):
                matches[part] = table.iloc[other_ids.get_indexer(ids)].reset_index(drop=True)
        elif angles := list(filter(get_position_role, shared)):
            if all(_are_close(first[shared[name]], table[name]) for name in angles):
                matches[part] = table
        elif is_explicit or (part.is_row_aligned and len(shared) < table.shape[1]):
            matches[part] = table
    return matches


def _are_close(first: pd.Series, other: pd.Series) -> bool:
    if first.dtype.kind == other.dtype.kind == "f":
        return not ((first - other).abs() > 1e-3).any()  # degrees
    return first.equals(other)


def _join_tables(
    primary: TablePart,
    first: pd.DataFrame,
    secondary: dict[TablePart, pd.DataFrame],
    notes: list[Note],
) -> pd.DataFrame:
    metadata = {kind: dict(first.attrs[kind]) for kind in COLUMN_METADATA_KEYS}
    columns, notes = dict(first.items()), [*first.attrs["notes"], *notes]
    for part, table in secondary.items():
        spellings = {name.lower(): name for name in columns}
        for name, column in table.items():
            existing = spellings.get(name.lower())
            if existing and (
                is_id_name(name) or get_position_role(name) or column.equals(columns[existing])
            ):
                continue
            columns[new_name := f"{name} ({part.number})" if name == existing else name] = column
            for kind in COLUMN_METADATA_KEYS:
                if name in table.attrs[kind]:
                    metadata[kind][new_name] = table.attrs[kind][name]
        notes += table.attrs["notes"]
        notes.append(Note(f"{part} was joined to {primary}, row for row.", "joined"))
    joined = pd.DataFrame(columns, copy=False)
    joined.attrs = first.attrs | metadata | {"notes": notes}
    return joined
