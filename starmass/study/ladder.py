"""The slope under a growing set of controls: position, the web, clusters, density and others."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from plotly.graph_objects import Figure

from debias import Note
from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN, select_control_columns
from starmass.analysis import ReportSection, analysis
from starmass.catalog import Catalog
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.controls import HOLD_KEYWORD_LABELS, HOLD_KEYWORDS, get_default_controls
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title
from starmass.figures.forest import plot_forest
from starmass.figures.theme import escape_plotly_text
from starmass.formatting import (
    format_interval,
    format_name_list,
    format_rounded,
    get_significant_sign,
)
from starmass.pipeline.environment import ENVIRONMENT_COLUMN_SETS
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result, get_interval_fields
from starmass.runtime import progress

MAX_GALAXIES_IN_REPORT = 200_000  # each rung is a new fit, which would triple a larger report
MAX_USER_RUNGS = 4
SERIES_LABELS = {False: "Each adds to those above", True: "Your settings"}
CAPTION = (
    "Density and clusters are measured with noise, so holding them leaves a part of their effect. "
    "They also rise towards filaments, so holding them removes a part of the filaments' own."
)


def plot_slope_ladder(result: Result) -> Figure:
    """Draw the slope on each rung against zero."""
    table = result.table
    labels = [
        f"+ {row.held}" if row.rung > 1 else row.held[0].upper() + row.held[1:]
        for row in table.itertuples()
    ]
    return plot_forest(
        table,
        escape_plotly_text(result.axis),
        labels=labels,
        series=table["yours"].map(SERIES_LABELS).to_list(),
        order=[*SERIES_LABELS.values()],
        references={"Zero slope": 0.0},
    )


@analysis(
    "ladder",
    "trend",
    figure=plot_slope_ladder,
    printed_columns=["held", *INTERVAL_FIELDS, "p_value", *NULL_FIELDS[:2]],
    section=ReportSection(
        3,
        "What survives clusters and density?",
        lambda s: FILAMENT_COLUMN in s.table and len(s.table) <= MAX_GALAXIES_IN_REPORT,
    ),
)
def slope_ladder(study: Study) -> Result:
    """Follow the slope as clusters, density and your columns are held fixed.

    Each rung adds to the last: the sky and the redshift; the web's knots and peaks; clusters (the
    distance to a rich group, and the richness of the galaxy's own); local density; and each column
    of `hold`, or all together if they are more than 4. A mass that is held is held on every rung,
    as is a magnitude in a catalogue with no masses.
    A rung that the catalogue cannot support is left out, with a note.

    Parameters
    ----------
    study : Study

    Returns
    -------
    Result
        A row for each rung. `yours` marks the slope of the settings, which gets a row of its own,
        with `rung` 0, if it is on none. The number `survives` says whether the last rung still
        detects the first one's trend.
    """
    trend, reference = Trend(study), estimate_total_slope(study)
    mass_sources = [(name,) for name in _list_mass_columns(study.catalog)]
    built_in = (HOLD_KEYWORDS[0], HOLD_KEYWORDS[2], *ENVIRONMENT_COLUMN_SETS)
    user_terms = [term for term in study.settings.hold if term not in built_in]
    expressions = [term for term in user_terms if term not in HOLD_KEYWORDS]
    mass_terms = [term for term in expressions if trend.get_variable(term).sources in mass_sources]
    steps = list(_generate_steps(trend, [term for term in user_terms if term not in mass_terms]))
    rows, notes, held = list[dict](), build_first_method_notes(study.settings), mass_terms

    def expand_terms(terms: list[str]) -> set[str]:
        sets = {HOLD_KEYWORDS[0]: get_default_controls(study), HOLD_KEYWORDS[2]: []}
        return {name for term in terms for name in sets.get(term, [term])}

    for index, (label, terms) in enumerate(steps):
        progress.report_progress(index, len(steps))
        candidate_terms = [*held, *terms]
        is_reference = expand_terms(candidate_terms) == expand_terms([*study.settings.hold])
        try:
            slope = reference
            if not is_reference:
                slope = estimate_total_slope(study.replace_controls(["nothing", *candidate_terms]))
        except USER_ERRORS as error:
            notes.append(Note(f"The ladder leaves out {label}. {error}", "no-rung"))
            continue
        held = candidate_terms
        row = {"rung": len(rows) + 1, "held": label, "yours": is_reference}
        rows.append(row | get_interval_fields(slope))
        notes += slope.notes
    if not rows:
        raise InputError(notes[-1])
    common_labels = [*dict.fromkeys(trend.get_variable(term).label for term in mass_terms)]
    sentence, survives = _build_sentence(trend, pd.DataFrame(rows), common_labels)
    numbers = {"survives": survives, "axis": format_slope_axis_title(trend, common_labels)}
    if not any(row["yours"] for row in rows):
        rows.append(
            {"rung": 0, "held": "your settings", "yours": True} | get_interval_fields(reference)
        )
    result = trend.build_result(pd.DataFrame(rows), sentence, trend.slope_units, notes, **numbers)
    return replace(result, notes=tuple(n for n in result.notes if n.code != "redshift-free"))


def _list_mass_columns(catalog: Catalog) -> list[str]:
    """Return the mass's column or, if the catalogue has no masses, the photometry's columns."""
    if catalog.mass_error:
        return [band.column for band in catalog.schema.bands if band.kind != "other"]
    return [catalog.schema.outcome.name]


def _generate_steps(trend: Trend, user_terms: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each rung's label, and the terms of `hold` that it adds."""
    standard_columns = select_control_columns(trend.study.table)
    position_columns = [name for name in standard_columns if name not in DISTANCE_COLUMNS]
    names = ["sky"] * ("ra" in position_columns)
    names += [name for name in position_columns if name not in ("ra", "dec")]
    yield ", ".join(names) or "nothing", position_columns
    if web := [name for name in standard_columns if name in DISTANCE_COLUMNS]:
        yield ", ".join({"dist_knot": "knots", "dist_mode": "peaks"}[name] for name in web), web
    for term in ("clusters", "density"):
        yield HOLD_KEYWORD_LABELS[term], [term]
    labels = {
        term: HOLD_KEYWORD_LABELS.get(term) or trend.get_variable(term).label
        for term in user_terms
        if term in HOLD_KEYWORDS or set(trend.get_variable(term).sources) - set(standard_columns)
    }
    user_terms = [term for term in user_terms if term in labels]
    if len(user_terms) > MAX_USER_RUNGS:
        yield f"your {len(user_terms)} columns", user_terms
    else:
        yield from ((labels[term], [term]) for term in user_terms)


