"""The nuisance models and the row weights of a trend's fit, for its diagnostics."""

from typing import NamedTuple

import numpy as np

from debias.aipw.regression import AugmentedRegression
from debias.inference.excess import compute_coefficient_weights
from starmass.estimation.outcome import TrendOutcome, read_outcome
from starmass.estimation.specification import MissingData
from starmass.estimation.trend import Trend


class NuisanceModel(NamedTuple):
    """The models of one variable.

    Attributes
    ----------
    variable : TrendOutcome
    rows : ndarray of shape (n,)
        The mask of the rows that they describe.
    fitted : ndarray of shape (n,)
    propensity : ndarray of shape (n,) or None
        None for least squares.
    """

    variable: TrendOutcome
    rows: np.ndarray
    fitted: np.ndarray
    propensity: np.ndarray | None


def list_incomplete_variables(trend: Trend) -> list[TrendOutcome]:
    """Return the variables whose missing values the trend's estimator models."""
    variables = [trend.outcome] * (MissingData.OUTCOME in trend.spec.missing)
    if MissingData.MASS in trend.spec.missing and not trend.outcome.is_mass:
        variables.append(trend.study.read_expression(read_outcome, None))
    return variables


def list_nuisance_models(trend: Trend) -> list[NuisanceModel]:
    """Return AIPW's model of each incomplete variable, or least squares' fit of the outcome."""
    fit, outcome = trend.fit, trend.outcome
    assert isinstance(fit, AugmentedRegression)
    models, all_rows = [], np.ones(len(outcome.values), bool)
    if model := fit.outcome_model:
        models.append(NuisanceModel(outcome, all_rows, model.outcome, model.propensity))
    if fit.variable and fit.variable.distribution:
        mass = trend.study.read_expression(read_outcome, None)
        rows = outcome.is_mass | ~np.isnan(outcome.values)
        median = fit.variable.distribution.median
        models.append(NuisanceModel(mass, rows, median, fit.variable.propensity))
    return models or [NuisanceModel(outcome, fit.weights > 0, _fit_least_squares(trend), None)]


def compute_complete_case_weights(trend: Trend) -> np.ndarray:
    """Return each outcome's weight (n,) in the inverse-probability-weighted slope.

    With nothing missing these give the measured slope exactly. AIPW adds its models' term.
    """
    fit, (values, controls) = trend.fit, trend.build_query()
    assert isinstance(fit, AugmentedRegression)
    weights = fit.weights * trend.is_complete_case
    for model in filter(None, [fit.variable, fit.outcome_model]):
        weights = weights / model.propensity
    if fit.basis:
        mass = trend.study.y
        controls = np.hstack([controls, fit.basis(np.nan_to_num(mass, nan=np.nanmedian(mass)))])
    return _compute_slope_weights(values, controls, weights)


def compute_complete_case_errors(trend: Trend) -> np.ndarray:
    """Return each row's term (n,) in the error of the complete cases' slope, up to a factor."""
    (values, controls), weights = trend.build_query(), trend.weights * trend.is_complete_case
    residuals = np.nan_to_num(trend.outcome.values - _fit_least_squares(trend))
    return _compute_slope_weights(values, controls, weights) * residuals


def _compute_slope_weights(
    values: np.ndarray, controls: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    intercept = np.zeros(len(values), int)
    return weights * compute_coefficient_weights(values[:, None], controls, weights, intercept)[0]


def _fit_least_squares(trend: Trend) -> np.ndarray:
    design = np.column_stack([np.ones(len(trend.weights)), *trend.build_query()])
    roots = np.sqrt(trend.weights * trend.is_complete_case)
    y = np.nan_to_num(trend.outcome.values)
    return design @ np.linalg.lstsq(design * roots[:, None], y * roots)[0]
