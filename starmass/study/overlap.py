"""Where the unmeasured galaxies lie among the measured ones."""

import numpy as np
import pandas as pd

from debias import Note
from features.controls.matrix import compute_partial_residual
from features.design.feature_map import read_columns
from starmass.analysis import ReportSection, analysis
from starmass.errors import USER_ERRORS
from starmass.estimation.mass_model import MassModel, get_mass_model
from starmass.estimation.queries import build_galaxy_query
from starmass.estimation.specification import MissingData
from starmass.estimation.trend import Trend
from starmass.figures.overlap import STATUS_LABELS, plot_overlap
from starmass.pipeline.fit import Study
from starmass.result import Result

MAX_RANKED_ROWS, MAX_WEIGHTED_ROWS, BATCH_SIZE = 20_000, 100_000, 50_000


@analysis(
    "overlap",
    "trend",
    "galaxy",
    figure=plot_overlap,
    section=ReportSection(6, "Overlap of measured and unmeasured", lambda s: s.sample.y.hasnans),
)
def measure_overlap(study: Study) -> Result:
    """Say how much of each answer rests on galaxies unlike any measured one.

    Parameters
    ----------
    study : Study

    Returns
    -------
    Result
        A row for each `answer`: the fractions of it that come from `measured` masses, from masses
        `interpolated` among measured galaxies, and from `extrapolated` ones. A galaxy counts in a
        slope by its squared distance from the mean, given the controls. The table `galaxies` has
        each one's `status`, its `distance` beyond the measured ones in standard deviations, and
        the two quantities `x` and `y` that the numbers `x_label` and `y_label` name.
    """
    model, is_measured = get_mass_model(study), ~np.isnan(study.y)
    distance, unmeasured = np.zeros(len(is_measured)), np.flatnonzero(~is_measured)
    for rows in np.array_split(unmeasured, 1 + len(unmeasured) // BATCH_SIZE):
        distance[rows] = model.compare_galaxies(study.table.iloc[rows]).distance
    status = np.select([is_measured, distance == 0], [0, 1], 2)
    fractions = {"mean mass": np.bincount(status, minlength=3) / len(status)}
    notes = []
    try:
        trend = Trend(study)
        if trend.outcome.is_mass or MissingData.MASS in trend.spec.missing:
            fractions[f"slope of {trend.outcome.name}"] = _compute_slope_fractions(trend, status)
    except USER_ERRORS as error:
        notes.append(Note(f"There is no slope to describe. {error}", "no-slope"))
    galaxy = build_galaxy_query(study)
    weight = model.compare_galaxies(galaxy.row).weight[0]
    fractions[f"galaxy {galaxy.id}"] = np.array([0, 1 - weight, weight])
    table = pd.DataFrame(fractions, [*STATUS_LABELS]).T.rename_axis("answer").reset_index()

    axes = _select_axes(study, model, status == status.max())
    galaxies = pd.DataFrame(
        {"id": study.table["id"].array, "status": pd.Categorical.from_codes(status, STATUS_LABELS)}
    ).assign(distance=distance, **dict(zip("xy", axes.to_numpy().T, strict=True)))
    labels = {"x_label": axes.columns[0], "y_label": axes.columns[1]}
    return study.build_result(
        table, _build_sentence(table, status), notes=notes, galaxies=galaxies, **labels
    )


def _compute_slope_fractions(trend: Trend, status: np.ndarray) -> np.ndarray:
    """Return each status's part (3,) of the slope's weight, among up to 100,000 galaxies."""
    rows = slice(None, None, 1 + len(status) // MAX_WEIGHTED_ROWS)
    values, controls = trend.build_query()
    weights = compute_partial_residual(values[rows], controls[rows]) ** 2
    weights *= (trend.weights * trend.inclusion_probability)[rows]
    return np.bincount(status[rows], weights, 3) / weights.sum()


def _select_axes(study: Study, model: MassModel, is_marked: np.ndarray) -> pd.DataFrame:
    """Return the predictor that best separates the marked rows, and the best other one of mass."""
    schema, step = study.catalog.schema, 1 + len(study.y) // MAX_RANKED_ROWS
    terms = {schema[term.name].title: term for term in model.predictors.terms}

    def read_values(label: str, table: pd.DataFrame) -> np.ndarray:
        if (term := terms.get(label)) is None:
            return table["redshift"].to_numpy()
        values = term.compute_raw_values(read_columns(table, term.quantity.sources))
        return values.clip(term.low, term.high)

    labels = [*terms, *[schema["redshift"].title] * ("redshift" in study.features.sources)]
    rows = study.table.iloc[::step]
    subsample = pd.DataFrame({label: read_values(label, rows) for label in labels})

    def rank_columns(values: np.ndarray) -> pd.Index:
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
            correlations = subsample.corrwith(pd.Series(values[::step], dtype=float))
        return correlations.abs().sort_values(ascending=False, kind="stable").index

    by_mass = rank_columns(study.y)
    first = by_mass[0] if is_marked.all() else rank_columns(is_marked)[0]
    pair = [first, [*by_mass.drop(first), first][0]]
    return pd.DataFrame(np.column_stack([read_values(c, study.table) for c in pair]), columns=pair)


def _build_sentence(table: pd.DataFrame, status: np.ndarray) -> str:
    _, interpolated_count, count = np.bincount(status, minlength=3)
    if not (missing_count := interpolated_count + count):
        return "Every galaxy in this sample has a measured mass."
    if not count:
        return (
            f"Each of the {missing_count:,} galaxies without a mass lies among measured ones, so "
            "no average rests on extrapolation."
        )
    parts = [f"{row.extrapolated:.1%} of the {row.answer}" for row in table[:-1].itertuples()]
    return (
        f"Of the {missing_count:,} galaxies without a mass, {count:,} are unlike any measured one. "
        f"Their masses are extrapolated, with wider intervals. They carry {' and '.join(parts)}."
    )
