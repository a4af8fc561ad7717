"""The public estimator for a linear model with missing outcomes."""

import copy
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from debias.base import Estimator
from debias.errors import InferenceError, UnidentifiedError
from debias.inference.averages import AverageEstimand, build_mean_regressors, build_slope_regressor
from debias.inference.diagnosis import Diagnosis, diagnose_estimand
from debias.inference.influence import Estimand
from debias.inference.least_squares import estimate_least_squares_means
from debias.inference.points import PointEstimand
from debias.interval import FloatOrArray, Interval
from debias.prediction.conformal import ConformalPredictor
from debias.validation import (
    check_choice,
    validate_array,
    validate_outcomes,
    validate_probabilities,
)
from debias.weights.outcome_fit import OutcomeFit
from debias.weights.program import DebiasingProgram
from debias.weights.propensity import PropensityCache

if TYPE_CHECKING:
    import pandas as pd


class DebiasedRegression(RegressorMixin, Estimator):
    """Intervals for a linear model with many columns and outcomes that are missing at random.

    The method is Zhang, Giessing & Chen's (arXiv 2309.06429). Intermediate results are computed
    lazily and cached, across threads too. It is a scikit-learn regressor. After a fit
    to a DataFrame, the columns of a DataFrame or Series in a query are matched by name.

    Parameters
    ----------
    propensity : str or classifier
        One of `LEARNERS`, or a scikit-learn classifier.
    rule : {"1se", "min-cv", "min-feasible"}
        How cross-validation picks γ.
    recipe : {"standard", "paper"}
        "standard" has an intercept, exact balance and robust errors. "paper" is as published.
    gamma : float, optional
        A fixed γ/n in place of the rule. Under "standard" it is a fraction of ‖x‖∞.
    grid : array-like of shape (g,), optional
        The values of γ/n to cross-validate, in the same units. By default 41 from 0.001 to ‖x‖∞.
    solver : {"path", "cvxpy"}
        "cvxpy" solves the primal program for the weights at the chosen γ, and is far slower.
    random_state : int, RandomState, Generator or None
        Seeds the folds and the learner. None draws a new seed at each fit.

    Attributes
    ----------
    n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only after a fit to a table whose column names are all strings.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 50))
    >>> y = np.where(rng.random(300) < 0.7, 2 * X[:, 0] + rng.normal(size=300), np.nan)
    >>> interval = DebiasedRegression().fit(X, y).contrast(np.eye(50)[0])
    >>> bool(interval.lower < 2 < interval.upper)
    True
    """

    _FITTED_ATTRIBUTES = ("_design", "_outcome", "_propensities", "n_samples_", "n_features_in_")

    def fit(self, X: ArrayLike, y: ArrayLike, propensity_scores: ArrayLike | None = None) -> Self:
        """Validate and store the sample.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            NaN where missing. At least 5 must be observed.
        propensity_scores : array-like of shape (n,), optional
            Known probabilities of being observed, in place of the learner's.

        Returns
        -------
        DebiasedRegression
            This estimator.
        """
        rows, known_scores = validate_array("X", X, ("n", "d")), []
        y = validate_outcomes(y, len(rows))
        if propensity_scores is not None:
            known_scores = [
                validate_probabilities("propensity_scores", propensity_scores, len(rows))
            ]
        design = self._fit_design(X, rows, [np.nan_to_num(y), np.isnan(y), *known_scores])
        self._outcome = OutcomeFit(design, y[design.order])
        observed = self._outcome.moments.observed
        self._propensities = PropensityCache(
            design, observed, *(scores[design.order] for scores in known_scores)
        )
        return self

    def using(self, **settings: Any) -> Self:
        """Return a copy with other settings, which shares this fit's caches.

        Parameters
        ----------
        **settings
            Any of `propensity`, `rule`, `gamma`, `grid` and `solver`.

        Returns
        -------
        DebiasedRegression
        """
        for name in settings:
            check_choice("setting", name, ("propensity", "rule", "gamma", "grid", "solver"))
        return self._copy_with(**settings)

    def with_outcome(self, y: ArrayLike) -> Self:
        """Return a copy for another outcome, which shares the rows, scores and weights.

        Parameters
        ----------
        y : array-like of shape (n,)
            Missing in the same rows as the fit's.

        Returns
        -------
        DebiasedRegression
        """
        design, moments = self._design, self._outcome.moments
        y = validate_outcomes(y, self.n_samples_, moments.observed[design.position])[design.order]
        return self._copy_with(_outcome=OutcomeFit(design, y, moments))

    def without(self, row: int) -> Self:
        """Return a copy that excludes one row's outcome from every estimate.

        Parameters
        ----------
        row : int
            Counted from 0; −1 for none.

        Returns
        -------
        DebiasedRegression
        """
        return self._copy_with(
            _outcome=self._outcome.drop_rows(self._design.get_row_positions([row], 1))
        )

    def mean_at(
        self, X: ArrayLike, level: float = 0.95, own_rows: ArrayLike | None = None
    ) -> Interval:
        """Estimate the conditional mean E[Y | X].

        Parameters
        ----------
        X : array-like of shape (d,) or (k, d)
        level : float
        own_rows : array-like of shape (k,), optional
            For rows of the sample, the index of each, and otherwise −1. An estimate then does not
            use its own row's outcome.

        Returns
        -------
        Interval
            Of floats for one row, and of arrays (k,) for several.
        """
        x, output_index = self._design.transform_queries(X, 1.0)
        excluded_rows = self._design.get_row_positions(own_rows, len(x))
        points = PointEstimand(self._outcome, x, 1.0, None, excluded_rows)
        solve = partial(self._solve_estimand, level=level)
        if self.is_tall_:
            return estimate_least_squares_means(points, solve, level)[output_index]
        return solve(points)[output_index]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the debiased estimates (k,) of `mean_at` at rows (k, d)."""
        if np.asarray(X).ndim != 2:
            raise InferenceError("X must have shape (k, d). Reshape your data, or call mean_at.")
        return self.mean_at(X).estimate

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """R² of `predict` at rows (k, d), over those outcomes (k,) that are not missing."""
        from sklearn.metrics import r2_score

        predicted = self.predict(X)
        observed = ~np.isnan(y := validate_outcomes(y, len(predicted)))
        return r2_score(y[observed], predicted[observed])

    def contrast(
        self, x: ArrayLike, level: float = 0.95, groups: ArrayLike | None = None
    ) -> Interval:
        """Estimate xᵀβ, without the intercept. A query that is not identified raises an error.

        Parameters
        ----------
        x : array-like of shape (d,) or (k, d)
        level : float
        groups : array-like of shape (n,), optional
            Rows with the same label may share an error.

        Returns
        -------
        Interval
            Of floats for one query, and of arrays (k,) for several.
        """
        queries, output_index = self._design.transform_queries(x, 0.0)
        clusters = self._design.encode_clusters(groups)
        return self._solve_estimand(PointEstimand(self._outcome, queries, 0.0, clusters), level)[
            output_index
        ]

    def coefficients(self, level: float = 0.95, groups: ArrayLike | None = None) -> pd.DataFrame:
        """Estimate the debiased coefficient of every column, with its interval.

        Parameters
        ----------
        level : float
        groups : array-like of shape (n,), optional
            As in `contrast`.

        Returns
        -------
        DataFrame of shape (d, 5)
            `estimate`, `std_error`, `lower`, `upper` and `p_value`, by column label. The row of a
            constant or collinear column is NaN; its `contrast` raises the reason as an error.
        """
        design, intervals = self._design, {}
        clusters = design.encode_clusters(groups)
        for j, column in enumerate(design.kept_columns):
            x = np.eye(1, len(design.kept_columns), j) / design.scale[column]
            with suppress(UnidentifiedError):
                intervals[column] = self._solve_estimand(
                    PointEstimand(self._outcome, x, 0.0, clusters), level
                )
        combined = Interval.concatenate(list(intervals.values()), level)
        table = combined.to_frame().assign(p_value=combined.p_value).set_axis(list(intervals))
        return table.reindex(range(self.n_features_in_)).set_axis(list(design.columns.labels))

    def prediction_at(
        self, X: ArrayLike, level: float = 0.95, own_rows: ArrayLike | None = None
    ) -> Interval:
        """Return the prediction interval for a new outcome, the same for every learner and rule.

        Parameters
        ----------
        X, level, own_rows
            As in `mean_at`.

        Returns
        -------
        Interval
        """
        (x, output_index), outcome = self._design.transform_queries(X, 1.0), self._outcome
        predictor = outcome.cache.get_or_compute("predictor", lambda: ConformalPredictor(outcome))
        return predictor.predict_interval(
            outcome, x, self._design.get_row_positions(own_rows, len(x)), level
        )[output_index]

    def slope(
        self,
        values: ArrayLike,
        controls: ArrayLike | None = None,
        level: float = 0.95,
        groups: ArrayLike | None = None,
        shift: ArrayLike | None = None,
    ) -> Interval:
        """The least-squares slope on `values`, given `controls`, if every outcome were known.

        Parameters
        ----------
        values : array-like of shape (n,)
        controls : array-like of shape (n,) or (n, c), optional
        level : float
        groups : array-like of shape (n,), optional
            Rows with the same label may share an error.
        shift : float or array-like of shape (n,), optional
            How far each missing outcome lies from what missing at random implies.

        Returns
        -------
        Interval
        """
        return self._solve_estimand(
            self._build_slope_estimand(values, controls, groups, shift), level
        )[0]

    def mean_over(
        self,
        masks: ArrayLike,
        level: float = 0.95,
        groups: ArrayLike | None = None,
        shift: ArrayLike | None = None,
        controls: ArrayLike | None = None,
    ) -> Interval:
        """The mean outcome of sets of rows, the missing ones included.

        Parameters
        ----------
        masks : array-like of bool, of shape (n,) or (k, n)
        level, groups, shift
            As in `slope`.
        controls : array-like of shape (n, c), optional
            Each set is adjusted to the sets' common mean of these. The sets must be disjoint.

        Returns
        -------
        Interval
            Of floats for one set; for several, of arrays (k,) with their covariance.
        """
        order, n = self._design.order, self.n_samples_
        sets = validate_array("masks", masks, (n,), ("k", n)) != 0
        control_matrix = (
            None if controls is None else validate_array("controls", controls, (n, "c"))
        )
        regressors = build_mean_regressors(np.atleast_2d(sets), control_matrix, order)
        interval = self._solve_estimand(
            self._build_average_estimand(*regressors, 1.0, groups, shift), level
        )
        return interval[0] if sets.ndim == 1 else interval

    def diagnose(
        self, x: ArrayLike, intercept: bool = True, groups: ArrayLike | None = None
    ) -> Diagnosis:
        """Return the cross-validation curve, weights and imbalance of one estimate.

        Parameters
        ----------
        x : array-like of shape (d,)
        intercept : bool
            Whether the estimate is `mean_at(x)` or `contrast(x)`.
        groups : array-like of shape (n,), optional

        Returns
        -------
        Diagnosis
        """
        design, weight = self._design, float(intercept)
        validate_array("x", x, (self.n_features_in_,))
        query = design.transform_queries(x, weight)[0]
        points = PointEstimand(self._outcome, query, weight, design.encode_clusters(groups))
        return diagnose_estimand(points, self._program, self._validate_tuning())

    def diagnose_slope(
        self, values: ArrayLike, controls: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Diagnosis:
        """The `Diagnosis` of `slope`, with the same arguments."""
        slope = self._build_slope_estimand(values, controls, groups, None)
        return diagnose_estimand(slope, self._program, self._validate_tuning())

    def pilot_at(self, X: ArrayLike) -> FloatOrArray:
        """Return the pilot's prediction, before debiasing, at one row (d,) or several (k, d)."""
        x, output_index = self._design.transform_queries(X, 1.0)
        return self._outcome.predict(x, self._outcome.pilot.coef)[output_index]

    def held_out_propensity(self) -> np.ndarray:
        """Return each row's score (n,) from a learner trained without its fold."""
        return self._propensities.get_scores(self.propensity, held_out=True)[self._design.position]

    @property
    def is_tall_(self) -> bool:
        """Whether `mean_at` is least squares, and so the same for every learner and rule.

        With 10 outcomes for each column, and 2,000 in all, cross-validation picks almost no
        penalty. The limit is then taken directly, unless `gamma` or `grid` is set, or the query has
        a leverage over 0.25.
        """
        return self._outcome.is_tall and self.gamma is None and self.grid is None

    @property
    def propensity_(self) -> np.ndarray:
        """Each row's probability (n,) of having an outcome."""
        return self._propensities.get_scores(self.propensity)[self._design.position]

    @property
    def pilot_coef_(self) -> np.ndarray:
        """The scaled Lasso's coefficients (d,). They are biased towards 0: see `coefficients`."""
        design = self._design
        return design.expand_to_all_columns(
            self._outcome.pilot.coef / design.scale[design.kept_columns]
        )

    @property
    def sigma_(self) -> float:
        """The pilot's estimate of the noise's standard deviation."""
        return self._outcome.pilot.sigma

    @property
    def pilot_fitted_(self) -> np.ndarray:
        """The pilot's prediction (n,) for each row of the sample."""
        outcome, design = self._outcome, self._design
        return outcome.predict(design.X, outcome.pilot.coef)[design.position]

    @property
    def residuals_(self) -> np.ndarray:
        """The pilot's residuals (n,), NaN where the outcome is missing."""
        outcome = self._outcome
        y = np.where(outcome.moments.observed, outcome.y, np.nan)
        return y[self._design.position] - self.pilot_fitted_

    @property
    def _program(self) -> DebiasingProgram:
        return self._propensities.get_program(self.propensity)

    def _copy_with(self, **changes: Any) -> Self:
        duplicate = copy.copy(self)
        duplicate.__dict__.update(changes)
        duplicate._validate_tuning()
        return duplicate

    def _solve_estimand(self, estimand: Estimand, level: float) -> Interval:
        return estimand.solve(self._program, self._validate_tuning(), level)

    def _build_average_estimand(
        self, regressors: Any, basis: Any, intercept_weight: float, groups: Any, shift: Any
    ) -> Any:
        design, n = self._design, self.n_samples_
        shift = np.resize(validate_array("shift", 0 if shift is None else shift, (), (n,)), n)
        clusters = design.encode_clusters(groups)
        return AverageEstimand(
            self._outcome, regressors, basis, intercept_weight, clusters, shift[design.order]
        )

    def _build_slope_estimand(
        self, values: ArrayLike, controls: Any, groups: Any, shift: Any
    ) -> AverageEstimand:
        n = self.n_samples_
        control_matrix = np.empty((n, 0)) if controls is None else controls
        control_matrix = validate_array("controls", control_matrix, (n,), (n, "c")).reshape(n, -1)
        regressor = build_slope_regressor(
            validate_array("values", values, (n,)), control_matrix, self._design.order
        )
        return self._build_average_estimand(*regressor, 0.0, groups, shift)
