"""Each feature as a library call, a command and a page."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import starmass
from starmass import simulation
from starmass.pipeline.source import run_source_stage
from starmass.pipeline.web import open_web

RUN_COUNT, GALAXY_COUNT = 10, 10  # of a simulation
BRIGHT_CUT = {"cuts": (("modelMag_r", 0.0, 20.0),)}
SCENARIOS = {"scenarios": (("All", ()), ("Bright", tuple(BRIGHT_CUT.items())))}


class Feature(NamedTuple):
    library_call: Callable  # takes the settings
    command: str  # its arguments; the settings are added unless it names the {file} itself
    page: str | None
    result_key: str | None = None  # the page's result to wait for; None waits for a download
    steps: tuple = ()  # on the page: a text to click, or (label, value) to fill in
    settings: dict | None = None


def bind_study(analysis):
    return lambda settings: analysis(starmass.open_study(settings))


def read_catalog(settings):
    return starmass.load_catalog(settings.catalog)


def diagnose_gamma(study):
    return starmass.diagnose(study, "gamma")


def trace_web(settings):
    return open_web(run_source_stage(settings), replace(settings, distances="traced"))


def run_simulation(study):
    methods = simulation.methods_of(["standard", "paper", "refit"])
    return simulation.simulate(
        simulation.Planted.from_study(study, GALAXY_COUNT), methods, RUN_COUNT
    )


def export_sample(settings):
    starmass.write_table(starmass.open_sample(settings).table, "sample.fits")


def write_report(study):
    starmass.write_report(study, "report.html")


def build_check(analysis, name, *tab):
    return Feature(bind_study(analysis), name, "robustness", name, tab)


FEATURES = {
    "read": Feature(read_catalog, "sample", "data", "columns"),
    "mass": Feature(bind_study(starmass.estimate_mass), "mass", "mass", "mass"),
    "slope": Feature(bind_study(starmass.estimate_slope), "slope", "filament", "curve"),
    "predict": Feature(
        bind_study(starmass.predict_masses),
        "predict --out=m.csv",
        "export",
        "masses",
        ("Estimate ",),
    ),
    "whatif": Feature(
        bind_study(starmass.estimate_what_if),
        *("whatif", "whatif", "whatif"),
        settings={"what_if": (("brightness", 0.5),)},
    ),
    "sample": Feature(starmass.open_sample, "sample", "sample", "sample", settings=BRIGHT_CUT),
    "scenarios": Feature(
        starmass.compare_scenarios, "compare", "sample", "scenarios", settings=SCENARIOS
    ),
    "curve": build_check(starmass.binned_curve, "curve"),
    "sensitivity": build_check(starmass.slope_sensitivity, "sensitivity", "Not missing at random"),
    "variations": build_check(starmass.slope_variations, "variations", "Other choices"),
    "covariates": build_check(starmass.covariate_slopes, "covariates", "Other columns"),
    "power": build_check(starmass.slope_power, "power", "Power"),
    "groups": Feature(bind_study(starmass.compare_groups), "groups", "groups", "groups"),
    "scan": Feature(starmass.scan_redshifts, "scan", "scan", "scan"),
    "diagnostics": Feature(
        bind_study(diagnose_gamma), "diagnose gamma", "diagnostics", "along", ("Choice of γ",)
    ),
    "filaments": Feature(
        trace_web, "filaments {file} --out=f.csv", "web", "web", settings={"distances": "traced"}
    ),
    "simulate": Feature(
        bind_study(run_simulation),
        f"simulate --catalog={{file}} --runs={RUN_COUNT} --galaxies={GALAXY_COUNT}",
        *("lab", "scorecard", ("The current catalogue", "More", ("Runs", RUN_COUNT), "Run")),
    ),
    "export": Feature(
        export_sample, "sample --out=sample.fits", "sample", None, ("Download", "FITS")
    ),
    "report": Feature(
        bind_study(write_report), "report --out=r.html", "export", None, ("Download the r",)
    ),
}
