"""One quantity's columns in the design: its transform, range, fill value and B-splines."""

from dataclasses import dataclass, replace

import numpy as np

from features.design.bands import ColumnArrays
from features.design.quantities import Quantity
from features.splines import compute_spline_basis

TAIL_QUANTILE = 0.05  # the central range lies between this quantile and its complement
FENCE_WIDTHS = 1.0  # values are clipped this many widths of the central range beyond it
HEAVY_TAIL_RATIO = 3.0  # one side of the central range is this many times longer than the other


@dataclass(frozen=True)
class Term:
    """A quantity with the transform, range and knots that were fitted to it."""

    quantity: Quantity
    low: float
    high: float
    fill_value: float  # replaces a missing value
    log_scale: float | None = None
    knots: tuple[float, ...] = ()  # inner knots
    degree: int = 1
    indicator: bool = False  # the term is 1 where the quantity is missing, else 0

    @property
    def name(self) -> str:
        if self.indicator:
            return f"{self.quantity.name} missing"
        return f"log {self.quantity.name}" if self.log_scale else self.quantity.name

    @property
    def names(self) -> list[str]:
        splines = range(1, len(self.knots) + self.degree)
        return [self.name, *(f"{self.name}: spline {number}" for number in splines)]

    def compute_raw_values(self, columns: ColumnArrays) -> np.ndarray:
        """Return the transformed quantity, NaN where it is missing."""
        values = self.quantity(columns)
        if self.indicator:
            return np.isnan(values).astype(float)
        return to_signed_log(values / self.log_scale) if self.log_scale else values

    def compute_linear_column(self, columns: ColumnArrays) -> np.ndarray:
        """Return the linear column: imputed, and clipped to the fitted range."""
        values = self.compute_raw_values(columns)
        return np.where(np.isnan(values), self.fill_value, values.clip(self.low, self.high))

    def compute_splines(self, values: np.ndarray) -> np.ndarray:
        """Return the B-splines that vanish at both ends.

        With an intercept and the linear column they span every spline on these knots, and none
        is redundant.
        """
        if not self.knots and self.degree == 1:
            return np.empty((len(values), 0))
        knots = (self.low, *self.knots, self.high)
        return compute_spline_basis(values, knots, self.degree, drop_last=True)


def to_signed_log(values: np.ndarray) -> np.ndarray:
    """Return sign(v)·ln(1 + |v|), a logarithm that takes the negative fluxes of faint sources."""
    return np.sign(values) * np.log1p(np.abs(values))


def fit_linear_term(quantity: Quantity, sorted_values: np.ndarray) -> Term:
    """Fit a term that leaves the sample's `sorted_values` unchanged."""
    return Term(quantity, sorted_values[0], sorted_values[-1], _get_quantile(sorted_values, 0.5))


def fit_spline_term(
    quantity: Quantity, sorted_values: np.ndarray, degree: int, knot_count: int
) -> Term:
    """Fit a term with a transform, fences and splines to the sample's `sorted_values`."""
    log_scale = _select_log_scale(quantity, sorted_values)
    if log_scale:
        sorted_values = to_signed_log(sorted_values / log_scale)
    sorted_values = sorted_values.clip(*compute_fences(sorted_values))
    term = replace(fit_linear_term(quantity, sorted_values), log_scale=log_scale)
    if knot_count < 2:
        return term
    inner = {_get_quantile(sorted_values, q) for q in np.linspace(0, 1, knot_count)}
    inner -= {term.low, term.high}
    has_few_levels = np.count_nonzero(np.diff(sorted_values)) < 2 * (knot_count + degree)
    return replace(term, knots=tuple(sorted(inner)), degree=1 if has_few_levels else degree)


def compute_fences(sorted_values: np.ndarray) -> tuple[float, float]:
    """Return the limits beyond which a value is an outlier, and is clipped."""
    low, high = _get_central_range(sorted_values)
    margin = FENCE_WIDTHS * (high - low)
    return low - margin, high + margin


def _get_quantile(sorted_values: np.ndarray, q: float) -> float:
    """Return a value of the sample, rounding towards the median to avoid outliers."""
    position = q * (len(sorted_values) - 1)
    return float(sorted_values[int(np.ceil(position) if q < 0.5 else position)])


def _get_central_range(sorted_values: np.ndarray) -> tuple[float, float]:
    """Return the central range, of the distinct values if nearly all values are one number."""
    for values in (sorted_values, np.unique(sorted_values)):
        low, high = _get_quantile(values, TAIL_QUANTILE), _get_quantile(values, 1 - TAIL_QUANTILE)
        if low < high:
            return low, high
    return sorted_values[0], sorted_values[-1]


def _select_log_scale(quantity: Quantity, sorted_values: np.ndarray) -> float | None:
    """Return the scale of the signed logarithm, or None for a quantity that needs none.

    The scale is a low quantile of |v|, so that the column's unit does not matter.
    """
    is_magnitude = len(quantity.sources) > 1 or quantity.essential or quantity.softening
    if is_magnitude or len(np.unique(sorted_values)) < 10:
        return None
    low, high = _get_central_range(sorted_values)
    median = _get_quantile(sorted_values, 0.5)
    is_heavy_tailed = high - median > HEAVY_TAIL_RATIO * (median - low) and high > 2 * abs(median)
    if not is_heavy_tailed and "flux" not in quantity.name.lower():
        return None
    return _get_quantile(np.sort(np.abs(sorted_values[sorted_values != 0])), TAIL_QUANTILE)
