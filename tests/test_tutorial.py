"""The tutorial notebook runs, and its results match its text."""

import json
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).resolve().parents[1] / "docs" / "tutorial.ipynb"


@pytest.mark.slow
def test_tutorial_reproduces_eco_ladder_and_red_fraction(eco_cached, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), NOTEBOOK.name, "exec"), scope)

    ladder_table = scope["ladder"].table.set_index("held")
    assert ladder_table["estimate"].iloc[:4].is_monotonic_increasing
    assert ladder_table.loc["local density", "upper"] < 0 < ladder_table.loc["FC", "upper"]
    assert "no longer detected on holding LOGMH" in scope["ladder"].sentence
    assert scope["complete"].limit == 8.9  # as the survey's team gives it
    assert scope["red_slope"].first("slope").upper < 0
    report = (tmp_path / "red_fraction.html").read_text("utf-8")
    for title in ("What survives clusters and density?", "Populations", "Completeness in mass"):
        assert title in report
    assert "for log M ≥ 8.9" in report
