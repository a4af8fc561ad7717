"""Holdout validation: hide measured masses, and compare the estimates with them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from debias import Interval, Note
from starmass.analysis import analysis
from starmass.errors import USER_ERRORS, InputError
from starmass.estimation.mass_model import get_mass_model
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.null_distribution import select_shuffled_cuts
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.specification import MissingData, TrendEstimator
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title, format_slope_subject
from starmass.figures.holdout import plot_holdout_predictions
from starmass.formatting import format_percent, format_rounded
from starmass.pipeline.fit import Study, build_study
from starmass.pipeline.sample import resolve_cut_column
from starmass.result import INTERVAL_FIELDS, Result
from starmass.settings.model import STUDY_GROUPS
from starmass.settings.options import Option
from starmass.study.hiding import HIDE_AT_RANDOM, build_hiding_pattern

SOURCES = ("full data", "measured only", "starmass")
DEFAULT_HIDDEN_FRACTION, HIDDEN_FRACTION_RANGE = 0.3, (0.05, 0.8)
MIN_MASS_COUNT, MIN_BIN_SIZE, MAX_BIN_COUNT = 100, 40, 5
HIDE_OPTION = Option(
    "random; missing, as this catalogue's are; all of the faintest, brightest, bluest or reddest; "
    "or a column, by its high values.",
    "HOW",
)
MASS_LIMIT_NOTE = Note(
    "Masses are hidden on both sides of the limit on mass, which applies to the slope alone.",
    "mass-limit",
)


@analysis(
    "holdout",
    "trend",
    figure=plot_holdout_predictions,
    printed_columns=["question", "source", *INTERVAL_FIELDS, "unit"],
)
def hold_out(
    study: Study,
    hide: Annotated[str, HIDE_OPTION] = HIDE_AT_RANDOM,
    share: Annotated[
        float, Option("The share of the known masses to hide.", "P")
    ] = DEFAULT_HIDDEN_FRACTION,
    low: Annotated[bool, Option("Hide by the column's low values.")] = False,
    hard: Annotated[bool, Option("Hide all beyond a threshold on the column.")] = False,
) -> Result:
    """Hide known masses, and check the predictions and the slope against them.

    Only galaxies with a mass take part. The covariates are those chosen before any is hidden.
    The slope is the filament test's, with its outcome, controls, weights and limits.

    Parameters
    ----------
    study : Study
        With at least 100 masses. Its seed picks the hidden galaxies.
    hide : str
        "random"; "missing", by the fitted odds of lacking a mass, which takes 10 galaxies without
        one; or a column, whose normal score raises the log odds by 1.5 for each unit. "faintest",
        "brightest", "bluest" and "reddest" are hard thresholds on the magnitude or the colour
        nearest to the r band, from magnitudes or fluxes.
    share : float
        From 0.05 to 0.8.
    low : bool
        Reverse the column.
    hard : bool
        Hide exactly the `share` with the column's highest values.

    Returns
    -------
    Result
        The "slope" and the "mean" mass from three sources: the "full data", the "measured only"
        and "starmass". The table `galaxies` has each hidden mass with its prediction, and
        `coverage` the intervals' metrics by brightness and redshift. The numbers are `n_hidden`,
        `covered`, `below`, `above`, `covered_68`, `bias`, `rms_error`, `interval_score` and the
        `estimator` of the first "starmass" row.
    """
    if not HIDDEN_FRACTION_RANGE[0] <= share <= HIDDEN_FRACTION_RANGE[1]:
        raise InputError(
            "The share to hide must be from {} to {}, not {}.".format(*HIDDEN_FRACTION_RANGE, share)
        )
    outcome, level, cuts = study.sample.y.name, study.settings.level, study.settings.cuts
    mass_cuts = tuple(cut for cut in cuts if resolve_cut_column(study.catalog, cut[0]) == outcome)
    if mass_cuts:  # whether a galaxy passes is unknown once its mass is hidden
        study = study.replace_settings(cuts=tuple(cut for cut in cuts if cut not in mass_cuts))
    study = Trend(study).study  # with any columns of the environment that the slope needs
    is_measured = ~np.isnan(study.y)
    if is_measured.sum() < MIN_MASS_COUNT:
        raise InputError(
            f"A holdout needs {MIN_MASS_COUNT} masses; the sample has {is_measured.sum()}."
        )
    table, truth = study.table[is_measured], study.y[is_measured]
    pattern = build_hiding_pattern(study, hide, low, hard)
    is_hidden = pattern.select_hidden_rows(
        study.table["id"], is_measured, share, study.settings.seed
    )
    notes = [*pattern.notes, *[MASS_LIMIT_NOTE] * bool(mass_cuts)]

    settings = study.settings.only("design", "trend", "fit", "method")
    cuts = tuple(select_shuffled_cuts(study.catalog, study.settings))
    settings = replace(settings, covariates=study.features.spec.covariates, cuts=cuts)
    full, masked = (
        build_study(replace(study.catalog, table=rows, truth=None), settings)
        for rows in (table, table.assign(**{outcome: np.where(is_hidden, np.nan, truth)}))
    )
    galaxies = _predict_hidden_masses(masked, is_hidden, truth)
    if n_blank := int(galaxies["median"].isna().sum()):
        notes.append(
            Note(f"{n_blank:,} hidden galaxies get no estimate.", "no-estimate", "warning")
        )
    estimates = [*_generate_rows("mean", _estimate_means(full, masked, is_hidden), "log10 M☉")]
    subject, labels = "the mean", {"estimator": TrendEstimator.BALANCING.value}
    try:
        if mass_cuts:
            full, masked = (s.replace_settings(cuts=cuts + mass_cuts) for s in (full, masked))
        slopes, trend = _estimate_slopes(full, masked, is_hidden), Trend(masked)
        estimates = [*_generate_rows("slope", slopes, trend.slope_unit), *estimates]
        subject = format_slope_subject(trend)
        labels = {"estimator": trend.estimator.value, "axis": format_slope_axis_title(trend)}
        if not trend.outcome.is_mass and MissingData.MASS not in trend.spec.missing:
            text = "This slope neither holds nor limits the mass, so it needs no hidden one."
            notes.append(Note(text, "nothing-missing"))
    except USER_ERRORS as error:
        notes.append(Note(f"There is no slope to compare. {error}", "no-slope"))
    metrics = _score_predictions(galaxies.dropna(subset="median"), level)
    sentence = _build_sentence(metrics, pattern.label, level, subject, estimates)
    mass_columns = galaxies.columns.drop(["id", "brightness", "redshift"], errors="ignore")
    units = dict.fromkeys(mass_columns, study.catalog.schema.outcome.unit) | {"bias": "dex"}
    coverage = pd.DataFrame([*_generate_coverage_rows(galaxies, level)])
    tables = {"galaxies": galaxies, "coverage": coverage}
    numbers = {"n_hidden": int(is_hidden.sum()), "level": level, **metrics, **labels}
    notes += build_first_method_notes(study.settings)
    return study.build_result(pd.DataFrame(estimates), sentence, units, notes, **tables, **numbers)


def _predict_hidden_masses(masked: Study, is_hidden: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
    rows, model = masked.table[is_hidden], get_mass_model(masked)
    distribution = model.predict_distribution(rows, np.full(len(rows), -1))
    interval = distribution.interval(masked.settings.level)
    p16, p84 = distribution.quantile([0.16, 0.84]).T
    columns = {"id": rows["id"].array, "true_log_mass": truth[is_hidden]}
    columns |= {"median": distribution.median, "p16": p16, "p84": p84}
    columns |= {"prediction_lower": interval.lower, "prediction_upper": interval.upper}
    if term := model.predictors.magnitude_term:
        columns["brightness"] = term.compute_raw_values(
            {c: rows[c].to_numpy() for c in term.quantity.sources}
        )
    return pd.DataFrame(columns | {c: rows[c].to_numpy() for c in rows.filter(["redshift"])})


def _estimate_slopes(full: Study, masked: Study, is_hidden: np.ndarray) -> list[Interval]:
    return [
        estimate_total_slope(full),
        Trend(full).estimate_slope(row_mask=~is_hidden[full.sample.rows]),
        estimate_total_slope(masked),
    ]


def _estimate_means(full: Study, masked: Study, is_hidden: np.ndarray) -> list[Interval]:
    """Return the mean mass from each of `SOURCES`, by the estimator of the default trend."""
    all_rows, no_controls = np.ones(len(is_hidden)), np.empty((len(is_hidden), 0))
    queries = [(full, all_rows), (full, ~is_hidden), (masked, all_rows)]
    return [
        Trend(study.restrict_settings(*STUDY_GROUPS)).fit.mean_over(
            rows[None], full.settings.level, full.groups, controls=no_controls
        )[0]
        for study, rows in queries
    ]


def _generate_rows(question: str, intervals: list[Interval], unit: str) -> Iterator[dict[str, Any]]:
    for source, interval in zip(SOURCES, intervals, strict=True):
        bounds = {name: float(getattr(interval, name)) for name in INTERVAL_FIELDS}
        yield {"question": question, "source": source, **bounds, "unit": unit}


def _score_predictions(galaxies: pd.DataFrame, level: float) -> dict[str, float]:
    """Score the intervals. The interval score is the width plus 2 / (1 − level) times any miss."""
    truth, error = galaxies["true_log_mass"], galaxies["median"] - galaxies["true_log_mass"]
    lower, upper = galaxies["prediction_lower"], galaxies["prediction_upper"]
    miss = (truth - truth.clip(lower, upper)).abs()
    means = {
        "covered": truth.between(lower, upper),
        "below": truth < lower,
        "above": truth > upper,
        "covered_68": truth.between(galaxies["p16"], galaxies["p84"]),
        "interval_score": upper - lower + 2 / (1 - level) * miss,
    }
    metrics = {name: float(values.mean()) for name, values in means.items()}
    metrics |= {"bias": float(error.median()), "rms_error": float(np.sqrt((error**2).mean()))}
    return {"n_estimated": len(truth), **metrics}


def _generate_coverage_rows(galaxies: pd.DataFrame, level: float) -> Iterator[dict[str, Any]]:
    """Yield the metrics by brightness, or else by the predicted mass, and by redshift."""
    for column in ("brightness" if "brightness" in galaxies else "median", "redshift"):
        if column not in galaxies:
            continue
        if (rows := galaxies.dropna(subset=[column, "median"]))[column].nunique() > 1:
            count = int(np.clip(len(rows) // MIN_BIN_SIZE, 1, MAX_BIN_COUNT))
            bins = pd.qcut(rows[column], count, duplicates="drop")
            for _, group in rows.groupby(bins, observed=True):
                low, middle, high = group[column].quantile([0, 0.5, 1])
                fields = {"by": column, "low": low, "middle": middle, "high": high}
                yield fields | _score_predictions(group, level)


def _build_sentence(
    metrics: dict[str, float], pattern: str, level: float, subject: str, estimates: list[dict]
) -> str:
    count, covered = int(metrics["n_estimated"]), metrics["covered"]
    is_undercovered = bdtr(round(covered * count), count, level) < 0.01 and covered < level - 0.02
    sentence = (
        f"The {format_percent(level)} intervals hold {covered:.1%} of {count:,} masses hidden "
        f"{pattern}{', which is too few' if is_undercovered else ''}: {metrics['below']:.1%} lie "
        f"below and {metrics['above']:.1%} above. The best estimates are off by "
        f"{metrics['rms_error']:.2f} dex (root mean square)."
    )
    first = estimates[0]
    full, measured, debiased = (
        format_rounded(a["estimate"], first["std_error"]) for a in estimates[:3]
    )
    return (
        f"{sentence} T{subject[1:]} is {full} {first['unit']} from the full "
        f"data, {measured} from the measured galaxies alone, and {debiased} from starmass."
    )
