"""Each lesson's numbers must support its text, at every slider value."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.linear_model import Lasso

from debias.solvers.scaled_lasso import compute_universal_penalty
from starmass.lessons import STEPS, lesson
from starmass.lessons.survey import SMALL_GALAXY_COUNT, open_survey


def sweep_values(step):
    values = list(STEPS[step].values)
    return pd.DataFrame([lesson(step, value).numbers for value in values], index=values)


def test_missingness_lesson_raises_mean_and_flattens_slope():
    results = sweep_values("missing")
    assert results["bias"].min() > 0.01 and results["bias"].is_monotonic_increasing
    assert (results["measured_slope"] / results["true_slope"]).between(0.4, 0.95).all()
    for value in STEPS["missing"].values:
        table = lesson("missing", value).table
        bias = table["measured_only"] - table["all_galaxies"]
        assert 0 < bias.iloc[0] < bias.iloc[-2:].mean()


def test_lasso_lesson_trades_noise_for_shrinkage():
    results = sweep_values("lasso")
    assert results["slope"].max() < 0.9 and results["bias"].min() > 0.03
    assert results["features_kept"].is_monotonic_decreasing
    assert results["bias"][0.2:].is_monotonic_increasing
    assert results.index[0] < results["rms_error"].idxmin() < results.index[-1]


def test_lasso_lesson_matches_scikit_learn():
    survey = open_survey(SMALL_GALAXY_COUNT)
    Z_measured, mass = survey.Z[survey.is_measured], survey.truth.log_mass
    alpha = 2 * survey.fit_pilot(mass).sigma * compute_universal_penalty(*Z_measured.shape)
    reference = Lasso(alpha, tol=1e-10, max_iter=10**5).fit(Z_measured, mass[survey.is_measured])
    expected = reference.predict(survey.Z[~survey.is_measured])
    assert lesson("lasso", 2).table["lasso_log_mass"].to_numpy() == pytest.approx(expected)


def test_weights_lesson_reduces_imbalance_and_effective_size():
    for value in STEPS["weights"].values:
        table = lesson("weights", value).table
        assert (table["weighted"].abs() < 0.5 * table["unweighted"].abs()).all()
    assert sweep_values("weights")["effective_size"].is_monotonic_decreasing


def test_gamma_lesson_trades_bias_for_variance():
    results = sweep_values("gamma")
    assert results["scatter"].is_monotonic_decreasing
    assert results["bias"].iloc[-1] > results["scatter"].iloc[-1] > 4 * results["bias"].iloc[0]
    assert results["rms_error"].iloc[[0, -1]].min() > 1.25 * results["rms_error"].min()
    assert np.hypot(results["bias"], results["scatter"]).to_list() == pytest.approx(
        results["rms_error"].to_list()
    )


def test_confidence_lesson_has_nominal_coverage():
    results = sweep_values("level")
    low, high = binom.interval(0.99, 100, results.index / 100)
    assert (100 * results["coverage"]).round().between(low, high).all()
    assert results["mean_width"].is_monotonic_increasing
    assert results["coverage"][95] < 1  # the figure needs at least one miss


def test_shuffles_lesson_reproduces_and_removes_false_slope():
    results = sweep_values("shuffles")
    assert results["measured_estimate"].is_monotonic_decreasing
    assert results["measured_p_value"][0] > 0.05
    assert results["measured_p_value"][0.1:].max() < 1e-4
    assert results["measured_estimate"][0.1:].max() < -0.04
    assert results["null_estimate"].to_numpy() == pytest.approx(
        results["measured_estimate"].to_numpy(), abs=0.02
    )
    assert (results["lower"] < 0).all() and (results["upper"] > 0).all()


def test_shuffles_figure_keeps_every_curve_within_its_axis():
    result = lesson("shuffles", STEPS["shuffles"].values[-1])
    low, high = result.figure().layout.yaxis.range
    masses = result.table.drop(columns="distance").to_numpy()
    assert low < masses.min() and masses.max() < high
    assert np.ptp(result.table["corrected"]) < 0.15 * np.ptp(result.table["measured"])


@pytest.mark.parametrize("step", STEPS)
def test_learn_command_prints_lesson_with_simulated_note(run_cli, step):
    output = json.loads(run_cli("learn", step, "--json").out)
    assert output["summary"] == lesson(step).sentence
    assert "simulated" in output["notes"][0]


def test_learn_command_rejects_invalid_step_or_value(run_cli):
    assert "Choose from missing, lasso" in run_cli("learn", "ridge").err
    for value in ("0", "100", "nan"):
        run = run_cli("learn", "level", "--value", value)
        assert run.code == 2 and "from 50 to 99" in run.err
