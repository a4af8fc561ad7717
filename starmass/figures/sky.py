"""The sky map, with right ascension increasing leftwards."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.figures.theme import BLUE, ORANGE, OUTLINED_MARKER, create_figure, escape_plotly_text

MAX_PLOTTED_POINTS = 20_000
MAX_SVG_POINTS = 5_000  # browsers allow few WebGL canvases, so small maps do without


def plot_sky_map(
    table: pd.DataFrame, highlighted: pd.DataFrame | None = None, height: int = 420
) -> go.Figure:
    """Draw galaxies with and without a mass, and star the `highlighted` ones."""
    figure = create_sky_figure(table["ra"], height)
    subset = subsample_rows(table.filter(["id", "ra", "dec", OUTCOME_COLUMN.name]))
    for name, rows, marker in split_by_mass(subset):
        add_galaxies(figure, rows, name, **marker)
    if highlighted is not None:
        add_galaxies(figure, highlighted, "Chosen", symbol="star", size=20, **OUTLINED_MARKER)
        figure.data[-1].unselected.marker.opacity = 1
    if len(subset) < len(table):
        figure.update_layout(legend_title_text=f"A random {len(subset):,} of {len(table):,}:")
    return figure


def split_by_mass(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Return the legend entry, rows and marker of the galaxies with a mass and of those without."""
    has_mass, marker = table[OUTCOME_COLUMN.name].notna(), {"color": BLUE, "symbol": "circle"}
    if not has_mass.any():
        return [("Galaxies", table, marker)]
    return [
        ("With a mass", table[has_mass], marker),
        ("Without a mass", table[~has_mass], {"color": ORANGE, "symbol": "diamond"}),
    ]


def create_sky_figure(ra: ArrayLike, height: int = 420) -> go.Figure:
    """Return an empty map, cut at the widest gap in RA so that a field across RA = 0 is whole."""
    degrees = np.asarray(ra, dtype=float)
    occupied = np.flatnonzero(np.bincount(degrees[np.isfinite(degrees)].astype(int) % 360))
    start = 0
    if len(occupied):
        spacings = np.diff(occupied, prepend=occupied[-1] - 360)
        if spacings.argmax() > 0 and spacings.max() > 2:
            start = int(occupied[spacings.argmax()] - spacings.max() // 2 - 360)
    figure = create_figure("Right ascension (deg)", "Declination (deg)", height)
    figure.update_layout(
        meta={"ra_start": start}, hovermode="closest", legend_itemsizing="constant"
    )
    aliases = {f"−{tick}": str(360 - tick) for tick in range(1, 1 - start)}
    aliases |= {f"−{tick}.5": f"{359 - tick}.5" for tick in range(-start)}
    if start and len(occupied) > 120:  # round numbers on the axis are not round once wrapped
        figure.update_xaxes(tick0=0, dtick=30)
    return figure.update_xaxes(autorange="reversed", labelalias=aliases, showgrid=True)


def wrap_ra_to_axis(figure: go.Figure, ra: ArrayLike) -> np.ndarray:
    """Return the x coordinates of right ascensions on this map's axis."""
    start = figure.layout.meta["ra_start"]
    return start + (np.asarray(ra, dtype=float) - start) % 360


def subsample_rows(table: pd.DataFrame, max_rows: int = MAX_PLOTTED_POINTS) -> pd.DataFrame:
    """Return `table` or, if it has over `max_rows` rows, a seeded random subset of that size."""
    return table if len(table) <= max_rows else table.sample(max_rows, random_state=0)


def add_galaxies(figure: go.Figure, table: pd.DataFrame, name: str, **marker: object) -> None:
    """Add points whose `customdata` is the galaxy's row label in `table`."""
    use_webgl = len(table) > MAX_SVG_POINTS or any(
        trace.type == "scattergl" for trace in figure.data
    )
    figure.add_trace(
        (go.Scattergl if use_webgl else go.Scatter)(
            x=wrap_ra_to_axis(figure, table["ra"]),
            y=table["dec"].to_numpy(),
            customdata=table.index.to_list(),
            text=np.array([*map(escape_plotly_text, table["id"].to_list())], object)
            if "id" in table
            else None,
            name=name,
            mode="markers",
            marker={"size": 3 if use_webgl else 5, "opacity": 0.8} | marker,
            unselected={"marker": {"opacity": 0.6}},
            hovertemplate="%{text}<extra></extra>" if "id" in table else "<extra></extra>",
        )
    )
