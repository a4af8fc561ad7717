import pytest
from streamlit.testing.v1 import AppTest

from starmass.estimation.specification import TrendEstimator
from starmass.estimation.trend_notes import ESTIMATOR_NOTES
from starmass.launch import APP_PATH
from starmass.settings.model import Settings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "estimator"),
    [
        ({}, TrendEstimator.BALANCING),
        ({"outcome": "modelMag_r"}, TrendEstimator.LEAST_SQUARES),
        ({"outcome": "modelMag_r", "hold": ("mass",)}, TrendEstimator.AIPW),
    ],
)
def test_estimator_note_appears_in_slope_card_and_under_method_controls(changes, estimator):
    app = AppTest.from_file(str(APP_PATH), default_timeout=300)
    view = {"filament.tab": "Populations"}  # the cheapest tab
    app.session_state["settings"] = Settings(knots=0, view=view, **changes)
    app.switch_page("pages/filament.py").run()
    assert not app.exception and not app.error

    captions = [caption.value for caption in app.caption]
    if (note := ESTIMATOR_NOTES.get(estimator)) is None:
        assert not any("no effect" in caption for caption in captions)
        return
    card_index = next(i for i, caption in enumerate(captions) if caption.startswith("One-sided"))
    assert captions[card_index + 1] == f":material/info: {note}"
    assert f":material/info: Total slope: {note}" in captions
