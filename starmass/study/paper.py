"""The paper's SDSS analysis, recomputed and set beside the published and the standard results."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Annotated

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import LEARNERS, RULES, DebiasedRegression, Interval, Note
from features import paper_design
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.estimation.methods import (
    MethodOutput,
    MethodSpec,
    format_method_codes,
    list_methods,
    run_estimators,
)
from starmass.estimation.queries import PAPER_GALAXY_ID, build_direct_contrast, build_galaxy_query
from starmass.figures.forest import plot_forest
from starmass.pipeline.fit import Study, cache_per_study, open_study
from starmass.pipeline.source import run_source_stage
from starmass.published import PAPER
from starmass.result import INTERVAL_FIELDS, Result
from starmass.settings.model import BUILT_IN_CATALOGS, Settings, check_choices, to_name_tuple
from starmass.settings.options import Option

LN_10 = math.log(10)
UNITS = {"slope": "ln M☉/Mpc", "mass": "ln M☉"}
AXIS_TITLES = {"slope": "Slope on distance (ln M☉ per Mpc)", "mass": "Stellar mass (ln M☉)"}
GRID_POINT_COUNT, MIN_GAMMA = 41, 1e-4
PUBLISHED_GAMMA_NOTE = Note(
    "The min-feasible rows, and the slope's 1se rows, are recomputed at the published γ: "
    "an exact solver finds smaller values feasible than the authors' code does.",
    "published-gamma",
)

# What Zhang, Giessing & Chen report (arXiv 2309.06429): γ/n, the estimate and its standard error.
PUBLISHED_COLUMNS = ("published", "published_error")
PUBLISHED_SIGMA = 8.2322
PUBLISHED_SLOPES = {  # under every rule
    "lr": (0.0251, -0.03442, 0.0166),
    "nn": (0.0251, -0.0343, 0.0165),
    "nncal": (0.0251, -0.03452, 0.0168),
}
PUBLISHED = {
    ("slope", name, rule): row for name, row in PUBLISHED_SLOPES.items() for rule in RULES
} | {
    ("mass", "lr", "min-feasible"): (0.0237, 29.269, 5.632),
    ("mass", "lr", "1se"): (0.0469, 28.064, 4.698),
    ("mass", "lr", "min-cv"): (0.093, 30.788, 3.814),
    ("mass", "nn", "min-feasible"): (0.0469, 26.579, 5.033),
    ("mass", "nn", "1se"): (0.0661, 27.77, 4.476),
    ("mass", "nn", "min-cv"): (0.131, 31.199, 3.393),
    ("mass", "nncal", "min-feasible"): (0.0237, 27.561, 5.6),
    ("mass", "nncal", "1se"): (0.0469, 27.652, 4.693),
    ("mass", "nncal", "min-cv"): (0.093, 30.483, 3.812),
}
SOURCE_OPTION = Option(
    "The paper's catalogue, or a copy.", "FILE|paper", "--catalog", keywords=BUILT_IN_CATALOGS
)


def plot_paper_comparison(result: Result, question: str = "mass") -> Figure:
    """Draw one question's recomputed rows, each with its published interval."""
    recomputed = result.table[result.table["question"] == question]
    is_paper = recomputed["recipe"] == "paper"
    recomputed = recomputed.assign(
        label=(recomputed["learner"] + " " + recomputed["rule"])
        .map(format_method_codes)
        .where(is_paper, "Standard"),
        series=is_paper.map({True: "Recomputed", False: "Standard recipe"}),
    )
    published = recomputed.dropna(subset="published").assign(series="Published")
    centre = published["published"]
    half_width = NormalDist().inv_cdf(0.975) * published["published_error"]
    bounds = {"estimate": centre, "lower": centre - half_width, "upper": centre + half_width}
    rows = pd.concat([published.assign(**bounds), recomputed])
    mass = {"Catalogue mass": result.catalog_mass} if "catalog_mass" in result.numbers else {}
    references = {"Zero slope": 0.0} if question == "slope" else mass
    labels, series = rows["label"].to_list(), rows["series"].to_list()
    return plot_forest(
        rows, AXIS_TITLES[question], labels=labels, series=series, references=references
    )


