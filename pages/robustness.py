"""Robustness checks of the filament test."""

from starmass import ui
from starmass.ui import robustness
from starmass.ui.controls import render_analysis_method_controls, render_scale_control

TABS = {
    "Shape of the trend": ("curve", robustness.render_curve_tab),
    "Not missing at random": ("sensitivity", robustness.render_sensitivity_tab),
    "Other choices": ("variations", robustness.render_variations_tab),
    "Other columns": ("covariates", robustness.render_covariates_tab),
    "Power": ("power", robustness.render_power_tab),
}

ui.start_page("Robustness", "Five ways to doubt the filament test's total slope.")
render_scale_control()
name, tab = ui.render_tabs(TABS, "doubt")
analysis, render_tab = TABS[name]
render_analysis_method_controls(analysis)
study = ui.get_study(analysis)
with tab, ui.handle_errors():
    ui.render_notes(render_tab(study))
