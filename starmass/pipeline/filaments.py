"""The stages that give a cosmic web: tracing it on positions, or reading it from a file."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from debias import Note
from starmass.catalog import Catalog, load_positions, read_table
from starmass.catalog.columns.roles import extract_column_metadata
from starmass.catalog.columns.units import parse_unit
from starmass.catalog.cosmology import get_cosmology
from starmass.catalog.sources.positions import convert_positions_to_degrees
from starmass.errors import InputError
from starmass.runtime import progress
from starmass.runtime.hashing import hash_file
from starmass.runtime.store import StageResult, get_or_compute, stage
from starmass.settings.model import UNCHECKED_FRAME, Settings

if TYPE_CHECKING:  # features.web is slow to import, and most analyses never need it
    from features.web import CosmicWeb

SURVEY_POSITION_COLUMNS, CARTESIAN_COLUMNS = ["ra", "dec", "redshift"], ["x", "y", "z"]
SLICE_SETTINGS = ("slice_width", "slice_offset")
MIN_RESOLUTION = 0.0005  # in redshift: 150 km/s, below which peculiar velocities dominate
MAX_SKELETON_BYTES = 500_000_000
UNCHECKED_NOTE = Note(
    "These filaments were not checked against the galaxies, so they may be in another frame. Set "
    "their frame to auto to check them.",
    "filament-frame",
    "warning",
)
PERIODIC_SURVEY_MESSAGE = "The side of a periodic box is for galaxies with x, y and z, and no RA."


def is_box(table: pd.DataFrame) -> bool:
    """Return whether the positions are x, y and z, as in a simulation, with no RA and Dec."""
    return set(CARTESIAN_COLUMNS) <= set(table) and not {"ra", "dec"} <= set(table)


def get_position_columns(table: pd.DataFrame) -> list[str]:
    return CARTESIAN_COLUMNS if is_box(table) else [*table.filter(SURVEY_POSITION_COLUMNS)]


def resolve_box_size(catalog: Catalog, settings: Settings) -> Settings:
    """Return `settings` with `box_size` defaulting to the side that the catalogue's file states."""
    if settings.box_size is None and is_box(catalog.table):
        return replace(settings, box_size=catalog.raw.attrs.get("box_size"))
    return settings


def require_columns(catalog: Catalog, columns: list[str], purpose: str) -> None:
    """Raise `InputError` if the catalogue has neither `columns` nor x, y and z."""
    absent = [name for name in columns if name not in catalog.table]
    if absent and not is_box(catalog.table):
        raise InputError(
            f"{purpose} {', '.join(columns[:-1])} and {columns[-1]}, "
            f"and {catalog.name} has no {' or '.join(absent)}."
        )


def get_tracer_positions(
    catalog: Catalog, settings: Settings, excluded: np.ndarray | None = None
) -> pd.DataFrame:
    """Return the positions to trace on: `settings.positions`, `catalog.positions`, or its table's.

    The table's omit the rows of the mask `excluded`.
    """
    if path := settings.positions:
        key = [load_positions, path, hash_file(path), catalog.roles, catalog.units]
        return get_or_compute(
            [*key, catalog.cosmology], lambda: load_positions(path, catalog)
        ).value
    require_columns(catalog, SURVEY_POSITION_COLUMNS[:2], "Tracing filaments needs")
    if catalog.positions is not None:
        return catalog.positions
    table = catalog.table[get_position_columns(catalog.table)]
    return table if excluded is None else table[~excluded]


def resolve_geometry(table: pd.DataFrame, settings: Settings, cosmology: str) -> str:
    """Return "3d" or "slices" for tracing on these positions, with "auto" decided.

    A bandwidth, or a width or offset of the slices, selects slices. Otherwise the choice is that
    of `features.web.choose_geometry`.
    """
    if settings.geometry != "auto":
        return settings.geometry
    if is_box(table):
        return "3d"
    if "redshift" not in table or settings.changes().keys() & {"bandwidth", *SLICE_SETTINGS}:
        return "slices"
    return _choose_geometry(_stage_positions(table), cosmology).value


def find_redshift_exclusions(
    source: StageResult[Catalog], settings: Settings
) -> StageResult[tuple[np.ndarray, list]]:
    """Return the mask of the galaxies whose redshifts are too imprecise for the web, with notes."""
    return _find_exclusions(
        source, settings.only("rough_redshifts", "geometry", "bandwidth", *SLICE_SETTINGS)
    )


@stage
def _find_exclusions(catalog: Catalog, settings: Settings) -> tuple[np.ndarray, list]:
    from starmass.pipeline.redshifts import find_rough_redshifts

    def compute_resolution() -> float:
        from features.web.geometry import compute_redshift_resolution

        table = catalog.table
        if resolve_geometry(table, settings, catalog.cosmology) == "slices":
            return max(settings.slice_width / 3, MIN_RESOLUTION)
        cosmology = get_cosmology(catalog.cosmology)
        resolution = compute_redshift_resolution(
            table["ra"], table["dec"], table["redshift"], settings.bandwidth, cosmology
        )
        return max(resolution, MIN_RESOLUTION)

    return find_rough_redshifts(catalog, settings.rough_redshifts, compute_resolution)


