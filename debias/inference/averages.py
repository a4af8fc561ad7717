"""The estimand Σ aᵢYᵢ over all rows, the missing ones included: a mean or a partial slope."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from debias.errors import InferenceError
from debias.inference.influence import Estimand, Influence
from debias.linalg.compact import CompactMatrix, allocate_matrix
from debias.linalg.grams import iter_blocks
from debias.linalg.subspace import Subspace
from debias.weights.balancing import (
    compute_balancing_steps,
    compute_balancing_weights,
    compute_projection,
)
from debias.weights.identifiability import split_null_space
from debias.weights.nonlinear import NonlinearFit, fit_nonlinear_terms
from debias.weights.outcome_fit import OutcomeFit

MAX_CLUSTER_LEVERAGE = 0.5
MIN_EFFECT_ERRORS = 3.0  # standard errors of dependence, below which the spread is not balanced
MAX_SPREAD_STEP = 0.5  # times the weights' norm, so that a few rows cannot inflate the variance


@dataclass(eq=False)
class AverageEstimand(Estimand):
    """The coefficient that each regressor would get alone if every outcome were known.

    Parameters
    ----------
    outcome : OutcomeFit
    regressors : ndarray of shape (k, n)
        A mask gives the mean of its rows, and a residual on the controls gives a slope.
    controls : ndarray of shape (n, c)
        Orthonormal: they span what is partialled out of the regressors.
    intercept_weight : float
        Σ aᵢ: 1 for means, 0 for slopes.
    clusters : ndarray of shape (n,) or None
    shift : float or ndarray of shape (n,)
        The offset added to the missing outcomes.
    """

    outcome: OutcomeFit
    regressors: np.ndarray
    controls: np.ndarray
    intercept_weight: float
    clusters: np.ndarray | None
    shift: np.ndarray | float = 0.0

    def __post_init__(self) -> None:
        self.outcome.design.check_standard_recipe("Averages")
        self.a = self.regressors / np.sum(self.regressors**2, axis=1, keepdims=True)
        x = self.a @ self.outcome.moments.X
        self.x, self.null_variance = split_null_space(self.outcome, x, self.intercept_weight)

    def compute_weights(self, dual: np.ndarray) -> np.ndarray:
        """The weight (n,) of each outcome in the first query."""
        return self._compute_weight_matrix(dual[None])[0]

    def iter_influences(self, duals: np.ndarray) -> Iterator[Influence]:
        """Yield each estimate, with its errors from the noise and from the sampling of rows."""
        shift = self.shift * ~self.outcome.moments.observed
        for k, weights in enumerate(self._compute_weight_matrix(duals)):
            yield self._compute_influence(k, weights, self.clusters, shift)

    @property
    def _nonlinear_fit(self) -> NonlinearFit | None:
        fit = partial(fit_nonlinear_terms, self.outcome)
        return self.outcome.cache.get_or_compute("nonlinear", fit)

    def _compute_weight_matrix(self, duals: np.ndarray) -> np.ndarray:
        """Return the weights (k, n) of the first k queries.

        They also balance their regressor, which need not be among the columns. They are those of
        least squares, so with nothing missing they give the plain average.
        """
        outcome, moments, a = self.outcome, self.outcome.moments, self.a[: len(duals)]
        weights, subspaces = np.empty(a.shape), []
        for k, dual in enumerate(duals):
            fit = compute_balancing_weights(
                outcome, self.x[k], self.intercept_weight, dual, exact=True
            )
            v = fit.compute_row_weights(moments)
            weights[k] = v + compute_balancing_steps(moments, fit.subspace, a[k] - v, [a[k]])[0]
            subspaces.append(fit.subspace)
        if nonlinear := self._nonlinear_fit:
            corrections = nonlinear.compute_outcome_weights(a - weights)
            for k, (subspace, step) in enumerate(zip(subspaces, corrections, strict=True)):
                v = weights[k] + step - compute_projection(moments, subspace, step @ moments.X)
                weights[k] = v + compute_balancing_steps(moments, subspace, a[k] - v, [a[k]])[0]
        if not moments.observed.all():
            for k, subspace in enumerate(subspaces):
                weights[k] += self._compute_spread_step(k, weights[k], subspace)
        return weights

    def _compute_spread_step(
        self, k: int, weights: np.ndarray, subspace: Subspace
    ) -> np.ndarray | float:
        """Return the change (n,) of `weights` that balances regressor k times the noise's spread.

        If the regressor depends on the outcome, then at fixed X the outcome's slope on it grows
        with the outcome's variance, and so differs between the complete rows and the others.
        Without that dependence the step only adds variance, so it is shrunk by the evidence.
        """
        outcome, a = self.outcome, self.a[k]
        estimate, errors, *_ = self._compute_influence(k, weights, None, np.zeros(len(a)))
        effect = estimate - self.intercept_weight * outcome.refit_support().fitted.mean()
        threshold = MIN_EFFECT_ERRORS * np.linalg.norm(errors)
        if abs(effect) <= threshold or outcome.spread is None:
            return 0.0
        columns = [a, a * outcome.spread]
        step = compute_balancing_steps(outcome.moments, subspace, a - weights, columns)[1]
        max_norm = MAX_SPREAD_STEP * np.linalg.norm(weights)
        return step * min(1 - (threshold / effect) ** 2, max_norm / (np.linalg.norm(step) or 1.0))

    def _compute_influence(
        self, k: int, v: np.ndarray, clusters: np.ndarray | None, shift: np.ndarray
    ) -> Influence:
        """Return the influence of query k, for weights v (n,) and offsets `shift` (n,)."""
        outcome, a, regressor = self.outcome, self.a[k], self.regressors[k]
        observed, refit = outcome.moments.observed, outcome.refit_support(clusters)
        if nonlinear := self._nonlinear_fit:
            refit = nonlinear.extend_refit(refit)
        offsets = np.where(observed, outcome.y - outcome.mean, 0.0)
        estimate = self.intercept_weight * outcome.mean + v @ offsets + a @ shift
        # The sampling of the rows adds to the variance of the average.
        completed = refit.fitted + shift
        explained = self.controls @ (completed @ self.controls)
        scatter = completed - explained + (a @ explained - estimate) * regressor
        variances = v**2 * np.mean(refit.residuals[observed] ** 2)
        variances += a**2 * np.average(scatter**2, weights=a**2)
        errors = v * refit.residuals + a * scatter
        if clusters is not None:  # the jackknife's correction for cluster leverage
            leverage = np.bincount(clusters, a * regressor)
            errors /= 1 - np.minimum(leverage, MAX_CLUSTER_LEVERAGE)[clusters]
        return Influence(estimate, errors, variances, self.null_variance[k])


def build_slope_regressor(
    values: np.ndarray, controls: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residual (1, n) of `values` on `controls` (n, c) and 1, and a basis of those, in `order`.

    By the Frisch–Waugh–Lovell theorem, the slope on this residual is the partial slope.
    """
    axes = _compute_basis(_stack_columns(np.ones((1, len(values)), bool), controls, order))[0]
    return _compute_residual(values[order] - values[0], axes)[None], axes


