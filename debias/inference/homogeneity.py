"""Tests of equality between correlated estimates."""

import numpy as np
from scipy.special import fdtrc

from debias.inference.excess import ExcessInterval
from debias.interval import Interval


def estimate_difference(estimates: Interval, first: int, second: int) -> Interval:
    """Return estimate `first` less estimate `second`, allowing for their covariance."""
    contrast = np.subtract(*np.eye(len(estimates.estimate))[[first, second]])
    variances, df = estimates.std_error[[first, second]] ** 2, estimates.df[[first, second]]
    welch_df = min(variances.sum() ** 2 / np.sum(variances**2 / df), df.max())
    error = np.sqrt(contrast @ np.asarray(estimates.covariance) @ contrast)
    result = Interval.from_error(contrast @ estimates.estimate, error, estimates.level, welch_df)
    if not isinstance(estimates, ExcessInterval):
        return result
    measured = estimate_difference(estimates.measured, first, second)
    return ExcessInterval(**vars(result), measured=measured, null=estimates.null @ contrast)


def compute_equality_p_value(estimates: Interval) -> float:
    """The p-value of Wald's test that all the estimates (k,) are equal, in Hotelling's F form."""
    if (q := len(estimates.estimate) - 1) == 1:
        return float(estimate_difference(estimates, 0, 1).p_value)
    contrasts = np.diff(np.eye(q + 1), axis=0)
    differences = contrasts @ estimates.estimate
    covariance = contrasts @ np.asarray(estimates.covariance) @ contrasts.T
    df = max(float(np.mean(estimates.df)), q)
    wald = differences @ np.linalg.pinv(covariance, hermitian=True) @ differences
    return float(fdtrc(q, df - q + 1, wald * (df - q + 1) / (df * q)))
