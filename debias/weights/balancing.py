"""From the program's solution to the final weights on the complete rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from debias.linalg.design_matrix import subtract_centre
from debias.linalg.moments import CompleteCaseMoments
from debias.linalg.subspace import Subspace
from debias.weights.identifiability import build_unidentified_error
from debias.weights.outcome_fit import OutcomeFit

RELAXATION = 0.5
MAX_RELATIVE_IMBALANCE = 1 / 3


class BalancingWeights(NamedTuple):
    """The weights vᵢ = offset + Xᵢᵀθ on the complete rows, and the estimate that they give.

    Attributes
    ----------
    subspace : Subspace
        Where they balance exactly.
    correction : float
        The estimate less that of least squares on the pilot's support.
    relative_imbalance : float
        The fraction of ‖x‖∞ that stays unbalanced, at most ⅓.
    """

    theta: np.ndarray
    offset: float
    estimate: float
    subspace: Subspace
    correction: float
    relative_imbalance: float

    def compute_row_weights(self, moments: CompleteCaseMoments) -> np.ndarray:
        """v for all n rows, 0 where the outcome is missing."""
        return (moments.X @ self.theta + self.offset) * moments.observed

    def compute_squared_bias_bound(self, variance: float) -> float:
        """The squared bias to allow for, given how far the estimate lies from the refit.

        A correction beyond its noise shows that many small coefficients add up along the query.
        The weights then recover most of their sum, but not the fraction that stays unbalanced.
        """
        return (self.relative_imbalance * max(abs(self.correction) - 2 * variance**0.5, 0)) ** 2


def compute_balancing_weights(
    outcome: OutcomeFit,
    x: np.ndarray,
    intercept_weight: float,
    dual: np.ndarray,
    exact: bool = False,
) -> BalancingWeights:
    """Minimally adjust the weights to balance the intercept, `balanced_subspace` and x.

    If `exact`, they balance the dual solution ℓ too, and so are those of a least-squares fit.
    """
    moments, m = outcome.moments, outcome.moments.count
    x = subtract_centre(x, intercept_weight, moments.mean)
    subspace = outcome.balanced_subspace.add_direction(x)
    extended = subspace.add_direction(dual)
    subspace = extended if exact else subspace
    theta = -dual * m / (2 * len(moments.X))
    theta = theta + subspace.solve(x - moments.covariance.matvec(theta))
    # The penalty shrinks the few entries of a sparse ℓ, which leaves a bias: undo up to half of
    # that, as the relaxed Lasso does. In a dense ℓ most entries are noise, and shrinkage helps.
    theta += RELAXATION * np.mean(dual == 0) * (extended.solve(x) - theta)
    imbalance = x - moments.covariance.matvec(theta)
    if abs(imbalance @ x) > 1e-3 * (x @ x) + 1e-20:
        raise build_unidentified_error(outcome, np.arange(len(x)), imbalance)
    estimate = intercept_weight * outcome.mean + theta @ outcome.cross_covariance
    correction = (theta - outcome.support.solve(x)) @ outcome.cross_covariance
    relative = min(np.abs(imbalance).max() / (np.abs(x).max() or 1.0), MAX_RELATIVE_IMBALANCE)
    offset = intercept_weight - moments.mean @ theta
    return BalancingWeights(theta / m, offset / m, estimate, subspace, correction, relative)


def compute_balancing_steps(
    moments: CompleteCaseMoments,
    subspace: Subspace,
    weight_errors: np.ndarray,
    columns: Iterable[np.ndarray],
) -> list[np.ndarray]:
    """Return for each column the smallest change (n,) of the weights that balances it.

    Parameters
    ----------
    moments : CompleteCaseMoments
    subspace : Subspace
        No step changes its balance, the intercept's, or that of an earlier column.
    weight_errors : ndarray of shape (n,)
        The weights that complete data would have, less the present ones.
    columns : iterable of ndarray of shape (n,)
        The step is zero for one that depends on the others over the complete rows.
    """
    steps, directions = list[np.ndarray](), list[np.ndarray]()
    for column in columns:
        centred = (column - column[moments.observed].mean()) * moments.observed
        residual = centred - compute_projection(moments, subspace, centred @ moments.X)
        for direction in directions:
            residual -= direction * (direction @ residual)
        if (norm := np.linalg.norm(residual)) > 1e-4 * np.linalg.norm(column):
            directions.append(residual / norm)
            steps.append(residual * ((weight_errors - sum(steps)) @ column / norm**2))
        else:
            steps.append(np.zeros(len(column)))
    return steps


def compute_projection(
    moments: CompleteCaseMoments, subspace: Subspace, sums: np.ndarray
) -> np.ndarray:
    """Return the smallest weights (n,) that total 0 and give X the `sums` (d,) in `subspace`."""
    theta = subspace.solve(sums / moments.count)
    return (moments.X @ theta - moments.mean @ theta) * moments.observed
