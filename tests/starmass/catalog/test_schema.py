import pandas as pd
import pytest

from starmass.catalog import build_catalog
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, OTHER


def test_schema_gives_units_and_labels():
    table = pd.DataFrame({"logM": LOG_MASS, "Kmag": 15 + NOISE, "rmag": 18 + OTHER, "R50": OTHER})
    table.attrs["units"] = {"R50": "arcsec"}
    catalog = build_catalog(table, "a.csv")
    schema = catalog.schema
    assert [band.column for band in schema.bands] == ["rmag", "Kmag"]
    assert schema.magnitude_column == "rmag" and schema.outcome.title == "Stellar mass (log₁₀ M☉)"
    assert schema.get_units(["id", "Kmag", "R50"]) == {"Kmag": "mag", "R50": "arcsec"}
    assert [schema[name].title for name in ("redshift", "R50")] == ["Redshift", "R50 (arcsec)"]
    assert {note.code for note in catalog.notes} == {"ids"}
    with pytest.raises(InputError, match="Neither the id nor the mass"):
        catalog.predictors(["rmag", "logM"])
    table.loc[0, "rmag"] = 0
    assert catalog.table["rmag"][0] == 18 + OTHER[0]
