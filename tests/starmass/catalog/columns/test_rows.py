import numpy as np
import pandas as pd
import pytest

from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, REDSHIFT, build_from_columns


def test_drop_non_galaxy_rows_drops_duplicates_and_keeps_row_numbers():
    table = pd.DataFrame({"ra": 1000 * REDSHIFT, "logMass": LOG_MASS, "x": NOISE})
    catalog = build_from_columns(pd.concat([table.head(3), table]))
    np.testing.assert_array_equal(catalog.table["log_mass"], LOG_MASS)
    assert catalog.table["id"].head(4).to_list() == ["1", "2", "3", "7"]
    assert catalog.raw.index.equals(catalog.table.index)
    assert catalog.notes[0].code == "repeated-rows" and "rows 4, 5, 6" in catalog.notes[0]


@pytest.mark.parametrize("footer", [["sum"], ["mean"], ["sum", "mean", "std"], ["zeros"] * 3])
def test_drop_non_galaxy_rows_drops_totals_and_padding(footer):
    table = pd.DataFrame({"logM": LOG_MASS, "z": REDSHIFT, "rmag": 18 + NOISE})
    rows = [
        table.iloc[0] * 0 if statistic == "zeros" else table.agg(statistic).round(4)
        for statistic in footer
    ]
    names = [*(f"G{k}" for k in range(200)), *["Gesamt"] * len(footer)]
    catalog = build_from_columns(pd.concat([table, pd.DataFrame(rows)]).assign(name=names))
    np.testing.assert_array_equal(catalog.table["log_mass"], LOG_MASS)
    assert "201" in catalog.notes[0]
