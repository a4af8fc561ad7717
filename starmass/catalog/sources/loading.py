"""From the name of a source to its catalogue."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from starmass.catalog.columns.instrument import compute_boss_indicator
from starmass.catalog.cosmology import DEFAULT_COSMOLOGY, parse_cosmology
from starmass.catalog.io.read import read_table
from starmass.catalog.io.subfind import list_chunk_paths
from starmass.catalog.model import Catalog
from starmass.catalog.schema import ROLES
from starmass.catalog.sources.build import build_catalog
from starmass.catalog.sources.definitions import (
    check_definitions,
    define_catalog_columns,
    define_source_columns,
)
from starmass.catalog.sources.join import MAX_JOINS, JoinOptions, join_table
from starmass.catalog.sources.mock import mock_survey
from starmass.catalog.sources.positions import (
    apply_default_units,
    attach_positions,
    get_positions_path,
)
from starmass.catalog.sources.source_table import SourceTable
from starmass.errors import InputError
from starmass.published import PAPER, PUBLISHED_CATALOGS
from starmass.runtime.files import get_readme_path, split_source

PINNED_ROLES = ("id", "ra", "dec", "redshift")  # the catalogue keeps its own, unless defined


def get_default_source() -> str:
    """Return "paper" once that catalogue is cached, and "demo" until then."""
    return "paper" if PAPER.is_cached() else "demo"


def load_catalog(
    source: str | Path,
    *,
    roles: Iterable[tuple[str, str]] = (),
    mass_scale: str | None = None,
    units: Iterable[tuple[str, str]] = (),
    limits: str | None = None,
    cosmology: str = DEFAULT_COSMOLOGY,
    joins: Iterable[str | Path] = (),
    join_on: str = "auto",
    join_radius: float = 1.0,
    join_duplicates: str | None = None,
    join_names: str | None = None,
    definitions: Iterable[tuple[str, str]] = (),
    demo_slope: float = -0.01,
    demo_trend: str = "linear",
    demo_seed: int = 0,
    require_mass: bool = True,
    defer_mass_error: bool = False,
) -> Catalog:
    """Load a built-in catalogue or a file.

    Parameters
    ----------
    source : str or Path
        "demo", "paper", "eco", or a table in any format that `read_table` reads.
    roles, mass_scale, units, limits, cosmology, require_mass, defer_mass_error
        As in `build_catalog`.
    joins : iterable of str or Path
        Up to 8 tables whose columns are added, by a shared id or else on the sky.
    join_on, join_radius, join_duplicates, join_names
        As in `Settings`.
    definitions : iterable of (str, str)
        (name, expression) pairs, which add columns after the joins.
    demo_slope : float
        The slope to plant in "demo", in dex/Mpc.

    Returns
    -------
    Catalog
        It depends on the arguments and on the content of its input files only.
    """
    options: dict[str, Any] = {"roles": tuple(dict(roles).items()), "mass_scale": mass_scale}
    options |= {"units": tuple(dict(units).items()), "limits": limits, "cosmology": cosmology}
    join_options = JoinOptions(join_on, join_radius, join_duplicates, join_names)
    expressions = check_definitions(definitions)
    if source == "demo":
        mock = mock_survey(slope=demo_slope, trend=demo_trend, seed=demo_seed)
        raw = extend_table(mock.raw, mock.name, options, joins, join_options, {})[0]
        return define_catalog_columns(_apply_demo_options(mock, raw, options), expressions)
    path = _resolve_path(source)
    published = next(
        (entry for entry in PUBLISHED_CATALOGS.values() if entry.matches_file(path)), None
    )
    raw = read_table(path)
    name = published.name if published else raw.attrs["provenance"].get("catalog", path.name)
    raw, pinned = extend_table(raw, name, options, joins, join_options, expressions)
    given = tuple(dict(options["roles"]))
    options["roles"] = (pinned | dict(options["roles"])).items()
    options |= {"require_mass": require_mass, "defer_mass_error": defer_mass_error}
    catalog = replace(build_catalog(raw, name, **options), given=given)
    catalog = define_catalog_columns(catalog, expressions)
    if published:  # its missing-value codes are documented, so drop the notes
        notes = tuple(note for note in catalog.notes if joins)
        return replace(catalog, published=published, notes=notes)
    return attach_positions(catalog, split_source(path)[0])


def extend_table(
    raw: pd.DataFrame,
    name: str,
    options: Mapping[str, Any],
    joins: Iterable[str | Path],
    join_options: JoinOptions,
    definitions: Mapping[str, str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return a table with its joined and defined columns, and the roles that these must not take.

    `options` has the "roles", "units" and "cosmology" of `build_catalog`.
    """
    if len(paths := [*joins]) > MAX_JOINS:
        raise InputError(f"At most {MAX_JOINS} tables can be joined, not {len(paths)}.")
    cosmology, pinned = options["cosmology"], dict[str, str]()
    for path in [*paths, *[None] * bool(definitions)]:
        roles = pinned | dict(options["roles"])
        table = SourceTable(raw, name, cosmology, roles, dict(options["units"]))
        candidates = table.candidates.items()
        pinned |= {role: c[0] for role, c in candidates if role in PINNED_ROLES and len(c) == 1}
        if path is None:
            raw = define_source_columns(table, definitions)
            pinned |= {role: role for role in PINNED_ROLES if role in definitions and role in raw}
        else:
            other = SourceTable(read_table(Path(path).expanduser()), Path(path).name, cosmology)
            raw = join_table(
                table, other, join_options.restrict_to(other) if paths[1:] else join_options
            )
    assigned = {column.lower() for _, column in options["roles"]}
    return raw, {role: column for role, column in pinned.items() if column.lower() not in assigned}


