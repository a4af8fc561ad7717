"""From a column of stellar masses, on any scale and in any unit, to log10 M☉."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from debias.notes import Note
from starmass.catalog.columns.roles import ColumnMetadata, tokenize_name
from starmass.catalog.columns.rows import build_invalid_values_note, format_row_numbers
from starmass.catalog.columns.units import parse_unit
from starmass.catalog.columns.values import extract_censoring_limits
from starmass.catalog.question import Question
from starmass.errors import InputError

MASS_SCALE_LABELS = {"linear": "M☉", "log10": "log10 M☉", "ln": "ln M☉"}
MASS_LIMIT_CHOICES = {
    "missing": "count them as missing masses",
    "value": "take each limit as the mass",
}
LOG_RANGE = (0.0, 15.0)  # no galaxy's log10 M☉ lies outside
MAX_LOGARITHM = 40.0  # not even a natural logarithm is larger
LOGARITHM_PATTERN = r"(?<!cata)log|^l ?m|\blg|dex"
UNIT_FACTOR_PATTERN = r"\b1e\+?\d|\b10(\^|\*\*|\+)|/ ?h\b|\bh\^"  # changes the masses if ignored
STATED_UNIT_CHOICES = {
    unit: unit.replace("Msun", "M☉")
    for linear in ("Msun", "Msun/h", "Msun/h^2", "1e10 Msun", "1e10 Msun/h")
    for unit in (linear, f"log({linear})")
}
MIN_PLACEHOLDER_GAP = 2.5  # dex
CANDIDATE_UNITS = {  # the units that a question offers: a label, and the conversion to log10 M☉
    "log(Msun)": ("log10 M☉", lambda value: value),
    "ln(Msun)": ("the natural logarithm", lambda value: value / np.log(10)),
    "1e10 Msun": ("linear, in 10¹⁰ M☉", lambda value: np.log10(max(value, 1e-30)) + 10),
    "1e10 Msun/h": (
        "linear, in 10¹⁰ M☉/h, as simulations write it",
        lambda value: np.log10(max(value, 1e-30)) + 10,
    ),
    "1e9 Msun": ("linear, in 10⁹ M☉", lambda value: np.log10(max(value, 1e-30)) + 9),
    "1e11 Msun": ("linear, in 10¹¹ M☉", lambda value: np.log10(max(value, 1e-30)) + 11),
    "log(1e10 Msun)": ("log10 of 10¹⁰ M☉", lambda value: value + 10),
    "kg": ("kilograms", lambda value: np.log10(max(value, 1e-30)) - 30.3),
    "g": ("grams", lambda value: np.log10(max(value, 1e-30)) - 33.3),
}


def convert_to_log_mass(
    masses: pd.Series,
    metadata: ColumnMetadata,
    scale: str | None,
    magnitudes: Iterable[np.ndarray],
    cosmology: str,
    notes: list[Note],
) -> tuple[np.ndarray, str]:
    """Convert a column of masses to log10 M☉, or raise a `Question` about its unit.

    With no unit, values whose 98th percentile is over 40 are M☉ if their median is from 10⁴ to
    10¹⁴. Smaller ones are log10 M☉ if their median is over 4, that percentile is under 13.5, and
    the name, the photometry or a range usual for galaxies confirms it. Values 2.5 dex or more
    from all the rest are placeholders, if they repeat or lie outside 10² to 10¹³·⁵ M☉.

    Parameters
    ----------
    masses : Series of shape (n,)
        Indexed by the row of the file, with at least one value.
    metadata : ColumnMetadata
    scale : {"linear", "log10", "ln"}, optional
        The user's choice.
    magnitudes : iterable of ndarray of shape (n,)
    cosmology : str
        Gives h.
    notes : list of Note
        Notes on conversions and discarded values are appended to it.

    Returns
    -------
    ndarray of shape (n,)
        log10 M☉, with NaN for missing values.
    str
        The scale that the column was on.
    """
    if scale not in (None, *MASS_SCALE_LABELS):
        raise InputError(f"The mass scale must be linear, log10 or ln, not {scale}.")
    values, column, user_scale = masses.to_numpy(), metadata.name, scale
    _check_single_scale(masses, column)
    parsed_unit = parse_unit(metadata.unit, "solMass", cosmology)
    if parsed_unit is None and re.search(UNIT_FACTOR_PATTERN, metadata.unit):
        text = f"{column} is said to be in {metadata.unit}, which cannot be read as a mass unit."
        raise Question(f"{text} What is its unit?", "units", "mass", STATED_UNIT_CHOICES)
    factor, stated_scale = parsed_unit or (1.0, None)
    # Distinct values, so that a placeholder counts once however often it occurs.
    distinct = np.unique(values[values > 0][:100_000])
    median, high = np.quantile(distinct if distinct.size else 0, [0.5, 0.98])
    span = f"The masses in {column} run from {masses.min():.4g} to {masses.max():.4g}"
    scale = (
        scale or stated_scale or _infer_scale(values, metadata, factor, median, high, magnitudes)
    )
    if scale in ("log10", "ln") and high > MAX_LOGARITHM:
        if user_scale:
            raise InputError(f"{span}, too large for {scale}. Choose linear.")
        scale = None
    if scale:
        linear = np.log10(np.where(values > 0, values, np.nan))
        logs = {"linear": linear, "log10": values, "ln": values / np.log(10)}[scale]
        sample = logs[logs != 0][:100_000] + np.log10(factor)
        log_median = pd.Series(np.unique(sample[sample > -1])).median()
    if not scale or not (
        user_scale or 4 < log_median < 14 or (stated_scale and 0 < log_median < 14)
    ):
        choices = {
            unit: label
            for unit, (label, convert) in CANDIDATE_UNITS.items()
            if 4 < convert(median) < 12.5
        }
        if re.search(LOGARITHM_PATTERN, metadata.text):
            choices = {unit: label for unit, label in choices.items() if "(" in unit} or choices
        text = f"{span}, which does not settle their scale and unit. What are they in?"
        raise Question(text, "units", "mass", choices or {"1e10 Msun": "or any other unit"})

    if user_scale and not LOG_RANGE[0] + 4 < log_median < LOG_RANGE[1]:
        text = (
            f"{span}, so their unit is not M☉. Masses are reported as log10 of the column's own "
            "unit; slopes are not affected. To convert them, give the unit with --unit mass=UNIT."
        )
        notes.append(Note(text, "mass-unit", "warning"))
        logs = logs + np.log10(factor)
    else:
        logs = _mask_placeholders(logs + np.log10(factor))
    if len(invalid_rows := masses.index[np.isnan(logs) & ~np.isnan(values)]):
        notes.append(build_invalid_values_note(masses, invalid_rows, "stellar mass"))
    return logs, scale


def resolve_mass_limits(
    raw: pd.DataFrame, masses: pd.Series, choice: str | None, notes: list[Note]
) -> pd.Series:
    """Apply `choice` to the masses that are only limits; without one, raise a `Question`."""
    if (bounds := extract_censoring_limits(raw, str(masses.name))).empty:
        return masses
    row_text = format_row_numbers(bounds.index)
    text = f"{masses.name} gives only a limit on {len(bounds):,} of the masses ({row_text})"
    if choice not in MASS_LIMIT_CHOICES:
        text += ". Limits are not missing at random, so either way of using them can bias the "
        text += "answers: compare both. Which shall it be?"
        raise Question(text, "limits", "mass", MASS_LIMIT_CHOICES)
    status = "missing, though not at random" if choice == "missing" else "measured"
    text += f". They count as {status}, which can bias the answers."
    notes.append(Note(text, "limits", "warning"))
    masses = masses.copy()
    masses[bounds.index] = bounds if choice == "value" else np.nan
    return masses


def _infer_scale(
    values: np.ndarray,
    metadata: ColumnMetadata,
    factor: float,
    median: float,
    high: float,
    magnitudes: Iterable[np.ndarray],
) -> str | None:
    if high > MAX_LOGARITHM:
        return "linear"
    if re.search(r"^ln|\bln\b|natural log", metadata.text):
        return "ln"
    if re.search(LOGARITHM_PATTERN, f"{metadata.text} {tokenize_name(metadata.unit)}"):
        return "log10" if high < 13.5 else None
    if factor > 1e3:
        return "linear"
    if not (median > 4 and high < 13.5):
        return None
    # Log mass falls by about 0.4 a magnitude; a linear mass in 10¹⁰ M☉ falls by 4 or more.
    photometry = pd.DataFrame({k: m[:10_000] for k, m in enumerate(magnitudes)})
    mass = pd.Series(values[:10_000]).where(lambda v: v > 1.5)
    if mass.count() >= 20 and (correlations := photometry.corrwith(mass).dropna()).min() < -0.6:
        slope = -correlations.min() * mass.std() / photometry[correlations.idxmin()].std()
        return "log10" if slope < 1 else None
    return "log10" if median > 7 and high < 12.7 and not mass.std() > 1.3 else None


def _check_single_scale(masses: pd.Series, column: str) -> None:
    logs, linear = masses[masses.between(4, 13.5)], masses[masses.between(1e6, 1e14)]
    minority, majority = sorted((logs, linear), key=len)
    # One value that repeats is a placeholder.
    if all(len(part) == 1 or part.head(1000).nunique() > 1 for part in (minority, majority)):
        raise InputError(
            f"{column} mixes masses with their logarithms: {len(minority):,} of its values, in "
            f"{format_row_numbers(minority.index)}, are like {minority.iloc[0]:.4g}, and the "
            f"rest like {majority.iloc[0]:.4g}. Put them all on one scale."
        )


def _mask_placeholders(logs: np.ndarray) -> np.ndarray:
    logs = np.where((logs > LOG_RANGE[0]) & (logs < LOG_RANGE[1]), logs, np.nan)
    distinct, counts = np.unique(logs[~np.isnan(logs)], return_counts=True)
    cluster = np.cumsum(np.diff(distinct, prepend=distinct[:1]) > MIN_PLACEHOLDER_GAP)
    is_outlying = cluster != np.bincount(cluster, minlength=1).argmax()
    is_placeholder = is_outlying & ((counts >= 3) | (distinct < 2) | (distinct > 13.5))
    placeholders = distinct[is_placeholder]
    return np.where(np.isin(logs, placeholders), np.nan, logs) if len(distinct) > 10 else logs
