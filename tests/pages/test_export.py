import io
import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from astropy.table import Table
from playwright.sync_api import expect

from starmass import (
    Settings,
    compare_scenarios,
    read_settings,
)
from starmass.catalog import mock_survey
from starmass.errors import InputError
from starmass.settings.bundle import serialize_settings
from starmass.settings.saved import VERSION
from tests.pages.helpers import (
    wait_until_idle,
)

pytestmark = pytest.mark.slow

SVG = "{http://www.w3.org/2000/svg}"


def upload_settings(app, **values):
    text = json.dumps({"version": VERSION} | values).encode()
    return app.file_uploader(key="settings_upload").set_value([("s.json", text, "text/json")]).run()


def download_result(page, button, result=None, parent_selector="body"):
    if result:
        page.locator(f".st-key-takeaway_{result}").get_by_role("button", name="Download").click()
    with page.expect_download() as download_info:
        parent = page.locator(parent_selector)
        parent.get_by_role("button", name=button).locator("visible=true").click()
    page.keyboard.press("Escape")
    return download_info.value


def test_settings_upload_is_loaded_or_rejected_with_message(open_page):
    app = upload_settings(
        open_page("export"), catalog="demo", knots=0, cuts=[["redshift", 0.4, 0.41]]
    )
    loaded = Settings(knots=0, cuts=[("redshift", 0.4, 0.41)])
    assert app.session_state["settings"] == loaded
    assert "knots=0" in app.code[0].value
    assert "knots is wrong" in upload_settings(app, knots="many").warning[0].value
    assert (
        "at most 200 cuts" in upload_settings(app, cuts=[["redshift", 0, 1]] * 201).warning[0].value
    )
    assert app.session_state["settings"] == loaded


@pytest.mark.parametrize("field", ["catalog", "distances", "positions"])
def test_settings_upload_does_not_reveal_server_files(open_page, tmp_path, field):
    app, path = open_page("export"), tmp_path / "secret.csv"
    missing_file_warning = upload_settings(app, **{field: str(path)}).warning[0].value
    mock_survey(200).table.to_csv(path, index=False)
    assert upload_settings(app, **{field: str(path)}).warning[0].value == missing_file_warning
    assert app.session_state["settings"] == Settings()


def test_settings_upload_resolves_visitors_own_file(open_page):
    text = mock_survey(200).table.to_csv(index=False).encode()
    app = open_page("data")
    app.file_uploader(key="catalog_upload").set_value(("mine.csv", text, "text/csv")).run()
    upload_path = app.session_state["settings"].catalog
    app.selectbox(key="catalog_choice").set_value("demo").run()
    upload_settings(app.switch_page("pages/export.py").run(), catalog="./mine.csv", knots=0)
    assert app.session_state["settings"] == Settings(catalog=upload_path, knots=0)
    assert "cannot carry your own file" in " ".join(caption.value for caption in app.caption)


def test_webgl_map_in_dark_theme_exports_as_light_vector_svg(dashboard_url, open_browser_page):
    page = open_browser_page(
        f"{dashboard_url}/web?catalog=demo&distances=traced", color_scheme="dark"
    )
    expect(page.locator(".st-key-web canvas").first).to_be_attached()
    by_button = download_result(page, "SVG", "web")
    page.locator(".st-key-web").hover()
    by_camera = download_result(page, re.compile("^Download plot"), parent_selector=".st-key-web")
    for saved in (by_button, by_camera):
        assert saved.suggested_filename == "simulated_web.svg"
        root = ElementTree.parse(saved.path()).getroot()
        assert not list(root.iter(f"{SVG}image"))
        assert sum("point" in path.get("class", "") for path in root.iter(f"{SVG}path")) > 5000
        texts = {"".join(text.itertext()): text.get("style") for text in root.iter(f"{SVG}text")}
        assert "Simulated data" in texts
        assert "rgb(34, 34, 34)" in texts["Right ascension (deg)"]


