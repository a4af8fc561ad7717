"""The views of the cosmic web: galaxies coloured by any column, under the filaments."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from features.geometry.redshift import compute_comoving_distance
from features.geometry.sphere import to_ra_dec
from features.geometry.volume import to_comoving_positions
from features.web import CosmicWeb, Skeleton, SlicedWeb, SpatialWeb
from starmass.figures.sky import add_galaxies, create_sky_figure, subsample_rows, wrap_ra_to_axis
from starmass.figures.spatial_views import (
    MAX_PLOTTED_SEGMENTS,
    build_color_scale,
    plot_3d_view,
    plot_slab_view,
    plot_wedge_view,
)
from starmass.figures.theme import GREY, OUTLINED_MARKER, PURPLE, VERMILION

MAX_TRACER_POINTS = 15_000
BAND_THICKNESS_MPC = 25.0  # thin enough that filaments seldom hide each other


def list_available_views(table: pd.DataFrame, web: CosmicWeb | None) -> list[str]:
    """List the views that suit these galaxies and their web, the best first."""
    if "ra" not in table:
        return ["slab", "space"]
    if isinstance(web, SpatialWeb):
        return ["wedge", "space"]
    return ["sky", "wedge", "space"] if "redshift" in table else ["sky"]


def plot_default_view(table: pd.DataFrame, web: CosmicWeb | None, color: pd.Series) -> go.Figure:
    """Draw the most populated slice on the sky, or else the default wedge or slab."""
    if list_available_views(table, web)[0] == "sky":
        return plot_web_map(table, next(iter(find_occupied_slices(table, web).values())), color)
    return plot_depth_view(table, web, color, compute_default_band(table, web))


def find_occupied_slices(table: pd.DataFrame, web: CosmicWeb | None) -> dict[str, Skeleton | None]:
    """Return the non-empty slices by label: the most populated first, then by redshift."""
    if not isinstance(web, SlicedWeb):
        return {"": None}
    z = table["redshift"].sort_values().to_numpy()
    counts = {s: int(np.diff(z.searchsorted([s.z_low, s.z_high]))[0]) for s in web.slices}
    return {
        f"{s.z_low:g} ≤ z < {s.z_high:g} ({counts[s]:,} galaxies)": s
        for s in (max(counts, key=counts.__getitem__), *counts)
        if counts[s]
    }


def compute_default_band(table: pd.DataFrame, web: CosmicWeb | None) -> tuple[float, float]:
    """Return a range of declination, or of a box's z, 25 Mpc thick at the median galaxy."""
    values, half_width = table["dec" if "ra" in table else "z"], BAND_THICKNESS_MPC / 2
    if "ra" in table:
        distance = compute_comoving_distance(table["redshift"].to_numpy(), web and web.cosmology)
        half_width = max(np.degrees(half_width / np.nanmedian(distance)), 1)
    low, high = np.clip(
        values.median() + np.array([-half_width, half_width]), values.min(), values.max()
    )
    return float(np.floor(10 * low) / 10), float(np.ceil(10 * high) / 10)


def plot_depth_view(
    table: pd.DataFrame,
    web: CosmicWeb | None,
    color: pd.Series,
    band: tuple[float, float] | None,
    meta: dict | None = None,
) -> go.Figure:
    """Draw the wedge or slab within a `band` of declination or z, or with none the 3-D view.

    `meta` is the `layout.meta` of another such figure, whose projection this one then takes.
    """
    positions, segments, on_sky = compute_positions(table, web), _get_segments(web), "ra" in table
    mask = np.isfinite(positions).all(axis=1)
    if band is None:
        return plot_3d_view(positions[mask], segments, color[mask])
    mask &= is_in_band(positions, band, on_sky)
    view_args = positions[mask], segments[is_in_band(segments[:, 0], band, on_sky)], color[mask]
    cosmology = web.cosmology if web else None
    if on_sky and mask.any():
        return plot_wedge_view(*view_args, cosmology, meta)
    return plot_slab_view(*view_args)


def compute_positions(table: pd.DataFrame, web: CosmicWeb | None) -> np.ndarray:
    """Return the (n, 3) comoving positions at which `plot_depth_view` draws the rows of `table`."""
    if "ra" not in table:
        return table[["x", "y", "z"]].to_numpy()
    if isinstance(web, SpatialWeb):
        return web.place(table["ra"], table["dec"], table["redshift"])
    return to_comoving_positions(
        table["ra"], table["dec"], table["redshift"], web and web.cosmology
    )


def is_in_band(points: np.ndarray, band: tuple[float, float], on_sky: bool) -> np.ndarray:
    """Test (n, 3) points against a `band` of declination if `on_sky`, or else of z."""
    coordinate = to_ra_dec(points)[1] if on_sky else points[:, 2]
    return (coordinate >= band[0]) & (coordinate <= band[1])


