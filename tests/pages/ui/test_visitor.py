import gzip
import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from starmass import Settings, estimate_mass, estimate_slope, open_study
from starmass.catalog import mock_survey
from starmass.runtime import limits
from starmass.settings.saved import to_link
from starmass.ui import visitor
from tests.pages.helpers import (
    wait_until,
)

pytestmark = pytest.mark.slow

COLUMNS = ["id", "log_mass", "redshift", "dist_filament", "modelMag_g", "modelMag_r", "modelMag_i"]


def write_catalog(path, n, seed):
    """Write a catalogue without coordinates, so that many browsers need not render a sky map."""
    mock_survey(n, seed=seed).table[COLUMNS].to_csv(path, index=False)
    return str(path)


def expect_answers(page, settings):
    study = open_study(settings)
    sentences = estimate_mass(study).sentence, estimate_slope(study).sentence
    for sentence in sentences:
        expect(page.get_by_text(sentence, exact=True)).to_be_visible(timeout=180_000)
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return sentences


def upload_in_browser(navigate_to_page, page, file):
    navigate_to_page(page, "Data", "data")
    page.get_by_role("tab", name="Upload a file").click()
    page.locator(".st-key-catalog_upload input").set_input_files(file)


def test_concurrent_visitors_are_isolated(
    start_dashboard, open_browser_page, navigate_to_page, tmp_path
):
    served = Settings(catalog=write_catalog(tmp_path / "class.csv", 900, seed=0))
    (scratch := tmp_path / "scratch").mkdir()
    env = {"TMPDIR": str(scratch), "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "1"}
    url = start_dashboard("--classroom", "--catalog", served.catalog, env=env)
    ids = open_study(served).table["id"]
    visitor_settings = [
        Settings(
            catalog=served.catalog,
            cuts=[("dist_filament", 0.0, 25.0 + k)],
            knots=(0, 3, 4)[k % 3],
            learners=("lr", "nb")[k % 2],
            rules=("1se", "min-cv")[k // 5],
            level=(0.9, 0.95)[k % 4 // 2],
            seed=k,
            galaxy=ids[k],
        )
        for k in range(10)
    ]
    pages = [open_browser_page("about:blank") for _ in visitor_settings]
    for page, settings in zip(
        pages, visitor_settings, strict=True
    ):  # none waits for another to load
        page.goto(f"{url}/?{urlencode(to_link(settings, served))}", wait_until="commit")
    answers = [expect_answers(*pair) for pair in zip(pages, visitor_settings, strict=True)]
    assert len(set(answers)) == 10

    # Two upload different galaxies under one name, and a third exceeds the row limit.
    first, second, oversized, other, *remaining = pages
    for page in remaining:
        page.close()
    upload_paths = []
    for k, page in enumerate((first, second)):
        (tmp_path / str(k)).mkdir()
        upload_paths.append(write_catalog(tmp_path / str(k) / "mine.csv", 300 + k, seed=k + 1))
        upload_in_browser(navigate_to_page, page, upload_paths[k])
    (oversized_path := tmp_path / "huge.csv.gz").write_bytes(
        gzip.compress(b"mass,r\n" + b"10,19\n" * 200_000)
    )
    upload_in_browser(navigate_to_page, oversized, oversized_path)
    expect(oversized.get_by_text("classroom limit of 100,000 rows")).to_be_visible()
    for page, file, before in zip((first, second), upload_paths, visitor_settings, strict=False):
        expect(page.get_by_role("heading", name="mine.csv")).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        overrides = {"catalog": file, "cuts": (), "galaxy": None}
        expect_answers(page, Settings(**before.changes() | overrides))

    # Nobody else is offered those files, and neither a link nor a settings file reaches them.
    paths = sorted(scratch.glob(".starmass-scratch-*/files/*/*/mine.csv"))
    assert len(paths) == 2
    other.get_by_role("combobox", name="Catalogue").click()
    expect(other.get_by_role("option")).to_have_text(
        ["Mock survey", "SDSS: the paper's galaxies", "ECO: nearby galaxies", "File 1: class.csv"]
    )
    for link in (first.url, f"{url}/?{urlencode({'catalog': paths[0]})}"):
        other.goto(link)
        expect(other.get_by_text("a link cannot carry")).to_be_visible()
        expect_answers(other, served)
    navigate_to_page(other, "Report", "export")
    text = json.dumps({"version": 1, "catalog": str(paths[0])}).encode()
    file = {"name": "settings.json", "mimeType": "application/json", "buffer": text}
    other.locator("input[type=file]").set_input_files(file)
    expect(other.get_by_text("These settings need mine.csv")).to_be_visible()
    assert str(tmp_path) not in other.content()
    for path in (paths[0], served.catalog):
        for start in ("", "/media", "/app/static"):
            assert "log_mass" not in other.request.get(f"{url}{start}{path}").text()

    # An upload is deleted after its visitor disconnects.
    first.close()
    wait_until(lambda: not all(path.exists() for path in paths), "an upload is deleted")
    assert [path.read_bytes() for path in paths if path.exists()] == [
        Path(upload_paths[1]).read_bytes()
    ]


def test_store_upload_enforces_visitor_and_server_quotas(monkeypatch, tmp_path):
    def run_script():
        import streamlit as st

        from starmass import ui

        with ui.handle_errors():
            if file := st.file_uploader("File"):
                ui.store_upload(file)

    def upload_file(app):
        app.run().file_uploader[0].set_value(
            ("a.csv", os.urandom(40) * limits.MB, "text/csv")
        ).run()
        return [error.value for error in app.error]

    byte_limits = {"visitor_bytes": 90 * limits.MB, "server_bytes": 150 * limits.MB}
    monkeypatch.setattr(visitor, "get_storage_root", lambda: tmp_path)
    monkeypatch.setattr(limits, "DEFAULT_LIMITS", limits.DEFAULT_LIMITS._replace(**byte_limits))
    first, second = (AppTest.from_function(run_script, default_timeout=60) for _ in range(2))
    assert upload_file(first) == upload_file(first) == []
    assert "over 90 MB" in upload_file(first)[0]
    assert upload_file(second) == []
    assert "no room" in upload_file(second)[0]
    # Delete the first visitor's files, as a disconnection does.
    shutil.rmtree(visitor._visitors_by_token[first.session_state.visitor].directory)
    assert not second.run().error
