from pathlib import Path

import pytest

from starmass import Settings
from tests.pages.helpers import (
    click_button,
)


@pytest.mark.slow
def test_undo_button_reverts_failing_change(open_page):
    app = open_page("filament", knots=0, z_range=(0.4, 0.405))
    before = app.session_state.settings
    app.number_input(key="setting_demo_slope").set_value(0.9).run()
    app.switch_page("pages/overview.py").run()
    assert app.error
    click_button(app, "Undo the last change")
    assert app.session_state.settings == before


@pytest.mark.slow
def test_defaults_button_recovers_from_invalid_link(open_page):
    app = open_page("filament", errors=True, covariates=("gone",))
    assert "gone" in app.error[0].value
    click_button(app, "Back to the default settings")
    assert app.session_state.settings == Settings() and not app.error


def test_os_error_is_shown_as_message(open_page, tmp_path, monkeypatch):
    """The file is deleted between `Path.is_file` and the read."""
    (path := tmp_path / "deleted.csv").touch()
    is_file = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda self: self == path or is_file(self))
    path.unlink()
    app = open_page("overview", errors=True, catalog=str(path))
    assert "No such file or directory" in app.error[0].value
