"""The debiased Lasso of Javanmard & Montanari (2014), with the choices of their R function."""

from functools import cached_property

import numpy as np
from scipy import sparse, special

from debias.comparators.base import ComparatorMethod, QueryEstimates
from debias.comparators.refit import fit_least_squares
from debias.errors import InferenceError
from debias.solvers.lasso_path import LassoPath

RELAXATION_FACTOR = 1.3  # μ grows by this factor for a column that cannot be balanced at it


class JavanmardLasso(ComparatorMethod):
    """Row j of M minimises mᵀΣ̂m subject to ‖Σ̂m − eⱼ‖∞ ≤ μ = 2√(ln d / m).

    Columns are scaled to a mean square of 1. With twice as many rows as columns M is the inverse
    of Σ̂, and the method is least squares.
    """

    def __init__(self, X: np.ndarray, centred: bool) -> None:
        scale = np.sqrt(np.mean(X**2, axis=0))
        self.scale = np.where(scale > 0, scale, 1.0)
        super().__init__(X / self.scale, centred)

    def estimate_queries(self, y: np.ndarray, queries: np.ndarray) -> QueryEstimates:
        queries = queries / self.scale
        if self.m >= 2 * self.d:
            return fit_least_squares(self.X, y, queries, self.centred)
        penalty = np.sqrt(-special.ndtri(0.1 / self.d) / self.m)
        coef = self.fit_pilot(y, penalty).coef
        coef = coef + self.compute_correction(y, coef, self.inverse)
        sigma, signal_count = self._estimate_noise(coef)

        # The largest imbalances, one for each other signal, bound the remaining bias.
        scores = queries @ self.inverse
        imbalance = np.sort((scores @ self.gram - queries) ** 2, axis=1)[:, ::-1]
        bound = sigma * penalty * np.sqrt(imbalance[:, : max(signal_count - 1, 0)].sum(axis=1))
        return QueryEstimates(queries @ coef, self.compute_unit_variance(scores), sigma, bound)

    @cached_property
    def inverse(self) -> sparse.csr_array:
        """M, an approximate inverse of Σ̂."""
        return sparse.csr_array(np.array([self._solve_row(j) for j in range(self.d)]))

    @cached_property
    def _variances(self) -> np.ndarray:
        return self.inverse.multiply(self.inverse @ self.gram).sum(axis=1) / self.m

    def _solve_row(self, j: int) -> np.ndarray:
        unit_vector = np.zeros(self.d)
        if self.gram[j, j] == 0:
            return unit_vector
        unit_vector[j] = 1.0
        mu = 2 * np.sqrt(np.log(self.d) / self.m)
        max_imbalance = np.abs(self.gram[j] - unit_vector).max()
        while mu < max_imbalance / (1 + max_imbalance):
            try:
                return LassoPath(self.grams, -unit_vector).advance(mu)
            except InferenceError:
                mu *= RELAXATION_FACTOR
        # A multiple of eⱼ is feasible, as in the R function.
        return unit_vector / (1 + max_imbalance)

    def _estimate_noise(self, coef: np.ndarray) -> tuple[float, int]:
        """Return σ̂ from the coefficients near zero, and the count of the other coefficients."""
        has_variance = self._variances > 0
        coef, variances = coef[has_variance], self._variances[has_variance]
        scores = coef / np.sqrt(variances)
        robust_std = np.median(np.abs(scores - np.median(scores))) / special.ndtri(0.75)
        is_noise = np.abs(scores) < 3 * robust_std
        if not is_noise.any():
            raise InferenceError(
                "dl-jav reads the noise from coefficients that are near zero, and there are none."
            )
        sigma = np.sqrt(np.sum(coef[is_noise] ** 2) / variances[is_noise].sum())
        return float(sigma), int(np.sum(~is_noise))
