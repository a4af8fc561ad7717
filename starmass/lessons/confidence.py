"""The lesson on the coverage of confidence intervals."""

import numpy as np
import pandas as pd

from debias import DebiasedRegression, Interval
from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.lessons.survey import SMALL_GALAXY_COUNT, open_survey
from starmass.result import Result
from starmass.runtime.store import get_or_compute

RUN_COUNT = 100


def compute_confidence_lesson(percent: float) -> Result:
    """Compute the standard interval for one galaxy's mean mass in many repeated surveys."""
    survey = open_survey(SMALL_GALAXY_COUNT)
    X, row, level = survey.study.X, survey.faint_galaxy_index, percent / 100

    def simulate_runs() -> np.ndarray:
        masses = np.where(survey.is_measured, survey.resample_masses(RUN_COUNT), np.nan)
        fit = DebiasedRegression().fit(X, masses[0], propensity_scores=survey.truth.propensity)
        intervals = (fit.with_outcome(y).mean_at(X[row]) for y in masses)
        return np.array([(each.estimate, each.std_error, each.df) for each in intervals]).T

    estimate, error, df = get_or_compute([compute_confidence_lesson], simulate_runs).value
    interval, truth = Interval.from_error(estimate, error, level, df), survey.truth.mean[row]
    lower, upper = interval.lower, interval.upper
    is_covered, width = (lower <= truth) & (truth <= upper), np.mean(upper - lower)
    margin = 2 * np.sqrt(RUN_COUNT * level * (1 - level))
    masses = {"estimate": estimate, "lower": lower, "upper": upper, "truth": truth}
    return survey.build_result(
        pd.DataFrame({"survey": np.arange(1, RUN_COUNT + 1), **masses, "holds": is_covered}),
        dict.fromkeys(masses, OUTCOME_COLUMN.unit),
        f"{is_covered.sum()} of {RUN_COUNT} intervals hold the truth. A level of {percent:g}% "
        f"promises {RUN_COUNT * level:g}, give or take {margin:.0f} by chance. "
        f"The intervals are {width:.2f} dex wide on average.",
        coverage=is_covered.mean(),
        mean_width=width,
    )
