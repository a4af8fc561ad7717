"""The model of each galaxy's own mass, shared by the pages and `predict`, and its limits."""

import numpy as np
import pandas as pd

from debias import ConditionalDistribution, DebiasedRegression, Distribution, Interval, Note
from debias.prediction.distribution import MAX_TRAINING_ROWS, MIN_TRAINING_ROWS
from debias.prediction.extrapolation import ExtrapolatedRows, Extrapolation
from features.design.feature_map import read_columns
from features.design.predictors import MassPredictors
from starmass.pipeline.fit import Study, cache_per_study

MODEL_SETTINGS = ("source", "web", "sample", "design", "seed")
MIN_KIND_FRACTION, MAX_SCREENED_ROWS = 0.05, 2000
BEYOND_REDSHIFTS, NO_PHOTOMETRY = "beyond-redshifts", "no-photometry"
BEYOND_BRIGHTNESS, EXTRAPOLATED = "beyond-brightness", "extrapolated"
REASON_MESSAGES = {
    BEYOND_REDSHIFTS: "lies beyond the sample's redshifts, so it has no estimate",
    NO_PHOTOMETRY: "lacks photometry or a redshift that the others have, so its mean has no "
    "interval and its own mass is estimated from the columns that it has",
    BEYOND_BRIGHTNESS: "is brighter or fainter than the whole sample, so its mass is extrapolated "
    "and its intervals are widened",
    EXTRAPOLATED: "is unlike every galaxy with a measured mass, so its mass is extrapolated and "
    "its intervals are widened",
}


class MassModel:
    """The distribution of a galaxy's mass, given its physical predictors.

    Attributes
    ----------
    rows : Index
        The sample's rows that the model is trained on: those with a mass, and 50,000 at most.
    model : ConditionalDistribution or None
        None if under 10 galaxies have a mass.
    """

    def __init__(self, study: Study) -> None:
        table, is_measured = study.table, ~np.isnan(study.y)
        rows, unmeasured = (_sample_rows(table, mask) for mask in (is_measured, ~is_measured))
        self.features, self.rows, self.model = study.features, pd.Index(rows), None
        training = np.concatenate([rows, unmeasured])  # the latter show where the former end
        self.predictors = MassPredictors.fit(table, study.features.spec, training)
        if len(rows) >= MIN_TRAINING_ROWS:
            model = ConditionalDistribution(self.predictors.trusted_count, study.settings.seed)
            X = self.predictors.transform(table.iloc[training])
            self.model = model.fit(X, study.y[training])

    @property
    def nbytes(self) -> int:
        """The forests of every fold."""
        return 40_000_000 + 800 * len(self.rows)

    def compare_galaxies(self, galaxies: pd.DataFrame) -> ExtrapolatedRows:
        """Return how each galaxy differs from the nearest kind that has measured masses."""
        X = self.predictors.transform(galaxies)
        if self.model is None:
            return ExtrapolatedRows.inside(X)
        return self.model.extrapolation_.compare_rows(X)

    def compute_reason_codes(self, galaxies: pd.DataFrame) -> np.ndarray:
        """Return for each galaxy (k,) its key in `REASON_MESSAGES`, or "" if none applies."""
        return self._select_reason_codes(galaxies, self.compare_galaxies(galaxies))

    def _select_reason_codes(self, galaxies: pd.DataFrame, rows: ExtrapolatedRows) -> np.ndarray:
        cases = [
            self.predictors.is_outside_redshift_range(galaxies),
            self.model.unfamiliar_gaps(rows.anchors) if self.model else False,
            (rows.distance > 0) & self._is_outside_magnitude_range(galaxies),
            rows.distance > 0,
        ]
        return np.select(cases, [*REASON_MESSAGES], "")

    def predict_distribution(self, galaxies: pd.DataFrame, own_rows: np.ndarray) -> Distribution:
        """Return each galaxy's distribution, without the mass in its row of the sample."""
        if self.model is None:
            return Distribution.unknown(len(galaxies), len(self.rows))
        distribution = self.model.at(
            self.predictors.transform(galaxies), self.rows.get_indexer(own_rows)
        )
        distribution.grid[self.predictors.is_outside_redshift_range(galaxies)] = np.nan
        return distribution

    def estimate_means(
        self, fit: DebiasedRegression, galaxies: pd.DataFrame, own_rows: np.ndarray, level: float
    ) -> Interval:
        """Return the intervals (k,) for the mean, NaN where a reason code precludes one.

        They are debiased. Beyond the measured galaxies, where no weights can balance the features,
        they give way to the mean of the extrapolated distribution.
        """
        rows = self.compare_galaxies(galaxies)
        reasons = self._select_reason_codes(galaxies, rows)
        is_usable = ~np.isin(reasons, [BEYOND_REDSHIFTS, NO_PHOTOMETRY])
        fields, notes = np.zeros((4, len(galaxies))), tuple[Note, ...]()
        if (mask := is_usable & (rows.weight < 1)).any():
            interval = fit.mean_at(self.features.transform(galaxies[mask]), level, own_rows[mask])
            fields[:, mask], notes = (
                _stack_fields(interval) * (1 - rows.weight[mask]),
                interval.notes,
            )
        if (mask := is_usable & (rows.weight > 0)).any():
            mean = self.predict_distribution(galaxies[mask], own_rows[mask]).mean
            interval = Interval.from_error(mean, rows.mean_error[mask], level)
            fields[:, mask] += _stack_fields(interval) * rows.weight[mask]
        fields[:, ~is_usable] = np.nan
        return Interval(fields[0], fields[1], fields[2], fields[3], level, notes=notes)

    def extrapolate_difference(self, pair: pd.DataFrame, level: float) -> Interval | None:
        """Return the second galaxy's mean less the first's, if either is extrapolated."""
        if self.model is None or not self.compare_galaxies(pair).distance.any():
            return None
        X = self.predictors.transform(pair)
        return Interval.from_error(*self.model.extrapolation_.estimate_difference(X), level)

    def _is_outside_magnitude_range(self, galaxies: pd.DataFrame) -> np.ndarray:
        if not (term := self.predictors.magnitude_term):
            return np.zeros(len(galaxies), bool)
        values = term.compute_raw_values(read_columns(galaxies, term.quantity.sources))
        return (values < term.low) | (values > term.high)


