"""How well supplied 3-D filaments lie on the galaxies, and the scale at which they lie best.

Each probe galaxy is paired with a control point 10 Mpc away in a random direction, within the
surveyed volume. With d and d′ their distances to the filaments, capped at 10 Mpc, the pair's
contrast is (d′ − d) / (d′ + d). Unrelated filaments give a mean of 0 whatever their density and
coverage, so frames can be compared by it.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from features.errors import FeatureError
from features.geometry.groups import compress_groups, find_groups
from features.geometry.sphere import normalize_vectors
from features.geometry.volume import BoxVolume, SurveyVolume, apply_minimum_image, find_finite_rows
from features.web.frames import Frame
from features.web.segments import subdivide_segments
from features.web.spatial_web import SpatialWeb
from features.web.tracers import Tracers

CONTROL_OFFSET = 10.0  # Mpc; also the cap on distances, and the side of the cells for errors
SOFTENING = 0.5  # Mpc, added to the denominator of a contrast
MAX_GALAXIES, PROBE_COUNT, SCAN_PROBE_COUNT = 40_000, 8000, 1500
CONTROL_DRAWS = 8
MIN_PIECE_COUNT, MAX_PIECE_COUNT, PIECES_PER_EXTENT = 30_000, 1_000_000, 1000
MIN_CELL_COUNT = 5
SCAN_RANGE = 0.5  # in ln(factor), either side of each centre; Mpc/h needs 0.39
SCAN_STEP, DISPLACEMENT = 2.0, 2.0  # Mpc at the median galaxy
LOG_STEP_RANGE = (0.001, 0.02)
MIN_FINGER_OFFSET = 4.0  # Mpc that compression moves a galaxy at the tip of a finger of god


class Estimate(NamedTuple):
    """A mean, with its standard error from cells of 10 Mpc."""

    mean: float
    error: float

    @property
    def z_score(self) -> float:
        return self.mean / self.error if self.error else 0.0


class Alignment:
    """Probe galaxies and their control points, measured against filaments in any frame.

    Parameters
    ----------
    web : SpatialWeb
        In the file's coordinates, and not wrapped into a periodic box.
    positions : ndarray of shape (n, 3)
        The galaxies in comoving Mpc. Rows with NaN are ignored.
    is_survey : bool
        Whether they are in redshift space around an observer at the origin, and not in a box.
    period : float, optional
        The side of a periodic box.

    Raises
    ------
    FeatureError
        If the galaxies are too few, or fill too small a volume.
    """

    def __init__(
        self, web: SpatialWeb, positions: np.ndarray, is_survey: bool, period: float | None = None
    ) -> None:
        self.cosmology, self.period = web.cosmology, period
        self._tree = KDTree(_sample_filaments(web), balanced_tree=False, compact_nodes=False)
        rng = np.random.default_rng(0)
        self.observed = _select_galaxies(positions, self._tree.data if is_survey else None, rng)
        self.compressed = self.observed
        self.volume: SurveyVolume | BoxVolume
        if is_survey:
            self.volume = SurveyVolume(self.observed, allow_flat=True)
            self.compressed = compress_groups(
                self.observed, find_groups(self.observed, self.volume)
            )
        else:
            self.volume = BoxVolume(self.observed, period)
        self._pairs = self._draw_pairs(rng)
        self._cells = _label_cells(self._pairs[0])
        if len(np.unique(self._cells)) < MIN_CELL_COUNT:
            raise FeatureError(f"The volume is too small for offsets of {CONTROL_OFFSET:g} Mpc.")

    def _draw_pairs(self, rng: np.random.Generator) -> np.ndarray:
        """Return the probes and their control points: (2, m, 3)."""
        probes = self.compressed[
            rng.integers(len(self.compressed), size=CONTROL_DRAWS * PROBE_COUNT)
        ]
        controls = probes + CONTROL_OFFSET * normalize_vectors(rng.normal(size=probes.shape))
        return np.stack([probes, controls])[:, self.volume.contains(controls)][:, :PROBE_COUNT]

    def is_clustered(self) -> bool:
        """Return whether the galaxies are more clustered than random points."""
        return Tracers(self.observed, self.volume, "galaxies").is_clustered()

    def measure_contrasts(self, frame: Frame, count: int | None = None) -> np.ndarray:
        """Return the contrast of each pair, or of the first `count`."""
        return self._compare(self._pairs[:, :count], frame)

    def summarize(self, contrasts: np.ndarray) -> Estimate:
        """Average the pairs' contrasts, or their differences between two frames."""
        return _average_by_cell(contrasts, self._cells[: len(contrasts)])

    def measure_displaced_contrasts(self, frame: Frame) -> list[np.ndarray]:
        """Return the contrasts after six small rotations of a survey, or translations of a box."""
        steps = DISPLACEMENT * np.concatenate([np.eye(3), -np.eye(3)])
        if isinstance(self.volume, BoxVolume):
            return [self._compare(self._pairs + step, frame) for step in steps]
        rotations = Rotation.from_rotvec(steps / _compute_median_radius(self.observed)).as_matrix()
        return [self._compare(self._pairs @ rotation, frame) for rotation in rotations]

    def measure_finger_contrasts(self, frame: Frame) -> tuple[Estimate, Estimate]:
        """Return the mean contrast at the tips of the fingers of god, and at their centres.

        The control points lie 2 Mpc away across the line of sight, on four sides.
        """
        is_tip = np.linalg.norm(self.observed - self.compressed, axis=1) > MIN_FINGER_OFFSET
        tips, centres = self.observed[is_tip], self.compressed[is_tip]
        first = normalize_vectors(np.cross(tips, np.random.default_rng(0).normal(size=tips.shape)))
        second = np.cross(first, normalize_vectors(tips))
        steps = DISPLACEMENT * np.concatenate([first, -first, second, -second])
        cells = np.tile(_label_cells(centres), 4)

        def measure_contrast(points: np.ndarray) -> Estimate:
            points = np.tile(points, (4, 1))
            return _average_by_cell(self._compare(np.stack([points, points + steps]), frame), cells)

        return measure_contrast(tips), measure_contrast(centres)

    def fit_factor(self) -> float:
        """Return the Mpc per unit of the file with the highest contrast.

        The scan covers 0.6 to 1.65 times each of: 1, the ratio of the galaxies' median radius to
        the filaments', and the power of 1,000 nearest to that ratio.
        """
        radius = _compute_median_radius(self.observed)
        step = np.clip(SCAN_STEP / radius, *LOG_STEP_RANGE)
        ratio = np.log(radius / _compute_median_radius(self._tree.data))
        centres = np.array([0, ratio, np.log(1000) * np.round(ratio / np.log(1000))])
        offsets = np.arange(-round(SCAN_RANGE / step), round(SCAN_RANGE / step) + 1)
        log_factors = step * np.unique(np.round(centres / step)[:, None] + offsets)
        scores = [
            self.summarize(self.measure_contrasts(Frame("", factor), SCAN_PROBE_COUNT)).z_score
            for factor in np.exp(log_factors)
        ]

        def compute_loss(log_factor: float) -> float:
            return -self.measure_contrasts(Frame("", np.exp(log_factor))).sum()

        best = min(log_factors[np.argmax(scores)] + step * np.arange(-2, 3), key=compute_loss)
        bounds, options = (best - step, best + step), {"xatol": step / 30}
        return float(np.exp(minimize_scalar(compute_loss, bounds=bounds, options=options).x))

    def _compare(self, pairs: np.ndarray, frame: Frame) -> np.ndarray:
        """Return each pair's contrast, which is positive if its first point is the nearer."""
        first, second = self._measure_distances(pairs.reshape(-1, 3), frame).reshape(2, -1)
        return (second - first) / (second + first + SOFTENING)

    def _measure_distances(self, positions: np.ndarray, frame: Frame) -> np.ndarray:
        """Return the distances in Mpc to the filaments, capped at `CONTROL_OFFSET`."""
        points, scale = frame.to_file(positions, self.cosmology), frame.factor
        if frame.cosmology is not None and len(points):
            scale = float(np.linalg.norm(positions) / np.linalg.norm(points))
        if self.period:
            centre = (self._tree.mins + self._tree.maxes) / 2
            points = centre + apply_minimum_image(points - centre, self.period / scale)
        distances = self._tree.query(points, distance_upper_bound=CONTROL_OFFSET / scale)[0]
        return np.minimum(scale * distances, CONTROL_OFFSET)


