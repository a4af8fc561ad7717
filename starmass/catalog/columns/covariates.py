"""Selection of the default covariates: observables, and other columns that pass leakage checks."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from features.design.bands import ColumnArrays
from starmass.catalog import schema
from starmass.catalog.columns.imputation import find_decoupled_columns, find_shifted_columns
from starmass.catalog.columns.mass_formula import find_formula_columns
from starmass.catalog.columns.observables import (
    BOOKKEEPING_PATTERN,
    HALO_MASS_PATTERN,
    LIGHT_PATTERN,
    WEB_MEASURE_PATTERN,
    is_mass_derived,
    is_observable,
)
from starmass.catalog.columns.plausibility import compute_rank_correlation, is_plausible_mass
from starmass.catalog.columns.roles import ColumnMetadata, normalize_name

SAMPLE_ROWS = 5000  # of the galaxies with a mass, and of those without
MIN_CHECK_ROWS = 5
RARE_MISSING_FRACTION = 0.05  # at or below this fraction, missing masses count as rare
MAX_UNRECOGNISED = 200
LONG_ID_RANGE = (1e15, 2e19)  # of the ids that pack a position or a plate into 64 bits
REASON_OVER_LIMIT = (
    f"not among the {MAX_UNRECOGNISED} unrecognised columns that follow the mass most closely"
)


def find_exclusion_reasons(
    columns: ColumnArrays,
    column_metadata: Mapping[str, ColumnMetadata],
    photometry: Collection[str],
    log_mass: np.ndarray,
    mass_column: str,
    redshift: np.ndarray | None = None,
) -> dict[str, str]:
    """Return the reason for each column that is not a default covariate.

    The check rows are those without a mass. They show whether a column was measured independently
    of it, if there are at least 10 (5, if over 5% of masses are missing). A recognised observable
    needs none, but its values must not be those of a label or of another mass. Any other column
    needs them. Compared with the rows that have a mass, the values in the check rows must be:

    - present at least 80% as often (50% for an observable), with no fill value that occurs in over
      15% of the check rows and under a tenth as often in the others;
    - varied, with at least a fifth of the standard deviation (a twentieth for an observable);
    - within the central 98%, for at least 30% of the check rows (an observable's median need only
      be within about 4 standard deviations, and that of photometry is free);
    - related to the observables and the redshift in the same way.

    Parameters
    ----------
    columns : mapping of str to ndarray of shape (n,)
    column_metadata : mapping of str to ColumnMetadata
    photometry : collection of str
        The columns that belong to a band.
    log_mass : ndarray of shape (n,)
    mass_column : str
    redshift : ndarray of shape (n,), optional

    Returns
    -------
    dict of str to str
        The reason for each column that is left out.
    """
    groups = np.flatnonzero(~np.isnan(log_mass)), np.flatnonzero(np.isnan(log_mass))
    rows = np.concatenate([group[:: 1 + len(group) // SAMPLE_ROWS] for group in groups])
    sample = pd.DataFrame({c: v[rows] for c, v in columns.items()}, index=rows)
    mass = log_mass[rows]
    has_mass = ~np.isnan(mass)
    reasons = {c: r for c in columns if (r := _find_name_reason(column_metadata[c], mass_column))}
    recognised = [
        c
        for c in columns
        if c not in reasons
        and is_observable(column_metadata[c], c in photometry)
        and not _resembles_mass(column_metadata[c], sample[c].to_numpy(), mass)
    ]
    bands = [c for c in recognised if c in photometry]

    # A row that a cross-match left blank is uninformative about any one column.
    is_unmatched = sample[bands or recognised].isna().all(axis=1).to_numpy()
    is_blank = sample[recognised].isna().all(axis=1).to_numpy() & bool(recognised)
    is_rare = np.isnan(log_mass).mean() <= RARE_MISSING_FRACTION
    min_rows = MIN_CHECK_ROWS * (1 + is_rare) if has_mass.any() else np.inf
    for name in (c for c in columns if c not in reasons):
        values, is_recognised = sample[name].to_numpy(), name in recognised
        # If missing masses are rare, NaN in those rows does not exclude an observable.
        is_skipped = np.isnan(values) & (is_unmatched | is_rare) if is_recognised else is_blank
        check_mask = ~has_mass & ~is_skipped
        check_mask &= check_mask.sum() >= min_rows
        if _is_label(name, values, is_recognised):
            reasons[name] = schema.REASON_LABEL
        elif reason := _find_value_reason(
            columns[name], values, mass, check_mask, is_recognised, name in bands
        ):
            reasons[name] = reason

    check_mask = ~has_mass & ~is_blank
    if check_mask.sum() >= min_rows:
        # A few galaxies with a failed measurement must not cost all the others their photometry.
        decoupled = find_decoupled_columns(
            sample[[c for c in columns if c not in reasons]],
            [c for c in bands if c not in reasons],
            [c for c in recognised if c not in reasons and c not in bands],
            None if redshift is None else redshift[rows],
            mass,
        )
        decoupled = [c for c in decoupled if not (is_rare and c in bands)]
        reasons |= dict.fromkeys(decoupled, schema.REASON_DISTRIBUTION_SHIFT)
    if unrecognised := [c for c in columns if c not in reasons and c not in recognised]:
        observables = sample[[c for c in recognised if c not in reasons]]
        shifted = find_shifted_columns(sample[unrecognised], observables, mass, check_mask)
        reasons |= dict.fromkeys(shifted, schema.REASON_DISTRIBUTION_SHIFT)
    if len(unrecognised := [c for c in unrecognised if c not in reasons]) > MAX_UNRECOGNISED:
        correlations = sample[unrecognised].corrwith(pd.Series(mass, index=rows)).abs()
        weakest = correlations.sort_values().index[:-MAX_UNRECOGNISED]
        reasons |= dict.fromkeys(weakest, REASON_OVER_LIMIT)
    remaining = {name: values for name, values in columns.items() if name not in reasons}
    reasons |= dict.fromkeys(find_formula_columns(remaining, log_mass), schema.REASON_MASS_FORMULA)
    return {name: reasons[name] for name in columns if name in reasons}


def _find_name_reason(metadata: ColumnMetadata, mass_column: str) -> str | None:
    name = normalize_name(metadata.name)
    if BOOKKEEPING_PATTERN.fullmatch(name) or metadata.ucd.startswith(("meta.id", "meta.record")):
        return schema.REASON_LABEL
    if WEB_MEASURE_PATTERN.fullmatch(name) or metadata.is_web_distance:
        return schema.REASON_WEB_MEASURE
    if HALO_MASS_PATTERN.fullmatch(name):
        return schema.REASON_HALO_MASS
    return schema.REASON_MASS_DERIVED if is_mass_derived(metadata, mass_column) else None


def _resembles_mass(metadata: ColumnMetadata, values: np.ndarray, mass: np.ndarray) -> bool:
    """Return whether a column has a mass's values and rises with it, as a gas mass in R50 does."""
    if LIGHT_PATTERN.search(metadata.text) or not is_plausible_mass(values):
        return False
    low, median, high = np.nanquantile(values[values > 0], [0.16, 0.5, 0.84])
    is_narrow = high - low < 0.35 * median  # sizes and line widths vary by more than a log mass
    return (is_narrow or median > 1e5) and compute_rank_correlation(values, mass) > 0.5


