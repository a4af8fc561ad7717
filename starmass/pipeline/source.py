"""The first stage: from a source to its catalogue. Files are keyed by content."""

from contextlib import suppress

import pandas as pd

from starmass.catalog import Catalog, load_catalog
from starmass.catalog.columns.proposal import propose_roles
from starmass.catalog.sources.build import read_columns
from starmass.catalog.sources.definitions import check_definitions
from starmass.catalog.sources.join import JoinOptions
from starmass.catalog.sources.loading import extend_table, list_field_files, read_source
from starmass.errors import InputError
from starmass.runtime.hashing import hash_file
from starmass.runtime.store import StageResult, stage
from starmass.settings.model import Settings, expand_field_groups


def run_source_stage(settings: Settings) -> StageResult[Catalog]:
    """Return the whole catalogue as its source has it, before any tracing."""
    source_settings = settings.only("source")
    return _load_source(source_settings, hash_input_files(source_settings))


@stage
def _load_source(settings: Settings, digests: tuple) -> Catalog:
    options = {name: getattr(settings, name) for name in expand_field_groups("source")}
    return load_catalog(options.pop("catalog"), **options, defer_mass_error=True)


def preview_source(settings: Settings, row_count: int) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return a source's first rows and the candidates for each role, even if it will not load."""
    source_settings = settings.only("source")
    return _read_preview(source_settings, hash_input_files(source_settings), row_count).value


@stage
def _read_preview(settings: Settings, digests: tuple, row_count: int) -> tuple:
    raw, pinned = read_source(settings.catalog), dict[str, str]()
    with suppress(InputError):  # the page shows this error, and the file's own columns
        join = JoinOptions(
            settings.join_on, settings.join_radius, settings.join_duplicates, settings.join_names
        )
        definitions = check_definitions(settings.definitions)
        raw, pinned = extend_table(raw, "", vars(settings), settings.joins, join, definitions)
    raw, metadata, numeric = read_columns(raw, [])
    present = [
        (role, column)
        for role, column in (*pinned.items(), *settings.roles)
        if not column or column in raw
    ]
    return raw.head(row_count).copy(), propose_roles(raw, metadata, numeric, present)


def hash_input_files(settings: Settings) -> tuple[str, ...]:
    """Return the digests of all the files that these settings read."""
    files = settings.files().items()
    return tuple(hash_file(str(path)) for item in files for path in list_field_files(*item))
