import re
from xml.etree import ElementTree

import pytest
from PIL import Image

from starmass.export.figures import write_figure

SLOPE_COMMAND = ["slope", "--catalog", "demo", "--knots", 0]


@pytest.mark.slow
def test_write_figure_matches_requested_width(chromium_path, run_cli, slope_result, tmp_path):
    assert run_cli(*SLOPE_COMMAND, "--figure", tmp_path / "a.pdf").code == 0
    points = re.search(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "a.pdf").read_bytes())[1]
    assert float(points) / 72 * 25.4 == pytest.approx(84, abs=0.7)

    write_figure(slope_result, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(84, abs=0.1)

    write_figure(slope_result, tmp_path / "a.svg", 174)
    drawing = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert float(drawing.get("width")) / 96 * 25.4 == pytest.approx(174, abs=0.1)
    arguments = " ".join(drawing.itertext())
    assert "Simulated data" in arguments and "dex/dex" in arguments


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--figure a.jpg", ".pdf, .svg or .png"),
        ("--figure a.pdf --figure-width 3.4", "from 60 to 300 mm"),
        ("--figure-width 84", "needs --figure"),
        ("--figure a.pdf --catalog a.pdf", "is an input"),
        ("--figure a.pdf", "plotly_get_chrome"),
    ],
)
def test_figure_option_rejects_bad_output(run_cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("choreographer.browsers.Chromium.find_browser", lambda **_: None)
    run = run_cli(*SLOPE_COMMAND, *arguments.split())
    assert (run.code, run.out) == (2, "") and message in run.err


@pytest.mark.parametrize("name", ["absent", ".", "notes.txt"])
def test_figure_option_rejects_wrong_browser_path(run_cli, monkeypatch, tmp_path, name):
    (tmp_path / "notes.txt").touch()
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / name))
    run = run_cli("slope", "--catalog", "demo", "--figure", tmp_path / "slope.pdf")
    assert run.code == 2 and "not an executable file. Set BROWSER_PATH" in run.err
