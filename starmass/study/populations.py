"""The slope in each population, such as red and blue galaxies or bins of mass."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import InferenceError, Interval, Note
from debias.aipw.incomplete import UNBOUNDED_RANGE, ValueRange, is_in_range
from debias.aipw.regression import AugmentedRegression, estimate_joint_slopes
from debias.inference.excess import subtract_null
from debias.inference.homogeneity import compute_equality_p_value, estimate_difference
from features.controls.matrix import FILAMENT_COLUMN
from starmass.analysis import ReportSection, analysis
from starmass.catalog.columns.variables import MASS_KEYWORD, Variable
from starmass.errors import InputError, MissingMassError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.null_distribution import get_shuffled_columns
from starmass.estimation.specification import MissingData
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title, format_slope_subject
from starmass.figures.forest import plot_forest
from starmass.figures.theme import escape_plotly_text
from starmass.formatting import format_interval, format_name_list, format_p_value, format_rounded
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result, get_interval_fields

MAX_POPULATIONS, MIN_POPULATION_SIZE = 8, 50


class _Population(NamedTuple):
    label: str
    rows: np.ndarray | bool
    masses: ValueRange = UNBOUNDED_RANGE
    values: ValueRange | None = None  # of a numeric split, which defines `rows`


def plot_population_slopes(result: Result) -> Figure:
    """Draw each population's slope, and the difference of two, against zero."""
    table = result.table
    return plot_forest(
        table,
        escape_plotly_text(result.axis),
        labels=table["population"].to_list(),
        series=table["question"].str.capitalize().to_list(),
        references={"Zero": 0.0},
    )


@analysis(
    "populations",
    "trend",
    "populations",
    "edges",
    figure=plot_population_slopes,
    printed_columns=["population", "n", *INTERVAL_FIELDS, "p_value", *NULL_FIELDS[:2]],
    section=ReportSection(4, "Populations", lambda s: s.settings.populations or s.settings.outcome),
)
def population_slopes(study: Study) -> Result:
    """Compare the slopes of populations, or of bins of mass.

    Each population has its own curve for everything that is held fixed, and needs 50 measured
    galaxies. There may be 8. The test allows for the patches of sky that they share.

    Parameters
    ----------
    study : Study
        Its setting `populations` is a condition, a column or, by default, the mass. A numeric one
        is cut at `edges`: by default at its median, and the mass at its terciles.

    Returns
    -------
    Result
        A row for each population, whose `n` counts a galaxy without a mass by its membership
        probability. Two populations have a row for the "difference", the second less the first.
        The number `p_equal` is the p-value of the test that all the slopes are equal.
    """
    settings = study.settings
    trend = Trend(study, settings.populations or MASS_KEYWORD)
    if study.catalog.mass_error and not settings.populations:
        raise MissingMassError(
            f"{study.catalog.name} has no stellar masses to divide into bins. Name the populations "
            "(--by): a column such as a magnitude, or a condition such as 'u_r>1.5'."
        )
    values = trend.get_scaled_values()
    split = trend.get_variable(settings.populations or MASS_KEYWORD)
    populations, fit = _split_populations(trend, split, settings.edges), trend.fit
    assert isinstance(fit, AugmentedRegression)
    fits = [
        fit.select_rows(~np.isnan(values) & population.rows, population.masses)
        for population in populations
    ]
    sizes = [
        round(population_fit.compute_membership_probability().sum()) for population_fit in fits
    ]
    for population, population_fit in zip(populations, fits, strict=True):
        _check_population(trend, population, population_fit)
    controls = trend.build_controls(galaxy_count=min(sizes))
    try:
        slopes = estimate_joint_slopes(
            fits, np.nan_to_num(values), controls, settings.level, study.groups
        )
    except InferenceError as error:
        raise InputError(f"{error} Take fewer populations, or hold less fixed.") from None

    if trend.has_null:
        nulls = [_estimate_null(trend, split, population, min(sizes)) for population in populations]
        slopes = subtract_null(slopes, np.column_stack(nulls))
    labels = [population.label for population in populations]
    rows = [
        {"question": "slope", "population": label, "n": size} | get_interval_fields(slopes[j])
        for j, (label, size) in enumerate(zip(labels, sizes, strict=True))
    ]
    if len(rows) == 2:
        row = {"question": "difference", "population": "Second less first", "n": sum(sizes)}
        rows.append(row | get_interval_fields(estimate_difference(slopes, 1, 0)))
    notes = build_first_method_notes(settings)
    if (n_missing := int(split.values.isna().sum())) and split.sources != (study.sample.y.name,):
        columns = format_name_list(split.sources)
        text = f"{n_missing:,} galaxies have no {columns}, and are in no population."
        notes.append(Note(text, "no-group"))
    p_equal = compute_equality_p_value(slopes)
    sentence = _build_sentence(trend, labels, slopes, p_equal)
    return trend.build_result(
        pd.DataFrame(rows),
        sentence,
        trend.slope_units,
        notes,
        p_equal=p_equal,
        axis=format_slope_axis_title(trend),
    )


