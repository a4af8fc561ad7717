"""The figures of the Diagnostics page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from starmass.catalog.schema import Column, Schema
from starmass.estimation.methods import format_method_codes
from starmass.estimation.outcome import TrendOutcome
from starmass.figures import theme
from starmass.figures.distributions import add_histogram_bars, plot_normal_quantiles
from starmass.figures.sample import format_column_axis_title
from starmass.figures.sky import add_galaxies, plot_sky_map, subsample_rows
from starmass.figures.theme import BLUE, DASHED_LINE, GREY, ORANGE, add_line, create_figure

GAMMA_AXIS_TITLE = "γ/n (imbalance allowed)"
RULE_STYLES = {
    "min-cv": (theme.GREEN, "dot"),
    "1se": (ORANGE, "dash"),
    "min-feasible": (theme.PURPLE, "dashdot"),
    "fixed": (theme.VERMILION, "solid"),
}
MAX_PLOTTED_FEATURES, MAX_PLOTTED_RESIDUALS = 15, 4000


def plot_loss_curve(path: pd.DataFrame, gammas: Mapping[str, float]) -> go.Figure:
    """Plot the cross-validated loss. Its steep rise near the infeasible region is clipped."""
    figure = create_figure(GAMMA_AXIS_TITLE, "Held-out loss (no unit)")
    feasible = path[path.feasible]
    error = {"array": feasible.loss_error, "thickness": 1, "width": 2, "color": BLUE}
    add_line(figure, feasible.gamma, feasible.loss, "", BLUE, showlegend=False, error_y=error)
    low = (feasible.loss - feasible.loss_error)[feasible.loss.idxmin()]
    high = min((feasible.loss + feasible.loss_error).max(), 0.6 * abs(low))
    pad = 0.08 * (high - low) or 1.0
    return _mark_gammas(figure, path, gammas, low - pad, high + pad)


def plot_estimate_curve(path: pd.DataFrame, gammas: Mapping[str, float], y_title: str) -> go.Figure:
    """Plot the estimate and its interval at each feasible γ."""
    figure, feasible = create_figure(GAMMA_AXIS_TITLE, y_title), path[path.feasible]
    theme.add_band(figure, feasible.gamma, feasible.lower, feasible.upper)
    add_line(figure, feasible.gamma, feasible.estimate, "", BLUE, showlegend=False)
    low, high = feasible.lower.min(), feasible.upper.max()
    return _mark_gammas(figure, path, gammas, low - 0.05 * (high - low), high + 0.05 * (high - low))


def plot_propensity_histogram(scores: pd.DataFrame) -> go.Figure:
    """Plot the propensities of one variable, for galaxies with and without a measurement."""
    title = f"Propensity (chance of a measured {_get_variable_name(scores)})"
    figure = create_figure(title, "Galaxies", 340)
    series = {"Measured": scores.score[scores.seen], "Unmeasured": scores.score[~scores.seen]}
    return add_histogram_bars(figure, series, np.linspace(0, 1, 26))


def plot_calibration(bins: pd.DataFrame) -> go.Figure:
    """Plot the measured fraction of one variable against its propensity."""
    figure = create_figure("Propensity", f"Share with a measured {_get_variable_name(bins)}", 340)
    figure.add_scatter(
        x=[0, 1], y=[0, 1], mode="lines", line=DASHED_LINE, name="Perfect calibration"
    )
    error = theme.build_error_bars(bins.share, bins.lower, bins.upper, BLUE)
    add_line(figure, bins.value, bins.share, "", BLUE, showlegend=False, error_y=error)
    return figure.update_layout(showlegend=True)


def plot_missing_fraction(bins: pd.DataFrame, column: Column, overall: float) -> go.Figure:
    """Plot the fraction of unmeasured galaxies, in bins of `column`."""
    figure = create_figure(format_column_axis_title(column), "Share unmeasured", 420)
    x = bins[["low", "high"]].to_numpy().ravel()
    theme.add_band(figure, x, bins.lower.repeat(2), bins.upper.repeat(2))
    figure.add_scatter(x=x, y=bins.share.repeat(2), line_color=BLUE, mode="lines", name="In bins")
    figure.update_xaxes(exponentformat="power", minexponent=5)
    figure.add_scatter(
        x=x[[0, -1]], y=[overall] * 2, mode="lines", line=DASHED_LINE, name="Overall"
    )
    return figure.update_yaxes(range=[-0.02, 1.02], tickformat=".0%")


def plot_missing_map(table: pd.DataFrame, is_in_block: pd.Series) -> go.Figure:
    """Plot the sample on the sky, and highlight the rows where `is_in_block` is True."""
    figure = plot_sky_map(table[~is_in_block])
    if is_in_block.any():
        block = subsample_rows(table[is_in_block])
        add_galaxies(
            figure, block, "In that block", symbol="square", size=6, **theme.OUTLINED_MARKER
        )
    return figure


def plot_weight_histogram(table: pd.DataFrame, x_title: str) -> go.Figure:
    """Plot the non-zero weights."""
    weights, figure = table.weight[table.weight != 0], create_figure(x_title, "Galaxies", 400)
    add_histogram_bars(figure, {"Weights": weights}, np.histogram_bin_edges(weights, 40))
    return figure.update_xaxes(exponentformat="power")


def plot_imbalance(imbalance: pd.DataFrame, gamma: float) -> go.Figure:
    """Plot the features with the largest imbalance, against ±γ/n."""
    worst = imbalance.head(MAX_PLOTTED_FEATURES)
    figure = create_figure("Imbalance (no unit)", height=400)
    names = [theme.escape_plotly_text(Schema()[name].label) for name in worst.feature]
    figure.add_bar(x=worst.imbalance, y=names, orientation="h", marker_color=BLUE, showlegend=False)
    y = [names[0], names[-1], None] * 2
    x = [-gamma, -gamma, None, gamma, gamma, None]
    figure.add_scatter(x=x, y=y, mode="lines", line=DASHED_LINE, name="±γ/n")
    return figure.update_yaxes(autorange="reversed", type="category").update_layout(showlegend=True)


def plot_residuals(residuals: pd.DataFrame, variable: TrendOutcome) -> go.Figure:
    """Plot the residuals of one variable against its fitted values."""
    titles = (
        f"Fitted {variable.name.removeprefix('the ')} ({variable.unit_label})",
        f"Residual ({variable.difference_unit})",
    )
    x_title, y_title = (theme.escape_plotly_text(title.removesuffix(" ()")) for title in titles)
    figure = create_figure(x_title, y_title, 340)
    subset = subsample_rows(residuals, MAX_PLOTTED_RESIDUALS)
    marker = {"size": 4, "opacity": 0.5, "color": BLUE}
    figure.add_scatter(x=subset.fitted, y=subset.residual, mode="markers", marker=marker)
    return figure.add_hline(0, line=DASHED_LINE)


def plot_residual_quantiles(residuals: pd.DataFrame) -> go.Figure:
    scores = residuals.residual / residuals.residual.std()
    return plot_normal_quantiles({"Residuals": scores.to_numpy()}, "Residual (standard deviations)")


def _get_variable_name(table: pd.DataFrame) -> str:
    return theme.escape_plotly_text(table["variable"].iloc[0])


def _mark_gammas(
    figure: go.Figure, path: pd.DataFrame, gammas: Mapping[str, float], low: float, high: float
) -> go.Figure:
    """Draw the rules' choices and shade the infeasible region, from `low` to `high`."""
    min_feasible, min_gamma = path.gamma[path.feasible].min(), path.gamma.min()
    for gamma in dict.fromkeys(gammas.values()):
        rules = [rule for rule, value in gammas.items() if value == gamma]
        name, (color, dash) = " = ".join(map(format_method_codes, rules)), RULE_STYLES[rules[0]]
        add_line(figure, [gamma, gamma], [low, high], name, color, mode="lines", line_dash=dash)
    if not path.feasible.all():
        max_infeasible = path.gamma[~path.feasible].max()
        min_gamma = max(min_gamma, max_infeasible / 2)
        theme.add_band(
            figure, [min_gamma / 2, max_infeasible], [low] * 2, [high] * 2, "infeasible", GREY, 0.3
        )
    left = min(min_gamma, min_feasible, *gammas.values()) / 1.3
    right = max(path.gamma.max(), *gammas.values()) * 1.1
    ticks = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]
    figure.update_xaxes(type="log", range=np.log10([left, right]), tickvals=ticks)
    return figure.update_yaxes(range=[low, high])
