"""The scaled Lasso (Sun & Zhang 2012): its penalty is proportional to its estimate of the noise."""

from typing import NamedTuple

import numpy as np

from debias.linalg.grams import GramMatrices
from debias.solvers.lasso_path import LassoPath

MAX_ITER = 2000
NOISE_FLOOR = 1e-5  # relative to the outcome's RMS; a Gram matrix resolves nothing smaller


class Pilot(NamedTuple):
    """Coefficients (d,) and the root mean squared residual."""

    coef: np.ndarray
    sigma: float


def compute_universal_penalty(m: int, d: int) -> float:
    """√(2 ln d / m), the penalty per unit of noise."""
    return float(np.sqrt(2 * np.log(max(d, 2)) / m))


def fit_scaled_lasso(X: np.ndarray, y: np.ndarray, penalty: float | None = None) -> Pilot:
    """Fit y ≈ Xβ as given, with no intercept and no scaling, at λ = σ̂ · `penalty`."""
    m, d = X.shape
    grams = GramMatrices.from_rows(X) if d > m else GramMatrices.from_matrix(X.T @ X, m)
    penalty = compute_universal_penalty(m, d) if penalty is None else penalty
    return fit_scaled_lasso_from_moments(grams, y @ X / m, y @ y / m, penalty)


def fit_scaled_lasso_from_moments(
    grams: GramMatrices, xy: np.ndarray, yy: float, penalty: float
) -> Pilot:
    """Fit the scaled Lasso from XᵀX / m, Xᵀy / m and yᵀy / m.

    σ̂ decreases monotonically, so the iterations together traverse the path once.
    """
    path = LassoPath(grams, -xy)
    sigma = np.sqrt(yy)
    for _ in range(MAX_ITER):
        lasso_penalty = penalty * sigma
        coef = path.advance(lasso_penalty)
        # The optimality conditions give this form of the mean squared residual.
        previous = sigma
        sigma = np.sqrt(max(yy - xy @ coef - lasso_penalty * np.abs(coef).sum(), 0.0))
        if previous - sigma <= 1e-12 * previous or sigma <= NOISE_FLOOR * np.sqrt(yy):
            break
    return Pilot(path.check_optimality(coef, lasso_penalty), float(sigma))
