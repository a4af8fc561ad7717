"""Propensity and imputation models for missing masses and outcomes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from debias import DebiasedRegression
from debias.aipw.incomplete import IncompleteVariable, OutcomeModel
from debias.aipw.regression import AugmentedRegression
from debias.prediction.location_scale import fit_location_scale
from debias.weights.inverse import calibrate_propensity
from features import FeatureMap
from features.controls.flexible import build_flexible_controls, fit_smooth_basis, list_control_names
from starmass.catalog.columns.covariates import RARE_MISSING_FRACTION, SAMPLE_ROWS
from starmass.catalog.columns.mass_formula import find_formula_columns
from starmass.errors import InputError
from starmass.estimation.imputation import MIN_MASSES, impute_mass
from starmass.estimation.mass_model import MODEL_SETTINGS
from starmass.estimation.outcome import TrendOutcome
from starmass.estimation.specification import (
    MissingData,
    TrendEstimator,
    TrendSpec,
    select_estimator,
)
from starmass.pipeline.fit import Study, cache_per_study

TrendFit = DebiasedRegression | AugmentedRegression
# A predictor's observed fraction where the outcome is missing, relative to that elsewhere.
MIN_RELATIVE_COVERAGE = 0.5


def fit_trend(study: Study, spec: TrendSpec) -> tuple[TrendFit, object]:
    """Return the fit of a trend, and the arrays by which the store measures its size."""
    outcome, y = spec.outcome, spec.outcome.values
    columns = [variable.values for variable in spec.controls.extra_variables]
    if select_estimator(spec) is TrendEstimator.BALANCING:
        X = _build_outcome_design(study, outcome, columns)
        return _fit_regression(study, X, y), (X, X)

    for variable in filter(None, [spec.weights, spec.split]):
        columns += [variable.values] * (study.sample.y.name not in variable.sources)
    mass = (
        _fit_incomplete_mass(study, outcome, columns) if MissingData.MASS in spec.missing else None
    )
    models_outcome = MissingData.OUTCOME in spec.missing
    model = (
        _fit_outcome_model(study, outcome, columns, models_mass=mass is not None)
        if models_outcome and not outcome.is_mass
        else None
    )
    mass_count = int(spec.find_complete_cases(study.sample.y.to_numpy()).sum())
    if mass and mass_count < MIN_MASSES:
        raise InputError(
            f"{mass_count} galaxies have a measured mass within the limits, and it takes "
            f"{MIN_MASSES}. Widen the limits."
        )
    basis = None
    if spec.controls.includes_mass:  # it must span the missing masses too
        assert mass and mass.distribution
        completed = np.where(np.isnan(study.y), mass.distribution.median, study.y)
        reference = completed[spec.find_complete_cases(completed)]
        basis = fit_smooth_basis(reference, mass_count / (1 + len(spec.controls.extra_variables)))
    observed = None if outcome.is_mass and mass else y
    weights = spec.compute_row_weights() * (models_outcome | ~np.isnan(y))
    return AugmentedRegression(observed, weights, mass, spec.mass_range, basis, model), None


def find_unobserved_covariates(study: Study) -> list[str]:
    """Return the default covariates that are mostly missing where the mass is, unless that is rare.

    They predict the other galaxies' masses, but a total slope must not use them: the model would
    give the galaxies without them only the trend at fixed photometry.
    """
    return [*_find_unobserved_covariates(study.restrict_settings(*MODEL_SETTINGS))]


@cache_per_study
def _find_unobserved_covariates(study: Study) -> list[str]:
    step = 1 + len(study.table) // SAMPLE_ROWS
    lacks_mass = study.sample.y.iloc[::step].isna().to_numpy()
    if study.settings.covariates is not None or not RARE_MISSING_FRACTION < lacks_mass.mean() < 1:
        return []
    names = [name for name in study.features.spec.covariates if name != "redshift"]
    return [n for n in names if not _has_coverage(study.table[n].iloc[::step], lacks_mass)]


def _build_outcome_design(
    study: Study, outcome: TrendOutcome, columns: Sequence[pd.Series]
) -> np.ndarray:
    """Return the design (n, d) that predicts an incomplete outcome and its missingness.

    It has the covariates, the mass and these further columns, less the outcome's own sources,
    columns that give it exactly, and any observed under half as often where it is missing.
    """
    features = _fit_outcome_features(study, outcome)
    design = study.X if outcome.is_mass else features.transform(study.table)
    return _append_columns(design, build_flexible_controls(columns, outcome.observed_count))


def _fit_outcome_features(study: Study, outcome: TrendOutcome) -> FeatureMap:
    if outcome.is_mass:
        return study.features
    spec, table = study.features.spec, study.table
    names = [*spec.covariates, str(study.sample.y.name)]
    usable = tuple(name for name in names if _is_predictor(study, name, outcome))
    exact = find_formula_columns({name: table[name].to_numpy() for name in usable}, outcome.values)
    usable = tuple(name for name in usable if name not in exact)
    return FeatureMap.fit(table, replace(spec, covariates=usable))


def list_balanced_features(study: Study, spec: TrendSpec) -> list[str]:
    """Return the name of each column of the design that `fit_trend` balances."""
    controls = [each.values.rename(f"held {each.label}") for each in spec.controls.extra_variables]
    return [
        *_fit_outcome_features(study, spec.outcome).names,
        *list_control_names(controls, spec.outcome.observed_count),
    ]


def _fit_outcome_model(
    study: Study, outcome: TrendOutcome, columns: Sequence[pd.Series], *, models_mass: bool
) -> OutcomeModel:
    """Model an incomplete outcome by the Lasso, and its missingness by the first learner."""
    X = _build_outcome_design(study, outcome, columns)
    fit = _fit_regression(study, X, outcome.values)
    mass = study.y if models_mass else np.zeros(len(X))
    if np.isnan(mass).any():
        # If the mass predicts the outcome, it is in X and serves as measured wherever it is.
        is_predictor = _is_predictor(study, str(study.sample.y.name), outcome)
        model = impute_mass(study, mass)[0] if is_predictor else fit_location_scale(X, mass)
        mass = np.where(np.isnan(mass) | (not is_predictor), model.median, mass)
    return OutcomeModel(estimate_propensity(fit, outcome.values), fit.pilot_at(X), mass)


def _fit_regression(study: Study, X: np.ndarray, y: np.ndarray) -> DebiasedRegression:
    """Return a fit by the study's first learner and rule."""
    settings = study.settings
    method = (settings.learners[0], settings.rules[0])
    return DebiasedRegression(*method, gamma=settings.gamma, random_state=settings.seed).fit(X, y)


