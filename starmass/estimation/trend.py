"""The trend of an outcome with distance: its controls, its fit and its slopes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from debias import Interval, Note
from debias.aipw.incomplete import UNBOUNDED_RANGE, OutcomeModel, ValueRange
from debias.aipw.regression import AugmentedRegression
from debias.inference.excess import subtract_null
from features import FeatureMap
from features.controls.flexible import build_flexible_controls
from features.controls.matrix import (
    DISTANCE_COLUMNS,
    FILAMENT_COLUMN,
    GALAXIES_PER_KNOT,
    MAX_INNER_KNOTS,
    MIN_GALAXIES_PER_PATCH,
    build_control_matrix,
    compute_distance_floor,
    to_log_distance,
)
from features.formatting import format_truncated_list
from starmass.catalog.columns.variables import Variable, read_variable
from starmass.catalog.model import Truth
from starmass.errors import InputError
from starmass.estimation.controls import SKY_COLUMNS, check_control_collinearity
from starmass.estimation.missing_data import (
    TrendFit,
    estimate_propensity,
    find_unobserved_covariates,
    fit_trend,
)
from starmass.estimation.null_distribution import Cut, NullDesign, estimate_null
from starmass.estimation.outcome import read_outcome
from starmass.estimation.specification import (
    TrendEstimator,
    TrendSpec,
    build_trend_spec,
    select_estimator,
)
from starmass.estimation.trend_notes import build_trend_notes, format_mass_limits
from starmass.formatting import format_name_list
from starmass.pipeline.fit import Study, cache_per_study
from starmass.pipeline.sample import MASS_LIMIT_PENDING_CODE, require_column
from starmass.result import INTERVAL_FIELDS, NULL_FIELDS, Result
from starmass.settings.model import Settings

MIN_GALAXIES_PER_CONTROL = 5


class Trend:
    """A study's trend: its specification, the fit that `select_estimator` picks, and its slopes.

    Parameters
    ----------
    study : Study
    split : str, optional
        The expression that defines populations. It is a predictor in the missing-data models.
    kind : {"total", "direct"}
    """

    def __init__(self, study: Study, split: str | None = None, kind: str = "total") -> None:
        settings = study.settings
        expressions = filter(None, [settings.outcome, *settings.hold, settings.weights, split])
        self.unobserved_covariates = find_unobserved_covariates(study) if kind == "total" else []
        if self.unobserved_covariates:
            covariates = study.features.spec.covariates
            study = study.replace_covariates(
                tuple(name for name in covariates if name not in self.unobserved_covariates)
            )
        self.study = study.add_environment_columns(expressions)
        self.split, self.kind, self.scale = split, kind, settings.scale
        self.outcome = self.study.read_expression(read_outcome, settings.outcome)
        if self.outcome.is_mass:
            study.sample.require_masses()

    @cached_property
    def spec(self) -> TrendSpec:
        return build_trend_spec(self.study, self.outcome, self.split, self.kind)

    @property
    def estimator(self) -> TrendEstimator:
        return select_estimator(self.spec)

    @property
    def has_null(self) -> bool:
        """Whether slopes on a distance are the excess over shuffled skies."""
        return self.study.catalog.shuffles is not None

    @property
    def truth(self) -> Truth | None:
        """A mock survey's true values, if they describe this trend."""
        settings = self.study.settings
        is_default = self.spec.is_default and settings.hold == Settings.hold
        return self.study.catalog.truth if is_default else None

    @cached_property
    def fit(self) -> TrendFit:
        if self.spec.is_default and self.estimator is not TrendEstimator.AIPW:
            return self.study.fit
        # Every rule shares one stored fit, as it does for the study's own.
        settings = self.study.settings
        shared = replace(settings, rules=Settings.rules, gamma=None)
        fit = _fit_cached(replace(self.study, settings=shared), self.split, self.kind)[0]
        if isinstance(fit, AugmentedRegression):
            return fit
        return fit.using(rule=settings.rules[0], gamma=settings.gamma)

    @cached_property
    def inclusion_probability(self) -> np.ndarray:
        """The probability (n,) that each galaxy lies within the mass limits and has a weight."""
        if self.study.sample.mass_limits and isinstance(self.fit, AugmentedRegression):
            return self.fit.compute_membership_probability()
        return (self.weights > 0).astype(float)

    @cached_property
    def is_complete_case(self) -> np.ndarray:
        """The mask (n,) of weighted rows with a measured outcome and, if that is modelled, mass."""
        return self.spec.find_complete_cases(self.study.sample.y.to_numpy())

    @cached_property
    def weights(self) -> np.ndarray:
        return self.spec.compute_row_weights()

    def get_variable(self, expression: str) -> Variable:
        return self.study.read_expression(read_variable, expression)

    def compute_distance_floor(self, column: str = FILAMENT_COLUMN) -> float:
        """Return the floor of the log distance, for the galaxies within the mass limits."""
        probabilities = self.inclusion_probability if self.study.sample.mass_limits else None
        return compute_distance_floor(self.study.table[column], probabilities)

    def get_scaled_values(self, column: str = FILAMENT_COLUMN) -> np.ndarray:
        """Return a column (n,); a distance is on the settings' scale."""
        require_column(self.study.sample, column)
        return self._scale_column(column)

    def _scale_column(self, column: str) -> np.ndarray:
        values = self.study.table[column].to_numpy(dtype=float)
        is_log = self.scale == "log" and column in DISTANCE_COLUMNS
        return to_log_distance(values, self.compute_distance_floor(column)) if is_log else values

    def build_controls(
        self, column: str = FILAMENT_COLUMN, galaxy_count: float | None = None
    ) -> np.ndarray:
        """Return the controls (n, c) of a slope on a column, sized for `galaxy_count` rows.

        Beyond the default, each control requires 5 galaxies with an outcome.
        """
        study, complete_count = self.study, int(self.is_complete_case.sum())
        count = self.inclusion_probability.sum() if galaxy_count is None else galaxy_count
        patches = self._select_patches(count)
        standard = [name for name in self.spec.controls.standard_columns if name != column]
        scaled = {name: self._scale_column(name) for name in standard if name in DISTANCE_COLUMNS}
        controls = build_control_matrix(
            study.table[standard].assign(**scaled), standard, "linear", patches
        )
        if self.spec.is_default:
            return controls
        extras = [each for each in self.spec.controls.extra_variables if each.sources != (column,)]
        blocks = build_flexible_controls(
            [each.values for each in extras], min(complete_count, count)
        )
        controls = np.hstack([controls, *blocks]) if blocks else controls
        if complete_count < (min_count := MIN_GALAXIES_PER_CONTROL * (controls.shape[1] + 2)):
            raise InputError(
                f"Too few galaxies to hold this much fixed: {complete_count:,} are measured, and "
                f"it takes {min_count:,}. Hold fewer columns fixed, or widen the sample."
            )
        if column == FILAMENT_COLUMN:
            check_control_collinearity(study.table[FILAMENT_COLUMN].to_numpy(), extras, blocks)
        return controls

    def _build_direct_controls(self) -> np.ndarray:
        """Return the design less the distance and outcome sources, plus the extra controls."""
        table, design = self.study.table, self.study.features.spec
        covariates = tuple(name for name in design.covariates if name not in self.outcome.sources)
        linear = tuple(
            name for name in design.linear if name not in (FILAMENT_COLUMN, *self.outcome.sources)
        )
        features = FeatureMap.fit(table, replace(design, covariates=covariates, linear=linear))
        columns = [each.values for each in self.spec.controls.extra_variables]
        blocks = build_flexible_controls(columns, self.is_complete_case.sum())
        return np.hstack([features.transform(table), *blocks])

    def _select_patches(self, galaxy_count: float) -> np.ndarray | None:
        """Return the sky patches (n,), or None if they have too few galaxies for an intercept."""
        if (patches := self.study.groups) is None:
            return None
        return patches if galaxy_count > MIN_GALAXIES_PER_PATCH * (patches.max() + 1) else None

    def _find_valid_rows(self, column: str, row_mask: np.ndarray | bool | None) -> np.ndarray:
        require_column(self.study.sample, column)
        return self.study.table[column].notna().to_numpy() & (row_mask is None or row_mask)

    def build_query(
        self, column: str = FILAMENT_COLUMN, row_mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values (n,) and the controls (n, c) of a slope.

        Rows with no value, or where `row_mask` is False, do not affect the slope.
        """
        values = self.get_scaled_values(column)
        controls = (
            self.build_controls(column) if self.kind == "total" else self._build_direct_controls()
        )
        is_valid = self._find_valid_rows(column, row_mask)
        if is_valid.all():
            return values, controls
        controls = np.column_stack([controls * is_valid[:, None], ~is_valid])
        return np.where(is_valid, values, 0), controls

    def estimate_slope(
        self,
        column: str = FILAMENT_COLUMN,
        row_mask: np.ndarray | None = None,
        shift: np.ndarray | float = 0.0,
    ) -> Interval:
        """Return the `total` slope by the first learner and rule, less any null's."""
        measured = self.measure_slope(column, row_mask, shift)
        return subtract_null(measured, self.estimate_null(column, rows=row_mask, shift=shift))

    def measure_slope(
        self,
        column: str = FILAMENT_COLUMN,
        row_mask: np.ndarray | None = None,
        shift: np.ndarray | float = 0.0,
    ) -> Interval:
        """Return the slope on the real sky, with no null subtracted."""
        query, fit = self.build_query(column, row_mask), self.fit
        if isinstance(fit, AugmentedRegression):
            fit = fit.select_rows(self._find_valid_rows(column, row_mask))
        return fit.slope(*query, self.study.settings.level, self.study.groups, shift)

    def estimate_null(
        self,
        column: str = FILAMENT_COLUMN,
        *,
        rows: np.ndarray | bool | None = None,
        limits: ValueRange = UNBOUNDED_RANGE,
        shift: np.ndarray | float = 0.0,
        galaxy_count: float | None = None,
        cuts: tuple[Cut, ...] = (),
        quantiles: tuple[float, ...] = (),
        extra_distances: tuple[str, ...] = (),
    ) -> np.ndarray | None:
        """Return the slope (K,) on each shuffled sky, or None if `column` has no shuffles.

        The population is the mask `rows` within the mass `limits`. `extra_distances` are held in
        addition to the trend's controls. `NullDesign` describes the other parameters.
        """
        if not self.has_null or column not in DISTANCE_COLUMNS:
            return None
        values, control_set = self.get_scaled_values(column), self.spec.controls
        mask = self._find_valid_rows(column, rows)
        fit = self._augmented_fit.select_rows(mask, limits)
        controls = (
            self.build_controls(column, galaxy_count) if fit.basis else np.empty((len(values), 0))
        )
        outcomes = fit.compute_pseudo_outcomes(np.nan_to_num(values), controls, shift)
        # The few rows that only lack the outcome keep their weight, so outcomes share one design.
        population = replace(fit, weights=self.weights * mask)
        outcomes = outcomes._replace(
            weights=population.weights * population.compute_membership_probability()
        )
        count = self.inclusion_probability.sum() if galaxy_count is None else galaxy_count
        spline_count = min(
            self.is_complete_case.sum(),
            count,
            len(control_set.expressions) * MAX_INNER_KNOTS * GALAXIES_PER_KNOT,
        )
        design = NullDesign(
            column,
            tuple(
                name for name in (*control_set.standard_columns, *extra_distances) if name != column
            ),
            tuple(control_set.expressions),
            float(spline_count),
            set(SKY_COLUMNS) <= set(control_set.standard_columns)
            and self._select_patches(count) is not None,
            cuts,
            quantiles,
        )
        return estimate_null(self.study, design, outcomes)

    @cached_property
    def _augmented_fit(self) -> AugmentedRegression:
        """The fit in AIPW form. A balancing fit supplies its pilot and a logistic propensity."""
        if isinstance(fit := self.fit, AugmentedRegression):
            return fit
        y, model = self.outcome.values, None
        if np.isnan(y).any():
            propensity = estimate_propensity(fit.using(propensity="lr"), y)
            model = OutcomeModel(propensity, fit.pilot_fitted_, 0 * self.weights)
        return AugmentedRegression(y, self.weights, outcome_model=model)

    @property
    def slope_unit(self) -> str:
        return self.outcome.format_slope_unit(self.scale)

    @property
    def slope_units(self) -> dict[str, str]:
        return dict.fromkeys(INTERVAL_FIELDS + NULL_FIELDS * self.has_null, self.slope_unit)

    @property
    def slope_unit_label(self) -> str:
        return self.outcome.format_slope_unit_label(self.scale)

    def format_conditions(self, held: Sequence[str] | None = None) -> str:
        """Return, for example, ", with stellar mass held fixed, for log M ≥ 8.9"."""
        labels = self.spec.controls.labels if held is None else held
        parts = [f"with {format_name_list(labels)} held fixed"] * bool(labels)
        parts += [f"for {limits}" for limits in [format_mass_limits(self.study.sample)] if limits]
        parts += [f"weighted by {name}" for name in [self.study.settings.weights] if name]
        return "".join(f", {part}" for part in parts)

    def build_result(
        self,
        table: pd.DataFrame,
        sentence: str,
        units: dict[str, str],
        notes: Sequence[Note] = (),
        **numbers: object,
    ) -> Result:
        """Return a result with the trend's notes, and the numbers `outcome` and `estimator`."""
        numbers |= {"outcome": self.outcome.name, "estimator": self.estimator.value}
        return self.annotate_result(
            self.study.build_result(table, sentence, units, notes, **numbers)
        )

    def annotate_result(self, result: Result) -> Result:
        notes = tuple(note for note in result.notes if note.code != MASS_LIMIT_PENDING_CODE)
        if names := self.unobserved_covariates:
            text = (
                f"This slope does not use {format_truncated_list(names, 5)}: most of the galaxies "
            )
            notes += (Note(f"{text}without a mass lack them too.", "unobserved-covariates"),)
        return replace(result, notes=notes).add_notes(
            [*self.study.catalog.notes, *build_trend_notes(self.study, self.spec)]
        )


@cache_per_study
def _fit_cached(study: Study, split: str | None, kind: str) -> tuple[TrendFit, object]:
    trend = Trend(study, split, kind)
    return fit_trend(trend.study, trend.spec)
