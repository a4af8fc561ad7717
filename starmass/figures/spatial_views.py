"""Galaxies and filaments with depth: a rotatable 3-D view, a slab and a redshift wedge."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sequential

from features.geometry.redshift import Cosmology, compute_comoving_distance, distance_to_redshift
from features.geometry.sphere import to_ra_dec
from starmass.figures.sky import MAX_PLOTTED_POINTS, MAX_SVG_POINTS
from starmass.figures.theme import GREY, TRANSPARENT, VERMILION, create_figure, escape_plotly_text

SEQUENTIAL_COLORS = sequential.Viridis[2:]  # its darkest end would vanish on a dark page
MAX_PLOTTED_SEGMENTS = 30_000
FILAMENT_LINE = {"color": VERMILION, "width": 2}
GRID_LINE_STYLE = {"mode": "lines", "line": {"color": GREY, "width": 0.6}, "hoverinfo": "skip"}


def plot_3d_view(positions: np.ndarray, segments: np.ndarray, color: pd.Series) -> go.Figure:
    """Draw galaxies (n, 3) and segments (m, 2, 3) in Mpc. The name of `color` titles its bar."""
    figure = create_figure(height=640)
    for points, style in _build_galaxy_layers(figure, positions, color, size=1.8):
        figure.add_scatter3d(**dict(zip("xyz", points.T.round(3), strict=True)), **style)
    if len(segments):
        x, y, z = _to_polyline(segments).T
        line = FILAMENT_LINE | {"width": 4}
        figure.add_scatter3d(
            x=x, y=y, z=z, name="Filaments", mode="lines", line=line, hoverinfo="skip"
        )
    axes = {f"{a}axis": {"title": f"{a} (Mpc)", "backgroundcolor": TRANSPARENT} for a in "xyz"}
    view = {"aspectmode": "data", "camera": {"eye": {"x": 1.5, "y": 1.5, "z": 1.3}}}
    return figure.update_layout(scene=axes | view, uirevision="space")


def plot_slab_view(positions: np.ndarray, segments: np.ndarray, color: pd.Series) -> go.Figure:
    """Draw x and y of galaxies and segments, as given to `plot_3d_view`, at one scale."""
    figure = create_figure("x (Mpc)", "y (Mpc)", height=620)
    scatter = go.Scattergl if len(positions) > MAX_SVG_POINTS else go.Scatter
    for points, style in _build_galaxy_layers(figure, positions, color, size=3):
        figure.add_trace(scatter(x=points[:, 0], y=points[:, 1], **style))
    if len(segments):
        x, y = _to_polyline(segments[..., :2]).T
        style = {"name": "Filaments", "mode": "lines", "line": FILAMENT_LINE, "hoverinfo": "skip"}
        figure.add_trace(scatter(x=x, y=y, **style))
    figure.update_xaxes(constrain="domain")
    return figure.update_yaxes(scaleanchor="x", constrain="domain")


def plot_wedge_view(
    positions: np.ndarray,
    segments: np.ndarray,
    color: pd.Series,
    cosmology: Cosmology = None,
    meta: dict | None = None,
) -> go.Figure:
    """Draw distance against right ascension, with the observer below and east to the left.

    `meta` is the `layout.meta` of another wedge, whose orientation and grid this one then takes.
    """
    meta = meta or _measure_wedge(positions)
    ra_center, ra_range, distance_range = (
        meta["ra_centre"],
        meta["ra_range"],
        np.array(meta["distance_range"]),
    )
    project, arc = (
        partial(_project_polar, ra_center=ra_center),
        np.linspace(ra_range[0], ra_range[1], 90),
    )
    lines = project_wedge(segments.reshape(-1, 3), ra_center).reshape(-1, 2, 2)
    figure = plot_slab_view(project_wedge(positions, ra_center), lines, color)
    figure.update_layout(meta=meta)

    def add_grid_line(points: np.ndarray, label: str, **placement: object) -> None:
        figure.add_scatter(x=points[:, 0], y=points[:, 1], showlegend=False, **GRID_LINE_STYLE)
        figure.add_annotation(
            x=points[-1, 0], y=points[-1, 1], text=label, showarrow=False, **placement
        )

    for z in _compute_ticks(*distance_to_redshift(distance_range, cosmology)):
        radius = compute_comoving_distance(np.array([z]), cosmology)[0]
        add_grid_line(project(arc, radius), f"z = {z:g}", xanchor="right", yanchor="top")
    for degrees in _compute_ticks(*ra_range):
        add_grid_line(
            project(degrees, distance_range * [1, 1.01]), f"RA {degrees % 360:g}°", yanchor="bottom"
        )
    figure.update_xaxes(title_text="Comoving Mpc", showgrid=False)
    return figure.update_yaxes(visible=False)  # at the same scale, and a phone needs the width


def _measure_wedge(positions: np.ndarray) -> dict:
    """Return the central right ascension of (n, 3) positions, and their ranges."""
    ra_center = to_ra_dec(positions.mean(axis=0, keepdims=True))[0][0]
    ra = ra_center + (to_ra_dec(positions)[0] - ra_center + 180) % 360 - 180
    distance = np.linalg.norm(positions, axis=1)
    return {
        "ra_centre": ra_center,
        "ra_range": [ra.min(), ra.max()],
        "distance_range": [distance.min(), distance.max()],
    }


def project_wedge(points: np.ndarray, ra_center: float) -> np.ndarray:
    """Return the (n, 2) coordinates of (n, 3) points in a wedge with `ra_center` straight up."""
    return _project_polar(to_ra_dec(points)[0], np.linalg.norm(points, axis=1), ra_center)


def _project_polar(
    ra: np.ndarray | float, distance: np.ndarray | float, ra_center: float
) -> np.ndarray:
    angle = np.radians(ra - ra_center)
    return np.column_stack([-distance * np.sin(angle), distance * np.cos(angle)])


def _build_galaxy_layers(
    figure: go.Figure, positions: np.ndarray, color: pd.Series, size: float
) -> list[tuple[np.ndarray, dict]]:
    """Return the points and style of the galaxies with a value, and of any without one."""
    indices = np.random.default_rng(0).permutation(len(positions))[:MAX_PLOTTED_POINTS]
    if len(indices) < len(positions):
        figure.update_layout(legend_title_text=f"A random {len(indices):,} of {len(positions):,}:")
    figure.update_layout(legend_itemsizing="constant")
    points, values = positions[indices], color.to_numpy(dtype=float)[indices]
    has_value, layers = np.isfinite(values), []
    if not has_value.all():
        style = {"name": "No value", "marker": {"color": GREY, "size": size}, "hoverinfo": "skip"}
        layers.append((points[~has_value], style | {"mode": "markers"}))
    if has_value.any():
        marker = build_color_scale(values[has_value], str(color.name)) | {"size": size}
        hover = {"hovertemplate": "%{marker.color:.3g}<extra></extra>", "mode": "markers"}
        layers.append((points[has_value], {"name": "Galaxies", "marker": marker} | hover))
    return layers


def build_color_scale(values: np.ndarray, title: str) -> dict:
    """Return a marker's colours, which run over the middle 96% of the values."""
    low, high = np.quantile(values, [0.02, 0.98])
    colorbar = {
        "title": {"text": escape_plotly_text(title), "side": "bottom"},
        "thickness": 10,
        "len": 0.6,
    }
    colorbar |= {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    scale = {"colorscale": SEQUENTIAL_COLORS, "reversescale": True, "colorbar": colorbar}
    return scale | {"color": values} | ({"cmin": low, "cmax": high} if low < high else {})


def _to_polyline(segments: np.ndarray) -> np.ndarray:
    """Return the segments' endpoints in sequence, with a NaN row after each segment."""
    segments = segments[:: len(segments) // MAX_PLOTTED_SEGMENTS + 1].round(3)
    separated = np.concatenate([segments, segments[:, :1] * np.nan], axis=1)
    return separated.reshape(-1, segments.shape[2])


def _compute_ticks(low: float, high: float) -> np.ndarray:
    """Return up to six round tick values between `low` and `high`."""
    steps = np.array([1, 2, 5, 10, 20]) * 10 ** np.floor(np.log10(max(high - low, 1e-9) / 6))
    step = steps[np.argmax(steps >= (high - low) / 6)]
    return (step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)).round(10)
