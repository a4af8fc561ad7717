"""A summary of the mass estimate and the filament test."""

import streamlit as st

from starmass import ui
from starmass.estimation.queries import build_galaxy_query
from starmass.formatting import format_missing_masses, format_rounded
from starmass.result import Result
from starmass.study.curve import binned_curve, get_curve_caption
from starmass.study.mass import estimate_mass
from starmass.study.slope import estimate_slope
from starmass.study.web import describe_web, plot_catalog_web
from starmass.ui.layout import LOAD_BUTTON_LABELS, render_load_button
from starmass.ui.shuffles import load_shuffled_skies
from starmass.ui.trend import render_outcome_selector

ui.start_page(
    "Stellar masses and cosmic filaments",
    "Many galaxies in a survey have no stellar mass, and leaving them out can bias a result. "
    "**starmass** keeps them in, and answers two questions with honest intervals.",
)
if ui.get_settings().catalog == "demo":
    with st.container(horizontal=True):
        for source in LOAD_BUTTON_LABELS:
            render_load_button(source, f"load_{source}")
study = ui.get_study(comparators=(), kind="total")
mass_trend_title = "Are galaxies heavier near filaments?"
results, galaxy = [study.build_result(study.table, "")], None


def render_answer(result: Result, label: str, value: str, page: str, link_label: str) -> None:
    """Render a result's metric, summary, page link and downloads, and collect it in `results`."""
    st.metric(label, value)
    ui.render_summary(result)
    ui.render_page_link(page, link_label, "arrow_forward")
    ui.render_figure_or_table(result, False, include_table=False)
    results.append(result)


web_column, mass_column = st.columns([3, 2], gap="medium")

with web_column, ui.handle_errors(lambda message: st.caption(ui.format_message(message))):
    figure = plot_catalog_web(study.settings, height=480)
    ui.render_figure_or_table(
        describe_web(study.settings), figure, include_table=False, alt="The cosmic web."
    )
    st.caption(
        "Each dot is a galaxy. They gather along **filaments**, the threads of the cosmic web, "
        "and leave voids between."
    )

with mass_column:
    n, n_missing = results[0].n, results[0].n_missing
    st.subheader(f"{n:,} galaxies{format_missing_masses(n, n_missing)}", anchor=False)
    if n < len(study.catalog.table):
        st.caption(f"The catalogue has {len(study.catalog.table):,}. The Sample page has the cuts.")

if study.catalog.mass_error:
    with mass_column.card(
        "What may change near filaments?", icon=":material/help:", height="content"
    ):
        st.markdown("This catalogue has no stellar masses. Any other column can be the outcome.")
        render_outcome_selector(study.catalog)
        ui.render_page_link("data", "Name a column as the mass", "database")
    if not study.settings.outcome:
        ui.render_notes(*results)
        st.stop()
else:
    with (
        mass_column.card("How massive is this galaxy?", icon=":material/scale:"),
        ui.handle_errors(),
    ):
        galaxy, masses = build_galaxy_query(study), ui.run_analysis(estimate_mass, study)
        value = f"{masses.numbers.get('median') or masses.first('mass').estimate:.2f} log₁₀ M☉"
        render_answer(
            masses, f"Galaxy {ui.escape_markdown(galaxy.id)}", value, "mass", "Another galaxy"
        )
    if not galaxy:
        with mass_column:
            ui.render_page_link("mass", "Choose a galaxy", "arrow_forward")

slope_card = st.card(
    "The trend with distance to a filament" if study.settings.outcome else mass_trend_title,
    icon=":material/timeline:",
)
# Many catalogues lack the columns for a slope, so that error is shown as information.
with slope_card, ui.handle_errors(ui.render_info):
    load_shuffled_skies(study)
    slope = (slopes := ui.run_analysis(estimate_slope, study)).first("slope")
    summary_column, plot_column = st.columns([2, 3], gap="medium")
    with summary_column:
        value = f"{format_rounded(slope.estimate, slope.std_error)} {slope.unit}"
        label = "Excess slope" if slopes.shuffles else "Measured slope"
        render_answer(slopes, label, value, "filament", "See the test")
        st.caption(slopes.numbers.get("check", ""))
        if slopes.shuffles:
            st.caption(
                "Tracing filaments through groups of galaxies can make a slope by itself. Skies "
                "whose groups have changed places show how much, and the **excess** is the rest."
            )
    with plot_column:
        ui.render_figure_or_table(curve := ui.run_analysis(binned_curve, study))
        st.caption(get_curve_caption(curve))

st.caption(
    "M☉ is the mass of the Sun. A dex is a factor of ten, so 0.3 dex is a factor of two. "
    "An Mpc is 3.26 million light years."
)
ui.render_notes(*results)
