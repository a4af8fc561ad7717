import numpy as np
import pytest
from astropy.table import Table

from starmass.catalog import read_table


@pytest.mark.parametrize("row_count", [3, 40])
def test_read_table_unpacks_columnwise_table(tmp_path, row_count):
    names, masses = [f"g{k}" for k in range(row_count)], np.linspace(1, 2, row_count)
    masses[1], magnitudes = np.nan, np.arange(5.0 * row_count).reshape(-1, 5)
    columns = {"name": [names], "mstar": [masses], "mag": [magnitudes]}
    Table(columns, units={"mstar": "kg"}).write(tmp_path / "a.fits")
    table = read_table(tmp_path / "a.fits")
    assert table["name"].tolist() == names and table.attrs["units"] == {"mstar": "kg"}
    np.testing.assert_array_equal(table[["mstar", "mag_r"]].T, [masses, magnitudes[:, 2]])


def test_read_table_keeps_single_galaxy_with_vectors(tmp_path):
    columns = {"ra": [1.0], "dec": [2.0], "mag": np.ones((1, 5)), "spectrum": np.ones((1, 99))}
    Table(columns).write(tmp_path / "a.fits")
    assert read_table(tmp_path / "a.fits").shape == (1, 7)
