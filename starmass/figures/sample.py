"""The sample within its catalogue: on the sky, and in any two columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from starmass.catalog.schema import Column
from starmass.figures.sky import create_sky_figure, split_by_mass, wrap_ra_to_axis
from starmass.figures.theme import GREY, VERMILION, create_figure, escape_plotly_text
from starmass.pipeline.sample import Sample

MAX_INCLUDED_POINTS, MAX_EXCLUDED_POINTS = 2500, 1200
HEIGHT = 400
LASSO_LINE = {"color": VERMILION, "width": 2, "dash": "dash"}


class DisplaySubset(NamedTuple):
    """The galaxies to plot: all of them, or a seeded random subset of a large catalogue."""

    included: pd.DataFrame
    excluded: pd.DataFrame


def select_display_subset(sample: Sample) -> DisplaySubset:
    table = sample.catalog.table
    in_sample = np.zeros(len(table), dtype=bool)
    in_sample[sample.rows] = True
    order = np.random.default_rng(0).permutation(len(table))
    is_included = in_sample[order]
    return DisplaySubset(
        table.iloc[order[is_included][:MAX_INCLUDED_POINTS]],
        table.iloc[order[~is_included][:MAX_EXCLUDED_POINTS]],
    )


def plot_selection_map(
    sample: Sample, subset: DisplaySubset, lasso: tuple[tuple[float, float], ...]
) -> go.Figure:
    """Draw the selection on the sky, with the lasso's outline."""
    figure = create_sky_figure(sample.catalog.table["ra"], HEIGHT)
    wrapped = (table.assign(ra=wrap_ra_to_axis(figure, table["ra"])) for table in subset)
    _add_galaxies(figure, DisplaySubset(*wrapped), "ra", "dec")
    if lasso:
        ra, dec = np.array([*lasso, lasso[0]], dtype=float).T
        ra_center = (ra.min() + ra.max()) / 2
        ra += wrap_ra_to_axis(figure, ra_center) - ra_center
        path = "M" + "L".join(f"{x},{y}" for x, y in zip(ra, dec, strict=True))
        figure.add_shape(type="path", path=path, line=LASSO_LINE)
    return figure.update_layout(dragmode="lasso")


def plot_selection_scatter(
    subset: DisplaySubset, x: Column, y: Column, direction: str
) -> go.Figure:
    """Draw the selection in two columns. A drag selects along "h", "v" or "any" axis."""
    figure = create_figure(format_column_axis_title(x), format_column_axis_title(y), HEIGHT)
    _add_galaxies(figure, subset, x.name, y.name)
    return figure.update_layout(
        dragmode="select", selectdirection=direction, legend_itemsizing="constant"
    )


def format_column_axis_title(column: Column) -> str:
    """Return an axis title for any column, which says so where the unit is not known."""
    return escape_plotly_text(column.title) + (
        "" if column.unit or column.role else " (the catalogue's units)"
    )


def _add_galaxies(figure: go.Figure, subset: DisplaySubset, x: str, y: str) -> None:
    figure.update_layout(legend={"y": 0, "yref": "container", "yanchor": "bottom"}, margin_b=80)
    for name, table, marker in (
        ("Cut away", subset.excluded, {"color": GREY, "opacity": 0.5}),
        *split_by_mass(subset.included),
    ):
        hover = {
            "text": np.array([*map(escape_plotly_text, table["id"])]),
            "hovertemplate": "%{text}<extra></extra>",
        }
        points = {"x": table[x].to_numpy(), "y": table[y].to_numpy(), "mode": "markers"}
        figure.add_scatter(
            **points, **hover, marker={"size": 4, "opacity": 0.8} | marker, name=name
        )
