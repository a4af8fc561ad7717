"""A cosmic web from supplied segments, in any of the usual coordinates."""

from collections.abc import Iterator

import numpy as np

from features.errors import FeatureError
from features.geometry.redshift import MAX_REDSHIFT, Cosmology
from features.geometry.sphere import is_on_unit_sphere, normalize_vectors, to_validated_unit_vectors
from features.geometry.volume import to_comoving_positions, wrap_positions
from features.web.cosmic_web import CosmicWeb
from features.web.geometry import check_geometry
from features.web.segments import subdivide_segments
from features.web.skeleton import Skeleton
from features.web.sliced_web import SlicedWeb
from features.web.slices import iter_redshift_slices
from features.web.spatial_web import SpatialWeb

PIECES_PER_SLICE = 4
MAX_PIECES = 10_000_000

# The starts and ends of segments, the bifurcations and the maxima, in the file's coordinates.
Parts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def build_segment_web(
    parts: Parts,
    slice_width: float,
    geometry: str,
    cosmology: Cosmology,
    period: float | None,
    is_angular: bool | None = None,
) -> CosmicWeb:
    """Build a web as `from_disperse` describes.

    `is_angular` states whether the coordinates are RA, Dec and any redshift; None infers it.
    """
    coordinates = np.concatenate(parts)
    limits = np.array([360, 90, MAX_REDSHIFT])[: coordinates.shape[1]]
    if is_angular is None:
        is_angular = not _is_cartesian(*parts[:2])
    is_angular = is_angular and bool((np.abs(coordinates) <= limits).all())
    if (is_2d := coordinates.shape[1] == 2) or is_on_unit_sphere(coordinates):
        if is_2d and not is_angular:
            raise FeatureError("A 2-D skeleton's coordinates must be RA and Dec in degrees.")
        check_geometry(geometry, has_depth=False)
        skeleton = Skeleton(
            *_merge_endpoints(*map(_to_directions if is_2d else normalize_vectors, parts))
        )
        return SlicedWeb((skeleton,), cosmology=cosmology)
    if check_geometry(geometry, has_depth=True) == "slices":
        if not is_angular:
            raise FeatureError("A skeleton in x, y and z cannot be sliced: use the 3d geometry.")
        return SlicedWeb(tuple(_iter_slices(parts, slice_width)), cosmology=cosmology)
    if is_angular:  # guard points may lie behind the observer
        positions = (
            to_comoving_positions(p[:, 0], p[:, 1], p[:, 2].clip(1e-9), cosmology) for p in parts
        )
        return SpatialWeb(*_merge_endpoints(*positions), cosmology=cosmology)
    positions = (wrap_positions(part, period) for part in parts)
    return SpatialWeb(
        *_merge_endpoints(*positions), on_sky=False, period=period, cosmology=cosmology
    )


def _is_cartesian(starts: np.ndarray, ends: np.ndarray) -> bool:
    """Return whether the third axis is a length: steps in redshift are far smaller than degrees."""
    steps = np.abs(ends - starts).mean(axis=0)
    return len(steps) == 3 and bool(steps[2] > 0.5 * steps[:2].mean())


def _to_directions(coordinates: np.ndarray) -> np.ndarray:
    return to_validated_unit_vectors(coordinates[:, 0], coordinates[:, 1])


def _iter_slices(parts: Parts, width: float) -> Iterator[Skeleton]:
    """Yield a skeleton for each redshift slice, with the segments that lie within it."""
    starts, ends, knots, modes = (
        np.column_stack([_to_directions(part), part[:, 2]]) for part in parts
    )
    pieces = PIECES_PER_SLICE * np.abs(ends[:, 3] - starts[:, 3]) / width
    if pieces.sum() > MAX_PIECES:
        raise FeatureError(f"The skeleton is too large for slices of {width:g}; use thicker ones.")
    starts, ends, _ = subdivide_segments(starts, ends, pieces)
    for low, high, rows in iter_redshift_slices((starts[:, 3] + ends[:, 3]) / 2, width):
        inside = (part[(part[:, 3] >= low) & (part[:, 3] < high)] for part in (knots, modes))
        vectors = [normalize_vectors(part[:, :3]) for part in (starts[rows], ends[rows], *inside)]
        yield Skeleton(*_merge_endpoints(*vectors), z_low=low, z_high=high)


def _merge_endpoints(*parts: np.ndarray) -> Parts:
    """Return the distinct points, the links between them, the knots and the modes."""
    starts, ends, knots, modes = parts
    points, indices = np.unique(np.concatenate([starts, ends]), axis=0, return_inverse=True)
    return points, np.unique(np.sort(indices.reshape(2, -1).T), axis=0), knots, modes
