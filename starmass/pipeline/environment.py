"""The stage of each galaxy's density and group. It runs only when one of its columns is named."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from debias import Note
from features import FeatureError
from features.controls.matrix import has_positions
from starmass.catalog import Catalog
from starmass.catalog.columns.summary import require_redshift, require_spectroscopic_redshift
from starmass.catalog.cosmology import get_cosmology
from starmass.catalog.schema import ENVIRONMENT_LABELS
from starmass.errors import InputError
from starmass.pipeline.filaments import (
    SURVEY_POSITION_COLUMNS,
    find_redshift_exclusions,
    is_box,
    resolve_box_size,
)
from starmass.runtime.store import StageResult, stage
from starmass.settings.model import Settings

ENVIRONMENT_COLUMN_SETS = {
    "density": ("log_density_5", "log_density_20"),
    "clusters": ("dist_group", "group_richness"),
}
ENVIRONMENT_UNITS = {"log_density_5": "dex", "log_density_20": "dex", "dist_group": "Mpc"}
EXCLUSION_REASON = "a measure of the environment"
SUBSTITUTE_HINT = "A column of the catalogue's own can stand in: name it with --hold or --cut."


def expand_environment_keyword(table: pd.DataFrame, keyword: str) -> Sequence[str]:
    """Return the columns of "density" or "clusters", unless the table has one of that name."""
    return [keyword] if keyword in table else ENVIRONMENT_COLUMN_SETS.get(keyword, [keyword])


def add_environment_columns(
    source: StageResult[Catalog], catalog: Catalog, settings: Settings, expressions: Iterable[str]
) -> Catalog:
    """Add the environment's columns, if any of `expressions` names one that the catalogue lacks.

    They are measured on the whole `source`. Its columns of the same names take precedence.
    """
    names = [
        name for text in expressions for name in expand_environment_keyword(catalog.table, text)
    ]
    names = [text for text in names if text not in catalog.table]
    for name, definition in reversed(catalog.definitions):
        names += [definition] * (name not in catalog.table and any(name in text for text in names))
    absent = [name for name in ENVIRONMENT_LABELS if name not in catalog.table]
    if not any(name in text for name in absent for text in names):
        return catalog
    excluded = find_redshift_exclusions(source, settings)
    period = resolve_box_size(source.value, settings).box_size
    measured = _measure_environment(source, excluded, period, settings.tracers == "groups").value
    text = "Densities and groups are measured on the whole catalogue, before any cut."
    if supplied := [name for name in ENVIRONMENT_LABELS if name not in absent]:
        text += f" These are the catalogue's own: {', '.join(supplied)}."
    units = [(name, unit) for name, unit in ENVIRONMENT_UNITS.items() if name in absent]
    return replace(
        catalog,
        table=catalog.table.join(measured[absent]),
        schema=replace(catalog.schema, stated_units=(*catalog.schema.stated_units, *units)),
        left_out=catalog.left_out | dict.fromkeys(absent, EXCLUSION_REASON),
        notes=(
            *catalog.notes,
            *(n for n in excluded.value[1] if n not in catalog.notes),
            Note(text, "environment"),
        ),
    )


@stage
def _measure_environment(
    catalog: Catalog, excluded: tuple, period: float | None, merge_fragments: bool
) -> pd.DataFrame:
    from features.environment import box_environment, environment  # slow to import

    table = catalog.table
    try:
        if is_box(table):
            return box_environment(
                table["x"], table["y"], table["z"], period=period, merge_fragments=merge_fragments
            )
        if has_positions(table):
            require_redshift(catalog)
            require_spectroscopic_redshift(catalog)
        if absent := [name for name in SURVEY_POSITION_COLUMNS if name not in table]:
            raise FeatureError(f"{catalog.name} has no {' or '.join(absent)}.")
        cosmology = get_cosmology(catalog.cosmology)
        return environment(
            *(table[name].mask(excluded[0]) for name in SURVEY_POSITION_COLUMNS),
            cosmology=cosmology,
            merge_fragments=merge_fragments,
        )
    except FeatureError as error:
        raise InputError(
            f"Densities and groups cannot be measured. {error} {SUBSTITUTE_HINT}"
        ) from None
