"""`starmass filaments`: trace the cosmic web on a table of positions."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from starmass.cli.options import JsonOption, add_settings_options
from starmass.cli.output import print_json, print_notes, print_table, show_progress_bar
from starmass.errors import InputError
from starmass.settings.model import BUILT_IN_CATALOGS, Settings

TABLE_SETTINGS = (
    *("roles", "units", "cosmology", "definitions", "joins"),
    *("join_on", "join_radius", "join_duplicates", "join_names"),
)
SEED_GRID_HELP = (
    "Follow the published recipe: seed from a 1° grid over this box, and write where each seed "
    "ends. Default: whole ridges, evenly sampled, within the footprint."
)


@add_settings_options(
    *TABLE_SETTINGS,
    "geometry",
    "tracers",
    "rough_redshifts",
    "box_size",
    "bandwidth",
    "slice_width",
    "slice_offset",
    "z_range",
)
def filaments(
    settings: Settings,
    positions: Annotated[
        str, typer.Argument(help="A table of RA, Dec and any redshift, or of x, y, z; or demo.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the ridge points here.")],
    modes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the density modes here.")
    ] = None,
    list_path: Annotated[
        Path | None,
        typer.Option(
            "--list",
            metavar="FILE",
            help="Write each filament's length, survival and significance.",
        ),
    ] = None,
    seed_grid: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="RA RA DEC DEC", help=SEED_GRID_HELP),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Trace filaments, knots and modes, in three dimensions or in slices of redshift."""
    import pandas as pd

    from features.web.significance import measure_significance
    from starmass.catalog import load_catalog, write_table
    from starmass.catalog.columns.summary import require_spectroscopic_redshift
    from starmass.catalog.sources.build import SIMULATED_NOTE
    from starmass.catalog.sources.positions import NON_POSITION_ROLES
    from starmass.export.tables import add_simulated_column
    from starmass.pipeline.filaments import (
        CARTESIAN_COLUMNS,
        find_redshift_exclusions,
        get_tracer_positions,
        resolve_box_size,
        trace_positions,
    )
    from starmass.pipeline.shuffles import build_shuffler
    from starmass.pipeline.web import NO_WEB_NOTE
    from starmass.runtime.store import StageResult
    from starmass.study.web import WEB_COLUMN_UNITS

    unused_roles = {
        role: ""
        for role in NON_POSITION_ROLES
        if role not in CARTESIAN_COLUMNS and positions not in BUILT_IN_CATALOGS
    }
    roles = unused_roles | dict(settings.roles)
    catalog = load_catalog(
        positions,
        roles=roles.items(),
        require_mass=False,
        **{name: getattr(settings, name) for name in TABLE_SETTINGS if name != "roles"},
    )
    require_spectroscopic_redshift(catalog)
    settings = resolve_box_size(catalog, settings)
    excluded, notes = find_redshift_exclusions(StageResult(None, catalog), settings).value
    table = get_tracer_positions(catalog, settings, excluded)
    if settings.z_range:
        if "redshift" not in table:
            raise InputError(f"--z-range needs a redshift, and {catalog.name} has none.")
        table = table[table["redshift"].between(*settings.z_range)]
        if table.empty:
            raise InputError(f"No redshift of {catalog.name} lies in the range of --z-range.")
    with show_progress_bar("Tracing"):
        web = trace_positions(table, settings, catalog.cosmology, seed_grid)
    notes = [
        *[SIMULATED_NOTE] * catalog.simulated,
        *web.notes,
        *notes,
        *[NO_WEB_NOTE] * (not web.is_detected),
    ]

    def list_filaments() -> pd.DataFrame:
        shuffler = build_shuffler(web, table, None, catalog.cosmology)
        return web.filaments().assign(significance=measure_significance(shuffler))

    outputs = (
        (out, web.to_table),
        (modes, partial(web.to_table, "modes")),
        (list_path, list_filaments),
    )
    for path, build_table in outputs:
        if path:
            write_table(
                add_simulated_column(build_table(), catalog.simulated), path, WEB_COLUMN_UNITS
            )
    if as_json:
        print_json(web.summary(), n=len(table), notes=notes)
    else:
        print_notes(notes)
        print_table(web.summary())
