"""The kernel density estimate on the sky or in space, and the mean shift on it."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from features.geometry.sphere import compute_centroids, normalize_vectors
from features.web import kernel, kernel3d

CHUNK_SIZE = 1024  # points per task

Bandwidths = Callable[[np.ndarray], np.ndarray]


class FixedPoints(NamedTuple):
    """Where the mean shift ended, for each of m starts."""

    points: np.ndarray  # (m, 3)
    tangents: np.ndarray  # (m, 3), along the ridge
    density: np.ndarray  # in galaxies, weighted by a kernel that peaks at 1
    converged: np.ndarray  # False where it ended on no ridge, or no mode


class KernelDensity:
    """A von Mises kernel density of weighted unit vectors, with the bandwidth in radians."""

    spacing = 0.2  # bandwidths between the points of a ridge
    _kernel = staticmethod(kernel.run_mean_shift_sphere)

    def __init__(self, points: np.ndarray, weights: np.ndarray, bandwidth: float) -> None:
        self.points, self.weights, self.bandwidth = points, weights, bandwidth
        self._build_index(np.zeros(3), 1.0, kernel.BUFFER_RADIUS * bandwidth)

    def compute_bandwidths(self, points: np.ndarray) -> np.ndarray:
        """Return the bandwidth at each point."""
        return np.full(len(points), self.bandwidth)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest points in the density's domain."""
        return normalize_vectors(points)

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """Return the density at each point."""
        return self.run_mean_shift(points, kernel.GOAL_EVALUATE).density

    def run_mean_shift(self, starts: np.ndarray, goal: int) -> FixedPoints:
        """Run the mean shift: plain for `GOAL_MODE`, subspace-constrained for `GOAL_RIDGE`."""
        scaled = (
            np.column_stack([starts - self._centre, self.compute_bandwidths(starts)]) / self._unit
        )
        chunks = np.array_split(np.ascontiguousarray(scaled), len(starts) // CHUNK_SIZE + 1)
        rows = np.vstack(
            [*iter_in_threads(self._kernel, chunks, self._rows, self._keys, self._side, goal)]
        )
        points = rows[:, :3] * self._unit + self._centre
        return FixedPoints(points, rows[:, 3:6], rows[:, 6], rows[:, 7] > 0)

    def resample(self, rng: np.random.Generator) -> KernelDensity:
        """Return the density of a Poisson bootstrap sample of the galaxies."""
        other, weights = copy(self), rng.poisson(self._rows[3])
        other._rows = np.ascontiguousarray(np.vstack([self._rows[:3], weights])[:, weights > 0])
        other._keys = self._keys[weights > 0]
        return other

    def _build_index(self, centre: np.ndarray, unit: float, side: float) -> None:
        """Sort the points by voxel, in coordinates that lie within ±1."""
        self._centre, self._unit, self._side = centre, unit, side / unit
        scaled = (self.points - centre) / unit
        keys = compute_voxel_keys(scaled, self._side)
        order = np.argsort(keys, kind="stable")
        self._rows = np.ascontiguousarray(np.column_stack([scaled, self.weights])[order].T)
        self._keys = keys[order]


class KernelDensity3D(KernelDensity):
    """A Gaussian kernel density in space, whose bandwidth varies slowly with position."""

    spacing = 0.4
    _kernel = staticmethod(kernel3d.run_mean_shift_3d)

    def __init__(self, points: np.ndarray, weights: np.ndarray, bandwidths: Bandwidths) -> None:
        self.points, self.weights, self._bandwidths = points, weights, bandwidths
        self.bandwidth = float(np.median(bandwidths(points)))
        low, high = points.min(axis=0), points.max(axis=0)
        self._build_index(
            (low + high) / 2, (high - low).max(), kernel3d.BUFFER_RADIUS * self.bandwidth
        )

    def compute_bandwidths(self, points: np.ndarray) -> np.ndarray:
        return self._bandwidths(points)

    def project(self, points: np.ndarray) -> np.ndarray:
        return points


def iter_in_threads(function: Callable, tasks: Sequence, *args: Any) -> Iterable:
    """Yield `function(task, *args)` for each task in order, computed on one thread per core."""
    pool = Parallel(-1 if len(tasks) > 1 else 1, require="sharedmem", return_as="generator")
    return pool(delayed(function)(task, *args) for task in tasks)


def compute_voxel_keys(points: np.ndarray, side: float) -> np.ndarray:
    """Return the key of each (n, 3) unit vector's voxel, in a grid with no seam and no pole."""
    x, y, z = ((points + 1) / side).astype(np.int64).T
    return (x << kernel.KEY_BITS | y) << kernel.KEY_BITS | z


def bin_points(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the centroid of the points in each occupied voxel, and their number."""
    _, voxel, counts = np.unique(
        compute_voxel_keys(points, side), return_inverse=True, return_counts=True
    )
    return compute_centroids(points, voxel), counts
