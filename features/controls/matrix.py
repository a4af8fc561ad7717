"""The scale of distance, and what a slope on distance holds fixed."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from features.geometry.sphere import to_unit_vectors
from features.splines import compute_spline_basis

FILAMENT_COLUMN = "dist_filament"
DISTANCE_COLUMNS = (FILAMENT_COLUMN, "dist_knot", "dist_mode")
INSTRUMENT_COLUMN = "instrument"  # 0 or 1
FLOOR_FRACTION = 0.1  # of the median distance
MAX_SLICE_MODULUS_SPAN = 0.075  # mag of distance modulus: 0.03 dex of mass at the same flux
DECELERATION = -0.55  # q₀
MIN_REDSHIFT = 1e-4
MIN_GALAXIES_PER_PATCH = 50
MAX_INNER_KNOTS, GALAXIES_PER_KNOT = 6, 150
MIN_SPLINE_GALAXIES = 50


def compute_distance_floor(distance: ArrayLike, weights: np.ndarray | None = None) -> float:
    """Return a tenth of the median positive distance, which is added before taking a logarithm.

    Filaments are not located more finely than that, and without it the galaxies that happen to lie
    on one would steer the slope. `weights` (n,) weight the median.
    """
    values = np.asarray(distance, dtype=float)
    if weights is not None and weights[values > 0].any():
        positive_weights = weights[values > 0]
        median = np.quantile(
            values[values > 0], 0.5, weights=positive_weights, method="inverted_cdf"
        )
        return FLOOR_FRACTION * float(median)
    return FLOOR_FRACTION * float(np.median(values[values > 0])) if (values > 0).any() else 1.0


def to_log_distance(distance: ArrayLike, floor: float | None = None) -> np.ndarray:
    """Return log10(distance + floor); by default the floor is that of these distances."""
    return np.log10(np.asarray(distance, dtype=float) + (floor or compute_distance_floor(distance)))


def get_scaled_column(table: pd.DataFrame, column: str, scale: str) -> np.ndarray:
    """Return a column's values (n,): for a distance on the "log" scale, `to_log_distance`."""
    values = table[column].to_numpy(dtype=float)
    return to_log_distance(values) if scale == "log" and column in DISTANCE_COLUMNS else values


def compute_distance_modulus(redshift: ArrayLike) -> np.ndarray:
    """Return the distance modulus less a constant, to second order in the redshift."""
    z = np.maximum(np.asarray(redshift, dtype=float), MIN_REDSHIFT)
    return 5 * np.log10(z * (1 + (1 - DECELERATION) / 2 * z))


def has_redshift_depth(table: pd.DataFrame) -> bool:
    """Return whether the galaxies span more than a thin slice, 0.075 mag of distance modulus."""
    if "redshift" not in table:
        return False
    near, far = compute_distance_modulus([table["redshift"].min(), table["redshift"].max()])
    return bool(far - near > MAX_SLICE_MODULUS_SPAN)


def has_positions(table: pd.DataFrame) -> bool:
    return "ra" in table and "dec" in table


def select_control_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that a slope holds fixed.

    They are the sky position, the distances to knots and modes and, beyond a thin slice, the
    redshift: far away, a flux-limited survey sees heavier galaxies and fewer filaments. So is the
    instrument, if the masses come from two.
    """
    sky = ["ra", "dec"] if has_positions(table) else []
    columns = sky + [name for name in DISTANCE_COLUMNS[1:] if name in table]
    has_instruments = INSTRUMENT_COLUMN in table and table[INSTRUMENT_COLUMN].nunique() > 1
    return (
        columns + ["redshift"] * has_redshift_depth(table) + [INSTRUMENT_COLUMN] * has_instruments
    )


def build_control_matrix(
    table: pd.DataFrame, columns: Collection[str], scale: str, patches: np.ndarray | None = None
) -> np.ndarray:
    """Return the controls (n, c) that hold these columns fixed.

    The sky position is a unit vector, and a distance is on `scale`. Any other column is a cubic
    spline, the redshift one in distance modulus. Missing values get an indicator per column.

    Each of the sky's `patches` (n,) gets an intercept if they average over 50 galaxies. Galaxies
    are then compared within a patch, so a structure that spans several is not counted repeatedly.
    """
    sky = {"ra", "dec"}
    blocks = [to_unit_vectors(table["ra"], table["dec"])] if sky <= set(columns) else []
    if blocks and patches is not None and len(table) > MIN_GALAXIES_PER_PATCH * (patches.max() + 1):
        blocks.append(patches[:, None] == np.arange(1, patches.max() + 1))
    for name in (name for name in columns if name not in sky):
        values = get_scaled_column(table, name, scale)
        values = compute_distance_modulus(values) if name == "redshift" else values
        blocks.append(
            values[:, None]
            if name in (*DISTANCE_COLUMNS, INSTRUMENT_COLUMN)
            else _build_spline_block(values)
        )
    indicators = [
        is_missing for block in blocks if (is_missing := np.isnan(block).any(axis=1)).any()
    ]
    return np.nan_to_num(
        np.column_stack([np.empty((len(table), 0)), *blocks, *indicators]), copy=False
    )


def compute_partial_residual(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Return the least-squares residual of `values` (n,) on an intercept and `controls` (n, c)."""
    design = np.column_stack([np.ones(len(values)), controls])
    return values - design @ np.linalg.lstsq(design, values)[0]


def _build_spline_block(values: np.ndarray) -> np.ndarray:
    """Return a cubic B-spline basis with an inner knot for every 150 galaxies, and 6 at most."""
    is_present = ~np.isnan(values)
    if is_present.sum() < MIN_SPLINE_GALAXIES or np.ptp(values[is_present]) == 0:
        return values[:, None]
    count = min(MAX_INNER_KNOTS, is_present.sum() // GALAXIES_PER_KNOT)
    knots = np.unique(np.quantile(values[is_present], np.linspace(0, 1, count + 2)))
    return compute_spline_basis(values, tuple(knots))
