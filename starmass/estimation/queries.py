"""Queries of a fit: a galaxy's features, and the two kinds of slope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from debias import DebiasedRegression, Interval
from debias.inference.diagnosis import Diagnosis
from debias.inference.excess import subtract_null
from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN, compute_partial_residual
from starmass.errors import InputError
from starmass.estimation.trend import Trend
from starmass.pipeline.fit import Study, cache_per_study
from starmass.pipeline.sample import Sample, require_column

PAPER_GALAXY_ID = "7748547172480864256"


@dataclass(frozen=True, eq=False)
class Galaxy:
    """A galaxy as a query."""

    id: str
    row: pd.DataFrame  # its one row of the catalogue's table
    x: np.ndarray  # (d,) its features
    sample_index: int  # its row of the sample, whose mass must not be used; -1 if it is not there
    catalog_mass: float | None


class FitQuery(NamedTuple):
    """One query of a debiasing program: its diagnosis, and its feature vector."""

    compute_diagnosis: Callable[[], Diagnosis]
    compute_vector: Callable[[], np.ndarray]


def build_query(study: Study, question: str) -> FitQuery:
    """Return the "total" slope, the "direct" slope or the galaxy's "mass" as a query.

    A slope's `Trend.fit` must be a `DebiasedRegression`, and its vector needs the default trend.
    """
    if question == "mass":
        galaxy = build_galaxy_query(study)
        diagnose = partial(study.fit_without_row(galaxy.sample_index).diagnose, galaxy.x)
        return FitQuery(diagnose, lambda: galaxy.x)
    trend = Trend(study, kind=question)
    fit = trend.fit
    assert isinstance(fit, DebiasedRegression)
    if question == "direct" and trend.spec.is_sample_mass:
        x = _pad_direct_contrast(study, fit)
        return FitQuery(partial(fit.diagnose, x, False, study.groups), lambda: x)
    values, controls = trend.build_query()

    def compute_vector() -> np.ndarray:
        residual = compute_partial_residual(values, controls)
        return residual @ trend.study.X / (residual @ residual)

    return FitQuery(partial(fit.diagnose_slope, values, controls, study.groups), compute_vector)


def build_galaxy_query(study: Study) -> Galaxy:
    """Return the galaxy of the settings, which may lie outside the sample's cuts."""
    return _find_galaxy(study, study.settings.galaxy)


@cache_per_study
def _find_galaxy(study: Study, name: str | None) -> Galaxy:
    study.sample.require_masses()
    table, name = study.catalog.table, str(name or get_default_galaxy_id(study.sample)).strip()
    matches = np.flatnonzero(table["id"] == name)
    if not len(matches):
        raise InputError(
            f"The catalogue has no galaxy with the id {name!r}. "
            f"Its ids look like {table['id'].iloc[0]!r}."
        )
    row, sample_index = table.iloc[matches], int(study.sample.get_sample_indices(matches)[0])
    mass = float(row[study.sample.y.name].iloc[0])
    x = study.features.transform(row)[0]
    return Galaxy(name, row, x, sample_index, None if np.isnan(mass) else mass)


def get_default_galaxy_id(sample: Sample) -> str | None:
    """Return the paper's id, or else the first id in the sample that has a mass, if any has."""
    if not sample.y.count():
        return None
    if (sample.catalog.table["id"] == PAPER_GALAXY_ID).any():
        return PAPER_GALAXY_ID
    return sample.table["id"][sample.y.notna()].min()


def build_slope_query(
    study: Study, column: str = FILAMENT_COLUMN, row_mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (n,) and the controls (n, c) of a `total` slope."""
    return Trend(study).build_query(column, row_mask)


def build_direct_contrast(study: Study) -> np.ndarray:
    """Return the contrast (d,) of a `direct` slope."""
    require_column(study.sample)
    per_unit = np.log(10) if study.settings.scale == "log" else 1  # the design's logs are natural
    return per_unit * np.eye(1, len(study.features.names), study.features.index(FILAMENT_COLUMN))[0]


def _pad_direct_contrast(study: Study, fit: DebiasedRegression) -> np.ndarray:
    """Return the `direct` contrast, with a zero for each term of the extra controls."""
    contrast = build_direct_contrast(study)
    return np.pad(contrast, (0, fit.n_features_in_ - len(contrast)))


@cache_per_study
def estimate_total_slope(study: Study, column: str = FILAMENT_COLUMN) -> Interval:
    """Return the `total` slope of the outcome on a column, by the first learner and rule."""
    return Trend(study).estimate_slope(column)


def estimate_slope_by_kind(study: Study, kind: str) -> Interval:
    """Return the "total" or the "direct" slope by the first learner and rule."""
    if kind == "total":
        return estimate_total_slope(study)
    trend = Trend(study, kind=kind)
    if not trend.spec.is_default:
        trend.build_controls()  # raises if the controls are too many, or determine the distance
    if trend.spec.is_sample_mass:
        fit = trend.fit
        assert isinstance(fit, DebiasedRegression)
        measured = fit.contrast(
            _pad_direct_contrast(study, fit), study.settings.level, study.groups
        )
    else:
        measured = trend.measure_slope()
    return subtract_null(measured, estimate_null_by_kind(study, kind))


def estimate_null_by_kind(study: Study, kind: str) -> np.ndarray | None:
    """Return the "total" or the "direct" slope (K,) on each shuffled sky, if there are any."""
    if not study.catalog.shuffles:
        return None
    if kind == "direct":  # the design has every covariate and distance
        sources = Trend(study).outcome.sources
        distances = [n for n in study.table.filter(DISTANCE_COLUMNS[1:]) if n not in sources]
        study = study.replace_controls([*study.settings.hold, "everything", *distances])
    return Trend(study).estimate_null()
