"""The dashboard's entry point: the pages, grouped by the steps of a study."""

import streamlit as st

from starmass.ui import layout

STEPS = {
    "Overview": {"overview": "Overview"},
    "① Data": {"data": "Catalogue", "sample": "Sample", "features": "Features"},
    "② Web": {"web": "Cosmic web"},
    "③ Mass": {"mass": "Stellar mass", "whatif": "What if"},
    "④ Trend": {"filament": "Filament test", "groups": "Compare groups", "scan": "Redshift scan"},
    "⑤ Checks": {"holdout": "Holdout", "robustness": "Robustness", "diagnostics": "Diagnostics"},
    "⑥ Report": {"export": "Report and export"},
    "Learn": {
        "learn": "Lessons",
        "method": "Method",
        "lab": "Simulation lab",
        "paper": "The paper",
    },
}

# Streamlit would fetch a Material icon for the browser's tab from Google; an emoji needs nothing.
st.set_page_config(page_icon="✨", layout="wide")
steps = {
    step: [st.Page(f"pages/{name}.py", title=title) for name, title in pages.items()]
    for step, pages in STEPS.items()
}
layout.run_page(st.navigation(steps, position="hidden"), steps)
