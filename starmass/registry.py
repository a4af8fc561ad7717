"""The list of commands, which can be read without importing any of them."""

from typing import NamedTuple


class Command(NamedTuple):
    """A command's entry in `starmass --help`.

    Attributes
    ----------
    name : str
        The name of the command and, for an analysis, of its declaration.
    function_name : str or None
        The analysis function that `starmass` exports, or None for a module of `cli.commands`.
    summary : str
        The first line of the function's docstring.
    """

    name: str
    function_name: str | None
    summary: str


# fmt: off
COMMAND_GROUPS = {
    "Start": (
        Command("app", None, "Open the dashboard."),
        Command("learn", "lesson", "Compute one step of the Learn page, on simulated galaxies."),
    ),
    "Choose the galaxies": (
        Command("fetch", None,
            "Pull galaxies from SDSS, with the denser slice of positions that tracing needs."),
        Command("sample", "sample_summary",
            "Count the galaxies that pass the cuts, and write them to a file."),
        Command("completeness", "completeness_limit",
            "Propose a mass above which the sample is complete."),
    ),
    "Map the cosmic web": (
        Command("filaments", None,
            "Trace filaments, knots and modes, in three dimensions or in slices of redshift."),
        Command("web", "describe_web",
            "Give each galaxy's distances to the cosmic web, and its filament."),
        Command("environment", "galaxy_environment",
            "Give every galaxy its local density, its group and its distance to a rich group."),
    ),
    "Estimate masses": (
        Command("mass", "estimate_mass", "Estimate the stellar mass of one galaxy."),
        Command("predict", "predict_masses",
            "Write a mass and its intervals for every galaxy of the catalogue, or of a file."),
        Command("whatif", "estimate_what_if",
            "Change a galaxy's brightness, colours or distance, and estimate its mass again."),
    ),
    "Test for a trend": (
        Command("slope", "estimate_slope",
            "Test whether mass, or another outcome, depends on distance to a filament."),
        Command("curve", "binned_curve",
            "Give the mean mass, or outcome, in bins of distance to a filament."),
        Command("ladder", "slope_ladder",
            "Follow the slope as clusters, density and your columns are held fixed."),
        Command("populations", "population_slopes",
            "Compare the slopes of populations, or of bins of mass."),
        Command("groups", "compare_groups",
            "Compare the masses of two groups, such as near and far."),
        Command("covariates", "covariate_slopes",
            "Test the slope of mass, or another outcome, on any column, or on all at once."),
        Command("scan", "scan_redshifts", "Test each slice of redshift, and pool them."),
    ),
    "Check the answer": (
        Command("diagnose", "diagnose", "Give a table of the Diagnostics or Features page."),
        Command("overlap", "measure_overlap",
            "Say how much of each answer rests on galaxies unlike any measured one."),
        Command("sensitivity", "slope_sensitivity",
            "Follow the slope if unmeasured galaxies are δ dex lighter."),
        Command("variations", "slope_variations",
            "Vary the slope's scale, filaments, range of distance and model."),
        Command("methods", "compare_methods",
            "Give one answer by every learner under all three rules."),
        Command("compare", "compare_scenarios",
            "Compare the slope, and one galaxy's mass, between scenarios."),
        Command("power", "slope_power", "Say what slope this sample could have detected."),
        Command("holdout", "hold_out",
            "Hide known masses, and check the predictions and the slope against them."),
        Command("simulate", "run_simulation",
            "Measure bias, coverage and length on simulated data."),
        Command("reproduce", "reproduce", "Recompute the paper's SDSS results, in its ln M☉."),
    ),
    "Write it up": (
        Command("report", None,
            "Write both answers, with figures, settings and citations, as one HTML file."),
    ),
}
# fmt: on
COMMANDS = {command.name: command for group in COMMAND_GROUPS.values() for command in group}
ANALYSIS_FUNCTIONS = {c.name: c.function_name for c in COMMANDS.values() if c.function_name}
