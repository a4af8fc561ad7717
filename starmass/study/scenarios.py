"""Pinned scenarios, side by side."""

from dataclasses import replace

import pandas as pd
from plotly.graph_objects import Figure

from debias import Note
from starmass.analysis import ReportSection, analysis
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.mass_model import REASON_MESSAGES
from starmass.estimation.methods import list_methods
from starmass.estimation.queries import get_default_galaxy_id
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_subject
from starmass.figures.forest import combine_panels, plot_forest
from starmass.pipeline.fit import open_study
from starmass.pipeline.sample import open_sample
from starmass.result import Result
from starmass.runtime import progress
from starmass.settings.model import OPTIONS, SCENARIO_FIELDS, Settings
from starmass.study.mass import estimate_galaxy_intervals
from starmass.study.slope import estimate_slope
from starmass.study.whatif import change_galaxy

CHANGED_SUBJECT = "changed"
LABEL_COLUMNS = ["scenario", "n", "n_missing", "question", "subject"]
SHARED_GALAXIES_NOTE = Note(
    "Scenarios share galaxies, so the overlap of two intervals is no test of their difference.",
    "shared-galaxies",
)


def plot_scenarios(result: Result) -> Figure:
    """Draw each scenario's slope beside its mean mass for the galaxy."""
    table = result.table
    panels = []
    for question, title, references in (
        ("slope", "Slope on distance ({})", {"Zero slope": 0.0}),
        ("mass", "The galaxy's mean (log₁₀ M☉)", {}),
    ):
        if (rows := table[table["question"] == question]).empty:
            continue
        suffixes = rows["subject"].map(
            {"direct": ", direct slope", CHANGED_SUBJECT: ", changed galaxy"}
        )
        labels = rows["scenario"] + rows["n"].map(" (n\xa0=\xa0{:,})".format) + suffixes.fillna("")
        axis = title.format(rows["unit"].iloc[0])
        panels.append(plot_forest(rows, axis, labels=[*labels], references=references))
    if len(panels) == 1:
        return panels[0]
    height = 240 + 2 * 44 * table["scenario"].nunique()
    margin = 45 / height
    return combine_panels(
        panels, height, yaxis={"domain": [0.5 + margin, 1]}, yaxis2={"domain": [0, 0.5 - margin]}
    )


@analysis(
    "compare",
    setting_names=[name for name in OPTIONS if name not in (*SCENARIO_FIELDS, "comparators")],
    figure=plot_scenarios,
    printed_columns=[*LABEL_COLUMNS, "estimate", "lower", "upper", "unit"],
    section=ReportSection(8, "Pinned scenarios", lambda study: study.settings.scenarios),
)
def compare_scenarios(settings: Settings) -> Result:
    """Compare the slope, and one galaxy's mass, between scenarios.

    Each uses its first learner and rule, and all estimate the mass of the same galaxy. A scenario
    that fails adds a note.

    Parameters
    ----------
    settings : Settings
        With up to 8 `scenarios`.

    Returns
    -------
    Result
        Two rows for each scenario, with its `n`, `n_missing`, `d` and `estimator`. The numbers are
        `galaxy`, `scenarios`, which describes each, and the first row's `estimator`.
    """
    if not settings.scenarios:
        raise InputError("There is no scenario to compare. Add some with --scenario NAME=OPTIONS.")
    base_sample = open_sample(settings)
    galaxy = settings.galaxy or get_default_galaxy_id(base_sample)
    rows, notes, descriptions = [], [*base_sample.notes, SHARED_GALAXIES_NOTE], dict[str, str]()
    for name, _ in settings.scenarios:
        progress.report_progress(len(descriptions), len(settings.scenarios))
        scenario = settings.scenario(name)
        descriptions[name] = describe_scenario(scenario)
        scenario = replace(
            scenario, galaxy=galaxy, learners=scenario.learners[:1], rules=scenario.rules[:1]
        )
        for question in ("slope",) if base_sample.catalog.mass_error else ("slope", "mass"):
            try:
                with progress.use_progress_listener(None):
                    result = _estimate_question(scenario, question)
            except USER_ERRORS as error:
                notes.append(Note(f"{name}: {error}", "refused", "warning"))
                continue
            rows.append({"scenario": name} | result.counts | result.first(question)._asdict())
            if question == "slope" and scenario.only("trend") != scenario.only():
                trend = Trend(open_study(scenario), kind=scenario.kind)
                descriptions[name] += f", for {format_slope_subject(trend).removesuffix(',')}"
            new_notes = (note for note in result.notes if note not in base_sample.notes)
            notes += [Note(f"{name}: {note}", note.code, note.severity) for note in new_notes]
    if not rows:
        if not settings.outcome:
            base_sample.catalog.require_mass()
        reasons = dict.fromkeys(note for note in notes if note.code == "refused")
        raise InputError(f"No scenario has an answer. {' '.join(reasons)}")
    sentence = " ".join(f"{name}: {description}." for name, description in descriptions.items())
    return Result(
        pd.DataFrame(rows),
        sentence + f" The masses are those of galaxies like {galaxy}." * bool(galaxy),
        numbers={"galaxy": galaxy, "scenarios": descriptions, "estimator": rows[0]["estimator"]},
        n=len(base_sample.rows),
        n_missing=int(base_sample.y.isna().sum()),
        simulated=base_sample.catalog.simulated,
    ).add_notes(notes)


def _estimate_question(settings: Settings, question: str) -> Result:
    study = open_study(settings)
    if question == "slope":
        return estimate_slope(study)
    changed = change_galaxy(study)
    subject = CHANGED_SUBJECT if len(changed.moved) else changed.galaxy.id
    result = estimate_galaxy_intervals(study, changed.galaxy, subject, list_methods(settings))
    if "mass" not in set(result.table["question"]):
        raise InputError(" ".join(note for note in result.notes if note.code in REASON_MESSAGES))
    return result.add_notes(changed.notes)


def describe_scenario(settings: Settings) -> str:
    """Return a short description of the settings that differ from the defaults."""
    parts = [_format_range("redshift", *settings.z_range)] if settings.z_range else []
    parts += [_format_range(*cut) for cut in settings.cuts]
    parts += ["a lasso on the sky"] if settings.lasso else []
    parts += [f"galaxy's {name} {change:+g}" for name, change in settings.what_if if change]
    for name, value in settings.as_scenario():
        if name not in ("z_range", "cuts", "lasso", "what_if"):
            text = ", ".join(value) if isinstance(value, tuple) else value
            parts.append(f"{name.replace('_', ' ')}: {text}")
    return "; ".join(parts) or "the default settings"


def _format_range(column: str, low: float, high: float) -> str:
    text = f"{low:g} ≤ {column} ≤ {high:g}".removeprefix("-inf ≤ ").removesuffix(" ≤ inf")
    return f"any {column}" if text == column else text
