"""The slope with masses hidden, on real photometry, beside ppi-python and AIPW with boosting.

    python -m benchmarks.missing_masses desi_rosette7.csv resolve_ugriz.csv

A catalogue needs masses, redshifts and photometry; the DESI fields are from
https://github.com/ValeriaTorresG/SimpleStellarMassModel. Each draw simulates a distance,
log D = 0.3 + 1.5 z + b m + N(0, 0.45²), where m is the mass less a quadratic in ln z, and then
hides masses. Bias and RMSE are against the slope with every mass, in its standard errors. Coverage
is of that slope's mean over the draws. The method was developed on desi_rosette3.csv.
The peer needs `ppi-python`, from benchmarks/peers.txt.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import zscore
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

from benchmarks.coverage_tools import format_markdown
from debias import Interval
from features import FeatureMap
from features.controls.matrix import compute_partial_residual
from features.design.feature_map import FeatureSpec
from starmass import Settings, load_catalog, open_study
from starmass.estimation.queries import build_slope_query, estimate_total_slope
from starmass.jobs import run_tasks
from starmass.simulation.draws import create_rng
from starmass.simulation.summary import is_covered

# b, and the logit of hiding: a constant, and slopes on the standardised magnitude and log D.
SCENARIOS = {
    "faint-distant": (-0.15, (-0.8, 1.2, 0.8)),
    "faint-distant-null": (0.0, (-0.8, 1.2, 0.8)),
    "random-90": (-0.15, (np.log(9), 0.0, 0.0)),
}
MIN_PROPENSITY = 0.05
BOOSTING = {"early_stopping": True, "max_leaf_nodes": 8, "random_state": 0}


def read_galaxies(path):
    """Return the measured galaxies without their positions, and their apparent magnitudes."""
    catalog = load_catalog(path)
    table = catalog.table.dropna(subset="log_mass").drop(columns=["ra", "dec"], errors="ignore")
    photometry = tuple(name for name in catalog.covariates if name != "redshift")
    magnitude = FeatureMap.fit(table, FeatureSpec(photometry)).transform(table)[:, 0]
    return table, magnitude


def draw_survey(table, magnitude, scenario, rng):
    """Return the table with a simulated distance, and with masses hidden."""
    trend, (constant, magnitude_slope, distance_slope) = SCENARIOS[scenario]
    mass, redshift = table["log_mass"].to_numpy(), table["redshift"].to_numpy()
    mass_residual = compute_partial_residual(mass, np.log(redshift)[:, None] ** [1, 2])
    log_distance = 0.3 + 1.5 * redshift + trend * mass_residual + rng.normal(0, 0.45, len(mass))
    logit = constant + magnitude_slope * zscore(magnitude) + distance_slope * zscore(log_distance)
    is_hidden = rng.random(len(mass)) < expit(logit)
    return table.assign(dist_filament=10**log_distance, log_mass=np.where(is_hidden, np.nan, mass))


def fit_least_squares_slope(values, controls, y):
    """Return the partial slope's interval, with a sandwich variance."""
    regressor = compute_partial_residual(values, controls)
    weights = regressor / (regressor @ regressor)
    residuals = compute_partial_residual(y, np.column_stack([values, controls]))
    return Interval.from_error(weights @ y, np.linalg.norm(weights * residuals))


def cross_fit_models(study):
    """Return each galaxy's held-out mass and propensity, which both peers use.

    Boosting of the mass starts from a ridge fit on starmass's splines, since alone it is worse.
    """
    X, y, is_observed = zscore(study.X), study.y, ~np.isnan(study.y)
    predictors = X[:, [study.features.index(name) for name in study.features.kept]]
    prediction, propensity = np.empty((2, len(y)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        classifier = HistGradientBoostingClassifier(**BOOSTING)
        classifier.fit(predictors[train], is_observed[train])
        propensity[test] = classifier.predict_proba(predictors[test])[:, 1]
        train = train[is_observed[train]]
        linear = RidgeCV().fit(X[train], y[train]).predict(X)
        booster = HistGradientBoostingRegressor(**BOOSTING)
        booster.fit(predictors[train], (y - linear)[train])
        prediction[test] = linear[test] + booster.predict(predictors[test])
    return prediction, np.maximum(propensity, MIN_PROPENSITY)


def estimate_with_ppi(values, controls, y, prediction, propensity):
    """Return the interval of PPI with inverse-propensity weights.

    Every galaxy counts as unlabelled, with λ = 1. Its default, a tuned λ with only the unmeasured
    galaxies, has a bias of about 2 standard errors where the faint and distant ones are hidden.
    """
    from ppi_py import ppi_ols_ci

    X, rows = np.column_stack([values, np.ones(len(y)), controls]), ~np.isnan(y)
    lower, upper = ppi_ols_ci(
        X[rows], y[rows], prediction[rows], X, prediction, 0.05, lam=1, w=1 / propensity[rows]
    )
    return Interval((lower[0] + upper[0]) / 2, np.nan, lower[0], upper[0], 0.95)


def run_trial(shared, task):
    (table, magnitude, seed), (scenario, draw) = shared, task
    survey = draw_survey(table, magnitude, scenario, create_rng(seed, draw, scenario))
    with tempfile.TemporaryDirectory() as directory:
        survey.to_csv(path := Path(directory, "survey.csv"), index=False)
        study = open_study(Settings(catalog=path))
    (values, controls), y, is_observed = build_slope_query(study), study.y, ~np.isnan(study.y)
    prediction, propensity = cross_fit_models(study)
    pseudo_outcomes = prediction + np.nan_to_num(y - prediction) / propensity
    intervals = {
        "starmass": estimate_total_slope(study),
        "AIPW, boosting": fit_least_squares_slope(values, controls, pseudo_outcomes),
        "ppi-python": estimate_with_ppi(values, controls, y, prediction, propensity),
        "measured only": fit_least_squares_slope(
            values[is_observed], controls[is_observed], y[is_observed]
        ),
    }
    full = fit_least_squares_slope(values, controls, table["log_mass"].to_numpy())
    return [
        {
            "scenario": scenario,
            "method": method,
            "full": full.estimate,
            "error": (interval.estimate - full.estimate) / full.std_error,
            "lower": interval.lower,
            "upper": interval.upper,
            "length": (interval.upper - interval.lower) / (full.upper - full.lower),
        }
        for method, interval in intervals.items()
    ]


def summarize_trials(rows):
    rows = rows.assign(truth=rows.groupby("scenario")["full"].transform("mean"))
    groups = rows.assign(is_covered=is_covered(rows)).groupby(["scenario", "method"], sort=False)
    return groups.agg(
        bias=("error", "mean"),
        bias_error=("error", "sem"),
        rmse=("error", lambda errors: np.sqrt(np.mean(errors**2))),
        coverage=("is_covered", "mean"),
        relative_length=("length", "mean"),
    ).reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogs", nargs="+", type=Path)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    tasks = list(product(options.scenarios, range(options.draws)))
    for path in options.catalogs:
        shared = (*read_galaxies(path), options.seed)
        trials = dict(run_tasks(run_trial, shared, tasks, workers=options.workers))
        table = summarize_trials(pd.DataFrame([row for task in tasks for row in trials[task]]))
        print(f"\n{path.name}\n\n{format_markdown(table)}", flush=True)


if __name__ == "__main__":
    main()
