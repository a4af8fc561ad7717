"""The null's slope against plain least squares, and its subtraction in each analysis."""

from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd
import pytest

import starmass
from features.controls.matrix import (
    MIN_GALAXIES_PER_PATCH,
    build_control_matrix,
    compute_distance_floor,
    to_log_distance,
)
from features.geometry.volume import to_comoving_positions
from starmass import estimate_slope, open_study, scan_redshifts
from starmass.study import scan

pytestmark = pytest.mark.slow  # every test traces a survey and shuffles it


def fit_skies(study, y, weights=1.0, select=lambda sky: True):
    """Return each sky's weighted least-squares slope, with the default controls."""
    slopes, has_patches = [], len(y) > MIN_GALAXIES_PER_PATCH * (study.groups.max() + 1)
    for sky in study.catalog.shuffles.load(False):
        sky = sky.loc[study.table.index].astype(float)
        distance, positions = sky["dist_filament"].to_numpy(), sky[[*"xyz"]].to_numpy()
        design = np.column_stack(
            [
                to_log_distance(distance, compute_distance_floor(distance)),
                positions / np.linalg.norm(positions, axis=1, keepdims=True),
                build_control_matrix(study.table, ["redshift"], "linear"),
                pd.get_dummies(sky["patch"] * has_patches),
            ]
        )
        root = np.sqrt(np.ones(len(sky)) * weights * select(sky))
        slopes.append(np.linalg.lstsq(design * root[:, None], np.asarray(y) * root)[0][0])
    return np.array(slopes)


def assert_is_excess(table):
    assert len(table) and table["null_estimate"].abs().gt(1e-6).all()
    expected = table["measured_estimate"] - table["null_estimate"]
    np.testing.assert_allclose(table["estimate"], expected, atol=1e-9)


@pytest.fixture(scope="module")
def incomplete_settings(small_survey, small_settings, tmp_path_factory):
    """The same survey without the masses of a third of its galaxies, mostly faint ones."""
    path = tmp_path_factory.mktemp("incomplete") / "survey.csv"
    noisy = small_survey.abs_r + np.random.default_rng(0).logistic(size=len(small_survey))
    masses = small_survey.logmstar.mask(noisy > noisy.quantile(2 / 3))
    small_survey.assign(logmstar=masses).to_csv(path, index=False)
    return replace(small_settings, catalog=path)


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [({}, "log_mass"), ({"outcome": "u_r"}, "u_r"), ({"weights": "u_r"}, "log_mass")],
)
def test_estimate_null_matches_least_squares(small_settings, changes, outcome):
    study = open_study(replace(small_settings, **changes))
    weights = study.table["u_r"].to_numpy() if "weights" in changes else 1.0
    slopes, result = fit_skies(study, study.table[outcome], weights), estimate_slope(study)
    row = result.first("slope")
    assert (row.null_estimate, row.null_scatter) == pytest.approx(
        (slopes.mean(), slopes.std(ddof=1)), abs=1e-5
    )
    assert_is_excess(result.table)
    unshuffled = estimate_slope(study.replace_settings(shuffles=0))
    assert unshuffled.first("slope").estimate == pytest.approx(row.measured_estimate)
    assert "on 4 skies" in result.sentence and "No skies were shuffled" in unshuffled.sentence


def test_estimate_null_applies_distance_cut_to_each_sky(small_settings):
    study = open_study(replace(small_settings, cuts=(("dist_filament", 0, 8),)))
    slopes = fit_skies(study, study.y, select=lambda sky: sky["dist_filament"].to_numpy() <= 8)
    row = estimate_slope(study).first("slope")
    assert row.null_estimate == pytest.approx(slopes.mean(), abs=1e-5)


@pytest.mark.parametrize(
    "changes",
    [{}, {"outcome": "u_r", "hold": "mass"}, {"cuts": (("mass", 9.0, inf),)}, {"weights": "u_r"}],
)
def test_estimate_null_with_missing_masses_approximates_complete_data(
    small_settings, incomplete_settings, changes
):
    complete, incomplete = (
        estimate_slope(open_study(replace(settings, **changes))).table
        for settings in (small_settings, incomplete_settings)
    )
    assert_is_excess(incomplete)
    tolerance = 0.3 * complete["std_error"][0]
    for name in ("null_estimate", "estimate"):
        assert incomplete[name][0] == pytest.approx(complete[name][0], abs=tolerance)


@pytest.mark.parametrize("kind", ["total", "direct"])
def test_estimate_slope_subtracts_null_from_comparators(incomplete_settings, kind):
    settings = replace(incomplete_settings, kind=kind, comparators=("refit",))
    table = estimate_slope(open_study(settings)).table
    assert len(table) == 2 and table["null_estimate"].nunique() == 1
    assert_is_excess(table)


