"""The slope test for any column, and for many at once."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import Note
from features.controls.matrix import DISTANCE_COLUMNS
from starmass.analysis import analysis
from starmass.catalog.schema import Schema
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.trend import Trend
from starmass.figures.forest import plot_forest
from starmass.figures.theme import escape_plotly_text
from starmass.formatting import format_interval, format_percent
from starmass.pipeline.fit import Study
from starmass.result import Result, get_interval_fields
from starmass.runtime import progress
from starmass.settings.model import to_name_tuple
from starmass.settings.options import Option

PER_SD_COLUMNS = ("per_sd", "per_sd_lower", "per_sd_upper")
MAX_PLOTTED_COLUMNS = 60
MIN_DUPLICATE_CORRELATION = 1 - 1e-6
COLUMN_OPTION = Option(
    "A column to test. Default: the distances and every covariate.", "NAME", "--column"
)


def plot_covariate_slopes(result: Result) -> Figure:
    """Draw slopes per standard deviation, marked by the strictest test that each passes."""
    rows = result.table.head(MAX_PLOTTED_COLUMNS)
    passed = pd.Series("Does not pass", rows.index)
    tests = {
        "p_value": "Passes only on its own",
        "p_fdr": "Passes the false-discovery correction",
        "p_holm": "Passes Holm's correction" if len(rows) > 1 else "Passes",
    }
    for name, label in tests.items():
        passed[rows[name] < 1 - result.level] = label
    figure = plot_forest(
        rows[[*PER_SD_COLUMNS]].set_axis(["estimate", "lower", "upper"], axis=1),
        escape_plotly_text(result.axis),
        labels=[Schema()[name].label for name in rows["column"]],
        series=passed.to_list(),
        order=[tests["p_holm"], "Does not pass", tests["p_fdr"], tests["p_value"]],
        references={"Zero slope": 0.0},
    )
    return figure.update_layout(height=170 + 21 * len(rows))


@analysis("covariates", "trend", figure=plot_covariate_slopes)
def covariate_slopes(study: Study, columns: Annotated[Sequence[str], COLUMN_OPTION] = ()) -> Result:
    """Test the slope of mass, or another outcome, on any column, or on all at once.

    Each is a `total` slope, with the other columns left free.

    Parameters
    ----------
    study : Study
    columns : sequence of str
        By default the distances and the covariates. Of columns with the same values, the first
        alone is tested.

    Returns
    -------
    Result
        A row for each column, per unit of it; a distance is on the settings' scale. `per_sd` is per
        standard deviation. `p_holm` controls the family-wise error rate, at any dependence. `p_fdr`
        is Benjamini and Hochberg's, which is proven only for independent or positively dependent
        tests. The intervals are not corrected.
    """
    from scipy.stats import false_discovery_control  # slow to import

    trend = Trend(study := study.add_environment_columns(to_name_tuple(columns)))
    catalog, settings, outcome = study.catalog, study.settings, trend.outcome
    default_columns = [*study.table.filter(DISTANCE_COLUMNS), *study.features.spec.covariates]
    default_columns = [name for name in default_columns if name not in outcome.sources]
    names, notes = _drop_duplicate_columns(
        study.table, catalog.predictors(to_name_tuple(columns) or default_columns)
    )
    if outcome_sources := [name for name in names if name in outcome.sources]:
        raise InputError(
            f"The outcome comes from {outcome_sources[0]}, so it has no slope on that to test."
        )
    rows, notes = [], notes + build_first_method_notes(settings)
    for index, name in enumerate(names):
        progress.report_progress(index, len(names))
        try:
            slope = estimate_total_slope(study, name)
        except USER_ERRORS as error:
            notes.append(Note(f"No slope for {name}. {error}", "refused", "warning"))
            continue
        std = np.nanstd(trend.get_scaled_values(name), ddof=1)
        scaled = (std * value for value in (slope.estimate, slope.lower, slope.upper))
        per_sd = dict(zip(PER_SD_COLUMNS, scaled, strict=True))
        rows.append({"column": name} | get_interval_fields(slope) | per_sd)
        notes += slope.notes
        if reason := catalog.left_out.get(name):
            notes.append(Note(f"{name} is no covariate by default: {reason}.", "doubt", "warning"))
    if not rows:
        raise InputError(notes[-1] if names else "There is no column to test.")
    if settings.scale == "log" and set(names) & set(DISTANCE_COLUMNS):
        notes.append(Note("The slope on a distance is per tenfold distance.", "scale"))

    table = pd.DataFrame(rows).sort_values("p_value", kind="stable", ignore_index=True)
    position = table.columns.get_loc("p_value") + 1
    table.insert(position, "p_holm", adjust_p_values_holm(table["p_value"].to_numpy()))
    table.insert(position + 1, "p_fdr", false_discovery_control(table["p_value"]))
    units = dict.fromkeys(PER_SD_COLUMNS, outcome.difference_unit)
    # A column is not held in its own slope.
    own_label = catalog.schema[table["column"][0]].label if len(table) == 1 else None
    conditions = trend.format_conditions([x for x in trend.spec.controls.labels if x != own_label])
    unit = f"{outcome.difference_unit} per SD".strip()
    numbers = {"level": settings.level, "axis": f"Slope of {outcome.name}{conditions} ({unit})"}
    sentence = _build_sentence(table, trend, conditions)
    return trend.build_result(table, sentence, units, notes, **numbers)


def _drop_duplicate_columns(
    table: pd.DataFrame, names: Sequence[str]
) -> tuple[list[str], list[Note]]:
    """Drop the copies of earlier columns, which would count twice in the corrections."""
    subsample = table[[*names]].iloc[:: 1 + len(table) // 5000]
    is_duplicate = (
        np.triu(subsample.corr().abs().fillna(0).to_numpy(), 1) > MIN_DUPLICATE_CORRELATION
    )
    copies = {
        names[j]: names[int(is_duplicate[:, j].argmax())]
        for j in np.flatnonzero(is_duplicate.any(axis=0)).tolist()
    }
    pairs = ", ".join(f"{name} (of {first})" for name, first in copies.items())
    notes = [Note(f"Not tested, as they are copies: {pairs}.", "copies")] * bool(copies)
    return [name for name in names if name not in copies], notes


def adjust_p_values_holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's step-down adjustment, which holds at any dependence between the tests."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)


def _build_sentence(table: pd.DataFrame, trend: Trend, conditions: str) -> str:
    settings, outcome = trend.study.settings, trend.outcome
    level, row = settings.level, table.iloc[0]
    if len(table) == 1:
        is_log = row["column"] in DISTANCE_COLUMNS and settings.scale == "log"
        step = "tenfold" if is_log else "unit of"
        unit = f"{outcome.difference_unit} per {step} {row['column']}".strip()
        label = "mass" if outcome.is_mass else outcome.mean_label
        change = format_interval(row, unit, level)
        return f"{label[0].upper()}{label[1:]} changes by {change}{conditions}."
    n_uncorrected, n_holm, n_fdr = (table[["p_value", "p_holm", "p_fdr"]] < 1 - level).sum()
    return (
        f"These are the slopes of {outcome.name}{conditions}. "
        f"Of {len(table)} columns, {n_uncorrected} pass the test on their own at the "
        f"{format_percent(1 - level)} level, {n_fdr} after the false-discovery correction, "
        f"and {n_holm} after Holm's."
    )
