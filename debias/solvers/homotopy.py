"""Compiled kernels that follow the solution of a Lasso on a Gram matrix as its penalty falls.

The problem is  min ½ℓᵀAℓ + xᵀℓ + g‖ℓ‖₁.  Its solution is piecewise linear in g, and each step
here goes to the next kink. Columns are permuted so that the k active ones come first, and
`factor` holds the first k rows of the Cholesky factor of A in that order. A step therefore
costs O(kd) and reads one row of A at most.

A may be singular and x may lie outside its range. A column that depends on the active ones then
replaces one of them. If it can replace none, the objective is unbounded below that g.

All kernels live in this file because Numba's cache does not notice changes in other files.
"""

from typing import NamedTuple

import numpy as np

from debias.jit import compile_kernel
from debias.linalg.grams import GramMatrices

SOLVED, UNBOUNDED, STALLED, SKIPPED = 0, 1, 2, 3
ALL_ROWS = -1  # the value of `held_out` that holds out no fold

# The fraction of a column's squared norm that lies outside the active span decides whether it may
# enter. Between these two bounds it is compared with the rounding error of its own computation.
DEPENDENCE_TOLERANCE, INDEPENDENCE_THRESHOLD = 1e-11, 1e-4
ROUNDING_ERROR = 1e-15
PERTURBATION = 1e-11  # x is perturbed by this fraction of ‖x‖∞, so that no two kinks coincide
MIN_APPROACH_RATE = 1e-9  # a gradient that approaches its bound more slowly counts as parallel
MAX_STEPS_PER_COLUMN = 100
EARLY_STOP_ERRORS = 2.0  # standard errors above its minimum at which cross-validation stops early


class PathState(NamedTuple):
    """The solver's state at one g. Vectors are in the permuted order."""

    factor: np.ndarray
    order: np.ndarray  # the column at each position
    coef: np.ndarray
    sign: np.ndarray
    forward_solution: np.ndarray  # solves factorᵀ forward_solution = sign
    coef_rate: np.ndarray  # −d coef / dg
    gradient: np.ndarray  # Aℓ + x, kept for inactive columns
    gradient_rate: np.ndarray  # −d gradient / dg
    norm: np.ndarray  # the diagonal of A by column, once read
    row: np.ndarray  # scratch
    g: np.ndarray  # one element
    counts: np.ndarray  # active columns, steps left, held-out fold


def allocate_factors(grams: GramMatrices, d: int, count: int) -> np.ndarray:
    """Allocate the factors of `count` paths. NumPy requests huge pages; Numba would not."""
    return np.empty((count, grams.max_rank + 1, d))


@compile_kernel
def start_path(grams: GramMatrices, held_out: int, x: np.ndarray, factor: np.ndarray) -> PathState:
    """Return the state at g = ‖x‖∞, where ℓ = 0."""
    d, rank = len(x), grams.max_rank
    v = np.zeros((8, d))
    g = np.full(1, np.abs(x).max())
    for j in range(d):
        v[4, j] = x[j] - np.copysign(
            PERTURBATION * g[0] * ((j * j * 0.6180339887 + j * 0.41421) % 1), x[j]
        )
    count = np.array([0, MAX_STEPS_PER_COLUMN * (rank + 10), held_out])
    return PathState(factor, np.arange(d), v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], g, count)


