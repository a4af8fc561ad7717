"""The sky that a survey covers, estimated from its galaxies alone."""

import numpy as np
from scipy.spatial import KDTree

from features.geometry.sphere import normalize_vectors

MAX_GALAXIES = 30_000  # more would find holes smaller than matter here
NEIGHBOUR_RANK, QUANTILE = 10, 0.98
AREA_SAMPLES = 20_000
PIXELS_PER_RADIUS, MAX_PIXELS_PER_SIDE = 4, 2048


class Footprint:
    """An alpha shape on the sphere: the sky, less every empty disc above a threshold radius.

    That radius contains ten neighbours for 98% of the galaxies.

    Parameters
    ----------
    directions : ndarray of shape (n, 3)
        Distinct unit vectors, more than ten, in an order that does not depend on the file's.

    Attributes
    ----------
    area : float
        Steradians.
    """

    def __init__(self, directions: np.ndarray) -> None:
        rng = np.random.default_rng(0)
        directions = directions[rng.permutation(len(directions))[:MAX_GALAXIES]]
        galaxies = KDTree(directions, balanced_tree=False)
        neighbour_distances = galaxies.query(directions[:1000], k=[NEIGHBOUR_RANK + 1])[0]
        self.radius = radius = float(np.quantile(neighbour_distances, QUANTILE))
        cells = np.floor(directions / radius) @ [1, 2**17, 2**34]
        anchors = directions[np.unique(cells, return_index=True)[1]]
        self._anchors = KDTree(anchors)

        angles = np.arange(12) * np.pi / 6
        ring = _offset_directions(anchors[:, None], 1.5 * radius, angles).reshape(-1, 3)
        ring = ring[np.isinf(self._anchors.query(ring, distance_upper_bound=radius)[0])]
        empty_radii = galaxies.query(ring)[0]
        self._holes = KDTree(ring[empty_radii > radius])
        self._hole_radii = np.append(empty_radii[empty_radii > radius], 0)

        self._disc_radius = min(1.5 * radius, 1)
        accepted = self._sample_discs(np.arange(AREA_SAMPLES) % len(anchors), rng)
        fraction = max(len(accepted), 1) / AREA_SAMPLES
        self.area = float(np.pi * self._disc_radius**2 * len(anchors) * fraction)

    def sample_directions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `count` unit vectors, uniform over the surveyed sky."""
        acceptance = self.area / (np.pi * self._disc_radius**2 * self._anchors.n)
        anchor_indices = rng.integers(self._anchors.n, size=int(1.1 * count / acceptance) + 1000)
        return np.resize(self._sample_discs(anchor_indices, rng), (count, 3))

    def _sample_discs(self, anchor_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a point around each anchor; keep it if it is surveyed and nearest to that one."""
        chord = self._disc_radius * np.sqrt(rng.random(len(anchor_indices)))
        angle = rng.random(len(anchor_indices))
        samples = _offset_directions(self._anchors.data[anchor_indices], chord, 2 * np.pi * angle)
        samples = samples[self._anchors.query(samples)[1] == anchor_indices]
        return samples[self.contains(samples)]

    def contains(self, directions: np.ndarray) -> np.ndarray:
        """Mark the (m, 3) unit vectors that lie on surveyed sky."""
        distances, hole = self._holes.query(directions, distance_upper_bound=1.5 * self.radius)
        inside = distances >= self._hole_radii[hole] * (1 - 1e-9)
        anchor_distances = self._anchors.query(
            directions[inside], distance_upper_bound=2 * self.radius
        )[0]
        inside[inside] = np.isfinite(anchor_distances)
        return inside

    def compute_edge_margin(self, directions: np.ndarray) -> np.ndarray:
        """Return a lower bound on the chord from each surveyed direction to the edge."""
        return self._holes.query(directions, workers=-1)[0] - 1.5 * self.radius


class PixelFootprint(Footprint):
    """A footprint for millions of queries: each pixel of a cube map is tested once, on demand."""

    def __init__(self, footprint: Footprint) -> None:
        vars(self).update(vars(footprint))
        self._side = min(int(2 * PIXELS_PER_RADIUS / self.radius) + 1, MAX_PIXELS_PER_SIDE)
        # 0 is untested, 1 inside and −1 outside.
        self._states = np.zeros(6 * self._side**2, dtype=np.int8)

    @property
    def nbytes(self) -> int:
        return self._states.nbytes

    def contains(self, directions: np.ndarray) -> np.ndarray:
        shape = (3, 2, self._side, self._side)
        axis = np.abs(directions).argmax(axis=1)
        height, u, v = (directions[np.arange(len(axis)), (axis + k) % 3] for k in range(3))
        cells = ((np.array([u, v]) / np.abs(height) + 1) / 2 * self._side).astype(int)
        pixels = np.ravel_multi_index((axis, (height > 0).astype(int), *cells), shape, mode="clip")
        if len(untested := np.unique(pixels[self._states[pixels] == 0])):
            axis, sign, *cells = np.unravel_index(untested, shape)
            coordinates = [2 * sign - 1, *((2 * np.array(cells) + 1) / self._side - 1)]
            centres = np.empty((len(untested), 3))
            for k, values in enumerate(coordinates):
                centres[np.arange(len(axis)), (axis + k) % 3] = values
            self._states[untested] = np.where(super().contains(normalize_vectors(centres)), 1, -1)
        return self._states[pixels] > 0


def _offset_directions(
    centres: np.ndarray, chord: np.ndarray | float, angle: np.ndarray
) -> np.ndarray:
    """Return the unit vectors that lie `chord` from the centres, at position angle `angle`."""
    east = normalize_vectors(np.cross(centres, [0.36, 0.48, 0.8]))
    tangent = np.cos(angle)[..., None] * east + np.sin(angle)[..., None] * np.cross(centres, east)
    cos = 1 - np.minimum(chord, 2)[..., None] ** 2 / 2
    return cos * centres + np.sqrt(1 - cos**2) * tangent
