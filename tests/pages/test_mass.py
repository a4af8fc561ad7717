import pytest

from starmass import Settings, compare_methods, open_study
from starmass.catalog import mock_survey
from tests.pages.helpers import (
    click_button,
)

pytestmark = pytest.mark.slow


def test_mass_page_rejects_empty_learners(open_page):
    app = open_page("mass").button_group(key="setting_learners").set_value([]).run()
    assert "at least one learner" in app.toast[0].value
    assert app.button_group(key="setting_learners").value == ["lr"]


def test_random_button_selects_galaxy_in_sample(open_page):
    app = open_page("mass", knots=0, z_range=(0.4, 0.405))
    click_button(app, "Random")
    (subject,) = set(app.dataframe[0].value["subject"])
    assert subject == app.session_state.settings.galaxy
    assert mock_survey().table.set_index("id")["redshift"][subject] <= 0.405


def test_mass_page_escapes_unknown_id_and_accepts_correction(open_page):
    app = open_page("mass").text_input(key="setting_galaxy").set_value("![a](b)").run()
    assert r"\!\[a\](b)" in app.error[0].value
    galaxy_id = mock_survey().table["id"][5]
    app.text_input(key="setting_galaxy").set_value(f" {galaxy_id} ").run()
    assert set(app.dataframe[0].value["subject"]) == {galaxy_id}


def test_mass_page_rejects_gamma_above_one(open_page):
    app = open_page("mass", knots=0).number_input(key="setting_gamma").set_value(5).run()
    assert app.session_state.settings.gamma is None and "at most 1" in app.toast[0].value


def test_compare_methods_covers_every_rule_and_learner(monkeypatch):
    monkeypatch.setattr("starmass.study.methods.NAMED_LEARNERS", ["lr", "nb"])
    result = compare_methods(open_study(Settings(knots=0)))
    assert len(result.table) == 6 and not result.matters and "does not matter" in result.sentence
    assert result.figure().layout.yaxis.ticktext == ("L1 logistic", "Naive Bayes")
    assert {trace.name for trace in result.figure().data} == {"1SE", "Min-CV", "Min-feasible"}