def trace_positions(
    table: pd.DataFrame,
    settings: Settings,
    cosmology: str,
    seed_grid: tuple[float, ...] | None = None,
) -> CosmicWeb:
    """Trace the web on a table's positions, once for the same positions and settings."""
    if settings.box_size is not None and not is_box(table):
        raise InputError(PERIODIC_SURVEY_MESSAGE)
    if seed_grid and settings.geometry == "3d":
        raise InputError("A grid of seeds lies on the sky, so it needs the slices geometry.")
    if seed_grid or resolve_geometry(table, settings, cosmology) == "slices":
        if is_box(table):
            raise InputError("A box of x, y and z has no slices of redshift: use the 3d geometry.")
        settings = settings.only("bandwidth", "tracers", *SLICE_SETTINGS)
        return _trace_slices(_stage_positions(table), settings, cosmology, seed_grid).value
    if is_box(table):
        return _trace_box(
            _stage_positions(table), settings.bandwidth, settings.box_size, settings.tracers
        ).value
    if "redshift" not in table:
        raise InputError(
            "Tracing in three dimensions needs redshifts, and these positions have none. "
            "Name their column (--role redshift=COLUMN), or use the slices geometry."
        )
    return _trace_3d(_stage_positions(table), settings.bandwidth, cosmology, settings.tracers).value


def read_filaments(path: str, source: StageResult[Catalog], settings: Settings) -> CosmicWeb:
    """Read a table or a DisPerSE skeleton. One in 3-D is converted to the galaxies' frame."""
    from starmass.pipeline.frames import check_filaments, convert_filaments  # slow to import

    table, cosmology = source.value.table, source.value.cosmology
    is_survey, stated_frame = not is_box(table), settings.filament_frame
    if is_survey and settings.box_size is not None:
        raise InputError(PERIODIC_SURVEY_MESSAGE)
    is_stated = stated_frame not in ("auto", UNCHECKED_FRAME)
    has_unit = is_stated and bool(parse_unit(stated_frame, "Mpc", cosmology))

    def read_web(period: float | None) -> StageResult:
        file_settings = replace(settings.only("geometry", "slice_width"), box_size=period)
        return _read_web(path, hash_file(path), file_settings, cosmology, not has_unit)

    if stated_frame == UNCHECKED_FRAME:
        unchecked = read_web(settings.box_size).value
        notes = [UNCHECKED_NOTE] * (unchecked.geometry == "3d")
        return replace(unchecked, notes=(*unchecked.notes, *notes))
    web = read_web(None)
    if web.value.geometry != "3d" or (web.value.on_sky and not is_survey):
        if is_stated or settings.fingers_of_god == "compress":
            raise InputError(
                "filament_frame and fingers_of_god apply to filaments in three dimensions, and "
                "these lie on the sky. Set both to auto."
            )
        return web.value
    excluded = find_redshift_exclusions(source, settings).value[0]
    positions = _stage_positions(table.loc[~excluded, get_position_columns(table)])
    check = check_filaments(web, positions, is_survey, replace(settings, cosmology=cosmology))
    if settings.box_size:  # the side in the file's unit, for the links that cross a face
        web = read_web(settings.box_size / check.value.fit.frame.factor)
    frame_settings = settings.only("filament_frame", "fingers_of_god", "box_size")
    return convert_filaments(web, check, is_survey, frame_settings).value


def _stage_positions(table: pd.DataFrame) -> StageResult[np.ndarray]:
    columns = np.array([table[name] for name in get_position_columns(table)], dtype=float)
    return StageResult((columns.shape, hashlib.sha256(columns.data).digest()), columns)


@stage
def _choose_geometry(positions: np.ndarray, cosmology: str) -> str:
    from features.web import choose_geometry

    return choose_geometry(*positions, cosmology=get_cosmology(cosmology))


@stage
def _trace_slices(
    positions: np.ndarray, settings: Settings, cosmology: str, seed_grid: tuple | None
) -> CosmicWeb:
    from features.web import trace

    options = {name: getattr(settings, name) for name in ("bandwidth", "tracers", *SLICE_SETTINGS)}
    options |= {"seed_grid": seed_grid, "cosmology": get_cosmology(cosmology)}
    return trace(*positions, progress=progress.report_progress, **options)


@stage
def _trace_3d(
    positions: np.ndarray, bandwidth: float | None, cosmology: str, tracers: str
) -> CosmicWeb:
    from features.web import trace_3d

    return trace_3d(
        *positions, bandwidth=bandwidth, cosmology=get_cosmology(cosmology), tracers=tracers
    )


@stage
def _trace_box(
    positions: np.ndarray, bandwidth: float | None, period: float | None, tracers: str
) -> CosmicWeb:
    from features.web import trace_box

    return trace_box(*positions, bandwidth=bandwidth, period=period, tracers=tracers)


@stage
def _read_web(
    name: str, digest: str, settings: Settings, cosmology: str, convert_lengths: bool
) -> CosmicWeb:
    from features.web import from_disperse, from_table, is_disperse

    path, width = Path(name).expanduser(), settings.slice_width
    is_sliced = settings.geometry == "auto" and width != Settings.slice_width
    options: dict = {"geometry": "slices" if is_sliced else settings.geometry}
    options |= {"cosmology": get_cosmology(cosmology), "period": settings.box_size}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if not is_disperse(file.read(100)):
            raw = read_table(path)
            table = (
                _convert_units(raw, cosmology)
                if convert_lengths
                else convert_positions_to_degrees(raw)
            )
            return from_table(table, width, **options)
        if path.stat().st_size > MAX_SKELETON_BYTES:
            raise InputError(f"The skeleton is past the limit of {MAX_SKELETON_BYTES // 10**6} MB.")
        file.seek(0)
        return from_disperse(file, width, **options)


def _convert_units(raw: pd.DataFrame, cosmology: str) -> pd.DataFrame:
    """Convert angles to degrees, and columns with a stated unit of length to Mpc."""
    table = convert_positions_to_degrees(raw)
    for name, metadata in extract_column_metadata(raw).items():
        length = metadata.unit and parse_unit(metadata.unit, "Mpc", cosmology)
        if length and name in table and pd.api.types.is_numeric_dtype(table[name]):
            table[name] = table[name] * length[0]
    return table
