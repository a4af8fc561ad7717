"""The real sky and a shuffled one, drawn alike, with their rich groups ringed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from features.web import CosmicWeb, Skeleton, SlicedWeb
from starmass.figures.sky import wrap_ra_to_axis
from starmass.figures.spatial_views import project_wedge
from starmass.figures.web import compute_positions, is_in_band, plot_depth_view, plot_web_map

RING_COLOR = "#D6249F"  # outside the galaxies' colour scale, and visible on either theme
RING_SCALE, MAX_RING_SIZE = 2.6, 30  # pixels per square root of the member count; pixels
PANEL_HEIGHT = 470


class Sky(NamedTuple):
    """Galaxies, their web and their rich groups.

    Attributes
    ----------
    table : DataFrame
    web : CosmicWeb
    member_counts : Series
        The size of each rich group, under the row label of its most central galaxy.
    """

    table: pd.DataFrame
    web: CosmicWeb
    member_counts: pd.Series


def plot_slice_maps(
    skies: Sequence[Sky], skeleton: Skeleton, column: str, title: str
) -> list[go.Figure]:
    """Draw the redshift range of `skeleton` on each sky, coloured by `column`."""
    figures: list[go.Figure] = []
    for table, web, member_counts in skies:
        assert isinstance(web, SlicedWeb)
        rows = table[table["redshift"].between(skeleton.z_low, skeleton.z_high, "left")]
        sky_skeleton = next((s for s in web.slices if s.z_low == skeleton.z_low), None)
        meta = figures[0].layout.meta if figures else None
        figure = plot_web_map(rows, sky_skeleton, table[column].rename(title), meta)
        figure.update_traces(visible="legendonly", selector=_is_node_trace)
        centrals = rows.loc[rows.index.intersection(member_counts.index)]
        points = np.column_stack([wrap_ra_to_axis(figure, centrals["ra"]), centrals["dec"]])
        _add_rings(figure, points, member_counts[centrals.index])
        figures.append(figure)
    return _match_scales(figures)


def plot_depth_views(
    skies: Sequence[Sky], band: tuple[float, float] | None, column: str, title: str
) -> list[go.Figure]:
    """Draw each sky as `plot_depth_view` does, coloured by `column`."""
    figures: list[go.Figure] = []
    for table, web, member_counts in skies:
        meta = figures[0].layout.meta if figures else None
        figure = plot_depth_view(table, web, table[column].rename(title), band, meta)
        points = compute_positions(table.loc[member_counts.index], web)
        if band is not None:
            mask = is_in_band(points, band, "ra" in table)
            points, member_counts = points[mask], member_counts[mask]
            meta = figure.layout.meta
            points = project_wedge(points, meta["ra_centre"]) if meta else points[:, :2]
        _add_rings(figure, points, member_counts)
        figures.append(figure)
    return _match_scales(figures)


def _is_node_trace(trace: go.Scatter) -> bool:
    return trace.name in ("Knots", "Modes")


def _add_rings(figure: go.Figure, points: np.ndarray, member_counts: pd.Series) -> None:
    """Ring the (m, 2) or (m, 3) points, with areas in proportion to `member_counts`."""
    sizes = np.minimum(RING_SCALE * np.sqrt(member_counts.to_numpy()), MAX_RING_SIZE)
    trace_types = {trace.type for trace in figure.data}
    trace_type = "scattergl" if "scattergl" in trace_types else "scatter"
    marker = {"symbol": "circle-open", "color": RING_COLOR, "size": sizes, "opacity": 1}
    figure.add_trace(
        {
            "type": "scatter3d" if points.shape[1] == 3 else trace_type,
            "name": "Rich groups",
            "mode": "markers",
            "marker": marker | {"line": {"width": 2, "color": RING_COLOR}},
            "customdata": member_counts.to_numpy(),
            "hovertemplate": "%{customdata} galaxies<extra></extra>",
        }
        | dict(zip("xyz", points.T, strict=False))
    )


def _match_scales(figures: list[go.Figure]) -> list[go.Figure]:
    """Give every figure the first one's colour range, and axis ranges that hold all the data."""
    traces = [trace for figure in figures for trace in figure.data]
    is_3d = any(trace.type == "scatter3d" for trace in traces)
    axes = {}
    for name in "xyz" if is_3d else "xy":
        values = np.concatenate([np.asarray(trace[name], float) for trace in traces])
        if len(values := values[np.isfinite(values)]):
            margin = 0.05 * np.ptp(values) or 1
            limits = [values.min() - margin, values.max() + margin]
            is_reversed = not is_3d and figures[0].layout[f"{name}axis"].autorange == "reversed"
            axes[f"{name}axis"] = {"range": limits[:: -1 if is_reversed else 1], "autorange": False}
    reference = next(figures[0].select_traces({"name": "Galaxies"}), None)
    for figure in figures:
        figure.update_layout({"scene": axes} if is_3d else axes, height=PANEL_HEIGHT)
        if reference is not None:
            color_range = {"cmin": reference.marker.cmin, "cmax": reference.marker.cmax}
            figure.update_traces(marker=color_range, selector={"name": "Galaxies"})
    return figures
