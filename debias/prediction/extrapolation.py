"""Predictions for rows beyond those with an outcome: a line, and the error of following it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from debias.linalg.grams import iter_blocks
from debias.prediction.support import Support

MAX_ROWS = 20_000  # with an outcome, and as many without
MAX_QUADRATIC_COLUMNS = 12
TRUSTED_PENALTY, PENALTY = 1.0, 30.0  # in rows, on standardised columns
HUBER_THRESHOLD = 2.0 * 1.48  # median absolute residuals
GRADIENT_ERROR = 0.15  # of the change along the line
DRIFT_ERROR = 0.3  # residual standard deviations: at the edge, and for each unit of distance
EDGE_WIDTH = 0.3  # the distance over which the edge's own error sets in
MIN_GROWTH, MAX_GROWTH, MAX_SCATTER_FACTOR = 0.15, 1.0, 3.0
# The outermost fraction of rows is compared with the rest of a larger one: a local estimate, which
# is noisy, and a global one, which lags.
GROWTH_WINDOWS, MIN_GROWTH_ROWS = ((0.125, 0.5), (0.25, 1.0)), 250


class ExtrapolatedRows(NamedTuple):
    """How k rows differ from the nearest points of the support. A row inside it has no difference.

    Attributes
    ----------
    anchors : ndarray of shape (k, d)
        Those points, at which a flexible model can be trusted.
    distance : ndarray of shape (k,)
        In standard deviations of the rows with an outcome.
    offset : ndarray of shape (k,)
        The change of the outcome along the fitted line, from the anchor to the row.
    scatter_factor : ndarray of shape (k,)
        The scatter at the row, relative to that at its anchor.
    errors : ndarray of shape (3, k)
        Independent patterns of error in the mean, each of one standard deviation. All rows share
        each pattern's amplitude, so they do not average out.
    """

    anchors: np.ndarray
    distance: np.ndarray
    offset: np.ndarray
    scatter_factor: np.ndarray
    errors: np.ndarray

    @classmethod
    def inside(cls, X: np.ndarray) -> ExtrapolatedRows:
        """Return rows (k, d) that are their own anchors."""
        k = len(X)
        return cls(X.copy(), np.zeros(k), np.zeros(k), np.ones(k), np.zeros((3, k)))

    @property
    def mean_error(self) -> np.ndarray:
        """The standard error (k,) that extrapolation adds to a row's mean."""
        return np.linalg.norm(self.errors, axis=0)

    @property
    def weight(self) -> np.ndarray:
        """The weight (k,) of the line against an estimate that holds only inside, from 0 to 1."""
        return np.minimum(self.distance / EDGE_WIDTH, 1)


