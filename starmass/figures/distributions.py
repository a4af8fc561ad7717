"""Histograms and quantile plots."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from scipy.special import ndtri

from starmass.figures.theme import DASHED_LINE, PALETTE, create_figure

MAX_QUANTILES = 200


def add_histogram_bars(
    figure: go.Figure, series: Mapping[str, ArrayLike], edges: np.ndarray, density: bool = False
) -> go.Figure:
    """Add histograms, binned on the server so that only the counts are sent to the browser."""
    for (name, values), color in zip(series.items(), PALETTE, strict=False):
        heights = np.histogram(np.asarray(values), edges)[0]
        figure.add_bar(
            x=(edges[1:] + edges[:-1]) / 2,
            y=heights / np.size(values) / np.diff(edges) if density else heights,
            name=name,
            marker_color=color,
        )
    return figure.update_layout(bargap=0.08)


def plot_normal_quantiles(scores: dict[str, np.ndarray], y_title: str) -> go.Figure:
    """Plot the quantiles of each set of values against those of N(0, 1)."""
    figure = create_figure("Quantile of N(0, 1)", y_title, 340)
    for index, (name, values) in enumerate(scores.items()):
        count = min(len(values), MAX_QUANTILES)
        probabilities = (np.arange(count) + 0.5) / count
        figure.add_scatter(
            x=ndtri(probabilities),
            y=np.quantile(values, probabilities, method="hazen"),
            mode="markers",
            marker={"color": PALETTE[index], "symbol": ("circle", "diamond")[index], "size": 6},
            name=name,
        )
    return figure.add_scatter(x=[-3, 3], y=[-3, 3], mode="lines", name="N(0, 1)", line=DASHED_LINE)
