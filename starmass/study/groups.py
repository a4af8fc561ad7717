"""Do two groups of galaxies differ in mass, other things being equal?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import Interval, Note, TreatmentEffect
from debias.aipw.regression import AugmentedRegression
from debias.inference.excess import ExcessInterval, subtract_null
from features import FeatureMap
from features.controls.matrix import DISTANCE_COLUMNS, FILAMENT_COLUMN
from starmass.analysis import analysis
from starmass.catalog.columns.variables import read_variable
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.controls import HOLD_KEYWORDS, SKY_COLUMNS, read_control_set
from starmass.estimation.grouping import (
    GroupSplit,
    find_treatment_proxies,
    read_predictor,
    split_sample,
)
from starmass.estimation.mass_model import lacks_whole_kind
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.queries import build_galaxy_query
from starmass.estimation.specification import TrendEstimator
from starmass.estimation.trend import Trend
from starmass.figures.forest import plot_forest
from starmass.figures.theme import BLUE, ORANGE, create_figure, escape_plotly_text
from starmass.formatting import format_interval, get_significant_sign
from starmass.pipeline.design import build_feature_spec
from starmass.pipeline.environment import ENVIRONMENT_COLUMN_SETS
from starmass.pipeline.fit import Study, cache_per_study
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result, get_interval_fields
from starmass.settings.model import add_default_hold
from starmass.settings.options import Option
from starmass.study.mass import build_range_notes

MIN_GROUP_PROPENSITY = 0.05  # below it, for the other group, a galaxy has no overlap
POOR_OVERLAP_FRACTION, MAX_FRACTION_WITHOUT_OVERLAP = 0.1, 0.8  # a warning, and an error
QUESTION_LABELS = {
    "average": "On average",
    "galaxy": "At the galaxy",
    "complete-case": "Measured only",
}
HOLD_OPTION = Option(
    "Also hold fixed: everything, density or a column. nothing removes the default.", "WHAT"
)
NOT_CAUSAL_NOTE = Note(
    "This is a difference between groups. It is the effect of being in one only if nothing that "
    "is left free affects both the group and the mass, nothing that is held fixed is itself a "
    "result of the mass or the group, and masses are missing at random.",
    "not-causal",
    "warning",
)


class _Comparison(NamedTuple):
    controls: list[str]
    proxies: list[str]  # requested as controls, but dropped because they determine the group
    estimator: TrendEstimator
    average: Interval
    propensity: np.ndarray  # (m,) of being in the first group
    model: tuple[FeatureMap, TreatmentEffect, np.ndarray] | None  # None if nothing is held fixed


def plot_differences(result: Result) -> Figure:
    """Draw the differences against zero."""
    questions = result.table["question"]
    return plot_forest(
        result.table,
        "Difference in stellar mass (dex)",
        labels=questions.map(QUESTION_LABELS).to_list(),
        series=["Plain means" if each == "complete-case" else "Debiased" for each in questions],
        references={"No difference": 0.0},
    ).update_layout(height=320)


def plot_overlap(result: Result) -> Figure:
    """Draw each group's propensities, as fractions of the group so that a small one is visible."""
    bins, labels = result.tables["overlap"], [*map(escape_plotly_text, result.groups)]
    figure = create_figure(f"Chance of being in {labels[0]}", "Share of the group", 320)
    x = (bins["chance_low"] + bins["chance_high"]) / 2
    for column, label, colour in zip(("n_first", "n_second"), labels, (BLUE, ORANGE), strict=True):
        figure.add_bar(x=x, y=bins[column] / bins[column].sum(), name=label, marker_color=colour)
    return figure.update_layout(bargap=0.1, xaxis_range=[0, 1], yaxis_tickformat=".0%")


