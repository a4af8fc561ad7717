"""The compiled mean-shift loop, and its step under a von Mises kernel.

On unit vectors the kernel exp((x·X − 1)/b²) is the Gaussian exp(−|x − X|²/2b²), so only nearby
galaxies count. They are copied into a buffer, which is refilled when the point drifts. Offsets are
in bandwidths. The Hessian of the log density is then the weighted covariance of the offsets minus
the identity, so a ridge runs along the covariance's major axis.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

KEY_BITS = 21  # per axis, so that a voxel's three indices fit one integer and sort by x, y, z
BUFFER_RADIUS = 6.0  # bandwidths: the usual radius of the buffer, and the side of a voxel
TAIL = 5.0  # a galaxy counts until its weight is exp(−TAIL²/2) of the nearest one's
MAX_BUFFER_DRIFT = 0.5  # how far a point may move before its buffer is refilled
TOLERANCE = 1e-5  # a step this short ends the iteration
MAX_STEPS = 1000
GOAL_EVALUATE, GOAL_RIDGE, GOAL_MODE = 0, 1, 2

Vector = tuple[float, float, float]
# The next point, the ridge's tangent, the total weight, the eigenvalue to test, and convergence.
Step = tuple[Vector, Vector, float, float, bool]


def compile_kernel(function: Callable, inline: str = "never") -> Any:
    """Compile a serial kernel that releases the GIL, and cache it if the disk is writable."""
    options: Any = {"nogil": True, "fastmath": True, "error_model": "numpy", "inline": inline}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


# Inlined, because Numba cannot cache a caller that passes a compiled function at run time.
@partial(compile_kernel, inline="always")
def iterate_mean_shift(
    starts: np.ndarray,
    galaxies: np.ndarray,
    keys: np.ndarray,
    side: float,
    goal: int,
    compute_step: Callable[..., Step],
    limits: tuple[int, float, float, float],
) -> np.ndarray:
    """Iterate `compute_step` from each of the (m, 4) `starts`, a point and its bandwidth.

    `galaxies` is (4, n): x, y, z and weight, sorted by the `keys` of voxels of this `side`.
    `limits` holds the maximum step count, the buffer's radius, the kernel's tail, and the offset of
    the nearest galaxy beyond which the allowed drift shrinks. Each result row has the end point
    (3), the ridge's tangent (3), the sum of kernel weights, and 1 if the point converged where the
    density is concave across the ridge, or for `GOAL_MODE` in every direction.
    """
    max_steps, radius, tail, far_offset = limits
    result = np.empty((len(starts), 8))
    buffer = np.empty_like(galaxies)
    for row in range(len(starts)):
        x = anchor = (starts[row, 0], starts[row, 1], starts[row, 2])
        bandwidth, count, nearest = starts[row, 3], 0, 0.0
        for _ in range(max_steps):
            drift = compute_distance(x, anchor) * max(1.0, nearest / far_offset)
            if not count or drift > MAX_BUFFER_DRIFT * bandwidth:
                count, nearest = gather_neighbours(
                    x, galaxies, keys, bandwidth, buffer, side, radius, tail
                )
                anchor = x
            x, tangent, total, eigenvalue, converged = compute_step(
                x, buffer, count, nearest, bandwidth, goal
            )
            if converged:
                break
        result[row, :3] = x
        result[row, 3:6] = tangent
        result[row, 6] = total * np.exp(-nearest * nearest / 2)
        result[row, 7] = converged and eigenvalue < 1
    return result


@compile_kernel
def run_mean_shift_sphere(
    starts: np.ndarray, galaxies: np.ndarray, keys: np.ndarray, side: float, goal: int
) -> np.ndarray:
    """Run `iterate_mean_shift` on the unit sphere."""
    limits = MAX_STEPS, BUFFER_RADIUS, TAIL, 3.0
    return iterate_mean_shift(starts, galaxies, keys, side, goal, _compute_step, limits)


@compile_kernel
def _compute_step(
    x: Vector, buffer: np.ndarray, count: int, nearest: float, bandwidth: float, goal: int
) -> Step:
    east, north = _build_tangent_basis(x)
    total, u, v, uu, uv, vv = _compute_moments(x, east, north, buffer, count, nearest, bandwidth)
    angle, half_gap = np.arctan2(2 * uv, uu - vv) / 2, np.sqrt((uu - vv) ** 2 / 4 + uv * uv)
    cos, sin = np.cos(angle), np.sin(angle)  # the covariance's major axis
    if goal == GOAL_RIDGE:
        across = v * cos - u * sin
        u, v = -across * sin, across * cos
    converged = goal == GOAL_EVALUATE or u * u + v * v < TOLERANCE**2
    if not converged:
        shift = _combine_vectors(u, east, v, north)
        x = _normalize_vector(_combine_vectors(1.0, x, bandwidth, shift))
    eigenvalue = (uu + vv) / 2 + (half_gap if goal == GOAL_MODE else -half_gap)
    return x, _combine_vectors(cos, east, sin, north), total, eigenvalue, converged


@compile_kernel
def gather_neighbours(
    x: Vector,
    galaxies: np.ndarray,
    keys: np.ndarray,
    bandwidth: float,
    buffer: np.ndarray,
    side: float,
    radius: float,
    tail: float,
) -> tuple[int, float]:
    """Fill `buffer` with the neighbours of `x`; return their count and the minimum offset."""
    while True:
        count, nearest = _collect_within_radius(x, radius * bandwidth, galaxies, keys, side, buffer)
        nearest /= bandwidth
        required_radius = np.hypot(nearest + MAX_BUFFER_DRIFT, tail) + MAX_BUFFER_DRIFT
        if count and radius >= required_radius:
            return count, nearest
        radius = required_radius + 0.01 if count else 2 * radius


@compile_kernel
def _collect_within_radius(
    x: Vector,
    radius: float,
    galaxies: np.ndarray,
    keys: np.ndarray,
    side: float,
    buffer: np.ndarray,
) -> tuple[int, float]:
    count, min_square = 0, 4.0
    low, high = _get_voxel_range(x[2], radius, side)
    for i in range(*_get_voxel_range(x[0], radius, side)):
        for j in range(*_get_voxel_range(x[1], radius, side)):
            column = (i << KEY_BITS | j) << KEY_BITS
            k = np.searchsorted(keys, column + low)
            while k < len(keys) and keys[k] < column + high:
                a, b, c = galaxies[0, k], galaxies[1, k], galaxies[2, k]
                square = (a - x[0]) ** 2 + (b - x[1]) ** 2 + (c - x[2]) ** 2
                # Writing always, and counting only the hits, avoids an unpredictable branch.
                buffer[0, count], buffer[1, count], buffer[2, count] = a, b, c
                buffer[3, count] = galaxies[3, k]
                count += square < radius * radius
                min_square = min(min_square, square)
                k += 1
    return count, np.sqrt(min_square)


@compile_kernel
def _get_voxel_range(centre: float, radius: float, side: float) -> tuple[int, int]:
    return int(max(centre + 1 - radius, 0.0) / side), int(min(centre + 1 + radius, 2.0) / side) + 1


@compile_kernel
def _compute_moments(
    x: Vector, east: Vector, north: Vector, buffer: np.ndarray, count: int, nearest: float, b: float
) -> tuple[float, float, float, float, float, float]:
    """Return the total weight, and the offsets' mean (2) and covariance (3) in the sky plane."""
    total = su = sv = suu = suv = svv = 0.0
    xs, ys, zs, weights = buffer[0], buffer[1], buffer[2], buffer[3]
    scale = 1 / (b * b)
    for k in range(count):
        dx, dy, dz = xs[k] - x[0], ys[k] - x[1], zs[k] - x[2]
        weight = weights[k] * approximate_exp(
            (nearest * nearest - (dx * dx + dy * dy + dz * dz) * scale) / 2
        )
        u = dx * east[0] + dy * east[1] + dz * east[2]
        v = dx * north[0] + dy * north[1] + dz * north[2]
        total, su, sv = total + weight, su + weight * u, sv + weight * v
        suu, suv, svv = suu + weight * u * u, suv + weight * u * v, svv + weight * v * v
    u, v, scale = su / total / b, sv / total / b, scale / total
    return total, u, v, suu * scale - u * u, suv * scale - u * v, svv * scale - v * v


