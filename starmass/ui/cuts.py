"""The widgets and plot selections that cut the sample. All write to the visitor's settings."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from starmass.catalog import Catalog
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.queries import get_default_galaxy_id
from starmass.formatting import count_decimal_places
from starmass.pipeline.sample import get_sample_z_range, open_sample, resolve_cut_column
from starmass.ui import state
from starmass.ui.text import escape_markdown

Range = tuple[float, float]


def render_range_controls(catalog: Catalog) -> None:
    """Render a row for each active range, and a selector that adds one."""
    ranges = _get_ranges(catalog)
    for column, bounds in ranges.items():
        _render_range_row(column, bounds, catalog)

    def add_range() -> None:
        column, st.session_state.new_cut = st.session_state.new_cut, None
        _set_ranges(catalog, {column: _compute_column_range(catalog, column)})

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Cut on a column",
            [c for c in catalog.table if c not in ("id", *ranges) and not catalog.tells_mass(c)],
            None,
            format_func=lambda name: catalog.schema[name].title,
            key="new_cut",
            on_change=add_range,
            placeholder="Choose a column",
            help="A limit on the mass is set on the Filament test page, which allows for the "
            "galaxies without one.",
        )
        if state.get_settings().lasso:
            st.button(
                "Remove the lasso", icon=":material/close:", on_click=lambda: _apply_cuts(lasso=())
            )


def apply_lasso_selection(selection: Mapping[str, Any]) -> None:
    """Store a lasso or box selection on the sky map as the sample's polygon."""
    for shape in [*selection["lasso"], *selection["box"]][-1:]:
        ra, dec = np.array(shape["x"]), np.array(shape["y"])
        if len(ra) == 2:
            ra, dec = ra[[0, 1, 1, 0]], dec[[0, 0, 1, 1]]
        ra = ra + 360 * (ra.max() < 0)  # the map's axis may run below zero
        decimals = _count_decimals(max(np.ptp(ra), np.ptp(dec)))
        _apply_cuts(lasso=np.column_stack([ra, dec]).round(decimals).tolist())


def apply_box_selection(
    catalog: Catalog, columns: Mapping[str, str], selection: Mapping[str, Any]
) -> None:
    """Store a box selection on the scatter plot as ranges. `columns` maps axes to columns."""
    if selection["lasso"]:
        st.toast("On this plot, drag a box: each side becomes a range.", icon=":material/info:")
    for box in selection["box"][-1:]:
        ranges: dict[str, Range] = {}
        for axis, name in columns.items():
            (low, high), values = _round_outwards(*sorted(box[axis])), catalog.table[name]
            ranges[name] = (  # a bound outside the data is dropped
                -math.inf if low < values.min() else low,
                math.inf if high > values.max() else high,
            )
        _set_ranges(catalog, ranges)


def _get_ranges(catalog: Catalog) -> dict[str, Range]:
    """Return each column's range. Several cuts on one column are intersected."""
    settings = state.get_settings()
    ranges: dict[str, Range] = {}
    z_range = get_sample_z_range(settings)
    for name, low, high in (*([("redshift", *z_range)] if z_range else []), *settings.cuts):
        old_low, old_high = ranges.get(column := resolve_cut_column(catalog, name), (low, high))
        ranges[column] = max(old_low, low), min(old_high, high)
    if ranges.get("redshift") == (-math.inf, math.inf):
        del ranges["redshift"]
    return ranges


def _set_ranges(catalog: Catalog, changes: Mapping[str, Range | None]) -> None:
    ranges = {
        name: bounds for name, bounds in {**_get_ranges(catalog), **changes}.items() if bounds
    }
    z_range = ranges.pop("redshift", None)
    default_z_range = get_sample_z_range(replace(state.get_settings(), z_range=None))
    if default_z_range and not z_range:  # z_range=None would restore the paper's range
        z_range = (-math.inf, math.inf)
    cuts = [(name, *bounds) for name, bounds in ranges.items()]
    _apply_cuts(cuts=cuts, z_range=None if z_range == default_z_range else z_range)


def _render_range_row(column: str, bounds: Range, catalog: Catalog) -> None:
    keys, old_bounds = [f"cut_{side}_{column}" for side in ("from", "to")], bounds

    def store_range() -> None:
        low, high = (st.session_state[key] for key in keys)
        bounds = (-math.inf if low is None else low, math.inf if high is None else high)
        if bounds[0] > bounds[1]:  # keep the edited bound, and drop the other
            bounds = (bounds[0], math.inf) if bounds[0] != old_bounds[0] else (-math.inf, bounds[1])
        _set_ranges(catalog, {column: bounds})

    if not math.isfinite(span := bounds[1] - bounds[0]):
        span = catalog.table[column].std() if column in catalog.table else 1.0
    title = escape_markdown(catalog.schema[column].title)
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        for label, key, bound in zip((f"{title} from", "to"), keys, bounds, strict=True):
            st.session_state[key] = float(bound) if math.isfinite(bound) else None
            st.number_input(
                label,
                value=None,
                step=10.0 ** (2 - _count_decimals(span)),
                format="%g",
                key=key,
                on_change=store_range,
                placeholder="No limit",
            )
        st.button(
            "Remove",
            key=f"cut_remove_{column}",
            type="tertiary",
            icon=":material/close:",
            on_click=lambda: _set_ranges(catalog, {column: None}),
        )


def _apply_cuts(**changes: Any) -> None:
    """Apply `changes` if they are valid and leave some galaxies. Keep the selected galaxy."""
    settings = state.get_settings()
    try:
        new_id = get_default_galaxy_id(open_sample(replace(settings, **changes)))
    except InputError as error:
        state.show_validation_error(f"{error} The sample is as it was.")
        return
    with suppress(*USER_ERRORS):  # the current cuts may be invalid
        old_id = get_default_galaxy_id(open_sample(settings))
        if not settings.galaxy and old_id != new_id:
            changes["galaxy"] = old_id
    state.update_settings(**changes)


def _count_decimals(span: float) -> int:
    """Return the number of decimals that resolves a thousandth of `span`."""
    return count_decimal_places(span, 4) if span > 0 else 6


def _compute_column_range(catalog: Catalog, column: str) -> Range:
    values = catalog.table[column].dropna()
    return _round_outwards(values.min(), values.max()) if len(values) else (-math.inf, math.inf)


def _round_outwards(low: float, high: float) -> Range:
    """Round a range outwards, so that the link stays short."""
    decimals = _count_decimals(high - low)
    step = 10.0**-decimals
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return round(low, decimals), round(high, decimals)
