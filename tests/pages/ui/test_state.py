import json
import shlex
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from starmass import Settings, open_study, write_table
from starmass.analysis import load_analysis
from starmass.catalog import mock_survey
from starmass.launch import APP_PATH
from starmass.settings import saved
from tests.pages.helpers import (
    enter_number,
    save_download,
    select_option,
    step_slider,
    wait_until_idle,
)

NAVIGATION_STEPS = {
    "mass": "Mass",
    "filament": "Trend",
    "groups": "Trend",
    "scan": "Trend",
    "robustness": "Checks",
}
# For each page: its analysis, and the name of the result that it shows.
PAGE_RESULTS = {
    "mass": ("mass", "mass"),
    "filament": ("slope", "total_slope"),
    "groups": ("groups", "groups"),
    "scan": ("scan", "scan"),
    "robustness": ("curve", "curve"),
}
DEMO_QUERY = "version=2&catalog=demo&knots=0"


def parse_url_settings(page, served=None):
    return saved.from_link(dict(parse_qsl(urlsplit(page.url).query)), served or Settings())


@pytest.mark.slow
def test_settings_survive_page_switch(open_page):
    app = open_page("features")
    feature_count = int(app.metric[1].value)
    app.slider(key="setting_knots").set_value(0).run()
    assert int(app.metric[1].value) < feature_count
    app.switch_page("pages/mass.py").run()
    app.button_group(key="setting_rules").set_value(["1se", "min-cv"]).run()
    app.switch_page("pages/filament.py").run()
    assert set(app.dataframe[-1].value["rule"].dropna()) == {"1SE", "Min-CV"}
    assert app.switch_page("pages/features.py").run().slider(key="setting_knots").value == 0


def test_link_restores_settings_but_rejects_paths(tmp_path):
    def open_link(**link):
        app = AppTest.from_file(APP_PATH, default_timeout=180)
        app.query_params.update(link)
        return app.run()

    assert open_link(catalog="demo", knots="0").session_state["settings"].knots == 0
    mock_survey(200).table.to_csv(tmp_path / "secret.csv")
    app = open_link(catalog=str(tmp_path / "secret.csv"))
    assert app.session_state["settings"].catalog == "demo"
    assert "a link cannot carry" in app.warning[0].value


def test_switch_catalog_rejects_other_visitors_file():
    def run_script():
        import streamlit as st

        from starmass import ui

        st.session_state.private_path = str(ui.allocate_private_path("../galaxies.csv"))
        with ui.handle_errors():
            ui.switch_catalog(st.session_state.get("requested_path", st.session_state.private_path))

    first, second = (AppTest.from_function(run_script, default_timeout=180) for _ in range(2))
    assert first.run().session_state["settings"].catalog == first.session_state["private_path"]
    second.session_state["requested_path"] = first.session_state["private_path"]
    assert "only the files that you upload" in second.run().error[0].value
    assert second.session_state["settings"].catalog == "demo"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "key", "tab"),
    [("robustness", "doubt", "Power"), ("diagnostics", "diagnostic", "Residuals")],
)
def test_open_tab_survives_page_switch(open_page, page, key, tab):
    app = open_page(page)
    app.session_state.settings = Settings(view={key: tab})
    app.run().switch_page("pages/method.py").run()
    app.session_state[key] = "forgotten"
    assert app.switch_page(f"pages/{page}.py").run().session_state[key] == tab


@pytest.mark.slow
def test_url_file_and_command_stay_consistent_under_random_actions(
    start_dashboard, open_browser_page, navigate_to_page, run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_table(mock_survey(900, seed=5).table, "class.csv")
    served = Settings(catalog=str(tmp_path / "class.csv"), knots=0)
    url, rng = start_dashboard("--catalog", served.catalog, "--knots", 0), np.random.default_rng(3)
    page = wait_until_idle(open_browser_page(f"{url}/groups"))
    other = page.context.new_page()

    def click_control(name):
        page.get_by_role("radio", name=name).or_(
            page.get_by_role("button", name=name)
        ).first.click()

    controls = {
        "mass": [lambda: click_control("Random"), lambda: click_control("Min-CV")],
        "filament": [lambda: click_control(rng.choice(["Linear", "Logarithmic"]))],
        "groups": [
            lambda: enter_number(page, "Split at", rng.integers(4, 12)),
            lambda: select_option(page, "Learner", rng.choice(["Naive Bayes", "L1 logistic"])),
        ],
        "scan": [
            lambda: click_control(rng.choice(["Direct", "Total"])),
            lambda: enter_number(page, "width", 0.01),
        ],
        "robustness": [lambda: step_slider(page, "ArrowRight")],
    }
    kinds = ["control", "page", "control", "back", "page", "control", "catalogue", "reload"]
    for step, kind in enumerate([*kinds, *rng.permutation(kinds)[:2]]):
        name = urlsplit(page.url).path.strip("/")
        if kind == "control":
            rng.choice(controls[name])()
        elif kind == "page":
            name = rng.choice([each for each in NAVIGATION_STEPS if each != name])
            navigate_to_page(page, NAVIGATION_STEPS[name], name)
        elif kind == "catalogue":
            select_option(page, "Catalogue", "File 1" if "demo" in page.url else "Mock survey")
        else:
            page.reload() if kind == "reload" else page.go_back()
        command, result = PAGE_RESULTS[urlsplit(wait_until_idle(page).url).path.strip("/")]

        analysis = load_analysis(command)
        settings = parse_url_settings(page, served).seen_by(command)
        subject = open_study(settings) if analysis.input_kind == "study" else settings
        sentence = analysis(subject, **analysis.get_saved_options(settings)).sentence
        expect(page.get_by_text(sentence).first, f"step {step}: {kind}").to_be_visible()

        page.locator(f".st-key-takeaway_{result}").get_by_role("button", name="Reproduce").click()
        line = page.locator("code.language-bash").locator("visible=true").inner_text()
        page.keyboard.press("Escape")
        other.goto(f"{url}/export?{urlsplit(page.url).query}")
        file = save_download(
            wait_until_idle(other), "Download the settings", tmp_path / "settings.json"
        )
        for arguments in (shlex.split(line)[1:], [command, "--settings", file]):
            assert json.loads(run_cli(*arguments, "--json").out)["summary"] == sentence, (
                step,
                arguments,
            )


@pytest.mark.slow
def test_page_options_are_independent_and_undo_reverts_last_change(
    dashboard_url, open_browser_page, navigate_to_page
):
    page = wait_until_idle(
        open_browser_page(f'{dashboard_url}/diagnostics?{DEMO_QUERY}&learners=["lr","nb"]')
    )
    select_option(page, "Learner", "Naive Bayes")
    navigate_to_page(page, "Trend", "scan")
    wait_until_idle(page).get_by_role("radio", name="Direct").click()
    expect(page.get_by_text("at fixed covariates")).to_be_visible()
    assert (parse_url_settings(page).learners, parse_url_settings(page).kind) == (
        ("lr", "nb"),
        "total",
    )

    navigate_to_page(page, "Data", "features")
    step_slider(page, "ArrowLeft", "Spline degree")
    navigate_to_page(page, "Trend", "groups")
    valid_settings = parse_url_settings(wait_until_idle(page))
    enter_number(page, "Split at", 1000)
    expect(page.get_by_text("has 0 measured masses")).to_be_visible()
    page.get_by_role("button", name="Undo the last change").click()
    expect(page.get_by_text("The difference is").first).to_be_visible()
    assert parse_url_settings(page) == valid_settings and valid_settings.degree == 2
