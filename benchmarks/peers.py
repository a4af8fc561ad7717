"""Time starmass against other ways to the same answer, all in one run.

    python -m benchmarks.peers [debias-infer] [path] [interval]

The peers are listed in benchmarks/peers.txt.
"""

import argparse
import contextlib
import io
import os
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import Lasso, lars_path_gram, lasso_path
from sklearn.model_selection import KFold

from benchmarks.coverage_tools import format_markdown
from debias import DebiasedRegression
from debias.linalg.design_matrix import N_FOLDS
from debias.linalg.grams import GramMatrices
from debias.solvers import homotopy
from debias.solvers.lasso_path import TOLERANCE, solve_path
from starmass import open_study
from starmass.settings.model import Settings
from starmass.simulation import Design

SAMPLED_SOLVES = 10
PEER_TIMEOUT = 60  # seconds that a peer gets for one cross-validated path


def time_best_of(function, repeats=5):
    """Return the minimum seconds over `repeats` runs, and the last result. Stop after 20 s."""
    times = []
    while len(times) < repeats and sum(times) < 20:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def draw_problem(covariance="circulant", query="x0"):
    """The paper's simulated design at n = 900, d = 1000: X, y, the scores and a query."""
    sample, (outcome,) = Design(covariance=covariance, queries=(query,)).draw(seed=2027, run=0)
    y = np.where(sample.observed, outcome.y, np.nan)
    return sample.X, y, sample.propensity, sample.queries[query]


def benchmark_debias_infer():
    """One cross-validated interval with known scores, against Debias-Infer"""
    from debiasing.debias_prog import DebiasProg, DualCD

    X, y, scores, x = draw_problem()
    grid = np.linspace(0.001, 1, 41)
    trains = [train for train, _ in KFold(N_FOLDS, shuffle=True, random_state=0).split(X)]
    seconds, max_difference = [], 0.0
    for k in range(SAMPLED_SOLVES):  # the body of its cross-validation loop
        train, gamma = trains[k % N_FOLDS], grid[int((k + 0.5) * len(grid) / SAMPLED_SOLVES)]
        rows, diagonal, start = X[train], np.diag(scores[train]), time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            if not np.isnan(DebiasProg(rows, x, diagonal, gamma)).any():
                peer_solution = DualCD(rows, x, diagonal, gamma, eps=1e-8)
        seconds.append(time.perf_counter() - start)
        (solution,) = solve_path(rows.T @ diagonal @ rows / (2 * len(rows)), x, [gamma])
        max_difference = max(
            max_difference,
            np.abs(rows @ (solution - peer_solution)).max() / (2 * np.sqrt(len(rows))),
        )
    total_seconds = np.mean(seconds) * N_FOLDS * len(grid)
    yield (
        f"Debias-Infer took {np.mean(seconds):.2f} s a solve on {SAMPLED_SOLVES} of its 205, "
        f"spread evenly over the grid and the folds: {total_seconds:.0f} s, extrapolated. "
        f"Its weights and ours differ by at most {max_difference:.0e}."
    )
    gram_seconds, _ = time_best_of(lambda: [part.T @ part for part in np.array_split(X, N_FOLDS)])
    rows = []
    for recipe in ("standard", "paper"):
        for rule in ("1se", "min-feasible"):
            model = DebiasedRegression(rule=rule, recipe=recipe)
            our_seconds, _ = time_best_of(lambda model=model: model.fit(X, y, scores).contrast(x))
            rows.append(
                (
                    recipe,
                    rule,
                    our_seconds,
                    f"{total_seconds / our_seconds:,.0f}×",
                    f"{our_seconds / gram_seconds:.1f}×",
                )
            )
    yield pd.DataFrame(rows, columns=["recipe", "rule", "seconds", "faster by", "over the floor"])
    yield f"The floor, forming the five folds' Gram matrices, is {gram_seconds:.3f} s."


def _solve_with_lars(gram, x, grid, _):
    alphas, _, coefs = lars_path_gram(
        -x, gram, n_samples=1, alpha_min=grid[-1], method="lasso", max_iter=20 * len(x)
    )
    index = np.interp(-grid, -alphas, np.arange(len(alphas)))
    low, high = np.floor(index).astype(int), np.ceil(index).astype(int)
    return (coefs[:, low] + (index - low) * (coefs[:, high] - coefs[:, low])).T


def _solve_with_coordinate_descent(gram, x, grid, tolerance, norm):
    # With a Gram matrix it needs only the shape of X and the norm of y. No y exists when x is
    # outside the matrix's range, so the norm is one that makes its duality gap meaningful.
    X, y = np.zeros((1, len(x)), order="F"), np.sqrt([norm])
    options = {"tol": tolerance, "max_iter": 20_000, "check_input": False}
    return lasso_path(X, y, alphas=grid, precompute=gram, Xy=-x, **options)[1].T


def _solve_with_skglm(gram, x, grid, tolerance):
    from skglm.datafits import QuadraticHessian
    from skglm.penalties import L1
    from skglm.solvers import AndersonCD

    solver = AndersonCD(tol=tolerance * np.abs(x).max(), fit_intercept=False, max_epochs=20_000)
    coef, product, solutions = np.zeros(len(x)), np.zeros(len(x)), []
    for gamma in grid:
        coef = solver.solve(gram.T, x, QuadraticHessian(), L1(gamma), coef, product)[0]
        solutions.append(coef.copy())
    return np.array(solutions)


