"""Figures of a simulation's rows and of their summary."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from starmass.estimation.methods import format_method_codes
from starmass.figures.distributions import add_histogram_bars
from starmass.figures.theme import (
    BLUE,
    DASHED_LINE,
    GREY,
    ORANGE,
    VERMILION,
    create_figure,
    wrap_text,
)
from starmass.simulation.summary import is_covered

MAX_PLOTTED_INTERVALS = 300  # for each method
Z_SCORE_AXIS_TITLE = "(Estimate − truth) / standard error"
METRIC_TITLES = {"abs_bias": "|Bias|", "coverage": "Coverage", "length": "Length"}


def plot_run_intervals(rows: pd.DataFrame, runs: int, unit: str) -> go.Figure:
    """Plot each run's interval for the first query against the truth, one panel per method."""
    methods = dict(list(rows.groupby("method", sort=False)))
    figure = make_subplots(
        len(methods),
        shared_xaxes=True,
        subplot_titles=[_format_panel_title(name, group) for name, group in methods.items()],
        vertical_spacing=0.25 / len(methods),
        figure=create_figure(height=130 + 140 * len(methods)),
    )
    for panel, group in enumerate(methods.values(), 1):
        group = group[
            (group["query"] == group["query"].iloc[0]) & (group.run < MAX_PLOTTED_INTERVALS)
        ]
        covered = is_covered(group)
        for name, subset, color, width in (
            ("Holds the truth", group[covered], BLUE, 1.5),
            ("Misses it", group[~covered], VERMILION, 3),
        ):
            truth = subset.truth
            endpoints = [subset.lower - truth, subset.upper - truth, truth * np.nan]
            figure.add_scatter(
                x=np.repeat(subset.run.to_numpy(), 3),
                y=np.column_stack(endpoints).ravel(),
                mode="lines+markers",  # the markers keep an interval of no width visible
                line={"color": color, "width": width},
                marker={"size": width},
                name=name,
                legendgroup=name,
                showlegend=panel == 1,
                hovertemplate="Run %{x}: %{y:.3g}<extra></extra>",
                row=panel,
                col=1,
            )
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    figure.update_xaxes(range=[-1, min(runs, MAX_PLOTTED_INTERVALS)])
    figure.update_xaxes(title_text="Run", row=len(methods))
    figure.update_yaxes(matches="y", zeroline=True, zerolinecolor=GREY, zerolinewidth=2)
    figure.update_yaxes(title_text=f"Error ({unit})", title_font_size=12)
    return figure.update_layout(legend={"yref": "container", "yanchor": "top"}, margin_t=64)


def compute_standardized_errors(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return one method's errors and its pilot's, both divided by the method's standard error."""
    rows = rows[rows.std_error > 0]
    errors = {"Estimate": rows.estimate - rows.truth, "Lasso pilot": rows.pilot - rows.truth}
    scores = {name: (error / rows.std_error).dropna().to_numpy() for name, error in errors.items()}
    return {name: values for name, values in scores.items() if len(values)}


def plot_error_histogram(scores: dict[str, np.ndarray]) -> go.Figure:
    """Plot the standardised errors against the density of N(0, 1)."""
    figure = create_figure(Z_SCORE_AXIS_TITLE, "Density (per standard error)", 340)
    low, high = np.quantile(np.concatenate([[0.0], *scores.values()]), [0.005, 0.995])
    edges = np.linspace(min(low, -4), max(high, 4), 31)
    add_histogram_bars(figure, scores, edges, density=True)
    z = np.linspace(-4, 4, 161)
    figure.add_scatter(
        x=z, y=np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), name="N(0, 1)", line=DASHED_LINE
    )
    return figure


def plot_method_metrics(summary: pd.DataFrame, level: float, unit: str) -> go.Figure:
    """Plot bias, coverage and length by method, ± 2 Monte Carlo errors, and published values."""
    figure = create_figure(height=150 + 60 * len(summary))
    make_subplots(1, 3, shared_yaxes=True, horizontal_spacing=0.06, figure=figure)
    for panel, (name, title) in enumerate(METRIC_TITLES.items(), 1):
        common = {
            "y": [wrap_text(format_method_codes(method), 14) for method in summary.method],
            "mode": "markers",
            "showlegend": panel == 1,
        }
        above = 2 * summary[f"{name}_mc"]
        below = above.clip(upper=summary[name])
        if name == "coverage":
            low, high = _compute_wilson_bounds(summary)
            above, below = high - summary[name], summary[name] - low
        error = {"array": above, "arrayminus": below, "color": BLUE, "thickness": 2}
        trace = {"name": "Measured here", "marker": {"color": BLUE, "size": 10}, "error_x": error}
        figure.add_scatter(x=summary[name], **trace, **common, row=1, col=panel)
        if (published := summary.get(f"published_{name}")) is not None and published.notna().any():
            marker = {"color": ORANGE, "size": 13, "symbol": "diamond-open", "line_width": 2.5}
            figure.add_scatter(
                x=published, name="Published", marker=marker, **common, row=1, col=panel
            )
        if name == "coverage":
            figure.add_vline(level, line=DASHED_LINE, row=1, col=panel)
            figure.update_xaxes(
                title_text=f"{title}<br>(aim: {level:.0%})", tickformat=".0%", col=panel
            )
        else:
            figure.update_xaxes(title_text=f"{title}<br>({unit})", rangemode="tozero", col=panel)
    figure.update_xaxes(showgrid=True, zeroline=False, showline=True, linecolor=GREY)
    return figure.update_yaxes(range=[len(summary) - 0.5, -0.5], showgrid=False)


def _compute_wilson_bounds(summary: pd.DataFrame) -> np.ndarray:
    """Return Wilson bounds (2, k) on the coverage, which have non-zero width even at 100%."""
    from scipy.stats import binomtest  # slow to import

    coverages = zip(summary.coverage.fillna(0), summary.runs, strict=True)
    tests = [binomtest(round(coverage * runs), runs) for coverage, runs in coverages]
    return np.array([test.proportion_ci(method="wilson") for test in tests]).T


def _format_panel_title(method: str, rows: pd.DataFrame) -> str:
    refused_count = int((rows.refusal != "").sum())
    label, total = format_method_codes(method), len(rows) - refused_count
    text = f"<b>{label}</b>: {is_covered(rows).sum():,} of {total:,} hold"
    return text + (f", {refused_count} refused" if refused_count else "")
