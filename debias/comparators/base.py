"""The comparators' base class: fitted to one design, evaluated for any outcome and query."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from debias.linalg.grams import GramMatrices
from debias.solvers.scaled_lasso import Pilot, fit_scaled_lasso_from_moments


class QueryEstimates(NamedTuple):
    """For each of k queries: xᵀβ, its variance over σ², and a bound on the remaining bias."""

    estimate: np.ndarray
    unit_variance: np.ndarray
    sigma: float
    bias_bound: np.ndarray | float = 0.0
    df: float = np.inf


class ComparatorMethod(ABC):
    """A comparator on a design X (m, d). Results that depend only on X are cached."""

    max_columns: float = 5000  # all but LassoRefit keep d × d matrices

    def __init__(self, X: np.ndarray, centred: bool) -> None:
        self.X, self.centred = X, centred
        self.m, self.d = X.shape

    @abstractmethod
    def estimate_queries(self, y: np.ndarray, queries: np.ndarray) -> QueryEstimates:
        """Estimate the queries (k, d) for the outcome y (m,)."""

    @cached_property
    def gram(self) -> np.ndarray:
        """XᵀX / m."""
        return self.X.T @ self.X / self.m

    @cached_property
    def grams(self) -> GramMatrices:
        """The Gram matrix in the solver's format."""
        return GramMatrices.from_matrix(self.gram)

    def fit_pilot(self, y: np.ndarray, penalty: float) -> Pilot:
        """Fit the scaled Lasso at λ = σ̂ · `penalty`."""
        return fit_scaled_lasso_from_moments(
            self.grams, y @ self.X / self.m, y @ y / self.m, penalty
        )

    def compute_correction(self, y: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The correction scores · Xᵀ(y − Xβ̂) / m, for each row of `scores` (k, d)."""
        return scores @ ((y - self.X @ coef) @ self.X) / self.m

    def compute_unit_variance(self, scores: np.ndarray) -> np.ndarray:
        """Return the variance of `compute_correction` for noise of variance 1."""
        return np.maximum(np.sum(scores @ self.gram * scores, axis=1), 0.0) / self.m


def compute_quantile_penalty(m: int, d: int) -> float:
    """√(2/m)·L, where d·P(Z > L) = L⁴ + 2L² (Sun & Zhang 2013): the default of R's scalreg."""
    level = optimize.brentq(lambda L: d * special.ndtr(-L) - L**4 - 2 * L**2, 0.0, 10.0)
    return float(np.sqrt(2 / m) * level)
