"""Conversion of positions, redshifts and distances to degrees, z and Mpc."""

import numpy as np
import pandas as pd

from debias.notes import Note
from features.design.bands import compute_nanmedian
from features.formatting import format_truncated_list
from starmass.catalog.columns.roles import ColumnMetadata
from starmass.catalog.columns.rows import build_invalid_values_note
from starmass.catalog.columns.units import parse_sexagesimal, parse_unit
from starmass.catalog.cosmology import get_cosmology
from starmass.catalog.question import Question
from starmass.catalog.schema import BOX_COLUMNS, ROLES
from starmass.errors import InputError

VALID_RANGES = {"ra": (-180.0, 360.0), "dec": (-90.0, 90.0), "redshift": (-0.01, 20.0)}
ANGLE_UNITS = {"deg": "degrees", "h": "hours", "rad": "radians"}
LENGTH_UNITS = {"kpc": "kpc", "kpc/h": "kpc/h", "Mpc": "Mpc", "Mpc/h": "Mpc/h"}
MAX_MEDIAN_DISTANCES = {"dist_filament": 100.0, "dist_knot": 300.0, "dist_mode": 300.0}  # Mpc
MAX_BOX_SIZE = 5000.0  # Mpc
MIN_ROWS = 20  # with fewer, the range is uninformative and no analysis is possible
OUTLIER_RATIO = 5.0


def parse_role_column(role: str, cells: pd.Series, values: np.ndarray | None) -> pd.Series:
    """Return a role's column as numbers, given its `values` if it holds plain ones."""
    if values is None and role in ("ra", "dec"):
        values = parse_sexagesimal(cells, role == "ra")
    if values is None:
        examples = format_truncated_list(cells.dropna().head(2).astype("str"))
        raise InputError(
            f"Column {cells.name} cannot be the {ROLES[role]}: it holds text or labels, such as "
            f"{examples}. Correct them, or give the "
            f"role another column or none, on the Data page or with --role {role}=COLUMN."
        )
    return pd.Series(values, index=cells.index, name=cells.name, copy=False)


def infer_unit(role: str, metadata: ColumnMetadata, values: np.ndarray) -> str:
    """Return the unit of a column that states none, or raise a `Question` if it is ambiguous.

    An RA that stays within 0 to 24 may be in hours, or in radians if under 2π. A distance may be in
    kpc if its median is over 100 to a filament, or 300 to a knot or a mode, and so may a box over
    5,000 across. A redshift whose median is over 8 must be named as a velocity, and is in km/s.
    """
    valid, column = values[~np.isnan(values)], metadata.name
    if role == "redshift":
        is_large = compute_nanmedian(valid[valid > 0]) > 8
        if (is_large and not metadata.is_velocity) or metadata.is_distance:
            choices = {"km/s": "a velocity in km/s"}
            choices |= {unit: f"a distance in {unit}" for unit in ("Mpc", "kpc")}
            text = f"{column} is no redshift as it stands. What is it?"
            raise Question(text, "units", role, choices)
        return "km/s" if is_large else ""
    if role == "ra" and len(valid) >= MIN_ROWS and valid.min() >= -np.pi and valid.max() <= 24:
        choices = {"h": "hours", "deg": "degrees"}
        choices |= {"rad": "radians"} if valid.max() <= 2 * np.pi else {}
        text = f"{column} runs only from {valid.min():.4g} to {valid.max():.4g}. What is its unit?"
        raise Question(text, "units", role, choices)
    if (
        role in MAX_MEDIAN_DISTANCES
        and (median := compute_nanmedian(np.unique(valid[:10_000]))) > MAX_MEDIAN_DISTANCES[role]
    ):
        text = f"The median of {column} is {median:,.0f}, too large for a {ROLES[role]} in Mpc."
        raise Question(f"{text} What is its unit?", "units", role, LENGTH_UNITS)
    if role in BOX_COLUMNS and valid.size and np.ptp(valid) > MAX_BOX_SIZE:
        text = f"{column} spans {np.ptp(valid):,.0f}, too much for a box in Mpc. What is its unit?"
        raise Question(text, "units", role, LENGTH_UNITS)
    return "deg" if role in VALID_RANGES else "Mpc"


