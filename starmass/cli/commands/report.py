"""`starmass report`: both answers in one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from starmass.cli.options import add_settings_options
from starmass.cli.output import show_progress_bar
from starmass.settings.model import STUDY_GROUPS, Settings


@add_settings_options(
    *STUDY_GROUPS,
    "trend",
    "populations",
    "edges",
    "comparators",
    "galaxy",
    "scenarios",
    writes_table=False,
)
def report(
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .html file to write.")],
) -> None:
    """Write both answers, with figures, settings and citations, as one HTML file."""
    from starmass.export.report import write_report
    from starmass.pipeline.fit import open_study

    with show_progress_bar("Writing the report"):
        write_report(open_study(settings), out)
    print(f"Wrote {out}.")