def _build_sentence(
    trend: Trend, rungs: pd.DataFrame, common_labels: list[str]
) -> tuple[str, bool]:
    rows, level = list(rungs.itertuples()), trend.study.settings.level
    first, last, signs = rows[0], rows[-1], [get_significant_sign(row) for row in rows]
    headline = trend.outcome.format_headline(first, trend.has_null)
    text = (
        f"{headline}{trend.format_conditions([*first.held.split(', '), *common_labels])}: "
        f"{format_rounded(first.estimate, first.std_error)} {trend.slope_unit_label}."
    )
    if len(rows) == 1:
        return text, bool(signs[0])
    name = "excess slope" if trend.has_null else "slope"
    interval = format_interval(last, trend.slope_unit_label, level)
    conclusion = f"With all of them held, the {name} is {interval}"

    def format_held(start: int, stop: int | None = None) -> str:
        labels = [name for row in rows[start:stop] for name in row.held.split(", ")]
        return format_name_list(labels, 9)

    if not signs[0]:
        finding = "A trend appears" if signs[-1] else "None appears"
        return f"{text} {finding} after holding {format_held(1)}. {conclusion}.", False
    n_surviving = max(j for j, sign in enumerate(signs) if sign == signs[0]) + 1
    if n_surviving > 1:
        text += f" The trend survives holding {format_held(1, n_surviving)}."
    if n_surviving == len(rows):
        return f"{text} {conclusion}: {last.estimate / first.estimate:.0%} of the first.", True
    change = "changes sign" if signs[n_surviving] else "is no longer detected"
    held = format_held(n_surviving, n_surviving + 1)
    return f"{text} It {change} on holding {held} too. {conclusion}.", False
