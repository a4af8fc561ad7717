"""Least squares when a control, or the variable that selects the rows, is missing for some."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from debias.aipw.incomplete import (
    UNBOUNDED_RANGE,
    IncompleteVariable,
    OutcomeModel,
    ValueRange,
    is_in_range,
)
from debias.errors import InferenceError
from debias.inference.averages import MAX_CLUSTER_LEVERAGE
from debias.inference.influence import Influence, compute_sandwich_interval
from debias.interval import Interval
from debias.linalg.grams import iter_blocks
from debias.prediction.distribution import Distribution

MIN_ROWS_PER_COLUMN = 3
COLLINEARITY_TOLERANCE = 1e-10
MIN_NET_WEIGHT_FRACTION = 0.1  # of a direction's absolute weight, after cancellation


class _Layer(NamedTuple):
    """One weighted copy of every row."""

    weight: np.ndarray  # (n,) may be negative
    variable: np.ndarray
    outcome: np.ndarray


class PseudoOutcomes(NamedTuple):
    """Weights and scores that replace incomplete rows in a regression on other columns.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        Each row's survey weight times its probability of belonging to the population.
    scores : ndarray of shape (n,)
        An unbiased estimate of that weight times the centred outcome.
    """

    weights: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class AugmentedRegression:
    """The weighted least squares that the full data would give, from doubly robust moments.

    Each row enters the normal equations at the quadrature nodes of its `variable`. With
    nothing missing this is plain weighted least squares with a sandwich variance. A fit needs 3
    complete rows for each column.

    Attributes
    ----------
    outcome : ndarray of shape (n,) or None
        None if the variable is itself the outcome.
    weights : ndarray of shape (n,)
        Survey weights. A row with weight 0 is ignored.
    variable : IncompleteVariable, optional
        Its models must include the outcome, the regressors and the controls among their columns.
    limits : (float, float)
        The population is the rows whose variable lies in this range.
    basis : callable, optional
        From the variable's values (n,) to the controls (n, b) that hold it fixed.
    outcome_model : OutcomeModel, optional
        Needed if any outcome is NaN. The variable's models are then of the rows that have one.
    """

    outcome: np.ndarray | None
    weights: np.ndarray
    variable: IncompleteVariable | None = None
    limits: ValueRange = UNBOUNDED_RANGE
    basis: Callable[[np.ndarray], np.ndarray] | None = None
    outcome_model: OutcomeModel | None = None

    def select_rows(
        self, rows: np.ndarray | bool, limits: ValueRange = UNBOUNDED_RANGE
    ) -> AugmentedRegression:
        """Restrict the population to the mask `rows` (n,) and to a variable within `limits`."""
        low, high = max(limits[0], self.limits[0]), min(limits[1], self.limits[1])
        return replace(self, weights=self.weights * rows, limits=(low, max(low, high)))

    def compute_membership_probability(self) -> np.ndarray:
        """Return the probability (n,) that each row belongs to the population."""
        probability = (
            self.variable.compute_inclusion_probability(self.limits) if self.variable else 1.0
        )
        return (self.weights > 0) * probability

    def slope(
        self,
        values: np.ndarray,
        controls: np.ndarray,
        level: float = 0.95,
        groups: np.ndarray | None = None,
        shift: np.ndarray | float = 0.0,
    ) -> Interval:
        """The slope on `values` (n,), given `controls` (n, c).

        Parameters
        ----------
        values, controls, level
        groups : ndarray of shape (n,), optional
            Codes from 0. Rows with the same one may share an error.
        shift : float or ndarray of shape (n,)
            How far the missing values of the variable, or with none of those the missing outcomes,
            lie from what missing at random implies.

        Returns
        -------
        Interval
        """
        return estimate_joint_slopes([self], values, controls, level, groups, shift)[0]

    def mean_over(
        self, masks: np.ndarray, level: float, groups: np.ndarray | None, controls: np.ndarray
    ) -> Interval:
        """The means (k,) of disjoint sets (k, n), at their common mean of the controls (n, c)."""
        fit = self.select_rows(masks.sum(axis=0) > 0)
        return compute_sandwich_interval(
            fit.iter_influences(masks.T, controls, groups), groups, level
        )

    def iter_influences(
        self,
        regressors: np.ndarray,
        controls: np.ndarray,
        groups: np.ndarray | None,
        shift: np.ndarray | float = 0.0,
    ) -> Iterator[Influence]:
        """Yield the coefficient of each of the regressors (n, k), which must span a constant."""
        layers, k = list(self._iter_layers(shift)), regressors.shape[1]
        fixed, centre, inverse, coef, rank = self._solve_normal_equations(
            layers, regressors, controls
        )
        complete_count, width = int(np.count_nonzero(layers[0].weight)), fixed.shape[1]

        # Columns: the weight of a row's copy in each estimate, then its residual.
        transform = np.vstack([np.column_stack([inverse[:, :k], -coef]), np.eye(1, k + 1, k)])
        fixed_part = fixed @ transform[:width]

        def sum_layers(layers: Iterable[_Layer]) -> np.ndarray:
            """Return each row's errors, weights and leverages (3, n, k)."""
            sums = np.zeros((3, len(fixed), k))
            for layer in layers:
                columns = self._build_layer_columns(layer) - centre
                projected = fixed_part + columns @ transform[width:]
                layer_weights = layer.weight[:, None] * projected[:, :k]
                sums[0] += layer_weights * projected[:, k:]
                sums[1] += layer_weights
                sums[2] += layer_weights * projected[:, :k]
            return sums

        (errors, row_weights, leverage), model_variance = sum_layers(layers), np.zeros(k)
        if (variable := self.variable) and variable.distribution and variable.model_error:

            def compute_change(distribution: Distribution) -> np.ndarray:
                changed = replace(self, variable=replace(variable, distribution=distribution))
                return sum_layers(changed._iter_layers(shift))[0] - errors

            row_errors, model_variance = variable.model_error.propagate(
                variable.distribution, compute_change
            )
            errors += row_errors
        errors *= np.sqrt(complete_count / (complete_count - rank))
        for j in range(k):
            cluster_leverage = leverage[:, j] / inverse[j, j]
            if groups is not None:
                cluster_leverage = np.bincount(groups, cluster_leverage)[groups]
            jackknifed = errors[:, j] / (1 - cluster_leverage.clip(0, MAX_CLUSTER_LEVERAGE))
            yield Influence(coef[j], jackknifed, row_weights[:, j] ** 2, 0.0, model_variance[j])

    def compute_pseudo_outcomes(
        self, values: np.ndarray, controls: np.ndarray, shift: np.ndarray | float = 0.0
    ) -> PseudoOutcomes:
        """Return the outcomes, less the effect of any `basis` in the fit that `slope` makes."""
        layers, effects = list(self._iter_layers(shift)), np.ones(1)
        if self.basis:
            regressors = _build_slope_regressors(values)
            coef = self._solve_normal_equations(layers, regressors, controls)[3]
            effects = np.append(-coef[2 + controls.shape[1] :], 1)
        total = _sum_weights(layers)
        sums = sum(layer.weight * (self._build_layer_columns(layer) @ effects) for layer in layers)
        return PseudoOutcomes(
            self.weights * self.compute_membership_probability(),
            sums - total * np.sum(sums) / total.sum(),
        )

    def _solve_normal_equations(
        self, layers: list[_Layer], regressors: np.ndarray, controls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
        """Return the fixed columns, the others' centre, the inverse Gram, coefficients and rank."""
        total, k = _sum_weights(layers), regressors.shape[1]
        size, complete_count = total.sum(), int(np.count_nonzero(layers[0].weight))
        _check_row_count(complete_count if size > 0 else 0, k)
        fixed = np.hstack([regressors, controls])
        fixed[:, k:] -= total @ fixed[:, k:] / size
        centre = sum(layer.weight @ self._build_layer_columns(layer) for layer in layers) / size
        centre[-1] = 0
        gram = self._compute_gram(fixed, layers, centre)
        absolute = [layer._replace(weight=abs(layer.weight)) for layer in layers]
        is_signed = any((layer.weight < 0).any() for layer in layers)
        absolute_gram = self._compute_gram(fixed, absolute, centre) if is_signed else gram
        _check_row_count(
            complete_count, int(np.sum(np.diag(absolute_gram) > COLLINEARITY_TOLERANCE * size)) - 1
        )
        inverse, rank = _invert_gram(gram[:-1, :-1], absolute_gram[:-1, :-1], k)
        return fixed, centre, inverse, inverse @ gram[:-1, -1], rank

    def _iter_layers(self, shift: np.ndarray | float) -> Iterator[_Layer]:
        """Yield the weighted copies of the rows, the complete rows first."""
        weights, y, model = self.weights, self.outcome, self.outcome_model
        if y is not None and model:
            inverse = ~np.isnan(y) / model.propensity
            weights = weights * inverse
        nodes = (
            self.variable.iter_quadrature_nodes(self.limits, shift)
            if self.variable
            else [(1, 0 * weights)]
        )
        for weight, values in nodes:
            yield _Layer(weights * weight, values, values if y is None else np.nan_to_num(y))
        if y is not None and model:
            offsets = np.isnan(y) * (0.0 if self.variable and self.variable.distribution else shift)
            weight = self.weights * (1 - inverse) * is_in_range(model.variable, self.limits)
            yield _Layer(weight, model.variable, model.outcome + offsets)

    def _build_layer_columns(self, layer: _Layer) -> np.ndarray:
        """The columns (n, b + 1) that differ between copies of a row, the outcome last."""
        return np.column_stack(
            [*([self.basis(layer.variable)] if self.basis else []), layer.outcome]
        )

    def _compute_gram(
        self, fixed: np.ndarray, layers: list[_Layer], centre: np.ndarray
    ) -> np.ndarray:
        total, (n, width) = _sum_weights(layers), fixed.shape
        corner = sum(fixed[rows].T * total[rows] @ fixed[rows] for rows in iter_blocks(n, width))
        sums, squares = np.zeros((n, len(centre))), np.zeros((len(centre), len(centre)))
        for layer in layers:
            columns = self._build_layer_columns(layer) - centre
            sums += (weighted := layer.weight[:, None] * columns)
            squares += weighted.T @ columns
        cross_block = fixed.T @ sums
        return np.block([[corner, cross_block], [cross_block.T, squares]])


def estimate_joint_slopes(
    fits: Sequence[AugmentedRegression],
    values: np.ndarray,
    controls: np.ndarray,
    level: float = 0.95,
    groups: np.ndarray | None = None,
    shift: np.ndarray | float = 0.0,
) -> Interval:
    """The `slope` of each of several fits to the same rows, as arrays (k,) with a covariance."""
    regressors = _build_slope_regressors(values)
    influences = [next(fit.iter_influences(regressors, controls, groups, shift)) for fit in fits]
    return compute_sandwich_interval(influences, groups, level)


def _build_slope_regressors(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values - values.mean(), np.ones(len(values))])


