"""Means in a tall design, where the debiasing program reduces to least squares."""

from collections.abc import Callable

import numpy as np

from debias.inference.influence import WIDENED_NOTE
from debias.inference.points import PointEstimand
from debias.interval import Interval
from debias.linalg.grams import iter_blocks
from debias.linalg.subspace import Subspace
from debias.weights.outcome_fit import FULL_LEVERAGE, OutcomeFit

MAX_LEVERAGE = 0.25  # beyond it, a query depends on a few rows and the penalty still helps
SKETCH_ROWS = 256


class LeastSquares:
    """Least squares on the complete rows, with HC3 errors. A query costs O(d²), whatever n is.

    In whitened coordinates zᵢ, with the intercept among them, the weights of a query u are uᵀzᵢ.
    So its variance is uᵀMu, for one matrix M = Σ rᵢ²zᵢzᵢᵀ.
    """

    def __init__(self, outcome: OutcomeFit) -> None:
        moments, d = outcome.moments, len(outcome.cross_covariance)
        rows = np.flatnonzero(moments.observed)
        subspace = Subspace.from_columns(moments.covariance, np.arange(d))
        self._moments, self._coef = moments, subspace.solve(outcome.cross_covariance)
        self._whitening = subspace.basis.T / np.sqrt(moments.count)
        self._residuals = outcome.y - outcome.predict(moments.X, self._coef)
        self._leverage = np.zeros(len(outcome.y))
        self._meat = np.zeros(2 * [len(subspace.basis) + 1])
        for block in iter_blocks(len(rows), d):
            z = self._whiten_rows(moments.X[part := rows[block]])
            self._leverage[part] = leverage = np.einsum("ij,ij->i", z, z)
            # A row with leverage 1 has a zero residual, so the pilot's σ replaces it.
            self._residuals[part] = np.where(
                leverage < FULL_LEVERAGE,
                self._residuals[part] / (1 - leverage.clip(max=FULL_LEVERAGE)),
                outcome.pilot.sigma,
            )
            z *= self._residuals[part, None]
            self._meat += z.T @ z
        # Σ vᵢ⁴, which only sets the degrees of freedom, comes from a Horvitz–Thompson sample that
        # favours high leverage.
        h = self._leverage[rows]
        inclusion = np.minimum(SKETCH_ROWS * (h / h.sum() + h**2 / (h @ h)), 1)
        is_sampled = np.diff(np.floor(np.cumsum(inclusion)), prepend=0) > 0
        self._sketch = (
            self._whiten_rows(moments.X[rows[is_sampled]]) * inclusion[is_sampled, None] ** -0.25
        )

    def _whiten_rows(self, x: np.ndarray) -> np.ndarray:
        moments = self._moments
        z = np.full((len(x), self._whitening.shape[1] + 1), moments.count**-0.5)
        np.matmul(x - moments.mean, self._whitening, out=z[:, 1:])
        return z

    def estimate_means(
        self, outcome: OutcomeFit, x: np.ndarray, excluded_rows: np.ndarray
    ) -> np.ndarray:
        """Estimates, variances and degrees of freedom (3, k) at rows x (k, d).

        Query k does not use row `excluded_rows[k]`, unless that is −1. Where the query or that row
        has a leverage over 0.25, the estimate is NaN.
        """
        u = self._whiten_rows(x)
        estimate, excluded_variance = outcome.predict(x, self._coef), np.zeros(len(x))
        leverage = np.einsum("ij,ij->i", u, u)
        omitting = np.flatnonzero((excluded_rows >= 0) & outcome.moments.observed[excluded_rows])
        z = self._whiten_rows(outcome.design.X[excluded_rows[omitting]])
        h = self._leverage[excluded_rows[omitting]]
        leverage[omitting] = np.maximum(leverage[omitting], h)
        # Sherman and Morrison's formula removes the row.
        overlap = np.einsum("ij,ij->i", u[omitting], z)
        residuals = self._residuals[excluded_rows[omitting]]
        estimate[omitting] -= overlap * residuals
        weight = overlap / (1 - h.clip(max=MAX_LEVERAGE))
        u[omitting] += weight[:, None] * z
        excluded_variance[omitting] = (weight * residuals) ** 2
        variance = np.einsum("ij,ij->i", u @ self._meat, u) - excluded_variance
        squares = np.square(u @ self._sketch.T)
        df = np.einsum("ij,ij->i", u, u) ** 2 / np.einsum("ij,ij->i", squares, squares)
        df = df.clip(1, outcome.moments.count - len(self._meat))
        return np.array([np.where(leverage <= MAX_LEVERAGE, estimate, np.nan), variance, df])


def estimate_least_squares_means(
    points: PointEstimand, solve: Callable[[PointEstimand], Interval], level: float
) -> Interval:
    """Intervals by least squares, and by `solve` for the few queries of high leverage."""
    outcome, x, excluded_rows = points.outcome, points.x, points.excluded_rows
    fit = outcome.cache.get_or_compute("least squares", lambda: LeastSquares(outcome))
    parts = [
        fit.estimate_means(outcome, x[block], excluded_rows[block])
        for block in iter_blocks(len(x), 4 * SKETCH_ROWS)
    ]
    estimate, variance, df = np.hstack(parts)
    if (is_outlier := np.isnan(estimate)).any():
        interval = solve(
            PointEstimand(outcome, x[is_outlier], 1.0, None, excluded_rows[is_outlier])
        )
        estimate[is_outlier] = interval.estimate
        variance[is_outlier] = interval.std_error**2
        df[is_outlier] = interval.df
    notes = (WIDENED_NOTE,) if points.null_variance.any() else ()
    return Interval.from_error(estimate, np.sqrt(variance + points.null_variance), level, df, notes)