class Extrapolation:
    """Continues a regression along a straight line beyond its `Support`.

    The error has three parts: what a quadratic fit would predict instead, 15% of the change, and a
    drift that grows with the distance. The scatter grows at the rate that it does over the
    outermost rows with an outcome.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        Both are NaN where missing.
    trusted_count : int
        How many of the columns, from the first, are known to matter.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, trusted_count: int) -> None:
        rows = np.concatenate([_select_rows(X, mask) for mask in (~np.isnan(y), np.isnan(y))])
        X, is_observed = X[rows].astype(float), ~np.isnan(y[rows])
        self._fill = np.ma.median(np.ma.masked_invalid(X[is_observed]), axis=0).filled(0)
        self._scale = np.where(np.isnan(X), self._fill, X).std(axis=0)
        self._scale[self._scale <= 1e-9 * abs(self._fill)] = np.inf
        Z = self.standardize_rows(X)
        self.support = Support(Z, is_observed, trusted_count)
        self._Z, self._y = Z[is_observed], y[rows][is_observed]
        self._pairs = np.triu_indices(min(trusted_count, MAX_QUADRATIC_COLUMNS))
        self._penalties = np.where(np.arange(X.shape[1]) < trusted_count, TRUSTED_PENALTY, PENALTY)

    def standardize_rows(self, X: np.ndarray, dtype: type = float) -> np.ndarray:
        """Return rows (k, d) in the coordinates of `support`. A missing value becomes 0."""
        Z = np.subtract(X, self._fill, dtype=dtype)
        Z /= self._scale
        return np.nan_to_num(Z, copy=False)

    def compare_rows(self, X: np.ndarray) -> ExtrapolatedRows:
        """Return the anchor of each row (k, d), and what changes from there."""
        k, result = len(X), ExtrapolatedRows.inside(X)
        for block in iter_blocks(k, 4 * X.shape[1] + len(self._pairs[0])):
            anchors, distances = self.support.project(Z := self.standardize_rows(X[block]))
            if not (is_outside := distances.any(axis=1)).any():
                continue
            rows = np.arange(k)[block][is_outside]
            Z, anchors, distances = Z[is_outside], anchors[is_outside], distances[is_outside]
            result.anchors[rows] -= (Z - anchors) * np.nan_to_num(self._scale, posinf=0)
            result.distance[rows] = distance = distances.sum(axis=1)
            # A flexible model at the anchor describes rows that lie somewhat inside the edge.
            reach = distance + np.minimum(distance, EDGE_WIDTH)
            growth = distances @ self._scatter_growth / distance
            result.scatter_factor[rows] = np.minimum(1 + growth * reach, MAX_SCATTER_FACTOR)
            result.offset[rows], result.errors[:2, rows] = self._follow_line(anchors, Z)
            drift = DRIFT_ERROR * (distance + np.minimum(distance / EDGE_WIDTH, 1))
            result.errors[2, rows] = self._quadratic.sigma * drift
        return result

    def estimate_difference(self, X: np.ndarray) -> tuple[float, float]:
        """Return the change of the mean from one row to another (2, d), and its standard error."""
        first, second = self.standardize_rows(X)[:, None]
        (difference,), errors = self._follow_line(first, second)
        step, drift = (second - first)[0], np.diff(self.compare_rows(X).errors[2])[0]
        variance = self._line.sigma**2 * step @ self._inverse_gram @ step
        return difference, float(np.sqrt(variance + np.sum(errors**2) + drift**2))

    def _follow_line(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the change (k,) between standardised rows, and its two errors (2, k)."""
        offset = (end - start) @ self._line.coef
        curved = (self._append_products(end) - self._append_products(start)) @ self._quadratic.coef
        return offset, np.array([curved - offset, GRADIENT_ERROR * offset])

    def _append_products(self, Z: np.ndarray) -> np.ndarray:
        return np.hstack([Z, Z[:, self._pairs[0]] * Z[:, self._pairs[1]]])

    @cached_property
    def _line(self) -> RobustFit:
        return fit_huber_ridge(self._Z, self._y, self._penalties)

    @cached_property
    def _quadratic(self) -> RobustFit:
        penalties = np.append(self._penalties, np.full(len(self._pairs[0]), PENALTY))
        return fit_huber_ridge(self._append_products(self._Z), self._y, penalties)

    @cached_property
    def _inverse_gram(self) -> np.ndarray:
        centred = self._Z - self._Z.mean(axis=0)
        return np.linalg.inv(centred.T @ centred + np.diag(self._penalties))

    @cached_property
    def _scatter_growth(self) -> np.ndarray:
        """The relative growth (f,) of the residuals' 90th percentile, per unit toward each face."""
        sizes, count = np.abs(self._quadratic.residuals), len(self._y)
        rates = np.zeros((len(self.support.limits), len(GROWTH_WINDOWS)))
        if count < MIN_GROWTH_ROWS:
            return np.full(len(rates), MIN_GROWTH)
        for face, scores in enumerate(self.support.normals @ self._Z.T):
            order = np.argsort(-scores)
            for index, fractions in enumerate(GROWTH_WINDOWS):
                outer, inner, _ = np.split(order, [int(count * part) for part in fractions])
                outer_size, inner_size = (np.quantile(sizes[rows], 0.9) for rows in (outer, inner))
                if (separation := scores[outer].mean() - scores[inner].mean()) * inner_size > 0:
                    rates[face, index] = (outer_size / inner_size - 1) / separation
        return rates.mean(axis=1).clip(MIN_GROWTH, MAX_GROWTH)


class RobustFit(NamedTuple):
    """Slopes (d,), residuals (m,) and their standard deviation."""

    coef: np.ndarray
    residuals: np.ndarray
    sigma: float


def fit_huber_ridge(X: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> RobustFit:
    """Fit a ridge regression with an intercept, by three steps of Huber's reweighting."""
    X, penalty, weights = np.column_stack([X, np.ones(len(y))]), np.diag([*penalties, 0]), 1.0
    for _ in range(3):
        weighted = X.T * weights
        coef = np.linalg.solve(weighted @ X + penalty, weighted @ y)
        sizes = np.abs(residuals := y - X @ coef) + 1e-300
        weights = np.minimum(1, HUBER_THRESHOLD * np.median(sizes) / sizes)
    return RobustFit(coef[:-1], residuals, float(residuals.std()))


def _select_rows(X: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return up to `MAX_ROWS` of the masked rows, evenly spaced in the order of their values."""
    rows = np.flatnonzero(mask)
    return rows[np.lexsort(X[rows, :3].T[::-1])][:: 1 + max(len(rows) - 1, 0) // MAX_ROWS]
