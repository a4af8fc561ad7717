import pandas as pd
import pytest

from starmass.catalog import mock_survey


@pytest.mark.slow
def test_options_override_settings_file(run_cli, tmp_path):
    (tmp_path / "s.json").write_text('{"version": 1, "kind": "direct", "knots": 9, "gamma": 0.5}')
    from_file = run_cli("slope", "--settings", tmp_path / "s.json", "--knots", 0, "--rule", "1se")
    assert from_file.out == run_cli("slope", "--kind", "direct", "--knots", 0, "--scale=linear").out
    assert "at fixed brightness" in from_file.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict --out taken.csv/a.csv", "Cannot write"),
        ("simulate --out taken.csv/a.csv", "Cannot write"),
        ("report --out taken.csv/a.html", "Cannot write"),
        ("filaments demo --out a.csv --modes taken.csv/a.csv", "Cannot write"),
        ("filaments demo --out a.csv --modes a.csv", "another output"),
        ("filaments taken.csv --out taken.positions.csv", "is an input"),
        ("filaments taken.csv --out a.csv --list taken.csv", "is an input"),
        ("scan --checkpoint a.csv --out a.csv", "another output"),
        ("predict --for taken.csv --out taken.csv", "is an input"),
    ],
)
def test_check_outputs_rejects_bad_output_before_computing(
    run_cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rich.progress.Progress", lambda **_: pytest.fail("the work began"))
    (tmp_path / "taken.csv").write_text("older")
    run = run_cli(*arguments.split())
    assert run.code == 2 and message in run.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@pytest.mark.slow
def test_demo_slope_selects_demo_when_paper_is_cached(run_cli, paper_cached):
    assert "simulated" in run_cli("sample", "--demo-slope", 0).err


@pytest.mark.parametrize("command", ["mass", "slope", "predict", "report"])
def test_check_outputs_protects_every_input(run_cli, tmp_path, command):
    mock_survey(150).table.to_parquet(catalog_path := tmp_path / "mine.parquet")
    (settings := tmp_path / "settings.csv").write_text('{"version": 1, "catalog": "mine.parquet"}')
    pd.DataFrame({"ra": [1.0], "dec": [2.0]}).to_parquet(tmp_path / "mine.positions.parquet")
    for path in (settings, catalog_path, tmp_path / "mine.positions.parquet"):
        before = path.read_bytes()
        assert "is an input" in run_cli(command, "--settings", settings, "--out", path).err
        assert path.read_bytes() == before
    assert run_cli(command, "--out", tmp_path / "a.docx").code == 2
