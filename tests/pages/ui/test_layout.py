import pytest

from starmass.catalog import mock_survey
from tests.pages.helpers import (
    wait_until,
    wait_until_idle,
)

pytestmark = pytest.mark.slow

DEMO_QUERY = "version=2&catalog=demo&knots=0"
ARE_CHARTS_RENDERED_SCRIPT = """() => {
    const charts = [...document.querySelectorAll('.stPlotlyChart')];
    return charts.length && charts.every(chart => chart.querySelector('.infolayer'));
}"""
CLIPPED_TITLES_SCRIPT = """() => [...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => {
    const frame = plot.getBoundingClientRect();
    const titles = [...plot.querySelectorAll('[class^=g-x] > text, [class^=g-y] > text')];
    const boxes = titles.map(title => title.getBoundingClientRect());
    const overlaps = (a, b) => a !== b && a.left < b.right && b.left < a.right
        && a.top < b.bottom && b.top < a.bottom;
    return titles.filter((_, k) => boxes[k].left < frame.left - 2
        || boxes[k].right > frame.right + 2
        || boxes.some(other => overlaps(boxes[k], other))).map(title => title.textContent);
})"""


@pytest.mark.parametrize("is_labelled", [True, False])
def test_simulated_badge_follows_file_column(open_page, tmp_path, is_labelled):
    table = mock_survey(200).raw.assign(**{"simulated": True} if is_labelled else {})
    table.to_csv(path := tmp_path / "saved.csv", index=False)
    app = open_page("mass", catalog=str(path), knots=0)
    assert any("Simulated data" in element.value for element in app.markdown) == is_labelled


def test_mobile_layout_fits_titles_and_slider_with_plot(dashboard_url, open_browser_page):
    page = open_browser_page("about:blank", has_touch=True)
    page.set_viewport_size({"width": 390, "height": 760})
    pinned = 'scenarios=[["Bright galaxies",[["cuts",[["modelMag_r",0,20]]]]]]'
    for path in (
        "sample?" + pinned,
        "mass?",
        *(f'learn?view=[["learn.step","{s}"]]' for s in ("gamma", "weights")),
    ):
        page.goto(f"{dashboard_url}/{path}&{DEMO_QUERY}")
        wait_until_idle(page).wait_for_function(ARE_CHARTS_RENDERED_SCRIPT)
        wait_until(
            lambda: not page.evaluate(CLIPPED_TITLES_SCRIPT), f"no title is clipped on {path}", 20
        )
        pointer_events_script = (
            "getComputedStyle(document.querySelector('.nsewdrag')).pointerEvents"
        )
        assert page.evaluate(pointer_events_script) == "none"  # so the swipe goes to the page
    slider, plot = (
        page.get_by_role("slider").bounding_box(),
        page.locator(".js-plotly-plot").bounding_box(),
    )
    assert 0 < plot["y"] + plot["height"] - slider["y"] < 700


@pytest.mark.parametrize("view", [{"curve.bins": 99}, {"curve.bins": "many"}, {"doubt": "Nowhere"}])
def test_invalid_view_value_does_not_crash_page(open_page, view):
    assert open_page("robustness", errors=True, knots=0, view=view).title
