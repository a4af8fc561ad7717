"""Coverage of treatment effects, the sensitivity curve, the binned curve and the pooled slope."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.coverage_tools import BenchmarkReport, BenchmarkRunner, BenchmarkTarget
from debias import TreatmentEffect
from features.controls.matrix import FILAMENT_COLUMN, compute_partial_residual
from starmass.catalog import Catalog, mock_survey
from starmass.catalog.sources import mock
from starmass.estimation.queries import build_slope_query
from starmass.pipeline.fit import Study, build_study
from starmass.result import get_interval_fields
from starmass.settings.model import Settings
from starmass.simulation import Design
from starmass.simulation.draws import create_rng
from starmass.simulation.summary import is_covered
from starmass.study.curve import binned_curve
from starmass.study.groups import compare_groups
from starmass.study.scan import scan_redshifts
from starmass.study.sensitivity import fit_slope_response

Rows = list[dict[str, Any]]

TREATMENT_DESIGNS = {  # each design, and whether it has missing outcomes
    "n = 600, d = 50": (Design(600, 50, "toeplitz"), False),
    "n = 600, d = 50, missing, varying noise": (Design(600, 50, noises=("varying",)), True),
    "n = 900, d = 200, missing, β ∝ ±1/k": (Design(900, 200, betas=("pseudo-dense-signed",)), True),
    "n = 500, d = 600": (Design(500, 600), False),
    "n = 500, d = 600, missing": (Design(500, 600, "toeplitz"), True),
}
STEP, DELTA, PLATE_ERROR = 0.1, 0.3, 0.1  # dex
SLICE_COUNT, THIN_SCENARIO = 12, "thinner than the default"


def benchmark_treatment_effects(runner: BenchmarkRunner) -> BenchmarkReport:
    """Treatment effects"""
    table = _summarize_coverage(runner.run_repetitions(run_treatment_trial), ["question", "design"])
    yield (
        "The effect is 1 + X₁/2 − X₃/2, and the log odds of treatment are 0.6 X₁ − 0.5 X₂ + 0.3 X₉."
        " The point is the query x1, and the new row is drawn like the sample's."
    )
    yield table.reset_index()
    for (question, design), coverage in table.coverage.items():
        yield BenchmarkTarget(f"{question}, {design}", coverage, 0.93, 0.97)


def run_treatment_trial(seed: int, run: int) -> Rows:
    rows = []
    for name, (design, has_missing) in TREATMENT_DESIGNS.items():
        sample, (outcome,) = replace(design, n=design.n + 1, queries=("x1",)).draw(seed, run)
        X, points = sample.X[1:], np.array([sample.queries["x1"], sample.X[0]])
        propensity = expit(0.6 * X[:, 0] - 0.5 * X[:, 1] + 0.3 * X[:, 8])
        treated = create_rng(seed, run, "treated").random(len(X)) < propensity
        y = outcome.y[1:] + treated * _compute_true_effect(X)
        y = np.where(sample.observed[1:] | (not has_missing), y, np.nan)
        fit = TreatmentEffect(random_state=run).fit(X, y, treated)
        point_effects, truths = fit.at(points), _compute_true_effect(points)
        for question, interval, truth in (
            ("on average", fit.average(), 1.0),
            ("at a point", point_effects[0], truths[0]),
            ("at a new row", point_effects[1], truths[1]),
        ):
            rows.append(
                {"question": question, "design": name, "truth": truth}
                | get_interval_fields(interval)
            )
    return rows


def benchmark_group_comparison(runner: BenchmarkRunner) -> BenchmarkReport:
    """Near against far on mock surveys"""
    table = _summarize_coverage(
        runner.run_repetitions(run_groups_trial), ["question", "held fixed"]
    )
    yield f"The nearer half of the galaxies is {STEP} dex heavier. Bias and length are in dex."
    yield table.reset_index()
    for (question, held), coverage in table.coverage.drop("complete-case").items():
        yield BenchmarkTarget(f"{question}, {held} held fixed", coverage, 0.93, 0.97)


def run_groups_trial(seed: int, run: int) -> Rows:
    catalog = _draw_survey(seed, run, slope=0.0)
    table = catalog.table
    is_near = table[FILAMENT_COLUMN] <= table[FILAMENT_COLUMN].median()
    study = _build_default_study(catalog, table.assign(log_mass=table.log_mass + STEP * is_near))
    return [
        row | {"held fixed": hold, "truth": STEP}
        for hold in ("environment", "everything")
        for row in compare_groups(study, hold=hold).table.to_dict("records")
        if row["question"] != "complete-case" or hold == "environment"
    ]


def benchmark_sensitivity_curve(runner: BenchmarkRunner) -> BenchmarkReport:
    """The sensitivity curve, with masses missing not at random"""
    table = _summarize_coverage(
        runner.run_repetitions(run_sensitivity_trial), ["read at", "pattern"], scale=1000
    )
    yield f"Unmeasured galaxies are δ = {DELTA} dex lighter. Bias and length are in 0.001 dex/dex."
    yield table.reset_index()
    for pattern, row in table.loc["the true δ"].iterrows():
        yield BenchmarkTarget(f"{pattern}: coverage at the true δ", row.coverage, 0.93)
        yield BenchmarkTarget(f"{pattern}: |bias| / length", abs(row.bias) / row.length, high=0.05)


def run_sensitivity_trial(seed: int, run: int) -> Rows:
    """Both patterns mask the same masses, so they share the data and differ in the true slope."""
    catalog = _draw_survey(seed, run, missing_shift=DELTA)
    study, truth = _build_default_study(catalog), catalog.truth
    assert truth is not None
    values, controls = build_slope_query(study)
    distance, residual = (
        study.table[FILAMENT_COLUMN].to_numpy(),
        compute_partial_residual(values, controls),
    )
    unshifted = DELTA * (1 - truth.propensity) * (1 - 0.5 ** (distance / np.median(distance)))
    slope_shift = residual @ unshifted / (residual @ residual)
    truths = {"overall": truth.slopes["log"], "near": truth.slopes["log"] + slope_shift}
    return [
        {"pattern": pattern, "read at": name, "truth": slope}
        | get_interval_fields(fit_slope_response(study, pattern).estimate_interval(delta))
        for name, delta in (("the true δ", DELTA), ("δ = 0", 0.0))
        for pattern, slope in truths.items()
    ]


def benchmark_curve_band(runner: BenchmarkRunner) -> BenchmarkReport:
    """The bands around the binned curve"""
    table = (
        runner.run_repetitions(run_band_trial)
        .drop(columns="run")
        .groupby("scenario", sort=False)
        .mean()
    )
    yield "The share of mock surveys in which a band holds the true mean in every bin."
    yield table.reset_index()
    for scenario, coverage in table["simultaneous"].items():
        yield BenchmarkTarget(f"simultaneous, {scenario}", coverage, 0.93)


def run_band_trial(seed: int, run: int) -> Rows:
    rows = []
    for errors, counts in ((0.0, (6, 15)), (PLATE_ERROR, (6,))):
        study = _build_default_study(_draw_survey(seed, run, patch_error=errors))
        distance, knot = study.table[FILAMENT_COLUMN], study.table["dist_knot"]
        planted = mock.REFERENCE_LOG_MASS + Settings.demo_slope * (
            distance - mock.REFERENCE_FILAMENT_DISTANCE
        )
        planted += mock.KNOT_SLOPE * (knot - mock.REFERENCE_KNOT_DISTANCE)
        for bins in counts:
            curve = binned_curve(study, bins).table
            masks = np.eye(len(curve))[np.searchsorted(curve.distance_high, distance)]
            controls = build_slope_query(study)[1]
            design = np.column_stack([masks, controls - controls.mean(axis=0)])
            truth = pd.Series(np.linalg.lstsq(design, planted)[0][: len(curve)])
            is_inside = {
                name: truth.between(curve[f"{kind}lower"], curve[f"{kind}upper"])
                for name, kind in (
                    ("simultaneous", "band_"),
                    ("pointwise", ""),
                    ("complete-case", "complete_"),
                )
            }
            rows.append(
                {"scenario": f"{bins} bins{', plate errors' if errors else ''}"}
                | {name: bool(mask.all()) for name, mask in is_inside.items()}
                | {"pointwise, bin by bin": float(is_inside["pointwise"].mean())}
            )
    return rows


def benchmark_redshift_scan(runner: BenchmarkRunner) -> BenchmarkReport:
    """The slope pooled over slices of redshift"""
    rows = runner.run_repetitions(run_scan_trial)
    table = _summarize_coverage(rows, ["scenario"], scale=1000)
    table["slices disagree"] = (rows.p_heterogeneity < 0.05).groupby(rows.scenario).mean()
    yield (
        f"{400 * SLICE_COUNT:,} galaxies over {SLICE_COUNT} tracing slices share one slope "
        f"and any plate errors ({PLATE_ERROR} dex). Bias and length are in 0.001 dex/dex."
    )
    yield table.reset_index()
    for scenario, row in table.drop(THIN_SCENARIO).iterrows():
        yield BenchmarkTarget(f"{scenario}: coverage", row.coverage, 0.93)
        yield BenchmarkTarget(f"{scenario}: slices disagree", row["slices disagree"], high=0.07)


def run_scan_trial(seed: int, run: int) -> Rows:
    rows, z_range = [], (0.4, 0.4 + SLICE_COUNT * mock.SLICE_WIDTH)
    for scenario, error in (("default", 0.0), ("plate errors", PLATE_ERROR), (THIN_SCENARIO, 0.0)):
        catalog = _draw_survey(seed, run, n=400 * SLICE_COUNT, z_range=z_range, patch_error=error)
        width = mock.SLICE_WIDTH if scenario == THIN_SCENARIO else None
        with tempfile.TemporaryDirectory() as directory:
            catalog.raw.to_parquet(path := Path(directory) / "survey.parquet")
            pooled = scan_redshifts(Settings(catalog=str(path)), width, workers=1).table.iloc[-1]
        fields = pooled[["estimate", "lower", "upper", "p_heterogeneity"]].to_dict()
        rows.append({"scenario": scenario, "truth": catalog.truth.slopes["log"]} | fields)
    return rows


def _compute_true_effect(X: np.ndarray) -> np.ndarray:
    return 1 + (X[:, 0] - X[:, 2]) / 2


def _draw_survey(seed: int, run: int, **survey: Any) -> Catalog:
    return mock_survey(seed=int(create_rng(seed, run, "survey").integers(2**62)), **survey)


def _build_default_study(catalog: Catalog, table: pd.DataFrame | None = None) -> Study:
    return build_study(catalog if table is None else replace(catalog, table=table), Settings())


def _summarize_coverage(rows: pd.DataFrame, by: list[str], scale: float = 1) -> pd.DataFrame:
    bias, length = scale * (rows.estimate - rows.truth), scale * (rows.upper - rows.lower)
    rows = rows.assign(coverage=is_covered(rows), bias=bias, length=length)
    table = rows.groupby(by, sort=False)[["coverage", "bias", "length"]].mean()
    return table.sort_index(level=0, sort_remaining=False, kind="stable")