@analysis(
    "reproduce",
    figure=plot_paper_comparison,
    printed_columns=["question", *MethodSpec._fields, *INTERVAL_FIELDS, *PUBLISHED_COLUMNS, "unit"],
)
def reproduce(
    source: Annotated[str, SOURCE_OPTION] = "paper",
    learners: Annotated[Sequence[str], Option("A learner.", "NAME", "--learner")] = (
        *PUBLISHED_SLOPES,
    ),
    rules: Annotated[Sequence[str], Option("A rule for γ.", "NAME", "--rule")] = RULES,
    unit: Annotated[float, Option("Fit masses in units of so many M☉, such as 1e10.", "M")] = 1.0,
    seed: Annotated[int, Option("The seed; the paper's is 0.", "N")] = 0,
) -> Result:
    """Recompute the paper's SDSS results, in its ln M☉.

    Parameters
    ----------
    source : str
        "paper", or the path of a copy.
    learners, rules : sequence of str
        By default the paper's three of each.
    unit : float
        The masses are fitted in this many M☉, and the results converted back.
    seed : int

    Returns
    -------
    Result
        The direct slope and the galaxy's mass by the recipes "paper" and "standard", beside
        `published` and `published_error`. The numbers hold each recipe's noise level: `sigma`,
        `published_sigma` and `standard_sigma`.
    """
    check_choices("learner", to_name_tuple(learners), LEARNERS)
    check_choices("rule", to_name_tuple(rules), RULES)
    if not 0 < unit < math.inf:
        raise InputError(f"The unit of mass must be a positive number of M☉, not {unit}.")
    settings = Settings(source, z_range=PAPER.z_range, seed=seed, scale="linear")
    if not run_source_stage(settings).value.is_paper:
        raise InputError("The paper's results need the paper's catalogue: use --catalog paper.")
    study = open_study(settings)
    methods = [
        MethodSpec("paper", name, rule)
        for name in to_name_tuple(learners)
        for rule in to_name_tuple(rules)
    ]
    result = run_estimators(study, [*methods, *list_methods(settings)], _run_estimator, unit)
    fits, queries = _fit_recipes(study, unit), _fit_paper_design(study)[1]
    numbers = {
        "sigma": fits["paper"].sigma_,
        "published_sigma": PUBLISHED_SIGMA,
        "standard_sigma": fits["standard"].sigma_,
        "catalog_mass": (build_galaxy_query(study).catalog_mass or math.nan) * LN_10,
    }
    sentence = "σ̂ = {:.3f} (published: {:.3f}; standard recipe: {:.3f}).".format(*numbers.values())
    changes = {"d": len(queries["mass"]), "notes": (PUBLISHED_GAMMA_NOTE,), "numbers": numbers}
    return replace(result, sentence=sentence, **changes)  # type: ignore[arg-type]


@cache_per_study
def _fit_paper_design(study: Study) -> tuple[DebiasedRegression, dict[str, np.ndarray], np.ndarray]:
    raw = study.catalog.raw
    X, galaxy_features, names = paper_design(
        raw.iloc[study.sample.rows], raw.loc[build_galaxy_query(study).row.index]
    )
    fit = DebiasedRegression(recipe="paper", random_state=study.settings.seed)
    slope = np.eye(1, len(names), names.index("dist_DirFila_angdiam"))[0]
    return fit.fit(X, study.y * LN_10), {"slope": slope, "mass": galaxy_features[0]}, X


@cache_per_study
def _fit_recipes(study: Study, unit: float) -> dict[str, DebiasedRegression]:
    fits = {"paper": _fit_paper_design(study)[0], "standard": study.fit}
    return {name: fit.with_outcome(study.y * LN_10 - math.log(unit)) for name, fit in fits.items()}


def _run_estimator(study: Study, method: MethodSpec, unit: float) -> MethodOutput:
    shared, rows = study.restrict_settings("source", "sample", "design", "fit"), []
    fit = _fit_recipes(shared, unit)[method.recipe].using(
        propensity=method.learner, rule=method.rule
    )
    for question, subject in (("slope", "direct"), ("mass", PAPER_GALAXY_ID)):
        gamma, *published = [math.nan] * 3
        if method.recipe == "paper":
            key = (question, str(method.learner), str(method.rule))
            gamma, *published = PUBLISHED.get(key, [math.nan] * 3)
            interval = _estimate_on_published_grid(
                fit, _fit_paper_design(shared)[1][question], question, gamma
            )
        elif question == "slope":
            interval = fit.contrast(build_direct_contrast(study), groups=study.groups)
        else:
            interval = fit.mean_at(build_galaxy_query(study).x)
        estimate = interval.estimate + math.log(unit) * (question == "mass")
        interval = Interval.from_error(estimate, interval.std_error, interval.level, interval.df)
        row = method.build_row(question, subject, UNITS[question], interval)
        rows.append(row | dict(zip(PUBLISHED_COLUMNS, published, strict=True)))
    return rows, ()


def _estimate_on_published_grid(
    fit: DebiasedRegression, x: np.ndarray, question: str, gamma: float
) -> Interval:
    spacing = np.linspace if question == "slope" else np.geomspace
    grid = spacing(MIN_GAMMA, np.abs(x).max(), GRID_POINT_COUNT)
    if gamma > 0 and (fit.rule == "min-feasible" or (question, fit.rule) == ("slope", "1se")):
        return fit.using(gamma=grid[np.abs(grid - gamma).argmin()]).contrast(x)
    return fit.using(grid=grid).contrast(x)
