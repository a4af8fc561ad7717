"""The predictive distribution of an individual row's outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from debias.errors import InferenceError
from debias.fitted_state import CheckedEstimator
from debias.interval import Interval, validate_level
from debias.linalg.grams import iter_blocks
from debias.prediction.extrapolation import ExtrapolatedRows, Extrapolation
from debias.prediction.quantile_model import (
    MEDIAN_INDEX,
    QUANTILE_LEVELS,
    MarginalQuantiles,
    QuantileModel,
)
from debias.threads import SharedCache, map_in_threads
from debias.validation import ColumnSchema, validate_array, validate_outcomes, validate_row_indices

NORMAL_SCORES = ndtri(QUANTILE_LEVELS)
_END_KNOTS = 2 * NORMAL_SCORES[[0, -1]] - NORMAL_SCORES[[3, -4]]
KNOTS = np.insert(NORMAL_SCORES, [0, len(NORMAL_SCORES)], _END_KNOTS)
MIN_TRAINING_ROWS, MAX_TRAINING_ROWS, MAX_PATTERN_ROWS = 10, 50_000, 5_000
MIN_MISSING_COUNT = 30  # missing values that a column needs to get an indicator
BATCH_SIZE = 8192


@dataclass(frozen=True, eq=False)
class Distribution:
    """A distribution for each of k rows.

    Between its 17 stored quantiles, from 0.5% to 99.5%, the quantile function is linear in the
    normal score. Beyond them it keeps the slope that it has over the outer 5%.

    Attributes
    ----------
    grid : ndarray of shape (k, 17)
        The stored quantiles. NaN for a row that has no model.
    n_outcomes : int
        The number of training outcomes.
    """

    grid: np.ndarray
    n_outcomes: int

    @classmethod
    def unknown(cls, k: int, n_outcomes: int) -> Self:
        """Return an all-NaN distribution for k rows."""
        return cls(np.full((k, len(QUANTILE_LEVELS)), np.nan), n_outcomes)

    @property
    def median(self) -> np.ndarray:
        """The point estimate (k,)."""
        return self.grid[:, MEDIAN_INDEX]

    @property
    def mean(self) -> np.ndarray:
        """The mean (k,), by the midpoint rule on 50 quantiles."""
        return self.quantile(np.arange(0.5, 50) / 50).mean(axis=1)

    def extrapolate(self, rows: ExtrapolatedRows, with_mean_error: bool = True) -> Distribution:
        """Move distributions from the anchors of `rows` to the rows, and widen them."""
        grid, is_moved = self.grid.copy(), rows.distance > 0
        median = grid[is_moved, MEDIAN_INDEX, None]
        spreads = np.hypot(
            (grid[is_moved] - median) * rows.scatter_factor[is_moved, None],
            with_mean_error * rows.mean_error[is_moved, None] * NORMAL_SCORES,
        )
        grid[is_moved] = median + rows.offset[is_moved, None] + np.sign(NORMAL_SCORES) * spreads
        return Distribution(grid, self.n_outcomes)

    def quantile(self, probability: ArrayLike) -> np.ndarray:
        """The values below which the outcome lies with these probabilities.

        Parameters
        ----------
        probability : float or array-like of shape (q,) or (k, q)

        Returns
        -------
        ndarray of shape (k,) or (k, q)
        """
        scores = ndtri(np.atleast_2d(np.asarray(probability, dtype=float)))
        if not np.isfinite(scores).all():
            raise InferenceError("A quantile's probability must lie between 0 and 1, such as 0.84.")
        values = self._interpolate(scores, inverse=False)
        return values if np.ndim(probability) else values[:, 0]

    def cdf(self, values: ArrayLike) -> np.ndarray:
        """The probability (k,) that each row's outcome is at most its value, of shape (k,)."""
        return ndtr(self._interpolate(np.reshape(values, (-1, 1)), inverse=True))[:, 0]

    def _interpolate(self, points: np.ndarray, inverse: bool) -> np.ndarray:
        """From normal scores (k or 1, q) to values, or from values (k, 1) to scores."""
        ends = 2 * self.grid[:, [0, -1]] - self.grid[:, [3, -4]]
        values, scores = np.hstack([ends[:, :1], self.grid, ends[:, 1:]]), KNOTS[None]
        x, y = (values, scores) if inverse else (scores, values)
        right = (
            (x < points).sum(axis=1, keepdims=True) if inverse else np.searchsorted(KNOTS, points)
        )
        right = right.clip(1, len(KNOTS) - 1)
        x0, x1, y0, y1 = (np.take_along_axis(v, j, 1) for v in (x, y) for j in (right - 1, right))
        return y0 + (y1 - y0) * (points - x0) / np.maximum(x1 - x0, 1e-200)

    def sample(self, size: int = 1, random_state: int | np.random.Generator = 0) -> np.ndarray:
        """Independent random draws (k, size)."""
        uniform = np.random.default_rng(random_state).uniform(1e-9, 1, (len(self.grid), size))
        return self.quantile(uniform)

    def interval(self, level: float = 0.95) -> Interval:
        """The equal-tailed prediction interval. It takes level / (1 − level) outcomes, 19 at 95%.

        Returns
        -------
        Interval
            Of arrays (k,). `estimate` is the median, and `std_error` half the 16% to 84% range.
        """
        min_outcomes = max(
            MIN_TRAINING_ROWS, int(np.ceil(validate_level(level) / (1 - level) - 1e-9))
        )
        if self.n_outcomes < min_outcomes:
            raise InferenceError(
                f"{self.n_outcomes} outcomes are too few for a {level:.1%} prediction interval: "
                f"it takes {min_outcomes}."
            )
        lower, low, high, upper = self.quantile([(1 - level) / 2, 0.16, 0.84, (1 + level) / 2]).T
        return Interval(self.median, (high - low) / 2, lower, upper, level)


