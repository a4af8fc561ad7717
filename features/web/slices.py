"""Thin slices of redshift."""

from collections.abc import Iterator

import numpy as np

from features.errors import FeatureError
from features.geometry.redshift import MAX_REDSHIFT

SLICE_WIDTH = 0.005

RedshiftSlice = tuple[float, float, np.ndarray]


def iter_redshift_slices(
    redshift: np.ndarray, width: float, offset: float = 0.0
) -> Iterator[RedshiftSlice]:
    """Yield z_low, z_high and the rows of each occupied slice.

    Edges are multiples of `width`, shifted up by `offset` widths. Less than half a slice at
    either end of the range joins its neighbour.
    """
    if not 1e-4 <= width <= MAX_REDSHIFT:
        raise FeatureError(f"The slice width must be 0.0001 to {MAX_REDSHIFT}, not {width:g}.")
    if not 0 <= offset < 1:
        raise FeatureError(f"The slice offset must be at least 0 and under 1, not {offset:g}.")
    position = np.round(redshift / width - offset, 9)  # 0.465 / 0.005 must be 93
    bottom, top = np.floor(position.min()), np.floor(position.max())
    first = min(np.floor(position.min() + 0.5), top)
    last = max(np.floor(position.max() - 0.5), first)
    indices = np.floor(position).clip(first, last)
    order = np.argsort(indices, kind="stable")
    occupied, starts = np.unique(indices[order], return_index=True)
    for index, rows in zip(occupied, np.split(order, starts[1:]), strict=True):
        low, high = bottom if index == first else index, top if index == last else index
        z_low, z_high = (round(float((edge + offset) * width), 12) for edge in (low, high + 1))
        yield z_low, z_high, rows
