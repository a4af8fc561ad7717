import json
from dataclasses import replace

import pytest

from starmass import compare_groups, compare_scenarios, estimate_slope, open_study
from starmass.errors import InputError
from starmass.settings import saved
from starmass.settings.model import Settings
from tests.starmass.settings.examples import FULL_SETTINGS


def test_json_and_link_round_trip():
    assert saved.from_json(saved.to_json(FULL_SETTINGS)) == FULL_SETTINGS
    assert (
        saved.from_link(saved.to_link(FULL_SETTINGS, Settings()), Settings(seed=3)) == FULL_SETTINGS
    )


@pytest.mark.parametrize("field", ["catalog", "distances", "positions"])
def test_link_never_names_file(field):
    local_settings = Settings(**{field: "/data/mine.csv"})
    assert "mine" not in str(saved.to_link(local_settings, Settings()))
    assert "mine" not in str(link := saved.to_link(local_settings, local_settings))
    assert saved.from_link(link, local_settings) == local_settings
    for value in ("/data/mine.csv", "mine.csv", "private", "served", ""):
        with pytest.raises(InputError, match="a link cannot carry"):
            saved.from_link({field: value}, Settings())


def test_from_link_without_catalog_extends_served_settings():
    served = Settings(catalog="/data/class.csv", knots=3)
    assert saved.from_link({"seed": "4", "version": "3", "utm": "x"}, served) == replace(
        served, seed=4
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"version": 99}, "newer starmass"),
        ({"knot": 3}, "no setting 'knot'"),
        ({"knots": "many"}, "knots is wrong"),
        ({"galaxy": 7748547172480864256}, "galaxy is wrong"),
        ({"z_range": [0.5, 0.4]}, "from low to high"),
        ({"learners": []}, "at least one learner"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_from_json_reports_invalid_value(values, message):
    with pytest.raises(InputError, match=message):
        saved.from_json(json.dumps({"version": 1} | values))


# The expected slopes and errors below are ECO's in the last release that wrote version 2.
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"version": 1}, (-0.006816, 0.006245)),
        ({}, (-0.239439, 0.025730)),
        ({"hold": []}, (-0.307135, 0.012789)),
        ({"hold": ["density"]}, (-0.153488, 0.024184)),
        ({"hold": ["environment", "clusters"]}, (-0.138083, 0.026351)),
        ({"cuts": [["group_members", 2, 1000]]}, (-0.173222, 0.028523)),
    ],
)
@pytest.mark.slow
def test_from_json_keeps_measured_slope_of_earlier_versions(eco_cached, values, expected):
    values = {"version": 2, "catalog": "eco", "knots": 0} | values
    settings = saved.from_json(json.dumps(values))
    link = {name: json.dumps(value) for name, value in values.items()} | {"catalog": "eco"}
    assert saved.from_link(link, Settings()) == settings
    assert saved.from_json(saved.to_json(settings)) == settings
    result = estimate_slope(open_study(settings))
    row = result.first("slope")
    assert (row.estimate, row.std_error) == pytest.approx(expected, abs=1e-6)
    assert "No skies were shuffled" in result.sentence
    assert "nearer to filaments" not in result.sentence


@pytest.mark.slow
def test_from_json_keeps_scenarios_and_view_of_version_2(eco_cached):
    values = {
        "version": 2,
        "catalog": "eco",
        "knots": 0,
        "scenarios": [["Near", [["z_range", [0.01, 0.02]], ["knots", 0]]]],
        "view": [["groups.hold", ["density"]]],
    }
    settings = saved.from_json(json.dumps(values))
    assert compare_scenarios(settings).first("slope").estimate == pytest.approx(-0.31768, abs=1e-6)
    result = compare_groups(
        open_study(settings), **compare_groups.analysis.get_saved_options(settings)
    )
    assert result.numbers["held"] == ["log_density_5", "log_density_20"]
    assert result.table["estimate"][0] == pytest.approx(0.048957, abs=1e-6)


def test_from_link_of_version_2_upgrades_on_served_settings():
    served = Settings(catalog="/data/class.csv", knots=3)
    settings = saved.from_link({"hold": '["density"]', "version": "2"}, served)
    former = {"tracers": "galaxies", "shuffles": 0, "rough_redshifts": "none"}
    assert settings == replace(served, hold=("nothing", "density"), **former)
