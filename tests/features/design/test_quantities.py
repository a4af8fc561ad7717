import numpy as np
import pandas as pd
import pytest

from tests.features.design.helpers import fit_feature_map, get_design_column, simulate_galaxies


def test_covariate_quantities_are_dereddened():
    table = simulate_galaxies()
    g, r = (table[f"modelMag_{band}"] - table[f"extinction_{band}"] for band in "gr")
    np.testing.assert_allclose(get_design_column(table, "g − r"), g - r, atol=1e-12)
    np.testing.assert_allclose(get_design_column(table, "dereddened modelMag_r"), r)


@pytest.mark.parametrize("unit", [1.0, 3.631e-6])
def test_covariate_quantities_convert_fluxes_to_colours(unit):
    source = simulate_galaxies()
    fluxes = {f"FLUX_{b.upper()}": 10 ** (9 - 0.4 * source[f"modelMag_{b}"]) * unit for b in "zgr"}
    table = pd.DataFrame(fluxes)
    assert fit_feature_map(table).kept == ("mag FLUX_R", "g − r", "r − z")
    colour = source["modelMag_g"] - source["modelMag_r"]
    np.testing.assert_allclose(get_design_column(table, "g − r"), colour, atol=0.02)
    table.loc[0, "FLUX_G"] *= -0.01
    assert np.isfinite(fit_feature_map(table).transform(table)).all()
