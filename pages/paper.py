"""The paper's results, recomputed."""

import streamlit as st

from starmass import ui
from starmass.catalog import get_default_source
from starmass.estimation.methods import format_method_codes
from starmass.settings.model import BUILT_IN_CATALOGS
from starmass.study.paper import PUBLISHED_SIGMA, PUBLISHED_SLOPES, plot_paper_comparison, reproduce
from starmass.ui.layout import render_load_button

UNIT_LABELS = {1.0: "M☉, as published", 1e10: "10¹⁰ M☉", 1e11: "10¹¹ M☉"}

ui.start_page(
    "The paper",
    ":blue-badge[Real data] The two SDSS results of "
    "[Zhang, Giessing & Chen](https://arxiv.org/abs/2309.06429), recomputed beside the published "
    "values and our standard recipe. This page always uses their catalogue and their settings.",
)
source = ui.get_settings().catalog
if get_default_source() == "paper":
    source = "paper"
elif source in BUILT_IN_CATALOGS or not ui.get_source_catalog().is_paper:
    st.info("This page needs the paper's catalogue, which is not on this computer yet.")
    render_load_button("paper", "load_for_paper")
    st.stop()

with st.container(border=True, horizontal=True, gap="large"):
    unit = st.segmented_control(
        "Unit of mass in the fit",
        list(UNIT_LABELS),
        default=1.0,
        required=True,
        format_func=UNIT_LABELS.__getitem__,
        help="Results are converted back to M☉, so they should not move. Watch which ones do.",
        **ui.bind_view("reproduce.unit"),
    )
    learners = st.pills(
        "Learners",
        list(PUBLISHED_SLOPES),
        selection_mode="multi",
        default=["lr"],
        wrap=True,
        format_func=format_method_codes,
        help="The paper's three models of which masses are missing: logistic regression, a neural "
        "network, and a calibrated one. The networks take some seconds.",
        **ui.bind_view("reproduce.learners"),
    )

if not learners:
    st.info("Choose at least one learner.")
    st.stop()

result = ui.run_analysis(reproduce, source=source, learners=learners, unit=unit)
titles = {"slope": "Slope on distance to a filament", "mass": "Mass of the paper's galaxy"}
for (question, title), column in zip(titles.items(), st.columns(2), strict=True):
    with column:
        st.subheader(title, anchor=False)
        ui.render_figure_or_table(
            result, plot_paper_comparison(result, question), f"paper_{question}", alt=title
        )

st.caption(
    "The mass intervals are for the mean of galaxies like the paper's, so the one galaxy's "
    "catalogue mass may well lie outside them. All slopes are direct slopes."
)

st.subheader("Why the two recipes differ", anchor=False)
st.markdown(
    f"""
Both use the paper's method: the same pilot, weights and rules. They differ in how it is set up.

- **An intercept.** The paper fits none, so its penalised features must also account for the average
  mass. What they miss counts as noise: σ̂ is **{result.sigma:.2f}** in this unit (published:
  {PUBLISHED_SIGMA:.2f}), against **{result.standard_sigma:.2f}** with an intercept. That is why the
  published intervals are wide.
- **The unit of mass.** With no intercept, some of the average leaks into the slope. Change the unit
  above: the paper's slope moves, and the standard one does not.
- **Features.** The paper expands raw columns into {result.d:,} features. The standard recipe
  uses colours and fewer knots, scales each feature, and balances the most important ones exactly.

None of this counts against the method's theory, which assumes that the linear model is right. It
shows that this model needs an intercept. This page uses the paper's natural logarithm; divide by
2.303 for dex.
"""
)
ui.render_note_list(result.notes)
