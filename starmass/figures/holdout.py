"""The figures of a holdout: predicted against true masses, coverage, and three answers."""

import numpy as np
from plotly.graph_objects import Figure

from starmass.figures import theme
from starmass.figures.forest import plot_forest
from starmass.result import Result

MAX_HOLDOUT_POINTS = 2500
BIN_AXIS_TITLES = {
    "brightness": "Magnitude",
    "median": "Predicted mass (log₁₀ M☉)",
    "redshift": "Redshift",
}


def plot_holdout_predictions(result: Result) -> Figure:
    """Draw up to 2,500 hidden masses against their best estimates."""
    rows = result.galaxies.dropna(subset="median")
    rows = rows.iloc[:: 1 + len(rows) // MAX_HOLDOUT_POINTS]
    truth = rows["true_log_mass"]
    is_covered = truth.between(rows["prediction_lower"], rows["prediction_upper"])
    figure = theme.create_figure("Predicted mass (log₁₀ M☉)", "True mass (log₁₀ M☉)", 420)
    for name, mask, color, symbol in (
        ("Inside its interval", is_covered, theme.BLUE, "circle"),
        ("Outside", ~is_covered, theme.VERMILION, "x"),
    ):
        style = {"mode": "markers", "marker_size": 5, "marker_opacity": 0.7}
        style["marker_symbol"] = symbol
        theme.add_line(figure, rows["median"][mask], truth[mask], name, color, **style)
    limits = [rows["median"].min(), rows["median"].max()]
    line = theme.DASHED_LINE | {"color": theme.ORANGE}
    return figure.add_scatter(x=limits, y=limits, mode="lines", line=line, name="Equal")


def plot_holdout_coverage(result: Result, by: str) -> Figure:
    """Draw the fraction of masses inside each interval, bin by bin, with binomial errors."""
    rows = result.coverage[result.coverage["by"] == by]
    figure = theme.create_figure(BIN_AXIS_TITLES[by], "Share inside", 320)
    series = (("covered", result.level, theme.BLUE), ("covered_68", 0.68, theme.ORANGE))
    for column, level, color in series:
        coverage, error = rows[column], np.sqrt(level * (1 - level) / rows["n_estimated"])
        bars = theme.build_error_bars(coverage, coverage - error, coverage + error, color)
        theme.add_line(
            figure, rows["middle"], coverage, f"{level:.0%} interval", color, error_y=bars
        )
        figure.add_hline(level, line=theme.DASHED_LINE)
    return figure.update_yaxes(
        range=[min(0.4, rows["covered_68"].min() - 0.1), 1.03], tickformat=".0%"
    )


def plot_holdout_estimates(result: Result, question: str) -> Figure:
    """Draw the slope, or the mean mass, from each source against that of the full data."""
    rows = result.table[result.table["question"] == question]
    return plot_forest(
        rows,
        theme.escape_plotly_text(result.axis)
        if question == "slope"
        else "Mean stellar mass (log₁₀ M☉)",
        labels=["Full data", "Measured only", "starmass"],
        references={"Full data": rows["estimate"].iloc[0]},
    )
