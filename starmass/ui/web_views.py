"""The controls that choose how the cosmic web is drawn. They change no number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st
from plotly.graph_objects import Figure

from features.controls.matrix import FILAMENT_COLUMN
from starmass import ui
from starmass.catalog import Catalog
from starmass.figures import web as views
from starmass.figures.skies import Sky, plot_depth_views, plot_slice_maps
from starmass.ui.state import bind_choice
from starmass.ui.streamlit_adapter import Container

if TYPE_CHECKING:
    from features.web import CosmicWeb

VIEW_LABELS = {"sky": "Sky", "wedge": "Redshift wedge", "slab": "Slab", "space": "3-D view"}
CAPTIONS = {
    "sky": "The galaxies of one slice of redshift, as seen on the sky.",
    "wedge": "The galaxies in one band of declination, by right ascension and distance.",
    "slab": "The galaxies in one slab of the box, as seen along z.",
    "space": "Drag to turn the view, and scroll to zoom.",
}


def render_view_controls(
    container: Container, catalog: Catalog, web: CosmicWeb | None, skies: Sequence[Sky] = ()
) -> tuple[list[Figure], str]:
    """Render the widgets in `container`, and return the selected figures and their caption.

    There is a figure for each of `skies` or, without any, one of the catalogue and `web`.
    """
    table = catalog.table
    available_views = views.list_available_views(table, web)
    view = container.segmented_control(
        "View",
        available_views,
        required=True,
        format_func=VIEW_LABELS.__getitem__,
        **bind_choice("web.view", available_views),
    )
    columns = [name for name in table.select_dtypes("number") if table[name].notna().any()]
    columns.sort(key=lambda name: (name != FILAMENT_COLUMN, not name.startswith("dist_")))
    column = container.selectbox(
        "Colour by",
        columns,
        format_func=lambda name: catalog.schema[name].title,
        width=280,
        **bind_choice("web.colour", columns),
    )
    color, caption = table[column].rename(catalog.schema[column].title), CAPTIONS[view]
    if view == "sky":
        slices = views.find_occupied_slices(table, web)
        label = next(iter(slices))
        if len(slices) > 1:
            help_text, binding = (
                "Each slice has filaments of its own.",
                bind_choice("web.slice", [*slices]),
            )
            label = container.selectbox("Slice", [*slices], width=300, help=help_text, **binding)
        if skies and (skeleton := slices[label]):
            return plot_slice_maps(skies, skeleton, column, str(color.name)), caption
        return [views.plot_web_map(table, slices[label], color)], caption

    band = None
    if view != "space":
        name, label = ("z", "Range of z (Mpc)") if view == "slab" else ("dec", "Declination (deg)")
        low, high = float(np.floor(table[name].min())), float(np.floor(table[name].max())) + 1
        binding, default_band = ui.bind_view("web.band"), views.compute_default_band(table, web)
        stored_band = st.session_state.get(binding["key"], default_band)
        if not (
            np.shape(stored_band) == (2,)
            and all(_is_number_in_range(bound, low, high) for bound in stored_band)
        ):
            st.session_state[binding["key"]] = default_band
        band = container.slider(label, low, high, default_band, 0.1, "%.1f", width=280, **binding)
    if getattr(web, "groups_compressed", False):
        caption += " Groups are compressed along the line of sight, as they are for the distances."
    if skies:
        return plot_depth_views(skies, band, column, str(color.name)), caption
    return [views.plot_depth_view(table, web, color, band)], caption


def _is_number_in_range(value: object, low: float, high: float) -> bool:
    return isinstance(value, float | int) and low <= value <= high
