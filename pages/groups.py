"""The difference in mass between two groups."""

import streamlit as st

from features.controls.matrix import DISTANCE_COLUMNS
from starmass import ui
from starmass.estimation.controls import HOLD_KEYWORDS
from starmass.estimation.grouping import list_grouping_columns
from starmass.pipeline.design import list_covariate_choices
from starmass.study.groups import compare_groups, plot_overlap
from starmass.ui.controls import render_analysis_method_controls
from starmass.ui.galaxy import render_galaxy_selector

ui.start_page(
    "Compare groups",
    "Are galaxies near filaments heavier than those far away, other things being equal? "
    "Any column can make the two groups.",
)
ui.get_source_catalog().require_mass()
controls, body = st.container(horizontal=True), st.container()
render_analysis_method_controls("groups")
study = ui.get_study("groups")
catalog = study.catalog

with controls:
    by = st.selectbox(
        "Groups by",
        list_grouping_columns(catalog),
        format_func=lambda name: catalog.schema[name].title,
        help="A column with two values gives its two groups. Any other is split in two.",
        width=270,
        **ui.bind_view("groups.by", "groups.threshold"),
    )
    threshold = None
    if by in study.table and study.table[by].nunique() > 2:
        threshold = st.number_input(
            "Split at (Mpc)" if by in DISTANCE_COLUMNS else "Split at",
            value=None,
            step=1.0,
            format="%g",
            placeholder="Median",
            help="Galaxies at or below this value are compared with those above it.",
            width=150,
            **ui.bind_view("groups.threshold"),
        )
    hold = st.multiselect(
        "Hold fixed",
        [*HOLD_KEYWORDS, *list_covariate_choices(catalog)],
        HOLD_KEYWORDS[0],
        format_func=lambda name: (
            name.capitalize() if name in HOLD_KEYWORDS else catalog.schema[name].title
        ),
        placeholder="Environment",
        help="**Environment**: the place on the sky and, beyond a thin slice, the redshift; also "
        "the other distances, unless the web was traced on groups. It is held unless you "
        "choose **Nothing**. "
        "**Everything**: the covariates too. They stand in for mass, so this removes "
        "most of a real difference. The column that makes the groups is never held fixed.",
        width=330,
        **ui.bind_view("groups.hold"),
    )

with body, ui.handle_errors():
    result = ui.run_analysis(compare_groups, study, by=by, threshold=threshold, hold=hold)
    held_labels = ", ".join(catalog.schema[name].label for name in result.held)
    left, right = st.columns(2, gap="medium")
    with left:
        ui.render_result(
            result,
            f"Held fixed: {ui.escape_markdown(held_labels or 'nothing')}. Every covariate "
            "still helps to account for the missing masses. **Measured only** drops those "
            "galaxies and holds nothing fixed."
            + " Nor does it subtract the shuffled skies."
            * ("null_estimate" in result.table),
        )
        for galaxy in result.table["subject"][result.table["question"] == "galaxy"]:
            st.caption(
                f"**At the galaxy** is for galaxies like {ui.escape_markdown(galaxy)}. "
                "Unlike the average, it does not allow for errors that neighbours on the sky share."
            )
    with right:
        st.markdown(
            "**Overlap.** The groups have {:,} and {:,} galaxies. ".format(*result.sizes)
            + f"Of them, {result.share_without_overlap:.0%} have next to no look-alikes in "
            "the other group. A fair comparison needs both colours over the same range."
        )
        alt = "Each group's chance of being in the first, given what is held fixed."
        ui.render_figure_or_table(result, plot_overlap(result), part="overlap", alt=alt)
    ui.render_notes(result)
render_galaxy_selector(study, body.container(width=380), st.empty())
