import numpy as np
import pytest

from features import FeatureSpec
from features.controls.matrix import compute_distance_modulus
from features.design.predictors import MassPredictors
from tests.features.design.helpers import simulate_galaxies


@pytest.mark.parametrize(("max_redshift", "is_deep"), [(0.3, True), (0.1001, False)])
def test_transform_starts_with_magnitude_modulus_and_colours(max_redshift, is_deep):
    bands = [f"modelMag_{band}" for band in "gri"]
    table = simulate_galaxies()[bands].assign(redshift=np.linspace(0.1, max_redshift, 400))
    predictors = MassPredictors.fit(table, FeatureSpec((*bands, "redshift")))
    g, r, i = table[bands].to_numpy().T
    modulus = compute_distance_modulus(table["redshift"])
    expected = np.column_stack([r - modulus, *[modulus] * is_deep, g - r, r - i])
    trusted = predictors.transform(table)[:, : predictors.trusted_count]
    np.testing.assert_allclose(trusted, expected, atol=1e-5)