@compile_kernel
def approximate_exp(t: float) -> float:
    """Return exp(t) to 1e-7 of the largest weight, in a form that the compiler can vectorise."""
    t = max(t, -40.0) / 32
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(5):
        value *= value
    return value


@compile_kernel
def _build_tangent_basis(x: Vector) -> tuple[Vector, Vector]:
    """Return two perpendicular directions on the sky at x; near a pole, those of another axis."""
    a, b, c = _normalize_vector((-x[1], x[0], 0.0) if abs(x[2]) < 0.9 else (0.0, -x[2], x[1]))
    return (a, b, c), (x[1] * c - x[2] * b, x[2] * a - x[0] * c, x[0] * b - x[1] * a)


@compile_kernel
def _combine_vectors(a: float, x: Vector, b: float, y: Vector) -> Vector:
    return a * x[0] + b * y[0], a * x[1] + b * y[1], a * x[2] + b * y[2]


@compile_kernel
def compute_distance(x: Vector | np.ndarray, y: Vector | np.ndarray) -> float:
    return np.sqrt((x[0] - y[0]) ** 2 + (x[1] - y[1]) ** 2 + (x[2] - y[2]) ** 2)


@compile_kernel
def _normalize_vector(x: Vector) -> Vector:
    return _combine_vectors(1 / compute_distance(x, (0.0, 0.0, 0.0)), x, 0.0, x)
