"""Detection of columns that were imputed where the mass is missing, by their relation to others."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

MAX_REGRESSORS = 30
MIN_ROWS = 10
RIDGE_PENALTY = 1e-3  # keeps empty and duplicate columns invertible
MIN_PARTIAL_R2, STRONG_R2 = 0.05, 0.5
MAX_MEAN_SHIFT = 1.2  # in normal score; a sharp cut on a column shifts it by 1.6 or more


class Regressions(NamedTuple):
    """The regressions of k columns on the same regressors. Each field has shape (k,)."""

    r2: np.ndarray  # adjusted for the number of regressors
    variance: np.ndarray  # of the residuals
    row_count: np.ndarray


def find_decoupled_columns(
    table: pd.DataFrame,
    bands: list[str],
    observables: list[str],
    redshift: np.ndarray | None,
    mass: np.ndarray,
) -> list[str]:
    """Return the columns that follow the others only where there is a mass, as random fillers do.

    Every column is tested against the bands and the redshift, which detects columns that were
    filled together. Those that pass are then tested against the other observables too. Outside the
    photometry, a column that says nothing more about the mass does no harm, and is not returned.

    Parameters
    ----------
    table : DataFrame of shape (n, k)
    bands, observables : list of str
        The columns of photometry, and the other recognised observables.
    redshift : ndarray of shape (n,), optional
    mass : ndarray of shape (n,)

    Returns
    -------
    list of str
    """
    names = list(table.columns)
    ranks = pd.DataFrame(
        np.column_stack([table, np.zeros(len(mass)) if redshift is None else redshift, mass])
    ).rank()
    scores, has_mass = ndtri((ranks / (ranks.count() + 1)).to_numpy()), ~np.isnan(mass)
    redshift_index, mass_index = len(names), len(names) + 1
    is_band = np.isin(np.arange(scores.shape[1]), [names.index(name) for name in bands])
    is_decoupled = np.zeros_like(is_band)
    means = pd.DataFrame(scores).groupby(has_mass).mean().reindex([False, True])
    is_separated = (means.diff().abs().iloc[1] > MAX_MEAN_SHIFT).to_numpy()
    for group in (bands, [*bands[: MAX_REGRESSORS // 2], *observables]):
        indices = [k for k in map(names.index, group) if not is_decoupled[k]]
        regressors = [redshift_index, *indices[:MAX_REGRESSORS]]
        reference = _regress(scores[has_mass], regressors)
        given_mass = _regress(scores[has_mass], [*regressors, mass_index])
        is_informative = given_mass.variance < (1 - MIN_PARTIAL_R2) * reference.variance
        checked = _regress(scores[~has_mass], regressors)
        is_testable = np.minimum(checked.row_count, reference.row_count) >= max(
            MIN_ROWS, 2 * len(regressors)
        )
        # Among another kind of galaxy, a real relation may be absent, unless it is a strong one.
        is_testable &= ~is_separated
        is_testable &= (reference.r2 > STRONG_R2) | ~is_separated[regressors].any()
        is_decoupled |= is_testable & (is_band | is_informative) & _is_weaker(checked, reference)
    return [name for name, flag in zip(names, is_decoupled, strict=False) if flag]


def _is_weaker(checked: Regressions, reference: Regressions) -> np.ndarray:
    """Return for each column (k,) whether its relation to the regressors is lost in `checked`.

    R² must be under a fifth as large, the multiple correlations must differ by 3.5 standard errors,
    and the residual variance must grow by about half of what a random filler would add. Selection
    on a column lowers its R² too, but also its residual variance.
    """
    difference = np.arctanh(np.sqrt(reference.r2)) - np.arctanh(np.sqrt(checked.r2))
    is_significant = difference > 3.5 * np.sqrt(1 / checked.row_count + 1 / reference.row_count)
    is_noisier = checked.variance * (1 - reference.r2 / 2) > reference.variance
    return is_significant & (checked.r2 < reference.r2 / 5) & is_noisier


def _regress(scores: np.ndarray, regressors: list[int]) -> Regressions:
    """Regress each column on the `regressors` other than itself, with the mean for NaN."""
    is_present = ~np.isnan(scores)
    count = np.maximum(is_present.sum(axis=0), 1)
    centred = np.nan_to_num(scores - np.nansum(scores, axis=0) / count)
    products = centred[:, regressors].T @ centred
    precision = np.linalg.inv(products[:, regressors] + RIDGE_PENALTY * np.eye(len(regressors)))
    total = (centred**2).sum(axis=0) + RIDGE_PENALTY
    residual = total - (products * (precision @ products)).sum(axis=0)
    residual[regressors] = 1 / precision.diagonal()
    variance = residual / np.maximum(count - len(regressors), 1)
    return Regressions((1 - variance * count / total).clip(0, 0.999), variance, count)


def find_shifted_columns(
    table: pd.DataFrame, observables: pd.DataFrame, mass: np.ndarray, check_mask: np.ndarray
) -> list[str]:
    """Return the columns that appear to be imputed where the mass is missing.

    Each is regressed on the observables among the galaxies with a mass. Where its residuals follow
    the mass's (|r| > 0.5), the residuals of the check rows must have a mean within 1.5 standard
    deviations of 0, and a spread not significantly outside 1/3 to 1.5 times that of the others.
    """
    regressors = observables.iloc[:, :30]
    clipped = regressors.clip(regressors.quantile(0.002), regressors.quantile(0.998), axis=1)
    design = np.column_stack([np.ones(len(mass)), clipped.fillna(clipped.median())])
    shifted_columns = []
    for name, column in table.items():
        values = column.to_numpy()
        fit_mask, row_mask = ~np.isnan(values + mass), check_mask & ~np.isnan(values)
        if fit_mask.sum() < 4 * design.shape[1] or not row_mask.any():
            continue
        targets = np.column_stack([values, mass])
        residual = targets - design @ np.linalg.lstsq(design[fit_mask], targets[fit_mask])[0]
        checked, spread = residual[row_mask, 0], residual[fit_mask].std(axis=0)
        if np.mean(residual[fit_mask].prod(axis=1)) ** 2 > (0.5 * spread.prod()) ** 2 > 0:
            ratio, tolerance = checked.std() / spread[0], 3 / np.sqrt(2 * len(checked))
            is_shifted = abs(checked.mean()) / spread[0] > 1.5 + tolerance
            if is_shifted or not (1 - tolerance) / 3 < ratio < max(1.5, 1 + tolerance):
                shifted_columns.append(str(name))
    return shifted_columns