@analysis("groups", "galaxy", figure=plot_differences)
def compare_groups(
    study: Study,
    by: Annotated[
        str, Option("A column with two values, a condition, or a number to split.", "COLUMN")
    ] = FILAMENT_COLUMN,
    threshold: Annotated[float | None, Option("Where to split; the median.", "VALUE")] = None,
    hold: Annotated[Sequence[str], HOLD_OPTION] = ("environment",),
) -> Result:
    """Compare the masses of two groups, such as near and far.

    Each group needs 10 masses. A galaxy has no overlap if its odds of being in one group differ
    19-fold from the sample's: over 10% of those bring a warning, and over 80% a refusal.

    Parameters
    ----------
    study : Study
    by : str
        A column with two values, the later in order less the earlier; a condition such as
        "u-r>1.5", true less false; or a numeric column or difference, the lower part less the
        upper.
    threshold : float, optional
        Where to split a numeric column; by default its median.
    hold : str or sequence of str
        "environment" (sky position, the other distances, and redshift beyond a thin slice),
        "everything" (the covariates too), "density", "clusters" or variables. The first is held
        unless "nothing" is among them. The columns of `by` are never held, nor is one whose rank
        correlation with it passes 0.95 or whose Chatterjee's ξ passes 0.9.

    Returns
    -------
    Result
        The difference in dex: "average", at the "galaxy", and "complete-case" with Welch's
        interval. For a traced distance, the first two are the excess over shuffled skies.
        The numbers are `by`, `threshold`, `groups`, `sizes`, `held`, `estimator`,
        `share_without_overlap` and `overlap`.
    """
    study.sample.require_masses()
    if study.sample.mass_limits:
        raise InputError(
            "Groups cannot be compared within mass limits while masses are missing. Remove the cut "
            "on mass, or test the slope, which allows for it."
        )
    study = study.add_environment_columns([by, *(hold := add_default_hold(hold))])
    settings, split = study.settings, split_sample(study, by, threshold)
    for expression in hold:
        if expression not in (*HOLD_KEYWORDS, *ENVIRONMENT_COLUMN_SETS):
            read_predictor(study, expression)
    comparison = _estimate_comparison(study.replace_controls(hold), by, threshold)
    null = _estimate_null(study, split, comparison.controls)
    average = subtract_null(comparison.average, null)

    rows = [_build_row("average", "all galaxies", average)]
    notes = [*_build_notes(study, split, comparison), *comparison.average.notes]
    notes += [*build_first_method_notes(settings), NOT_CAUSAL_NOTE]
    if comparison.model:
        try:
            galaxy = build_galaxy_query(study)
        except USER_ERRORS as error:
            notes.append(Note(f"There is no answer at the galaxy. {error}", "refused", "warning"))
        else:
            features, effect, _ = comparison.model
            table = _build_control_table(study, comparison.controls)
            galaxy = replace(galaxy, row=table.loc[galaxy.row.index])
            point = effect.at(features.transform(galaxy.row)[0], settings.level)
            rows.append(_build_row("galaxy", galaxy.id, subtract_null(point, null)))
            notes += [*point.notes, *build_range_notes(features, galaxy)]
    welch = _compute_welch_interval(study.y[split.rows], split.is_first_group, settings.level)
    rows.append(_build_row("complete-case", "measured masses", welch))

    edges = np.arange(21) / 20
    overlap = pd.DataFrame({"chance_low": edges[:-1], "chance_high": edges[1:]})
    for name, members in (("n_first", split.is_first_group), ("n_second", ~split.is_first_group)):
        overlap[name] = np.histogram(comparison.propensity[members], edges)[0]
    numbers = {
        "by": split.name,
        "threshold": split.threshold,
        "groups": split.labels,
        "sizes": [int(split.is_first_group.sum()), int((~split.is_first_group).sum())],
        "held": comparison.controls,
        "share_without_overlap": compute_overlap_deficit(comparison.propensity),
        "overlap": overlap.to_dict("list"),
        "estimator": comparison.estimator.value,
    }
    sentence = _format_sentence(split, average)
    units = dict.fromkeys(INTERVAL_FIELDS + NULL_FIELDS * (null is not None), "dex")
    result = study.build_result(pd.DataFrame(rows), sentence, units, notes, **numbers)
    return replace(result, tables={"overlap": overlap})


