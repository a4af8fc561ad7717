"""A group finder that keeps haloes whole: friends-of-friends, then a merge of the fragments."""

from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from features.geometry.groups import compute_group_centres, find_groups
from features.geometry.sphere import normalize_vectors
from features.geometry.volume import (
    SurveyVolume,
    Volume,
    apply_minimum_image,
    compute_mean_separation,
)

RADIUS_FACTOR = 0.12  # mean separations, for a group of two
MAX_RADIUS = 3.0  # Mpc
LINE_OF_SIGHT_RATIO = 9.0
MERGE_PASSES = 3
MAX_MEAN_OFFSET = 4.0  # Mpc; the widest groups of ECO, GAMA and N-body surveys have 1 to 2


def find_haloes(positions: np.ndarray, volume: Volume) -> np.ndarray:
    """Label each of the (n, 3) positions with its group, from 0.

    Friends-of-friends splits the outskirts from a rich halo. So, richest first, a group of N
    members absorbs the poorer groups whose centres lie within 0.12 (N − 1)^⅓ mean separations (at
    most 3 Mpc) of its own. In a survey that sphere is stretched 9-fold along the line of sight.
    The merge runs three times, since it raises N. A friends-of-friends group that has percolated
    along a filament is no halo, so its members start as single galaxies.
    """
    labels = _split_percolated_groups(positions, find_groups(positions, volume), volume)
    for _ in range(MERGE_PASSES):
        centres = compute_group_centres(positions, labels, volume.period)
        parents = list(range(len(centres)))
        for host, guest in _find_merge_pairs(centres, np.bincount(labels), volume).tolist():
            if parents[host] == host and parents[guest] == guest:
                parents[guest] = host
        labels = np.unique(parents, return_inverse=True)[1][labels]
    return labels


def compute_halo_radii(centres: np.ndarray, sizes: np.ndarray, volume: Volume) -> np.ndarray:
    """Return the radius in Mpc, across the line of sight, within which a group absorbs others."""
    radii = RADIUS_FACTOR * np.cbrt(sizes - 1) * compute_mean_separation(volume, centres)
    return np.minimum(radii, MAX_RADIUS)


def _split_percolated_groups(
    positions: np.ndarray, labels: np.ndarray, volume: Volume
) -> np.ndarray:
    """Label each member singly where a group's mean offset from its centre exceeds 4 Mpc.

    In a survey, offsets along the line of sight are divided by `LINE_OF_SIGHT_RATIO`.
    """
    centres = compute_group_centres(positions, labels, volume.period)[labels]
    offsets = apply_minimum_image(positions - centres, volume.period)
    if isinstance(volume, SurveyVolume):
        directions = normalize_vectors(centres)
        along = np.vecdot(offsets, directions)[:, None] * directions
        offsets -= along * (1 - 1 / LINE_OF_SIGHT_RATIO)
    mean_offsets = np.bincount(labels, np.linalg.norm(offsets, axis=1)) / np.bincount(labels)
    if not (is_split := mean_offsets[labels] > MAX_MEAN_OFFSET).any():
        return labels
    single_labels = len(mean_offsets) + np.arange(len(labels))
    return np.unique(np.where(is_split, single_labels, labels), return_inverse=True)[1]


def _find_merge_pairs(centres: np.ndarray, sizes: np.ndarray, volume: Volume) -> np.ndarray:
    """Return the (m, 2) pairs of a group and a poorer one in its ellipsoid, richest host first."""
    order = np.argsort(-sizes, kind="stable")
    hosts = order[sizes[order] > 1]
    radii = compute_halo_radii(centres[hosts], sizes[hosts], volume)
    points, distances = centres, np.linalg.norm(centres, axis=1)
    search_radii = radii
    if isinstance(volume, SurveyVolume):
        points, search_radii = normalize_vectors(centres), radii / distances[hosts]
    tree = KDTree(points, boxsize=volume.period, balanced_tree=False, compact_nodes=False)
    candidates = tree.query_ball_point(points[hosts], search_radii, return_sorted=False)
    index = np.repeat(np.arange(len(hosts)), [len(each) for each in candidates])
    host, guest = hosts[index], np.fromiter(chain.from_iterable(candidates), int)
    rank = np.argsort(order)
    is_merged = rank[guest] > rank[host]
    if isinstance(volume, SurveyVolume):
        across = np.linalg.norm(points[host] - points[guest], axis=1) / search_radii[index]
        along = (distances[host] - distances[guest]) / (LINE_OF_SIGHT_RATIO * radii[index])
        is_merged &= np.hypot(across, along) < 1
    return np.column_stack([host, guest])[is_merged]
