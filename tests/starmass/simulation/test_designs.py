from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.preprocessing import PolynomialFeatures

from starmass.simulation import (
    Design,
)
from starmass.simulation.designs import BETA_SHAPES, COLUMN_TRANSFORMS, COVARIANCES, NOISES, QUERIES


def test_design_covariances_match_paper():
    d = 20
    lag = linalg.toeplitz(np.arange(d))
    expected = {
        "circulant": np.where(lag == 0, 1, 0.1 * ((lag <= 5) | (lag >= d - 5))),
        "toeplitz": 0.9**lag,
        "equicorrelated": np.where(lag == 0, 1, 0.8),
    }
    for name, covariance in expected.items():
        root = COVARIANCES[name](np.eye(d))
        np.testing.assert_allclose(root.T @ root, covariance, atol=1e-12)
    variances = np.linalg.svdvals(COVARIANCES["factors"](np.eye(d))) ** 2
    np.testing.assert_allclose(variances, [0.3 + 0.7 * d / 3] * 3 + [0.3] * (d - 3))


@pytest.mark.parametrize("columns", COLUMN_TRANSFORMS)
def test_design_columns_and_noises_have_unit_variance(columns):
    noises = tuple(set(NOISES) - {"t2"})
    sample, outcomes = Design(40_000, 12, columns=columns, noises=noises).draw(0, 0)
    np.testing.assert_allclose([sample.X.mean(), sample.X.var()], [0, 1], atol=0.02)
    for outcome in outcomes:
        noise = outcome.y - np.sqrt(5) * sample.X[:, :5].sum(axis=1)
        assert noise.var() == pytest.approx(1, abs=0.06)
        assert (np.corrcoef(noise**2, sample.X[:, 0] ** 2)[0, 1] > 0.1) == (
            outcome.noise == "varying"
        )


def test_design_missingness_and_targets_match_paper():
    design = Design(
        2000, 100, missingness="nonlinear", betas=tuple(BETA_SHAPES), queries=tuple(QUERIES)
    )
    sample, (sparse, dense, pseudo) = design.draw(0, 0)
    monomials = PolynomialFeatures(2, include_bias=False).fit_transform(sample.X[:, :8])
    np.testing.assert_allclose(sample.propensity, stats.norm.cdf(monomials.sum(axis=1) - 4))
    assert sample.observed.mean() == pytest.approx(sample.propensity.mean(), abs=0.02)
    mar = replace(design, missingness="mar").draw(0, 0)[0]
    np.testing.assert_allclose(mar.propensity, 1 / (1 + np.exp(-1 + mar.X[:, 6] - mar.X[:, 7])))
    np.testing.assert_allclose(sparse.truth / 5**0.5, [1, 1.75, 0, 137 / 60, 1.463611, 0.5], 1e-6)
    assert dense.truth[0] / dense.truth[2] == pytest.approx(10)
    assert pseudo.truth[3] == pytest.approx(5 * np.linalg.norm(1 / np.arange(1, 101)))
