"""The volume that galaxies were drawn from: a redshift survey, or a simulation's box."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from features.errors import FeatureError, TooSparseError
from features.geometry.footprint import Footprint
from features.geometry.redshift import Cosmology, compute_comoving_distance
from features.geometry.sphere import normalize_vectors, to_validated_unit_vectors

MIN_GALAXIES = 100
SMOOTHING, SMOOTHING_FLOOR = 0.15, 200.0  # the selection is smoothed over 0.15 √(r² + 200²) Mpc
SHELL_COUNT = 400
BALL_POINTS = 24
FLAT_DEPTH = 20.0  # Mpc


class SurveyVolume:
    """Galaxies in comoving space, with the survey's footprint and radial selection function.

    The selection function is the mean density at each distance r, smoothed over 30 Mpc nearby and
    0.15 r far away, so that walls and voids stay in the galaxies and out of the mean.

    Parameters
    ----------
    positions : ndarray of shape (n, 3)
        Finite comoving Mpc, with the observer at the origin.
    allow_flat : bool
        Accept galaxies that all have one redshift, as a shell 20 Mpc thick.
    """

    period = None

    def __init__(self, positions: np.ndarray, *, allow_flat: bool = False) -> None:
        distance = np.linalg.norm(positions, axis=1)
        directions = normalize_vectors(positions).round(12)
        directions = directions[np.unique(directions @ [1, np.e, np.pi], return_index=True)[1]]
        _check_position_count(len(directions))
        self.footprint = Footprint(directions)
        self.near, self.far = float(distance.min()), float(distance.max())
        if self.far - self.near < 1e-6 * self.far:
            if not allow_flat:
                raise FeatureError("All galaxies have one redshift, so they fill no volume.")
            self.near, self.far = max(self.near - FLAT_DEPTH / 2, 0), self.far + FLAT_DEPTH / 2
        self._fit_density(distance)

    def refit_density(self, positions: np.ndarray) -> Self:
        """Return the same volume with the mean density of other (m, 3) positions."""
        other = copy(self)
        other._fit_density(np.linalg.norm(positions, axis=1))
        return other

    def _fit_density(self, distance: np.ndarray) -> None:
        ends = np.arcsinh(np.array([self.near, self.far]) / SMOOTHING_FLOOR)
        edges = SMOOTHING_FLOOR * np.sinh(np.linspace(ends[0], ends[1], SHELL_COUNT + 1))
        counts = np.histogram(distance.clip(edges[0], edges[-1]), edges)[0].astype(float)
        volumes = self.footprint.area * np.diff(edges**3) / 3
        width = min(SMOOTHING * SHELL_COUNT / (ends[1] - ends[0]), 4 * SHELL_COUNT)
        observed, density = gaussian_filter1d(counts, width, mode="constant"), np.ones(SHELL_COUNT)
        for _ in range(4):  # each pass removes more of the bias that smoothing gives a steep fall
            fitted = gaussian_filter1d(density * volumes, width, mode="constant")
            density = np.maximum(density * observed / fitted, 1e-15)
        self._radii, self._density = (edges[1:] + edges[:-1]) / 2, density

    def compute_mean_density(self, points: np.ndarray) -> np.ndarray:
        """Return the galaxies per Mpc³ that the survey finds, on average, at each (m, 3) point."""
        return self.interpolate_density(np.linalg.norm(points, axis=1))

    def interpolate_density(self, distance: np.ndarray) -> np.ndarray:
        return np.interp(distance, self._radii, self._density)

    def contains(self, points: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        """Mark the points on the surveyed sky, and within `margin` of its range of distance."""
        distance = np.linalg.norm(points, axis=1)
        inside = (distance >= self.near - margin) & (distance <= self.far + margin)
        inside[inside] = self.footprint.contains(normalize_vectors(points[inside]))
        return inside

    def compute_surveyed_fraction(self, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Return the fraction of each ball that lies in the survey. It is never 0."""
        distance = np.linalg.norm(centres, axis=1).clip(self.near, self.far)
        fraction = _compute_slab_fraction(
            (self.near - distance) / radii, (self.far - distance) / radii
        )
        edge = np.flatnonzero(
            self.footprint.compute_edge_margin(normalize_vectors(centres)) * distance < radii
        )
        hits = sum(
            self.footprint.contains(normalize_vectors(centres[edge] + radii[edge, None] * offset))
            for offset in _build_ball_points()
        )
        fraction[edge] *= np.maximum(hits, 1) / BALL_POINTS
        return fraction


