import json
import shlex
from dataclasses import replace
from math import inf

import pandas as pd
import pytest

from starmass import (
    InputError,
    Settings,
    compare_scenarios,
    estimate_mass,
    estimate_slope,
    open_study,
    read_settings,
)
from starmass.export import snippets
from starmass.settings import saved
from starmass.study.scenarios import describe_scenario
from tests.starmass.study.helpers import simulate_survey

BRIGHT = {"cuts": [("modelMag_r", -inf, 19.8)], "knots": 0}


UNUSUAL = {"lasso": [(-10, 0), (400, 0), (200, 90)], "what_if": {"g-r": 0.1}, "rules": ["min-cv"]}


PINNED = Settings(scenarios={"All": {}, "Bright": BRIGHT, "It's $odd": UNUSUAL})


def test_compare_scenarios_notes_galaxy_beyond_redshifts(survey_path):
    far = simulate_survey(400, 0).sort_values("redshift")["id"].iloc[-1]
    scenarios = {"All": {}, "Near": {"z_range": (0.1, 0.106)}}
    result = compare_scenarios(Settings(catalog=survey_path, galaxy=far, scenarios=scenarios))
    assert result.table["scenario"].to_list() == ["All"]
    assert any(note.startswith("Near: This galaxy lies beyond") for note in result.notes)


@pytest.mark.slow
def test_compare_scenarios_matches_separate_analyses():
    result = compare_scenarios(replace(PINNED, knots=2, z_range=(0.41, 0.42)))
    rows = result.table.set_index(["scenario", "question"])
    for name, fields in (("All", {}), ("Bright", BRIGHT)):
        study = open_study(Settings(galaxy=result.galaxy, comparators=(), **fields))
        assert rows.loc[(name, "slope"), "upper"] == estimate_slope(study).first("slope").upper
        assert rows.loc[(name, "mass"), "upper"] == estimate_mass(study).first("mass").upper
        assert rows.loc[(name, "mass"), "n"] == len(study.y)
    assert set(result.table.query("question == 'mass'")["subject"]) == {result.galaxy, "changed"}


def test_pinned_scenario_ignores_later_changes():
    first = Settings(**BRIGHT, level=0.9)
    later = replace(first.pin("a"), cuts=(), degree=1)
    assert later.scenario("a") == first
    assert describe_scenario(later.scenario("a")) == "modelMag_r ≤ 19.8; knots: 0"


@pytest.mark.slow
def test_scenarios_round_trip_through_link_file_and_command(run_cli, tmp_path):
    assert saved.from_link(saved.to_link(PINNED, Settings()), Settings()) == PINNED
    (file := tmp_path / "pinned.json").write_text(saved.to_json(PINNED))
    assert read_settings(file) == PINNED
    expected = compare_scenarios(PINNED).table
    for arguments in (
        shlex.split(snippets.build_shell_command(compare_scenarios(PINNED).call))[1:],
        ["compare", "--settings", file],
    ):
        rows = pd.DataFrame(json.loads(run_cli(*arguments, "--json").out)["results"])
        pd.testing.assert_frame_equal(rows, expected)
    assert "Bright: modelMag_r ≤ 19.8" in run_cli("compare", "--settings", file).out


def test_compare_scenarios_notes_failed_scenario_and_continues():
    empty = {"cuts": [("modelMag_r", 0, 1)]}
    result = compare_scenarios(Settings(scenarios={"None": empty, "All": {}}))
    assert set(result.table["scenario"]) == {"All"}
    assert [note for note in result.notes if note.code == "refused"] == [
        "None: None of the catalogue's 2,000 galaxies passes the cuts."
    ]
    with pytest.raises(InputError, match="No scenario has an answer"):
        compare_scenarios(Settings(scenarios={"None": empty}))


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ([["a", [["catalog", "mine.csv"]]]], "no setting 'catalog'"),
        ([["a", [["scenarios", []]]]], "no setting 'scenarios'"),
        ([["a", [["knots", "many"]]]], "knots is wrong"),
        ([["a", [["z_range", [2, 1]]]]], "low to high"),
        ([["a", []], ["a", []]], "Two scenarios"),
        ([["", []]], "name needs"),
        ([[str(number), []] for number in range(9)], "At most 8"),
    ],
)
def test_from_link_rejects_invalid_scenario(scenarios, message):
    with pytest.raises(InputError, match=message):
        saved.from_link({"scenarios": json.dumps(scenarios)}, Settings())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no scenario"),
        (["--scenario", "a=--catalog paper"], "--catalog"),
        (["--scenario", "a=--cut r"], "COLUMN:LOW:HIGH"),
        (["--scenario", "a=--lasso '1,2"], "NAME=OPTIONS"),
        (["--scenario", "a=--cut log_mass:1e10:"], "log10"),
    ],
)
def test_compare_command_rejects_invalid_scenario(run_cli, arguments, message):
    run = run_cli("compare", "--catalog", "demo", *arguments)
    assert run.code == 2 and message in run.err


def test_compare_scenarios_names_estimator():
    result = compare_scenarios(Settings(scenarios={"All": {}}))
    assert {result.estimator, *result.table["estimator"]} == {"balancing"}
