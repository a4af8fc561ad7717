"""A result's table prepared for a file, with its units and its simulated label."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from starmass.catalog.io.latex import (
    ESTIMATE_COLUMN_PATTERN,
    SCRIPT_CHARACTERS,
    format_float_columns,
)
from starmass.catalog.io.write import supports_units
from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.export.headings import format_heading, format_unit
from starmass.result import INTERVAL_FIELDS, Result

CAPTION_COLUMNS = ("subject", "recipe", "learner", "rule", "unit")  # often the same in every row
DETAIL_COLUMNS = ["d", "df", "p_less", "p_greater"]  # which a paper leaves out
ASTROPY_UNITS = {
    "log10 M☉": OUTCOME_COLUMN.unit,
    "dex/Mpc": "dex/Mpc",
    "dex/dex": "dex/dex",
    "dex": "dex",
}


class Export(NamedTuple):
    """The arguments of `write_table` and `serialize_table`, apart from the file name."""

    table: pd.DataFrame
    units: dict[str, str]
    provenance: dict[str, str] | None = None


def prepare_export(result: Result, name: str, part: str = "") -> Export:
    """Return a result's table, or one of its further tables, for a file called `name`.

    LaTeX is for print. It has the columns that the command lists, under headings in words, and
    constant columns move to the caption.
    """
    table = result.tables[part] if part else result.table
    if not name.lower().removesuffix(".gz").endswith(".tex"):
        include_units = supports_units(name) or not result.call or result.call.analysis.unit_columns
        return Export(
            *add_label_columns(table, name, result.units if include_units else {}, result.simulated)
        )
    selected = (
        result.call.analysis.select_printed_table(result) if result.call and not part else table
    )
    is_summary = selected.shape[1] > 0  # or else the table lists galaxies
    table = selected.drop(columns=DETAIL_COLUMNS, errors="ignore") if is_summary else table
    constants = {
        c: table[c].iloc[0] for c in CAPTION_COLUMNS if c in table and table[c].nunique(False) == 1
    }
    units = {c: unit for c, unit in result.units.items() if c in table and unit}
    if unit := constants.get("unit"):
        units = {c: unit for c in table if ESTIMATE_COLUMN_PATTERN.fullmatch(c)} | units
        units |= {"std_error": "dex" if unit.startswith("log") else unit}
    printed = format_float_columns(table, 4 if is_summary else 6).drop(columns=list(constants))
    for column in table.select_dtypes("float"):
        printed[column] = printed[column].map(_typeset_number)
    headings = {column: _capitalize_heading(format_heading(column)) for column in printed}
    caption = [
        f"{_capitalize_heading(c)}: {value}."
        for c, value in constants.items()
        if c != "unit" and value
    ]
    caption = (
        ["Simulated data."] * result.simulated
        + [result.sample_description] * bool(result.n)
        + caption
    )
    return Export(
        printed.rename(columns=headings),
        {headings[c]: format_unit(unit) for c, unit in units.items() if c in headings},
        {"catalog": " ".join(caption)} if caption else None,
    )


def _capitalize_heading(heading: str) -> str:
    return heading.capitalize() if re.fullmatch(r"[a-z]{3}[a-z, ]*", heading) else heading


def _typeset_number(number: str) -> str:
    """Turn -3.5e-13 into −3.5×10⁻¹³."""
    digits, _, power = number.partition("e")
    superscript = str(int(power or 0)).translate(
        str.maketrans("-0123456789", SCRIPT_CHARACTERS["^"])
    )
    return digits.replace("-", "−") + f"×10{superscript}" * bool(power)


def add_label_columns(
    table: pd.DataFrame, name: str, units: Mapping[str, str] | None, simulated: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table and the units to write to a file called `name`.

    The labels are columns, which every format and reader supports: `simulated`, and
    the units where the format has no unit metadata.
    """
    units = {column: unit for column, unit in (units or {}).items() if column in table and unit}
    row_units = table["unit"] if "unit" in table and table["unit"].dtype.kind == "O" else None
    if row_units is not None:
        table = table.assign(unit=row_units.str.replace("☉", "sun"))  # FITS text is ASCII

    if not supports_units(name):
        if row_units is not None:
            units = {
                column: unit for column, unit in units.items() if column not in INTERVAL_FIELDS
            }
        table = _append_constant_columns(table, _build_unit_columns(table, units))
    elif row_units is not None and row_units.nunique() == 1 and row_units.iloc[0] in ASTROPY_UNITS:
        unit = ASTROPY_UNITS[row_units.iloc[0]]
        error = {"std_error": "dex"} if unit == OUTCOME_COLUMN.unit else {}
        units = dict.fromkeys(INTERVAL_FIELDS, unit) | error | units
    return add_simulated_column(table, simulated), units


def add_simulated_column(table: pd.DataFrame, simulated: bool) -> pd.DataFrame:
    """Label every row of simulated data, unless the rows already say which of them are."""
    if not simulated or "simulated" in table:
        return table
    return _append_constant_columns(table, {"simulated": True})


def _append_constant_columns(table: pd.DataFrame, constants: Mapping[str, object]) -> pd.DataFrame:
    return pd.concat([table, pd.DataFrame(constants, index=table.index)], axis=1)


def _build_unit_columns(table: pd.DataFrame, units: dict[str, str]) -> dict[str, str]:
    """Return one `unit` column if all float columns share a unit, or else one per column."""
    distinct = set(units.values())
    if len(distinct) == 1 and "unit" not in table and {*table.select_dtypes("float")} <= {*units}:
        return {"unit": distinct.pop()}
    return {f"{name}_unit": unit for name, unit in units.items() if f"{name}_unit" not in table}