@pytest.mark.parametrize(
    ("name", "changes", "options"),
    [
        ("binned_curve", {}, {}),
        ("slope_ladder", {}, {}),
        ("population_slopes", {"populations": "u_r>1.5"}, {}),
        ("population_slopes", {"populations": "group_members>1"}, {}),
        ("population_slopes", {"outcome": "u_r", "populations": "mass"}, {}),
        ("compare_groups", {}, {"by": "dist_filament"}),
        ("compare_groups", {}, {"by": "dist_knot"}),
    ],
)
def test_analysis_subtracts_null_from_unshuffled_result(
    incomplete_settings, name, changes, options
):
    settings = replace(incomplete_settings, **changes)
    table, unshuffled = (
        getattr(starmass, name)(open_study(replace(settings, shuffles=count)), **options).table
        for count in (4, 0)
    )
    is_excess = table.get("question", table["estimate"]) != "complete-case"
    assert_is_excess(table[is_excess])
    np.testing.assert_allclose(
        table["measured_estimate"][is_excess], unshuffled["estimate"][is_excess]
    )


def test_slope_variations_subtracts_null_in_each_variant(small_settings):
    study = open_study(replace(small_settings, shuffles=3))
    table = starmass.slope_variations(study).table
    assert {"range", "scale", "distance", "other feature"} <= set(table["choice"])
    assert_is_excess(table)


def test_power_and_sensitivity_use_excess(incomplete_settings):
    study = open_study(incomplete_settings)
    row = estimate_slope(study).first("slope")
    assert starmass.slope_power(study).numbers["std_error"] == pytest.approx(row.std_error)
    unshifted = starmass.slope_sensitivity(study).table.query("delta == 0")
    np.testing.assert_allclose(unshifted[["estimate", "upper"]], 2 * [[row.estimate, row.upper]])


@pytest.mark.parametrize(
    "changes",
    [{}, {"hold": "density"}, {"cuts": (("dist_filament", 0, 8), ("dist_group", 3, inf))}],
)
def test_scan_of_one_slice_matches_estimate_slope(small_settings, changes):
    settings = replace(small_settings, **changes)
    table = scan_redshifts(settings, width=0.05).table
    assert_is_excess(table)
    expected = estimate_slope(open_study(settings)).first("slope")
    assert table["null_estimate"][0] == pytest.approx(expected.null_estimate, abs=1e-6)


def test_scan_on_processes_matches_threads(small_settings, monkeypatch):
    settings = replace(small_settings, hold="density")
    expected = scan_redshifts(settings, width=0.01, workers=1).table
    monkeypatch.setattr(scan, "MIN_GALAXIES_FOR_PROCESSES", 0)
    table = scan_redshifts(settings, width=0.01, workers=2).table
    pd.testing.assert_frame_equal(table, expected)
    assert_is_excess(table[table["error"].isna()])


def test_hold_out_applies_distance_cut_to_each_sky(small_settings):
    study = open_study(replace(small_settings, cuts=(("dist_filament", 0, 8),)))
    expected = estimate_slope(study).first("slope").estimate
    assert starmass.hold_out(study).table["estimate"][0] == pytest.approx(expected, abs=1e-6)


def test_estimate_slope_subtracts_null_in_slices(small_settings):
    result = estimate_slope(open_study(replace(small_settings, geometry="slices", shuffles=3)))
    assert_is_excess(result.table)
    assert any("of redshift on the centres of groups" in note for note in result.notes)


def test_estimate_slope_shuffles_positions_without_redshifts(
    small_survey, small_settings, tmp_path
):
    small_survey[["ra", "dec"]].to_csv(tmp_path / "sky.csv", index=False)
    study = open_study(replace(small_settings, positions=tmp_path / "sky.csv", shuffles=3))
    table = estimate_slope(study).table
    assert study.catalog.tracers == "galaxies"
    assert_is_excess(table)
    assert table["null_estimate"][0] < 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("box_size", [None, 50])
def test_slope_ladder_subtracts_null_in_box(small_survey, small_settings, tmp_path, box_size):
    positions = to_comoving_positions(small_survey.ra, small_survey.dec, small_survey.redshift) % 50
    box = small_survey[["logmstar", "abs_r", "u_r"]].join(pd.DataFrame(positions, columns=[*"xyz"]))
    box.to_csv(tmp_path / "box.csv", index=False)
    settings = replace(small_settings, catalog=tmp_path / "box.csv", box_size=box_size, shuffles=3)
    table = starmass.slope_ladder(open_study(settings)).table
    assert "density" in table["held"].iloc[-1]
    assert_is_excess(table)
