"""The settings that `DebiasedRegression` and `TreatmentEffect` share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from debias.errors import InferenceError
from debias.fitted_state import CheckedEstimator
from debias.linalg.design_matrix import DesignMatrix
from debias.validation import ColumnSchema, check_choice
from debias.weights.program import Tuning
from debias.weights.propensity import Learner, check_learner

RECIPES = ("standard", "paper")


@dataclass(eq=False)
class Estimator(CheckedEstimator):
    """Settings that are stored as given, and checked by `fit`. See `DebiasedRegression`."""

    propensity: Learner = "lr"
    rule: str = "1se"
    recipe: str = "standard"
    _: KW_ONLY
    gamma: float | None = None
    grid: Sequence[float] | np.ndarray | None = None
    solver: str = "path"
    random_state: int | np.random.RandomState | np.random.Generator | None = 0

    # These two are redeclared so that the generated reference lists them.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name; if `deep`, a classifier's too, as ``propensity__NAME``."""
        return super().get_params(deep)

    def set_params(self, **params: Any) -> Self:
        """Change settings by the names that `get_params` gives, and return the estimator."""
        return super().set_params(**params)

    def _validate_tuning(self) -> Tuning:
        check_learner(self.propensity)
        grid = None if self.grid is None else tuple(np.ravel(self.grid))
        return Tuning(self.rule, self.gamma, grid, self.solver)

    def _fit_design(self, table: ArrayLike, X: np.ndarray, tie_breakers: list) -> DesignMatrix:
        """Validate the settings, and build the design from X (n, d), the values of `table`."""
        self._validate_tuning()
        check_choice("recipe", self.recipe, RECIPES)
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState | np.random.Generator):
            seed = int(np.random.default_rng(seed).integers(2**32))
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
            raise InferenceError(f"random_state must be from 0 to 2³² − 1, not {seed}.")
        columns = ColumnSchema(table, X.shape[1])
        self._design = DesignMatrix(X, columns, self.recipe == "standard", seed, tie_breakers)
        self.n_samples_, self.n_features_in_ = X.shape
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(label, str) for label in columns.labels):
            self.feature_names_in_ = columns.labels
        return self._design
