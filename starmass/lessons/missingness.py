"""The lessons on the bias from missing masses, and on the weights that remove it."""

import numpy as np
import pandas as pd

from debias import DebiasedRegression
from features.controls.matrix import to_log_distance
from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.lessons.survey import LARGE_GALAXY_COUNT, open_survey
from starmass.result import Result

BIN_COUNT = 6
COMPARED_COLUMNS = {
    "r magnitude": "modelMag_r",
    "Error in r": "err_r",
    "Signal-to-noise in r": "snMedian_r",
    "Distance to a filament": "dist_filament",
    "Distance to a knot": "dist_knot",
}


def compute_missingness_lesson(percent: float) -> Result:
    """Compute the mean mass in bins of distance, for all galaxies and for the measured ones."""
    survey = open_survey(LARGE_GALAXY_COUNT)
    is_measured, mass = survey.simulate_missingness(percent / 100)[0], survey.truth.log_mass
    distance = survey.study.table["dist_filament"].to_numpy()
    galaxies = {
        "distance": distance,
        "all_galaxies": mass,
        "measured_only": np.where(is_measured, mass, np.nan),
        "share_missing": ~is_measured,
    }
    bins = pd.qcut(distance, BIN_COUNT)
    bias = mass[is_measured].mean() - mass.mean()
    true_slope = np.polyfit(to_log_distance(distance), mass, 1)[0]
    measured_slope = np.polyfit(to_log_distance(distance)[is_measured], mass[is_measured], 1)[0]
    return survey.build_result(
        pd.DataFrame(galaxies).groupby(bins).mean().reset_index(drop=True),
        {"distance": "Mpc"} | dict.fromkeys(["all_galaxies", "measured_only"], OUTCOME_COLUMN.unit),
        f"With {1 - is_measured.mean():.0%} of the masses missing, the measured galaxies average "
        f"{bias:+.3f} dex from the truth. Their slope, {measured_slope:+.2f} dex per tenfold "
        f"distance, is {measured_slope / true_slope:.0%} of the {true_slope:+.2f} that all "
        f"{len(mass):,} galaxies show.",
        is_measured,
        bias=bias,
        true_slope=true_slope,
        measured_slope=measured_slope,
    )


def compute_weights_lesson(percent: float) -> Result:
    """Compare the measured galaxies' means with the survey's, with and without the weights."""
    survey = open_survey(LARGE_GALAXY_COUNT)
    is_measured, propensities = survey.simulate_missingness(percent / 100)
    mass = survey.truth.log_mass
    X, table = survey.study.X, survey.study.table
    fit = DebiasedRegression().fit(
        X, np.where(is_measured, mass, np.nan), propensity_scores=propensities
    )
    diagnosis = fit.diagnose(X.mean(axis=0))
    values = np.column_stack([table[list(COMPARED_COLUMNS.values())], mass])
    values -= values.mean(axis=0)
    unweighted, weighted = values[is_measured].mean(axis=0), diagnosis.weights @ values
    std = values.std(axis=0)
    imbalances = {"unweighted": unweighted / std, "weighted": weighted / std}
    return survey.build_result(
        pd.DataFrame({"property": [*COMPARED_COLUMNS, "Stellar mass"], **imbalances}),
        {},
        f"The weights take the error in the survey's mean mass from {unweighted[-1]:+.3f} dex to "
        f"{weighted[-1]:+z.3f} dex. The price is precision: unequally weighted, "
        f"{is_measured.sum():,} measured galaxies count for as much as "
        f"{diagnosis.effective_size:,.0f}.",
        is_measured,
        unweighted_error=unweighted[-1],
        weighted_error=weighted[-1],
        effective_size=diagnosis.effective_size,
    )
