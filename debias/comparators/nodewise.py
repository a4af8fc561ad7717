"""The desparsified Lasso of van de Geer, Bühlmann, Ritov & Dezeure (2014)."""

from functools import cached_property

import numpy as np

from debias.comparators.base import ComparatorMethod, QueryEstimates, compute_quantile_penalty
from debias.linalg.grams import GramMatrices
from debias.solvers.lasso_path import LassoPath

TUNING_COLUMNS = 24
HELD_OUT_STRIDE = 5  # one row in this many is held out
PENALTIES = np.geomspace(0.8, 0.01, 25)


class NodewiseLasso(ComparatorMethod):
    """Each coefficient is corrected along its column's residual from a Lasso on the others."""

    def __init__(self, X: np.ndarray, centred: bool) -> None:
        super().__init__(X, centred)
        self._rows: dict[int, np.ndarray] = {}

    def estimate_queries(self, y: np.ndarray, queries: np.ndarray) -> QueryEstimates:
        pilot = self.fit_pilot(y, compute_quantile_penalty(self.m, self.d))
        columns = np.flatnonzero(queries.any(axis=0)).tolist()
        self._fit_nodewise_rows([j for j in columns if j not in self._rows])
        scores = queries[:, columns] @ np.reshape([self._rows[j] for j in columns], (-1, self.d))
        estimate = queries @ pilot.coef + self.compute_correction(y, pilot.coef, scores)
        return QueryEstimates(estimate, self.compute_unit_variance(scores), pilot.sigma)

    @cached_property
    def penalty(self) -> float:
        """The one λ for all columns that best predicts a sample of them on held-out rows."""
        count = min(TUNING_COLUMNS, max(1, self.d // 10))
        targets = np.linspace(0, self.d - 1, count + 2)[1:-1].astype(int)
        test = self.X[::HELD_OUT_STRIDE]
        gram = (self.m * self.gram - test.T @ test) / (self.m - len(test))
        gram[:, targets] = 0.0  # the solver then never selects them
        grams = GramMatrices.from_matrix(gram)
        paths = [LassoPath(grams, -gram[j]) for j in targets]
        penalties = PENALTIES * np.trace(self.gram) / self.d
        errors: list[float] = []
        for penalty in penalties:
            coefs = np.array([path.advance(penalty) for path in paths])
            errors.append(float(np.sum((test[:, targets] - test @ coefs.T) ** 2)))
            if errors[-1] > 1.01 * min(errors):
                break
        return float(penalties[np.argmin(errors)])

    def _fit_nodewise_rows(self, columns: list[int]) -> None:
        """Cache the rows of Θ̂, the approximate inverse of Σ̂, for `columns`."""
        if not columns:
            return
        gram = self.gram.copy()
        grams = GramMatrices.from_matrix(gram)
        for j in columns:
            gram[:, j] = 0.0
            row = -LassoPath(grams, -gram[j]).advance(self.penalty)
            gram[:, j] = self.gram[j]
            row[j] = 1.0
            residual_variance = row @ self.gram[j]
            self._rows[j] = row / residual_variance if residual_variance > 0 else np.zeros(self.d)
