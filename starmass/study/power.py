"""The statistical power of the slope test."""

import math
from typing import Annotated

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from features.controls.matrix import FILAMENT_COLUMN
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title
from starmass.figures.theme import (
    BLUE,
    DASHED_LINE,
    ORANGE,
    add_line,
    create_figure,
    escape_plotly_text,
)
from starmass.formatting import format_percent, format_rounded, get_significant_sign
from starmass.pipeline.fit import Study
from starmass.result import Result
from starmass.settings.options import Option

DEFAULT_POWER, POINT_COUNT = 0.8, 26
SLOPE_RANGE = (1e-9, 1e3)


def plot_power(result: Result) -> Figure:
    """Draw the power against the size of the true slope."""
    figure = create_figure(escape_plotly_text(result.axis), "Chance of detecting it")
    add_line(figure, result.table["slope"], result.table["power"], "Power", BLUE, mode="lines")
    corner = {"x": [0, result.detectable, result.detectable], "y": [result.power, result.power, 0]}
    figure.add_scatter(mode="lines", line=DASHED_LINE, name="Detectable slope", **corner)
    if "slope" in result.numbers:
        point = [abs(result.slope)], [result.power_at_slope]
        add_line(figure, *point, "Slope of interest", ORANGE, mode="markers", marker_size=12)
    return figure.update_yaxes(range=[0, 1.03], tickformat=".0%")


@analysis("power", "trend", figure=plot_power)
def slope_power(
    study: Study,
    power: Annotated[float, Option("The chance of detection to ask for.", "P")] = DEFAULT_POWER,
    slope: Annotated[float | None, Option("A slope whose chance to give too.", "S")] = None,
) -> Result:
    """Say what slope this sample could have detected.

    The detectable slope is (t at the level + t at the power) × the standard error; it does not use
    the estimate. The galaxies needed assume that the error falls as 1/√n, which takes more sky at
    the same depth.

    Parameters
    ----------
    study : Study
    power : float
        From 0.5 to under 1.
    slope : float, optional
        A slope of interest, in the unit of the settings' scale.

    Returns
    -------
    Result
        The power of the two-sided test at each size of the total slope. The numbers are `power`,
        `detectable` and `std_error`; with a slope, `slope`, `power_at_slope` and `n_needed`.
    """
    if not 0.5 <= power < 1:
        raise InputError(f"The power must be at least 0.5 and under 1, not {power}.")
    if slope is not None and not SLOPE_RANGE[0] <= abs(slope) <= SLOPE_RANGE[1]:
        low, high = SLOPE_RANGE
        raise InputError(f"The slope of interest must be from {low:g} to {high:g} in size.")
    interval, trend = estimate_total_slope(study), Trend(study)
    is_included = trend.inclusion_probability > 0.5
    distances = study.table[FILAMENT_COLUMN][is_included]
    detectable = float(interval.detectable(power))
    near, far = distances.quantile([0.1, 0.9])
    span = np.ptp(np.nanquantile(trend.get_scaled_values()[is_included], [0.1, 0.9]))
    change = trend.outcome.format_difference(format_rounded(detectable * span))
    numbers = {"power": power, "detectable": detectable, "std_error": float(interval.std_error)}
    conditions = trend.format_conditions()
    sentence = (
        f"This sample finds a slope in {trend.outcome.name}{conditions}{',' * bool(conditions)} of "
        f"±{format_rounded(detectable)} {trend.slope_unit_label} {format_percent(power)} of the "
        f"time. That is {change} between {format_rounded(near)} and {format_rounded(far)} Mpc, "
        "where the middle 80% of its galaxies lie."
    )
    if not get_significant_sign(interval):
        sentence += " It found no slope, but could easily have missed a weaker one."
    if slope is not None:
        power_at_slope = float(interval.power(slope))
        n_needed = math.ceil(distances.count() * (detectable / slope) ** 2)
        numbers |= {"slope": slope, "power_at_slope": power_at_slope, "n_needed": n_needed}
        frequency = "over 99%" if power_at_slope > 0.99 else f"{power_at_slope:.0%}"
        sentence += f" A slope of ±{abs(slope):g} is found {frequency} of the time"
        requirement = f"; {format_percent(power)} would take about {format_rounded(n_needed)}"
        sentence += f"{requirement} such galaxies." if power_at_slope < power else "."

    slopes = np.linspace(0, max(interval.detectable(0.999), detectable), POINT_COUNT)
    if slope is not None and abs(slope) > slopes[-1]:  # the curve is flat out to there
        slopes = np.append(slopes, abs(slope))
    table = pd.DataFrame({"slope": slopes, "power": interval.power(slopes)})
    notes = [*interval.notes, *build_first_method_notes(study.settings)]
    title = format_slope_axis_title(trend)
    axis, units = f"True {title[0].lower()}{title[1:]}", {"slope": trend.slope_unit}
    return trend.build_result(table, sentence, units, notes, axis=axis, **numbers)
