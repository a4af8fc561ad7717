"""Formatting of table cells for LaTeX: escaped text, and numbers rounded to their error."""

import re
import unicodedata

import numpy as np
import pandas as pd

from starmass.formatting import count_decimal_places

TEXT_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
TEXT_ESCAPES |= {"[": "{[}", "]": "{]}"} | {character: f"\\{character}" for character in "&%$#_{}"}
MATH_SYMBOLS = {"<": "<", ">": ">", "|": "|", "−": "-", "±": r"\pm", "×": r"\times", "≤": r"\leq"}
MATH_SYMBOLS |= {"≥": r"\geq", "≈": r"\approx", "☉": r"_\odot", "°": r"^\circ", "Δ": r"\Delta"}
MATH_SYMBOLS |= {c: "\\" + unicodedata.name(c).split()[-1].lower() for c in "αβγδεθμπρστφχ"}
ESCAPES = str.maketrans(
    TEXT_ESCAPES | {symbol: f"${source}$" for symbol, source in MATH_SYMBOLS.items()}
)
SCRIPT_CHARACTERS = {"^": "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "_": "₋₀₁₂₃₄₅₆₇₈₉"}
ESTIMATE_COLUMN_PATTERN = re.compile(
    r"estimate|log_mass|truth|published|complete_case|trend|pilot|(\w+_)?(lower|upper)"
)
ERROR_COLUMN_PATTERN = re.compile(r"\w+_(error|mc)")
COLUMN_FORMATS = {"ra|dec": ".6f", r"p_\w+": ".3g", "redshift|z_low|z_high": ".6g"}


def escape_latex(text: str) -> str:
    """Return LaTeX source that prints the text."""
    text = text.translate(ESCAPES)
    for mark, digits in SCRIPT_CHARACTERS.items():
        source = {
            run: run.translate(str.maketrans(digits, "-0123456789"))
            for run in re.findall(f"[{digits}]+", text)
        }
        for run in sorted(source, key=len, reverse=True):
            text = text.replace(run, f"${mark}{{{source[run]}}}$")
    return re.sub(r"\$-\$([\d.]+)", r"$-\1$", text)


def format_float_columns(table: pd.DataFrame, digits: int = 6) -> pd.DataFrame:
    """Return the table with its real numbers as text.

    An error has two digits, and an estimate and its bounds end at the error's last decimal place.
    With no `std_error`, a quarter of the interval stands for it. p-values have three digits, RA
    and Dec six decimals, redshifts six digits, and the rest `digits`.
    """
    bounds = table.select_dtypes("float").reindex(columns=["std_error", "lower", "upper"])
    errors = bounds["std_error"].fillna((bounds["upper"] - bounds["lower"]) / 4).astype(float)
    cells = {}
    for name, column in table.select_dtypes("float").items():
        default_format = next(
            (spec for names, spec in COLUMN_FORMATS.items() if re.fullmatch(names, name)),
            f".{digits}g",
        )
        row_errors = errors if ESTIMATE_COLUMN_PATTERN.fullmatch(name) else np.zeros(len(table))
        pairs = zip(
            column, column if ERROR_COLUMN_PATTERN.fullmatch(name) else row_errors, strict=True
        )
        cells[name] = [
            "" if pd.isna(x) else _format_number(x, error, default_format) for x, error in pairs
        ]
    return table.assign(**cells)


def _format_number(value: float, error: float, default_format: str) -> str:
    if not 0 < error < np.inf:
        return format(value, default_format)
    decimals = count_decimal_places(float(f"{error:.2g}"))  # of the rounded error: 0.0996 is 0.10
    return f"{round(value, decimals) + 0:.{max(decimals, 0)}f}"  # + 0 takes the sign from -0.0
