import numpy as np
import pytest

from starmass import Settings, open_study
from starmass.catalog import mock_survey
from starmass.study.groups import compare_groups
from tests.pages.helpers import (
    get_markdown,
)

pytestmark = pytest.mark.slow


def test_groups_page_follows_its_controls(open_page):
    app = open_page("groups")
    assert "are more massive" in get_markdown(app)
    next(box for box in app.number_input if box.label.startswith("Split")).set_value(3.0)
    app.run().multiselect(key="groups.hold").set_value(["everything"])
    expected = compare_groups(open_study(Settings()), threshold=3.0, hold="everything").table
    assert list(app.run().dataframe[0].value.estimate) == list(expected.estimate)


def test_groups_page_escapes_group_names(open_page, tmp_path):
    kinds = np.resize(["[a](http://x)", "<b>"], 600)
    mock_survey(600).raw.assign(kind=kinds).to_parquet(path := tmp_path / "survey.parquet")
    app = open_page("groups", catalog=str(path))
    next(box for box in app.selectbox if box.label == "Groups by").select("kind")
    assert "` [a](http://x)" in get_markdown(app.run())  # a URL is formatted as code, not as a link
    assert "<b>" not in app.get("plotly_chart")[1].proto.spec.replace("\\u003c", "<")
