"""The mean outcome against distance to a filament, in bins, with no straight line assumed."""

from typing import Annotated

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure
from scipy.special import stdtrit

from debias import Note
from debias.inference.excess import subtract_null
from features.controls.matrix import FILAMENT_COLUMN
from starmass.analysis import ReportSection, analysis
from starmass.errors import InputError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.trend import Trend
from starmass.figures import theme
from starmass.figures.theme import BLUE, GREEN, GREY, ORANGE, add_line
from starmass.formatting import format_percent, format_rounded
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, Result
from starmass.settings.options import Option

BIN_COLUMNS = ["distance", "n", "n_missing", *INTERVAL_FIELDS]
DEFAULT_BIN_COUNT, MAX_BIN_COUNT, MIN_BIN_SIZE = 6, 30, 20
CAPTION = (
    "The blue points count every galaxy, measured or not, and hold fixed what the total "
    "slope does; the band holds them all at once. The orange means drop the galaxies that lack "
    "a measurement, and hold nothing fixed."
)
NULL_CAPTION = (
    "The blue points count every galaxy, hold fixed what the slope does, and have the shuffled "
    "skies' trend taken out. With no dependence on filaments they would lie in the grey band. The "
    "orange means are of the measured galaxies, uncorrected."
)


def get_curve_caption(result: Result) -> str:
    return NULL_CAPTION if "null_estimate" in result.table else CAPTION


def plot_binned_curve(result: Result) -> Figure:
    """Draw mean mass against distance: the debiased bins, the measured means and the trend."""
    figure = theme.create_figure(
        "Distance to a filament (Mpc)", theme.escape_plotly_text(result.axis), 400
    )
    table, x = result.table, result.table["distance"]
    if "null_estimate" in table:
        lower, upper = table["null_lower"], table["null_upper"]
        theme.add_band(figure, x, lower, upper, theme.NULL_BAND_NAME, GREY, 0.3)
    else:
        theme.add_band(figure, x, table["band_lower"], table["band_upper"], "Band for all bins")
    bars = theme.build_error_bars(table["estimate"], table["lower"], table["upper"], BLUE)
    add_line(figure, x, table["estimate"], "All galaxies", BLUE, mode="markers", error_y=bars)
    add_line(figure, x, table["trend"], "Fitted trend", BLUE, mode="lines")
    style = {"line_dash": "dot", "marker_symbol": "diamond"}
    add_line(figure, x, table["complete_case"], "Measured only, plain mean", ORANGE, **style)
    if "truth" in table:
        style = {"mode": "markers", "marker_symbol": "x"}
        add_line(figure, x, table["truth"], "Truth (simulated)", GREEN, **style)
    return figure.update_xaxes(theme.LOG_AXIS if result.scale == "log" else {"rangemode": "tozero"})


