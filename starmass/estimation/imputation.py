"""The fast model of missing masses that a trend's estimating equations use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from debias import Distribution
from debias.aipw.incomplete import IncompleteVariable
from debias.aipw.model_error import ModelError
from debias.prediction.extrapolation import Extrapolation
from debias.prediction.location_scale import fit_location_scale
from features.controls.flexible import build_flexible_controls, is_categorical
from features.controls.matrix import FILAMENT_COLUMN
from features.design.predictors import MassPredictors
from starmass.pipeline.fit import Study, cache_per_study

MIN_MASSES = 30
KNOT_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of linear splines, which are stable at an edge


def impute_mass(
    study: Study, mass: np.ndarray, columns: Sequence[pd.Series] = ()
) -> tuple[Distribution, ModelError]:
    """Model the masses (n,), NaN where missing, from the predictors and these further columns.

    The physical predictors, the distance to a filament and `columns` get splines, within the region
    that measured galaxies occupy. Beyond it the model follows a line.
    """
    predictors, is_measured = MassPredictors.fit(study.table, study.features.spec), ~np.isnan(mass)
    X, count = predictors.transform(study.table), predictors.trusted_count
    categorical = [column for column in columns if is_categorical(column)]
    smooth = [column.to_numpy(np.float32) for column in columns if not is_categorical(column)]
    smooth += [
        X[:, index - len(predictors.terms)]
        for index, term in enumerate(predictors.terms)
        if term.quantity.sources == (FILAMENT_COLUMN,)
    ]
    X, count = np.column_stack([X[:, :count], *smooth, X[:, count:]]), count + len(smooth)

    extrapolation = Extrapolation(X, mass, count)
    rows, measured_count = extrapolation.compare_rows(X), is_measured.sum()
    anchors = extrapolation.standardize_rows(rows.anchors, np.float32)
    smooth_anchors = anchors[:, :count]
    knots = np.quantile(smooth_anchors[is_measured], KNOT_QUANTILES, axis=0).astype(np.float32)
    blocks = [anchors, np.isnan(X[:, :count]), *(abs(smooth_anchors - knot) for knot in knots)]
    blocks += build_flexible_controls(categorical, measured_count)
    distribution = fit_location_scale(np.hstack(blocks, dtype=np.float32), mass - rows.offset)
    alternative = None
    if rows.distance.any():
        # Too wide a scatter acts as noise in a control, which biases a slope. So extrapolated rows
        # get the measured rows' typical scatter, and their anchors' sets the error of that choice.
        alternative = distribution.extrapolate(rows, with_mean_error=False)
        spreads = distribution.grid - distribution.median[:, None]
        spreads += rows.weight[:, None] * (spreads[is_measured].mean(axis=0) - spreads)
        distribution = replace(distribution, grid=alternative.median[:, None] + spreads)
    residuals, Z = mass - distribution.median, extrapolation.standardize_rows(X, np.float32)
    return distribution, ModelError(Z, residuals, rows.errors, alternative)


@cache_per_study
def estimate_excluded_fraction(study: Study) -> float:
    """Return the expected fraction of the sample that lies outside its mass limits."""
    mass = IncompleteVariable(study.y, np.ones(len(study.y)), impute_mass(study, study.y)[0])
    return 1 - mass.compute_inclusion_probability(study.sample.mass_range).mean()
