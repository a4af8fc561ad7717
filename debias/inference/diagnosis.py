"""Diagnostics of one estimate."""

from dataclasses import dataclass, field

import numpy as np

from debias.errors import ConvergenceError
from debias.inference.influence import Estimand, compute_effective_size
from debias.interval import Interval
from debias.linalg.design_matrix import subtract_centre
from debias.solvers import homotopy
from debias.solvers.lasso_path import LassoPath
from debias.weights.program import RULES, SOLVERS, DebiasingProgram, Tuning


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Values of γ/n are in the units of the `gamma` setting; rows are in the user's order.

    Attributes
    ----------
    grid : ndarray of shape (g,)
        Decreasing values of γ/n.
    loss, loss_error : ndarray of shape (g,)
        The held-out dual objective and its standard error; NaN where infeasible.
    feasible : ndarray of shape (g,)
        Whether every fold has a solution.
    gamma_by_rule : dict
        The value that each rule picks.
    gamma : float
        The value in use.
    grid_intervals : Interval
        The estimate at each feasible value.
    weights : ndarray of shape (n,)
        The weight of each outcome, 0 where it is missing.
    effective_size : float
        Kish's effective sample size of the absolute weights.
    imbalance : ndarray of shape (d,)
        The query less the weighted sum of the rows, on the scale of γ/n.
    """

    grid: np.ndarray
    loss: np.ndarray
    loss_error: np.ndarray
    feasible: np.ndarray
    gamma_by_rule: dict[str, float]
    gamma: float
    grid_intervals: Interval
    weights: np.ndarray
    effective_size: float
    imbalance: np.ndarray
    _program: DebiasingProgram = field(repr=False)
    _query: np.ndarray = field(repr=False)

    def check_with_cvxpy(self) -> float:
        """Solve the primal with CVXPY; return the largest difference in w over the largest w."""
        program, x = self._program, self._query
        rows = (program.design.X[:] - program.centre)[program.scores > 0]
        path_weights, cvxpy_weights = (
            rows @ program.solve_dual(x, Tuning("1se", self.gamma, None, solver))
            for solver in SOLVERS
        )
        return float(
            np.abs(path_weights - cvxpy_weights).max() / (np.abs(path_weights).max() or 1.0)
        )


def diagnose_estimand(estimand: Estimand, program: DebiasingProgram, tuning: Tuning) -> Diagnosis:
    """Diagnose an estimand of one query."""
    design, (x,) = program.design, estimand.x
    centred = subtract_centre(x, estimand.intercept_weight, program.centre)
    unit = program.compute_gamma_scale(centred)
    curve = program.compute_validation_curve(centred, tuning, full_grid=True)
    feasible_count = len(curve.losses)
    if curve.status == homotopy.STALLED:
        raise ConvergenceError("The solver reached its step limit before the end of the grid.")
    gamma_by_rule = {
        rule: program.select_gamma(centred, Tuning(rule, grid=tuning.grid)) / unit for rule in RULES
    }
    path = LassoPath(program.grams, centred)
    duals = np.array([path.advance(gamma) for gamma in curve.grid[:feasible_count]])
    if not design.is_standard:  # with no weights the published interval has no width
        duals[~duals.any(axis=1)] = duals[duals.any(axis=1).argmax()] * 1e-9
    intervals = [estimand.compute_intervals(program, dual[None], 0.95) for dual in duals]
    weights = estimand.compute_weights(program.solve_dual(centred, tuning))
    imbalance = design.expand_to_all_columns(
        (x - weights @ design.X) * np.sign(design.scale[design.kept_columns])
    )
    padding = np.full(len(curve.grid) - feasible_count, np.nan)
    return Diagnosis(
        grid=curve.grid / unit,
        loss=np.append(curve.mean, padding),
        loss_error=np.append(curve.std_error, padding),
        feasible=np.arange(len(curve.grid)) < feasible_count,
        gamma_by_rule=gamma_by_rule,
        gamma=program.select_gamma(centred, tuning) / unit,
        grid_intervals=Interval.concatenate(intervals, 0.95),
        weights=weights[design.position],
        effective_size=float(compute_effective_size(np.abs(weights))),
        imbalance=imbalance / unit,
        _program=program,
        _query=centred,
    )
