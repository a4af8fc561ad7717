"""Assignment of a column to each role: by metadata, then by name, if the values are plausible."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from features.design.bands import ColumnArrays
from features.formatting import format_truncated_list
from starmass.catalog.columns.candidates import find_candidates, rank_mass_choices
from starmass.catalog.columns.ids import select_id_column
from starmass.catalog.columns.plausibility import SAMPLE_ROWS
from starmass.catalog.columns.roles import (
    ROLE_NAME_PATTERNS,
    ColumnMetadata,
    get_position_role,
    normalize_name,
)
from starmass.catalog.question import MassQuestion, Question
from starmass.catalog.schema import ROLES
from starmass.errors import InputError, MissingMassError

AXIS_PATTERN = (
    r"((?:sub|gal|halo)*(?:pos|position|coords?)?)([xyz])((?:pos|gal|com)?(?:c?[km]pch?)?)"
)
MAX_CHOICES = 12


def propose_roles(
    raw: pd.DataFrame,
    column_metadata: Mapping[str, ColumnMetadata],
    numeric: ColumnArrays,
    given: Iterable[tuple[str, str]] = (),
) -> dict[str, list[str]]:
    """Find the column of each role that is not given.

    Parameters
    ----------
    raw : DataFrame of shape (n, k)
    column_metadata : mapping of str to ColumnMetadata
    numeric : mapping of str to ndarray of shape (n,)
        The columns that hold numbers.
    given : iterable of (str, str)
        The user's (role, column) pairs.

    Returns
    -------
    dict of str to list of str
        For each role that has any, its column, or several that differ, the likeliest first.
        An empty name among them means that the role may have no column.
    """
    fixed = {role: _resolve_column_name(role, column, raw) for role, column in dict(given).items()}
    assigned = [column for column in fixed.values() if column]
    if len(set(assigned)) < len(assigned):
        raise InputError(f"Column {max(assigned, key=assigned.count)} cannot have two roles.")
    sample = {name: values[:: 1 + len(raw) // SAMPLE_ROWS] for name, values in numeric.items()}
    candidates = {role: [column] for role, column in fixed.items() if column}
    if not (fixed.get("ra") or any(get_position_role(name) == "ra" for name in raw)):
        axes = _find_box_axes({name: v for name, v in sample.items() if name not in assigned})
        candidates = {axis: [name] for axis, name in axes.items() if axis not in fixed} | candidates
    for role in (role for role in (*list(ROLE_NAME_PATTERNS)[1:], "id") if role not in fixed):
        unassigned = [h for h in column_metadata.values() if [h.name] not in candidates.values()]
        if role == "id":
            candidates[role] = select_id_column(raw, unassigned, sample)
        else:
            candidates[role] = find_candidates(role, unassigned, sample)
    # Alone, alpha is as likely a spectral index, and delta an overdensity.
    for role, other in (("ra", "dec"), ("dec", "ra")):
        greek = [c for c in candidates.get(role, []) if normalize_name(c) in ("alpha", "delta")]
        if greek and role not in fixed and not candidates.get(other):
            candidates[role] = []
    return {role: candidates[role] for role in ROLES if candidates.get(role)}


def resolve_role_candidates(
    candidates: dict[str, list[str]], name: str, require_mass: bool
) -> dict[str, str]:
    """Return the column of each role, or raise a `Question` if a role has several candidates."""
    for role, columns in candidates.items():
        if len(columns) > 1 and (role != "mass" or require_mass):
            listing = format_truncated_list(filter(None, columns), MAX_CHOICES)
            text = f"Which column of {name} is the {ROLES[role]}: {listing}?"
            raise Question(text, "roles", role, _label_choices(columns))
    return {role: columns[0] for role, columns in candidates.items() if len(columns) == 1}


def build_missing_mass_error(
    name: str, columns: Iterable[ColumnMetadata], numeric: ColumnArrays, is_declined: bool
) -> InputError:
    """Return the error for a table with no mass: a `Question` if any of `columns` could be it.

    `is_declined` is True if the user has said that there is none.
    """
    text = (
        f"{name} has no stellar-mass column. The web, the environment and the trend of another "
        "column (--outcome) need none."
    )
    if is_declined:
        return MissingMassError(text)
    if choices := rank_mass_choices(columns, numeric):
        text += f" Is the mass one of {format_truncated_list(choices, MAX_CHOICES)}?"
        return MassQuestion(text, "roles", "mass", _label_choices([*choices, ""]))
    return MissingMassError(
        f"{text} If one of its columns is the mass, choose it on the Data page or with "
        "--mass-column."
    )


def _label_choices(columns: list[str]) -> dict[str, str]:
    choices = {column: column for column in columns[:MAX_CHOICES] if column}
    return choices | ({"": "none of these"} if "" in columns else {})


def _resolve_column_name(role: str, column: str, raw: pd.DataFrame) -> str:
    if role not in ROLES:
        raise InputError(f"There is no role {role}; the roles are {', '.join(ROLES)}.")
    if not column or column in raw:
        return column
    matches = [name for name in raw.columns if name.lower() == column.strip().lower()]
    if len(matches) != 1:
        raise InputError(
            f"There is no column {column} to give the {ROLES[role]}. "
            f"The columns are {format_truncated_list(raw.columns, 30)}."
        )
    return matches[0]


def _find_box_axes(numeric: ColumnArrays) -> dict[str, str]:
    """Find x, y and z under names that are otherwise alike, with ranges within a factor of 20."""
    families: dict[tuple[str, str], dict[str, str]] = {}
    for name in numeric:
        if match := re.fullmatch(AXIS_PATTERN, normalize_name(name)):
            families.setdefault((match[1], match[3]), {})[match[2]] = name
    for axes in (axes for axes in families.values() if len(axes) == 3):
        spans = [np.fmax.reduce(numeric[c]) - np.fmin.reduce(numeric[c]) for c in axes.values()]
        if np.max(spans) < 20 * np.min(spans):
            return axes
    return {}
