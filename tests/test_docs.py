"""Every Python block and every `starmass` command of the README and the manual runs."""

import re
import shlex
import subprocess
import sys

import pytest

import starmass
from starmass import write_table
from starmass.catalog import mock_survey
from starmass.catalog.sdss import client
from starmass.launch import SERVED_SETTINGS_ENV_VAR
from starmass.runtime import limits
from tests.conftest import ROOT, skip_or_fail
from tests.skyserver import SkyServer, build_skyserver_tables

pytestmark = pytest.mark.slow

CODE_BLOCK = re.compile(r"^```(python|sh|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST_RELEASE_NAMES = (
    "classroom commands data export features filaments getting-started library robustness "
    "simulation whatif"
)
RELEASED_NAMES = {
    "ff2884f": FIRST_RELEASE_NAMES,
    "2b35545": f"{FIRST_RELEASE_NAMES} environment masses",
}
RELEASED_PAGES = [
    f"{commit}:{page}"
    for commit, names in RELEASED_NAMES.items()
    for page in ["README.md", *(f"docs/{name}.md" for name in names.split())]
]
# Regex substitutions that make a command cheap: two runs, and no cluster.
CHEAPER_OPTIONS = {
    r" --runs \d+": "",
    r"\bsimulate\b": "simulate --runs 2",
    r" --scheduler \S+": "",
}


@pytest.fixture
def example_environment(paper_cached, eco_cached, tmp_path, monkeypatch):
    """A directory with the examples' input files, a mock SkyServer, and a stub for Streamlit."""
    monkeypatch.chdir(tmp_path)
    write_table(mock_survey(300).raw, "survey.fits")
    write_table(mock_survey(300).table[["ra", "dec"]].assign(R50=range(1, 301)), "sizes.csv")
    write_table(mock_survey(40, seed=1).raw, "new.fits")
    server = SkyServer(build_skyserver_tables(mock_survey(2400, z_range=(0.4, 0.405))))
    monkeypatch.setenv("STARMASS_SKYSERVER_URL", server.url)
    monkeypatch.setattr(client.RATE_LIMITER, "try_acquire", lambda: True)
    monkeypatch.setattr("starmass.pipeline.shuffles.DEFAULT_COUNTS", (3, 3))  # for speed
    monkeypatch.setattr("streamlit.web.cli.main", lambda arguments: None)
    monkeypatch.setattr("starmass.cli.commands.app._check_address", lambda host, port: None)
    yield
    server.close()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if CODE_BLOCK.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_manual_examples_run(page, example_environment, run_cli, monkeypatch):
    run_examples(page.read_text("utf-8"), run_cli, monkeypatch)


@pytest.mark.parametrize("page", RELEASED_PAGES)
def test_released_manual_examples_run(page, example_environment, run_cli, monkeypatch):
    commit, path = page.split(":")
    text = read_released_page(page)
    later_texts = [each.read_text("utf-8") for each in PAGES]
    commits = [*RELEASED_NAMES]
    later_texts += [
        read_released_page(f"{each}:{path}") for each in commits[commits.index(commit) + 1 :]
    ]
    assert CODE_BLOCK.search(text)
    if CODE_BLOCK.findall(text) not in map(
        CODE_BLOCK.findall, later_texts
    ):  # else another case runs the same
        run_examples(text, run_cli, monkeypatch, already_run="".join(later_texts))


def read_released_page(page):
    process = subprocess.run(["git", "show", page], capture_output=True, cwd=ROOT)
    if process.returncode:
        skip_or_fail("this copy has no git history")
    return process.stdout.decode()


def run_examples(text, run_cli, monkeypatch, already_run=""):
    scope = {}
    for language, code in CODE_BLOCK.findall(text):
        if language == "python":
            exec(compile(code, "manual", "exec"), scope)
            continue
        for line in re.findall(r"^(?:\.venv/bin/)?starmass\b(.*)", code.replace("\\\n", ""), re.M):
            if f"starmass{line}\n" in already_run and "--out" not in line:
                continue
            for pattern, replacement in CHEAPER_OPTIONS.items():
                line = re.sub(pattern, replacement, line)
            with monkeypatch.context() as patch:  # `app` sets these for its server
                patch.setenv(SERVED_SETTINGS_ENV_VAR, "")
                patch.setenv(limits.CLASSROOM_ENV_VAR, "")
                result = run_cli(*shlex.split(line, comments=True))
            assert result.code == 0, f"starmass{line}\n{result.err}"


def test_public_names_are_documented_and_imported_lazily():
    script = "import starmass, sys; print(*sys.modules); from starmass import *"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"numpy", b"pandas", b"starmass.settings"} & set(loaded.stdout.split())
    manual = (ROOT / "docs" / "library.md").read_text("utf-8")
    assert [name for name in starmass.__all__ if name not in manual] == []
