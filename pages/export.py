"""The report, the link, the settings file, and an interval for every galaxy."""

import streamlit as st

from starmass import ui
from starmass.ui import export

ui.start_page(
    "Report and export",
    "Take the whole analysis with you. For one table or figure, use **Download** under it, "
    "on any page.",
)
left, right = st.columns(2, gap="medium")
with left.card("Report", icon=":material/description:"), ui.handle_errors():
    export.render_report_download()
with left.card("Link", icon=":material/link:"):
    export.render_share_link()
with right.card("Saved analysis", icon=":material/settings:"):
    export.render_saved_analysis()
with st.card("An interval for every galaxy", icon=":material/table:"), ui.handle_errors():
    export.render_catalog_export()