def _sample_rows(
    table: pd.DataFrame, mask: np.ndarray, count: int = MAX_TRAINING_ROWS
) -> np.ndarray:
    """Return up to `count` masked rows, chosen by id so that their order does not matter."""
    if len(rows := np.flatnonzero(mask)) <= count:
        return rows
    ranks = pd.util.hash_pandas_object(table["id"].iloc[rows], index=False, categorize=False)
    return rows[np.argsort(ranks.to_numpy())[:count]]


def _stack_fields(interval: Interval) -> np.ndarray:
    return np.array([interval.estimate, interval.std_error, interval.lower, interval.upper])


def get_mass_model(study: Study) -> MassModel:
    """Return the study's model, which does not depend on the learner, rule or level."""
    return _fit_mass_model(study.restrict_settings(*MODEL_SETTINGS))


@cache_per_study
def _fit_mass_model(study: Study) -> MassModel:
    return MassModel(study)


def lacks_whole_kind(study: Study) -> bool:
    """Return whether 5% of the galaxies lie beyond the measured ones in physical predictors."""
    return _estimate_kind_fraction(study.restrict_settings(*MODEL_SETTINGS)) > MIN_KIND_FRACTION


@cache_per_study
def _estimate_kind_fraction(study: Study) -> float:
    """Estimate that fraction from a subsample, since every trend of the mass needs it."""
    is_missing = np.isnan(study.y)
    if is_missing.mean() <= MIN_KIND_FRACTION or np.sum(~is_missing) < MIN_TRAINING_ROWS:
        return 0.0
    parts = [_sample_rows(study.table, m, MAX_SCREENED_ROWS) for m in (~is_missing, is_missing)]
    table = study.table.iloc[rows := np.concatenate(parts)]
    predictors = MassPredictors.fit(table, study.features.spec)
    if not (count := predictors.trusted_count):
        return 0.0
    X = predictors.transform(table)[:, :count]
    weight = Extrapolation(X, study.y[rows], count).compare_rows(X[len(parts[0]) :]).weight
    return float(is_missing.mean() * weight.mean())
