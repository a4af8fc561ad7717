"""Null skies: a survey's groups moved whole, with the web traced again on the result."""

from typing import NamedTuple

import numpy as np
from joblib import parallel_config
from scipy.spatial import KDTree

from features.errors import TooSparseError
from features.geometry.groups import compute_group_centres
from features.geometry.haloes import find_haloes
from features.geometry.sphere import normalize_vectors
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    Volume,
    apply_minimum_image,
    find_finite_rows,
    wrap_positions,
)
from features.web.cosmic_web import CosmicWeb
from features.web.sliced_web import SlicedWeb
from features.web.spatial_web import SpatialWeb
from features.web.tracing import retrace_slices
from features.web.tracing3d import retrace_volume

SHELL_WIDTH = 9.0  # Mpc, about 0.002 in redshift
MATCH_RADIUS = 0.01  # of the mean separation: a galaxy this near to a tracer is that tracer


class NullSky(NamedTuple):
    """One realisation of the null.

    Attributes
    ----------
    web : CosmicWeb
    positions : ndarray of shape (n, 3)
        The galaxies' new positions in comoving Mpc; NaN for those that took no part.
    distances : ndarray of shape (n, 3)
        From each galaxy to the nearest filament, knot and mode, in Mpc.
    """

    web: CosmicWeb
    positions: np.ndarray
    distances: np.ndarray


class SkyShuffler:
    """Moves whole groups, which keep their members, and repeats the group finding and tracing.

    The groups are found among the tracers and the galaxies together. A galaxy that is a tracer
    therefore raises the density wherever it goes, as it does on the real sky.

    Parameters
    ----------
    web : CosmicWeb
        Traced on `tracers`.
    tracers : ndarray of shape (t, 3)
        Comoving Mpc. Rows with NaN are ignored.
    galaxies : ndarray of shape (n, 3), optional
        The same for the galaxies whose distances are measured.
    """

    def __init__(
        self, web: CosmicWeb, tracers: np.ndarray, galaxies: np.ndarray | None = None
    ) -> None:
        self.web, tracers = web, tracers[find_finite_rows(tracers)]
        galaxies = np.empty((0, 3)) if galaxies is None else galaxies
        self._galaxy_count, self._galaxy_rows = len(galaxies), find_finite_rows(galaxies)
        galaxies, traced = galaxies[self._galaxy_rows], web.tracers
        self.volume = traced.volume if traced else SurveyVolume(tracers, allow_flat=True)
        self._index = _match_tracers(galaxies, tracers, self.volume)
        is_extra = self._index < 0
        self._index[is_extra] = len(tracers) + np.arange(is_extra.sum())
        self._tracer_count = len(tracers)
        self._points = np.concatenate([tracers, galaxies[is_extra]])
        if traced and traced.kind == "groups" and np.array_equal(self._points, traced.observed):
            self._groups = traced.groups
        else:
            volume = self.volume.refit_density(self._points)
            self._groups = find_haloes(self._points, volume)
        self._centres = compute_group_centres(self._points, self._groups, self.volume.period)

    @property
    def nbytes(self) -> int:
        return 3 * self._points.nbytes

    def permute(self, rng: np.random.Generator) -> NullSky | None:
        """Exchange the groups' positions: in a survey, within shells of distance 9 Mpc thick.

        The web keeps its statistics, and loses all relation to what the groups hold. Returns None
        if the new sky has no filament.
        """
        centres = self._centres
        shells = np.zeros(len(centres))
        if isinstance(self.volume, SurveyVolume):
            shells = np.floor(np.linalg.norm(centres, axis=1) / SHELL_WIDTH + rng.random())
        destinations = np.empty_like(centres)
        shuffled = np.lexsort([rng.random(len(centres)), shells])
        destinations[np.argsort(shells, kind="stable")] = centres[shuffled]
        web, points = self._trace_moved(destinations)
        if web is None:
            return None
        positions = np.full((self._galaxy_count, 3), np.nan)
        positions[self._galaxy_rows] = points[self._index]
        return NullSky(web, positions, web.measure_positions(positions))

    def scatter(self, rng: np.random.Generator) -> CosmicWeb | None:
        """Give each group a uniform direction on the surveyed sky, or position in the box.

        That sky has no web. Returns the spurious ridges, or None.
        """
        volume, count = self.volume, len(self._centres)
        if isinstance(volume, BoxVolume):
            return self._trace_moved(rng.uniform(volume.low, volume.high, (count, 3)))[0]
        distances = np.linalg.norm(self._centres, axis=1, keepdims=True)
        return self._trace_moved(volume.footprint.sample_directions(count, rng) * distances)[0]

    def _trace_moved(
        self, destinations: np.ndarray
    ) -> tuple[SpatialWeb | SlicedWeb | None, np.ndarray]:
        """Return the web, if there is one, and all the points, with the groups moved."""
        points = move_groups(self._points, self._groups, self._centres, destinations, self.volume)
        tracers = points[find_finite_rows(points[: self._tracer_count])]
        try:
            with parallel_config("sequential"):  # the caller runs a sky on each core
                if isinstance(self.web, SlicedWeb):
                    return retrace_slices(self.web, tracers), points
                assert isinstance(self.web, SpatialWeb)
                return retrace_volume(self.web, tracers), points
        except TooSparseError:
            return None, points


def move_groups(
    points: np.ndarray,
    groups: np.ndarray,
    centres: np.ndarray,
    destinations: np.ndarray,
    volume: Volume,
) -> np.ndarray:
    """Move each group of the (n, 3) points from its centre to its destination, both (m, 3).

    In a survey a group is rotated about the observer, so its finger of god stays radial.
    """
    if isinstance(volume, BoxVolume):
        offsets = apply_minimum_image(points - centres[groups], volume.period)
        return wrap_positions(destinations[groups] + offsets, volume.period)
    old, new = normalize_vectors(centres), normalize_vectors(destinations)
    directions = normalize_vectors(points)
    # Two reflections make a rotation.
    for normal in (normalize_vectors(old + new)[groups], new[groups]):
        directions -= 2 * np.vecdot(normal, directions)[:, None] * normal
    shifts = np.linalg.norm(destinations, axis=1) - np.linalg.norm(centres, axis=1)
    return directions * np.abs(np.linalg.norm(points, axis=1) + shifts[groups])[:, None]


def _match_tracers(galaxies: np.ndarray, tracers: np.ndarray, volume: Volume) -> np.ndarray:
    """Return the row of `tracers` that each galaxy is, or −1."""
    if np.array_equal(galaxies, tracers):
        return np.arange(len(galaxies))
    radius = MATCH_RADIUS * np.median(volume.compute_mean_density(tracers)) ** (-1 / 3)
    tree = KDTree(tracers, boxsize=volume.period, balanced_tree=False)
    separations, rows = tree.query(galaxies, distance_upper_bound=radius)
    return np.where(np.isfinite(separations), rows, -1)
