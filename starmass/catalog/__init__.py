"""Where galaxies come from: the mock survey, published catalogues, files and SDSS."""

from starmass.cache import get_cache_directory
from starmass.catalog.io.read import read_table
from starmass.catalog.io.write import check_output, serialize_table, write_table
from starmass.catalog.model import Catalog, Truth
from starmass.catalog.question import Question
from starmass.catalog.schema import ROLES
from starmass.catalog.sources.build import build_catalog
from starmass.catalog.sources.loading import (
    get_default_source,
    list_source_files,
    load_catalog,
    load_matching_catalog,
)
from starmass.catalog.sources.mock import mock_survey
from starmass.catalog.sources.positions import load_positions
from starmass.published import PUBLISHED_CATALOGS
