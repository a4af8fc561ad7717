"""Each galaxy's density, group and distance to a rich group."""

from features.controls.matrix import DISTANCE_COLUMNS
from starmass.analysis import analysis
from starmass.catalog.schema import ENVIRONMENT_LABELS
from starmass.formatting import format_rounded
from starmass.pipeline.environment import add_environment_columns
from starmass.pipeline.sample import run_sample_stage
from starmass.pipeline.source import run_source_stage
from starmass.result import Result
from starmass.settings.model import Settings


@analysis("environment", setting_names=("source", "web", "sample"), printed_columns=())
def galaxy_environment(settings: Settings) -> Result:
    """Give every galaxy its local density, its group and its distance to a rich group.

    They are measured on the whole catalogue, and corrected for the survey's edge and for its fall
    in density with redshift. Any analysis can name these columns.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    Result
        A row for each galaxy of the sample: `id`, any distances to the web, `log_density_5` and
        `log_density_20` (log10 of 1 + δ), `group_id` (0 for a lone galaxy), `group_members`,
        `group_richness` and `dist_group`.
    """
    sample = run_sample_stage(source := run_source_stage(settings), settings).value
    catalog = add_environment_columns(source, sample.catalog, settings, ENVIRONMENT_LABELS)
    table = catalog.table.iloc[sample.rows]
    table = table[["id", *table.filter(DISTANCE_COLUMNS), *ENVIRONMENT_LABELS]]
    is_grouped, distance = table["group_members"] > 1, table["dist_group"]
    sentence = (
        f"{is_grouped.sum():,} of {len(table):,} galaxies ({is_grouped.mean():.0%}) are in "
        f"{table['group_id'][is_grouped].nunique():,} groups of two or more. "
    ) + (
        f"The median distance to a rich group is {format_rounded(distance.median())} Mpc."
        if distance.count()
        else "No group is rich."
    )
    return Result(
        table,
        sentence,
        catalog.schema.get_units(table),
        n=len(table),
        n_missing=int(sample.y.isna().sum()),
        simulated=catalog.simulated,
    ).add_notes([*sample.notes, *catalog.notes])
