import json
import re
from math import inf
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from starmass import Settings, open_study
from starmass.estimation.queries import build_galaxy_query
from tests.pages.helpers import (
    get_button,
    get_settings,
    get_text,
    wait_until_idle,
)

pytestmark = pytest.mark.slow


def drag_on_chart(page, chart, corners):
    """Drag through points given in data coordinates."""
    plot = wait_until_idle(page).locator(f".st-key-{chart} .js-plotly-plot")
    area = plot.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    (x0, x1), (y0, y1) = plot.evaluate(
        "p => [p._fullLayout.xaxis.range, p._fullLayout.yaxis.range]"
    )
    box = area.bounding_box()
    for index, (x, y) in enumerate(corners):
        x_fraction, y_fraction = (x - x0) / (x1 - x0), (y1 - y) / (y1 - y0)
        page.mouse.move(
            box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"], steps=3
        )
        if not index:
            page.mouse.down()
        page.evaluate("new Promise(requestAnimationFrame)")
    page.mouse.up()


def test_range_cut_applies_to_all_pages(open_page):
    app = open_page("sample", knots=0)
    assert "log_mass" not in str(app.selectbox(key="new_cut").options)
    assert "2,000 of 2,000" in get_text(app.selectbox(key="new_cut").set_value("modelMag_r").run())
    app.number_input(key="cut_to_modelMag_r").set_value(19.0).run()
    assert app.dataframe[0].value["modelMag_r"].max() <= 19
    row_count = len(app.dataframe[0].value)
    assert f"{row_count:,} of 2,000" in get_text(app)

    app.number_input(key="cut_from_modelMag_r").set_value(19.0).run()
    assert "The sample is as it was" in app.toast[0].value
    assert f"{row_count:,} galaxies" in get_text(app.switch_page("pages/overview.py").run())
    app.switch_page("pages/sample.py").run()
    assert get_settings(get_button(app, "Remove").click().run()).cuts == ()


def test_paper_redshift_range_can_be_removed(open_page, paper_cached):
    app = open_page("sample", catalog="paper", knots=0)
    assert "1,185 of 2,235" in get_text(app)
    assert "2,235 of 2,235" in get_text(get_button(app, "Remove").click().run())


def test_scenarios_can_be_pinned_compared_restored_and_unpinned(open_page):
    app = open_page(
        "sample", knots=0, cuts=[("modelMag_r", 17, 20)], lasso=[(0, 0), (350, 0), (200, 90)]
    )
    app.text_input(key="scenario_name").set_value("*Bright*")
    get_button(app, "Pin this").click().run()
    get_button(app, "Remove").click().run()
    assert list(app.dataframe[-1].value["scenario"].unique()) == ["*Bright*", "Now, not pinned"]
    assert r"\*Bright\*" in get_text(app)
    assert get_settings(get_button(app, "Go back").click().run()).cuts == (("modelMag_r", 17, 20),)
    assert get_settings(get_button(app, "Unpin").click().run()).scenarios == ()


def test_lasso_across_ra_zero_is_pinned_and_restored(
    paper_dashboard_url, open_browser_page, paper_csv
):
    page = open_browser_page(f"{paper_dashboard_url}/sample?catalog=paper&knots=0")
    expect(page.get_by_text("(n = 1,185)").first).to_be_visible()
    drag_on_chart(page, "selection_map", [(25, 0), (25, 40), (-30, 40), (-30, 0)])
    expect(page).to_have_url(re.compile("lasso="))
    corners = pd.DataFrame(json.loads(parse_qs(urlsplit(page.url).query)["lasso"][0]))
    assert [*corners.min(), *corners.max()] == pytest.approx([-30, 0, 25, 40], abs=1.5)

    table = pd.read_csv(paper_csv).query("0.4 <= redshift <= 0.4005")
    ra = (table["ra"] + 180) % 360 - 180
    row_count = (
        ra.between(*corners[0].agg(["min", "max"]))
        & table["dec"].between(*corners[1].agg(["min", "max"]))
    ).sum()
    expect(page.get_by_text(f"{row_count} of 2,235 galaxies")).to_be_visible()
    expect(page.get_by_text(f"(n = {row_count})").first).to_be_visible()
    page.get_by_role("button", name="Pin this scenario").click()
    expect(page.get_by_text(f"Scenario 1 (n = {row_count})").first).to_be_visible()

    drag_on_chart(page, "selection_scatter", [(1, 18.5), (60, 22)])
    expect(page).to_have_url(re.compile("cuts=.*dist_filament.*scenarios="))
    expect(
        open_browser_page(page.url).get_by_text(f"Scenario 1 (n = {row_count})").first
    ).to_be_visible()


def test_removing_paper_redshift_range_leaves_no_cut_button(open_page, paper_cached):
    app = open_page("sample", catalog="paper", knots=0)
    app.button(key="cut_remove_redshift").click().run()
    assert app.subheader[0].value.startswith("2,235 of 2,235")
    assert not [button for button in app.button if "cut" in f"{button.label} {button.key}".lower()]


def test_lower_bound_above_upper_bound_clears_upper_bound(open_page):
    app = open_page("sample", knots=0, cuts=[("modelMag_r", 18.0, 19.0)])
    app.number_input(key="cut_from_modelMag_r").set_value(19.5).run()
    assert app.session_state.settings.cuts == (("modelMag_r", 19.5, inf),)


def test_cut_keeps_selected_galaxy(open_page):
    before = build_galaxy_query(open_study(Settings(knots=0)))
    app = open_page("sample", knots=0, cuts=[("ra", 0.0, 360.0)])
    app.number_input(key="cut_from_ra").set_value(before.row["ra"].item() + 1).run()
    assert build_galaxy_query(open_study(app.session_state.settings)).id == before.id


def test_scenario_comparison_omits_what_if_and_labels_direct_slope(open_page):
    app = open_page(
        "sample", knots=0, what_if={"brightness": 1}, scenarios={"D": {"kind": "direct"}}
    )
    assert "changed" not in set(app.dataframe[-1].value["subject"])
    assert "direct" in app.get("plotly_chart")[-1].proto.spec
