import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import null_skies, verdicts
from debias import Interval
from features.controls.matrix import (
    build_control_matrix,
    get_scaled_column,
    has_redshift_depth,
    select_control_columns,
)
from starmass import InputError, Settings, estimate_mass, estimate_slope, open_catalog, open_study
from starmass.catalog import build_catalog, mock_survey
from starmass.estimation.queries import build_slope_query
from starmass.pipeline.fit import build_study
from starmass.settings import saved
from starmass.study.curve import binned_curve
from tests.starmass.study.helpers import BANDS, BOUND_COLUMNS


def estimate_all(settings):
    study = open_study(settings)
    direct = open_study(replace(settings, kind="direct"))
    parts = (estimate_mass(study), estimate_slope(study), estimate_slope(direct))
    return pd.concat(part.table for part in parts)[BOUND_COLUMNS].to_numpy(copy=True)


@pytest.mark.slow
def test_estimates_are_invariant_to_mass_unit_and_row_order(paper_csv, tmp_path):
    table = pd.read_csv(paper_csv, dtype=str).sample(frac=1, random_state=0)
    mass = table["Chabrier_MILES_total_mass"].astype(float)
    table["Chabrier_MILES_total_mass"] = mass.where(mass < 0, mass / 10)
    table.to_csv(tmp_path / "other.csv", index=False)

    settings = Settings(catalog=paper_csv, z_range=(0.4, 0.4005))
    changed = estimate_all(replace(settings, catalog=tmp_path / "other.csv"))
    changed[:3] += 1
    np.testing.assert_allclose(changed, estimate_all(settings), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("planted", "verdict"), [(-0.01, "more massive"), (0.02, "less massive")])
def test_estimate_slope_recovers_planted_slope(planted, verdict):
    study = open_study(Settings(demo_slope=planted, scale="linear"))
    result = estimate_slope(study)
    slope = result.first("slope")
    assert abs(slope.estimate - planted) < 3 * slope.std_error < abs(planted) / 2
    assert verdict in result.sentence


@pytest.mark.slow
def test_estimate_slope_clusters_errors_by_patch(open_table):
    study = open_table(mock_survey(2000, slope=0, patch_error=0.5).table)
    query = build_slope_query(study)
    error = estimate_slope(study).first("slope").std_error
    assert error == pytest.approx(study.fit.slope(*query, groups=study.groups).std_error)
    assert error != pytest.approx(study.fit.slope(*query).std_error, rel=0.02)


def test_build_slope_query_excludes_missing_distances(galaxies, open_table):
    galaxies.loc[:49, "dist_filament"] = np.nan
    values, controls = build_slope_query(open_table(galaxies))
    design = np.column_stack([np.ones(400), controls])
    residual = values - design @ np.linalg.lstsq(design, values)[0]
    assert np.abs(residual[:50]).max() < 1e-8 < np.abs(residual[50:]).min()


def test_estimate_slope_requires_distances_unlike_estimate_mass(galaxies, open_table):
    study = open_table(galaxies[["id", "log_mass", *BANDS]])
    prediction = estimate_mass(study).first("prediction")
    assert 9 < prediction.lower < prediction.upper < 13
    with pytest.raises(InputError, match="needs each galaxy's distance"):
        estimate_slope(study)


@pytest.mark.slow
def test_concurrent_studies_share_design_but_not_results():
    choices = [
        Settings(knots=0, rules=(rule,), level=level, demo_slope=slope)
        for rule in ("1se", "min-cv")
        for level in (0.9, 0.95)
        for slope in (0.0, 0.01)
    ]
    with ThreadPoolExecutor(8) as pool:
        studies = list(pool.map(open_study, choices))
        slope_results = list(pool.map(estimate_slope, studies))
    assert len({id(study.X) for study in studies}) == 2
    for study, result in zip(studies, slope_results, strict=True):
        expected = study.fit.slope(*build_slope_query(study), study.settings.level, study.groups)
        assert result.first("slope").upper == pytest.approx(expected.upper)


