"""Prediction intervals from out-of-fold residuals, scaled by a fitted spread."""

import numpy as np
from scipy.special import ndtri

from debias.errors import InferenceError
from debias.interval import Interval, validate_level
from debias.linalg.design_matrix import N_FOLDS
from debias.solvers.lasso_path import LassoPath
from debias.solvers.scaled_lasso import compute_universal_penalty
from debias.weights.outcome_fit import OutcomeFit

PENALTIES = 0.7 ** np.arange(-1, 10)  # multiples of the pilot's penalty
MIN_SPREAD_FRACTION = 0.55  # of the mean √|residual|


class CrossValidatedLasso:
    """A Lasso whose penalty is chosen for prediction, and its out-of-fold predictions (n,)."""

    def __init__(self, outcome: OutcomeFit, sigma: float) -> None:
        X, observed, min_loss = outcome.design.X, np.flatnonzero(outcome.moments.observed), np.inf
        folds = [observed[fold::N_FOLDS] for fold in range(N_FOLDS)]
        training = [outcome.drop_rows(rows) for rows in folds]
        paths = [LassoPath(part.moments.covariance, -part.cross_covariance) for part in training]
        for penalty in PENALTIES * sigma * compute_universal_penalty(len(observed), X.shape[1]):
            predicted = np.zeros(len(X))
            for rows, part, path in zip(folds, training, paths, strict=True):
                predicted[rows] = part.predict(X[rows], path.advance(penalty))
            if (loss := np.mean((outcome.y - predicted)[observed] ** 2)) >= min_loss:
                break
            self.penalty, min_loss, self.held_out = penalty, loss, predicted
        self.coef = self.refit(outcome)

    def refit(self, outcome: OutcomeFit) -> np.ndarray:
        """Return the coefficients (d,) for `outcome` at the selected penalty."""
        return LassoPath(outcome.moments.covariance, -outcome.cross_covariance).solve(self.penalty)


class ConformalPredictor:
    """Models of the mean and of √|residual|, and the sorted normalised out-of-fold residuals."""

    def __init__(self, outcome: OutcomeFit) -> None:
        observed = outcome.moments.observed
        self.centre = CrossValidatedLasso(outcome, outcome.pilot.sigma)
        absolute_errors = np.abs(outcome.y - self.centre.held_out)
        # The square root limits the influence of outliers on the spread.
        self.root_errors = OutcomeFit(outcome.design, np.sqrt(absolute_errors), outcome.moments)
        self.spread = CrossValidatedLasso(self.root_errors, self.root_errors.y[observed].std())
        self.floor = MIN_SPREAD_FRACTION * self.root_errors.y[observed].mean()
        self.scores = np.sort(
            (absolute_errors / self.spread.held_out.clip(self.floor) ** 2)[observed]
        )

    def predict_interval(
        self, outcome: OutcomeFit, x: np.ndarray, excluded_rows: np.ndarray, level: float
    ) -> Interval:
        """Return intervals at rows (k, d). The centre of query k omits row `excluded_rows[k]`."""
        rank = int(np.ceil(validate_level(level) * (len(self.scores) + 1) - 1e-9))
        if rank > len(self.scores):
            raise InferenceError(
                f"{len(self.scores)} outcomes are too few for a {level:.1%} prediction interval: "
                f"it takes {int(np.ceil(level / (1 - level) - 1e-9))}."
            )
        centre = outcome.predict(x, self.centre.coef)
        for k, row in enumerate(excluded_rows):
            if (reduced := outcome.drop_rows(row)) is not outcome:
                centre[k] = reduced.predict(x[k], self.centre.refit(reduced))
        spread = self.root_errors.predict(x, self.spread.coef).clip(self.floor) ** 2
        error = self.scores[rank - 1] * spread / ndtri((1 + level) / 2)
        return Interval.from_error(centre, error, level)
