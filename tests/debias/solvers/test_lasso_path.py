"""The compiled solver against CVXPY, scikit-learn and its own optimality conditions."""

import numpy as np
import pytest

from debias.errors import ConvergenceError, InfeasibleError
from debias.linalg.grams import GramMatrices
from debias.solvers import homotopy
from debias.solvers.lasso_path import LassoPath, solve_path
from debias.solvers.primal import solve_primal

KINDS = ["random", "singular", "duplicate", "binary", "wide"]


def make_problem(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n, d = (25, 70) if kind == "wide" else (60, 20)
    X = rng.normal(size=(n, d))
    if kind == "singular":
        X = X[:, :8] @ rng.normal(size=(8, d)) / 3
    if kind == "duplicate":
        X[:, 10:15], X[:, 15] = X[:, :5], 0
    if kind == "binary":
        X = 1.0 * (X > 0.8)
    x = X[:3].mean(axis=0) + 0.05 * rng.normal(size=d)
    return X, rng.uniform(0.1, 1, n), x


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_solve_path_matches_primal_weights_and_feasibility(kind, seed):
    X, scores, x = make_problem(kind, seed)
    n, gammas = len(X), np.abs(x).max() * np.array([0.8, 0.4, 0.2, 0.05, 0.002])
    solutions = solve_path((X.T * scores) @ X / (2 * n), x, gammas)
    assert np.isfinite(solutions[0]).all()
    for gamma, ell in zip(gammas, solutions, strict=True):
        if np.isnan(ell).any():
            with pytest.raises(InfeasibleError):
                solve_primal(X, scores, x, gamma)
        else:
            difference = X @ (ell - solve_primal(X, scores, x, gamma)) / (2 * np.sqrt(n))
            assert np.abs(difference).max() < 1e-6


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_solve_path_is_optimal_from_gram_and_from_rows(kind):
    for seed in range(100):
        X, _, x = make_problem(kind, seed)
        gram, gammas = X.T @ X / len(X), np.abs(x).max() * np.linspace(1, 0.001, 12)
        solutions, by_rows = (
            solve_path(gram, x, gammas),
            solve_path(GramMatrices.from_rows(X), x, gammas),
        )
        np.testing.assert_allclose(by_rows @ X.T, solutions @ X.T, atol=1e-6)
        for gamma, ell in zip(gammas, solutions, strict=True):
            if np.isfinite(ell).all():
                gradient = gram @ ell + x
                assert np.abs(gradient).max() <= gamma + 1e-8
                is_active = np.abs(ell) > 1e-9
                np.testing.assert_allclose(
                    gradient[is_active], -gamma * np.sign(ell[is_active]), atol=1e-8
                )


def test_lasso_path_reports_smallest_feasible_gamma():
    X = np.random.default_rng(0).normal(size=(40, 3))[:, [0, 0, 1]]
    with pytest.raises(InfeasibleError, match=r"smallest feasible value is 0\.5"):
        LassoPath(GramMatrices.from_rows(X), np.array([1.0, 0, 0])).solve(0.3)


def test_lasso_path_raises_convergence_error_at_step_limit():
    X, _, x = make_problem("random", 0)
    path = LassoPath(GramMatrices.from_rows(X), x)
    path._path.counts[1] = 2
    with pytest.raises(ConvergenceError, match="may still be feasible"):
        path.solve(1e-3)


def test_check_optimality_rejects_perturbed_solution():
    X, _, x = make_problem("random", 0)
    path = LassoPath(GramMatrices.from_rows(X), x)
    with pytest.raises(ConvergenceError, match="optimality"):
        path.check_optimality(1.01 * path.solve(0.1), 0.1)


@pytest.mark.parametrize("kind", ["random", "wide"])
def test_cross_validate_matches_primal_losses(kind):
    X, scores, x = make_problem(kind, 1)
    fold, grid = np.arange(len(X)) % 5, np.abs(x).max() * np.array([0.9, 0.7])
    grams = GramMatrices.from_folds(X, scores, np.zeros(len(x)), fold)
    losses, _ = homotopy.cross_validate(grams, x, grid, False)
    assert losses.shape == (2, 5)
    for (i, f), loss in np.ndenumerate(losses):
        ell = solve_primal(X[fold != f], scores[fold != f], x, grid[i])
        square = np.mean((scores * (X @ ell) ** 2)[fold == f]) / 4
        assert loss == pytest.approx(square + x @ ell + grid[i] * np.abs(ell).sum(), abs=1e-6)
