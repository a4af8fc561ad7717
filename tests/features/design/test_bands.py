import numpy as np
import pandas as pd
import pytest

from features.design.bands import find_bands
from tests.features.design.helpers import fit_feature_map, get_design_column, simulate_galaxies


@pytest.mark.parametrize("pattern", ["{}", "{}mag", "dered_{}", "petroMag_{}", "MAG_{}"])
def test_find_bands_recognises_usual_names(pattern):
    source = simulate_galaxies()
    table = pd.DataFrame({pattern.format(band): source[f"modelMag_{band}"] for band in "gri"})
    np.testing.assert_allclose(
        get_design_column(table, "r − i"), source["modelMag_r"] - source["modelMag_i"]
    )


def test_find_bands_sorts_by_wavelength():
    names = ["mag_F160W", "Ksmag", "nuvmag", "w1_mag", "mag_f814w", "Bmag", "e_Bmag", "z"]
    bands = find_bands({name: np.full(3, 0.1 if name in ("z", "e_Bmag") else 15) for name in names})
    actual = [band.name for band in bands if band.kind == "magnitude"]
    assert actual == ["nuv", "b", "f814w", "f160w", "ks", "w1"]


def test_find_bands_ignores_redshift_named_z():
    source = simulate_galaxies()
    table = pd.DataFrame({band: source[f"modelMag_{band}"] for band in "ugri"})
    kept = fit_feature_map(table.assign(z=source["d"] / 2)).kept
    assert {"u − g", "g − r", "r − i", "z"} <= set(kept)
    assert "i − z" not in kept
