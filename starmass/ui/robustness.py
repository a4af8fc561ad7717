"""The tabs of the Robustness page."""

import streamlit as st

from starmass import ui
from starmass.estimation.nuisance import list_incomplete_variables
from starmass.estimation.trend import Trend
from starmass.pipeline.design import list_covariate_choices
from starmass.pipeline.fit import Study
from starmass.result import Result
from starmass.study.covariates import MAX_PLOTTED_COLUMNS, covariate_slopes
from starmass.study.curve import DEFAULT_BIN_COUNT, MAX_BIN_COUNT, binned_curve, get_curve_caption
from starmass.study.power import DEFAULT_POWER, slope_power
from starmass.study.sensitivity import DEFAULT_MAX_DELTA, slope_sensitivity
from starmass.study.variations import slope_variations

WIDGET_WIDTH = 320


def render_curve_tab(study: Study) -> Result:
    help_text = "Each holds the same number of galaxies. More bins show more shape, less surely."
    bins = st.slider(
        "Bins",
        2,
        MAX_BIN_COUNT,
        DEFAULT_BIN_COUNT,
        help=help_text,
        width=WIDGET_WIDTH,
        **ui.bind_view("curve.bins"),
    )
    result = ui.run_analysis(binned_curve, study, bins=bins)
    return ui.render_result(result, get_curve_caption(result))


def render_sensitivity_tab(study: Study) -> Result:
    if not (variables := list_incomplete_variables(Trend(study))):
        ui.render_summary(result := ui.run_analysis(slope_sensitivity, study))
        return result
    shifted = variables[-1]
    max_delta = st.select_slider(
        f"Largest δ shown ({ui.escape_markdown(shifted.difference_unit)})".removesuffix(" ()"),
        (0.1, 0.2, 0.5, 1.0, 2.0, 5.0),
        DEFAULT_MAX_DELTA,
        help="0.3 dex is a factor of two in mass. " * shifted.is_mass
        + "The search for a change of verdict does not depend on this.",
        width=WIDGET_WIDTH,
        **ui.bind_view("sensitivity.largest"),
    )
    return ui.render_result(
        ui.run_analysis(slope_sensitivity, study, largest=max_delta),
        f"The test assumes that unmeasured galaxies match measured ones with the same columns in "
        f"{ui.escape_markdown(shifted.name)}: δ = 0. The data cannot check that, so judge whether "
        "the δ that changes the verdict is believable. **Mostly near filaments**, the gap is δ on "
        "a filament and halves with each median distance from one.",
    )


def render_variations_tab(study: Study) -> Result:
    return ui.render_result(
        ui.run_analysis(slope_variations, study),
        "Each row changes one thing. They share their galaxies, so agreement shows that the "
        "choices do not matter, and adds no evidence. The other scale's slope is rescaled to the "
        f"same change of {ui.escape_markdown(Trend(study).outcome.name)} over a standard deviation "
        "of distance. The web's knots and density peaks are there to compare with, and are not "
        "counted.",
    )


def render_covariates_tab(study: Study) -> Result:
    catalog = study.catalog
    columns = st.multiselect(
        "Columns to test",
        list_covariate_choices(catalog),
        format_func=lambda name: catalog.schema[name].title,
        placeholder="The distances and every covariate",
        max_selections=MAX_PLOTTED_COLUMNS,
        help="The corrections allow for the columns tested here, and for no others that you tried.",
        **ui.bind_view("covariates.columns"),
    )
    return ui.render_result(
        ui.run_analysis(covariate_slopes, study, columns=columns),
        "Each column is tested as the distance is, with the other columns left free. **Holm's** "
        "correction limits the chance of any false claim; the **false-discovery** one, the share "
        "of false claims. The intervals are not corrected, and at most "
        f"{MAX_PLOTTED_COLUMNS} are drawn.",
    )


def render_power_tab(study: Study) -> Result:
    row = st.container(horizontal=True, gap="large")
    power = row.select_slider(
        "Power",
        (0.5, 0.8, 0.9, 0.95, 0.99),
        DEFAULT_POWER,
        format_func="{:.0%}".format,
        help="The chance of finding a slope that is really there.",
        width=WIDGET_WIDTH,
        **ui.bind_view("power.power"),
    )
    slope = row.number_input(
        f"Slope of interest ({Trend(study).slope_unit})",
        value=None,
        step=0.01,
        format="%g",
        placeholder="Say, from a theory",
        help="Get its chance of detection, and the number of galaxies that it needs.",
        width=WIDGET_WIDTH,
        **ui.bind_view("power.slope"),
    )
    return ui.render_result(
        ui.run_analysis(slope_power, study, power=power, slope=slope or None),
        "Finding no slope speaks against those that this sample would usually have found, and says "
        "little about weaker ones. A count of galaxies assumes more sky at the same depth.",
    )
