"""The total slope under other reasonable choices, one change at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import RULES, Interval, Note
from debias.inference.excess import split_excess, subtract_null
from debias.weights.propensity import NAMED_LEARNERS
from features.controls.matrix import FILAMENT_COLUMN, get_scaled_column
from starmass.analysis import analysis
from starmass.errors import USER_ERRORS
from starmass.estimation.methods import METHOD_LABELS, list_methods
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.specification import TrendEstimator
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title, format_slope_subject
from starmass.figures.forest import plot_forest
from starmass.figures.theme import escape_plotly_text
from starmass.formatting import format_rounded
from starmass.jobs import run_tasks
from starmass.pipeline.filaments import get_tracer_positions, resolve_geometry
from starmass.pipeline.fit import Study
from starmass.pipeline.web import open_web, resolve_distance_source
from starmass.result import Result, get_interval_fields
from starmass.runtime import progress
from starmass.settings.model import SLOPE_SCALES

KNOT_COUNTS = (0, 3, 4, 6, 8)
BANDWIDTH_FACTORS = (0.7, 1.4)
TRIMMED_FRACTION = 0.1  # of the galaxies, at either end of the range of distance
CHOICE_LABELS = {
    "reference": "Your settings",
    "scale": "Scale",
    "range": "Range",
    "distance": "Distance",
    "rule": "Rule for γ",
    "knots": "Splines",
    "learner": "Learner",
    "other feature": "Not a filament",
}
OTHER_FEATURES = {"dist_knot": "nearest knot of the web", "dist_mode": "nearest density peak"}
NOTHING_MISSING_NOTE = Note(
    "Nothing is missing, so the learner, the rule and the splines cannot change the slope. "
    "They are not counted.",
    "nothing-missing",
)

Variant = tuple[str, str, Callable[[], Interval]]  # the choice, its value and its slope
Slopes = dict[tuple[str, str], Interval | ValueError | None]  # None until the variant finishes


def plot_variations(result: Result) -> Figure:
    """Draw one interval for each choice, against zero and the reference."""
    table, kinds = result.table, result.table["choice"].map(CHOICE_LABELS)
    figure = plot_forest(
        table,
        escape_plotly_text(result.axis),
        labels=(kinds + ": " + table["value"].map(_format_value)).to_list(),
        series=kinds.to_list(),
        references={"Zero slope": 0.0, "Your slope": table["estimate"][0]},
    )
    figure.update_traces(showlegend=False, selector={"mode": "markers"})  # the labels name them
    return figure.update_layout(height=150 + 34 * len(table))


def _format_value(value: str) -> str:
    return ", ".join(METHOD_LABELS.get(part, part) for part in value.split(", "))


@analysis("variations", "trend", figure=plot_variations)
def slope_variations(study: Study) -> Result:
    """Vary the slope's scale, filaments, range of distance and model.

    Each row changes one thing: the scale, rescaled to the same change of outcome over a standard
    deviation of distance; the range, less its nearest or its farthest 10%; the source of the
    distances; 0.7 and 1.4 times the bandwidth; slices in place of three dimensions, or shifted by
    half a width; and, if anything is missing, the knots (0, 3, 4, 6, 8), the learner and, except
    for AIPW, the rule. A choice that gives no answer leaves a note. Slopes on the distances to
    knots and modes stand beside them, uncounted.

    Parameters
    ----------
    study : Study

    Returns
    -------
    Result
        A row for each choice, with its verdict. The numbers are `analyses` and `agreeing`.
    """
    first = list_methods(study.settings)[0]
    name = f"{first.learner}, {first.rule}, {study.settings.knots} knots"
    slopes: Slopes = {("reference", name): estimate_total_slope(study)}
    variants = list(_generate_variants(study))
    slopes |= {variant[:2]: None for variant in variants}  # fixes the order of the rows
    tasks = run_tasks(_run_variant, None, variants, threads=True)
    with closing(tasks):
        for n_finished, (variant, slope) in enumerate(tasks, 1):
            slopes[variant[:2]] = slope
            progress.report_progress(
                n_finished, len(variants), partial(_build_result, study, slopes)
            )
    return _build_result(study, slopes)


def _run_variant(_: None, variant: Variant) -> Interval | ValueError:
    """Return a user error in place of raising it, which would cancel the other tasks."""
    try:
        return variant[2]()
    except USER_ERRORS as error:
        return error.with_traceback(None)  # the frames would retain the variant's design


def _generate_variants(study: Study) -> Iterator[Variant]:
    """Yield the fastest variants first."""
    settings, first, trend = study.settings, list_methods(study.settings)[0], Trend(study)

    def refit(**changes: Any) -> Callable[[], Interval]:
        return lambda: estimate_total_slope(study.replace_settings(**changes))

    for column, name in OTHER_FEATURES.items():
        if column in study.table:
            yield "other feature", name, partial(estimate_total_slope, study, column)
    distance = study.table[FILAMENT_COLUMN][trend.inclusion_probability > 0.5]
    near, far = distance.quantile([TRIMMED_FRACTION, 1 - TRIMMED_FRACTION])
    for end, limits in (("nearest", (near, np.inf)), ("farthest", (-np.inf, far))):
        label = f"without the {end} {TRIMMED_FRACTION:.0%}"
        yield "range", label, partial(_estimate_within_range, study, *limits)
    other_scale = "linear" if settings.scale == "log" else "log"
    yield "scale", f"{other_scale}, rescaled", partial(_estimate_on_scale, study, other_scale)
    source = resolve_distance_source(study.source.value, settings)
    if source != "catalog" and FILAMENT_COLUMN in dict(study.catalog.roles):
        yield "distance", "the catalogue's own", refit(distances="catalog")
    if source != "traced":
        yield "distance", "traced filaments", refit(distances="traced")
    # Where the catalogue's own galaxies are too sparse to trace, one note on that is enough.
    if source == "traced" or settings.positions or study.catalog.positions is not None:
        for factor in BANDWIDTH_FACTORS:
            label = f"traced at {factor} × the bandwidth"
            yield "distance", label, partial(_estimate_with_bandwidth, study, factor)
        if _resolve_geometry(study) == "3d":
            if "redshift" in study.table:
                sliced = refit(distances="traced", geometry="slices", bandwidth=None)
                yield "distance", "traced in slices of redshift", sliced
        else:
            shifted = refit(distances="traced", slice_offset=(settings.slice_offset + 0.5) % 1)
            yield "distance", "slices shifted by half a width", shifted
    if not trend.spec.missing:
        return
    if trend.estimator is TrendEstimator.BALANCING:
        for rule in (rule for rule in RULES if rule != first.rule):
            yield "rule", rule, refit(rules=(rule,), gamma=None)
    for knots in (knots for knots in KNOT_COUNTS if knots != settings.knots):
        yield "knots", f"{knots} knots" if knots else "straight lines", refit(knots=knots)
    for learner in dict.fromkeys((*NAMED_LEARNERS, *settings.learners)):
        if learner != first.learner:
            yield "learner", learner, refit(learners=(learner,))


def _estimate_within_range(study: Study, low: float, high: float) -> Interval:
    trend = Trend(study)
    row_mask = study.table[FILAMENT_COLUMN].between(low, high).to_numpy()
    measured = trend.measure_slope(row_mask=row_mask)
    return subtract_null(measured, trend.estimate_null(cuts=((FILAMENT_COLUMN, low, high),)))


def _estimate_on_scale(study: Study, scale: str) -> Interval:
    slope = estimate_total_slope(study.replace_settings(scale=scale))
    members = study.table[Trend(study).inclusion_probability > 0.5]
    stds = {
        name: np.nanstd(get_scaled_column(members, FILAMENT_COLUMN, name)) for name in SLOPE_SCALES
    }
    ratio = stds[scale] / stds[study.settings.scale]
    measured, null = split_excess(slope)
    scaled = Interval.from_error(
        ratio * measured.estimate, ratio * measured.std_error, slope.level, measured.df
    )
    return subtract_null(scaled, None if null is None else ratio * null)


def _estimate_with_bandwidth(study: Study, factor: float) -> Interval:
    web = open_web(study.source, study.replace_settings(distances="traced").settings)
    assert web is not None
    bandwidth = float(web.summary().filter(like="bandwidth").median(axis=None))
    changes: dict = {"geometry": web.geometry, "bandwidth": factor * bandwidth}
    return estimate_total_slope(study.replace_settings(distances="traced", **changes))


def _resolve_geometry(study: Study) -> str:
    source = study.source.value
    return resolve_geometry(
        get_tracer_positions(source, study.settings), study.settings, source.cosmology
    )


def _build_result(study: Study, slopes: Slopes) -> Result:
    trend = Trend(study)
    rows, notes = [], [] if trend.spec.missing else [NOTHING_MISSING_NOTE]
    for (choice, value), slope in slopes.items():
        if isinstance(slope, ValueError):
            notes.append(Note(f"No answer for {choice}: {value}. {slope}", "refused"))
        elif slope is not None:
            verdict = None if choice == "other feature" else trend.outcome.format_verdict(slope)
            fields = get_interval_fields(slope)
            rows.append({"choice": choice, "value": value, **fields, "verdict": verdict})
            notes += slope.notes
    table = pd.DataFrame(sorted(rows, key=lambda row: [*CHOICE_LABELS].index(str(row["choice"]))))
    counted, verdict = table.dropna(subset="verdict"), table["verdict"][0]
    differing = counted[counted["verdict"] != verdict]
    agreeing = len(counted) - len(differing)
    exceptions = "; ".join(differing["choice"] + ": " + differing["value"].map(_format_value))
    low, high = map(format_rounded, counted["estimate"].agg(["min", "max"]))
    count = f"{agreeing} of {len(counted)}" if exceptions else f"All {agreeing}"
    exceptions = exceptions and f" (not so {exceptions})"
    sentence = (
        f"{count} analyses give the verdict “{verdict}” on "
        f"{format_slope_subject(trend).removesuffix(',')}{exceptions}. Their "
        f"{'excess ' * trend.has_null}slopes run from {low} to {high} {trend.slope_unit_label}."
    )
    numbers = {
        "analyses": len(counted),
        "agreeing": agreeing,
        "axis": format_slope_axis_title(trend),
    }
    return trend.build_result(table, sentence, trend.slope_units, notes, **numbers)
