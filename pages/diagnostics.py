"""Diagnostics of the current analysis."""

import streamlit as st

from features.controls.matrix import FILAMENT_COLUMN
from starmass import ui
from starmass.estimation.queries import estimate_slope_by_kind
from starmass.estimation.trend_labels import format_slope_subject
from starmass.formatting import format_interval
from starmass.settings.model import SLOPE_KINDS
from starmass.study.diagnostics import DiagnosedAnswer
from starmass.ui import diagnostics
from starmass.ui.controls import render_analysis_method_controls
from starmass.ui.overlap import render_overlap_tab
from starmass.ui.shuffles import load_shuffled_skies

ANSWER_LABELS = {"total": "Total slope", "direct": "Direct slope", "mass": "The galaxy's mass"}
TABS = {  # each tab's function, and the table of `diagnose` that it needs
    "Missing values": (diagnostics.render_missing_values_tab, "missing"),
    "Overlap": (render_overlap_tab, "missing"),
    "Propensity": (diagnostics.render_propensities_tab, "propensities"),
    "Choice of γ": (diagnostics.render_gamma_tab, "gamma"),
    "Weights": (diagnostics.render_weights_tab, "weights"),
    "Residuals": (diagnostics.render_residuals_tab, "residuals"),
    "Seeds and solver": (diagnostics.render_stability_tab, "seeds"),
}

ui.start_page(
    "Diagnostics",
    "Which values are missing, how the weights make up for them, and whether an answer hangs on "
    "any choice.",
)
body = st.container()
render_analysis_method_controls("diagnose")
study = ui.get_study("diagnose")
answers = list(ANSWER_LABELS) if FILAMENT_COLUMN in study.table else ["mass"]
if study.catalog.mass_error:
    answers = list(SLOPE_KINDS)
answer = body.segmented_control(
    "Answer",
    answers,
    default=answers[0],
    required=True,
    format_func=ANSWER_LABELS.__getitem__,
    help="The slopes are those of the Filament test page, and the galaxy is the one on the "
    "Stellar mass page.",
    **ui.bind_view("diagnose.answer"),
)

with body, ui.handle_errors():
    subject = DiagnosedAnswer(study, answer)
    headline = st.container()
    labels = [label for label, (_, table) in TABS.items() if not subject.get_absence_reason(table)]
    if study.catalog.mass_error:
        labels = [label for label in labels if label != "Overlap"]
    if reason := subject.get_absence_reason("gamma"):
        st.caption(f":material/info: {reason}")
    label, tab = ui.render_tabs(labels, "diagnostic")
    with tab, ui.handle_errors(), st.spinner("Working…"):
        TABS[label][0](subject)
    if subject.is_slope:
        with headline, ui.handle_errors(ui.render_info):
            load_shuffled_skies(study)
            trend, slope = subject.trend, estimate_slope_by_kind(study, answer)
            interval = format_interval(slope, trend.slope_unit_label, study.settings.level)
            st.markdown(ui.escape_markdown(f"T{format_slope_subject(trend)[1:]} is {interval}."))
