"""The sensitivity of the slope to masses that are not missing at random."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from plotly.graph_objects import Figure

from debias import Interval, Note
from debias.inference.excess import split_excess, subtract_null
from features.controls.matrix import FILAMENT_COLUMN
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.nuisance import list_incomplete_variables
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.specification import MissingData
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_axis_title, format_slope_subject
from starmass.figures import theme
from starmass.formatting import format_rounded
from starmass.pipeline.fit import Study, cache_per_study
from starmass.result import INTERVAL_FIELDS, Result
from starmass.settings.options import Option

DEFAULT_MAX_DELTA, POINT_COUNT = 1.0, 21
MAX_DELTA = 5.0  # dex; tipping points are searched for up to here
MAX_NONLINEAR_DELTA = 1.0  # for a fraction, and for a mass that is held or limited
PATTERNS = {"overall": "everywhere", "near": "mostly near filaments"}


@dataclass(frozen=True)
class SlopeResponse:
    """The measured slope, its variance and its null as functions of δ, out to ±`max_delta`."""

    estimate: Callable[[np.ndarray], np.ndarray]
    variance: Callable[[np.ndarray], np.ndarray]
    null: Callable[[np.ndarray], np.ndarray] | None
    df: float
    level: float
    max_delta: float

    def estimate_interval(self, delta: ArrayLike) -> Interval:
        delta = np.asarray(delta)
        measured = Interval.from_error(
            self.estimate(delta), np.sqrt(self.variance(delta)), self.level, self.df
        )
        return subtract_null(measured, self.null(delta) if self.null else None)

    def find_tipping_point(self, sign: int) -> float | None:
        """Return the δ of this sign nearest to 0 at which an end of the interval crosses zero."""
        from scipy.optimize import brentq  # slow to import

        grid = sign * np.linspace(0, self.max_delta, 2001)
        intervals = self.estimate_interval(grid)
        roots = [
            brentq(
                lambda delta, end=end: getattr(self.estimate_interval(delta), end),
                *grid[step : step + 2],
            )
            for end in ("lower", "upper")
            for step in np.flatnonzero(np.diff(getattr(intervals, end) > 0))
        ]
        return min(roots, key=abs, default=None)


def plot_sensitivity(result: Result) -> Figure:
    """Draw the slope along δ for each pattern, and mark where the verdict changes."""
    x_title = f"δ, the gap in {result.shifted} ({result.units['delta']})".removesuffix(" ()")
    x_title, y_title = map(theme.escape_plotly_text, (x_title, result.axis))
    figure = theme.create_figure(x_title, y_title, 440)
    styles = zip(PATTERNS.items(), (theme.BLUE, theme.ORANGE), ("solid", "dashdot"), strict=True)
    for (pattern, pattern_label), colour, dash in styles:
        rows, style = result.table[result.table["pattern"] == pattern], {"mode": "lines"}
        theme.add_band(figure, rows["delta"], rows["lower"], rows["upper"], color=colour)
        line = rows["delta"], rows["estimate"], pattern_label.capitalize(), colour
        theme.add_line(figure, *line, line_dash=dash, **style)
    max_delta = result.table["delta"].max()
    figure.add_scatter(
        x=[-max_delta, max_delta], y=[0, 0], line=theme.DASHED_LINE, name="Zero slope", **style
    )
    if deltas := [
        point["delta"] for point in result.tipping_points if abs(point["delta"]) <= max_delta
    ]:
        marks = deltas, [0] * len(deltas), "The verdict changes", theme.VERMILION
        theme.add_line(figure, *marks, mode="markers", marker_symbol="x", marker_size=12)
    return figure


@analysis("sensitivity", "trend", figure=plot_sensitivity)
def slope_sensitivity(
    study: Study,
    largest: Annotated[float, Option("The largest δ to list.", "DEX")] = DEFAULT_MAX_DELTA,
) -> Result:
    """Follow the slope if unmeasured galaxies are δ dex lighter.

    Under the pattern "overall" they are δ lighter than similar measured galaxies everywhere.
    Under "near" the offset at a distance D is δ · 2^(−D / median D). For another outcome, δ
    lowers its missing values, in its own unit; but if a missing mass is held or limited, δ is the
    mass's. There, and for a fraction, it runs to 1 at most.

    Parameters
    ----------
    study : Study
    largest : float
        δ runs from −`largest` to `largest`, at most 5 dex.

    Returns
    -------
    Result
        The total slope at each pattern and δ. The number `tipping_points` lists the δ nearest to 0,
        of each sign and up to 5 dex, at which an end of the interval crosses zero. `shifted`
        names the variable that δ lowers. If the slope needs nothing that is missing, the table is
        constant and the sentence makes no claim.
    """
    if not 0 < largest <= MAX_DELTA:
        raise InputError(
            f"The largest δ must be above 0 and at most {MAX_DELTA:g} dex, not {largest}."
        )
    base, trend = estimate_total_slope(study), Trend(study)
    *unshifted, shifted = list_incomplete_variables(trend) or [trend.outcome]
    format_verdict = trend.outcome.format_verdict
    max_delta = fit_slope_response(study, "overall").max_delta
    deltas = (min(largest, max_delta) * np.linspace(-1, 1, POINT_COUNT)).round(12)
    parts, points, sentences = [], [], []
    for pattern, pattern_label in PATTERNS.items():
        response = fit_slope_response(study, pattern)
        intervals = response.estimate_interval(deltas)
        columns = {name: getattr(intervals, name) for name in (*INTERVAL_FIELDS, "p_value")}
        parts.append(pd.DataFrame({"pattern": pattern, "delta": deltas} | columns))
        changes = []
        for sign in (1, -1):
            if (delta := response.find_tipping_point(sign)) is not None:
                new_verdict = format_verdict(response.estimate_interval(delta * (1 + 1e-6)))
                points.append({"pattern": pattern, "delta": delta, "becomes": new_verdict})
                offset = shifted.format_difference(format_rounded(abs(delta)))
                direction = shifted.format_direction(-sign)
                changes.append(f"to “{new_verdict}” once they are {offset} {direction}")
        effect = f"it changes {', and '.join(changes)}"
        if not changes:
            effect = f"even {shifted.format_difference(f'{max_delta:g}')} does not change it"
        sentences.append(
            f"If unmeasured galaxies differ in {shifted.name} {pattern_label}, {effect}."
        )

    notes = [*base.notes, *build_first_method_notes(study.settings)]
    subject = format_slope_subject(trend)
    if trend.spec.missing:
        values = "masses" if shifted.is_mass else "outcomes"
        verdict = f"the verdict on {subject} is “{format_verdict(base)}”."
        sentences.insert(0, f"With {values} missing at random {verdict}")
        sentences += [f"δ does not move the missing values of {each.name}." for each in unshifted]
    else:
        sentences = [f"There is nothing to test: {subject} needs no value that is missing."]
        notes.append(Note("No missing value is modelled, so δ changes nothing.", "nothing-missing"))
    table = pd.concat(parts, ignore_index=True)
    units = trend.slope_units | {"delta": shifted.difference_unit}
    numbers = {"shifted": shifted.name, "axis": format_slope_axis_title(trend)}
    return trend.build_result(
        table, " ".join(sentences), units, notes, tipping_points=points, **numbers
    )


@cache_per_study
def fit_slope_response(study: Study, pattern: str) -> SlopeResponse:
    """Return the slope as a function of δ.

    A shift of the outcome moves the estimate linearly and the variance quadratically, so three
    values of δ fix them. For a mass that is held or limited, a spline joins nine.
    """
    from scipy.interpolate import PchipInterpolator, make_interp_spline

    trend, base = Trend(study), estimate_total_slope(study)
    shift_profile = np.ones(len(study.table))
    if pattern == "near":
        distance = study.table[FILAMENT_COLUMN].to_numpy()
        shift_profile = np.nan_to_num(0.5 ** (distance / np.median(distance[distance > 0])))
    is_mass_modelled = MissingData.MASS in trend.spec.missing
    grid = np.array([-1, -0.6, -0.3, -0.1, 0, 0.1, 0.3, 0.6, 1] if is_mass_modelled else [-1, 0, 1])
    slopes = [
        split_excess(trend.estimate_slope(shift=-delta * shift_profile) if delta else base)
        for delta in grid
    ]
    build_spline = PchipInterpolator if is_mass_modelled else partial(make_interp_spline, k=2)

    def interpolate(values: list) -> Callable[[np.ndarray], np.ndarray]:
        """Interpolate the change from δ = 0, so that constant `values` stay exactly constant."""
        origin = values[len(grid) // 2]
        spline = build_spline(grid, np.array(values) - origin)
        return lambda delta: (origin + spline(delta)).T

    estimate = interpolate([measured.estimate for measured, _ in slopes])
    variance = interpolate([measured.std_error**2 for measured, _ in slopes])
    null = interpolate([draws for _, draws in slopes]) if trend.has_null else None
    max_delta = MAX_NONLINEAR_DELTA if is_mass_modelled or trend.outcome.is_fraction else MAX_DELTA
    return SlopeResponse(
        estimate, variance, null, float(split_excess(base)[0].df), base.level, max_delta
    )
