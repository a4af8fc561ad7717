"""The filament test in each slice of redshift."""

import streamlit as st

from starmass import ui
from starmass.settings.model import SLOPE_KINDS
from starmass.study.sample import sample_summary
from starmass.study.scan import scan_redshifts
from starmass.ui.controls import render_analysis_method_controls, render_scale_control

MAX_AUTOSTART_GALAXIES = 20_000  # a larger scan needs the start button

ui.start_page(
    "Redshift scan",
    "Does the trend change with cosmic time? The filament test runs in each slice of redshift, "
    "and the slices are pooled.",
)
with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    width = st.number_input(
        "Slice width (redshift)",
        0.0001,
        20.0,
        None,
        step=0.005,
        format="%g",
        placeholder="Automatic",
        help="By default, a multiple of the slices that filaments are traced in, with enough "
        "galaxies in each for the pooled slope to hold.",
        width=220,
        **ui.bind_view("scan.width"),
    )
    st.segmented_control(
        "Slope",
        SLOPE_KINDS,
        default=ui.get_settings().kind,
        required=True,
        format_func=str.capitalize,
        help="**Total** is the one to read. **Direct** holds the covariates fixed too, "
        "which removes most of a real trend.",
        **ui.bind_view("scan.kind"),
    )
    render_scale_control()
body = st.container()
render_analysis_method_controls("scan")
settings = ui.get_settings().seen_by("scan")
count = ui.run_analysis(sample_summary, settings, columns=["id"]).n

with body, ui.handle_errors():
    if count <= MAX_AUTOSTART_GALAXIES or ui.render_start_button(f"Scan {count:,} galaxies"):
        result = ui.run_analysis(scan_redshifts, settings, width=width)
        if (result.table["part"] == "slice").sum() == 1:
            label = "This sample fills one slice. Pull a wider range of redshift"
            ui.render_page_link("data", label, "database")
        ui.render_result(
            result,
            f"The slices are {result.width:g} wide, and each has a fit of its own. "
            "Pooling gives the surer ones more weight. I² is the share of the scatter between "
            "slices that chance does not explain.",
        )
        ui.render_notes(result)
