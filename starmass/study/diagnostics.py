"""Diagnostics of one estimate: its γ, weights, propensities, residuals and seed dependence."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from debias import DebiasedRegression, Interval
from debias.inference.diagnosis import Diagnosis
from debias.inference.excess import subtract_null
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.estimation.methods import build_first_method_notes
from starmass.estimation.missing_data import TrendFit, list_balanced_features
from starmass.estimation.nuisance import (
    NuisanceModel,
    compute_complete_case_weights,
    list_incomplete_variables,
    list_nuisance_models,
)
from starmass.estimation.outcome import TrendOutcome, read_outcome
from starmass.estimation.queries import (
    build_galaxy_query,
    build_query,
    estimate_null_by_kind,
    estimate_slope_by_kind,
)
from starmass.estimation.specification import TrendEstimator
from starmass.estimation.trend import Trend
from starmass.estimation.trend_labels import format_slope_subject
from starmass.formatting import format_name_list
from starmass.pipeline.design import list_covariate_choices
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, Result
from starmass.runtime import progress
from starmass.runtime.store import get_or_compute
from starmass.settings.model import SLOPE_KINDS, STUDY_GROUPS, check_choices
from starmass.settings.options import Option

SEED_COUNT = 10
MAX_CVXPY_CELLS = 3_000_000  # cells of the design
MAX_BIN_COUNT, MIN_BIN_SIZE = 25, 20
MAX_RANKING_ROWS = 20_000
MAX_RANGE_P_VALUE = 1e-6  # a range with no mass is reported only below this
TABLE_DESCRIPTIONS = {
    "missing": "The share of galaxies with no measured {variables}, in bins of {column}.",
    "propensities": "Each galaxy's chance of a measured {variables}.",
    "calibration": "The share of galaxies with a measured {variables}, in bins of that chance.",
    "gamma": "The held-out loss and the answer at each γ/n.",
    "weights": "Each galaxy's weight in the answer.",
    "imbalance": "What the weights leave unbalanced in each feature.",
    "residuals": "The fit to each measured {variables}, and what it leaves.",
    "seeds": "The answer under this seed and the next few.",
    "features": "Each term's number of features or, if it was pruned, the term that it is like.",
    "basis": "The B-splines of {column}.",
}
DESIGN_TABLES = ("features", "basis")
# The tables that an estimator lacks, and the reason.
ABSENT_TABLES = {
    TrendEstimator.BALANCING: ((), ""),
    TrendEstimator.AIPW: (
        ("gamma", "imbalance"),
        "This slope is by augmented inverse-probability weighting, which solves no balancing "
        "program: it has no γ, imbalance or solver.",
    ),
    TrendEstimator.LEAST_SQUARES: (
        ("missing", "propensities", "calibration", "gamma", "imbalance"),
        "Nothing that this slope needs is missing, so it is plain least squares: it has no "
        "propensity, γ, imbalance or solver.",
    ),
}


class MissingRange(NamedTuple):
    """A range of one column in which no galaxy is measured."""

    low: float
    high: float
    galaxy_count: int


class DiagnosedAnswer:
    """The "total" or "direct" slope of a study's trend, or its galaxy's "mass".

    Attributes
    ----------
    trend : Trend
        Only for a slope.
    estimator : TrendEstimator
    variables : list of TrendOutcome
        Those whose missing values are modelled or, if there are none, the outcome.
    """

    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name, self.is_slope = study, name, name != "mass"
        if self.is_slope:
            self.trend = Trend(study, kind=name)
            self.study, self.estimator = self.trend.study, self.trend.estimator
            self.variables = list_incomplete_variables(self.trend) or [self.trend.outcome]
        else:
            self.estimator = TrendEstimator.BALANCING
            self.variables = [study.read_expression(read_outcome, None)]

    @property
    def fit(self) -> TrendFit:
        return self.trend.fit if self.is_slope else self.study.fit

    @property
    def is_missing(self) -> pd.Series:
        """The mask (n,) of the rows that lack any of `variables`."""
        is_missing = np.isnan([variable.values for variable in self.variables]).any(axis=0)
        return pd.Series(is_missing, self.study.table.index)

    @property
    def variable_label(self) -> str:
        return " or ".join(map(format_variable_name, self.variables))

    def get_absence_reason(self, table: str) -> str:
        """Return why the estimator has no `table`, or "" if it has one."""
        tables, reason = ABSENT_TABLES[self.estimator]
        return reason if table in tables else ""

    def list_models(self) -> list[NuisanceModel]:
        if not isinstance(fit := self.fit, DebiasedRegression):
            return list_nuisance_models(self.trend)
        rows = np.ones(len(self.study.table), bool)
        return [NuisanceModel(self.variables[0], rows, fit.pilot_fitted_, fit.propensity_)]


def format_variable_name(variable: TrendOutcome) -> str:
    """Return the name of what one galaxy has or lacks: for a fraction, its source column."""
    return format_name_list(variable.sources) if variable.is_fraction else variable.name


@analysis("diagnose", "galaxy", "trend")
def diagnose(
    study: Study,
    table: Annotated[str, Option(f"One of {', '.join(TABLE_DESCRIPTIONS)}.", flag="")],
    answer: Annotated[str, Option("What to look inside.", "total|direct|mass")] = "total",
    column: Annotated[str | None, Option("For missing, or the term for basis.", "NAME")] = None,
) -> Result:
    """Give a table of the Diagnostics or Features page.

    Parameters
    ----------
    study : Study
        Its first learner and rule are used.
    table : str
        "missing", "propensities", "calibration", "gamma", "weights", "imbalance", "residuals",
        "seeds", "features" or "basis".
    answer : {"total", "direct", "mass"}
        The slope or mass that all but "features" and "basis" are about. A slope is the filament
        test's: it has the settings' outcome, controls, weights and limits, less any shuffled skies.
    column : str, optional
        What "missing" bins: by default, the column that best tells which values are missing. For
        "basis", the term.

    Returns
    -------
    Result
        Fractions come with Wilson's 95% bounds. A table that the number `estimator` does not have
        is empty, and the sentence says why. The column `variable` names the outcome or the mass,
        since AIPW may model both. Only balancing has the propensity `held_out`.
    """
    check_choices("table", [table], TABLE_DESCRIPTIONS)
    check_choices("answer", [answer], (*SLOPE_KINDS, "mass"))
    notes = build_first_method_notes(study.settings)
    if table in DESIGN_TABLES:
        column = column or study.features.kept[-1]
        rows = study.features.basis_table(column) if table == "basis" else study.features.summary()
        sentence = TABLE_DESCRIPTIONS[table].format(column=column)
        return study.build_result(rows.reset_index(drop=True), sentence, {}, notes)

    subject, schema = DiagnosedAnswer(study, answer), study.catalog.schema
    context = ""
    units = dict.fromkeys(INTERVAL_FIELDS, schema.outcome.unit) | {"std_error": "dex"}
    if subject.is_slope:
        trend = subject.trend
        context = f"This is about {format_slope_subject(trend).removesuffix(',')}. "
        units = trend.slope_units | {"weight": study.slope_unit.replace("dex/", "1/")}
    if len(subject.variables) == 1:
        (variable,) = subject.variables
        units |= {"fitted": variable.unit, "residual": variable.difference_unit}
    if reason := subject.get_absence_reason(table):
        rows = pd.DataFrame()
    elif table == "missing":
        (column,) = study.catalog.predictors([column or rank_missingness_columns(study, answer)[0]])
        rows = compute_binned_fraction(study.table[column], subject.is_missing)
        units = dict.fromkeys(("value", "low", "high"), schema[column].unit)
    else:
        rows = _tabulate_answer(subject, table)
        units = {} if table == "calibration" else units
    units = {name: unit for name, unit in units.items() if name in rows and unit}
    description = TABLE_DESCRIPTIONS[table].format(column=column, variables=subject.variable_label)
    return study.build_result(
        rows.reset_index(drop=True),
        context + (reason or description),
        units,
        notes,
        estimator=subject.estimator.value,
    )


def _tabulate_answer(subject: DiagnosedAnswer, table: str) -> pd.DataFrame:
    study, answer = subject.study, subject.name
    match table:
        case "gamma":
            return _tabulate_gamma_path(study, answer)
        case "weights":
            if isinstance(subject.fit, DebiasedRegression):
                weights = compute_diagnosis(study, answer).weights
            else:
                weights = compute_complete_case_weights(subject.trend)
            return pd.DataFrame({"id": study.table["id"].array, "weight": weights})
        case "imbalance":
            imbalance = compute_diagnosis(study, answer).imbalance
            names = list(study.features.names)
            if subject.is_slope:
                names = list_balanced_features(subject.trend.study, subject.trend.spec)
            rows = pd.DataFrame({"feature": names, "imbalance": imbalance})
            return rows.sort_values("imbalance", key=abs, ascending=False)
        case "seeds":
            return pd.DataFrame(
                [_estimate_with_seed(study, answer, step) for step in range(SEED_COUNT)]
            )
    return pd.concat(
        _tabulate_model(subject, model, table).assign(variable=format_variable_name(model.variable))
        for model in subject.list_models()
    )


def _tabulate_model(subject: DiagnosedAnswer, model: NuisanceModel, table: str) -> pd.DataFrame:
    """Return the "residuals", "propensities" or "calibration" of one variable."""
    values, rows = model.variable.values, pd.DataFrame({"id": subject.study.table["id"].array})
    if table == "residuals":
        rows = rows.assign(fitted=model.fitted, residual=values - model.fitted)
        return rows[model.rows & ~np.isnan(values)]
    rows = rows.assign(seen=~np.isnan(values), score=model.propensity)
    if isinstance(fit := subject.fit, DebiasedRegression):
        rows["held_out"] = fit.held_out_propensity()
    rows = rows[model.rows]
    if table == "propensities":
        return rows
    return compute_binned_fraction(rows.get("held_out", rows.score), rows.seen, 10)


def compute_diagnosis(study: Study, answer: str) -> Diagnosis:
    """Return the diagnosis of `answer` under the first learner and rule."""
    restricted = study.restrict_settings(*STUDY_GROUPS, "galaxy" if answer == "mass" else "trend")

    def diagnose_query() -> tuple[Diagnosis, np.ndarray]:
        # X is returned so that the store counts the memory which the diagnosis retains.
        return build_query(restricted, answer).compute_diagnosis(), restricted.X

    return get_or_compute([compute_diagnosis, restricted.key, answer], diagnose_query).value[0]


def check_with_cvxpy(study: Study, answer: str) -> float:
    """Return the maximum difference from CVXPY's weights, relative to the largest weight."""
    if reason := DiagnosedAnswer(study, answer).get_absence_reason("gamma"):
        raise InputError(reason)
    if study.X.size > MAX_CVXPY_CELLS:
        raise InputError(
            f"CVXPY would take too long on more than {MAX_CVXPY_CELLS:,} values, and this "
            f"design has {study.X.size:,}. Cut the sample, or use fewer knots."
        )
    return compute_diagnosis(study, answer).check_with_cvxpy()


