"""The second stage: the cosmic web, and each galaxy's distances from it."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from debias import Note
from features import FeatureError
from starmass.catalog import Catalog, Question
from starmass.catalog.columns.summary import require_redshift, require_spectroscopic_redshift
from starmass.errors import InputError
from starmass.pipeline.filaments import (
    SLICE_SETTINGS,
    SURVEY_POSITION_COLUMNS,
    find_redshift_exclusions,
    get_position_columns,
    get_tracer_positions,
    is_box,
    read_filaments,
    require_columns,
    resolve_box_size,
    trace_positions,
)
from starmass.pipeline.shuffles import build_shuffler, choose_shuffle_count, declare_shuffles
from starmass.pipeline.source import hash_input_files, run_source_stage
from starmass.runtime.store import StageResult, get_or_compute
from starmass.settings.model import Settings

if TYPE_CHECKING:  # features.web is slow to import, and most analyses never need it
    from features.web import CosmicWeb
    from features.web.shuffling import SkyShuffler

MIN_MEDIAN_DISTANCE = 1e-3  # Mpc
NO_DISTANCES_MESSAGE = (
    "The filament test needs each galaxy's distance to a filament, and there is none."
)
REDSHIFT_DISTORTION_MESSAGE = (
    "Galaxies are placed by their redshifts as they are, so motions within groups stretch their "
    "distances and can hide a trend. If your filaments were traced with groups compressed, or in "
    "real space, add --fingers-of-god compress, or give the galaxies those redshifts too "
    "(--role redshift=COLUMN)."
)
NO_WEB_NOTE = Note(
    "These galaxies show no cosmic web: their groups are no more clustered than random points, so "
    "the few filaments found are likely to be chance.",
    "no-web",
    "warning",
)


class _Distances(NamedTuple):
    columns: dict[str, np.ndarray]
    notes: list[Note]
    question: Question | None = None
    tracers: str | None = None  # None unless the web was traced
    tracer_count: int = 0


def open_catalog(settings: Settings) -> Catalog:
    """Return the whole catalogue, with distances to the cosmic web where it can have them.

    Parameters
    ----------
    settings : Settings
        The source and the cosmic web. The cuts are not applied.

    Returns
    -------
    Catalog
    """
    return run_web_stage(run_source_stage(settings), settings).value


def run_web_stage(source: StageResult[Catalog], settings: Settings) -> StageResult[Catalog]:
    settings = resolve_box_size(source.value, settings)
    web_settings = settings.only("web")
    key = [
        _compute_distances,
        source.key,
        replace(web_settings, shuffles=None),
        hash_input_files(web_settings),
    ]
    result = get_or_compute(key, partial(_compute_distances, source, web_settings))
    catalog, distances = source.value, result.value
    catalog = replace(
        catalog,
        table=catalog.table.assign(**distances.columns),
        notes=(*catalog.notes, *distances.notes),
        tracers=distances.tracers or catalog.tracers,
        web_question=distances.question,
    )
    if distances.tracers and settings.shuffles != 0:
        count = settings.shuffles or choose_shuffle_count(distances.tracer_count)
        get_shuffler = partial(open_shuffler, source, web_settings)
        shuffles = declare_shuffles(result.key, get_shuffler, source.value.table, count, settings)
        catalog = replace(catalog, shuffles=shuffles)
    return StageResult(result.key, catalog)


def open_shuffler(source: StageResult[Catalog], settings: Settings) -> StageResult[SkyShuffler]:
    """Return the shuffler of a traced web and of the catalogue's galaxies that have a distance."""
    result = run_web_stage(source, settings)

    def create_shuffler() -> SkyShuffler:
        catalog, table, web = source.value, result.value.table, open_web(source, settings)
        assert web
        tracers = get_tracer_positions(
            catalog, settings, find_redshift_exclusions(source, settings).value[0]
        )
        galaxies = table[get_position_columns(table)].where(table["dist_filament"].notna(), axis=0)
        return build_shuffler(web, tracers, galaxies, catalog.cosmology)

    return get_or_compute([open_shuffler, result.key], create_shuffler)


def _compute_distances(source: StageResult[Catalog], settings: Settings) -> _Distances:
    catalog = source.value
    try:
        if not (web := open_web(source, settings)):
            return _Distances({}, [])
        excluded, notes = find_redshift_exclusions(source, settings).value
        columns, distance_notes = _measure_distances(catalog, web, excluded)
    except (InputError, FeatureError) as error:
        # Requested tracing must not fall back silently to the catalogue's distances.
        if settings.distances != "auto" or settings.positions or "dist_filament" in catalog.table:
            raise
        question = copy(error) if isinstance(error, Question) else None
        return _Distances({}, [Note(f"{NO_DISTANCES_MESSAGE} {error}", "no-distances")], question)
    distances = _Distances(columns, [*distance_notes, *notes])
    if resolve_distance_source(catalog, settings) != "traced":
        return distances
    kind = web.tracers.kind if web.tracers else "galaxies"
    return distances._replace(tracers=kind, tracer_count=int(web.summary()["galaxies"].sum()))