@compile_kernel
def _subtract_rows(out: np.ndarray, rows: np.ndarray, multipliers: np.ndarray, first: int) -> None:
    """out −= multipliers @ rows[:len(multipliers), first:], four rows per pass.

    Successive calls run in opposite directions, and so start on rows that are still in the cache.
    """
    k = len(multipliers)
    for block in range(k // 4):
        i = 4 * (block if k % 2 else k // 4 - 1 - block)
        a, b, c, e = rows[i, first:], rows[i + 1, first:], rows[i + 2, first:], rows[i + 3, first:]
        p, q, r, s = multipliers[i], multipliers[i + 1], multipliers[i + 2], multipliers[i + 3]
        for j in range(len(out)):
            out[j] -= p * a[j] + q * b[j] + r * c[j] + s * e[j]
    for i in range(k - k % 4, k):
        a, p = rows[i, first:], multipliers[i]
        for j in range(len(out)):
            out[j] -= p * a[j]


@compile_kernel
def _read_row(grams: GramMatrices, held_out: int, column: int, out: np.ndarray) -> None:
    """Write one row of A to `out`, in the original column order."""
    scale = 1.0 / (grams.sizes[-1] - (grams.sizes[held_out] if held_out >= 0 else 0.0))
    if grams.sums.size:
        total, part = grams.sums[-1, column], grams.sums[held_out, column]
        fold_weight = 1.0 if held_out >= 0 else 0.0
        for j in range(len(out)):
            out[j] = (total[j] - fold_weight * part[j]) * scale
    else:
        multipliers = np.zeros(len(grams.rows))
        for i in range(len(multipliers)):
            if grams.fold[i] != held_out:
                multipliers[i] = -scale * grams.rows[i, column]
        out[:] = 0.0
        _subtract_rows(out, grams.rows, multipliers, 0)


@compile_kernel
def _back_solve(factor: np.ndarray, k: int, right: np.ndarray, out: np.ndarray) -> None:
    """Solve the upper triangular system by back substitution, two rows per pass."""
    for i in range(k - 1, -1, -2):
        above = max(i - 1, 0)
        lower, upper, solved = factor[i, i + 1 : k], factor[above, i + 1 : k], out[i + 1 : k]
        first, second = right[i], right[above]
        for j in range(len(solved)):
            first -= lower[j] * solved[j]
            second -= upper[j] * solved[j]
        out[i] = first / factor[i, i]
        if i:
            out[above] = (second - factor[above, i] * out[i]) / factor[above, above]


@compile_kernel
def _swap_entries(vector: np.ndarray, p: int, q: int) -> None:
    vector[p], vector[q] = vector[q], vector[p]


@compile_kernel
def _rotate_left(vector: np.ndarray) -> None:
    first = vector[0]
    for j in range(len(vector) - 1):
        vector[j] = vector[j + 1]
    vector[-1] = first


@compile_kernel
def _drop_column(path: PathState, p: int) -> None:
    """Make the column at position p the first inactive one, and restore triangular form."""
    factor, forward_solution = path.factor, path.forward_solution
    k = path.counts[0]
    for i in range(k):
        if i > p:
            _rotate_left(factor[i, i - 1 : k])
            factor[i, k - 1] = 0.0
        else:
            _rotate_left(factor[i, p:k])
    for i in range(p, k - 1):
        upper, lower = factor[i, i:], factor[i + 1, i:]
        length = np.hypot(upper[0], lower[0])
        c, s = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = c * upper[j] + s * lower[j], c * lower[j] - s * upper[j]
        forward_solution[i], forward_solution[i + 1] = (
            c * forward_solution[i] + s * forward_solution[i + 1],
            c * forward_solution[i + 1] - s * forward_solution[i],
        )
    path.gradient[k - 1] = -path.g[0] * path.sign[p]
    path.gradient_rate[k - 1] = path.sign[p]
    _rotate_left(path.order[p:k])
    _rotate_left(path.coef[p:k])
    _rotate_left(path.sign[p:k])
    gradient_rate = path.gradient_rate[k - 1 :]
    last = factor[k - 1, k - 1 :]
    dropped_entry = forward_solution[k - 1]
    for j in range(len(gradient_rate)):
        gradient_rate[j] -= dropped_entry * last[j]
    path.counts[0] = k - 1


@compile_kernel
def _add_column(grams: GramMatrices, path: PathState, p: int, sign: float) -> bool:
    """Activate the column at position p. False if that shows the problem to be unbounded."""
    factor, order, coef = path.factor, path.order, path.coef
    column, value = order[p], 0.0
    _read_row(grams, path.counts[2], column, path.row)
    norm = path.norm[column] = max(path.row[column], 0.0)
    while True:
        k = path.counts[0]
        _swap_entries(order, p, k)
        _swap_entries(path.gradient, p, k)
        _swap_entries(path.gradient_rate, p, k)
        projection = np.empty(k)
        for i in range(k):
            factor[i, p], factor[i, k] = factor[i, k], factor[i, p]
            projection[i] = factor[i, k]
        new_row, inactive = factor[k, k:], order[k:]
        for j in range(len(new_row)):
            new_row[j] = path.row[np.uint64(inactive[j])]  # unsigned: no wraparound check
        _subtract_rows(new_row, factor, projection, k)
        if new_row[0] > INDEPENDENCE_THRESHOLD * norm and k < grams.max_rank:
            break
        _back_solve(factor, k, projection, projection)  # the column in the basis of the active ones
        size = np.sqrt(norm)
        for i in range(k):
            size += abs(projection[i]) * np.sqrt(path.norm[order[i]])
        if (
            new_row[0] > max(DEPENDENCE_TOLERANCE * norm, ROUNDING_ERROR * size**2)
            and k < grams.max_rank
        ):
            break
        # Move along the null direction until an active coefficient reaches zero.
        min_step, leaving = np.inf, -1
        for i in range(k):
            rate = sign * path.sign[i] * projection[i]
            if rate > 0 and rate**2 * path.norm[order[i]] > DEPENDENCE_TOLERANCE * norm > 0:
                candidate_step = abs(coef[i]) / rate
                if candidate_step < min_step:
                    min_step, leaving = candidate_step, i
        if leaving < 0:
            return False
        for i in range(k):
            coef[i] -= sign * min_step * projection[i]
        value += sign * min_step
        _drop_column(path, leaving)
        p = k

    scale = 1.0 / np.sqrt(new_row[0])
    forward_solution = path.forward_solution[k] = (sign - path.gradient_rate[k]) * scale
    gradient_rate = path.gradient_rate[k:]
    for j in range(len(new_row)):
        new_row[j] *= scale
        gradient_rate[j] += forward_solution * new_row[j]
    coef[k], path.sign[k] = value, sign
    path.counts[0] = k + 1
    return True


@compile_kernel
def _find_entering_column(
    gradient: np.ndarray, gradient_rate: np.ndarray, g: float, step: float
) -> tuple[float, int, float]:
    """Return the step at which a gradient first reaches its bound, its index or −1, and sign."""
    entering, sign = -1, 0.0
    for first in range(0, len(gradient), 64):
        values = gradient[first : first + 64]
        rates = gradient_rate[first : first + 64]
        crossings = 0
        for j in range(len(values)):  # branch-free, so it is vectorised
            crossings += abs(values[j] + step * rates[j]) > g - step
        for j in range(len(values) if crossings else 0):
            if abs(values[j] + step * rates[j]) > g - step:
                side = 1.0 if values[j] + step * rates[j] > 0 else -1.0
                approach_rate = 1.0 + side * rates[j]
                candidate_step = max(g - side * values[j], 0.0) / approach_rate
                if approach_rate > MIN_APPROACH_RATE and candidate_step < step:
                    step, entering, sign = candidate_step, first + j, -side
    return step, entering, sign


@compile_kernel
def advance_path(grams: GramMatrices, path: PathState, target: float) -> int:
    """Lower g to `target` and return the status. Unless SOLVED, `path.g` is where it stopped."""
    coef, coef_rate = path.coef, path.coef_rate
    while path.g[0] > target:
        k, g = path.counts[0], path.g[0]
        gradient, gradient_rate = path.gradient[k:], path.gradient_rate[k:]
        step, entering, sign = _find_entering_column(gradient, gradient_rate, g, g - target)
        event = k + entering if entering >= 0 else -1
        for i in range(k):
            if coef_rate[i] * path.sign[i] < 0 and -coef[i] / coef_rate[i] < step:
                step, event = max(-coef[i] / coef_rate[i], 0.0), i

        for i in range(k):
            coef[i] += step * coef_rate[i]
        for j in range(len(gradient)):
            gradient[j] += step * gradient_rate[j]
        if event < 0:
            path.g[0] = target
            break
        path.g[0] = g - step
        if event < k:
            _drop_column(path, event)
        elif not _add_column(grams, path, event, sign):
            return UNBOUNDED
        _back_solve(path.factor, path.counts[0], path.forward_solution, coef_rate)
        path.counts[1] -= 1
        if path.counts[1] < 0:
            return STALLED
    return SOLVED


@compile_kernel
def _compute_held_out_loss(grams: GramMatrices, path: PathState, x: np.ndarray) -> float:
    """Return the objective, penalty included, with the held-out fold's matrix as A."""
    k, held_out = path.counts[0], path.counts[2]
    columns, coef = path.order[:k], path.coef[:k]
    linear, square = 0.0, 0.0
    for i in range(k):
        linear += x[columns[i]] * coef[i] + path.g[0] * abs(coef[i])
    matrix = grams.sums[held_out] if grams.sums.size else grams.rows
    for i in range(k if grams.sums.size else len(matrix)):
        if grams.sums.size or grams.fold[i] == held_out:
            row, total = matrix[columns[i] if grams.sums.size else i], 0.0
            for j in range(k):
                total += row[columns[j]] * coef[j]
            square += total * (coef[i] if grams.sums.size else total)
    return 0.5 * square / grams.sizes[held_out] + linear


@compile_kernel
def _is_past_minimum(losses: np.ndarray) -> bool:
    """Whether the last mean of `losses` (n_values, n_folds) is significantly above the minimum."""
    best = 0
    for i in range(len(losses)):
        if losses[i].sum() < losses[best].sum():
            best = i
    error = losses[best].std() / np.sqrt(losses.shape[1] - 1)
    return best > 0 and losses[-1].mean() > losses[best].mean() + EARLY_STOP_ERRORS * error


def cross_validate(
    grams: GramMatrices, x: np.ndarray, grid: np.ndarray, stop_early: bool
) -> tuple[np.ndarray, int]:
    """Return held-out losses (n_reached, n_folds) on a decreasing grid, and the final status."""
    factors = allocate_factors(grams, len(x), len(grams.sizes) - 1)
    return _cross_validate(grams, x, grid, stop_early, factors)


@compile_kernel
def _cross_validate(
    grams: GramMatrices, x: np.ndarray, grid: np.ndarray, stop_early: bool, factors: np.ndarray
) -> tuple[np.ndarray, int]:
    paths = [start_path(grams, fold, x, factors[fold]) for fold in range(len(factors))]
    losses = np.empty((len(grid), len(factors)))
    for i in range(len(grid)):
        for f in range(len(factors)):
            status = advance_path(grams, paths[f], grid[i])
            if status != SOLVED:
                return losses[:i], status
            losses[i, f] = _compute_held_out_loss(grams, paths[f], x)
        if stop_early and _is_past_minimum(losses[: i + 1]):
            return losses[: i + 1], SKIPPED
    return losses, SOLVED