def _tabulate_gamma_path(study: Study, answer: str) -> pd.DataFrame:
    diagnosis = compute_diagnosis(study, answer)
    path = diagnosis.grid_intervals
    intervals = Interval.from_error(path.estimate, path.std_error, study.settings.level, path.df)
    if answer != "mass" and (null := estimate_null_by_kind(study, answer)) is not None:
        intervals = subtract_null(intervals, null[:, None])  # the null does not depend on γ
    table = pd.DataFrame(
        {"gamma": diagnosis.grid, "loss": diagnosis.loss, "loss_error": diagnosis.loss_error}
    )
    answers = pd.DataFrame(_get_bounds(intervals), index=np.flatnonzero(diagnosis.feasible))
    return table.assign(feasible=diagnosis.feasible).join(answers)


def _estimate_with_seed(study: Study, answer: str, offset: int) -> dict[str, float]:
    progress.report_progress(offset, SEED_COUNT)
    study = study.replace_seed(seed := (study.settings.seed + offset) % 2**32)
    if answer == "mass":
        galaxy = build_galaxy_query(study)
        fit = study.fit_without_row(galaxy.sample_index)
        interval = fit.mean_at(galaxy.x, study.settings.level)
    else:
        interval = estimate_slope_by_kind(study, answer)
    return {"seed": seed, "std_error": interval.std_error} | _get_bounds(interval)


