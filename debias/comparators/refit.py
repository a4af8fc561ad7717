"""Refit: least squares on the columns that the scaled Lasso keeps."""

import numpy as np
from scipy import linalg

from debias.comparators.base import ComparatorMethod, QueryEstimates
from debias.errors import InferenceError
from debias.solvers.scaled_lasso import fit_scaled_lasso


class LassoRefit(ComparatorMethod):
    """The t interval takes the selection as given, so a dropped column has no uncertainty."""

    max_columns = np.inf

    def estimate_queries(self, y: np.ndarray, queries: np.ndarray) -> QueryEstimates:
        support = np.flatnonzero(fit_scaled_lasso(self.X, y).coef)
        return fit_least_squares(self.X[:, support], y, queries[:, support], self.centred)


def fit_least_squares(
    X: np.ndarray, y: np.ndarray, queries: np.ndarray, centred: bool
) -> QueryEstimates:
    """Fit ordinary least squares, with the minimum-norm solution if it is not unique."""
    inverse, rank = linalg.pinvh(X.T @ X, rtol=1e-11, return_rank=True)
    df = len(y) - rank - centred
    if df < 1:
        raise InferenceError(
            f"Least squares on {X.shape[1]} columns fits all {len(y)} outcomes exactly, "
            "which leaves nothing to estimate the noise from."
        )
    coef = inverse @ (y @ X)
    sigma = float(np.linalg.norm(y - X @ coef) / np.sqrt(df))
    return QueryEstimates(queries @ coef, np.sum(queries @ inverse * queries, axis=1), sigma, df=df)
