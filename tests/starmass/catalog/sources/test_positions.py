import numpy as np
import pandas as pd
import pytest

from starmass.catalog import load_catalog, load_matching_catalog, load_positions
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, RA


def test_attach_positions_requires_redshift_coverage(tmp_path):
    (tmp_path / "a.csv").write_text("mass,z\n10.5,0.401\n11.5,0.402\n")
    (tmp_path / "a.positions.csv").write_text("RA,DEC,z\n1,2,0.4\n,3,0.4\n4,5,0.405\n")
    assert load_catalog(tmp_path / "a.csv").positions.to_numpy().tolist() == [
        [1, 2, 0.4],
        [4, 5, 0.405],
    ]
    (tmp_path / "a.positions.csv").write_text("RA,DEC,z\n1,2,0.6\n")
    stale = load_catalog(tmp_path / "a.csv")
    assert stale.positions is None and "was not used" in stale.notes[-1]
    with pytest.raises(InputError, match="needs columns named ra and dec"):
        load_positions(tmp_path / "a.csv")


def test_positions_and_matching_catalog_inherit_units(tmp_path):
    table = pd.DataFrame({"logM": LOG_MASS, "ra": RA / 15, "dec": NOISE})
    for name in ("a.csv", "a.positions.csv"):
        table.to_csv(tmp_path / name, index=False)
    catalog = load_catalog(tmp_path / "a.csv", units=[("ra", "h")])
    np.testing.assert_allclose(catalog.positions["ra"], RA)
    np.testing.assert_allclose(load_matching_catalog(tmp_path / "a.csv", catalog).table["ra"], RA)
