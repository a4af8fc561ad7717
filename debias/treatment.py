"""The effect of a two-valued treatment, as the difference of two debiased estimates."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from debias.base import Estimator
from debias.errors import InferenceError
from debias.inference.averages import AverageEstimand, build_mean_regressors
from debias.inference.influence import Estimand, Influence, compute_sandwich_interval
from debias.inference.points import PointEstimand
from debias.interval import Interval
from debias.validation import validate_array, validate_outcomes
from debias.weights.outcome_fit import OutcomeFit, check_outcome_count
from debias.weights.program import DebiasingProgram
from debias.weights.propensity import fit_propensity_scores


class TreatmentEffect(Estimator):
    """E[Y(1) − Y(0)] at a point or on average. Each row is a missing outcome for the other group.

    The difference is causal only if X holds everything that affects both group and outcome.
    The parameters are those of `DebiasedRegression`.

    Attributes
    ----------
    propensity_ : ndarray of shape (n,)
        Each row's probability of being treated.
    """

    _FITTED_ATTRIBUTES = ("_design", "_outcomes", "_programs", "n_samples_", "propensity_")

    def fit(self, X: ArrayLike, y: ArrayLike, treated: ArrayLike) -> Self:
        """Fit the probabilities of treatment and of an observed outcome.

        Parameters
        ----------
        X : array-like of shape (n, d)
            No single column may separate the groups.
        y : array-like of shape (n,)
            NaN where missing. Each group needs at least 5 outcomes.
        treated : array-like of shape (n,)
            1 or 0.

        Returns
        -------
        TreatmentEffect
            This estimator.
        """
        rows = validate_array("X", X, ("n", "d"))
        y, group = validate_outcomes(y, len(rows)), validate_array("treated", treated, (len(rows),))
        if not np.isin(group, (0, 1)).all():
            raise InferenceError("treated must hold only 1 and 0, or True and False.")
        for arm, name in enumerate(("control", "treated")):
            check_outcome_count(np.isfinite(y[group == arm]).sum(), f" in the {name} group")
        design = self._fit_design(X, rows, [np.nan_to_num(y), np.isnan(y), group])
        arms = np.array([group == 1, group == 0])
        low = [rows.min(axis=0, where=arm[:, None], initial=np.inf) for arm in arms]
        high = [rows.max(axis=0, where=arm[:, None], initial=-np.inf) for arm in arms]
        if (is_separating := np.min(high, axis=0) < np.max(low, axis=0)).any():
            label = design.columns.labels[is_separating][0]
            raise InferenceError(
                f"The groups do not overlap: column {label} alone tells "
                "them apart, so its effect and theirs cannot be separated. Leave out the column "
                "that defines the groups."
            )
        y, arms = y[design.order], arms[:, design.order]
        scores = fit_propensity_scores(self.propensity, design, arms[0])
        observed = fit_propensity_scores(self.propensity, design, ~np.isnan(y))
        self._outcomes = [OutcomeFit(design, np.where(arm, y, np.nan)) for arm in arms]
        self._programs = [
            DebiasingProgram(design, arm_scores * observed) for arm_scores in (scores, 1 - scores)
        ]
        self.propensity_ = scores[design.position]
        return self

    def at(self, X: ArrayLike, level: float = 0.95, groups: ArrayLike | None = None) -> Interval:
        """Estimate the conditional average treatment effect.

        Parameters
        ----------
        X : array-like of shape (d,) or (k, d)
        level : float
        groups : array-like of shape (n,), optional
            Rows of the sample with the same label may share an error, across the two arms too.

        Returns
        -------
        Interval
            Of floats for one row, and of arrays (k,) for several.
        """
        x, output_index = self._design.transform_queries(X, 1.0)
        clusters = self._design.encode_clusters(groups)
        arms = [PointEstimand(outcome, x, 1.0, clusters) for outcome in self._outcomes]
        tuning = self._validate_tuning()
        if clusters is not None:
            return self._estimate_difference(arms, level)[output_index]
        treatment, control = (
            arm.solve(self._programs[k], tuning, level) for k, arm in enumerate(arms)
        )
        error = np.hypot(treatment.std_error, control.std_error)
        welch = sum((arm.std_error / error) ** 4 / arm.df for arm in (treatment, control))
        df, notes = 1 / np.maximum(welch, np.finfo(float).tiny), treatment.notes or control.notes
        return Interval.from_error(treatment.estimate - control.estimate, error, level, df, notes)[
            output_index
        ]

    def average(self, level: float = 0.95, groups: ArrayLike | None = None) -> Interval:
        """Estimate the average treatment effect in the population.

        Parameters
        ----------
        level : float
        groups : array-like of shape (n,), optional
            Rows with the same label may share an error.

        Returns
        -------
        Interval
        """
        regressors = build_mean_regressors(
            np.ones((1, self.n_samples_), bool), None, self._design.order
        )
        clusters = self._design.encode_clusters(groups)
        arms = [AverageEstimand(y, *regressors, 1.0, clusters) for y in self._outcomes]
        return self._estimate_difference(arms, level)[0]

    def _estimate_difference(self, arms: Sequence[Estimand], level: float) -> Interval:
        treatment, control = (
            arm.iter_influences(program.solve_duals(arm.x, 1.0, self._validate_tuning()))
            for arm, program in zip(arms, self._programs, strict=True)
        )
        return compute_sandwich_interval(
            map(Influence.subtract, treatment, control, strict=True), arms[0].clusters, level
        )