def standardize_values(
    role: str, column: pd.Series, unit: str, cosmology: str, notes: list[Note]
) -> np.ndarray:
    """Convert a role's column to its standard unit, and replace invalid values by NaN.

    Those are a position off the sphere, a redshift of exactly 0 or outside −0.01 to 20, a negative
    distance, and distances over 5 times as large as all the rest. If over 30% are out of range,
    and are not one placeholder, the column is refused.

    Parameters
    ----------
    role : str
    column : Series of shape (n,)
        Numbers, under the column's name and indexed by the row of the file.
    unit : str
    cosmology : str
        Gives h, and the redshift of a distance.
    notes : list of Note
        Notes on discarded values are appended to it.

    Returns
    -------
    ndarray of shape (n,)
    """
    name, original = column.name, column.to_numpy()
    values = _convert_unit(role, original, str(name), unit, cosmology)
    low, high = VALID_RANGES.get(role, (-np.inf if role in BOX_COLUMNS else 0, np.inf))
    is_invalid = (values < low) | (values > high)
    if is_invalid.sum() > 0.3 * column.count() and (
        np.ptp(values[is_invalid]) or is_invalid.sum() == column.count()
    ):
        raise InputError(
            f"Column {name} cannot be the {ROLES[role]}: {is_invalid.sum():,} of its values, such "
            f"as {original[is_invalid][0]:g}, lie outside {low:g} to {high:g}."
        )
    if role == "redshift":
        is_invalid |= (values == 0) | (original == -1)
    elif role in MAX_MEDIAN_DISTANCES:
        is_invalid |= values > _find_outlier_threshold(values)
    if is_invalid.any():
        notes.append(build_invalid_values_note(column, column.index[is_invalid], ROLES[role]))
        values = np.where(is_invalid, np.nan, values)
    return values % 360 if role == "ra" else values


def _convert_unit(
    role: str, values: np.ndarray, name: str, unit: str, cosmology: str
) -> np.ndarray:
    target = {"ra": "deg", "dec": "deg", "redshift": "299792.458 km/s"}.get(role, "Mpc")
    if not unit or unit == target:
        return values
    if parsed := parse_unit(unit, target, cosmology):
        factor, scale = parsed
        linear = np.power(10 if scale == "log10" else np.e, values) if scale else values
        return linear if factor == 1 else linear * factor
    if role == "redshift" and (parsed := parse_unit(unit, "Mpc", cosmology)):
        grid = np.geomspace(1e-7, 20, 2000)
        distance = get_cosmology(cosmology).luminosity_distance(grid).value
        return np.interp(values * parsed[0], distance, grid, left=0)
    if role == "redshift":  # it has no unit, whatever the file says
        return values
    choices = ANGLE_UNITS if role in VALID_RANGES else LENGTH_UNITS
    text = f"{name} is said to be in {unit}, which is no unit of a {ROLES[role]}. What is its unit?"
    if role in MAX_MEDIAN_DISTANCES and parse_unit(unit, "deg", cosmology):
        raise InputError(f"{name} is an angle ({unit}), but a distance must be a length.")
    raise Question(text, "units", role, choices)


def _find_outlier_threshold(values: np.ndarray) -> float:
    """Return the value, in the upper half of the distinct ones, after which they jump fivefold."""
    distinct = np.unique(values[values > 0])
    upper = distinct[len(distinct) // 2 :]
    jumps = np.flatnonzero(upper[1:] > OUTLIER_RATIO * upper[:-1])
    return upper[jumps[0]] if jumps.size and len(distinct) >= MIN_ROWS else np.inf
