"""The dashboard's path, and the settings that its server was started with."""

import os
from pathlib import Path

from starmass.settings.model import Settings
from starmass.settings.saved import from_json

SERVED_SETTINGS_ENV_VAR = "STARMASS_SERVED_SETTINGS"

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
_INSTALLED_APP_PATH = _PACKAGE_DIRECTORY / "dashboard" / "app.py"  # in a wheel
APP_PATH = (
    _INSTALLED_APP_PATH if _INSTALLED_APP_PATH.exists() else _PACKAGE_DIRECTORY.parent / "app.py"
)


def get_served_settings() -> Settings:
    """Return the settings that a new visitor starts from."""
    from starmass.catalog import get_default_source

    text = os.environ.get(SERVED_SETTINGS_ENV_VAR)
    return from_json(text) if text else Settings(catalog=get_default_source())