def _get_bounds(interval: Interval) -> dict[str, Any]:
    return {name: getattr(interval, name) for name in ("estimate", "lower", "upper")}


def _tabulate_bins(values: pd.Series, is_marked: pd.Series, max_bins: int) -> pd.DataFrame:
    valid = values.dropna()
    bins = int(np.clip(len(valid) // MIN_BIN_SIZE, 1, max_bins))
    bin_index = valid if valid.nunique() <= max_bins else (valid.rank() - 1) * bins // len(valid)
    rows = pd.DataFrame({"value": valid, "marked": is_marked[valid.index]}).groupby(
        bin_index.to_numpy()
    )
    ranges = rows["value"].agg(value="mean", low="min", high="max")
    return ranges.join(rows["marked"].agg(galaxies="size", share="mean")).reset_index(drop=True)


def compute_binned_fraction(
    values: pd.Series, is_marked: pd.Series, max_bins: int = MAX_BIN_COUNT
) -> pd.DataFrame:
    """Return the fraction of `is_marked` in bins of equal count, with Wilson's bounds."""
    from scipy.stats import binomtest  # slow to import

    table = _tabulate_bins(values, is_marked, max_bins)
    counts = (table.share * table.galaxies).round().astype(int)
    tests = map(binomtest, counts, table.galaxies, strict=True)
    bounds = [tuple(test.proportion_ci(method="wilson")) for test in tests]
    return table.join(pd.DataFrame(bounds, columns=["lower", "upper"]))


def rank_missingness_columns(study: Study, answer: str = "mass") -> list[str]:
    """Return the columns, sorted by how well they predict what `answer` lacks, best first."""
    subject = DiagnosedAnswer(study, answer)
    sources = tuple(name for variable in subject.variables for name in variable.sources)

    def rank_columns() -> list[str]:
        step = 1 + len(study.table) // MAX_RANKING_ROWS
        subsample, is_missing = study.table.iloc[::step], subject.is_missing.iloc[::step]
        variances = {}
        for name in list_covariate_choices(study.catalog):
            if name not in sources and subsample[name].nunique() > 1:
                bins = _tabulate_bins(subsample[name], is_missing, MAX_BIN_COUNT)
                variances[name] = np.sum(bins.galaxies * (bins.share - is_missing.mean()) ** 2)
        return sorted(variances, key=variances.__getitem__, reverse=True)

    return get_or_compute(
        [rank_missingness_columns, study.restrict_settings().key, sources], rank_columns
    ).value


def find_missing_range(values: pd.Series, y: pd.Series) -> MissingRange | None:
    """Return the range of values with the most galaxies and no `y`, if it is significant."""
    by_value = y.groupby(values).agg(["size", "count"])
    is_empty = by_value["count"] == 0
    if not is_empty.any():
        return None
    sizes, run_index = by_value["size"][is_empty], (~is_empty).cumsum()[is_empty]
    longest = sizes[run_index == sizes.groupby(run_index).sum().idxmax()]
    galaxy_count = int(longest.sum())
    if len(y) * y.isna().mean() ** galaxy_count > MAX_RANGE_P_VALUE:
        return None
    return MissingRange(float(longest.index[0]), float(longest.index[-1]), galaxy_count)
