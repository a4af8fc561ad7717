"""Page components for shuffled skies: progress, slope metrics and the upgrade button."""

import streamlit as st

from starmass.formatting import format_rounded
from starmass.pipeline.fit import Study
from starmass.pipeline.web import resolve_distance_source
from starmass.result import Result
from starmass.settings.model import Settings
from starmass.settings.saved import UNSHUFFLED
from starmass.ui.long_tasks import show_progress
from starmass.ui.state import update_settings


def load_shuffled_skies(study: Study) -> None:
    """Trace the study's shuffled skies, if it has any, under a progress bar of their own."""
    if shuffles := study.catalog.shuffles:
        with show_progress("Shuffling the groups, and tracing each shuffled sky…"):
            shuffles.load(False)


def render_slope_comparison(result: Result) -> None:
    """Show the measured slope, the null's and the excess in a row, if there is a null."""
    if not result.shuffles:
        return
    slope = result.first("slope")
    metrics = {
        "Measured": (slope.measured_estimate, "The slope on the real sky"),
        "Shuffled skies": (
            slope.null_estimate,
            f"The mean slope of {result.shuffles} skies whose groups have exchanged positions, so "
            "that nothing about a galaxy can depend on the web. The tracing alone makes it",
        ),
        "Excess": (slope.estimate, "Measured less shuffled. This decides the verdict"),
    }
    with st.container(horizontal=True, horizontal_alignment="distribute", width=420):
        for label, (value, help_text) in metrics.items():
            text = format_rounded(value, slope.std_error)
            st.metric(label, text, help=f"{help_text}. In {slope.unit}.", width="content")


def render_upgrade_offer(study: Study) -> None:
    """Offer the current defaults of tracing to a traced web with `shuffles` = 0."""
    settings = study.settings
    is_traced = resolve_distance_source(study.source.value, settings) == "traced"
    if settings.shuffles != 0 or not (is_traced and study.catalog.tracers):
        return
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(
            ":orange[:material/warning:] This analysis shuffles no skies, as in earlier versions, "
            "so rich groups alone can give it a trend. The current test traces the web on groups, "
            "leaves out rough redshifts, and subtracts the slope of shuffled skies."
        )
        defaults = {name: getattr(Settings, name) for name in UNSHUFFLED}
        st.button("Use the current test", type="primary", on_click=update_settings, kwargs=defaults)
