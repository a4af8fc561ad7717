"""Filaments, knots and modes, and each galaxy's distance from them."""

import streamlit as st

from features import FeatureError
from starmass import ui
from starmass.catalog import Question
from starmass.errors import InputError
from starmass.pipeline.filaments import is_box
from starmass.pipeline.web import NO_WEB_NOTE, open_web, resolve_distance_source, run_web_stage
from starmass.study.web import (
    MIN_RICH_MEMBERS,
    build_mock_web,
    describe_web,
    open_sky_pair,
    run_positions_stage,
)
from starmass.ui.display import render_error
from starmass.ui.question import render_question
from starmass.ui.web import render_positions_uploader, render_web_controls
from starmass.ui.web_views import render_view_controls

COMPARE_KEY = "web.compare"
SHUFFLE_CAPTION = (
    "**What was shuffled.** Every group of galaxies, and every lone galaxy, has changed places "
    "with another{}, and the filaments were traced again. Rings mark the groups of {} or more "
    "galaxies; larger rings are richer.\n\n"
    "**What to notice.** The web looks much the same, but the rings have moved. If rich groups "
    "favour filaments, the rings keep closer to them before the shuffle than after it.\n\n"
    "**Why it matters.** On a shuffled sky no galaxy's mass can depend on the web, so "
    "any slope there is made by the method itself. {}"
)
SUBTRACTED = "The filament test subtracts the mean slope of several such skies."
NOT_SUBTRACTED = "This analysis does not subtract it: choose some shuffled skies under **More**."

ui.start_page(
    "Cosmic web",
    "**Filaments** are ridges in the density of galaxies, **knots** are where they meet, and "
    "**modes** are its peaks. The filament test uses each galaxy's distance to the nearest "
    "filament.",
)
render_positions_uploader()
settings = ui.get_settings()
with st.spinner("Preparing the catalogue…"):
    source = run_positions_stage(settings)
source_catalog = source.value
if not ({"ra", "dec"} <= set(source_catalog.table) or is_box(source_catalog.table)):
    st.info("This catalogue has no sky positions, so there is no map and nothing to trace.")
    st.stop()

with st.container(border=True):
    draft = render_web_controls(source_catalog, settings)
if draft is None:
    st.info("Upload a file of filaments. Until then, the other pages keep their distances.")
    st.stop()
try:
    with ui.show_progress("Finding the filaments"):
        result = describe_web(draft)
except (InputError, FeatureError) as error:
    if isinstance(error, Question):
        if draft.rough_redshifts != settings.rough_redshifts:  # an earlier answer was withdrawn
            ui.update_settings(rough_redshifts=draft.rough_redshifts)
            st.rerun()
        if error.role == "filaments" and draft != settings:  # the answer belongs to this file
            ui.update_settings(**vars(draft))
            st.rerun()
        render_question(error)
    else:
        render_error(error)
    if draft != settings:
        st.caption("The other pages keep the distances that they had.")
    st.stop()
if draft != settings:
    ui.update_settings(**vars(draft))
    st.rerun()

web, catalog = open_web(source, settings), run_web_stage(source, settings).value
plotted_web = web or build_mock_web(source_catalog)
if web and not web.is_detected:
    st.warning(NO_WEB_NOTE, icon=":material/warning:")
skies = []
if result.sentence:
    st.markdown(ui.escape_markdown(result.sentence.removesuffix(NO_WEB_NOTE)))
ui.render_note_list(note for note in catalog.notes if note.code == "filament-frame")
is_traced = resolve_distance_source(source_catalog, settings) == "traced"
if is_traced and dict(settings.view).get(COMPARE_KEY, True):
    with st.spinner("Shuffling the groups…"):
        skies = open_sky_pair(settings)
view_controls = st.container(horizontal=True, gap="medium", vertical_alignment="bottom")
figures, caption = render_view_controls(view_controls, catalog, plotted_web, skies)
if is_traced:
    view_controls.toggle("Show a shuffled sky", True, **ui.bind_view(COMPARE_KEY))
alt = f"Galaxies under the filaments. {caption}"
if skies:
    real_column, shuffled_column = st.columns(2, gap="medium")
    with real_column:
        st.markdown("**The simulated sky**" if catalog.simulated else "**The real sky**")
        ui.render_figure_or_table(result, figures[0], include_table=False, alt=alt)
    with shuffled_column:
        st.markdown("**A shuffled sky**")
        if len(figures) > 1:
            shuffled = ui.run_analysis(describe_web, settings, shuffled_sky=True)
            ui.render_figure_or_table(shuffled, figures[1], "shuffled_sky", include_table=False)
        else:
            st.info("With the groups shuffled, no filament is found at all.")
else:
    ui.render_figure_or_table(result, figures[0], include_table=False, alt=alt)
st.caption(caption)
if skies:
    st.markdown(
        SHUFFLE_CAPTION.format(
            "" if is_box(catalog.table) else " at the same distance from us",
            min(skies[0].member_counts, default=MIN_RICH_MEMBERS),
            NOT_SUBTRACTED if settings.shuffles == 0 else SUBTRACTED,
        )
    )
if web:
    shown_codes = ("web-origin", "filament-frame", NO_WEB_NOTE.code)
    ui.render_note_list(
        n for n in catalog.notes if n not in source_catalog.notes and n.code not in shown_codes
    )
    with st.expander("The slices" if web.geometry == "slices" else "The volume"):
        ui.render_figure_or_table(
            result, False, part="summary", alt="What was found in each slice, or in all."
        )
    if (section := st.expander("The filaments", key="filament_list", on_change="rerun")).open:
        with section:
            resampled = ui.run_analysis(describe_web, settings, resamples=20)
            ui.render_figure_or_table(
                resampled, False, part="filaments", alt="Each filament, with its length."
            )
            if "survival" in resampled.filaments:
                st.caption(
                    "Survival is the share of a filament that is found again, on average, when "
                    "the galaxies are resampled. Near 1 it is secure; under 0.5, doubt it."
                )
            if "significance" in resampled.filaments:
                st.caption(
                    "Significance compares a filament with the ridges that arise by chance when "
                    "the groups are scattered at random. It is 1 − the false discovery rate: of "
                    "the filaments at 0.95 or more, about 5% at most are chance. A chance ridge "
                    "can survive resampling, so read this column first."
                )
    if (section := st.expander("Points along them", key="point_list", on_change="rerun")).open:
        with section:
            ui.render_figure_or_table(
                result, False, part="points", alt="Points along the filaments, with the knots."
            )
elif plotted_web:
    ui.render_note_list(
        ["These are the planted filaments. Choose “Traced here” to find them from the galaxies."]
    )
else:
    ui.render_note_list(
        ["The catalogue gives distances, but not the filaments that they were measured to."]
    )
