"""A fast location-scale model: ridge regressions for mean and scale, and one common shape."""

import numpy as np

from debias.linalg.grams import iter_blocks
from debias.prediction.distribution import Distribution
from debias.prediction.quantile_model import QUANTILE_LEVELS

PENALTIES = np.logspace(-6, 2, 17)  # per row, on standardised columns
MAX_RIDGE_ROWS = 50_000
MIN_SCALE_FRACTION = 0.3  # of the mean absolute residual


def fit_location_scale(X: np.ndarray, y: np.ndarray) -> Distribution:
    """Fit y = μ(x) + σ(x) ε, with μ and σ by ridge regression and ε from the empirical residuals.

    The penalties minimise the leave-one-out error, and training rows get held-out predictions.
    It trains on 50,000 outcomes at most. It is much faster than `ConditionalDistribution`,
    and is for estimating equations, which correct its errors, and not for one row's interval.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        NaN where missing.

    Returns
    -------
    Distribution
        Of all n rows.
    """
    rows = np.flatnonzero(~np.isnan(y))
    rows = rows[np.argsort(y[rows], kind="stable")][:: 1 + (len(rows) - 1) // MAX_RIDGE_ROWS]
    train = X[rows].astype(float)
    centre, spread = train.mean(axis=0), train.std(axis=0)
    spread[spread <= 1e-9 * abs(centre)] = np.inf
    train = (train - centre) / spread
    # This equals RidgeCV, whose import and 5 times slower fit would add over 10% to a command.
    eigenvalues, axes = np.linalg.eigh(train.T @ train)
    scores = train @ axes
    gains = 1 / (eigenvalues.clip(0)[:, None] + len(rows) * PENALTIES)  # (d, penalties)
    leverage = 1 / len(rows) + scores**2 @ gains

    def predict_held_out(values: np.ndarray) -> np.ndarray:
        offsets = values - values.mean()
        coefs = gains * (offsets @ scores)[:, None]
        residuals = (offsets[:, None] - scores @ coefs) / (1 - leverage).clip(1e-9)
        best = np.sum(residuals**2, axis=0).argmin()
        coef = axes @ coefs[:, best] / spread
        fitted = np.concatenate([(X[block] - centre) @ coef for block in iter_blocks(*X.shape)])
        fitted += values.mean()
        fitted[rows] = values - residuals[:, best]
        return fitted

    mean = predict_held_out(y[rows])
    residuals = (y - mean)[rows]
    scale = predict_held_out(abs(residuals)).clip(
        MIN_SCALE_FRACTION * abs(residuals).mean() + 1e-12
    )
    shape = np.quantile(residuals / scale[rows], QUANTILE_LEVELS)
    return Distribution(mean[:, None] + scale[:, None] * shape, len(rows))
