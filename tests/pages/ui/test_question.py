import numpy as np
import pytest

from benchmarks.null_skies import add_redshift_errors, draw_luminosities, read_gama
from starmass import Settings, open_catalog

pytestmark = pytest.mark.slow

FAST_SETTINGS = {"knots": 0, "shuffles": 3}


@pytest.fixture(scope="module")
def rough_catalog(shared_data, tmp_path_factory):
    """One GAMA field whose faint galaxies have photometric redshifts, with no stated error."""
    gama, rng = read_gama(shared_data), np.random.default_rng(0)
    table = add_redshift_errors(draw_luminosities(gama[gama.ra.between(174, 186)], rng), rng)
    path = tmp_path_factory.mktemp("rough") / "rough.csv"
    table.drop(columns="z_err").to_csv(path, index=False)
    return str(path)


@pytest.fixture
def served_catalog(rough_catalog, monkeypatch):
    """That file as the server's own, since `ui.update_settings` refuses any other path."""
    monkeypatch.setattr("starmass.ui.state.get_served_settings", lambda: Settings(rough_catalog))
    return rough_catalog


def get_answer_buttons(app):
    return [button for button in app.button if str(button.key).startswith("answer_rough")]


@pytest.mark.parametrize("page", ["data", "web", "overview", "filament"])
def test_rough_redshift_question_appears_and_answer_applies(open_page, served_catalog, page):
    app = open_page(page, catalog=served_catalog, **FAST_SETTINGS)
    assert "look photometric" in app.warning[0].value
    exclude, keep = get_answer_buttons(app)
    assert keep.label == "use them all"
    exclude.click().run()
    assert not (app.exception or app.error or get_answer_buttons(app))
    table = open_catalog(app.session_state.settings).table
    assert table["dist_filament"][table["r"] > 19.5].isna().all()
    assert table["dist_filament"][table["r"] < 19.3].notna().mean() > 0.9


def test_rough_redshift_answer_can_be_changed_and_cleared(open_page, served_catalog):
    app = open_page("web", catalog=served_catalog, rough_redshifts="r>19.4", **FAST_SETTINGS)
    for rule in ("none", "auto"):
        next(box for box in app.selectbox if box.label == "Rough redshifts").select(rule).run()
        assert app.session_state.settings.rough_redshifts == rule
    get_answer_buttons(app)[1].click().run()
    assert app.session_state.settings.rough_redshifts == "none" and not get_answer_buttons(app)
