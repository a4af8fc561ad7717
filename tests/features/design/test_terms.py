import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

from tests.features.design.helpers import fit_feature_map, get_design_column, simulate_galaxies


@pytest.mark.parametrize(("degree", "knots"), [(1, 2), (1, 5), (2, 2), (3, 5), (5, 9)])
def test_spline_term_spans_splines_on_quantile_knots(degree, knots):
    x = np.random.default_rng(0).permutation(np.linspace(0, 1, 401) ** 1.5)
    table = pd.DataFrame({"x": x})
    design = np.column_stack(
        [np.ones(401), fit_feature_map(table, degree=degree, knots=knots).transform(table)]
    )
    knot_vector = np.pad(np.quantile(x, np.linspace(0, 1, knots)), degree, mode="edge")
    expected = BSpline.design_matrix(x, knot_vector, degree).toarray()
    assert design.shape == expected.shape
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, expected)[0], expected, atol=1e-9)


def test_spline_term_clips_outlier():
    table = simulate_galaxies()
    table.loc[0, "x"] = 1e9
    assert get_design_column(table, "x").max() < 6
    assert any("far from all the rest" in note for note in fit_feature_map(table).notes)
