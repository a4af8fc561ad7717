"""The galaxies that pass the cuts."""

from collections.abc import Sequence
from typing import Annotated

from plotly.graph_objects import Figure

from features.controls.matrix import has_positions
from starmass.analysis import ReportSection, analysis
from starmass.catalog import Question
from starmass.figures.sky import plot_sky_map
from starmass.pipeline.sample import open_sample
from starmass.result import Result
from starmass.settings.model import Settings
from starmass.settings.options import Option


def plot_sample(result: Result) -> Figure:
    return plot_sky_map(result.table)


@analysis(
    "sample",
    setting_names=("source", "web", "sample"),
    figure=plot_sample,
    printed_columns=(),
    section=ReportSection(9, "The sample on the sky", lambda study: has_positions(study.table)),
)
def sample_summary(
    settings: Settings,
    columns: Annotated[Sequence[str], Option("Keep only this column.", "NAME", "--column")] = (),
) -> Result:
    """Count the galaxies that pass the cuts, and write them to a file.

    Parameters
    ----------
    settings : Settings
    columns : sequence of str
        By default all.

    Returns
    -------
    Result
        The sample's rows. The number `n_catalog` counts the galaxies before the cuts.
    """
    sample = open_sample(settings)
    catalog, n, n_missing = sample.catalog, len(sample.rows), int(sample.y.isna().sum())
    if isinstance(catalog.mass_error, Question) and not columns:  # a column may be the mass
        catalog.require_mass()
    table = sample.table[[*map(catalog.column, columns)]] if columns else sample.table
    n_catalog = len(catalog.table)
    masses = (
        "the catalogue has no stellar masses"
        if catalog.mass_error
        else f"{n_missing:,} of them have no mass"
    )
    sentence = f"{n:,} of {n_catalog:,} galaxies pass the cuts; {masses}."
    fields = (catalog.schema.get_units(table), sample.notes, {"n_catalog": n_catalog})
    return Result(table, sentence, *fields, n=n, n_missing=n_missing, simulated=catalog.simulated)