def test_estimate_slope_reports_conflicting_verdicts(monkeypatch):
    def run_estimator(study, method, kind):
        slope = Interval.from_error(method.learner == "lr", 0.1)
        return [method.build_row("slope", kind, "", slope)], ()

    monkeypatch.setattr("starmass.study.slope._run_estimator", run_estimator)
    result = estimate_slope(open_study(Settings(knots=0, learners=["lr", "nb"], seed=77)))
    assert result.sentence.startswith("The verdict depends on the learner or rule")


@pytest.mark.slow
def test_slope_command_detects_trend_on_eco(eco_cached, run_cli):
    result = json.loads(run_cli("slope", "--catalog", "eco", "--json").out)
    (slope,) = result["results"]  # no refit beside it
    assert slope["unit"] == "dex/dex"
    assert slope["upper"] < 0 and slope["p_value"] < 1e-3
    assert result["summary"].startswith("Galaxies nearer to filaments are more massive")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["slope", "power", "sensitivity", "variations", "curve"])
def test_commands_never_claim_no_trend_on_eco(eco_cached, run_cli, command):
    run = run_cli(command, "--catalog", "eco", "--scale", "linear", "--shuffles", 3)
    assert run.code == 0 and "no trend" not in run.out.lower()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tracers", "excluded"), [("galaxies", ()), ("groups", ("dist_knot", "dist_mode"))]
)
def test_slope_and_curve_match_least_squares_on_eco(eco_cached, tracers, excluded):
    study = open_study(Settings(catalog="eco", tracers=tracers, shuffles=3))
    table = study.table
    columns = [name for name in select_control_columns(table) if name not in excluded]
    controls = build_control_matrix(table, columns, "log", study.groups)
    controls -= controls.mean(axis=0)
    design = np.column_stack(
        [get_scaled_column(table, "dist_filament", "log"), controls, np.ones(len(table))]
    )
    slope = estimate_slope(study).first("slope")
    assert slope.measured_estimate == pytest.approx(
        np.linalg.lstsq(design, study.y)[0][0], abs=1e-6
    )

    curve = binned_curve(study).table
    bins = np.eye(6)[np.searchsorted(curve["distance_high"], table["dist_filament"])]
    means = np.linalg.lstsq(np.column_stack([bins, controls]), study.y)[0][:6]
    np.testing.assert_allclose(curve["measured_estimate"], means, atol=1e-6)


@pytest.mark.slow
def test_estimate_slope_recovers_nbody_trend_with_hidden_masses(shared_data):
    path = shared_data / "nbody" / "5004_0.csv.gz"
    full, hidden = (
        verdicts.run_nbody_trial(Settings(shuffles=6), (path, "real", False, is_hidden, 0))
        for is_hidden in (False, True)
    )
    assert hidden["case"] == "whole, a third hidden"
    assert hidden["lower"] < full["estimate"] < hidden["upper"] < 0


@pytest.mark.slow
def test_estimate_slope_subtracts_group_bias_on_permuted_sky(shared_data):
    path = shared_data / "nbody" / "5007_1.csv.gz"
    settings = Settings(tracers="galaxies", shuffles=6, knots=0)
    row = verdicts.run_nbody_trial(settings, (path, "permuted", False, False, 0))
    assert row["measured_estimate"] < -0.1
    assert row["lower"] < 0 < row["upper"]
    assert abs(row["estimate"]) < 0.5 * abs(row["measured_estimate"])


@pytest.mark.slow
@pytest.mark.parametrize("case", ["hidden", "flux-limited"])
def test_estimate_slope_finds_no_trend_in_permuted_masses(small_survey, small_settings, case):
    rng, settings = np.random.default_rng(0), Settings(shuffles=4, knots=0)
    properties = ["logmstar", "abs_r", "u_r"]
    table = small_survey.copy()
    table[properties] = rng.permutation(table[properties].to_numpy())
    if case == "hidden":
        distance = open_catalog(small_settings).table["dist_filament"].to_numpy()
        table = null_skies.mask_masses(table, distance, rng)
    else:
        table = null_skies.apply_flux_limit(table).reset_index(drop=True)
    row = verdicts.run_test(table, settings)
    assert row["lower"] < 0 < row["upper"]
    assert abs(row["estimate"]) < 0.1


