"""Inverse-variance pooling of estimates, with a heterogeneity test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from debias.interval import Interval


class Heterogeneity(NamedTuple):
    """Cochran's test that all the estimates have the same true value."""

    q: float
    df: int
    p_value: float
    i_squared: float  # the fraction of their variance beyond sampling error


def pool_estimates(
    parts: Interval, replicates: Sequence[np.ndarray] = ()
) -> tuple[Interval, Heterogeneity | None]:
    """Return the inverse-variance mean of estimates (k,), and the test if there are two or more.

    Each standard error is itself an estimate, from few patches of sky. Meier's (1953) factor
    allows for that in the mean's variance, and each deviation enters Q as the normal score of its
    t distribution. Without that, Q would find differences among enough identical slices.

    Each array (m, k) of `replicates` has m independent rows that are correlated as the estimates'
    errors are, on any scale. The mean's variance allows for that correlation, if it is positive.
    Q does not, and is then conservative.
    """
    weights = parts.std_error**-2.0
    fractions = weights / weights.sum()
    variance = (1 + 4 * np.sum(fractions * (1 - fractions) / parts.df)) / weights.sum()
    inverse_df = np.sum(fractions**2 / parts.df)
    if replicates:
        correlation_df = [len(rows) - 1 for rows in replicates]
        ratios = [_compute_variance_ratio(rows, fractions) for rows in replicates]
        variance *= max(1, np.average(ratios, weights=correlation_df))
        inverse_df += (1 - fractions @ fractions) / sum(correlation_df)
    df = 1 / max(inverse_df, np.finfo(float).tiny)
    mean = Interval.from_error(fractions @ parts.estimate, np.sqrt(variance), parts.level, df)
    if len(fractions) < 2:
        return mean, None
    tails = stdtr(parts.df, -np.abs(parts.estimate - mean.estimate) / parts.std_error)
    q, q_df = float(np.sum(ndtri(tails.clip(min=1e-300)) ** 2)), len(fractions) - 1
    return mean, Heterogeneity(q, q_df, float(chdtrc(q_df, q)), 1 - q_df / max(q, q_df))


def _compute_variance_ratio(replicates: np.ndarray, fractions: np.ndarray) -> float:
    """Return the variance of the mean with weights `fractions`, over that under independence."""
    centred = replicates - replicates.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    is_varying = norms > 0
    total = centred[:, is_varying] @ (np.sqrt(fractions[is_varying]) / norms[is_varying])
    return float(total @ total + fractions[~is_varying].sum())
