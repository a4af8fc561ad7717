"""Second moments of the complete rows: sufficient statistics for the pilot and the estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from debias.linalg.grams import GramMatrices, compute_scatter_matrix

MAX_FACTORS = 5
MIN_FACTOR_VARIANCE_FRACTION = 0.05  # of the variance of all the standardised columns


@dataclass(frozen=True, eq=False)
class CompleteCaseMoments:
    """The mean and covariance of X over the `observed` rows. Uncentred, the mean counts as 0."""

    X: np.ndarray
    observed: np.ndarray
    centred: bool
    count: int
    mean: np.ndarray
    covariance: GramMatrices

    @classmethod
    def from_rows(cls, X: np.ndarray, observed: np.ndarray, centred: bool) -> Self:
        count = int(observed.sum())
        mean = observed @ X / count if centred else np.zeros(X.shape[1])
        if X.shape[1] > count:
            covariance = GramMatrices.from_rows(X[observed] - mean)
        else:
            covariance = GramMatrices.from_matrix(
                compute_scatter_matrix(X, np.flatnonzero(observed), mean), count
            )
        return cls(X, observed, centred, count, mean, covariance)

    @cached_property
    def factors(self) -> np.ndarray:
        """The principal axes (k, d) whose variance is twice the Marchenko–Pastur edge, or more."""
        d = len(self.mean)
        axes = np.random.default_rng(0).standard_normal((min(MAX_FACTORS, d), d))
        for _ in range(6):  # subspace iteration
            axes = np.linalg.qr(self.covariance.matvec(axes).T).Q.T
        variances, rotation = np.linalg.eigh(self.covariance.matvec(axes) @ axes.T)
        edge = (1 + np.sqrt(d / self.count)) ** 2
        return (rotation.T @ axes)[variances > max(MIN_FACTOR_VARIANCE_FRACTION * d, 2 * edge)]

    def drop_rows(self, rows: np.ndarray) -> Self:
        """Return the moments without the observed `rows`, by downdating."""
        observed, count = self.observed.copy(), self.count - len(rows)
        observed[rows] = False
        if not self.covariance.sums.size:
            return self.from_rows(self.X, observed, self.centred)
        mean_shift = self.centred * (self.mean - self.X[rows].mean(axis=0)) * len(rows) / count
        downdate = compute_scatter_matrix(self.X, rows, self.mean)
        downdate += np.outer(count * mean_shift, mean_shift)
        covariance = GramMatrices.from_matrix(
            np.subtract(self.covariance.sums[0], downdate, out=downdate), count
        )
        return type(self)(self.X, observed, self.centred, count, self.mean + mean_shift, covariance)