@pytest.mark.slow
def test_estimate_slope_finds_no_trend_with_bright_tracers(nbody_survey, tmp_path):
    table = nbody_survey[null_skies.COLUMNS]
    properties = ["logmstar", "abs_r", "u_r"]
    table[properties] = np.random.default_rng(0).permutation(table[properties].to_numpy())
    path = tmp_path / "bright.csv"
    table.query("abs_r < -20")[["ra", "dec", "redshift"]].to_csv(path, index=False)
    row = verdicts.run_test(table, Settings(positions=path, shuffles=6, knots=0))
    assert row["measured_estimate"] < -2 * row["std_error"]
    assert row["lower"] < 0 < row["upper"]


def test_slope_and_curve_control_for_redshift():
    rng = np.random.default_rng(0)
    z = rng.uniform(0.01, 0.2, 3000)
    table = pd.DataFrame({"redshift": z, "dist_filament": 300 * z**2 * rng.exponential(size=3000)})
    table["logmstar"] = 12 + 2 * np.log10(z) + 0.3 * rng.normal(size=3000)
    study = build_study(build_catalog(table, "flux-limited"), Settings())
    curve = binned_curve(study)
    assert np.ptp(curve.table["complete_case"]) > 1
    assert curve.numbers["flat_line_fits"]
    assert estimate_slope(study).first("slope").p_value > 0.05


@pytest.mark.parametrize(
    ("low", "high", "deep"), [(0.003, 0.01, True), (0.1, 0.108, True), (0.4, 0.41, False)]
)
def test_has_redshift_depth_uses_distance_modulus(low, high, deep):
    assert has_redshift_depth(pd.DataFrame({"redshift": [low, high]})) == deep


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["log", "linear"])
def test_estimate_slope_recovers_flattening_trend_on_each_scale(scale):
    catalog = mock_survey(20_000, trend="flattening")
    slope = estimate_slope(build_study(catalog, Settings(scale=scale, knots=0))).first("slope")
    assert abs(slope.estimate - catalog.truth.slopes[scale]) < 3 * slope.std_error
    assert catalog.truth.slope == pytest.approx(-0.01, rel=0.2)


def test_version_1_settings_default_to_linear_scale():
    old = Settings(knots=3, scale="linear", geometry="slices", tracers="galaxies")
    old = replace(old, shuffles=0, rough_redshifts="none")
    assert saved.from_json('{"version": 1, "catalog": "demo", "knots": 3}') == old
    assert saved.from_link({"catalog": "demo", "knots": "3"}, Settings()) == old
    assert saved.from_link({}, Settings()) == Settings()
    for settings in (old, Settings(knots=3)):
        assert saved.from_json(saved.to_json(settings)) == settings
        assert saved.from_link(saved.to_link(settings, Settings()), Settings()) == settings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fixture", "fields", "expected", "phrase"),
    [
        ("study", {}, "balancing", None),
        ("study", {"weights": "redshift"}, "aipw", "the γ rule has no effect"),
        ("complete_study", {}, "least-squares", "the learner and the γ rule have no effect"),
        ("complete_study", {"kind": "direct"}, "balancing", None),
    ],
)
def test_estimate_slope_names_estimator(request, fixture, fields, expected, phrase):
    result = estimate_slope(request.getfixturevalue(fixture).replace_settings(**fields))
    assert result.estimator == result.first("slope").estimator == expected
    notes = [note for note in result.notes if note.code == "estimator"]
    assert [phrase in note for note in notes] == ([True] if phrase else [])


def test_slope_command_has_estimator_in_json_but_not_in_table(run_cli):
    arguments = ["slope", "--catalog", "demo", "--comparator", "refit"]
    output = json.loads(run_cli(*arguments, "--json").out)
    assert output["estimator"] == "balancing"
    assert [row["estimator"] for row in output["results"]] == ["balancing", None]
    assert "balancing" not in run_cli(*arguments).out
