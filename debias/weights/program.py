"""The debiasing program for one set of propensity scores. It does not depend on the outcome."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from debias.errors import ConvergenceError, InfeasibleError, InferenceError
from debias.linalg.design_matrix import DesignMatrix, subtract_centre
from debias.linalg.grams import GramMatrices
from debias.solvers import homotopy
from debias.solvers.lasso_path import LassoPath
from debias.solvers.primal import solve_primal
from debias.threads import SharedCache, map_in_threads
from debias.validation import check_choice, validate_array

RULES = ("min-cv", "1se", "min-feasible")
SOLVERS = ("path", "cvxpy")
GRID_SIZE, MIN_GRID_VALUE = 41, 0.001
MAX_CACHED_CELLS = 500_000  # numbers in the solutions cached for later rules and outcomes
MIN_SCORE_FRACTION = 0.01  # of the mean score: a score of 0 would exclude an observed row


@dataclass(frozen=True)
class Tuning:
    """How γ/n is chosen. Under the standard recipe `gamma` and `grid` are fractions of ‖x‖∞."""

    rule: str = "1se"
    gamma: float | None = None
    grid: tuple[float, ...] | None = None
    solver: str = "path"

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, RULES)
        check_choice("solver", self.solver, SOLVERS)
        for name, value, shape in (("gamma", self.gamma, ()), ("grid", self.grid, ("g",))):
            if value is not None and not validate_array(name, value, shape).min(initial=np.inf) > 0:
                raise InferenceError(f"{name} must be above 0, not {value}.")


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """Held-out losses (n_reached, n_folds) at the first values of a decreasing grid of γ/n."""

    grid: np.ndarray
    losses: np.ndarray
    status: int  # the solver status at the last grid value

    @property
    def mean(self) -> np.ndarray:
        return self.losses.mean(axis=1)

    @property
    def std_error(self) -> np.ndarray:
        return self.losses.std(axis=1, ddof=1) / np.sqrt(self.losses.shape[1])

    def select_gamma(self, rule: str, imbalance_variance: float = 0.0) -> float:
        """Return the γ/n that `rule` selects.

        Random missingness leaves each column an imbalance whose variance is
        −loss · `imbalance_variance`. A smaller γ/n would add variance and remove no bias, so
        `1se` stops there.
        """
        if self.status == homotopy.STALLED and (rule == "min-feasible" or not len(self.losses)):
            raise ConvergenceError(
                f"The solver reached its step limit at γ/n = {self.grid[len(self.losses)]:.4g}, "
                "which may still be feasible: try another rule, or fix gamma with solver='cvxpy'."
            )
        if not len(self.losses):
            raise InfeasibleError("No value of γ/n on the grid is feasible in every fold.")
        if rule == "min-feasible":
            return float(self.grid[len(self.losses) - 1])
        mean = self.mean
        best = int(mean.argmin())
        worse = best + np.flatnonzero(mean[best:] > mean[best] + self.std_error[best])
        if rule == "1se" and len(worse):
            useful_count = np.count_nonzero(self.grid**2 >= -mean[best] * imbalance_variance)
            best = max(best, int(min(worse[mean[worse].argmin()], useful_count - 1)))
        return float(self.grid[best])


class DebiasingProgram:
    """Finds the dual solution ℓ for any query; the weights are wᵢ = −(Xᵢ − centre)ᵀℓ / 2√n."""

    def __init__(self, design: DesignMatrix, scores: np.ndarray) -> None:
        self.design, self.scores = design, scores
        self.centre, self._imbalance_variance = np.zeros(design.X.shape[1]), 0.0
        if design.is_standard:
            self.scores = np.maximum(scores, MIN_SCORE_FRACTION * scores.mean())
            self.centre = self.scores @ design.X / self.scores.sum()
            missing_fraction = np.average(1 - self.scores, weights=self.scores)
            self._imbalance_variance = missing_fraction / len(scores)
        self.grams = GramMatrices.from_folds(design.X, self.scores, self.centre, design.fold)
        self._cache = SharedCache(max(256, MAX_CACHED_CELLS // design.X.shape[1]))

    def compute_gamma_scale(self, x: np.ndarray) -> float:
        """Return the factor that converts the `gamma` setting to γ/n."""
        return float(np.abs(x).max()) if self.design.is_standard else 1.0

    def compute_validation_curve(
        self, x: np.ndarray, tuning: Tuning, full_grid: bool = False
    ) -> ValidationCurve:
        """Cross-validate. Unless `full_grid`, stop once the loss is clearly past its minimum."""
        unit = self.compute_gamma_scale(x)
        fractions = tuning.grid or np.linspace(MIN_GRID_VALUE, np.abs(x).max() / unit, GRID_SIZE)
        grid = np.sort(fractions)[::-1] * unit

        def compute_curve() -> ValidationCurve:
            return ValidationCurve(
                grid, *homotopy.cross_validate(self.grams, x, grid, not full_grid)
            )

        return self._cache.get_or_compute((_hash_query(x), tuning.grid, full_grid), compute_curve)

    def select_gamma(self, x: np.ndarray, tuning: Tuning) -> float:
        """The γ/n for a centred query x (d,)."""
        if tuning.gamma is not None:
            return tuning.gamma * self.compute_gamma_scale(x)
        curve = self.compute_validation_curve(x, tuning, full_grid=tuning.rule == "min-feasible")
        return curve.select_gamma(tuning.rule, self._imbalance_variance)

    def solve_duals(self, x: np.ndarray, intercept_weight: float, tuning: Tuning) -> np.ndarray:
        """ℓ (k, d) for each query (k, d)."""
        centred = subtract_centre(x, intercept_weight, self.centre)
        return np.reshape(
            map_in_threads(lambda query: self.solve_dual(query, tuning), centred), x.shape
        )

    def solve_dual(self, x: np.ndarray, tuning: Tuning) -> np.ndarray:
        """Return ℓ (d,) for a centred query, at the γ/n that `select_gamma` gives."""
        if not x.any():
            return x
        gamma = self.select_gamma(x, tuning)

        def compute_dual() -> np.ndarray:
            if tuning.solver == "cvxpy":
                return solve_primal(self.design.X[:] - self.centre, self.scores, x, gamma)
            return LassoPath(self.grams, x, self.compute_gamma_scale(x)).solve(gamma)

        return self._cache.get_or_compute((_hash_query(x), gamma, tuning.solver), compute_dual)


def _hash_query(x: np.ndarray) -> bytes:
    return blake2b(x.tobytes(), digest_size=16).digest()
