"""Change a galaxy's properties, and estimate its mass again."""

import streamlit as st

from starmass import ui
from starmass.study.matched_galaxies import plot_matched_galaxies
from starmass.study.whatif import estimate_what_if
from starmass.ui.galaxy import render_galaxy_card, render_galaxy_selector
from starmass.ui.scenarios import render_pin_button
from starmass.ui.whatif import render_what_if_controls

ui.start_page(
    "What if",
    "Make any galaxy brighter, redder, or further from a filament. "
    "Its mass is estimated afresh from the other galaxies.",
)
ui.get_source_catalog().require_mass()
study = ui.get_study()
left, right = st.columns(2, gap="medium")
galaxy = render_galaxy_selector(study, left, right)

with left:
    if galaxy:
        render_what_if_controls(study, galaxy)
    with st.container(horizontal=True):
        st.button("Reset", icon=":material/undo:", on_click=lambda: ui.update_settings(what_if=()))
        render_pin_button()

if galaxy:
    with right:
        result = ui.run_analysis(estimate_what_if, study)
        if result.numbers["moved"]:
            st.markdown(ui.escape_markdown(result.sentence))
        else:
            st.markdown("Move a slider to change this galaxy.")
        ui.render_figure_or_table(result)
        for warning in (note for note in result.notes if note.severity == "warning"):
            left.warning(ui.escape_markdown(warning), icon=":material/warning:")
        st.caption(
            "**Mean** is the interval for the average of such galaxies, and **This galaxy** the "
            "prediction interval for one. The difference has weights of its own, so it need not "
            "equal the gap between the two means. It compares galaxies that look different, and "
            "does not say what would cause a change."
        )

    if "look_alikes" in result.tables:
        st.subheader("The evidence", anchor=False)
        alt = "The masses of similar galaxies along the changed quantity, under the fitted curve."
        ui.render_figure_or_table(
            result, plot_matched_galaxies(result), part="look_alikes", alt=alt
        )
        st.caption(
            "Each dot is a galaxy with a measured mass that resembles this one in its other main "
            "properties, moved by the little that those still differ. Where the dots are few, or "
            "their averages leave the curve, trust the curve less."
        )
    render_galaxy_card(study, galaxy)
    moved_section = st.expander("The columns that moved", key="moved_open", on_change="rerun")
    if moved_section.open:
        with moved_section:
            ui.render_figure_or_table(
                result, False, part="moved", alt="Each column before and after the change."
            )
    ui.render_notes(result)
