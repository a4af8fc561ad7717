"""The cosmic web of one redshift slice, as curves and points on the sky."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from features.geometry.sphere import chord_to_angle, normalize_vectors
from features.web.cosmic_web import get_array_attributes
from features.web.density import KernelDensity
from features.web.ridges import build_trimmed_density
from features.web.segments import (
    compute_nearest_distance,
    find_nearest_segment,
    get_link_endpoints,
    label_filaments,
    subdivide_segments,
)

TARGET_PIECE_COUNT = 20_000  # per slice; long segments are cut up to this, or until all are equal


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Filaments, knots and modes as read-only unit vectors, for z_low ≤ z < z_high."""

    points: np.ndarray  # (n, 3), on the filaments
    links: np.ndarray  # (m, 2): the points that each segment joins; a lone point joins itself
    knots: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    modes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    z_low: float = -np.inf
    z_high: float = np.inf
    bandwidth: float | None = None  # degrees, if traced
    galaxies: np.ndarray | None = None  # the positions that it was traced on
    galaxy_count: int | None = None  # the galaxies that those stand for

    def __post_init__(self) -> None:
        for array in get_array_attributes(self):
            array.flags.writeable = False

    @cached_property
    def labels(self) -> np.ndarray:
        """The filament of each link, from 0."""
        starts, ends = get_link_endpoints(self.points, self.links)
        labels = label_filaments(self.links, ends - starts)
        labels.flags.writeable = False
        return labels

    def build_density(self) -> KernelDensity:
        """Return the density that it was traced on."""
        assert self.galaxies is not None and self.bandwidth
        return build_trimmed_density(self.galaxies, np.radians(self.bandwidth))

    def pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the starts, ends and links of the segments, with the long ones cut up."""
        starts, ends = get_link_endpoints(self.points, self.links)
        lengths = np.linalg.norm(ends - starts, axis=1)
        max_length = max(
            min(2 * np.median(lengths), 0.002), lengths.sum() / TARGET_PIECE_COUNT, 1e-9
        )
        starts, ends, link_indices = subdivide_segments(starts, ends, lengths / max_length)
        return normalize_vectors(starts), normalize_vectors(ends), link_indices

    def angles_to_filaments(self, targets: np.ndarray) -> np.ndarray:
        """Return the angle in radians from each target to the nearest point on any segment."""
        starts, ends, _ = self.pieces()
        return chord_to_angle(find_nearest_segment(starts, ends, targets)[0])


def compute_nearest_angles(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the angle in radians from each target to the nearest point, NaN if there is none."""
    return chord_to_angle(compute_nearest_distance(points, targets))