def _build_row(question: str, subject: str, interval: Interval) -> dict:
    return {"question": question, "subject": subject} | get_interval_fields(interval)


@cache_per_study
def _estimate_comparison(study: Study, by: str, threshold: float | None) -> _Comparison:
    settings, split = study.settings, split_sample(study, by, threshold)
    variables = read_control_set(study, Trend(study).outcome, allow_filament=True).variables
    proxies = find_treatment_proxies(study, split, variables)
    controls = [
        name
        for name, variable in variables.items()
        if name not in proxies and variable.values.iloc[split.rows].nunique() > 1
    ]
    if not controls:
        propensity = np.full(len(split.rows), split.is_first_group.mean())
        estimator, average = (
            _build_trend(study, []).estimator,
            _estimate_plain_difference(study, split),
        )
        return _Comparison(controls, proxies, estimator, average, propensity, None)

    table = _build_control_table(study, controls).iloc[study.sample.rows[split.rows]]
    sky = SKY_COLUMNS if set(SKY_COLUMNS) <= set(controls) else ()
    covariates = tuple(name for name in controls if name in study.table and name not in sky)
    spec = build_feature_spec(study.catalog, covariates, controls, settings)
    derived = tuple(name for name in table if name not in study.table)
    features = FeatureMap.fit(table, replace(spec, covariates=spec.covariates + derived))
    X, y, estimator = features.transform(table), study.y, TrendEstimator.BALANCING
    # Masses are missing at random given the whole design. Fewer controls need pseudo-outcomes.
    if np.isnan(y[split.rows]).any() and not set(study.features.sources) <= set(controls):
        trend = _build_trend(study, controls, split.expression)
        assert isinstance(trend.fit, AugmentedRegression)
        y = trend.fit.compute_pseudo_outcomes(np.zeros(len(y)), np.empty((len(y), 0))).scores
        estimator = trend.estimator

    effect = TreatmentEffect(
        settings.learners[0], settings.rules[0], gamma=settings.gamma, random_state=settings.seed
    ).fit(X, y[split.rows], split.is_first_group)
    if (fraction := compute_overlap_deficit(effect.propensity_)) > MAX_FRACTION_WITHOUT_OVERLAP:
        raise InputError(
            f"The groups do not overlap: what is held fixed all but decides the group of "
            f"{fraction:.0%} of the galaxies. Hold fewer columns fixed."
        )
    patches = None if study.groups is None else study.groups[split.rows]
    average, model = effect.average(settings.level, patches), (features, effect, X)
    return _Comparison(controls, proxies, estimator, average, effect.propensity_, model)


def _build_control_table(study: Study, controls: list[str]) -> pd.DataFrame:
    """Return the catalogue's table with the derived controls appended, and text as indicators."""
    table = study.catalog.table
    derived = {
        name: read_variable(study.catalog, table, name).values
        for name in controls
        if name not in table
    }
    if not derived:
        return table
    return table.join(pd.get_dummies(pd.DataFrame(derived), drop_first=True, dtype=float))


def _build_trend(study: Study, controls: list[str], split: str | None = None) -> Trend:
    """Return the trend of the mass with these controls, less those that a trend cannot hold."""
    allowed = [
        name
        for name in controls
        if FILAMENT_COLUMN not in study.read_expression(read_variable, name).sources
    ]
    return Trend(study.replace_controls(["nothing", *allowed]), split)


