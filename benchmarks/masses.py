"""Prediction intervals on real galaxies, beside a calibrated quantile forest and MAPIE.

    python -m benchmarks.masses resolve_ugriz.csv

The first sample is the paper's, tested on its 743 new galaxies. Each further catalogue has 30% of
its masses hidden at random. The peers get the same physical predictors as starmass. They need
`quantile-forest` and `mapie`, from benchmarks/peers.txt.
"""

import argparse
import time

import numpy as np
import pandas as pd

from debias import ConditionalDistribution
from features.design.predictors import MassPredictors
from starmass import Settings, open_study

LEVELS = [0.025, 0.16, 0.84, 0.975]


def predict_with_starmass(X, y, X_test, trusted_count):
    return ConditionalDistribution(trusted_count).fit(X, y).at(X_test).quantile(LEVELS)


def predict_with_quantile_forest(X, y, X_test, trusted_count=None):
    """400 trees, with each quantile shifted by its out-of-bag error."""
    from quantile_forest import RandomForestQuantileRegressor

    X, X_test = impute_medians(X, X_test)
    forest = RandomForestQuantileRegressor(
        400, min_samples_leaf=5, max_features=1 / 3, random_state=0, n_jobs=-1
    ).fit(X, y)
    errors = y[:, None] - forest.predict(X, LEVELS, oob_score=True)
    return forest.predict(X_test, LEVELS) + np.nanquantile(errors, LEVELS, axis=0).diagonal()


def predict_with_mapie(X, y, X_test, trusted_count=None):
    """Conformalised quantile regression on gradient boosting, with each tail by itself."""
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    is_calibration, bounds = np.random.default_rng(0).random(len(y)) < 0.25, []
    for level in (0.95, 0.68):
        booster = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
        model = ConformalizedQuantileRegressor(booster, confidence_level=level)
        X, X_test = impute_medians(X, X_test)
        model.fit(X[~is_calibration], y[~is_calibration]).conformalize(
            X[is_calibration], y[is_calibration]
        )
        bounds.append(model.predict_interval(X_test)[1][:, :, 0])
    return np.column_stack([bounds[0][:, 0], bounds[1], bounds[0][:, 1]])


def impute_medians(X, X_test):
    return (np.where(np.isnan(part), np.nanmedian(X, axis=0), part) for part in (X, X_test))


def score_intervals(bounds, y):
    lower, low, high, upper = bounds.T
    miss_distances = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return {
        "interval score": np.mean(upper - lower + 40 * miss_distances),
        "below": np.mean(y < lower),
        "above": np.mean(y > upper),
        "in 68%": np.mean((low <= y) & (y <= high)),
    }


def compare_methods(name, study, train, test):
    predictors = MassPredictors.fit(train, study.features.spec)
    train, test = (part.dropna(subset="log_mass") for part in (train, test))
    X, X_test = predictors.transform(train), predictors.transform(test)
    for method in (predict_with_starmass, predict_with_quantile_forest, predict_with_mapie):
        start = time.process_time()
        bounds = method(X, train["log_mass"].to_numpy(), X_test, predictors.trusted_count)
        metrics = score_intervals(bounds, test["log_mass"].to_numpy())
        seconds = time.process_time() - start
        label = method.__name__.removeprefix("predict_with_")
        yield {"sample": name, "method": label, **metrics, "CPU seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogs", nargs="*")
    parser.add_argument("--splits", type=int, default=5, help="random splits to average over")
    options = parser.parse_args()
    study = open_study(Settings(catalog="paper"))
    all_galaxies = study.catalog.table
    rows = list(
        compare_methods(
            "paper", study, study.table, all_galaxies[~all_galaxies.id.isin(study.table.id)]
        )
    )
    for catalog in options.catalogs:
        study = open_study(Settings(catalog=catalog))
        for seed in range(options.splits):
            is_test = np.random.default_rng(seed).random(len(study.table)) < 0.3
            rows += compare_methods(
                study.catalog.name, study, study.table[~is_test], study.table[is_test]
            )
    print(pd.DataFrame(rows).groupby(["sample", "method"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
