import numpy as np

from starmass.catalog import load_matching_catalog
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, build_from_columns


def test_compute_boss_indicator_uses_plate_only_for_firefly(tmp_path):
    plate = np.where(NOISE > 0, 4500, 1200)
    firefly = build_from_columns({"Chabrier_MILES_total_mass": 10**LOG_MASS, "plate": plate})
    np.testing.assert_array_equal(firefly.table["instrument"], NOISE > 0)
    assert "instrument" in firefly.covariates
    assert "instrument" not in build_from_columns({"logM": LOG_MASS, "plate": plate}).table
    stated = build_from_columns(
        {"logM": LOG_MASS, "instrument": np.where(NOISE > 0, "BOSS", "SDSS")}
    )
    np.testing.assert_array_equal(stated.table["instrument"], NOISE > 0)
    (tmp_path / "new.csv").write_text("name,plate\nx,300\n")
    assert load_matching_catalog(tmp_path / "new.csv", firefly).table["instrument"].tolist() == [0]
