"""One figure for each lesson. Axis ranges stay fixed as the slider moves, to show its effect."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from plotly.subplots import make_subplots

from starmass.figures import theme
from starmass.figures.distributions import add_histogram_bars
from starmass.figures.theme import BLUE, DASHED_LINE, GREY, ORANGE, add_line, create_figure
from starmass.result import Result

HEIGHT = 420


def plot_missingness_lesson(result: Result) -> go.Figure:
    table = result.table
    figure = create_figure("Distance to a filament (Mpc)", "Mean stellar mass (log₁₀ M☉)", HEIGHT)
    truth = table["all_galaxies"]
    _add_truth(figure, table["distance"], truth, "Truth: all galaxies")
    percentages = [f"{fraction:.0%}" for fraction in table["share_missing"]]
    labels = {"mode": "lines+markers+text", "text": percentages, "textposition": "top center"}
    fill = {"fill": "tonexty", "fillcolor": theme.to_rgba(ORANGE), "cliponaxis": False}
    name = "Only those with a mass (labels: share missing)"
    add_line(figure, table["distance"], table["measured_only"], name, ORANGE, **labels, **fill)
    figure.update_xaxes(theme.LOG_AXIS)
    return figure.update_yaxes(range=[truth.min() - 0.05, truth.max() + 0.2])


def plot_lasso_lesson(result: Result) -> go.Figure:
    true, predicted = result.table["true_log_mass"], result.table["lasso_log_mass"]
    figure = create_figure("True mean mass (log₁₀ M☉)", "The Lasso's prediction (log₁₀ M☉)", HEIGHT)
    limits = np.array([true.min() - 0.1, true.max() + 0.1])
    add_line(figure, true, predicted, "Galaxy with no mass", BLUE, mode="markers", opacity=0.7)
    _add_truth(figure, limits, limits)
    trend = predicted.mean() + result.slope * (limits - true.mean())
    add_line(figure, limits, trend, "The Lasso's trend", ORANGE, mode="lines")
    return figure.update_xaxes(range=limits).update_yaxes(range=limits + np.array([-0.1, 0.1]))


def plot_weights_lesson(result: Result) -> go.Figure:
    table = result.table
    figure = create_figure(
        "Mean of the measured − mean of all (standard deviations)", height=HEIGHT
    )
    rows = np.arange(len(table))
    links = np.column_stack([table["unweighted"], table["weighted"], rows * np.nan]).ravel()
    add_line(figure, links, rows.repeat(3), "", GREY, mode="lines", line_width=1, showlegend=False)
    edges = [len(table) - 0.5, -0.5]
    _add_truth(figure, [0, 0], edges, "Truth: no gap")
    for name, color, symbol in (("unweighted", ORANGE, "diamond"), ("weighted", BLUE, "circle")):
        style = {"mode": "markers", "marker_symbol": symbol, "marker_size": 14}
        add_line(figure, table[name], rows, name.capitalize(), color, **style)
    figure.add_hrect(len(table) - 1.5, edges[0], fillcolor=theme.to_rgba(GREY, 0.15), line_width=0)
    half_range = max(0.7, 1.1 * table["unweighted"].abs().max())
    figure.update_xaxes(range=[-half_range, half_range], showgrid=True)
    return figure.update_yaxes(
        range=edges, tickvals=rows, ticktext=table["property"], showgrid=False
    )


def plot_gamma_lesson(result: Result) -> go.Figure:
    table, errors = result.table, result.numbers["errors"]
    figure = make_subplots(1, 2, horizontal_spacing=0.24, figure=create_figure(height=HEIGHT))
    half_range = 2.5 * table["rms_error"].max()
    add_histogram_bars(figure, {"Estimates": errors}, np.linspace(-half_range, half_range, 42))
    figure.update_traces(xaxis="x2", yaxis="y2", showlegend=False)
    for column, name, color, dash in (
        ("bias", "Bias", ORANGE, "dash"),
        ("scatter", "Scatter", BLUE, "dot"),
        ("rms_error", "Total error", theme.GREEN, "solid"),
    ):
        add_line(figure, table["gamma"], table[column], name, color, mode="lines", line_dash=dash)
        current_point = [result.gamma], [result.numbers[column]]
        add_line(figure, *current_point, name, color, marker_size=14, showlegend=False)
    top, right_panel = len(errors) / 5, {"mode": "lines", "row": 1, "col": 2}
    add_line(figure, [0, 0], [0, top], "Truth", GREY, line_dash="dash", **right_panel)
    add_line(figure, [np.mean(errors)] * 2, [0, top], "Mean estimate", ORANGE, **right_panel)
    figure.update_xaxes(title_text="γ/n", range=[0, 1.04], col=1)
    figure.update_yaxes(title_text="Error (dex)", rangemode="tozero", col=1)
    figure.update_xaxes(
        title_text="Error at this<br>γ/n (dex)", range=[-half_range, half_range], col=2
    )
    return figure.update_yaxes(title_text=f"Surveys (of {len(errors)})", range=[0, top], col=2)


def plot_confidence_lesson(result: Result) -> go.Figure:
    table = result.table
    figure = create_figure("Repeat of the survey (number)", theme.MASS_AXIS_TITLE, HEIGHT)
    for name, rows, color, symbol, opacity in (
        ("Holds the truth", table[table["holds"]], BLUE, "circle", 0.4),
        ("Misses it", table[~table["holds"]], theme.VERMILION, "x", 1),
    ):
        bars = theme.build_error_bars(
            rows.estimate, rows.lower, rows.upper, theme.to_rgba(color, opacity)
        )
        style = {"mode": "markers", "marker_symbol": symbol, "error_y": bars | {"width": 0}}
        add_line(figure, rows.survey, rows.estimate, f"{name} ({len(rows)})", color, **style)
    truth, limits = table["truth"].iloc[0], [0, len(table) + 1]
    _add_truth(figure, limits, [truth] * 2)
    half_range = 6 * table["estimate"].std()
    return figure.update_xaxes(range=limits).update_yaxes(
        range=[truth - half_range, truth + half_range]
    )


def plot_shuffles_lesson(result: Result) -> go.Figure:
    table, x = result.table, result.table["distance"]
    figure = create_figure("Distance to a traced filament (Mpc)", theme.MASS_AXIS_TITLE, HEIGHT)
    low, high = table["shuffled_min"], table["shuffled_max"]
    theme.add_band(figure, x, low, high, "Shuffled skies (range)", GREY, 0.3)
    _add_truth(figure, x, table["truth"], "Truth: no trend")
    add_line(figure, x, table["measured"], "Measured", ORANGE, marker_symbol="diamond")
    add_line(figure, x, table["corrected"], "Less the shuffled skies' trend", BLUE)
    truth = table["truth"].iloc[0]
    return figure.update_xaxes(theme.LOG_AXIS).update_yaxes(range=[truth - 0.4, truth + 0.4])


def _add_truth(figure: go.Figure, x: ArrayLike, y: ArrayLike, name: str = "Truth") -> None:
    figure.add_scatter(x=x, y=y, mode="lines", name=name, line=DASHED_LINE | {"width": 3})


LESSON_PLOTTERS = {
    "missing": plot_missingness_lesson,
    "lasso": plot_lasso_lesson,
    "weights": plot_weights_lesson,
    "gamma": plot_gamma_lesson,
    "level": plot_confidence_lesson,
    "shuffles": plot_shuffles_lesson,
}
