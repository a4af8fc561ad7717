"""Identifiability of a query from the complete rows."""

import numpy as np

from debias.errors import InfeasibleError, UnidentifiedError
from debias.linalg.design_matrix import subtract_centre
from debias.linalg.subspace import compute_null_space
from debias.solvers.lasso_path import LassoPath
from debias.validation import format_names
from debias.weights.outcome_fit import OutcomeFit

NULL_TOLERANCE = 1e-4  # a smaller fraction of a query in the null space is ignored


def split_null_space(
    outcome: OutcomeFit, x: np.ndarray, intercept_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Split queries (k, d) into their estimable part, and a variance (k,) for the rest.

    The variance comes from a prior: along a direction in which no complete row varies, the
    standardised coefficient has unit variance.
    """
    centred = subtract_centre(x, intercept_weight, outcome.moments.mean)
    null_part = centred @ outcome.null_space.T @ outcome.null_space
    null_part[
        np.linalg.norm(null_part, axis=1) <= NULL_TOLERANCE * np.linalg.norm(centred, axis=1)
    ] = 0
    return x - null_part, np.sum(null_part**2, axis=1) * outcome.variance


def check_contrast(outcome: OutcomeFit, x: np.ndarray) -> None:
    """Raise UnidentifiedError, naming the collinear columns, if x (d,) is not estimable."""
    if (null_part := x - split_null_space(outcome, x[None], 0.0)[0][0]).any():
        raise build_unidentified_error(outcome, np.arange(len(x)), null_part)
    # In a wide design, a duplicated column cannot be balanced to within half of its size.
    if np.count_nonzero(x) <= max(1, outcome.moments.count // 20):
        path = LassoPath(outcome.moments.covariance, x)
        try:
            path.advance(0.499 * np.abs(x).max())
        except InfeasibleError:
            null = compute_null_space(outcome.moments.covariance, path.columns)
            raise build_unidentified_error(
                outcome, path.columns, np.abs(null).sum(axis=0)
            ) from None


def build_unidentified_error(
    outcome: OutcomeFit, columns: np.ndarray, direction: np.ndarray
) -> Exception:
    """Build the error for a query that varies along `direction`, a combination of `columns`."""
    involved = np.sort(columns[np.abs(direction) >= NULL_TOLERANCE * np.abs(direction).max()])
    return UnidentifiedError(
        "The data cannot identify this query. Among the rows with an outcome, these columns are "
        f"collinear or constant: {format_names(outcome.design.labels[involved])}."
    )
