"""The fit of one outcome on a design: its pilot, support and residuals."""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from debias.errors import InferenceError
from debias.linalg.design_matrix import DesignMatrix
from debias.linalg.grams import iter_blocks
from debias.linalg.moments import CompleteCaseMoments
from debias.linalg.subspace import Subspace, compute_null_space
from debias.solvers.scaled_lasso import (
    NOISE_FLOOR,
    Pilot,
    compute_universal_penalty,
    fit_scaled_lasso_from_moments,
)
from debias.threads import SharedCache

MIN_OUTCOMES = 5
FULL_LEVERAGE = 0.999
MIN_SPREAD_QUANTILE = 0.05
SELECTION_DF = 0.25  # degrees of freedom for each column that the pilot selected


class SupportRefit(NamedTuple):
    """Least squares on the pilot's support, for all n rows.

    Attributes
    ----------
    fitted : ndarray of shape (n,)
    residuals : ndarray of shape (n,)
        Each from the fit without its own row (HC3) or cluster (CR3); 0 where y is missing.
    df : int
        The residual degrees of freedom.
    """

    fitted: np.ndarray
    residuals: np.ndarray
    df: int


class OutcomeFit:
    """Everything that depends on y but on no query or learner. Each part is computed once.

    Attributes
    ----------
    mean, variance : float
    cross_covariance : ndarray of shape (d,)
        The covariance of y with X. Like the other two, it is over the complete rows.
    """

    def __init__(
        self, design: DesignMatrix, y: np.ndarray, moments: CompleteCaseMoments | None = None
    ) -> None:
        check_outcome_count(moments.count if moments else np.isfinite(y).sum())
        moments = moments or CompleteCaseMoments.from_rows(
            design.X, ~np.isnan(y), design.is_standard
        )
        self.design, self.y, self.cache = design, y, SharedCache()
        self.moments = self._factor_source = moments
        self.mean = y[moments.observed].mean() if moments.centred else 0.0
        offsets = np.where(moments.observed, y - self.mean, 0.0) / moments.count
        self.variance = float(offsets @ offsets) * moments.count
        self.cross_covariance = offsets @ design.X - offsets.sum() * moments.mean

    def drop_rows(self, rows: ArrayLike) -> OutcomeFit:
        """Return the fit without the outcomes at `rows`, which are design positions or −1."""
        rows = np.atleast_1d(rows)
        if not len(rows := rows[(rows >= 0) & self.moments.observed[rows]]):
            return self
        reduced = OutcomeFit(self.design, self.y, self.moments.drop_rows(rows))
        reduced._factor_source = self._factor_source  # the factors change negligibly
        return reduced

    @property
    def is_tall(self) -> bool:
        """Whether the recipe is standard, with 10 outcomes for each column and 2,000 in all."""
        return self.design.is_standard and self.moments.count >= max(
            2000, 10 * len(self.cross_covariance)
        )

    def predict(self, X: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Predict at rows (k, d) with slopes `coef` and the intercept that matches the means."""
        return X @ coef + (self.mean - self.moments.mean @ coef)

    @cached_property
    def pilot(self) -> Pilot:
        """The scaled Lasso at the universal penalty."""
        pilot, outcome_std = self._fit_scaled_lasso(), np.sqrt(self.variance)
        if pilot.sigma <= NOISE_FLOOR * outcome_std or outcome_std <= 1e-14 * abs(self.mean):
            raise InferenceError(
                "The outcome is constant, or the columns fit it exactly, so no noise is left to "
                "measure. Is the outcome itself among the columns, or are the rows too few?"
            )
        return pilot

    def _fit_scaled_lasso(self) -> Pilot:
        penalty = compute_universal_penalty(self.moments.count, len(self.cross_covariance))
        return fit_scaled_lasso_from_moments(
            self.moments.covariance, self.cross_covariance, self.variance, penalty
        )

    @cached_property
    def spread(self) -> np.ndarray | None:
        """The scaled Lasso's fit (n,) to the absolute residuals, or None if that is constant.

        A line would extrapolate to negative values, so it has a floor at a low quantile.
        """
        errors = OutcomeFit(self.design, np.abs(self.y - self.refit_support().fitted), self.moments)
        if errors.variance <= NOISE_FLOOR**2 * self.variance:
            return None
        if not (coef := errors._fit_scaled_lasso().coef).any():
            return None
        fitted = errors.predict(self.moments.X, coef)
        return np.maximum(fitted, np.quantile(fitted[self.moments.observed], MIN_SPREAD_QUANTILE))

    @cached_property
    def support(self) -> Subspace:
        """The span of the columns that the pilot selects."""
        return Subspace.from_columns(self.moments.covariance, np.flatnonzero(self.pilot.coef))

    @cached_property
    def balanced_subspace(self) -> Subspace:
        """The support, and any common factor of the columns.

        Otherwise the support would act as a proxy for such a factor, and add selection bias.
        """
        return reduce(Subspace.add_direction, self._factor_source.factors, self.support)

    @cached_property
    def null_space(self) -> np.ndarray:
        """A basis (k, d) of the directions along which no complete row varies.

        Unless rows outnumber columns, every query has a part there and only sparsity can help, so
        the basis is then empty.
        """
        if self.moments.count <= (d := len(self.moments.mean)) + 3:
            return np.empty((0, d))
        return compute_null_space(self.moments.covariance, np.arange(d))

    def refit_support(self, clusters: np.ndarray | None = None) -> SupportRefit:
        """Leave-one-out residuals, or leave-one-cluster-out ones for codes `clusters` (n,)."""
        key = None if clusters is None else hash(clusters.tobytes())
        return self.cache.get_or_compute(key, lambda: self._compute_refit(clusters))

    def _compute_refit(self, clusters: np.ndarray | None) -> SupportRefit:
        moments, basis = self.moments, self.support.basis
        X, m = moments.X, moments.count
        if (df := m - len(basis) - 1) < 1:
            raise InferenceError(f"{m} outcomes are too few to measure the noise.")
        fitted = self.predict(X, self.support.solve(self.cross_covariance))
        residuals = np.where(moments.observed, self.y - fitted, 0.0)
        pooled_sigma = np.sqrt(residuals @ residuals / df)
        columns, observed = np.flatnonzero(self.pilot.coef), np.flatnonzero(moments.observed)

        def whiten_rows(rows: np.ndarray) -> np.ndarray:
            part = (X[np.ix_(rows, columns)] - moments.mean[columns]) @ basis[:, columns].T
            return np.column_stack([np.ones(len(rows)), part]) / np.sqrt(m)

        parts = (whiten_rows(observed[block]) for block in iter_blocks(m, len(columns)))
        leverage = np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])
        if clusters is None:
            residuals[observed] /= 1 - np.minimum(leverage, FULL_LEVERAGE)
        else:
            ordered = observed[np.argsort(clusters[observed], kind="stable")]
            for rows in np.split(ordered, np.flatnonzero(np.diff(clusters[ordered])) + 1):
                Z = whiten_rows(rows)
                eigenvalues, axes = np.linalg.eigh(Z.T @ Z)
                gain = np.where(
                    eigenvalues < FULL_LEVERAGE, 1 / (1 - eigenvalues.clip(max=FULL_LEVERAGE)), 0
                )
                residuals[rows] += Z @ (axes @ (gain * (residuals[rows] @ Z @ axes)))
        residuals[observed[leverage >= FULL_LEVERAGE]] = pooled_sigma  # their residuals are zero
        # The support was selected on these same rows, which biases even held-out residuals low.
        selection_df = SELECTION_DF * len(basis) * (1 - len(columns) / X.shape[1])
        return SupportRefit(fitted, residuals / np.sqrt(1 - selection_df / m), df)


def check_outcome_count(count: int, context: str = "") -> None:
    """Raise InferenceError if `count` is below `MIN_OUTCOMES`."""
    if count < MIN_OUTCOMES:
        raise InferenceError(
            f"Too few outcomes are observed{context}: {count}; at least {MIN_OUTCOMES} are needed."
        )
