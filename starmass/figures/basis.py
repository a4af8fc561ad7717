"""The B-splines of one term."""

import numpy as np
import plotly.graph_objects as go

from starmass.figures.theme import GREY, create_figure, escape_plotly_text, to_rgba


def plot_spline_basis(
    axis_title: str, grid: np.ndarray, splines: np.ndarray, values: np.ndarray
) -> go.Figure:
    """Draw the splines (200, k) over a histogram of the galaxies' values."""
    figure = create_figure(
        escape_plotly_text(axis_title), "Value of each spline (no unit)", height=340
    )
    counts, edges = np.histogram(values, bins=40, range=(grid[0], grid[-1]))
    bars = {"x": (edges[1:] + edges[:-1]) / 2, "y": counts / counts.max(), "customdata": counts}
    hover = "%{customdata} galaxies<extra></extra>"
    figure.add_bar(**bars, name="Galaxies", marker_color=to_rgba(GREY, 0.3), hovertemplate=hover)
    for number, spline in enumerate(splines.T, 1):
        figure.add_scatter(x=grid, y=spline, name=f"Spline {number}", showlegend=False)
    return figure.update_layout(bargap=0.05, showlegend=True)