def _compute_median_radius(points: np.ndarray) -> float:
    return max(float(np.median(np.linalg.norm(points, axis=1))), 1e-30)


def _sample_filaments(web: SpatialWeb) -> np.ndarray:
    """Return points along the filaments, without the segments that wrap around a periodic box."""
    starts, ends = web.segments()
    lengths = np.linalg.norm(ends - starts, axis=1)
    extent = max(np.ptp(web.points, axis=0).max(), 1e-30)
    is_wrapped = lengths > max(extent / 2, 5 * np.median(lengths))
    starts, ends, lengths = (array[~is_wrapped] for array in (starts, ends, lengths))
    count = np.clip(PIECES_PER_EXTENT * lengths.sum() / extent, MIN_PIECE_COUNT, MAX_PIECE_COUNT)
    piece_counts = lengths * count / max(lengths.sum(), 1e-300)
    starts, ends, _ = subdivide_segments(starts, ends, piece_counts)
    return (starts + ends) / 2


def _select_galaxies(
    positions: np.ndarray, filament_points: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return at most `MAX_GALAXIES` finite positions, in an order independent of the file's.

    With `filament_points` they fill a patch of the filaments' sky, so that groups stay whole.
    """
    positions = positions[find_finite_rows(positions)]
    if len(positions) <= MAX_GALAXIES:
        return positions
    if filament_points is None:
        return positions[rng.choice(len(positions), MAX_GALAXIES, replace=False)]
    directions = normalize_vectors(positions)
    filament_sky = normalize_vectors(filament_points[:: len(filament_points) // 1000 + 1])
    sample = directions[rng.choice(len(directions), 1000)]
    centre = sample[KDTree(filament_sky).query(sample, k=[10])[0].argmin()]
    return positions[np.sort(np.argpartition(-directions @ centre, MAX_GALAXIES)[:MAX_GALAXIES])]


def _label_cells(points: np.ndarray) -> np.ndarray:
    return np.unique(points // CONTROL_OFFSET @ [1, 2**17, 2**34], return_inverse=True)[1]


def _average_by_cell(values: np.ndarray, cells: np.ndarray) -> Estimate:
    """Average the nonzero values. The error is the scatter under sign flips of whole cells."""
    count = max(int(np.count_nonzero(values)), 1)
    return Estimate(values.sum() / count, float(np.linalg.norm(np.bincount(cells, values))) / count)
