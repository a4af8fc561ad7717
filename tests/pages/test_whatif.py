import pytest

from tests.pages.helpers import (
    get_button,
    get_settings,
    get_text,
)

pytestmark = pytest.mark.slow


def test_sliders_update_what_if_and_reset_clears_it(open_page):
    app = open_page("whatif")
    assert "Move a slider" in get_text(app)
    app.slider(key="setting_what_if_brightness").set_value(0.5).run()
    app.slider(key="setting_what_if_g-r").set_value(0.1).run()
    assert get_settings(app).what_if == (("brightness", 0.5), ("g-r", 0.1))
    assert "heavier" in get_text(app) and not app.warning
    assert get_settings(get_button(app, "Pin").click().run()).scenario("Scenario 1").what_if
    assert get_settings(get_button(app, "Reset").click().run()).what_if == ()
    assert app.slider(key="setting_what_if_brightness").value == 0


def test_sliders_extend_to_out_of_range_link_values(open_page):
    app = open_page("whatif", what_if={"brightness": 6, "distance": 3})
    assert app.slider(key="setting_what_if_brightness").value == 6
    assert app.slider(key="setting_what_if_dist_filament").value == 3
    assert "left the range of the data" in app.warning[0].value


def test_reset_clears_unknown_change(open_page):
    app = open_page("whatif", errors=True, what_if={"charm": 1})
    assert "cannot be changed" in app.error[0].value
    assert not get_button(app, "Reset").click().run().error


@pytest.mark.parametrize(
    "name", ["edge_califa_ecsv.csv", "s4gbars_table.dat", "lvdb_dwarf_all.csv"]
)
def test_user_catalog_gets_sliders_and_sample_page(open_page, shared_data, name):
    app = open_page("whatif", catalog=shared_data / "catalogs" / name)
    slider = app.slider[0]
    assert slider.min <= 0 <= slider.max and not app.error
    assert not app.switch_page("pages/sample.py").run().exception
    assert "mass" in set(app.dataframe[-1].value["question"]) and not app.error
