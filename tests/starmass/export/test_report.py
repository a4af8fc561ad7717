import hashlib
import html
import json
import re

import numpy as np
import pytest
from markupsafe import escape

import starmass
from starmass import Settings, open_study
from starmass.export.report import render_report_html
from starmass.settings.saved import from_json


@pytest.mark.slow
def test_report_escapes_text_and_explains_missing_answers(run_cli, catalog_path):
    arguments = ["--catalog", catalog_path, "--knots", 0, "--galaxy", "<img src=x>"]
    out = catalog_path.with_name("report.html")
    assert run_cli("report", *arguments, "--out", out).code == 0
    body = out.read_text(encoding="utf-8").rpartition("<body>")[2]
    estimate = json.loads(run_cli("mass", *arguments, "--json").out)["results"][0]["estimate"]
    assert f"<td>{estimate:.5g}</td>" in body
    assert "There is no answer. The filament test needs" in body
    assert hashlib.sha256(catalog_path.read_bytes()).hexdigest() in body
    assert f"numpy {np.__version__}" in body
    for absent in ("<img", str(catalog_path.parent), "Simulated", "Firefly", "SCONCE"):
        assert absent not in body
    saved = html.unescape(re.search('<pre id="settings">(.*?)</pre>', body, re.DOTALL)[1])
    assert from_json(saved) == Settings(catalog="./mine.parquet", knots=0, galaxy="<img src=x>")


@pytest.mark.parametrize(
    ("fields", "present", "absent"),
    [
        ({"catalog": "demo", "distances": "traced"}, ["Simulated data", "SCONCE"], "Firefly"),
        ({"catalog": "paper"}, ["Firefly", "16th Data Release"], "Simulated"),
    ],
)
@pytest.mark.slow
def test_report_cites_methods_and_data_used(paper_cached, tmp_path, fields, present, absent):
    study = open_study(Settings(knots=0, shuffles=3, **fields))
    starmass.write_report(study, tmp_path / "report.html")
    body = (tmp_path / "report.html").read_text(encoding="utf-8").rpartition("<body>")[2]
    assert all(
        text in body for text in [*present, "2309.06429", "20(2), 4256–4377", study.catalog.digest]
    )
    assert absent not in body


@pytest.mark.slow
def test_report_shows_estimator_note_under_rows(eco_cached):
    study = open_study(Settings(catalog="eco", shuffles=0, knots=0, learners="nb"))
    note = next(note for note in starmass.estimate_slope(study).notes if note.code == "estimator")
    section = (
        render_report_html(study).partition('<section id="slope">')[2].partition("</section>")[0]
    )
    assert f'</table></div>\n  <p class="estimator">{escape(note)}</p>' in section
    assert section.count(escape(note)) == 1
