import pytest

from starmass.study import variations
from tests.pages.helpers import (
    get_markdown,
)

pytestmark = pytest.mark.slow

TAB_PHRASES = {
    "Shape of the trend": "No flat line fits",
    "Not missing at random": "With masses missing at random",
    "Other choices": "analyses give the verdict",
    "Other columns": "after Holm's",
    "Power": "This sample finds a slope",
}


def test_robustness_learner_is_local_to_page(open_page):
    app = open_page("robustness", knots=0, learners=("lr", "rf"))
    before = app.dataframe[0].value["estimate"]
    app.selectbox(key="curve.learners").set_value("nb").run()
    assert app.session_state.settings.learners == ("lr", "rf")
    assert (app.dataframe[0].value["estimate"] != before).all()


@pytest.mark.parametrize("tab", TAB_PHRASES)
def test_robustness_runs_only_open_tab(open_page, tab, monkeypatch):
    monkeypatch.setattr(variations, "NAMED_LEARNERS", ())
    app = open_page("robustness", shuffles=3)
    app.session_state["doubt"] = tab
    markdown = get_markdown(app.run())
    assert [name for name, phrase in TAB_PHRASES.items() if phrase in markdown] == [tab]
    assert len(app.get("plotly_chart")) == 1
