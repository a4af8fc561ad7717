"""The smoothed density of a web's tracers in three dimensions."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaincc

from features.errors import FeatureError, TooSparseError
from features.geometry.volume import SurveyVolume, compute_mean_separation
from features.web.density import FixedPoints, KernelDensity3D
from features.web.tracers import Tracers

DEFAULT_BANDWIDTH_SCALE, MIN_SCALE, MAX_SCALE = 0.4, 0.2, 2.0  # mean separations
MAX_SEPARATION_MPC = 35.0  # mean separation; above a void's radius, galaxies trace no filaments
# Square roots of the mean count under the kernel, by which a ridge exceeds that count.
RIDGE_SIGMAS = {"galaxies": 3.6, "groups": 3.0}
HOLE_SCALE = 1.1  # group radii; with it, shuffled skies have almost no slope
MIN_KERNEL_FRACTION = 0.07  # of the kernel that counts as outside a hole
PADDING = 7.0  # bandwidths of a periodic box that are repeated around it


class TracerField:
    """Tracers under a kernel whose bandwidth is `scale` times their local mean separation."""

    def __init__(self, tracers: Tracers, scale: float = DEFAULT_BANDWIDTH_SCALE) -> None:
        self.tracers, self.volume, self.scale = tracers, tracers.point_volume, scale
        self.separation = float(np.median(compute_mean_separation(self.volume, tracers.points)))

    @classmethod
    def from_bandwidth(cls, tracers: Tracers, bandwidth: float | None) -> TracerField:
        """Build the field for a `bandwidth` in Mpc at the median tracer, and check its limits."""
        field = cls(tracers)
        if field.separation > MAX_SEPARATION_MPC:
            raise TooSparseError(
                f"{len(tracers.observed):,} positions, typically {field.separation:.3g} Mpc apart, "
                "are too sparse to trace filaments on in three dimensions: the limit is "
                f"{MAX_SEPARATION_MPC:g} Mpc. Use a denser survey, and check that any x, y and z "
                "are in Mpc."
            )
        if bandwidth is not None:
            field.scale = bandwidth / field.separation
        if not MIN_SCALE <= field.scale <= MAX_SCALE:
            low, high = MIN_SCALE * field.separation, MAX_SCALE * field.separation
            raise FeatureError(
                f"In three dimensions the bandwidth is in Mpc, and for these galaxies it must be "
                f"{low:.3g} to {high:.3g}, not {bandwidth:g}."
            )
        return field

    def get_median_bandwidth(self) -> float:
        return self.scale * self.separation

    def compute_bandwidths(self, points: np.ndarray) -> np.ndarray:
        """Return the bandwidth in Mpc at each point."""
        return self.scale * np.minimum(
            compute_mean_separation(self.volume, points), MAX_SEPARATION_MPC
        )

    def build_density(self) -> KernelDensity3D:
        """Return the kernel density, with the gap around each group filled in.

        A group absorbs its neighbours, which would leave a rich cluster in a hole that filaments
        avoid. So its point also carries the kernel weight that the hole would have at the density
        around it. That adds almost nothing to a lone cluster, and much to one at a node.
        """
        points, radii = self.tracers.points, self.tracers.radii
        weights, hosts = np.ones(len(points)), np.flatnonzero(radii)
        if len(hosts):
            outside = (self._build_density(weights).evaluate(points[hosts]) - 1).clip(0)
            # Along the line of sight a hole is far longer than the kernel, so it is a cylinder.
            dimensions = 2 if isinstance(self.volume, SurveyVolume) else 3
            squares = (HOLE_SCALE * radii[hosts] / self.compute_bandwidths(points[hosts])) ** 2
            fraction = gammaincc(dimensions / 2, squares / 2).clip(MIN_KERNEL_FRACTION)
            weights[hosts] += outside * (1 / fraction - 1)
        return self._build_density(weights)

    def _build_density(self, weights: np.ndarray) -> KernelDensity3D:
        """A periodic box is padded with its own images."""
        points = self.tracers.points
        if period := self.volume.period:
            rows = np.column_stack([points, weights])
            padding = PADDING * self.get_median_bandwidth()
            images = (rows + period * np.array([*s, 0]) for s in product((-1, 0, 1), repeat=3))
            rows = np.concatenate([p[self.volume.contains(p[:, :3], padding)] for p in images])
            points, weights = rows[:, :3], rows[:, 3]
        return KernelDensity3D(points, weights, self.compute_bandwidths)

    def compute_min_ridge_density(self) -> float:
        """Return the density that a ridge needs, in tracers under a kernel that peaks at 1."""
        mean = (2 * np.pi) ** 1.5 * self.scale**3
        return max(mean + RIDGE_SIGMAS[self.tracers.kind] * mean**0.5, 3)

    def is_dense(self, ends: FixedPoints) -> np.ndarray:
        return ends.converged & (ends.density > self.compute_min_ridge_density())

    def is_covered(self, targets: np.ndarray) -> np.ndarray:
        """Mark the targets in the volume or beside a galaxy of it, where it is dense enough."""
        inside = self.volume.contains(targets)
        if not inside.all():
            distances = KDTree(self.tracers.points, balanced_tree=False).query(targets[~inside])[0]
            inside[~inside] = distances < self.compute_bandwidths(targets[~inside])
        return inside & (compute_mean_separation(self.volume, targets) <= MAX_SEPARATION_MPC)
