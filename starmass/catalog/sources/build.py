"""From a table as it was read to a catalogue."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from debias.notes import Note
from features.design.bands import find_bands
from starmass.catalog.columns.covariates import find_exclusion_reasons
from starmass.catalog.columns.ids import build_unique_ids
from starmass.catalog.columns.instrument import compute_boss_indicator
from starmass.catalog.columns.masses import (
    MASS_LIMIT_CHOICES,
    convert_to_log_mass,
    resolve_mass_limits,
)
from starmass.catalog.columns.plausibility import is_same_measurement
from starmass.catalog.columns.proposal import (
    build_missing_mass_error,
    propose_roles,
    resolve_role_candidates,
)
from starmass.catalog.columns.roles import (
    RENAMED_COLUMN_SUFFIX,
    ColumnMetadata,
    extract_column_metadata,
    get_position_role,
)
from starmass.catalog.columns.rows import drop_non_galaxy_rows
from starmass.catalog.columns.standardization import (
    infer_unit,
    parse_role_column,
    standardize_values,
)
from starmass.catalog.columns.units import LITTLE_H_PATTERN, merge_sexagesimal_columns
from starmass.catalog.columns.values import extract_numeric_columns
from starmass.catalog.cosmology import DEFAULT_COSMOLOGY, get_cosmology, parse_cosmology
from starmass.catalog.io.write import move_index_to_columns
from starmass.catalog.model import Catalog
from starmass.catalog.schema import (
    BOX_COLUMNS,
    DUPLICATE_REASONS,
    OUTCOME_COLUMN,
    ROLES,
    STANDARD_COLUMNS,
    Schema,
)
from starmass.errors import InputError, MissingMassError

SIMULATED_NOTE = Note("These galaxies are simulated.", "simulated")
MAX_UNCONSOLIDATED_COLUMNS = 60  # each is a block of its own, and pandas warns beyond 100 blocks
MAX_COPIED_CELLS = 20_000_000  # beyond this, the copy costs more than the fragments
Pairs = Iterable[tuple[str, str]]


def build_catalog(
    raw: pd.DataFrame,
    name: str,
    *,
    roles: Pairs = (),
    mass_scale: str | None = None,
    units: Pairs = (),
    limits: str | None = None,
    cosmology: str = DEFAULT_COSMOLOGY,
    require_mass: bool = True,
    defer_mass_error: bool = False,
) -> Catalog:
    """Give the columns of a table their roles and units, and choose the default covariates.

    The result depends on the arguments alone: no file is read.

    Parameters
    ----------
    raw : DataFrame of shape (n, k)
        One row for each galaxy. Its ``attrs`` may hold "units", "ucds" and "descriptions", each a
        dict by column.
    name : str
        The table's name in messages.
    roles : iterable of (str, str)
        (role, column) pairs that correct the proposal. An empty column says that there is none.
    mass_scale : {"linear", "log10", "ln"}, optional
        By default it is read from the unit, the name and the values.
    units : iterable of (str, str)
        (role, unit) pairs, such as ("mass", "1e10 Msun/h"). They overrule the table's own.
    limits : {"missing", "value"}, optional
        How to treat masses that are only limits, such as <9.5.
    cosmology : str
        One of astropy's, or H0 and Ωm as in "70,0.3". It gives h.
    require_mass : bool
        False for positions, and for new galaxies.
    defer_mass_error : bool
        With no mass column, keep the error as the catalogue's `mass_error` instead of raising it.

    Returns
    -------
    Catalog

    Raises
    ------
    Question
        If a role, a unit or the treatment of limits is ambiguous and would change the answer.
    """
    parse_cosmology(cosmology)
    if limits not in (None, *MASS_LIMIT_CHOICES):
        raise InputError(f"Limits count as {' or '.join(MASS_LIMIT_CHOICES)}, not as {limits!r}.")
    attrs, given = raw.attrs, dict(roles)
    notes = [n if isinstance(n, Note) else Note(n, "file") for n in attrs.get("notes", [])]
    raw, column_metadata, numeric = read_columns(raw, notes, keep_copies=not require_mass)
    if (flags := numeric.pop("simulated", np.zeros(1)) == 1).any():
        text = f"{flags.sum():,} of these galaxies are simulated."
        notes.insert(0, SIMULATED_NOTE if flags.all() else Note(text, SIMULATED_NOTE.code))
    chosen = resolve_role_candidates(
        propose_roles(raw, column_metadata, numeric, given.items()), name, require_mass
    )
    others = {c: values for c, values in numeric.items() if c not in chosen.values()}
    mass_error = None
    if "mass" not in chosen:
        unassigned = [column_metadata[c] for c in others]
        mass_error = build_missing_mass_error(name, unassigned, numeric, "mass" in given)
    column_metadata |= _apply_user_units(column_metadata, chosen, dict(units))

    stated_units = {c: column_metadata[c].unit for c in others if column_metadata[c].unit}
    bands = find_bands(others, [c for c in stated_units if stated_units[c] == "mag"])
    magnitudes = [band.column for band in bands if band.kind == "magnitude"]
    for column in (c for c in magnitudes if (others[c] == 0).any()):  # no galaxy is that bright
        others[column] = np.where(others[column] == 0, np.nan, others[column])

    log_mass, scale, role_units = np.full(len(raw), np.nan), None, {}
    if mass := chosen.get("mass", ""):
        masses = resolve_mass_limits(
            raw, parse_role_column("mass", raw[mass], numeric.get(mass)), limits, notes
        )
        if masses.count():
            magnitude_arrays = [others[c] for c in magnitudes]
            role_units["mass"] = column_metadata[mass].unit
            log_mass, scale = convert_to_log_mass(
                masses, column_metadata[mass], mass_scale, magnitude_arrays, cosmology, notes
            )
    if mass and np.isnan(log_mass).all():
        text = f"{name} has no stellar masses: every value in {mass} is missing."
        mass_error = MissingMassError(text)
    if mass_error and require_mass and not defer_mass_error:
        raise mass_error

    columns = {OUTCOME_COLUMN.name: log_mass}
    for role, column in chosen.items():
        if role == "plate":
            columns[role] = numeric[column] if column in numeric else _encode_labels(raw[column])
        elif role not in ("id", "mass"):
            cells = parse_role_column(role, raw[column], numeric.get(column))
            unit = column_metadata[column].unit if column in numeric else "deg"  # from sexagesimal
            role_units[role] = unit or infer_unit(role, column_metadata[column], cells.to_numpy())
            columns[role] = standardize_values(role, cells, role_units[role], cosmology, notes)
    if any(LITTLE_H_PATTERN.search(role_units[role]) for role in role_units.keys() - {"ra", "dec"}):
        h = get_cosmology(cosmology).h
        text = f"Units with h were converted with h = {h:.4g} ({cosmology})."
        notes.append(Note(text, "little-h"))
    is_boss = compute_boss_indicator(raw, columns.get("plate"), mass)
    if is_boss is not None and 0 < np.nanmean(is_boss) < 1:
        columns["instrument"] = is_boss

    left_out = _find_duplicate_columns(others, columns, column_metadata)
    remaining = {c: values for c, values in others.items() if c not in left_out}
    photometry = {band.column for band in bands if band.kind != "other"}
    left_out |= find_exclusion_reasons(
        remaining, column_metadata, photometry, log_mass, mass, columns.get("redshift")
    )
    # A column that did not get a standard role must not keep the standard name.
    names = {c: c + RENAMED_COLUMN_SUFFIX * (c in STANDARD_COLUMNS or c in columns) for c in others}
    ids = build_unique_ids(raw, chosen.get("id"), notes).array
    table = pd.DataFrame(
        {"id": ids} | columns | {names[c]: others[c] for c in names},
        copy=MAX_UNCONSOLIDATED_COLUMNS < len(others) < MAX_COPIED_CELLS / max(len(raw), 1),
    )
    raw = raw.reset_index(drop=True)
    raw.attrs = attrs
    return Catalog(
        name=name,
        table=table,
        raw=raw,
        schema=Schema(
            (*stated_units.items(), *((axis, "Mpc") for axis in BOX_COLUMNS if axis in chosen)),
            bands,
        ),
        covariates=(
            *(names[c] for c in names if c not in left_out),
            *(c for c in ("redshift", "instrument") if c in columns),
        ),
        left_out={names[c]: left_out[c] for c in names if c in left_out},
        roles=tuple(chosen.items()),
        mass_scale=scale,
        digest=hash_table(table, (chosen, given, stated_units, left_out)),
        units=tuple(role_units.items()),
        given=tuple(given),
        photometric="redshift" in chosen and column_metadata[chosen["redshift"]].is_photometric,
        cosmology=cosmology,
        simulated=bool(flags.any()),
        notes=tuple(notes),
        mass_error=mass_error,
    )


def read_columns(
    raw: pd.DataFrame, notes: list[Note], keep_copies: bool = False
) -> tuple[pd.DataFrame, dict[str, ColumnMetadata], dict[str, np.ndarray]]:
    """Return a table's galaxy rows, the metadata of each column, and the numeric columns."""
    raw = merge_sexagesimal_columns(move_index_to_columns(raw).rename(columns=str))
    column_metadata = extract_column_metadata(raw)
    raw.attrs = {}  # pandas copies them with every column
    raw = drop_non_galaxy_rows(raw, notes, keep_copies)
    return raw, column_metadata, extract_numeric_columns(raw, notes)


