"""The tabs of the Diagnostics page."""

from dataclasses import replace

import numpy as np
import streamlit as st
from plotly.graph_objects import Figure

from debias.inference.influence import compute_effective_size
from features.controls.matrix import has_positions
from starmass import ui
from starmass.estimation.methods import format_method_codes
from starmass.estimation.outcome import TrendOutcome
from starmass.estimation.specification import TrendEstimator
from starmass.estimation.trend_labels import format_slope_axis_title
from starmass.figures import diagnostics as figures
from starmass.figures.forest import plot_forest
from starmass.figures.theme import MASS_AXIS_TITLE, escape_plotly_text
from starmass.result import Result
from starmass.study import diagnostics
from starmass.study.diagnostics import SEED_COUNT, DiagnosedAnswer, diagnose, format_variable_name
from starmass.ui.galaxy import build_sky_result

SOLVER_TOLERANCE = 1e-5
METRIC_HELP = {
    "Effective sample size": "How many galaxies of equal weight would carry the answer as well.",
    "Largest weight": "One galaxy's share of all the weight, taken without signs.",
    "Largest imbalance": "How far the weighted galaxies are from the query, in the worst feature.",
}
CAPTIONS = {
    "propensities": "The propensity is the learner's chance that a galaxy is measured. Unmeasured "
    "galaxies that pile up near 0 have no measured look-alikes.",
    "calibration": "Points far from the line mean a poor learner, which tends to lengthen the "
    "intervals.",
    "loss": "How well the weights suit held-out galaxies (the dual objective; lower is better), "
    "± its error over five folds. In a grey region some fold has no weights that balance so well.",
    "along": "A smaller γ leaves less bias and a wider interval. A flat curve is a firm answer.",
    "weights": "The estimate on the real sky is the sum of the measured values, each times its "
    "weight.",
    "imbalance": "γ/n bounds the imbalance to be expected from the propensities; the galaxies that "
    "are measured can leave more. The features that the Lasso keeps are balanced exactly.",
    "residuals": "A curve suggests more spline knots. The standard errors allow for a fan.",
    "residual_qq": "Ends that leave the line are heavy tails: values far from any fit.",
}
AIPW_WEIGHTS_CAPTION = (
    "The inverse-probability weights of the complete galaxies. The estimate adds a term from the "
    "model of the missing values."
)


def render_missing_values_tab(subject: DiagnosedAnswer) -> None:
    study, is_missing = subject.study, subject.is_missing
    table, schema = study.table, study.catalog.schema
    label = ui.escape_markdown(subject.variable_label)
    if not is_missing.any():
        st.success(f"Every galaxy in this sample has a measured {label}.")
        return
    column = st.selectbox(
        "Missing values against",
        diagnostics.rank_missingness_columns(study, subject.name),
        format_func=lambda name: schema[name].title,
        width=320,
        help="The columns that best tell which values are missing come first.",
        **ui.bind_view("diagnose.column"),
    )
    st.markdown(
        f"{is_missing.sum():,} of {len(table):,} galaxies ({is_missing.mean():.0%}) have no "
        f"{label}."
    )
    if missing_range := diagnostics.find_missing_range(table[column], is_missing.mask(is_missing)):
        name = ui.escape_markdown(schema[column].label)
        st.warning(
            f"**None of the {missing_range.galaxy_count:,} galaxies** with {name} from "
            f"{missing_range.low:.8g} to {missing_range.high:.8g} is measured. The answers assume "
            "that the columns are related in them as in the others, which these data cannot check.",
            icon=":material/warning:",
        )
    left, right = st.columns(2, gap="medium")
    with left:
        bins = diagnose(study, "missing", subject.name, column)
        ui.render_figure_or_table(
            bins,
            figures.plot_missing_fraction(bins.table, schema[column], is_missing.mean()),
            "missing",
        )
    if has_positions(table) and subject.variables[0].is_mass:  # the map marks missing masses
        is_in_block = is_missing & False
        if missing_range:
            is_in_block = table[column].between(missing_range.low, missing_range.high)
        with right:
            figure = figures.plot_missing_map(table, is_in_block)
            ui.render_figure_or_table(
                build_sky_result(schema.outcome.name), figure, "missing_sky", include_table=False
            )


def render_propensities_tab(subject: DiagnosedAnswer) -> None:
    results = [
        diagnose(subject.study, table, subject.name) for table in ("propensities", "calibration")
    ]
    for index, variable in enumerate(subject.variables):
        scores, bins = (_select_variable(result, variable) for result in results)
        _render_panels(
            index,
            propensities=(scores, figures.plot_propensity_histogram(scores.table)),
            calibration=(bins, figures.plot_calibration(bins.table)),
        )


