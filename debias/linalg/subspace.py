"""Subspaces in which the weights balance exactly."""

from typing import NamedTuple

import numpy as np

from debias.linalg.grams import GramMatrices

VARIANCE_TOLERANCE = 1e-10  # a variance this small, along a unit vector, is rounding error


class Subspace(NamedTuple):
    """Directions in coefficient space, orthonormal under the complete rows' covariance C.

    Attributes
    ----------
    basis, image : ndarray of shape (k, d)
        The basis, and the basis times C.
    """

    covariance: GramMatrices
    basis: np.ndarray
    image: np.ndarray

    @classmethod
    def from_columns(cls, covariance: GramMatrices, columns: np.ndarray) -> Subspace:
        rows = covariance.get_rows(columns)
        values, vectors = np.linalg.eigh(rows[:, columns])
        is_nonzero = values > VARIANCE_TOLERANCE
        whitening = (vectors[:, is_nonzero] / np.sqrt(values[is_nonzero])).T
        basis = np.zeros((len(whitening), rows.shape[1]))
        basis[:, columns] = whitening
        return cls(covariance, basis, whitening @ rows)

    def add_direction(self, direction: np.ndarray) -> Subspace:
        """Return the span extended by `direction` (d,), unless the rows do not vary along it."""
        residual = direction - (self.image @ direction) @ self.basis
        image = self.covariance.matvec(residual)
        variance = residual @ image
        if variance <= VARIANCE_TOLERANCE * max(direction @ direction, residual @ residual):
            return self
        scale = 1 / np.sqrt(variance)
        return self._replace(
            basis=np.vstack([self.basis, residual * scale]),
            image=np.vstack([self.image, image * scale]),
        )

    def solve(self, target: np.ndarray) -> np.ndarray:
        """The θ in the span for which Cθ equals `target` along every direction of the span."""
        return (self.basis @ target) @ self.basis


def compute_null_space(covariance: GramMatrices, columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis (k, len(columns)) of the combinations of `columns` that are constant."""
    values, vectors = np.linalg.eigh(covariance.get_rows(columns)[:, columns])
    return vectors[:, values <= VARIANCE_TOLERANCE].T
