"""Cut the sample, and compare pinned scenarios."""

import streamlit as st

from features.controls.matrix import has_positions
from starmass import ui
from starmass.catalog.schema import STANDARD_COLUMNS
from starmass.figures.sample import (
    plot_selection_map,
    plot_selection_scatter,
    select_display_subset,
)
from starmass.formatting import format_missing_masses
from starmass.pipeline.sample import open_sample, resolve_cut_column
from starmass.pipeline.web import open_catalog
from starmass.study.sample import sample_summary
from starmass.ui import cuts
from starmass.ui.galaxy import NO_MAP_MESSAGE, build_sky_result
from starmass.ui.scenarios import render_scenario_comparison

ui.start_page(
    "Sample",
    "Draw a lasso on the map, drag a box on the scatter plot, or type a range. "
    "Every page then uses only those galaxies, and the address of this page keeps the cut.",
)
settings = ui.get_settings()
with ui.show_progress("Preparing the catalogue…"):
    catalog = open_catalog(settings)
table, schema = catalog.table, catalog.schema
heading = st.container()
left, right = st.columns(2, gap="medium")
sky_area, scatter_area = left.container(), right.container()
with left:  # before open_sample, so that an invalid cut can still be edited
    cuts.render_range_controls(catalog)

sample = open_sample(settings)
n, subset = len(sample.rows), select_display_subset(sample)
missing_masses = format_missing_masses(n, sample.y.isna().sum())
heading.subheader(f"{n:,} of {len(table):,} galaxies{missing_masses}", anchor=False)

with sky_area:
    if not has_positions(table):
        st.caption(NO_MAP_MESSAGE)
    else:
        ui.render_figure_or_table(
            build_sky_result(schema.outcome.name),
            plot_selection_map(sample, subset, settings.lasso),
            "selection_map",
            include_table=False,
            on_select=lambda: cuts.apply_lasso_selection(st.session_state.selection_map.selection),
            selection_mode=("lasso", "box"),
        )

with right:
    cells = st.columns(2)
    hidden_columns = ["id", schema.outcome.name] if catalog.mass_error else ["id"]
    columns = [name for name in table if name not in hidden_columns]
    defaults = [
        name
        for name in ("dist_filament", schema.magnitude_column, *catalog.covariates)
        if name in table
    ]
    axes = {
        axis: cell.selectbox(
            label,
            columns,
            columns.index(default),
            format_func=lambda name: schema[name].title,
            help="The column on this axis of the scatter plot.",
            **ui.bind_view(f"sample.{axis}"),
        )
        for axis, label, cell, default in zip(
            "xy", ("Across", "Up"), cells, [*dict.fromkeys(defaults), *columns * 2], strict=False
        )
    }
    # Only axes that are not derived from the mass can be cut. With none, the cut is rejected.
    cuttable_axes = {axis: name for axis, name in axes.items() if not catalog.tells_mass(name)}
    with scatter_area:
        direction = {"x": "h", "y": "v"}.get("".join(cuttable_axes), "any")
        ui.render_figure_or_table(
            sample_summary(settings, list(dict.fromkeys(["id", *axes.values()]))),
            plot_selection_scatter(subset, schema[axes["x"]], schema[axes["y"]], direction),
            "selection_scatter",
            include_table=False,
            on_select=lambda: cuts.apply_box_selection(
                catalog, cuttable_axes or axes, st.session_state.selection_scatter.selection
            ),
            selection_mode="box",
        )
    st.caption(
        "The answers describe the galaxies that you keep."
        + " Brightness stands in for mass, so a cut on it tends to flatten the slope."
        * (not catalog.mass_error)
    )
    if len(cuttable_axes) < 2:
        st.caption("A box cannot cut along the mass: that would bias every answer.")
if len(subset.included) + len(subset.excluded) < len(table):
    right.caption("The plots show a random few thousand galaxies. A cut applies to all of them.")

cut_columns = [*table.filter([resolve_cut_column(catalog, cut[0]) for cut in settings.cuts])]
table_columns = dict.fromkeys([*table.filter(STANDARD_COLUMNS), *axes.values(), *cut_columns])
if catalog.mass_error:
    del table_columns[schema.outcome.name]
ui.render_figure_or_table(sample_summary(settings, list(table_columns)), False)
ui.render_note_list(sample.notes)

st.subheader("Compare scenarios", anchor=False)
st.markdown(
    "Pin the present sample, change the cuts or any other setting, and pin again. "
    "Pinned scenarios travel in the link and in the settings file."
)
render_scenario_comparison(n)
