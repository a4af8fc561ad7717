"""The primal debiasing program in CVXPY: a slow back end, and the test oracle of the solver."""

import numpy as np

from debias.errors import ConvergenceError, InfeasibleError


def solve_primal(X: np.ndarray, scores: np.ndarray, x: np.ndarray, gamma: float) -> np.ndarray:
    """Solve  min Σ πᵢwᵢ²  subject to  ‖x − Σ wᵢπᵢXᵢ / √n‖∞ ≤ γ/n.

    Returns the constraint's multipliers ℓ (d,), from which wᵢ = −Xᵢᵀℓ / 2√n. They also give a
    weight to rows with πᵢ = 0, which the primal leaves undetermined.
    """
    import cvxpy as cp  # takes a second to import, and is rarely needed

    n = len(X)
    scaled = cp.Variable(n)  # √π · w
    imbalance = cp.Variable(len(x))
    balance = imbalance == x - (X.T * np.sqrt(scores / n)) @ scaled
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(scaled)), [balance, imbalance <= gamma, imbalance >= -gamma]
    )
    try:
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-12)
    except cp.SolverError as error:
        raise ConvergenceError(f"CVXPY could not solve γ/n = {gamma:.4g}.") from error
    if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
        raise InfeasibleError(f"γ/n = {gamma:.4g} is infeasible: no weights balance so closely.")
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise ConvergenceError(f"CVXPY stopped at γ/n = {gamma:.4g}: {problem.status}.")
    # Where the constraint is slack, the multiplier is zero up to rounding.
    is_slack = np.abs(np.asarray(imbalance.value)) < gamma * (1 - 1e-6)
    dual = np.asarray(balance.dual_value)
    return np.where(is_slack & (np.abs(dual) < 1e-8 * max(np.abs(dual).max(), 1.0)), 0.0, dual)
