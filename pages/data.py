"""Select a catalogue, and assign roles to its columns."""

import streamlit as st

from starmass import ui
from starmass.ui import data_columns, data_sources

ui.start_page(
    "Catalogue", "Choose the galaxies that every other page works on, and check their columns."
)

builtin_tab, upload_tab, sdss_tab = st.tabs(["Built in", "Upload a file", "Pull from SDSS"])
with builtin_tab:
    data_sources.render_builtin_catalogs()
with upload_tab:
    data_sources.render_catalog_uploader()
with sdss_tab, ui.handle_errors():
    data_sources.render_sdss_query()

if data_sources.render_table_selector():
    data_columns.render_current_catalog()
