"""Whether a column's values could have a role. Names and metadata are not read here."""

import numpy as np
import pandas as pd

from features.constants import SPEED_OF_LIGHT
from features.design.bands import ColumnArrays, compute_nanmedian, find_bands

SAMPLE_ROWS = 10_000
MIN_HUBBLE_FLOW_VELOCITY = 1000  # km/s; below this, peculiar velocities dominate
DUPLICATE_TOLERANCES = {"mass": 0.006, "ra": 0.01, "dec": 0.01, "redshift": 0.002}


def is_count_or_constant(values: np.ndarray) -> bool:
    """Return whether a column is empty or constant, or holds only integers under 10⁴."""
    present = values[np.isfinite(values)]
    if not present.size or (present.size > 1 and np.ptp(present) == 0):
        return True
    return not (present % 1).any() and np.abs(present).max() < 1e4


def is_plausible_mass(values: np.ndarray) -> bool:
    """Return whether the values could be galaxies' stellar masses, in M☉ or log10 M☉."""
    if is_count_or_constant(values) or not (positive := values[values > 0]).size:
        return False
    low, median, high = np.quantile(np.unique(positive), [0.1, 0.5, 0.9])
    is_linear = 1e6 < median < 1e13 and high > 2 * low
    return bool(is_linear or (6 < median < 12.5 and low > 3 and high < 13.5))


def is_plausible_redshift(values: np.ndarray) -> bool:
    """Return whether over 70% of the values, placeholders of 0 and −1 aside, are in (−0.01, 8)."""
    present = values[~np.isnan(values) & (values != 0) & (values != -1)]
    return bool(present.size and np.mean((present > -0.01) & (present < 8)) > 0.7)


def is_plausible_distance(values: np.ndarray) -> bool:
    """Return whether the values are positive and varied, apart from placeholders such as −1."""
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) > 10 and bool(np.mean(distinct < 0) < 0.05)


def rises_with_brightness(values: np.ndarray, numeric: ColumnArrays) -> bool:
    """Return whether the values rise with brightness in every band, as no redshift does."""
    magnitudes = [numeric[band.column] for band in find_bands(numeric) if band.kind == "magnitude"]
    correlations = [
        compute_rank_correlation(values, magnitude)
        for magnitude in magnitudes
        if compute_nanmedian(magnitude) > 0
    ]
    threshold = max(0.2, 3.5 / np.sqrt(1 + np.isfinite(values).sum()))
    return bool(correlations) and max(correlations) < -threshold


def compute_rank_correlation(first: np.ndarray, other: np.ndarray) -> float:
    """Return Spearman's correlation over the rows that have both values; 0 if it is undefined."""
    is_complete = ~np.isnan(first + other)
    if is_complete.sum() < 3 or not (np.ptp(first[is_complete]) and np.ptp(other[is_complete])):
        return 0.0
    return float(np.corrcoef([pd.Series(v[is_complete]).rank() for v in (first, other)])[0, 1])


def is_same_measurement(role: str, first: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two columns are copies of one measurement, in at least 95% of the rows."""
    first, other = (values[:: 1 + len(values) // SAMPLE_ROWS] for values in (first, other))
    if role == "mass":  # one may be the logarithm of the other
        first, other = (np.log10(v, where=v > 100, out=v.copy()) for v in (first, other))
    if role == "redshift":  # or a velocity
        first, other = (
            v / SPEED_OF_LIGHT if compute_nanmedian(v) > MIN_HUBBLE_FLOW_VELOCITY else v
            for v in (first, other)
        )
    is_valid = (first > 0) & (other > 0) if role == "redshift" else ~np.isnan(first + other)
    is_close = np.abs(first - other)[is_valid] <= DUPLICATE_TOLERANCES.get(role, 0)
    return bool(is_close.size and is_close.mean() > 0.95)
