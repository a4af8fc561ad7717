"""Coverage on the real catalogue and on mock surveys."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.coverage_tools import BenchmarkReport, BenchmarkRunner, BenchmarkTarget
from debias import Interval
from debias.comparators.refit import fit_least_squares
from starmass import open_study
from starmass.catalog import mock_survey
from starmass.estimation.mass_model import get_mass_model
from starmass.estimation.queries import build_direct_contrast, build_slope_query
from starmass.pipeline.fit import Study, build_study
from starmass.published import PAPER
from starmass.settings.model import Settings
from starmass.simulation import Planted, methods_of, summarize
from starmass.simulation.draws import create_rng
from starmass.simulation.summary import format_summary, is_covered

FAINT_MAGNITUDE = 20.0  # r magnitude
SLOPE = -0.01  # dex/Mpc
# Mock surveys, and for each the scenarios that share it, with their plate errors in dex. In one
# dense slice many galaxies share both a plate and a filament, so plate errors matter most.
SURVEYS: list[tuple[dict[str, Any], dict[str, float]]] = [
    ({"slope": 0.0}, {"no slope": 0.0, "no slope, plate errors": 0.1}),
    ({"slope": 0.0, "n": 4000, "z_range": (0.4, 0.405)}, {"no slope, dense, large errors": 0.3}),
    ({"slope": SLOPE}, {"slope": 0.0, "slope, plate errors": 0.1}),
    ({"slope": SLOPE, "trend": "flattening"}, {"flattening": 0.0}),
]


def benchmark_planted_truth(runner: BenchmarkRunner) -> BenchmarkReport:
    """The real design with a planted truth"""
    study, other_galaxies = _open_paper_study(runner)
    galaxies = dict(
        zip(other_galaxies["id"], study.features.transform(other_galaxies), strict=True)
    )
    rows = runner.simulate_design(
        Planted(study.X, study.y, galaxies), methods_of(["standard", "refit"])
    )
    table = summarize(rows, ["method"])
    galaxy_coverage = summarize(rows[rows.method == table.method[0]]).coverage
    yield (
        f"Means of all {len(other_galaxies):,} galaxies outside the sample; "
        f"n, d = {study.X.shape}; dex."
    )
    yield format_summary(table)
    yield f"By galaxy, the 10th percentile of coverage is {galaxy_coverage.quantile(0.1):.3f}."
    yield BenchmarkTarget("coverage", table.coverage[0], 0.93)
    yield BenchmarkTarget("mean length, dex", table.length[0], high=0.75)


def benchmark_prediction_intervals(runner: BenchmarkRunner) -> BenchmarkReport:
    """Prediction intervals for real galaxies outside the paper's sample"""
    study, other_galaxies = _open_paper_study(runner)
    measured = other_galaxies.dropna(subset="log_mass")
    interval = (
        get_mass_model(study).predict_distribution(measured, np.full(len(measured), -1)).interval()
    )
    rows = pd.DataFrame(
        {"truth": measured.log_mass, "lower": interval.lower, "upper": interval.upper}
    )
    rows = rows.assign(covered=is_covered(rows), square=(interval.estimate - rows.truth) ** 2)
    is_faint = measured["modelMag_r"] >= FAINT_MAGNITUDE
    parts = {
        "all": rows,
        f"r < {FAINT_MAGNITUDE:g}": rows[~is_faint],
        f"r ≥ {FAINT_MAGNITUDE:g}": rows[is_faint],
    }
    table = pd.DataFrame(
        [
            (
                name,
                len(part),
                part.covered.mean(),
                (part.upper - part.lower).median(),
                part.square.mean() ** 0.5,
            )
            for name, part in parts.items()
        ],
        columns=["galaxies", "count", "coverage", "width", "RMSE"],
    )
    yield "The width is the median; it and the RMSE are in dex."
    yield table
    yield BenchmarkTarget("coverage", table.coverage[0], 0.93, 0.97)
    yield BenchmarkTarget(
        f"coverage on the worse side of r = {FAINT_MAGNITUDE:g}", table.coverage[1:].min(), 0.9
    )
    miss_distance = (rows.truth - rows.truth.clip(rows.lower, rows.upper)).abs()
    yield BenchmarkTarget(
        "interval score, dex", (rows.upper - rows.lower + 40 * miss_distance).mean(), high=2.05
    )
    yield BenchmarkTarget("RMSE, dex", table.RMSE[0], high=0.44)


