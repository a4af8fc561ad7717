"""Plotly figures, built from tables. They do not depend on Streamlit."""
