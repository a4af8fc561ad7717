"""The Lasso's bias, and how γ trades it for variance."""

import numpy as np
import pandas as pd

from debias.solvers.lasso_path import solve_path
from debias.solvers.scaled_lasso import compute_universal_penalty
from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.lessons.survey import SMALL_GALAXY_COUNT, open_survey
from starmass.result import Result
from starmass.runtime.store import get_or_compute

GAMMAS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
RUN_COUNT = 400


def compute_lasso_lesson(strength: float) -> Result:
    """Predict the missing masses with the Lasso, at `strength` times the default penalty."""
    survey = open_survey(SMALL_GALAXY_COUNT)
    mass, is_missing = survey.truth.log_mass, ~survey.is_measured
    Z_measured, y = survey.Z[~is_missing], mass[~is_missing]
    penalty = strength * survey.fit_pilot(mass).sigma * compute_universal_penalty(*Z_measured.shape)
    coef = solve_path(survey.gram, -y @ Z_measured / len(y), np.array([penalty]))[0]
    true_mass, predicted = survey.truth.mean[is_missing], y.mean() + survey.Z[is_missing] @ coef
    slope, error = np.polyfit(true_mass, predicted, 1)[0], predicted - true_mass
    n_nonzero, rms_error = np.count_nonzero(coef), np.sqrt(np.mean(error**2))
    ids = survey.study.table["id"].to_numpy()[is_missing]
    return survey.build_result(
        pd.DataFrame({"id": ids, "true_log_mass": true_mass, "lasso_log_mass": predicted}),
        {"true_log_mass": OUTCOME_COLUMN.unit, "lasso_log_mass": OUTCOME_COLUMN.unit},
        f"The Lasso keeps {n_nonzero} of {len(coef)} features, and its predictions rise only "
        f"{slope:.2f} dex for each true dex. For the {len(true_mass)} galaxies with no mass it is "
        f"off by {error.mean():+.3f} dex on average, and by {rms_error:.3f} dex in root mean "
        "square.",
        features_kept=n_nonzero,
        slope=slope,
        bias=error.mean(),
        rms_error=rms_error,
    )


def compute_gamma_lesson(gamma: float) -> Result:
    """Compute the debiased Lasso's error for one galaxy over repeated surveys, along γ/n.

    The weights are the program's alone, with no exact balance, so that γ/n = 1 gives the Lasso.
    """
    survey = open_survey(SMALL_GALAXY_COUNT)
    is_measured, row = survey.is_measured, survey.faint_galaxy_index
    masses = survey.resample_masses(RUN_COUNT)
    pilots = get_or_compute(
        [compute_gamma_lesson], lambda: np.array([survey.fit_pilot(y).coef for y in masses])
    ).value
    Z_measured, x, y = survey.Z[is_measured], survey.Z[row], masses[:, is_measured]
    gammas = sorted({*GAMMAS, gamma}, reverse=True)
    directions = solve_path(survey.gram, -x, np.array(gammas) * np.abs(x).max())
    # Each estimate is the pilot's prediction plus a weighted sum of its residuals.
    corrections = (y @ Z_measured / len(Z_measured) - pilots @ survey.gram) @ directions.T
    errors = (y.mean(axis=1) + pilots @ x - survey.truth.mean[row])[:, None] + corrections
    metrics = {
        "bias": np.abs(errors.mean(axis=0)),
        "scatter": errors.std(axis=0),
        "rms_error": np.sqrt(np.mean(errors**2, axis=0)),
    }
    table = pd.DataFrame({"gamma": gammas, **metrics})
    current, best = table.iloc[gammas.index(gamma)], table.iloc[table["rms_error"].argmin()]
    return survey.build_result(
        table,
        dict.fromkeys(metrics, "dex"),
        f"At γ/n = {gamma:g} the bias is {current['bias']:.3f} dex and the scatter "
        f"{current['scatter']:.3f} dex, for a total error of {current['rms_error']:.3f} dex. "
        f"The total is least, {best['rms_error']:.3f} dex, at γ/n = {best['gamma']:g}.",
        **current,
        best_gamma=best["gamma"],
        errors=errors[:, gammas.index(gamma)],
    )
