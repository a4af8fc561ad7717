import json
import shlex
from dataclasses import replace

import pandas as pd
import pytest

from starmass import (
    Settings,
    diagnose,
    open_study,
)
from starmass.analysis import load_analysis
from starmass.errors import InputError
from starmass.export import snippets
from starmass.result import Call
from starmass.study.diagnostics import TABLE_DESCRIPTIONS
from tests.starmass.settings.examples import FULL_SETTINGS


@pytest.mark.slow
def test_build_shell_command_reproduces_diagnose_table(run_cli):
    study = open_study(Settings(knots=0, learners=("nb", "lr"), rules=("min-cv", "1se")))
    result = diagnose(study, "weights", "mass")
    arguments = shlex.split(snippets.build_shell_command(result.call))[1:]
    payload = pd.DataFrame(json.loads(run_cli(*arguments, "--json").out)["results"])
    pd.testing.assert_frame_equal(payload, result.table)
    assert all(len(diagnose(study, table).table) > 1 for table in TABLE_DESCRIPTIONS)


def test_snippets_omit_directories():
    call = Call(load_analysis("mass"), Settings(catalog="/srv/it's mine.csv"), {})
    assert snippets.build_shell_command(call) == """starmass mass --catalog './it'"'"'s mine.csv'"""
    assert "/srv" not in snippets.build_python_script(call)


def test_build_shell_command_restores_settings(run_cli, monkeypatch):
    received = []

    def record_settings(settings):
        received.append(settings)
        raise InputError("stop before the analysis")

    monkeypatch.setattr("starmass.cli.analyses.open_study", record_settings)
    run_cli(
        *shlex.split(snippets.build_shell_command(Call(load_analysis("mass"), FULL_SETTINGS, {})))[
            1:
        ]
    )
    assert received == [replace(FULL_SETTINGS, kind="total")]


def test_build_python_script_restores_settings():
    script, scope = snippets.build_python_script(Call(load_analysis("mass"), FULL_SETTINGS, {})), {}
    exec(script[: script.index("study =")], scope)
    assert scope["settings"] == replace(FULL_SETTINGS, kind="total")