def _build_path_solvers(gram, x, grid):
    """Return each peer's solver, with the tolerances to try, loosest first."""
    last = solve_path(gram, x, grid)[-1]
    norm = 4 * (last @ gram @ last + grid[-1] * np.abs(last).sum())
    return {
        "lars_path_gram": (_solve_with_lars, [0.0]),
        "lasso_path": (
            partial(_solve_with_coordinate_descent, norm=norm),
            np.geomspace(1e-4, 1e-9, 11),
        ),
        "skglm": (_solve_with_skglm, [TOLERANCE]),
    }


def _compute_kkt_violation(gram, x, grid, solutions):
    gradient, grid = solutions @ gram + x, grid[:, None]
    violation = np.where(solutions, abs(gradient + grid * np.sign(solutions)), abs(gradient) - grid)
    return violation.max() / np.abs(x).max()


def _time_peer(solve, tolerances, trains, x, grid):
    """Return the seconds for all folds, at the loosest tolerance that meets our `TOLERANCE`."""
    for tolerance in tolerances:
        solve(trains[0], x, grid[:2], tolerance)  # compiles
        seconds, solutions = time_best_of(
            lambda t=tolerance: solve(trains[0], x, grid, t), repeats=1
        )
        if seconds * N_FOLDS > PEER_TIMEOUT:
            return np.inf
        if _compute_kkt_violation(trains[0], x, grid, solutions) <= TOLERANCE:
            return time_best_of(
                lambda t=tolerance: [solve(gram, x, grid, t) for gram in trains], 10
            )[0]
    return np.inf


def benchmark_path():
    """The cross-validated dual path, on the same Gram matrices"""
    cases = {f"{c}, {q}": draw_problem(c, q) for c, q in [("circulant", "x0"), ("toeplitz", "x3")]}
    study = open_study(Settings())
    Z = (study.X - study.X.mean(axis=0)) / study.X.std(axis=0)
    cases["mock survey, a galaxy"] = (Z, study.y, study.fit.propensity_, Z[0].copy())
    rows = []
    for name, (X, _, scores, x) in cases.items():
        grams = GramMatrices.from_folds(X, scores, np.zeros(len(x)), np.arange(len(X)) % N_FOLDS)
        sums, sizes, folds = grams.sums, grams.sizes, np.arange(N_FOLDS)
        trains = [(sums[-1] - sums[f]) / (sizes[-1] - sizes[f]) for f in folds]
        grid = np.linspace(1, 0.001, 41) * np.abs(x).max()
        # The peers do not detect infeasibility, so all solvers get only the feasible grid.
        grid = grid[: len(homotopy.cross_validate(grams, x, grid, False)[0])]
        our_seconds, _ = time_best_of(partial(homotopy.cross_validate, grams, x, grid, False), 10)
        peers = _build_path_solvers(trains[0], x, grid)
        times = {peer: _time_peer(*solver, trains, x, grid) for peer, solver in peers.items()}
        ratios = {p: f"{t / our_seconds:.1f}×" if np.isfinite(t) else "–" for p, t in times.items()}
        rows.append(
            {"design": f"{name}, d = {len(x)}", "ours, ms": f"{1e3 * our_seconds:.1f}"} | ratios
        )
    yield "Each peer's time over ours. A dash: too slow, or never accurate enough."
    yield pd.DataFrame(rows)


def benchmark_interval():
    """A whole interval, propensity included, against debiased Lassos on the complete rows"""
    from econml.sklearn_extensions.linear_model import DebiasedLasso
    from hidimstat import DesparsifiedLasso

    X, y, _, x = draw_problem()
    is_observed = ~np.isnan(y)
    rows, outcomes = X[is_observed], y[is_observed]

    def run_starmass():
        estimate = DebiasedRegression().fit(X, y).contrast(x)
        return estimate.lower, estimate.upper

    def run_econml():
        return [bound[0] for bound in DebiasedLasso(n_jobs=-1).fit(rows, outcomes).coef__interval()]

    def run_hidimstat():
        nodewise = Lasso(alpha=np.sqrt(2 * np.log(X.shape[1]) / len(rows)))
        model = DesparsifiedLasso(model_x=nodewise, preconfigure_model_x_path=False, n_jobs=2)
        model.fit(rows, outcomes).importance(rows, outcomes)
        return model.confidence_bound_min_[0], model.confidence_bound_max_[0]

    runners = {"starmass": run_starmass, "econml": run_econml, "hidimstat": run_hidimstat}
    timed = {name: time_best_of(run) for name, run in runners.items()}
    yield f"The truth is {5**0.5:.3f}. The peers can only debias all coordinates at once."
    yield pd.DataFrame(
        [
            (name, seconds, f"{seconds / timed['starmass'][0]:,.0f}×", float(low), float(high))
            for name, (seconds, (low, high)) in timed.items()
        ],
        columns=["library", "seconds", "over ours", "lower", "upper"],
    )


PARTS = {
    "debias-infer": benchmark_debias_infer,
    "path": benchmark_path,
    "interval": benchmark_interval,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"  # in the peers' worker processes too
    for part in map(PARTS.__getitem__, parser.parse_args().parts):
        print(f"## {part.__doc__}\n")
        for item in part():
            print(format_markdown(item), end="\n\n", flush=True)
