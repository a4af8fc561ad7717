"""The internal design matrix, and the transformation from the user's row order and units."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from debias.errors import InferenceError
from debias.linalg.compact import allocate_matrix
from debias.linalg.grams import iter_blocks
from debias.validation import ColumnSchema, format_names, validate_row_indices

N_FOLDS = 5


def subtract_centre(x: np.ndarray, intercept_weight: float, centre: np.ndarray) -> np.ndarray:
    """Return x − intercept_weight · centre, with differences at rounding level set to zero."""
    difference = x - intercept_weight * centre
    return np.where(np.abs(difference) > 1e-12 * intercept_weight, difference, 0.0)


class DesignMatrix:
    """A private copy of X, with its cross-validation folds.

    Under the standard recipe the copy is invariant to units and row order: constant columns are
    dropped, the others have mean 0, variance 1 and a positive skew, and the rows are sorted by
    content before a seeded shuffle. The paper's recipe takes X as it is.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    columns : ColumnSchema
    is_standard : bool
        Whether the recipe is the standard one.
    seed : int
    tie_breakers : sequence of ndarray of shape (n,)
        They order the rows that are equal in X.

    Attributes
    ----------
    kept_columns, labels : ndarray
        The indices and labels of the user's columns that vary.
    order, position : ndarray of shape (n,)
        The user's row at each position, and its inverse.
    """

    def __init__(
        self,
        X: np.ndarray,
        columns: ColumnSchema,
        is_standard: bool,
        seed: int,
        tie_breakers: Sequence,
    ) -> None:
        n, d = X.shape
        if n < N_FOLDS:
            raise InferenceError(f"{n} rows are too few for {N_FOLDS} folds (n_samples = {n}).")
        self.columns, self.is_standard, self.seed = columns, is_standard, seed
        self.kept_columns, self.order = np.arange(d), np.arange(n)
        self.shift, self.scale = np.zeros(d), np.ones(d)
        shuffle = np.random.RandomState(seed).permutation(n)  # as scikit-learn's KFold draws it
        self.fold = np.sort(np.arange(n) % N_FOLDS)[np.argsort(shuffle)]
        if is_standard:
            self._fit_scaling(X)
        if not (d := len(self.kept_columns)):
            raise InferenceError("No column of X varies, so there is nothing to fit.")
        if is_standard:
            projection = np.random.default_rng(0).standard_normal(d)
            key = [
                (self._scale_rows(X[rows]) * projection).sum(axis=1)
                for rows in iter_blocks(n, d, fit_cache=True)
            ]
            self.order = np.lexsort([*tie_breakers, np.concatenate(key)])[shuffle]
        self.labels = columns.labels[self.kept_columns]
        self.position = np.argsort(self.order)
        self.X = allocate_matrix(n, d)
        for rows in iter_blocks(n, d, fit_cache=True):
            self.X[rows] = self._scale_rows(X[self.order[rows]])

    def _fit_scaling(self, X: np.ndarray) -> None:
        low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        self.kept_columns = np.flatnonzero(high - low > 1e-15 * np.maximum(abs(low), abs(high)))
        self.shift = low + sum(
            (X[rows] - low).sum(axis=0) for rows in iter_blocks(*X.shape, fit_cache=True)
        ) / len(X)
        self.scale = high - low
        second_moment, third_moment = np.zeros((2, len(self.kept_columns)))
        for rows in iter_blocks(*X.shape, fit_cache=True):
            scaled = self._scale_rows(X[rows])
            second_moment += np.einsum("ij,ij->j", scaled, scaled)
            third_moment += np.einsum("ij,ij,ij->j", scaled, scaled, scaled)
        self.scale[self.kept_columns] *= np.sqrt(second_moment / len(X)) * np.where(
            third_moment < -1e-9 * second_moment, -1, 1
        )

    def _scale_rows(self, rows: np.ndarray, intercept_weight: float = 1.0) -> np.ndarray:
        kept = slice(None) if len(self.kept_columns) == len(self.shift) else self.kept_columns
        out = np.subtract(rows[:, kept], intercept_weight * self.shift[kept], order="C")
        out /= self.scale[kept]
        return out

    def transform_queries(
        self, rows: ArrayLike, intercept_weight: float
    ) -> tuple[np.ndarray, int | slice]:
        """Return the queries (k, d) in the design's units, and the index that restores their shape.

        `intercept_weight` is a query's coefficient on the intercept: 1 for means, 0 for contrasts.
        """
        x, output_index = self.columns.parse_queries("X" if intercept_weight else "x", rows)
        if not (intercept_weight or x.any(axis=1).all()):
            raise InferenceError("The query is zero, so xᵀβ is exactly 0 and has no interval.")
        constant = np.setdiff1d(np.arange(len(self.shift)), self.kept_columns)
        is_equal = np.isclose(x[:, constant], intercept_weight * self.shift[constant], 1e-12, 0)
        if not is_equal.all():
            raise InferenceError(
                "The data cannot identify this query: it varies columns that are constant in the "
                f"sample: {format_names(self.columns.labels[constant[~is_equal.all(axis=0)]])}."
            )
        return self._scale_rows(x, intercept_weight), output_index

    def get_row_positions(self, rows: ArrayLike | None, count: int) -> np.ndarray:
        """Return the positions (count,) of the user's `rows`; −1 or None means no row."""
        index = validate_row_indices(rows, count, len(self.X))
        return np.where(index >= 0, self.position[index], -1)

    def encode_clusters(self, groups: ArrayLike | None) -> np.ndarray | None:
        """Return integer codes (n,) from 0, in the design's row order, for labels of any type."""
        if groups is None:
            return None
        self.check_standard_recipe("Errors shared within groups")
        if (labels := np.asarray(groups)).shape != self.order.shape:
            raise InferenceError(f"groups must have shape {self.order.shape}, not {labels.shape}.")
        labels = labels.astype(str) if labels.dtype == object else labels
        codes = np.unique(labels, return_inverse=True)[1]
        if codes.max() < 1:
            raise InferenceError("Errors shared within groups need at least two groups.")
        return codes[self.order]

    def check_standard_recipe(self, feature: str) -> None:
        """Raise InferenceError under the paper's recipe, which does not define `feature`."""
        if not self.is_standard:
            raise InferenceError(f"{feature} are not in the paper's recipe: use recipe='standard'.")

    def expand_to_all_columns(self, values: np.ndarray) -> np.ndarray:
        """Scatter the values of the kept columns into an array (d,), with 0 for the others."""
        return np.bincount(self.kept_columns, values, len(self.shift))
