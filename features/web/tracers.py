"""The points that a web is traced on: galaxies, or the centres of their groups."""

import numpy as np
from scipy.spatial import KDTree

from features.errors import FeatureError
from features.geometry.groups import (
    compress_groups,
    compute_group_centres,
    find_groups,
    find_nearest_friend,
)
from features.geometry.haloes import compute_halo_radii, find_haloes
from features.geometry.volume import SurveyVolume, Volume

TRACER_KINDS = ("groups", "galaxies")
PROBE_COUNT = 5000
MIN_CLUSTERING, CLUSTERING_SIGMAS = 0.02, 3.0


class Tracers:
    """Galaxies in their volume, and the points that stand for them in the density.

    With `kind` "groups", each group of `find_haloes` is one point. With "galaxies", each galaxy is
    a point, at the mean distance of its friends-of-friends group.

    Attributes
    ----------
    observed : ndarray of shape (n, 3)
        The galaxies, in comoving Mpc.
    groups : ndarray of shape (n,)
        Each galaxy's group.
    positions : ndarray of shape (n, 3)
        Each galaxy's point, from which its distances are measured.
    points : ndarray of shape (m, 3)
    radii : ndarray of shape (m,)
        Mpc around each point within which it has absorbed the others; 0 for a single galaxy.
    volume, point_volume : SurveyVolume or BoxVolume
        With the mean density of the galaxies, and with that of the points.
    """

    def __init__(self, observed: np.ndarray, volume: Volume, kind: str) -> None:
        self.observed, self.volume, self.kind = observed, volume, kind
        self.groups, self.point_volume = np.arange(len(observed)), volume
        self.points = self.positions = observed
        self.radii = np.zeros(len(observed))
        if check_tracer_kind(kind) == "groups":
            self.groups = find_haloes(observed, volume)
            self.points = compute_group_centres(observed, self.groups, volume.period)
            self.positions = self.points[self.groups]
            self.radii = compute_halo_radii(self.points, np.bincount(self.groups), volume)
            self.point_volume = volume.refit_density(self.points)
        elif isinstance(volume, SurveyVolume):
            self.groups = find_groups(observed, volume)
            self.points = self.positions = compress_groups(observed, self.groups)
        for array in self.arrays:
            array.flags.writeable = False

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.observed, self.groups, self.positions, self.points, self.radii]

    def locate(self, targets: np.ndarray) -> np.ndarray:
        """Move each of the (k, 3) targets as its nearest friend among the galaxies was moved."""
        if self.positions is self.observed or not len(targets):
            return targets
        if np.array_equal(targets, self.observed):
            return self.positions
        friend = find_nearest_friend(targets, self.observed, self.volume)
        moved = self.positions[friend]
        if self.kind == "galaxies":
            moved = scale_to_distances(targets, moved)
        return np.where(friend[:, None] >= 0, moved, targets)

    def is_clustered(self) -> bool:
        """Return whether the points lie closer to their nearest neighbours than random ones do."""
        probes, volume = select_probes(self.points), self.point_volume
        tree = KDTree(self.points, boxsize=volume.period, balanced_tree=False)
        radii = tree.query(probes, k=[2])[0][:, 0].clip(1e-6)
        surveyed = 4 / 3 * np.pi * radii**3 * volume.compute_surveyed_fraction(probes, radii)
        return exceeds_poisson(volume.compute_mean_density(probes) * surveyed)


def check_tracer_kind(kind: str) -> str:
    if kind not in TRACER_KINDS:
        raise FeatureError(f"tracers must be groups or galaxies, not {kind!r}.")
    return kind


def scale_to_distances(targets: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Move each of the (k, 3) targets along the line of sight to its reference's distance."""
    return targets * (np.linalg.norm(references, axis=1) / np.linalg.norm(targets, axis=1))[:, None]


def select_probes(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // PROBE_COUNT + 1]


def exceeds_poisson(expected_counts: np.ndarray) -> bool:
    """Test for clustering, given the mean count within each probe's nearest-neighbour distance.

    For a Poisson process exp(−count) is uniform on (0, 1). Its mean must exceed ½ by 0.02 and by
    3 standard errors; mutual nearest neighbours raise the variance of that mean by about 60%.
    """
    error = np.sqrt(1.6 / 12 / len(expected_counts))
    excess = np.exp(-expected_counts).mean() - 0.5
    return bool(excess > max(MIN_CLUSTERING, CLUSTERING_SIGMAS * error))