def build_mean_regressors(
    masks: np.ndarray, controls: Any, order: np.ndarray
) -> tuple[Any, np.ndarray]:
    """Return regressors and a basis for the means of sets (k, n); with controls, by ANCOVA."""
    if not masks.any(axis=1).all():
        raise InferenceError("A set of rows to average over is empty.")
    if controls is None:
        return masks[:, order].astype(float), np.empty((len(order), 0))
    if (masks.sum(axis=0) > 1).any():
        raise InferenceError("With controls, the sets must not overlap.")
    # R reduces the size of each fit.
    axes, R = _compute_basis(_stack_columns(masks, controls, order))
    other_bases = (_compute_basis(np.delete(R, k, axis=1))[0] for k in range(len(masks)))
    residuals = np.array([_compute_residual(R[:, k], basis) for k, basis in enumerate(other_bases)])
    return np.ascontiguousarray((axes @ residuals.T).T), axes


def _stack_columns(masks: np.ndarray, controls: np.ndarray, order: np.ndarray) -> Any:
    """Stack the masks and the controls, centred and scaled within the sets and 0 outside."""
    is_selected = np.atleast_2d(masks.any(axis=0)).T
    ranges = controls.max(0, where=is_selected, initial=-np.inf)
    ranges -= controls.min(0, where=is_selected, initial=np.inf)
    centre, scale = controls.mean(0, float, where=is_selected), np.where(ranges > 0, ranges, np.inf)
    columns = allocate_matrix(len(order), len(masks) + len(scale))
    for block in iter_blocks(*columns.shape, fit_cache=True):
        rows = order[block]
        scaled = (controls[rows] - centre) / scale * is_selected[rows]
        columns[block] = np.hstack([masks[:, rows].T, scaled])
    return columns


def _compute_basis(columns: Any) -> tuple[Any, np.ndarray]:
    """Overwrite columns (n, c) with an orthonormal basis and zeros; return it and coordinates.

    The QR factorisation goes block by block, so that a million rows need no second copy.
    """
    parts = [
        np.linalg.qr(columns[rows], "r") for rows in iter_blocks(*columns.shape, fit_cache=True)
    ]
    _, singular_values, rotation = np.linalg.svd(np.vstack(parts), full_matrices=False)
    is_nonzero = singular_values > _get_tolerance(columns) * singular_values.max(initial=0)
    whitening, coordinates = np.zeros((2, columns.shape[1], columns.shape[1]))
    whitening[:, : is_nonzero.sum()] = rotation[is_nonzero].T / singular_values[is_nonzero]
    coordinates[: is_nonzero.sum()] = singular_values[is_nonzero, None] * rotation[is_nonzero]
    for rows in iter_blocks(*columns.shape, fit_cache=True):
        columns[rows] = columns[rows] @ whitening
    return columns, coordinates


def _get_tolerance(matrix: Any) -> float:
    return 1e-6 if isinstance(matrix, CompactMatrix) else 1e-9


def _compute_residual(values: np.ndarray, axes: Any) -> np.ndarray:
    residual = values - axes @ (values @ axes)
    if not np.linalg.norm(residual) > 100 * _get_tolerance(axes) * np.linalg.norm(values):
        raise InferenceError("There is no slope: the values are constant, given the controls.")
    return residual
