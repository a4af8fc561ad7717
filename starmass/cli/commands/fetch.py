"""`starmass fetch`: pull a catalogue from SDSS."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from starmass.cli.output import print_notes, show_progress_bar
from starmass.errors import InputError
from starmass.runtime.progress import report_progress

Range = tuple[float, float]
MASSES_HELP = (
    "The mass catalogue: firefly-miles, firefly-elodie, portsmouth[-starforming], "
    "wisconsin[-m11], granada[-wide][-no-dust] or mpa-jhu."
)


def _build_range(help_text: str) -> Any:
    return typer.Option(metavar="A B", help=help_text)


def fetch(
    z_range: Annotated[Range, _build_range("Pull redshifts from A to B.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The table to write.")] = None,
    release: Annotated[int, typer.Option(metavar="N", help="The data release, 16 to 19.")] = 16,
    masses: Annotated[str, typer.Option(metavar="NAME", help=MASSES_HELP)] = "firefly-miles",
    ra_range: Annotated[Range, _build_range("In degrees; 350 10 runs through RA = 0.")] = (0, 360),
    dec_range: Annotated[Range, _build_range("In degrees.")] = (-90, 90),
    secure: Annotated[bool, typer.Option("--secure-redshifts", help="No zWarning.")] = False,
    count: Annotated[bool, typer.Option("--count", help="Stop after the SQL and count.")] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ignore a cached pull.")] = False,
) -> None:
    """Pull galaxies from SDSS, with the denser slice of positions that tracing needs."""
    from debias.notes import Note
    from starmass.catalog import check_output, sdss
    from starmass.catalog.sources.positions import get_positions_path

    query = sdss.Query(z_range, release, masses, ra_range, dec_range, secure)
    if out is None and not count:
        raise InputError("Give --out FILE to pull the galaxies, or --count to count them.")
    if out is not None:
        check_output(out)
        check_output(get_positions_path(out))
    print(f"{query.galaxies}\n", file=sys.stderr)
    if caveat := sdss.MASS_CATALOGS[masses].caveat:
        print_notes([Note(caveat, "mass_catalog")])
    galaxy_count = sdss.count_galaxies(query, refresh=refresh)
    print(
        f"DR{release} has {galaxy_count:,} such galaxies.", file=sys.stdout if count else sys.stderr
    )
    if out is None or count:
        return

    with show_progress_bar("Pulling from SDSS"):
        galaxies, positions = sdss.fetch(query, out, report_progress)
    missing_count = galaxies[sdss.MASS_CATALOGS[masses].alias].isna().sum()
    if missing_count == len(galaxies):
        text = f"{masses} has no mass for any of these galaxies. Try other --masses."
        print_notes([Note(text, "no_masses", "warning")])
    print(f"Wrote {len(galaxies):,} galaxies, {missing_count:,} without a mass, to {out}.")
    print(f"They are {query.provenance['catalog']}.")
    print(
        f"Wrote {len(positions):,} positions to {get_positions_path(out)}; keep the two together."
    )