def benchmark_filament_test(runner: BenchmarkRunner) -> BenchmarkReport:
    """The filament test on mock surveys"""
    rows = runner.run_repetitions(run_survey_trial)
    rows = rows.assign(
        rejects=rows.p_value < 0.05,
        coverage=is_covered(rows),
        bias=1000 * (rows.estimate - rows.truth),
        length=1000 * (rows.upper - rows.lower),
    )
    names = ["rejects", "coverage", "bias", "length"]
    table = rows.groupby(["method", "scenario"], sort=False)[names].mean()
    yield (
        f"A survey has 2,000 galaxies in four slices, and plate errors are 0.1 dex; the dense one "
        f"has 4,000 in one slice, and errors of 0.3 dex. The slope is {SLOPE} dex/Mpc. Bias and "
        "length are in 0.001 dex/dex. A rate near 0.05 or 0.95 has a "
        f"Monte Carlo error of {np.sqrt(0.05 * 0.95 / runner.runs):.3f}."
    )
    yield table.reset_index().sort_values("method", kind="stable")
    for scenario in rows.scenario[rows.scenario.str.startswith("no slope")].unique():
        for kind in ("total", "direct"):
            yield BenchmarkTarget(
                f"{kind}, {scenario}: rejects", table.rejects[kind, scenario], 0.03, 0.07
            )
    yield BenchmarkTarget("total, slope: coverage", table.coverage["total", "slope"], 0.93)
    naive = table.coverage["complete-case least squares", "slope"]
    yield BenchmarkTarget("complete-case least squares, slope: coverage", naive, high=0.9)


def run_survey_trial(seed: int, run: int) -> list[dict[str, Any]]:
    """One survey in each scenario. Plate errors change only the masses, so they share a fit."""
    survey_seed, rows = int(create_rng(seed, run, "survey").integers(2**62)), []
    for survey, scenarios in SURVEYS:
        draw = partial(mock_survey, seed=survey_seed, **survey)
        study = build_study(draw(), Settings())
        values, controls = build_slope_query(study)
        contrast = build_direct_contrast(study)
        truth = study.catalog.truth
        assert truth is not None
        for scenario, error in scenarios.items():
            y = draw(patch_error=error).table.log_mass.to_numpy() if error else study.y
            fit = study.fit.with_outcome(y)
            intervals = {
                "total": fit.slope(values, controls, groups=study.groups),
                "total, without patches": fit.slope(values, controls),
                "direct": fit.contrast(contrast, groups=study.groups),
                "complete-case least squares": _estimate_complete_case_slope(values, controls, y),
            }
            for method, interval in intervals.items():
                true_slope = (truth.direct_slopes if method == "direct" else truth.slopes)["log"]
                names = ("estimate", "lower", "upper", "p_value")
                numbers = {name: float(getattr(interval, name)) for name in names}
                rows.append({"scenario": scenario, "method": method, "truth": true_slope} | numbers)
    return rows


def _open_paper_study(runner: BenchmarkRunner) -> tuple[Study, pd.DataFrame]:
    """Return the paper's study with default settings, and the catalogue's other galaxies."""
    study = open_study(Settings(catalog=runner.catalog, z_range=PAPER.z_range, seed=runner.seed))
    return study, study.catalog.table.drop(study.table.index)


def _estimate_complete_case_slope(values: np.ndarray, controls: Any, y: np.ndarray) -> Interval:
    is_observed = ~np.isnan(y)
    X = np.column_stack([values, controls])[is_observed]
    fit = fit_least_squares(
        X - X.mean(axis=0), y[is_observed] - y[is_observed].mean(), np.eye(1, X.shape[1]), True
    )
    error = fit.sigma * np.sqrt(fit.unit_variance)
    return Interval.from_error(fit.estimate, error, df=fit.df)[0]