class BoxVolume:
    """Galaxies of one mean density in a cuboid: a periodic cube, or else their bounding box.

    Parameters
    ----------
    positions : ndarray of shape (n, 3)
        Finite Mpc; with a period, from 0 to under it.
    period : float, optional
        The side of a periodic box.
    """

    def __init__(self, positions: np.ndarray, period: float | None = None) -> None:
        _check_position_count(len(np.unique(positions @ [1, np.e, np.pi])))
        self.period, self.low, self.high = period, positions.min(axis=0), positions.max(axis=0)
        if period:
            self.low, self.high = np.zeros(3), np.full(3, period)
        if not (self.high > self.low).all():
            raise FeatureError("The galaxies lie in one plane, so they fill no volume.")
        self._density = len(positions) / np.prod(self.high - self.low)

    def refit_density(self, positions: np.ndarray) -> Self:
        """Return the same volume with the mean density of other (m, 3) positions."""
        other = copy(self)
        other._density = len(positions) / np.prod(self.high - self.low)
        return other

    def compute_mean_density(self, points: np.ndarray) -> np.ndarray:
        return np.full(len(points), self._density)

    def contains(self, points: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        return np.maximum(self.low - points, points - self.high).max(axis=1) <= margin

    def compute_surveyed_fraction(self, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        if self.period:
            return np.ones(len(centres))
        centres = centres.clip(self.low, self.high)  # a shuffled group may extend past a face
        low, high = ((side - centres) / radii[:, None] for side in (self.low, self.high))
        return _compute_slab_fraction(low, high).prod(axis=1)


Volume = SurveyVolume | BoxVolume


def compute_mean_separation(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Return the mean separation of galaxies, in Mpc, around each (m, 3) point."""
    return volume.compute_mean_density(points) ** (-1 / 3)


def to_comoving_positions(
    ra: ArrayLike, dec: ArrayLike, redshift: ArrayLike, cosmology: Cosmology = None
) -> np.ndarray:
    """Return (n, 3) equatorial positions in comoving Mpc, NaN without a direction or a redshift."""
    distance = compute_comoving_distance(np.asarray(redshift, dtype=float), cosmology)
    return to_validated_unit_vectors(ra, dec) * distance[:, None]


def to_box_positions(x: ArrayLike, y: ArrayLike, z: ArrayLike, period: float | None) -> np.ndarray:
    """Return (n, 3) positions, wrapped into the box if it is periodic."""
    positions = np.column_stack([np.asarray(axis, dtype=float) for axis in (x, y, z)])
    positions[~np.isfinite(positions)] = np.nan
    if period is not None:
        span = np.ptp(positions[np.isfinite(positions).all(axis=1)].reshape(-1, 3), axis=0).max()
        if not 0 < period < np.inf or span > 1.05 * period:
            raise FeatureError(
                f"The positions span {span:.4g} Mpc, which a periodic box of side {period:g} "
                "cannot hold. Give the side in the unit of the positions."
            )
    return wrap_positions(positions, period)


def wrap_positions(points: np.ndarray, period: float | None) -> np.ndarray:
    """Bring points into a periodic box, if there is one."""
    return points % period % period if period else points  # once can round up to the period


def apply_minimum_image(offsets: np.ndarray, period: float | None) -> np.ndarray:
    """Return the shortest equivalent of each offset in a periodic box, if there is one."""
    return offsets - period * np.round(offsets / period) if period else offsets


def find_finite_rows(positions: np.ndarray) -> np.ndarray:
    """Return the rows that have a position, in an order that depends on the positions alone.

    It keeps neighbours close in memory, which makes searches among a million several times faster.
    """
    rows = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if not len(rows):
        return rows
    x, y, z = positions[rows].T
    side = max(float(np.ptp(x)), float(np.ptp(y)), 1e-9) / 32
    return rows[np.lexsort([x, z, x // side * 1000 + y // side])]


def _check_position_count(count: int) -> None:
    if count < MIN_GALAXIES:
        raise TooSparseError(
            f"{count:,} distinct positions are too sparse to map in three dimensions, which needs "
            f"at least {MIN_GALAXIES}, each with a redshift over 0 or with x, y and z."
        )


def _compute_slab_fraction(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the fraction of a unit ball between two parallel planes."""
    low, high = low.clip(-1, 1), high.clip(-1, 1)
    return (3 * (high - low) - (high**3 - low**3)) / 4


def _build_ball_points() -> np.ndarray:
    """Return points spread evenly through a unit ball, in opposite pairs."""
    index = np.arange(BALL_POINTS // 2)
    height, azimuth = (index + 0.5) / len(index), index * np.pi * (3 - 5**0.5)
    across, radius = np.sqrt(1 - height**2), np.cbrt(height[index * 5 % len(index)])
    points = (radius * [across * np.cos(azimuth), across * np.sin(azimuth), height]).T
    return np.concatenate([points, -points])
