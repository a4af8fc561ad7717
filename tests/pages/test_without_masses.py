"""The pages, on a catalogue that has no stellar-mass column."""

import pytest

from starmass.launch import SERVED_SETTINGS_ENV_VAR
from starmass.settings.model import Settings
from starmass.settings.saved import to_json
from tests.pages.helpers import get_settings, get_text, get_widget


@pytest.fixture
def fields(shared_data, tmp_path, monkeypatch):
    """The settings of a served CasJobs export, with arbitrary distances."""
    path = tmp_path / "galaxies.csv"
    monkeypatch.setenv(SERVED_SETTINGS_ENV_VAR, to_json(Settings(catalog=path)))
    lines = (shared_data / "catalogs" / "casjobs_sdss_nomass.csv").read_text().splitlines()
    rows = [f"{line},{1 + index % 17}" for index, line in enumerate(lines[1:400])]
    path.write_text("\n".join([f"{lines[0]},dist_filament", *rows]))
    return {"catalog": path, "knots": 0, "roles": (("mass", ""),)}


@pytest.mark.parametrize("page", ["overview", "filament"])
def test_page_offers_outcomes_and_tests_the_chosen_one(open_page, fields, page):
    app = open_page(page, **fields)
    selector = get_widget(app.selectbox, "Outcome")
    assert selector.value is None and "Stellar mass" not in selector.options
    selector.select("modelMag_g").run()
    assert get_settings(app).outcome == "modelMag_g" and not app.error
    assert "per tenfold distance" in get_text(app) and "without a mass" not in get_text(app)


@pytest.mark.parametrize(
    "page", ["mass", "whatif", "groups", "scan", "holdout", "robustness", "diagnostics", "export"]
)
def test_page_links_to_the_choice_of_outcome(open_page, fields, page):
    app = open_page(page, **fields)
    assert "Choose an outcome" in [link.proto.label for link in app.get("page_link")]


def test_sample_page_does_not_count_masses(open_page, fields):
    assert open_page("sample", **fields).subheader[0].value == "399 of 399 galaxies"


def test_sample_page_applies_a_cut(open_page, fields):
    app = open_page("sample", **fields, outcome="modelMag_g")
    get_widget(app.selectbox, "Cut on a column").select("modelMag_r").run()
    assert [cut[0] for cut in get_settings(app).cuts] == ["modelMag_r"] and not app.error
