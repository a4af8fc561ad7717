"""The denser slice of positions that filaments are traced on."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.columns.roles import (
    extract_column_metadata,
    get_position_role,
)
from starmass.catalog.columns.standardization import parse_role_column, standardize_values
from starmass.catalog.columns.values import extract_numeric_columns
from starmass.catalog.cosmology import DEFAULT_COSMOLOGY
from starmass.catalog.io.compression import strip_compression_suffix
from starmass.catalog.io.read import read_table
from starmass.catalog.model import Catalog
from starmass.catalog.schema import ROLES
from starmass.catalog.sources.build import build_catalog, hash_table
from starmass.errors import InputError

POSITION_COLUMNS = ("ra", "dec", "redshift")
NON_POSITION_ROLES = {role: "" for role in ROLES if role not in POSITION_COLUMNS}  # left unfilled


def load_positions(path: str | Path, like: Catalog | None = None) -> pd.DataFrame:
    """Read the positions to trace filaments on.

    Parameters
    ----------
    path : str or Path
    like : Catalog, optional
        Gives the cosmology, and its units to columns of the same name that state none. Otherwise
        such positions are in degrees.

    Returns
    -------
    DataFrame of shape (n, 2) or (n, 3)
        `ra`, `dec` and, if the file has it, `redshift`, without the rows that lack one.
    """
    raw, name = read_table(path), Path(path).name
    raw = apply_default_units(raw, {c: "deg" for c in raw if get_position_role(c)}, like)
    shared = {r: c for r, c in (like.roles if like else ()) if r in POSITION_COLUMNS and c in raw}
    roles, cosmology = (
        (NON_POSITION_ROLES | shared).items(),
        like.cosmology if like else DEFAULT_COSMOLOGY,
    )
    table = build_catalog(raw, name, roles=roles, cosmology=cosmology, require_mass=False).table
    if "ra" not in table or "dec" not in table:
        raise InputError(
            f"{name} needs columns named ra and dec; it has {format_truncated_list(raw.columns)}."
        )
    return table.filter(POSITION_COLUMNS).dropna(ignore_index=True)


def apply_default_units(
    raw: pd.DataFrame, units: dict[str, str], like: Catalog | None
) -> pd.DataFrame:
    """Give columns that state no unit the one that they have in a catalogue, or else `units`."""
    inherited = {dict(like.roles)[role]: unit for role, unit in like.units} if like else {}
    stated = {name: meta.unit for name, meta in extract_column_metadata(raw).items() if meta.unit}
    raw = raw.copy(deep=False)
    raw.attrs["units"] = units | inherited | stated
    return raw


def convert_positions_to_degrees(raw: pd.DataFrame) -> pd.DataFrame:
    """Give a table `ra` and `dec` in degrees, from whatever names and units it has for them."""
    columns = {role: name for name in reversed(raw.columns) if (role := get_position_role(name))}
    numeric = extract_numeric_columns(raw[list(columns.values())], [])
    column_metadata = extract_column_metadata(raw)
    angles = {}
    for role, name in columns.items():
        unit = column_metadata[name].unit if name in numeric else ""
        cells = parse_role_column(role, raw[name], numeric.get(name))
        angles[role] = standardize_values(role, cells, unit, DEFAULT_COSMOLOGY, [])
    return raw.drop(columns=list(columns.values())).assign(**angles)


def get_positions_path(path: Path) -> Path:
    """Return the path of a catalogue's positions file: slice.csv has slice.positions.csv."""
    base = Path(strip_compression_suffix(path.name))
    return path.with_name(f"{base.stem}.positions{path.name.removeprefix(base.stem)}")


def attach_positions(catalog: Catalog, path: Path) -> Catalog:
    """Attach the positions file next to `path`, if it covers the catalogue's redshifts."""
    positions_path = get_positions_path(path)
    if not positions_path.is_file():
        return catalog
    positions = load_positions(positions_path, catalog)
    if "redshift" in positions and "redshift" in catalog.table:
        z_range = positions["redshift"].min() - 0.005, positions["redshift"].max() + 0.005
        if not catalog.table["redshift"].dropna().between(*z_range).all():
            note = (
                f"{positions_path.name} was not used: it does not cover this catalogue's redshifts."
            )
            return replace(catalog, notes=(*catalog.notes, Note(note, "positions", "warning")))
    return replace(catalog, positions=positions, digest=hash_table(positions, catalog.digest))