def _is_label(name: str, values: np.ndarray, is_recognised: bool) -> bool:
    """Return whether a column holds identifiers: integers that are long, unique or named so."""
    present = values[~np.isnan(values)]
    if (present % 1).any() or len(distinct := np.unique(present[present > 0])) <= 10:
        return False
    # Large measurements are integers too, but rounding leaves them even.
    is_unique = 20 < len(distinct) == np.sum(present > 0) and (distinct % 2).any()
    return bool(
        LONG_ID_RANGE[0] < np.median(distinct) < LONG_ID_RANGE[1]
        or re.search(r"(id|idx|key)\d*$", normalize_name(name))
        or (is_unique and not is_recognised)
    )


def _find_value_reason(
    full_column: np.ndarray,
    values: np.ndarray,
    mass: np.ndarray,
    check_mask: np.ndarray,
    is_recognised: bool,
    is_band: bool,
) -> str | None:
    is_present, has_mass = ~np.isnan(values), ~np.isnan(mass)
    if not is_present.any() or np.ptp(values[is_present]) == 0:
        return schema.REASON_CONSTANT
    checked, reference = values[check_mask], values[has_mass]
    if check_mask.any() and _has_fill_value(checked, reference, 0.5 if is_recognised else 0.8):
        return schema.REASON_FILL_VALUE
    if np.isnan(full_column[:: 1 + len(full_column) // SAMPLE_ROWS]).mean() > 0.5:
        return schema.REASON_MOSTLY_MISSING
    is_complete = is_present & has_mass
    if is_complete.sum() >= 20 and abs(compute_rank_correlation(values, mass)) > 0.9995:
        return schema.REASON_MASS_DERIVED
    checked, reference = checked[~np.isnan(checked)], values[is_complete]
    if not (checked.size and reference.size):
        reason = schema.REASON_UNVERIFIED if has_mass.any() else schema.REASON_UNRECOGNISED
        return None if is_recognised else reason
    is_shifted = (
        _is_displaced(checked, reference, is_band)
        if is_recognised
        else _is_outside_reference(checked, reference)
    )
    return schema.REASON_DISTRIBUTION_SHIFT if is_shifted else None


def _is_displaced(checked: np.ndarray, reference: np.ndarray, is_band: bool) -> bool:
    """Return whether `checked` is a typical value with jitter, or far from `reference`.

    A tail is neither: masses may be missing for all the faint galaxies, or all the small.
    """
    quantiles = np.array([np.quantile(v, [0.1, 0.5, 0.9]) for v in (checked, reference)])
    quantiles = np.log(quantiles) if quantiles.min() > 0 else quantiles
    (low, median, high), (reference_low, reference_median, reference_high) = quantiles
    spread, reference_spread = high - low, reference_high - reference_low
    if reference_low < median < reference_high:
        return spread < 0.05 * reference_spread
    return not is_band and abs(median - reference_median) > 1.5 * max(spread, reference_spread) > 0


def _is_outside_reference(checked: np.ndarray, reference: np.ndarray) -> bool:
    low, high = np.quantile(reference, [0.01, 0.99])
    inside_fraction = np.mean((checked >= low) & (checked <= high))
    spread, reference_spread = (np.std(group.clip(low, high)) for group in (checked, reference))
    return bool(inside_fraction < 0.3 or spread < 0.2 * reference_spread or np.ptp(checked) == 0)


def _has_fill_value(checked: np.ndarray, reference: np.ndarray, min_presence_ratio: float) -> bool:
    """Return whether NaN, or one value, is much more frequent in `checked` than in `reference`."""
    if np.isfinite(checked).mean() < min_presence_ratio * np.isfinite(reference).mean():
        return True
    distinct, counts = np.unique(checked, return_counts=True)  # NaN counts as one value
    mode, fraction = distinct[counts.argmax()], counts.max() / len(checked)
    reference_fraction = np.mean(np.isnan(reference) if np.isnan(mode) else reference == mode)
    return bool(counts.max() >= 4 and fraction > 0.15 and reference_fraction < fraction / 10)