def _sum_weights(layers: list[_Layer]) -> np.ndarray:
    return np.sum([layer.weight for layer in layers], axis=0)


def _check_row_count(rows: int, columns: int) -> None:
    if rows < (min_rows := MIN_ROWS_PER_COLUMN * columns):
        raise InferenceError(
            f"{rows:,} complete rows are too few for {columns} columns: it takes {min_rows}."
        )


def _invert_gram(gram: np.ndarray, absolute_gram: np.ndarray, k: int) -> tuple[np.ndarray, int]:
    """Return a generalised inverse and its rank. The first k columns must be independent.

    `absolute_gram` uses the absolute weights. A direction of the controls in which the
    weights nearly cancel is dropped, as is one in which the controls are collinear.
    """
    scales = np.sqrt(np.diag(absolute_gram)[k:])
    scale = np.where(scales > 1e-9 * np.sqrt(absolute_gram[:k, :k].max()), scales, np.inf)
    eigenvalues, axes = np.linalg.eigh(absolute_gram[k:, k:] / np.outer(scale, scale))
    keep = eigenvalues > COLLINEARITY_TOLERANCE
    axes = axes[:, keep] / np.sqrt(eigenvalues[keep]) / scale[:, None]
    net_weights, rotation = np.linalg.eigh(axes.T @ gram[k:, k:] @ axes)
    keep = net_weights > MIN_NET_WEIGHT_FRACTION
    axes = axes @ rotation[:, keep] / np.sqrt(net_weights[keep])

    partialled = np.vstack([np.eye(k), -axes @ (axes.T @ gram[k:, :k])])
    schur_complement, norms = partialled.T @ gram @ partialled, np.sqrt(np.diag(absolute_gram)[:k])
    if not norms.all() or np.linalg.eigvalsh(schur_complement / np.outer(norms, norms))[0] < 1e-8:
        raise InferenceError("There is no slope: the values are constant, given the controls.")
    inverse = partialled @ np.linalg.solve(schur_complement, partialled.T)
    inverse[k:, k:] += axes @ axes.T
    return inverse, k + axes.shape[1]
