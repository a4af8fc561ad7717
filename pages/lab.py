"""The simulation lab."""

import streamlit as st

from starmass import ui
from starmass.estimation.methods import format_method_codes
from starmass.figures import simulation as figures
from starmass.figures.distributions import plot_normal_quantiles
from starmass.study.simulation import run_simulation
from starmass.ui import lab
from starmass.ui.text import SIMULATED_BADGE

ui.start_page(
    "Simulation lab",
    "Do the intervals hold the truth as often as they claim? Draw many data sets whose truth is "
    "known, hide some of the outcomes, and count.",
)
with st.container(border=True):
    request = lab.render_simulation_controls()

if request is None:
    st.info(
        "Press **Run** to watch the intervals pile up. Then try the **dense** β with the query "
        "**x3**, where the published method fails.",
        icon=":material/lightbulb:",
    )
    st.stop()

result = ui.run_analysis(run_simulation, request[0], **request[1], workers=1)
st.markdown(f"{SIMULATED_BADGE} {result.numbers['n']:,} rows, {result.numbers['d']:,} columns.")
rows, summary = result.tables["rows"], result.table
ui.render_figure_or_table(
    result,
    name="pile",
    part="rows",
    include_table=False,
    alt="Each run's interval against the truth.",
)
st.caption(
    f"Each bar is one run's interval, less the truth, so it should cross zero "
    f"{result.level:.0%} of the time. The counts are of all runs and targets; the bars are of the "
    f"first target, in {figures.MAX_PLOTTED_INTERVALS} runs at most."
)

st.subheader("Bias, coverage and length", anchor=False)
metrics_figure = figures.plot_method_metrics(summary, result.level, result.unit)
ui.render_figure_or_table(
    result, metrics_figure, "scorecard", "summary", alt="Bias, coverage and length by method."
)
st.caption(
    f"Means over {result.runs:,} runs, with 95% Monte Carlo bounds. Absolute bias is the mean "
    "distance from the truth. "
    + (
        "The published values are those of Zhang, Giessing & Chen."
        if "published_coverage" in summary.dropna(axis="columns", how="all")
        else "The paper has no values for this design and these methods."
    )
)
ui.render_note_list(result.notes)

st.subheader("Are the errors normal?", anchor=False)
methods = list(summary.method)
method = st.pills(
    "Method",
    methods,
    default=methods[0],
    format_func=format_method_codes,
    required=True,
    help="The method whose errors are drawn.",
    **ui.bind_view("lab.errors"),
)
scores = figures.compute_standardized_errors(rows[rows.method == method])
if not scores:
    st.caption("This method gave no interval with any width, so its errors have no scale.")
    st.stop()
left, right = st.columns(2)
with left:
    histogram = figures.plot_error_histogram(scores)
    ui.render_figure_or_table(
        result,
        histogram,
        "histogram",
        "rows",
        include_table=False,
        alt="Standardised errors against N(0, 1).",
    )
with right:
    ui.render_figure_or_table(
        result,
        plot_normal_quantiles(scores, figures.Z_SCORE_AXIS_TITLE),
        "qq",
        "rows",
        include_table=False,
        alt="Their quantiles against normal ones.",
    )
st.caption(
    "An interval covers when its errors follow the dashed N(0, 1). The Lasso pilot, shown in the "
    "same standard errors, is biased by its shrinkage: that is what debiasing removes."
)
