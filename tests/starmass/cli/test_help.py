import re
import subprocess
import sys

import pytest

from starmass.registry import COMMANDS


@pytest.mark.slow
def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "starmass", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "reproduce" in run.stdout
    assert not loaded & {"numpy", "pandas", "streamlit"}


def parse_sections(help_text):
    """Return the names of the commands or options under each heading."""
    sections = re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", help_text, re.MULTILINE)
    return {heading: re.findall(r"^  (\S+)", body, re.MULTILINE) for heading, body in sections}


def test_help_groups_commands_in_study_order(run_cli):
    sections = parse_sections(run_cli("--help").out)
    assert sections.pop("Options") == ["--help"]
    names = [name for group in sections.values() for name in group]
    assert names == list(COMMANDS) and sections["Test for a trend"][0] == "slope"
    assert names.index("fetch") < names.index("web") < names.index("slope") < names.index("report")


def test_command_help_lists_everyday_options_first(run_cli):
    sections = parse_sections(run_cli("curve", "--help").out)
    assert [(heading, flags[0]) for heading, flags in sections.items()][:4] == [
        ("Options", "--bins"),
        ("Catalogue", "--catalog"),
        ("Outcome", "--outcome"),
        ("Output", "--out"),
    ]
    assert "--bandwidth" in sections["Cosmic web"] and "--learner" in sections["Method"]


@pytest.mark.parametrize("name", COMMANDS)
def test_command_help_renders(run_cli, name):
    run = run_cli(name, "--help")
    assert run.code == 0 and "--help" in parse_sections(run.out)["Output"]
