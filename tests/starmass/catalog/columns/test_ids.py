import numpy as np
import pytest

from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, build_from_columns


@pytest.mark.parametrize(
    ("ids", "expected", "note"),
    [
        (["a", "b", "a", "c"], ["a", "b", "a#2", "c"], "repeat an earlier id"),
        (["a", None, "b", "c"], ["a", "row 2", "b", "c"], "have no id"),
        ([1.23e18, 1.24e18, 1.25e18, 1.26e18], ["1", "2", "3", "4"], "were rounded"),
    ],
)
def test_build_unique_ids_keeps_rows_with_invalid_ids(ids, expected, note):
    catalog = build_from_columns({"id": ids, "mass": LOG_MASS[:4]})
    assert catalog.table["id"].tolist() == expected and note in catalog.notes[0]


@pytest.mark.parametrize("name", ["SURVEYID", "SURVEYNO", "PGC", "cat_nr", "idgal"])
def test_select_id_column_prefers_unique_survey_number(name):
    numbers = np.random.default_rng(1).permutation(90_000)[:200]
    matched = np.where(NOISE > 1.5, -99, numbers + 500_000)
    catalog = build_from_columns(
        {name: numbers, "logM": LOG_MASS, "match_id": matched, "rmag": 18 + NOISE}
    )
    assert catalog.table["id"].tolist() == [str(number) for number in numbers]
    assert catalog.covariates == ("rmag",)
