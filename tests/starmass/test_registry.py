import importlib
import inspect
import pkgutil

import pytest

from starmass.analysis import load_analysis
from starmass.cli import commands, load_command
from starmass.registry import ANALYSIS_FUNCTIONS, COMMAND_GROUPS, COMMANDS


def test_registry_lists_every_declared_analysis():
    declared = set()
    for name in ("starmass.study", "starmass.lessons"):
        for info in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            members = inspect.getmembers(importlib.import_module(info.name), inspect.isfunction)
            declared |= {f.analysis for _, f in members if hasattr(f, "analysis")}
    assert {(a.name, a.compute.__name__) for a in declared} == set(ANALYSIS_FUNCTIONS.items())
    assert all(load_analysis(analysis.name) is analysis for analysis in declared)


def test_registry_lists_every_command_once():
    modules = {info.name for info in pkgutil.iter_modules(commands.__path__)}
    names = [command.name for group in COMMAND_GROUPS.values() for command in group]
    assert sorted(names) == sorted([*modules, *ANALYSIS_FUNCTIONS])


@pytest.mark.parametrize("name", COMMANDS)
def test_registry_summary_matches_docstring(name):
    assert COMMANDS[name].summary == load_command(name).__doc__.splitlines()[0]
