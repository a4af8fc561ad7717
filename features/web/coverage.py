"""The region that supplied filaments cover, when the survey behind them is unknown.

Filaments enclose voids of a limited size. A point in an empty ball far larger than those voids
lies beyond the survey's edge, or in a gap of it: this is the complement of an alpha shape.
"""

import numpy as np
from scipy.spatial import KDTree

from features.geometry.sphere import normalize_vectors

MAX_VOID_RATIO = 6.0  # in radii of the typical void
MARGIN = 0.5  # of that radius: a galaxy this near a filament is always covered
PROBE_COUNT = 200
STEP_FRACTION, MAX_STEPS = 0.5, 24  # the ball's centre moves by this fraction of its radius


def is_outside_coverage(
    points: np.ndarray, targets: np.ndarray, distances: np.ndarray, sky: KDTree | None = None
) -> np.ndarray:
    """Mark the targets that lie beyond the region that filaments cover.

    The typical void is the median, over points beside the filaments, of the largest empty ball that
    holds the point. A target is outside if a ball six times that size holds it, unless it is
    within half the typical radius of a filament. Within three radii, it is enough that the
    filaments of other slices surround it.

    Parameters
    ----------
    points : ndarray of shape (m, 3)
        Close together along the filaments.
    targets : ndarray of shape (n, 3)
    distances : ndarray of shape (n,)
        From each target to the filaments, in the unit of the coordinates.
    sky : KDTree, optional
        The filaments of every slice. If given, all coordinates are unit vectors.

    Returns
    -------
    ndarray of shape (n,), boolean
    """
    on_sphere = sky is not None
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    probes = points[:: len(points) // PROBE_COUNT + 1]
    spacing = np.median(tree.query(probes, k=[3])[0]).clip(0, 1e9)
    probes = probes + spacing * np.random.default_rng(0).normal(size=probes.shape)
    void_radius = np.median(_grow_empty_balls(tree, probes, np.inf, on_sphere))
    is_outside = distances > MARGIN * void_radius
    max_radius = MAX_VOID_RATIO * void_radius
    is_outside[is_outside] = (
        _grow_empty_balls(tree, targets[is_outside], max_radius, on_sphere) > max_radius
    )
    if sky is not None:
        is_near = is_outside & (distances < max_radius / 2)
        is_outside[is_near] = (
            _grow_empty_balls(sky, targets[is_near], max_radius, on_sphere) > max_radius
        )
    return is_outside


def is_outside_cone(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Mark the (n, 3) targets beyond the filaments' range of distance, or off their sky."""
    depths, depth = np.linalg.norm(points, axis=1), np.linalg.norm(targets, axis=1)
    sky = KDTree(normalize_vectors(points), balanced_tree=False)
    directions = normalize_vectors(targets)
    off_sky = is_outside_coverage(sky.data, directions, sky.query(directions)[0], sky)
    return off_sky | (depth < depths.min()) | (depth > depths.max())


def _grow_empty_balls(
    tree: KDTree, targets: np.ndarray, max_radius: float, on_sphere: bool
) -> np.ndarray:
    """Grow an empty ball around each target, away from the nearest point; return the radii."""
    targets = normalize_vectors(targets) if on_sphere else targets
    radii, active, centres = np.zeros(len(targets)), np.arange(len(targets)), targets
    for _ in range(MAX_STEPS):
        centres = normalize_vectors(centres) if on_sphere else centres
        radius, nearest = tree.query(centres)
        offset = np.linalg.norm(centres - targets[active], axis=1)
        radii[active] = np.maximum(radii[active], np.where(offset <= radius, radius, 0))
        is_active = (offset < 2 * radius) & (radii[active] <= max_radius)
        centres = (centres + STEP_FRACTION * (centres - tree.data[nearest]))[is_active]
        active = active[is_active]
    return radii