def resolve_distance_source(catalog: Catalog, settings: Settings) -> str:
    """Return "catalog", "traced" or the file of filaments, with "auto" decided.

    A catalogue's distances are used unless an option requests tracing. The slices geometry alone
    does not, since every analysis of version 1 has it.
    """
    if settings.distances != "auto":
        return settings.distances
    options = {"positions", "bandwidth", *SLICE_SETTINGS}
    is_requested = settings.geometry == "3d" or settings.changes().keys() & options
    return "catalog" if "dist_filament" in catalog.table and not is_requested else "traced"


def open_web(source: StageResult[Catalog], settings: Settings) -> CosmicWeb | None:
    """Trace or read the filaments of a source; None if its own distances are used."""
    catalog = source.value
    settings = resolve_box_size(catalog, settings)
    origin = resolve_distance_source(catalog, settings)
    if origin == "catalog":
        return None
    if {"ra", "dec"} <= set(catalog.table):
        require_redshift(catalog)
    require_columns(catalog, SURVEY_POSITION_COLUMNS, "Distances to filaments need")
    require_spectroscopic_redshift(catalog)
    if origin != "traced":
        return read_filaments(origin, source, settings)
    positions = get_tracer_positions(
        catalog, settings, find_redshift_exclusions(source, settings).value[0]
    )
    return trace_positions(positions, settings, catalog.cosmology)


def _measure_distances(
    catalog: Catalog, web: CosmicWeb, excluded: np.ndarray
) -> tuple[dict, list[Note]]:
    from features.web import SpatialWeb

    table, notes = catalog.table, [Note(describe_origin(web), "web-origin")]
    notes += [text if isinstance(text, Note) else Note(text, "web") for text in web.notes]
    notes += [NO_WEB_NOTE] * (not web.is_detected)
    columns = [table[name].mask(excluded) for name in get_position_columns(table)]
    if not is_box(table):
        distances = web.distances(*columns, ids=True)
    elif isinstance(web, SpatialWeb) and not web.on_sky:
        distances = web.box_distances(*columns, ids=True)
    else:
        raise InputError(f"{catalog.name} is a box, so its filaments need x, y and z as well.")
    distances = distances.dropna(axis=1, how="all")
    if "dist_filament" not in distances:
        reason = _describe_mismatch(table, web)
        raise InputError(f"No galaxy of {catalog.name} lies among the filaments: {reason}.")
    if distances["dist_filament"].median() < MIN_MEDIAN_DISTANCE:
        raise InputError(
            "Most galaxies lie exactly on the filaments, so that file seems to list galaxies. "
            "To trace filaments on them, give it as the positions (--positions)."
        )
    if outside_count := int((distances["dist_filament"].isna() & ~excluded).sum()):
        text = (
            f"{outside_count:,} of {len(table):,} galaxies have no distance to a filament: they "
            "lie outside the sky or the range of distance that the filaments cover."
        )
        notes.append(Note(text, "beyond-the-web", "warning"))
    if isinstance(web, SpatialWeb) and not (web.groups_compressed or is_box(table)):
        notes.append(Note(REDSHIFT_DISTORTION_MESSAGE, "web"))
    if supplied := [
        name for name in ("knot", "mode") if f"dist_{name}" in set(table) - set(distances)
    ]:
        notes.append(
            Note(f"Distances to {'s and '.join(supplied)}s are the catalogue's own.", "web")
        )
    return {name: distances[name].to_numpy() for name in distances}, notes


def describe_origin(web: CosmicWeb) -> str:
    """Return one sentence that states what the distances are measured to."""
    summary = web.summary()
    on_groups = " on the centres of groups" * ("groups" in summary)
    if "bandwidth_mpc" in summary:
        groups = (
            (on_groups or " with groups compressed")
            if "z_low" in summary
            else f" in the box{on_groups}"
        )
        return (
            f"Distances are to filaments traced in three dimensions{groups}, at a typical "
            f"bandwidth of {summary['bandwidth_mpc'][0]:.3g} Mpc."
        )
    if "bandwidth_deg" not in summary:
        geometry = "in three dimensions" if web.geometry == "3d" else "on the sky"
        return f"Distances are to the filaments of your file, {geometry}."
    widths = summary["bandwidth_deg"].agg(["min", "max"])
    span = " to ".join(dict.fromkeys(f"{width:.3g}°" for width in widths))
    slices = "one slice" if len(summary) == 1 else f"{len(summary)} slices"
    location = f"in {slices} of redshift{on_groups}"
    return f"Distances are to filaments traced {location}, at a bandwidth of {span}."


def _describe_mismatch(table: pd.DataFrame, web: CosmicWeb) -> str:
    summary = web.summary()
    if "z_low" not in summary:
        return "check that both cover the same region, with any x, y and z in comoving Mpc"
    return (
        f"it covers redshifts {table['redshift'].min():.4g} to {table['redshift'].max():.4g}, and "
        f"they cover redshifts {summary['z_low'].min():.4g} to {summary['z_high'].max():.4g}. "
        "Check the redshifts, and that both cover the same sky"
    )
