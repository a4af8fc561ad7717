"""Friends-of-friends groups of galaxies, and the compression of their fingers of god."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from features.geometry.sphere import normalize_vectors
from features.geometry.volume import (
    SurveyVolume,
    Volume,
    apply_minimum_image,
    compute_mean_separation,
    wrap_positions,
)

TRANSVERSE_LINK, RADIAL_LINK, ISOTROPIC_LINK = 0.1, 1.8, 0.2  # in mean separations
MAX_TRANSVERSE_MPC, MAX_RADIAL_MPC = 1.0, 12.0  # no halo is larger, however sparse the survey


def find_groups(positions: np.ndarray, volume: Volume) -> np.ndarray:
    """Label each of the (n, 3) positions with its friends-of-friends group, from 0.

    In a survey, friends lie within 0.1 local mean separations (at most 1 Mpc) across the line of
    sight and 1.8 (at most 12 Mpc) along it. In a box they lie within 0.2 in any direction.
    """
    if isinstance(volume, SurveyVolume):
        linked_pairs = [np.empty((0, 2), dtype=int)]
        for rows, scaled, _ in _iter_shells(positions, volume):
            pairs = KDTree(scaled, balanced_tree=False).query_pairs(2**0.5, output_type="ndarray")
            first, second = positions[rows[pairs].T]
            linked_pairs.append(rows[pairs][_are_friends(first, second, volume)])
        return label_components(np.concatenate(linked_pairs), len(positions))
    length = ISOTROPIC_LINK * compute_mean_separation(volume, positions[:1])[0]
    tree = KDTree(positions, boxsize=volume.period, balanced_tree=False)
    return label_components(tree.query_pairs(length, output_type="ndarray"), len(positions))


def label_components(pairs: np.ndarray, count: int) -> np.ndarray:
    """Label the connected components of a graph of `count` vertices with (m, 2) edges."""
    graph = coo_array((np.ones(len(pairs), dtype=bool), pairs.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def compute_group_centres(
    positions: np.ndarray, groups: np.ndarray, period: float | None
) -> np.ndarray:
    """Return the mean position of each group."""
    member = np.empty((groups.max() + 1, 3))
    member[groups] = positions
    offsets = apply_minimum_image(positions - member[groups], period)
    sums = np.column_stack([np.bincount(groups, axis) for axis in offsets.T])
    return wrap_positions(member + sums / np.bincount(groups)[:, None], period)


def compress_groups(positions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Move each group's members along the line of sight to their mean distance."""
    distance = np.linalg.norm(positions, axis=1)
    mean = np.bincount(groups, distance) / np.bincount(groups)
    return positions * (mean[groups] / distance)[:, None]


def find_nearest_friend(targets: np.ndarray, positions: np.ndarray, volume: Volume) -> np.ndarray:
    """Return the row of `positions` that is each target's nearest friend, or −1."""
    if not isinstance(volume, SurveyVolume):
        length = ISOTROPIC_LINK * compute_mean_separation(volume, positions[:1])[0]
        tree = KDTree(positions, boxsize=volume.period, balanced_tree=False)
        distances, nearest = tree.query(targets, distance_upper_bound=length)
        return np.where(np.isfinite(distances), nearest, -1)
    friend, count = np.full(len(targets), -1), len(positions)
    combined = np.concatenate([positions, targets])
    for rows, scaled, in_shell in _iter_shells(combined, volume):
        is_source, is_query = rows < count, (rows >= count) & in_shell
        tree = KDTree(scaled[is_source], balanced_tree=False)
        distances, nearest = tree.query(scaled[is_query], distance_upper_bound=2**0.5)
        is_near = np.isfinite(distances)
        first, second = rows[is_query][is_near], rows[is_source][nearest[is_near]]
        linked = _are_friends(combined[first], combined[second], volume)
        friend[first[linked] - count] = second[linked]
    return friend


def _compute_linking_lengths(
    distance: np.ndarray, survey: SurveyVolume
) -> tuple[np.ndarray, np.ndarray]:
    """Return the linking angle in radians, and the length along the line of sight in Mpc."""
    separation = survey.interpolate_density(distance) ** (-1 / 3)
    across = np.minimum(TRANSVERSE_LINK * separation, MAX_TRANSVERSE_MPC)
    return across / distance, np.minimum(RADIAL_LINK * separation, MAX_RADIAL_MPC)


def _are_friends(first: np.ndarray, second: np.ndarray, survey: SurveyVolume) -> np.ndarray:
    a, b = np.sqrt(np.vecdot(first, first)), np.sqrt(np.vecdot(second, second))
    angle, length = _compute_linking_lengths((a + b) / 2, survey)
    chords = first / a[:, None] - second / b[:, None]
    return (np.abs(a - b) <= length) & (np.vecdot(chords, chords) <= angle**2)


def _iter_shells(positions: np.ndarray, survey: SurveyVolume) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield overlapping shells of distance, in each of which the linking lengths vary little.

    Each item has the rows, their direction and distance (m, 4) in units of the shell's maximum
    linking lengths, and a mask that is False for rows in the overlap.
    """
    distance = np.linalg.norm(positions, axis=1)
    shell = np.floor(np.log(distance + MAX_RADIAL_MPC) / np.log(1.4))
    for index in np.unique(shell):
        low, high = distance[shell == index].min(), distance[shell == index].max()
        overlap = _compute_linking_lengths(np.array([low, high]), survey)[1].max() * 1.1
        rows = np.flatnonzero((distance >= low - overlap) & (distance <= high + overlap))
        grid = np.linspace(max(low - overlap / 2, low / 2), high + overlap / 2)
        angle, length = (lengths.max() for lengths in _compute_linking_lengths(grid, survey))
        scaled = np.column_stack(
            [normalize_vectors(positions[rows]) / angle, distance[rows] / length]
        )
        yield rows, scaled, shell[rows] == index
