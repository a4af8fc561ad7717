import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.null_skies import COLUMNS, move_haloes
from features.web.shuffling import SkyShuffler
from starmass import InputError, Settings, estimate_slope, open_catalog, open_study
from starmass.catalog import build_catalog
from starmass.pipeline.fit import build_study
from starmass.pipeline.shuffles import choose_shuffle_count
from tests.starmass.pipeline.rough_survey import IS_FAINT, MAGNITUDE, simulate_table


def compute_slope(settings, **changes):
    return estimate_slope(open_study(replace(settings, **changes))).first("slope")


@pytest.fixture
def permute_calls(monkeypatch):
    calls, permute = [], SkyShuffler.permute
    monkeypatch.setattr(SkyShuffler, "permute", lambda *args: calls.append(1) or permute(*args))
    return calls


def test_choose_shuffle_count_falls_with_survey_size():
    assert [choose_shuffle_count(n) for n in (100, 20_000, 80_000, 10**7)] == [16, 16, 8, 4]


@pytest.mark.parametrize("count", [-1, 2, 201])
def test_settings_rejects_shuffle_count(count):
    with pytest.raises(InputError, match=f"from 3 to 200, not {count}"):
        Settings(shuffles=count)


@pytest.mark.slow
def test_skies_are_computed_once_for_each_seed_and_index(small_settings, permute_calls):
    settings = replace(small_settings, seed=1701, shuffles=3)
    open_study(settings)
    assert not permute_calls
    first = compute_slope(settings)
    for changes in ({"outcome": "u_r"}, {"hold": "density"}, {"z_range": (0.015, 0.03)}):
        assert compute_slope(settings, **changes).null_estimate != first.null_estimate
    assert len(permute_calls) == 3
    longer = compute_slope(settings, shuffles=4)
    assert len(permute_calls) == 4
    reseeded = compute_slope(settings, seed=1702)
    assert len(permute_calls) == 7
    assert len({row.null_estimate for row in (first, longer, reseeded)}) == 3
    for row in (longer, reseeded):
        assert row.measured_estimate == pytest.approx(first.measured_estimate)


@pytest.mark.slow
def test_excess_does_not_depend_on_row_order_or_store(small_survey, small_settings):
    table = small_survey.sample(frac=1, random_state=0).reset_index(drop=True)
    row = estimate_slope(build_study(build_catalog(table, "survey"), small_settings)).first("slope")
    expected = compute_slope(small_settings)
    assert (row.estimate, row.std_error) == pytest.approx((expected.estimate, expected.std_error))


@pytest.mark.slow
def test_skies_handle_duplicate_and_missing_positions(small_survey, small_settings):
    table = pd.concat([small_survey, small_survey[:300].assign(u_r=2.0)], ignore_index=True)
    table.loc[500:599, "ra"] = table.loc[550:649, "redshift"] = np.nan
    study = build_study(build_catalog(table, "survey"), replace(small_settings, shuffles=3))
    for sky in study.catalog.shuffles.load(False):
        assert list(sky.index[sky["dist_filament"].isna()]) == list(range(500, 650))
        np.testing.assert_array_equal(sky[:300], sky[-300:])
    row, expected = estimate_slope(study).first("slope"), compute_slope(small_settings)
    assert abs(row.estimate - expected.estimate) < 2 * expected.std_error


@pytest.mark.slow
def test_estimate_slope_reports_scattered_sky(nbody_survey, small_settings):
    table = move_haloes(nbody_survey, "scattered", np.random.default_rng(0))[COLUMNS]
    result = estimate_slope(build_study(build_catalog(table, "survey"), small_settings))
    assert result.sentence.startswith("These galaxies show no cosmic web")
    assert "no-web" in {note.code for note in result.notes}
    assert result.first("slope").p_value > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("tracers", ["groups", "galaxies"])
def test_supplied_filaments_give_traced_distances_without_shuffles(
    small_settings, run_cli, tmp_path, permute_calls, tracers
):
    path, settings = tmp_path / "filaments.csv", replace(small_settings, tracers=tracers)
    assert run_cli("filaments", settings.catalog, "--tracers", tracers, "--out", path).code == 0
    study = open_study(replace(settings, distances=path))
    expected = open_catalog(settings).table["dist_filament"]
    errors = (study.table["dist_filament"] - expected).abs()
    assert errors.notna().equals(expected.notna())
    assert errors.quantile(0.95) < 0.01
    result = estimate_slope(study)
    assert not permute_calls and "null_estimate" not in result.table
    assert result.sentence.startswith("As measured") and "cannot be shuffled" in result.sentence
    controlled = compute_slope(study.settings, hold=("clusters", "density"))
    assert result.numbers["remaining"]["estimate"] == pytest.approx(controlled.estimate)


@pytest.mark.slow
def test_stated_rough_redshifts_are_left_out_of_web_and_skies(small_survey, small_settings):
    is_rough = small_survey.abs_r > -17.8
    error = np.where(is_rough, 0.003, 1e-4)
    noise = is_rough * error * np.random.default_rng(0).normal(size=len(error)).clip(-2, 2)
    table = small_survey.assign(redshift=small_survey.redshift + noise, z_err=error)
    study, precise = (
        build_study(build_catalog(rows, "survey"), replace(small_settings, shuffles=3))
        for rows in (table, small_survey[~is_rough].reset_index(drop=True))
    )
    for tables in zip(
        *([each.table, *each.catalog.shuffles.load(False)] for each in (study, precise)),
        strict=True,
    ):
        distances, expected = (each["dist_filament"].to_numpy() for each in tables)
        assert np.isnan(distances[is_rough]).all()
        np.testing.assert_allclose(distances[~is_rough], expected)
    result, expected = estimate_slope(study), estimate_slope(precise).first("slope")
    (note,) = (note for note in result.notes if note.code == "rough-redshifts")
    assert note.startswith(f"{is_rough.sum():,} of {len(table):,} galaxies")
    assert result.first("slope").estimate == pytest.approx(
        expected.estimate, abs=expected.std_error
    )


@pytest.mark.slow
def test_slope_command_asks_about_unstated_rough_redshifts(run_cli, tmp_path):
    simulate_table(IS_FAINT, r=MAGNITUDE).to_csv(path := tmp_path / "rough.csv", index=False)
    arguments = ("slope", "--catalog", path, "--knots", 0, "--shuffles", 0, "--json")
    arguments += ("--tracers", "galaxies")
    unanswered = run_cli(*arguments)
    assert unanswered.code == 2 and '--rough-redshifts "r>19.' in unanswered.err
    answered = run_cli(*arguments, "--rough-redshifts", "r>19.4")
    assert answered.code == 0, answered.err
    assert "too rough for the cosmic web" in json.dumps(json.loads(answered.out)["notes"])
