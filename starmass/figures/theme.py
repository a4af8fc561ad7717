"""The shared style of all figures, legible in the light and the dark theme."""

import html
import textwrap

import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#2A8FD0"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8A8F98"
TRANSPARENT = "rgba(0,0,0,0)"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY)
DASHED_LINE = {"color": GREY, "dash": "dash", "width": 2}
# A marker that stands out among all of these without relying on hue.
OUTLINED_MARKER = {"color": "white", "opacity": 1, "line": {"width": 1.2, "color": "black"}}
# The toolbar is in the right margin, where it does not cover the legend.
MODEBAR = {
    "orientation": "v",
    "bgcolor": TRANSPARENT,
    "color": GREY,
    "activecolor": BLUE,
    "remove": ("zoomin", "zoomout", "autoscale"),
}
AXIS_DEFAULTS = {"automargin": True, "zeroline": False, "exponentformat": "none"}
LOG_AXIS = {
    "type": "log",
    "tickvals": [float(f"{digit}e{power}") for power in range(-3, 4) for digit in (1, 2, 5)],
}
NULL_BAND_Z_SCORE, NULL_BAND_NAME = 1.96, "Shuffled skies (95%)"  # standard deviations
MASS_AXIS_TITLE = "Stellar mass (log₁₀ M☉)"


def create_figure(x_title: str = "", y_title: str = "", height: int = 380) -> go.Figure:
    """Return an empty figure. Text and grid colours are left to the page's theme."""
    layout = {
        "height": height,
        "margin": {"l": 10, "r": 30, "t": 36, "b": 10},
        "colorway": PALETTE,
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "modebar": MODEBAR,
        "dragmode": False,  # a swipe scrolls the page; the toolbar offers zoom
        "xaxis": {"title": {"text": wrap_text(x_title)}, **AXIS_DEFAULTS},
        "yaxis": {"title": {"text": wrap_text(y_title)}, **AXIS_DEFAULTS},
    }
    return go.Figure(layout=layout)


def build_error_bars(center: pd.Series, lower: pd.Series, upper: pd.Series, color: str) -> dict:
    return {"array": upper - center, "arrayminus": center - lower, "color": color, "width": 3}


def add_line(
    figure: go.Figure, x: ArrayLike, y: ArrayLike, name: str, color: str, **style: object
) -> None:
    defaults = {"mode": "lines+markers", "line_color": color, "line_width": 2.5, "marker_size": 8}
    figure.add_scatter(x=x, y=y, name=name, marker_color=color, **defaults | style)


def add_band(
    figure: go.Figure,
    x: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    name: str = "",
    color: str = BLUE,
    opacity: float = 0.2,
) -> None:
    """Shade between two curves. A band with a name enters the legend."""
    style = {"x": x, "mode": "lines", "line_width": 0, "hoverinfo": "skip", "legendgroup": name}
    fill = {"fill": "tonexty", "fillcolor": to_rgba(color, opacity)}
    figure.add_scatter(y=low, showlegend=False, **style)
    figure.add_scatter(y=high, showlegend=bool(name), name=name, **fill, **style)


def wrap_text(text: str, width: int = 38) -> str:
    """Break a title into lines that fit a phone."""
    if "<br>" in text:
        return text
    return "<br>".join(textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False))


def escape_plotly_text(text: object) -> str:
    """Escape a user's text, which Plotly would read as HTML or as a hover template."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def to_rgba(color: str, opacity: float = 0.2) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"