def _get_segments(web: CosmicWeb | None) -> np.ndarray:
    """Return the filaments as (m, 2, 3) Mpc. Those of a slice lie at its middle."""
    if isinstance(web, SpatialWeb):
        return np.stack(web.segments(), axis=1)
    parts = [np.empty((0, 2, 3))]
    if isinstance(web, SlicedWeb):
        mid_redshifts = np.array([s.z_low / 2 + s.z_high / 2 for s in web.slices])
        depths = zip(
            web.slices, compute_comoving_distance(mid_redshifts, web.cosmology), strict=True
        )
        parts += [s.points[s.links] * depth for s, depth in depths if np.isfinite(depth)]
    return np.concatenate(parts)


def plot_web_map(
    table: pd.DataFrame, skeleton: Skeleton | None, color: pd.Series, meta: dict | None = None
) -> go.Figure:
    """Draw one slice. The positions that it was traced on lie faintly behind the galaxies.

    `meta` is the `layout.meta` of another map, whose cut in right ascension this one then takes.
    """
    if skeleton is not None and "redshift" in table:
        table = table[table["redshift"].between(skeleton.z_low, skeleton.z_high, "left")]
    skeleton_ra = np.empty(0) if skeleton is None else to_ra_dec(skeleton.points)[0]
    figure = create_sky_figure(np.concatenate([table["ra"], skeleton_ra]), height=560)
    if meta:
        figure.update_layout(meta=meta)
    if (
        skeleton is not None
        and skeleton.galaxies is not None
        and len(skeleton.galaxies) > len(table)
    ):
        tracers = subsample_rows(_to_sky_table(skeleton.galaxies), MAX_TRACER_POINTS)
        add_galaxies(figure, tracers, "Traced on", color=GREY, size=2, opacity=0.5)
        figure.data[-1].update(hoverinfo="skip", hovertemplate=None)
    _add_colored_galaxies(figure, subset := subsample_rows(table), color)
    if len(subset) < len(table):
        figure.update_layout(legend_title_text=f"A random {len(subset):,} of {len(table):,}:")
    if skeleton is not None:
        add_web(figure, skeleton)
    return figure


def add_web(figure: go.Figure, skeleton: Skeleton) -> None:
    """Draw filaments, knots and modes over a sky map."""
    ra, dec = to_ra_dec(skeleton.points)
    links = skeleton.links[:: len(skeleton.links) // MAX_PLOTTED_SEGMENTS + 1]
    x, y = wrap_ra_to_axis(figure, ra)[links], dec[links]
    is_within_map = np.abs(x[:, 0] - x[:, 1]) < 180  # the others cross the edge of the map
    endpoints = np.column_stack([x[:, 0], y[:, 0], x[:, 1], y[:, 1]])[is_within_map]
    # A shape, because an SVG trace would lie under WebGL galaxies, and WebGL lines collapse on a
    # reversed axis.
    style = {"line": {"color": VERMILION, "width": 1.8}, "legendgroup": "Filaments"}
    path = "".join("M{:.4f},{:.4f}L{:.4f},{:.4f}".format(*row) for row in endpoints.tolist())
    figure.add_shape(type="path", path=path, opacity=1, **style)
    figure.add_scatter(x=[None], y=[None], name="Filaments", mode="lines", **style)
    isolated = np.setdiff1d(links, links[links[:, 0] != links[:, 1]])
    for name, points, marker in (
        ("Lone points", skeleton.points[isolated], {"color": VERMILION, "size": 3}),
        (
            "Knots",
            skeleton.knots,
            OUTLINED_MARKER | {"color": PURPLE, "size": 9, "symbol": "diamond"},
        ),
        ("Modes", skeleton.modes, OUTLINED_MARKER | {"size": 8, "symbol": "triangle-up"}),
    ):
        if len(points):
            add_galaxies(figure, _to_sky_table(points), name, **marker)
    figure.update_traces(showlegend=False, selector={"name": "Lone points"})


def _add_colored_galaxies(figure: go.Figure, table: pd.DataFrame, color: pd.Series) -> None:
    values = color[table.index].dropna()
    if len(values) < len(table):
        add_galaxies(figure, table.drop(values.index), "No value", color=GREY, symbol="x")
    if len(values):
        size, line_width = (3, 0) if len(values) > 5000 else (6, 0.5)
        marker = {"size": size, "line": {"width": line_width, "color": GREY}}
        marker |= build_color_scale(values.to_numpy(), str(color.name))
        add_galaxies(figure, table.loc[values.index], "Galaxies", opacity=1, **marker)
        figure.data[-1].hovertemplate = "%{text}<br>%{marker.color:.3g}<extra></extra>"


def _to_sky_table(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(("ra", "dec"), to_ra_dec(points), strict=True)))
