"""Coverage on the paper's simulated designs, and on variations of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.coverage_tools import BenchmarkReport, BenchmarkRunner, BenchmarkTarget
from debias.comparators import COMPARATORS, DATA_MODES
from starmass.simulation import Design, Method, methods_of, published, summarize
from starmass.simulation.designs import BETA_SHAPES, QUERIES, SIGNED_SUFFIX

PAPER_DESIGNS = [
    Design(covariance="circulant", betas=tuple(BETA_SHAPES), queries=tuple(QUERIES)),
    Design(covariance="toeplitz", betas=tuple(BETA_SHAPES), queries=tuple(QUERIES)),
]
FIRST_FIVE_QUERIES = tuple(QUERIES)[:5]
MAX_Z_SCORE = 3.0  # Monte Carlo standard errors
LEGEND = "Each cell is coverage / mean length, and the published pair is in brackets."

_toeplitz = replace(PAPER_DESIGNS[1], queries=FIRST_FIVE_QUERIES)
_signed = tuple(shape + SIGNED_SUFFIX for shape in BETA_SHAPES)
UNTUNED_DESIGNS = {
    "random signs, circulant": replace(_toeplitz, covariance="circulant", betas=_signed),
    "random signs, Toeplitz": replace(_toeplitz, betas=_signed),
    "equicorrelated": replace(_toeplitz, covariance="equicorrelated"),
    "three factors, n = 400, d = 300": replace(_toeplitz, covariance="factors", n=400, d=300),
    "binary columns": replace(_toeplitz, columns="binary"),
    "skewed columns": replace(_toeplitz, columns="skewed"),
    "n = 150, d = 200": replace(_toeplitz, n=150, d=200),
    "n = 60, d = 100, circulant": replace(_toeplitz, n=60, d=100, covariance="circulant"),
    "wrong propensity model": replace(_toeplitz, covariance="circulant", missingness="nonlinear"),
    "noise that varies with X": replace(_toeplitz, noises=("varying",)),
}


def benchmark_paper_recipe(runner: BenchmarkRunner) -> BenchmarkReport:
    """Recipe `paper` against the published Gaussian MAR cells"""
    cells = simulate_cells(runner, PAPER_DESIGNS, methods_of(["paper"], rules=["1se", "min-cv"]))
    yield LEGEND
    yield _build_cell_grid(cells[cells.method == "paper lr 1se"], ["covariance", "query"])
    yield from _report_agreement(cells[cells["query"] != "x5"], ["method"])


def benchmark_min_feasible_rule(runner: BenchmarkRunner) -> BenchmarkReport:
    """Recipe `paper` with the rule `min-feasible` against the same cells"""
    designs = [replace(design, queries=FIRST_FIVE_QUERIES) for design in PAPER_DESIGNS]
    yield from _report_agreement(
        simulate_cells(runner, designs, [Method("paper", rule="min-feasible")]), ["query"]
    )


def benchmark_noise_distributions(runner: BenchmarkRunner) -> BenchmarkReport:
    """Recipe `paper` against the published cells with other noises"""
    designs = [
        replace(design, noises=("laplace", "t2", "uniform"), queries=FIRST_FIVE_QUERIES)
        for design in PAPER_DESIGNS
    ]
    yield from _report_agreement(simulate_cells(runner, designs, [Method("paper")]), ["noise"])


def benchmark_learners(runner: BenchmarkRunner) -> BenchmarkReport:
    """Recipe `paper` against the published cells with other learners"""
    base = replace(PAPER_DESIGNS[0], queries=("x0", "x1"))
    linear = simulate_cells(runner, [base], methods_of(["paper"], ["nb", "nbcal"]))
    nonlinear = methods_of(["paper"], ["true", "lr", "nb", "rf"])
    cells = pd.concat(
        [linear, simulate_cells(runner, [replace(base, missingness="nonlinear")], nonlinear)]
    )
    yield from _report_agreement(cells, ["missingness", "method"])


def benchmark_comparators(runner: BenchmarkRunner) -> BenchmarkReport:
    """The comparators against their published cells, on the coordinate queries"""
    designs = [replace(design, queries=("x0", "x2")) for design in PAPER_DESIGNS]
    cells = simulate_cells(runner, designs, methods_of(COMPARATORS, data=DATA_MODES))
    yield LEGEND
    yield _build_cell_grid(
        cells[cells.method.str.endswith("complete")], ["method", "covariance", "query"]
    )
    yield from _report_agreement(cells, ["method"])


def benchmark_default_method(runner: BenchmarkRunner) -> BenchmarkReport:
    """The default on the published Gaussian MAR cells"""
    cells = simulate_cells(runner, PAPER_DESIGNS, [Method()], reference_method=Method("paper"))
    yield LEGEND + " The published method is recipe `paper` with the rule `1se`."
    yield _build_cell_grid(cells, ["covariance", "query"])
    main_cells = cells[cells["query"] != "x5"]
    ratio = main_cells.length / main_cells.published_length
    yield BenchmarkTarget(
        "mean coverage of the 30 cells, x0 to x4", main_cells.coverage.mean(), 0.94, 0.97
    )
    yield BenchmarkTarget("lowest of them", main_cells.coverage.min(), 0.88)
    length_ratio = main_cells.length.mean() / main_cells.published_length.mean()
    yield BenchmarkTarget("mean length over the published mean length", length_ratio, high=1.1)
    yield BenchmarkTarget("mean of the cells' length ratios", ratio.mean(), high=1.1)
    yield BenchmarkTarget("share refused", main_cells.refused.mean(), high=0)
    x5_cells = cells[cells["query"] == "x5"]
    miss_rate = (1 - x5_cells.refused) * (1 - x5_cells.coverage.fillna(1))
    yield BenchmarkTarget("x5, lowest share that covered or was refused", 1 - miss_rate.max(), 0.9)


def benchmark_untuned_designs(runner: BenchmarkRunner) -> BenchmarkReport:
    """The default on other designs"""
    parts = {
        name: simulate_cells(runner, [design], [Method()])
        for name, design in UNTUNED_DESIGNS.items()
    }
    cells = pd.concat(parts, names=["design", None]).reset_index(level=0)
    table = cells.groupby("design", sort=False).agg(
        coverage=("coverage", "mean"),
        lowest=("coverage", "min"),
        length=("length", "mean"),
        refused=("refused", "mean"),
    )
    worst = cells.sort_values("coverage").drop_duplicates("design").set_index("design")
    yield "Each design has 15 cells: three β by x0 to x4."
    yield table.assign(lowest_in=worst.beta + ", " + worst["query"]).reset_index()
    yield BenchmarkTarget("lowest mean coverage of a design", table.coverage.min(), 0.9)
    yield BenchmarkTarget("lowest coverage of a cell", table.lowest.min(), 0.9)


def simulate_cells(
    runner: BenchmarkRunner,
    designs: Sequence[Design],
    methods: Sequence[Method],
    reference_method: Method | None = None,
) -> pd.DataFrame:
    """Return summaries with the published values of each method, or of `reference_method`."""
    parts = []
    for design in designs:
        cells = summarize(runner.simulate_design(design, methods))
        with_published = published.add_published_columns(
            cells.assign(method=reference_method.label) if reference_method else cells, design
        )
        names = {"covariance": design.covariance, "missingness": design.missingness}
        parts.append(with_published.assign(method=cells.method, **names))
    return pd.concat(parts, ignore_index=True)


def _build_cell_grid(cells: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    def format_cell(cell: pd.Series) -> str:
        parts = [f"{cell.coverage:.3f} / {cell.length:.2f}"] if cell.refused < 1 else []
        if pd.notna(cell.published_coverage):
            parts.append(f"[{cell.published_coverage:.3f} / {cell.published_length:.2f}]")
        return " ".join(parts + [f"({cell.refused:.0%} refused)"] * (cell.refused > 0))

    table = cells.assign(text=cells.apply(format_cell, axis=1))
    grid = table.pivot(index=rows, columns="beta", values="text")
    return grid[list(table.beta.unique())].reset_index()


def _report_agreement(cells: pd.DataFrame, by: list[str]) -> BenchmarkReport:
    """Compare cells with the published ones, allowing for the Monte Carlo error of both."""
    cells = cells.dropna(subset="published_coverage")
    run_count, published_run_count = cells.runs, published.PUBLISHED_RUN_COUNT
    pooled = (run_count * cells.coverage + published_run_count * cells.published_coverage) / (
        run_count + published_run_count
    )
    coverage_error = np.sqrt(pooled * (1 - pooled) * (1 / run_count + 1 / published_run_count))
    length_error = cells.length_mc * np.sqrt(1 + run_count / published_run_count)
    cells = cells.assign(
        coverage_ok=_is_within_tolerance(cells.coverage - cells.published_coverage, coverage_error),
        length_ok=_is_within_tolerance(cells.length - cells.published_length, length_error),
        ratio=(cells.length / cells.published_length).where(cells.published_length > 0.02),
    )
    table = cells.groupby(by, sort=False).agg(
        **{
            "cells": ("coverage", "size"),
            "mean coverage": ("coverage", "mean"),
            "published": ("published_coverage", "mean"),
            "coverages that agree": ("coverage_ok", "sum"),
            "median length / published": ("ratio", "median"),
            "lengths that agree": ("length_ok", "sum"),
        }
    )
    yield (
        f"A cell agrees if it is within {MAX_Z_SCORE:g} Monte Carlo errors of the published value."
    )
    yield table.reset_index()
    yield BenchmarkTarget("share of coverages that agree", cells.coverage_ok.mean(), 0.95)
    yield BenchmarkTarget("share of lengths that agree", cells.length_ok.mean(), 0.95)


def _is_within_tolerance(difference: pd.Series, error: pd.Series) -> pd.Series:
    return (
        difference.abs() <= MAX_Z_SCORE * error + 0.0005
    )  # the published values are quoted to 3 decimals
