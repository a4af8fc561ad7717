import pytest

from starmass.catalog import mock_survey
from starmass.errors import InputError
from starmass.estimation.galaxy_lookup import resolve_galaxy_id
from tests.pages.helpers import (
    get_text,
)


@pytest.mark.slow
def test_galaxy_card_omits_skyserver_link_for_mock(open_page):
    for name in ("mass", "whatif"):
        app = open_page(name)
        assert "Right ascension (deg)" in get_text(app)
        assert [link.proto.label for link in app.get("link_button")] == ["Aladin"]


def test_resolve_galaxy_id_accepts_coordinates():
    table = mock_survey(50).table.assign(ra=[194.95, *range(49)], dec=27.98)
    for text in (
        "194.951, 27.98",
        "12:59:48 +27:58:48",
        "12 59 48 27 58 48",
        "12h59m48s 27d58m48s",
    ):
        assert resolve_galaxy_id(table, text) == table["id"][0]
    assert resolve_galaxy_id(table, "NGC 4874") == "NGC 4874"
    with pytest.raises(InputError, match="within a degree"):
        resolve_galaxy_id(table, "100 -40")


@pytest.mark.slow
def test_galaxy_image_loads_only_on_request(open_page, paper_cached):
    app = open_page("mass", catalog="paper", knots=0)
    assert not app.image
    next(toggle for toggle in app.toggle if "skyserver.sdss.org" in toggle.label).set_value(
        True
    ).run()
    assert "ImgCutout/getjpeg?ra=5.4957" in app.image[0].value[0]
