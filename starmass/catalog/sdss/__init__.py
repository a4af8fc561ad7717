"""Pulling a catalogue from SDSS's SkyServer."""

from starmass.catalog.sdss.pull import count_galaxies, fetch
from starmass.catalog.sdss.query import MASS_CATALOGS, RELEASES, Query
