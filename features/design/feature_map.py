"""The feature map: fitted on a sample, then applied to any galaxy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from features.controls.matrix import compute_distance_floor
from features.design.bands import Band, ColumnArrays
from features.design.quantities import Quantity, build_covariate_quantities
from features.design.terms import Term, fit_linear_term, fit_spline_term, to_signed_log
from features.errors import FeatureError
from features.formatting import format_truncated_list

BLOCK_ROWS = 8192
DUPLICATE_CORRELATION = 1 - 1e-9  # a correlation that only a copy reaches
MIN_INDICATOR_ROWS = 5
MAX_SPLINE_TERMS = 80  # above this, only brightness, colours and redshift keep their splines
MAX_FLOAT64_CELLS = 50_000_000


@dataclass(frozen=True)
class FeatureSpec:
    """Which columns enter the design, and how.

    Parameters
    ----------
    covariates : tuple of str
        Columns that become brightness, colours or plain terms, each with B-splines.
    linear : tuple of str
        Columns that enter once, with no splines, and are never pruned.
    position : (str, str), optional
        The RA and Dec columns, in degrees.
    degree : int
        Of the splines, from 1 to 5.
    knots : int
        Quantile knots, counting both ends, up to 50. Under 2 means no splines.
    prune : float
        The largest absolute correlation that two kept terms may have. Brightness, colours and
        position go only if they are exact copies.
    scale : {"linear", "log"}
        "log" takes the logarithm of each `linear` column, above its floor.
    bands : tuple of Band, optional
        The photometry. By default it is found among the covariates.
    """

    covariates: tuple[str, ...]
    linear: tuple[str, ...] = ()
    position: tuple[str, str] | None = None
    degree: int = 3
    knots: int = 4
    prune: float = 0.9
    scale: str = "linear"
    bands: tuple[Band, ...] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.degree <= 5:
            raise FeatureError(f"The spline degree must be from 1 to 5, not {self.degree}.")
        if not 0 <= self.knots <= 50:
            raise FeatureError(f"The number of knots must be from 0 to 50, not {self.knots}.")
        if not 0 < self.prune <= 1:
            raise FeatureError(f"The pruning threshold must be in (0, 1], not {self.prune}.")


@dataclass(frozen=True)
class FeatureMap:
    """Turns rows of a table into rows of the design matrix, which has no intercept column."""

    spec: FeatureSpec
    terms: tuple[Term, ...]
    pruned: dict[str, str]  # each dropped term, and the kept term that it resembles
    notes: tuple[str, ...]

    @classmethod
    def fit(cls, table: pd.DataFrame, spec: FeatureSpec) -> FeatureMap:
        """Learn transforms, ranges, knots and pruning from the covariates; no outcome is read.

        The median replaces a missing value. Where at least 5 rows and 0.5% of the sample lack
        a term, an indicator marks them. A value further outside the central 90% than its width is
        winsorised at that limit.

        Parameters
        ----------
        table : DataFrame of shape (n, k)
        spec : FeatureSpec

        Returns
        -------
        FeatureMap
        """
        linear = list(dict.fromkeys(spec.linear))
        columns = read_columns(table, [*linear, *(spec.position or ()), *spec.covariates])
        usable = [name for name in columns if _has_variation(columns[name])]
        # A copy of a linear column would absorb part of its slope.
        covariates = [
            name
            for name in usable
            if name in spec.covariates
            and not any(np.array_equal(columns[name], columns[c], equal_nan=True) for c in linear)
        ]
        unsplined = [Quantity(name, (name,), essential=True) for name in linear if name in usable]
        if spec.position:  # a unit vector has no seam at RA = 0
            unsplined += [Quantity(f"sky {'xyz'[k]}", spec.position, (), k, True) for k in range(3)]

        terms, indicators = [], []
        for quantity in unsplined + build_covariate_quantities(columns, covariates, spec.bands):
            values = quantity(columns)
            sorted_values = np.sort(values[~np.isnan(values)])
            if not _has_variation(sorted_values):
                continue
            if quantity.name in linear and spec.scale == "log":
                floor = compute_distance_floor(sorted_values)
                term = fit_linear_term(quantity, to_signed_log(sorted_values / floor))
                terms.append(replace(term, log_scale=floor))
            elif quantity in unsplined:
                terms.append(fit_linear_term(quantity, sorted_values))
            else:
                terms.append(fit_spline_term(quantity, sorted_values, spec.degree, spec.knots))
            if len(values) - len(sorted_values) >= max(MIN_INDICATOR_ROWS, len(values) / 200):
                indicators.append(Term(quantity, 0, 1, 0, indicator=True))
        if not terms:
            raise FeatureError("No covariate varies within the sample, so there is nothing to fit.")

        kept, pruned = _prune_terms(terms + indicators, columns, spec)
        notes = [*_iter_notes(columns, kept)]
        if sum(len(term.names) > 1 for term in kept) > MAX_SPLINE_TERMS:
            for k, term in enumerate(kept):
                if not (term.quantity.essential or term.name == "redshift"):
                    kept[k] = replace(term, knots=(), degree=1)
            notes.append(
                f"Of over {MAX_SPLINE_TERMS} terms, only photometry and redshift get splines."
            )
        if constant := [name for name in columns if name not in usable]:
            notes.append(
                f"Left out as empty or constant in this sample: {format_truncated_list(constant)}."
            )
        return cls(spec, tuple(kept), pruned, tuple(notes))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each column of the design."""
        return tuple(name for term in self.terms for name in term.names)

    @property
    def kept(self) -> tuple[str, ...]:
        """The name of each term."""
        return tuple(term.name for term in self.terms)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The columns that a table needs for `transform`."""
        return tuple(dict.fromkeys(name for term in self.terms for name in term.quantity.sources))

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Build the design. A value out of range is clipped.

        Parameters
        ----------
        table : DataFrame of shape (n, k)
            It must have the columns in `sources`.

        Returns
        -------
        ndarray of shape (n, d)
            Its columns are `names`. Beyond 50 million cells it is in single precision.
        """
        shape = len(table), len(self.names)
        design = np.empty(shape, np.float32 if np.prod(shape) > MAX_FLOAT64_CELLS else float)
        columns = read_columns(table, self.sources)
        for start in range(0, len(table), BLOCK_ROWS):
            rows, first = slice(start, start + BLOCK_ROWS), 0
            block = {name: values[rows] for name, values in columns.items()}
            for term in self.terms:
                design[rows, first] = values = term.compute_linear_column(block)
                design[rows, first + 1 : first + len(term.names)] = term.compute_splines(values)
                first += len(term.names)
        return design

    def out_of_range(self, table: pd.DataFrame) -> pd.DataFrame:
        """Mark the values that `transform` clips to the fitted range.

        Parameters
        ----------
        table : DataFrame of shape (n, k)

        Returns
        -------
        DataFrame of bool, of shape (n, terms)
        """
        columns = read_columns(table, self.sources)
        flags = {
            term.name: _is_out_of_range(term, columns) for term in self.terms if not term.indicator
        }
        return pd.DataFrame(flags, index=table.index)

    def index(self, column: str) -> int:
        """Return the position in the design of a column's, or a term's, linear part."""
        for name in (column, f"log {column}"):
            if name in self.names:
                return self.names.index(name)
        if column in self.spec.linear:
            raise FeatureError(f"{column} has no slope: it is empty or constant in this sample.")
        raise FeatureError(f"{column} has no column of its own in the design; make it `linear`.")

    def basis(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a grid (200,) over a kept term's range, and its B-splines there (200, k)."""
        if term not in self.kept:
            raise FeatureError(
                f"There is no term {term}; the terms are {format_truncated_list(self.kept)}."
            )
        fitted = self.terms[self.kept.index(term)]
        grid = np.linspace(fitted.low, fitted.high, 200)
        return grid, fitted.compute_splines(grid)

    def basis_table(self, term: str) -> pd.DataFrame:
        """Return `basis` as a table: the term's `value`, and a column for each spline."""
        grid, splines = self.basis(term)
        columns = {f"spline_{number}": spline for number, spline in enumerate(splines.T, 1)}
        return pd.DataFrame({"value": grid, **columns})

    def summary(self) -> pd.DataFrame:
        """Return each term with its feature count or, if pruned, the term that it resembles."""
        kept = [(term.name, len(term.names), None) for term in self.terms]
        pruned = [(term, 0, similar) for term, similar in self.pruned.items()]
        return pd.DataFrame(kept + pruned, columns=["term", "features", "pruned_as_like"])


def read_columns(table: pd.DataFrame, names: Iterable[str]) -> ColumnArrays:
    """Return the columns as floats, with NaN for anything that is not finite."""
    columns = {}
    for name in names:
        if name not in table.columns:
            raise FeatureError(f"The table has no column {name}, which the features need.")
        try:
            values = table[name].to_numpy(dtype=float, na_value=np.nan)
        except TypeError, ValueError:
            raise FeatureError(f"Column {name} is not numeric.") from None
        infinite = np.isinf(values)
        columns[name] = np.where(infinite, np.nan, values) if infinite.any() else values
    return columns


def _has_variation(values: np.ndarray) -> bool:
    """Return whether the values differ by more than rounding."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return bool(high - low > 1e-12 * max(abs(low), abs(high)))


def _is_out_of_range(term: Term, columns: ColumnArrays) -> np.ndarray:
    values = term.compute_raw_values(columns)
    return (values < term.low) | (values > term.high)


def _prune_terms(
    terms: list[Term], columns: ColumnArrays, spec: FeatureSpec
) -> tuple[list[Term], dict[str, str]]:
    """Keep each term that resembles no term kept before it."""
    correlation = np.abs(
        np.atleast_2d(np.corrcoef([term.compute_linear_column(columns) for term in terms]))
    )
    kept: list[int] = []
    pruned = {}
    for index, term in enumerate(terms):
        protected = term.quantity.essential and not term.indicator
        limit = DUPLICATE_CORRELATION if protected else min(spec.prune, DUPLICATE_CORRELATION)
        correlations = correlation[index, kept]
        is_linear = protected and term.quantity.name in spec.linear
        if is_linear or correlations.max(initial=0) <= limit:
            kept.append(index)
        else:
            pruned[term.name] = terms[kept[correlations.argmax()]].name
    return [terms[index] for index in kept], pruned


def _iter_notes(columns: ColumnArrays, terms: list[Term]) -> Iterator[str]:
    masks = {name: np.isnan(columns[name]) for term in terms for name in term.quantity.sources}
    if (rows := np.any(list(masks.values()), axis=0)).any():
        counts = format_truncated_list(
            f"{name} ({mask.sum():,})" for name, mask in masks.items() if mask.any()
        )
        yield (
            f"Covariates are missing for {rows.sum():,} of {len(rows):,} galaxies: {counts}. "
            "All are kept: the sample's median stands in, and extra columns mark any common gaps."
        )
    if (rows := np.any([_is_out_of_range(term, columns) for term in terms], axis=0)).any():
        yield (
            f"For {rows.sum():,} of {len(rows):,} galaxies a covariate lies far from all the rest, "
            "and counts as lying at the edge of the usual range."
        )
