import re

import pytest
from playwright.sync_api import expect

from tests.pages.helpers import (
    wait_until_idle,
)

pytestmark = pytest.mark.slow

DEMO_QUERY = "version=2&catalog=demo&knots=0"


def test_long_task_stops_reports_progress_and_resumes(dashboard_url, open_browser_page):
    page = wait_until_idle(
        open_browser_page(f'{dashboard_url}/lab?{DEMO_QUERY}&view=[["lab.runs",1000]]')
    )
    page.get_by_role("button", name="Run", exact=False).first.click()
    stop = page.get_by_role("button", name="Stop")
    expect(page.get_by_text(re.compile(r"^\d+ of 1,000$"))).to_be_visible()
    expect(stop).to_have_count(1)
    stop.click()
    stopped_at = int(page.get_by_text("Stopped at").inner_text().split()[2])
    expect(wait_until_idle(page).get_by_text("Working…")).to_have_count(0)
    page.get_by_role("button", name="Go on").click()
    progress = page.get_by_text(re.compile(r"^\d+ of 1,000$"))
    assert int(progress.inner_text().split()[0]) >= stopped_at