def test_cut_pin_and_export_round_trip_through_link(
    paper_dashboard_url, open_browser_page, navigate_to_page, tmp_path
):
    url = paper_dashboard_url
    page = open_browser_page(url)
    page.get_by_role("button", name="Load the real SDSS catalogue").click()
    expect(page.get_by_text("1,185 galaxies, 346 (29%)")).to_be_visible()

    def pin_scenario(name):
        box = page.get_by_role("textbox", name="Name for the present settings")
        wait_until_idle(page)
        box.fill(name)
        box.press("Enter")
        wait_until_idle(page).get_by_role("button", name="Pin this scenario").click()
        expect(page.locator("strong", has_text=name)).to_be_visible()

    navigate_to_page(page, "Data", "sample")
    pin_scenario("Everything")
    area = wait_until_idle(page).locator(".st-key-selection_map .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    corners = [(0.25, 0.03), (0.75, 0.03), (0.75, 0.97), (0.25, 0.97), (0.25, 0.1)]
    for index, (x_fraction, y_fraction) in enumerate(corners):
        page.mouse.move(
            box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"], steps=4
        )
        if not index:
            page.mouse.down()
    page.mouse.up()
    expect(page).to_have_url(re.compile("lasso="))
    pin_scenario("Middle of the sky")
    expect(page.locator(".st-key-scenarios").get_by_text("Middle of the sky").first).to_be_visible()
    table = download_result(page, "ECSV", "scenarios").path().read_text()

    navigate_to_page(page, "Report", "export")
    download_result(page, "Download the settings").save_as(tmp_path / "settings.json")
    download_result(page, "Download the report").save_as(tmp_path / "report.html")
    link = page.locator("code", has_text=url).inner_text()

    expected = compare_scenarios(read_settings(tmp_path / "settings.json")).table
    saved = Table.read(table, format="ascii.ecsv").to_pandas()
    pd.testing.assert_frame_equal(saved[["n", "estimate"]], expected[["n", "estimate"]])
    full_count, cut_count = saved["n"].unique()
    assert cut_count < full_count == 1185
    assert "7748547172480864256" in set(saved["subject"])

    page = open_browser_page(link)
    expect(page.get_by_text(f"{cut_count:,} galaxies,").first).to_be_visible()
    navigate_to_page(page, "Data", "sample")
    expect(
        page.locator("canvas").first
    ).to_be_visible()  # the table loads late and shifts the layout
    reopened = pd.read_csv(
        io.BytesIO(download_result(page, re.compile("^CSV"), "scenarios").path().read_bytes())
    )
    pd.testing.assert_series_equal(reopened["estimate"], saved["estimate"])

    report = open_browser_page("about:blank", offline=True)
    requests = []
    report.on("request", lambda request: requests.append(request.url))
    report.goto((tmp_path / "report.html").as_uri())
    expect(report.locator("#compare").get_by_text("Middle of the sky").first).to_be_visible()
    plots = report.locator(".plotly-graph-div")
    expect(plots.filter(has=report.locator(".cartesianlayer"))).to_have_count(plots.count())
    assert plots.count() >= 5
    assert requests == [report.url]


def test_read_settings_rejects_different_file_with_same_name(tmp_path, run_cli):
    mock_survey(200).raw.to_csv(path := tmp_path / "a.csv", index=False)
    (file := tmp_path / "s.json").write_text(serialize_settings(Settings(catalog=path, knots=0)))
    assert read_settings(file).knots == 0
    mock_survey(200, seed=1).raw.to_csv(path, index=False)
    with pytest.raises(InputError, match=r"not saved with this a\.csv"):
        read_settings(file)
    assert run_cli("sample", "--settings", file, "--catalog", path).code == 0
    path.unlink()
    with pytest.raises(InputError, match=r"need a\.csv"):
        read_settings(file)
