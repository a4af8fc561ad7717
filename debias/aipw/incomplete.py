"""Incomplete variables as weighted values whose sums are unbiased for the full-data sums."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from debias.aipw.model_error import ModelError
from debias.prediction.distribution import Distribution

ValueRange = tuple[float, float]
UNBOUNDED_RANGE: ValueRange = (-np.inf, np.inf)
NODE_COUNT = 6


@dataclass(frozen=True, eq=False)
class IncompleteVariable:
    """A variable v that is missing at random, given columns X that every row has.

    For any function ψ, the augmented inverse-probability-weighted sum of Robins, Rotnitzky & Zhao,

        Σ E[ψ(v) | X] + R / π(X) · (ψ(v) − E[ψ(v) | X]),

    has the mean of Σ ψ(v) if either the propensity π or the distribution of v is right.

    Attributes
    ----------
    values : ndarray of shape (n,)
        NaN where missing.
    propensity : ndarray of shape (n,)
        The probability of being observed, as `calibrate_propensity` gives it.
    distribution : Distribution, optional
        Of each row's value, from a model trained without it. Needed only if any is missing.
    model_error : ModelError, optional
        The uncertainty of that model. It matters where the weights cannot correct the model.
    """

    values: np.ndarray
    propensity: np.ndarray
    distribution: Distribution | None = None
    model_error: ModelError | None = None

    def compute_inclusion_probability(self, limits: ValueRange) -> np.ndarray:
        """Return P(v within `limits`) for each row (n,); 0 or 1 where v is observed."""
        is_inside = is_in_range(self.values, limits)
        if self.distribution is None:
            return is_inside.astype(float)
        low, high = self._compute_limit_cdfs(self.distribution, limits, 0.0)
        return np.where(np.isnan(self.values), high - low, is_inside)

    def iter_quadrature_nodes(
        self, limits: ValueRange = UNBOUNDED_RANGE, shift: np.ndarray | float = 0.0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield weights and values (n,) whose Σ weight · ψ(value) is the AIPW sum over `limits`.

        The expectation is by Gauss–Legendre quadrature over the quantiles. `shift` moves the
        values of the missing rows from what missing at random implies.
        """
        observed = ~np.isnan(self.values)
        inverse_weights = observed / self.propensity
        yield inverse_weights * is_in_range(self.values, limits), np.nan_to_num(self.values)
        if self.distribution is None:
            return
        offsets = np.where(observed, 0.0, shift)
        low, high = self._compute_limit_cdfs(self.distribution, limits, offsets)
        for point, weight in zip(*np.polynomial.legendre.leggauss(NODE_COUNT), strict=True):
            level = (low + (high - low) * (point + 1) / 2).clip(1e-9, 1 - 1e-9)
            values = self.distribution.quantile(level[:, None])[:, 0] + offsets
            yield (1 - inverse_weights) * (high - low) * weight / 2, values.clip(*limits)

    def _compute_limit_cdfs(
        self, distribution: Distribution, limits: ValueRange, offsets: np.ndarray | float
    ) -> list[np.ndarray]:
        ones = np.ones(len(self.values))
        return [
            distribution.cdf(ones * limit - offsets) if np.isfinite(limit) else ones * (limit > 0)
            for limit in limits
        ]


class OutcomeModel(NamedTuple):
    """The nuisance models for rows whose outcome is missing.

    Attributes
    ----------
    propensity : ndarray of shape (n,)
        The probability that the outcome is observed, as `calibrate_propensity` gives it.
    outcome, variable : ndarray of shape (n,)
        Predictions of the outcome, and of the `IncompleteVariable`, that do not use the outcome.
    """

    propensity: np.ndarray
    outcome: np.ndarray
    variable: np.ndarray


def is_in_range(values: np.ndarray, limits: ValueRange) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])
