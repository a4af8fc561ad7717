import re
from dataclasses import replace

import pytest

from starmass.catalog.sdss import MASS_CATALOGS, Query
from starmass.errors import InputError
from tests.starmass.catalog.sdss.helpers import NARROW_QUERY


def test_query_positions_cover_all_ra_near_pole():
    assert "s.ra BETWEEN" not in str(Query((0.1, 0.2), 16, "mpa-jhu", (0, 20), (80, 88)).positions)


def test_query_names_are_unique():
    changes = [{}, {"z_range": (0.401, 0.4020001)}, {"release": 17}, {"secure_redshifts": True}]
    changes += [{"ra_range": (1, 360)}, {"ra_range": (360, 1)}, {"dec_range": (-90, 89)}]
    changes += [{"masses": name} for name in MASS_CATALOGS if name != NARROW_QUERY.masses]
    queries = [replace(NARROW_QUERY, **change) for change in changes]
    assert len({q.provenance["catalog"] for q in queries}) == len({q.stem for q in queries}) == 17


@pytest.mark.parametrize(
    "fields",
    [
        {"z_range": (0.5, 0.4)},
        {"z_range": (0.1, float("nan"))},
        {"release": 7},
        {"masses": "other"},
        {"ra_range": (10, 10)},
        {"dec_range": (0, 95)},
    ],
)
def test_query_rejects_invalid_fields(fields):
    with pytest.raises(InputError):
        Query(**{"z_range": (0.1, 0.2)} | fields)


def test_query_columns_exist_in_real_schema(shared_data):
    schema = (shared_data / "skyserver" / "SpecObjAll_dr12.json").read_text()
    query = Query((0.1, 0.2), secure_redshifts=True)
    used = set(re.findall(r"\bs\.(\w+)", str(query.galaxies)))
    assert len(used) > 20
    assert [name for name in used if f'"{name}"' not in schema] == []
