"""One interface to the four comparators, on complete-case, weighted or oracle data."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from debias.comparators.base import ComparatorMethod
from debias.comparators.javanmard import JavanmardLasso
from debias.comparators.nodewise import NodewiseLasso
from debias.comparators.refit import LassoRefit
from debias.comparators.ridge import RidgeProjection
from debias.errors import InferenceError
from debias.fitted_state import CheckedEstimator
from debias.interval import FloatOrArray, Interval, validate_level
from debias.notes import Note
from debias.validation import (
    ColumnSchema,
    check_choice,
    validate_array,
    validate_outcomes,
    validate_probabilities,
)
from debias.weights.outcome_fit import check_outcome_count

METHODS: dict[str, type[ComparatorMethod]] = {
    "refit": LassoRefit,
    "dl-jav": JavanmardLasso,
    "dl-vdg": NodewiseLasso,
    "r-proj": RidgeProjection,
}
COMPARATORS = tuple(METHODS)
DATA_MODES = ("complete", "ipw", "oracle")
ZERO_WIDTH_MESSAGE = (
    "The Lasso dropped every column in this query, so Refit gives zero with no width."
)


class Comparator(CheckedEstimator):
    """A published alternative to the debiasing program.

    Parameters
    ----------
    name : {"refit", "dl-jav", "dl-vdg", "r-proj"}
    data : {"complete", "ipw", "oracle"}
        "complete" drops the rows with no outcome. "ipw" also divides each row by the root of its
        propensity. "oracle" needs every outcome, so only a simulation can use it.
    standardize : bool
        Add an intercept and scale the columns. False gives the published method.
    """

    _FITTED_ATTRIBUTES = ("_columns", "_observed", "_method", "_y")

    def __init__(self, name: str, data: str = "complete", standardize: bool = True) -> None:
        check_choice("comparator", name, COMPARATORS)
        check_choice("data", data, DATA_MODES)
        self.name, self.data, self.standardize = name, data, standardize

    def fit(self, X: ArrayLike, y: ArrayLike, propensity_scores: ArrayLike | None = None) -> Self:
        """Validate and store the sample.

        Parameters
        ----------
        X : array-like of shape (n, d)
            All methods but "refit" take at most 5,000 columns.
        y : array-like of shape (n,)
            NaN where missing.
        propensity_scores : array-like of shape (n,), optional
            Needed by "ipw".

        Returns
        -------
        Comparator
            This estimator.
        """
        table, X = X, validate_array("X", X, ("n", "d"))
        y, method = validate_outcomes(y, len(X)), METHODS[self.name]
        self._columns = ColumnSchema(table, X.shape[1])
        if X.shape[1] > method.max_columns:
            raise InferenceError(
                f"{self.name} takes at most {method.max_columns} columns, not {X.shape[1]}."
            )
        self._observed = ~np.isnan(y)
        if self.data == "oracle" and not self._observed.all():
            raise InferenceError("Oracle data needs every outcome, the missing ones included.")
        check_outcome_count(self._observed.sum())
        X = X[self._observed].astype(float, copy=False)
        self._weights = self._compute_row_weights(propensity_scores)
        self._centre, self._scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if self.standardize:
            self._centre, self._scale = _compute_centre_and_scale(X, self._weights)
            X -= self._centre
            X /= self._scale
        X *= np.sqrt(self._weights)[:, None]
        if not X.any():
            raise InferenceError("No column varies among the rows with an outcome.")
        self._method = method(X, centred=self.standardize)
        return self._set_outcome(y)

    def with_outcome(self, y: ArrayLike) -> Self:
        """Return a copy for another outcome, missing in the same rows. Work on X is shared."""
        return copy.copy(self)._set_outcome(
            validate_outcomes(y, len(self._observed), self._observed)
        )

    def mean_at(self, X: ArrayLike, level: float = 0.95) -> Interval:
        """Return the Interval for E[Y | X] at one row (d,) or several (k, d)."""
        return self._estimate_interval(X, level, intercept=self.standardize)

    def contrast(self, x: ArrayLike, level: float = 0.95) -> Interval:
        """Return the Interval for xᵀβ, without the intercept, at x (d,) or (k, d)."""
        return self._estimate_interval(x, level, intercept=False)

    def _compute_row_weights(self, propensity_scores: ArrayLike | None) -> np.ndarray:
        if self.data != "ipw":
            return np.ones(self._observed.sum())
        if propensity_scores is None:
            raise InferenceError("Inverse probability weighting needs propensity_scores.")
        scores = validate_probabilities("propensity_scores", propensity_scores, len(self._observed))
        if not (scores := scores[self._observed]).all():
            raise InferenceError("A row with an outcome has a propensity of 0: no finite weight.")
        return 1 / scores / (np.mean(1 / scores) if self.standardize else 1.0)

    def _set_outcome(self, y: np.ndarray) -> Self:
        y = y[self._observed]
        if np.ptp(y) == 0:
            raise InferenceError("Every observed outcome is the same.")
        self._y_offset, self._y_scale = 0.0, 1.0
        if self.standardize:
            self._y_offset, self._y_scale = _compute_centre_and_scale(y, self._weights)
        self._y = (y - self._y_offset) / self._y_scale * np.sqrt(self._weights)
        return self

    def _estimate_interval(self, x: ArrayLike, level: float, intercept: bool) -> Interval:
        queries, output_index = self._columns.parse_queries("The query", x)
        result = self._method.estimate_queries(
            self._y, (queries - intercept * self._centre) / self._scale
        )
        error = result.sigma * np.sqrt(result.unit_variance + intercept / len(self._y))
        # The bias bound widens the interval; adding it here keeps the p-value consistent.
        error += result.bias_bound / stdtrit(result.df, (1 + validate_level(level)) / 2)
        estimate = intercept * self._y_offset + self._y_scale * result.estimate
        has_zero_width = self.name == "refit" and not error.all()
        notes = (Note(ZERO_WIDTH_MESSAGE, "zero-width", "warning"),) if has_zero_width else ()
        interval = Interval.from_error(estimate, self._y_scale * error, level, result.df, notes)
        return interval[output_index]


def _compute_centre_and_scale(
    values: np.ndarray, weights: np.ndarray
) -> tuple[FloatOrArray, FloatOrArray]:
    """Return weighted means and deviations. A constant gets an infinite scale, which zeroes it."""
    centre = weights @ values / weights.sum()
    scale = np.sqrt(weights @ (values - centre) ** 2 / weights.sum())
    return centre, np.where(np.ptp(values, axis=0) > 0, scale, np.inf)
