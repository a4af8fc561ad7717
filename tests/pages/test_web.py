from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from features.web.shuffling import SkyShuffler
from starmass import Settings, open_study
from starmass.catalog import mock_survey
from starmass.figures.skies import plot_depth_views
from starmass.pipeline.web import NO_WEB_NOTE
from starmass.study.web import open_sky_pair
from tests.pages.helpers import (
    get_figures,
    get_trace,
    get_widget,
)
from tests.starmass.pipeline.filament_files import write_ambiguous_box

pytestmark = pytest.mark.slow


def write_box(path, is_clustered):
    """Write a box whose groups lie along 12 lines if `is_clustered`, and uniformly otherwise."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 100, (3000, 3))
    if is_clustered:
        lines = rng.uniform(0, 100, (12, 3))[rng.integers(12, size=1500)]
        centres[:1500, 1:] = rng.normal(lines[:, 1:], 1.5) % 100
    positions = centres.repeat(rng.zipf(2.5, len(centres)).clip(max=30), axis=0)
    table = pd.DataFrame(rng.normal(positions, 0.1), columns=["x", "y", "z"])
    table.assign(logmstar=rng.normal(10, 0.3, len(table))).to_csv(path, index=False)
    return str(path)


def get_trace_names(app):
    return {trace["name"] for trace in get_figures(app)[0]["data"]}


@pytest.mark.parametrize("geometry", ["3d", "slices", "box"])
def test_web_page_draws_both_skies_on_same_scales(open_page, request, tmp_path, geometry):
    if geometry == "box":
        app = open_page("web", catalog=write_box(tmp_path / "box.csv", True), shuffles=3)
    else:
        request.getfixturevalue("eco_cached")
        app = open_page("web", catalog="eco", geometry=geometry, shuffles=3)
    real, shuffled = get_figures(app)
    for axis in ("xaxis", "yaxis"):
        assert real["layout"][axis]["range"] == shuffled["layout"][axis]["range"]
    assert real["layout"].get("meta") == shuffled["layout"].get("meta")
    markers = [get_trace(figure, "Galaxies")["marker"] for figure in (real, shuffled)]
    assert len({(marker["cmin"], marker["cmax"]) for marker in markers}) == 1
    assert get_trace(real, "Rich groups")["x"] != get_trace(shuffled, "Rich groups")["x"]
    assert any("What was shuffled" in text.value for text in app.markdown)
    assert not app.warning


def test_view_change_does_not_reshuffle(open_page, eco_cached, monkeypatch):
    app = open_page("web", catalog="eco", shuffles=3)
    monkeypatch.delattr(SkyShuffler, "permute")
    get_widget(app.selectbox, "Colour by").select("log_mass").run()
    get_widget(app.get("button_group"), "View").set_value("space").run()
    real, shuffled = get_figures(app)
    assert real["layout"]["scene"] == shuffled["layout"]["scene"]
    get_widget(app.toggle, "Show a shuffled sky").set_value(False).run()
    assert not app.exception and len(get_figures(app)) == 1


def test_open_sky_pair_uses_first_shuffle_of_filament_test(eco_cached):
    settings = Settings("eco", shuffles=3, seed=5)
    real, shuffled = skies = open_sky_pair(settings)
    expected = open_study(settings).catalog.shuffles.load(False)[0].loc[real.table.index]
    np.testing.assert_allclose(shuffled.table["dist_filament"], expected["dist_filament"], 1e-5)
    assert shuffled.table["log_mass"].equals(real.table["log_mass"])
    assert shuffled.member_counts.sum() == pytest.approx(real.member_counts.sum(), rel=0.2)
    assert len(plot_depth_views(skies, (-80, -70), "log_mass", "Mass")) == 2  # an empty band


def test_catalog_distances_have_no_shuffled_sky(open_page):
    app = open_page("web")
    assert len(get_figures(app)) == 1 and not app.toggle


def test_web_page_warns_of_sky_without_web(open_page, tmp_path):
    app = open_page("web", errors=True, catalog=write_box(tmp_path / "box.csv", False))
    (message,) = [element.value for element in (*app.warning, *app.error)]
    assert message == NO_WEB_NOTE or "no cosmic web" in message


def test_web_controls_set_tracers_and_shuffles(open_page, eco_cached):
    app = open_page("web", catalog="eco")
    get_widget(app.selectbox, "Trace the web on").select("galaxies").run()
    get_widget(app.selectbox, "Shuffled skies").select(0).run()
    assert app.session_state.settings == Settings("eco", tracers="galaxies", shuffles=0)
    assert any("does not subtract" in text.value for text in app.markdown)
    get_widget(app.selectbox, "Shuffled skies").select("auto").run()
    get_widget(app.selectbox, "Trace the web on").select("groups").run()
    assert app.session_state.settings == Settings("eco")


def test_tracing_can_be_enabled_and_reverted(open_page):
    app = open_page("web")
    assert {"Galaxies", "Filaments", "Knots"} <= get_trace_names(app)
    app.radio[0].set_value("traced").run()
    assert {"Traced on", "Modes"} <= get_trace_names(app)
    app.number_input[1].set_value(1.0).run()
    settings = app.session_state["settings"]
    assert (settings.distances, settings.bandwidth) == ("traced", 1.0)
    assert any("bandwidth of 1°" in text.value for text in app.markdown)
    app.radio[0].set_value("catalog").run()
    settings = app.session_state["settings"]
    assert (settings.distances, settings.bandwidth) == ("auto", None)


def test_failed_tracing_keeps_previous_distances(open_page, paper_cached):
    app = open_page("web", catalog="paper")
    assert get_trace_names(app) == {"Galaxies"}
    app.radio[0].set_value("traced").run()
    assert "too sparse" in app.error[0].value
    assert app.session_state["settings"].distances == "auto"


def test_uploaded_filaments_set_distances(open_page):
    app = open_page("web")
    app.radio[0].set_value("file").run()
    app.file_uploader[1].upload("bad.csv", b"a,b\n1,2\n").run()
    assert "needs columns ra and dec" in app.error[0].value
    content = mock_survey().truth.filaments.to_csv(index=False).encode()
    app.file_uploader[1].upload("mine.csv", content).run()
    assert not app.exception
    assert app.session_state["settings"].distances.endswith("mine.csv")
    assert "Filaments" in get_trace_names(app)
    next(box for box in app.checkbox if box.label.startswith("Use")).uncheck().run()
    assert app.session_state["settings"].distances == "auto"


def test_web_controls_follow_external_settings_change(open_page):
    app = open_page("web")
    before = app.session_state["settings"]
    app.radio[0].set_value("traced").run()
    app.number_input[1].set_value(1.0).run()
    app.session_state["settings"] = before
    assert app.run().session_state["settings"] == before


def test_web_page_reports_missing_positions(open_page, tmp_path):
    mock_survey(200).raw.drop(columns=["ra", "dec"]).to_csv(tmp_path / "flat.csv", index=False)
    assert "no sky positions" in open_page("web", catalog=tmp_path / "flat.csv").info[0].value


def test_frame_question_is_answered_and_withdrawn_on_page(open_page, tmp_path, monkeypatch):
    files = write_ambiguous_box(tmp_path)
    served = Settings(files["catalog"])
    monkeypatch.setattr("starmass.ui.state.get_served_settings", lambda: served)
    app = open_page("web", catalog=files["catalog"])
    app.radio[0].set_value("file").run()
    app.file_uploader[1].upload("segments.txt", Path(files["distances"]).read_bytes()).run()
    get_widget(app.button, "kpc").click().run()
    assert app.session_state.settings.filament_frame == "kpc"
    assert get_figures(app) and not app.warning
    get_widget(app.selectbox, "Unit and frame of 3-D filaments").select("auto").run()
    assert app.session_state.settings.filament_frame == "auto"
    assert "Which frame" in app.warning[0].value
