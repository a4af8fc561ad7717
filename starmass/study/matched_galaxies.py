"""Galaxies matched to a what-if's galaxy, and the fitted mean along the changed property."""

from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import InferenceError
from features.design.counterfactual import GalaxyProperty, PropertyModel, fit_property_model
from starmass.estimation.mass_model import get_mass_model
from starmass.estimation.queries import Galaxy, build_galaxy_query
from starmass.figures import theme
from starmass.pipeline.fit import Study, cache_per_study
from starmass.result import Result

MATCH_COUNT, CURVE_POINT_COUNT, BIN_SIZE = 200, 7, 33


@cache_per_study
def get_galaxy_properties(study: Study) -> PropertyModel:
    """Return the properties of the sample's galaxies that can be changed."""
    return fit_property_model(study.table, study.features.spec)


def compute_matched_galaxies(
    study: Study, galaxy: Galaxy, changes: dict[str, float]
) -> tuple[dict, dict]:
    """Return the tables and numbers along the largest change, relative to the sample's range.

    The 200 matches are the measured galaxies nearest in the other main properties. Their
    `adjusted` mass is corrected by the pilot fit for their remaining differences, and by the
    debiasing correction at the galaxy itself. So they test the curve's shape, not its level.
    """
    row, properties = dict(galaxy.row.iloc[0]), get_galaxy_properties(study).by_name.values()
    usable = [
        p
        for p in properties
        if np.isfinite(p.compute_value(row)) and np.ptp(p.percentile_range) > 0
    ]
    if not usable:
        return {}, {}
    varied = max(
        usable,
        key=lambda p: (abs(changes.get(p.name, 0)) / np.ptp(p.percentile_range), p.unit == "mag"),
    )
    try:
        tables = _build_tables(study, galaxy.id, varied.name)
    except InferenceError:  # the difference has a note on the same error
        return {}, {}
    title = (
        f"{varied.label} (mag)" if varied.unit == "mag" else study.catalog.schema[varied.name].title
    )
    value = varied.compute_value(row)
    changed = value + varied.sign * changes.get(varied.name, 0.0)
    return tables, {"along": title, "original_value": value, "changed_value": changed}


@cache_per_study
def _build_tables(study: Study, galaxy_id: str, name: str) -> dict[str, pd.DataFrame]:
    galaxy = build_galaxy_query(study.replace_settings(galaxy=galaxy_id))
    properties = get_galaxy_properties(study)
    varied, row, fit = properties.by_name[name], dict(galaxy.row.iloc[0]), study.fit
    original, values = varied.compute_value(row), _compute_values(varied, study.table)
    low, high = varied.percentile_range
    grid = np.linspace(min(low, original), max(high, original), CURVE_POINT_COUNT)
    grid = np.union1d(grid, np.nanquantile(values, np.linspace(0.05, 0.95, CURVE_POINT_COUNT)))
    grid_rows = [
        properties.apply_changes(row, {name: varied.sign * (value - original)}) for value in grid
    ]
    X = study.features.transform(galaxies := pd.DataFrame(grid_rows))
    own_rows = np.full(len(X), galaxy.sample_index)
    means = get_mass_model(study).estimate_means(fit, galaxies, own_rows, study.settings.level)
    if np.isnan(means.estimate).any():
        raise InferenceError("The galaxy has no mean mass.")

    distance = np.zeros(len(values))
    for other in properties.by_name.values():
        if other.is_main and other is not varied and (span := np.ptp(other.percentile_range)) > 0:
            offset = (_compute_values(other, study.table) - other.compute_value(row)) / span
            distance += np.nan_to_num(offset**2, nan=1.0)
    candidates = np.flatnonzero(~np.isnan(study.y) & (values >= grid[0]) & (values <= grid[-1]))
    candidates = candidates[candidates != galaxy.sample_index]
    rows = candidates[np.argsort(distance[candidates], kind="stable")[:MATCH_COUNT]]
    matches, pilot = study.table.iloc[rows], study.fit_without_row(galaxy.sample_index).pilot_at
    offsets = pilot(study.features.transform(matches)) - np.interp(values[rows], grid, pilot(X))
    nearest = min(values[rows], key=lambda value: abs(value - original), default=original)
    offsets -= np.interp(nearest, grid, means.estimate - pilot(X))  # to the debiased level
    masses = study.y[rows]
    columns = {"value": values[rows], "log_mass": masses, "adjusted": masses - offsets}
    return {
        "look_alikes": pd.DataFrame({"id": matches["id"].array, **columns}),
        "curve": means.to_frame().assign(value=grid),
    }


def _compute_values(prop: GalaxyProperty, table: pd.DataFrame) -> np.ndarray:
    return prop.quantity({name: table[name].to_numpy(float) for name in prop.quantity.sources})


def plot_matched_galaxies(result: Result) -> Figure:
    """Draw the matched galaxies and their binned means under the fitted curve."""
    curve, matches = result.curve, result.look_alikes.sort_values("value")
    figure = theme.create_figure(theme.escape_plotly_text(result.along), theme.MASS_AXIS_TITLE)
    marker_style: dict[str, Any] = {"mode": "markers", "marker_size": 5, "marker_opacity": 0.55}
    theme.add_line(
        figure, matches["value"], matches["adjusted"], "Look-alikes", theme.GREY, **marker_style
    )
    theme.add_band(figure, curve["value"], curve["lower"], curve["upper"])
    theme.add_line(
        figure, curve["value"], curve["estimate"], "Fitted mean", theme.BLUE, mode="lines"
    )
    count = len(matches)
    bins = matches.groupby(np.arange(count) * max(count // BIN_SIZE, 1) // max(count, 1))
    x, y, error = bins["value"].median(), bins["adjusted"].mean(), bins["adjusted"].sem()
    bars = theme.build_error_bars(y, y - error, y + error, theme.ORANGE)
    theme.add_line(figure, x, y, "Look-alikes, binned", theme.ORANGE, mode="markers", error_y=bars)
    y_range = [min(curve["lower"].min(), matches["adjusted"].quantile(0.02))]
    y_range.append(max(curve["upper"].max(), matches["adjusted"].quantile(0.99)))
    marks = {"Original": (result.original_value, "dash")}
    if result.changed_value != result.original_value:
        marks["Changed"] = result.changed_value, "dot"
    for name, (value, dash) in marks.items():
        line = {"mode": "lines", "line_dash": dash, "line_width": 2}
        theme.add_line(figure, [value, value], y_range, name, theme.GREEN, **line)
    return figure.update_yaxes(range=y_range)
