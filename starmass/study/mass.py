"""The stellar mass of one galaxy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import Distribution, InferenceError, Interval, Note
from features import FeatureMap
from features.design.feature_map import MAX_FLOAT64_CELLS
from starmass.analysis import ReportSection, analysis
from starmass.errors import InputError
from starmass.estimation.mass_model import (
    BEYOND_REDSHIFTS,
    NO_PHOTOMETRY,
    REASON_MESSAGES,
    get_mass_model,
)
from starmass.estimation.methods import (
    MethodOutput,
    MethodSpec,
    fit_comparator,
    get_method_labels,
    list_methods,
    run_estimators,
)
from starmass.estimation.queries import Galaxy, build_galaxy_query
from starmass.estimation.specification import TrendEstimator
from starmass.figures.forest import combine_panels, plot_forest
from starmass.figures.theme import MASS_AXIS_TITLE, ORANGE, add_band, add_line, create_figure
from starmass.formatting import format_percent
from starmass.pipeline.fit import Study, cache_per_study
from starmass.result import ESTIMATOR_NOTE_CODE, INTERVAL_FIELDS, Result

MASS_UNIT = "log10 M☉"
SERIES_LABELS = {"mass": "Mean", "prediction": "This galaxy"}
# log M = 0 is no hypothesis.
NULL_P_VALUES = dict.fromkeys(["p_value", "p_less", "p_greater"], np.nan)
LEAST_SQUARES_NOTE = Note(
    "With ten masses for each feature, debiasing comes to least squares, so every learner and "
    "rule gives the same mean.",
    ESTIMATOR_NOTE_CODE,
)


def plot_mass(result: Result) -> Figure:
    """Draw this galaxy's distribution and interval, above each method's interval for the mean."""
    means, predictions = (
        result.table[result.table["question"] == question] for question in SERIES_LABELS
    )
    rows, catalog_mass = pd.concat([predictions.head(1), means]), result.numbers.get("catalog_mass")
    forest = plot_forest(
        rows,
        MASS_AXIS_TITLE,
        labels=[*["Prediction"][: len(predictions)], *get_method_labels(means)],
        series=rows["question"].map(SERIES_LABELS).to_list(),
        references={} if catalog_mass is None else {"Catalogue mass": catalog_mass},
        order=[*SERIES_LABELS.values()],
    )
    if (curve := result.tables.get("distribution")) is None:
        return forest
    density, central = create_figure(), curve[curve["log_mass"].between(result.p16, result.p84)]
    add_band(
        density, central["log_mass"], 0 * central["density"], central["density"], "68%", ORANGE
    )
    add_line(
        density, curve["log_mass"], curve["density"], "", ORANGE, mode="lines", showlegend=False
    )
    height = forest.layout.height + 130
    split = 1 - 150 / (height - 90)
    y_axis = {"domain": [split, 1], "visible": False, "fixedrange": True, "rangemode": "tozero"}
    axes: dict = {"yaxis": {"domain": [0, split]}, "xaxis2": {"matches": "x", "visible": False}}
    return combine_panels([forest, density], height, yaxis2=y_axis, **axes)


@analysis(
    "mass",
    "galaxy",
    "comparators",
    figure=plot_mass,
    printed_columns=["question", "subject", *MethodSpec._fields, *INTERVAL_FIELDS, "unit"],
    section=ReportSection(3, "How massive is this galaxy?"),
)
def estimate_mass(study: Study) -> Result:
    """Estimate the stellar mass of one galaxy.

    Parameters
    ----------
    study : Study
        Its settings name the `galaxy`, whose own catalogue mass is hidden from every method.
        Refit is the default comparator, up to a design of 50 million values.

    Returns
    -------
    Result
        For each method, the questions "mass" (the mean of galaxies with these features) and
        "prediction" (this galaxy's own mass, whose estimate is the median). The numbers are
        `galaxy`, `catalog_mass`, `median`, `p16`, `p84` and `estimator`, which is also a column of
        the "standard" means. The table `distribution` has the density and cumulative probability
        of its mass.
    """
    galaxy = build_galaxy_query(study)
    default_comparators = ["refit"] * (
        len(study.y) * len(study.features.names) <= MAX_FLOAT64_CELLS
    )
    result = estimate_galaxy_intervals(
        study, galaxy, galaxy.id, list_methods(study.settings, default_comparators)
    )
    if result.table.empty:
        reasons = [note for note in result.notes if note.code in (*REASON_MESSAGES, "refused")]
        raise InputError(" ".join(reasons))
    numbers: dict[str, Any] = {"galaxy": galaxy.id, "catalog_mass": galaxy.catalog_mass}
    if "prediction" in set(result.table["question"]):
        distribution = _predict_distribution(study, _get_galaxy_key(galaxy), galaxy.sample_index)
        quantiles = distribution.quantile([0.5, 0.16, 0.84])[0].tolist()
        numbers |= dict(zip(("median", "p16", "p84"), quantiles, strict=True))
        units = {"log_mass": study.catalog.schema.outcome.unit}
        result = replace(
            result, tables={"distribution": _tabulate_density(distribution)}, units=units
        )
    result = replace(result, numbers=numbers | {"estimator": _get_estimator(study)})
    return replace(
        result, sentence=_build_sentence(result, study.catalog.mass_origin(galaxy.row.iloc[0]))
    )


def _get_estimator(study: Study) -> str:
    """Return the name of the estimator of a mean mass."""
    return (TrendEstimator.LEAST_SQUARES if study.fit.is_tall_ else TrendEstimator.BALANCING).value


def estimate_galaxy_intervals(
    study: Study, galaxy: Galaxy, subject: str, methods: Sequence[MethodSpec]
) -> Result:
    """Return each method's intervals for a real or changed galaxy. The table may be empty."""
    (reason,) = get_mass_model(study).compute_reason_codes(galaxy.row)
    arguments = subject, _get_galaxy_key(galaxy), galaxy.sample_index, reason
    result = run_estimators(study, methods, _run_estimator, *arguments)
    if (table := result.table).empty:
        template = MethodSpec("").build_row("", "", "", Interval(0.0, 1.0, 0.0, 0.0))
        table = pd.DataFrame(columns=[*template])
    is_standard_mean = (table["recipe"] == "standard") & (table["question"] == "mass")
    estimator = pd.Series(_get_estimator(study), table.index, "str").where(is_standard_mean)
    result = replace(result, table=table.assign(**NULL_P_VALUES, estimator=estimator))
    if reason:
        return result.add_notes(
            [Note(f"This galaxy {REASON_MESSAGES[reason]}.", reason, "warning")]
        )
    return result.add_notes(build_range_notes(study.features, galaxy))


def _get_galaxy_key(galaxy: Galaxy) -> tuple:
    """Return the galaxy's columns as a key of the store."""
    return tuple(galaxy.row.drop(columns="id").iloc[0].dropna().items())


def _build_galaxy_row(study: Study, galaxy_key: tuple) -> pd.DataFrame:
    return pd.DataFrame([dict(galaxy_key)]).reindex(columns=study.table.columns)


@cache_per_study
def _predict_distribution(study: Study, galaxy_key: tuple, sample_index: int) -> Distribution:
    return get_mass_model(study).predict_distribution(
        _build_galaxy_row(study, galaxy_key), np.array([sample_index])
    )


def _run_estimator(
    study: Study,
    method: MethodSpec,
    subject: str,
    galaxy_key: tuple,
    sample_index: int,
    reason: str,
) -> MethodOutput:
    row, level = _build_galaxy_row(study, galaxy_key), study.settings.level
    rows, notes = [], list[Note]()
    if reason not in (BEYOND_REDSHIFTS, NO_PHOTOMETRY):
        if method.learner is None:
            x = study.features.transform(row)[0]
            mean = fit_comparator(study, method.recipe, sample_index).mean_at(x, level)
        else:
            model = get_mass_model(study)
            mean = model.estimate_means(study.fit, row, np.array([sample_index]), level)[0]
            notes += [LEAST_SQUARES_NOTE] * study.fit.is_tall_
        rows, notes = [method.build_row("mass", subject, MASS_UNIT, mean)], [*notes, *mean.notes]
    if not method.learner:
        return rows, notes
    try:
        prediction = _predict_distribution(study, galaxy_key, sample_index).interval(level)[0]
    except InferenceError as error:
        return rows, [*notes, Note(f"There is no prediction interval. {error}", "refused")]
    if prediction and np.isfinite(prediction.estimate):
        rows.append(method.build_row("prediction", subject, MASS_UNIT, prediction))
    return rows, notes


def _tabulate_density(distribution: Distribution) -> pd.DataFrame:
    """Tabulate one distribution. The density is smoothed over a quarter of its 68% range."""
    first, low, high, last = distribution.quantile([0.002, 0.16, 0.84, 0.998])[0]
    masses, width = np.linspace(first, last, 120), max((high - low) / 8, 1e-6)
    offsets = (masses[:, None] - distribution.quantile(np.arange(0.5, 2000) / 2000)) / width
    density = np.exp(-(offsets**2) / 2).mean(axis=1) / (width * np.sqrt(2 * np.pi))
    return pd.DataFrame(
        {"log_mass": masses, "density": density, "probability": distribution.cdf(masses)}
    )


def build_range_notes(features: FeatureMap, galaxy: Galaxy) -> list[Note]:
    is_outside = features.out_of_range(galaxy.row).iloc[0]
    is_missing = galaxy.row[list(features.sources)].iloc[0].isna()
    notes = []
    if is_outside.any():
        text = (
            "This galaxy lies outside the sample's range in "
            f"{', '.join(is_outside.index[is_outside])}. There it is treated as lying at the edge."
        )
        notes.append(Note(text, "out-of-range", "warning"))
    if is_missing.any():
        columns = ", ".join(is_missing.index[is_missing])
        text = f"This galaxy has no {columns}: the sample's median stands in."
        notes.append(Note(text, "imputed", "warning"))
    return notes


def _format_solar_masses(log_mass: float) -> str:
    """Return, for example, "190 billion"."""
    for power, word in ((12, "trillion"), (9, "billion"), (6, "million")):
        if power <= log_mass < 15:
            return f"{float(f'{10 ** (log_mass - power):.2g}'):g} {word}"
    return f"10^{log_mass:.1f}"


def _build_sentence(result: Result, origin: str) -> str:
    rows = {row.question: row for row in result.table[::-1].itertuples()}
    row = rows.get("prediction") or rows["mass"]
    subject = "this galaxy has" if "prediction" in rows else "galaxies like this one have"
    sentence = (
        f"On {origin}, {subject} about {_format_solar_masses(row.estimate)} solar masses of "
        f"stars. In log₁₀ M☉ that is {row.estimate:.2f}, with a "
        f"{format_percent(row.level)} interval of {row.lower:.2f} to {row.upper:.2f}."
    )
    if (mean := rows.get("mass", row)) is not row:
        sentence += (
            f" The mean of galaxies like it is {mean.estimate:.2f} "
            f"({mean.lower:.2f} to {mean.upper:.2f})."
        )
    catalog_mass = result.catalog_mass
    comparison = "has no mass for it"
    if catalog_mass is not None:
        comparison = f"says {catalog_mass:.2f}, which was not used"
    return f"{sentence} The catalogue {comparison}."
