"""The cosmic web in three dimensions, and how far galaxies lie from it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from features.errors import FeatureError
from features.geometry.redshift import Cosmology, compute_comoving_distance, distance_to_redshift
from features.geometry.sphere import to_ra_dec
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    find_finite_rows,
    to_box_positions,
    to_comoving_positions,
)
from features.web.cosmic_web import (
    DEFAULT_RESAMPLES,
    MAX_FILAMENT_DISTANCE_MPC,
    CosmicWeb,
    build_distance_table,
    get_array_attributes,
)
from features.web.coverage import is_outside_cone, is_outside_coverage
from features.web.field import TracerField
from features.web.ridges import compute_survival
from features.web.segments import (
    compute_nearest_distance,
    find_nearest_segment,
    get_link_endpoints,
    label_filaments,
    label_points,
    subdivide_segments,
)
from features.web.tracers import Tracers, scale_to_distances

TARGET_PIECE_COUNT = 200_000  # extra pieces; long segments are cut up to this, or until equal
COVERAGE_MARGIN = 0.1  # Mpc, against the rounding of a file


@dataclass(frozen=True, eq=False)
class SpatialWeb(CosmicWeb):
    """Filaments, knots and modes as read-only (n, 3) positions in comoving Mpc."""

    geometry = "3d"

    points: np.ndarray  # on the filaments
    links: np.ndarray  # (m, 2): the points that each segment joins
    knots: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    modes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    on_sky: bool = True  # whether it came with redshifts, rather than as x, y and z
    period: float | None = None  # the side of a periodic box
    tracer_kind: str | None = None  # "groups" or "galaxies", if galaxies must move as tracers did
    traced_on: TracerField | None = None
    coverage_radii: np.ndarray | None = None  # (n,): Mpc around each point known to be surveyed

    def __post_init__(self) -> None:
        for array in get_array_attributes(self):
            array.flags.writeable = False

    @cached_property
    def labels(self) -> np.ndarray:
        """The filament of each link, from 0."""
        starts, ends = self.segments()
        labels = label_filaments(self.links, ends - starts)
        labels.flags.writeable = False
        return labels

    @property
    def nbytes(self) -> int:
        arrays = [*get_array_attributes(self), *(self.tracers.arrays if self.tracers else ())]
        return sum(array.nbytes for array in arrays)

    @property
    def groups_compressed(self) -> bool:
        """Whether galaxies lose their fingers of god before they are measured."""
        return self.on_sky and self.tracer_kind is not None

    def segments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (m, 3) starts and ends of the links."""
        return get_link_endpoints(self.points, self.links, self.period)

    def box_distances(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, *, ids: bool = False
    ) -> pd.DataFrame:
        """Return `distances` for galaxies of a simulation box.

        Parameters
        ----------
        x, y, z : array_like of shape (n,)
            Mpc, on the filaments' axes.
        ids : bool
            Add `filament_id`.

        Returns
        -------
        DataFrame of shape (n, 3), or (n, 4) with ids
        """
        located = self._locate_galaxies(to_box_positions(x, y, z, self.period))
        return build_distance_table(self._measure_located(located, ids), ids)

    def place(self, ra: ArrayLike, dec: ArrayLike, redshift: ArrayLike) -> np.ndarray:
        """Return galaxies' (n, 3) positions; with groups compressed, at their group's distance."""
        positions = to_comoving_positions(ra, dec, redshift, self.cosmology)
        return scale_to_distances(positions, self._locate_galaxies(positions))

    def measure_positions(self, positions: np.ndarray) -> np.ndarray:
        """Return the three distances (n, 3) of comoving positions that lie within the survey."""
        located = self._locate_galaxies(positions)
        return self._measure_located(located, False, is_covered=True)[:, :3]

    def _locate_galaxies(self, positions: np.ndarray) -> np.ndarray:
        """Return the (n, 3) positions that galaxies' distances are measured from."""
        if not self.tracer_kind:
            return positions
        rows, located = find_finite_rows(positions), positions.copy()
        targets, tracers = positions[rows], self.tracers
        if not tracers:
            volume = SurveyVolume(targets) if self.on_sky else BoxVolume(targets, self.period)
            tracers = Tracers(targets, volume, self.tracer_kind)
        located[rows] = tracers.locate(targets)
        return located

    def _measure(
        self, ra: ArrayLike, dec: ArrayLike, z: np.ndarray, cosmology: Cosmology, ids: bool
    ) -> np.ndarray:
        if self.period or (self.traced_on and not self.on_sky):
            raise FeatureError("These filaments lie in a box, so galaxies need x, y and z.")
        positions = to_comoving_positions(ra, dec, z, self.cosmology)
        measured = self._measure_located(self._locate_galaxies(positions), ids, observed=True)
        if cosmology is not self.cosmology:
            ratio = compute_comoving_distance(z, cosmology) / compute_comoving_distance(
                z, self.cosmology
            )
            measured[:, :3] *= ratio[:, None]
        return measured

    def _measure_located(
        self, positions: np.ndarray, ids: bool, *, observed: bool = False, is_covered: bool = False
    ) -> np.ndarray:
        measured, rows = np.full((len(positions), 4), np.nan), find_finite_rows(positions)
        targets, (starts, ends) = positions[rows], self.segments()
        lengths = np.linalg.norm(ends - starts, axis=1)
        max_length = max(
            np.median(lengths) * (2 if self.traced_on else 1), lengths.sum() / TARGET_PIECE_COUNT
        )
        starts, ends, link_indices = subdivide_segments(
            starts, ends, lengths / max(max_length, 1e-9)
        )
        distances, piece = find_nearest_segment(starts, ends, targets, self.period)
        to_nodes = (
            compute_nearest_distance(nodes, targets, self.period)
            for nodes in (self.knots, self.modes)
        )
        measured[rows, :3] = np.column_stack([distances, *to_nodes])
        if ids:
            measured[rows, 3] = self.labels[link_indices[piece]] + 1
        if is_covered:
            return measured
        if self.traced_on:
            measured[rows[~self.traced_on.is_covered(targets)]] = np.nan
        elif not self.period:
            is_outside = is_outside_coverage(starts, targets, distances)
            if observed:
                is_outside[is_outside] = is_outside_cone(starts, targets[is_outside])
            if self.coverage_radii is not None:
                offsets, nearest = KDTree(self.points).query(targets[is_outside])
                is_outside[is_outside] = offsets > self.coverage_radii[nearest]
            measured[rows[is_outside | (distances > MAX_FILAMENT_DISTANCE_MPC)]] = np.nan
        return measured

    def measure_link_densities(self) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        assert self.traced_on
        return {0.0: (self.labels, self.traced_on.build_density().evaluate(self.segments()[0]))}

    def filaments(self, resamples: int = DEFAULT_RESAMPLES) -> pd.DataFrame:
        starts, ends = self.segments()
        table = self._tabulate_positions(starts[np.unique(self.labels, return_index=True)[1]])
        table.insert(0, "filament_id", table.index + 1)
        table["length"] = np.bincount(self.labels, np.linalg.norm(ends - starts, axis=1))
        if self.traced_on and resamples:
            density, keep = self.traced_on.build_density(), self.traced_on.is_dense
            table["survival"] = compute_survival(density, keep, starts, self.labels, resamples)
        return table

    def summary(self) -> pd.DataFrame:
        row: dict[str, float] = {}
        if self.on_sky:
            redshift = self._tabulate_positions(self.points)["redshift"]
            row |= {"z_low": redshift.min(), "z_high": redshift.max()}
        if traced := self.traced_on:
            row |= {"galaxies": len(traced.tracers.observed)}
            if self.tracer_kind == "groups":
                row["groups"] = len(traced.tracers.points)
            row["bandwidth_mpc"] = traced.get_median_bandwidth()
        row |= {kind: len(getattr(self, kind)) for kind in ("points", "knots", "modes")}
        return pd.DataFrame([row])

    def to_table(self, kind: str = "points") -> pd.DataFrame:
        table = self._tabulate_positions(getattr(self, kind))
        if kind == "points":
            table["knot"] = compute_nearest_distance(self.knots, self.points) == 0
            table["filament_id"] = label_points(self.links, self.labels) + 1
            if self.groups_compressed:
                table["groups_compressed"] = True
            if self.tracer_kind == "groups":
                table["group_centres"] = True
            if (radii := self._compute_coverage_radii()) is not None:
                table["coverage_radius"] = radii
        return table

    def _compute_coverage_radii(self) -> np.ndarray | None:
        """Return, for each point, the distance to the farthest tracer whose nearest point it is."""
        if not self.traced_on or self.period:
            return self.coverage_radii
        tracers = self.traced_on.tracers.points
        offsets, nearest = KDTree(self.points).query(tracers[self.traced_on.is_covered(tracers)])
        radii = np.zeros(len(self.points))
        np.maximum.at(radii, nearest, offsets + COVERAGE_MARGIN)
        return radii.round(2)

    def _tabulate_positions(self, points: np.ndarray) -> pd.DataFrame:
        if not self.on_sky:
            return pd.DataFrame(points, columns=["x", "y", "z"], copy=True)
        ra, dec = to_ra_dec(points)
        redshift = distance_to_redshift(np.linalg.norm(points, axis=1), self.cosmology)
        return pd.DataFrame({"ra": ra, "dec": dec, "redshift": redshift})
