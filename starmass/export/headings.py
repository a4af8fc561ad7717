"""Readable column headings and units, for pages and for print."""

from starmass.catalog.schema import OUTCOME_COLUMN, STANDARD_COLUMNS

HEADINGS = {name: column.label for name, column in STANDARD_COLUMNS.items()} | {
    "n": "galaxies",
    "n_missing": "unmeasured",
    "d": "features",
    "std_error": "standard error",
    "df": "degrees of freedom",
    "p_value": "p, two-sided",
    "p_less": "p, below zero",
    "p_greater": "p, above zero",
    "p_holm": "p, Holm",
    "p_fdr": "p, false discovery",
    "p_heterogeneity": "p, one slope for all",
    "measured_estimate": "on the real sky",
    "null_estimate": "on shuffled skies",
    "null_scatter": "scatter of shuffled skies",
    "null_lower": "shuffled skies, lower",
    "null_upper": "shuffled skies, upper",
    "per_sd": "per standard deviation",
    "complete_case": "measured only",
    "trend": "fitted trend",
    "gamma": "γ/n",
    "delta": "δ",
    "z_low": "redshift from",
    "z_high": "redshift to",
    "n_first": "in the first group",
    "n_second": "in the second group",
    "bandwidth_deg": "bandwidth",
    "pruned_as_like": "pruned as like",
    "abs_bias": "absolute bias",
    "abs_bias_mc": "its Monte Carlo error",
    "coverage_mc": "its Monte Carlo error",
    "length_mc": "its Monte Carlo error",
    "propensity_error_mc": "its Monte Carlo error",
    "lower": "lower bound",
    "upper": "upper bound",
    "band_lower": "band, lower",
    "band_upper": "band, upper",
}


def format_heading(name: str) -> str:
    """Return a column's heading. A name with capitals or digits is the user's, and stays."""
    is_plain_name = name.replace("_", "").isalpha() and name.islower()
    return HEADINGS.get(name, name.replace("_", " ") if is_plain_name else name)


def format_unit(unit: str) -> str:
    return unit.replace(OUTCOME_COLUMN.unit, "log₁₀ M☉").replace("log10 ", "log₁₀ ")
