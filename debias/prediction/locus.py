"""Coordinates relative to the locus of correlated columns, which axis-aligned splits cannot see."""

import numpy as np

REWEIGHTING_STEPS = 4
RIDGE = 1e-4  # added to the standardised covariance, so that collinear columns are accepted


class LocusCoordinates:
    """Each column's residual given the others, and the Mahalanobis distance from the median.

    A galaxy whose colours are each ordinary but inconsistent with one another has an unreliable
    mass. The covariance is a reweighted M-estimate, so such outliers do not inflate it.

    Parameters
    ----------
    X : ndarray of shape (m, d)
    """

    def __init__(self, X: np.ndarray) -> None:
        self._centre = np.median(X, axis=0)
        self._scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        Z, weights = (X - self._centre) / self._scale, np.ones(len(X))
        for _ in range(REWEIGHTING_STEPS):
            covariance = (Z.T * weights) @ Z / weights.sum()
            self._precision = np.linalg.inv(covariance + RIDGE * np.eye(X.shape[1]))
            squared_distances = self(X)[:, 0] ** 2
            weights = 1 / (1 + squared_distances / max(np.median(squared_distances), 1))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return (k, 1 + d) at rows (k, d): the distance, then each residual up to a factor."""
        Z = (X - self._centre) / self._scale
        residuals = Z @ self._precision
        return np.column_stack([np.sqrt((residuals * Z).sum(axis=1)), residuals])
