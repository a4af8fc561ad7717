"""The slope of mass, or another outcome, on the distance to a filament."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd
from plotly.graph_objects import Figure

from debias import InferenceError, Note
from debias.inference.excess import subtract_null
from features.controls.matrix import DISTANCE_COLUMNS
from starmass.analysis import ReportSection, analysis
from starmass.errors import USER_ERRORS
from starmass.estimation.controls import HOLD_KEYWORD_LABELS
from starmass.estimation.methods import (
    MethodOutput,
    MethodSpec,
    fit_comparator,
    get_method_labels,
    list_methods,
    run_estimators,
)
from starmass.estimation.queries import (
    build_query,
    estimate_null_by_kind,
    estimate_slope_by_kind,
    estimate_total_slope,
)
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title
from starmass.estimation.trend_notes import ESTIMATOR_NOTES
from starmass.figures.forest import plot_forest
from starmass.figures.theme import escape_plotly_text
from starmass.formatting import (
    describe_slope,
    format_interval,
    format_name_list,
    format_percent,
    get_significant_sign,
)
from starmass.pipeline.fit import Study
from starmass.pipeline.sample import require_column
from starmass.pipeline.web import NO_WEB_NOTE
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result, get_interval_fields
from starmass.settings.model import SLOPE_SCALES
from starmass.study.curve import binned_curve
from starmass.study.ladder import MAX_GALAXIES_IN_REPORT

P_VALUE_COLUMNS = ("p_value", "p_less", "p_greater")
NONLINEAR_HEADLINE = (
    "{} changes with distance, but a straight line on this scale does not capture it"
)
DEEP_SAMPLE_NOTE = Note(
    "The sample is more than a thin slice, so redshift is held fixed as well.", "deep"
)
NO_PATCHES_NOTE = Note(
    "With no patches of sky, the test cannot allow for errors that neighbours share.",
    "no-patches",
    "warning",
)
REFIT_NOTE = Note(
    "Refit takes the Lasso's choice of features as certain, so its interval is too narrow "
    "wherever that choice leaves out the distance.",
    "refit",
    "warning",
)


def plot_slope(result: Result) -> Figure:
    """Draw slopes against zero, any null's band and, for a mock survey, the planted slope."""
    table, planted = result.table, result.numbers.get("planted")
    truth = {} if planted is None else {"Planted slope (simulated)": planted}
    return plot_forest(
        table,
        escape_plotly_text(result.axis),
        labels=get_method_labels(table),
        series=(table["subject"].str.capitalize() + " slope").to_list(),
        references={"Zero slope": 0.0} | truth,
    )


@analysis(
    "slope",
    "trend",
    "kind",
    "comparators",
    figure=plot_slope,
    printed_columns=[
        "subject",
        *MethodSpec._fields,
        *INTERVAL_FIELDS,
        *P_VALUE_COLUMNS,
        *NULL_FIELDS[:2],
        "unit",
    ],
    section=ReportSection(2, "Is there a trend with distance to a filament?"),
)
def estimate_slope(study: Study) -> Result:
    """Test whether mass, or another outcome, depends on distance to a filament.

    Where starmass traced the web, `estimate` is the excess of the slope over that of shuffled
    skies: `measured_estimate` less `null_estimate`. The skies scatter by `null_scatter`.

    Parameters
    ----------
    study : Study
        Its settings give the `outcome`, what to `hold` fixed, any `weights`, the `kind` of slope,
        the `scale` and the methods.

    Returns
    -------
    Result
        A row for each method, with the question "slope". The number `estimator`, also a column of
        the "standard" rows, is "balancing", "aipw" or "least-squares". `outcome` names the outcome,
        and `shuffles` counts the skies. Without any, `remaining` has the total slope with clusters
        and density held, if those can be measured. A mock survey adds `planted`, for the default
        trend.
    """
    settings, trend = study.settings, Trend(study)
    require_column(study.sample)
    shuffles = study.catalog.shuffles
    sky_count = len(shuffles.load(False)) if shuffles else 0  # loaded here, to report progress
    kind_trend = Trend(study, kind=settings.kind)
    axis = format_slope_axis_title(kind_trend)
    result = run_estimators(study, list_methods(settings), _run_estimator, settings.kind, axis=axis)
    estimator, table = kind_trend.estimator, result.table
    column = pd.Series(estimator.value, table.index).where(table["recipe"] == "standard")
    holds_redshift = settings.kind == "total" and "redshift" in trend.spec.controls.standard_columns
    notes = [DEEP_SAMPLE_NOTE] * holds_redshift + [REFIT_NOTE] * (
        "refit" in (settings.comparators or ())
    )
    notes += [NO_PATCHES_NOTE] * (study.groups is None)
    notes += filter(None, [ESTIMATOR_NOTES.get(estimator)])
    numbers: dict = {"outcome": trend.outcome.name, "shuffles": sky_count}
    numbers |= {"estimator": estimator.value, "axis": axis}
    if truth := trend.truth:
        slopes = truth.slopes if settings.kind == "total" else truth.direct_slopes
        numbers["planted"] = slopes[settings.scale]
        numbers["check"] = _describe_planted_slope(study, result, slopes)
    sentence = _build_sentence(trend, result, sky_count)
    if not sky_count and settings.kind == "total":
        caveat, remaining = _describe_unshuffled(trend)
        sentence, numbers = f"{sentence} {caveat}", numbers | remaining
    result = replace(
        result, table=table.assign(estimator=column), sentence=sentence, numbers=numbers
    )
    return trend.annotate_result(result).add_notes(notes)


