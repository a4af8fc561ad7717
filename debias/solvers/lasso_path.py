"""The exact solver for  min ½ℓᵀAℓ + xᵀℓ + g‖ℓ‖₁,  checked against its optimality conditions."""

import numpy as np

from debias.errors import ConvergenceError, InfeasibleError
from debias.linalg.grams import GramMatrices
from debias.solvers import homotopy

TOLERANCE = 1e-6  # on the optimality conditions, relative to ‖x‖∞


class LassoPath:
    """Solutions for decreasing penalties; each call continues from the previous one.

    Error messages give penalties as multiples of `unit`.
    """

    def __init__(self, grams: GramMatrices, linear: np.ndarray, unit: float = 1.0) -> None:
        self._grams, self._unit = grams, unit
        self._linear = np.array(linear, dtype=np.float64)
        (factor,) = homotopy.allocate_factors(grams, len(self._linear), 1)
        self._path = homotopy.start_path(grams, homotopy.ALL_ROWS, self._linear, factor)

    @property
    def columns(self) -> np.ndarray:
        """The active columns and, once the path is infeasible, the one that could not enter."""
        return self._path.order[: self._path.counts[0] + 1]

    def advance(self, penalty: float) -> np.ndarray:
        """Return the solution (d,) at `penalty`, which must not exceed the previous one."""
        path = self._path
        status = homotopy.advance_path(self._grams, path, float(penalty))
        requested, reached = penalty / self._unit, path.g[0] / self._unit
        if status == homotopy.UNBOUNDED:
            raise InfeasibleError(
                f"γ/n = {requested:.4g} is infeasible: no weights balance this query that closely. "
                f"The smallest feasible value is {reached:.4g}."
            )
        if status == homotopy.STALLED:
            raise ConvergenceError(
                f"The solver reached its step limit at γ/n = {reached:.4g}. {requested:.4g} may "
                "still be feasible: try solver='cvxpy'."
            )
        k = path.counts[0]
        solution = np.zeros(len(self._linear))
        solution[path.order[:k]] = path.coef[:k]
        return solution

    def check_optimality(self, solution: np.ndarray, penalty: float) -> np.ndarray:
        """Return `solution` if it meets the KKT conditions, computed from the Gram matrix."""
        gradient = self._grams.matvec(solution) + self._linear
        violation = max(
            np.abs(gradient).max() - penalty,
            (gradient @ solution + penalty * np.abs(solution).sum())
            / max(np.abs(solution).sum(), np.finfo(float).tiny),
        )
        if not violation <= TOLERANCE * np.abs(self._linear).max():
            raise ConvergenceError(
                f"The solution at γ/n = {penalty / self._unit:.4g} misses its optimality "
                f"conditions by {violation:.2g}: the columns are too nearly collinear for it."
            )
        return solution

    def solve(self, penalty: float) -> np.ndarray:
        """Call `advance`, then `check_optimality`."""
        return self.check_optimality(self.advance(penalty), penalty)


def solve_path(
    gram: np.ndarray | GramMatrices, linear: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Solutions (len(penalties), d) for decreasing penalties; NaN where infeasible."""
    path = LassoPath(
        gram if isinstance(gram, GramMatrices) else GramMatrices.from_matrix(gram), linear
    )
    solutions = np.full((len(penalties), len(linear)), np.nan)
    for row, penalty in zip(solutions, penalties, strict=True):
        try:
            row[:] = path.solve(penalty)
        except InfeasibleError:
            break
    return solutions
