"""The simulated surveys that the lessons share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from debias.solvers.scaled_lasso import Pilot, fit_scaled_lasso
from starmass.catalog import mock_survey
from starmass.catalog.model import Truth
from starmass.catalog.sources.mock import compute_logistic_probabilities
from starmass.pipeline.fit import Study, build_study
from starmass.result import Result
from starmass.runtime.store import get_or_compute
from starmass.settings.model import Settings

LARGE_GALAXY_COUNT = 4000
SMALL_GALAXY_COUNT = 400  # comparable to the feature count, which makes the Lasso's bias visible


@dataclass(frozen=True, eq=False)
class LessonSurvey:
    """A mock survey under the default settings."""

    study: Study
    truth: Truth

    @property
    def is_measured(self) -> np.ndarray:
        return ~np.isnan(self.study.y)

    def simulate_missingness(self, missing_fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of measured masses and the propensities, at `missing_fraction`.

        The propensities rank as in the mock, and a larger fraction only adds missing rows.
        """
        log_odds = -logit(self.truth.propensity)
        propensities = 1 - compute_logistic_probabilities(log_odds, missing_fraction)
        return np.random.default_rng([0, 1]).random(len(propensities)) < propensities, propensities

    def resample_masses(self, run_count: int) -> np.ndarray:
        """Return masses (runs, n) for the same galaxies, with their scatter given fresh signs."""
        signs = np.random.default_rng([0, 2]).choice([-1, 1], (run_count, len(self.is_measured)))
        return self.truth.mean + signs * (self.truth.log_mass - self.truth.mean)

    @cached_property
    def faint_galaxy_index(self) -> int:
        """The row of a galaxy with no mass, fainter than nine in ten of those."""
        rows = np.flatnonzero(~self.is_measured)
        order = np.argsort(self.study.table["modelMag_r"].to_numpy()[rows])
        return int(rows[order[9 * len(rows) // 10]])

    @cached_property
    def Z(self) -> np.ndarray:
        """The features, standardised on the galaxies with a mass."""
        X = self.study.X[:, np.ptp(self.study.X[self.is_measured], axis=0) > 0]
        return (X - X[self.is_measured].mean(axis=0)) / X[self.is_measured].std(axis=0)

    @cached_property
    def gram(self) -> np.ndarray:
        Z_measured = self.Z[self.is_measured]
        return Z_measured.T @ Z_measured / len(Z_measured)

    def fit_pilot(self, log_mass: np.ndarray) -> Pilot:
        """Fit the scaled Lasso to the measured ones of these masses."""
        y = log_mass[self.is_measured]
        return fit_scaled_lasso(self.Z[self.is_measured], y - y.mean())

    def build_result(
        self,
        table: pd.DataFrame,
        units: Mapping[str, str],
        sentence: str,
        is_measured: np.ndarray | None = None,
        **numbers: Any,
    ) -> Result:
        n, d = self.study.X.shape
        n_measured = int((self.is_measured if is_measured is None else is_measured).sum())
        json_numbers = {name: np.asarray(value).tolist() for name, value in numbers.items()}
        sentence = re.sub(r"-(?=\d)", "−", sentence)
        notes = self.study.catalog.notes
        return Result(table, sentence, units, notes, json_numbers, {}, n, n - n_measured, d, True)


def open_survey(n: int) -> LessonSurvey:
    def build_survey() -> LessonSurvey:
        catalog = mock_survey(n)
        assert catalog.truth is not None
        return LessonSurvey(build_study(catalog, Settings()), catalog.truth)

    return get_or_compute([open_survey, n], build_survey).value
