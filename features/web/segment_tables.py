"""The user's own filaments, from a table with both ends of a segment in each row."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from features.errors import FeatureError
from features.geometry.redshift import MAX_REDSHIFT, Cosmology
from features.web.cosmic_web import CosmicWeb
from features.web.frames import convert_spherical
from features.web.segment_web import build_segment_web
from features.web.table_redshifts import parse_numeric_column

END_LABELS = ("u v", "0 1", "1 2", "a b", "i f", "start end", "begin end", "from to", "p1 p2")
# Three axes come before two. Digits are DisPerSE's U0 to V2, which state no coordinate system.
AXIS_NAMES = (
    *(f"ra dec {depth}" for depth in ("redshift", "z", "dist", "distance", "d", "r")),
    "x y z",
    "0 1 2",
    "ra dec",
    "0 1",
)
IGNORED_NAME_PARTS = re.compile(r"[^a-z0-9]|pos|[km]pc.*|deg")


def read_segment_table(
    table: pd.DataFrame,
    slice_width: float,
    geometry: str,
    cosmology: Cosmology,
    period: float | None,
) -> CosmicWeb | None:
    """Return the web of a table of segments, or None if its columns name no two ends."""
    if not (match := _find_segment_columns(table)):
        return None
    axes, names = match
    values = np.column_stack([parse_numeric_column(table[name]) for name in names])
    is_complete = np.isfinite(values).all(axis=1)
    if not is_complete.any():
        raise FeatureError(f"No row of the table of segments has all of {', '.join(names)}.")
    starts, ends = np.hsplit(values[is_complete], 2)
    is_angular = None if axes[0] == "0" else axes[0] == "ra"
    if is_angular and axes[-1] not in ("redshift", "z", "dec"):
        starts, ends, is_angular = convert_spherical(starts), convert_spherical(ends), False
    elif is_angular and len(axes) == 3 and (largest := starts[:, 2].max()) >= MAX_REDSHIFT:
        raise FeatureError(f"Column {names[2]} must be a redshift, but it reaches {largest:g}.")
    parts = starts, ends, starts[:0], starts[:0]
    web = build_segment_web(parts, slice_width, geometry, cosmology, period, is_angular)
    note = f"{(~is_complete).sum():,} segments with a missing value were left out."
    return replace(web, notes=() if is_complete.all() else (note,))


def _find_segment_columns(table: pd.DataFrame) -> tuple[list[str], list[str]] | None:
    """Return the axes, and the columns of the start followed by those of the end."""
    by_key = {IGNORED_NAME_PARTS.sub("", str(name).lower()): name for name in table.columns}
    for axes, labels, pattern in product(AXIS_NAMES, END_LABELS, ("{0}{1}", "{1}{0}")):
        keys = [pattern.format(*pair) for pair in product(labels.split(), axes.split())]
        if len(set(keys) & by_key.keys()) == len(keys):
            if axes == "ra dec" and any(map(_is_depth_name, by_key)):
                raise FeatureError(
                    "In a table of segments on the sky, each end needs its own depth: name the "
                    "columns as in ra1, dec1, z1, ra2, dec2, z2, or dist1 and dist2 for Mpc."
                )
            return axes.split(), [by_key[key] for key in keys]
    return None


def _is_depth_name(key: str) -> bool:
    return bool(re.search(r"^c?z|z$|redshift|dist|slice|vel", key))