class ConditionalDistribution(CheckedEstimator):
    """Predicts the distribution of an outcome from columns, with each tail calibrated separately.

    A model trains on at most 50,000 outcomes, and is fitted when it is first needed. A row of the
    sample is predicted by a model without its fold, one of 3 to 10, so its outcome is not used.
    Beyond the rows that have an outcome, a distribution follows the fitted line and widens.

    Parameters
    ----------
    trusted : int
        How many of the columns, from the first, are known to matter. They are hardly penalised.
        A row that lacks one of them, where fewer than 30 training rows do, gets a model of only the
        columns that it has.
    random_state : int

    Attributes
    ----------
    extrapolation_ : Extrapolation
        The region that the outcomes cover. The rows without one help to find its edge.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 3))
    >>> y = X[:, 0] - rng.exponential(size=2000)
    >>> low, median, high = ConditionalDistribution().fit(X, y).at([0, 0, 0]).quantile(
    ...     [0.05, 0.5, 0.95]
    ... )[0]
    >>> bool(median - low > 2 * (high - median))
    True
    """

    _FITTED_ATTRIBUTES = ("_columns", "_has_indicator", "_y", "extrapolation_")

    def __init__(self, trusted: int = 0, random_state: int = 0) -> None:
        self.trusted, self.random_state = trusted, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Validate and store the sample.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            Both are NaN where missing. At least 10 outcomes must be observed.

        Returns
        -------
        ConditionalDistribution
            This estimator.
        """
        rows = validate_array("X", X, ("n", "d"), allow_missing=True)
        y, self._columns = validate_outcomes(y, len(rows)), ColumnSchema(X, rows.shape[1])
        observed = np.flatnonzero(~np.isnan(y))
        if (count := len(observed)) < MIN_TRAINING_ROWS:
            raise InferenceError(
                f"{count} outcomes are too few for a prediction interval: "
                f"it takes {MIN_TRAINING_ROWS}."
            )
        # Sorting by content first makes the folds independent of the order of the rows.
        projection = np.random.default_rng(0).normal(size=(d := rows.shape[1]))
        key = [
            np.nan_to_num(rows[observed[block]] * projection).sum(axis=1)
            for block in iter_blocks(count, d)
        ]
        shuffle = np.random.default_rng(self.random_state).permutation(count)[:MAX_TRAINING_ROWS]
        training = observed[np.lexsort([y[observed], np.concatenate(key)])[shuffle]]
        self._X: np.ndarray = rows[training].astype(float)
        self._y: np.ndarray = y[training]
        self._models, self.extrapolation_ = SharedCache(), Extrapolation(rows, y, self.trusted)
        self._fold = np.arange(len(training)) % np.clip(20_000 // count, 3, 10)
        self._fold_of_row = np.full(len(rows) + 1, -1)  # the last entry is for index −1
        self._fold_of_row[training] = self._fold
        is_missing = np.isnan(self._X)
        self._has_indicator = is_missing.sum(axis=0) >= MIN_MISSING_COUNT
        self._medians = np.ma.median(np.ma.array(self._X, mask=is_missing), axis=0).filled(0)
        return self

    def at(self, X: ArrayLike, own_rows: ArrayLike | None = None) -> Distribution:
        """The distribution of the outcome at some rows.

        Parameters
        ----------
        X : array-like of shape (d,) or (k, d)
        own_rows : array-like of shape (k,), optional
            For rows of the sample, the index of each, and otherwise −1.

        Returns
        -------
        Distribution
        """
        x = self._columns.parse_queries("X", X, allow_missing=True)[0]
        indices = validate_row_indices(own_rows, len(x), len(self._fold_of_row) - 1)
        rows = self.extrapolation_.compare_rows(x)
        return self._predict_distribution(rows.anchors, self._fold_of_row[indices]).extrapolate(
            rows
        )

    def impute(self, X: ArrayLike, count: int) -> np.ndarray:
        """Draws for multiple imputation, at rows whose outcome is missing.

        Each set of draws comes from a model of a random half of the sample, which varies as a
        bootstrap would. The sets thus differ by the model's own error too, as Rubin's rules need.
        The rows of a set share one draw of the error of extrapolation.

        Parameters
        ----------
        X : array-like of shape (k, d)
        count : int

        Returns
        -------
        ndarray of shape (k, count)
        """
        x, m = self._columns.parse_queries("X", X, allow_missing=True)[0], len(self._y)
        rows = self.extrapolation_.compare_rows(x)

        def draw_imputation(rng: np.random.Generator) -> np.ndarray:
            half = rng.permutation(m)[: max(m // 2, MIN_TRAINING_ROWS)]
            model = ConditionalDistribution(self.trusted, int(rng.integers(2**31)))
            model.fit(self._X[half], self._y[half])
            distribution = model._predict_distribution(rows.anchors, np.full(len(x), -1))
            draws = distribution.extrapolate(rows, with_mean_error=False).sample(1, rng)
            return draws + rows.errors.T @ rng.normal(size=(len(rows.errors), 1))

        return np.hstack(
            map_in_threads(draw_imputation, np.random.default_rng(self.random_state).spawn(count))
        )

    def unfamiliar_gaps(self, X: np.ndarray) -> np.ndarray:
        """Whether each row (k, d) lacks a trusted column that under 30 training rows lack."""
        return (np.isnan(X) & ~self._has_indicator)[:, : self.trusted].any(axis=1)

    def _predict_distribution(self, x: np.ndarray, folds: np.ndarray) -> Distribution:
        is_rare_pattern, tasks = self.unfamiliar_gaps(x), list[tuple]()
        for fold in np.unique(folds[~is_rare_pattern]):
            tasks.append((int(fold), (), np.flatnonzero((folds == fold) & ~is_rare_pattern)))
        patterns, pattern_indices = np.unique(
            np.isnan(x[is_rare_pattern]), axis=0, return_inverse=True
        )
        for index, pattern in enumerate(patterns):
            absent = tuple(np.flatnonzero(pattern).tolist())
            tasks.append((-1, absent, np.flatnonzero(is_rare_pattern)[pattern_indices == index]))
        grid = np.full((len(x), len(QUANTILE_LEVELS)), np.nan)

        def predict_rows(task: tuple[int, tuple[int, ...], np.ndarray]) -> None:
            fold, absent, rows = task
            if model := self._models.get_or_compute(
                (fold, absent), lambda: self._fit_model(fold, absent)
            ):
                for start in range(0, len(rows), BATCH_SIZE):
                    batch = rows[start : start + BATCH_SIZE]
                    grid[batch] = model(self._fill_missing(x[batch], absent))

        map_in_threads(predict_rows, tasks)
        return Distribution(grid, len(self._y))

    def _fit_model(
        self, fold: int, absent: tuple[int, ...]
    ) -> QuantileModel | MarginalQuantiles | None:
        """Fit the model without `fold`, or without the `absent` columns and rows that lack them."""
        rows = np.flatnonzero(self._fold != fold)
        if absent:
            rare = [
                column
                for column in absent
                if column < self.trusted and not self._has_indicator[column]
            ]
            rows = np.flatnonzero(~np.isnan(self._X[:, rare]).all(axis=1))[:MAX_PATTERN_ROWS]
        X = self._fill_missing(self._X[rows], absent)
        if len(rows) < MIN_TRAINING_ROWS - 1:
            return None
        if not np.ptp(X, axis=0).any():
            return MarginalQuantiles(self._y[rows])
        return QuantileModel(X, self._y[rows], np.arange(self.trusted), self.random_state)

    def _fill_missing(self, X: np.ndarray, absent: tuple[int, ...]) -> np.ndarray:
        """Impute medians, and append an indicator for each column that is often missing."""
        is_missing = np.isnan(X)
        is_missing[:, list(absent)] = True
        return np.hstack(
            [np.where(is_missing, self._medians, X), is_missing[:, self._has_indicator]]
        )
