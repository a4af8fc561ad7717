"""One model of the conditional quantiles: a Lasso, two quantile forests, and their calibration."""

import numpy as np
from scipy.special import ndtri

from debias.linalg.design_matrix import DesignMatrix
from debias.prediction.conformal import CrossValidatedLasso
from debias.prediction.forest import QuantileForest
from debias.prediction.locus import LocusCoordinates
from debias.validation import ColumnSchema
from debias.weights.outcome_fit import OutcomeFit

_LOWER_LEVELS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.16, 0.25, 0.37])
QUANTILE_LEVELS = np.concatenate([_LOWER_LEVELS, [0.5], 1 - _LOWER_LEVELS[::-1]])
MEDIAN_INDEX = len(_LOWER_LEVELS)

MAX_HINGE_COLUMNS = 40  # the columns, from the first, that get hinge terms
TRUSTED_SCALE = 20.0  # a trusted column's penalty is this many times smaller
HUBER_THRESHOLD = 2.0  # robust standard deviations at which a residual is clipped
MAX_CALIBRATION_ROWS = 10_000
# A component's weight at each level is its pinball loss to minus this power. The median gains
# from averaging, and the tails from selecting the best component.
WEIGHT_EXPONENTS = 10 + 20 * np.abs(ndtri(QUANTILE_LEVELS))
DIRECT_LEAF, RESIDUAL_LEAF = 7, 9  # the minimum leaf size of each forest
EXTRAPOLATION_ERROR = 0.25  # the linear model's error per unit of extrapolation


