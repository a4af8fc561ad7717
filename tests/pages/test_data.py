import re

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from playwright.sync_api import expect

from starmass.catalog import mock_survey
from tests.skyserver import SkyServer, build_skyserver_tables

CDS_README = f"""Title: Three galaxies
{"=" * 80}
Byte-by-byte Description of file: table*.dat
{"-" * 80}
   Bytes Format Units     Label    Explanations
{"-" * 80}
   1-  1 A1     ---       objID    Name
   2-  6 F5.2   [solMass] logMstar ? Stellar mass
       7 A1     ---       Sign     Sign
{"-" * 80}
"""
VOTABLE = (
    '<?xml version="1.0"?>{}<VOTABLE version="1.4"><RESOURCE><TABLE>'
    '<FIELD name="note" datatype="char" arraysize="*"/><DATA>{}</DATA></TABLE></RESOURCE></VOTABLE>'
)


def get_metrics(app):
    return {metric.label: metric.value for metric in app.metric}


def open_with_upload(open_page, name, text):
    app = open_page("data")
    app.file_uploader(key="catalog_upload").set_value((name, text.encode(), "text/csv")).run()
    assert not app.exception
    return app


@pytest.fixture
def skyserver():
    server = SkyServer(build_skyserver_tables(mock_survey(3000, z_range=(0.45, 0.455))))
    yield server
    server.close()


def upload_file(app, key, name, content):
    app.file_uploader(key=key).set_value((name, content, "application/octet-stream")).run()
    assert not app.exception


def get_galaxy_count(app):
    return next(metric.value for metric in app.metric if metric.label == "Galaxies")


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "PATH",
        VOTABLE.format("", '<BINARY><STREAM href="file://PATH"/></BINARY>'),
        VOTABLE.format(
            '<!DOCTYPE VOTABLE [<!ENTITY other SYSTEM "file://PATH">]>',
            "<TABLEDATA><TR><TD>a &other;</TD></TR></TABLEDATA>",
        ),
    ],
    ids=["a path", "a linked stream", "an entity"],
)
def test_upload_does_not_resolve_external_file_reference(open_page, tmp_path, text):
    (marks := tmp_path / "marks.csv").write_text("student,mark\nAda Quill,17\n")
    app, content = open_page("data"), text.replace("PATH", str(marks)).encode()
    app.file_uploader(key="catalog_upload").set_value(("a.xml", content, "text/xml")).run()
    messages = [element.value for element in [*app.error, *app.warning, *app.info]]
    assert messages
    assert "Quill" not in str([*messages, *(frame.value.to_csv() for frame in app.dataframe)])


def test_demo_slope_slider_updates_settings(open_page):
    app = open_page("data")
    assert get_metrics(app)["Galaxies"] == "2,000"
    app.slider(key="setting_demo_slope").set_value(0.02).run()
    assert app.session_state.settings.demo_slope == 0.02


@pytest.mark.slow
def test_ambiguous_upload_prompts_for_role_and_stays_private(open_page):
    rows = [
        f"g{k},{mass:.3f},{mass + 0.2 if k % 4 else ''}"
        for k, mass in enumerate(np.linspace(9, 11, 40))
    ]
    app = open_with_upload(open_page, "mine.csv", "\n".join(["name,mass_a,mass_b", *rows]))
    assert "Which column" in app.warning[0].value and not app.metric
    assert app.selectbox(key="role_id").value == "name"
    app.selectbox(key="role_mass").set_value("mass_b").run()
    assert get_metrics(app)["Without a mass"] == "10 (25%)"
    assert not any(
        "mine" in option for box in open_page("data").selectbox for option in box.options
    )


def test_invalid_role_can_be_cleared(open_page):
    app = open_with_upload(open_page, "mine.csv", "name,mass,x\na,10.5,200\nb,11.5,300\n")
    app.selectbox(key="role_dec").set_value("x").run()
    assert "cannot be the declination" in app.warning[0].value
    app.selectbox(key="role_dec").set_value("").run()
    assert get_metrics(app)["Galaxies"] == "2"


def test_unreadable_upload_shows_error(open_page):
    app = open_with_upload(open_page, "page.csv", "<html>Sign in</html>")
    assert "a web page" in app.error[0].value


@pytest.mark.slow
def test_sdss_pull_leads_to_mass_and_slope(start_dashboard, open_browser_page, skyserver, tmp_path):
    url = start_dashboard(
        env={"STARMASS_SKYSERVER_URL": skyserver.url, "STARMASS_CACHE": str(tmp_path)}
    )
    page = open_browser_page(f"{url}/data")
    page.get_by_role("tab", name="Pull from SDSS").click()
    for label, value in (("Redshift to", "0.4525"), ("Redshift from", "0.45")):
        page.get_by_role("spinbutton", name=label).fill(value)
        page.keyboard.press("Enter")
    expect(page.get_by_text("s.z BETWEEN 0.45 AND 0.4525")).to_be_visible()
    assert not skyserver.queries

    page.get_by_role("button", name="Count the galaxies").click()
    sql = "SELECT COUNT(*) FROM PhotoObj JOIN SpecObj s ON objID = bestObjID"
    galaxies = "'GALAXY' IN (class, class_noqso) AND IF(z_noqso > 0, z_noqso, s.z) <= 0.4525"
    [(count,)] = skyserver.database.sql(f"{sql} WHERE {galaxies}").fetchall()
    page.get_by_role("button", name=f"Pull {count:,} galaxies").click()
    page.get_by_role("link", name="Trace the filaments").click()
    expect(page.get_by_text("filaments traced in one slice")).to_be_visible()

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text(re.compile(f"^{count:,} galaxies, .* without"))).to_be_visible()
    values = page.get_by_test_id("stMetricValue")
    expect(values.first).to_have_text(re.compile(r"1[012]\.\d\d log₁₀ M☉"))
    expect(values.last).to_have_text(re.compile(r"−0\.\d+ dex/dex"))


@pytest.mark.slow
def test_changing_mass_column_clears_mass_scale(open_page):
    app = open_page("data", mass_scale="linear")
    app.selectbox(key="role_mass").set_value("modelMag_r").run()
    assert app.session_state.settings.mass_scale is None


@pytest.mark.slow
def test_table_choice_is_stored_in_settings(open_page, tmp_path):
    raw = mock_survey(150).raw
    tables = {"NORTH": raw[:100], "SOUTH": raw[100:]}
    hdus = [fits.BinTableHDU(Table.from_pandas(table), name=name) for name, table in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a")
    app = open_page("data")
    upload_file(app, "catalog_upload", "both.fits", (tmp_path / "a").read_bytes())
    assert app.selectbox(key="table_choice").value is None and not app.error
    path = app.session_state["settings"].catalog
    for choice, count in (("2", "50"), ("1", "100")):
        app.selectbox(key="table_choice").set_value(choice).run()
        assert get_galaxy_count(app) == count
    assert app.session_state["settings"].catalog == f"{path}[1]"


@pytest.mark.slow
def test_cds_table_opens_after_readme_upload(open_page):
    app = open_page("data")
    upload_file(app, "catalog_upload", "table1.dat", b"a10.50-\nb     +\nc 9.25-\n")
    upload_file(app, "readme_upload", "ReadMe.txt", CDS_README.encode())
    assert get_galaxy_count(app) == "3"
