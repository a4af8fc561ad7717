"""Filaments as straight segments between points: linking, labelling and distances."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from features.geometry.groups import label_components
from features.geometry.sphere import normalize_vectors
from features.geometry.volume import apply_minimum_image, wrap_positions

CANDIDATE_COUNT = 6  # the short segments, nearest by their midpoints, that are measured exactly
MIN_TURN_COSINE = 0.5  # the cosine of the turn that a filament may take through a junction


def link_points(
    points: np.ndarray,
    max_length: float | np.ndarray | None = None,
    period: float | None = None,
    max_default_length: float = np.inf,
) -> np.ndarray:
    """Join each point to its nearest neighbour, and to the nearest one on the other side.

    No link is longer than `max_length`. By default that is five times the median spacing and at
    most `max_default_length`, so separate filaments stay separate. A lone point joins itself.
    """
    indices = np.arange(len(points))
    distances, neighbours = KDTree(points, boxsize=period).query(points, k=range(2, 14))
    offsets = points[np.minimum(neighbours, len(points) - 1)] - points[:, None]
    offsets = apply_minimum_image(offsets, period)
    is_behind = np.einsum("ikx,ix->ik", offsets, offsets[:, 0]) < 0
    chosen = np.column_stack([np.zeros_like(indices), is_behind.argmax(axis=1)])
    distances, neighbours = (np.take_along_axis(a, chosen, 1) for a in (distances, neighbours))
    if max_length is None:
        max_length = min(5 * np.median(distances[:, 1]), max_default_length)
    is_short = np.isfinite(distances) & (distances <= np.reshape(max_length, (-1, 1)))
    ends = np.where(
        is_short[:, :1], np.where(is_short, neighbours, neighbours[:, :1]), indices[:, None]
    )
    pairs = np.sort(np.column_stack([np.repeat(indices, 2), ends.ravel()]), axis=1)
    return np.column_stack(np.divmod(np.unique(pairs @ [len(points), 1]), len(points)))


def get_link_endpoints(
    points: np.ndarray, links: np.ndarray, period: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and ends of the links; in a periodic box, an end may lie outside it."""
    starts, ends = points[links.T]
    return starts, starts + apply_minimum_image(ends - starts, period) if period else ends


def subdivide_segments(
    starts: np.ndarray, ends: np.ndarray, piece_counts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Cut each segment into ⌈`piece_counts`⌉ equal pieces; return starts, ends and segments."""
    piece_counts = np.maximum(np.ceil(piece_counts), 1).astype(int)
    segments = np.repeat(np.arange(len(piece_counts)), piece_counts)
    piece_indices = np.arange(len(segments)) - (np.cumsum(piece_counts) - piece_counts)[segments]
    stride = ((ends - starts) / piece_counts[:, None])[segments]
    first = starts[segments] + piece_indices[:, None] * stride
    return first, first + stride, segments


def find_nearest_segment(
    starts: np.ndarray, ends: np.ndarray, targets: np.ndarray, period: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each target's distance to the nearest of some short segments, and its index."""
    tree = KDTree(wrap_positions((starts + ends) / 2, period), boxsize=period)
    min_square, nearest = np.full(len(targets), np.inf), np.zeros(len(targets), dtype=int)
    for candidates in tree.query(targets, k=range(1, min(CANDIDATE_COUNT, len(starts)) + 1))[1].T:
        along = ends[candidates] - starts[candidates]
        offset = apply_minimum_image(targets - starts[candidates], period)
        fraction = (np.vecdot(offset, along) / np.vecdot(along, along).clip(1e-300)).clip(0, 1)
        offset -= fraction[:, None] * along
        square = np.vecdot(offset, offset)
        nearest = np.where(square < min_square, candidates, nearest)
        min_square = np.minimum(min_square, square)
    return np.sqrt(min_square), nearest


def compute_nearest_distance(
    points: np.ndarray, targets: np.ndarray, period: float | None = None
) -> np.ndarray:
    """Return each target's distance to the nearest point, NaN if there is none."""
    if not len(points):
        return np.full(len(targets), np.nan)
    return KDTree(points, boxsize=period).query(targets)[0]


def label_filaments(links: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Label each of the (m, 2) links with its filament, from 0 for the longest.

    `offsets` (m, 3) lead from each link's start to its end. A filament runs from link to link, and
    through a junction along its straightest pair, if that turns by under 60°. A single link that
    is left over belongs to the longest filament that it touches.
    """
    count, lengths = len(links), np.linalg.norm(offsets, axis=1)
    outward = normalize_vectors(np.concatenate([offsets, -offsets]))
    halves = pd.DataFrame({"point": links.T.ravel(), "half": np.arange(2 * count)})
    pairs = halves.merge(halves, on="point").query("half_x < half_y")
    cosines = -np.vecdot(outward[pairs["half_x"]], outward[pairs["half_y"]])
    only_pair = np.bincount(links.ravel())[pairs["point"]] == 2
    pairs = pairs.assign(straight=cosines)[only_pair | (cosines > MIN_TURN_COSINE)]
    best = pairs.sort_values("straight", kind="stable").drop_duplicates("point", keep="last")
    labels = _relabel_by_length(
        label_components(best[["half_x", "half_y"]].to_numpy() % count, count), lengths
    )

    longest_at = label_points(links, labels)
    is_single = np.bincount(labels)[labels] == 1
    return _relabel_by_length(np.where(is_single, longest_at[links].min(axis=1), labels), lengths)


def label_points(links: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each point the label of the longest filament through it."""
    point_labels = np.full(links.max() + 1, labels.max())
    np.minimum.at(point_labels, links, labels[:, None])
    return point_labels


def _relabel_by_length(labels: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    labels = np.unique(labels, return_inverse=True)[1]
    return np.argsort(np.argsort(-np.bincount(labels, lengths), kind="stable"))[labels]
