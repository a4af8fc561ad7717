import pytest

from starmass.lessons import STEPS, lesson
from tests.pages.helpers import (
    get_button,
    get_text,
)

pytestmark = pytest.mark.slow


def test_lessons_advance_and_follow_their_slider(open_page):
    app = open_page("learn")
    for index, (name, step) in enumerate(STEPS.items()):
        if index:
            get_button(app, "Next").click().run()
        assert lesson(name).sentence in get_text(app)
        app.select_slider[0].set_value(step.values[0]).run()
        assert lesson(name, step.values[0]).sentence in get_text(app)
        assert len(app.get("plotly_chart")) == len(app.select_slider) == 1


def test_learn_page_has_shuffles_step(open_page):
    app = open_page("learn", view={"learn.step": "shuffles"})
    text = " ".join(element.value for element in app.markdown)
    assert "Simulated data" in text and "leaves an excess of" in text