def _run_estimator(study: Study, method: MethodSpec, kind: str) -> MethodOutput:
    trend, level = Trend(study), study.settings.level
    if method.learner:
        slope = estimate_slope_by_kind(study, kind)
    elif trend.spec.is_default:
        contrast = build_query(study, kind).compute_vector()
        slope = fit_comparator(Trend(study, kind=kind).study, method.recipe).contrast(
            contrast, level
        )
        slope = subtract_null(slope, estimate_null_by_kind(study, kind))
    else:
        raise InferenceError("It takes no other outcome, further control, mass limit or weights.")
    return [method.build_row("slope", kind, trend.slope_unit, slope)], slope.notes


def _build_sentence(trend: Trend, result: Result, sky_count: int) -> str:
    study, outcome = trend.study, trend.outcome
    row, settings = result.first("slope"), study.settings
    headline = outcome.format_headline(row, trend.has_null)
    standard_rows = result.table.dropna(subset="learner").itertuples()
    if len(set(map(get_significant_sign, standard_rows))) > 1:
        headline = "The verdict depends on the learner or rule"
    elif not get_significant_sign(row) and settings.kind == "direct" and outcome.is_mass:
        headline = "Distance adds nothing detectable to the mass"
    elif not get_significant_sign(row) and settings.kind == "total" and not trend.has_null:
        with suppress(*USER_ERRORS):  # too few galaxies to fill the bins
            if not binned_curve(study).flat_line_fits:
                headline = NONLINEAR_HEADLINE.format(
                    outcome.mean_label[0].upper() + outcome.mean_label[1:]
                )
    if settings.kind == "direct":
        controls = format_direct_controls(study) if outcome.is_mass else "at fixed covariates"
        headline += f" {controls}"
    slope = describe_slope(row, trend.slope_unit_label, settings.level, sky_count)
    no_web = f"{NO_WEB_NOTE} " * any(note.code == NO_WEB_NOTE.code for note in study.catalog.notes)
    return f"{no_web}{headline}{trend.format_conditions()}. {slope}"


def _describe_unshuffled(trend: Trend) -> tuple[str, dict]:
    """Return the caveat of a slope with no null, and the slope with clusters and density held."""
    study, settings = trend.study, trend.study.settings
    reason = (
        "No skies were shuffled" if study.catalog.tracers else "These distances cannot be shuffled"
    )
    caveat = f"{reason}, so the pull of rich groups on the filaments is not subtracted."
    if len(study.table) > MAX_GALAXIES_IN_REPORT:
        return f"{caveat} The ladder gives what remains with clusters and density held.", {}
    for names in (["clusters", "density"], ["density"]):  # a sparse survey has no clusters
        controlled = study.replace_controls([*settings.hold, *names])
        try:
            slope = estimate_total_slope(controlled)
        except USER_ERRORS:
            continue
        label = format_name_list([HOLD_KEYWORD_LABELS[name] for name in names])
        text = format_interval(slope, trend.slope_unit_label, settings.level)
        text = f"With {label} held too, it is {text}. " * (controlled.settings != settings)
        return text + caveat, {"remaining": {"held": names} | get_interval_fields(slope)}
    return f"{caveat} Nor can clusters or density be held fixed here.", {}


def format_direct_controls(study: Study) -> str:
    """Describe what a `direct` slope holds fixed beyond a `total` one."""
    photometry_terms = [t for t in study.features.terms if t.quantity.essential and not t.indicator]
    if sum(term.quantity.name not in DISTANCE_COLUMNS for term in photometry_terms) > 1:
        return "at fixed brightness and colour"
    others = [c for c in study.features.spec.covariates if c in study.features.sources]
    return f"at fixed {format_name_list(others or ['position'])}"


def _describe_planted_slope(study: Study, result: Result, planted: dict[str, float]) -> str:
    """State whether the interval covers the slope that a mock survey has planted."""
    row, settings = result.first("slope"), study.settings
    planted_text = " or ".join(
        f"{planted[name]:+z.3g} {label}" for name, (_, label) in SLOPE_SCALES.items()
    )
    verdict = "holds" if row.lower <= planted[settings.scale] <= row.upper else "misses"
    expectation = (
        f"It should hold it in {format_percent(row.level)} of draws."
        if settings.only("web", "sample") == settings.only()
        else "Cuts and traced filaments change the true slope, so it need not hold it."
    )
    planted_text = planted_text.replace("-", "−")
    return f"The planted slope is {planted_text}. This interval {verdict} it. {expectation}"