def _apply_demo_options(mock: Catalog, raw: pd.DataFrame, options: dict[str, Any]) -> Catalog:
    parse_cosmology(options["cosmology"])
    has_default_roles = set(options["roles"]) <= set(mock.roles) and not options["units"]
    if raw is mock.raw and has_default_roles and options["mass_scale"] in (None, mock.mass_scale):
        return replace(mock, cosmology=options["cosmology"])
    # With other roles or columns, `truth` no longer describes the table.
    rebuilt = build_catalog(raw, mock.name, **options)
    notes = (*mock.notes, *rebuilt.notes)
    return replace(rebuilt, simulated=True, positions=mock.positions, notes=notes)


def read_source(source: str) -> pd.DataFrame:
    """Return a source's table as it is, for a user who must choose its roles."""
    return mock_survey().raw if source == "demo" else read_table(_resolve_path(source))


def list_source_files(source: str | Path) -> list[Path]:
    """Return the input files of a catalogue, present or not. A built-in one has none."""
    if source == "demo" or source in PUBLISHED_CATALOGS:
        return []
    path, *companions = _list_table_files(source)
    return [path, get_positions_path(path), *companions]


def _list_table_files(source: str | Path) -> list[Path]:
    """Return a table's file, its ReadMe, and the other chunks of a Subfind catalogue."""
    path = split_source(source)[0]
    return [*dict.fromkeys([path, get_readme_path(path), *list_chunk_paths(path)])]


def list_field_files(field: str, source: str) -> list[Path]:
    """Return the input files, present or not, of one entry of `Settings.files`."""
    if field == "catalog":
        return list_source_files(source)
    return _list_table_files(source) if field.startswith("join") else [Path(source)]


def _resolve_path(source: str | Path) -> Path:
    if source in PUBLISHED_CATALOGS:
        return PUBLISHED_CATALOGS[str(source)].fetch_file()
    return Path(source).expanduser()


def load_matching_catalog(path: str | Path, model: Catalog) -> Catalog:
    """Load new galaxies, which need no masses, with the roles that `model` gave its columns."""
    raw = read_table(path)
    # Spreadsheets and databases change the case of names.
    spelling = {name.lower(): name for name in model.raw.columns if name not in raw}
    renamed = {n: spelling.pop(n.lower(), n) for n in raw.columns if n not in model.raw}
    raw = raw.rename(columns=renamed)
    definitions = {name: text for name, text in model.definitions if name not in raw}
    if definitions:
        roles = {role: column for role, column in model.roles if role in PINNED_ROLES}
        table = SourceTable(raw, Path(path).name, model.cosmology, roles, dict(model.units))
        raw = define_source_columns(table, definitions)
    roles = {role: column for role, column in model.roles if column in raw}
    unfilled = {role: "" for role in ROLES if role != "id" and role not in dict(model.roles)}
    catalog = build_catalog(
        apply_default_units(raw, {}, model),
        Path(path).name,
        roles=(unfilled | roles).items(),
        mass_scale=model.mass_scale if "mass" in roles else None,
        limits="missing",
        cosmology=model.cosmology,
        require_mass=False,
    )
    with suppress(InputError):  # the caller reports a covariate that these galaxies lack
        catalog = define_catalog_columns(catalog, definitions)
    if "instrument" not in model.table or "instrument" in catalog.table:
        return catalog
    plate = catalog.table["plate"].to_numpy() if "plate" in catalog.table else None
    is_boss = compute_boss_indicator(catalog.raw, plate, dict(model.roles)["mass"])
    instrument = model.table["instrument"].mode()[0] if is_boss is None else is_boss
    return replace(catalog, table=catalog.table.assign(instrument=instrument))
