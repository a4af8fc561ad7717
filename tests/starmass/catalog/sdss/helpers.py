"""Queries and assertions shared by the SkyServer tests."""

import pandas as pd

from starmass.catalog import load_catalog
from starmass.catalog.sdss import Query, fetch

FULL_QUERY = Query((0.4, 0.41))
NARROW_QUERY = Query((0.401, 0.402))


def select_expected(survey, query=FULL_QUERY):
    return survey.table[survey.table["redshift"].between(*query.z_range)].set_index("id")


def fetch_catalog(query, path):
    fetch(query, path)
    return load_catalog(path)


def assert_same_galaxies(catalog, expected):
    table = catalog.table.set_index("id").drop(columns="instrument", errors="ignore")
    assert sorted(table.index) == sorted(expected.index)
    pd.testing.assert_frame_equal(table, expected.loc[table.index, table.columns], check_exact=True)


def build_row_fault(change):
    return lambda sql, body: None if "COUNT" in sql else change(body)
