"""Knots: the points where three or more filaments meet."""

import numpy as np
from scipy.spatial import KDTree

from features.geometry.groups import compute_group_centres, label_components
from features.geometry.sphere import compute_centroids
from features.geometry.volume import apply_minimum_image
from features.web.kernel import compile_kernel, compute_distance

CHUNK_SIZE = 20_000
RING_RADII = (2 / 3, 4 / 3)  # bandwidths
RING_POINTS = 64  # more than evenly spaced ridges put within the ring


def find_knots(
    ridges: np.ndarray,
    bandwidth: float | np.ndarray,
    period: float | None = None,
    *,
    on_sphere: bool = False,
) -> np.ndarray:
    """Return one ridge point for each junction.

    A point is at a junction if the ridge points 2/3 to 4/3 bandwidths from it form three or more
    clusters, by average linkage cut at one bandwidth. Of a run of them, the middle one is the knot.
    """
    scale, tree = np.broadcast_to(bandwidth, len(ridges)), KDTree(ridges, boxsize=period)
    at_junction = np.zeros(len(ridges), dtype=bool)
    for rows in np.array_split(np.argsort(scale, kind="stable"), len(ridges) // CHUNK_SIZE + 1):
        outer_radius = RING_RADII[1] * scale[rows, None]
        distances, neighbours = tree.query(
            ridges[rows], RING_POINTS, distance_upper_bound=outer_radius.max()
        )
        in_ring = (distances >= RING_RADII[0] * scale[rows, None]) & (distances < outer_radius)
        sources = np.nonzero(in_ring)[0]
        offsets = apply_minimum_image(ridges[neighbours[in_ring]] - ridges[rows[sources]], period)
        counts = _count_clusters(offsets / scale[rows[sources], None], in_ring.sum(axis=1))
        at_junction[rows] = counts >= 3
    if not len(junctions := ridges[at_junction]):
        return junctions
    tree, link_radii = KDTree(junctions, boxsize=period), RING_RADII[0] * scale[at_junction]
    pairs = tree.query_pairs(link_radii.max(), output_type="ndarray")
    distances = np.linalg.norm(
        apply_minimum_image(junctions[pairs[:, 0]] - junctions[pairs[:, 1]], period), axis=1
    )
    labels = label_components(pairs[distances <= link_radii[pairs[:, 0]]], len(junctions))
    centres = (
        compute_centroids(junctions, labels)
        if on_sphere
        else compute_group_centres(junctions, labels, period)
    )
    return junctions[tree.query(centres)[1]]


@compile_kernel
def _count_clusters(points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Cluster runs of points of these lengths by average linkage cut at 1; count the clusters."""
    counts, ends = np.empty(len(lengths), dtype=np.int64), np.cumsum(lengths)
    distances = np.empty((lengths.max(), lengths.max()))
    for row in range(len(lengths)):
        ring = points[ends[row] - lengths[row] : ends[row]]
        count, sizes = len(ring), np.ones(len(ring))
        for i, j in np.ndindex(count, count):
            distances[i, j] = compute_distance(ring[i], ring[j])
        while True:
            min_distance, a, b = 1.0, -1, -1
            for i in range(count):
                for j in range(i + 1, count):
                    if distances[i, j] < min_distance:
                        min_distance, a, b = distances[i, j], i, j
            if a < 0:
                break
            count -= 1  # a absorbs b, and the last cluster moves to index b
            fraction = sizes[b] / (sizes[a] + sizes[b])
            for k in range(count + 1):
                merged = (1 - fraction) * distances[a, k] + fraction * distances[b, k]
                distances[a, k] = distances[k, a] = merged
            for k in range(count):
                distances[b, k] = distances[k, b] = distances[count, k]
            sizes[a] += sizes[b]
            sizes[b] = sizes[count]
        counts[row] = count
    return counts
