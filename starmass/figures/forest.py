"""The forest plot: one interval to a row."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from starmass.figures.theme import (
    GREY,
    NULL_BAND_NAME,
    NULL_BAND_Z_SCORE,
    PALETTE,
    TRANSPARENT,
    build_error_bars,
    create_figure,
    escape_plotly_text,
    to_rgba,
    wrap_text,
)

SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "star")
DASHES = ("dash", "dot", "dashdot")


def plot_forest(
    table: pd.DataFrame,
    axis_title: str,
    *,
    labels: Sequence[str],
    series: Sequence[str] | None = None,
    references: Mapping[str, float] | None = None,
    order: Sequence[str] = (),
) -> go.Figure:
    """Draw `estimate`, `lower` and `upper` of each row.

    Rows with the same label share a line. `series` names the legend
    entry of each row, and `references` are named vertical lines. If `order` lists every
    possible series, each keeps its colour whichever others are drawn. A row with a
    `null_scatter` gets the null's 95% band around zero.
    """
    line, lines = pd.factorize(np.array(labels))
    group, groups = pd.factorize(np.array([""] * len(table) if series is None else series))
    by_line = pd.Series(group).groupby(line)
    offset = 0.28 * (by_line.cumcount() - (by_line.transform("size") - 1) / 2).to_numpy()
    max_per_line = max(by_line.size(), default=1)
    offset *= min(1, 2.5 / max_per_line)

    names = [wrap_text(escape_plotly_text(name), 24) for name in lines]
    line_height = max(
        22 + 14 * max_per_line, 20 + 16 * max((name.count("<br>") for name in names), default=0)
    )
    figure = create_figure(wrap_text(axis_title, 28), height=150 + len(lines) * line_height)
    if "null_scatter" in table:
        half_width = NULL_BAND_Z_SCORE * table["null_scatter"]
        figure.add_bar(
            x=2 * half_width,
            base=-half_width,
            y=line + offset,
            orientation="h",
            width=0.7 / max_per_line,
            marker={"color": to_rgba(GREY, 0.3), "line_width": 0},
            name=NULL_BAND_NAME,
            hoverinfo="skip",
        )
    for index, name in enumerate(groups):
        style_index = (order.index(name) if order else index) % len(PALETTE)
        rows, color = table[group == index], PALETTE[style_index]
        bars = build_error_bars(rows["estimate"], rows["lower"], rows["upper"], color)
        figure.add_scatter(
            x=rows["estimate"],
            y=(line + offset)[group == index],
            error_x=bars | {"thickness": 2.5},
            customdata=rows[["lower", "upper"]],
            hovertemplate="%{x:.4g} (%{customdata[0]:.4g} to %{customdata[1]:.4g})<extra></extra>",
            mode="markers",
            marker={"color": color, "size": 10, "symbol": SYMBOLS[style_index]},
            name=escape_plotly_text(name),
            showlegend=bool(name),
        )
    edges = [len(lines) - 0.4, -0.6]
    for index, (name, value) in enumerate((references or {}).items()):
        style = {"color": GREY, "dash": DASHES[index % len(DASHES)], "width": 2}
        padding = {"mode": "lines+markers", "marker_color": TRANSPARENT}  # markers pad the axis
        figure.add_scatter(
            x=[value, value],
            y=edges,
            line=style,
            name=escape_plotly_text(name),
            hoverinfo="x",
            **padding,
        )
    ticks = {"tickvals": list(range(len(lines))), "ticktext": names}
    figure.update_yaxes(range=edges, showgrid=len(lines) > 10, fixedrange=True, **ticks)
    return figure.update_xaxes(showgrid=True).update_layout(showlegend=True)


def combine_panels(panels: Sequence[go.Figure], height: int, **axes: dict) -> go.Figure:
    """Merge two panels into a figure with two pairs of axes. `axes` updates the layout."""
    figure, second = panels[0].to_dict(), panels[1]
    figure["data"] += [t.to_plotly_json() | {"xaxis": "x2", "yaxis": "y2"} for t in second.data]
    layout = figure["layout"] | {"height": height}
    layout["xaxis2"] = second.layout.xaxis.to_plotly_json() | {"anchor": "y2"}
    layout["yaxis2"] = second.layout.yaxis.to_plotly_json() | {"anchor": "x2"}
    for name, values in axes.items():
        layout[name] |= values
    del layout["template"]  # validating the default one again would take longer than the fit
    return go.Figure(figure["data"], layout)