def render_gamma_tab(subject: DiagnosedAnswer) -> None:
    study, answer = subject.study, subject.name
    diagnosis, path = diagnostics.compute_diagnosis(study, answer), diagnose(study, "gamma", answer)
    fixed = {"fixed": diagnosis.gamma} if study.settings.gamma is not None else {}
    gamma_by_name = diagnosis.gamma_by_rule | fixed
    gamma_text = ", ".join(
        f"**{format_method_codes(name)}** {value:.3g}" for name, value in gamma_by_name.items()
    )
    active_rule = format_method_codes([*fixed, *study.settings.rules][0])
    st.markdown(f"γ/n by rule: {gamma_text}. In use: **{active_rule}**.")
    axis_title = _get_axis_title(subject)
    _render_panels(
        loss=(path, figures.plot_loss_curve(path.table, gamma_by_name)),
        along=(path, figures.plot_estimate_curve(path.table, gamma_by_name, axis_title)),
    )


def render_weights_tab(subject: DiagnosedAnswer) -> None:
    study, answer = subject.study, subject.name
    weights, imbalance = (diagnose(study, table, answer) for table in ("weights", "imbalance"))
    abs_weights = weights.table.weight.abs().to_numpy()
    values = [
        f"{compute_effective_size(abs_weights):,.0f} of {np.count_nonzero(abs_weights):,}",
        f"{abs_weights.max() / abs_weights.sum():.1%}",
    ]
    if has_imbalance := not imbalance.table.empty:
        values.append(f"{imbalance.table.imbalance.abs().max():.3g}")
    for cell, (label, help_text), value in zip(
        st.columns(3), METRIC_HELP.items(), values, strict=False
    ):
        cell.metric(label, value, help=help_text)
    axis_title = f"Weight of a measured galaxy ({weights.units.get('weight', 'no unit')})"
    histogram = figures.plot_weight_histogram(weights.table, axis_title)
    if has_imbalance:
        gamma = diagnostics.compute_diagnosis(study, answer).gamma
        _render_panels(
            weights=(weights, histogram),
            imbalance=(imbalance, figures.plot_imbalance(imbalance.table, gamma)),
        )
    else:
        ui.render_figure_or_table(weights, histogram, "weights", include_table=False)
        is_aipw = subject.estimator is TrendEstimator.AIPW
        st.caption(AIPW_WEIGHTS_CAPTION if is_aipw else CAPTIONS["weights"])


def render_residuals_tab(subject: DiagnosedAnswer) -> None:
    for index, variable in enumerate(subject.variables):
        result = _select_variable(diagnose(subject.study, "residuals", subject.name), variable)
        scatter = variable.format_difference(f"{result.table.residual.std():#.2g}")
        name, scatter = map(ui.escape_markdown, (variable.name, scatter))
        st.markdown(f"The measured values of {name} scatter by **{scatter}** about their fit.")
        _render_panels(
            index,
            residuals=(result, figures.plot_residuals(result.table, variable)),
            residual_qq=(result, figures.plot_residual_quantiles(result.table)),
        )


def render_stability_tab(subject: DiagnosedAnswer) -> None:
    study, answer = subject.study, subject.name
    st.subheader("Does the seed matter?", anchor=False)
    help_text = f"Answers again with {SEED_COUNT} seeds, each with new folds and a new learner."
    if st.toggle("Try other seeds", help=help_text, **ui.bind_view("diagnose.seeds")):
        table = (result := ui.run_analysis(diagnose, study, table="seeds", answer=answer)).table
        labels = [f"Seed {seed}" for seed in table.seed]
        ui.render_figure_or_table(
            result, plot_forest(table, _get_axis_title(subject), labels=labels), "seeds"
        )
        relative_std = table.estimate.std() / table.std_error.mean()
        st.markdown(
            f"The estimate varies between seeds by **{relative_std:.1%}** of its standard error."
        )

    if subject.get_absence_reason("gamma"):
        return
    st.subheader("Is the solver right?", anchor=False)
    help_text = (
        "Solves the same program in its original form with a general solver. It is far slower."
    )
    if st.button("Check with CVXPY", icon=":material/fact_check:", help=help_text):
        with ui.handle_errors(), st.spinner("CVXPY is solving the primal program…", show_time=True):
            max_difference = diagnostics.check_with_cvxpy(study, answer)
            is_consistent = max_difference < SOLVER_TOLERANCE
            (st.success if is_consistent else st.warning)(
                f"The two solvers {'agree' if is_consistent else 'differ'}: the largest gap "
                f"between their weights is {max_difference:.1e} of the largest weight."
            )


def _select_variable(result: Result, variable: TrendOutcome) -> Result:
    rows = result.table
    return replace(result, table=rows[rows["variable"] == format_variable_name(variable)])


def _render_panels(index: int = 0, /, **panels: tuple[Result, Figure]) -> None:
    """Render figures side by side. `index` counts the rows of panels with the same names."""
    for column, (name, (result, figure)) in zip(st.columns(2), panels.items(), strict=True):
        with column:
            key = f"{name}_{index + 1}" if index else name
            ui.render_figure_or_table(result, figure, key, include_table="id" not in result.table)
            st.caption(CAPTIONS[name])


def _get_axis_title(subject: DiagnosedAnswer) -> str:
    if not subject.is_slope:
        return MASS_AXIS_TITLE
    return escape_plotly_text(format_slope_axis_title(subject.trend))
