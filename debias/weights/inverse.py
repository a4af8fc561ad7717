"""Inverse-probability weights: the one place where propensities are calibrated and clipped."""

import numpy as np

# Of the observed fraction. Larger weights add more noise than the bias that they remove.
RELATIVE_FLOOR = 0.2


def fit_monotone_fraction(scores: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    """Return the isotonic regression (n,) of `is_observed` on `scores`. Ties share one value."""
    from scipy.optimize import isotonic_regression  # slow to import

    _, index, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return isotonic_regression(np.bincount(index, is_observed) / counts, weights=counts).x[index]


def calibrate_propensity(scores: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    """Return propensities (n,) that are safe to invert, from any learner's `scores` (n,).

    Only the order of the scores is used. Among rows with one calibrated value, that is the observed
    fraction, so their inverse weights sum to their count unless the value was raised to the floor,
    a fifth of the overall fraction.
    """
    return fit_monotone_fraction(scores, is_observed).clip(RELATIVE_FLOOR * is_observed.mean())