def _estimate_null(study: Study, split: GroupSplit, controls: list[str]) -> np.ndarray | None:
    """Return the difference (K,) on each shuffled sky, if the split is on one traced distance."""
    column, *others = split.sources
    if others or column not in DISTANCE_COLUMNS or not study.catalog.shuffles:
        return None
    distance = study.table[column].to_numpy()[split.rows]
    is_first_nearer = split.is_first_group[distance.argmin()]
    means = _build_trend(study, controls).estimate_null(
        column,
        quantiles=(float(np.mean(split.is_first_group == is_first_nearer)),),
        extra_distances=(FILAMENT_COLUMN,) * (FILAMENT_COLUMN in controls),
    )
    assert means is not None
    return (means[:, 0] - means[:, 1]) * (1 if is_first_nearer else -1)


def _build_notes(study: Study, split: GroupSplit, comparison: _Comparison) -> list[Note]:
    notes, controls, left_out = [], comparison.controls, study.catalog.left_out
    if (fraction := compute_overlap_deficit(comparison.propensity)) > POOR_OVERLAP_FRACTION:
        text = (
            f"The overlap is poor: {fraction:.0%} of the galaxies have next to no look-alikes in "
            "the other group, so the answer leans on the model."
        )
        notes.append(Note(text, "poor-overlap", "warning"))
    if proxies := ", ".join(name for name in comparison.proxies if name not in split.sources):
        notes.append(Note(f"Not held fixed, as they give the group away: {proxies}.", "proxies"))
    if count := len(study.y) - len(split.rows):
        text = f"{count:,} galaxies have no {split.name}, and are in neither group."
        notes.append(Note(text, "no-group"))
    if set(controls) & set(study.catalog.covariates) - {"redshift"}:
        text = (
            "Brightness and colour stand in for mass. Holding such columns fixed removes most of "
            "a real difference in mass, and leaves only the part that they do not show."
        )
        notes.append(Note(text, "mass-proxy-held", "warning"))
    for name in filter(left_out.get, (*split.sources, *controls)):
        notes.append(Note(f"{name} is no covariate by default: {left_out[name]}.", "doubt"))
    return notes


def _estimate_plain_difference(study: Study, split: GroupSplit) -> Interval:
    """Return the plain difference of the groups' means, missing masses included."""
    is_first, is_ungrouped = np.zeros(len(study.y)), np.ones(len(study.y))
    is_first[split.rows], is_ungrouped[split.rows] = split.is_first_group, 0
    fit = _build_trend(study, [], split.expression).fit if lacks_whole_kind(study) else study.fit
    return fit.slope(is_first, is_ungrouped[:, None], study.settings.level, study.groups)


def _compute_welch_interval(y: np.ndarray, is_first: np.ndarray, level: float) -> Interval:
    """Return Welch's interval for the difference between the means of the measured masses."""
    from scipy.stats import ttest_ind  # slow to import

    test = ttest_ind(y[is_first], y[~is_first], equal_var=False, nan_policy="omit")
    difference = np.nanmean(y[is_first]) - np.nanmean(y[~is_first])
    return Interval.from_error(difference, difference / test.statistic, level, test.df)


def compute_overlap_deficit(propensity: np.ndarray) -> float:
    """Return the fraction of galaxies whose propensity for the other group is near zero.

    The odds are divided by those of the group sizes, so that unequal sizes do not count.
    """
    fraction = propensity.mean()
    balanced = (
        propensity * (1 - fraction) / (propensity * (1 - fraction) + (1 - propensity) * fraction)
    )
    return float(np.mean((balanced < MIN_GROUP_PROPENSITY) | (balanced > 1 - MIN_GROUP_PROPENSITY)))


def _format_sentence(split: GroupSplit, average: Interval) -> str:
    one, other = (f"“{label}”" for label in split.labels)
    headline = {
        1: f"On average, galaxies in {one} are more massive than those in {other}",
        0: f"No difference in mass is detected between {one} and {other}",
        -1: f"On average, galaxies in {one} are less massive than those in {other}",
    }[get_significant_sign(average)]
    corrected = ", less that of shuffled skies," * isinstance(average, ExcessInterval)
    difference = format_interval(average, "dex", average.level)
    return f"{headline}. The difference{corrected} is {difference}."
