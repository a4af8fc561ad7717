"""The mock survey's cosmic web: in each slice, the edges of a Voronoi foam on the sky."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from features.geometry.sphere import chord_to_angle, normalize_vectors, to_ra_dec, to_unit_vectors

RA_RANGE = (150.0, 210.0)
DEC_RANGE = (0.0, 40.0)
VOID_SIZE = 7.0  # degrees between the centres of neighbouring voids
MODE_FRACTION = 0.5  # of the knots; as many modes again lie along filaments
# Galaxies in filaments, around modes and anywhere: their fractions, and scatter in degrees.
COMPONENT_FRACTIONS = (0.68, 0.10, 0.22)
COMPONENT_SCATTER = (0.45, 0.35, 0.0)


@dataclass(frozen=True)
class MockWeb:
    """One slice's web, as unit vectors."""

    voids: np.ndarray  # (v, 3) centres of the cells
    edges: np.ndarray  # (e, 2, 3) ends of the filaments
    knots: np.ndarray  # (k, 3)
    modes: np.ndarray  # (m, 3)

    @classmethod
    def draw_random(cls, rng: np.random.Generator) -> MockWeb:
        margin = 3 * VOID_SIZE
        column, row = np.meshgrid(
            np.arange(RA_RANGE[0] - margin, RA_RANGE[1] + margin, VOID_SIZE / 0.93),
            np.arange(DEC_RANGE[0] - margin, DEC_RANGE[1] + margin, VOID_SIZE),
        )
        jitter = VOID_SIZE * (rng.uniform(-0.35, 0.35, (2, column.size)) + rng.random((2, 1)))
        voids = to_unit_vectors(column.ravel() + jitter[0], row.ravel() + jitter[1])

        # On a sphere, the normals of the hull's facets are the corners of the Voronoi cells.
        hull = ConvexHull(np.vstack([voids, np.zeros(3)]))
        corners = hull.equations[:, :3]
        pairs = np.column_stack([np.repeat(np.arange(len(corners)), 3), hull.neighbors.ravel()])
        pairs = pairs[
            (pairs[:, 0] < pairs[:, 1]) & is_in_footprint(corners, VOID_SIZE)[pairs].all(axis=1)
        ]
        edges, knots = corners[pairs], corners[np.unique(pairs)]
        knot_modes = knots[rng.random(len(knots)) < MODE_FRACTION]
        modes = np.vstack([knot_modes, _draw_on_edges(edges, len(knot_modes), rng)])
        return cls(voids, edges, knots, modes)

    def draw_positions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw (count, 3) positions within the footprint."""
        accepted = np.empty((0, 3))
        while len(accepted) < count:
            size = 2 * (count - len(accepted)) + 10
            kind = rng.choice(3, size, p=COMPONENT_FRACTIONS)
            points = _draw_on_edges(self.edges, size, rng)
            points[kind == 1] = rng.choice(self.modes, np.count_nonzero(kind == 1))
            points[kind == 2] = _draw_uniform(int((kind == 2).sum()), rng)
            points += np.radians(COMPONENT_SCATTER)[kind, None] * rng.standard_normal((size, 3))
            points = normalize_vectors(points)
            accepted = np.vstack([accepted, points[is_in_footprint(points)]])
        return accepted[:count]

    def compute_angular_distances(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, 3) angles, in radians, to the nearest filament, knot and mode."""
        # A cell is convex, so its nearest edge lies on the nearest bisector with another cell.
        chords, nearest = KDTree(self.voids).query(points, k=8)
        separations = np.linalg.norm(self.voids[:, None] - self.voids, axis=2)
        baselines = separations[nearest[:, :1], nearest[:, 1:]]
        sines = (chords[:, 1:] ** 2 - chords[:, :1] ** 2) / 2 / baselines
        others = [
            chord_to_angle(KDTree(targets).query(points)[0]) for targets in (self.knots, self.modes)
        ]
        return np.column_stack([np.arcsin(sines.min(axis=1)), *others])

    def sample_filament_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return points about 0.1° apart along the filaments, and the filament of each."""
        counts = np.ceil(np.degrees(_compute_lengths(self.edges)) / 0.1).astype(int)
        filament = np.repeat(np.arange(len(counts)), counts)
        step = np.arange(len(filament)) - (counts.cumsum() - counts)[filament]
        points = _interpolate_edges(self.edges[filament], (step + 0.5) / counts[filament])
        is_inside = is_in_footprint(points)
        return points[is_inside], filament[is_inside]


def is_in_footprint(points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Return which points lie within the footprint, widened by `margin` degrees."""
    ra, dec = to_ra_dec(points)
    return (np.abs(ra - np.mean(RA_RANGE)) < np.ptp(RA_RANGE) / 2 + margin) & (
        np.abs(dec - np.mean(DEC_RANGE)) < np.ptp(DEC_RANGE) / 2 + margin
    )


def _compute_lengths(edges: np.ndarray) -> np.ndarray:
    return np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)


def _interpolate_edges(edges: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    return normalize_vectors(edges[:, 0] + fraction[:, None] * (edges[:, 1] - edges[:, 0]))


def _draw_on_edges(edges: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    lengths = _compute_lengths(edges)
    return _interpolate_edges(
        rng.choice(edges, count, p=lengths / lengths.sum()), rng.random(count)
    )


def _draw_uniform(count: int, rng: np.random.Generator) -> np.ndarray:
    low, high = np.sin(np.radians(DEC_RANGE))
    dec = np.degrees(np.arcsin(rng.uniform(low, high, count)))
    return to_unit_vectors(rng.uniform(*RA_RANGE, count), dec)