def _fit_incomplete_mass(
    study: Study, outcome: TrendOutcome, columns: Sequence[pd.Series]
) -> IncompleteVariable:
    """Model the missing masses from the covariates, the outcome and these further columns.

    The models are of the galaxies that have the outcome, of which 30 must have a mass.
    """
    table, rows = study.table, outcome.is_mass | ~np.isnan(outcome.values)
    mass, propensity = np.where(rows, study.y, np.nan), np.ones(len(rows))
    if not np.isnan(study.y).any():
        return IncompleteVariable(study.y, propensity)
    if (mass_count := int(np.sum(~np.isnan(mass)))) < MIN_MASSES:
        raise InputError(
            f"{mass_count} galaxies have a mass to learn the missing ones from, and it takes "
            f"{MIN_MASSES}. Widen the sample."
        )
    if not outcome.is_mass:  # a thresholded outcome loses most of its source's information
        sources = [table[name] for name in outcome.sources if name in table]
        sources = [source for source in sources if not study.catalog.tells_mass(str(source.name))]
        columns = [*columns, pd.Series(outcome.values), *sources]
    covariates = study.features.spec.covariates
    columns = [column for column in columns if column.name not in covariates]
    X = _append_columns(study.X, build_flexible_controls(columns, mass_count))
    if mass_count < rows.sum():
        propensity[rows] = estimate_propensity(
            _fit_regression(study, X[rows], mass[rows]), mass[rows]
        )
    return IncompleteVariable(study.y, propensity, *impute_mass(study, mass, columns))


def _is_predictor(study: Study, name: str, outcome: TrendOutcome) -> bool:
    return name not in outcome.sources and _has_coverage(
        study.table[name], np.isnan(outcome.values)
    )


def _has_coverage(column: pd.Series, lacks_outcome: np.ndarray) -> bool:
    is_observed = column.notna().to_numpy()
    coverage, reference = is_observed[lacks_outcome].mean(), is_observed[~lacks_outcome].mean()
    return bool(is_observed.any() and coverage >= MIN_RELATIVE_COVERAGE * reference)


def estimate_propensity(fit: DebiasedRegression, y: np.ndarray) -> np.ndarray:
    """Return calibrated propensities (n,) of `y`. A flexible learner's are out of fold."""
    fit = fit.using(propensity=fit.propensity.removesuffix("cal"))  # calibrating once is enough
    scores = fit.propensity_ if fit.propensity == "lr" else fit.held_out_propensity()
    return calibrate_propensity(scores, ~np.isnan(y))


def _append_columns(design: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    return np.hstack([design, *blocks], dtype=design.dtype) if blocks else design
