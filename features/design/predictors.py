"""The physical predictors of one galaxy's mass: absolute magnitude, colours and distance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from features.controls.matrix import MAX_SLICE_MODULUS_SPAN, compute_distance_modulus
from features.design.bands import ColumnArrays
from features.design.feature_map import FeatureMap, FeatureSpec, read_columns
from features.design.terms import Term, compute_fences

MAX_TRUSTED_COVARIATES = 12  # up to this many are all trusted, if none is photometry
DISTANCE_MARGIN = 0.1  # of the sample's span in distance modulus
MAGNITUDE_MARGIN = 3.0  # mag beyond the usual range; magnitudes are clipped there


@dataclass(frozen=True)
class MassPredictors:
    """Turns rows of a table into a matrix, with NaN where missing, for a model of the mass.

    The absolute magnitude comes first, then the distance modulus and the colours, and then every
    other term of the design, unpruned and without splines. No K-correction is applied: the model
    learns one from the colours and the distance.

    Attributes
    ----------
    magnitude_term : Term or None
        The main magnitude, if a band was recognised.
    modulus : tuple of float or None
        The minimum, median and maximum distance modulus of the sample, if it is in use.
    trusted_count : int
        How many columns, from the first, are physical.
    """

    magnitude_term: Term | None
    modulus: tuple[float, float, float] | None
    terms: tuple[Term, ...]
    trusted_count: int

    @classmethod
    def fit(
        cls, table: pd.DataFrame, spec: FeatureSpec, rows: np.ndarray | slice = slice(None)
    ) -> Self:
        """Learn the transforms and ranges; no outcome is read.

        Parameters
        ----------
        table : DataFrame
            Its column `redshift` gives the distance, if that is a covariate or spans a thin slice.
        spec : FeatureSpec
            Its knots and pruning are ignored.
        rows : ndarray of int, optional
            The rows that set the transforms and their ranges; by default all.

        Returns
        -------
        MassPredictors
        """
        terms = FeatureMap.fit(table.iloc[rows], replace(spec, knots=0, prune=1.0)).terms
        terms = tuple(term for term in terms if not term.indicator)
        modulus = None
        if "redshift" in table and table["redshift"].notna().any():
            low, median, high = compute_distance_modulus(table["redshift"].quantile([0, 0.5, 1]))
            if "redshift" in spec.covariates or high - low <= MAX_SLICE_MODULUS_SPAN:
                modulus = (float(low), float(median), float(high))
        covariates = [
            t for t in terms if {*t.quantity.sources} <= {*spec.covariates} - {"redshift"}
        ]
        physical = [term for term in covariates if term.quantity.essential]
        magnitude_term = physical.pop(0) if physical else None
        if magnitude_term is None and len(covariates) <= MAX_TRUSTED_COVARIATES:
            physical = covariates
        others = [t for t in terms if t not in physical and t.quantity.sources != ("redshift",)]
        physical = [_extend_to_fences(term, table.iloc[rows]) for term in physical]
        predictors = cls(magnitude_term, modulus, (*physical, *others), 0)
        return replace(
            predictors, trusted_count=bool(magnitude_term) + predictors.is_deep + len(physical)
        )

    @property
    def is_deep(self) -> bool:
        """Whether the distance varies enough to be a column of its own."""
        return (
            self.modulus is not None and self.modulus[2] - self.modulus[0] > MAX_SLICE_MODULUS_SPAN
        )

    @property
    def sources(self) -> list[str]:
        """The columns that a table needs, beside any `redshift`."""
        return [*dict.fromkeys(name for term in self.terms for name in term.quantity.sources)]

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return the predictors (n, p)."""
        columns, modulus = read_columns(table, self.sources), self._compute_modulus(table)
        matrix = np.empty(
            (len(table), bool(self.magnitude_term) + self.is_deep + len(self.terms)), np.float32
        )
        if self.magnitude_term:
            matrix[:, 0] = self._compute_absolute_magnitude(self.magnitude_term, columns, modulus)
        if self.is_deep:
            matrix[:, int(bool(self.magnitude_term))] = modulus
        for j, term in enumerate(self.terms, matrix.shape[1] - len(self.terms)):
            matrix[:, j] = term.compute_raw_values(columns).clip(term.low, term.high)
        return matrix

    def is_outside_redshift_range(self, table: pd.DataFrame) -> np.ndarray:
        """Mark the galaxies (n,) outside the sample's range of distance.

        They lie beyond it by over 0.075 mag of distance modulus, and by over a tenth of its span.
        """
        if self.modulus is None:
            return np.zeros(len(table), bool)
        (low, _, high), modulus = self.modulus, self._compute_modulus(table)
        margin = max(MAX_SLICE_MODULUS_SPAN, DISTANCE_MARGIN * (high - low))
        return (modulus < low - margin) | (modulus > high + margin)

    def _compute_modulus(self, table: pd.DataFrame) -> np.ndarray:
        if self.modulus is None:
            return np.zeros(len(table))
        modulus = compute_distance_modulus(table.get("redshift", np.full(len(table), np.nan)))
        return modulus if self.is_deep else np.nan_to_num(modulus, nan=self.modulus[1])

    def _compute_absolute_magnitude(
        self, magnitude_term: Term, columns: ColumnArrays, modulus: np.ndarray
    ) -> np.ndarray:
        """Return it up to a constant. A negative magnitude is absolute already."""
        magnitude = magnitude_term.compute_raw_values(columns).clip(
            magnitude_term.low - MAGNITUDE_MARGIN, magnitude_term.high + MAGNITUDE_MARGIN
        )
        return magnitude - modulus if magnitude_term.fill_value > 0 else magnitude


def _extend_to_fences(term: Term, table: pd.DataFrame) -> Term:
    """Return a term that clips only outliers, so that a model can extrapolate along it."""
    values = term.compute_raw_values(read_columns(table, term.quantity.sources))
    low, high = compute_fences(np.sort(values[~np.isnan(values)]))
    return replace(term, low=low, high=high)
