"""Render a result's table with readable headings. Downloads keep the column names."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from starmass.estimation.methods import format_method_codes
from starmass.export.headings import format_heading, format_unit

MAX_DISPLAY_ROWS = 1000
COORDINATE_COLUMNS = {"ra", "dec", "redshift", "z_low", "z_high"}  # these need 7 digits


def render_table(table: pd.DataFrame, units: Mapping[str, str], alt: str, **options: Any) -> None:
    """Render the first `MAX_DISPLAY_ROWS` rows, with constant columns last."""
    rows = table.head(MAX_DISPLAY_ROWS)
    code_columns = [name for name in ("recipe", "learner", "rule", "method") if name in rows]
    rows = rows.assign(
        **{name: rows[name].map(format_method_codes, na_action="ignore") for name in code_columns}
    )
    unique_counts = rows.nunique(dropna=False)
    st.dataframe(
        rows,
        hide_index=True,
        column_order=sorted(rows, key=lambda name: unique_counts[name] == 1),
        column_config={name: _build_column_config(rows[name], units.get(name)) for name in rows},
        placeholder="",
        alt=alt,
        **options,
    )
    if len(rows) < len(table):
        st.caption(f"The first {len(rows):,} of {len(table):,} rows. A download has them all.")


def _build_column_config(values: pd.Series, unit: str | None) -> Any:
    name = str(values.name)
    label = format_heading(name) + (f" ({format_unit(unit)})" if unit else "")
    help_text = f"`{name}` in a download" if format_heading(name) != name else None
    if values.dtype.kind != "f":
        return st.column_config.Column(label, help=help_text)
    number_format = "%.7g" if name in COORDINATE_COLUMNS else "%.4g"
    return st.column_config.NumberColumn(label, help=help_text, format=number_format)
