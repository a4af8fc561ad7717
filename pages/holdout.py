"""Validate the estimates on known masses that are held out."""

import streamlit as st

from starmass import ui
from starmass.figures.holdout import plot_holdout_coverage, plot_holdout_estimates
from starmass.lessons.holdout import HOLDOUT_LESSON
from starmass.study.hiding import (
    GALAXY_KINDS,
    HIDE_AT_RANDOM,
    HIDE_LIKE_MISSING,
    MIN_MISSING_COUNT,
    find_kind_quantity,
)
from starmass.study.holdout import DEFAULT_HIDDEN_FRACTION, HIDDEN_FRACTION_RANGE, hold_out
from starmass.ui.layout import render_load_button

ui.start_page(
    "Holdout",
    "Does this work on your catalogue? Hide some masses that are known, estimate them from the "
    "rest, and compare.",
)
ui.get_source_catalog().require_mass()
study = ui.get_study()
labels = {HIDE_AT_RANDOM: "At random"}
if study.sample.y.isna().sum() >= MIN_MISSING_COUNT:
    labels[HIDE_LIKE_MISSING] = "As this catalogue's are missing"
labels |= {kind: f"All of the {kind}" for kind in GALAXY_KINDS if find_kind_quantity(study, kind)}
labels |= {name: f"By {study.catalog.schema[name].label}" for name in study.table if name != "id"}
if dict(ui.get_settings().view).get("holdout.hide", HIDE_AT_RANDOM) not in labels:
    ui.set_view_value("holdout.hide", HIDE_AT_RANDOM)

with st.container(horizontal=True, vertical_alignment="bottom"):
    hide = st.selectbox(
        "Hide masses", [*labels], format_func=labels.__getitem__, **ui.bind_view("holdout.hide")
    )
    fraction = st.slider(
        "Share hidden",
        *HIDDEN_FRACTION_RANGE,
        DEFAULT_HIDDEN_FRACTION,
        0.05,
        "percent",
        **ui.bind_view("holdout.share"),
    )
    by_column = hide not in (HIDE_AT_RANDOM, HIDE_LIKE_MISSING, *GALAXY_KINDS)
    hide_low = by_column and st.toggle("Low values, not high", **ui.bind_view("holdout.low"))
    is_hard = by_column and st.toggle(
        "All beyond a threshold",
        help="No galaxy beyond it keeps its mass, so every estimate there is an extrapolation.",
        **ui.bind_view("holdout.hard"),
    )

if ui.get_settings().catalog == "eco":
    with st.card("A lesson with real galaxies", icon=":material/school:"):
        st.markdown(HOLDOUT_LESSON.introduction)
        lesson_view = {f"holdout.{name}": value for name, value in HOLDOUT_LESSON.options.items()}
        view = {"view": dict(ui.get_settings().view) | lesson_view}
        st.button(
            HOLDOUT_LESSON.button_label, type="primary", on_click=ui.update_settings, kwargs=view
        )
        st.expander(HOLDOUT_LESSON.question, icon=":material/help:").markdown(HOLDOUT_LESSON.answer)

with ui.handle_errors():
    result = ui.run_analysis(
        hold_out, study, hide=hide, share=round(fraction, 2), low=hide_low, hard=is_hard
    )
    ui.render_summary(result)
    left, right = st.columns(2, gap="medium")
    with left:
        st.subheader("Each hidden mass", anchor=False)
        ui.render_figure_or_table(result, part="galaxies")
    with right:
        st.subheader("The whole sample", anchor=False)
        for question in result.table["question"].unique():
            ui.render_figure_or_table(
                result, plot_holdout_estimates(result, question), f"holdout_{question}"
            )
            if question == "slope" and study.catalog.shuffles:
                st.caption("Each slope is the excess over shuffled skies, as in the filament test.")
    st.subheader("Do the intervals cover everywhere?", anchor=False)
    bin_columns = result.coverage.get("by", result.table["unit"][:0]).unique()
    for column, by in zip(st.columns(2, gap="medium"), bin_columns, strict=False):
        with column:
            ui.render_figure_or_table(
                result, plot_holdout_coverage(result, by), f"coverage_{by}", "coverage"
            )
    st.caption(
        "Each point should lie within about two error bars of its dashed line. Only galaxies with "
        "a mass take part, so the check says nothing of those unlike them. The three answers share "
        "most of their galaxies: they should agree far better than their intervals suggest."
    )
    ui.render_notes(result)

if ui.get_settings().catalog != "eco":
    st.caption(
        "ECO has a mass for every galaxy, which makes this page a lesson with real galaxies."
    )
    render_load_button("eco", "holdout_eco")
