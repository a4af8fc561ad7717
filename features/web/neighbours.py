"""Grouping and thinning points by how near they lie to each other."""

import numpy as np
from scipy.spatial import KDTree

from features.geometry.groups import label_components
from features.web.kernel import compile_kernel, compute_distance


def label_linked_points(points: np.ndarray, radius: float) -> np.ndarray:
    """Label the groups that steps no longer than `radius` connect."""
    return label_components(KDTree(points).query_pairs(radius, output_type="ndarray"), len(points))


def compute_thinning_mask(points: np.ndarray, radius: float | np.ndarray) -> np.ndarray:
    """Mark each point that has no earlier marked point within its `radius`.

    Where radii differ, each octave of them is thinned separately, to keep the search short.
    """
    radii, is_kept = np.broadcast_to(radius, len(points)), np.empty(len(points), dtype=bool)
    octaves = np.floor(np.log2(radii / radii.min(initial=np.inf)))
    for octave in np.unique(octaves):
        rows = np.flatnonzero(octaves == octave)
        tree = KDTree(points[rows], balanced_tree=False)
        pairs = tree.query_pairs(radii[rows].max(), output_type="ndarray")
        is_kept[rows] = _thin_greedily(tree.data, radii[rows], pairs[np.argsort(pairs[:, 0])])
    return is_kept


@compile_kernel
def _thin_greedily(points: np.ndarray, radii: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    is_kept = np.ones(len(points), dtype=np.bool_)
    for earlier, later in pairs:
        if is_kept[earlier] and compute_distance(points[earlier], points[later]) <= radii[later]:
            is_kept[later] = False
    return is_kept
