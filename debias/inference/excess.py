"""An estimate less its mean over realisations of a null hypothesis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from debias.interval import Interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExcessInterval(Interval):
    """The interval of `measured` less the mean of `null`.

    Attributes
    ----------
    measured : Interval
    null : ndarray of shape (K,) or (K, k)
        The same estimates in each of K realisations of the null.
    """

    measured: Interval
    null: np.ndarray

    def __getitem__(self, index: Any) -> ExcessInterval:
        parts = {"measured": self.measured[index], "null": self.null[:, index]}
        return replace(super().__getitem__(index), **parts)  # type: ignore[return-value, arg-type]


def subtract_null(measured: Interval, null: np.ndarray | None) -> Interval:
    """Return the excess of `measured` over K ≥ 2 realisations; without them, `measured`.

    The sampling variance is the larger of two estimates. The sandwich allows for a real effect that
    varies between clusters, and the null's scatter for heavy tails that few clusters miss. The
    Monte Carlo variance of the null's mean is added, and the sandwich's correlations are kept. The
    degrees of freedom are the harmonic mean of both estimates', weighted by their variances.
    """
    if null is None:
        return measured
    null_variance = null.var(axis=0, ddof=1)
    error = np.sqrt(np.maximum(measured.std_error**2, null_variance) + null_variance / len(null))
    covariance = measured.covariance
    if covariance is not None:
        covariance = covariance * np.outer(*2 * [error / measured.std_error])
    null_fraction = null_variance / (null_variance + measured.std_error**2)
    df = 1 / (null_fraction / (len(null) - 1) + (1 - null_fraction) / measured.df)
    estimate = measured.estimate - null.mean(axis=0)
    interval = Interval.from_error(estimate, error, measured.level, df, measured.notes, covariance)
    return ExcessInterval(
        **vars(interval[()] if null.ndim == 1 else interval), measured=measured, null=null
    )


def split_excess(interval: Interval) -> tuple[Interval, np.ndarray | None]:
    """Return the arguments of `subtract_null` that give `interval`."""
    if isinstance(interval, ExcessInterval):
        return interval.measured, interval.null
    return interval, None


def compute_coefficient_weights(
    regressors: np.ndarray, controls: np.ndarray, weights: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """Return A (k, n) such that A @ (weights · y) are the regressors' least-squares coefficients.

    The fit has `regressors` (n, k), `controls` (n, c), non-negative `weights` (n,) and an intercept
    for each code of `clusters` (n,). Collinear columns get the solution of least norm.
    """
    columns, (row_count, k) = np.hstack([regressors, controls]), regressors.shape
    totals = np.bincount(clusters, weights)
    averaging = csr_array(
        (weights / totals.clip(1e-300)[clusters], (clusters, np.arange(row_count)))
    )
    columns -= (averaging @ columns)[clusters]
    columns *= (roots := np.sqrt(weights))[:, None]
    gram = columns.T @ columns
    scale = np.sqrt(np.diag(gram))
    scale[scale <= 1e-9 * np.sqrt(totals.sum())] = np.inf
    inverse = np.linalg.pinv(gram / np.outer(scale, scale), 1e-10, hermitian=True)
    return (inverse[:k] / np.outer(scale[:k], scale)) @ columns.T / np.where(roots > 0, roots, 1)
