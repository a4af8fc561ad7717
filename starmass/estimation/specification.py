"""The frozen specification of a trend, and the pure function that selects its estimator."""

from dataclasses import dataclass
from enum import Flag, StrEnum, auto

import numpy as np

from debias.aipw.incomplete import UNBOUNDED_RANGE, ValueRange, is_in_range
from starmass.catalog.columns.variables import Variable, read_variable
from starmass.errors import InputError
from starmass.estimation.controls import ControlSet, read_control_set
from starmass.estimation.imputation import MIN_MASSES, estimate_excluded_fraction
from starmass.estimation.mass_model import lacks_whole_kind
from starmass.estimation.outcome import TrendOutcome
from starmass.pipeline.fit import Study

MAX_DROPPED_FRACTION = 0.001  # of the rows, for lack of another outcome, or beyond the mass limits


class TrendEstimator(StrEnum):
    """The value of a result's `estimator`."""

    BALANCING = "balancing"
    AIPW = "aipw"
    LEAST_SQUARES = "least-squares"


class MissingData(Flag):
    """The missing values that an estimate must model."""

    NONE = 0
    OUTCOME = auto()
    MASS = auto()  # as a distribution for each galaxy


@dataclass(frozen=True, eq=False)
class TrendSpec:
    """The specification of a trend.

    Attributes
    ----------
    outcome : TrendOutcome
    controls : ControlSet
    weights : Variable or None
        Survey weights.
    mass_limits : (float, float) or None
        A cut on mass, if masses are missing. Otherwise the sample has applied it.
    split : Variable or None
        The variable that divides the galaxies into populations.
    kind : {"total", "direct"}
    missing : MissingData
    """

    outcome: TrendOutcome
    controls: ControlSet
    weights: Variable | None
    mass_limits: ValueRange | None
    split: Variable | None
    kind: str
    missing: MissingData

    @property
    def is_sample_mass(self) -> bool:
        """Whether the outcome is the mass of the whole sample, unweighted and undivided."""
        return self.outcome.is_mass and not (self.weights or self.mass_limits or self.split)

    @property
    def is_default(self) -> bool:
        """Whether the study's own design suffices: that mass, with no further control."""
        return self.is_sample_mass and not self.controls.extra_variables

    @property
    def mass_range(self) -> ValueRange:
        return self.mass_limits or UNBOUNDED_RANGE

    def compute_row_weights(self) -> np.ndarray:
        """Return the survey weights (n,), scaled to a mean of 1."""
        if not self.weights:
            return np.ones(len(self.outcome.values))
        values = self.weights.values.to_numpy()
        return values / values.mean()

    def find_complete_cases(self, mass: np.ndarray) -> np.ndarray:
        """Return the mask (n,) of rows with a weight, an outcome and any modelled mass in range."""
        is_complete = ~np.isnan(self.outcome.values) & (self.compute_row_weights() > 0)
        if MissingData.MASS in self.missing:
            is_complete &= is_in_range(mass, self.mass_range)
        return is_complete


def select_estimator(spec: TrendSpec) -> TrendEstimator:
    """Return the estimator that answers `spec`.

    The debiasing program balances the features against missing outcomes, and gives the direct
    slope of the mass as a contrast. It takes neither weights nor a missing regressor or limit, and
    cannot balance a kind of galaxy that has no masses; AIPW handles these. With nothing missing,
    both reduce to least squares.
    """
    if spec.kind == "direct" and spec.is_sample_mass:
        return TrendEstimator.BALANCING
    if not spec.missing:
        return TrendEstimator.LEAST_SQUARES
    if MissingData.MASS in spec.missing or spec.weights or spec.split:
        return TrendEstimator.AIPW
    return TrendEstimator.BALANCING


def build_trend_spec(
    study: Study, outcome: TrendOutcome, split: str | None, kind: str
) -> TrendSpec:
    """Read the settings `hold` and `weights`, and the expression `split`, for a study's sample.

    Constant weights, and mass limits that exclude no galaxy, are dropped: they must not change the
    estimator.
    """
    controls, mass = read_control_set(study, outcome), study.sample.y
    weights, splitter = (
        study.read_expression(read_variable, expression) if expression else None
        for expression in (study.settings.weights, split)
    )
    if weights:
        _check_weights(weights)
        weights = weights if weights.values.nunique() > 1 else None
    limits = study.sample.mass_limits if _are_limits_binding(study) else None
    missing = MissingData.NONE
    if np.isnan(outcome.values).mean() > (0 if outcome.is_mass else MAX_DROPPED_FRACTION):
        missing |= MissingData.OUTCOME
    if mass.hasnans and (
        controls.includes_mass
        or limits
        or (splitter and mass.name in splitter.sources)
        or (outcome.is_mass and (weights or splitter))
        or (outcome.is_mass and kind == "total" and lacks_whole_kind(study))
    ):
        missing |= MissingData.MASS
    return TrendSpec(outcome, controls, weights, limits, splitter, kind, missing)


def _are_limits_binding(study: Study) -> bool:
    """Return whether the mass limits exclude a measured galaxy or, in expectation, any other."""
    if not (limits := study.sample.mass_limits):
        return False
    measured = study.sample.y.dropna().to_numpy()
    if len(measured) < MIN_MASSES or not is_in_range(measured, limits).all():
        return True
    return estimate_excluded_fraction(study) > MAX_DROPPED_FRACTION


def _check_weights(weights: Variable) -> None:
    values = np.full(len(weights.values), np.nan) if weights.is_text else weights.values.to_numpy()
    if (invalid_count := np.count_nonzero(~(values >= 0))) or not values.any():
        raise InputError(
            f"The weights must be numbers from 0 up, and not all 0. {weights.label} is missing "
            f"or negative for {invalid_count:,} galaxies: fill those in, or leave them out with a "
            "cut."
        )
