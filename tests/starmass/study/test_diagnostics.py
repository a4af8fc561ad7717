from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from starmass import InputError, Settings, estimate_mass, estimate_slope, open_study
from starmass.figures.diagnostics import plot_loss_curve
from starmass.study import diagnostics
from starmass.study.diagnostics import (
    compute_binned_fraction,
    find_missing_range,
    rank_missingness_columns,
)

SETTINGS = Settings(knots=0, comparators=(), level=0.9, z_range=(0.4, 0.405))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mass", "total", "direct"])
def test_diagnose_matches_reported_estimate(name, monkeypatch):
    monkeypatch.setattr(diagnostics, "SEED_COUNT", 2)
    study = open_study(replace(SETTINGS, kind="direct" if name == "direct" else "total"))
    expected = (estimate_mass if name == "mass" else estimate_slope)(study).table.iloc[0]
    path = diagnostics.diagnose(study, "gamma", name).table
    diagnosis = diagnostics.compute_diagnosis(study, name)
    row = path[path.gamma == diagnosis.gamma].iloc[0]
    assert (row.lower, row.upper) == pytest.approx((expected.lower, expected.upper), rel=1e-5)
    assert diagnosis.weights @ np.nan_to_num(study.y) == pytest.approx(expected.estimate, rel=1e-5)
    seeds = diagnostics.diagnose(study, "seeds", name).table
    assert list(seeds.seed) == [0, 1] and seeds.upper[0] == pytest.approx(expected.upper)
    assert diagnostics.check_with_cvxpy(study, name) < 1e-5


def test_diagnose_gives_least_squares_weights_and_explains_absent_tables():
    study = open_study(replace(SETTINGS, outcome="modelMag_g", weights="err_r"))
    weights = diagnostics.diagnose(study, "weights").table.weight.to_numpy()
    assert weights @ study.table.modelMag_g == pytest.approx(
        estimate_slope(study).table.estimate[0]
    )
    residuals = diagnostics.diagnose(study, "residuals").table
    assert residuals.residual.to_numpy() @ study.table.err_r == pytest.approx(0, abs=1e-6)
    for table in ("gamma", "propensities"):
        result = diagnostics.diagnose(study, table)
        assert result.table.empty and "plain least squares" in result.sentence


def test_diagnose_lists_both_aipw_models(galaxies, open_table):
    galaxies["size"] = np.random.default_rng(0).normal(size=400)
    galaxies.loc[galaxies.index[::4], "size"] = np.nan
    study = open_table(galaxies, outcome="size", hold="mass")
    scores = diagnostics.diagnose(study, "propensities").table.groupby("variable")
    assert scores.size().to_dict() == {"mass": 300, "size": 400}
    assert scores.score.mean().to_numpy() == pytest.approx(scores.seen.mean(), abs=0.03)


def test_check_with_cvxpy_rejects_large_design(monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_CVXPY_CELLS", 100)
    study = open_study(SETTINGS)
    with pytest.raises(InputError, match="too long"):
        diagnostics.check_with_cvxpy(study, "total")


def test_plot_loss_curve_marks_rules_and_infeasible_region():
    path = pd.DataFrame(
        {"gamma": [1, 0.5, 0.1, 0.01], "loss": [0, -1, 2, np.nan], "loss_error": 0.1}
    )
    marks = {"1se": 0.5, "min-cv": 0.1, "min-feasible": 0.1}
    figure = plot_loss_curve(path.assign(feasible=path.loss.notna()), marks)
    traces = {trace.name: trace for trace in figure.data}
    assert (traces["1SE"].x, traces["Min-CV = Min-feasible"].x) == ((0.5, 0.5), (0.1, 0.1))
    assert max(traces["infeasible"].x) == 0.01


@pytest.mark.slow
def test_find_missing_range_finds_plates_without_masses(paper_csv):
    table = (study := open_study(Settings(catalog=paper_csv, knots=0))).table
    assert rank_missingness_columns(study)[0] == "plate"
    assert find_missing_range(table["plate"], table["log_mass"]) == (4005, 4999, 561)
    assert find_missing_range(table["dist_filament"], table["log_mass"]) is None


def test_compute_binned_fraction_keeps_ties_and_gives_wilson_bounds():
    values = pd.Series([*[0.0] * 500, *range(1, 501), np.nan])
    bins = compute_binned_fraction(values, pd.Series(np.arange(1001) % 4 == 0))
    assert bins.galaxies.sum() == 1000 and (bins.galaxies[0], bins.share[0]) == (500, 0.25)
    wilson = stats.binomtest(125, 500).proportion_ci(method="wilson")
    assert (bins.lower[0], bins.upper[0]) == pytest.approx(tuple(wilson))
