import pickle

import numpy as np
import pandas as pd
import pytest

from features import FeatureError
from tests.features.design.helpers import fit_feature_map, get_design_column, simulate_galaxies


@pytest.mark.parametrize("names", [("Bmag", "Vmag", "Kmag"), ("J", "H", "Ks"), ("g", "r", "w1")])
def test_fit_never_prunes_colours(names):
    bands = simulate_galaxies()[["modelMag_g", "modelMag_r", "modelMag_i"]].set_axis(names, axis=1)
    X = fit_feature_map(bands, knots=0).transform(bands)
    assert X.shape[1] == np.linalg.matrix_rank(np.hstack([X, bands]), tol=1e-8) == 3


def test_transform_is_continuous_at_ra_zero():
    table = simulate_galaxies()
    pair = table.iloc[[0, 0]].assign(ra=[359.9999, 0.0001])
    np.testing.assert_allclose(*fit_feature_map(table).transform(pair), atol=1e-5)


def test_fit_prunes_near_duplicates_but_not_linear_columns():
    table = simulate_galaxies()
    table["like_x"], table["like_d"] = table["x"] + table["d"] / 10, table["d"] + table["x"] / 100
    features = fit_feature_map(table)
    assert features.pruned["like_x"] == "x"
    assert features.pruned["like_d"] == "d"
    assert {"like_x", "like_d"} <= set(fit_feature_map(table, prune=1).kept)
    np.testing.assert_array_equal(get_design_column(table, "d", prune=0.01), table["d"])


def test_out_of_range_flags_clipped_values():
    table = simulate_galaxies()
    features = fit_feature_map(table)
    new = table.iloc[[0, 0]].assign(x=[50, table["x"].max()])
    assert features.out_of_range(new)["x"].tolist() == [True, False]
    np.testing.assert_array_equal(*features.transform(new))


def test_fit_imputes_and_flags_missing_covariates():
    table = simulate_galaxies()
    table.loc[:19, "x"], table.loc[20, "x"] = np.nan, np.inf
    assert get_design_column(table, "x missing").sum() == 21
    assert get_design_column(table, "x")[0] == pytest.approx(table["x"][21:].median(), abs=0.02)
    assert "21 of 400" in fit_feature_map(table).notes[0]


def test_fit_is_invariant_to_units_and_row_order():
    table = simulate_galaxies()
    design = fit_feature_map(table).transform(table)
    other = table.assign(size=table["size"] * 1e6).iloc[::-1]
    np.testing.assert_allclose(fit_feature_map(other).transform(other)[::-1], design, atol=1e-9)


def test_transform_is_row_wise_and_survives_pickling():
    table = simulate_galaxies(7000)
    features = fit_feature_map(table)
    alone = pickle.loads(pickle.dumps(features)).transform(table.iloc[[6500]])
    np.testing.assert_array_equal(alone[0], features.transform(table)[6500])
    assert features.transform(table.iloc[:0]).shape == (0, len(features.names))


@pytest.mark.parametrize("seed", range(40))
def test_transform_gives_finite_varying_columns_for_degenerate_input(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([3, 12, 60, 500])
    table = pd.DataFrame(
        {
            "plain": rng.normal(size=n),
            "binary": rng.random(n) < 0.1,
            "counts": rng.poisson(rng.choice([0.2, 3, 30]), n),
            "tied": np.where(rng.random(n) < rng.random(), 0, rng.normal(size=n)),
            "flux": rng.standard_cauchy(n) * 10.0 ** rng.integers(-30, 30),
            "missing": np.where(rng.random(n) < rng.random(), np.nan, rng.normal(size=n)),
            "offset": 1e9 + rng.normal(size=n),
            "constant": 1.0,
        }
    )
    features = fit_feature_map(
        table, degree=int(rng.integers(1, 6)), knots=int(rng.integers(0, 12))
    )
    design = features.transform(table)
    assert np.isfinite(design).all()
    assert (np.ptp(design, axis=0) > 0).all()
    assert len(set(features.names)) == design.shape[1]
    assert "constant" in features.notes[-1]


def test_feature_map_rejects_invalid_input():
    table = simulate_galaxies()
    with pytest.raises(FeatureError, match="no column x"):
        fit_feature_map(table).transform(table.drop(columns="x"))
    with pytest.raises(FeatureError, match="name is not numeric"):
        fit_feature_map(table.assign(name="M31"))
    with pytest.raises(FeatureError, match="No covariate varies"):
        fit_feature_map(pd.DataFrame({"x": np.ones(9)}))
    with pytest.raises(FeatureError, match="d has no slope"):
        fit_feature_map(table.assign(d=1.0)).index("d")
    for option in ({"degree": 0}, {"knots": 51}, {"prune": 0}):
        with pytest.raises(FeatureError, match="must be"):
            fit_feature_map(table, **option)
