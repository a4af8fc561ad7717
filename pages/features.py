"""Covariates, splines and pruning."""

import streamlit as st

from starmass import ui
from starmass.catalog.columns.summary import build_covariate_notes
from starmass.figures.basis import plot_spline_basis
from starmass.pipeline.design import get_default_covariates, list_covariate_choices
from starmass.pipeline.sample import open_sample
from starmass.study.diagnostics import diagnose

ui.start_page(
    "Features",
    "What the fit knows about each galaxy. Magnitudes become a brightness and colours, near-copies "
    "are pruned, and each term that remains may bend through a few B-splines.",
)
settings = ui.get_settings()
sample = open_sample(settings)
default_covariates, choices = get_default_covariates(sample), list_covariate_choices(sample.catalog)

with st.container(border=True):
    knots_column, degree_column, prune_column = st.columns(3, gap="large")
    knots_column.slider(
        "Spline knots",
        min(0, settings.knots),
        max(20, settings.knots),
        help="Placed at quantiles, both ends counted. More knots allow sharper bends, and widen "
        "the intervals. With 0 or 1, every term is a straight line.",
        **ui.bind_setting("knots"),
    )
    degree_column.slider(
        "Spline degree",
        min(1, settings.degree),
        max(5, settings.degree),
        help="1 joins the knots with straight lines; 3 gives smooth cubic curves.",
        **ui.bind_setting("degree"),
    )
    prune_column.slider(
        "Prune above a correlation of",
        min(0.5, settings.prune),
        max(1.0, settings.prune),
        step=0.01,
        help="A term this correlated with an earlier one is dropped. At 1, only copies are.",
        **ui.bind_setting("prune"),
    )
    covariates = default_covariates if settings.covariates is None else settings.covariates
    with st.expander(f"Covariates: {len(covariates)} of {len(choices)} columns", key="covariates"):
        st.multiselect(
            "Columns that predict mass",
            choices,
            format_func=lambda name: sample.catalog.schema[name].title,
            help="Sky position and the distances to the cosmic web always enter. "
            "The Data page says why each other column is off.",
            **ui.bind_setting(
                "covariates",
                lambda _: [name for name in covariates if name in choices],
                lambda names: None if set(names) == set(default_covariates) else names,
            ),
        )
        st.button(
            "Back to the proposed columns",
            disabled=settings.covariates is None,
            on_click=lambda: ui.update_settings(covariates=None),
        )
    for note in build_covariate_notes(sample.catalog, map(sample.catalog.column, covariates)):
        st.warning(ui.escape_markdown(note), icon=":material/warning:")

features = (study := ui.get_study()).features
with st.container(horizontal=True):
    st.metric("Galaxies, n", f"{len(sample.rows):,}", border=True)
    st.metric("Features, d", f"{len(features.names):,}", border=True)
    help_text = "A term is one quantity, such as a colour. Its splines make it several features."
    st.metric("Terms kept", len(features.kept), border=True, help=help_text)
    st.metric("Terms pruned", len(features.pruned), border=True)

left, right = st.columns(2, gap="medium")
spline_terms = {term.name: term for term in features.terms if len(term.names) > 1}
with left:
    st.subheader("The basis", anchor=False)
    help_text = "Any term that has splines."
    if name := st.selectbox(
        "Term", list(spline_terms), help=help_text, **ui.bind_view("features.term")
    ):
        term = spline_terms[name]
        values = term.compute_raw_values(
            {c: sample.table[c].to_numpy(float) for c in term.quantity.sources}
        )
        figure = plot_spline_basis(f"{name} (the catalogue's units)", *features.basis(name), values)
        ui.render_figure_or_table(
            diagnose(study, "basis", column=name), figure, "basis", include_table=False
        )
        st.caption("The term enters as a straight line plus these splines, each of them a feature.")
    else:
        st.caption("Every term is a straight line. Add knots to see the splines.")
with right:
    st.subheader("The terms", anchor=False)
    ui.render_figure_or_table(diagnose(study, "features"), name="terms")
ui.render_note_list(features.notes)
