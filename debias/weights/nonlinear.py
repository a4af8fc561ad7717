"""A ridge fit of the linear model's residuals on nonlinear features, and its balancing weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from debias.linalg.grams import iter_blocks
from debias.linalg.moments import CompleteCaseMoments
from debias.weights.outcome_fit import OutcomeFit, SupportRefit

FEATURE_COUNT = 64
RELATIVE_PENALTIES = np.logspace(-3, 3, 25)  # times the mean eigenvalue of the features' scatter
DF_INFLATION = 1.4  # plain generalised cross-validation often picks too small a penalty
MAX_DF_FRACTION = 0.5  # of the linear model's residual degrees of freedom
MIN_ERROR_REDUCTION = 0.01  # of the cross-validated squared error; below it the model stays linear


class RandomFeatures(NamedTuple):
    """Rectified projections of k columns of X. They are recomputed on each pass, never stored.

    Attributes
    ----------
    moments : CompleteCaseMoments
    columns : ndarray of shape (k,)
    projections : ndarray of shape (k + 1, FEATURE_COUNT)
        The first row holds the offsets.
    """

    moments: CompleteCaseMoments
    columns: np.ndarray
    projections: np.ndarray

    @classmethod
    def from_support(cls, outcome: OutcomeFit) -> RandomFeatures:
        """Draw the projections. A column's draws do not depend on the rest of the support."""
        columns, rng = (
            np.flatnonzero(outcome.pilot.coef),
            np.random.default_rng(outcome.design.seed),
        )
        draws = rng.standard_normal((columns[-1] + 2, FEATURE_COUNT))
        projections = np.vstack([draws[0], draws[columns + 1] / np.sqrt(len(columns))])
        return cls(outcome.moments, columns, projections)

    def iter_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each slice of rows, with its intercept, columns and rectified projections."""
        X = self.moments.X
        for rows in iter_blocks(len(X), len(self.columns) + FEATURE_COUNT, fit_cache=True):
            linear = np.insert(X[rows, self.columns], 0, 1.0, axis=1)
            yield rows, np.hstack([linear, np.maximum(linear @ self.projections, 0)])


class NonlinearFit(NamedTuple):
    """Ridge regression of the residuals on random features of the pilot's k columns.

    Attributes
    ----------
    features : RandomFeatures
    transform : ndarray of shape (k + 1 + FEATURE_COUNT, p)
        Maps the features to F. On the complete rows, F is orthogonal to the intercept and the k
        columns, and FFᵀ is the ridge's hat matrix.
    fitted, leverage : ndarray of shape (n,)
        The leverage is 0 where the outcome is missing.
    """

    features: RandomFeatures
    transform: np.ndarray
    fitted: np.ndarray
    leverage: np.ndarray

    def compute_outcome_weights(self, targets: np.ndarray) -> np.ndarray:
        """Return the weights (q, n) on the outcomes whose sums equal `targets` (q, n) @ fitted."""
        sums = sum(targets[:, rows] @ block for rows, block in self.features.iter_blocks())
        coef = sums @ self.transform @ self.transform.T
        weights = np.empty(targets.shape)
        for rows, block in self.features.iter_blocks():
            weights[:, rows] = coef @ block.T * self.features.moments.observed[rows]
        return weights

    def extend_refit(self, refit: SupportRefit) -> SupportRefit:
        """Add this fit to the linear one, and subtract it from the held-out residuals."""
        residuals = (refit.residuals - self.fitted) * self.features.moments.observed
        return SupportRefit(refit.fitted + self.fitted, residuals / (1 - self.leverage), refit.df)


def fit_nonlinear_terms(outcome: OutcomeFit) -> NonlinearFit | None:
    """Fit the ridge, or return None if no outcome is missing or it predicts no better."""
    if outcome.moments.observed.all() or not outcome.pilot.coef.any():
        return None
    features, observed = RandomFeatures.from_support(outcome), outcome.moments.observed
    refit = outcome.refit_support()
    residuals = np.where(observed, outcome.y - refit.fitted, 0.0)
    linear_count = len(features.projections)
    width = linear_count + FEATURE_COUNT
    gram, cross = np.zeros((width, width)), np.zeros(width)
    for rows, block in features.iter_blocks():
        complete = block[observed[rows]]
        gram += complete.T @ complete
        cross += residuals[rows] @ block

    eigenvalues, axes = _compute_nonlinear_axes(gram, linear_count)
    if not len(eigenvalues):
        return None
    explained_fractions = (cross @ axes) ** 2 / eigenvalues / (residuals @ residuals)
    if (penalty := _select_penalty(eigenvalues, explained_fractions, refit.df)) is None:
        return None
    transform = axes / np.sqrt(eigenvalues + penalty)
    fitted, leverage = np.empty((2, len(residuals)))
    coef = cross @ transform
    for rows, block in features.iter_blocks():
        F = block @ transform
        fitted[rows], leverage[rows] = F @ coef, np.einsum("ij,ij->i", F, F) * observed[rows]
    return NonlinearFit(features, transform, fitted, leverage)


def _compute_nonlinear_axes(gram: np.ndarray, linear_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the features' nonzero eigenvalues and their axes, with the linear part removed."""
    linear, nonlinear = slice(linear_count), slice(linear_count, None)
    inverse = np.linalg.pinv(gram[linear, linear], rtol=1e-10, hermitian=True)
    residual_map = np.vstack([-inverse @ gram[linear, nonlinear], np.eye(FEATURE_COUNT)])
    eigenvalues, axes = np.linalg.eigh(residual_map.T @ gram @ residual_map)
    is_nonzero = eigenvalues > 1e-9 * gram[0, 0]
    return eigenvalues[is_nonzero], residual_map @ axes[:, is_nonzero]


def _select_penalty(
    eigenvalues: np.ndarray, explained_fractions: np.ndarray, residual_df: int
) -> float | None:
    """Return the penalty by generalised cross-validation, or None if none reduces the error."""
    penalties = eigenvalues.mean() * RELATIVE_PENALTIES
    shrinkage = eigenvalues / (eigenvalues + penalties[:, None])
    df_fraction = DF_INFLATION * shrinkage.sum(axis=1) / residual_df
    errors = np.divide(
        1 - (shrinkage * (2 - shrinkage)) @ explained_fractions,
        (1 - df_fraction) ** 2,
        out=np.ones(len(penalties)),
        where=df_fraction < MAX_DF_FRACTION,
    )
    return float(penalties[errors.argmin()]) if errors.min() < 1 - MIN_ERROR_REDUCTION else None