def _apply_user_units(
    column_metadata: dict[str, ColumnMetadata], chosen: dict[str, str], units: dict[str, str]
) -> dict[str, ColumnMetadata]:
    """Return the metadata with the user's `units`. Dec inherits RA's "rad"; y and z, x's unit."""
    if unknown := units.keys() - (ROLES.keys() - {"id", "plate"}):
        raise InputError(f"There is no role {unknown.pop()} that takes a unit.")
    units = {"dec": "rad"} | units if units.get("ra") == "rad" else units
    units = dict.fromkeys(BOX_COLUMNS, units.get("x", "")) | units
    return {
        c: replace(column_metadata[c], unit=units[r]) for r, c in chosen.items() if units.get(r)
    }


def _encode_labels(labels: pd.Series) -> np.ndarray:
    codes = pd.factorize(labels, sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _find_duplicate_columns(
    others: dict[str, np.ndarray],
    columns: dict[str, np.ndarray],
    column_metadata: dict[str, ColumnMetadata],
) -> dict[str, str]:
    reasons = {}
    for name, values in others.items():
        role = get_position_role(name)
        if (
            role
            and role in columns
            and (
                column_metadata[name].get_name_rank(role) == 0
                or is_same_measurement(role, columns[role], values)
            )
        ):
            reasons[name] = DUPLICATE_REASONS["position"]
        elif "redshift" in columns and is_same_measurement("redshift", columns["redshift"], values):
            reasons[name] = DUPLICATE_REASONS["redshift"]
    return reasons


def hash_table(table: pd.DataFrame, context: object) -> str:
    """Return the SHA-256 of every cell of a table of numbers and text, and of its context."""
    digest = hashlib.sha256(repr((list(table.columns), context)).encode())
    for _, column in table.items():
        values = np.ascontiguousarray(column.to_numpy())
        digest.update("\n".join(values).encode() if values.dtype == object else values.data)
    return digest.hexdigest()
