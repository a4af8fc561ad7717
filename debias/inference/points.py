"""The estimand xᵀβ at fixed queries, under either recipe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from debias.inference.influence import Estimand, Influence, compute_sandwich_interval
from debias.interval import Interval
from debias.weights.balancing import compute_balancing_weights
from debias.weights.identifiability import check_contrast, split_null_space
from debias.weights.outcome_fit import OutcomeFit
from debias.weights.program import DebiasingProgram


@dataclass(eq=False)
class PointEstimand(Estimand):
    """Fixed queries, which do not depend on the sampled rows.

    Parameters
    ----------
    outcome : OutcomeFit
    x : ndarray of shape (k, d)
        In the design's units.
    intercept_weight : float
        1 for means, 0 for contrasts.
    clusters : ndarray of shape (n,) or None
    excluded_rows : ndarray of shape (k,) or int
        For each query, the row whose outcome it does not use, or −1.
    """

    outcome: OutcomeFit
    x: np.ndarray
    intercept_weight: float
    clusters: np.ndarray | None
    excluded_rows: Any = -1

    def __post_init__(self) -> None:
        outcome, x = self.outcome, self.x
        self.excluded_rows = np.resize(self.excluded_rows, len(x))
        if (self.excluded_rows >= 0).any():
            outcome.design.check_standard_recipe("own_rows")
        if outcome.design.is_standard:
            for contrast in () if self.intercept_weight else x:
                check_contrast(outcome, contrast)
            self.x, self.null_variance = split_null_space(outcome, x, self.intercept_weight)

    def compute_weights(self, dual: np.ndarray) -> np.ndarray:
        """The weight (n,) of each outcome in the first query."""
        moments = self.outcome.moments
        if self.outcome.design.is_standard:
            return compute_balancing_weights(
                self.outcome, self.x[0], self.intercept_weight, dual
            ).compute_row_weights(moments)
        return -(moments.X @ dual) * moments.observed / (2 * len(moments.X))

    def iter_influences(self, duals: np.ndarray) -> Iterator[Influence]:
        """The exactly balanced estimates, each as if its excluded row had no outcome."""
        outcome, clusters = self.outcome, self.clusters
        # Where few rows have an outcome, the cost of a query should not grow with the others.
        is_mostly_missing = clusters is None and 4 * outcome.moments.count < len(outcome.y)
        rows = np.flatnonzero(outcome.moments.observed) if is_mostly_missing else slice(None)
        X = outcome.design.X[rows] if is_mostly_missing else outcome.design.X
        for k, dual in enumerate(duals):
            reduced = outcome.drop_rows(self.excluded_rows[k])
            fit = compute_balancing_weights(reduced, self.x[k], self.intercept_weight, dual)
            v = (X @ fit.theta + fit.offset) * reduced.moments.observed[rows]
            # In a tall design, dropping one row has a negligible effect on the residuals.
            refit = (outcome if outcome.is_tall else reduced).refit_support(clusters)
            errors = v * refit.residuals[rows]
            cluster_errors = errors if clusters is None else np.bincount(clusters, errors)
            bias = fit.compute_squared_bias_bound(float(cluster_errors @ cluster_errors))
            yield Influence(fit.estimate, errors, v**2, self.null_variance[k], bias)

    def compute_intervals(
        self, program: DebiasingProgram, duals: np.ndarray, level: float
    ) -> Interval:
        """The standard recipe's intervals, or the published ones."""
        outcome, moments = self.outcome, self.outcome.moments
        if outcome.design.is_standard:
            max_df = outcome.refit_support().df if self.clusters is None else None
            return compute_sandwich_interval(
                self.iter_influences(duals), self.clusters, level, max_df
            )
        (coef, sigma), n = outcome.pilot, len(moments.X)
        gradient = outcome.cross_covariance - moments.covariance.matvec(coef)
        estimate = self.x @ coef - duals @ gradient * moments.count / (2 * n)
        variance = np.einsum("kd,kd->k", duals, program.grams.matvec(duals)) / (2 * n)
        return Interval.from_error(estimate, sigma * np.sqrt(variance), level)
