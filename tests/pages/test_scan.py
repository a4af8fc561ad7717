import pandas as pd
import pytest

from starmass import Settings
from starmass.study import scan
from tests.pages.helpers import (
    get_markdown,
)

pytestmark = pytest.mark.slow


def test_scan_page_caches_its_result(open_page, monkeypatch):
    app = open_page("scan")
    expected = scan.scan_redshifts(Settings()).table
    monkeypatch.setattr(scan, "run_tasks", None)
    assert "Over 4 slices" in get_markdown(app.run())
    pd.testing.assert_series_equal(app.dataframe[0].value.estimate, expected.estimate)
