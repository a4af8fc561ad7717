import numpy as np
import pytest

from tests.pages.helpers import (
    get_text,
)


def test_overview_shows_mass_and_slope(open_page):
    text = get_text(open_page("overview"))
    assert "solar masses of stars" in text
    assert "As measured, galaxies are more massive near these filaments" in text
    assert "No trend" in get_text(open_page("overview", demo_slope=0.0))


def test_failed_download_warns_and_keeps_mock(open_page):
    app = open_page("overview").button(key="load_paper").click().run()
    assert "download" in app.warning[0].value
    assert app.session_state["settings"].catalog == "demo"


@pytest.mark.slow
def test_load_button_opens_paper_catalog(paper_cached, open_page):
    app = open_page("overview").button(key="load_paper").click().run()
    assert app.subheader[0].value == "1,185 galaxies, 346 (29%) without a mass"
    assert "Simulated data" not in get_text(app)
    slopes = app.switch_page("pages/paper.py").run().dataframe[0].value.dropna()
    slopes = slopes[slopes["question"] == "slope"]
    np.testing.assert_allclose(slopes["estimate"], slopes["published"], rtol=0.01)
    assert len(slopes) == 3
