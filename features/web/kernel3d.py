"""Compiled mean shift under a Gaussian kernel in three dimensions.

It shares the loop and the neighbour search with `kernel`, so coordinates lie within ±1. With
offsets in bandwidths, their weighted mean m is the gradient of the log density, and their
covariance C is its Hessian plus the identity. On a ridge, m is parallel to C's major axis.
"""

import numpy as np

from features.web.kernel import (
    GOAL_EVALUATE,
    GOAL_MODE,
    GOAL_RIDGE,
    Step,
    Vector,
    approximate_exp,
    compile_kernel,
    iterate_mean_shift,
)

TAIL = 3.5  # a galaxy counts until its weight is exp(−TAIL²/2) of the nearest one's
BUFFER_RADIUS = 4.4  # bandwidths: the usual radius of the buffer
TOLERANCE = 3e-3  # a step this short ends the iteration
MAX_STEPS = 60
MAX_GAIN, MAX_STEP_LENGTH = 4.0, 0.5


@compile_kernel
def run_mean_shift_3d(
    starts: np.ndarray, galaxies: np.ndarray, keys: np.ndarray, side: float, goal: int
) -> np.ndarray:
    """Run `iterate_mean_shift` in three dimensions."""
    limits = MAX_STEPS, BUFFER_RADIUS, TAIL, 1e30  # the allowed drift is constant
    return iterate_mean_shift(starts, galaxies, keys, side, goal, _compute_step, limits)


@compile_kernel
def _compute_step(
    x: Vector, buffer: np.ndarray, count: int, nearest: float, bandwidth: float, goal: int
) -> Step:
    total, m, c = _compute_moments(x, buffer, count, nearest, bandwidth)
    axis, major, middle = _compute_principal_axis(c)
    if goal == GOAL_RIDGE:
        along = _dot(m, axis)
        m = (m[0] - along * axis[0], m[1] - along * axis[1], m[2] - along * axis[2])
    length = np.sqrt(_dot(m, m))
    converged = goal == GOAL_EVALUATE or length < TOLERANCE
    if not converged:
        m = _scale_to_newton_step(m, c, length)
        x = (x[0] + bandwidth * m[0], x[1] + bandwidth * m[1], x[2] + bandwidth * m[2])
    return x, axis, total, major if goal == GOAL_MODE else middle, converged


@compile_kernel
def _scale_to_newton_step(m: Vector, c: tuple[Vector, Vector, Vector], length: float) -> Vector:
    """Stretch the mean shift to where the log density peaks along it, within safe bounds."""
    curvature = 1 - _dot(m, (_dot(c[0], m), _dot(c[1], m), _dot(c[2], m))) / length**2
    gain = max(1.0, min(1 / max(curvature, 1 / MAX_GAIN), MAX_STEP_LENGTH / length))
    return gain * m[0], gain * m[1], gain * m[2]


@compile_kernel
def _compute_moments(
    x: Vector, buffer: np.ndarray, count: int, nearest: float, bandwidth: float
) -> tuple[float, Vector, tuple[Vector, Vector, Vector]]:
    """Return the total weight, and the offsets' mean and covariance."""
    total = su = sv = sw = suu = suv = suw = svv = svw = sww = 0.0
    xs, ys, zs, weights, scale = buffer[0], buffer[1], buffer[2], buffer[3], 1 / bandwidth
    for k in range(count):
        u, v, w = (xs[k] - x[0]) * scale, (ys[k] - x[1]) * scale, (zs[k] - x[2]) * scale
        weight = weights[k] * approximate_exp((nearest * nearest - (u * u + v * v + w * w)) / 2)
        total, su, sv, sw = total + weight, su + weight * u, sv + weight * v, sw + weight * w
        suu, suv, suw = suu + weight * u * u, suv + weight * u * v, suw + weight * u * w
        svv, svw, sww = svv + weight * v * v, svw + weight * v * w, sww + weight * w * w
    u, v, w = su / total, sv / total, sw / total
    uu, uv, uw = suu / total - u * u, suv / total - u * v, suw / total - u * w
    vv, vw, ww = svv / total - v * v, svw / total - v * w, sww / total - w * w
    return total, (u, v, w), ((uu, uv, uw), (uv, vv, vw), (uw, vw, ww))


@compile_kernel
def _compute_principal_axis(c: tuple[Vector, Vector, Vector]) -> tuple[Vector, float, float]:
    """Return a symmetric matrix's major axis and two largest eigenvalues, by Cardano's formula."""
    mean = (c[0][0] + c[1][1] + c[2][2]) / 3
    a, b, d = _subtract_diagonal(c, mean)
    spread = np.sqrt((_dot(a, a) + _dot(b, b) + _dot(d, d)) / 6) + 1e-30
    angle = np.arccos(min(max(_dot(a, _cross(b, d)) / (2 * spread**3), -1.0), 1.0)) / 3
    major = mean + 2 * spread * np.cos(angle)
    middle = mean + 2 * spread * np.cos(angle - 2 * np.pi / 3)
    a, b, d = _subtract_diagonal(c, major)
    axis, square = (1e-30, 0.0, 0.0), 1e-60
    for normal in (_cross(a, b), _cross(b, d), _cross(d, a)):
        if _dot(normal, normal) > square:
            axis, square = normal, _dot(normal, normal)
    length = np.sqrt(square)
    return (axis[0] / length, axis[1] / length, axis[2] / length), major, middle


@compile_kernel
def _subtract_diagonal(
    c: tuple[Vector, Vector, Vector], shift: float
) -> tuple[Vector, Vector, Vector]:
    (uu, uv, uw), (_, vv, vw), (_, _, ww) = c
    return (uu - shift, uv, uw), (uv, vv - shift, vw), (uw, vw, ww - shift)


@compile_kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
