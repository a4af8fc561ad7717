"""The cosmic web in slices of redshift, and how far galaxies lie from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from features.geometry.redshift import (
    Cosmology,
    compute_angular_diameter_distance,
    distance_to_redshift,
)
from features.geometry.sphere import (
    chord_to_angle,
    normalize_vectors,
    to_ra_dec,
    to_validated_unit_vectors,
)
from features.geometry.volume import find_finite_rows, to_comoving_positions
from features.web.cosmic_web import (
    DEFAULT_RESAMPLES,
    MAX_FILAMENT_DISTANCE_MPC,
    CosmicWeb,
    get_array_attributes,
)
from features.web.coverage import is_outside_coverage
from features.web.ridges import compute_survival, is_ridge
from features.web.segments import find_nearest_segment, get_link_endpoints, label_points
from features.web.skeleton import Skeleton, compute_nearest_angles

MAX_TRACER_DISTANCE = 3.0  # bandwidths from the nearest position that was traced on


@dataclass(frozen=True, eq=False)
class SlicedWeb(CosmicWeb):
    """One skeleton on the sky for each slice of redshift, in rising order."""

    geometry = "slices"

    slices: tuple[Skeleton, ...]

    @property
    def nbytes(self) -> int:
        arrays = [array for skeleton in self.slices for array in get_array_attributes(skeleton)]
        return sum(
            array.nbytes for array in [*arrays, *(self.tracers.arrays if self.tracers else ())]
        )

    def measure_positions(self, positions: np.ndarray) -> np.ndarray:
        """Return the three distances (n, 3) of comoving positions that lie within the survey."""
        directions, z = project_positions(self._locate_galaxies(positions), self.cosmology)
        z = z.clip(self.slices[0].z_low, self.slices[-1].z_high - 1e-9)
        return self._measure_directions(directions, z, self.cosmology, False)[:, :3]

    def _locate_galaxies(self, positions: np.ndarray) -> np.ndarray:
        rows, located = find_finite_rows(positions), positions.copy()
        if self.tracers:
            located[rows] = self.tracers.locate(positions[rows])
        return located

    def _measure(
        self, ra: ArrayLike, dec: ArrayLike, z: np.ndarray, cosmology: Cosmology, ids: bool
    ) -> np.ndarray:
        if not self.tracers:
            return self._measure_directions(to_validated_unit_vectors(ra, dec), z, cosmology, ids)
        located = self._locate_galaxies(to_comoving_positions(ra, dec, z, self.cosmology))
        return self._measure_directions(*project_positions(located, self.cosmology), cosmology, ids)

    def _measure_directions(
        self, points: np.ndarray, z: np.ndarray, cosmology: Cosmology, ids: bool
    ) -> np.ndarray:
        scale = compute_angular_diameter_distance(z, cosmology)
        order = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(scale))
        order = order[np.argsort(z[order])]
        sorted_z, measured = np.round(z[order], 12), np.full((len(z), 4), np.nan)
        supplied = [s.points for s in self.slices if s.galaxies is None]
        sky = KDTree(np.concatenate([np.empty((0, 3)), *supplied]), balanced_tree=False)
        first_ids = self._list_first_ids() if ids else None
        for index, skeleton in enumerate(self.slices):
            rows = order[slice(*np.searchsorted(sorted_z, [skeleton.z_low, skeleton.z_high]))]
            if len(rows):
                distances, links = _measure_in_slice(skeleton, points[rows], scale[rows], sky)
                measured[rows, :3] = np.fmin(measured[rows, :3], distances)  # slices may overlap
                if first_ids is not None:
                    nearest = distances[:, 0] == measured[rows, 0]
                    measured[rows[nearest], 3] = first_ids[index] + skeleton.labels[links[nearest]]
        return measured

    def measure_link_densities(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        return {
            s.z_low: (s.labels, s.build_density().evaluate(s.points[s.links[:, 0]]))
            for s in self.slices
        }

    def filaments(self, resamples: int = DEFAULT_RESAMPLES) -> pd.DataFrame:
        midpoints = np.array([s.z_low / 2 + s.z_high / 2 for s in self.slices])
        tables = []
        for s, scale in zip(
            self.slices, compute_angular_diameter_distance(midpoints, self.cosmology), strict=True
        ):
            starts, ends = get_link_endpoints(s.points, s.links)
            table = _tabulate_positions(s, starts[np.unique(s.labels, return_index=True)[1]])
            table["length"] = scale * np.bincount(s.labels, np.linalg.norm(ends - starts, axis=1))
            if s.galaxies is not None and s.bandwidth and resamples:
                density = s.build_density()
                table["survival"] = compute_survival(density, is_ridge, starts, s.labels, resamples)
            tables.append(table)
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "filament_id", table.index + 1)
        return table

    def summary(self) -> pd.DataFrame:
        rows = [
            {"z_low": s.z_low, "z_high": s.z_high}
            | {"galaxies": s.galaxy_count}
            | {"groups": len(s.galaxies) if self.tracers and s.galaxies is not None else None}
            | {"bandwidth_deg": s.bandwidth}
            | {kind: len(getattr(s, kind)) for kind in ("points", "knots", "modes")}
            for s in self.slices
        ]
        return pd.DataFrame(rows).replace([-np.inf, np.inf], np.nan).dropna(axis=1, how="all")

    def to_table(self, kind: str = "points") -> pd.DataFrame:
        tables = [_tabulate_positions(s, getattr(s, kind)) for s in self.slices]
        if kind == "points":
            for table, s, first in zip(tables, self.slices, self._list_first_ids(), strict=False):
                table["knot"] = compute_nearest_angles(s.knots, s.points) == 0
                table["filament_id"] = first + label_points(s.links, s.labels)
        return pd.concat(tables, ignore_index=True)

    def _list_first_ids(self) -> np.ndarray:
        return np.cumsum([1, *(skeleton.labels.max() + 1 for skeleton in self.slices)])


def project_positions(positions: np.ndarray, cosmology: Cosmology) -> tuple[np.ndarray, np.ndarray]:
    """Return the unit vectors (n, 3) and the redshifts (n,) of comoving positions.

    The rounding removes the interpolation error, which could move a redshift off a slice's edge.
    """
    redshift = distance_to_redshift(np.linalg.norm(positions, axis=1), cosmology)
    return normalize_vectors(positions), redshift.round(6)


def _tabulate_positions(skeleton: Skeleton, points: np.ndarray) -> pd.DataFrame:
    ra, dec = to_ra_dec(points)
    edges = {"z_low": skeleton.z_low, "z_high": skeleton.z_high}
    return pd.DataFrame({"ra": ra, "dec": dec} | (edges if np.isfinite(skeleton.z_high) else {}))


def _measure_in_slice(
    skeleton: Skeleton, points: np.ndarray, scale: np.ndarray, sky: KDTree
) -> tuple[np.ndarray, np.ndarray]:
    """Return the three distances (n, 3) in Mpc, and the nearest link."""
    starts, ends, link_indices = skeleton.pieces()
    chords, piece = find_nearest_segment(starts, ends, points)
    to_nodes = (compute_nearest_angles(nodes, points) for nodes in (skeleton.knots, skeleton.modes))
    distances = scale[:, None] * np.column_stack([chord_to_angle(chords), *to_nodes])
    if skeleton.galaxies is None or skeleton.bandwidth is None:
        outside = (distances[:, 0] > MAX_FILAMENT_DISTANCE_MPC) | is_outside_coverage(
            starts, points, chords, sky
        )
    else:
        angles = np.degrees(compute_nearest_angles(skeleton.galaxies, points))
        outside = angles > MAX_TRACER_DISTANCE * skeleton.bandwidth
    return np.where(outside[:, None], np.nan, distances), link_indices[piece]
