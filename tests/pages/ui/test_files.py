import re
import zipfile

import pytest
from playwright.sync_api import expect

from starmass import Settings, estimate_slope, open_study, write_table
from starmass.catalog import mock_survey
from starmass.settings.saved import UNSHUFFLED
from tests.pages.helpers import (
    save_download,
    select_option,
    wait_until_idle,
)

pytestmark = pytest.mark.slow


def test_analysis_survives_catalog_switch_reload_new_tab_and_restart(
    dashboard_url, start_dashboard, open_browser_page, navigate_to_page, tmp_path
):
    mock = mock_survey(500, z_range=(0.4, 0.405))
    write_table(mock.raw.drop(columns="dist_filament"), catalog := tmp_path / "a (1).csv")
    write_table(mock.positions, positions := tmp_path / "a (1).positions.csv")
    (first := tmp_path / "first.json").write_text(
        '{"version": 1, "catalog": "a (1).csv", "knots": 0}'
    )
    settings = Settings(catalog=catalog, knots=0, scale="linear", distances="traced", **UNSHUFFLED)
    sentence = estimate_slope(open_study(settings)).sentence

    page = wait_until_idle(open_browser_page(f"{dashboard_url}/export"))
    page.locator("input[type=file]").set_input_files([first, catalog, positions])
    expect(page).to_have_url(re.compile("catalog=private"))
    navigate_to_page(page, "Data", "sample")
    page.get_by_role("button", name="Pin this scenario").click()
    expect(page).to_have_url(re.compile("scenarios="))
    select_option(page, "Catalogue", "Mock survey")
    expect(page).not_to_have_url(re.compile("scenarios="))
    page.reload()
    wait_until_idle(page)
    select_option(page, "Catalogue", "a (1).csv")
    page.reload()
    wait_until_idle(page)
    expect(page.locator("strong", has_text="Scenario 1")).to_be_visible()

    tab, trend = (
        page.context.new_page(),
        page.locator(".st-key-steps").get_by_role("link", name="Trend"),
    )
    tab.goto(trend.evaluate("link => link.href"))
    expect(tab.get_by_text(sentence)).to_be_visible()
    tab.locator(".st-key-takeaway_total_slope").get_by_role("button", name="Reproduce").click()
    expect(tab.get_by_text("--catalog './a (1).csv'").locator("visible=true")).to_be_visible()
    expect(open_browser_page(tab.url).get_by_text("a link cannot carry")).to_be_visible()

    navigate_to_page(page, "Report", "export")
    archive = save_download(
        wait_until_idle(page), "Download the whole analysis", tmp_path / "analysis.zip"
    )
    text = save_download(page, "Download the settings", tmp_path / "settings.json")
    assert set(zipfile.ZipFile(archive).namelist()) == {
        "settings.json",
        catalog.name,
        positions.name,
    }

    url = start_dashboard("--catalog", "demo")
    page = wait_until_idle(open_browser_page(f"{url}/export"))
    page.locator("input[type=file]").set_input_files([text, catalog])
    expect(page.get_by_text("These settings need a (1).positions.csv")).to_be_visible()
    mismatched = {"name": positions.name, "mimeType": "text/csv", "buffer": b"ra,dec\n1,2\n"}
    page.locator("input[type=file]").set_input_files(mismatched)
    expect(page.get_by_text("its content differs")).to_be_visible()

    page = wait_until_idle(open_browser_page(f"{url}/export"))
    page.locator("input[type=file]").set_input_files(archive)
    expect(page).to_have_url(re.compile("scenarios="))
    navigate_to_page(page, "Trend", "filament")
    expect(page.get_by_text(sentence)).to_be_visible()
