"""The uncertainty of an imputation model, propagated to the estimates that use it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from debias.linalg.grams import iter_blocks
from debias.prediction.distribution import Distribution

DERIVATIVE_STEP = 0.1  # residual standard deviations


class ModelError:
    """The errors of a model's distributions: from its training rows, and from extrapolation.

    Where weights correct the model, an estimate hardly depends on it and both terms vanish. Where
    no similar row is observed, the estimate follows the model, and inherits its error.

    Parameters
    ----------
    X : ndarray of shape (n, d)
        Standardised predictors. The model's sampling error is taken to be that of a line in them.
    residuals : ndarray of shape (n,)
        NaN for the rows that the model was not trained on.
    patterns : ndarray of shape (p, n)
        As `ExtrapolatedRows.errors`.
    alternative : Distribution, optional
        With another scatter for the extrapolated rows. The change counts as two standard errors.
    """

    def __init__(
        self,
        X: np.ndarray,
        residuals: np.ndarray,
        patterns: np.ndarray,
        alternative: Distribution | None = None,
    ) -> None:
        self._is_training, self._residuals = ~np.isnan(residuals), np.nan_to_num(residuals)
        self._X = np.hstack([X, np.ones((len(X), 1))], dtype=np.float32)
        self._patterns, self._alternative = patterns, alternative
        self._step = DERIVATIVE_STEP * (float(np.nanstd(residuals)) or 1.0)

    @cached_property
    def _inverse_gram(self) -> np.ndarray:
        rows, width = np.flatnonzero(self._is_training), self._X.shape[1]
        blocks = (self._X[rows[block]].astype(float) for block in iter_blocks(len(rows), width))
        return np.linalg.inv(sum(block.T @ block for block in blocks) + np.eye(width))

    def propagate(
        self, distribution: Distribution, compute_change: Callable[[Distribution], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's error term (n, k) in k estimates, and their further variance (k,).

        `compute_change` gives the change (n, k) of each row's term in the estimates if another
        distribution replaces the model's `distribution`.
        """
        shifted = replace(distribution, grid=distribution.grid + self._step)
        derivatives = compute_change(shifted) / self._step
        coef = self._inverse_gram @ (self._X.T @ derivatives.astype(np.float32))
        variance = np.sum((self._patterns @ derivatives) ** 2, axis=0)
        if self._alternative:
            variance += (compute_change(self._alternative).sum(axis=0) / 2) ** 2
        return self._X @ coef.astype(np.float32) * self._residuals[:, None], variance