def _estimate_null(
    trend: Trend, split: Variable, population: _Population, galaxy_count: int
) -> np.ndarray:
    """Return a population's slope (K,) on each sky. One defined by environment is reselected."""
    selection: dict = {"rows": population.rows, "limits": population.masses}
    if population.values and set(split.sources) & get_shuffled_columns(trend.study.catalog):
        selection = {"cuts": ((trend.split, *population.values),)}
    return np.asarray(trend.estimate_null(galaxy_count=galaxy_count, **selection))


def _split_populations(trend: Trend, split: Variable, edges: Sequence[float]) -> list[_Population]:
    study, values = trend.study, split.values
    is_mass = split.sources == (study.sample.y.name,) and split.is_column
    if FILAMENT_COLUMN in split.sources:
        raise InputError("Populations cannot be defined by the distance that is being tested.")
    if trend.outcome.is_mass and study.sample.y.name in split.sources:
        raise InputError(
            "The outcome is the mass, so bins of mass have no trend to compare. Choose another "
            "outcome (--outcome), or name the populations (--by), such as 'u_r>1.5'."
        )
    if study.sample.y.hasnans and not is_mass and any(map(study.catalog.tells_mass, split.sources)):
        raise InputError(
            f"{split.label} is unknown where the mass is missing. For bins of mass, write "
            "--by mass --edges 9.5,10.5."
        )
    classes = values.dropna().drop_duplicates().sort_values().to_list()
    if len(classes) < 2:
        raise InputError(f"{split.label} makes no populations: it is the same for all galaxies.")
    if edges and (split.is_text or split.is_condition):
        raise InputError(f"{split.label} makes its own populations, so it takes no edges.")
    if split.is_condition:
        populations = [
            _Population(label, (values == j).to_numpy(), values=(j, j))
            for j, label in enumerate(split.condition_labels)
        ]
    elif split.is_text or (len(classes) == 2 and not edges):
        populations = [
            _Population(split.build_equality_condition(c).label, (values == c).to_numpy())
            for c in classes
        ]
    else:
        populations = _bin_populations(trend, split, edges, is_mass)
    if len(populations) > MAX_POPULATIONS:
        raise InputError(
            f"That makes {len(populations)} populations, past the limit of {MAX_POPULATIONS}."
        )
    return populations


def _bin_populations(
    trend: Trend, split: Variable, edges: Sequence[float], is_mass: bool
) -> list[_Population]:
    values, name = split.values.to_numpy(), "log M" if is_mass else split.label
    if not np.isfinite(edges).all():
        raise InputError("The edges of the populations must be finite numbers.")
    if not edges:
        valid_values = values[
            is_in_range(values, trend.spec.mass_range) if is_mass else ~np.isnan(values)
        ]
        quantiles = np.quantile(valid_values, [1 / 3, 2 / 3] if is_mass else [0.5])
        edges = [round(edge, 1) if is_mass else float(f"{edge:.4g}") for edge in quantiles]
        if not is_mass and edges[0] <= valid_values.min():
            edges = [valid_values[valid_values > valid_values.min()].min()]
    populations = []
    for low, high in pairwise([-np.inf, *np.unique(edges), np.inf]):
        label = f"{low:g} ≤ {name} < {high:g}".removeprefix("-inf ≤ ")
        label = f"{name} ≥ {low:g}" if high == np.inf else label
        limits = (low, np.nextafter(high, -np.inf) if high < np.inf else high)
        if is_mass and MissingData.MASS in trend.spec.missing:
            populations.append(_Population(label, True, limits, limits))
        else:
            populations.append(_Population(label, is_in_range(values, limits), values=limits))
    return populations


def _check_population(trend: Trend, population: _Population, fit: AugmentedRegression) -> None:
    rows = trend.is_complete_case & (fit.weights > 0)
    if MissingData.MASS in trend.spec.missing:
        rows &= is_in_range(trend.study.sample.y.to_numpy(), fit.limits)
    if (count := int(rows.sum())) < MIN_POPULATION_SIZE:
        raise InputError(
            f"The population {population.label} has {count} measured galaxies, and needs "
            f"{MIN_POPULATION_SIZE}. Move the edges (--edges), or widen the sample."
        )
    if np.ptp(trend.outcome.values[rows]) == 0:
        raise InputError(
            f"The outcome is the same throughout the population {population.label}, so it has no "
            "slope. Define the populations by something else."
        )


def _build_sentence(trend: Trend, labels: list[str], slopes: Interval, p_equal: float) -> str:
    estimates = [
        f"{format_rounded(slopes.estimate[j], slopes.std_error[j])} for {label}"
        for j, label in enumerate(labels)
    ]
    text = (
        f"T{format_slope_subject(trend)[1:]} "
        f"is {format_name_list(estimates, MAX_POPULATIONS)} ({trend.slope_unit_label})."
    )
    verdict = "The slopes differ" if p_equal < 1 - slopes.level else "No difference is detected"
    if len(labels) > 2:
        return f"{text} {verdict} ({format_p_value(p_equal)})."
    difference = format_interval(
        estimate_difference(slopes, 1, 0), trend.slope_unit_label, slopes.level
    )
    return f"{text} {verdict}: the second less the first is {difference}."
