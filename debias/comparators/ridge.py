"""Ridge projection (Bühlmann 2013)."""

from functools import cached_property

import numpy as np

from debias.comparators.base import ComparatorMethod, QueryEstimates, compute_quantile_penalty

RIDGE_PENALTY = 1.0
SPARSITY_EXPONENT = 0.45  # ‖β̂ − β‖₁ is taken to be at most (ln d / m) to this power


class RidgeProjection(ComparatorMethod):
    """Ridge estimates Pβ, with P the projection on the rows; the pilot removes P's off-diagonal."""

    def estimate_queries(self, y: np.ndarray, queries: np.ndarray) -> QueryEstimates:
        pilot = self.fit_pilot(y, compute_quantile_penalty(self.m, self.d))
        eigenvalues, basis, diagonal = self._spectrum
        coordinates = (queries / diagonal) @ basis
        scores = (coordinates * self.m / (eigenvalues + RIDGE_PENALTY)) @ basis.T
        projection_bias = coordinates @ basis.T - queries
        estimate = scores @ (y @ self.X) / self.m - projection_bias @ pilot.coef
        bound = np.abs(projection_bias).max(axis=1) * (np.log(self.d) / self.m) ** SPARSITY_EXPONENT
        return QueryEstimates(estimate, self.compute_unit_variance(scores), pilot.sigma, bound)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X's squared singular values (r,), its right vectors (d, r), and P's diagonal."""
        is_wide = self.d > self.m
        eigenvalues, basis = np.linalg.eigh(self.X @ self.X.T if is_wide else self.m * self.gram)
        is_nonzero = eigenvalues > 1e-11 * eigenvalues[-1]
        eigenvalues, basis = eigenvalues[is_nonzero], basis[:, is_nonzero]
        if is_wide:
            basis = self.X.T @ basis / np.sqrt(eigenvalues)
        diagonal = np.sum(basis**2, axis=1)
        return eigenvalues, basis, np.where(diagonal > 1e-11, diagonal, 1.0)