class HuberLasso:
    """A Lasso on the columns and their hinges at the quartiles, with Huber's loss.

    Attributes
    ----------
    held_out : ndarray of shape (m,)
        Each training row's prediction from the other folds.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, trusted: np.ndarray, seed: int) -> None:
        self._knots = np.quantile(X[:, :MAX_HINGE_COLUMNS], [0.25, 0.5, 0.75], axis=0)
        Z = self._append_hinges(X)
        design = DesignMatrix(Z, ColumnSchema(Z, Z.shape[1]), True, seed, [])
        column_scale = np.where(np.isin(design.kept_columns, trusted), TRUSTED_SCALE, 1.0)
        design.X = design.X[:] * column_scale
        outcome = OutcomeFit(design, y[design.order])
        lasso = CrossValidatedLasso(outcome, outcome.pilot.sigma)
        for _ in range(2):  # Huber's pseudo-observations
            residuals = y[design.order] - lasso.held_out
            limit = HUBER_THRESHOLD * 1.48 * np.median(np.abs(residuals))
            pseudo_outcomes = lasso.held_out + residuals.clip(-limit, limit)
            outcome = OutcomeFit(design, pseudo_outcomes, outcome.moments)
            lasso = CrossValidatedLasso(outcome, outcome.pilot.sigma)
        self._coef = design.expand_to_all_columns(
            lasso.coef * column_scale / design.scale[design.kept_columns]
        )
        self._intercept = outcome.mean - design.shift @ self._coef
        self.held_out = lasso.held_out[design.position]

    def _append_hinges(self, X: np.ndarray) -> np.ndarray:
        low, middle, high = (X[:, :MAX_HINGE_COLUMNS] - knots for knots in self._knots)
        return np.hstack([X, low.clip(max=0), np.abs(middle), high.clip(min=0)])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._append_hinges(X) @ self._coef + self._intercept


class Calibration:
    """Scales each quantile about the median so that the nominal fraction of outcomes is below it.

    It is conformalised quantile regression, with a ratio for its score and each level separately.
    """

    def __init__(self, quantiles: np.ndarray, y: np.ndarray) -> None:
        residuals = y - quantiles[:, MEDIAN_INDEX]
        self._shift, self._floor = np.median(residuals), 0.05 * np.std(residuals)
        scores = (residuals - self._shift)[:, None] / self._compute_offsets(quantiles)
        factors = np.quantile(scores, QUANTILE_LEVELS, axis=0, method="weibull").diagonal()
        # Levels beyond the resolution of the sample are extrapolated with a normal tail.
        self._factors = factors * np.maximum(
            1, np.abs(ndtri(QUANTILE_LEVELS) / ndtri(1 / (len(y) + 1)))
        )

    def _compute_offsets(self, quantiles: np.ndarray) -> np.ndarray:
        return np.abs(quantiles - quantiles[:, [MEDIAN_INDEX]]) + self._floor

    def __call__(self, quantiles: np.ndarray) -> np.ndarray:
        return (
            quantiles[:, [MEDIAN_INDEX]]
            + self._shift
            + self._factors * self._compute_offsets(quantiles)
        )


class MarginalQuantiles:
    """The quantiles of y itself, for rows of which no column is known."""

    def __init__(self, y: np.ndarray) -> None:
        self._quantiles = Calibration(zeros := np.zeros((len(y), len(QUANTILE_LEVELS))), y)(
            zeros[:1]
        )

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._quantiles.repeat(len(X), axis=0)


class QuantileModel:
    """The quantiles at `QUANTILE_LEVELS` of y given X, as a calibrated average of four estimates.

    They are a forest on y; the linear model plus a forest on its residuals; that forest's median
    and one-sided spreads with one shape for all rows, which is more stable in the tails; and the
    linear model with one distribution of residuals, which suits a small sample.

    Parameters
    ----------
    X : ndarray of shape (m, d)
        In random order.
    y : ndarray of shape (m,)
    trusted : ndarray of int
        The columns that the Lasso hardly penalises. The forests get their `LocusCoordinates` too.
    seed : int
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, trusted: np.ndarray, seed: int) -> None:
        self._linear_model, self._centre = HuberLasso(X, y, trusted, seed), X.mean(axis=0)
        self._trusted, self._locus = trusted, LocusCoordinates(X[:, trusted])
        fitted = self._linear_model.held_out
        residuals, inputs = y - fitted, self._build_inputs(X, fitted)
        self._range = fitted.min(), fitted.max()
        n_trees = int(np.clip(400_000 / len(y), 60, 300))
        # Splits separate the residuals' normal scores, which a few outliers cannot dominate.
        scores = ndtri((np.argsort(np.argsort(residuals, kind="stable")) + 1) / (len(y) + 1))
        spread = np.abs(scores) * residuals.std() / np.abs(scores).std()
        direct_labels = np.column_stack([y - y.mean(), spread])
        residual_labels = np.column_stack([scores.clip(max=0), scores.clip(min=0)])
        self._forests = (
            QuantileForest(inputs, y, direct_labels, n_trees, DIRECT_LEAF, seed),
            QuantileForest(inputs, residuals, residual_labels, n_trees, RESIDUAL_LEAF, seed + 1),
        )
        rows = slice(MAX_CALIBRATION_ROWS)
        components, y = self._predict_components(X[rows], fitted[rows], out_of_bag=True), y[rows]
        self._calibrations = [Calibration(part, y) for part in components]
        calibrated = self._calibrate_all(components)
        errors = y[:, None] - calibrated
        pinball = np.maximum(QUANTILE_LEVELS * errors, (QUANTILE_LEVELS - 1) * errors).mean(axis=1)
        losses = (pinball / pinball.mean(axis=0)).mean(axis=1)
        self.weights = (losses / losses.min())[:, None, None] ** -WEIGHT_EXPONENTS
        self.weights /= self.weights.sum(axis=0)
        self._calibration = Calibration((self.weights * calibrated).sum(axis=0), y)

    def _build_inputs(self, X: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        return np.column_stack([fitted, X - self._centre, self._locus(X[:, self._trusted])])

    def _predict_components(
        self, X: np.ndarray, fitted: np.ndarray, out_of_bag: bool
    ) -> list[np.ndarray]:
        inputs = self._build_inputs(X, fitted)
        direct, residual = (
            forest.predict_quantiles(inputs, QUANTILE_LEVELS, out_of_bag)
            for forest in self._forests
        )
        direct += (fitted - fitted.clip(*self._range))[:, None]  # a forest cannot extrapolate
        residual += fitted[:, None]
        centre = residual[:, MEDIAN_INDEX - 2 : MEDIAN_INDEX + 3].mean(axis=1, keepdims=True)
        below = centre - residual[:, 2 : MEDIAN_INDEX - 1].mean(axis=1, keepdims=True)
        above = residual[:, MEDIAN_INDEX + 2 : -2].mean(axis=1, keepdims=True) - centre
        smoothed = centre + np.where(QUANTILE_LEVELS < 0.5, below, above) * ndtri(QUANTILE_LEVELS)
        return [direct, residual, smoothed, fitted[:, None] + 0 * QUANTILE_LEVELS]

    def _calibrate_all(self, components: list[np.ndarray]) -> np.ndarray:
        return np.array(
            [
                calibrate(part)
                for calibrate, part in zip(self._calibrations, components, strict=True)
            ]
        )

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return sorted quantiles (k, len(QUANTILE_LEVELS)) at rows (k, d)."""
        fitted = self._linear_model(X)
        components = self._calibrate_all(self._predict_components(X, fitted, out_of_bag=False))
        quantiles = np.sort(self._calibration((self.weights * components).sum(axis=0)))
        median = quantiles[:, [MEDIAN_INDEX]]
        extrapolation = (fitted - fitted.clip(*self._range))[:, None]
        offsets = np.hypot(
            quantiles - median, EXTRAPOLATION_ERROR * extrapolation * ndtri(QUANTILE_LEVELS)
        )
        return median + np.sign(QUANTILE_LEVELS - 0.5) * offsets
