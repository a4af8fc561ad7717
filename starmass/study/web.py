"""The cosmic web of a catalogue, or of a file of positions alone."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN
from starmass.analysis import ReportSection, analysis
from starmass.catalog import Catalog
from starmass.errors import InputError
from starmass.formatting import format_rounded
from starmass.pipeline.filaments import (
    CARTESIAN_COLUMNS,
    SURVEY_POSITION_COLUMNS,
    get_position_columns,
    is_box,
    require_columns,
)
from starmass.pipeline.shuffles import draw_sky
from starmass.pipeline.source import run_source_stage
from starmass.pipeline.web import (
    NO_DISTANCES_MESSAGE,
    NO_WEB_NOTE,
    describe_origin,
    open_shuffler,
    open_web,
    resolve_distance_source,
    run_web_stage,
)
from starmass.result import Result
from starmass.runtime.store import StageResult, get_or_compute
from starmass.settings.model import Settings
from starmass.settings.options import Option

if TYPE_CHECKING:
    from features.geometry.volume import Volume
    from features.web import CosmicWeb
    from starmass.figures.skies import Sky

MAX_RESAMPLES = 200
RICH_GROUP_FRACTION, MAX_RICH_GROUPS, MIN_RICH_MEMBERS = 0.02, 200, 3
WEB_COLUMN_UNITS = {"ra": "deg", "dec": "deg", "bandwidth_deg": "deg"} | dict.fromkeys(
    ("x", "y", "z", "length", "bandwidth_mpc", "coverage_radius"), "Mpc"
)
RESAMPLES_OPTION = Option(
    "Resample the galaxies N times, for each filament's survival and significance.", "N"
)
SHUFFLED_SKY_OPTION = Option("Give the positions and distances on the first shuffled sky instead.")


def plot_catalog_web(settings: Settings, height: int = 620) -> Figure:
    """Draw a catalogue's galaxies by their distance, under its filaments if it has any.

    Parameters
    ----------
    settings : Settings
    height : int
        Pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A wedge or slab through a 3-D web, or else the fullest slice on the sky.
    """
    from starmass.figures.web import plot_default_view  # slow to import

    source = run_positions_stage(settings)
    catalog, table = source.value, run_web_stage(source, settings).value.table
    require_columns(catalog, SURVEY_POSITION_COLUMNS[:2], "A picture of the cosmic web needs")
    web = (
        open_web(source, settings) or build_mock_web(catalog) if FILAMENT_COLUMN in table else None
    )
    column = FILAMENT_COLUMN if FILAMENT_COLUMN in table else get_position_columns(table)[-1]
    figure = plot_default_view(table, web, table[column].rename(catalog.schema[column].title))
    return figure.update_layout(height=height)


def plot_web_result(result: Result) -> Figure:
    assert result.call and result.call.settings
    if dict(result.call.options).get("shuffled_sky"):
        from starmass.figures.web import plot_default_view  # slow to import

        table, web, _ = open_sky_pair(result.call.settings)[1]
        return plot_default_view(
            table, web, table[FILAMENT_COLUMN].rename("Distance to a filament (Mpc)")
        )
    return plot_catalog_web(result.call.settings, 440)


@analysis(
    "web",
    setting_names=("source", "web"),
    figure=plot_web_result,
    printed_columns=(),
    section=ReportSection(
        10,
        "The cosmic web",
        lambda study: (
            FILAMENT_COLUMN in study.table
            and resolve_distance_source(study.source.value, study.settings) != "catalog"
        ),
    ),
)
def describe_web(
    settings: Settings,
    resamples: Annotated[int, RESAMPLES_OPTION] = 0,
    shuffled_sky: Annotated[bool, SHUFFLED_SKY_OPTION] = False,
) -> Result:
    """Give each galaxy's distances to the cosmic web, and its filament.

    Parameters
    ----------
    settings : Settings
        The catalogue needs no masses.
    resamples : int
        Bootstrap samples, up to 200, for the `survival` of each filament, and at most as many
        scattered skies for its `significance`; 20 are enough.
    shuffled_sky : bool
        Give only the galaxies' positions and distances on the first shuffled sky of a traced web.

    Returns
    -------
    Result
        A row for each galaxy of the catalogue. Unless the distances are the catalogue's own, the
        table `summary` has what each slice or the whole volume holds, `filaments` has a row for
        each filament, and `points` has the points along them.
    """
    if not 0 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"The resamples must number from 0 to {MAX_RESAMPLES}, not {resamples}.")
    source = run_positions_stage(settings)
    web = open_web(source, settings)
    catalog = run_web_stage(source, settings).value
    if FILAMENT_COLUMN not in catalog.table:
        raise InputError(
            next((n for n in catalog.notes if n.code == "no-distances"), NO_DISTANCES_MESSAGE)
        )
    table = catalog.table.filter(
        ["id", *get_position_columns(catalog.table), *DISTANCE_COLUMNS, "filament_id"]
    )
    tables, sentence = {}, ""
    if shuffled_sky:
        is_traced = resolve_distance_source(source.value, settings) == "traced"
        if not is_traced or len(skies := open_sky_pair(settings)) < 2:
            raise InputError("There is no shuffled sky: no filaments are traced on one.")
        table = skies[1].table[table.columns.drop("filament_id")].reset_index(drop=True)
        sentence = "These are the galaxies on a sky whose groups have exchanged positions."
    elif web:
        filaments = web.filaments(resamples)
        if catalog.tracers and resamples:
            from features.web.significance import measure_significance

            shuffler = open_shuffler(source, settings).value
            filaments["significance"] = measure_significance(shuffler, resamples)
        tables = {"summary": web.summary(), "filaments": filaments, "points": web.to_table()}
        sentence = (
            f"{describe_origin(web)} There are {len(filaments):,} filaments, and the median galaxy "
            f"lies {format_rounded(table[FILAMENT_COLUMN].median())} Mpc from one."
        ) + f" {NO_WEB_NOTE}" * (not web.is_detected)
    units = catalog.schema.get_units(table) | WEB_COLUMN_UNITS
    counts = len(table), int(catalog.table[catalog.schema.outcome.name].isna().sum()), 0
    return Result(table, sentence, units, catalog.notes, {}, tables, *counts, catalog.simulated)


def open_sky_pair(settings: Settings) -> list[Sky]:
    """Return the real sky of a traced web, then the first shuffled sky unless it has no filament.

    Both have the catalogue's rows that have a distance. On the shuffled sky their positions and
    distances are new, and their other columns are unchanged.
    """
    from starmass.figures.skies import Sky  # slow to import

    source = run_positions_stage(settings)
    shuffler = open_shuffler(source, settings)

    def build_skies() -> list[Sky]:
        table, web = run_web_stage(source, settings).value.table, shuffler.value.web
        has_distance = table[FILAMENT_COLUMN].notna()
        pairs = [(table[has_distance], web)]
        if null_sky := draw_sky(shuffler.value, settings.seed, 0):
            moved = _move_galaxies(table, null_sky.positions, null_sky.distances, web)
            pairs.append((moved[has_distance], null_sky.web))
        volume = shuffler.value.volume
        sizes = [_count_members(rows, web, volume) for rows, _ in pairs]
        count = min(int(RICH_GROUP_FRACTION * len(sizes[0])) + 1, MAX_RICH_GROUPS)
        threshold = max(sizes[0].nlargest(count).min(), MIN_RICH_MEMBERS)
        return [Sky(*pair, n[n >= threshold]) for pair, n in zip(pairs, sizes, strict=True)]

    return get_or_compute([open_sky_pair, shuffler.key, settings.seed], build_skies).value


def _move_galaxies(
    table: pd.DataFrame, positions: np.ndarray, distances: np.ndarray, web: CosmicWeb
) -> pd.DataFrame:
    """Return `table` with the given comoving `positions` and `distances`, both (n, 3)."""
    from features.geometry.redshift import distance_to_redshift
    from features.geometry.sphere import to_ra_dec

    columns = dict(zip(DISTANCE_COLUMNS, distances.T, strict=True)) | {"filament_id": np.nan}
    if is_box(table):
        return table.assign(**columns, **dict(zip(CARTESIAN_COLUMNS, positions.T, strict=True)))
    ra, dec = to_ra_dec(positions)
    redshift = distance_to_redshift(np.linalg.norm(positions, axis=1), web.cosmology)
    return table.assign(**columns, ra=ra, dec=dec, redshift=redshift)


def _count_members(table: pd.DataFrame, web: CosmicWeb, volume: Volume) -> pd.Series:
    """Return each group's member count, under the row label of its most central galaxy."""
    from features.geometry.groups import compute_group_centres
    from features.geometry.haloes import find_haloes
    from features.geometry.volume import find_finite_rows, to_comoving_positions, wrap_positions

    if is_box(table):
        positions = table[CARTESIAN_COLUMNS].to_numpy(float)
    else:
        positions = to_comoving_positions(
            table["ra"], table["dec"], table["redshift"], web.cosmology
        )
    rows = find_finite_rows(positions)
    points = wrap_positions(positions[rows], volume.period)
    groups = find_haloes(points, volume.refit_density(points))
    offsets = np.linalg.norm(
        points - compute_group_centres(points, groups, volume.period)[groups], axis=1
    )
    centrals = pd.Series(offsets, table.index[rows]).groupby(groups).idxmin()
    return pd.Series(np.bincount(groups), centrals.to_numpy())


def run_positions_stage(settings: Settings) -> StageResult[Catalog]:
    """Return the source, or if its masses cannot be read, its galaxies without them."""
    try:
        return run_source_stage(settings)
    except InputError:
        roles = tuple((dict(settings.roles) | {"mass": ""}).items())
        result = run_source_stage(replace(settings, roles=roles))
        if not (is_box(table := result.value.table) or {"ra", "dec"} <= set(table)):
            raise
        return result


def build_mock_web(catalog: Catalog) -> CosmicWeb | None:
    """Return the filaments and knots that a mock survey's own distances refer to."""
    from features.web import from_table

    if catalog.truth is None:
        return None
    points = [catalog.truth.filaments.assign(knot=False), catalog.truth.knots.assign(knot=True)]
    return from_table(pd.concat(points, ignore_index=True))
