"""The benchmarks with few runs; the bounds allow for their Monte Carlo error."""

import pandas as pd
import pytest

from benchmarks import coverage_robustness
from benchmarks.coverage_tools import BenchmarkRunner
from starmass.simulation import Design

pytestmark = pytest.mark.slow


def get_first_table(benchmark, runs):
    return next(
        item
        for item in benchmark(BenchmarkRunner(runs, workers=1))
        if isinstance(item, pd.DataFrame)
    )


def test_treatment_effects_cover_with_fewer_and_more_columns_than_rows(monkeypatch):
    small = {"narrow": (Design(300, 20), True), "wide": (Design(200, 220), False)}
    monkeypatch.setattr(coverage_robustness, "TREATMENT_DESIGNS", small)
    table = get_first_table(coverage_robustness.benchmark_treatment_effects, 40)
    assert table.coverage.min() >= 0.85 and 0.91 <= table.coverage.mean() < 1


def test_group_comparison_covers_planted_step():
    table = get_first_table(coverage_robustness.benchmark_group_comparison, 4).query(
        "question == 'average'"
    )
    assert table.coverage.min() >= 0.75 and table.bias.abs().max() < 0.03


def test_sensitivity_curve_covers_at_true_shift_but_not_at_zero():
    table = get_first_table(coverage_robustness.benchmark_sensitivity_curve, 12).set_index(
        ["read at", "pattern"]
    )
    assert table.coverage["the true δ"].min() >= 0.8 > 0.4 > table.coverage["δ = 0", "overall"]


def test_simultaneous_band_covers_whole_curve():
    table = get_first_table(coverage_robustness.benchmark_curve_band, 10)
    assert table.simultaneous.min() >= 0.8 > table["complete-case"].max()
    assert table.simultaneous.mean() > table.pointwise.mean()


def test_pooled_slope_is_near_planted_slope(monkeypatch):
    monkeypatch.setattr(coverage_robustness, "SLICE_COUNT", 4)
    table = get_first_table(coverage_robustness.benchmark_redshift_scan, 2)
    assert (table.bias.abs() < table.length / 2).all()
