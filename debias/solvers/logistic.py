"""L1-penalised logistic regression with a cross-validated penalty: the `lr` learner.

Coordinate descent on quadratic approximations (Friedman, Hastie & Tibshirani 2010), warm-started
along decreasing penalties and stopped once the held-out loss has passed its minimum.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from debias.jit import compile_kernel
from debias.linalg.design_matrix import N_FOLDS

TOLERANCE = 1e-7  # on the decrease in mean log loss from one coordinate update
MAX_ROUNDS, MAX_SWEEPS = 50, 200
MAX_NON_IMPROVING_STEPS = 2  # penalties to try after the one with the lowest loss


@partial(compile_kernel, fastmath={"fast"})
def _run_coordinate_descent(
    columns: np.ndarray,
    label: np.ndarray,
    sample_weight: np.ndarray,
    penalty: np.ndarray,
    coef: np.ndarray,
    score: np.ndarray,
) -> None:
    """Update `coef` and its linear predictor `score` in place."""
    weight, residual = np.empty(len(label), np.float32), np.empty(len(label), np.float32)
    for _ in range(MAX_ROUNDS):
        for i in range(len(label)):
            p = 1 / (1 + np.exp(-min(max(score[i], -30.0), 30.0)))
            weight[i] = sample_weight[i] * max(p * (1 - p), 1e-3)
            residual[i] = sample_weight[i] * (label[i] - p)
        active = np.flatnonzero((coef != 0) | (np.abs(columns @ residual) > penalty))
        weighted, previous_coef = columns[active], coef[active]
        curvature = np.empty(len(active))
        for k, j in enumerate(active):
            weighted[k] *= weight
            curvature[k] = weighted[k] @ columns[j]
        sweeps = 0
        while sweeps < MAX_SWEEPS:
            sweeps, max_decrease = sweeps + 1, 0.0
            for k, j in enumerate(active):
                correlation = columns[j] @ residual + curvature[k] * coef[j]
                new_coef = (
                    np.sign(correlation) * max(abs(correlation) - penalty[j], 0.0) / curvature[k]
                )
                step, column = np.float32(new_coef - coef[j]), weighted[k]
                if step:
                    coef[j] = new_coef
                    max_decrease = max(max_decrease, curvature[k] * step * step)
                    for i in range(len(residual)):
                        residual[i] -= step * column[i]
            if max_decrease < TOLERANCE:
                break
        for k, j in enumerate(active):
            step, column = coef[j] - previous_coef[k], columns[j]
            for i in range(len(score)):
                score[i] += step * column[i]
        if sweeps == 1:
            return


class L1Logistic:
    """A classifier with scikit-learn's `fit` and `predict_proba`.

    Parameters
    ----------
    published : bool
        Use the paper's penalties, and penalise the intercept as its solver does. Otherwise the
        columns should be standardised, and penalties decrease from the least that selects none.
    """

    def __init__(self, published: bool = False) -> None:
        self.published = published

    def fit(self, X: np.ndarray, label: np.ndarray) -> L1Logistic:
        """Choose the penalty on stratified folds of consecutive rows, then fit on all rows."""
        n, d = X.shape
        columns = np.ones((d + 1, n), np.float32)
        columns[1:] = X.T
        label = label.astype(np.float64)
        fold = np.empty(n, np.int64)
        for value in (0, 1):
            rows = np.flatnonzero(label == value)
            fold[rows] = np.arange(len(rows)) * N_FOLDS // len(rows)
        if self.published:
            costs = np.geomspace(300, 0.1, 20) * np.sqrt(np.log(max(d, 2)) / n)
        else:
            max_cost = np.abs(columns @ (label - label.mean()).astype(np.float32)).max()
            costs = max_cost * 0.7 ** np.arange(20)
        penalty_factors = np.append(float(self.published), np.ones(d))
        coefs, scores = np.zeros((N_FOLDS + 1, d + 1)), np.zeros((N_FOLDS + 1, n))

        def fit_fold(f: int, cost: float) -> float:
            train = fold != f
            penalty = penalty_factors * cost / (train.sum() if self.published else n)
            _run_coordinate_descent(
                columns, label, train / train.sum(), penalty, coefs[f], scores[f]
            )
            return np.logaddexp(0, (1 - 2 * label[~train]) * scores[f, ~train]).sum()

        losses: list[float] = []
        for cost in costs:
            losses.append(sum(fit_fold(f, cost) for f in range(N_FOLDS)))
            if (
                len(losses) - 1 - np.argmin(losses) >= MAX_NON_IMPROVING_STEPS
                and min(losses) < losses[-1]
            ):
                break
        for cost in costs[: np.argmin(losses) + 1]:
            fit_fold(N_FOLDS, cost)
        self.C_, self.intercept_, self.coef_ = 1 / cost, coefs[-1, 0], coefs[-1, 1:]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability (n, 2) of each class."""
        p = expit(X @ self.coef_ + self.intercept_)
        return np.column_stack([1 - p, p])
