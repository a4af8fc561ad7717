"""The filament test."""

import streamlit as st

from starmass import ui
from starmass.estimation.trend import Trend
from starmass.formatting import format_p_value
from starmass.pipeline.fit import Study
from starmass.result import Result
from starmass.study import curve, ladder
from starmass.study.completeness import completeness_limit
from starmass.study.populations import population_slopes
from starmass.study.slope import estimate_slope, format_direct_controls
from starmass.ui.controls import (
    render_method_comparison,
    render_method_controls,
    render_mock_controls,
    render_scale_control,
)
from starmass.ui.shuffles import load_shuffled_skies, render_slope_comparison, render_upgrade_offer
from starmass.ui.trend import render_population_controls, render_trend_controls

SLOPE_CAPTIONS = {
    "total": "Is {} related to distance, with what you chose held fixed? **This is the test to "
    "read.**",
    "direct": "Is it related {} too? This is the paper's question. Whatever stands in for mass, "
    "as brightness does, adjusts most of any real trend away.",
}


def render_slope_card(study: Study, subject: str) -> Result:
    kind, outcome = study.settings.kind, Trend(study).outcome
    with st.card(f"{kind.capitalize()} slope"):
        st.caption(SLOPE_CAPTIONS[kind].format(ui.escape_markdown(subject)))
        load_shuffled_skies(study)
        result = ui.run_analysis(estimate_slope, study)
        render_slope_comparison(result)
        slope = result.first("slope")
        st.markdown(f"{ui.escape_markdown(result.sentence)} {result.numbers.get('check', '')}")
        ui.render_note_list(note for note in result.notes if note.severity == "warning")
        st.caption(
            f"One-sided: {outcome.format_direction(1)} near filaments, "
            f"{format_p_value(slope.p_less)}; {outcome.format_direction(-1)} near filaments, "
            f"{format_p_value(slope.p_greater)}."
        )
        ui.render_estimator_note(result)
        has_many_rows = len(result.table) > 1
        ui.render_figure_or_table(
            result, has_many_rows, f"{kind}_slope", include_table=has_many_rows
        )
    return result


def render_ladder_tab(study: Study) -> Result:
    return ui.render_result(ui.run_analysis(ladder.slope_ladder, study), ladder.CAPTION)


def render_populations_tab(study: Study) -> Result | None:
    render_population_controls(study.catalog)
    if study.catalog.mass_error and not study.settings.populations:
        st.caption("Choose a column, such as a colour or a magnitude.")
        return None
    if study.settings.outcome is None and study.settings.populations in (None, "mass"):
        st.caption("Choose a column, such as a colour. Bins of mass are for another outcome.")
        return None
    return ui.render_result(ui.run_analysis(population_slopes, study))


def render_completeness_tab(study: Study) -> Result:
    return ui.render_result(
        ui.run_analysis(completeness_limit, study.settings),
        "Below the limit a survey sees mostly blue galaxies, which are bright for their mass. "
        "A nearer limit in redshift, on the Sample page, lowers it.",
    )


TABS = {
    "What survives": render_ladder_tab,
    "Populations": render_populations_tab,
    "Completeness": render_completeness_tab,
}

ui.start_page(
    "Filament test",
    "Does a galaxy's mass, colour or any other property depend on its distance from the nearest "
    "cosmic filament? A slope below zero means that it is higher near filaments.",
)
notices = st.container()
render_trend_controls(catalog := ui.get_source_catalog())
if catalog.mass_error and not ui.get_settings().outcome:
    ui.render_info("This catalogue has no stellar masses. Choose an outcome above to test.")
    st.stop()
plot_column, summary_column = st.columns([3, 2], gap="medium")
results_area, notes_area = st.container(), st.container()
with summary_column:
    render_scale_control()
if ui.get_settings().catalog == "demo":
    render_mock_controls()
render_method_controls()
method_notes = st.container()

with results_area:
    study = ui.get_study(kind="total")
    with notices:
        render_upgrade_offer(study)
    trend = Trend(study)
    with summary_column:
        results = [render_slope_card(study, trend.outcome.name)]
    with method_notes:
        ui.render_estimator_note(results[0], "Total slope: ")
    with plot_column, ui.handle_errors(lambda message: st.caption(ui.format_message(message))):
        ui.render_figure_or_table(bins := ui.run_analysis(curve.binned_curve, study))
        st.caption(curve.get_curve_caption(bins))
    labels = [label for label in TABS if label != "Completeness" or not catalog.mass_error]
    name, tab = ui.render_tabs(labels, "filament.tab")
    with tab, ui.handle_errors(ui.render_info):
        results += filter(None, [TABS[name](study)])
if trend.spec.is_default:
    results.append(render_slope_card(ui.get_study(kind="direct"), format_direct_controls(study)))
if trend.spec.missing:
    render_method_comparison(study, "slope")
st.caption(
    "An interval that includes zero does not show that there is no trend: only that this sample "
    "cannot tell it from none. The debiased intervals allow for errors that neighbours on the sky "
    "share; the comparators do not."
)
with notes_area:
    ui.render_notes(*results)
