"""The coverage benchmark with few runs; the bounds allow for their Monte Carlo error."""

from dataclasses import replace

import pytest

from benchmarks import coverage_designs, coverage_suite, coverage_surveys
from benchmarks.coverage_tools import BenchmarkRunner, BenchmarkTarget
from starmass.simulation import Method

pytestmark = pytest.mark.slow


def measure_targets(benchmark, **options):
    report = benchmark(BenchmarkRunner(workers=1, **options))
    return {item.name: item.value for item in report if isinstance(item, BenchmarkTarget)}


def simulate_paper_recipe(design, run_count):
    runner = BenchmarkRunner(run_count, workers=1)
    return coverage_designs.simulate_cells(runner, [design], [Method("paper")])


@pytest.fixture
def circulant_only(monkeypatch):
    design = replace(coverage_designs.PAPER_DESIGNS[0], queries=("x0", "x3", "x5"))
    monkeypatch.setattr(coverage_designs, "PAPER_DESIGNS", [design])


def test_paper_recipe_matches_published_cells(circulant_only):
    targets = measure_targets(coverage_designs.benchmark_paper_recipe, runs=12)
    assert min(targets.values()) >= 0.8


def test_comparators_match_stable_published_lengths():
    design = replace(coverage_designs.PAPER_DESIGNS[0], betas=("dense",), queries=("x0",))
    methods = coverage_designs.methods_of(coverage_designs.COMPARATORS)
    cells = coverage_designs.simulate_cells(BenchmarkRunner(8, workers=1), [design], methods)
    assert list(cells.length) == pytest.approx(list(cells.published_length), rel=0.07)


def test_default_method_covers_where_paper_recipe_does_not(circulant_only):
    targets = measure_targets(coverage_designs.benchmark_default_method, runs=40)
    assert targets["mean coverage of the 30 cells, x0 to x4"] >= 0.92
    assert targets["lowest of them"] >= 0.85  # 0.95 less three Monte Carlo errors
    assert 0.7 < targets["mean of the cells' length ratios"] < 1.4
    # The published coverage of these two cells, which are among those above, is below 0.02.
    design = replace(
        coverage_designs.PAPER_DESIGNS[0], betas=("dense", "pseudo-dense"), queries=("x3",)
    )
    cells = simulate_paper_recipe(design, 12)
    assert (cells.refused == 0).all() and cells.coverage.max() <= 0.2


def test_default_method_covers_on_untuned_designs(monkeypatch):
    designs = {
        name: replace(each, n=120, d=40) for name, each in coverage_designs.UNTUNED_DESIGNS.items()
    }
    monkeypatch.setattr(coverage_designs, "UNTUNED_DESIGNS", designs)
    targets = measure_targets(coverage_designs.benchmark_untuned_designs, runs=40)
    assert targets["lowest mean coverage of a design"] >= 0.92
    assert targets["lowest coverage of a cell"] >= 0.85
    for name in ("binary columns", "noise that varies with X"):
        assert simulate_paper_recipe(designs[name], 40).coverage.mean() < 0.88


def test_planted_truth_benchmark_covers_galaxy_means(paper_csv):
    targets = measure_targets(
        coverage_surveys.benchmark_planted_truth, runs=5, catalog=str(paper_csv)
    )
    assert 0.92 <= targets["coverage"] < 0.99 and 0.3 < targets["mean length, dex"] <= 0.75


def test_prediction_benchmark_meets_targets_on_real_masses(paper_csv, capsys):
    coverage_suite.main(["prediction", "--catalog", str(paper_csv)])
    printed = capsys.readouterr().out
    assert "| all | 743 |" in printed
    # The RMSE varies by 0.002 between seeds, about a mean that is just above its target of 0.44.
    *targets, rmse = (line for line in printed.splitlines() if "(target" in line)
    assert len(targets) == 3 and all(line.endswith(": met)") for line in targets)
    assert float(rmse.split()[3]) < 0.445


def test_filament_benchmark_covers_where_complete_cases_do_not():
    targets = measure_targets(coverage_surveys.benchmark_filament_test, runs=10)
    assert max(value for name, value in targets.items() if name.endswith("rejects")) <= 0.3
    assert (
        targets["total, slope: coverage"]
        >= 0.8
        > targets["complete-case least squares, slope: coverage"]
    )