@analysis(
    "curve",
    "trend",
    figure=plot_binned_curve,
    printed_columns=[*BIN_COLUMNS, "band_lower", "band_upper", "complete_case"],
    section=ReportSection(1, "The mean in bins of distance to a filament"),
)
def binned_curve(
    study: Study,
    bins: Annotated[int, Option("Bins of equal count, up to 30.", "N")] = DEFAULT_BIN_COUNT,
) -> Result:
    """Give the mean mass, or outcome, in bins of distance to a filament.

    Each bin's debiased mean counts the galaxies without a mass, and the slope's controls are held
    at their means. Where starmass traced the web, the shuffled skies' trend is subtracted.

    Parameters
    ----------
    study : Study
    bins : int
        From 2 to 30. They hold equal numbers of galaxies, and at least 20.

    Returns
    -------
    Result
        A row for each bin. `lower` and `upper` hold for one bin, and `band_lower` and `band_upper`
        for all at once (a sup-t band). `trend` is the fitted slope's line. The `complete_*` columns
        are the plain mean of the measured masses, with a t interval that takes them to be
        independent. A mock survey adds `truth`. The number `flat_line_fits` is about the band.
        With shuffled skies, `estimate` is `measured_estimate` less `null_estimate`, the skies' mean
        deviation in that bin; 95% of skies so corrected lie between `null_lower` and `null_upper`.
    """
    if not 2 <= bins <= MAX_BIN_COUNT:
        raise InputError(f"The number of bins must be from 2 to {MAX_BIN_COUNT}, not {bins}.")
    # Estimated first, so that only one control matrix is in memory at a time.
    slope = estimate_total_slope(study).estimate
    trend, level = Trend(study), study.settings.level
    (values, controls), outcome = trend.build_query(), trend.outcome
    distance = study.table[FILAMENT_COLUMN].to_numpy()
    masks = _build_bin_masks(distance, bins, trend.inclusion_probability)
    bin_weights = masks * (trend.inclusion_probability * trend.weights)
    centres = bin_weights @ values / bin_weights.sum(axis=1)
    bin_fractions = bin_weights.sum(axis=1) / bin_weights.sum()
    null = trend.estimate_null(quantiles=tuple(np.cumsum(bin_fractions)[:-1]))
    uncorrected = trend.fit.mean_over(masks, level, study.groups, controls=controls)
    means = subtract_null(uncorrected, null)
    band, is_binned = means.simultaneous(), masks.any(axis=0)
    rows = pd.DataFrame({"distance": distance, "y": outcome.values})
    rows = rows.assign(y=rows["y"].where(trend.is_complete_case))[is_binned]
    rows = rows.groupby(masks.argmax(axis=0)[is_binned])
    measured = rows["y"].agg(["mean", "sem", "count"])
    complete_half_width = stdtrit(measured["count"] - 1, (1 + level) / 2) * measured["sem"]
    is_log = study.settings.scale == "log"
    distance_columns = {
        "distance": 10**centres - trend.compute_distance_floor() if is_log else centres,
        "distance_low": rows["distance"].min(),
        "distance_high": rows["distance"].max(),
    }
    columns = {name: getattr(means, name) for name in INTERVAL_FIELDS} | {
        "band_lower": band.lower,
        "band_upper": band.upper,
        "trend": bin_fractions @ means.estimate + slope * (centres - bin_fractions @ centres),
        "complete_case": measured["mean"],
        "complete_lower": measured["mean"] - complete_half_width,
        "complete_upper": measured["mean"] + complete_half_width,
    }
    if null is not None:
        overall = bin_fractions @ means.estimate
        half_width = theme.NULL_BAND_Z_SCORE * null.std(axis=0, ddof=1)
        columns |= {"measured_estimate": uncorrected.estimate, "null_estimate": null.mean(axis=0)}
        columns |= {"null_lower": overall - half_width, "null_upper": overall + half_width}
    if truth := trend.truth:
        design = np.column_stack([masks.T, controls - controls[is_binned].mean(axis=0)])[is_binned]
        planted = truth.log_mass[study.sample.rows][is_binned]
        columns["truth"] = np.linalg.lstsq(design, planted)[0][: len(masks)]
    sizes = (masks @ trend.inclusion_probability).round().astype(int)
    table = pd.DataFrame(
        distance_columns | {"n": sizes, "n_missing": sizes - measured["count"]} | columns
    )
    units = dict.fromkeys(distance_columns, "Mpc") | dict.fromkeys(columns, outcome.unit)

    notes = [*means.notes, *build_first_method_notes(study.settings)]
    if len(masks) < bins:
        text = f"The galaxies and their distinct distances fill only {len(masks)} bins."
        notes.append(Note(text, "fewer-bins"))
    if n_empty := int((measured["count"] == 0).sum()):
        text = f"No galaxy is measured in {n_empty} of the bins: there the model alone speaks."
        notes.append(Note(text, "empty-bins", "warning"))
    is_flat = bool(band.lower.max() <= band.upper.min())
    axis = outcome.axis_title + trend.format_conditions()
    numbers = {"flat_line_fits": is_flat, "scale": study.settings.scale, "axis": axis}
    sentence = _build_sentence(trend, is_flat, means.estimate[-1] - means.estimate[0], level)
    units |= dict.fromkeys(table.filter(["std_error", "null_estimate"]), outcome.difference_unit)
    return trend.build_result(table, sentence, units, notes, **numbers)


def _build_bin_masks(
    distance: np.ndarray, bins: int, inclusion_probability: np.ndarray
) -> np.ndarray:
    """Return the masks (k, n) of bins of equal count. A galaxy with no distance is in none.

    Only rows whose `inclusion_probability` (n,) exceeds 0.5 count towards the bin edges.
    """
    member_distances = distance[~np.isnan(distance) & (inclusion_probability > 0.5)]
    count = min(bins, len(member_distances) // MIN_BIN_SIZE)
    upper_edges = np.unique(
        np.quantile(member_distances, np.linspace(0, 1, count + 1)[1:], method="lower")
    )
    if len(upper_edges) < 2:
        raise InputError(
            f"A curve needs two bins of {MIN_BIN_SIZE} galaxies at different distances, and "
            f"these {len(member_distances):,} do not fill them."
        )
    upper_edges[-1] = np.nanmax(distance)
    return np.searchsorted(upper_edges, distance) == np.arange(len(upper_edges))[:, None]


def _build_sentence(trend: Trend, is_flat: bool, change: float, level: float) -> str:
    outcome = trend.outcome
    band = f"the {format_percent(level)} simultaneous band"
    if trend.has_null:  # the band in the figure is then the null's
        band = f"the bins' joint {format_percent(level)} intervals"
    return (
        f"A flat line fits inside {band}, so the bins alone show no trend in "
        f"{outcome.mean_label}{trend.format_conditions()}."
        if is_flat
        else f"No flat line fits inside {band}: {outcome.mean_label} changes with distance"
        f"{trend.format_conditions()}."
    ) + (
        f" The farthest bin is {outcome.format_difference(format_rounded(abs(change)))} "
        f"{outcome.format_direction(change)} than the nearest."
    )
