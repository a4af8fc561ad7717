"""Intervals for one galaxy."""

import streamlit as st

from starmass import ui
from starmass.study.mass import estimate_mass
from starmass.ui.controls import render_method_comparison, render_method_controls
from starmass.ui.galaxy import render_galaxy_card, render_galaxy_map, render_galaxy_selector

ui.start_page(
    "Stellar mass",
    "Click a galaxy on the map, or type its id. Its own catalogue mass is never used, so you can "
    "check the answer against it.",
)
ui.get_source_catalog().require_mass()
left, right = st.columns(2, gap="medium")
render_method_controls(default_comparators=("refit",))
study = ui.get_study()
galaxy = render_galaxy_selector(study, left, right)

if galaxy:
    with right:
        result = ui.render_result(ui.run_analysis(estimate_mass, study))

    render_method_comparison(study, "mass")
    cards = st.columns(2, gap="medium")
    cards[0].card("This galaxy: the best estimate", icon=":material/my_location:").markdown(
        "The curve shows where **this galaxy's** measured mass should lie, and the point is its "
        "median. Each tail is calibrated on galaxies that the model did not see, so the two may "
        "differ. Compare the catalogue mass with this one."
    )
    cards[1].card("Mean: the debiased interval for look-alikes", icon=":material/groups:").markdown(
        "Where the **average** mass of all galaxies that look like this one lies, by each learner "
        "and rule. It narrows as the sample grows, and one galaxy will often fall outside it."
    )
    ui.render_page_link("holdout", "Does this work on my catalogue?", "rule")
    render_galaxy_card(study, galaxy)
    ui.render_notes(result)

with left:  # last, so that the browser draws the answer before it redraws the map
    render_galaxy_map(study, galaxy, height=340)
