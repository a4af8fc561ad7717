"""The bandwidth of a slice, and the check that it has enough galaxies to trace."""

import numpy as np
from scipy.spatial import KDTree

from features.errors import FeatureError, TooSparseError
from features.web.density import KernelDensity, bin_points
from features.web.neighbours import label_linked_points

MIN_DEGREES, MAX_DEGREES = 0.001, 20  # degrees
MIN_GALAXIES = 100
# The neighbours of the median galaxy, each weighted by a kernel that peaks at 1.
TARGET_NEIGHBOURS, MIN_NEIGHBOURS = 10.0, 3.0
MAX_WIDENING = 2.0
MAX_MPC = 35.0  # smoothing over more than a void's radius leaves no filaments to find
PROBE_COUNT = 1000
FIELD_GAP = 4.0  # bandwidths of empty sky that separate two fields


def compute_rule_of_thumb_bandwidth(points: np.ndarray) -> float:
    """Return, in radians, a quarter of the best bandwidth h for a von Mises sample like this one.

    h⁶ = 8 sinh²κ / (nκ[(1 + 4κ²) sinh 2κ − 2κ cosh 2κ]), where κ = R(3 − R²)/(1 − R²) and R is the
    length of the mean of the n unit vectors.
    """
    spread = max(points.var(axis=0).sum(), 1e-20)  # 1 − R², without the cancellation
    kappa = max(np.sqrt(max(1 - spread, 0)) * (2 + spread) / spread, 0.01)
    # The published form, divided through by exp(2κ) so that it cannot overflow.
    sinh, cosh = -np.expm1(-4 * kappa), 1 + np.exp(-4 * kappa)
    curvature = len(points) * kappa * ((1 + 4 * kappa**2) * sinh - 2 * kappa * cosh)
    return float((4 * np.expm1(-2 * kappa) ** 2 / curvature) ** (1 / 6) / 4)


def choose_bandwidth(points: np.ndarray, degrees: float | None, mpc_per_radian: float) -> float:
    """Return the bandwidth in radians for sorted points: the user's `degrees`, or else the rule's.

    With separate fields, the rule uses only the largest. Its bandwidth is at most 35 Mpc, where
    `mpc_per_radian` is known (not NaN), and widens up to twofold until the median galaxy has 10
    kernel-weighted neighbours. TooSparseError says that this failed, that the user's bandwidth
    gives under 3 neighbours, or that there are under 100 distinct positions.
    """
    if degrees is not None and not MIN_DEGREES <= degrees <= MAX_DEGREES:
        raise FeatureError(
            f"The bandwidth must be {MIN_DEGREES}° to {MAX_DEGREES}°, not {degrees:g}°."
        )
    distinct = points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]
    if len(distinct) < MIN_GALAXIES:
        raise _build_sparse_error(f"{len(distinct):,} distinct positions")
    if degrees is not None:
        if (count := _count_neighbours(distinct, np.radians(degrees))) < MIN_NEIGHBOURS:
            raise TooSparseError(
                f"The positions are too sparse for a bandwidth of {degrees:g}°: a typical galaxy "
                f"has {count:.1f} neighbours under the kernel, and tracing needs "
                f"{MIN_NEIGHBOURS:g}. Use a wider bandwidth, or a denser slice of positions."
            )
        return float(np.radians(degrees))

    bandwidth = _apply_rule_to_largest_field(points)
    max_bandwidth = np.fmin(MAX_WIDENING * bandwidth, MAX_MPC / mpc_per_radian)
    bandwidth = max(min(bandwidth, max_bandwidth), np.radians(MIN_DEGREES))
    while _count_neighbours(distinct, bandwidth) < TARGET_NEIGHBOURS:
        if (bandwidth := 1.1 * bandwidth) > max_bandwidth:
            spacing = np.degrees(np.median(KDTree(distinct).query(distinct, k=[2])[0]))
            raise _build_sparse_error(
                f"{len(distinct):,} positions, typically {spacing:.2g}° apart,"
            )
    return float(bandwidth)


def _build_sparse_error(positions: str) -> TooSparseError:
    advice = "Use a denser slice of positions (some thousands), or thicker slices."
    return TooSparseError(f"{positions} are too sparse to trace filaments on. {advice}")


def subsample_points(points: np.ndarray) -> np.ndarray:
    """Return enough of the sorted points to take a quantile over."""
    return points[:: len(points) // PROBE_COUNT + 1]


def _count_neighbours(points: np.ndarray, bandwidth: float) -> float:
    density = KernelDensity(points, np.ones(len(points)), bandwidth).evaluate(
        subsample_points(points)
    )
    return max(float(np.median(density)) - 1, 0)


def _apply_rule_to_largest_field(points: np.ndarray) -> float:
    """Apply the rule to one field alone; over several, it would measure the sky between them."""
    bandwidth = max(compute_rule_of_thumb_bandwidth(points), np.radians(MIN_DEGREES))
    centres, counts = bin_points(points, bandwidth)
    fields = label_linked_points(centres, FIELD_GAP * bandwidth)
    sizes = np.bincount(fields, counts)
    if not MIN_GALAXIES <= sizes.max() <= 0.95 * len(points):
        return bandwidth
    inside = fields[KDTree(centres).query(points)[1]] == sizes.argmax()
    return _apply_rule_to_largest_field(points[inside])
