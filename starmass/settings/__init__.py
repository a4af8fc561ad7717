"""The settings of an analysis, their options, and the files and links that save them."""

from starmass.settings.model import Settings
